import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from millsight.detector.outlines import fit_outlines
from millsight.simulator.ends import draw_end
from millsight.simulator.stacks import draw_stack

WOOD, DARK = (120, 170, 210), (25, 28, 30)
AROUND = [48, 48, 104, 104]


def outline(picture, *boxes):
    return fit_outlines(picture, np.array(boxes, np.float32), np.ones(len(boxes), np.float32))


def paint(*ellipses, size=200, background=DARK):
    """Ellipses of (x, y, greatest, least, degrees, colour), with exact coverage of each pixel."""
    y, x = (np.indices((4 * size, 4 * size), np.float32) + 0.5) / 4
    fine = np.full((4 * size, 4 * size, 3), background, np.uint8)
    for centre_x, centre_y, greatest, least, degrees, colour in ellipses:
        turned = ((x - centre_x) + 1j * (y - centre_y)) * np.exp(-1j * np.radians(degrees))
        fine[np.hypot(turned.real / greatest, turned.imag / least) < 0.5] = colour
    return cv2.resize(fine, (size, size), interpolation=cv2.INTER_AREA)


def disc(x=100, y=100, diameter=100, colour=WOOD):
    return x, y, diameter, diameter, 0, colour


def resized(boxes, zoom, shift=0.0):
    corners = boxes[:, :2] + boxes[:, 2:] * ((1 - zoom) / 2 + shift)
    return np.hstack([corners, boxes[:, 2:] * zoom])


@pytest.fixture(scope="module")
def stack():
    return draw_stack(71, 30, (60, 120))


@pytest.mark.parametrize(
    "ellipse",
    [(100.3, 99.6, 120, 90, 30), (97.5, 101.2, 130, 70, 95), (100.7, 100.1, 17, 15, 150)],
)
def test_an_ellipse_is_found_to_a_fraction_of_a_pixel(ellipse):
    picture = paint((*ellipse, WOOD))
    ends = outline(picture, cv2.boundingRect((picture[..., 2] > 100).astype(np.uint8)))
    np.testing.assert_allclose(ends.ellipses[0, :4], ellipse[:4], atol=0.4)
    assert ends.ellipses[0, 4] == pytest.approx(ellipse[4], abs=5)
    np.testing.assert_allclose(ends.contours[0].mean(axis=0), ellipse[:2], atol=0.5)
    assert not ends.under_bark[0]
    assert not ends.cut_by_edge[0]


@pytest.mark.parametrize(("zoom", "shift"), [(1, 0), (1.25, 0.06), (0.88, -0.04)])
def test_a_stack_is_measured_under_bark_however_loose_the_boxes(stack, zoom, shift):
    truth = stack.log_ends()
    ends = outline(stack.picture, *resized(truth.boxes, zoom, shift))
    assert np.percentile(np.abs(ends.diameters_px / truth.diameters_px - 1), 80) < 0.01
    assert ends.under_bark.mean() > 0.85
    assert np.median(np.abs(ends.boxes[:, 2:] / truth.boxes[:, 2:] - 1)) < 0.015


def test_an_oblique_view_gives_the_greatest_and_least_diameters(stack):
    scene = stack.tilted(40)
    truth = scene.log_ends()
    ends = outline(scene.picture, *truth.boxes)
    assert np.median(np.abs(ends.ellipses[:, 2:4] / truth.ellipses[:, 2:4] - 1)) < 0.01


def test_debarked_logs_are_not_said_to_show_bark():
    scene = draw_stack(72, 20, (60, 100), bark=False)
    assert outline(scene.picture, *scene.log_ends().boxes).under_bark.mean() <= 0.1


@pytest.mark.parametrize("background", [DARK, (235, 230, 225)])
def test_the_ellipse_leaves_the_bark_out_and_the_box_takes_it_in(background):
    picture = paint(disc(diameter=110, colour=(55, 70, 95)), disc(), background=background)
    ends = outline(picture, [44, 44, 112, 112])
    assert ends.under_bark[0]
    assert ends.diameters_px[0] == pytest.approx(100, abs=0.5)
    np.testing.assert_allclose(ends.boxes[0], [45, 45, 110, 110], atol=1.5)


def cracked():
    picture = paint(disc())
    for tip in ((160, 110), (70, 40), (60, 150)):
        cv2.line(picture, (100, 100), tip, DARK, 4)
    return picture


def half_in_shade():
    picture = paint(disc())
    picture[:, 120:] //= 3
    return picture


@pytest.mark.parametrize(
    "draw",
    [
        cracked,
        half_in_shade,
        lambda: paint(disc(), disc(x=0), disc(x=200), disc(y=0), disc(y=200)),
        lambda: paint(disc(), disc(x=180, diameter=96, colour=DARK), disc(x=180, diameter=90)),
        lambda: paint(disc(), disc(diameter=70, colour=(40, 40, 200)), disc(diameter=62)),
        lambda: paint(disc(), disc(diameter=75, colour=(60, 90, 140))),
    ],
    ids=["cracks", "shade", "touching", "overlapped", "painted ring", "dark heart"],
)
def test_the_diameter_survives(draw):
    assert outline(draw(), AROUND).diameters_px[0] == pytest.approx(100, rel=0.025)


def test_an_end_at_the_edge_is_flagged_and_completed():
    ends = outline(paint(disc(x=20)), [0, 48, 72, 104])
    assert ends.cut_by_edge[0]
    assert ends.diameters_px[0] == pytest.approx(100, rel=0.02)
    np.testing.assert_allclose(ends.boxes[0], [0, 50, 70, 100], atol=1.5)


@pytest.mark.parametrize("box", [[0, 58, 25, 84], [4, 60, 22, 80]])
def test_a_sliver_at_the_edge_is_never_a_small_whole_log(box):
    assert outline(paint(disc(x=-25)), box).cut_by_edge[0]


def test_an_end_just_inside_the_edge_is_whole():
    assert not outline(paint(disc(x=53)), [0, 47, 106, 106]).cut_by_edge[0]


def test_an_end_that_fills_the_frame():
    sprite = draw_end(np.random.default_rng(3), 700, "amberpine")
    picture = np.zeros_like(sprite.picture)
    truth = sprite.paste(picture, *sprite.truth.centre, 0)
    ends = outline(picture, [0, 0, *picture.shape[:2]])
    assert ends.diameters_px[0] == pytest.approx(truth.diameter_px(), abs=1.5)


def test_the_diameter_holds_still_from_frame_to_frame(stack):
    random, truth = np.random.default_rng(0), stack.log_ends()
    diameters = []
    for shift in random.uniform(-1, 1, (6, 2)):
        frame = cv2.warpAffine(stack.picture, np.c_[np.eye(2), shift], stack.picture.shape[1::-1])
        frame = cv2.add(frame, random.integers(0, 10, frame.shape, np.uint8))
        boxes = truth.boxes + random.normal(0, 3, truth.boxes.shape)
        diameters.append(outline(frame, *boxes).diameters_px)
    assert np.median(np.std(diameters, axis=0) / truth.diameters_px) < 0.003


def test_no_boxes_and_a_view_of_a_picture():
    picture = paint(disc())
    assert outline(picture).contours.shape[::2] == (0, 2)
    mirrored = picture[:, ::-1]
    mirrored.flags.writeable = False
    assert outline(mirrored, AROUND).diameters_px[0] == pytest.approx(100, abs=0.3)


@given(
    size=st.tuples(st.integers(1, 40), st.integers(1, 40)),
    corner=st.tuples(st.floats(-500, 500), st.floats(-500, 500)),
    sides=st.tuples(st.floats(0, 500), st.floats(0, 500)),
    brightest=st.sampled_from([0, 255]),
)
def test_any_box_on_any_picture_gives_a_sound_outline(size, corner, sides, brightest):
    picture = np.random.default_rng(0).integers(0, brightest + 1, (*size, 3), np.uint8)
    ends = outline(picture, [*corner, *sides])
    assert np.isfinite(ends.contours).all()
    assert ends.ellipses[0, 2] >= ends.ellipses[0, 3] > 0
    x, y, width, height = ends.boxes[0]
    assert 0 <= x < x + width <= size[1] + 1e-3
    assert 0 <= y < y + height <= size[0] + 1e-3
