"""Processor time for a frame of a camera's whole path, beside decoding that frame alone.

python -m benchmarks.camera_cost [SEED] [FOLDER]

The videos are simulated, at 1080p with sensor noise, and the settings are the defaults. SEED draws
other logs, sizes and speeds. FOLDER keeps the videos for another run.
"""

import json
import math
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np
from benchmarks import yolo
from tests.support.replica import COMMAND, cpu_seconds
from tests.support.videos import film, with_noise

from millsight.simulator.conveyor import Conveyor
from millsight.simulator.ends import SPECIES, draw_end, smooth_noise
from millsight.vision.pictures import Picture, decode_picture, encode_jpeg

SIZE, RATE_HZ, LOGS = (1920, 1080), 30, 20
CAMERA = {"preset": "veryfast", "bf": "0", "g": "30", "b": "8M"}
LEAST_FRAMES = 600
"""Each video is played again until it has so many."""


def make_videos(folder: Path, seed: int) -> dict[str, tuple[Path, str]]:
    random = np.random.default_rng(seed)
    ends = [draw_end(random, random.uniform(150, 400), SPECIES[n % 4]) for n in range(LOGS)]
    belt, speed_px = Conveyor(ends, SIZE, seed=seed), random.uniform(25, 60)
    light = (
        1 + 0.3 * smooth_noise(random, 1080, 1920, 60) + 0.2 * smooth_noise(random, 1080, 1920, 3)
    )
    yard = cv2.convertScaleAbs(light[..., None] * np.array([95, 105, 100], "f4"))

    def busy() -> Iterator[Picture]:
        return (belt.scene(travel_px).picture for travel_px in belt.travel(speed_px))

    footage = {
        "Busy belt, H.264": (busy(), "mp4", "conveyor"),
        "Empty belt, H.264": ([belt.scene(0).picture] * 60, "mp4", "conveyor"),
        "Idle gate, H.264": ([yard] * 60, "mp4", "truck"),
        "Busy belt, MJPEG": (busy(), "avi", "conveyor"),
    }
    videos = {}
    for number, (name, (pictures, suffix, kind)) in enumerate(footage.items()):
        path = folder / f"{seed}-{number}.{suffix}"
        if not path.exists():
            write = film_h264 if suffix == "mp4" else film_mjpeg
            write(path, with_noise(pictures, 1.5))
        videos[name] = path, kind
    return videos


def film_h264(path: Path, pictures: Iterable[Picture]) -> None:
    once = film(path.with_name("once.mp4"), pictures, SIZE, RATE_HZ, CAMERA)
    with av.open(once) as source, av.open(path, "w") as container:
        stream = container.add_stream_from_template(source.streams.video[0])
        _repeat(container, stream, [bytes(packet) for packet in source.demux() if packet.size], 30)


def film_mjpeg(path: Path, pictures: Iterable[Picture]) -> None:
    with av.open(path, "w") as container:
        stream = container.add_stream("mjpeg", RATE_HZ, width=SIZE[0], height=SIZE[1])
        stream.pix_fmt = "yuvj420p"
        _repeat(container, stream, [encode_jpeg(picture, 85) for picture in pictures], 1)


def _repeat(container, stream, packets: list[bytes], key_interval: int) -> None:
    for number in range(len(packets) * math.ceil(LEAST_FRAMES / len(packets))):
        packet = av.Packet(packets[number % len(packets)])
        packet.stream, packet.time_base = stream, Fraction(1, RATE_HZ)
        packet.pts = packet.dts = number
        packet.is_keyframe = number % len(packets) % key_interval == 0
        container.mux(packet)


def decoding_ms(path: Path) -> float:
    """To the decoder's own planes; for MJPEG, to a whole picture."""
    with av.open(path) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_count = 1
        if stream.codec_context.name == "mjpeg":
            frames = (decode_picture(bytes(each)) for each in container.demux() if each.size)
        else:
            frames = container.decode(stream)
        started_s = time.process_time()
        count = sum(1 for _ in islice(frames, LEAST_FRAMES // 2))
        return 1000 * (time.process_time() - started_s) / count


def yolo_ms(path: Path) -> float:
    """Decoding, and YOLOv5n on each frame."""
    session = yolo.baseline(threads=1)
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_count = 1
        started_s = time.process_time()
        for frame in islice(container.decode(video=0), 30):
            yolo.run_on_picture(session, frame.to_ndarray(format="bgr24"))
        return 1000 * (time.process_time() - started_s) / 30


def run(path: Path, kind: str) -> tuple[float, float, int]:
    """Milliseconds a frame from its first result to its last, the share searched, and the logs."""
    with TemporaryDirectory() as data:
        command = [COMMAND, "run", path, "--kind", kind, "--once", "--json", "--data-dir", data]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            searched, used_s, log_count = [], [], 0
            for event in map(json.loads, process.stdout):
                log_count += event["type"] == "log"
                if event["type"] == "frame":
                    searched.append(event["searched"])
                    used_s.append(cpu_seconds(process.pid))
    return 1000 * (used_s[-1] - used_s[0]) / (len(used_s) - 1), np.mean(searched), log_count


def main(seed: str = "0", kept: str = "") -> None:
    cv2.setNumThreads(1)
    with TemporaryDirectory() as scratch:
        videos = make_videos(Path(kept or scratch), int(seed))
        print("| Camera | Decoding | `run --once` | Times decoding | Searched | Logs | YOLOv5n |")
        print("|---|---|---|---|---|---|---|")
        for name, (path, kind) in videos.items():
            before, (whole, searched, logs), after = (
                decoding_ms(path),
                run(path, kind),
                decoding_ms(path),
            )
            floor = (before + after) / 2
            times = f"{floor:.1f} ms | {whole:.1f} ms | {whole / floor:.2f}"
            print(
                f"| {name} | {times} | {searched:.0%} | {logs} | {yolo_ms(path):.0f} ms |",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
