"""Finds the ring of bark beside a traced edge, which may be either of its sides.

The rays are lined up on the traced edge and their light is averaged into one profile. Bark shows in
it as a shelf: a second fall (or, before a pale background, a rise) parted from the first by a lull.
"""

import numpy as np

from millsight.detector.boxes import Float32Array
from millsight.detector.outlines.band import MIDDLE, STEPS
from millsight.detector.outlines.ovals import RAYS, f32, place_of_greatest
from millsight.detector.outlines.tracing import Trace
from millsight.vision.kernels import subroutine

# Of the radius. Heartwood begins further in than this.
THICKEST_BARK = 0.16
THINNEST_BARK_PX = 1.5
BLACK_LEVEL = 8.0
# Changes in the logarithm of the light, over two steps.
LEAST_OUTER_FALL = 0.05
LEAST_OUTER_RISE = 0.25
LEAST_INNER_FALL = 0.14
LEAST_LULL = 0.02
# Growth rings make falls inside an edge too, but the wood outside them is as light again.
LEAST_BARK_DARKNESS = 0.35
# Bark that shows no shelf still draws the fall out. A bare, sharp edge has FRINGE_SHARE of its fall
# left after SHARP_EDGE_PX; the gain on the excess is fitted to labelled piles and simulated bark.
FRINGE_SHARE = 0.4
SHARP_EDGE_PX = 0.5
FRINGE_GAIN = 2.2
WIDEST_FRINGE = 0.1


@subroutine
def line_up(trace: Trace, profile: Float32Array) -> None:
    """Fill in the logarithm of the light at each step, with the traced edge at MIDDLE.

    The mean is harmonic, so the dark gaps between logs decide it, and not the neighbours' faces.
    """
    light, rows = trace.band.light, trace.rows
    for step in range(STEPS):
        darkness = f32(0)
        for ray in range(RAYS):
            row = min(max(rows[ray] + step - MIDDLE, 0), STEPS - 1)
            darkness += f32(1) / (light[np.uint64(row * RAYS + ray)] + f32(BLACK_LEVEL))
        profile[step] = -np.log(darkness)


@subroutine
def find_bark(profile: Float32Array, step: float, radius_px: float) -> float:
    """The distance in radii to the bark's other side: negative if inwards, 0 if none shows."""
    reach = min(int(THICKEST_BARK / step) + 1, MIDDLE - 3)
    distances = int(THINNEST_BARK_PX / (step * radius_px)) + 1, reach
    inwards = _second_change(profile, -1, 1, LEAST_INNER_FALL, distances)
    if inwards:
        wood = profile[place_of_greatest(profile[: MIDDLE - round(inwards)])]
        if wood - profile[MIDDLE - round(inwards / 2)] > LEAST_BARK_DARKNESS:
            return -inwards * step
    outwards = _second_change(profile, 1, 1, LEAST_OUTER_FALL, distances)
    return step * (outwards or _second_change(profile, 1, -1, LEAST_OUTER_RISE, distances))


@subroutine
def _second_change(
    profile: Float32Array, way: int, sign: int, least: float, distances: tuple[int, int]
) -> float:
    """The steps from the edge to the steepest fall (sign 1) or rise (-1) beyond a lull, or 0."""
    nearest, reach = distances
    lull, steepest, found = np.inf, least, 0.0
    for distance in range(1, reach + 1):
        at = MIDDLE + way * distance
        before, here = sign * _fall(profile, at - way), sign * _fall(profile, at)
        after = sign * _fall(profile, at + way)
        lull = min(lull, here)
        if distance >= nearest and here > max(steepest, before, after, lull + LEAST_LULL):
            steepest, found = here, distance + (after - before) / (4 * here - 2 * (before + after))
    return found


@subroutine
def _fall(profile: Float32Array, at: int) -> float:
    return float(profile[at - 1] - profile[at + 1])


@subroutine
def find_fringe(profile: Float32Array, step: float, radius_px: float) -> float:
    """How far, in radii, bark too thin or dark to show as a ring reaches past the traced edge."""
    floor = profile[MIDDLE]
    for at in range(MIDDLE, STEPS):
        floor = min(floor, profile[at])
    level = floor + FRINGE_SHARE * (profile[MIDDLE] - floor)
    for at in range(MIDDLE, STEPS - 1):
        if profile[at] > level >= profile[at + 1]:
            steps = at - MIDDLE + float(profile[at] - level) / float(profile[at] - profile[at + 1])
            fringe = FRINGE_GAIN * (steps * step - SHARP_EDGE_PX / radius_px)
            return min(max(fringe, 0.0), WIDEST_FRINGE)
    return 0.0
