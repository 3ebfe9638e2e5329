"""Whether one stick, or a taped length, gives a walk the volume of the same stack taken whole.

    python -m benchmarks.walk_scale [--simulated N] [--photographs N] [--photos N] [--overlap X]

Each picture is cut into photos that share a part of their width with the next. All but the first
are enlarged or shrunk by up to 15%, as when the photographer's distance varies. The control is the
whole picture again, a tenth larger, and shows how far two readings differ with no walk at all.
"""

import argparse
import os
import tempfile
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
from tests.dashboard import mill
from tests.support.walks import MM_PER_PX, cut_into_photos, measure, tape_m

from millsight.detector.finder import Detector
from millsight.simulator.stacks import draw_stack
from millsight.vision.files import find_pictures, read_picture


def compare(name, detector, pictures, options):
    errors = {"stick": [], "tape": [], "control": []}
    unwarned = 0
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(mill.Dashboard(Path(folder)).serve()) as site,
    ):
        for seed, picture in enumerate(pictures):
            whole = measure(site, detector, f"whole {seed}", [picture], MM_PER_PX)
            photos = cut_into_photos(picture, seed, options.photos, options.overlap)
            walk = measure(site, detector, f"walk {seed}", photos, MM_PER_PX)
            larger = cv2.resize(picture, None, fx=1.1, fy=1.1)
            control = measure(site, detector, f"control {seed}", [larger], MM_PER_PX / 1.1)
            faces = [face for stack in walk["load"]["stacks"] for face in stack["faces"]]
            volumes = {"stick": walk["load"]["volume_m3"], "tape": None}
            volumes["control"] = control["load"]["volume_m3"]
            if len(faces) == 1:
                tape = {
                    "action": "set_width",
                    "face_id": faces[0]["face_id"],
                    "width_m": tape_m(whole),
                }
                taped = site.http.post(f"/api/loads/walk {seed}/edits", json=tape).json()["load"]
                volumes["tape"] = taped["volume_m3"]
                is_off = abs(taped["volume_m3"] / whole["load"]["volume_m3"] - 1) > 0.02
                unwarned += is_off and not any("tape" in d["message"] for d in taped["doubts"])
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
    print(f"{name}: {unwarned} tapes are further off with no doubt about the tape")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--simulated", type=int, default=5)
    parser.add_argument("--photographs", type=int, default=19)
    parser.add_argument("--photos", type=int, default=5)
    parser.add_argument("--overlap", type=float, default=0.75)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    detector = Detector.load()
    if options.simulated:
        scenes = (draw_stack(seed, 120, aspect=4) for seed in range(options.simulated))
        compare("simulated", detector, (scene.picture for scene in scenes), options)
    if options.photographs:
        paths = find_pictures(Path(os.environ["MILLSIGHT_TEST_DATA"], "forest-piles", "test"))
        compare("photographs", detector, map(read_picture, paths[: options.photographs]), options)


if __name__ == "__main__":
    main()
