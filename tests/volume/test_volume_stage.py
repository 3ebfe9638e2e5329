from math import pi

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.volume.mill import SETTINGS, START, Mill

from millsight.events.base import derive_id
from millsight.events.frames import Ellipse
from millsight.events.logs import FaceEnd, Log
from millsight.events.manifests import Manifest
from millsight.scaling.logs import log_volume
from millsight.volume import visits

AREA_M2 = pi / 4 * 0.3**2


def face(name, diameters_mm, *, length_m=4.0, source="camera", ends_load=True, **where):
    where = {"camera_id": name, "kind": "truck", "load_id": "L1", "face_id": name} | where
    logs = [
        Log(
            **where,
            id=f"{name}-{number}",
            number=number,
            seen_at=START,
            read_at=START,
            frame_id="1",
            frame_count=1,
            score=1,
            ellipse=Ellipse(x=0, y=0, major=9, minor=9, angle_deg=0),
            diameter_px=9,
            diameter_mm=size,
            under_bark=True,
            volume_basis=log_volume(size, True, length_m, source, "mixed", SETTINGS.scaling)[1],
        )
        for number, size in enumerate(diameters_mm, 1)
    ]
    times = {"started_at": START, "ended_at": START}
    end = FaceEnd(
        **where, **times, id=name, log_count=len(logs), ends_load=ends_load, closed_by="quiet"
    )
    return [*logs, end]


def manifest(*lengths_m, **fields):
    return Manifest(**{"load_id": "L1"} | fields, species="spruce", log_lengths_m=lengths_m)


@pytest.fixture
def mill():
    return Mill()


def test_each_stack_has_its_own_length_whenever_the_manifest_comes(mill):
    truck = [
        *face("a", [300] * 3, length_m=None, ends_load=False, camera_id="gate"),
        *face("b", [300] * 2, length_m=None, stack=2, camera_id="gate"),
    ]
    without, revised = mill.send(*truck, manifest(4, 6))
    [at_once] = Mill().send(manifest(4, 6), *truck)
    assert (without.volume_m3, without.log_count, without.revision) == (None, 5, 1)
    assert (revised.id, revised.revision) == (without.id, 2)
    assert revised.volume_m3 == pytest.approx(AREA_M2 * (3 * 4 + 2 * 6), abs=1e-4)
    assert revised == at_once.model_copy(update={"revision": 2})


@pytest.mark.parametrize(
    ("source", "expected"), [("camera", (5, "manifest")), ("scaler", (4, "scaler"))]
)
def test_a_manifest_outranks_the_camera_but_not_a_scaler(mill, source, expected):
    [load] = mill.send(manifest(5), *face("a", [300], source=source))
    basis = load.stacks[0].volume_basis
    assert (basis.length_m, basis.length_source) == expected


def test_a_manifest_that_changes_nothing_gives_no_revision(mill):
    mill.send(*face("a", [300]))
    mill.send(manifest())
    assert mill.send(manifest()) == []
    [load] = mill.send(manifest(stacks=3))
    assert [doubt.code for doubt in load.doubts] == ["stacks_missing"]


def test_a_second_face_revises_the_load_and_the_conveyor_is_another(mill):
    front, both, belt = mill.send(
        *face("front", [280] * 4), *face("back", [320] * 4), *face("belt", [300], kind="conveyor")
    )
    assert (both.id, both.revision, both.log_count) == (front.id, 2, 4)
    assert both.volume_m3 == pytest.approx(4 * pi / 8 * (0.28**2 + 0.32**2) * 4, abs=1e-4)
    assert (belt.id != front.id, belt.revision, belt.log_count) == (True, 1, 1)


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=5))
def test_replays_from_anywhere_count_once(replays):
    events = [*face("a", [200, 250, 300, 350], ends_load=False), *face("b", [310] * 6, stack=2)]
    [expected] = Mill().send(*events)
    mill, position = Mill(), 0
    for crash_at, back_to in replays:
        mill.send(*events[position:crash_at])
        position = min(back_to, max(crash_at, position))
    assert mill.send(*events[position:])[-1] == expected


def test_pictures_run_again_with_a_calibration_replace_the_first_result(mill):
    first, same, calibrated = mill.send(
        *face("a", [None] * 3), *face("a", [None] * 3), *face("a", [300] * 4)
    )
    assert same == first
    assert (calibrated.revision, calibrated.log_count) == (2, 4)
    assert calibrated.volume_m3 == pytest.approx(16 * AREA_M2, abs=1e-4)


def test_a_lost_log_is_estimated_until_it_comes(mill):
    lost, *rest = face("a", [400, 300, 300])
    estimated, whole = mill.send(*rest, lost)
    assert (estimated.log_count, estimated.estimated_log_count) == (3, 1)
    assert (whole.log_count, whole.estimated_log_count, whole.revision) == (3, 0, 2)
    assert whole.volume_m3 > estimated.volume_m3


def test_a_long_conveyor_load_keeps_its_checkpoints_small(mill):
    *logs, end = face("belt", [200 + number % 200 for number in range(6000)], kind="conveyor")
    mill.send(*logs[:3000])
    assert mill.send(*logs[3000:-10], day=10) == mill.send(*logs[-10:], day=20) == []
    assert mill.checkpoint_bytes < 6000
    assert mill.send(end, day=20)[0].estimated_log_count == 0


def test_old_loads_and_manifests_are_forgotten(mill):
    mill.send(*face("a", [300]), manifest(5), manifest(load_id="never came"))
    assert mill.send(manifest(6), day=13)[0].revision == 3
    mill.send(manifest(load_id="L2"), day=30)
    kinds = [key.split("/")[0] for key in mill.state.keys("")]
    assert kinds == ["delivery", "label", "label", "label", "overview", "seen"]


def test_a_label_that_is_never_changed_starts_a_new_delivery_at_a_limit(mill, monkeypatch):
    monkeypatch.setattr(visits, "MOST_FACES", 2)
    loads = mill.send(*face("a", [300]), *face("b", [300], stack=2), *face("c", [300], stack=3))
    assert [(load.log_count, load.revision) for load in loads] == [(1, 1), (2, 2), (1, 1)]


@pytest.mark.parametrize(
    ("where", "scale_source", "tolerance"),
    [
        ({}, "camera", 0.08),
        ({}, "markers", 0),
        ({"camera_id": "upload"}, "header", 0),
        ({"kind": "conveyor"}, "camera", 0),
    ],
)
def test_a_gate_with_a_fixed_scale_allows_for_where_trucks_stop(
    mill, where, scale_source, tolerance
):
    *logs, end = face("a", [300 / 0.92] * 40, **where)
    [load] = mill.send(*logs, end.model_copy(update={"scale_source": scale_source}))
    assert load.faces[0].distance_tolerance == tolerance
    assert (load.volume_interval_m3[0] < 40 * AREA_M2 * 4) == bool(tolerance)


def test_a_long_conveyor_load_takes_a_few_bytes_a_log(mill):
    sizes_mm = np.random.default_rng(0).uniform(150, 400, 3000).round().tolist()
    *logs, end = face("belt", sizes_mm, kind="conveyor")
    mill.send(*(log.model_copy(update={"id": derive_id("belt", log.number)}) for log in logs), end)
    assert mill.checkpoint_bytes < 15 * len(logs)


@pytest.mark.parametrize(
    ("sizes_mm", "is_doubted"),
    [
        ([4000] * 9, True),
        ([25] * 9, True),
        ([200] * 40 + [700], True),
        ([200] * 900 + [700], False),
    ],
)
def test_sizes_that_no_timber_has_are_doubted_but_not_one_giant_in_a_shift(sizes_mm, is_doubted):
    [load] = Mill().send(*face("belt", sizes_mm, kind="conveyor"))
    assert [doubt.code for doubt in load.doubts] == ["implausible_size"] * is_doubted


def test_a_length_that_could_not_be_read_is_a_doubt(mill):
    [load] = mill.send(manifest(unreadable=["log_lengths_m"]), *face("a", [300]))
    assert [doubt.code for doubt in load.doubts] == ["manifest_unclear"]
    assert mill.send(manifest(5))[0].doubts == []
