"""Small stages that let a test watch and steer the runner."""

import asyncio
import threading
from collections import defaultdict
from contextlib import aclosing, asynccontextmanager

from pydantic import BaseModel

from millsight.errors import InputError
from millsight.events.base import Topic
from millsight.streams.messages import Message
from millsight.streams.opening import choose_transport
from millsight.streams.pipeline import Pipeline
from millsight.streams.stage import Stage
from millsight.streams.transport import Reader

PATIENCE_S = 90
READER = Reader("reader", (Topic.FRAMES,), partitioned=True)


class Count(BaseModel):
    total: int = 0


class Counting(Stage):
    """Numbers each key's messages, so that one lost or applied twice shows in all that follow."""

    name = "counting"
    inputs = (Topic.FRAMES,)
    partitioned = True
    holds_up_sorting = True
    output = Topic.ENDS

    def __init__(self):
        self.prepared = []
        self.gates = defaultdict(threading.Event)

    async def stop(self):
        for gate in self.gates.values():
            gate.set()

    def is_urgent(self, message):
        return message.urgent or message.key.startswith("belt")

    def prepare(self, message):
        self.prepared.append(message.offset)
        if gate := message.headers.get("gate"):
            assert self.gates[gate].wait(PATIENCE_S)
        if message.value.startswith(b"bad"):
            raise InputError("not a picture")
        if message.value == b"bug in prepare":
            raise KeyError("oops")
        return message

    def apply(self, message, state):
        count = state.get(message.key, Count) or Count()
        count.total += 1
        state.put(message.key, count)
        if message.value == b"bug in apply":
            raise KeyError("oops")
        value = b"x" * 200_000 if message.value == b"swell" else message.value[:20]
        yield Message(self.output, message.key, b"%d:%s" % (count.total, value), {}, message.urgent)


class Summing(Counting):
    name = "summing"
    inputs = (Topic.ENDS, Topic.MANIFESTS)
    partitioned = False
    holds_up_sorting = False
    output = Topic.LOADS


def frame(key, value=b"", *, urgent=False, **headers):
    return Message(Topic.FRAMES, key, value, headers, urgent)


def pipeline_of(settings, *stages, threads=2, **options):
    """A pipeline, with all that its stages send collected in `sent`."""
    sent = []
    transport = choose_transport(settings)
    pipeline = Pipeline(
        transport, stages, settings.streams, threads=threads, on_output=sent.append, **options
    )
    pipeline.sent = sent
    return pipeline


def values(pipeline, topic=Topic.ENDS):
    return [message.value.decode() for message in pipeline.sent if message.topic == topic]


async def eventually(condition):
    async with asyncio.timeout(PATIENCE_S):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


async def fetch(assignment, count):
    messages = []
    async with asyncio.timeout(PATIENCE_S):
        while len(messages) < count:
            messages += await assignment.fetch()
    return messages


async def everything(transport, topic):
    return [message async for message in transport.read(topic)]


@asynccontextmanager
async def assigned(transport, reader=READER):
    async with aclosing(transport.assignments(reader)) as assignments:
        assignment = await anext(assignments)
        assignment.saved = await assignment.restore()
        for partition, offset in (await transport.first_offsets(assignment.partitions)).items():
            assignment.seek(partition, offset)
        yield assignment


async def run_through(settings, messages, *stages):
    async with pipeline_of(settings, *(stages or [Counting()])).running() as pipeline:
        for message in messages:
            await pipeline.publish(message)
        await pipeline.drain()
        pipeline.letters = await everything(pipeline.transport, Topic.DEAD_LETTERS)
    return pipeline
