"""When a live camera's frames were taken. One that was held up on its way keeps its true age."""

from collections import deque
from collections.abc import Iterable, Iterator
from statistics import median
from typing import TypeVar

Item = TypeVar("Item")

_MAX_DRIFT = 0.001
_PACED_PACKETS = 3
_KEPT_STEPS = 15
_VIDEO_STEPS_S = (0.008, 0.5)
_LEAST_STALL_S = 0.15
_CATCHING_UP = 0.7
"""Frames that come within this share of the usual step are leaving a queue."""


class CaptureClock:
    """Maps the stream's clock to ours, taking the promptest packet to have had no delay.

    Packets that queued in the network or behind the decoder thus keep their true age, and the
    decisions made from them expire.
    """

    def __init__(self) -> None:
        self.is_one_frame_late = False
        """Whether a packet reaches us only when the next frame begins to arrive."""
        self._last_step_s = 0.0
        self._shift_s = 0.0
        self._last_stamp_s: float | None = None
        self._paced = 0

    def observe(self, stamp_s: float, arrived_s: float, waited_s: float) -> None:
        """Note a packet, and how long the reader had to wait for it."""
        step_s = -1.0 if self._last_stamp_s is None else stamp_s - self._last_stamp_s
        self._last_stamp_s = stamp_s
        if self.is_one_frame_late and step_s > 0:
            # The shorter of two steps, since a pause in the stream is not its frame interval.
            arrived_s -= min(step_s, self._last_step_s)
            self._last_step_s = step_s
        # A queue is a gap and then a burst. Packets that fall behind evenly mean a slow clock.
        self._paced = self._paced + 1 if step_s / 2 < waited_s < 3 * step_s else 0
        if step_s < 0 or self._paced >= _PACED_PACKETS:
            self._shift_s = arrived_s - stamp_s
        else:
            self._shift_s = min(arrived_s - stamp_s, self._shift_s + _MAX_DRIFT * step_s)

    def captured_s(self, stamp_s: float) -> float:
        return stamp_s + self._shift_s


def backdated(arrivals: Iterable[tuple[Item, float]]) -> Iterator[tuple[Item, float]]:
    """For a stream with no clock: frames that come in a burst after a stall were taken during it.

    The first after a stall waits for the second, which shows whether frames were queued or lost.
    """
    steps_s: deque[float] = deque(maxlen=_KEPT_STEPS)
    held: list[tuple[Item, float]] = []
    last_arrived_s, taken_s, is_behind = None, 0.0, False
    for item, arrived_s in arrivals:
        step_s = arrived_s - (arrived_s if last_arrived_s is None else last_arrived_s)
        usual_s = median(steps_s) if len(steps_s) == _KEPT_STEPS else 0.0
        is_video = _VIDEO_STEPS_S[0] < usual_s < _VIDEO_STEPS_S[1]
        is_behind = (is_behind or bool(held)) and step_s < _CATCHING_UP * usual_s
        is_stall = is_video and not held and step_s > max(_LEAST_STALL_S, 3 * usual_s)
        last_arrived_s = arrived_s
        held.append((item, arrived_s))
        if is_stall:
            continue
        if not is_behind:
            steps_s.append(step_s)
        for each, each_arrived_s in held:
            taken_s = min(taken_s + usual_s, each_arrived_s) if is_behind else each_arrived_s
            yield each, taken_s
        held = []
    yield from held
