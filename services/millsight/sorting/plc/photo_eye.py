"""Pairs the PLC's triggers with logs by time, so that one missed log shifts no other."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

from millsight.config.sorting import PhotoEyeSettings
from millsight.sorting.plan import SortPlan
from millsight.sorting.plc.offers import Offer, Reason


@dataclass(frozen=True, slots=True)
class _Trigger:
    log_number: int
    crossed_s: float
    """When its log should have crossed the decision line."""


class PhotoEye:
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
