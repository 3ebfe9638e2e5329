import numpy as np
import pytest

from millsight.simulator.ends import SPECIES, draw_end


@pytest.fixture(scope="package")
def sprites():
    random = np.random.default_rng(5)
    return [draw_end(random, random.uniform(30, 52), SPECIES[n % 4]) for n in range(150)]
