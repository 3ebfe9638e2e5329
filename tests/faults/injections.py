"""The faults. Each is given the site and what to strike."""

import asyncio
import signal
from dataclasses import replace

from tests.faults.site import Site, until

from millsight.errors import InputError
from millsight.events.base import Topic
from millsight.streams.messages import Message

PARTITIONS = "millsight_partitions"


async def kill(site: Site, stage: str) -> None:
    site.replicas[stage].pop(0).end(signal.SIGKILL)
    await site.start(stage)


async def terminate(site: Site, stage: str) -> None:
    replica = site.replicas[stage].pop(0)
    if status := await asyncio.to_thread(replica.end, signal.SIGTERM):
        raise RuntimeError(f"exit status {status} on SIGTERM:\n{replica.log.read_text()}")
    await site.start(stage)


async def join(site: Site, stage: str) -> None:
    await site.start(stage)


async def leave(site: Site, stage: str) -> None:
    await asyncio.to_thread(site.replicas[stage].pop(0).end, signal.SIGTERM)


async def freeze(site: Site, stage: str) -> None:
    """The replica wakes, with work in hand, after another has taken its partitions."""
    [sleeper] = site.replicas[stage]
    await until(lambda: sleeper.metric(PARTITIONS), "it to hold partitions")
    sleeper.process.send_signal(signal.SIGSTOP)
    successor = await site.start(stage)
    await until(
        lambda: successor.metric("millsight_stage_work_seconds_count", step="checkpoint"),
        "its successor to save",
    )
    sleeper.process.send_signal(signal.SIGCONT)
    await asyncio.sleep(3)
    await until(sleeper.is_healthy, "it to recover")
    await asyncio.to_thread(site.replicas[stage].pop().end, signal.SIGTERM)


async def kill_broker(site: Site, _: None) -> None:
    await asyncio.to_thread(site.broker.kill)
    await asyncio.to_thread(site.broker.start)
    await site.all_healthy()


async def poison(site: Site, topic: Topic) -> None:
    frame = site.recent[-1]
    headers = {**frame.headers, "frame_id": f"poison-{len(site.poison)}"}
    for value in (b"", b"\xff\xfe{", frame.value[: len(frame.value) // 2]):
        junk = replace(frame, topic=topic, value=value, headers=headers)
        site.poison.append(await site.transport.publish(junk))


async def oversize(site: Site, _: None) -> None:
    """One that the topic refuses, and one that fits it but not a dead letter."""
    empty = Message(Topic.FRAMES, site.recent[-1].key, b"", urgent=site.recent[-1].urgent)
    room = site.transport.max_message_bytes(Topic.FRAMES) - empty.size
    site.poison.append(await site.transport.publish(replace(empty, value=bytes(room))))
    try:
        await site.transport.publish(replace(empty, value=bytes(room + 1)))
    except InputError:
        return
    raise RuntimeError("an oversized frame was taken")


async def duplicate(site: Site, _: None) -> None:
    for frame in list(site.recent)[-30:]:
        await site.transport.publish(frame)


async def late(site: Site, _: None) -> None:
    """Conveyor frames that were never seen, from seconds before the newest."""
    for frame in list(site.recent)[-90:-80]:
        if frame.urgent:
            headers = {**frame.headers, "frame_id": f"late-{frame.headers['frame_id']}"}
            await site.transport.publish(replace(frame, headers=headers))


EVERY_FAULT = [
    (kill, "detector"),
    (poison, Topic.FRAMES),
    (kill, "species"),
    (join, "detector"),
    (duplicate, None),
    (kill, "volume"),
    (leave, "detector"),
    (kill_broker, None),
    (kill, "sorting"),
    (late, None),
    (freeze, "detector"),
    (kill, "fraud"),
    (oversize, None),
    (terminate, "detector"),
    (kill, "dashboard"),
    (poison, Topic.LOGS),
    (freeze, "volume"),
    (join, "species"),
    (terminate, "volume"),
    (leave, "species"),
]
