"""How true, steady and quick the outlines are: python -m benchmarks.outlines"""

import json
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.cli.console import print_table
from millsight.detector.boxes import overlaps
from millsight.detector.finder import Detector
from millsight.detector.outlines import fit_outlines
from millsight.simulator.scenes import Scene
from millsight.simulator.stacks import draw_stack
from millsight.vision.files import find_pictures, read_picture
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture, decode_picture, encode_jpeg

SEEDS = (100, 101, 102)
SECOND_VIEW_ZOOM = 0.8


def simulated_cases() -> Iterator[tuple[str, list[Scene]]]:
    usual = [draw_stack(seed, 50, (60, 130)) for seed in SEEDS]
    yield "60 to 130 px", usual
    yield "the same, 30 degrees off square", [scene.tilted(30) for scene in usual]
    yield "60 to 130 px, debarked", [draw_stack(s, 50, (60, 130), bark=False) for s in SEEDS]
    yield "200 to 500 px", [draw_stack(seed, 8, (200, 500)) for seed in SEEDS]
    yield "30 to 60 px", [draw_stack(seed, 50, (30, 60)) for seed in SEEDS]
    yield "16 to 30 px", [draw_stack(seed, 50, (16, 30)) for seed in SEEDS]


def through_camera(picture: Picture) -> Picture:
    return decode_picture(encode_jpeg(np.asarray(cv2.GaussianBlur(picture, (0, 0), 0.6))))


def paired(ends: LogEnds, boxes: NDArray[np.float32]) -> tuple[LogEnds, NDArray[np.intp]]:
    """The whole ends that match one of the boxes, and which."""
    iou = overlaps(ends.boxes, boxes)
    matched = (iou.max(axis=1) > 0.5) & ~ends.cut_by_edge
    return ends.select(matched), iou.argmax(axis=1)[matched]


def spread(parts: Iterable[NDArray[np.floating]]) -> list[str]:
    errors = np.concatenate(list(parts))
    median, tail = np.percentile(np.abs(errors), (50, 90))
    return [str(len(errors)), f"{median:.2%}", f"{tail:.2%}", f"{np.median(errors):+.2%}"]


def against_truth(detector: Detector, scenes: list[Scene]) -> list[str]:
    errors, under_bark = [], []
    for scene in scenes:
        truth = scene.log_ends()
        ends, rows = paired(detector.detect(through_camera(scene.picture)), truth.boxes)
        errors.append(ends.diameters_px / truth.diameters_px[rows] - 1)
        under_bark.extend(ends.under_bark)
    return [*spread(errors), f"{np.mean(under_bark):.0%}"]


def between_views(detector: Detector, picture: Picture) -> NDArray[np.floating]:
    """How each diameter changes when the picture is mirrored, shrunk and compressed again."""
    zoom = SECOND_VIEW_ZOOM
    view = cv2.resize(picture[:, ::-1], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    first, second = detector.detect(picture), detector.detect(decode_picture(encode_jpeg(view)))
    boxes = first.boxes * np.float32(zoom)
    boxes[:, 0] = view.shape[1] - boxes[:, 0] - boxes[:, 2]
    second, rows = paired(second, boxes)
    return second.diameters_px / zoom / first.diameters_px[rows] - 1


def against_people(detector: Detector, folder: Path, fast: bool) -> list[str]:
    """Diameters against the polygons of a COCO file."""
    labels, errors = json.loads((folder / "annotations.json").read_text()), []
    for image in labels["images"]:
        drawn = [
            a
            for a in labels["annotations"]
            if a["image_id"] == image["id"] and a.get("segmentation")
        ]
        if drawn:
            found = detector.detect(read_picture(folder / image["file_name"]), fast=fast)
            iou = overlaps(found.boxes, np.float32([label["bbox"] for label in drawn]))
            areas = [
                cv2.contourArea(np.float32(a["segmentation"][0]).reshape(-1, 2)) for a in drawn
            ]
            ratios = found.diameters_px / np.sqrt(4 * np.array(areas) / np.pi)[iou.argmax(axis=1)]
            errors.append(ratios[iou.max(axis=1) > 0.5] - 1)
    return [*spread(errors), f"{np.mean(np.abs(np.concatenate(errors)) > 0.05):.0%}"]


def microseconds_an_end(detector: Detector, pictures: list[Picture]) -> float:
    seconds, count = 0.0, 0
    for picture in pictures:
        ends = detector.detect(picture, fast=True)
        started = time.perf_counter()
        fit_outlines(picture, ends.boxes, ends.scores)
        seconds, count = seconds + time.perf_counter() - started, count + len(ends)
    return 1e6 * seconds / count


def main() -> None:
    cv2.setNumThreads(1)
    detector = Detector.load()
    headings = ["ends", "median", "90th percentile", "bias"]
    rows = [[name, *against_truth(detector, scenes)] for name, scenes in simulated_cases()]
    print_table(["simulated", *headings, "under bark"], rows, "Diameter error")
    if data := os.environ.get("MILLSIGHT_TEST_DATA"):
        rows = [
            [
                site,
                "fast" if fast else "second look",
                *against_people(detector, Path(data, site, "test"), fast),
            ]
            for site in ("single-ends", "end-cutouts", "forest-piles")
            for fast in (False, True)
        ]
        print_table(["photographs", "", *headings, "over 5%"], rows, "Against labelled outlines")
        rows = []
        for site in ("forest-piles/test", "pole-bundles/test"):
            pictures = [read_picture(file) for file in find_pictures(Path(data, site))]
            changes = spread(between_views(detector, picture) for picture in pictures)
            rows.append([site, *changes, f"{microseconds_an_end(detector, pictures):.1f}"])
        print_table(["photographs", *headings, "µs an end"], rows, "Change between two views")


if __name__ == "__main__":
    main()
