"""The detector's speed on one thread, beside YOLOv5n: python -m benchmarks.detector_speed"""

import os
import resource
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from benchmarks import yolo

from millsight.cli.console import print_table
from millsight.detector.finder import Detector
from millsight.simulator.conveyor import Conveyor
from millsight.simulator.ends import SPECIES, draw_end
from millsight.vision.files import find_pictures, read_picture
from millsight.vision.pictures import Picture

FOLDERS = ("forest-piles/test", "pole-bundles/test", "empty-trucks/test")


def milliseconds(*jobs: Callable[[], object], rounds: int = 5) -> list[float]:
    """The median processor time of each job. They take turns, so that all meet the same load."""

    def timed(job: Callable[[], object]) -> float:
        start = time.process_time()
        job()
        return 1000 * (time.process_time() - start)

    times = [[timed(job) for job in jobs] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def against_yolo(detector: Detector, data: Path) -> None:
    session, rows = yolo.baseline(threads=1), []
    for folder in FOLDERS:
        paths = find_pictures(data / folder)
        totals = milliseconds(
            lambda paths=paths: [read_picture(path).shape for path in paths],
            lambda paths=paths: [detector.detect(read_picture(path), fast=True) for path in paths],
            lambda paths=paths: [yolo.run_on_file(session, path) for path in paths],
        )
        times = [f"{total / len(paths):.1f}" for total in totals]
        rows.append((folder, *times, f"{totals[2] / totals[1]:.1f}x"))
    headings = "Photographs", "Decoding alone", "millsight", "YOLOv5n", "Faster by"
    print_table(headings, rows, "Milliseconds a photograph, from the file")


def by_size(detector: Detector, photograph: Picture) -> None:
    """A photograph repeated, so that the ends grow in number, and enlarged, so that they grow."""
    rows = []
    for megapixels in (1, 3, 12, 48):
        height = round((megapixels * 1e6 * 3 / 4) ** 0.5)
        size = (height * 4 // 3, height)
        for name, fill in (("repeated", _repeated), ("enlarged", cv2.resize)):
            picture = fill(photograph, size)
            [took] = milliseconds(partial(detector.detect, picture, fast=True), rounds=3)
            count = len(detector.detect(picture, fast=True))
            peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
            rows.append(
                (megapixels, name, count, f"{took:.0f}", f"{took / megapixels:.1f}", peak_mb)
            )
            del picture
    print_table(("Megapixels", "Photograph", "Ends", "ms", "ms a megapixel", "Peak MB"), rows)


def _repeated(photograph: Picture, size: tuple[int, int]) -> Picture:
    right, bottom = np.maximum(np.subtract(size, photograph.shape[1::-1]), 0).tolist()
    return cv2.copyMakeBorder(photograph, 0, bottom, 0, right, cv2.BORDER_WRAP)[
        : size[1], : size[0]
    ]


def on_a_conveyor(detector: Detector) -> None:
    rng = np.random.default_rng(0)
    ends = [draw_end(rng, rng.uniform(170, 360), species) for species in SPECIES * 2]
    belt = Conveyor(ends, (1920, 1080))
    frame = belt.scene(belt.length_px / 2).picture
    settings = {
        "none": (None, None),
        "diameter range": (None, (150, 400)),
        "diameter range and region": ((0, 340, 1920, 400), (150, 400)),
    }
    times = milliseconds(
        *(partial(detector.detect, frame, *s, fast=True) for s in settings.values()), rounds=21
    )
    rows = [(name, f"{took:.1f}") for name, took in zip(settings, times, strict=True)]
    print_table(("Camera settings", "ms"), rows, "A simulated 1080p frame")


def main() -> None:
    cv2.setNumThreads(1)
    data, detector = Path(os.environ["MILLSIGHT_TEST_DATA"]), Detector.load()
    detector.warm_up()
    on_a_conveyor(detector)
    by_size(detector, read_picture(find_pictures(data / FOLDERS[0])[-2]))
    against_yolo(detector, data)


if __name__ == "__main__":
    main()
