"""Whether each log on a simulated conveyor is counted exactly once, and how often that is doubted.

    python -m benchmarks.counting [--logs N] [--video] [CASE...]

Logs pass in loads of 50, each before a camera that has seen none, with stops and reversals. `real`
cases paste the photographed ends of end-cutouts, turned and scaled. `real-photos` has a belt and
scraps that are cut from the photographs of empty-trucks/test. Cases with errors give the tracker
the true ends, spoilt; the others run the shipped detector on JPEG frames. With `--video`, those are
searched only as far as a video's would be.
"""

import argparse
import os
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from tests.support.camera_feed import CameraFeed, Errors, doubts, run_belt

from millsight.detector.finder import Detector
from millsight.simulator.conveyor import Conveyor
from millsight.simulator.ends import SPECIES, Sprite, draw_end
from millsight.vision.files import find_pictures, read_picture

LOAD_LOGS = 50
HALT_CHANCE = 0.015
USUAL = {"miss_chance": 0.05, "false_chance": 0.05, "jitter": 0.02}
POOR = {"miss_chance": 0.25, "false_chance": 0.3, "jitter": 0.04}
SCRAP_COLOURS = (45, 70, 105), (125, 180, 215), (230, 230, 230)
CLUTTER = (
    ("grain",),
    ("chains", "cleats"),
    ("bark", "sawdust"),
    ("snow",),
    ("person",),
    ("wheel",),
    ("grain", "chains", "bark"),
    ("cleats", "sawdust", "wheel"),
    ("grain", "snow", "person"),
    ("grain", "sawdust"),
)


def drawn_ends(random, diameters_px):
    return [
        draw_end(random, size, SPECIES[n % len(SPECIES)]) for n, size in enumerate(diameters_px)
    ]


def identical_ends(random, diameters_px):
    return drawn_ends(random, diameters_px[:1]) * len(diameters_px)


def real_ends(random, diameters_px):
    sprites = []
    for diameter_px in diameters_px:
        photograph = random_photograph(random, "end-cutouts", 240)
        turned = np.ascontiguousarray(np.rot90(photograph, random.integers(4)))
        picture = _shrunk(turned, diameter_px)
        sprites.append(Sprite.from_cutout(picture, picture.max(axis=2) > 40))
    return sprites


def photographed_surface(random, height, log_px):
    """Clutter that no model was trained on: dimmed photographs, strewn with pieces of others."""

    def piece(height, width):
        photograph = random_photograph(random, "empty-trucks/test", 900)
        top, left = random.integers(np.array(photograph.shape[:2]) - (height, width))
        return photograph[top : top + height, left : left + width].astype(np.float32)

    strip = np.hstack([piece(height, 400) * random.uniform(0.3, 0.7) for _ in range(20)])
    for _ in range(150):
        side = int(log_px * random.uniform(0.2, 0.7))
        scrap, mask = piece(side, side) + 10, np.zeros((side, side), np.uint8)
        scrap *= random.choice(SCRAP_COLOURS) / scrap.mean(axis=(0, 1))
        axes = side - 1, side * random.uniform(0.4, 1)
        cv2.ellipse(mask, ((side / 2, side / 2), axes, random.uniform(0, 180)), 1, cv2.FILLED)
        top, left = random.integers(np.array(strip.shape[:2]) - side)
        cv2.copyTo(scrap, mask, strip[top : top + side, left : left + side])
    return strip


def random_photograph(random, folder, longest_px):
    photographs = _photographs(folder, longest_px)
    return photographs[random.integers(len(photographs))]


@cache
def _photographs(folder, longest_px):
    paths = find_pictures(Path(os.environ["MILLSIGHT_TEST_DATA"], folder))
    return [_shrunk(read_picture(path), longest_px) for path in paths]


def _shrunk(picture, longest_px):
    scale = longest_px / max(picture.shape)
    return cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


class Case(NamedTuple):
    make_ends: Callable
    gaps_px: tuple = (0, 70)
    speed_px: float = 18
    errors: dict | None = None
    size: tuple = (320, 120)
    diameters_px: tuple = (36, 72)
    clutter: tuple = ((),)
    """For each load in turn."""
    make_surface: Callable | None = None


CASES = {
    "drawn": Case(drawn_ends),
    "real": Case(real_ends),
    "drawn-clutter": Case(drawn_ends, (0, 120), 26, None, (380, 170), (50, 100), CLUTTER),
    "real-clutter": Case(real_ends, (0, 120), 26, None, (380, 170), (55, 110), CLUTTER),
    "real-large": Case(real_ends, (0, 150), 26, None, (960, 400), (100, 200)),
    "real-mixed": Case(real_ends, (0, 70), 28, None, (420, 170), (30, 130), (("grain",),)),
    "real-photos": Case(
        real_ends, (0, 120), 26, None, (380, 170), (55, 110), ((),), photographed_surface
    ),
    "touching": Case(drawn_ends, (0, 0), errors=USUAL),
    "identical": Case(identical_ends, (0, 0), 14, USUAL),
    "far-apart": Case(drawn_ends, (250, 450), 30, USUAL),
    "few-frames": Case(drawn_ends, speed_px=55, errors=USUAL),
    "poor-detector": Case(drawn_ends, errors=POOR),
}


def make_conveyor(case, seed, random):
    sprites = case.make_ends(random, random.uniform(*case.diameters_px, LOAD_LOGS))
    usual_px = np.mean(case.diameters_px)
    return Conveyor(
        sprites,
        case.size,
        seed=seed,
        gap_range_px=case.gaps_px,
        clutter=case.clutter[seed % len(case.clutter)],
        surface=case.make_surface and case.make_surface(random, case.size[1], usual_px),
    )


def run_load(case, seed, detector, video):
    random = np.random.default_rng(seed)
    conveyor = make_conveyor(case, seed, random)
    feed = CameraFeed(None if case.errors else detector)
    errors = case.errors and Errors(**case.errors, random=random)
    travels_px = list(conveyor.travel(case.speed_px, HALT_CHANCE))
    score = run_belt(feed, conveyor, travels_px, errors, video=video)
    is_right, is_doubted = len(feed.logs) == LOAD_LOGS, bool(doubts(feed))
    if score.once < LOAD_LOGS or score.extra or is_doubted:
        causes = [doubt.message.partition("since ")[2][:40] for doubt in feed.faces[0].doubts]
        print(f"  seed {seed}: {len(feed.logs)} logs, {score.once} once {causes}")
    return Counter(
        once=score.once,
        extra=score.extra,
        on_time=score.on_time,
        diameter_error=np.median(score.diameter_errors),
        right=int(is_right),
        needless=int(is_right and is_doubted),
        unwarned=int(not (is_right or is_doubted)),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--logs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--video", action="store_true")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    detector, loads = Detector.load(), max(options.logs // LOAD_LOGS, 1)
    for name in options.cases or list(CASES)[:7]:
        seeds = range(options.seed, options.seed + loads)
        scores = (run_load(CASES[name], seed, detector, options.video) for seed in seeds)
        total = sum(scores, Counter())
        print(
            f"{name:14} {total['once']} of {loads * LOAD_LOGS} once, {total['extra']} twice or "
            f"invented, {total['on_time']} within a frame of the line; {total['right']} of {loads} "
            f"loads right, {total['needless']} of them doubted, {total['unwarned']} wrong unwarned"
            f"; median diameter error {total['diameter_error'] / loads:.2%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
