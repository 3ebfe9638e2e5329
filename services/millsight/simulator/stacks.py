"""The face of a stack of logs in a yard."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.simulator.ends import SPECIES, Sprite, draw_end, smooth_noise
from millsight.simulator.scenes import Scene
from millsight.vision.pictures import Picture

SHADOW = (16, 18, 22)


def draw_stack(
    seed: int,
    log_count: int = 60,
    diameter_range_px: tuple[float, float] = (40, 90),
    species: Sequence[str] = SPECIES,
    *,
    bark: bool = True,
    aspect: float = 1.8,
    marker_px: int | None = None,
) -> Scene:
    """A stack of random logs; the picture is as large as they need."""
    random = np.random.default_rng(seed)
    sprites = [
        draw_end(random, diameter_px, str(random.choice(species)), bark=bark)
        for diameter_px in random.uniform(*diameter_range_px, log_count)
    ]
    return stack_up(random, sprites, aspect=aspect, marker_px=marker_px)


def stack_up(
    random: np.random.Generator,
    sprites: Sequence[Sprite],
    *,
    aspect: float = 1.8,
    marker_px: int | None = None,
) -> Scene:
    """Stack ends between two stakes, about `aspect` times as wide as high.

    With `marker_px`, an ArUco marker with a black square of that side stands at each corner.
    """
    radii = np.array([sprite.truth.diameter_px(under_bark=False) / 2 for sprite in sprites])
    span = max(np.sqrt(aspect * 4.2 * np.sum(radii**2)), 2.2 * radii.max())
    centres = _settle(radii * 1.02, span)
    margin = int(max(2 * radii.mean(), 2 * (marker_px or 0)))
    width = int(span) + 2 * margin
    height = int((centres[:, 1] + radii).max()) + 2 * margin
    centres = centres * (1, -1) + (margin, height - margin)

    picture = _draw_yard(random, width, height, height - margin)
    for (x, y), radius in zip(centres, radii, strict=True):
        cv2.circle(picture, (round(x), round(y + 0.2 * radius)), round(1.2 * radius), SHADOW, -1)
    stake_px = max(2, round(radii.mean() / 3))
    for x in (margin - stake_px, width - margin + stake_px):
        cv2.line(picture, (x, margin), (x, height - margin), (105, 70, 40), stake_px)
    ends = [
        sprite.paste(picture, x, y, number)
        for number, (sprite, (x, y)) in enumerate(zip(sprites, centres, strict=True))
    ]
    if marker_px:
        _draw_markers(picture, marker_px)
    return Scene(picture, ends)


def _settle(radii: NDArray[np.float64], span: float) -> NDArray[np.float64]:
    """Drop each log into the lowest hollow. Returns x and height above the ground."""
    centres = np.zeros((len(radii), 2))
    top_layers = 4 * int(span / (2 * radii.mean()) + 1)
    for index, radius in enumerate(radii):
        below = slice(max(0, index - top_layers), index)
        x = np.linspace(radius, span - radius, int(12 * span / radii.mean()))
        room = (radius + radii[below]) ** 2 - (x[:, None] - centres[below, 0]) ** 2
        resting = np.where(room > 0, centres[below, 1] + np.sqrt(np.abs(room)), 0)
        heights = resting.max(axis=1, initial=radius)
        centres[index] = x[heights.argmin()], heights.min()
    return centres


def _draw_yard(random: np.random.Generator, width: int, height: int, ground: int) -> Picture:
    colours = np.linspace((215, 195, 175), (110, 135, 115), height, dtype=np.float32)
    colours[ground:] = (85, 100, 112)
    light = 1 + 0.04 * smooth_noise(random, height, width, 90)
    light[ground:] += 0.1 * smooth_noise(random, height - ground, width, 3)
    return np.asarray(cv2.convertScaleAbs(colours[:, None] * light[..., None]))


def _draw_markers(picture: Picture, marker_px: int) -> None:
    markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
    border = marker_px // 5
    near, side = 2 * border, marker_px + 2 * border
    bottom, right = (size - near - side for size in picture.shape[:2])
    for number, (x, y) in enumerate([(near, near), (right, near), (right, bottom), (near, bottom)]):
        marker = cv2.aruco.generateImageMarker(markers, number, marker_px)
        picture[y : y + side, x : x + side] = np.pad(marker, border, constant_values=255)[..., None]
