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
from millsight.detector.training.bark import draw_bark
from millsight.detector.training.cylinders import NOTHING, Logs, paint_logs, rasterise
from millsight.detector.training.faces import cut_faces, make_face
from millsight.detector.training.layouts import Layout
from millsight.detector.training.scenes import TrainingScene, log_uniform, smooth_noise

BOX_MARGIN = 1.04
"""People draw boxes about this much larger than the end."""
_ANGLES = np.linspace(0, 2 * np.pi, 40, endpoint=False)
_DIRECTIONS = np.c_[np.cos(_ANGLES), np.sin(_ANGLES), 0 * _ANGLES]
_FACES_A_BARK = 15
_NARROWEST_END = 0.22
"""Its width over its height. One that is seen still more aslant need not be found."""


@dataclass(frozen=True)
class Woodpile:
    """What to build stacks from. Of the faces, the second half is cracked; of the sides, peeled."""

    faces: Float32Array
    wood_shares: Float32Array
    sides: list[Float32Array]

    @classmethod
    def gather(
        cls, rng: np.random.Generator, photographs: Sequence[TrainingScene], count: int
    ) -> Self:
        cut = cut_faces(photographs)
        made = [make_face(rng, cut, i >= count // 2) for i in range(count)]
        faces, wood_shares = zip(*made, strict=True)
        half = 1 + count // _FACES_A_BARK // 2
        sides = [draw_bark(rng, peeled=i >= half) for i in range(2 * half)]
        return cls(np.stack(faces), np.array(wood_shares, np.float32), sides)

    def draw(
        self, rng: np.random.Generator, background: Float32Array, layout: Layout
    ) -> TrainingScene:
        count, radius = len(layout.radii), float(np.median(layout.radii))
        peeled = rng.random() < 0.35
        logs = self._logs(rng, layout, peeled)
        owner = np.full(background.shape[:2], count, np.int32)
        surface, depth = np.zeros_like(background), np.full(owner.shape, NOTHING, np.float32)
        rasterise(logs, owner, surface)
        on_face = (owner >= 0) & (owner < count)
        picture, light_angle = background.copy(), rng.normal(1.5 * np.pi, 1.2)
        bark = self._bark(rng, background, radius, peeled)
        paint_logs(logs, owner, surface, self.faces, bark, light_angle, picture, depth)
        light = np.ones_like(depth)
        if layout.gloom and on_face.any():
            light = _daylight(rng, depth, on_face, radius, light_angle, layout.gloom)
            picture *= light[..., None]
            if rng.random() < 0.1:
                _lay_snow(rng, picture, on_face, radius)

        rims, centres = logs.rims[..., :2], logs.centres[:, None, :2]
        low, high = rims.min(axis=1), rims.max(axis=1)
        boxes = boxes_around((low + high) / 2, (high - low) * BOX_MARGIN)
        areas = np.array([cv2.contourArea(rim) for rim in np.ascontiguousarray(rims)]) + 1
        seen = np.bincount(owner[on_face], minlength=count) / areas
        lit = np.bincount(owner[on_face], light[on_face], count) / areas
        wide = areas > _NARROWEST_END * np.pi / 4 * (high - low).max(axis=1) ** 2
        clear = (seen > 0.52) & (lit > 0.22) & wide
        ends, ignored = boxes[clear], boxes[~clear & (seen > 0.25)]
        wood = centres + (rims - centres) * self.wood_shares[logs.faces, None, None]
        drawn = np.asarray(cv2.convertScaleAbs(picture), np.uint8)
        return TrainingScene(drawn, ends, ignored, exact=True, outlines=_floats(wood[clear]))

    def _logs(self, rng: np.random.Generator, layout: Layout, peeled: bool) -> Logs:
        count, radii = len(layout.radii), layout.radii[:, None, None]
        spokes = radii * _outlines(rng, count, layout.misshapen)[..., None] * _DIRECTIONS
        # A saw seldom cuts quite square.
        spokes[..., 2] = (spokes[..., :2] * rng.normal(0, layout.splay, (count, 1, 2))).sum(axis=2)
        axes = np.c_[rng.normal(0, layout.splay, (count, 2)), np.ones(count)]
        rims = layout.centres[:, None] + spokes
        lengths = layout.length * rng.uniform(0.85, 1.15, (count, 1, 1))

        wood = _wood_colour(rng)
        if not layout.gloom:  # Over a belt the lamps may be of any colour.
            wood *= np.exp(rng.normal(0, 0.15, 3) * (rng.random() < 0.3))
        variety = rng.normal(0, rng.uniform(0.03, 0.3), (count, 1))
        colours = wood * np.exp(variety + rng.normal(0, rng.uniform(0, 0.05), (count, 3)))
        if peeled and rng.random() < 0.6:
            sides = colours * log_uniform(rng, 0.7, 1.6)
        else:
            sides = _wood_colour(rng, warmest=0.7) * rng.uniform(0.4 + 0.5 * peeled, 1.1)
        half, cracked = len(self.faces) // 2, rng.random(count) < rng.uniform(-0.6, 1.3)
        faces = rng.integers(half, size=count) + half * cracked
        if rng.random() < 0.3:  # The logs of one stand are much alike.
            faces = rng.choice(faces[:3], count)
        return Logs(
            centres=layout.camera.project(layout.centres),
            rims=layout.camera.project(rims),
            far_rims=layout.camera.project(rims + lengths * axes[:, None]),
            radii=_floats(layout.radii),
            depths=_floats(layout.centres[:, 2]),
            lengths=_floats((lengths / radii).ravel()),
            turns=_floats(rng.uniform(0, 2 * np.pi, count)),
            faces=faces,
            face_colours=_floats(colours),
            side_colours=_floats(sides * np.exp(rng.normal(0, 0.15, (count, 1)))),
        )

    def _bark(
        self, rng: np.random.Generator, background: Float32Array, radius: float, peeled: bool
    ) -> Float32Array:
        """At the logs' size, and mottled by a photograph's texture, which is richer than noise."""
        half, around_px = len(self.sides) // 2, min(round(2 * np.pi * radius), 256)
        size = around_px, 3 * around_px // 2
        bark = self.sides[rng.integers(half) + half * peeled]
        grey = cv2.resize(background[..., 1], size).clip(0) + 8
        mottle = (grey / cv2.blur(grey, (21, 21))) ** rng.uniform(-0.4, 0.8 - 0.5 * peeled)
        return _floats(cv2.resize(bark, size, interpolation=cv2.INTER_AREA) * mottle[..., None])


def _floats(array: NDArray[np.floating]) -> Float32Array:
    return np.ascontiguousarray(array, np.float32)


def _wood_colour(rng: np.random.Generator, warmest: float = 1.1) -> NDArray[np.float64]:
    """From weathered grey through straw to red-brown, dark or pale."""
    warmth = rng.triangular(-0.15, 0.4 * warmest, warmest)
    hue = np.exp([-warmth, -warmth * rng.uniform(0.2, 0.7) + rng.normal(0, 0.03), 0])
    return np.asarray(rng.triangular(60, 200, 250) * hue)


def _outlines(rng: np.random.Generator, count: int, misshapen: float) -> NDArray[np.float64]:
    if not misshapen:
        return np.ones((count, len(_ANGLES)))
    waves = np.arange(2, 16)
    strengths = log_uniform(rng, 0.015, 0.1 + misshapen / 2) * np.exp(
        rng.normal(0, 0.5, (count, 1))
    )
    phases = rng.uniform(0, 2 * np.pi, (count, len(waves), 1))
    amplitudes = 1.6 * strengths / waves**1.4 * rng.standard_normal((count, len(waves)))
    ripples = amplitudes[..., None] * np.cos(waves[:, None] * _ANGLES + phases)
    outlines = 1 + ripples.sum(axis=1).clip(-0.3, 0.3)
    for _ in range(3):  # Flats, where a butt was trimmed or bark has come away.
        facing = np.cos(_ANGLES - rng.uniform(0, 2 * np.pi, (count, 1))).clip(1e-3)
        flat = np.minimum(outlines, rng.uniform(0.62, 0.95, (count, 1)) / facing)
        outlines = np.where(rng.random((count, 1)) < misshapen, flat, outlines)
    return np.asarray(outlines)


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
    gloom: float,
) -> Float32Array:
    """How much light reaches each pixel: little between logs, and less in their shadows."""
    reach = 2 * int(1.3 * radius) + 1
    enclosed = np.clip(cv2.blur(on_face.astype(np.float32), (reach, reach)) * 3.2 - 0.9, 0, 1)
    near = np.minimum(depth, 12 * radius)
    sunk = np.maximum(near - np.median(depth[on_face]), 0)
    fading = np.exp(sunk / -(radius * log_uniform(rng, 1.5, 9)))
    light = 1 - enclosed * (1 - fading * (depth < NOTHING)) * gloom
    if rng.random() < 0.4:
        shadow = np.zeros(depth.shape, np.uint8)
        for step in np.array([0.3, 0.7, 1.3]) * radius:
            shift = (-round(step * np.sin(light_angle)), -round(step * np.cos(light_angle)))
            shadow |= np.roll(near, shift, (0, 1)) < near - float(1.5 * step)
        light *= 1 - cv2.blur(shadow.astype(np.float32), (3, 3)) * rng.uniform(0.2, 0.6)
    return np.asarray(light, np.float32)
