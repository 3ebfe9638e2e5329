"""Capture-to-decision latency of `millsight run`, measured from outside it.

A simulated 1080p conveyor camera streams MJPEG at 30 frames a second, and a gate camera sends a
12 megapixel picture of 500 ends every 10 s. The pictures are encoded beforehand.
"""

import argparse
import asyncio
import json
import os
import signal
import sys
import tempfile
import time
import uuid
from bisect import bisect_right
from collections import Counter
from contextlib import suppress
from datetime import datetime
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
from aiokafka.admin import AIOKafkaAdminClient

from millsight.simulator.conveyor import Conveyor
from millsight.simulator.ends import draw_end
from millsight.simulator.species import SPECIES
from millsight.simulator.stacks import draw_stack
from millsight.species.training.trainer import train_species
from millsight.vision.crops import cut_end
from millsight.vision.pictures import decode_picture, encode_jpeg

FRAME_INTERVAL_S = 1 / 30
TRUCK_INTERVAL_S = 10
SPEED_PX = 67
"""In a frame: 120 m/min at 1 mm a pixel."""

SETTINGS = """
species_model = "{model}"
streams.topic_prefix = "{prefix}"
ingest.timeout_s = 30

[cameras.belt]
source = "{belt}"
region = [0, 290, 1920, 500]
diameter_range_px = [150, 400]
mm_per_px = 1.0
log_length_m = 4.0

[cameras.gate]
kind = "truck"
source = "{gate}"
quiet_s = 2  # Each picture is a load, whose 500 ends all go to the species stage at once.
mm_per_px = 1.5
log_length_m = 4.0

[[sorting.rules]]
bin = 1
species = "amberpine"

[[sorting.rules]]
bin = 2
min_diameter_mm = 250
"""


def draw_inputs(folder: Path) -> None:
    """Whatever the folder does not hold yet."""
    if not (folder / "gate-2.jpg").exists():
        draw_pictures(folder)
    if not (folder / "species.model").exists():
        train_model(folder / "species.model")


def draw_pictures(folder: Path) -> None:
    """A belt run to play in a loop, and two trucks."""
    random = np.random.default_rng(0)
    sprites = [
        draw_end(random, diameter_px, str(random.choice(SPECIES)))
        for diameter_px in random.uniform(150, 400, 100)
    ]
    belt = Conveyor(sprites, (1920, 1080), gap_range_px=(0, 40))
    for number, travel_px in enumerate(belt.travel(SPEED_PX)):
        (folder / f"belt-{number:04}.jpg").write_bytes(encode_jpeg(belt.scene(travel_px).picture))
    for seed in (1, 2):
        truck = draw_stack(seed, 500, (100, 170), aspect=4 / 3).picture
        (folder / f"gate-{seed}.jpg").write_bytes(encode_jpeg(cv2.resize(truck, (4000, 3000))))


def train_model(file: Path) -> None:
    """On other ends than those that the cameras show."""
    views = {}
    for seed, species in enumerate(SPECIES, 10):
        scene = draw_stack(seed, 40, (100, 400), [species])
        picture = decode_picture(encode_jpeg(scene.picture))
        views[species] = [cut_end(picture, ellipse) for ellipse in scene.log_ends().ellipses]
    train_species(views).save(file)


class Camera:
    """Streams pictures on loopback at a steady rate, whether or not the reader keeps up."""

    def __init__(self, folder: Path, name: str, interval_s: float) -> None:
        self._pictures = [file.read_bytes() for file in sorted(folder.glob(f"{name}-*"))]
        self._interval_s = interval_s
        self.captured_s: list[float] = []

    async def listen(self) -> str:
        self.server = await asyncio.start_server(self._stream, "127.0.0.1", 0)
        return f"http://127.0.0.1:{self.server.sockets[0].getsockname()[1]}/"

    async def _stream(self, _: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.write(
            b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=b\r\n\r\n"
        )
        due_s = time.time()
        with suppress(asyncio.CancelledError):
            for picture in cycle(self._pictures):
                await asyncio.sleep(due_s - time.time())
                if writer.is_closing():
                    break
                self.captured_s.append(time.time())
                writer.write(b"--b\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(picture), picture))
                due_s += self._interval_s
        writer.close()

    def number_of(self, arrived_at: str) -> int:
        """Of the frame that ingest stamped with this time, from 1."""
        return bisect_right(self.captured_s, datetime.fromisoformat(arrived_at).timestamp())


async def measure(inputs: Path, decisions: int, kafka: str | None, *run_options: str) -> None:
    belt = Camera(inputs, "belt", FRAME_INTERVAL_S)
    gate = Camera(inputs, "gate", TRUCK_INTERVAL_S)
    prefix = f"latency-{uuid.uuid4().hex[:8]}."
    addresses = {"belt": await belt.listen(), "gate": await gate.listen()}
    with tempfile.TemporaryDirectory() as folder:
        settings = SETTINGS.format(model=inputs / "species.model", prefix=prefix, **addresses)
        Path(folder, "mill.toml").write_text(settings)  # noqa: ASYNC240
        service = await asyncio.create_subprocess_exec(
            Path(sys.executable).with_name("millsight"),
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

    frames, decisions = of("frame"), of("decision")
    logs = {log["id"]: log for log in of("log")}
    sent = belt.number_of(frames[-1]["captured_at"])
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decisions", type=int, default=1000)
    parser.add_argument("--kafka", metavar="HOST:PORT", help="instead of the embedded log")
    parser.add_argument("--inputs", type=Path, help="a folder that keeps the drawn inputs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        inputs = (options.inputs or Path(scratch)).resolve()
        inputs.mkdir(exist_ok=True)
        draw_inputs(inputs)
        asyncio.run(measure(inputs, options.decisions, options.kafka))


if __name__ == "__main__":
    main()
