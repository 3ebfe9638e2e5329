"""What a conveyor camera sees besides logs: the belt's surface, what lies on it, and passers-by."""

from collections.abc import Collection
from typing import Literal, TypeAlias

import cv2
import numpy as np

from millsight.simulator.ends import smooth_noise
from millsight.vision.pictures import Picture

Clutter: TypeAlias = Literal[
    "grain", "chains", "cleats", "bark", "snow", "sawdust", "person", "wheel"
]

STRIP_LOGS = 120
"""The belt's surface comes round again after this many diameters."""
_HEAPS = {"bark": (38, 62, 96), "snow": (238, 234, 230), "sawdust": (120, 175, 212)}


class BeltClutter:
    """Sizes go by the usual log's diameter. It is drawn for a belt that runs rightwards."""

    def __init__(
        self,
        kinds: Collection[Clutter],
        surface: Picture,
        width: int,
        diameter_px: float,
        seed: int,
    ) -> None:
        """The surface is as high as the picture, and is repeated along the belt."""
        self._kinds, self._log_px, self._seed = kinds, diameter_px, seed
        self._random = np.random.default_rng(seed)
        self._height, self._width = len(surface), width
        columns = np.arange(int(STRIP_LOGS * diameter_px) + width)
        self._strip = surface.take(columns % surface.shape[1], axis=1).astype(np.float32)
        if "grain" in kinds:
            self._draw_grain()
        for kind, colour in _HEAPS.items():
            if kind in kinds:
                self._scatter(colour, is_ragged=kind == "bark")
        self._surface = np.clip(self._strip, 0, 255).astype(np.uint8)
        del self._strip
        if "chains" in kinds:
            self._draw_chains()
        if "cleats" in kinds:
            self._draw_cleats()

    def behind(self, travel_px: float) -> Picture:
        """The surface, and a wheel that rolls by beyond the logs."""
        columns = np.arange(self._width) - round(travel_px)
        picture = np.take(self._surface, columns, axis=1, mode="wrap")
        if "wheel" in self._kinds:
            self._draw_wheel(picture, *self._passer(travel_px, 1))
        return picture

    def draw_in_front(self, picture: Picture, travel_px: float) -> None:
        if "person" in self._kinds:
            self._draw_person(picture, *self._passer(travel_px, 2))
        if "snow" in self._kinds:
            flakes = np.random.default_rng(self._seed).random((40, 3))
            for across, down, size in flakes:
                x = (across * self._width + 0.2 * size * travel_px) % self._width
                y = (down * self._height + (0.4 + size) * travel_px) % self._height
                _disc(picture, x, y, 1 + 0.04 * self._log_px * size**2, _HEAPS["snow"])

    def _draw_grain(self) -> None:
        height, length = self._strip.shape[:2]
        # Its coarseness and its depth change along the belt, so that one run meets them all.
        for start in range(0, length, 1000):
            part = self._strip[:, start : start + 1000]
            blob_px, depth = self._random.uniform((3, 4), (14, 18))
            part += depth * smooth_noise(self._random, height, part.shape[1], blob_px)[..., None]

    def _scatter(self, colour: tuple[int, int, int], *, is_ragged: bool) -> None:
        height, length = self._strip.shape[:2]
        for _ in range(2 * STRIP_LOGS):
            side = max(int(self._log_px * self._random.uniform(0.12, 0.6)), 4)
            across = int(side * self._random.uniform(1, 2.5))
            top, left = self._random.integers((height - side, length - across))
            y, x = np.ogrid[-1 : 1 : side * 1j, -1 : 1 : across * 1j]
            outward = np.hypot(x, y) + 0.22 * smooth_noise(self._random, side, across, side / 2.5)
            opacity = np.clip((0.7 - outward) * (20 if is_ragged else 5), 0, 1)[..., None]
            light = 1 + 0.1 * smooth_noise(self._random, side, across, 2)
            shade = light[..., None] * np.array(colour) * self._random.uniform(0.7, 1.1)
            part = self._strip[top : top + side, left : left + across]
            part += opacity * (shade - part)

    def _draw_chains(self) -> None:
        link_px = 0.3 * self._log_px
        for y in (self._height / 2 + side * 0.72 * self._log_px for side in (-1, 1)):
            for x in np.arange(0, self._surface.shape[1], link_px).tolist():
                ends = (int(x), int(y)), (int(x + link_px), int(y))
                cv2.line(self._surface, *ends, (70, 78, 92), int(link_px / 3), cv2.LINE_AA)
                _disc(self._surface, x, y, 0.36 * link_px, (96, 118, 140))
                _disc(self._surface, x, y, 0.14 * link_px, (170, 172, 175))

    def _draw_cleats(self) -> None:
        size, foot = self._log_px, self._height / 2 + 0.7 * self._log_px
        for x in np.arange(size, self._surface.shape[1], 1.7 * size).tolist():
            corners = np.array([(-0.2, 0), (-0.12, -0.5), (0.12, -0.5), (0.2, 0)]) * size
            outline = (corners + np.array((x, foot))).astype(np.int32)
            cv2.fillPoly(self._surface, [outline], (88, 120, 150), cv2.LINE_AA)
            _disc(self._surface, x, foot - 0.3 * size, 0.07 * size, (150, 155, 160))

    def _passer(self, travel_px: float, number: int) -> tuple[float, np.random.Generator]:
        """Where one is, who comes by every few logs at a pace of their own, and their chances."""
        turn, share = divmod(travel_px / (self._width + 8 * self._log_px) + number / 3, 1)
        random = np.random.default_rng([self._seed, number, abs(int(turn))])
        pace = random.uniform(0.7, 2) * random.choice((-1, 1))
        return self._width / 2 + pace * (share - 0.5) * (self._width + 8 * self._log_px), random

    def _draw_wheel(self, picture: Picture, x: float, random: np.random.Generator) -> None:
        radius = self._log_px * random.uniform(0.35, 0.8)
        y = self._height * random.uniform(0.25, 0.75)
        rims = (40, 170, 215), (165, 165, 165), (50, 60, 160), (215, 215, 215)
        rim = rims[random.integers(len(rims))]
        _disc(picture, x, y, radius, (28, 28, 30))
        _disc(picture, x, y, 0.58 * radius, rim)
        _disc(picture, x, y, 0.16 * radius, (60, 60, 64))
        for angle in x / radius + np.linspace(0, 2 * np.pi, 8, endpoint=False):
            bolt_x, bolt_y = x + 0.36 * radius * np.cos(angle), y + 0.36 * radius * np.sin(angle)
            _disc(picture, bolt_x, bolt_y, 0.04 * radius, (45, 45, 48))

    def _draw_person(self, picture: Picture, x: float, random: np.random.Generator) -> None:
        head = self._log_px * random.uniform(0.22, 0.36)
        y = self._height * random.uniform(0.15, 0.5) + 0.1 * head * np.sin(x / head)
        skin = tuple((np.array((135, 165, 215)) * random.uniform(0.5, 1.05)).tolist())
        body = (int(x), int(y + 5 * head)), (int(1.7 * head), int(4.2 * head))
        cv2.ellipse(picture, *body, 0, 0, 360, (30, 120, 235), cv2.FILLED, cv2.LINE_AA)
        _disc(picture, x, y, head, skin)
        for side in (-1, 1):
            _disc(picture, x + 0.35 * side * head, y, 0.09 * head, (40, 40, 50))
        hat = (40, 200, 235) if random.random() < 0.5 else (30, 40, 60)
        crown = (int(x), int(y - 0.3 * head)), (int(1.05 * head), int(0.85 * head))
        cv2.ellipse(picture, *crown, 0, 180, 360, hat, cv2.FILLED, cv2.LINE_AA)


def _disc(picture: Picture, x: float, y: float, radius: float, colour: tuple[float, ...]) -> None:
    cv2.circle(picture, (round(x), round(y)), round(radius), colour, cv2.FILLED, cv2.LINE_AA)
