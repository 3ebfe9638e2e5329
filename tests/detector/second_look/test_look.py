"""The second look, with the shipped networks, on drawn stacks."""

import cv2
import numpy as np
import pytest
import skimage.data

from millsight.detector.boxes import centres, overlaps
from millsight.detector.finder import Detector
from millsight.detector.model import SHIPPED_MODEL
from millsight.detector.outlines import fit_outlines
from millsight.detector.search_area import SearchArea
from millsight.detector.second_look import face_map, look
from millsight.detector.second_look.doubts import gather_evidence
from millsight.detector.second_look.masks import correct_outlines
from millsight.detector.second_look.runtime import MAP_FILE, OUTLINE_FILE, load_network
from millsight.simulator.stacks import draw_stack


@pytest.fixture(scope="module")
def detector():
    return Detector.load()


@pytest.fixture(scope="module")
def stack():
    return draw_stack(80, 24, (45, 80))


def codes(ends):
    return [doubt.code for doubt in ends.doubts]


def review(detector, picture, boxes, scores):
    area = SearchArea.of(picture, None, None)
    return detector.second_look.review(picture, area, boxes, np.float32(scores), 0.5)


def test_the_networks_are_under_15_megabytes():
    assert MAP_FILE.stat().st_size + OUTLINE_FILE.stat().st_size < 15e6


@pytest.mark.parametrize("model", [None, SHIPPED_MODEL])
def test_a_plain_stack_is_counted_with_no_doubt(stack, model):
    ends = Detector.load(model).detect(stack.picture)
    assert (len(ends), ends.doubts) == (24, ())
    assert 0 < ends.count_tolerance < 0.06


def test_missed_false_and_merged_ends_are_put_right(detector, stack):
    truth = stack.log_ends().boxes
    nearest = np.argsort(np.linalg.norm(centres(truth) - centres(truth)[0], axis=1))
    low = truth[nearest[:4], :2].min(axis=0)
    merged = [*low, *((truth[nearest[:4], :2] + truth[nearest[:4], 2:]).max(axis=0) - low)]
    given = np.float32([*truth[nearest[7:]], merged, (2, 2, 30, 30)])
    ends = review(detector, stack.picture, given, np.full(len(given), 0.95))
    assert len(ends) == len(truth)
    assert overlaps(truth, ends.boxes).max(axis=1).min() > 0.7


def test_an_outline_around_the_heartwood_grows_to_the_whole_end():
    picture = np.full((300, 300, 3), 25, "u1")
    cv2.circle(picture, (150, 150), 100, (150, 195, 225), cv2.FILLED)
    cv2.circle(picture, (150, 150), 68, (50, 80, 135), cv2.FILLED)
    picture += np.random.default_rng(0).integers(20, size=(300, 300, 1), dtype="u1")
    traced = fit_outlines(picture, [(80, 80, 140, 140)], [1])
    assert traced.diameters_px[0] < 150
    given = np.float32([(55, 55, 190, 190)])
    ends = correct_outlines(load_network(OUTLINE_FILE), picture, traced, given)
    assert ends.diameters_px[0] == pytest.approx(201, rel=0.025)


def test_cut_faces_that_no_end_covers_are_marked(stack):
    picture, truth = stack.picture, stack.log_ends()
    area, left_out = SearchArea.of(picture, None, None), truth.ellipses[:, 0].argsort()[:4]
    seen = face_map.FaceMap.of(load_network(MAP_FILE), picture, area, truth.boxes)
    ends = truth.select(np.setdiff1d(np.arange(len(truth)), left_out))
    [doubt] = gather_evidence(seen, area, ends, truth.boxes[:0], truth.scores[:0]).doubts()
    assert doubt.code == "ends_unexplained"
    places = truth.ellipses[left_out, :2]
    assert ((places > doubt.box[:2]) & (places < doubt.box[2:])).all()
    assert doubt.box[2] < picture.shape[1] / 2


@pytest.mark.parametrize(("degrees", "expected"), [(25, []), (55, ["aslant"])])
def test_only_a_steep_slant_is_doubted(detector, stack, degrees, expected):
    picture = cv2.resize(stack.picture, None, fx=np.cos(np.radians(degrees)), fy=1)
    assert codes(detector.detect(picture)) == expected


def test_a_stack_that_the_frame_cuts_is_doubted_but_not_one_that_a_region_cuts(detector, stack):
    height, width = stack.picture.shape[:2]
    [doubt] = detector.detect(stack.picture[:, : width // 2]).doubts
    assert doubt.code == "cut_off"
    assert doubt.box[0] > width // 2 - 100
    assert codes(detector.detect(stack.picture, (0, 0, width // 2, height))) == []


def test_a_stack_behind_is_marked_unless_a_region_leaves_it_out(detector, stack):
    far = cv2.resize(draw_stack(81, 24, (45, 80)).picture, None, fx=0.33, fy=0.33, interpolation=3)
    height, width = stack.picture.shape[:2]
    picture = np.pad(stack.picture, ((0, 0), (0, far.shape[1]), (0, 0)), "edge")
    picture[: len(far), width:] = far
    [doubt] = [one for one in detector.detect(picture).doubts if one.code == "stack_behind"]
    assert doubt.box[0] >= width
    near = detector.detect(picture, (0, 0, width, height))
    assert (len(near), near.doubts) == (24, ())


def test_without_its_networks_the_count_goes_on_with_a_doubt(
    detector, stack, monkeypatch, tmp_path
):
    monkeypatch.setattr(look, "MAP_FILE", tmp_path / "missing.onnx")
    ends = detector.detect(stack.picture)
    assert (len(ends), codes(ends)) == (24, ["no_second_look"])


def test_tiles_leave_no_seam(stack, monkeypatch):
    def centre_plane():
        whole = slice(0, None), slice(0, None)
        level = face_map.MapLevel.of(load_network(MAP_FILE), stack.picture, 0.7, whole)
        return level.planes[..., face_map.CENTRE]

    at_once = centre_plane()
    monkeypatch.setattr(face_map, "_TILE_PX", 192)
    assert at_once.max() > 0.9
    np.testing.assert_allclose(centre_plane(), at_once, atol=0.2)


@pytest.mark.parametrize("name", ["coins", "coffee", "grass", "gravel"])
def test_things_that_are_only_round_or_rough_are_no_ends(detector, name):
    photograph = np.atleast_3d(getattr(skimage.data, name)())[..., ::-1]
    assert not len(detector.detect(np.ascontiguousarray(photograph).squeeze()))
