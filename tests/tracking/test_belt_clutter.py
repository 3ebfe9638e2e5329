"""Only logs are counted, whatever else the shipped detector finds on a belt."""

import numpy as np
import pytest
from tests.support.camera_feed import CameraFeed, Errors, doubts, ends_at, run_belt

from millsight.config.cameras import CameraSettings
from millsight.detector.finder import Detector
from millsight.simulator.conveyor import Conveyor
from millsight.simulator.ends import SPECIES, draw_end
from millsight.tracking.belt import verification
from millsight.tracking.belt.blobs import add_blobs
from millsight.tracking.belt.verification import EndVerifier
from millsight.vision.reidentification.geometry import DIAMETER


@pytest.fixture(scope="module")
def detector():
    return Detector.load()


def belt(diameters_px, size=(320, 150), **options):
    random = np.random.default_rng(0)
    ends = [draw_end(random, size_px, SPECIES[n % 4]) for n, size_px in enumerate(diameters_px)]
    return Conveyor(ends, size, gap_range_px=(20, 120), **options)


@pytest.mark.parametrize(
    "clutter", [["grain"], ["chains", "cleats"], ["bark", "sawdust"], ["snow"], ["person", "wheel"]]
)
def test_clutter_is_not_counted(detector, clutter):
    conveyor = belt([70, 55, 85, 60, 75, 80], clutter=clutter)
    score = run_belt(CameraFeed(detector), conveyor, list(conveyor.travel(24)))
    assert (score.once, score.extra) == (6, 0)


def test_a_small_log_among_large_ones_is_counted(detector):
    conveyor, feed = belt([100, 110, 34, 100, 40], clutter=["grain"]), CameraFeed(detector)
    score = run_belt(feed, conveyor, list(conveyor.travel(20)))
    assert (score.once, score.extra, doubts(feed)) == (5, 0, set())


def test_size_alone_never_drops_a_log_in_silence(monkeypatch, detector):
    """The classifier is less sure of a small photographed end than of a drawn one."""

    def log_odds(_, spots):
        return np.where(spots[:, DIAMETER] < 60, 1.0, 6.0).astype(np.float32)

    monkeypatch.setattr(verification, "log_odds_of_ends", log_odds)
    conveyor, feed = belt([170, 180, 175, 34, 170], (480, 220)), CameraFeed(detector)
    run_belt(feed, conveyor, list(conveyor.travel(30)))
    assert (len(feed.logs), doubts(feed)) == (4, {"belt_not_followed"})


@pytest.mark.parametrize(("points", "counted"), [(0.3, 4), (-0.3, 3)])
def test_a_close_call_is_doubted_whichever_way_it_falls(monkeypatch, points, counted):
    def weigh(_, frame):
        return [points if size_px < 50 else 5.0 for size_px in frame.ends.diameters_px]

    monkeypatch.setattr(EndVerifier, "weigh", weigh)
    conveyor, feed = belt([80, 80, 40, 80]), CameraFeed()
    run_belt(feed, conveyor, list(conveyor.travel(20)), Errors())
    assert (len(feed.logs), doubts(feed)) == (counted, {"belt_not_followed"})


def test_an_empty_chain_gives_no_load(detector):
    conveyor, feed = belt([80], clutter=["chains"]), CameraFeed(detector)
    for travel_px in range(2000, 2400, 16):
        feed.show(conveyor.scene(travel_px).picture)
    assert feed.close().faces == []


def test_an_end_that_the_detector_misses_is_found_as_a_blob(detector):
    conveyor = belt([70])
    picture = conveyor.scene(conveyor.crossings_px[0]).picture
    found = detector.detect(picture)
    blobs = add_blobs(picture, found.select([]), CameraSettings())
    assert (blobs.scores.tolist(), blobs.diameters_px.tolist()) == (
        [0],
        [pytest.approx(70, rel=0.1)],
    )
    assert add_blobs(picture, found, CameraSettings()) is found
    assert not len(add_blobs(picture, ends_at([]), CameraSettings(region=(0, 0, 100, 150))))
