"""The paper's colour descriptors: moments on a 3 x 3 grid, and in two zones of a histogram."""

import itertools

import cv2
import numpy as np

from millsight.species.arrays import FloatArray, Uint8Array
from millsight.species.tiles import Tiles

_BRIGHT_ZONE = 201
_LEVELS = np.arange(256.0)


def rgb_moments(tiles: Tiles) -> FloatArray:
    """Mean, variance and skewness of R, G and B in each ninth of a tile."""
    return _grid_moments(tiles, tiles.picture, (2, 1, 0))


def lab_moments(tiles: Tiles) -> FloatArray:
    lab = np.asarray(cv2.cvtColor(tiles.picture, cv2.COLOR_BGR2Lab), np.uint8)
    return _grid_moments(tiles, lab, (0, 1, 2))


def mixed_moments(tiles: Tiles) -> FloatArray:
    """Mean, skewness and kurtosis of the dark and of the bright pixels of each mixed channel."""
    channels = tiles.shared(mixed_channels)
    counts = np.array([[histogram(w) for w in tiles.windows(plane)] for plane in channels])
    dark = _LEVELS < _BRIGHT_ZONE
    zones = np.stack([counts * dark, counts * ~dark], axis=2).swapaxes(0, 1)
    return _moments(zones)[..., [0, 2, 3]].reshape(len(tiles.boxes), -1)


def mixed_channels(tiles: Tiles) -> list[Uint8Array]:
    """G of RGB, S of HSV, and L of CIELUV."""
    hsv, luv = (cv2.cvtColor(tiles.picture, to) for to in (cv2.COLOR_BGR2HSV, cv2.COLOR_BGR2Luv))
    channels = (tiles.picture[..., 1], hsv[..., 1], luv[..., 0])
    return [np.ascontiguousarray(channel, np.uint8) for channel in channels]


def histogram(window: Uint8Array, channel: int = 0) -> FloatArray:
    return np.asarray(cv2.calcHist([window], [channel], None, [256], [0, 256]), float).ravel()


def _grid_moments(tiles: Tiles, picture: Uint8Array, channels: tuple[int, ...]) -> FloatArray:
    counts = []
    for window in tiles.windows(picture):
        rows, columns = (
            [slice(side * at // 3, side * (at + 1) // 3) for at in range(3)]
            for side in window.shape[:2]
        )
        for ninth, channel in itertools.product(itertools.product(rows, columns), channels):
            counts.append(histogram(window[ninth], channel))
    return _moments(np.array(counts))[:, :3].reshape(len(tiles.boxes), -1)


def _moments(counts: FloatArray) -> FloatArray:
    """Mean, variance, skewness and kurtosis from histograms; 0 where they are undefined."""
    shares = counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1)
    mean = shares @ _LEVELS
    offsets = _LEVELS - mean[..., None]
    squares = shares * offsets * offsets
    variance = squares.sum(axis=-1)
    safe = np.where(variance > 1e-9, variance, np.inf)
    skewness = (squares * offsets).sum(axis=-1) / safe**1.5
    kurtosis = (squares * offsets * offsets).sum(axis=-1) / safe**2
    return np.stack([mean, variance, skewness, kurtosis], axis=-1)
