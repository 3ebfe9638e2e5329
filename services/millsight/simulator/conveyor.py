"""Logs riding a belt past a fixed camera."""

from collections.abc import Collection, Iterator, Sequence

import cv2
import numpy as np

from millsight.simulator.clutter import BeltClutter, Clutter
from millsight.simulator.ends import Sprite, smooth_noise
from millsight.simulator.scenes import Scene
from millsight.vision.pictures import Picture


class Conveyor:
    """Log n is `sprites[n]`; repeat sprites for a long run. The belt starts and ends empty."""

    def __init__(
        self,
        sprites: Sequence[Sprite],
        size: tuple[int, int] = (960, 400),
        *,
        seed: int = 0,
        gap_range_px: tuple[float, float] = (0, 150),
        direction_deg: float = 0,
        clutter: Collection[Clutter] = (),
        surface: Picture | None = None,
        widest_px: float | None = None,
    ) -> None:
        """A gap of 0 makes logs touch. A direction of 0 runs rightwards, and 90 downwards.

        `surface` is a strip as high as the picture, which rides rightwards under any clutter.
        With `widest_px`, the bed is built for such logs, and is the same whatever it carries.
        """
        self.sprites = sprites
        self._random = np.random.default_rng(seed)
        self._middle = np.array(size) / 2
        angle = np.radians(direction_deg)
        self._along = np.array([np.cos(angle), np.sin(angle)])
        self._across = np.array([-np.sin(angle), np.cos(angle)])

        widths = np.array([sprite.truth.diameter_px(under_bark=False) for sprite in sprites])
        gaps = self._random.uniform(*gap_range_px, len(sprites))
        self._reach_px = float(np.abs(self._along) @ self._middle + 0.6 * widths.max())
        self.crossings_px = self._reach_px + np.cumsum(widths + gaps) - widths / 2
        """How far the belt has travelled when each log is in mid-picture."""
        self.length_px = float(self.crossings_px[-1] + self._reach_px)
        self._sideways_px = self._random.uniform(-0.08, 0.08, len(sprites)) * widths
        bed_random = np.random.default_rng(seed) if widest_px else self._random
        self._bed = self._draw_bed(bed_random, size, 0.68 * (widest_px or widths.max()))
        usual_px = float(np.median(widths))
        self._clutter = None
        if clutter or surface is not None:
            plain = np.median(self._bed, axis=(0, 1), keepdims=True)
            under = plain.repeat(size[1], axis=0) if surface is None else surface
            self._clutter = BeltClutter(clutter, under, size[0], usual_px, seed)

    def scene(self, travel_px: float) -> Scene:
        picture = self._clutter.behind(travel_px) if self._clutter else self._bed.copy()
        ends = [self.sprites[n].paste(picture, x, y, n) for n, x, y in self.places(travel_px)]
        if self._clutter:
            self._clutter.draw_in_front(picture, travel_px)
        return Scene.showing(picture, ends)

    def travel(self, speed_px: float, halt_chance: float = 0) -> Iterator[float]:
        """The belt's travel at each frame. At a halt it waits, and every other time backs up."""
        travel_px = 0.0
        while travel_px < self.length_px:
            speeds = [1.0]
            if self._random.random() < halt_chance:
                wait, back = self._random.integers(2, 20, 2)
                reverse = [-0.5, *[-1.0] * back, -0.5, 0] if self._random.random() < 0.5 else []
                speeds = [0.5, *[0.0] * wait, *reverse, 0.5]
            for speed in speeds:
                travel_px += speed * speed_px
                yield travel_px

    def places(self, travel_px: float) -> Iterator[tuple[int, float, float]]:
        """The number and centre of each log in or near the picture."""
        limits = travel_px - self._reach_px, travel_px + self._reach_px
        for number in range(*np.searchsorted(self.crossings_px, limits)):
            along = (travel_px - self.crossings_px[number]) * self._along
            x, y = self._middle + along + self._sideways_px[number] * self._across
            yield number, x, y

    def _draw_bed(
        self, random: np.random.Generator, size: tuple[int, int], half_width_px: float
    ) -> Picture:
        width, height = size
        light = 1 + 0.08 * smooth_noise(random, height, width, 120)
        light += 0.04 * smooth_noise(random, height, width, 3)
        bed = np.asarray(cv2.convertScaleAbs(light[..., None] * np.array([58, 54, 50], "f4")))
        for side in (-half_width_px, half_width_px):
            rail = self._middle + side * self._across
            start, end = ((rail + way * sum(size) * self._along).astype(int) for way in (-1, 1))
            cv2.line(bed, start.tolist(), end.tolist(), (120, 104, 84), 8, cv2.LINE_AA)
        return bed
