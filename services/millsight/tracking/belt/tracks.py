"""One end followed across a conveyor camera's picture. Points are complex: x + iy."""

from dataclasses import dataclass, field
from statistics import median_high
from typing import Annotated, NamedTuple, Self

from pydantic import AliasChoices, Field

from millsight.tracking.belt.motion import FRESH, RIDING, SCENERY, STANDING
from millsight.tracking.frames import LISTED_SCORE, Frame, Moment, Reading, Window
from millsight.tracking.saved import Array

Descriptor = Annotated[Array, Field(validation_alias=AliasChoices("descriptor", "look"))]
"""The first release saved it as `look`."""


class TrackLimits(NamedTuple):
    """Set on simulated belts that stop and reverse, with up to a quarter of the ends missed."""

    least_hits: int = 3
    """Frames that must show a log. Fewer would let chance detections count."""
    faint_score: float = 0.12
    """A hit below this counts for half."""
    step: float = 0.2
    """Of its diameter. A log shows that it moves by two such steps; a bolt never does."""
    standstill: float = 0.03
    """Of its diameter, a frame. Less is the flicker of outlines on a belt that stands."""
    learning_rate: float = 0.3
    """How much of its size and descriptor each new frame gives."""
    kept_readings: int = 9
    sure_points: float = 3.0
    """From verification, for a sighting that can hardly be of anything but a log."""
    most_tentative_misses: int = 8
    most_misses: int = 30
    """For a log, which may be missed for `misses_a_hit` more for each frame that showed it."""
    misses_a_hit: int = 5


LIMITS = TrackLimits()


@dataclass(eq=False)
class Track:
    at: complex
    diameter_px: float
    cut_by_edge: bool
    descriptor: Descriptor
    ellipse: tuple[float, float, float]
    """Greatest and least diameter, and angle."""
    origin: complex
    belt_at_birth: complex
    """The belt's velocity when it was first seen."""
    footing: complex
    """Where it was seen after its last step."""
    steps: int = 0
    hits: int = 0
    faint_hits: int = 0
    sure_hits: int = 0
    missed: int = 0
    """Frames since it was seen. For a log, those of a standing belt are left out."""
    end: int | None = None
    """Its row in the latest frame."""
    drift: complex = 0j
    """How far it has come since it was seen, if the belt ran on while no log showed its speed."""
    readings: list[Reading] = field(default_factory=list)
    points: list[float] = field(default_factory=list)
    """From verification, for the same frames as `readings`."""
    likeness: float = 0.0
    """Of its latest end to those before."""
    was_sure: bool = False
    """At its latest sighting."""
    came_suddenly: bool = False
    """It was sure at its first sighting, and the frame before gave no cause."""
    in_stack: bool = False
    early_crop: bytes | None = None
    crossed: Moment | None = None
    number: int | None = None
    """Set once it is counted."""
    side: int = 0
    """Of the decision line, once it has crossed."""
    seen_side: int = 0
    """The side on which it was last seen."""

    @classmethod
    def start(cls, frame: Frame, end: int, points: float, belt_velocity: complex) -> Self:
        x, y, diameter_px, _ = frame.spots[end].tolist()
        at = complex(x, y)
        # As if cut by the edge, so that `see` takes its size and look from this frame alone.
        track = cls(
            at=at,
            diameter_px=diameter_px,
            cut_by_edge=True,
            descriptor=frame.descriptors[end],
            ellipse=(0, 0, 0),
            origin=at,
            belt_at_birth=belt_velocity,
            footing=at,
        )
        track.see(frame, end, points)
        return track

    @property
    def is_riding(self) -> bool:
        """It has been seen often enough, and has moved with the belt."""
        return self.steps >= 2 and self.hits - self.faint_hits / 2 >= LIMITS.least_hits

    @property
    def is_log(self) -> bool:
        if self.in_stack or not self.is_riding:
            return False
        return self.number is not None or self.usual_points > 0

    @property
    def usual_points(self) -> float:
        """A track that the first release saved has none, and was a log."""
        return median_high(self.points) if self.points else LIMITS.sure_points

    @property
    def may_be_log(self) -> bool:
        return self.is_log or self.was_sure or bool(self.points and self.points[-1] > 0)

    def see(self, frame: Frame, end: int, points: float) -> None:
        x, y, diameter_px, cut_by_edge = frame.spots[end].tolist()
        score = frame.seen[end].score
        self.at, self.end, self.drift, self.missed = complex(x, y), end, 0j, 0
        self.was_sure = points >= LIMITS.sure_points and score >= LISTED_SCORE and not cut_by_edge
        self.hits += 1
        self.sure_hits += self.was_sure
        self.faint_hits += score < LIMITS.faint_score
        if self.cut_by_edge or not cut_by_edge:
            if self.cut_by_edge and not cut_by_edge:
                self.points = []
            weight = 1.0 if self.cut_by_edge else LIMITS.learning_rate
            self.diameter_px += weight * (diameter_px - self.diameter_px)
            self.descriptor = self.descriptor + weight * (frame.descriptors[end] - self.descriptor)
            self.cut_by_edge = bool(cut_by_edge)
            self.ellipse = tuple(frame.ends.ellipses[end, 2:].tolist())
            reading, oldest = Reading(*frame.readings[end].tolist()), 1 - LIMITS.kept_readings
            self.readings = [*self.readings[oldest:], reading]
            self.points = [*self.points[oldest:], points]
        if abs(self.at - self.footing) > LIMITS.step * self.diameter_px:
            # The second step must lead further from the start: an outline that flickers does not.
            least_px = min(self.steps + 1, 2) * LIMITS.step * diameter_px
            self.steps += abs(self.at - self.origin) > least_px
            self.footing = self.at

    def miss(self, shift: complex | None, belt_velocity: complex) -> None:
        """Ride on unseen. `shift` is None when no log showed how the belt moved."""
        self.end = None
        moved_px = abs(belt_velocity if shift is None else shift)
        is_moving = moved_px > LIMITS.standstill * self.diameter_px
        self.missed += is_moving or not self.is_log
        if self.steps or self.hits == 1:
            self.at += shift or 0
            self.drift += belt_velocity if shift is None and is_moving else 0

    def is_lost(self, window: Window) -> bool:
        if not self.is_log:
            return self.missed > min(2 + self.hits, LIMITS.most_tentative_misses)
        if not self.missed:
            return False
        left, top, right, bottom = window
        x, y = (self.at + self.drift).real, (self.at + self.drift).imag
        gone = min(x - left, y - top, right - x, bottom - y) < -self.diameter_px / 2
        return gone or self.missed > LIMITS.most_misses + LIMITS.misses_a_hit * self.hits

    def rescale(self, factor: float) -> None:
        for name in ("at", "diameter_px", "origin", "belt_at_birth", "footing", "drift"):
            setattr(self, name, factor * getattr(self, name))
        self.ellipse = factor * self.ellipse[0], factor * self.ellipse[1], self.ellipse[2]
        self.readings = [
            reading._replace(diameter_px=factor * reading.diameter_px) for reading in self.readings
        ]

    def row(self) -> list[float]:
        """Its columns for `follow_belt`."""
        spot = [self.at.real, self.at.imag, self.diameter_px, self.cut_by_edge]
        unmoved = FRESH if self.hits == 1 else SCENERY if self.missed else STANDING
        return [*spot, self.drift.real, self.drift.imag, RIDING if self.steps else unmoved]
