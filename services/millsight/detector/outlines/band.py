"""Unrolls a band of the picture around an end, so that its boundary becomes a line."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from millsight.detector.outlines.rays import COS, RAYS, SIN, Floats, Oval, f32, radius_px
from millsight.vision.kernels import kernel
from millsight.vision.pictures import Picture

STEPS = 32
MIDDLE = STEPS // 2
SAMPLES = STEPS * RAYS
# Samples further apart than this would see the grain, not the wood: they are averaged sideways.
SPARSE_STEP_PX = 1.5
MOST_SWEEPS = 4
SWEEP_SPACING = 0.025


class Pixels(NamedTuple):
    pairs: NDArray[np.uint64]
    """Item i is the eight bytes from byte i: one load fetches a pixel and the next."""
    width: int
    height: int


class Band(NamedTuple):
    """Sample `step * RAYS + ray` lies on that ray, `step - MIDDLE` steps outside the guide."""

    light: Floats
    warmth: Floats
    """Red less blue."""
    green: Floats
    seen: Floats
    """1 inside the picture, 0 outside."""
    offsets: NDArray[np.uint32]
    fractions: Floats
    fetched: NDArray[np.uint64]


def pixels_of(picture: Picture) -> Pixels:
    flat = picture.ravel()
    if len(flat) < 9:
        flat = np.resize(flat, 9)
    pairs = np.ndarray(len(flat) - 7, np.uint64, flat.data, strides=1)
    pairs.flags.writeable = False
    return Pixels(pairs, picture.shape[1], picture.shape[0])


def new_band() -> Band:
    light, warmth, green, seen = np.empty((4, SAMPLES), f32)
    offsets, fractions = np.empty(SAMPLES, np.uint32), np.empty(2 * SAMPLES, f32)
    return Band(light, warmth, green, seen, offsets, fractions, np.empty(2 * SAMPLES, np.uint64))


@kernel
def unroll(pixels: Pixels, oval: Oval, guide: Floats, step: float, band: Band) -> None:
    """Fill the band with samples `step` apart around the guide's radii."""
    band.light[:] = 0
    band.warmth[:] = 0
    band.green[:] = 0
    sweeps = min(1 + int(step * radius_px(oval) / SPARSE_STEP_PX), MOST_SWEEPS)
    for sweep in range(sweeps):
        turn = (sweep - (sweeps - 1) / 2) * min(SWEEP_SPACING, step)
        _locate(pixels, oval, guide, step, turn, band)
        _fetch(pixels, band)
        _blend(band, f32(1 / sweeps))


@kernel
def _locate(
    pixels: Pixels, oval: Oval, guide: Floats, step: float, turn: float, band: Band
) -> None:
    offsets, fractions, seen = band.offsets, band.fractions, band.seen
    # Pixel centres lie at halves.
    centre_x, centre_y = f32(oval.x - 0.5), f32(oval.y - 0.5)
    xx, xy = f32(oval.xx + turn * oval.xy), f32(oval.xy - turn * oval.xx)
    yx, yy = f32(oval.yx + turn * oval.yy), f32(oval.yy - turn * oval.yx)
    last_x, last_y = f32(pixels.width - 1.01), f32(pixels.height - 1.01)
    width = np.int32(pixels.width)
    for row in range(STEPS):
        outwards = f32((row - MIDDLE) * step)
        for ray in range(RAYS):
            radius = max(guide[ray] + outwards, f32(0))
            x = centre_x + radius * (xx * COS[ray] + xy * SIN[ray])
            y = centre_y + radius * (yx * COS[ray] + yy * SIN[ray])
            inside_x, inside_y = min(max(x, f32(0)), last_x), min(max(y, f32(0)), last_y)
            left, top = np.int32(inside_x), np.int32(inside_y)
            sample = row * RAYS + ray
            offsets[sample] = 3 * (top * width + left)
            fractions[sample] = inside_x - f32(left)
            fractions[SAMPLES + sample] = inside_y - f32(top)
            seen[sample] = f32(abs(x - inside_x) + abs(y - inside_y) < f32(0.5))


@kernel
def _fetch(pixels: Pixels, band: Band) -> None:
    pairs, offsets, fetched = pixels.pairs, band.offsets, band.fetched
    row_bytes = np.uint64(3 * pixels.width)
    # The last whole pair. Clamping to it also keeps a nonsensical box inside the picture's memory.
    last = np.uint64(len(pairs) - 2)
    for sample in range(SAMPLES):
        offset = np.uint64(offsets[sample])
        fetched[sample] = pairs[min(offset, last)]
        fetched[SAMPLES + sample] = pairs[min(offset + row_bytes, last)]


@kernel
def _blend(band: Band, share: np.float32) -> None:
    light, warmth, green = band.light, band.warmth, band.green
    fetched, fractions = band.fetched, band.fractions
    for sample in range(SAMPLES):
        upper, lower = fetched[sample], fetched[SAMPLES + sample]
        across, down = fractions[sample], fractions[SAMPLES + sample]
        b = share * _bilinear(upper, lower, 0, across, down)
        g = share * _bilinear(upper, lower, 8, across, down)
        r = share * _bilinear(upper, lower, 16, across, down)
        # Red leads: wood is bright in it, and so is the red paint that marks it.
        light[sample] += f32(0.6) * r + f32(0.3) * g + f32(0.1) * b
        warmth[sample] += r - b
        green[sample] += g - f32(0.5) * (r + b)


@kernel
def _bilinear(
    upper: np.uint64, lower: np.uint64, bit: int, across: np.float32, down: np.float32
) -> np.float32:
    top_left, top_right = _byte(np.uint32(upper), bit), _byte(np.uint32(upper >> 24), bit)
    low_left, low_right = _byte(np.uint32(lower), bit), _byte(np.uint32(lower >> 24), bit)
    top = top_left + across * (top_right - top_left)
    return top + down * (low_left + across * (low_right - low_left) - top)


@kernel
def _byte(pixel: np.uint32, bit: int) -> np.float32:
    return f32(np.int32((pixel >> bit) & 255))
