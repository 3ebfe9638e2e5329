import random

import pytest

from millsight.ingest.clocks import CaptureClock, backdated

STEP_S = 0.04


def ages_s(arrivals_s, stamps_s=None, *, one_frame_late=False):
    clock, last_s, ages = CaptureClock(), 0, []
    clock.is_one_frame_late = one_frame_late
    for number, arrived_s in enumerate(arrivals_s):
        stamp_s = stamps_s[number] if stamps_s else 900 + number * STEP_S
        clock.observe(stamp_s, arrived_s, arrived_s - last_s)
        ages.append(arrived_s - clock.captured_s(stamp_s))
        last_s = arrived_s
    return ages


def test_frames_that_were_held_up_keep_their_age():
    arrivals_s = [n * STEP_S if not 10 <= n < 60 else 60 * STEP_S for n in range(70)]
    delays_s = [arrived_s - n * STEP_S for n, arrived_s in enumerate(arrivals_s)]
    assert ages_s(arrivals_s) == pytest.approx(delays_s, abs=0.005)


def test_a_camera_with_a_slow_clock_does_not_grow_old():
    assert max(ages_s([n * STEP_S * 1.3 for n in range(1000)])) < STEP_S


def test_a_late_packet_does_not_move_its_time_of_capture():
    delays_s = [0.06 if n % 10 == 9 else 0 for n in range(50)]
    arrivals_s = [n * STEP_S + delay_s for n, delay_s in enumerate(delays_s)]
    assert ages_s(arrivals_s) == pytest.approx(delays_s, abs=0.001)


def test_a_clock_that_starts_again_is_followed():
    assert ages_s([1, 1.04, 1.08, 1.12], [50, 50.04, 0, 0.04]) == pytest.approx([0] * 4, abs=1e-6)


def test_a_frame_that_waits_for_the_next_is_a_frame_interval_old():
    ages = ages_s([n * STEP_S for n in range(20)], one_frame_late=True)
    assert ages[2:] == pytest.approx([STEP_S] * 18, abs=0.001)


def test_a_pause_in_the_stream_is_not_taken_for_its_frame_interval():
    stamps_s = [n * STEP_S + (3 if n >= 10 else 0) for n in range(21)]
    ages = ages_s(stamps_s[1:], stamps_s[:-1], one_frame_late=True)
    assert ages[9] == pytest.approx(3 + STEP_S, abs=0.005)
    assert ages[10:] == pytest.approx([STEP_S] * 10, abs=0.005)


def test_an_old_key_frame_at_the_start_does_not_age_the_frames_that_follow():
    stamps_s = [-2, *(n * STEP_S for n in range(20))]
    arrivals_s = [STEP_S, *(3 * STEP_S * (n // 3 + 1) for n in range(20))]
    assert max(ages_s(arrivals_s, stamps_s, one_frame_late=True)[1:]) < 4 * STEP_S


def taken_s(arrivals_s):
    frames = list(backdated(enumerate(arrivals_s)))
    assert [number for number, _ in frames] == list(range(len(arrivals_s)))
    return [time_s for _, time_s in frames]


def test_pictures_that_queued_in_the_network_keep_their_age():
    true_s = [n * STEP_S for n in range(100)]
    arrivals_s = [
        max(time_s, 2 + n / 500) if n >= 30 else time_s for n, time_s in enumerate(true_s)
    ]
    assert taken_s(arrivals_s) == pytest.approx(true_s, abs=STEP_S)


@pytest.mark.parametrize("last", [51, 80])
def test_pictures_that_were_lost_leave_their_gap(last):
    arrivals_s = [n * STEP_S for n in (*range(30), *range(50, last))]
    assert taken_s(arrivals_s) == arrivals_s


def test_a_burst_that_falters_goes_on():
    arrivals_s = [n * STEP_S for n in range(120)]
    for n in range(30, 120):
        arrivals_s[n] = max(arrivals_s[n], 3 + n / 500 + (0.05 if n > 40 else 0))
    assert taken_s(arrivals_s) == pytest.approx([n * STEP_S for n in range(120)], abs=1.1 * STEP_S)


@pytest.mark.parametrize("oldest", [0, 1, 2, 20])
@pytest.mark.parametrize("newest", [0, 1, 2, 4])
def test_no_picture_is_put_on_the_wrong_side_of_a_loss(oldest, newest):
    queued = [*range(30, 30 + oldest), *range(100 - newest, 101)]
    arrivals = [(n, n * STEP_S) for n in range(30)]
    arrivals += [(n, 100 * STEP_S + place / 1000) for place, n in enumerate(queued)]
    arrivals += [(n, n * STEP_S + len(queued) / 1000) for n in range(101, 120)]
    times_s = dict(backdated(arrivals))
    assert times_s == pytest.approx({n: n * STEP_S for n in times_s}, abs=STEP_S)
    assert set(times_s) >= {*range(30 + max(oldest - 4, 0)), *range(100, 120)}


def test_a_camera_that_slows_down_is_soon_passed_on_at_once():
    arrivals_s = [n * STEP_S for n in range(30)] + [1.4 + n * 0.25 for n in range(30)]
    waiting = list(enumerate(arrivals_s))[::-1]
    left = {number: len(waiting) for number, _ in backdated(waiting.pop() for _ in arrivals_s)}
    assert [left[number] for number in range(45, 60)] == list(range(14, -1, -1))


@pytest.mark.parametrize("seed", range(20))
def test_uneven_pictures_stay_in_order_and_are_never_from_the_future(seed):
    chance, arrivals_s = random.Random(seed), [0.0]
    for _ in range(300):
        arrivals_s.append(arrivals_s[-1] + chance.choice([0.001, 0.5, *[STEP_S] * 6]))
    times_s = dict(backdated(enumerate(arrivals_s)))
    assert list(times_s) == sorted(times_s)
    assert list(times_s.values()) == sorted(set(times_s.values()))
    assert all(taken <= arrivals_s[number] for number, taken in times_s.items())
    assert len(times_s) > 0.9 * len(arrivals_s)
