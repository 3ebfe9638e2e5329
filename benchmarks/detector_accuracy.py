"""Counts, doubts and intervals on the test photographs: python -m benchmarks.detector_accuracy

With --conditions, the photographs are also made grey, dark, blurred and large.
"""

import csv
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from benchmarks.volume_accuracy import NOON, load_of

from millsight.cli.console import print_table
from millsight.config.settings import Settings
from millsight.dashboard.uploads import PhotoDetails, frames_of_photos
from millsight.detector.boxes import overlaps
from millsight.detector.evaluation.matching import Matching, match, summarise
from millsight.detector.finder import Detector
from millsight.detector.labels import LabelledPicture, read_labels
from millsight.events.loads import Load
from millsight.scaling.logs import cubic_metres, shape_from_end
from millsight.vision.files import read_picture
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture

Detect = Callable[[Picture], LogEnds]

SITES = ("forest-piles", "pole-bundles", "empty-trucks")
TRAINED_PILE = "img_0620.jpg"
"""A test photograph of the pile that train/img_1808.jpg shows too."""
LENGTH_M = 4
CONDITIONS: dict[str, Callable[[Picture], Picture]] = {
    "greyscale": lambda picture: cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY),
    "a quarter of the brightness": lambda picture: picture // 4,
    "blurred by 1.5 px": lambda picture: cv2.GaussianBlur(picture, (0, 0), 1.5),
    "enlarged 4 times": lambda picture: cv2.resize(picture, None, fx=4, fy=4),
}


def judge(
    detect: Detect, labelled: LabelledPicture, alter: Callable[[Picture], Picture] = np.asarray
) -> tuple[LogEnds, Matching]:
    picture = alter(read_picture(labelled.path))
    ends, zoom = detect(picture), picture.shape[1] / labelled.width
    return ends, match(labelled, ends.boxes / np.float32(zoom), ends.scores)


def is_doubted(result: LogEnds | Load) -> bool:
    return any(doubt.code != "cut_off" for doubt in result.doubts)


def stacks(detect: Detect, data: Path) -> None:
    rows, stacks_judged = [], []
    for site in SITES:
        started = time.process_time()
        judged = [judge(detect, labelled) for labelled in read_labels(data / site / "test")]
        took_s = (time.process_time() - started) / len(judged)
        figures = summarise([matching for _, matching in judged])
        shown = [figures[name] for name in ("f1", "recall", "missed", "false", "count_error")]
        rows.append([site, *shown, sum(is_doubted(ends) for ends, _ in judged), f"{took_s:.3f}"])
        if site == "forest-piles":
            unseen = summarise([m for _, m in judged if m.picture.path.name != TRAINED_PILE])
            print(f"Without {TRAINED_PILE}: F1 {unseen['f1']}, recall {unseen['recall']}")
        stacks_judged += judged * bool(figures["ends"])
    print_table(
        ("", "F1", "recall", "missed", "false", "count error", "doubted", "s a photo"), rows
    )
    close = [
        is_doubted(ends)
        for ends, m in stacks_judged
        if abs(len(m.false) - len(m.missed)) <= 0.02 * (len(m.hits) + len(m.missed))
    ]
    print(f"Counted within 2%, yet doubted: {sum(close)} of {len(close)}")


def intervals(detector: Detector, data: Path) -> None:
    """Each photograph is uploaded as a load, at a scale that makes its usual end 25 cm."""
    settings, rows = Settings(), []
    for site in SITES[:2]:
        errors, reaches, held = [], [], []
        for labelled in read_labels(data / site / "test"):
            diameters_px = np.sqrt(labelled.boxes[:, 2:].prod(axis=1))
            mm_per_px = 250 / float(np.median(diameters_px))
            details = PhotoDetails(
                log_length_m=LENGTH_M, x1=0, y1=0, x2=100, y2=0, distance_mm=100 * mm_per_px
            )
            frames = frames_of_photos([labelled.path.read_bytes()], details, 10**7, NOON)
            load = load_of(frames, settings, detector)
            if is_doubted(load):
                continue
            shapes = (  # A box holds the bark too.
                shape_from_end(float(mm), False, LENGTH_M, "mixed", settings.scaling, (None, None))
                for mm in diameters_px * mm_per_px
            )
            labels_m3 = sum(cubic_metres(shape, settings.scaling) for shape in shapes)
            low, high = load.volume_interval_m3
            errors.append(load.volume_m3 / labels_m3 - 1)
            reaches.append(high / load.volume_m3 - 1)
            held.append(low <= labels_m3 <= high)
        usual = f"{np.median(errors):+.1%}", f"{np.median(reaches):.1%}"
        rows.append([site, f"{sum(held)} of {len(held)}", *usual])
    print_table(("not doubted", "interval holds the labels", "median error", "median reach"), rows)


def close_ups(detect: Detect, data: Path) -> None:
    for site in ("single-ends", "end-cutouts"):
        fits = [
            overlaps(labelled.boxes, detect(read_picture(labelled.path)).boxes).max(initial=0)
            for labelled in read_labels(data / site / "test")
        ]
        print(f"Found in {site}: {np.sum(np.array(fits) >= 0.5)} of {len(fits)}")


def first_photos(detect: Detect, folder: Path) -> None:
    rows = []
    for row in csv.DictReader((folder / "counts.csv").read_text().splitlines()):
        ends = detect(read_picture(folder / row["file"]))
        codes = ", ".join(doubt.code for doubt in ends.doubts)
        rows.append([row["file"], f"{row['least']} to {row['most']}", len(ends), codes])
    print_table(("first-photos", "right", "counted", "doubts"), rows)


def in_poor_conditions(detect: Detect, data: Path) -> None:
    rows = []
    for name, alter in CONDITIONS.items():
        *piles, trucks = (
            summarise([judge(detect, one, alter)[1] for one in read_labels(data / site / "test")])
            for site in SITES
        )
        rows.append((name, *(figures["f1"] for figures in piles), trucks["false"]))
    print_table(("", "F1, forest", "F1, poles", "false, trucks"), rows)


def main() -> None:
    cv2.setNumThreads(1)
    data, detector = Path(os.environ["MILLSIGHT_TEST_DATA"]), Detector.load()
    detector.detect(read_picture(data / "first-photos/test/oak.jpg"))
    intervals(detector, data)
    for name, fast in (("With the second look", False), ("Fast", True)):
        print(f"\n{name}")
        detect = partial(detector.detect, fast=fast)
        stacks(detect, data)
        close_ups(detect, data)
        first_photos(detect, data / "first-photos/test")
        if "--conditions" in sys.argv:
            in_poor_conditions(detect, data)


if __name__ == "__main__":
    main()
