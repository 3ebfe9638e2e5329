"""Round, flat things that are not wood, drawn to take the place of cut faces.

Laid out and lit exactly as logs are, they leave only the face itself to tell the two apart by.
"""

import string
from collections.abc import Sequence

import cv2
import numpy as np

from millsight.detector.boxes import Float32Array
from millsight.detector.training.faces import FACE_PX, FACE_RADIUS, FACE_X, FACE_Y, face_noise
from millsight.detector.training.scenes import log_uniform
from millsight.vision.pictures import Picture

_ANGLE = np.arctan2(FACE_Y, FACE_X)
_MIDDLE = FACE_PX // 2


def draw_discs(rng: np.random.Generator, pictures: Sequence[Picture], count: int) -> Float32Array:
    """Things of one kind, as factors on a colour. The pictures show no logs."""
    kinds = [_coin, _coin, _coin, _vessel, _vessel, _bore, _bore, _bale, _dial, _hub, _ball]
    kind = rng.integers(len(kinds) + 2 * bool(pictures))
    discs = [
        kinds[kind](rng) if kind < len(kinds) else _printed(rng, pictures) for _ in range(count)
    ]
    return np.stack([np.atleast_3d(disc) * np.ones(3) for disc in discs]).clip(0).astype(np.float32)


def _coin(rng: np.random.Generator) -> Float32Array:
    """A figure, lettering and a rim in relief, lit from one side and worn bright on top."""
    figure = face_noise(rng, rng.integers(5, 10)) + 4 * (rng.uniform(0.4, 0.7) - FACE_RADIUS)
    height = np.clip(3 * figure, 0, 1) * (1 + 0.35 * face_noise(rng, rng.integers(10, 30)))
    if rng.random() < 0.3:
        height = _writing(rng)
    if rng.random() < 0.8:
        height += _lettered_ring(rng, rng.uniform(0.68, 0.8))
    beads = 1 + rng.integers(2) * 0.5 * np.sin(_ANGLE * rng.integers(30, 60))
    height += (rng.uniform(0.86, 0.96) < FACE_RADIUS) * beads * (rng.random() < 0.8)
    height = cv2.GaussianBlur(height.astype(np.float32), (0, 0), rng.uniform(0.7, 1.6))
    down, across = np.gradient(height)
    shade = across * rng.uniform(0.7, 2.5) + np.hypot(down, across) * rng.normal(0, 0.9)
    shade += height * rng.normal(0.05, 0.1) + FACE_X * rng.normal(0, 0.15)
    return np.asarray(np.exp(shade + face_noise(rng, 50) * rng.uniform(0, 0.1)))


def _vessel(rng: np.random.Generator) -> Float32Array:
    """A cup on its saucer, a bowl, a bucket or a lid: smooth, true rings with a gloss."""
    disc = np.ones((FACE_PX, FACE_PX, 3), np.float32) * _paint(rng) * (1 + 0.2 * FACE_X[..., None])
    lean = rng.uniform(0, 0.3)
    for radius in -np.sort(-rng.uniform(0.35, 0.95, rng.integers(1, 4))):
        share = np.hypot(FACE_X, FACE_Y + lean * (1 - radius)) / radius
        wall = 1 + rng.uniform(-0.6, 0.6) * FACE_X / radius * share**2
        lip = np.exp(-(((share - 0.96) / 0.04) ** 2)) * rng.uniform(0.3, 1)
        inside = _paint(rng) * wall[..., None] + lip[..., None]
        disc = np.where(share[..., None] < 1, inside, disc)
    return np.asarray(disc + _gleam(rng)[..., None])


def _bore(rng: np.random.Generator) -> Float32Array:
    """The mouth of a pipe, whose inner wall fades into the dark."""
    bore, lean = rng.uniform(0.68, 0.93), rng.uniform(0, 0.7)
    wall = np.clip(np.hypot(FACE_X, FACE_Y + lean) / bore - rng.uniform(0.3, 0.8), 0, 1)
    inside = rng.uniform(0.03, 0.2) + wall * rng.uniform(0.1, 0.7)
    return np.asarray(np.where(bore > FACE_RADIUS, inside, 1) * np.exp(0.06 * face_noise(rng, 20)))


def _bale(rng: np.random.Generator) -> Float32Array:
    """Rolled straw: stalks that wind around the middle, with dark gaps between its layers."""
    stalks = np.full((2 * FACE_PX, 2 * FACE_PX), 0.5, np.float32)
    places, lengths = rng.uniform(-1, 1, (1400, 2)), rng.uniform(3, 14, (1400, 1))
    headings = np.arctan2(*places.T[::-1]) + rng.normal(np.pi / 2, rng.uniform(0.2, 0.6), 1400)
    halves = lengths * np.c_[np.cos(headings), np.sin(headings)]
    lines = (places[:, None] + 1) * FACE_PX + np.stack([-halves, halves], axis=1)
    for some in np.split(lines.astype(np.int32), 14):
        cv2.polylines(stalks, list(some), False, log_uniform(rng, 0.35, 1.7), 2)
    layers = np.sin(FACE_RADIUS * rng.uniform(20, 45) + _ANGLE + face_noise(rng, 7))
    shades = cv2.resize(stalks, (FACE_PX, FACE_PX), interpolation=cv2.INTER_AREA)
    return np.asarray(shades * (1 + rng.uniform(0.1, 0.35) * layers))


def _dial(rng: np.random.Generator) -> Float32Array:
    """A road sign, a gauge or a warning board."""
    if rng.random() < 0.4:
        marks = (np.sin(FACE_X * rng.uniform(4, 12)) > 0).astype(np.float32)
    else:
        marks = _writing(rng) + _lettered_ring(rng, 0.65) * rng.integers(2)
    disc = 1.3 + marks.clip(0, 1)[..., None] * (0.4 * _paint(rng) - 1.3)
    return np.where(rng.uniform(0.72, 0.95) < FACE_RADIUS[..., None], 0.6 * _paint(rng), disc)


def _hub(rng: np.random.Generator) -> Float32Array:
    """A wheel, a flange or a drum, with spokes or a circle of bolts."""
    bands = np.exp(rng.normal(0, 0.25, 12))[np.minimum(FACE_RADIUS * 8, 11).astype(int)]
    disc = bands * (1 + rng.uniform(0, 0.4) * FACE_Y * np.cos(FACE_RADIUS * 9))
    count, circle = rng.integers(4, 13), rng.uniform(0.3, 0.75)
    sideways = (_ANGLE * count / (2 * np.pi) % 1 - 0.5) * 2 * np.pi / count * FACE_RADIUS
    outwards = (FACE_RADIUS - circle) / rng.choice([1, 1, 3])
    disc[np.hypot(sideways, outwards) < rng.uniform(0.06, 0.12)] *= rng.uniform(0.1, 0.5)
    if rng.random() < 0.5:
        disc[rng.uniform(0.6, 0.8) < FACE_RADIUS] = rng.uniform(0.1, 0.35)
    return np.asarray(disc)


def _ball(rng: np.random.Generator) -> Float32Array:
    """Fruit, a ball or a lamp."""
    height = np.sqrt(np.clip(1 - FACE_RADIUS**2, 0, 1))
    shades = 0.25 + 0.8 * np.clip(height - rng.uniform(0.2, 0.8) * FACE_Y, 0, 2)
    return np.asarray(shades * np.exp(0.04 * face_noise(rng, 30)) + _gleam(rng))


def _printed(rng: np.random.Generator, pictures: Sequence[Picture]) -> Float32Array:
    """The busiest of a few parts of a photograph, since a plain one could pass for wood."""
    parts = []
    for _ in range(6):
        picture = pictures[int(rng.integers(len(pictures)))]
        side = min(int(rng.integers(FACE_PX, 4 * FACE_PX)), *picture.shape[:2])
        y, x = rng.integers(0, np.array(picture.shape[:2]) - side + 1)
        parts.append(cv2.resize(picture[y : y + side, x : x + side], (FACE_PX, FACE_PX)))
    disc = max(parts, key=lambda part: float(part[::4, ::4, 1].std())).astype(np.float32) + 4
    return np.asarray(disc / disc.mean())


def _writing(rng: np.random.Generator) -> Float32Array:
    cover, letters = np.zeros((FACE_PX, FACE_PX), np.uint8), int(rng.integers(1, 4))
    start = _MIDDLE - 14 - 5 * letters, _MIDDLE + 20 - 4 * letters
    cv2.putText(
        cover, _letters(rng, letters), start, 0, 2 / letters**0.7, 1, int(rng.integers(2, 6))
    )
    return cover.astype(np.float32)


def _lettered_ring(rng: np.random.Generator, radius: float) -> Float32Array:
    line = np.zeros((24, 360), np.uint8)
    cv2.putText(line, _letters(rng, int(rng.integers(14, 28))), (0, 19), 0, 0.7, 1, 2)
    along, across = np.degrees(_ANGLE) + 180, 12 + (radius - FACE_RADIUS) * 75
    return np.asarray(cv2.remap(line.astype(np.float32), along, across, cv2.INTER_LINEAR))


def _letters(rng: np.random.Generator, count: int) -> str:
    return "".join(rng.choice(list(string.ascii_uppercase + string.digits), count))


def _gleam(rng: np.random.Generator) -> Float32Array:
    x, y = rng.uniform(-0.5, 0.5, 2)
    spot = np.exp(-((FACE_X - x) ** 2 + (FACE_Y - y) ** 2) * log_uniform(rng, 20, 200))
    return np.asarray(spot * rng.uniform(0, 1.2))


def _paint(rng: np.random.Generator) -> Float32Array:
    hue = rng.normal(0, 0.5 * rng.random(), 3) + np.array([-1, -0.3, 0.3]) * rng.uniform(-0.5, 1)
    return np.asarray(log_uniform(rng, 0.4, 1.7) * np.exp(hue), np.float32)
