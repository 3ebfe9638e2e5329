import asyncio
import random
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest
from tests.streams.stages import (
    PATIENCE_S,
    Counting,
    Summing,
    eventually,
    frame,
    pipeline_of,
    values,
)

from millsight.events.base import Topic
from millsight.streams import scheduler
from millsight.streams.messages import Message
from millsight.streams.scheduler import LONGEST_HOLD_S, RESERVE_S, PriorityPool, RightOfWay


class Jobs:
    def __init__(self, pool):
        self.pool = pool
        self.started = []
        self.may_end = threading.Event()

    def job(self, name):
        self.started.append(name)
        self.may_end.wait(PATIENCE_S)

    def submit(self, name, *, urgent=False, rank=0):
        return self.pool.submit(lambda: self.job(name), priority=urgent, rank=rank)

    async def settle_at(self, count):
        """What has started, once the pool has taken all the jobs that it will."""

        def is_settled():
            with self.pool._lock:
                groups = (self.pool._urgent, self.pool._bulk)
                taken = sum(group.running for group in groups)
                is_at_rest = not any(map(self.pool._may_start, groups))
                return is_at_rest and taken == len(self.started) >= count

        await eventually(is_settled)
        return sorted(self.started)


@pytest.fixture
def jobs(request):
    with closing(PriorityPool(request.param, RightOfWay())) as pool:
        jobs = Jobs(pool)
        yield jobs
        jobs.may_end.set()


@pytest.mark.parametrize("jobs", [2], indirect=True)
async def test_trucks_alone_use_every_core_and_a_conveyor_still_starts_at_once(jobs):
    for _ in range(3):
        jobs.submit("truck")
    assert await jobs.settle_at(2) == ["truck", "truck"]
    jobs.submit("belt", urgent=True)
    jobs.submit("belt", urgent=True)
    assert await jobs.settle_at(3) == ["belt", "truck", "truck"]


@pytest.mark.parametrize("jobs", [2], indirect=True)
async def test_a_core_is_kept_for_a_conveyor_that_is_running(jobs):
    await jobs.pool.run(lambda: None, priority=True, rank=0)
    jobs.submit("truck")
    jobs.submit("truck")
    assert await jobs.settle_at(1) == ["truck"]


@pytest.mark.parametrize("jobs", [1], indirect=True)
async def test_what_is_further_down_the_stream_goes_first(jobs):
    jobs.submit("running", urgent=True)
    await jobs.settle_at(1)
    last = jobs.submit("frame", urgent=True, rank=0)
    jobs.submit("crop", urgent=True, rank=1)
    jobs.may_end.set()
    last.result(PATIENCE_S)
    assert jobs.started == ["running", "crop", "frame"]


@pytest.mark.parametrize("jobs", [1], indirect=True)
async def test_a_cancelled_call_ends_only_when_its_thread_has(jobs):
    call = asyncio.create_task(jobs.pool.run(lambda: jobs.job("a"), priority=False, rank=0))
    await jobs.settle_at(1)
    call.cancel()
    # A cancellation needs only turns of the loop to take effect, and no time.
    for _ in range(20):
        await asyncio.sleep(0)
    assert not call.done()
    jobs.may_end.set()
    await asyncio.wait([call])
    assert call.cancelled()


@pytest.mark.parametrize("jobs", [1], indirect=True)
async def test_endless_urgent_work_does_not_starve_the_rest(jobs):
    jobs.submit("running", urgent=True)
    await jobs.settle_at(1)
    jobs.submit("belt", urgent=True)
    jobs.submit("truck")
    assert await jobs.settle_at(2) == ["running", "truck"]


@pytest.mark.parametrize("seed", range(5))
def test_other_work_keeps_a_third_of_the_time_however_busy_the_conveyors_are(seed, monkeypatch):
    now_ms = 0
    monkeypatch.setattr(scheduler, "time", SimpleNamespace(monotonic=lambda: now_ms / 1000))
    chance, way, held_ms = random.Random(seed), RightOfWay(), 0
    while now_ms < 60_000:
        way.take(at_head=chance.random() < 0.8)
        for _ in range(chance.choice([5, 30, 30, 30, 30, 900])):
            held_ms += way.held_for_s() > 1e-6
            now_ms += 1
        way.release()
        assert not way.held_for_s()
        now_ms += chance.randint(1, 3)
    assert now_ms / 4 < held_ms <= now_ms * 2 / 3 + 1000 * LONGEST_HOLD_S


def test_a_log_has_the_right_of_way_although_frames_have_overlapped_for_long(monkeypatch):
    now_s = 0
    monkeypatch.setattr(scheduler, "time", SimpleNamespace(monotonic=lambda: now_s))
    way = RightOfWay()
    way.take(at_head=True)
    now_s = 10
    way.take(at_head=True)
    assert not way.held_for_s()
    way.take(at_head=False)
    assert way.held_for_s() == pytest.approx(RESERVE_S)


async def test_a_stage_that_no_decision_waits_for_takes_its_input_in_order(embedded):
    stage = Summing()
    async with pipeline_of(embedded(), stage).running() as pipeline:
        await pipeline.publish(Message(Topic.ENDS, "all", b"first", {"gate": "slow"}))
        await eventually(lambda: stage.prepared)
        await pipeline.publish(Message(Topic.ENDS, "all", b"truck"))
        await pipeline.publish(Message(Topic.ENDS, "all", b"belt", urgent=True))
        stage.gates["slow"].set()
        await pipeline.drain()
    assert values(pipeline, Topic.LOADS) == ["1:first", "2:truck", "3:belt"]


async def test_a_truck_waits_while_a_conveyors_frame_is_under_way(embedded, monkeypatch):
    give_way, giving_way = RightOfWay.give_way, threading.Event()

    def noting(way):
        giving_way.set()
        give_way(way)

    monkeypatch.setattr(scheduler, "LONGEST_HOLD_S", 3600)
    monkeypatch.setattr(RightOfWay, "give_way", noting)
    stage = Counting()
    async with pipeline_of(embedded(), stage).running() as pipeline:
        await pipeline.publish(frame("belt", b"first", urgent=True, gate="slow"))
        await eventually(lambda: stage.prepared)
        await pipeline.publish(frame("gate", b"second"))
        await eventually(lambda: giving_way.is_set() or len(stage.prepared) > 1)
        assert len(stage.prepared) == 1
        stage.gates["slow"].set()
        await pipeline.drain()
    assert values(pipeline) == ["1:first", "1:second"]


async def test_a_conveyors_frame_that_hangs_does_not_stop_the_trucks(embedded):
    stage = Counting()
    async with pipeline_of(embedded(), stage).running() as pipeline:
        await pipeline.publish(frame("belt", b"first", urgent=True, gate="stuck"))
        await pipeline.publish(frame("gate", b"second"))
        await eventually(lambda: values(pipeline) == ["1:second"])
        stage.gates["stuck"].set()
