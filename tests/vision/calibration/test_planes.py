import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from millsight.config.calibration import Calibration, Lens
from millsight.errors import InputError
from millsight.simulator.scenes import Scene
from millsight.simulator.stacks import draw_stack
from millsight.vision.calibration import Plane, describe_ends, find_plane, why_no_plane
from millsight.vision.calibration.markers import marker_cells
from millsight.vision.pictures import decode_picture, encode_jpeg

MM_PER_PX, MARKER_PX = 2.5, 60
MARKER_MM = MM_PER_PX * MARKER_PX
SPOTS = [(0.12, 0.2), (0.88, 0.2), (0.85, 0.8), (0.15, 0.8), (0.5, 0.5)]
BLANK = np.zeros((600, 800, 3), np.uint8)
SQUARE = [(100, 100), (700, 100), (700, 500), (100, 500)]


@pytest.fixture(scope="module")
def stack():
    return draw_stack(1, 40)


def with_markers(scene, sides_px, ids=(7, 7, 49, 23, 0)):
    """Markers at any turn, two of which share an id."""
    picture = scene.picture.copy()
    height, width = picture.shape[:2]
    for index, (side_px, marker_id, (x, y)) in enumerate(zip(sides_px, ids, SPOTS, strict=False)):
        marker = np.kron(marker_cells(marker_id), np.ones((10, 10), np.uint8))
        place = cv2.getRotationMatrix2D((39.5, 39.5), 17 + 80 * index, side_px / 60)
        place[:, 2] += (x * width - 40, y * height - 40)
        colour = cv2.cvtColor(marker, cv2.COLOR_GRAY2BGR)
        cv2.warpAffine(colour, place, (width, height), picture, borderMode=cv2.BORDER_TRANSPARENT)
    return Scene(picture, scene.ends)


def errors(stack, seen, plane):
    found = [end.diameter_mm or np.nan for end in describe_ends(seen.log_ends(), plane)]
    return np.array(found) / [MM_PER_PX * end.diameter_px() for end in stack.ends] - 1


@pytest.mark.parametrize("degrees", [0, 25, -40])
@pytest.mark.parametrize(("count", "tolerance"), [(4, 0.004), (2, 0.01), (1, 0.06)])
def test_markers_anywhere_give_the_plane(stack, degrees, count, tolerance):
    seen = with_markers(stack, [MARKER_PX] * count).tilted(degrees)
    plane = find_plane(decode_picture(encode_jpeg(seen.picture)), None, None, MARKER_MM)
    assert len(plane.markers) == count
    assert np.nanmedian(np.abs(errors(stack, seen, plane))) < tolerance


def test_glare_does_not_enlarge_the_logs(stack):
    seen = with_markers(stack, [MARKER_PX] * 4)
    light = cv2.GaussianBlur((seen.picture / 255) ** 2.2, (0, 0), 1.2)
    plane = find_plane((255 * light ** (1 / 2.2)).astype(np.uint8), None, None, MARKER_MM)
    assert abs(errors(stack, seen, plane).mean()) < 0.004


def test_hidden_markers_give_no_guess(stack):
    assert find_plane(stack.picture, None, Calibration(marker_mm=150)) is None
    assert find_plane(stack.picture, 2.5, None, marker_mm=150) is None
    assert find_plane(stack.picture, None, None) is None
    assert {end.diameter_mm for end in describe_ends(stack.log_ends(), None)} == {None}


def test_a_marker_of_another_size_is_left_out_or_spoils_the_plane(stack):
    seen = with_markers(stack, [60, 60, 45, 60, 60]).tilted(20)
    plane = find_plane(seen.picture, None, None, MARKER_MM)
    assert len(plane.markers) == 4
    assert np.abs(errors(stack, seen, plane)).max() < 0.01
    assert find_plane(with_markers(stack, [60, 40]).picture, None, None, MARKER_MM) is None


def test_markers_that_give_no_plane_say_why(stack):
    mirrored = np.ascontiguousarray(with_markers(stack, [60] * 4).picture[:, ::-1])
    assert find_plane(mirrored, None, None, MARKER_MM) is None
    assert "are mirrored" in why_no_plane(mirrored)
    assert "no markers were found" in why_no_plane(stack.picture)
    assert "2 markers that were found differ" in why_no_plane(with_markers(stack, [60, 40]).picture)


def known(pixels, millimetres, **fields):
    points = [{"px": px, "mm": mm} for px, mm in zip(pixels, millimetres, strict=True)]
    return Calibration(**{"picture_size": (800, 600)} | fields, points=points)


def test_known_points_correct_for_perspective(stack):
    seen = stack.tilted(30)
    pixels = [end.wood[0].tolist() for end in seen.ends[::6]]
    millimetres = [(MM_PER_PX * end.wood[0] * (1, -1)).tolist() for end in stack.ends[::6]]
    calibration = known(pixels, millimetres, picture_size=seen.picture.shape[1::-1])
    plane = find_plane(seen.picture, None, calibration)
    assert np.abs(errors(stack, seen, plane)).max() < 0.002


@pytest.mark.parametrize(
    ("pixels", "millimetres", "cause"),
    [
        (SQUARE, [(0, 0), (600, 0), (0, 400), (600, 400)], "fix no plane"),
        ([(0, 0), (50, 50), (99, 99), (0, 99)], [(0, 0), (1, 1), (2, 2), (0, 2)], "fix no plane"),
        ([(5, 5)] * 4, SQUARE, "fix no plane"),
        ([*SQUARE, (400, 300)], [*SQUARE, (440, 300)], "most at point 5"),
    ],
)
def test_points_that_cannot_be_right_are_refused(pixels, millimetres, cause):
    with pytest.raises(InputError, match=cause):
        find_plane(BLANK, None, known(pixels, millimetres))


def test_far_from_a_small_patch_of_points_no_diameter_is_given(stack):
    patch = [(60, 300), (100, 300), (100, 340), (60, 340)]
    calibration = known(patch, patch, picture_size=stack.picture.shape[1::-1])
    ends = describe_ends(stack.log_ends(), find_plane(stack.picture, None, calibration))
    assert {end.diameter_mm is None for end in ends if end.ellipse.x > 400} == {True}
    assert any(end.diameter_mm for end in ends)


def test_a_calibration_holds_only_at_its_own_resolution():
    with pytest.raises(InputError, match="400 x 300 pixels but the calibration was made at 800"):
        find_plane(BLANK[::2, ::2], None, known(SQUARE, SQUARE))
    with pytest.raises(ValidationError, match="need picture_size"):
        known(SQUARE, SQUARE, picture_size=None)


@given(st.floats(-4e-4, 4e-4), st.floats(-4e-4, 4e-4), st.floats(0, 180), st.booleans())
def test_an_ellipse_measures_as_its_outline_does(slant_x, slant_y, degrees, bent):
    lens = Lens(focal_px=(900, 900), centre_px=(400, 300), distortion=(-0.2, 0.05, 0, 0, 0))
    homography = np.array([[2, 0.3, 9], [0.1, 3, 5], [slant_x, slant_y, 1]])
    plane = Plane(homography, lens if bent else None)
    turn = np.exp(1j * np.linspace(0, 2 * np.pi, 360, endpoint=False))
    outline = 600 + 400j + (50 * turn.real + 35j * turn.imag) * np.exp(1j * np.radians(degrees))
    outline = np.column_stack([outline.real, outline.imag])
    [(diameter_mm, *axes_mm)] = plane.diameters_mm([(600, 400, 100, 70, degrees)])
    outline_mm = plane.to_mm(outline).astype(np.float32)
    assert np.pi / 4 * diameter_mm**2 == pytest.approx(cv2.contourArea(outline_mm), rel=2e-3)
    fitted_mm = cv2.fitEllipse(outline_mm)[1]
    assert axes_mm == pytest.approx(sorted(fitted_mm), rel=2e-3)


def test_nothing_is_measured_beyond_the_horizon():
    plane = Plane(np.array([[1, 0, 0], [0, 1, 0], [-0.01, 0, 1]]))
    sizes = plane.diameters_mm([(50, 0, 9, 9, 0), (99, 0, 9, 9, 0), (150, 0, 9, 9, 0)])
    assert np.isnan(sizes[:, 0]).tolist() == [False, True, True]
