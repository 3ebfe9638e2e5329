"""The end-grain pictures, with their index, and pictures made from them."""

import csv
import os
from pathlib import Path

import cv2
import numpy as np

from millsight.species.tiles import scale_picture
from millsight.species.training.examples import Example
from millsight.vision.crops import cut_end


def photographs():
    return Path(os.environ["MILLSIGHT_TEST_DATA"])


def end_grain(split):
    """Each example of `train` or `test`, with its row of the index."""
    folder = photographs() / "end-grain"
    with (folder / "index.csv").open() as index:
        rows = [row for row in csv.DictReader(index) if row["split"] == split]
    return {Example(row["species"], folder / row["file"]): row for row in rows}


def disc(picture, size_px):
    square = scale_picture(picture, size_px, size_px)
    return cut_end(square, [size_px / 2, size_px / 2, size_px, size_px, 0])


def enlarged(picture, width, height, random):
    """A stand-in for a large photograph, with a sensor's noise so that it decodes as slowly."""
    noise = 3 * random.standard_normal((height, width, 1), np.float32)
    large = cv2.resize(picture, (width, height), interpolation=cv2.INTER_CUBIC)
    return (large + noise).clip(0, 255).astype(np.uint8)
