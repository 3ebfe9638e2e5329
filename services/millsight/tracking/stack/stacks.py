"""The shape of what a view holds: its separate stacks, and the gross area of each."""

from collections.abc import Sequence

import numpy as np

from millsight.vision.reidentification.assignment import Indices
from millsight.vision.reidentification.descriptors import Float32Array
from millsight.vision.reidentification.geometry import X, Y

STACK_GAP = 1.5
"""In usual diameters. A clear gap of this width, from top to bottom, parts two stacks."""
LEAST_STACK_LOGS = 5
COLUMNS_A_DIAMETER = 8


def split_stacks(outlines: Float32Array) -> list[Indices]:
    """The rows of each stack, from left to right."""
    order = np.argsort(outlines[:, X], kind="stable")
    across, radii = outlines[order, X], outlines[order, 2] / 2
    reached = np.maximum.accumulate(across + radii)[:-1]
    resumed = np.minimum.accumulate((across - radii)[::-1])[::-1][1:]
    cuts = [0]
    for cut in np.flatnonzero(resumed - reached > STACK_GAP * 2 * np.median(radii)) + 1:
        if min(cut - cuts[-1], len(order) - cut) >= LEAST_STACK_LOGS:
            cuts.append(int(cut))
    return np.split(order, cuts[1:])


def gross_area_m2(outlines: Float32Array, diameters_mm: Sequence[float | None]) -> float | None:
    """Length times mean height, measured from the lowest end to the highest in narrow columns.

    The ends themselves give the scale, so it holds for a mosaic whose scale drifts.
    """
    if not all(diameters_mm):
        return None
    diameters = np.sqrt(outlines[:, 2] * outlines[:, 3])
    step_px = float(np.median(diameters)) / COLUMNS_A_DIAMETER
    # Each end stands for the square around it: a scaler's rod rests on the bark, not in a hollow.
    starts = np.rint((outlines[:, X] - diameters / 2) / step_px).astype(int)
    stops = np.rint((outlines[:, X] + diameters / 2) / step_px).astype(int) - starts.min()
    tops, bottoms = np.full(stops.max(), np.inf), np.full(stops.max(), -np.inf)
    for start, stop, y, diameter in zip(
        (starts - starts.min()).tolist(), stops.tolist(), outlines[:, Y], diameters, strict=True
    ):
        np.minimum(tops[start:stop], y - diameter / 2, out=tops[start:stop])
        np.maximum(bottoms[start:stop], y + diameter / 2, out=bottoms[start:stop])
    area_px = np.maximum(bottoms - tops, 0).sum() * step_px
    mm2_per_px = np.square(np.array(diameters_mm)).sum() / np.square(diameters).sum()
    return round(float(area_px * mm2_per_px) / 1e6, 4)
