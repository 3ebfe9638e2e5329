"""One pass around an end: unroll a band, rate its edges, follow the best path and fit an oval."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from millsight.detector.outlines.band import MIDDLE, SAMPLES, STEPS, Band, Pixels, new_band, unroll
from millsight.detector.outlines.edges import MARGIN, fall, rate_boundaries, rate_edges
from millsight.detector.outlines.ovals import TERMS, fit_waves
from millsight.detector.outlines.path import best_path, new_totals
from millsight.detector.outlines.rays import RAYS, Floats, Oval, kernel

# An edge of this strength is believed by half.
HALF_EVIDENCE = 0.25

f32 = np.float32


class Trace(NamedTuple):
    """What the last pass found on each ray, and its working memory."""

    rows: NDArray[np.int64]
    radii: Floats
    """The edge where it is clear and plausible, and the fitted oval elsewhere."""
    smooth: Floats
    """The fitted oval."""
    evidence: Floats
    """From 0 to 1: how clear the edge is."""
    trust: Floats
    """From 0 to 1: how well the edge agrees with the oval."""
    band: Band
    strengths: Floats
    merits: Floats
    totals: Floats
    system: Floats


def new_trace() -> Trace:
    radii, smooth, evidence, trust = np.empty((4, RAYS), f32)
    strengths, merits = np.zeros((2, SAMPLES), f32)
    rows, system = np.empty(RAYS, np.int64), np.empty((TERMS, TERMS + 1), f32)
    return Trace(
        rows, radii, smooth, evidence, trust, new_band(), strengths, merits, new_totals(), system
    )


@kernel
def follow_edge(
    pixels: Pixels,
    oval: Oval,
    guide: Floats,
    step: float,
    pull: float,
    stiffness: float,
    trace: Trace,
) -> None:
    """Look for the boundary near the guide. `pull` and `stiffness` weigh squared radii."""
    band, rows, radii, evidence = trace.band, trace.rows, trace.radii, trace.evidence
    unroll(pixels, oval, guide, step, band)
    rate_edges(band, trace.strengths)
    rate_boundaries(band, trace.strengths, step, pull, trace.merits)
    best_path(trace.merits, stiffness * step * step, trace.totals, rows)
    light, seen, strengths = band.light, band.seen, trace.strengths
    for ray in range(RAYS):
        row = rows[ray]
        radii[ray] = guide[ray] + (row - MIDDLE + _steepest(light, row, ray)) * step
        strength = (strengths[row * RAYS + ray] * seen[(row + 1) * RAYS + ray]) ** 2
        evidence[ray] = strength / (strength + f32(HALF_EVIDENCE) ** 2)
    trust, smooth = trace.trust, trace.smooth
    fit_waves(radii, evidence, trust, smooth, trace.system)
    for ray in range(RAYS):
        belief = min(f32(2) * evidence[ray], f32(1)) * trust[ray]
        radii[ray] = smooth[ray] + belief * (radii[ray] - smooth[ray])


@kernel
def _steepest(light: Floats, row: int, ray: int) -> float:
    """How many steps from this row the light changes fastest: the edge, to a fraction of a step."""
    if not MARGIN < row < STEPS - MARGIN - 1:
        return 0.0
    start = (row - MARGIN) * RAYS + ray
    inner, here, outer = fall(light, start - RAYS), fall(light, start), fall(light, start + RAYS)
    sign = 1.0 if here > 0 else -1.0
    slope, bend = sign * (outer - inner) / 2, sign * (2 * here - inner - outer)
    return float(slope / max(bend, abs(slope) / 1.5, 1e-3))
