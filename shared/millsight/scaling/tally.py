"""The logs of one face, in a size that does not grow with their number."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Self

from pydantic import BaseModel

EVIDENCE_LOGS = 24
"""How many of the most confident logs of each species are kept, for a person to look at."""

Sizes = dict[int, tuple[int, float]]
"""For each whole millimetre of diameter, the number of logs and the sum of their diameters."""


class SpeciesLogs(BaseModel):
    log_count: int = 0
    under_bark: Sizes = {}
    over_bark: Sizes = {}
    evidence: list[tuple[float, str]] = []
    """Confidence and id, most confident first."""

    def sizes(self) -> Iterator[tuple[float, bool, int]]:
        """Diameter in millimetres, whether it is under bark, and how many logs have it."""
        for under_bark, sizes in ((True, self.under_bark), (False, self.over_bark)):
            for count, sum_mm in sizes.values():
                yield round(sum_mm / count, 3), under_bark, count

    def count_size(self, diameter_mm: float, under_bark: bool, count: int) -> None:
        sizes = self.under_bark if under_bark else self.over_bark
        before, sum_mm = sizes.get(int(diameter_mm), (0, 0.0))
        sizes[int(diameter_mm)] = (before + count, round(sum_mm + count * diameter_mm, 3))

    def keep_evidence(self, evidence: Iterable[tuple[float, str]]) -> None:
        self.evidence = sorted([*self.evidence, *evidence], reverse=True)[:EVIDENCE_LOGS]


class Tally(BaseModel):
    species: dict[str, SpeciesLogs] = {}
    """Logs of unknown species are under the empty name."""
    cut_count: int = 0
    """Ends whose outline was completed beyond the picture's edge."""

    @property
    def log_count(self) -> int:
        return sum(logs.log_count for logs in self.species.values())

    @property
    def median_diameter_mm(self) -> float:
        """0 when no end was measured."""
        sizes = sorted(size for logs in self.species.values() for size in logs.sizes())
        counted = list(accumulate(count for _, _, count in sizes))
        return sizes[bisect_left(counted, counted[-1] / 2)][0] if sizes else 0.0

    def add(
        self,
        log_id: str,
        diameter_mm: float | None,
        under_bark: bool,
        cut_by_edge: bool = False,
        species: str | None = None,
        confidence: float | None = None,
    ) -> None:
        logs = self._of(species or "")
        logs.log_count += 1
        logs.keep_evidence([(round(confidence or 0, 4), log_id)])
        if diameter_mm:
            logs.count_size(diameter_mm, under_bark, 1)
        self.cut_count += cut_by_edge

    def add_unseen(self, log_count: int) -> None:
        """Count logs of which nothing is known but that they were there."""
        self._of("").log_count += log_count

    @classmethod
    def merged(cls, tallies: Iterable[Self]) -> Self:
        """One tally of several that hold different logs."""
        whole = cls()
        for tally in tallies:
            whole.cut_count += tally.cut_count
            for name, part in tally.species.items():
                logs = whole._of(name)
                logs.log_count += part.log_count
                logs.keep_evidence(part.evidence)
                for size in part.sizes():
                    logs.count_size(*size)
        return whole

    def _of(self, species: str) -> SpeciesLogs:
        if species not in self.species:
            self.species[species] = SpeciesLogs()
        return self.species[species]
