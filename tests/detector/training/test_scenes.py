from dataclasses import replace

import cv2
import numpy as np
import pytest

from millsight.detector.training import layouts
from millsight.detector.training.augmentation import overgrow
from millsight.detector.training.scene_maker import SceneMaker
from millsight.detector.training.scenes import TrainingScene
from millsight.detector.training.stacks import BOX_MARGIN, Woodpile

SIDE_PX = 200
WHITE, BLACK = np.full((8, 8, 3), 9, "f4"), np.zeros((8, 8, 3), "f4")


def draw(layout, face=WHITE, bark=BLACK):
    woodpile = Woodpile(np.stack([face, face]), np.ones(2, "f4"), [bark, bark])
    return woodpile.draw(np.random.default_rng(0), np.zeros((SIDE_PX, SIDE_PX, 3), "f4"), layout)


def logs_at(centres, yaw_deg=0):
    camera = replace(
        layouts.Viewpoint.of(np.random.default_rng(0), SIDE_PX, yaw_deg, 0), distance=2000
    )
    radii = np.full(len(centres), 30.0)
    return layouts.Layout(np.array(centres, float), radii, camera, 600, splay=0, misshapen=0)


def lit_box(scene):
    return cv2.boundingRect(scene.picture.any(axis=2).astype("u1"))


@pytest.mark.parametrize("yaw_deg", [0, -40, 60])
def test_an_end_narrows_with_the_angle_and_its_box_fits_it(yaw_deg):
    scene = draw(logs_at([(100, 100, 0)], yaw_deg))
    sides_px = scene.ends[0, 2:] / BOX_MARGIN
    np.testing.assert_allclose(sides_px, (60 * np.cos(np.radians(yaw_deg)), 60), atol=0.5)
    np.testing.assert_allclose(lit_box(scene)[2:], sides_px, atol=1.5)


def test_a_log_seen_aslant_shows_its_side_to_the_edge_of_the_picture():
    left, _, width, _ = lit_box(draw(logs_at([(100, 100, 0)], 40), face=BLACK, bark=WHITE))
    assert (left > 90, left + width) == (True, SIDE_PX)


def test_an_end_behind_another_log_is_not_taught():
    scene = draw(logs_at([(100, 100, 0), (105, 100, 50), (165, 100, 50)]))
    assert len(scene.ends) == 2


def test_overgrown_ends_are_not_taught():
    corners = np.mgrid[0:SIDE_PX:20, 0:SIDE_PX:20].reshape(2, -1).T
    boxes = np.c_[corners, np.full((len(corners), 2), 20)].astype("f4")
    bare = TrainingScene(np.zeros((SIDE_PX, SIDE_PX, 3), "u1"), boxes)
    scene = overgrow(np.random.default_rng(1), bare, np.full((50, 50, 3), 100, "f4"))
    green = scene.picture[..., 1] / scene.picture[..., 1].max()
    hidden = [
        green[y + 3 : y + 17, x + 3 : x + 17].mean() for x, y in scene.ends[:, :2].astype(int)
    ]
    assert 0 < len(hidden) < len(boxes)
    assert max(hidden) < 0.5


def test_every_kind_of_scene_has_its_boxes_inside_its_picture():
    rng = np.random.default_rng(0)
    noise = rng.integers(256, size=(300, 300, 3), dtype="u1")
    photographs = [TrainingScene(noise), TrainingScene(noise, np.float32([(90, 90, 60, 60)]))]
    maker = SceneMaker(rng, photographs, [], 20, 0.1)
    for _ in range(80):
        scene = maker.make(rng)
        assert (scene.ends >= 0).all()
        assert (
            scene.ends[:, :2] + scene.ends[:, 2:] < np.add(scene.picture.shape[1::-1], 0.01)
        ).all()
