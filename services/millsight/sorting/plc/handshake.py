"""Shows the PLC one numbered offer at a time, until it is acknowledged or expires."""

from collections import deque
from collections.abc import Callable

from millsight.sorting.metrics import PLC_OFFERS
from millsight.sorting.plc.offers import GREATEST_VALUE, Offer


class Handshake:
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
