from datetime import UTC, datetime
from itertools import islice

import numpy as np
import pytest

from millsight.simulator.conveyor import Conveyor
from millsight.simulator.ends import draw_end
from millsight.simulator.mill import deliver
from millsight.simulator.stacks import draw_stack
from millsight.simulator.trucks import load_bunk


@pytest.mark.parametrize("bark", [False, True])
def test_the_drawn_end_has_the_size_and_place_that_its_truth_states(bark):
    sprite = draw_end(np.random.default_rng(1), 80, "amberpine", bark=bark)
    area = sprite.opacity.sum()
    y, x = np.indices(sprite.opacity.shape) + 0.5
    assert sprite.truth.diameter_px() == pytest.approx(80, rel=1e-4)
    drawn_px = 2 * np.sqrt(area / np.pi)
    assert drawn_px == pytest.approx(sprite.truth.diameter_px(under_bark=False), rel=2e-3)
    centre = [(x * sprite.opacity).sum() / area, (y * sprite.opacity).sum() / area]
    assert centre == pytest.approx(sprite.truth.centre, abs=0.2)


def test_a_stack_repeats_from_its_seed_and_its_logs_do_not_overlap():
    scene = draw_stack(3, 40, (20, 60))
    assert np.array_equal(scene.picture, draw_stack(3, 40, (20, 60)).picture)
    ends = scene.log_ends()
    apart = np.linalg.norm(ends.ellipses[:, None, :2] - ends.ellipses[:, :2], axis=2)
    touching = (ends.diameters_px[:, None] + ends.diameters_px) / 2
    assert np.all((apart > touching) | np.eye(40, dtype=bool))


@pytest.mark.parametrize("direction_deg", [0, 90, 200])
def test_every_log_rides_past_and_the_belt_starts_and_ends_empty(direction_deg):
    sprites = [draw_end(np.random.default_rng(2), 40, "frostfir")] * 12
    belt = Conveyor(sprites, (200, 160), direction_deg=direction_deg)
    travel = list(belt.travel(10, halt_chance=0.05))
    seen = [[end.number for end in belt.scene(place).ends] for place in travel]
    assert min(np.diff(travel)) < 0
    assert seen[0] == seen[-1] == []
    assert set().union(*seen) == set(range(12))


def test_logs_with_no_taper_are_cylinders():
    bunk = load_bunk(1, ["frostfir"] * 10, top_range_mm=(300, 300), length_m=5, taper_mm_per_m=0)
    assert bunk.volume_m3 == pytest.approx(3.53429, abs=1e-5)


def test_the_mills_belt_has_one_background_for_every_load():
    """Or its camera would rightly be taken to have been knocked."""
    start = datetime(2026, 3, 2, tzinfo=UTC)
    first, second = (next(islice(deliver(number).shots(start), 1, None)) for number in (13, 14))
    assert np.array_equal(first.picture, second.picture)
