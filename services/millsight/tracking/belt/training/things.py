"""Log ends and scraps for training, far more varied than the simulator's."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from millsight.detector.boxes import Float32Array
from millsight.detector.training.faces import FACE_PX, make_face
from millsight.detector.training.scenes import log_uniform, smooth_noise
from millsight.simulator.ends import SPECIES, Sprite, draw_end
from millsight.vision.pictures import Picture

_BARK, _SAWDUST, _SNOW = (40, 62, 95), (120, 175, 212), (238, 234, 230)
_STEEL, _SKIN = (140, 140, 140), (125, 155, 205)


def make_end(rng: np.random.Generator, diameter_px: float, faces: Sequence[Picture]) -> Sprite:
    """`faces` are the insides of photographed ends."""
    if rng.random() < 0.15:
        return draw_end(rng, diameter_px, rng.choice(SPECIES), bark=rng.random() < 0.6)
    x, y = _grid(diameter_px)
    outward = _rounded_outline(rng, x, y)
    face, _ = make_face(rng, faces, cracked=rng.random() < 0.25)
    face **= min(rng.uniform(0.3, 1.3), 1)  # A fresh cut has fainter blemishes than a stack.
    if diameter_px < 0.6 * FACE_PX:
        face = np.asarray(cv2.GaussianBlur(face, (0, 0), 0.35 * FACE_PX / diameter_px), np.float32)
    reach = FACE_PX / 2 * outward / np.maximum(np.hypot(x, y), 1e-3) * rng.uniform(0.8, 1)
    across, down = ((FACE_PX - 1) / 2 + way * reach for way in (x, y))
    shades = cv2.remap(face, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    shades = shades * _rings_and_saw_marks(rng, x, y, outward, diameter_px)[..., None]
    # From weathered grey, through pale, to orange.
    warmth = np.array([-1, -0.36, 0]) * rng.triangular(-0.15, 0.35, 1.4) + rng.normal(0, 0.025, 3)
    colour = np.exp(warmth) * rng.triangular(75, 225, 250)
    return _sprite(shades * colour, (1 - outward) * diameter_px / 2)


def make_scrap(rng: np.random.Generator, diameter_px: float, photograph: Picture) -> Sprite:
    """Bark, sawdust, snow, a stone or a part of a machine. The photograph shows no logs."""
    x, y = _grid(diameter_px)
    side = len(x)
    paints = _BARK, _BARK, _SAWDUST, _SAWDUST, _SNOW, _STEEL, _SKIN, rng.uniform(20, 250, 3)
    colour = np.array(paints[rng.integers(len(paints))]) * rng.uniform(0.7, 1.15)
    colour *= np.exp(rng.normal(0, 0.06, 3))
    if rng.random() < 0.15:
        return _disc_with_parts(rng, np.hypot(x, y), colour)
    x, y = _turned(rng, x, y)
    y = y / (1 - 0.6 * rng.random() ** 2)
    outlines = _polygon, _lump, _lump, _rounded_outline, lambda _, x, y: np.hypot(x, y)
    outward = outlines[rng.integers(len(outlines))](rng, x, y)
    shades = _scrap_surface(rng, side, photograph)
    if rng.random() < 0.3:  # A dome, where a sawn end is flat.
        shades *= (1 - rng.uniform(0.1, 0.4) * outward**2 + rng.normal(0, 0.15) * x)[..., None]
    depth_px = (1 - outward) * diameter_px / 2
    if rng.random() < 0.15:  # Loose crumbs.
        depth_px += _noise(rng, side, rng.uniform(1, 3)) * diameter_px * rng.uniform(0.05, 0.2)
    if rng.random() < 0.45:  # A heap fades out.
        depth_px /= 1 + diameter_px * rng.uniform(0.03, 0.22)
    return _sprite(shades * colour, depth_px)


def _grid(diameter_px: float) -> tuple[Float32Array, Float32Array]:
    """In radii, from the middle."""
    side = int(1.4 * diameter_px)
    y, x = (np.indices((side, side), np.float32) - (side - 1) / 2) / np.float32(diameter_px / 2)
    return x, y


def _sprite(pixels: Float32Array, depth_px: Float32Array) -> Sprite:
    opacity = np.clip(depth_px + 0.5, 0, 1).astype(np.float32)
    opacity[[0, -1]] = opacity[:, [0, -1]] = 0
    mask = opacity >= opacity.max() / 2
    return replace(Sprite.from_cutout(pixels.clip(0, 255).astype(np.uint8), mask), opacity=opacity)


def _turned(
    rng: np.random.Generator, x: Float32Array, y: Float32Array
) -> tuple[Float32Array, Float32Array]:
    turned = (x + 1j * y) * complex(np.exp(2j * np.pi * rng.random()))
    return turned.real.astype(np.float32), turned.imag.astype(np.float32)


def _noise(rng: np.random.Generator, side: int, blob_px: float) -> Float32Array:
    return smooth_noise(rng, side, side, int(side / blob_px) + 2)


def _rounded_outline(rng: np.random.Generator, x: Float32Array, y: Float32Array) -> Float32Array:
    """1 on the outline. Butt ends have lobes and notches, and a harvester shaves flats."""
    angles, oddness = np.linspace(-np.pi, np.pi, 97), log_uniform(rng, 0.5, 3.5)
    lobes = np.arange(2, 14)[:, None]
    depths = rng.normal(0, 0.05 * oddness, lobes.shape) / lobes**1.5
    radii = 1 + (depths * np.cos(lobes * angles + rng.uniform(0, 7, lobes.shape))).sum(axis=0)
    for _ in range(rng.integers(1, 4) * (rng.random() < 0.25)):
        facing = np.maximum(np.cos(angles - rng.uniform(0, 7)), 0.01)
        radii = np.minimum(radii, rng.uniform(0.6, 0.95) / facing)
    if rng.random() < 0.15:
        away = np.abs(np.angle(np.exp(1j * (angles - rng.uniform(0, 7)))))
        radii *= 1 - rng.uniform(0.08, 0.3) * np.clip(2 - away / rng.uniform(0.05, 0.25), 0, 1)
    return np.asarray(np.hypot(x, y) / np.interp(np.arctan2(y, x), angles, radii), np.float32)


def _polygon(rng: np.random.Generator, x: Float32Array, y: Float32Array) -> Float32Array:
    count = rng.integers(4, 13)
    angles = (np.arange(count) + rng.uniform(0, 0.7, count)) * 2 * np.pi / count
    corners = rng.uniform(rng.uniform(0.4, 0.9), 1.2, count) * np.exp(1j * angles)
    rim = np.linspace(corners, np.roll(corners, -1), 8, endpoint=False).ravel()
    radii = np.interp(np.arctan2(y, x), np.angle(rim), np.abs(rim), period=2 * np.pi)
    return np.asarray(np.hypot(x, y) / radii, np.float32)


def _lump(rng: np.random.Generator, x: Float32Array, y: Float32Array) -> Float32Array:
    bumps = smooth_noise(rng, len(x), len(x), int(rng.integers(4, 12)))
    return np.asarray(np.hypot(x, y) + rng.uniform(0.05, 0.3) * bumps, np.float32)


def _rings_and_saw_marks(
    rng: np.random.Generator,
    x: Float32Array,
    y: Float32Array,
    outward: Float32Array,
    diameter_px: float,
) -> Float32Array:
    """Detail as fine as the pixels, which the detector's small faces lack."""
    pith_x, pith_y = rng.normal(0, 0.1, 2).tolist()
    age = np.hypot(x - pith_x, y - pith_y) * (1 - outward).clip(0) + outward**2
    shades = _noise(rng, len(x), rng.uniform(1, 2)) * rng.uniform(0, 0.22) ** 2
    for along, chance in ((age, 0.7), (_turned(rng, x, y)[0], 0.3)):
        if rng.random() < chance:
            levels = rng.standard_normal(int(diameter_px * rng.uniform(0.4, 1.5)))
            lines = np.interp(along, np.linspace(-1.2, 1.2, len(levels)), levels)
            shades += lines * log_uniform(rng, 0.015, 0.13)
    if rng.random() < 0.6:
        shades -= rng.uniform(0.1, 0.5) * np.exp(-((age / log_uniform(rng, 0.03, 0.2)) ** 4))
    for _ in range(rng.integers(1, 6) * (rng.random() < 0.15)):  # Knots.
        knot_x, knot_y = rng.uniform(-0.8, 0.8, 2).tolist()
        shades -= rng.uniform(0.2, 0.6) * (
            np.hypot(x - knot_x, y - knot_y) < rng.uniform(0.05, 0.2)
        )
    return np.asarray(np.exp(shades), np.float32)


def _scrap_surface(rng: np.random.Generator, side: int, photograph: Picture) -> Float32Array:
    kind = rng.random()
    if kind < 0.25:
        part = part_of(rng, photograph, side).astype(np.float32) + 10
        return np.asarray(part / part.mean(axis=(0, 1) if rng.random() < 0.7 else None), np.float32)
    if kind < 0.45:
        shades = np.zeros((side, side), np.float32)
    elif kind < 0.55:  # The furrows of bark.
        furrows = int(rng.integers(8, 30)), int(rng.integers(3, 7))
        shades = smooth_noise(rng, side, side, *furrows) * rng.uniform(0.1, 0.35)
    else:
        shades = _noise(rng, side, log_uniform(rng, 1, 7)) * log_uniform(rng, 0.04, 0.25)
    return np.repeat(np.exp(shades)[..., None], 3, axis=2)


def _disc_with_parts(
    rng: np.random.Generator, outward: Float32Array, colour: Float32Array
) -> Sprite:
    """A roller, a wheel, a bolt or a head: even paint, with a hub, spokes or spots."""
    side = len(outward)
    pixels, middle, radius = np.full((side, side, 3), colour, np.uint8), side // 2, side / 2.8
    dark = (colour * rng.uniform(0.1, 0.7)).tolist()
    if rng.random() < 0.5:
        pixels[outward > rng.uniform(0.5, 0.92)] = rng.uniform(15, 70)
    if rng.random() < 0.6:
        pixels[outward < rng.uniform(0.15, 0.6)] = rng.choice([dark, rng.uniform(20, 200, 3)])
    if rng.random() < 0.25:
        pixels[: int(side * rng.uniform(0.3, 0.5))] = rng.uniform(20, 250, 3)
    count, reach = rng.integers(9), radius * rng.uniform(0.3, 0.8)
    has_spokes, thickness = rng.random() < 0.4, int(radius * rng.uniform(0.05, 0.25)) + 1
    for angle in rng.uniform(0, 7) + np.linspace(0, 2 * np.pi, count, endpoint=False):
        tip = int(middle + reach * np.cos(angle)), int(middle + reach * np.sin(angle))
        cv2.line(pixels, (middle, middle) if has_spokes else tip, tip, dark, thickness, cv2.LINE_AA)
    return _sprite(pixels.astype(np.float32), (1 - outward) * radius)


def part_of(rng: np.random.Generator, photograph: Picture, side: int) -> Picture:
    height, width = photograph.shape[:2]
    taken = min(int(side * log_uniform(rng, 0.8, 3)), height, width)
    top, left = rng.integers((height - taken + 1, width - taken + 1))
    part = photograph[top : top + taken, left : left + taken]
    return np.asarray(cv2.resize(part, (side, side), interpolation=cv2.INTER_LINEAR), np.uint8)
