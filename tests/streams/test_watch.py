from types import SimpleNamespace

import pytest

from millsight.events.base import Topic
from millsight.streams.transport import Partition
from millsight.streams.watch import Watch

PARTITION = Partition(Topic.FRAMES, 0)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr("millsight.streams.watch.time", clock)
    return clock


def look(watch, clock, seconds, end, finished):
    for _ in range(seconds):
        clock.now += 1
        watch.note({PARTITION: end}, {PARTITION: finished})
    return watch.is_silent([PARTITION], {PARTITION: finished})


def test_unread_input_is_not_silence(clock):
    watch = Watch(60, after_outage=False)
    assert not look(watch, clock, 1, end=5, finished=4)
    assert look(watch, clock, 1, end=5, finished=5)


def test_a_replica_that_was_frozen_or_cut_off_hears_no_silence_for_a_while(clock):
    watch = Watch(60, after_outage=False)
    assert look(watch, clock, 1, end=5, finished=5)
    clock.now += 30
    assert not watch.is_silent([PARTITION], {PARTITION: 5})
    assert not look(watch, clock, 2, end=5, finished=5)
    assert look(watch, clock, 5, end=5, finished=5)


def test_only_waiting_input_with_no_progress_is_a_stall(clock):
    watch = Watch(10, after_outage=False)
    look(watch, clock, 30, end=5, finished=5)
    for finished in range(6, 10):
        look(watch, clock, 8, end=20, finished=finished)
        assert watch.stall is None
    look(watch, clock, 8, end=20, finished=9)
    assert watch.lag == 11
    assert "11 messages wait" in watch.stall
