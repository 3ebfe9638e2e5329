"""Tells a camera fault from an empty scene, from a sparse sample of the picture."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from millsight.vision.kernels import inlined, kernel
from millsight.vision.pictures import Picture

Fault: TypeAlias = Literal["black", "blown out", "blurred", "covered", "frozen"]

GRID = 18
"""The picture is probed at GRID x GRID places, along a short row and a short column at each."""
PROBE_SAMPLES = 16
PROBE_SCALE_PX = 800
"""Larger pictures are probed in longer steps: blur counts in proportion to the picture."""

BLACK_LEVEL = 24
WHITE_LEVEL = 245
BLOWN_SHARE = 0.9
EDGE_CONTRAST = 14
DETAIL_CONTRAST = 28
"""Beyond what sensor noise gives."""
SHARP_STEP = 0.3
"""An edge is sharp when one step covers this share of its contrast."""
SMEARED_STEP = 0.19
"""Below this it is smeared, which is a fault even in one direction alone."""
BLOTCHES = 3.5
"""Grey levels. Light falls more evenly than this; a scene blurred past all edges does not."""
LEAST_EDGE_SHARE = 0.02
LEAST_SHARP_SHARE = 0.04
PLAIN_SHARE = 0.5
"""A scene with this share of featureless probes may be wholly featureless when it is empty."""
SAME_LEVELS = 7.0
"""Most of a plain scene stays within this of its usual colour."""
PATTERN_LEVELS = 1.5
"""Shading that varies by more than this is a pattern, by which a scene is known in any light."""
NOISE_LEVELS = 1.5
NOISY_SHARE = 0.4
"""Of the probes. The rest may lie on logs that move."""
BRIGHT_LEVELS = 45


@dataclass(frozen=True)
class Quality:
    colours: NDArray[np.float32]
    """(GRID, GRID, 3): the picture's blue, green and red at each probe."""
    plain_share: float
    """Of the probes, those that meet no detail."""
    is_blurred: bool
    """It shows something, and hardly any of it sharply."""

    @property
    def thumbnail(self) -> NDArray[np.float32]:
        """(GRID, GRID) grey levels."""
        return self.colours[..., 1]

    @property
    def is_featureless(self) -> bool:
        return self.plain_share > 1 - LEAST_EDGE_SHARE

    @property
    def has_bright_parts(self) -> bool:
        """Whether anything stands out as a log's end would, however blurred."""
        standing_out = np.abs(self.thumbnail - _median(self.thumbnail)) > BRIGHT_LEVELS
        return bool(np.count_nonzero(standing_out) > LEAST_EDGE_SHARE * GRID**2)

    @property
    def is_plain(self) -> bool:
        return self.plain_share >= PLAIN_SHARE

    def fault(self, *, shows_ends: bool, may_be_plain: bool) -> Fault | None:
        """An empty plain belt and a covered lens look alike: `may_be_plain` decides which it is."""
        if not shows_ends:
            if self.thumbnail.max() < BLACK_LEVEL:
                return "black"
            if np.count_nonzero(self.thumbnail > WHITE_LEVEL) > BLOWN_SHARE * GRID**2:
                return "blown out"
            if self.is_featureless and not may_be_plain:
                return "covered"
        return "blurred" if self.is_blurred else None

    def matches(self, background: NDArray[np.float32]) -> bool:
        """Whether this is the scene that has those colours, perhaps in another light."""
        return _is_same_scene(self.colours, background)

    def differs_by_noise(self, former: NDArray[np.float32]) -> bool:
        """Whether most of the picture has changed since the former colours, but only slightly."""
        return _differs_by_noise(self.colours, former)


@kernel
def learn_background(
    background: NDArray[np.float32],
    colours: NDArray[np.float32],
    size: tuple[int, int],
    ellipses: NDArray[np.float32],
    step: float,
) -> None:
    """Move the background towards these colours by at most `step`, wherever no end hides it."""
    for row in range(GRID):
        for column in range(GRID):
            x, y = size[0] * (column + 0.5) / GRID, size[1] * (row + 0.5) / GRID
            is_hidden = False
            for end in ellipses:
                is_hidden |= (x - end[0]) ** 2 + (y - end[1]) ** 2 < (0.6 * end[2]) ** 2
            for channel in range(0 if is_hidden else 3):
                change = colours[row, column, channel] - background[row, column, channel]
                background[row, column, channel] += min(max(change, -step), step)


@kernel
def _differs_by_noise(colours: NDArray[np.float32], former: NDArray[np.float32]) -> bool:
    slight = 0
    for row in range(GRID):
        for column in range(GRID):
            slight += 0 < abs(colours[row, column, 1] - former[row, column, 1]) < NOISE_LEVELS
    return slight > NOISY_SHARE * GRID**2


def _is_same_scene(colours: NDArray[np.float32], background: NDArray[np.float32]) -> bool:
    shades, usual_shades = colours[..., 1].ravel(), background[..., 1].ravel()
    shades, usual_shades = shades - _median(shades), usual_shades - _median(usual_shades)
    pattern, usual_pattern = _median(np.abs(shades)), _median(np.abs(usual_shades))
    if usual_pattern > PATTERN_LEVELS:
        if pattern < usual_pattern / 4:
            return False
        if np.count_nonzero(shades * usual_shades > 0) > 0.8 * GRID**2:
            return True
    return _median(np.abs(colours - background).max(axis=2)) < SAME_LEVELS + pattern


def _median(values: NDArray[np.float32]) -> float:
    """Several times as fast as numpy's, on so few values."""
    return float(np.sort(values, axis=None)[values.size // 2])


def assess(picture: Picture) -> Quality:
    colours, tally = _probe(picture)
    down, across = (_Edges(*counts) for counts in tally.tolist())
    probes, edges, sharp = 2 * GRID**2, down.all + across.all, down.sharp + across.sharp
    few = LEAST_EDGE_SHARE * probes
    if edges > few:
        is_blurred = sharp < LEAST_SHARP_SHARE * edges or any(
            way.all > 4 * few and way.unsmeared < 5 * LEAST_SHARP_SHARE * way.all
            for way in (down, across)
        )
    else:
        is_blurred = not sharp and float(np.abs(np.diff(colours[..., 1], 2)).mean()) > BLOTCHES
    return Quality(colours, 1 - (down.detailed + across.detailed) / probes, is_blurred)


class _Edges(NamedTuple):
    """Of the probes in one direction, how many meet an edge of each kind."""

    all: int
    detailed: int
    unsmeared: int
    sharp: int


@kernel
def _probe(picture: Picture) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    height, width = picture.shape[:2]
    step = max(1, round(max(height, width) / PROBE_SCALE_PX))
    reach, colours = PROBE_SAMPLES * step, picture.reshape(-1, 3)
    means, tally = np.zeros((GRID, GRID, 3), np.float32), np.zeros((2, 4), np.int64)
    for row in range(GRID):
        for column in range(GRID):
            top = max(height - reach, 0) * row // (GRID - 1)
            left = max(width - reach, 0) * column // (GRID - 1)
            for way, (along, aside) in enumerate(((step * width, step), (step, step * width))):
                level, contrast, steepest = _profile(colours, top * width + left, along, aside)
                means[row, column, 1] += level / 2
                # Blue and red differ from green smoothly, so a few pixels tell by how much.
                for sample in range(0, PROBE_SAMPLES, 8):
                    pixel = colours[min(top * width + left + sample * along, len(colours) - 1)]
                    for channel in (0, 2):
                        tint = np.float32(pixel[channel]) - np.float32(pixel[1])
                        means[row, column, channel] += level / 4 + tint / 4
                if contrast >= EDGE_CONTRAST:
                    tally[way, 0] += 1
                    tally[way, 1] += contrast >= DETAIL_CONTRAST
                    tally[way, 2] += steepest >= SMEARED_STEP * contrast
                    tally[way, 3] += steepest >= SHARP_STEP * contrast
    return means, tally


@inlined
def _profile(colours: Picture, first: int, along: int, aside: int) -> tuple[float, float, float]:
    """The mean, the range and the largest step of the green levels along one probe."""
    last = len(colours) - 1
    total = highest = steepest = previous = 0
    lowest = 2 * 255
    for sample in range(PROBE_SAMPLES):
        pixel = first + sample * along
        # Two pixels side by side: sensor noise must not pass for a sharp edge.
        here, beside = np.uint64(min(pixel, last)), np.uint64(min(pixel + aside, last))
        level = int(np.int64(colours[here, 1]) + np.int64(colours[beside, 1]))
        if sample:
            steepest = max(steepest, abs(level - previous))
        total, previous = total + level, level
        lowest, highest = min(lowest, level), max(highest, level)
    return total / (2 * PROBE_SAMPLES), (highest - lowest) / 2, steepest / 2
