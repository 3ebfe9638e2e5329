"""A stack of tapering logs on a truck, with its true volume."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from millsight.events.base import EndSeen
from millsight.simulator.ends import draw_end
from millsight.simulator.scenes import Scene
from millsight.simulator.stacks import stack_up

_BUTT_SHARE = {"top": 0.0, "butt": 1.0, "mixed": 0.5}


@dataclass(frozen=True)
class Bunk:
    """The logs of one stack. Diameters are under bark."""

    species: Sequence[str]
    tops_mm: NDArray[np.float64]
    butts_mm: NDArray[np.float64]
    butt_in_front: NDArray[np.bool_]
    length_m: float

    @property
    def volume_m3(self) -> float:
        """Each log is a frustum of a cone."""
        squares = self.tops_mm**2 + self.tops_mm * self.butts_mm + self.butts_mm**2
        return float(np.pi / 12 * squares.sum() * 1e-6 * self.length_m)

    def diameters_mm(self, *, back: bool = False) -> NDArray[np.float64]:
        """What a camera sees of each log, from the front or the back."""
        return np.where(self.butt_in_front != back, self.butts_mm, self.tops_mm)

    def draw(
        self, seed: int, mm_per_px: float, *, back: bool = False, marker_px: int | None = None
    ) -> Scene:
        random = np.random.default_rng(seed)
        sprites = [
            draw_end(random, diameter_mm / mm_per_px, species)
            for diameter_mm, species in zip(self.diameters_mm(back=back), self.species, strict=True)
        ]
        return stack_up(random, sprites, aspect=1.4, marker_px=marker_px)


def load_bunk(
    seed: int,
    species: Sequence[str],
    *,
    length_m: float = 4.0,
    top_range_mm: tuple[float, float] = (180, 360),
    end_seen: EndSeen = "mixed",
    taper_mm_per_m: float = 10.0,
) -> Bunk:
    """One log for each entry of `species`. Logs taper differently, about the given mean."""
    random = np.random.default_rng(seed)
    count = len(species)
    tops_mm = random.uniform(*top_range_mm, count)
    butts_mm = tops_mm + length_m * taper_mm_per_m * random.uniform(0.6, 1.4, count)
    return Bunk(species, tops_mm, butts_mm, random.random(count) < _BUTT_SHARE[end_seen], length_m)


def pan_across(scene: Scene, width: int, step_px: int) -> Iterator[Scene]:
    """Overlapping views from left to right, as a walk or a drive-past gives."""
    height, whole_width = scene.picture.shape[:2]
    last = max(whole_width - width, 0)
    for x in (*range(0, last, step_px), last):
        yield scene.window(x, 0, width, height)
