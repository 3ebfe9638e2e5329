from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from millsight.detector.finder import Detector
from millsight.detector.hog.levels import WINDOW_FEATURES
from millsight.detector.model import FORMAT, SHIPPED_MODEL, DetectorModel
from millsight.errors import InputError
from millsight.simulator.stacks import draw_stack

ARCHIVE = FORMAT.read(SHIPPED_MODEL)
PICTURE = draw_stack(3, 6, (30, 40)).picture


def test_the_shipped_model_is_small_and_saves_as_it_loaded(tmp_path):
    DetectorModel.load().save(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == SHIPPED_MODEL.read_bytes()
    assert SHIPPED_MODEL.stat().st_size < 5e6


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("screen.features", lambda array: np.full_like(array, WINDOW_FEATURES)),
        ("sift.features", lambda array: array[:-1]),
        ("sift.leaves", lambda array: array[:, :-1]),
        ("screen.floors", lambda array: array[:0]),
        ("screen.thresholds", lambda array: array.astype("f4")),
        ("screen.leaves", lambda array: np.full_like(array, -128)),
        ("screen.floors", lambda array: array + 2**16),
        ("glance.weights.1", lambda array: array + 8),
        ("glance.weights.2", lambda array: array[1:]),
        ("scrutiny.weights.0", lambda array: array * np.nan),
        ("scrutiny.biases.5", lambda array: array + np.inf),
    ],
)
def test_a_damaged_model_is_refused_before_it_runs(tmp_path, name, damage):
    arrays = {**ARCHIVE.arrays, name: damage(ARCHIVE.arrays[name])}
    FORMAT.write(tmp_path / "damaged", ARCHIVE.metadata, arrays)
    with pytest.raises(InputError, match="damaged"):
        Detector.load(tmp_path / "damaged")


@given(st.sampled_from(sorted(ARCHIVE.arrays)), st.integers(0, 2**16), st.integers(1, 20))
def test_a_model_with_altered_bytes_is_refused_or_runs_soundly(tmp_path_factory, name, seed, count):
    rng, array = np.random.default_rng(seed), ARCHIVE.arrays[name].copy()
    array.view("u1").flat[rng.integers(array.nbytes, size=count)] = rng.integers(256, size=count)
    path = tmp_path_factory.getbasetemp() / "altered.model"
    FORMAT.write(path, ARCHIVE.metadata, {**ARCHIVE.arrays, name: array})
    with suppress(InputError):
        ends = Detector.load(path).detect(PICTURE)
        assert np.isfinite(ends.ellipses).all()
        assert (ends.boxes[:, :2] + ends.boxes[:, 2:] <= np.add(PICTURE.shape[1::-1], 0.01)).all()
