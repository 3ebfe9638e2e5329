"""Whether overlapping frames of a stack count as the whole photograph does, and the yard walks.

    python -m benchmarks.panning [--split train] [--draw DIR]

Each photograph of forest-piles is panned with a window of half its width, partly hidden, and
copied. `--draw` saves the face pictures of the walks, with a ring on each counted log: green if
several frames saw it.
"""

import argparse
import os
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from tests.support.camera_feed import count_stacks

from millsight.detector.finder import Detector
from millsight.vision.files import find_pictures, read_picture
from millsight.vision.pictures import decode_picture

STEPS = (0.1, 0.3, 0.5)
"""As shares of the window's width."""
SHIFT_PX = 3


def pan(picture, step):
    width = picture.shape[1] // 2
    last = picture.shape[1] - width
    return [picture[:, x : x + width] for x in (*range(0, last, round(step * width)), last)]


def shift(picture):
    """One still, so that any difference is the detector's own and not the tracker's."""
    return [np.pad(picture, ((SHIFT_PX, 0), (SHIFT_PX, 0), (0, 0)), "edge")]


def stand_in_front(picture, *, at_first=False):
    """A third of the width is covered for three times as long as it shows."""
    width, hidden = picture.shape[1], picture.copy()
    hidden[:, width // 3 : 2 * width // 3] = (90, 50, 30)
    frames = [picture] * 3 + [hidden] * 9
    return frames[::-1] if at_first else frames


def copy_first(picture):
    small = cv2.resize(picture, None, fx=0.7, fy=0.7, interpolation=cv2.INTER_AREA)
    return [cv2.rotate(small, cv2.ROTATE_90_CLOCKWISE), picture]


def compare_pans(detector, folder, limit):
    pictures = [read_picture(path) for path in find_pictures(folder)[:limit]]
    whole = np.array([len(count_stacks(detector, [picture]).logs) for picture in pictures])
    framings = {f"overlap {1 - step:.0%}": partial(pan, step=step) for step in STEPS}
    framings |= {
        "whole, shifted": shift,
        "whole, then hidden": stand_in_front,
        "hidden, then whole": partial(stand_in_front, at_first=True),
        "a turned and shrunk copy first": copy_first,
    }
    for name, frames_of in framings.items():
        feeds = [count_stacks(detector, frames_of(picture)) for picture in pictures]
        panned = np.array([len(feed.logs) for feed in feeds])
        errors = np.abs(panned - whole) / np.maximum(whole, 1)
        print(
            f"{name}: {panned.sum()} logs against {whole.sum()} whole "
            f"({panned.sum() / whole.sum() - 1:+.1%}); by photograph: median "
            f"{np.median(errors):.1%}, worst {errors.max():.1%}, "
            f"{np.sum(errors <= 0.02)} of {len(errors)} within 2%, "
            f"{sum(len(feed.faces) > 1 for feed in feeds)} split",
            flush=True,
        )


def walk(detector, folder, drawings):
    feed = count_stacks(detector, [path.read_bytes() for path in find_pictures(folder)])
    faces = ", ".join(f"{face.log_count} in {face.frame_count} frames" for face in feed.faces)
    print(f"{folder.name}: {sum(len(frame.logs) for frame in feed.frames)} ends; logs: {faces}")
    for number, face in enumerate(feed.faces if drawings else (), 1):
        picture = decode_picture(feed.pictures[face.picture_id].value).copy()
        for log in (log for log in feed.logs if log.face_id == face.face_id):
            x, y, major, minor, angle = log.ellipse.model_dump().values()
            colour = (0, 255, 0) if log.frame_count > 1 else (255, 0, 255)
            cv2.ellipse(picture, ((x, y), (major, minor), angle), colour, 2)
        drawings.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(drawings / f"{folder.name}-{number}.jpg"), picture)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--split", default="test")
    parser.add_argument("--photographs", type=int, default=20)
    parser.add_argument("--draw", type=Path, metavar="DIR")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    detector, data = Detector.load(), Path(os.environ["MILLSIGHT_TEST_DATA"])
    compare_pans(detector, data / "forest-piles" / options.split, options.photographs)
    for folder in sorted((data / "mill-yard").glob("walk-*")):
        walk(detector, folder, options.draw)


if __name__ == "__main__":
    main()
