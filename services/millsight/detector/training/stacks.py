"""Made-up stacks, bundles and belts, varied far beyond any one site.

They need not fool a person. They teach what stays the same when colour, bark, cracks, light,
background and viewpoint all change.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Float32Array, boxes_around
from millsight.detector.training.cylinders import NOTHING, Logs, cast_rays, paint_logs, settle
from millsight.detector.training.faces import cut_faces, make_face
from millsight.detector.training.scenes import TrainingScene, log_uniform, smooth_noise

BOX_MARGIN = 1.04
"""People draw boxes about this much larger than the end."""
_ANGLES = np.linspace(0, 2 * np.pi, 128, endpoint=False)
_DIRECTIONS = np.c_[np.cos(_ANGLES), np.sin(_ANGLES)]


@dataclass(frozen=True)
class Woodpile:
    """Faces to build stacks from: the first half sound, the second cracked."""

    faces: Float32Array
    wood_shares: Float32Array

    @classmethod
    def gather(
        cls, rng: np.random.Generator, photographs: Sequence[TrainingScene], count: int
    ) -> Self:
        cut = cut_faces(photographs)
        made = [make_face(rng, cut, i >= count // 2) for i in range(count)]
        faces, wood_shares = zip(*made, strict=True)
        return cls(np.stack(faces), np.array(wood_shares, np.float32))

    def stack(
        self,
        rng: np.random.Generator,
        background: Float32Array,
        *,
        large: bool = False,
        aslant: bool = False,
    ) -> TrainingScene:
        """Logs piled against each other, filling the picture or standing in a heap."""
        side = len(background)
        radius = side * (log_uniform(rng, 0.07, 0.16) if large else log_uniform(rng, 0.035, 0.085))
        count = int(0.33 * (side / radius) ** 2)
        radii = radius * np.exp(rng.normal(0, rng.uniform(0.05, 0.35), count).clip(-0.7, 0.7))
        tries = rng.uniform(-radius, side + radius, (count, rng.integers(12, 80)))
        spacing = radii * rng.uniform(0.92, 1.06)
        centres = settle(spacing.astype(np.float32), tries.astype(np.float32), side + radius)
        middle, reach = rng.uniform(0.4, 0.6, 2) * side, rng.uniform(0.3, 0.8, 2) * side
        kept = (((centres - middle) / reach) ** 2).sum(axis=1) < 1
        kept[np.linalg.norm(centres - middle, axis=1).argmin()] = True
        return self._draw(rng, background, centres[kept], radii[kept], stacked=True, aslant=aslant)

    def scatter(self, rng: np.random.Generator, background: Float32Array) -> TrainingScene:
        """Logs that lie apart or just touch, as on a conveyor."""
        side = len(background)
        radii = side * log_uniform(rng, 0.05, 0.09) * np.exp(rng.normal(0, 0.25, 24))
        centres = rng.uniform(0, side, (len(radii), 2))
        gaps = np.linalg.norm(centres[:, None] - centres, axis=2) / (radii[:, None] + radii)
        kept = ~np.tril(gaps < 0.97, -1).any(axis=1)
        return self._draw(rng, background, centres[kept], radii[kept], stacked=False)

    def single(
        self, rng: np.random.Generator, background: Float32Array, share: float = 0.6
    ) -> TrainingScene:
        """One log, whose end spans this share of the picture."""
        side = len(background)
        centre, radius = np.full((1, 2), side / 2), np.array([share * side / 2])
        return self._draw(rng, background, centre, radius, stacked=False)

    def _draw(
        self,
        rng: np.random.Generator,
        background: Float32Array,
        centres: NDArray[np.floating],
        radii: NDArray[np.floating],
        stacked: bool,
        aslant: bool = False,
    ) -> TrainingScene:
        side, count, radius = len(background), len(radii), float(np.median(radii))
        distance = side * log_uniform(rng, 0.7, 3)
        eye = side / 2 + rng.normal(0, rng.uniform(0.05, 0.4) * distance, 2) * (1.5, 0.8)
        if aslant:
            eye[0] = side / 2 + rng.choice([-1, 1]) * rng.uniform(0.5, 1.6) * distance
        depths = rng.normal(0, radius * log_uniform(rng, 0.15, 2.2), count) * (count > 1)
        nearness = distance / (distance + depths.clip(-0.3 * distance))
        wood = _wood_colour(rng)
        if not stacked:  # Over a belt the lamps may be of any colour.
            wood *= np.exp(rng.normal(0, 0.15, 3) * (rng.random() < 0.3))
        variety = rng.normal(0, rng.uniform(0.03, 0.3), (count, 1))
        colours = wood * np.exp(variety + rng.normal(0, rng.uniform(0, 0.05), (count, 3)))
        peeled = rng.random() < 0.4
        sides = colours * log_uniform(rng, 0.7, 1.6) if peeled else _wood_colour(rng)
        sides *= 1 if peeled else rng.uniform(0.4, 1)
        half, cracked = len(self.faces) // 2, rng.random(count) < rng.uniform(-0.4, 1.3)
        flat = not stacked and rng.random() < 0.5
        logs = Logs(
            centres=_floats(eye + (centres - eye) * nearness[:, None]),
            radii=_floats(radii * nearness),
            outlines=_floats(_outlines(rng, count, misshapen=0.08 if stacked else 0.17)),
            depths=_floats(depths),
            lengths=np.full(count, 0 if flat else 30 * radius, np.float32),
            vanishing_points=_floats(
                eye + rng.normal(0, rng.uniform(0, 0.08) * distance, (count, 2))
            ),
            turns=_floats(rng.uniform(0, 2 * np.pi, count)),
            faces=rng.integers(half, size=count) + half * cracked,
            face_colours=_floats(colours),
            side_colours=_floats(sides * np.exp(rng.normal(0, 0.15, (count, 1)))),
        )
        depth = np.full((side, side), NOTHING, np.float32)
        owner, around = np.full(depth.shape, count, np.int32), np.zeros_like(depth)
        cast_rays(logs, distance, depth, owner, around)
        picture, light_angle = background.copy(), rng.uniform(0, 2 * np.pi)
        bark = _bark(rng, peeled) * _mottle(background) ** rng.uniform(-0.5, 0.8)
        paint_logs(logs, depth, owner, around, self.faces, bark, light_angle, picture)
        on_face = (owner >= 0) & (owner < count)
        light = (
            _daylight(rng, depth, on_face, radius, light_angle) if stacked else np.ones_like(depth)
        )
        picture *= light[..., None]
        if stacked and rng.random() < 0.12:
            _lay_snow(rng, picture, on_face, radius)
        rims = logs.radii[:, None, None] * logs.outlines[..., None] * _DIRECTIONS
        low, high = rims.min(axis=1), rims.max(axis=1)
        boxes = boxes_around(logs.centres + (low + high) / 2, (high - low) * BOX_MARGIN)
        areas = np.pi * logs.radii**2 * (logs.outlines**2).mean(axis=1)
        seen = np.bincount(owner[on_face], minlength=count) / areas
        lit = np.bincount(owner[on_face], light[on_face], count) / areas
        clear = (seen > 0.58) & (lit > 0.25)
        ends, ignored = boxes[clear], boxes[~clear & (seen > 0.3)]
        wood = logs.centres[:, None] + rims * self.wood_shares[logs.faces, None, None]
        drawn = np.asarray(cv2.convertScaleAbs(picture), np.uint8)
        return TrainingScene(drawn, ends, ignored, exact=True, outlines=_floats(wood[clear, ::2]))


def _floats(array: NDArray[np.floating]) -> Float32Array:
    return np.ascontiguousarray(array, np.float32)


def _wood_colour(rng: np.random.Generator) -> NDArray[np.float64]:
    """From weathered grey through straw to red-brown, dark or pale."""
    warmth = rng.uniform(-0.1, 0.8)
    hue = np.exp([-warmth, -warmth * rng.uniform(0.2, 0.7) + rng.normal(0, 0.03), 0])
    return np.asarray(rng.uniform(70, 235) * hue)


def _outlines(rng: np.random.Generator, count: int, misshapen: float) -> NDArray[np.float64]:
    waves = np.arange(2, 20)
    strengths = log_uniform(rng, 0.015, 0.1) * np.exp(rng.normal(0, 0.5, (count, 1))) / waves**1.3
    phases = rng.uniform(0, 2 * np.pi, (count, len(waves), 1))
    amplitudes = 1.6 * strengths * rng.standard_normal((count, len(waves)))
    ripples = amplitudes[..., None] * np.cos(waves[:, None] * _ANGLES + phases)
    outlines = 1 + ripples.sum(axis=1).clip(-0.3, 0.3)
    for _ in range(3):  # Flats, where a butt was trimmed or bark has come away.
        facing = np.cos(_ANGLES - rng.uniform(0, 2 * np.pi, (count, 1))).clip(1e-3)
        flat = np.minimum(outlines, rng.uniform(0.62, 0.95, (count, 1)) / facing)
        outlines = np.where(rng.random((count, 1)) < misshapen, flat, outlines)
    return np.asarray(outlines)


def _bark(rng: np.random.Generator, peeled: bool) -> Float32Array:
    """Shading along (rows) and around (columns) a log: streaks, and scales or knots."""
    streaks = smooth_noise(rng, 128, 256, int(rng.integers(20, 90)), int(rng.integers(3, 16)))
    scales = smooth_noise(rng, 128, 256, int(rng.integers(10, 70)))
    roughness = rng.uniform(0, 0.12) if peeled else rng.uniform(0.1, 0.4)
    return np.asarray(np.exp(streaks * rng.uniform(0.04, 0.22) + scales * roughness))


def _mottle(background: Float32Array) -> Float32Array:
    """Shading for bark from a photograph's texture, which is richer than any noise."""
    grey = cv2.resize(background.mean(axis=2), (128, 256), interpolation=cv2.INTER_AREA).clip(0) + 8
    return np.asarray(grey / cv2.blur(grey, (21, 21)), np.float32)


def _lay_snow(
    rng: np.random.Generator, picture: Float32Array, on_face: NDArray[np.bool_], radius: float
) -> None:
    """Caps on the logs, and drifts around them."""
    side = len(picture)
    above = np.roll(on_face, -round(radius * rng.uniform(0.2, 0.8)), axis=0)
    drifts = smooth_noise(rng, side, side, int(rng.integers(4, 24)))
    cover = np.clip((drifts + 1.5 * above - rng.uniform(0, 1.2)) * 6, 0, 1) * ~on_face
    white = rng.uniform(190, 255) * np.array([1, rng.uniform(0.9, 1), rng.uniform(0.85, 1)])
    picture += cover[..., None] * ((1 + 0.05 * drifts[..., None]) * white - picture)


def _daylight(
    rng: np.random.Generator,
    depth: Float32Array,
    on_face: NDArray[np.bool_],
    radius: float,
    light_angle: float,
) -> Float32Array:
    """How much light reaches each pixel: little between logs, and less in their shadows."""
    reach = 2 * int(1.3 * radius) + 1
    enclosed = np.clip(cv2.blur(on_face.astype(np.float32), (reach, reach)) * 3.2 - 0.9, 0, 1)
    near = np.minimum(depth, 12 * radius)
    sunk = np.maximum(near - np.median(depth[on_face]), 0)
    fading = np.exp(sunk / -(radius * log_uniform(rng, 1.5, 9)))
    light = 1 - enclosed * (1 - fading * (depth < NOTHING)) * rng.uniform(0.75, 1)
    if rng.random() < 0.4:
        shadow = np.zeros(depth.shape, np.uint8)
        for step in np.array([0.3, 0.7, 1.3]) * radius:
            shift = (-round(step * np.sin(light_angle)), -round(step * np.cos(light_angle)))
            shadow |= np.roll(near, shift, (0, 1)) < near - float(1.5 * step)
        light *= 1 - cv2.blur(shadow.astype(np.float32), (3, 3)) * rng.uniform(0.2, 0.6)
    return np.asarray(light, np.float32)
