import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.support.stack_scenes import turned, warped

from millsight.errors import InputError
from millsight.vision.reidentification.descriptors import PATTERN
from millsight.vision.reidentification.signature import Signature


def exact(scene):
    return Signature.of(scene.picture, scene.log_ends())


def correlations(one, other):
    pairs = zip(one.descriptors[:, :PATTERN], other.descriptors[:, :PATTERN], strict=True)
    return np.array([np.corrcoef(pair)[0, 1] for pair in pairs])


def test_packing_keeps_places_sizes_and_grain_in_75_bytes_an_end(stacks):
    signature = exact(stacks[0].window(0, 0, 300, 400))
    packed = signature.to_bytes()
    unpacked = Signature.from_bytes(packed)
    assert len(packed) == 1 + 75 * len(signature)
    assert unpacked.spots == pytest.approx(signature.spots, rel=1e-3)
    assert correlations(signature, unpacked).min() > 0.85
    assert unpacked.to_bytes() == packed


def test_the_stored_format():
    end = np.float32([1, 2]).tobytes() + np.float16(30).tobytes() + b"\x01" + bytes([14] * 64)
    signature = Signature.from_bytes(b"\x01" + end)
    assert signature.spots.tolist() == [[1, 2, 30, 1]]
    assert np.sign(signature.descriptors[0]).tolist() == [-1, 0, 1] * 64


@pytest.mark.parametrize("quarter_turns", range(4))
@pytest.mark.parametrize("mirrored", [False, True])
def test_turning_a_signature_is_like_turning_its_picture(stacks, quarter_turns, mirrored):
    scene, (height, width) = stacks[0], stacks[0].picture.shape[:2]
    flipped = warped(scene, [[-1.0, 0, width], [0, 1, 0]], (width, height)) if mirrored else scene
    expected = exact(turned(flipped, quarter_turns))
    found = exact(scene).turned(quarter_turns, mirrored=mirrored)
    # The points at which a cell is sampled are not symmetric, so a mirror image agrees less.
    assert correlations(found, expected).min() > (0.7 if mirrored else 0.85)
    assert np.ptp(found.spots - expected.spots, axis=0).max() < 0.1


@given(st.binary(min_size=75, max_size=75), st.sampled_from([b"", b"\x01", b"\x02", b"\x01\x01"]))
def test_any_bytes_are_refused_or_give_sound_ends(end, start):
    try:
        signature = Signature.from_bytes(start + end)
    except InputError:
        return
    assert start == b"\x01"
    assert np.isfinite(signature.spots).all()
    assert signature.spots[0, 2] > 0
