"""Whether one stick, or a taped length, gives a walk the volume of the same stack taken whole.

    python -m benchmarks.walk_scale [--simulated N] [--photographs N] [--parts N]

Each picture is cut into five that each show a half of it, or a third. All but the first are
enlarged or shrunk by up to 15%, as when the photographer's distance varies.
"""

import argparse
import os
import tempfile
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
from tests.dashboard import mill
from tests.support.walks import MM_PER_PX, five_photos, measure, tape_m

from millsight.detector.finder import Detector
from millsight.simulator.stacks import draw_stack
from millsight.vision.files import find_pictures, read_picture


def compare(name, detector, pictures, parts):
    errors = {"stick": [], "tape": []}
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(mill.Dashboard(Path(folder)).serve()) as site,
    ):
        for seed, picture in enumerate(pictures):
            whole = measure(site, detector, f"whole {seed}", [picture], MM_PER_PX)
            walk = measure(
                site, detector, f"walk {seed}", five_photos(picture, seed, parts), MM_PER_PX
            )
            faces = [face for stack in walk["load"]["stacks"] for face in stack["faces"]]
            volumes = {"stick": walk["load"]["volume_m3"], "tape": None}
            if len(faces) == 1:
                tape = {
                    "action": "set_width",
                    "face_id": faces[0]["face_id"],
                    "width_m": tape_m(whole),
                }
                taped = site.http.post(f"/api/loads/walk {seed}/edits", json=tape).json()["load"]
                volumes["tape"] = taped["volume_m3"]
            for way, volume_m3 in volumes.items():
                errors[way].append((volume_m3 or np.nan) / whole["load"]["volume_m3"] - 1)
            print(
                f"{name} {seed}: {walk['load']['log_count']} logs in {len(faces)} faces against "
                f"{whole['load']['log_count']}; stick {errors['stick'][-1]:+.1%}, tape "
                f"{errors['tape'][-1]:+.1%}; {len(walk['load']['doubts'])} doubts",
                flush=True,
            )
    for way, found in errors.items():
        off = np.abs(found)
        print(
            f"{name}, {way}: {np.sum(off <= 0.02)} of {len(off)} within 2%, median "
            f"{np.nanmedian(off):.1%}, worst {np.nanmax(off):.1%}, "
            f"{np.isnan(off).sum()} with no volume"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--simulated", type=int, default=5)
    parser.add_argument("--photographs", type=int, default=19)
    parser.add_argument("--parts", type=int, default=2, choices=(2, 3))
    options = parser.parse_args()
    cv2.setNumThreads(1)
    detector = Detector.load()
    if options.simulated:
        scenes = (draw_stack(seed, 120, aspect=4) for seed in range(options.simulated))
        compare("simulated", detector, (scene.picture for scene in scenes), options.parts)
    if options.photographs:
        paths = find_pictures(Path(os.environ["MILLSIGHT_TEST_DATA"], "forest-piles", "test"))
        compare(
            "photographs", detector, map(read_picture, paths[: options.photographs]), options.parts
        )


if __name__ == "__main__":
    main()
