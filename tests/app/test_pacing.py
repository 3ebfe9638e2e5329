from datetime import UTC, datetime, timedelta

import pytest

from millsight.app.pacing import DISTANT_FRAMES_AHEAD, DistantLag

START = datetime(2026, 3, 2, 8, tzinfo=UTC)
STEP_S = 1 / 30


def play(cost_s, away=range(0)):
    """A minute of a camera whose detector is away in those seconds: frames shed, and last lag."""
    lag, queue, shed, free_s, lag_s = DistantLag(), [], 0, 0.0, 0.0
    for number in range(1800):
        now_s = number * STEP_S
        if int(now_s) in away:
            free_s = now_s
        while queue and max(free_s, queue[0]) + cost_s <= now_s:
            free_s, lag_s = max(free_s, queue[0]) + cost_s, now_s - queue[0]
            lag.note_result(START + timedelta(seconds=queue.pop(0)), now_s)
        if lag.is_behind(DISTANT_FRAMES_AHEAD, now_s):
            shed += 1
        else:
            lag.note_sent(START + timedelta(seconds=now_s), now_s)
            queue.append(now_s)
    return shed, lag_s


def test_a_detector_that_keeps_up_loses_nothing():
    assert play(0.03)[0] == 0


def test_a_slow_detector_is_sent_what_it_can_take_and_stays_close_behind():
    shed, lag_s = play(2 * STEP_S)
    assert shed == pytest.approx(900, abs=30)
    assert lag_s < 0.8


def test_frames_wait_for_a_detector_that_restarts():
    shed, lag_s = play(0.01, away=range(10, 22))
    assert shed < 25
    assert lag_s < 0.1


def test_a_detector_that_stays_away_is_not_left_an_endless_backlog():
    assert play(0.01, away=range(10, 60))[0] > 800
