"""Simulated yards and belts, whose true ends stand in for the detector's."""

from datetime import UTC, datetime, timedelta
from functools import cache

import cv2
import numpy as np
import pytest
from tests.support.camera_feed import CameraFeed

from millsight.config.cameras import CameraSettings
from millsight.events.frame_headers import FrameHeaders
from millsight.simulator.conveyor import Conveyor
from millsight.simulator.ends import SPECIES, draw_end
from millsight.simulator.scenes import Scene
from millsight.simulator.stacks import draw_stack
from millsight.streams.state import State
from millsight.telemetry import health
from millsight.tracking.frames import ArrivedFrame, EncodedFrame, Frame
from millsight.tracking.knocks import ViewCheck, check_view

START = datetime(2026, 3, 2, 8, tzinfo=UTC)
SIZE = WIDTH, HEIGHT = 800, 500


def clutter(seed, size=SIZE, count=260):
    random = np.random.default_rng(seed)
    picture = np.full((size[1], size[0], 3), 110, np.uint8)
    for _ in range(count):
        corner = random.integers(0, size)
        far = corner + random.integers(-50, 50, 2)
        cv2.rectangle(picture, corner.tolist(), far.tolist(), random.uniform(40, 190, 3), -1)
    return cv2.GaussianBlur(picture, (0, 0), 1)


@cache
def stack(seed):
    return draw_stack(seed, 14, (40, 60), aspect=1.5)


def gate(seed=None, left=220, body=60, yard=0):
    """The yard, with a truck whose body is always the same and reaches `body` beyond its wood."""
    picture = clutter(yard)
    if seed is None:
        return Scene(picture, [])
    wood, top = stack(seed), 110
    height, width = wood.picture.shape[:2]
    truck = clutter(1, (width + 2 * body, HEIGHT - top))
    truck[:height, body:-body] = wood.picture
    picture[top:, left - body : left + width + body] = truck
    return Scene(picture, [end.moved(left, top) for end in wood.ends])


def knocked(scene, zoom=1.0, shift=(0, 0), degrees=0):
    motion = np.vstack([cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), degrees, zoom), (0, 0, 1)])
    motion[:2, 2] += shift
    picture = cv2.warpPerspective(scene.picture, motion, SIZE, borderMode=cv2.BORDER_REPLICATE)
    return Scene(picture, [end.projected(motion) for end in scene.ends])


def lit(scene, gain, shadow_from=WIDTH):
    light = np.where(np.arange(WIDTH) < shadow_from, gain, gain / 3)[:, None]
    return Scene(cv2.convertScaleAbs(scene.picture * light), scene.ends)


class Camera:
    def __init__(self, kind="truck", *, video=False):
        self.settings = CameraSettings(kind=kind, mm_per_px=4)
        self.state, self._video, self._time = State(), video, START
        self._random = np.random.default_rng(0)

    def doubt(self, scene, load_id=None, after_s=1, *, decides_log=False):
        self._time += timedelta(seconds=after_s)
        noise = self._random.integers(0, 6, scene.picture.shape, np.uint8)
        picture = cv2.add(scene.picture, noise)
        cv2.putText(picture, "2026-03-02 North gate", (8, 30), 0, 1, (255, 255, 255), 2)
        headers = FrameHeaders(captured_at=self._time, load_id=load_id, video=self._video)
        sent = EncodedFrame("north", b"jpeg", headers, str(self._time), self._time)
        frame = Frame.measure(ArrivedFrame.of(sent, self.settings), picture, scene.log_ends())
        self.state = self.state.restarted()
        return check_view(frame, self.state, decides_log=decides_log).scale_doubt


@pytest.fixture(autouse=True)
def _forget():
    yield
    health.clear_camera("north")


@pytest.mark.parametrize("earlier_loads", [1, 3])
@pytest.mark.parametrize(
    ("knock", "words"),
    [
        ({"zoom": 1.03}, "3% larger"),
        ({"zoom": 1.25}, "25% larger"),
        ({"zoom": 0.55}, "45% smaller"),
        ({"zoom": 0.8}, "20% smaller"),
        ({"shift": (24, 0)}, "moved by 3%"),
        ({"degrees": 4}, "moved by"),
    ],
)
def test_the_first_photo_after_a_knock_is_doubted(earlier_loads, knock, words):
    camera = Camera()
    for seed in range(earlier_loads):
        assert not camera.doubt(gate(seed, 200 + 15 * seed), f"L{seed}")
    doubt = camera.doubt(knocked(gate(3), **knock), "L9")
    assert doubt.code == "scale_changed"
    assert words in doubt.message


@pytest.mark.parametrize(("zoom", "pictures"), [(0.45, 1), (1.5, 2)])
def test_a_strong_zoom_is_noticed(zoom, pictures):
    camera = Camera()
    assert not any(camera.doubt(gate(seed, 200 + 15 * seed), f"L{seed}") for seed in range(2))
    later = [gate(), gate(2, 330, body=20)][:pictures]
    assert [camera.doubt(knocked(scene, zoom), f"K{n}") for n, scene in enumerate(later)][-1]


def test_another_background_is_doubted_and_once_accepted_both_are_known():
    camera = Camera()

    def elsewhere(seed):
        return gate(seed, 150 + 40 * seed, yard=7)

    assert not any(camera.doubt(gate(seed, 200 + 15 * seed), f"L{seed}") for seed in range(2))
    camera.doubt(elsewhere(0), "K0")
    assert "none of its old background" in camera.doubt(elsewhere(1), "K1").message
    camera.settings = camera.settings.model_copy(update={"view_checked_at": START})
    scenes = elsewhere(2), elsewhere(3), gate(0), gate(1), gate(2, 260), elsewhere(0), elsewhere(1)
    assert not any(camera.doubt(scene, f"M{n}") for n, scene in enumerate(scenes))
    assert "larger" in camera.doubt(knocked(elsewhere(2), 1.05), "N").message


def test_the_doubt_stays_until_someone_looks_or_the_camera_is_put_back():
    camera, dark = Camera(), Scene(np.zeros((HEIGHT, WIDTH, 3), np.uint8), [])
    assert not any(camera.doubt(gate(seed), f"L{seed}") for seed in range(2))
    for number, scene in enumerate([knocked(gate(2), 1.1), dark, knocked(gate(3), 1.1)]):
        assert camera.doubt(scene, f"K{number}", after_s=3600)
    assert "knocked" in health.warnings()["view of camera north"]
    assert not camera.doubt(gate(1), "back")
    assert camera.doubt(knocked(gate(2), 1.1), "again")
    camera.settings = camera.settings.model_copy(update={"view_checked_at": START})
    assert not any(camera.doubt(knocked(gate(seed), 1.1), f"M{seed}") for seed in range(3))
    assert "view of camera north" not in health.warnings()


@pytest.mark.parametrize("zoom", [1.6, 2.2])
def test_a_video_that_is_zoomed_far_in_is_noticed_within_a_round_of_looks(zoom):
    camera = Camera(video=True)
    few = Scene(clutter(0), [end.moved(20, 20) for end in stack(0).ends[:2]])
    for scene in (gate(), few, gate(), gate(1)):
        assert not camera.doubt(scene, after_s=4)
    *_, doubt = [camera.doubt(knocked(gate(), zoom), after_s=4) for _ in range(5)]
    assert "larger" in doubt.message


def test_trucks_and_light_raise_no_doubt():
    camera = Camera(video=True)
    driving = [gate(0, left, body=120) for left in (130, 170, 210, 210, 210, 250, 250, 250)]
    lights = [lit(gate(1), 0.3), lit(gate(2, 240), 1.6), lit(gate(), 1, shadow_from=300)]
    side_of_a_trailer = [Scene(np.roll(clutter(5), x, axis=1), []) for x in (0, 40, 40, 40)]
    gust = [knocked(gate(3), shift=(15, 0)), gate(3)]
    for scene in (*driving, gate(), *lights, *side_of_a_trailer, *gust):
        assert not camera.doubt(scene, after_s=4)
    camera.doubt(knocked(gate(3), 1.05), after_s=4)
    assert camera.doubt(knocked(gate(3), 1.05), after_s=0.5)


def test_a_patterned_belt_that_runs_and_stops_is_no_knock_but_a_zoom_is():
    random, camera = np.random.default_rng(0), Camera("conveyor", video=True)
    belt = Conveyor([draw_end(random, 110, SPECIES[0])] * 12, SIZE)
    frame, pattern = clutter(2), clutter(3, (WIDTH, 320))

    def scene(travel_px):
        picture = frame.copy()
        picture[90:410] = np.roll(pattern, travel_px, axis=1)
        ends = [belt.sprites[n].paste(picture, x, y, n) for n, x, y in belt.places(travel_px)]
        return Scene.showing(picture, ends)

    for travel_px in (0, 0, 30, 30, 30, 400, 700, 700, 730, 730, 730, 900):
        assert not camera.doubt(scene(travel_px), after_s=4)
    doubts = [camera.doubt(knocked(scene(px), 1.06), after_s=4) for px in (1000, 1100, 1200)]
    assert [bool(doubt) for doubt in doubts] == [False, True, True]


def test_a_camera_whose_frames_bring_their_own_scale_may_move():
    camera = Camera()
    camera.settings = CameraSettings(kind="truck", calibration={"marker_mm": 150})
    assert not any(camera.doubt(knocked(gate(n), 1 + n / 10), f"L{n}") for n in range(3))


def test_the_doubt_reaches_the_faces_after_the_knock_and_no_others():
    feed = CameraFeed(kind="truck", mm_per_px=4)
    for number, scene in enumerate([gate(0), gate(1), knocked(gate(2), 1.05)]):
        feed.show(scene.picture, scene.log_ends(), load_id=f"L{number}")
    codes = [[doubt.code for doubt in face.doubts] for face in feed.close().faces]
    health.clear_camera("camera")
    assert codes == [[], [], ["scale_changed"]]


def test_a_look_waits_briefly_for_a_frame_that_decides_no_log():
    camera = Camera("conveyor", video=True)

    def looks(after_s, *, decides_log):
        camera.doubt(gate(), after_s=after_s, decides_log=decides_log)
        return camera.state.get("view-check/north", ViewCheck).looks

    assert looks(1, decides_log=True) == 1
    assert looks(3.1, decides_log=True) == 1
    assert looks(0.1, decides_log=False) == 2
    assert looks(3.6, decides_log=True) == 3


def test_cleats_that_stand_in_each_others_places_are_no_background():
    random, camera = np.random.default_rng(0), Camera("conveyor", video=True)
    belt = Conveyor([draw_end(random, 110, SPECIES[0])] * 30, SIZE, gap_range_px=(60, 200))
    cleats = np.tile(clutter(3, (WIDTH // 5, SIZE[1]), 60), (1, 5, 1))

    def scene(travel_px):
        picture = np.roll(cleats, travel_px, axis=1)
        ends = [belt.sprites[n].paste(picture, x, y, n) for n, x, y in belt.places(travel_px)]
        return Scene.showing(picture, ends)

    in_step = [n * WIDTH // 5 for n in range(4, 14)]
    for travel_px in (*in_step, *(in_step[-1] + px + 40 for px in in_step[:4])):
        assert not camera.doubt(scene(travel_px), after_s=4)
