"""Diameters and load volumes against the simulator's exact truth.

    python -m benchmarks.volume_accuracy [--mixed-loads N]

Every picture is a JPEG with four markers, and goes through the real detector. Loads also go
through the tracker and the volume stage, with default settings but for the length and the end.
"""

import argparse
from datetime import UTC, datetime

import cv2
import numpy as np

from millsight.config.settings import Settings
from millsight.detector.finder import Detector
from millsight.events.base import Topic
from millsight.events.frame_headers import FrameHeaders
from millsight.events.loads import Load
from millsight.events.logs import End, Log
from millsight.simulator.ends import SPECIES
from millsight.simulator.trucks import load_bunk
from millsight.streams.messages import Message, Received
from millsight.streams.state import State
from millsight.tracking.stage import DetectorStage
from millsight.vision.calibration import describe_ends, find_plane
from millsight.vision.pictures import decode_picture, encode_jpeg
from millsight.volume.stage import VolumeStage

MM_PER_PX, MARKER_PX = 3.0, 66
MARKER_MM = MM_PER_PX * MARKER_PX
NOON = datetime(2026, 6, 1, 12, tzinfo=UTC)


def random_bunk(seed, end_seen):
    random = np.random.default_rng([seed, 1])
    species = random.choice(SPECIES, random.integers(25, 70)).tolist()
    return load_bunk(seed, species, length_m=float(random.choice([3, 4, 5, 6])), end_seen=end_seen)


def diameters_mm(detector, scene):
    """Of each true end; NaN for one that was missed."""
    picture = decode_picture(encode_jpeg(scene.picture))
    ends = describe_ends(detector.detect(picture), find_plane(picture, None, None, MARKER_MM))
    centres = np.array([(end.ellipse.x, end.ellipse.y) for end in ends])
    for truth in scene.ends:
        gaps_px = np.linalg.norm(centres - truth.centre, axis=1)
        found = gaps_px.min() < truth.diameter_px() / 4
        yield (found and ends[gaps_px.argmin()].diameter_mm) or np.nan


def compare_angles(detector):
    bunks = [random_bunk(seed, "top") for seed in range(6)]
    scenes = [bunk.draw(seed, MM_PER_PX, marker_px=MARKER_PX) for seed, bunk in enumerate(bunks)]
    true_mm = np.concatenate([bunk.diameters_mm() for bunk in bunks])
    seen_mm = {
        degrees: np.array([mm for s in scenes for mm in diameters_mm(detector, s.tilted(degrees))])
        for degrees in (0, 25, 40)
    }
    for degrees, found_mm in seen_mm.items():
        print(
            f"{degrees:2} degrees: {np.isfinite(found_mm).sum()} of {len(true_mm)} ends; median "
            f"difference from square-on {np.nanmedian(abs(found_mm / seen_mm[0] - 1)):.2%}, "
            f"from the truth {np.nanmedian(abs(found_mm / true_mm - 1)):.2%}"
        )


def through(stage, messages):
    state = State()
    for sent in messages:
        place = {"partition": 0, "offset": 0, "written_at": NOON}
        received = Received(sent.topic, sent.key, sent.value, sent.headers, **place)
        yield from stage.apply(stage.prepare(received), state)


def without_species(messages):
    for message in messages:
        if message.headers.get("type") == "end":
            yield Message.of(Log(**message.parse(End).model_dump(exclude={"type", "crops"})))
        elif message.topic == Topic.ENDS:
            yield message


def measure_load(detector, seed, *ends_seen):
    """One camera for each of `ends_seen`: the first at the front, a second at the back."""
    bunk = random_bunk(seed, ends_seen[0])
    camera = {
        "kind": "truck",
        "log_length_m": bunk.length_m,
        "calibration": {"marker_mm": MARKER_MM},
    }
    settings = Settings(cameras={end: camera | {"end_seen": end} for end in ends_seen})
    headers = FrameHeaders(load_id=str(seed), stack=1, load_end=True).write()
    frames = []
    for back, camera_id in enumerate(ends_seen):
        scene = bunk.draw(seed, MM_PER_PX, back=bool(back), marker_px=MARKER_PX)
        picture = scene.tilted(seed * 7 % 51 - 25).picture
        frames.append(Message(Topic.FRAMES, camera_id, encode_jpeg(picture), headers))
    return bunk, load_of(frames, settings, detector)


def load_of(frames, settings, detector):
    logs = without_species(through(DetectorStage(settings, detector), frames))
    *_, load = (sent for sent in through(VolumeStage(settings), logs) if sent.topic == Topic.LOADS)
    return load.parse(Load)


def compare_loads(detector, seeds, *ends_seen):
    errors, rule_errors, covered, reaches, counted = [], [], [], [], []
    for seed in seeds:
        bunk, load = measure_load(detector, seed, *ends_seen)
        low, high = load.volume_interval_m3
        smalian_m3 = np.pi / 8e6 * (bunk.tops_mm**2 + bunk.butts_mm**2).sum() * bunk.length_m
        errors.append(load.volume_m3 / bunk.volume_m3 - 1)
        rule_errors.append(load.volume_m3 / smalian_m3 - 1)
        covered.append(low <= bunk.volume_m3 <= high)
        reaches.append(high / load.volume_m3 - 1)
        counted.append(load.log_count == len(bunk.species))
    print(
        f"{' and '.join(ends_seen)}: {len(seeds)} loads; {sum(counted)} counted exactly, "
        f"with a bias of {np.mean(errors, where=counted):+.2%}"
    )
    for truth, found in (("the cones", errors), ("Smalian of the true ends", rule_errors)):
        sizes = np.abs(found)
        print(
            f"  against {truth}: bias {np.mean(found):+.2%}, median error {np.median(sizes):.2%}, "
            f"worst {sizes.max():.2%}, within 1% {np.mean(sizes < 0.01):.0%}"
        )
    print(f"  the interval, +-{np.mean(reaches):.1%}, holds the cones in {np.mean(covered):.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mixed-loads", type=int, default=200)
    mixed_loads = parser.parse_args().mixed_loads
    cv2.setNumThreads(1)
    detector = Detector.load()
    compare_angles(detector)
    compare_loads(detector, range(100, 120), "top")
    compare_loads(detector, range(400, 420), "butt")
    compare_loads(detector, range(500, 520), "top", "butt")
    compare_loads(detector, range(1000, 1000 + mixed_loads), "mixed")


if __name__ == "__main__":
    main()
