"""What is wrong in this process right now. `/healthz` and the Status page both show it.

A *fault* stops logs from being counted, sorted or stored, and makes `/healthz` answer 503. A
*warning* needs a person too, but the work goes on. Everything here is safe on any thread.
"""

import math
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

import structlog


@dataclass(frozen=True, kw_only=True)
class Problem:
    part: str
    """Such as `camera belt-1`. A part has one problem at a time."""
    cause: str
    remedy: str
    is_fault: bool
    since: datetime
    camera_id: str | None = None


_log = structlog.get_logger()
_lock = threading.Lock()
_problems: dict[str, Problem] = {}
_ends_s: dict[str, float] = {}
_elsewhere: list[Problem] = []


def report(
    part: str,
    cause: str,
    remedy: str = "",
    *,
    is_fault: bool = True,
    camera_id: str | None = None,
    lasts_s: float = math.inf,
) -> None:
    """Note a problem until it is cleared, or has not been reported again for `lasts_s`."""
    with _lock:
        _drop_lapsed()
        earlier = _problems.get(part)
        _problems[part] = Problem(
            part=part,
            cause=cause,
            remedy=remedy,
            is_fault=is_fault,
            since=earlier.since if earlier else datetime.now(UTC),
            camera_id=camera_id,
        )
        _ends_s[part] = time.monotonic() + lasts_s
    if earlier is None or earlier.is_fault != is_fault:
        _log.warning("unhealthy" if is_fault else "needs attention", part=part, problem=cause)


def warn(
    part: str, cause: str, remedy: str, *, camera_id: str | None = None, lasts_s: float = math.inf
) -> None:
    report(part, cause, remedy, is_fault=False, camera_id=camera_id, lasts_s=lasts_s)


def clear(part: str) -> None:
    with _lock:
        had_problem = _problems.pop(part, None) is not None
        _ends_s.pop(part, None)
    if had_problem:
        _log.info("healthy again", part=part)


def clear_camera(camera_id: str) -> None:
    """It has been removed, or pointed at something else."""
    for problem in current():
        if problem.camera_id == camera_id:
            clear(problem.part)


def lasted_s(part: str) -> float:
    """For how long this part has had a problem, without a break."""
    with _lock:
        _drop_lapsed()
        problem = _problems.get(part)
    return (datetime.now(UTC) - problem.since).total_seconds() if problem else 0


def current() -> list[Problem]:
    with _lock:
        _drop_lapsed()
        return list(_problems.values())


def note_elsewhere(found: Iterable[Problem]) -> None:
    """All that is wrong in the mill's other processes. Their own `/healthz` answers for it."""
    with _lock:
        _elsewhere[:] = found


def everywhere() -> list[Problem]:
    """Of this process and the others. What several report, such as the settings file, is one."""
    with _lock:
        others = list(_elsewhere)
    by_part = {problem.part: problem for problem in (*others, *current())}
    return sorted(by_part.values(), key=lambda problem: (not problem.is_fault, problem.since))


def problems() -> dict[str, str]:
    """The cause of each fault, by its part."""
    return {each.part: each.cause for each in current() if each.is_fault}


def warnings() -> dict[str, str]:
    return {each.part: each.cause for each in current() if not each.is_fault}


def _drop_lapsed() -> None:
    now_s = time.monotonic()
    for part in [part for part, end_s in _ends_s.items() if end_s <= now_s]:
        del _problems[part], _ends_s[part]
