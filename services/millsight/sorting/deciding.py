"""One log's decision."""

from datetime import datetime, timedelta

from millsight.events.base import derive_id
from millsight.events.decisions import Decision
from millsight.events.logs import Log
from millsight.sorting.plan import SortPlan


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
