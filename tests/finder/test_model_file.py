import numpy as np
import pytest

from millsight.detector.channels import WINDOW_FEATURES
from millsight.detector.finder import Detector
from millsight.detector.model import FORMAT, SHIPPED_MODEL, DetectorModel
from millsight.errors import InputError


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
        ("glance.weights.2", lambda array: array[1:]),
        ("scrutiny.weights.0", lambda array: array * np.nan),
        ("scrutiny.biases.5", lambda array: array + np.inf),
    ],
)
def test_a_damaged_model_is_refused_before_it_runs(tmp_path, name, damage):
    archive = FORMAT.read(SHIPPED_MODEL)
    arrays = {**archive.arrays, name: damage(archive.arrays[name])}
    FORMAT.write(tmp_path / "damaged", archive.metadata, arrays)
    with pytest.raises(InputError, match="damaged"):
        Detector.load(tmp_path / "damaged")
