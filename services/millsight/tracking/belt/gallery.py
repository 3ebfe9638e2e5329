"""Remembers the logs that were counted, so that a belt can run back any distance."""

from collections.abc import Container
from dataclasses import dataclass, field

from millsight.tracking.saved import Array
from millsight.vision.kernels import kernel
from millsight.vision.reidentification.descriptors import Float32Array
from millsight.vision.reidentification.likeness import BACK_ON_BELT, end_likeness

REMEMBERED_LOGS = 200
MOST_DOUBTS = 3
MOST_OUT_OF_TURN = 6
UNKNOWN_SIDE = 0


@dataclass(eq=False)
class PassedLog:
    number: int
    diameter_px: float
    look: Array
    side: int
    """Of the decision line: 1, -1 or UNKNOWN_SIDE."""
    doubts: int = 0
    """How many new logs have come from its side while it was due."""


@kernel
def passed_likeness(growth: float, look: Float32Array, other_look: Float32Array) -> float:
    """Above 0 unless it is clearly another log. A log that has rolled shows another grain."""
    return end_likeness(BACK_ON_BELT, growth, False, look, other_look)


@dataclass
class PassedLogs:
    """Logs cannot overtake each other: the last to cross the line is the first to cross back."""

    logs: list[PassedLog] = field(default_factory=list)
    """The latest to change sides comes last."""

    def add(self, log: PassedLog) -> None:
        for other in self.logs:
            other.doubts += other.side != log.side
        kept = (other for other in self.logs[1 - REMEMBERED_LOGS :] if other.doubts < MOST_DOUBTS)
        self.logs = [*kept, log]

    def move(self, number: int, side: int) -> None:
        for index in reversed(range(len(self.logs))):
            if self.logs[index].number == number:
                self.logs.append(self.logs.pop(index))
                self.logs[-1].side, self.logs[-1].doubts = side, 0
                return

    def recognise(
        self, diameter_px: float, look: Float32Array, side: int, in_sight: Container[int | None]
    ) -> int | None:
        """The number of the counted log that this is, if one like it is due from this side."""
        due = [log for log in self.logs if log.side != -side and log.number not in in_sight]
        best, best_likeness = None, 0.0
        for place, log in enumerate(reversed(due[-MOST_OUT_OF_TURN:])):
            # Out of its turn, or with its whereabouts unknown, a log must look the same too.
            surprise = min(1.5 * place + 3.5 * (log.side == UNKNOWN_SIDE), 4.0)
            likeness = passed_likeness(diameter_px / log.diameter_px, look, log.look) - surprise
            if likeness > best_likeness:
                best, best_likeness = log, likeness
        if best is None:
            return None
        for log in due[due.index(best) + 1 :]:
            log.side = UNKNOWN_SIDE
        return best.number
