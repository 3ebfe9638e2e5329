"""The test: do more logs give an answer than an honest load would explain?

The logs of a load share a stand, a saw and a light, so the model's error rate is not one number:
each load draws its own from a beta distribution, and a count is then beta-binomial.
The distributions come from `scipy.special`, since `scipy.stats` would add a second to every start.
"""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from math import hypot, sqrt

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, betaln

from millsight.events.species import SpeciesProfile

# A species' own few validation pictures are blended with this many from the whole model, so that
# a mistake which validation never met is rare and not impossible.
_POOLED_PICTURES = 20
_TAILS = (0.025, 0.975)
_TAIL_DEVIATIONS = 1.959964


@dataclass(frozen=True)
class Rate:
    """How often the logs of an honest load give some answer."""

    mean: float
    correlation: float

    def chance_of(self, count: int, total: int) -> float:
        """The chance of at least this count."""
        (a, b), hits = self.shape, np.arange(count, total + 1)
        misses = total - hits
        log_ways = -betaln(hits + 1, misses + 1) - np.log(total + 1)
        return float(np.exp(log_ways + betaln(hits + a, misses + b) - betaln(a, b)).sum())

    def interval(self) -> tuple[float, float]:
        low, high = betaincinv(*self.shape, _TAILS)
        return float(low), float(high)

    @property
    def shape(self) -> tuple[float, float]:
        """The two parameters of its beta distribution."""
        weight, mean = 1 / self.correlation - 1, min(max(self.mean, 1e-6), 1 - 1e-6)
        return mean * weight, (1 - mean) * weight


@dataclass(frozen=True)
class Excess:
    """Logs named as some species, beyond those that an honest load explains."""

    count: int
    chance: float
    """Of so many or more in an honest load."""
    share: float
    interval: tuple[float, float]


def measure_excess(count: int, named: int, honest: Rate, hit_rate: float) -> Excess:
    """`hit_rate` is how often a named log of the suspected wood is among those counted."""
    seen = count / named
    seen_low, seen_high = wilson_interval(count, named)
    honest_low, honest_high = honest.interval()
    surplus = seen - honest.mean
    low = surplus - hypot(seen - seen_low, max(honest_high - honest.mean, 0))
    high = surplus + hypot(seen_high - seen, max(honest.mean - honest_low, 0))
    share, low, high = np.clip(np.array([surplus, low, high]) / max(hit_rate, 1e-3), 0, 1).tolist()
    return Excess(count, honest.chance_of(count, named), share, (low, high))


def odds_in_words(chance: float) -> str:
    return f"1 in {1 / chance:,.0f}" if chance > 1e-4 else "under 1 in 10,000"


def wilson_interval(count: int, total: int) -> tuple[float, float]:
    square = _TAIL_DEVIATIONS**2
    middle = count + square / 2
    reach = _TAIL_DEVIATIONS * sqrt(count * (total - count) / total + square / 4)
    return (middle - reach) / (total + square), (middle + reach) / (total + square)


class ErrorRates:
    """A model's confusion rates. A `mix` gives the weight of each true species."""

    def __init__(self, profile: SpeciesProfile, shared_error: float) -> None:
        self._species = profile.species
        self._shared_error = min(shared_error + profile.unseen_error, 0.99)
        counts = np.array(profile.confusion, float)
        self._counts = counts + _POOLED_PICTURES * _pooled_rates(counts)
        named = self._counts[:, :-1]
        others = (1 - np.eye(len(counts))) / (len(counts) - 1)
        named += profile.unseen_error * named.sum(axis=1, keepdims=True) * others
        strangers = np.array(profile.stranger_answers, float).sum(axis=0)
        self.stranger_names_per_unknown = float(strangers[:-1].sum() / (strangers[-1] + 1))
        """How many wrong names unfamiliar wood or light gives for each unknown."""

    def pictures(self, species: str) -> int:
        """How many stand behind its rates."""
        return round(float(self._counts[self._species.index(species), :-1].sum()))

    def named_as(self, answers: Set[str], mix: Mapping[str, float]) -> Rate:
        """Among the logs that get a name."""
        return self._rate(self._counts[:, :-1], self._among(answers), mix)

    def unknown(self, mix: Mapping[str, float]) -> Rate:
        return self._rate(self._counts, np.append(self._among(set()), True), mix)

    def not_confirmed(self, declared: Set[str], mix: Mapping[str, float]) -> Rate:
        """Unknown, or named as anything that was not declared."""
        return self._rate(self._counts, np.append(~self._among(declared), True), mix)

    def _among(self, species: Set[str]) -> NDArray[np.bool_]:
        return np.array([name in species for name in self._species])

    def _rate(
        self, counts: NDArray[np.float64], columns: NDArray[np.bool_], mix: Mapping[str, float]
    ) -> Rate:
        weights = np.array([mix.get(name, 0) for name in self._species]) / sum(mix.values())
        pictures = counts.sum(axis=1)
        mean = weights @ (counts[:, columns].sum(axis=1) / pictures)
        # A rate that rests on few pictures is itself uncertain.
        sampling = weights**2 @ (1 / (pictures + 1))
        return Rate(float(mean), float(1 - (1 - self._shared_error) * (1 - sampling)))


def _pooled_rates(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """The confusion rates if all species fared alike, with mistakes spread evenly over them."""
    species, right, unknown = len(counts), counts.trace(), counts[:, -1].sum()
    wrong = counts.sum() - right - unknown
    pooled = np.full(counts.shape, (wrong + 0.5) / (species - 1))
    np.fill_diagonal(pooled, right + 0.5)
    pooled[:, -1] = unknown + 0.5
    pooled /= pooled[0].sum()
    return pooled
