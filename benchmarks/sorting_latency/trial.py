"""One run of `millsight run` between the cameras and a reader of its results."""

import asyncio
import json
import os
import signal
import tempfile
import time
import uuid
from collections import Counter
from contextlib import AsyncExitStack
from pathlib import Path

import numpy as np
from aiokafka.admin import AIOKafkaAdminClient
from benchmarks.sorting_latency.cameras import Camera, MjpegCamera, RtspCamera
from benchmarks.sorting_latency.inputs import FRAMES_A_SECOND
from tests.support.commands import COMMAND

TRUCK_INTERVAL_S = 10

SETTINGS = """
streams.topic_prefix = "{prefix}"
ingest.timeout_s = 30
sorting.rules = [{species_rule}{{bin = 2, min_diameter_mm = 250}}]
"""
SPECIES_RULE = '{bin = 1, species = "amberpine"}, '

BELT = """
[cameras.{name}]
source = "{source}"
mm_per_px = 1.0
log_length_m = 4.0
"""

GATE = """
[cameras.gate]
kind = "truck"
source = "{source}"
quiet_s = 2  # Each picture is a load, whose 500 ends all go to the species stage at once.
mm_per_px = 1.5
log_length_m = 4.0
"""


async def measure(
    inputs: Path,
    decisions: int,
    kafka: str | None,
    *run_options: str,
    rtsp: bool = False,
    belts: int = 1,
    with_gate: bool = True,
    with_species: bool = True,
) -> None:
    """Several belts read one RTSP stream, so that their work all comes at the same moment."""
    belt = (
        RtspCamera(inputs / "belt.mp4", 1 / FRAMES_A_SECOND)
        if rtsp
        else MjpegCamera(inputs.glob("belt-*"), 1 / FRAMES_A_SECOND)  # noqa: ASYNC240
    )
    gate = MjpegCamera(inputs.glob("gate-*"), TRUCK_INTERVAL_S)  # noqa: ASYNC240
    prefix = f"latency-{uuid.uuid4().hex[:8]}."
    async with AsyncExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        source = await stack.enter_async_context(belt.streaming())
        settings = SETTINGS.format(prefix=prefix, species_rule=SPECIES_RULE * with_species)
        settings += f'species_model = "{inputs / "species.model"}"\n' * with_species
        settings += "".join(BELT.format(name=f"belt-{n}", source=source) for n in range(belts))
        if with_gate:
            settings += GATE.format(source=await stack.enter_async_context(gate.streaming()))
        Path(folder, "mill.toml").write_text(settings)  # noqa: ASYNC240
        service = await asyncio.create_subprocess_exec(
            COMMAND,
            *("run", "--config", "mill.toml", "--json", "--threads", "2"),
            *(("--kafka", kafka) if kafka else ()),
            *run_options,
            cwd=folder,
            stdout=asyncio.subprocess.PIPE,
            limit=2**24,
            env=os.environ | {"MILLSIGHT_LOG_LEVEL": "error"},
        )
        try:
            events = await read_events(service.stdout, decisions)
        finally:
            if not service.stdout.at_eof():
                service.send_signal(signal.SIGTERM)
            await service.communicate()
            if kafka:
                await delete_topics(kafka, prefix)
    report("Kafka" if kafka else "embedded log", events, belt)


async def read_events(lines: asyncio.StreamReader, decisions: int) -> list[dict]:
    events = []
    while decisions:
        line = await asyncio.wait_for(lines.readline(), 300)
        if not line:
            raise SystemExit("millsight stopped")
        events.append({"printed_s": time.time(), **json.loads(line)})
        decisions -= events[-1]["type"] == "decision"
    return events


async def delete_topics(kafka: str, prefix: str) -> None:
    admin = AIOKafkaAdminClient(bootstrap_servers=kafka)
    await admin.start()
    await admin.delete_topics(
        [name for name in await admin.list_topics() if name.startswith(prefix)]
    )
    await admin.close()


def report(transport: str, events: list[dict], belt: Camera) -> None:
    def of(event_type: str, kind: str = "conveyor") -> list[dict]:
        return [e for e in events if (e["type"], e.get("kind", kind)) == (event_type, kind)]

    def ms_since_capture(event: dict, arrived_at: str) -> float:
        return 1000 * (event["printed_s"] - belt.captured_s[belt.number_of(arrived_at) - 1])

    # An RTSP camera's first frames come in a burst, before its clock is known.
    runs = [
        [frame for frame in of("frame") if frame["camera_id"] == camera_id][FRAMES_A_SECOND:]
        for camera_id in {frame["camera_id"] for frame in of("frame")}
    ]
    frames, decisions = [frame for run in runs for frame in run], of("decision")
    logs = {log["id"]: log for log in of("log")}
    sent = sum(
        belt.number_of(run[-1]["captured_at"]) - belt.number_of(run[0]["captured_at"]) + 1
        for run in runs
    )
    outcomes = Counter("expired" if each["expired"] else "sorted" for each in decisions)
    named = np.mean([each["species"] is not None for each in decisions])
    print(
        f"{transport}: {len(decisions)} decisions, {outcomes['expired']} expired, {named:.0%} with "
        f"a species; {1 - len(frames) / sent:.2%} of {sent} frames shed; meanwhile "
        f"{len(of('frame', 'truck'))} truck pictures and {len(of('log', 'truck'))} truck logs"
    )
    for name, latencies_ms in {
        "to a frame's result": [ms_since_capture(each, each["captured_at"]) for each in frames],
        "to the decision": [ms_since_capture(e, logs[e["log_id"]]["seen_at"]) for e in decisions],
        "as the decision says": [each["latency_ms"] for each in decisions],
    }.items():
        p50, p90, p99, most = np.percentile(latencies_ms, [50, 90, 99, 100])
        print(f"  {name:22} p50 {p50:5.1f}  p90 {p90:5.1f}  p99 {p99:5.1f}  max {most:5.1f} ms")
