"""Smooth random fields, for stains, grain and ground."""

import cv2
import numpy as np
from numpy.typing import NDArray


def smooth_noise(
    random: np.random.Generator, height: int, width: int, blob_px: float
) -> NDArray[np.float32]:
    """Values of about -1 to 1 that change over `blob_px`."""
    coarse = random.standard_normal((int(height / blob_px) + 2, int(width / blob_px) + 2), "f4")
    return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC), "f4")
