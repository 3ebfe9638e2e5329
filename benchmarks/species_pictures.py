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


def _places(picture):
    y, x = (np.linspace(-0.5, 0.5, side, dtype="f4") for side in picture.shape[:2])
    return x[:, None], y[:, None, None]


def _shaded(light):
    return lambda picture: picture * light(*_places(picture))


def _wet(picture):
    darker = 255 * (picture / 255) ** 1.35
    return darker + 0.25 * (darker - darker.mean(axis=2, keepdims=True))


def _noisy(picture):
    return picture + 2 * np.random.default_rng(0).standard_normal(picture.shape, "f4")


LIGHTS = {
    "30% dimmer": lambda picture: 0.7 * picture,
    "55% dimmer, with noise": lambda picture: _noisy(0.45 * picture),
    "30% brighter": lambda picture: 1.3 * picture,
    "warm": lambda picture: picture * np.float32([0.8, 1, 1.15]),
    "cool": lambda picture: picture * np.float32([1.2, 1, 0.82]),
    "half in shade": _shaded(lambda x, y: np.where(x > 0, 0.55, 1)),
    "wet": _wet,
    "haze": lambda picture: 0.8 * picture + 30,
    "vignette": _shaded(lambda x, y: 1 - 1.2 * (x * x + y * y)),
    "blue shade, warm sun": _shaded(
        lambda x, y: np.where(x + 2 * y > 0.1, [0.65, 0.55, 0.48], [0.95, 1, 1.05])
    ),
    # Training makes nothing like these, and they played no part in choosing the method.
    "green tube": lambda picture: picture * np.float32([0.9, 1.12, 0.88]),
    "a beam's soft shadow": _shaded(lambda x, y: 1 - 0.45 * np.exp(-(((x + y) / 0.2) ** 4))),
    "dappled": _shaded(lambda x, y: 0.8 + 0.2 * np.sin(11 * x + 1) * np.cos(8 * y)),
    "glare": lambda picture: (
        picture + _shaded(lambda x, y: np.exp(-25 * (x * x + y * y)))(np.full_like(picture, 50))
    ),
}
"""Changes of light, on blue, green and red as floats."""
