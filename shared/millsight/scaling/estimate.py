"""Amounts of wood that can be added, averaged and scaled together with their errors."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import hypot
from typing import Self

Z_95 = 1.96


@dataclass(frozen=True)
class Estimate:
    volume_m3: float = 0.0
    trade_volume: float = 0.0
    end_area_m2: float = 0.0
    errors_m3: Mapping[str, float] = field(default_factory=dict)
    """How far one standard error of each independent cause moves the volume, with its sign.

    A cause that two estimates share adds up or cancels, and the others average out.
    """

    @classmethod
    def total(cls, parts: Iterable[Self], weight: float = 1.0) -> Self:
        volume_m3 = trade_volume = end_area_m2 = 0.0
        errors_m3: dict[str, float] = defaultdict(float)
        for part in parts:
            volume_m3 += weight * part.volume_m3
            trade_volume += weight * part.trade_volume
            end_area_m2 += weight * part.end_area_m2
            for cause, error_m3 in part.errors_m3.items():
                errors_m3[cause] += weight * error_m3
        return cls(volume_m3, trade_volume, end_area_m2, errors_m3)

    @property
    def interval_m3(self) -> tuple[float, float]:
        """The 95% interval."""
        reach_m3 = Z_95 * hypot(*self.errors_m3.values())
        return max(self.volume_m3 - reach_m3, 0.0), self.volume_m3 + reach_m3
