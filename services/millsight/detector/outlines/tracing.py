"""One pass around an end: unroll a band, rate its edges, follow the best path and fit an oval."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Float32Array
from millsight.detector.outlines.band import MIDDLE, SAMPLES, STEPS, PolarBand, new_band, unroll
from millsight.detector.outlines.edges import (
    MARGIN,
    compare_with_face,
    fall,
    rate_boundaries,
    rate_edges,
)
from millsight.detector.outlines.ovals import (
    RAYS,
    TERMS,
    Oval,
    f32,
    fit_waves,
    place_of_greatest,
)
from millsight.vision.kernels import subroutine
from millsight.vision.pictures import Picture

# An edge of this strength has half the greatest weight in the oval.
HALF_EVIDENCE = 0.8
# From this up, the contour follows an edge in full.
CLEAR_EVIDENCE = 0.4
LEAST_RADIUS = 0.2
MOST_SHIFT_STEPS = 1.5


class PassSettings(NamedTuple):
    step: float
    """Between samples on a ray, in radii."""
    pull: float
    """The cost of straying from the guide, for each radius squared."""
    stiffness: float
    """The cost of a jump from one ray to the next, for each radius squared."""
    wariness: float
    """Multiplies the costs of enclosing what is unlike the face."""


class Trace(NamedTuple):
    """What the last pass found on each ray, and its working memory."""

    rows: NDArray[np.int64]
    """The path through the band."""
    radii: Float32Array
    """The edge where it is clear, and the fitted oval elsewhere."""
    smooth: Float32Array
    """The fitted oval."""
    evidence: Float32Array
    """From 0 to 1: how clear the edge is."""
    band: PolarBand
    foreign: Float32Array
    strengths: Float32Array
    merits: Float32Array
    table: Float32Array
    system: Float32Array


def new_trace() -> Trace:
    radii, smooth, evidence = np.empty((3, RAYS), f32)
    foreign, strengths, merits = np.zeros((3, SAMPLES), f32)
    rows, system = np.empty(RAYS, np.int64), np.empty((TERMS, TERMS + 1), f32)
    band, table = new_band(), new_table()
    return Trace(rows, radii, smooth, evidence, band, foreign, strengths, merits, table, system)


@subroutine
def follow_edge(
    picture: Picture, oval: Oval, guide: Float32Array, settings: PassSettings, trace: Trace
) -> None:
    """Look for the boundary near the guide's radii, and leave it in `trace`."""
    rows, radii, smooth, evidence, band, foreign, strengths, merits, table, system = trace
    light, seen, step = band.light, band.seen, settings.step
    unroll(picture, oval, guide, step, band)
    rate_edges(band, foreign, compare_with_face(band, foreign), settings.wariness, strengths)
    rate_boundaries(seen, foreign, strengths, step, settings.pull, settings.wariness, merits)
    best_path(merits, settings.stiffness * step * step, table, rows)
    for ray in range(RAYS):
        row = rows[ray]
        radii[ray] = guide[ray] + (row - MIDDLE + _steepest(light, row, ray)) * step
        square = (strengths[row * RAYS + ray] * seen[(row + 1) * RAYS + ray]) ** 2
        evidence[ray] = square / (square + HALF_EVIDENCE**2)
    fit_waves(radii, evidence, smooth, system)
    for ray in range(RAYS):
        belief = min(evidence[ray] / CLEAR_EVIDENCE, 1)
        radii[ray] = max(smooth[ray] + belief * (radii[ray] - smooth[ray]), LEAST_RADIUS)


@subroutine
def _steepest(light: Float32Array, row: int, ray: int) -> float:
    """How many steps from this row the light changes fastest: the edge, to a fraction of a step."""
    if not MARGIN < row < STEPS - MARGIN - 1:
        return 0.0
    start = (row - MARGIN) * RAYS + ray
    inner, here, outer = fall(light, start - RAYS), fall(light, start), fall(light, start + RAYS)
    sign = 1.0 if here > 0 else -1.0
    slope, bend = sign * float(outer - inner) / 2, sign * float(2 * here - inner - outer)
    return slope / max(bend, abs(slope) / MOST_SHIFT_STEPS, 1e-3)


MOST_JUMP = 3
# Running on past both ends of the circle closes the path, at a fraction of the exact cost.
RUN_IN = 8
LAPPED_RAYS = RAYS + 2 * RUN_IN
WIDTH = STEPS + 2 * MOST_JUMP
JUMPS = (LAPPED_RAYS + 1) * WIDTH
"""Where the jumps begin in the table."""
BARRED = -1e6


def new_table() -> Float32Array:
    """For each ray of the lap, the best total that reaches each row; then the jumps that did."""
    return np.full(2 * JUMPS, BARRED, f32)


@subroutine
def best_path(
    merits: Float32Array, stiffness: float, table: Float32Array, rows: NDArray[np.int64]
) -> None:
    """The row on each ray. A jump between rays costs `stiffness` times its square."""
    cost = f32(stiffness)
    table[MOST_JUMP + MARGIN : MOST_JUMP + STEPS - MARGIN] = 0
    for lap in range(LAPPED_RAYS):
        ray, first = (lap + RAYS - RUN_IN) % RAYS, (lap + 1) * WIDTH + MOST_JUMP
        table[first : first + STEPS] = BARRED
        for row in range(MARGIN, STEPS - MARGIN):
            table[first + row] = merits[row * RAYS + ray]
    for lap in range(LAPPED_RAYS):
        for row in range(STEPS):
            before = lap * WIDTH + MOST_JUMP + row
            best, best_jump = f32(BARRED), f32(0)
            for jump in range(-MOST_JUMP, MOST_JUMP + 1):
                total = table[before + jump] - cost * f32(jump * jump)
                best_jump = f32(jump) if total > best else best_jump
                best = max(best, total)
            table[before + WIDTH] += best
            table[before + JUMPS] = best_jump

    row = place_of_greatest(table[LAPPED_RAYS * WIDTH : JUMPS]) - MOST_JUMP
    for lap in range(LAPPED_RAYS - 1, RUN_IN - 1, -1):
        row = min(max(row, MARGIN), STEPS - MARGIN - 1)
        rows[(lap - RUN_IN) % RAYS] = row
        row += int(table[JUMPS + lap * WIDTH + MOST_JUMP + row])
