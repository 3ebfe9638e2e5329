"""Pictures that are read again, through every stage."""

import os
import sqlite3
import time
from contextlib import closing

import cv2
import numpy as np
import pytest
from tests.support.site import RECORD_KEEPERS

from millsight.dashboard.stage import history_path
from millsight.events.base import Topic
from millsight.simulator.conveyor import Conveyor
from millsight.simulator.ends import draw_end
from millsight.simulator.stacks import draw_stack
from millsight.vision.pictures import encode_jpeg

STAGES = ("detector", "species", "sorting", *RECORD_KEEPERS)
CAMERA = {"mm_per_px": 4, "log_length_m": 4, "load_per_folder": True}
LONG_AGO, LONG_AGO_S = "2026-05-28", 1_780_000_000


def start(site, **belt):
    cameras = {"gate": CAMERA | {"kind": "truck"}, "belt": CAMERA | belt}
    return site.start(STAGES, cameras=cameras, sorting={"deadline_ms": 60_000})


@pytest.fixture(scope="module")
def started(shared_site):
    return start(shared_site)


@pytest.fixture
def site(started):
    yield started
    started.check_agreement()


def save(path, picture):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), picture)
    os.utime(path, (LONG_AGO_S, LONG_AGO_S))


@pytest.mark.parametrize("label", ["run", ""])
def test_a_belt_that_is_read_again_on_a_later_day_counts_once_on_the_first(site, tmp_path, label):
    random = np.random.default_rng(len(label))
    ends = [draw_end(random, size, "frostfir") for size in random.uniform(60, 80, 5)]
    belt = Conveyor(ends, (420, 160), gap_range_px=(5, 30))
    for number, place in enumerate(belt.travel(16)):
        save(tmp_path / label / f"{number:03}.jpg", belt.scene(place).picture)
    before, sorted_before = len(site.latest(Topic.LOADS)), len(bin_days(site))
    site.read("belt", tmp_path)
    [first] = site.latest(Topic.LOADS)[before:]
    with closing(sqlite3.connect(history_path(site.settings))) as db, db:
        db.execute("UPDATE decisions SET at = ?", [LONG_AGO_S])
    site.read("belt", tmp_path)
    (tmp_path / label / "000.jpg").unlink()
    for path in tmp_path.rglob("*.jpg"):
        os.utime(path, (time.time(), time.time()))
    if not label:
        start(site, decision_line=[[280, 0], [280, 160]])
    site.read("belt", tmp_path)
    [load] = site.latest(Topic.LOADS)[before:]
    assert (load["log_count"], load["arrived_at"]) == (5, first["arrived_at"])
    assert bin_days(site) == [LONG_AGO] * (sorted_before + 5)
    assert site.get("/api/sorting", day=LONG_AGO).json()["logs_by_bin"] != {}


def bin_days(site):
    return [row["time"][:10] for row in site.rows("/api/decisions.csv")]


def test_a_load_that_is_put_away_in_done_is_one_load(site, tmp_path):
    save(tmp_path / "L9/1.jpg", cv2.resize(draw_stack(9, 20, (50, 70)).picture, (620, 460)))
    site.read("gate", tmp_path)
    before = site.latest(Topic.LOADS)
    os.renames(tmp_path / "L9", tmp_path / "done/L9")
    site.read("gate", tmp_path)
    assert len(site.latest(Topic.LOADS)) == len(before)
    assert [load["log_count"] for load in site.loads("L9")] == [20]


def test_a_folder_that_is_read_again_without_a_misfiled_photo(site, tmp_path):
    for seed in (1, 2):
        picture = draw_stack(seed, 20, (50, 70)).picture
        save(tmp_path / "L1" / f"{seed}.jpg", cv2.resize(picture, (620, 460)))
    site.read("gate", tmp_path)
    assert [load["log_count"] for load in site.loads("L1")] == [40]
    site.read("gate", tmp_path)
    assert [load["revision"] for load in site.loads("L1")] == [1]
    (tmp_path / "L1/1.jpg").unlink()
    site.read("gate", tmp_path)
    assert [load["log_count"] for load in site.loads("L1")] == [20]


@pytest.mark.parametrize("copy", ["turned", "shrunk"])
def test_a_copy_of_a_photo_counts_once_at_the_right_scale(site, tmp_path, copy):
    picture = cv2.resize(draw_stack(len(copy) + ord(copy[0]), 20, (50, 70)).picture, (620, 460))
    save(tmp_path / copy / "1.jpg", picture)
    site.read("gate", tmp_path)
    [alone] = site.loads(copy)
    other = np.rot90(picture) if copy == "turned" else cv2.resize(picture, None, fx=0.8, fy=0.8)
    save(tmp_path / copy / "1 copy.jpg", np.ascontiguousarray(other))
    site.read("gate", tmp_path)
    [load] = site.loads(copy)
    assert (load["log_count"], load["volume_m3"]) == (20, pytest.approx(alone["volume_m3"], 0.02))


def test_ends_stay_removed_when_a_photo_is_uploaded_again_with_another_scale(site):
    photo = encode_jpeg(cv2.resize(draw_stack(11, 20, (50, 70)).picture, (620, 460)))

    def upload(distance_mm):
        points = {"x1": 10, "y1": 10, "x2": 210, "y2": 10, "distance_mm": distance_mm}
        form = points | {"load_id": "U1", "log_length_m": 4}
        site.request("POST", "/api/photos", data=form, files={"photo": photo}).raise_for_status()
        site.send()
        [load] = site.loads("U1")
        return site.case(load)

    first = upload(800)
    false_ids = [end["log_id"] for end in first["ends"][:2]]
    kept = site.correct(first["load"], action="remove", log_ids=false_ids)["load"]
    again = upload(1000)
    assert (again["load"]["log_count"], again["original"]["log_count"]) == (18, 20)
    for now, before in [(again["load"], kept), (again["original"], first["load"])]:
        assert now["volume_m3"] == pytest.approx(1.25**2 * before["volume_m3"], 0.005)
