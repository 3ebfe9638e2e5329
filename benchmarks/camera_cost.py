"""Processor time for a frame of a camera's whole path, beside decoding that frame alone.

python -m benchmarks.camera_cost [FRAMES]

The video is a simulated 1080p belt, as H.264 at 8 Mbit/s, and the settings are the defaults.
"""

import resource
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
from tests.support.footage import full_hd_belt
from tests.support.replica import COMMAND
from tests.support.videos import film

from millsight.ingest.videos import FrameEncoder, open_video
from millsight.vision.pictures import decode_picture

CAMERA = {"preset": "veryfast", "bf": "0", "g": "30", "b": "8M"}
FEW_FRAMES = 5


def film_belt(path: Path, clip: list[bytes], frame_count: int) -> Path:
    pictures = map(decode_picture, islice(cycle(clip), frame_count))
    return film(path, pictures, (1920, 1080), 30, CAMERA)


def decoding_s(path: Path) -> float:
    started = time.process_time()
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_count = 1
        for _ in container.decode(video=0):
            pass
    return time.process_time() - started


def ingest_s(path: Path) -> float:
    started = time.process_time()
    with open_video(path) as video:
        encoder = FrameEncoder(video.stream, sys.maxsize)
        for _, frame in video.frames():
            encoder.encode(frame)
    return time.process_time() - started


def run_s(path: Path) -> float:
    def used_s() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    started = used_s()
    with TemporaryDirectory() as data:
        command = [COMMAND, "run", path, "--once", "--data-dir", data]
        subprocess.run(command, check=True, capture_output=True)
    return used_s() - started


def main(frame_count: int) -> None:
    clip = full_hd_belt()
    with TemporaryDirectory() as folder:
        short = film_belt(Path(folder, "short.mp4"), clip, FEW_FRAMES)
        run_s(short)  # Kernels may have to be compiled.
        print("| Belt | Decoding, ms | With ingest's JPEG | `run --once` | Times decoding |")
        print("|---|---|---|---|---|")
        for name, frames in {"Busy": clip, "Empty": clip[:1]}.items():
            video = film_belt(Path(folder, f"{name}.mp4"), frames, frame_count)
            floor, ingest = (1000 * cost(video) / frame_count for cost in (decoding_s, ingest_s))
            # Less a short video's, so that starting up is left out.
            whole = 1000 * (run_s(video) - run_s(short)) / (frame_count - FEW_FRAMES)
            print(f"| {name} | {floor:.1f} | {ingest:.1f} | {whole:.1f} | {whole / floor:.1f} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 300)
