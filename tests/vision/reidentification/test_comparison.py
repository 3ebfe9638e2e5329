import itertools

import cv2
import numpy as np
import pytest
from tests.support.stack_scenes import back_of, covered, shrunk, signature_of, turned, warped

from millsight.detector.finder import Detector
from millsight.simulator.stacks import draw_stack
from millsight.vision.files import read_picture
from millsight.vision.reidentification.comparison import Wood, compare
from millsight.vision.reidentification.signature import Signature


def compared(one, other):
    """The comparison, and how many of its pairs are truly one log."""
    found = compare(signature_of(one), signature_of(other))
    return found, sum(one.ends[a].number == other.ends[b].number for a, b in found.pairs)


@pytest.mark.parametrize("quarter_turns", range(4))
@pytest.mark.parametrize("factor", [1, 0.6])
def test_a_turned_or_shrunk_copy(stacks, quarter_turns, factor):
    found, right = compared(stacks[0], turned(shrunk(stacks[0], factor), quarter_turns))
    assert (found.wood, found.quarter_turns, right) == (Wood.SAME, quarter_turns, 30)
    assert found.scale == pytest.approx(factor, rel=0.005)
    assert (found.share_of_one, found.share_of_other, len(found.beyond_one)) == (1, 1, 0)


def test_a_camera_that_stands_aside_and_leans(stacks):
    size = stacks[1].picture.shape[1::-1]
    leaning = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), 10, 0.9)
    found, right = compared(stacks[1], warped(stacks[1].tilted(25), leaning, size))
    assert (found.wood, right) == (Wood.SAME, 30)


def test_faces_that_overlap_in_part_add_up_to_the_stack(stacks):
    height, width = stacks[2].picture.shape[:2]
    left, right = (stacks[2].window(x, 0, width * 5 // 8, height) for x in (0, width * 3 // 8))
    for one, other in ((left, right), (right, left)):
        found, _ = compared(one, other)
        assert found.wood is Wood.SAME
        assert len(one.ends) + len(found.beyond_one) == len(other.ends) + len(found.beyond_other)
        assert len(one.ends) + len(found.beyond_one) == 30


def test_ends_that_were_hidden_are_beyond_the_face_that_lacks_them(stacks):
    middle = stacks[0].picture.shape[1] // 2
    hidden = covered(stacks[0], middle - 50, middle + 50)
    found, right = compared(hidden, stacks[0])
    assert (found.wood, found.share_of_one, right) == (Wood.SAME, 1, len(hidden.ends))
    assert len(found.beyond_one) == 30 - len(hidden.ends) > 5


def test_front_and_back_mirror_each_other(stacks):
    for seed, front in enumerate(stacks):
        found, right = compared(front, back_of(front, seed))
        assert (found.wood, right) == (Wood.MIRRORED, 30)


@pytest.mark.parametrize("crookedness", [0.15, 0.3])
def test_the_back_of_crooked_logs_is_never_simply_other_wood(stacks, crookedness):
    for seed, front in enumerate(stacks):
        found, _ = compared(front, back_of(front, seed, crookedness))
        assert found.wood in (Wood.MIRRORED, Wood.UNSURE) or found.could_be_back


def test_a_crooked_back_that_lacks_a_few_ends_is_not_simply_other_wood(stacks):
    for seed, front in enumerate(stacks):
        back = signature_of(back_of(front, seed, 0.4)).select(np.arange(3, 30))
        found = compare(signature_of(front), back)
        assert found.wood is not Wood.OTHER or found.could_be_back


@pytest.mark.parametrize(
    "build", [{"diameter_range_px": (28, 56), "aspect": 5}, {"diameter_range_px": (14, 90)}]
)
def test_a_stack_of_the_same_count_but_another_build_is_no_back(stacks, build):
    found, _ = compared(stacks[0], draw_stack(9, 30, **build))
    assert (found.wood, found.could_be_back) == (Wood.OTHER, False)


def test_different_stacks_are_other_wood(stacks):
    for one, other in itertools.combinations(stacks, 2):
        found, _ = compared(one, other)
        assert (found.wood, len(found.pairs)) == (Wood.OTHER, 0)
    assert not compared(stacks[0], draw_stack(9, 34, (28, 56)))[0].could_be_back


def test_one_layout_with_other_grain_is_unsure(stacks):
    front, other = signature_of(stacks[0]), signature_of(stacks[1])
    assert compare(front, Signature(front.spots, other.descriptors)).wood is Wood.UNSURE


@pytest.mark.parametrize("count", [0, 1, 2, 7])
def test_faces_of_few_ends_or_of_ends_in_one_place(stacks, count):
    one, other = (signature_of(scene).select(np.arange(count)) for scene in stacks[:2])
    heaped = one.select(np.zeros(count, int))
    assert compare(one, other).wood is not Wood.SAME
    assert compare(heaped, other).wood is compare(other, heaped).wood is Wood.OTHER


@pytest.mark.parametrize(
    ("names", "wood", "quarter_turns"),
    [
        (("1227", "4187"), Wood.SAME, 0),
        (("0216", "0240"), Wood.SAME, 1),
        (("0921_2", "1897"), Wood.OTHER, 0),
    ],
    ids=["two cameras", "held on its side", "painted alike"],
)
def test_photographs(photographs, names, wood, quarter_turns):
    folder, detector = photographs / "forest-piles" / "train", Detector.load()
    pictures = [read_picture(folder / f"img_{name}.jpg") for name in names]
    found = compare(*(Signature.of(picture, detector.detect(picture)) for picture in pictures))
    assert (found.wood, found.quarter_turns % 2) == (wood, quarter_turns)


@pytest.mark.parametrize("end_count", [1, 2])
def test_an_end_or_two_are_not_found_by_chance_in_another_stack(stacks, end_count):
    whole, strangers = signature_of(stacks[0]), signature_of(stacks[1])
    for first in range(0, len(strangers), end_count):
        few = strangers.select(np.arange(first, first + end_count))
        assert compare(whole, few).wood not in (Wood.SAME, Wood.MIRRORED)
