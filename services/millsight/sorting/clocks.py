"""How a camera's clock stands to ours, judged by the times on its logs."""

from collections import deque

_RECENT_LOGS = 20
_LOGS_TO_SUSPECT_A_SLOW_CLOCK = 5


class CameraClock:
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
