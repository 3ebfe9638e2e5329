"""Species through `millsight run`: end-grain discs, and the simulator's logs, on a simulated belt.

python -m benchmarks.species_stream [discs] [simulator]

For the simulator it goes a mill's whole way: `run --save-crops` on a batch of each species,
`train species` on those crops, and `run --species-model` on other logs.
"""

import argparse
import json
import subprocess
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from benchmarks.species_pictures import disc, end_grain, photographs
from tests.support import videos
from tests.support.commands import COMMAND

from millsight.simulator.conveyor import Conveyor
from millsight.simulator.ends import SPECIES, Sprite, draw_end

FRAME_RATE = 25
SPEED_PX = 45


def millsight(*arguments):
    command = [COMMAND, *arguments, "--json"]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def ride(sprites, size, folder, *options):
    """Film the logs as H.264 and run the film. Returns each true log's event, or None."""
    belt, film = Conveyor(sprites, size, gap_range_px=(20, 80)), folder / "belt.mp4"
    travels = np.array(list(belt.travel(SPEED_PX)))
    pictures = (belt.scene(travel).picture for travel in travels)
    videos.film(film, pictures, size, FRAME_RATE, {"crf": "23", "preset": "veryfast"})
    with TemporaryDirectory() as data:
        events = millsight(
            "run", film, "--kind", "conveyor", "--once", "--data-dir", data, *options
        )
    frames = [event["frame_id"] for event in events if event["type"] == "frame"]
    found = [None] * len(sprites)
    for log in (event for event in events if event["type"] == "log"):
        passed_px = travels[frames.index(log["frame_id"])] - (log["ellipse"]["x"] - size[0] / 2)
        number = np.abs(belt.crossings_px - passed_px).argmin()
        # A knot or a pore may be reported as a small log beside the true one.
        found[number] = max(filter(None, [found[number], log]), key=lambda one: one["diameter_px"])
    return found


def report(what, sprites, logs):
    pairs = [(log, sprite.truth.species) for log, sprite in zip(logs, sprites, strict=True) if log]
    named = [log["species"] == truth for log, truth in pairs if log["species"]]
    rejections = Counter(
        log["species_reason"].split(":")[0] for log, _ in pairs if not log["species"]
    )
    print(
        f"{what}: {len(pairs)} of {len(sprites)} logs found; {len(named) / len(sprites):.1%} of "
        f"all named; {sum(named)} of {len(named)} names right; unknown: {dict(rejections)}"
    )


def discs(folder, options):
    model = options.model or folder / "end-grain.model"
    if not options.model:
        millsight("train", "species", photographs() / "end-grain" / "train", "--out", model)
    inside = disc(np.full((300, 300, 3), 255, np.uint8), 300)[..., 0] > 0
    sprites = [
        Sprite.from_cutout(disc(example.picture(), 300), inside, example.species)
        for example in list(end_grain("test"))[:: options.every]
    ]
    report("300 px discs", sprites, ride(sprites, (800, 448), folder, "--species-model", model))


def simulator(folder, options):
    random, size, model = np.random.default_rng(0), (640, 320), folder / "simulator.model"

    def draw(names):
        return [draw_end(random, random.uniform(120, 200), name) for name in names]

    for name in SPECIES:
        ride(draw([name] * 30), size, folder, "--save-crops", folder / "crops" / name)
    millsight("train", "species", folder / "crops", "--out", model)
    sprites = draw(SPECIES * 40)
    report("simulated species", sprites, ride(sprites, size, folder, "--species-model", model))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["discs", "simulator"])
    parser.add_argument("--model", type=Path, help="trained on end-grain/train; saves a minute")
    parser.add_argument("--every", type=int, default=2, help="take every nth test picture")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        for name in options.parts:
            {"discs": discs, "simulator": simulator}[name](Path(folder), options)


if __name__ == "__main__":
    main()
