"""Pictures that training makes for itself: altered copies of wood, and what is not wood."""

import math
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from millsight.species.arrays import FloatArray
from millsight.species.wood import WoodRegion, find_wood
from millsight.vision.crops import cut_end
from millsight.vision.pictures import decode_picture, encode_jpeg

_COUNT = 96
_SIDE_PX = 150


def relight(wood: WoodRegion, random: np.random.Generator) -> WoodRegion:
    """The wood at another exposure, white balance, contrast and saturation; often part in shade."""
    mean = max(float(np.mean(cv2.mean(wood.picture)[:3])), 1)
    curve = mean * (np.arange(256, dtype=np.float32) / mean) ** random.lognormal(0, 0.18)
    warmth, saturation = random.normal(0, 0.13), random.lognormal(0, 0.12)
    gains = np.exp(random.normal(-0.1, 0.25) + np.array([-warmth, random.normal(0, 0.04), warmth]))
    mixing = gains[:, None] * (saturation * np.eye(3) + (1 - saturation) / 3)
    lit = cv2.transform(cv2.LUT(wood.picture, curve), mixing)
    if random.random() < 0.5:
        # Shade is lit by the sky or by other lamps, so it has a colour of its own.
        kept = random.uniform(0.4, 0.8) * np.exp(random.normal(0, 0.1) * np.array([1, 0, -1]))
        shade = _shade(lit.shape[0], lit.shape[1], random)
        lit = cv2.multiply(lit, cv2.merge([1 - float(1 - share) * shade for share in kept]))
    return replace(wood, picture=np.asarray(cv2.convertScaleAbs(lit), np.uint8))


def _shade(height: int, width: int, random: np.random.Generator) -> FloatArray:
    """1 in shade and 0 out of it. Its edge may be sharp, or as wide as the picture."""
    y, x = (np.linspace(-0.5, 0.5, side, dtype=np.float32) for side in (height, width))
    angle, softness = random.uniform(0, 2 * math.pi), math.exp(random.uniform(-5.5, -0.7))
    beyond = x * math.cos(angle) + y[:, None] * math.sin(angle) - random.uniform(-0.25, 0.25)
    return np.asarray(0.5 + 0.5 * np.tanh(beyond / softness))


def as_on_a_belt(wood: WoodRegion, random: np.random.Generator) -> WoodRegion:
    """The wood turned, compressed, and cut out round, a little off its middle."""
    height, width = wood.picture.shape[:2]
    turn = random.uniform(0, 360) if max(height, width) < 1.1 * min(height, width) else 0
    move = cv2.getRotationMatrix2D((width / 2, height / 2), turn, random.uniform(0.97, 1.03))
    # A sharp and a soft interpolation: cameras and codecs differ as much.
    method = cv2.INTER_CUBIC if random.random() < 0.5 else cv2.INTER_LINEAR
    turned = np.empty_like(wood.picture)
    cv2.warpAffine(wood.picture, move, (width, height), turned, method, cv2.BORDER_REFLECT)
    compressed = decode_picture(encode_jpeg(turned, int(random.integers(35, 96))))
    shrink = random.uniform(0.9, 1)
    x, y = 0.5 + random.uniform(-0.5, 0.5, 2) * (1 - shrink)
    return find_wood(
        cut_end(compressed, [x * width, y * height, shrink * width, shrink * height, 0])
    )


def draw_negatives() -> Iterator[WoodRegion]:
    """Half are featureless, like a belt or a covered lens; half are cluttered, like a yard."""
    random = np.random.default_rng(0)
    for number in range(_COUNT):
        clutter = _clutter(random) if number % 2 else _colour(random)
        noise = random.standard_normal((_SIDE_PX, _SIDE_PX), np.float32)
        speckle = cv2.GaussianBlur(noise, (0, 0), random.uniform(0.4, 1.5))
        contrast = random.uniform(0, 8 if number % 2 else 25) / speckle.std()
        yield WoodRegion((clutter + contrast * speckle[..., None]).clip(16, 255).astype(np.uint8))


def _clutter(random: np.random.Generator) -> FloatArray:
    """Overlapping shapes of all sizes have much the statistics of an outdoor scene."""
    base, variety = _colour(random), random.uniform(0.2, 1)
    canvas = np.full((_SIDE_PX, _SIDE_PX, 3), base, np.float32)
    for size in np.sort(2 / random.uniform(0.02, 1, random.integers(30, 300)))[::-1]:
        colour = base + variety * (_colour(random) - base)
        middle, sides = random.uniform(0, _SIDE_PX, 2), size * random.uniform(0.5, 3, 2)
        box = (middle.tolist(), sides.tolist(), random.uniform(0, 90))
        cv2.fillConvexPoly(canvas, cv2.boxPoints(box).astype(np.int32), colour.tolist())
    return np.asarray(cv2.GaussianBlur(canvas, (0, 0), random.uniform(0.5, 1.2)), np.float32)


def _colour(random: np.random.Generator) -> FloatArray:
    return np.asarray(random.uniform(30, 220) * random.normal(1, 0.12, 3))
