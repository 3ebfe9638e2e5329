"""Runs a detector over labelled pictures, and draws what it got wrong."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from millsight.detector.evaluation.curves import Curve
from millsight.detector.evaluation.matching import Matching, match, summarise
from millsight.detector.evaluation.patches import draw_patches
from millsight.detector.finder import Detector
from millsight.detector.labels import LabelledPicture
from millsight.vision.files import read_picture
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture, encode_jpeg


def score_pictures(
    detector: Detector,
    pictures: Sequence[LabelledPicture],
    out: Path | None = None,
    threads: int = 1,
    progress: Callable[[float], None] = lambda _: None,
    *,
    fast: bool = False,
) -> dict[str, float | None]:
    """Total the hits and mistakes, and draw each picture that has a mistake into `out`."""
    root = os.path.commonpath([labelled.path.parent for labelled in pictures])

    def judge(labelled: LabelledPicture) -> Matching:
        picture = read_picture(labelled.path)
        ends = detector.detect(picture, fast=fast)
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


# Blue, green and red; these three stay apart for people who confuse red with green.
FOUND = (255, 255, 0)
FALSE = (255, 0, 255)
MISSED = (0, 255, 255)


def draw_mistakes(picture: Picture, ends: LogEnds, matching: Matching) -> Picture:
    """A thin outline for each hit, a thick one for each false end, and a box for each miss."""
    drawn = picture.copy()
    line_px = max(1, round(max(picture.shape) / 1200))
    for rows, colour, thickness in ((matching.hits, FOUND, 1), (matching.false, FALSE, 3)):
        contours = list(ends.contours[rows].astype(np.int32))
        cv2.polylines(drawn, contours, True, colour, thickness * line_px, cv2.LINE_AA)
    for x, y, width, height in matching.missed.round().astype(int).tolist():
        cv2.rectangle(drawn, (x, y), (x + width, y + height), MISSED, 2 * line_px)
    for line, (text, colour) in enumerate(
        [
            (f"{len(matching.hits)} found", FOUND),
            (f"{len(matching.false)} false", FALSE),
            (f"{len(matching.missed)} missed", MISSED),
        ]
    ):
        top = 20 * line * line_px
        cv2.rectangle(drawn, (0, top), (110 * line_px, top + 20 * line_px), (0, 0, 0), cv2.FILLED)
        corner = (4 * line_px, top + 15 * line_px)
        cv2.putText(drawn, text, corner, cv2.FONT_HERSHEY_SIMPLEX, line_px / 2, colour, line_px)
    return drawn
