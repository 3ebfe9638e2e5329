"""One end followed across a conveyor camera's picture. Points are complex: x + iy."""

from dataclasses import dataclass, field
from typing import Self

from millsight.tracking.belt.motion import FRESH, RIDING, SCENERY, STANDING
from millsight.tracking.frames import Frame, Moment, Reading, Window
from millsight.tracking.saved import Array

LEAST_HITS = 3
KEPT_READINGS = 9
FAINT_SCORE = 0.12
"""A hit below this counts for half, and such hits alone make no log."""
STEP = 0.2
"""Of its diameter. A log shows that it moves by two such steps; a wheel or a bolt never does."""


@dataclass(eq=False)
class Track:
    at: complex
    diameter_px: float
    cut_by_edge: bool
    look: Array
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
    missed: int = 0
    """Frames since it was seen. For a log, those of a standing belt are left out."""
    end: int | None = None
    """Its row in the latest frame."""
    drift: complex = 0j
    """How far it has come since it was seen, if the belt ran on while no log showed its speed."""
    readings: list[Reading] = field(default_factory=list)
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
    def start(cls, frame: Frame, end: int, belt_velocity: complex) -> Self:
        x, y, diameter_px, _ = frame.spots[end].tolist()
        at = complex(x, y)
        # As if cut by the edge, so that `see` takes its size and look from this frame alone.
        track = cls(
            at=at,
            diameter_px=diameter_px,
            cut_by_edge=True,
            look=frame.descriptors[end],
            ellipse=(0, 0, 0),
            origin=at,
            belt_at_birth=belt_velocity,
            footing=at,
        )
        track.see(frame, end)
        return track

    @property
    def is_log(self) -> bool:
        hits = self.hits - self.faint_hits / 2
        is_sure = hits >= LEAST_HITS and self.hits > self.faint_hits
        return is_sure and self.steps >= 2 and not self.in_stack

    def see(self, frame: Frame, end: int) -> None:
        x, y, diameter_px, cut_by_edge = frame.spots[end].tolist()
        self.at, self.end, self.drift, self.missed = complex(x, y), end, 0j, 0
        self.hits += 1
        self.faint_hits += frame.seen[end].score < FAINT_SCORE
        if self.cut_by_edge or not cut_by_edge:
            weight = 1.0 if self.cut_by_edge else 0.3
            self.diameter_px += weight * (diameter_px - self.diameter_px)
            self.look = self.look + weight * (frame.descriptors[end] - self.look)
            self.cut_by_edge = bool(cut_by_edge)
            self.ellipse = tuple(frame.ends.ellipses[end, 2:].tolist())
            reading = Reading(*frame.readings[end].tolist())
            self.readings = [*self.readings[1 - KEPT_READINGS :], reading]
        if abs(self.at - self.footing) > STEP * self.diameter_px:
            # The second step must lead further from the start: an outline that flickers does not.
            self.steps += abs(self.at - self.origin) > min(self.steps + 1, 2) * STEP * diameter_px
            self.footing = self.at

    def miss(self, shift: complex | None, belt_velocity: complex) -> None:
        """Ride on unseen. `shift` is None when no log showed how the belt moved."""
        self.end = None
        moved_px = abs(belt_velocity if shift is None else shift)
        self.missed += not self.is_log or moved_px > 0.03 * self.diameter_px
        if self.steps or self.hits == 1:
            self.at += shift or 0
            self.drift += belt_velocity if shift is None else 0

    def is_lost(self, window: Window) -> bool:
        if not self.is_log:
            return self.missed > min(2 + self.hits, 8)
        if not self.missed:
            return False
        left, top, right, bottom = window
        x, y = (self.at + self.drift).real, (self.at + self.drift).imag
        gone = min(x - left, y - top, right - x, bottom - y) < -self.diameter_px / 2
        return gone or self.missed > 30 + 5 * self.hits

    def row(self) -> list[float]:
        """Its columns for `follow_belt`."""
        spot = [self.at.real, self.at.imag, self.diameter_px, self.cut_by_edge]
        unmoved = FRESH if self.hits == 1 else SCENERY if self.missed else STANDING
        return [*spot, self.drift.real, self.drift.imag, RIDING if self.steps else unmoved]
