"""The area of a stack's face, air and bark included."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

COLUMNS_A_DIAMETER = 8


def gross_area_m2(
    outlines: NDArray[np.float32], diameters_mm: Sequence[float | None]
) -> float | None:
    """Length times mean height, measured from the lowest end to the highest in narrow columns.

    Each outline starts with its centre and axes. The ends themselves give the scale,
    so it holds for a mosaic whose scale drifts.
    """
    if not all(diameters_mm):
        return None
    across, down, major, minor = outlines.T[:4]
    diameters = np.sqrt(major * minor)
    step_px = float(np.median(diameters)) / COLUMNS_A_DIAMETER
    # Each end stands for the square around it: a scaler's rod rests on the bark, not in a hollow.
    starts = np.rint((across - diameters / 2) / step_px).astype(int)
    stops = np.rint((across + diameters / 2) / step_px).astype(int) - starts.min()
    tops, bottoms = np.full(stops.max(), np.inf), np.full(stops.max(), -np.inf)
    for start, stop, y, diameter in zip(
        (starts - starts.min()).tolist(), stops.tolist(), down, diameters, strict=True
    ):
        np.minimum(tops[start:stop], y - diameter / 2, out=tops[start:stop])
        np.maximum(bottoms[start:stop], y + diameter / 2, out=bottoms[start:stop])
    area_px = np.maximum(bottoms - tops, 0).sum() * step_px
    mm2_per_px = np.square(np.array(diameters_mm)).sum() / np.square(diameters).sum()
    return round(float(area_px * mm2_per_px) / 1e6, 4)
