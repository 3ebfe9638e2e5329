"""Cut faces for made-up stacks: photographed or drawn wood, and what happens to it in a yard."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Float32Array, centres
from millsight.detector.training.scenes import TrainingScene, log_uniform, smooth_noise

FACE_PX = 96

FACE_Y, FACE_X = (np.indices((FACE_PX, FACE_PX), np.float32) + 0.5) / (FACE_PX / 2) - 1
FACE_RADIUS = np.hypot(FACE_X, FACE_Y)
_SUBPIXEL_BITS = 4


def cut_faces(scenes: Sequence[TrainingScene]) -> list[NDArray[np.uint8]]:
    """The inside of every round, sharp end in the photographs."""
    faces = []
    for scene in scenes:
        sides = scene.ends[:, 2:]
        usable = (sides.min(axis=1) >= 44) & (sides.max(axis=1) < 1.15 * sides.min(axis=1))
        for centre, side in zip(centres(scene.ends[usable]), sides[usable], strict=True):
            size = (round(0.84 * side[0]), round(0.84 * side[1]))
            face = cv2.getRectSubPix(scene.picture, size, centre.tolist())
            faces.append(np.asarray(cv2.resize(face, (FACE_PX, FACE_PX)), np.uint8))
    return faces


def make_face(
    rng: np.random.Generator, photographed: Sequence[NDArray[np.uint8]], cracked: bool
) -> tuple[Float32Array, float]:
    """A face that fills the circle in its square, as factors on a wood colour.

    With it comes the share of its radius that looks like wood, and not like bark.
    """
    if photographed and rng.random() < 0.5:
        face: Float32Array = (
            photographed[int(rng.integers(len(photographed)))].astype(np.float32) + 4
        )
        face /= face[24:-24, 24:-24].mean(axis=(0, 1))
        face **= rng.uniform(0.7, 1.6)
    else:
        face = _draw_wood(rng)
    face *= blemishes(rng, cracked)
    if rng.random() < 0.45:
        thickness, shade = log_uniform(rng, 0.03, 0.16), rng.uniform(0.25, 0.95)
        inner = 1 - thickness * (1 + 0.4 * face_noise(rng, 6))
        bark = shade * np.exp(rng.uniform(0.1, 0.45) * face_noise(rng, 20))
        face *= np.where(inner < FACE_RADIUS, bark, np.float32(1))[..., None]
        return face, 1 - thickness * (shade < 0.8)
    return face, 1


def blemishes(rng: np.random.Generator, cracked: bool) -> Float32Array:
    """Factors that put cracks, stains, mud, snow, paint and tags on a face."""
    factors = np.ones((FACE_PX, FACE_PX, 3), np.float32)
    if rng.random() < 0.35:  # Blue stain, mud or snow.
        cover = (
            face_noise(rng, rng.integers(3, 9)) + 0.5 * face_noise(rng, 24) - rng.uniform(0, 1.3)
        )
        _tint(factors, cover * rng.uniform(0.5, 3), _shade(rng, 0.35, 1.6, 0.1))
    if rng.random() < 0.15:  # A shadow, or a step left by the saw.
        _tint(factors, (_slope(rng) - rng.uniform(-0.4, 0.7)) * 20, _shade(rng, 0.45, 1.4, 0.04))
    if rng.random() < 0.22:  # Dark heartwood, as in oak, larch and teak.
        cover = rng.triangular(0.3, 0.8, 0.9) - FACE_RADIUS + 0.04 * face_noise(rng, 5)
        redness = np.array([0.75, 0.9, 1.1]) ** rng.uniform(0, 2.5)
        _tint(factors, cover * log_uniform(rng, 8, 50), redness * rng.uniform(0.4, 0.9))
        _tint(factors, 1 - np.abs(cover - 0.04) * 14, _shade(rng, 0.65, 1, 0.02))
    if rng.random() < 0.06:  # Heart rot.
        cover = rng.uniform(0.1, 0.4) - FACE_RADIUS + 0.06 * face_noise(rng, 8)
        _tint(factors, cover * 15, _shade(rng, 0.25, 0.7, 0.1))
    if rng.random() < 0.2:
        _tint(factors, _draw_marks(rng), _shade(rng, 0.4, 2.2, 0.5))
    if cracked:
        _tint(factors, _draw_cracks(rng), _shade(rng, 0.08, 0.5, 0.03))
    return factors


def _draw_wood(rng: np.random.Generator) -> Float32Array:
    pith = rng.normal(0, 0.13, 2).astype(np.float32)
    distance = np.hypot(FACE_X - pith[0], FACE_Y - pith[1]) * (1 + 0.04 * face_noise(rng, 4))
    widths = rng.standard_normal(rng.integers(10, 70))
    rings = np.interp(distance, np.linspace(0, 1.4, len(widths)), widths)
    saw_marks = np.interp(_slope(rng), np.linspace(-1, 1, 40), rng.standard_normal(40))
    patterns = rings, saw_marks, face_noise(rng, 4), face_noise(rng, 16), face_noise(rng, 64)
    shade = sum(pattern * rng.uniform(0, 0.4) ** 2 for pattern in patterns)
    if rng.random() < 0.15:  # Open pores, rough sawing, a lamp's hot spot.
        pores = face_noise(rng, rng.integers(16, 60)) * rng.uniform(0.1, 0.3)
        shade += pores - distance * rng.uniform(0, 0.4)
    face = np.repeat(np.exp(shade, dtype=np.float32)[..., None], 3, axis=2)
    if rng.random() < 0.45:
        heart = (rng.uniform(0.2, 0.88) - distance) * log_uniform(rng, 4, 40)
        redness = np.array([0.85, 0.95, 1.05]) ** rng.uniform(0, 2)
        _tint(face, heart, redness * rng.uniform(0.5, 1.2))
    if rng.random() < 0.5:
        _tint(face, (rng.uniform(0.03, 0.08) - distance) * 40, _shade(rng, 0.3, 0.8, 0.03))
    return face


def _draw_cracks(rng: np.random.Generator) -> Float32Array:
    """Splits that run out from the pith, widening or closing as they go."""
    cover = np.zeros((FACE_PX, FACE_PX), np.uint8)
    pith, first = rng.normal(0, 0.1, 2), rng.uniform(0, 2 * np.pi)
    count, widest = rng.integers(1, 7), log_uniform(rng, 0.008, 0.08)
    for crack in range(count):
        angle = first + 2 * np.pi * crack / count + rng.normal(0, 0.3)
        along, across = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        start = 0 if rng.random() < 0.8 else rng.uniform(0.2, 0.7)
        reach = np.linspace(start, 1.2 if rng.random() < 0.65 else rng.uniform(0.4, 1), 6)
        path = pith + np.outer(reach, along) + np.outer(rng.normal(0, 0.025, 6).cumsum(), across)
        half = np.outer(np.linspace(rng.uniform(0, widest), rng.uniform(0, widest), 6), across)
        _fill(cover, np.r_[path + half, (path - half)[::-1]])
    return cover.astype(np.float32) / np.float32(255)


def _draw_marks(rng: np.random.Generator) -> Float32Array:
    """Sprayed dots, numbers and strokes, tags and plates."""
    cover = np.zeros((FACE_PX, FACE_PX), np.uint8)
    kind = rng.random()
    if kind < 0.25:
        corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * rng.uniform(0.12, 0.45, 2)
        _fill(cover, corners + rng.normal(0, 0.2, 2))
    elif kind < 0.45:
        centre = rng.integers(32, 64, 2).tolist()
        cv2.circle(cover, centre, int(rng.integers(6, 26)), 255, cv2.FILLED)
    elif kind < 0.65:
        for row in range(rng.integers(1, 3)):
            number, start = str(rng.integers(10, 999)), (int(rng.integers(16, 30)), 46 + 24 * row)
            cv2.putText(cover, number, start, 0, rng.uniform(0.6, 1), 255, int(rng.integers(1, 4)))
    else:
        strokes = rng.integers(12, 84, (rng.integers(1, 4), rng.integers(2, 4), 2), np.int32)
        cv2.polylines(cover, list(strokes), False, 255, int(rng.integers(2, 9)))
    return np.asarray(cv2.blur(cover, (3, 3)), np.float32) / np.float32(255)


def _fill(cover: NDArray[np.uint8], polygon: NDArray[np.floating]) -> None:
    points = ((polygon + 1) * FACE_PX / 2 * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.fillPoly(cover, [points], 255, cv2.LINE_AA, _SUBPIXEL_BITS)


def _tint(face: Float32Array, cover: NDArray[np.floating], factors: NDArray[np.floating]) -> None:
    face *= 1 + np.clip(cover, 0, 1, dtype=np.float32)[..., None] * (factors - 1).astype(np.float32)


def _shade(rng: np.random.Generator, low: float, high: float, hue: float) -> NDArray[np.float64]:
    return log_uniform(rng, low, high) * np.exp(rng.normal(0, hue, 3))


def _slope(rng: np.random.Generator) -> Float32Array:
    angle = rng.uniform(0, 2 * np.pi)
    return np.asarray(FACE_X * np.cos(angle) + FACE_Y * np.sin(angle), np.float32)


def face_noise(rng: np.random.Generator, across: int | np.integer) -> Float32Array:
    return smooth_noise(rng, FACE_PX, FACE_PX, int(across))
