"""Frames a second of `serve detector` on a Kafka backlog, beside `inspect` on the same frames.

python -m benchmarks.throughput [belt|gate|piles] [SECONDS]
"""

import asyncio
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.broker import OwnBroker
from tests.support.commands import COMMAND
from tests.support.footage import full_hd_belt, looped
from tests.support.replica import Replica, cpu_seconds, wait_until

from millsight.config.streams import StreamSettings
from millsight.streams.kafka.transport import KafkaTransport
from millsight.vision.files import find_pictures

CAMERAS = 4
MESSAGES = "millsight_messages_total"


def inspect_rate(folder: Path, clip: list[bytes], seconds: float) -> float:
    """After its first picture, so that starting up is left out of both."""
    for number, jpeg in enumerate(clip):
        (folder / f"{number}.jpg").write_bytes(jpeg)
    command = [COMMAND, "inspect", *[folder] * 200, "--json", "--threads", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        times: Iterator[float] = (time.monotonic() for _ in process.stdout)
        started = next(times)
        for count, now in enumerate(times, 1):
            if now - started > seconds and count % len(clip) == 0:
                process.kill()
                return count / (now - started)
    raise RuntimeError("inspect ended early")


async def fill(broker: OwnBroker, prefix: str, clip: list[bytes], frame_count: int) -> None:
    transport = KafkaTransport(StreamSettings(kafka=broker.address, topic_prefix=prefix))
    await transport.open()
    cameras = cycle([looped(f"camera-{number}", clip) for number in range(CAMERAS)])
    for _ in range(frame_count):
        await transport.publish(next(next(cameras)))
    await transport.close()


def serve_rate(broker: OwnBroker, config: Path, threads: int, seconds: float) -> tuple[float, ...]:
    """Frames a second, and the cores that the stage and the broker used meanwhile."""
    stage = Replica(
        config.with_suffix(".log"), "serve", "detector", "--config", config, "--threads", threads
    )
    try:
        wait_until(lambda: stage.metric(MESSAGES) > 10, "the first frames")

        def counters() -> tuple[float, ...]:
            used = (cpu_seconds(stage.process.pid), cpu_seconds(broker.pid))
            return time.monotonic(), stage.metric(MESSAGES), *used

        before = counters()
        time.sleep(seconds)
        elapsed_s, *gains = (now - then for now, then in zip(counters(), before, strict=True))
        if not stage.metric("millsight_lag_messages"):
            raise RuntimeError("the backlog ran out")
        return tuple(gain / elapsed_s for gain in gains)
    finally:
        stage.end(signal.SIGTERM)


def main(footage: str = "belt", seconds: str = "5") -> None:
    """`belt` is a simulated 1080p conveyor. `gate` and `piles` are photographs of stacks."""
    if footage == "belt":
        clip = full_hd_belt(3)
    else:
        photographs = find_pictures(Path(os.environ["MILLSIGHT_TEST_DATA"], "forest-piles/test"))
        clip = [file.read_bytes() for file in photographs]
    kind = "truck" if footage == "gate" else "conveyor"
    with (
        TemporaryDirectory() as name,
        OwnBroker(Path(name, "kafka")) as broker,
    ):
        (pictures := Path(name, "pictures")).mkdir()
        alone = inspect_rate(pictures, clip, float(seconds))
        print(f"{footage}, {sum(map(len, clip)) / len(clip) / 1000:.0f} KB a frame")
        print(f"inspect, 1 thread   {alone:6.1f} frames/s")
        asyncio.run(fill(broker, "millsight.", clip, int(alone * 4 * (float(seconds) + 2.5))))
        config = Path(name, "mill.toml")
        config.write_text(
            f'[streams]\nkafka = "{broker.address}"\n'
            + "".join(f'[cameras.camera-{n}]\nkind = "{kind}"\n' for n in range(CAMERAS))
        )
        rates = []
        for threads in (1, 2):
            rate, stage_cores, broker_cores = serve_rate(broker, config, threads, float(seconds))
            rates.append(rate)
            print(
                f"serve, {threads} thread(s)  {rate:6.1f} frames/s, {rate / alone:.0%} of inspect; "
                f"cores used: stage {stage_cores:.2f}, broker {broker_cores:.2f}"
            )
        gain = rates[1] / rates[0]
        apart = gain * 2 / (2 - broker_cores)
        print(f"second core: {gain:.2f}x, or {apart:.2f}x with the broker's share given back")


if __name__ == "__main__":
    main(*sys.argv[1:])
