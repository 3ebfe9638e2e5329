"""Whose papers disagree with everyone else's, so that a steady lie is not learned.

Each supplier's logs are scored by a fit to the other suppliers' papers alone. One who brings most
of some wood makes the honest ones look wrong too. So the claim that is set aside is the one without
which the fewest disagreements remain, whoever brought more logs.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from millsight.events.species import species_key
from millsight.species.arrays import FloatArray, IntArray
from millsight.species.storage import Disagreement
from millsight.species.training.examples import Example
from millsight.species.training.weak_labels import WeakLabels

_NOTHING_KNOWN = -1
_MOST_FOLDS = 16
_MOST_TRIED = 6


@dataclass(frozen=True)
class DisputeParameters:
    """Fitted on loads drawn from the end-grain training pictures, with up to two strays each."""

    least_score: float = 0.4
    """For a log to look like a species."""
    sure_score: float = 0.8
    """The same, when no other supplier declares what it was declared as."""
    least_shortfall: float = 0.35
    """The share of a declared species that must be missing from a load."""
    least_logs: int = 3
    """That must stand in for it, on average over the loads: more than strays explain."""
    least_loads: int = 2
    least_loads_of_unknown_wood: int = 4
    least_load_share: float = 0.3
    """Of the supplier's loads that declare the species."""
    tie_margin: float = 0.15
    unlike_score: float = 0.25
    """Wood that is like nothing known must score less than this for its declared species."""
    least_known_logs: int = 20
    """The other suppliers must have brought so many of that species, to know it when it comes."""


_FITTED = DisputeParameters()


@dataclass(frozen=True)
class _Claim:
    fold: int
    disagreement: Disagreement
    species: int
    rows: IntArray
    """The logs that stand in for the declared species."""
    load_rows: IntArray
    """All the logs of the loads that lack it."""

    @property
    def subject(self) -> tuple[str, str]:
        return self.disagreement.supplier, self.disagreement.declared


class SupplierCheck:
    def __init__(self, examples: Sequence[Example], weak: WeakLabels) -> None:
        self._weak = weak
        self._spellings: dict[str, str] = {}
        self._rows: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for row, example in enumerate(examples):
            if (load := example.load) and load.supplier and not example.species:
                supplier = self._spellings.setdefault(species_key(load.supplier), load.supplier)
                self._rows[supplier][load.id].append(row)
        self._logs = np.array([each.log or str(row) for row, each in enumerate(examples)])

    def settle(self) -> tuple[list[Disagreement], FloatArray]:
        """The disagreements, and the priors without them."""
        found: list[Disagreement] = []
        trusted = self._weak.priors
        claims = self._claims(trusted, range(min(len(self._rows), _MOST_FOLDS)))
        while tried := claims[:_MOST_TRIED]:
            folds = {claim.fold for claim in claims}
            left = [self._claims(_without(trusted, claim), folds) for claim in tried]
            best = min(range(len(tried)), key=lambda at: len(left[at]))
            standing = {claim.subject for claim in left[best]}
            # One supplier's word against another's: setting either aside ends both claims.
            rivals = [
                claim
                for claim, rest in zip(tried, left, strict=True)
                if claim is tried[best] or {each.subject for each in rest} == standing
            ]
            rivals = self._break_tie(rivals, trusted) if len(rivals) > 1 else rivals
            for claim in rivals:
                found.append(claim.disagreement.model_copy(update={"settled": len(rivals) == 1}))
                trusted = _without(trusted, claim)
            claims = self._claims(trusted, folds)
        return found, trusted

    def _break_tie(self, rivals: list[_Claim], trusted: FloatArray) -> list[_Claim]:
        """The few logs that third parties brought may still favour one side."""
        scores = self._weak.scores(functools.reduce(_without, rivals, trusted))
        borne_out = [scores[claim.rows, claim.species].mean() for claim in rivals]
        limit = min(borne_out) + _FITTED.tie_margin
        return [claim for claim, score in zip(rivals, borne_out, strict=True) if score <= limit]

    def _claims(self, trusted: FloatArray, folds: Iterable[int]) -> list[_Claim]:
        """The largest first."""
        claims: list[_Claim] = []
        for fold in folds:
            suppliers, others = list(self._rows)[fold::_MOST_FOLDS], trusted.copy()
            for supplier in suppliers:
                others[np.concatenate(list(self._rows[supplier].values()))] = 0
            if others.any(axis=0).sum() < 2:
                continue
            scores = self._weak.scores(others)
            known = (scores[others.any(axis=1)] >= _FITTED.sure_score).sum(axis=0)
            for supplier in suppliers:
                claims += self._against(supplier, fold, scores, trusted, known)
        return sorted(claims, key=lambda claim: -len(claim.rows))

    def _against(
        self, supplier: str, fold: int, scores: FloatArray, trusted: FloatArray, known: IntArray
    ) -> Iterator[_Claim]:
        best, priors, names = scores.max(axis=1), self._weak.priors, self._weak.species
        seen = np.where(best >= _FITTED.least_score, scores.argmax(axis=1), _NOTHING_KNOWN)
        declaring: dict[int, list[int]] = defaultdict(list)
        swaps: dict[tuple[int, int], dict[str, IntArray]] = defaultdict(dict)
        for load_id, members in self._rows[supplier].items():
            rows, shares = np.array(members), priors[members[0]]
            for declared in np.flatnonzero(shares).tolist():
                declaring[declared] += members
                expected = shares[declared] * len(rows)
                shortfall = expected - (seen[rows] == declared).sum()
                if shortfall < _FITTED.least_shortfall * expected:
                    continue
                for other in set(seen[rows].tolist()) - {declared}:
                    alike = rows[(seen[rows] == other) & (trusted[rows, declared] > 0)]
                    allowed = shares[other] * len(rows) if other != _NOTHING_KNOWN else 0
                    if len(alike) - allowed >= max(shortfall / 2, 2):
                        swaps[declared, other][load_id] = alike

        for (declared, other), loads in swaps.items():
            alike, own = np.concatenate(list(loads.values())), np.array(declaring[declared])
            declared_in = sum(
                priors[rows[0], declared] > 0 for rows in self._rows[supplier].values()
            )
            is_unknown, logs = other == _NOTHING_KNOWN, len(set(self._logs[alike]))
            least = _FITTED.least_loads_of_unknown_wood if is_unknown else _FITTED.least_loads
            if is_unknown:
                is_clear = (
                    known[declared] >= _FITTED.least_known_logs
                    and np.median(scores[alike, declared]) < _FITTED.unlike_score
                )
            else:
                is_clear = known[declared] or np.median(best[alike]) >= _FITTED.sure_score
            if (
                len(loads) >= max(least, _FITTED.least_load_share * declared_in)
                and logs >= _FITTED.least_logs * min(len(loads), 3)
                and is_clear
            ):
                disagreement = Disagreement(
                    supplier=supplier,
                    declared=names[declared],
                    looks_like=None if is_unknown else names[other],
                    logs=logs,
                    loads=list(loads),
                )
                whole = np.concatenate([self._rows[supplier][load_id] for load_id in loads])
                unconfirmed = whole[(seen[whole] < 0) | (priors[whole, seen[whole]] == 0)]
                rows = np.union1d(own[seen[own] == other], unconfirmed)
                yield _Claim(fold, disagreement, declared, rows, whole)


def _without(trusted: FloatArray, claim: _Claim) -> FloatArray:
    rest = trusted.copy()
    rest[claim.rows] = rest[claim.load_rows, claim.species] = 0
    return rest
