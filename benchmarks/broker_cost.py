"""What one simulated H.264 belt camera, at 25 logs a minute, puts on a broker's disk.

python -m benchmarks.broker_cost [SECONDS]

It starts a broker of its own, and needs mediamtx on the PATH. Each topic's growth is scaled to its
default retention. The compacted topics do not grow, and count only as traffic.
"""

import asyncio
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from benchmarks.camera_cost import CAMERA, RATE_HZ, SIZE
from benchmarks.sorting_latency.cameras import RtspCamera
from tests.support.broker import OwnBroker
from tests.support.replica import Replica, wait_until
from tests.support.videos import film, with_noise

from millsight.config.streams import StreamSettings
from millsight.simulator.conveyor import Conveyor
from millsight.simulator.ends import SPECIES, draw_end
from millsight.streams.topics import TOPICS

LOGS_A_MINUTE, SPEED_PX = 25, 40
DIAMETERS_PX = (170, 380, 240, 310)
SETTINGS = """
sorting.rules = [{{bin = 1, min_diameter_mm = 250}}]
cameras.belt = {{source = "{source}", mm_per_px = 1.0, log_length_m = 4.0}}
"""


def film_belt(path: Path) -> Path:
    random, spacing_px = np.random.default_rng(0), SPEED_PX * RATE_HZ * 60 // LOGS_A_MINUTE
    ends = [draw_end(random, size, name) for size, name in zip(DIAMETERS_PX, SPECIES, strict=False)]
    belts = [Conveyor([end], SIZE, widest_px=400) for end in ends]
    scenes = (belt.scene(at_px) for belt in belts for at_px in range(0, spacing_px, SPEED_PX))
    return film(path, with_noise((scene.picture for scene in scenes), 1.5), SIZE, RATE_HZ, CAMERA)


def stored_bytes(broker: OwnBroker, topic: str) -> int:
    return sum(
        file.stat().st_size for file in broker.folder.glob(f"kafka/millsight.{topic}-*/*.log")
    )


def watch(folder: Path, broker: OwnBroker, source: str, seconds: float) -> dict[str, float]:
    """Bytes a second, by topic."""
    (folder / "mill.toml").write_text(SETTINGS.format(source=source))
    mill = Replica(folder / "run.log", "run", "--config", "mill.toml", "--kafka", broker.address)
    try:
        wait_until(lambda: stored_bytes(broker, "decisions"), "the first decision")
        before = {topic: stored_bytes(broker, topic) for topic in (*TOPICS, "state.*")}
        count_shed = partial(mill.metric, "millsight_ingest_frames_total", outcome="shed")
        shed_before = count_shed()
        time.sleep(seconds)
        if shed := count_shed() - shed_before:
            print(f"{shed:.0f} frames were shed, so the figures are low")
        return {name: (stored_bytes(broker, name) - was) / seconds for name, was in before.items()}
    finally:
        mill.end()


async def measure(folder: Path, seconds: float) -> dict[str, float]:
    camera = RtspCamera(film_belt(folder / "belt.mp4"), 1 / RATE_HZ)
    with OwnBroker(folder / "broker") as broker:
        async with camera.streaming() as source:
            return await asyncio.to_thread(watch, folder, broker, source, seconds)


def main(seconds: str = "48") -> None:
    with TemporaryDirectory() as scratch:
        rates = asyncio.run(measure(Path(scratch), float(seconds)))
    kept_gb = {
        topic: rates[topic] * spec.retention(StreamSettings()).total_seconds() / 1e9
        for topic, spec in TOPICS.items()
        if spec.retention
    }
    print("| Topic | Mbit/s | GB kept |\n|---|---|---|")
    for topic, rate in rates.items():
        if rate:
            print(f"| {topic} | {8 * rate / 1e6:.3f} | {kept_gb.get(topic, 0):.2f} |")
    print(f"| All | {8 * sum(rates.values()) / 1e6:.1f} | {sum(kept_gb.values()):.1f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
