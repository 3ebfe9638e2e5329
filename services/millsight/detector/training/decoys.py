"""Drawn things that are round but are not logs: stones, leaves, wheels, pipes; and sawn timber."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Float32Array, centres, sizes
from millsight.detector.training.scenes import TrainingScene, log_uniform, smooth_noise
from millsight.vision.pictures import Picture

Sprite = tuple[Float32Array, NDArray[np.bool_]]
"""Shades, and the pixels that the thing covers."""

_SPRITE_PX = 64
_Y, _X = (np.indices((_SPRITE_PX, _SPRITE_PX), np.float32) + 0.5) / (_SPRITE_PX / 2.4) - 1.2
_RADIUS, _ANGLE = np.hypot(_X, _Y), np.arctan2(_Y, _X)


def scatter_decoys(rng: np.random.Generator, background: Float32Array) -> Picture:
    """Strew things of one kind over a square background."""
    kinds: list[tuple[Callable[[np.random.Generator], Sprite], float, float]] = [
        # What is drawn, how many times over it may cover the picture, and how narrow it may be.
        (_stone, 2.5, 0.55),
        (_stone, 2.5, 0.55),
        (_stone, 0.5, 0.55),
        (_leaf, 2.5, 0.35),
        (_wheel, 0.6, 0.7),
        (_wheel, 0.6, 0.7),
        (_pipe, 1.0, 0.85),
        (_beam, 1.0, 0.5),
        (_sign, 0.3, 0.7),
        (_flower, 0.8, 0.6),
    ]
    draw, cover, narrowest = kinds[rng.integers(len(kinds))]
    sprites = [draw(rng) for _ in range(14)]
    side, size = len(background), log_uniform(rng, 34, 80)
    picture = np.pad(background, ((150, 150), (150, 150), (0, 0)))
    colour = np.exp(np.array([-1, -0.4, 0]) * rng.uniform(-0.15, 0.6)) * rng.uniform(100, 210)
    if draw is _leaf:
        colour *= (0.5, 1, rng.uniform(0.5, 1))
    elif draw in (_sign, _flower):
        colour = rng.uniform(30, 255, 3)
    variety, turn, shadow = rng.uniform(0.05, 0.35), rng.uniform(0, 360), rng.uniform(0.3, 0.8)
    for _ in range(int(cover * rng.uniform(0.6, 1.2) * (side / size) ** 2 * 2)):
        shades, covered = sprites[rng.integers(len(sprites))]
        width = min(int(size * np.exp(rng.normal(0, 0.3))), 149)
        # A small turn only: the light falls on all of them from one side.
        squeeze = np.diag(rng.permutation([rng.uniform(narrowest, 1), 1]))
        rotation = cv2.getRotationMatrix2D((0, 0), turn + rng.normal(0, 25), width / _SPRITE_PX)
        linear = rotation[:, :2] @ squeeze
        matrix = np.c_[linear, width / 2 - linear @ np.full(2, _SPRITE_PX / 2)]
        shades = np.asarray(cv2.warpAffine(shades, matrix, (width, width)))
        alpha = cv2.warpAffine(covered.astype(np.float32), matrix, (width, width))
        kept = (1 - alpha) * (1 - shadow * cv2.blur(alpha, (width // 6 + 1,) * 2))
        tint = colour * np.exp(rng.normal(0, variety) + rng.normal(0, variety / 4, 3))
        x, y = rng.integers(100, side + 150, 2)
        under = picture[y : y + width, x : x + width]
        under[:] = under * kept[..., None] + (shades * alpha)[..., None] * tint.astype(np.float32)
    return np.asarray(cv2.convertScaleAbs(picture[150:-150, 150:-150]))


def hang_board(rng: np.random.Generator, scene: TrainingScene) -> TrainingScene:
    """A warning board or a plate in front of the logs, as on the back of a truck."""
    (shades, covered), size = (
        _sign(rng),
        float(np.median(sizes(scene.ends))) * rng.uniform(1.2, 2.4),
    )
    middle = centres(scene.ends)[rng.integers(len(scene.ends))] + rng.normal(0, size / 2, 2)
    linear = cv2.getRotationMatrix2D((0, 0), rng.choice([0, 45, 135]), size / _SPRITE_PX)[:, :2]
    matrix = np.c_[linear, middle - linear @ np.full(2, _SPRITE_PX / 2)]
    paints = (
        rng.uniform(0, (90, 200, 255)),
        rng.uniform(170, 255) * np.array([rng.random() ** 0.3, 1, 1]),
    )
    board = np.where(shades[..., None] < 1, *paints).astype(np.uint8)
    extent = scene.picture.shape[1::-1]
    alpha = cv2.warpAffine(covered.astype(np.float32), matrix, extent)
    picture = cv2.blendLinear(
        cv2.warpAffine(board, matrix, extent), scene.picture, alpha, 1 - alpha
    )
    apart = np.linalg.norm(centres(scene.ends) - middle, axis=1) / size
    ignored = np.concatenate([scene.ignored, scene.ends[(apart > 0.3) & (apart <= 0.55)]])
    return TrainingScene(
        np.asarray(picture), scene.ends[apart > 0.55], ignored, scene.complete, scene.exact
    )


def _stone(rng: np.random.Generator) -> Sprite:
    """A dome, where a sawn end is flat; worn round, or broken into facets."""
    corners = np.sort(rng.uniform(0, 1, 7) * 0.7 + np.arange(7)) * 2 * np.pi / 7
    facets = [np.cos(_ANGLE - corner) / rng.uniform(0.6, 1) for corner in corners]
    sharpness = rng.choice([4, 8, 30])
    distance = _RADIUS * (np.maximum(facets, 0) ** sharpness).sum(axis=0) ** (1 / sharpness) * 0.85
    height = np.sqrt(np.clip(1 - distance**2, 0, 1))
    shades = 1 + rng.uniform(0.3, 0.7) * (height - 1) - rng.uniform(0.1, 0.45) * _Y
    shades += rng.uniform(0, 0.6) ** 2 * np.exp(-25 * (_X**2 + (_Y + 0.35) ** 2))
    if sharpness > 8:
        shades *= rng.uniform(0.7, 1.2, 7)[np.argmax(facets, axis=0)]
    return _grained(rng, shades), distance < 1


def _leaf(rng: np.random.Generator) -> Sprite:
    outline = np.abs(_X) < (1 - _Y**2) * rng.uniform(0.6, 1)
    shades = 1 + rng.normal(0, 0.15) * np.sign(_X) + rng.normal(0, 0.2) * _Y
    return _grained(rng, shades), outline


def _wheel(rng: np.random.Generator) -> Sprite:
    """A dark tyre around a dished rim with a hub and rings of holes or bolts."""
    rim = rng.uniform(0.45, 0.72)
    bands = np.exp(rng.normal(-0.15, 0.35, 8))[np.minimum(_RADIUS / rim * 7, 7).astype(int)]
    shades = bands * (1 + rng.uniform(0, 0.5) * _Y / rim * np.cos(_RADIUS / rim * 5))
    for circle in rng.uniform(0.3, 0.85, 2) * rim:
        holes = np.cos(_ANGLE * rng.integers(5, 13)) > rng.uniform(0, 0.6)
        on_circle = np.abs(_RADIUS - circle) < rng.uniform(0.03, 0.09)
        shades[holes & on_circle] *= rng.uniform(0.1, 0.6)
    tread = 1 + 0.3 * (_RADIUS > 0.85) * np.sin(_ANGLE * 24) - 0.2 * _Y
    shades = np.where(rim > _RADIUS, shades, rng.uniform(0.08, 0.4) * tread)
    return _grained(rng, shades), _RADIUS < 1


def _pipe(rng: np.random.Generator) -> Sprite:
    bore = rng.uniform(0.65, 0.9)
    inside = rng.uniform(0.1, 0.7) * np.clip(np.hypot(_X, _Y + 0.4) - 0.5, 0.1, 1)
    return _grained(rng, np.where(bore > _RADIUS, inside, 1)), _RADIUS < 1


def _beam(rng: np.random.Generator) -> Sprite:
    return _grained(rng, np.ones_like(_X)), np.maximum(np.abs(_X), np.abs(_Y)) < 0.84


def _sign(rng: np.random.Generator) -> Sprite:
    """A round or square plate with stripes or a border."""
    distance = _RADIUS if rng.random() < 0.6 else np.maximum(np.abs(_X), np.abs(_Y)) / 0.84
    striped = np.sin((_X + _Y * rng.integers(2)) * rng.uniform(3, 9)) > 0
    marked = striped if rng.random() < 0.6 else distance < rng.uniform(0.6, 0.85)
    return np.where(marked, rng.uniform(1.5, 3), 0.8).astype(np.float32), distance < 1


def _flower(rng: np.random.Generator) -> Sprite:
    petals = np.abs(np.cos(_ANGLE * rng.integers(5, 20) / 2))
    shades = np.where(rng.uniform(0.15, 0.4) > _RADIUS, rng.uniform(0.3, 1.3), 0.7 + 0.4 * petals)
    return _grained(rng, shades), 1 - rng.uniform(0.1, 0.4) * (1 - petals) > _RADIUS


def _grained(rng: np.random.Generator, shades: NDArray[np.floating]) -> Float32Array:
    grain = sum(
        smooth_noise(rng, _SPRITE_PX, _SPRITE_PX, across) * rng.uniform(0, 0.1)
        for across in (6, 28)
    )
    return np.asarray(shades * np.exp(grain), np.float32)
