"""Hidden is not absent. The tracker is told the ends that show."""

import numpy as np
import pytest
from tests.support.camera_feed import CameraFeed, Errors, ends_at
from tests.support.stack_scenes import covered

from millsight.simulator.scenes import Scene
from millsight.simulator.stacks import stack_up
from millsight.simulator.trucks import pan_across
from millsight.vision.pictures import decode_picture


@pytest.fixture(scope="module")
def stack(sprites):
    return stack_up(np.random.default_rng(0), sprites[:30])


@pytest.fixture(scope="module")
def hidden(stack):
    return covered(stack, 150, 290)


def counts(scenes, errors=None):
    feed = CameraFeed(kind="truck")
    for scene in scenes:
        feed.show(scene.picture, errors.spoil(scene) if errors else scene.log_ends())
    return [face.log_count for face in feed.close().faces]


@pytest.mark.parametrize(
    "runs", [(1, 1), (1, 4), (4, 40), (0, 1, 1), (0, 40, 4), (3, 30, 3), (0, 5, 5, 40)], ids=str
)
def test_someone_stands_in_front(stack, hidden, runs):
    """Runs of frames, in which the stack is whole and hidden by turns."""
    scenes = [(stack, hidden)[run % 2] for run, length in enumerate(runs) for _ in range(length)]
    assert len(hidden.ends) < 20
    assert counts(scenes) == [30]


def test_someone_walks_by_while_the_detector_errs(stack):
    walk = [covered(stack, left, left + 120) for left in range(100, 260, 8)]
    scenes = [*[walk[0]] * 15, *walk, *[walk[-1]] * 25]
    assert counts(scenes, Errors(0.03, 0.3, 0.01)) == [30]


def test_the_picture_shows_the_stack_and_not_who_stood_in_front(stack, hidden):
    feed = CameraFeed(kind="truck")
    for scene in (hidden, hidden, stack, hidden):
        feed.show(scene.picture, scene.log_ends())
    picture = decode_picture(feed.close().pictures[feed.faces[0].picture_id].value)
    assert np.abs(picture.astype(int) - stack.picture).mean() < 4


def test_an_end_that_is_half_covered_keeps_its_size(stack, hidden):
    feed, ellipses = CameraFeed(kind="truck"), hidden.log_ends().ellipses
    at_border = (np.abs(ellipses[:, :1] - (150, 290)) < ellipses[:, 2:3] / 2).any(axis=1)
    ellipses[at_border, 2:4] *= 0.8
    for scene, ends in [*[(stack, stack.log_ends())] * 3, *[(hidden, ends_at(ellipses))] * 9]:
        feed.show(scene.picture, ends)
    true_px = sorted(end.diameter_px() for end in stack.ends)
    assert at_border.any()
    assert sorted(log.diameter_px for log in feed.close().logs) == pytest.approx(true_px, abs=0.1)


def test_a_crane_unloads_it_and_each_grab_hangs_in_the_air_for_a_while(sprites, stack):
    scenes = []
    for left in range(30, 0, -5):
        for lift_px in (0, 0, 0, 0, 30, 60, 60, 60, 60, 60):
            picture = np.full_like(stack.picture, 40)
            ends = [
                sprites[n].paste(
                    picture, end.centre[0], end.centre[1] - lift_px * (n >= left - 5), n
                )
                for n, end in enumerate(stack.ends[:left])
            ]
            scenes.append(Scene.showing(picture, ends))
    assert counts(scenes[:10]) == counts(scenes[:44]) == [30]


def test_ends_behind_a_passing_truck_are_not_taken_for_hidden_logs(sprites):
    long_stack = stack_up(np.random.default_rng(0), sprites[:60], aspect=5)
    scenes = []
    for scene in pan_across(long_stack, 340, 35):
        picture = np.pad(scene.picture, ((0, 60), (0, 0), (0, 0)))
        y = len(picture) - 35
        behind = [sprites[100 + n].paste(picture, x, y, 100 + n) for n, x in enumerate((40, 300))]
        scenes.append(Scene(picture, [*scene.ends, *behind]))
    assert counts(scenes)[0] - 60 in (0, 1, 2)
