"""What the PLC is told about a log, when it is due, and how it is acknowledged."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

from prometheus_client import Counter

from millsight.config.sorting import PhotoEyeSettings
from millsight.sorting.plan import SortPlan

PLC_OFFERS = Counter(
    "millsight_plc_offers", "Sequence numbers that were acknowledged or withdrawn", ["outcome"]
)

GREATEST_VALUE = 32767
"""Every value fits a signed integer, which is all that some PLCs have."""


class Reason(IntEnum):
    RULE_FITS = 1
    NO_RULE_FITS = 2
    NO_LOG = 3
    AMBIGUOUS = 4
    LATE = 5


@dataclass(frozen=True, slots=True)
class Offer:
    """Times are on the monotonic clock, so setting the host's clock revives nothing."""

    bin: int
    reason: Reason
    crossed_s: float
    expires_s: float
    diameter_mm: int = 0
    species_code: int = 0
    log_number: int = 0
    """The PLC's own, from its trigger."""


class Handshake:
    """Shows the PLC one numbered offer at a time, until it is acknowledged or expires."""

    def __init__(self, sequence: int, save_sequence: Callable[[int], None]) -> None:
        """Go on from the last sequence number that was used."""
        self.sequence = sequence
        self._save_sequence = save_sequence
        self._queue: deque[tuple[int, Offer]] = deque()
        self._shown: int | None = None

    def add(self, offer: Offer) -> None:
        # Zero is left out: it is what a PLC's acknowledge register holds when it starts.
        self.sequence = self.sequence % GREATEST_VALUE + 1
        self._save_sequence(self.sequence)
        self._queue.append((self.sequence, offer))

    def withdraw_expired(self, now_s: float) -> None:
        while self._queue and now_s >= self._queue[0][1].expires_s:
            self._finish("withdrawn")

    def show(self, now_s: float) -> tuple[int, Offer] | None:
        self.withdraw_expired(now_s)
        if not self._queue:
            return None
        self._shown = self._queue[0][0]
        return self._queue[0]

    def acknowledge(self, sequence: int) -> None:
        """Only what was shown can be acknowledged, so a PLC may write the register every cycle."""
        if sequence == self._shown:
            self._finish("acknowledged")

    def _finish(self, outcome: str) -> None:
        self._queue.popleft()
        self._shown = None
        PLC_OFFERS.labels(outcome).inc()


@dataclass(frozen=True, slots=True)
class _Trigger:
    log_number: int
    crossed_s: float
    """When its log should have crossed the decision line."""


class PhotoEye:
    """Pairs the PLC's triggers with logs by time, so that one missed log shifts no other."""

    def __init__(self, settings: PhotoEyeSettings) -> None:
        self._delay_s = settings.delay_ms / 1000
        self._window_s = settings.window_ms / 1000
        self._wait_s = settings.wait_ms / 1000
        self._logs: list[Offer] = []
        self._triggers: list[_Trigger] = []
        self._unanswered: deque[_Trigger] = deque()

    def see_log(self, offer: Offer) -> None:
        self._logs.append(offer)

    def trigger(self, log_number: int, fired_s: float) -> None:
        trigger = _Trigger(log_number, fired_s - self._delay_s)
        self._triggers.append(trigger)
        self._unanswered.append(trigger)

    def answers(self, now_s: float, plan: SortPlan) -> Iterator[Offer]:
        """Those that are due: one for each trigger, in the triggers' order."""
        while self._unanswered and (answer := self._answer(self._unanswered[0], now_s, plan)):
            self._unanswered.popleft()
            yield answer
        horizon_s = now_s - plan.deadline_ms / 1000 - 2 * self._window_s
        self._logs = [log for log in self._logs if log.crossed_s > horizon_s]
        self._triggers = [each for each in self._triggers if each.crossed_s > horizon_s]

    def _answer(self, trigger: _Trigger, now_s: float, plan: SortPlan) -> Offer | None:
        expires_s = trigger.crossed_s + plan.deadline_ms / 1000
        logs = [log for log in self._logs if self._match(log, trigger)]
        # A slow log is waited for as long as the PLC can still read the answer.
        if now_s < (trigger.crossed_s + self._wait_s if logs else expires_s - self._window_s):
            return None
        if not logs:
            reason = Reason.NO_LOG
        elif len(logs) > 1 or sum(self._match(logs[0], each) for each in self._triggers) > 1:
            reason = Reason.AMBIGUOUS
        elif now_s >= logs[0].expires_s:
            reason = Reason.LATE
        else:
            return replace(logs[0], log_number=trigger.log_number)
        default = Offer(plan.default_bin, reason, trigger.crossed_s, expires_s)
        return replace(default, log_number=trigger.log_number)

    def _match(self, log: Offer, trigger: _Trigger) -> bool:
        return abs(log.crossed_s - trigger.crossed_s) <= self._window_s
