"""Diameter classes."""

from bisect import bisect_right
from itertools import pairwise

from millsight.scaling.rules import LogShape
from millsight.scaling.units import MM

_RVR_NAMES = ("D0", "D1a", "D1b", "D2a", "D2b", "D3a", "D3b", "D4", "D5", "D6", "D7", "D8")
_RVR_STARTS_MM = (100, 150, 200, 250, 300, 350, 400, 500, 600, 700, 800)


class DiameterClasses:
    """RVR goes by the mid diameter; JAS by the top's least, and a mill's own by the top."""

    def __init__(self, scheme: str | tuple[int, ...]) -> None:
        self._by_mid = scheme == "rvr"
        self._by_least = scheme == "jas"
        self.names: tuple[str, ...]
        self._starts_mm: tuple[int, ...]
        if isinstance(scheme, tuple):
            between = (f"{start}-{after - 1} mm" for start, after in pairwise(scheme))
            self.names = (f"under {scheme[0]} mm", *between, f"from {scheme[-1]} mm")
            self._starts_mm = scheme
        elif scheme == "rvr":
            self.names, self._starts_mm = _RVR_NAMES, _RVR_STARTS_MM
        else:
            self.names, self._starts_mm = ("small", "medium", "large"), (140, 300)

    def name_of(self, log: LogShape) -> str:
        diameter = log.mid if self._by_mid else log.top - self._by_least * log.narrower
        return self.names[bisect_right(self._starts_mm, diameter / MM)]
