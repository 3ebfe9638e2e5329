"""Pictures that training makes for itself: altered copies of wood, and what is not wood."""

from collections.abc import Iterator

import cv2
import numpy as np

from millsight.species.arrays import FloatArray
from millsight.species.wood import WoodRegion, find_wood
from millsight.vision.crops import cut_end
from millsight.vision.pictures import decode_picture, encode_jpeg

_COUNT = 96
_SIDE_PX = 150


def augment(wood: WoodRegion, random: np.random.Generator) -> WoodRegion:
    """The face turned, in slightly other light, compressed, and cut out a little off its middle."""
    height, width = wood.picture.shape[:2]
    turn = random.uniform(0, 360) if max(height, width) < 1.1 * min(height, width) else 0
    move = cv2.getRotationMatrix2D((width / 2, height / 2), turn, random.uniform(0.97, 1.03))
    # A sharp and a soft interpolation: cameras and codecs differ as much.
    method = cv2.INTER_CUBIC if random.random() < 0.5 else cv2.INTER_LINEAR
    turned = cv2.warpAffine(
        wood.picture, move, (width, height), flags=method, borderMode=cv2.BORDER_REFLECT
    )
    gains = random.normal(1, 0.03) * random.normal(1, 0.01, 3)
    lit = np.asarray(cv2.transform(turned, np.diag(gains)), np.uint8)
    compressed = decode_picture(encode_jpeg(lit, int(random.integers(35, 96))))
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
