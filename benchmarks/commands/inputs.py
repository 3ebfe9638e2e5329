"""Simulated inputs: the usual in the folder `1`, and ten times as much in the folder `10`."""

from itertools import count, cycle, islice
from pathlib import Path

import numpy as np

from millsight.simulator.ends import SPECIES
from millsight.simulator.mill import training_crops
from millsight.simulator.stacks import draw_stack
from millsight.species.training import train_species
from millsight.vision.crops import encode_crop
from millsight.vision.pictures import encode_jpeg

SCALES = (1, 10)
ENDS, PHOTOS, CROPS, ROWS = 120, 10, 100, 1000
CROPS_A_LOAD = 20


def draw_inputs(folder: Path) -> None:
    training = training_crops()
    crops = [encode_crop(crop) for crop in training[SPECIES[0]]]
    stacks = (draw_stack(seed, 40, (40, 90)).picture for seed in count())
    # Mirrored, a stack is another stack, and costs no drawing.
    mirrored = (np.flip(stack, axes) for stack in stacks for axes in ((), 0, 1, (0, 1)))
    photos = [encode_jpeg(photo) for photo in islice(mirrored, PHOTOS * max(SCALES))]
    for scale in SCALES:
        loads = range(ROWS * scale)
        declared = ["load_id,species\n", *(f"L{load},{SPECIES[0]}\n" for load in loads)]
        files = {
            "stack.jpg": encode_jpeg(draw_stack(10**6, ENDS * scale, (50, 130)).picture),
            "tally.csv": b"top_cm,length_m\n" + b"25.5,4.2\n" * ROWS * scale,
            "manifests.csv": "".join(declared).encode(),
            "one-document.csv": "".join(
                ["load_id,document\n", *(f"L{n},D1\n" for n in loads)]
            ).encode(),
            "first/0.jpg": photos[0],
            "audited.csv": "".join(declared[: 1 + CROPS * scale // CROPS_A_LOAD]).encode(),
        }
        for number, photo in enumerate(photos[: PHOTOS * scale]):
            files[f"photos/{number}.jpg"] = photo
        for number, crop in enumerate(islice(cycle(crops), CROPS * scale)):
            files[f"loads/L{number // CROPS_A_LOAD}/{number}.jpg"] = crop
        for name, content in files.items():
            file = folder / str(scale) / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
    train_species(training).save(folder / "species.model")
