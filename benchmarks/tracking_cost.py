"""What tracking and measuring add to detection, and whether memory stays flat.

    python -m benchmarks.tracking_cost [--memory-frames N]

Times are processor time on one thread. Decoding is in neither figure. Cutting and encoding the
crops and the face's picture is shown apart: it serves the species stage and the dashboard.
"""

import argparse
import gc
import os
import resource
from collections import Counter
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from time import thread_time
from unittest.mock import patch

import cv2
import numpy as np
from tests.support.camera_feed import CameraFeed, ends_at
from threadpoolctl import threadpool_limits

from millsight.detector.finder import Detector
from millsight.simulator.conveyor import Conveyor
from millsight.simulator.ends import SPECIES, draw_end
from millsight.simulator.stacks import stack_up
from millsight.simulator.trucks import pan_across
from millsight.tracking import frames, stage
from millsight.tracking.stack import reporting
from millsight.vision.files import find_pictures, read_picture
from millsight.vision.pictures import encode_jpeg

TIMED = [
    ("decoding", stage, "decode_picture"),
    ("detection", Detector, "detect"),
    ("pictures", frames.Frame, "crop"),
    ("pictures", reporting, "draw_face"),
    ("pictures", frames.Frame, "small_jpeg"),
]


def time_camera(name, detector, jpegs, **camera):
    spent_s = Counter()

    def timed(part, function):
        def run(*arguments, **options):
            start = thread_time()
            result = function(*arguments, **options)
            spent_s[part] += thread_time() - start
            return result

        return run

    feed = CameraFeed(detector, mm_per_px=2, log_length_m=4, **camera)
    gc.freeze()  # as the service does once it has started
    with ExitStack() as patches:
        for part, owner, function in TIMED:
            patches.enter_context(
                patch.object(owner, function, timed(part, getattr(owner, function)))
            )
        start = thread_time()
        for jpeg in jpegs:
            feed.send(jpeg, {})
            feed.messages.clear()
        feed.close()
        spent_s["tracking"] = thread_time() - start - spent_s.total()
    detection, tracking, pictures = (
        1000 * spent_s[part] / len(jpegs) for part in ("detection", "tracking", "pictures")
    )
    print(
        f"{name:28} detection {detection:6.2f} ms, tracking and measuring {tracking:5.2f} ms "
        f"({tracking / detection:.0%}), pictures {pictures:5.2f} ms ({pictures / detection:.0%})"
    )


def drawn_ends(count, diameter_range_px):
    random = np.random.default_rng(0)
    return [
        draw_end(random, random.uniform(*diameter_range_px), SPECIES[n % 4]) for n in range(count)
    ]


def time_cameras():
    detector, data = Detector.load(), Path(os.environ["MILLSIGHT_TEST_DATA"])
    detector.warm_up()
    for size, range_px in (((640, 360), (70, 130)), ((1280, 720), (140, 260))):
        belt = Conveyor(drawn_ends(8, range_px), size)
        jpegs = [encode_jpeg(belt.scene(at).picture) for at in belt.travel(size[0] / 40)]
        time_camera(f"conveyor, {size[0]} x {size[1]}", detector, jpegs)
    photographs = find_pictures(data / "forest-piles" / "test")
    wide = cv2.resize(read_picture(photographs[2]), None, fx=2.5, fy=2.5)
    jpegs = [encode_jpeg(wide[200:920, x : x + 1280]) for x in range(0, 850, 12)]
    time_camera("drive-past, 1280 x 720", detector, jpegs, kind="truck")
    walk = find_pictures(data / "mill-yard" / "walk-3")
    for name, paths in (("walk, 1200 x 1600", walk), ("stills, 853 x 640", photographs)):
        time_camera(name, detector, [path.read_bytes() for path in paths], kind="truck")


def watch_memory(kind, scenes, frame_count):
    """The scenes come round again and again, with a gap that closes the truck's load."""
    shots = [(encode_jpeg(scene.picture), scene.log_ends()) for scene in scenes]
    if kind == "truck":
        shots += [(encode_jpeg(scenes[0].picture[::-1]), ends_at([]))] * 12
    feed, logs = CameraFeed(kind=kind, quiet_s=1), 0
    for frame, (jpeg, ends) in zip(range(1, frame_count + 1), cycle(shots), strict=False):
        logs += sum(sent.headers.get("type") == "end" for sent in feed.show(jpeg, ends))
        feed.messages.clear()
        if frame % (frame_count // 5) == 0:
            peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            saved_kb = sum(len(value or b"") for value in feed.state.take_changes().values()) / 1e3
            print(
                f"{kind}: {frame} frames, {logs} logs, peak memory {peak_mb:.1f} MB, "
                f"state {saved_kb:.0f} kB",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--memory-frames", type=int, metavar="N", help="watch memory instead")
    frame_count = parser.parse_args().memory_frames
    cv2.setNumThreads(1)
    threadpool_limits(1)
    stage.warm_up_tracking()
    if not frame_count:
        time_cameras()
        return
    ends = drawn_ends(30, (20, 30))
    belt = Conveyor(ends, (128, 48), gap_range_px=(0, 40))
    watch_memory("conveyor", [belt.scene(at) for at in belt.travel(8, 0.01)], frame_count)
    stack = stack_up(np.random.default_rng(0), ends, aspect=4)
    watch_memory("truck", list(pan_across(stack, 140, 10)), frame_count)


if __name__ == "__main__":
    main()
