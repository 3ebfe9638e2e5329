"""The detector in poor conditions: python -m benchmarks.detector_accuracy"""

import os
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from millsight.cli.console import print_table
from millsight.detector.boxes import overlaps
from millsight.detector.evaluation.matching import match, summarise
from millsight.detector.finder import Detector
from millsight.detector.labels import LabelledPicture, read_labels
from millsight.vision.files import read_picture
from millsight.vision.pictures import Picture

SITES = ("forest-piles", "pole-bundles")
CONDITIONS: dict[str, Callable[[Picture], Picture]] = {
    "as taken": lambda picture: picture,
    "greyscale": lambda picture: cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)[..., None].repeat(3, 2),
    "a quarter of the brightness": lambda picture: picture // 4,
    "blurred by 1.5 px": lambda picture: cv2.GaussianBlur(picture, (0, 0), 1.5),
    "enlarged 4 times": lambda picture: cv2.resize(picture, None, fx=4, fy=4),
}


def figures(
    detector: Detector, pictures: list[LabelledPicture], alter: Callable[[Picture], Picture]
) -> dict[str, float | None]:
    matchings = []
    for labelled in pictures:
        picture = alter(read_picture(labelled.path))
        ends, zoom = detector.detect(picture), picture.shape[1] / labelled.width
        matchings.append(match(labelled, ends.boxes / np.float32(zoom), ends.scores))
    return summarise(matchings)


def close_up_recall(detector: Detector, pictures: list[LabelledPicture]) -> float:
    fits = [
        overlaps(labelled.boxes, detector.detect(read_picture(labelled.path)).boxes).max(initial=0)
        for labelled in pictures
    ]
    return float(np.mean(np.array(fits) >= 0.5))


def main() -> None:
    cv2.setNumThreads(1)
    data, detector = Path(os.environ["MILLSIGHT_TEST_DATA"]), Detector.load()
    *sites, trucks = (read_labels(data / name / "test") for name in (*SITES, "empty-trucks"))
    rows = []
    for name, alter in CONDITIONS.items():
        f1s = [figures(detector, site, alter)["f1"] for site in sites]
        rows.append((name, *f1s, figures(detector, trucks, alter)["false"]))
    print_table(("Photographs", *(f"F1, {site}" for site in SITES), "False, empty-trucks"), rows)
    recall = close_up_recall(detector, read_labels(data / "end-cutouts/test"))
    print(f"Recall on ends that fill the frame: {recall:.3f}")


if __name__ == "__main__":
    main()
