"""How much each sample of a band looks like the boundary of the cut face."""

import numpy as np

from millsight.detector.outlines.band import MIDDLE, SAMPLES, STEPS, Band
from millsight.detector.outlines.rays import RAYS, Floats, kernel

# The filters reach this many steps to each side.
MARGIN = 2
FACE_ROWS = 4

# Contrast is relative to the light, so that an edge in shade counts as much as one in the sun.
FACE_LIGHT_SHARE = 0.3
NOISE_FLOOR = 10.0
HALF_CONTRAST = 0.25
BRIGHTENING_WEIGHT = 0.5
COOLING_WEIGHT = 0.5
GREEN_WEIGHT = 0.3
# A boundary pays for each gap that it encloses, and earns a little for each piece of face.
GAP_LIGHT = 0.7
GAP_COST = 10.0
FACE_REWARD = 0.5
# An edge outside the picture may be anywhere.
UNSEEN_STRENGTH = 0.3

f32 = np.float32


@kernel
def rate_edges(band: Band, strengths: Floats) -> None:
    """From 0 to 1. It saturates, so that one strong wrong edge cannot outvote several weak ones."""
    light, warmth, green, seen = band.light, band.warmth, band.green, band.seen
    floor = f32(NOISE_FLOOR + FACE_LIGHT_SHARE * face_light(band))
    for start in range(SAMPLES - 2 * MARGIN * RAYS):
        darkening = fall(light, start)
        change = (
            max(darkening, -f32(BRIGHTENING_WEIGHT) * darkening)
            + f32(COOLING_WEIGHT) * abs(fall(warmth, start) - f32(0.3) * darkening)
            + f32(GREEN_WEIGHT) * abs(fall(green, start))
        )
        level = floor + f32(0.5) * (light[start] + light[start + 4 * RAYS])
        strength = change / (change + f32(HALF_CONTRAST) * level)
        unseen = f32(1) - seen[start + 3 * RAYS]
        strengths[start + 2 * RAYS] = strength + unseen * (f32(UNSEEN_STRENGTH) - strength)


@kernel
def fall(plane: Floats, start: int) -> np.float32:
    """How much a plane falls outwards across the sample that lies MARGIN steps from `start`."""
    near = plane[start + RAYS] - plane[start + 3 * RAYS]
    return f32(0.5) * (near + plane[start] - plane[start + 4 * RAYS])


@kernel
def face_light(band: Band) -> float:
    return float(band.light[: FACE_ROWS * RAYS].sum()) / (FACE_ROWS * RAYS)


@kernel
def rate_boundaries(
    band: Band, strengths: Floats, step: float, pull: float, merits: Floats
) -> None:
    """An edge's strength, less the gaps inside it and its distance from the guide."""
    light, seen = band.light, band.seen
    darkness = f32(1 / (GAP_LIGHT * face_light(band) + 1))
    gap_cost, face_reward = f32(GAP_COST * step), f32(FACE_REWARD * step)
    merits[: MARGIN * RAYS] = 0
    for inner in range(SAMPLES - (MARGIN + 1) * RAYS):
        gap = max(f32(1) - light[inner] * darkness, f32(0))
        merits[inner + RAYS] = merits[inner] + seen[inner] * (face_reward - gap_cost * gap)
    for row in range(MARGIN, STEPS - MARGIN):
        straying = f32(pull * ((row - MIDDLE) * step) ** 2)
        for ray in range(RAYS):
            merits[row * RAYS + ray] += strengths[row * RAYS + ray] - straying
