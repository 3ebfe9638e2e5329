"""From the features of a log's tiles to the evidence on which it is named or not."""

from dataclasses import dataclass

import numpy as np

from millsight.papers.species.svm import Ensemble
from millsight.species.arrays import Floats, Integers
from millsight.species.atlas import Atlas
from millsight.species.ridge import Ridge

_SPREAD_WEIGHT = 0.6
_LEAD_WEIGHT = 0.6


@dataclass(frozen=True)
class Evidence:
    """A row for each log."""

    scores: Floats
    """(logs, species): about 1 for a sure match and 0 for none."""
    distance: Floats
    """The logarithm of the distance to the nearest training pictures of the first candidate."""
    spread: Floats
    """The logarithm of the usual distance between pictures there."""
    decoy_distance: Floats
    """The logarithm of the distance to the nearest picture that is not wood."""

    @property
    def first(self) -> Integers:
        return np.asarray(self.scores.argmax(axis=1))

    @property
    def strangeness(self) -> Floats:
        """High for a species never seen, which probability alone does not reveal.

        Such wood lies further from the known than its neighbours lie from each other, and tends to
        fall between two species. The weights come from leaving species out of training.
        """
        second, first = np.sort(self.scores, axis=1)[:, -2:].T
        lead = np.minimum(first - second, 1)
        return np.asarray(self.distance - _SPREAD_WEIGHT * self.spread - _LEAD_WEIGHT * lead)


@dataclass(frozen=True)
class Classifier:
    atlas: Atlas
    scorer: Ridge | Ensemble

    def weigh(self, features: Floats) -> Evidence:
        """`features` is (logs, tiles, features), with the tiles of all of a log's views."""
        tile_places = self.atlas.place(features)
        if isinstance(self.scorer, Ridge):
            scores, shares = self.scorer.score(tile_places)
            places = np.vecmat(shares, tile_places)
        else:
            scores, places = self.scorer.score(features), tile_places.mean(axis=1)
        distance, spread = self.atlas.neighbourhood(places, scores.argmax(axis=1))
        return Evidence(scores, *np.log([distance, spread, self.atlas.decoy_distance(places)]))
