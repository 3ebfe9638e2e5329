"""Runs a detector over labelled pictures."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from millsight.detector.evaluation.curves import Curve
from millsight.detector.evaluation.matching import Matching, match, summarise
from millsight.detector.evaluation.mistakes import draw_mistakes
from millsight.detector.evaluation.patches import draw_patches
from millsight.detector.finder import Detector
from millsight.detector.labels import LabelledPicture
from millsight.vision.files import read_picture
from millsight.vision.pictures import encode_jpeg


def score_pictures(
    detector: Detector,
    pictures: Sequence[LabelledPicture],
    out: Path | None = None,
    threads: int = 1,
    progress: Callable[[float], None] = lambda _: None,
) -> dict[str, float | None]:
    """Total the hits and mistakes, and draw each picture that has a mistake into `out`."""
    root = os.path.commonpath([labelled.path.parent for labelled in pictures])

    def judge(labelled: LabelledPicture) -> Matching:
        picture = read_picture(labelled.path)
        ends = detector.detect(picture)
        matching = match(labelled, ends.boxes, ends.scores)
        if out and (len(matching.false) or len(matching.missed)):
            # The longer name can never be that of the photograph itself.
            file = out / f"{labelled.path.relative_to(root)}.mistakes.jpg"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(encode_jpeg(draw_mistakes(picture, ends, matching), full_colour=True))
        return matching

    matchings = []
    with ThreadPoolExecutor(threads) as pool:
        for matching in pool.map(judge, pictures):
            matchings.append(matching)
            progress(len(matchings) / len(pictures))
    return summarise(matchings)


def score_patches(
    detector: Detector,
    pictures: Sequence[LabelledPicture],
    negatives: int,
    seed: int = 0,
    progress: Callable[[float], None] = lambda _: None,
) -> dict[str, Curve]:
    """Score the window around every labelled end, and this many on none, drawn in two ways."""
    curves: dict[str, Curve] = {}
    for name, scanned in (("every size", True), ("sizes of the ends", False)):
        random = np.random.default_rng(seed)
        patches = draw_patches(pictures, random, None, negatives, scanned=scanned)
        scores = []
        for part in patches:
            scores.append(detector.score_boxes(read_picture(part.picture.path), part.boxes))
            progress((len(curves) + len(scores) / len(patches)) / 2)
        is_end = np.concatenate([part.is_end for part in patches])
        curves[name] = Curve.of(np.concatenate(scores), is_end)
    return curves
