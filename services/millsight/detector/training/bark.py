"""The sides of made-up logs: furrowed, scaly or peeled, with lichen, scars and knots."""

import cv2
import numpy as np

from millsight.detector.boxes import Float32Array
from millsight.detector.training.scenes import log_uniform, smooth_noise

_AROUND_PX, _ALONG_PX = 256, 384


def draw_bark(rng: np.random.Generator, peeled: bool) -> Float32Array:
    """Factors on a colour, along (rows) and around (columns) a log."""

    def noise(around: float, stretch: float) -> Float32Array:
        along = max(round(1.5 * around / stretch), 2)
        return smooth_noise(rng, _AROUND_PX, _ALONG_PX, round(around), along)

    def patches(around: float, stretch: float, rarity: float) -> Float32Array:
        cover = noise(around, stretch) + 0.4 * noise(4 * around, stretch) + 0.25 * noise(110, 1)
        return np.asarray(np.clip((cover - rarity) * 5, 0, 1)[..., None])

    shade = noise(rng.uniform(20, 120), rng.uniform(5, 20)) * rng.uniform(0.03, 0.15)
    shade += noise(rng.uniform(4, 14), 2) * rng.uniform(0.03, 0.2)
    if not peeled:
        # The lines on which noise passes through zero make a net of furrows.
        furrows = np.abs(noise(log_uniform(rng, 18, 80), log_uniform(rng, 0.7, 7)))
        shade += (np.minimum(furrows, 0.7) - 0.5) * rng.uniform(0.2, 1.5)
        shade += noise(rng.uniform(50, 160), 1) * rng.uniform(0.05, 0.25)
    bark = np.repeat(np.exp(shade)[..., None], 3, axis=2)
    if rng.random() < 0.5:  # Lichen or moss; on a peeled log, what is left of the bark.
        tint = np.exp(rng.normal(0, 0.12, 3)) * (0.5 if peeled else rng.uniform(1.1, 2))
        bark *= 1 + patches(rng.uniform(6, 25), 1 + 3 * peeled, rng.uniform(0.3, 1.3)) * (tint - 1)
    if not peeled and rng.random() < 0.5:  # Bare wood, where the harvester tore the bark.
        wood = (
            np.array([0.75, 1, 1.2]) * rng.uniform(1.2, 2.2) * (1 + 0.08 * noise(90, 20))[..., None]
        )
        bark += patches(rng.uniform(5, 12), 3, rng.uniform(0.8, 1.7)) * (wood - bark)
    for _ in range(rng.integers(8) * (rng.random() < 0.5)):
        knot = rng.uniform(0, (_AROUND_PX, _ALONG_PX)).tolist(), rng.uniform(6, 20, 2).tolist(), 0
        cv2.ellipse(bark, knot, (np.array([0.8, 1, 1.15]) * log_uniform(rng, 0.4, 2)).tolist(), -1)
    return np.asarray(bark, np.float32)
