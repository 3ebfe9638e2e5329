"""The same frames must give the same results on the embedded log, and on Kafka with faults."""

import asyncio
import json
import sqlite3
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from itertools import cycle, islice
from pathlib import Path

from tests.faults.injections import EVERY_FAULT
from tests.faults.site import Site
from tests.faults.workload import camera_settings, make_messages
from tests.support.broker import OwnBroker
from tests.support.footage import START, train_model

from millsight.app.pacing import PacedPublisher
from millsight.app.stages import build_stage, whole_pipeline
from millsight.config.loading import load_settings
from millsight.config.settings import Settings
from millsight.dashboard.history.deliveries import find_delivery, with_measurements
from millsight.dashboard.history.loads import gate_ends
from millsight.events.base import Event, Topic
from millsight.events.corrections import Correction
from millsight.events.deliveries import CorrectionRequest
from millsight.fraud.findings import seen_in_words
from millsight.streams.dead_letters import distinct_letters
from millsight.streams.messages import Message
from millsight.streams.opening import choose_transport
from millsight.streams.pipeline import Pipeline
from millsight.streams.publisher import Publisher
from millsight.streams.stage import Stage
from millsight.streams.transport import Interrupted, Reader, Transport

Outcome = dict[str, dict]
RESULT_TOPICS = (Topic.DETECTIONS, Topic.LOGS, Topic.DECISIONS, Topic.LOADS, Topic.ALERTS)
ALERT_EVIDENCE = ("at", "reason", "seen", "log_ids")
"""From the gate or the conveyor, whichever reports the load first: either is right."""


async def run_trial(
    folder: Path, broker: OwnBroker, frame_count: int, fault_count: int
) -> tuple[Outcome, Outcome]:
    """What should come out, and what did."""
    faults = list(islice(cycle(EVERY_FAULT), fault_count))
    config = folder / "mill.toml"
    config.write_text(
        f'species_model = "{train_model(folder).name}"\ndata_dir = "faulty"\n{camera_settings()}'
        "[streams]\nsession_timeout_s = 4\nmax_message_mb = 4\n"
    )
    manifests, frames = make_messages(frame_count)
    calm = load_settings(config, {"data_dir": folder / "calm"})
    stages = [build_stage(name, calm) for name in whole_pipeline(calm)]
    readers = [stage.reader for stage in stages]
    config.write_text(config.read_text() + f'kafka = "{broker.address}"\n')
    # Side by side, because the run with faults spends much of its time waiting.
    async with asyncio.TaskGroup() as group:
        calmly = group.create_task(_run_calmly(calm, stages, manifests, frames))
        poison, actual = await _run_with_faults(config, broker, readers, manifests, frames, faults)
    return calmly.result() | {"dead letter": poison}, actual


def differences(expected: Outcome, actual: Outcome) -> list[str]:
    """A kind of result that never came counts as one: it would prove nothing."""
    return [f"no {kind} came" for kind in expected if not expected[kind]] + [
        f"{kind} {key}\n  expected {expected[kind].get(key)}\n  found {actual[kind].get(key)}"
        for kind in expected
        for key in expected[kind] | actual[kind]
        if expected[kind].get(key) != actual[kind].get(key)
    ]


async def _run_with_faults(
    config: Path,
    broker: OwnBroker,
    readers: list[Reader],
    manifests: list[Message],
    frames: list[Message],
    faults: list,
) -> tuple[dict, Outcome]:
    """The messages that should have become dead letters, and what came out."""
    settings = load_settings(config)
    transport = choose_transport(settings)
    await transport.open(readers)
    with closing(Site(config, broker, transport)) as site:
        for reader in readers:
            site.launch(reader.name)
        for manifest in manifests:
            await transport.publish(manifest)
        await site.all_healthy()
        async with asyncio.TaskGroup() as group:
            group.create_task(site.send(frames))
            group.create_task(_correct_each_truck(settings, transport, len(manifests)))
            for number, (fault, target) in enumerate(faults, 1):
                await site.allow(len(frames) * number // (len(faults) + 1))
                print(
                    f"{time.strftime('%X')} {number}: {fault.__name__} {target or ''}", flush=True
                )
                await fault(site, target)
            await site.allow(len(frames))
        await _drain(transport, readers)
        await site.all_healthy()

    poison = {(transport.topic_name(p.topic), str(p.number), str(at)) for p, at in site.poison}
    letters = [letter.headers async for letter in distinct_letters(transport)]
    reasons = {
        (h["source_topic"], h["source_partition"], h["source_offset"]): h["reason"] for h in letters
    }
    for source in reasons.keys() - poison:
        print(f"a sound message became a dead letter: {source}: {reasons[source]}")
    results = [message for topic in RESULT_TOPICS async for message in transport.read(topic)]
    await transport.close()
    actual = _outcome(results, settings) | {"dead letter": dict.fromkeys(reasons, 1)}
    return dict.fromkeys(poison, 1), actual


async def _run_calmly(
    settings: Settings, stages: list[Stage], manifests: list[Message], frames: list[Message]
) -> Outcome:
    results: list[Message] = []

    def note(message: Message) -> None:
        if message.topic in RESULT_TOPICS:
            results.append(message)

    pipeline = Pipeline(
        choose_transport(settings), stages, settings.streams, threads=1, on_output=note
    )
    async with pipeline.running():
        publisher = PacedPublisher(pipeline)
        for message in manifests + frames:
            await publisher.publish(message)
        await _correct_each_truck(settings, pipeline, len(manifests))
        await pipeline.drain()
    return _outcome(results, settings)


async def _correct_each_truck(settings: Settings, publisher: Publisher, truck_count: int) -> None:
    """As a scaler would, once the history shows it: cull a log, set the length, and approve."""
    done: set[str] = set()
    async with asyncio.timeout(900):
        while len(done) < truck_count:
            await asyncio.sleep(0.2)
            with closing(sqlite3.connect(settings.data_dir / "history.db")) as history:
                trucks = history.execute("SELECT id, delivery FROM loads WHERE kind = 'truck'")
                new = [truck for truck in trucks.fetchall() if truck[0] not in done]
                requests = [each for truck in new for each in _corrections(history, *truck)]
            done.update(load_id for load_id, _ in new)
            # Each is sent twice, as after an answer that was lost.
            for request in requests * 2:
                await publisher.publish(Message.of(request))


def _corrections(history: sqlite3.Connection, load_id: str, delivery_id: str) -> Iterable[Event]:
    stored = [with_measurements(history, find_delivery(history, delivery_id))]
    for change in (
        {"action": "cull", "reason": "Rot", "log_id": gate_ends(history, load_id)[0].log_id},
        {"action": "set_length", "stack": 1, "length_m": 4.1},
        {"action": "approve"},
    ):
        name = f"{change['action']} {load_id}"
        correction = Correction(id=name, kind="truck", change=change, at=START)
        yield CorrectionRequest(id=name, correction=correction, stored=stored)


async def _drain(transport: Transport, readers: list[Reader]) -> None:
    async with asyncio.timeout(900):
        for reader in readers:
            while True:
                with suppress(Interrupted):
                    ends = await transport.end_offsets(transport.inputs(reader))
                    if await transport.finished_offsets(reader) == ends:
                        break
                await asyncio.sleep(0.5)


def _outcome(messages: Iterable[Message], settings: Settings) -> Outcome:
    """Every copy of a frame or log must agree. Of a load or alert, the last revision counts."""
    outcome: Outcome = {kind: {} for kind in ("frame", "log", "decision", "load", "alert")}
    events = (
        json.loads(message.value, object_hook=_without_doubts_of_poison)
        for message in messages
        if message.headers.get("type") in outcome
    )
    for event in sorted(events, key=lambda event: event.get("revision", 0)):
        found = outcome[event["type"]]
        if event["type"] == "load" or event["type"] == "alert":
            found[event["id"]] = event | {"revision": None, "raised_in_revision": None}
        elif event["type"] == "log":
            found.setdefault(event["id"], set()).add(json.dumps(event))
        elif event["type"] == "decision":
            found.setdefault(event["log_id"], set()).add(event["id"])
        elif not event["frame_id"].startswith("late-"):
            found.setdefault(event["id"], set()).add(len(event["logs"]))
    for alert in outcome["alert"].values():
        if any(_is_evidence_of(alert, load) for load in outcome["load"].values()):
            alert |= dict.fromkeys(ALERT_EVIDENCE)
    with closing(sqlite3.connect(settings.data_dir / "history.db")) as history:
        counts = history.execute("SELECT load_id, count(*) FROM logs GROUP BY 1")
        approved = "SELECT id, volume_m3 FROM load_summaries WHERE status = 'approved'"
        return outcome | {"stored load": dict(counts), "approval": dict(history.execute(approved))}


def _without_doubts_of_poison(part: dict) -> dict:
    """A damaged frame rightly gives its load a doubt, and only the run with faults has any."""
    if "doubts" in part:
        part["doubts"] = [
            doubt
            for doubt in part["doubts"]
            if not (doubt["code"] == "frames_missing" and "could not be read" in doubt["message"])
        ]
    return part


def _is_evidence_of(alert: dict, load: dict) -> bool:
    """Whether the alert's time, tally and logs are all from this camera's account of its load."""
    mix = load["species_mix"]
    named = [tally["log_ids"] for tally in mix if set(tally["log_ids"]) & set(alert["log_ids"])]
    return (
        (alert["load_id"], alert["at"]) == (load["load_id"], load["ended_at"])
        and alert["seen"] == seen_in_words({tally["species"]: tally["log_count"] for tally in mix})
        and alert["log_ids"] == [log_id for log_ids in named for log_id in log_ids]
    )
