"""Remembers the logs that were counted, and knows them again when a belt runs back."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

from pydantic import AliasChoices, Field

from millsight.tracking.belt.tracks import Descriptor, Track
from millsight.vision.kernels import kernel
from millsight.vision.reidentification.descriptors import Float32Array
from millsight.vision.reidentification.likeness import BACK_ON_BELT, end_likeness

UNKNOWN_SIDE = 0


class GalleryLimits(NamedTuple):
    """Set on simulated belts that run to and fro. Costs are taken from a log's likeness."""

    kept_logs: int = 200
    most_overtaken: int = 3
    most_out_of_turn: int = 6
    out_of_turn_cost: float = 1.5
    """For each log that should have come back before it."""
    unknown_side_cost: float = 3.5
    most_cost: float = 4.0
    lane_diameters: float = 1.5
    """A log that crosses the line further than this from where another did is in another lane."""


LIMITS = GalleryLimits()


@dataclass(eq=False)
class GalleryLog:
    number: int
    diameter_px: float
    descriptor: Descriptor
    side: int
    """Of the decision line: 1, -1 or UNKNOWN_SIDE."""
    overtaken: Annotated[int, Field(validation_alias=AliasChoices("overtaken", "doubts"))] = 0
    """How many new logs have come from its side while it was due."""
    lane_px: float | None = None
    """Where along the line it crossed."""


@kernel
def returning_likeness(growth: float, one: Float32Array, other: Float32Array) -> float:
    """Above 0 unless it is clearly another log. A log that has rolled shows another grain."""
    return end_likeness(BACK_ON_BELT, growth, False, one, other)


@dataclass
class Gallery:
    """Logs cannot overtake each other: the last to cross the line is the first to cross back."""

    logs: list[GalleryLog] = field(default_factory=list)
    """The latest to change sides comes last."""

    def add(self, log: GalleryLog) -> None:
        for other in self.logs:
            other.overtaken += other.side != log.side
        latest = self.logs[1 - LIMITS.kept_logs :]
        self.logs = [*(other for other in latest if other.overtaken < LIMITS.most_overtaken), log]

    def move(self, number: int, side: int) -> None:
        for index in reversed(range(len(self.logs))):
            if self.logs[index].number == number:
                self.logs.append(self.logs.pop(index))
                self.logs[-1].side, self.logs[-1].overtaken = side, 0
                return

    def rescale(self, factor: float) -> None:
        for log in self.logs:
            log.diameter_px, log.lane_px = factor * log.diameter_px, None

    def recognise(
        self, track: Track, side: int, lane_px: float, in_sight: Container[int | None]
    ) -> int | None:
        """The number of the counted log that this is, if one like it is due from this side."""
        reach_px = LIMITS.lane_diameters * track.diameter_px
        due = [
            log
            for log in self.logs
            if log.side != -side
            and log.number not in in_sight
            and (log.lane_px is None or abs(log.lane_px - lane_px) < reach_px)
        ]
        best, best_likeness = None, 0.0
        for place, log in enumerate(reversed(due[-LIMITS.most_out_of_turn :])):
            # Out of its turn, or with its whereabouts unknown, a log must look the same too.
            cost = LIMITS.out_of_turn_cost * place
            cost += LIMITS.unknown_side_cost * (log.side == UNKNOWN_SIDE)
            growth = track.diameter_px / log.diameter_px
            likeness = returning_likeness(growth, track.descriptor, log.descriptor)
            if (likeness := likeness - min(cost, LIMITS.most_cost)) > best_likeness:
                best, best_likeness = log, likeness
        if best is None:
            return None
        for log in due[due.index(best) + 1 :]:
            log.side = UNKNOWN_SIDE
        return best.number
