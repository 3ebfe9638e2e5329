"""Numbers the stacks of one load, whose frames may come with long silences between them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from millsight.tracking.saved import Array, Saved
from millsight.tracking.stack.logs import StackLogs, descriptors_in
from millsight.vision.reidentification.assignment import NONE
from millsight.vision.reidentification.registration import register

REMEMBERED_STACKS = 8
SAME_FACE_SHARE = 0.7


@dataclass(frozen=True)
class _Reported:
    number: int
    logs: Array


class StackNumbers(Saved):
    highest: int = 0
    reported: list[_Reported] = []

    def number(self, logs: StackLogs) -> tuple[int, StackLogs]:
        """The stack's number, and the logs to report under it.

        A stack that is seen again keeps its number, so that its faces are combined and not added.
        One that continues a reported stack is reported without the logs that the two share.
        """
        for earlier in self.reported:
            known = _is_among(logs, earlier.logs)
            if known.sum() >= SAME_FACE_SHARE * max(len(logs), len(earlier.logs)):
                return earlier.number, logs
            logs = logs[~known]
            if not len(logs):
                return earlier.number, logs
        self.highest += 1
        self.reported = [*self.reported[1 - REMEMBERED_STACKS :], _Reported(self.highest, logs)]
        return self.highest, logs


def _is_among(logs: StackLogs, others: StackLogs) -> NDArray[np.bool_]:
    spots, other_spots = logs["spot"].copy(), others["spot"].copy()
    match = register(spots, descriptors_in(logs), other_spots, descriptors_in(others))
    if match is None or not match.is_sure:
        return np.zeros(len(logs), bool)
    return np.asarray(match.log_of_end != NONE)
