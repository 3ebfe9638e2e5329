"""How much each sample of a band looks like the cut face, and like its boundary."""

import numpy as np

from millsight.detector.boxes import Float32Array
from millsight.detector.outlines.band import MIDDLE, SAMPLES, STEPS, PolarBand
from millsight.detector.outlines.ovals import RAYS, f32
from millsight.vision.kernels import inlined, subroutine

# The filters reach this many steps to each side.
MARGIN = 2

# Contrast is relative to the light, so that an edge in shade counts as much as one in the sun.
FACE_LIGHT_SHARE = 0.3
NOISE_FLOOR = 8.5
HALF_CONTRAST = 0.25
BRIGHTENING_WEIGHT = 0.2
WARMTH_WEIGHT = 0.7
GREEN_WEIGHT = 1.2
WOOD_WARMTH = 0.3
# An edge counts for less with no face just inside it, or with more face just outside it.
FOREIGN_INSIDE_COST = 0.3
FACE_OUTSIDE_COST = 0.2
# A boundary earns for the face that it encloses, and pays for anything else.
FOREIGN_COST = 2.5
FACE_REWARD = 0.7
# An edge outside the picture may be anywhere.
UNSEEN_STRENGTH = 0.7


@subroutine
def rate_edges(
    band: PolarBand,
    foreign: Float32Array,
    face_light: float,
    wariness: float,
    strengths: Float32Array,
) -> None:
    """From 0 to 1. It saturates, so that one strong wrong edge cannot outvote several weak ones."""
    light, warmth, green, seen = band.light, band.warmth, band.green, band.seen
    floor = f32(NOISE_FLOOR + FACE_LIGHT_SHARE * face_light)
    for start in range(SAMPLES - 2 * MARGIN * RAYS):
        end = start + 2 * MARGIN * RAYS
        darkening = fall(light, start)
        change = (
            max(darkening, -f32(BRIGHTENING_WEIGHT) * darkening)
            + f32(WARMTH_WEIGHT) * abs(fall(warmth, start) - f32(WOOD_WARMTH) * darkening)
            + f32(GREEN_WEIGHT) * abs(fall(green, start))
        )
        level = floor + f32(0.5) * (light[start] + light[end])
        doubt = f32(1) + f32(wariness * FOREIGN_INSIDE_COST) * foreign[start]
        doubt += f32(FACE_OUTSIDE_COST) * (f32(1) - foreign[end])
        strength = change / ((change + f32(HALF_CONTRAST) * level) * doubt)
        unseen = f32(1) - seen[end - RAYS]
        strengths[start + MARGIN * RAYS] = strength + unseen * (f32(UNSEEN_STRENGTH) - strength)


@inlined
def fall(plane: Float32Array, start: int) -> np.float32:
    """How much a plane falls outwards across the sample that lies MARGIN steps from `start`."""
    near = plane[start + RAYS] - plane[start + 3 * RAYS]
    return f32(f32(0.5) * (near + plane[start] - plane[start + 4 * RAYS]))


@subroutine
def rate_boundaries(
    seen: Float32Array,
    foreign: Float32Array,
    strengths: Float32Array,
    step: float,
    pull: float,
    wariness: float,
    merits: Float32Array,
) -> None:
    """An edge's strength and the worth of what lies inside it, less its distance from the guide."""
    foreign_cost, face_reward = f32(wariness * FOREIGN_COST * step), f32(FACE_REWARD * step)
    # The last row is never a boundary, so it can hold the running sums.
    enclosed = merits[SAMPLES - RAYS :]
    enclosed[:] = 0
    for row in range(STEPS - MARGIN):
        straying = f32(pull * ((row - MIDDLE) * step) ** 2)
        for ray in range(RAYS):
            sample = row * RAYS + ray
            merits[sample] = enclosed[ray] + strengths[sample] - straying
            enclosed[ray] += seen[sample] * (face_reward - foreign_cost * foreign[sample])


# The innermost rows of a band lie on the face.
FACE_SAMPLES = 6 * RAYS
# A sample is half foreign this many standard deviations from the face's colour.
DARKER_DEVIATIONS = 4.0
HUE_DEVIATIONS = 12.0
# Even a plain face varies by this share of its light.
LEAST_LIGHT_SPREAD = 0.13
LEAST_HUE_VARIANCE = 1.5
PALE_PARDON = 3.0


@subroutine
def compare_with_face(band: PolarBand, foreign: Float32Array) -> float:
    """Rate every sample from 0 (face) to 1, and return the mean light of the face."""
    light, warmth, green = band.light, band.warmth, band.green
    total = squares = warm = greenish = f32(0)
    for sample in range(FACE_SAMPLES):
        total += light[sample]
        squares += light[sample] * light[sample]
        warm += warmth[sample]
        greenish += green[sample]
    # Adding 1 to a divisor keeps a black picture finite.
    mean = total / FACE_SAMPLES + 1
    # Hue is colour for a given light, so that the face keeps it in shade.
    warm, greenish = warm / (total + f32(1)), greenish / (total + f32(1))
    warm_squares = green_squares = f32(0)
    for sample in range(FACE_SAMPLES):
        warm_squares += (warmth[sample] - warm * light[sample]) ** 2
        green_squares += (green[sample] - greenish * light[sample]) ** 2
    variance = (
        squares / FACE_SAMPLES - (total / FACE_SAMPLES) ** 2 + (LEAST_LIGHT_SPREAD * mean) ** 2
    )
    shade_weight = f32(DARKER_DEVIATIONS**-2 / variance)
    warm_weight = f32(HUE_DEVIATIONS**-2 / (warm_squares / FACE_SAMPLES + LEAST_HUE_VARIANCE))
    green_weight = f32(HUE_DEVIATIONS**-2 / (green_squares / FACE_SAMPLES + LEAST_HUE_VARIANCE))
    pale_weight = f32(PALE_PARDON / mean)
    for sample in range(SAMPLES):
        shade = max(f32(mean) - light[sample], f32(0))
        distance = (
            shade * shade * shade_weight
            + (warmth[sample] - warm * light[sample]) ** 2 * warm_weight
            + (green[sample] - greenish * light[sample]) ** 2 * green_weight
        )
        # Sapwood is paler than the heart and of another hue, yet it is face all the same.
        paleness = f32(1) + pale_weight * max(light[sample] - f32(mean), f32(0))
        foreign[sample] = distance / ((distance + f32(1)) * paleness)
    return float(mean)
