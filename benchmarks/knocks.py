"""Whether a moved camera is told from a changed scene, with photographs as its background.

python -m benchmarks.knocks FOLDER
"""

import sys
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from millsight.vision.files import find_pictures, read_picture
from millsight.vision.landmarks import TUNING, Landmarks, reduced_size, sight, sight_zoomed

SIZE = WIDTH, HEIGHT = 1920, 1080
PHOTOS = 30
NOTHING = np.empty((0, 4), np.float32)


def moved(picture, zoom=1.0, shift_px=0, degrees=0):
    motion = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), degrees, zoom)
    motion[0, 2] += shift_px
    return cv2.warpAffine(picture, motion, SIZE)


def with_truck(picture, truck, left):
    """Another photograph covers a third of the picture."""
    covered = picture.copy()
    covered[350:1000, left : left + 1100] = truck[:650, :1100]
    return covered


def shaded(picture):
    darker = cv2.convertScaleAbs(picture, alpha=0.35)
    return np.hstack([picture[:, :700], darker[:, 700:]])


def main(folder):
    cv2.setNumThreads(1)
    files = find_pictures(folder)
    photos = [
        cv2.resize(read_picture(f), SIZE) for f in files[:: len(files) // PHOTOS or 1][:PHOTOS]
    ]
    noise = np.random.default_rng(0).integers(0, 8, photos[0].shape, np.uint8)
    noticed, costs_ms = Counter(), []
    for yard, truck in zip(photos, np.roll(photos, len(photos) // 2, axis=0), strict=True):
        # The worst case: the truck's own corners are among the landmarks.
        known, later = (
            Landmarks.find(with_truck(yard, truck, 300), NOTHING),
            with_truck(yard, truck[::-1], 500),
        )
        for name, picture in {
            "zoomed 2%": moved(later, 1.02),
            "zoomed 25%": moved(later, 1.25),
            "zoomed 50%": moved(later, 1.5),
            "zoomed 100%": moved(later, 2),
            "zoomed out to half": moved(later, 0.5),
            "shifted by a third": moved(later, shift_px=640),
            "turned 30 degrees": moved(later, degrees=30),
            "shifted 2%": moved(later, shift_px=38),
            "turned 3 degrees, in shade": moved(shaded(later), degrees=3),
            "not moved: the truck has": with_truck(yard, truck, 400),
            "not moved: the truck is nearer": with_truck(yard, moved(truck, 1.3), 400),
            "not moved: shade": shaded(later),
            "not moved: another thing hides all": cv2.flip(truck, 0),
        }.items():
            picture, started_s = cv2.add(picture, noise), time.process_time()
            found = sight(known, Landmarks.find(picture, NOTHING), reduced_size(picture))
            costs_ms.append(1000 * (time.process_time() - started_s))
            if not (found.is_in_place or found.motion):
                found = sight_zoomed(known, picture, NOTHING, TUNING.far_zooms)
            noticed[name] += found.motion is not None
    for name, count in noticed.items():
        print(f"{name}: taken for moved in {count} of {len(photos)}")
    print(f"one look at 1080p: {np.median(costs_ms):.1f} ms of CPU")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
