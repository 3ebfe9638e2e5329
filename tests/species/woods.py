"""Simulated crops, for tests that need a model."""

import cv2
import numpy as np
from scipy import ndimage

from millsight.simulator.ends import draw_end
from millsight.vision.crops import cut_end

TAUGHT = ("amberpine", "emberoak", "frostfir")
STRANGER = "duskbeech"


def crop(random, species, size_px=None):
    sprite = draw_end(random, size_px or random.uniform(80, 110), species)
    diameter = sprite.truth.diameter_px(under_bark=True)
    return cut_end(sprite.picture, [*sprite.truth.centre, diameter, diameter, 0])


def crops(seed, count, names=TAUGHT, size_px=None):
    random = np.random.default_rng(seed)
    return {name: [crop(random, name, size_px) for _ in range(count)] for name in names}


BOXES = np.array([(8, 68, 8, 80), (68, 128, 70, 142)])
INNER = [np.s_[top:bottom, left:right] for top, bottom, left, right in BOXES]


def texture(seed, shape=(136, 150)):
    noise = np.random.default_rng(seed).normal(size=(*shape, 4))
    smooth = ndimage.gaussian_filter(noise, (1.0, 1.8, 0))
    return (165 + 170 * smooth[..., :1] + 60 * smooth[..., 1:]).clip(20, 255).astype(np.uint8)


PICTURE = texture(0)
GREY = cv2.cvtColor(PICTURE, cv2.COLOR_BGR2GRAY)
