"""The test: do more logs give an answer than an honest load would explain?

The logs of a load share a stand, a saw and a light, so the model's error rate is not one number:
each load draws its own from a beta distribution, and a count is then beta-binomial.
"""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from math import hypot

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from millsight.events.species import SpeciesProfile

# A species' own few validation pictures are blended with this many from the whole model, so that
# a mistake which validation never met is rare and not impossible.
_POOLED_PICTURES = 20
_TAILS = (0.025, 0.975)


@dataclass(frozen=True)
class Rate:
    """How often the logs of an honest load give some answer."""

    mean: float
    correlation: float

    def chance_of(self, count: int, total: int) -> float:
        """The chance of at least this count."""
        return float(stats.betabinom.sf(count - 1, total, *self._shape))

    def interval(self) -> tuple[float, float]:
        low, high = stats.beta.ppf(_TAILS, *self._shape)
        return float(low), float(high)

    @property
    def _shape(self) -> tuple[float, float]:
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
    seen_low, seen_high = stats.binomtest(count, named).proportion_ci(method="wilson")
    honest_low, honest_high = honest.interval()
    surplus = seen - honest.mean
    low = surplus - hypot(seen - seen_low, max(honest_high - honest.mean, 0))
    high = surplus + hypot(seen_high - seen, max(honest.mean - honest_low, 0))
    share, low, high = np.clip(np.array([surplus, low, high]) / max(hit_rate, 1e-3), 0, 1).tolist()
    return Excess(count, honest.chance_of(count, named), share, (low, high))


class ErrorRates:
    """A model's confusion rates. A `mix` gives the weight of each true species."""

    def __init__(self, profile: SpeciesProfile, shared_error: float) -> None:
        self._species = profile.species
        self._shared_error = shared_error
        counts = np.array(profile.confusion, float)
        right, wrong = np.eye(*counts.shape), 1 - np.eye(*counts.shape)
        wrong[:, -1] = 0
        pooled = (right * ((counts * right).sum() + 0.5)) / right.sum(axis=1, keepdims=True)
        pooled += (wrong * ((counts * wrong).sum() + 0.5)) / wrong.sum(axis=1, keepdims=True)
        pooled[:, -1] = counts[:, -1].sum() + 0.5
        self._counts = counts + _POOLED_PICTURES * pooled / pooled.sum(axis=1, keepdims=True)
        strangers = np.array(profile.stranger_answers, float).sum(axis=0)
        self.stranger_names_per_unknown = float(strangers[:-1].sum() / (strangers[-1] + 1))
        """How many wrong names unfamiliar wood or light gives for each unknown."""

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
