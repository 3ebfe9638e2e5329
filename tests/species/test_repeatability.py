import os
import subprocess
import sys

MEASURE = """
import numpy as np
from millsight.species.descriptors.shapes import measure_shapes

padded = np.random.default_rng(0).uniform(0, 255, (99, 131)).astype(np.float32)
boxes = np.array([[0, 50, 0, 67], [40, 97, 30, 129]])
for measured in measure_shapes(padded, np.ones((97, 129), np.float32), boxes):
    print(measured.tobytes().hex())
"""


def test_a_first_start_measures_to_the_last_bit_as_later_ones_do(tmp_path):
    """A kernel that calls a kernel is optimised differently once it comes from the cache."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    compiled, cached = (
        subprocess.check_output([sys.executable, "-c", MEASURE], env=environment) for _ in range(2)
    )
    assert compiled.count(b"\n") == 3
    assert compiled == cached
