"""Time and memory of `train species`, on the end-grain pictures or on a multiple of them.

python -m benchmarks.species_training [--times 10] [--threads 2]

The extra pictures are turned and compressed copies, so their accuracy means nothing.
"""

import argparse
import resource
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
from benchmarks.species_pictures import end_grain
from tests.support.commands import COMMAND

from millsight.vision.pictures import encode_jpeg


def write_pictures(folder, times):
    for number, example in enumerate(end_grain("train")):
        picture, inner = example.picture(), folder / example.species
        inner.mkdir(parents=True, exist_ok=True)
        (inner / f"{number}.jpg").write_bytes(example.source.read_bytes())
        for copy in range(1, times):
            turn = cv2.getRotationMatrix2D((150, 150), 37 * copy, 1)
            turned = cv2.warpAffine(picture, turn, (300, 300), borderMode=cv2.BORDER_REFLECT)
            (inner / f"{number}-{copy}.jpg").write_bytes(encode_jpeg(turned, 95))
    return (number + 1) * times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=1)
    parser.add_argument("--threads", default="2")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        pictures, model = Path(folder, "pictures"), Path(folder, "species.model")
        count = write_pictures(pictures, options.times)
        command = [COMMAND, "train", "species", pictures]
        start = time.perf_counter()
        arguments = ["--out", model, "--threads", options.threads]
        subprocess.run([*command, *arguments], check=True, stdout=subprocess.DEVNULL)
        seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        print(
            f"{count} pictures: {seconds:.0f} s, {used.ru_utime + used.ru_stime:.0f} s of "
            f"processor time, {used.ru_maxrss / 1000:.0f} MB; "
            f"the model is {model.stat().st_size / 1e6:.1f} MB"
        )


if __name__ == "__main__":
    main()
