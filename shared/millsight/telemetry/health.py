"""What is wrong in this process right now. `/healthz` shows it."""

import threading

import structlog

_log = structlog.get_logger()
_lock = threading.Lock()
_problems: dict[str, str] = {}


def report(name: str, problem: str) -> None:
    """Note a problem, such as `camera belt-1`: `no frame for 5 s`. Safe on any thread."""
    with _lock:
        is_new = name not in _problems
        _problems[name] = problem
    if is_new:
        _log.warning("unhealthy", part=name, problem=problem)


def clear(name: str) -> None:
    with _lock:
        had_problem = _problems.pop(name, None) is not None
    if had_problem:
        _log.info("healthy again", part=name)


def problems() -> dict[str, str]:
    with _lock:
        return dict(_problems)
