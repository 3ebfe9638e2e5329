"""Drives the detector stage directly, one frame after another, and sorts what it gives."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import numpy as np

from millsight.config.cameras import CameraSettings
from millsight.config.settings import Settings
from millsight.events.base import Topic
from millsight.events.frame_headers import FrameHeaders
from millsight.events.frames import FrameResult
from millsight.events.logs import End, FaceEnd
from millsight.streams.messages import Received
from millsight.streams.state import State
from millsight.tracking.stage import DetectorStage
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import encode_jpeg

START = datetime(2026, 3, 2, 8, tzinfo=UTC)
FRAME_INTERVAL = timedelta(seconds=0.1)


class ToldDetector:
    """Reports the ends that it was last told of."""

    ends: LogEnds
    name = second_look = None

    def detect(self, picture, region, diameter_range_px, least_score, fast):
        return self.ends


class ToldStage(DetectorStage):
    def _find_ends(self, picture, camera, search):
        return self._detector.ends


class CameraFeed:
    """With no detector, `show` takes the ends together with the picture."""

    def __init__(self, detector=None, scaling=None, **camera):
        self.detector = detector or ToldDetector()
        settings = Settings(cameras={"camera": CameraSettings(**camera)}, scaling=scaling or {})
        self.stage = (DetectorStage if detector else ToldStage)(settings, self.detector)
        self.state = State()
        self.messages = []
        self.offset = 0
        self.now = START

    def show(self, picture, ends=None, **headers):
        if ends is not None:
            self.detector.ends = ends
        encoded = picture if isinstance(picture, bytes) else encode_jpeg(picture, 92)
        return self.send(encoded, FrameHeaders(**headers).write())

    def close(self):
        self.send(b"", FrameHeaders(closes="source_end").write())
        return self

    def send(self, value, headers):
        output = self.stage.apply(self.stage.prepare(self.receive(value, headers)), self.state)
        self.messages += output
        return output

    def receive(self, value, headers):
        self.offset, self.now = self.offset + 1, self.now + FRAME_INTERVAL
        place = {"partition": 0, "offset": self.offset - 1, "written_at": self.now}
        return Received(Topic.FRAMES, "camera", value, headers, **place)

    @property
    def frames(self):
        return self._events("frame", FrameResult)

    @property
    def logs(self):
        return self._events("end", End)

    @property
    def faces(self):
        return self._events("face_end", FaceEnd)

    @property
    def pictures(self):
        return {sent.key: sent for sent in self.messages if sent.topic == Topic.PICTURES}

    def _events(self, name, model):
        return [sent.parse(model) for sent in self.messages if sent.headers.get("type") == name]


def doubts(feed):
    return {doubt.code for face in feed.faces for doubt in face.doubts}


def count_stacks(detector, pictures):
    feed = CameraFeed(detector, kind="truck")
    for picture in pictures:
        feed.show(picture)
    return feed.close()


@dataclass
class Errors:
    """What a poor detector does to the true ends."""

    miss_chance: float = 0.0
    false_chance: float = 0.0
    jitter: float = 0.0
    """The standard error of centres and diameters, as a share of the diameter."""
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def spoil(self, scene):
        ends = scene.log_ends()
        ends = ends.select(self.random.random(len(ends)) >= self.miss_chance)
        noise = self.random.normal(0, self.jitter, (len(ends), 3)) * ends.diameters_px[:, None]
        ellipses = ends.ellipses + noise[:, [0, 1, 2, 2, 2]] * (1, 1, 1, 1, 0)
        cut = ends.cut_by_edge
        if self.random.random() < self.false_chance:
            x, y = self.random.random(2) * scene.picture.shape[1::-1]
            diameter = self.random.uniform(25, 70)
            ellipses, cut = np.vstack([ellipses, (x, y, diameter, diameter, 0)]), [*cut, False]
        return ends_at(ellipses, cut)


def ends_at(ellipses, cut_by_edge=False, score=0.9, under_bark=True):
    ellipses = np.array(ellipses, np.float32).reshape(-1, 5)
    count, sizes = len(ellipses), ellipses[:, [2, 2]]
    return LogEnds(
        boxes=np.hstack([ellipses[:, :2] - sizes / 2, sizes]),
        scores=np.full(count, score, np.float32),
        contours=np.zeros((count, 0, 2), np.float32),
        ellipses=ellipses,
        under_bark=np.full(count, under_bark, bool),
        cut_by_edge=np.full(count, cut_by_edge, bool),
    )


@dataclass(frozen=True)
class BeltScore:
    logs: int
    once: int
    extra: int
    """Second counts of a log, and counts of nothing."""
    on_time: int
    """Reported for the very frame in which the log first crossed, or the one before or after."""
    in_order: bool
    diameter_errors: list[float]
    """As shares, on the side of the bark that each was measured on."""


def score_belt(conveyor, travels_px, logs):
    """Match each reported log to the true one at its place, in the frame that reported it."""
    numbers, on_time, diameter_errors = [], 0, []
    first_frames = np.searchsorted(np.maximum.accumulate(travels_px), conveyor.crossings_px)
    for log, frame in logs:
        # A log that is found late may by then have its centre outside the picture.
        places = list(conveyor.places(travels_px[frame]))
        misses = [np.hypot(x - log.ellipse.x, y - log.ellipse.y) for _, x, y in places]
        if places and min(misses) < log.diameter_px / 2:
            numbers.append(places[np.argmin(misses)][0])
            on_time += abs(frame - first_frames[numbers[-1]]) <= 1
            true_px = conveyor.sprites[numbers[-1]].truth.diameter_px(under_bark=log.under_bark)
            diameter_errors.append(abs(log.diameter_px / true_px - 1))
    counts = Counter(numbers)
    return BeltScore(
        logs=len(conveyor.sprites),
        once=sum(count == 1 for count in counts.values()),
        extra=len(logs) - len(counts),
        on_time=int(on_time),
        in_order=numbers == sorted(numbers),
        diameter_errors=diameter_errors,
    )


def run_belt(feed, conveyor, travels_px, errors=None, **headers):
    """With `errors` the feed is told the true ends, spoilt; without, its detector finds them."""
    logs = []
    for frame, travel_px in enumerate(travels_px):
        scene = conveyor.scene(travel_px)
        output = feed.show(scene.picture, errors.spoil(scene) if errors else None, **headers)
        logs += [(sent.parse(End), frame) for sent in output if sent.headers.get("type") == "end"]
    feed.close()
    return score_belt(conveyor, travels_px, logs)
