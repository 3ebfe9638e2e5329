"""Memory of every stage while ten 1080p cameras keep a backlog standing, and while it drains.

python -m benchmarks.backlog [MINUTES]
"""

import asyncio
import re
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.support.broker import OwnBroker
from tests.support.footage import full_hd_belt, looped, train_model
from tests.support.replica import Replica, cpu_seconds, wait_until

from millsight.app.stages import whole_pipeline
from millsight.config.loading import load_settings
from millsight.events.base import Topic
from millsight.streams.opening import choose_transport
from millsight.streams.transport import Reader

CAMERAS = 10
BACKLOG_FRAMES = CAMERAS * 30 * 10
CAMERA = """
[cameras.belt-{}]
region = [0, 340, 1920, 400]
diameter_range_px = [140, 240]
mm_per_px = 1.5
log_length_m = 4.0
quiet_s = 3600
"""


def memory_mb(replica: Replica, field: str) -> float:
    status = Path(f"/proc/{replica.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) / 1024


async def measure(config: Path, replicas: dict[str, Replica], minutes: float) -> None:
    clip = full_hd_belt()
    cameras = [looped(f"belt-{number}", clip) for number in range(CAMERAS)]
    transport = choose_transport(load_settings(config))
    await transport.open()
    detector = Reader("detector", (Topic.FRAMES,), partitioned=True)
    samples: dict[str, list[float]] = {name: [] for name in replicas}
    cpu_before = {name: cpu_seconds(replica.process.pid) for name, replica in replicas.items()}
    sent, finished, until = 0, -1, time.monotonic() + 60 * minutes
    while finished < sent:
        finished = sum((await transport.finished_offsets(detector)).values())
        if time.monotonic() < until:
            while sent - finished < BACKLOG_FRAMES:
                await transport.publish(next(cameras[sent % CAMERAS]))
                sent += 1
            for name, replica in replicas.items():
                samples[name].append(memory_mb(replica, "VmRSS"))
        await asyncio.sleep(2)
    await transport.close()

    frame_kb = sum(map(len, clip)) / len(clip) / 1000
    print(f"{sent} frames of {frame_kb:.0f} KB, {BACKLOG_FRAMES} behind for {minutes:g} min")
    print("stage      median MB in each fifth of the time   peak  CPU ms a frame")
    for name, series in samples.items():
        fifths = [series[len(series) * n // 5 : len(series) * (n + 1) // 5] for n in range(5)]
        medians = "".join(f"{median(fifth or series):7.0f}" for fifth in fifths)
        used_ms = 1000 * (cpu_seconds(replicas[name].process.pid) - cpu_before[name]) / sent
        print(f"{name:10}{medians}{memory_mb(replicas[name], 'VmHWM'):8.0f}{used_ms:8.2f}")


def main(minutes: float) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        broker = stack.enter_context(OwnBroker(folder / "broker"))
        config = folder / "mill.toml"
        config.write_text(
            f'species_model = "{train_model(folder).name}"\n'
            f'[streams]\nkafka = "{broker.address}"\n'
            + "".join(CAMERA.format(number) for number in range(CAMERAS))
        )
        replicas = {}
        for name in whole_pipeline(load_settings(config)):
            replicas[name] = Replica(folder / f"{name}.log", "serve", name, "--config", config)
            stack.callback(replicas[name].end)
            wait_until(replicas[name].is_healthy, name)
        asyncio.run(measure(config, replicas, minutes))


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1)
