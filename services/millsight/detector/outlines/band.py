"""Unrolls a band of the picture around an end, so that its boundary becomes a line."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Float32Array
from millsight.detector.outlines.ovals import COS, RAYS, SIN, Oval, f32, radius_px
from millsight.detector.sampling import blend, fetch, locate
from millsight.vision.kernels import subroutine
from millsight.vision.pictures import Picture

STEPS = 32
MIDDLE = STEPS // 2
SAMPLES = STEPS * RAYS
# Samples further apart than this would see the grain, not the wood: they are averaged sideways.
SPARSE_STEP_PX = 1.5
MOST_SWEEPS = 4
SWEEP_SPACING = 0.025


class PolarBand(NamedTuple):
    """Sample `step * RAYS + ray` lies on that ray, `step - MIDDLE` steps outside the guide."""

    light: Float32Array
    warmth: Float32Array
    """Red less blue."""
    green: Float32Array
    seen: Float32Array
    """1 inside the picture, 0 outside."""
    offsets: NDArray[np.uint32]
    fractions: Float32Array
    fetched: NDArray[np.uint64]


def new_band() -> PolarBand:
    light, warmth, green, seen = np.empty((4, SAMPLES), f32)
    offsets, fractions = np.empty(SAMPLES, np.uint32), np.empty(2 * SAMPLES, f32)
    return PolarBand(
        light, warmth, green, seen, offsets, fractions, np.empty(2 * SAMPLES, np.uint64)
    )


@subroutine
def unroll(picture: Picture, oval: Oval, guide: Float32Array, step: float, band: PolarBand) -> None:
    """Fill the band with samples `step` apart around the guide's radii."""
    band.light[:] = 0
    band.warmth[:] = 0
    band.green[:] = 0
    sweeps = min(1 + int(step * radius_px(oval) / SPARSE_STEP_PX), MOST_SWEEPS)
    for sweep in range(sweeps):
        turn = (sweep - (sweeps - 1) / 2) * min(SWEEP_SPACING, step)
        _locate(picture, oval, guide, step, turn, band)
        _fetch(picture, band)
        _blend(band, f32(1 / sweeps))


@subroutine
def _locate(
    picture: Picture, oval: Oval, guide: Float32Array, step: float, turn: float, band: PolarBand
) -> None:
    offsets, fractions, seen = band.offsets, band.fractions, band.seen
    # Pixel centres lie at halves.
    centre_x, centre_y = f32(oval.x - 0.5), f32(oval.y - 0.5)
    xx, xy = f32(oval.xx + turn * oval.xy), f32(oval.xy - turn * oval.xx)
    yx, yy = f32(oval.yx + turn * oval.yy), f32(oval.yy - turn * oval.yx)
    last_x, last_y = f32(picture.shape[1] - 1), f32(picture.shape[0] - 1)
    width = np.int32(picture.shape[1])
    for row in range(STEPS):
        outwards = f32((row - MIDDLE) * step)
        for ray in range(RAYS):
            radius = max(guide[ray] + outwards, f32(0))
            x = centre_x + radius * (xx * COS[ray] + xy * SIN[ray])
            y = centre_y + radius * (yx * COS[ray] + yy * SIN[ray])
            sample = row * RAYS + ray
            left, fractions[sample] = locate(x, picture.shape[1])
            top, fractions[SAMPLES + sample] = locate(y, picture.shape[0])
            offsets[sample] = 3 * (top * width + left)
            beyond = max(-x, x - last_x, f32(0)) + max(-y, y - last_y, f32(0))
            seen[sample] = f32(beyond < f32(0.5))


@subroutine
def _fetch(picture: Picture, band: PolarBand) -> None:
    offsets, fetched = band.offsets, band.fetched
    for sample in range(SAMPLES):
        fetched[sample], fetched[SAMPLES + sample] = fetch(picture, offsets[sample])


@subroutine
def _blend(band: PolarBand, share: np.float32) -> None:
    light, warmth, green = band.light, band.warmth, band.green
    fetched, fractions = band.fetched, band.fractions
    for sample in range(SAMPLES):
        upper, lower = fetched[sample], fetched[SAMPLES + sample]
        across, down = fractions[sample], fractions[SAMPLES + sample]
        b = share * blend(upper, lower, 0, across, down)
        g = share * blend(upper, lower, 1, across, down)
        r = share * blend(upper, lower, 2, across, down)
        # Red leads: wood is bright in it, and so is the red paint that marks it.
        light[sample] += f32(0.6) * r + f32(0.3) * g + f32(0.1) * b
        warmth[sample] += r - b
        green[sample] += g - f32(0.5) * (r + b)
