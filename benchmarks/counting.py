"""Whether each log on a simulated conveyor is counted exactly once, through stops and reversals.

    python -m benchmarks.counting [--logs N] [CASE...]

`drawn` and `real` run the shipped detector on JPEG frames; `real` pastes the photographed ends
of end-cutouts, turned and scaled. The other cases give the tracker the true ends, spoilt.
"""

import argparse
import os
from pathlib import Path

import cv2
import numpy as np
from tests.support.camera_feed import CameraFeed, Errors, run_belt

from millsight.detector.finder import Detector
from millsight.simulator.conveyor import Conveyor
from millsight.simulator.ends import Sprite, draw_end
from millsight.simulator.species import SPECIES
from millsight.vision.files import find_pictures, read_picture

SIZE = (320, 120)
DIAMETER_RANGE_PX = (36, 72)
HALT_CHANCE = 0.015
USUAL = {"miss_chance": 0.05, "false_chance": 0.05, "jitter": 0.02}
POOR = {"miss_chance": 0.25, "false_chance": 0.3, "jitter": 0.04}


def drawn_ends(random, count, different=120):
    pool = [
        draw_end(random, random.uniform(*DIAMETER_RANGE_PX), SPECIES[index % len(SPECIES)])
        for index in range(different)
    ]
    return [pool[index] for index in random.integers(different, size=count)]


def identical_ends(random, count):
    return drawn_ends(random, count, different=1)


def real_ends(random, count):
    folder = Path(os.environ["MILLSIGHT_TEST_DATA"], "end-cutouts")
    photographs = [_shrunk(read_picture(path), 144) for path in find_pictures(folder)]
    sprites = []
    for index in random.integers(len(photographs), size=count):
        turned = np.ascontiguousarray(np.rot90(photographs[index], random.integers(4)))
        picture = _shrunk(turned, random.uniform(*DIAMETER_RANGE_PX))
        sprites.append(Sprite.from_cutout(picture, picture.max(axis=2) > 40))
    return sprites


def _shrunk(picture, longest_px):
    scale = longest_px / max(picture.shape)
    return cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


# The ends, the gaps between them, pixels a frame, and the detector's errors (None: it runs).
CASES = {
    "drawn": (drawn_ends, (0, 70), 18, None),
    "real": (real_ends, (0, 70), 18, None),
    "touching": (drawn_ends, (0, 0), 18, USUAL),
    "identical": (identical_ends, (0, 0), 14, USUAL),
    "far-apart": (drawn_ends, (250, 450), 30, USUAL),
    "few-frames": (drawn_ends, (0, 70), 55, USUAL),
    "poor-detector": (drawn_ends, (0, 70), 18, POOR),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--logs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    for name in options.cases or ("drawn", "real"):
        make_ends, gaps_px, speed_px, errors = CASES[name]
        random = np.random.default_rng(options.seed)
        sprites = make_ends(random, options.logs)
        conveyor = Conveyor(sprites, SIZE, seed=options.seed, gap_range_px=gaps_px)
        travels_px = list(conveyor.travel(speed_px, HALT_CHANCE))
        feed = CameraFeed(None if errors else Detector.load())
        score = run_belt(feed, conveyor, travels_px, errors and Errors(**errors, random=random))
        print(
            f"{name:14} {len(travels_px):6} frames: {score.once} of {score.logs} once, "
            f"{score.extra} twice or invented, {score.on_time} within a frame of the line, "
            f"{'in order' if score.in_order else 'not all in order'}",
            flush=True,
        )


if __name__ == "__main__":
    main()
