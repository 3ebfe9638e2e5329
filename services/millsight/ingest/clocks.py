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
_PACED_PICTURES = 2
"""One slow step does not end a burst."""
_UNSURE_PICTURES = 4
"""A camera that drops frames may keep this many of the newest. The loss of so few hides no log."""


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
        self._paced_shifts_s: deque[float] = deque(maxlen=_PACED_PACKETS)

    def observe(self, stamp_s: float, arrived_s: float, waited_s: float) -> None:
        """Note a packet, and how long the reader had to wait for it."""
        step_s = -1.0 if self._last_stamp_s is None else stamp_s - self._last_stamp_s
        self._last_stamp_s = stamp_s
        if self.is_one_frame_late and step_s > 0:
            # The shorter of two steps, since a pause in the stream is not its frame interval.
            arrived_s -= min(step_s, self._last_step_s)
            self._last_step_s = step_s
        # A queue is a gap and then a burst. Packets that fall behind evenly mean a slow clock.
        shift_s, paced_s = arrived_s - stamp_s, self._paced_shifts_s
        if step_s / 2 < waited_s < 3 * step_s:
            paced_s.append(shift_s)
        else:
            paced_s.clear()
        if step_s < 0:
            self._shift_s = shift_s
        elif len(paced_s) == _PACED_PACKETS:
            # The least, or one late packet would look like lost frames, and disorder B-frames.
            self._shift_s = min(paced_s)
        else:
            self._shift_s = min(shift_s, self._shift_s + _MAX_DRIFT * step_s)

    def captured_s(self, stamp_s: float) -> float:
        return stamp_s + self._shift_s


def backdated(arrivals: Iterable[tuple[Item, float]]) -> Iterator[tuple[Item, float]]:
    """For a stream with no clock: frames that come in a burst after a stall were taken during it.

    A burst that is too short for its stall has lost frames. Its last few are then left out, since
    they may be from either side of the loss, and a misplaced gap would hide the logs that passed.
    """
    steps_s: deque[float] = deque(maxlen=_KEPT_STEPS)
    held: deque[tuple[Item, float]] = deque()
    last_arrived_s, taken_s, paced = None, 0.0, 0
    for item, arrived_s in arrivals:
        step_s = arrived_s - (arrived_s if last_arrived_s is None else last_arrived_s)
        usual_s = median(steps_s) if len(steps_s) == _KEPT_STEPS else 0.0
        is_video = _VIDEO_STEPS_S[0] < usual_s < _VIDEO_STEPS_S[1]
        last_arrived_s = arrived_s
        if not (held or (is_video and step_s > max(_LEAST_STALL_S, 3 * usual_s))):
            steps_s.append(step_s)
            yield item, (taken_s := arrived_s)
            continue
        paced = paced + 1 if held and step_s >= _CATCHING_UP * usual_s else 0
        held.append((item, arrived_s))
        frames_behind = (arrived_s - taken_s) / usual_s - len(held)
        is_over = frames_behind < 1 or paced == _PACED_PICTURES
        fresh = paced + 1 if is_over else _UNSURE_PICTURES + _PACED_PICTURES
        while len(held) > fresh:
            queued, queued_s = held.popleft()
            if not (is_over and frames_behind > _UNSURE_PICTURES):
                yield queued, (taken_s := min(taken_s + usual_s, queued_s))
        if is_over:
            yield from held
            steps_s.extend([step_s] * paced)
            taken_s, held = arrived_s, deque()
    yield from held
