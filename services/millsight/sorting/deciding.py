"""One log's decision, and whether it is in time by the camera's clock and ours."""

from collections import deque
from datetime import datetime, timedelta

from millsight.events.base import derive_id
from millsight.events.logs import Decision, Log
from millsight.sorting.plan import SortPlan

_RECENT_LOGS = 20
_LOGS_TO_SUSPECT_A_SLOW_CLOCK = 5


def elapsed_ms(since: datetime, now: datetime) -> float:
    return (now - since) / timedelta(milliseconds=1)


def is_recorded(log: Log) -> bool:
    return log.read_at != log.seen_at


def decide(log: Log, plan: SortPlan, now: datetime, skew_ms: float = 0) -> Decision:
    """Give a log its bin, and say if it is too late. The camera's clock is `skew_ms` ahead."""
    latency_ms = elapsed_ms(log.read_at, now) + skew_ms
    expiry = _expiry(latency_ms, skew_ms, plan.deadline_ms)
    # No kicker waits for a recording, so its bins need not depend on the speed of the computer.
    choice = plan.choose(log) if is_recorded(log) or not expiry else None
    rule = choice.rule if choice else None
    return Decision(
        id=derive_id("decision", log.id),
        log_id=log.id,
        camera_id=log.camera_id,
        load_id=log.load_id,
        bin=choice.bin if choice else None,
        rule=rule.number if rule else None,
        rule_name=rule.title if rule else None,
        reason="; ".join(filter(None, [expiry, choice.reason if choice else None])),
        expired=expiry is not None,
        decided_at=now,
        latency_ms=round(latency_ms, 1),
        deadline_ms=plan.deadline_ms,
        clock_skew_ms=round(skew_ms, 1),
        diameter_mm=log.diameter_mm,
        species=log.species,
    )


def _expiry(latency_ms: float, skew_ms: float, deadline_ms: float) -> str | None:
    if skew_ms > deadline_ms:
        return f"expired: clock skew of at least {skew_ms:.0f} ms hides the log's age"
    if latency_ms > deadline_ms:
        # The log has passed the kicker: a late bin would divert the log behind it.
        return f"expired: {latency_ms:.0f} ms after capture; the deadline is {deadline_ms:.0f} ms"
    return None


class CameraClock:
    """How a camera's clock stands to ours, judged by the times on its logs."""

    def __init__(self) -> None:
        self._delays_ms: deque[float] = deque(maxlen=_RECENT_LOGS)

    def observe(self, delay_ms: float) -> None:
        """Note how long after its capture, by the two clocks, a log reached us."""
        self._delays_ms.append(delay_ms)

    @property
    def ahead_ms(self) -> float:
        """A lower bound: no log can reach us before it is captured."""
        return max(0.0, -min(self._delays_ms))

    def problem(self, max_skew_ms: float, max_delay_ms: float) -> str | None:
        if self.ahead_ms > max_skew_ms:
            return f"clock skew: the camera's clock is at least {self.ahead_ms:.0f} ms ahead"
        # A slow clock looks just like a delay, so we can only name both.
        latest = list(self._delays_ms)[-_LOGS_TO_SUSPECT_A_SLOW_CLOCK:]
        if len(latest) == _LOGS_TO_SUSPECT_A_SLOW_CLOCK and min(latest) > max_delay_ms:
            return (
                f"logs arrive at least {min(latest):.0f} ms after capture: "
                "clock skew (the camera's clock is behind), or a backlog"
            )
        return None
