"""Simulated crops, for tests that need a model."""

import numpy as np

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
