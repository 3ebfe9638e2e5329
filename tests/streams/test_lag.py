from types import SimpleNamespace

import pytest

from millsight.events.base import Topic
from millsight.streams.lag import LagMonitor
from millsight.streams.transport import Partition

PARTITION = Partition(Topic.FRAMES, 0)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr("millsight.streams.lag.time", clock)
    return clock


def look(monitor, clock, seconds, end, finished):
    for _ in range(seconds):
        clock.now += 1
        monitor.note({PARTITION: end}, {PARTITION: finished})
    return monitor.is_silent([PARTITION], {PARTITION: finished})


def test_unread_input_is_not_silence(clock):
    monitor = LagMonitor(60, after_outage=False)
    assert not look(monitor, clock, 1, end=5, finished=4)
    assert look(monitor, clock, 1, end=5, finished=5)


def test_a_replica_that_was_frozen_or_cut_off_hears_no_silence_for_a_while(clock):
    monitor = LagMonitor(60, after_outage=False)
    assert look(monitor, clock, 1, end=5, finished=5)
    clock.now += 30
    assert not monitor.is_silent([PARTITION], {PARTITION: 5})
    assert not look(monitor, clock, 2, end=5, finished=5)
    assert look(monitor, clock, 5, end=5, finished=5)


def test_only_waiting_input_with_no_progress_is_a_stall(clock):
    monitor = LagMonitor(10, after_outage=False)
    look(monitor, clock, 30, end=5, finished=5)
    for finished in range(6, 10):
        look(monitor, clock, 8, end=20, finished=finished)
        assert monitor.stall is None
    look(monitor, clock, 8, end=20, finished=9)
    assert monitor.lag == 11
    assert "11 messages wait" in monitor.stall
