"""From the features of a log's tiles to its scores, and how unlike the training set it is."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from millsight.species.arrays import FloatArray, IntArray, squared_distances

NEIGHBOURS = 2
_LEAST_DISTANCE = 1e-6
_NEAR = 0.02
_SPREAD_WEIGHT = 0.6
_LEAD_WEIGHT = 0.6


@dataclass(frozen=True)
class Embedding:
    """A linear map of features, with the training pictures on it, for novelty detection.

    Distances are squared, and about 1 between two training pictures taken at random.
    """

    centre: FloatArray
    """(features,)."""
    projection: FloatArray
    """(features, dimensions). It plays down whatever varies within one picture."""
    points: FloatArray
    """(pictures, dimensions)."""
    labels: IntArray
    """(pictures,)."""
    spreads: FloatArray
    """(pictures,): how far each lies from the nearest other pieces of its species."""
    negatives: FloatArray
    """(negatives, dimensions): the points of pictures that are not wood."""

    def project(self, features: FloatArray) -> FloatArray:
        projected = (features - self.centre).reshape(-1, len(self.centre)) @ self.projection
        return projected.reshape(*features.shape[:-1], -1)

    def neighbourhood(self, points: FloatArray, labels: IntArray) -> tuple[FloatArray, FloatArray]:
        """How far each place lies from the nearest pictures of its label, and their spread."""
        distances, spreads = np.empty((2, len(points)))
        for label in set(labels.tolist()):
            asking, (kin, kin_spreads) = labels == label, self._by_label[label]
            to_kin = squared_distances(points[asking], kin)
            nearest = to_kin.argsort(axis=1)[:, :NEIGHBOURS]
            to_kin.sort(axis=1)
            distances[asking] = to_kin[:, :NEIGHBOURS].sum(axis=1) / nearest.shape[1]
            spreads[asking] = kin_spreads[nearest].sum(axis=1) / nearest.shape[1]
        return distances + _LEAST_DISTANCE, spreads + _LEAST_DISTANCE

    @cached_property
    def _by_label(self) -> list[tuple[FloatArray, FloatArray]]:
        kin = (self.labels == label for label in range(self.labels.max() + 1))
        return [(self.points[own], self.spreads[own]) for own in kin]

    def negative_distance(self, points: FloatArray) -> FloatArray:
        return np.asarray(squared_distances(points, self.negatives).min(axis=1) + _LEAST_DISTANCE)


@dataclass(frozen=True)
class Prediction:
    """A row for each log."""

    scores: FloatArray
    """(logs, species): about 1 for a sure match and 0 for none."""
    distance: FloatArray
    """The logarithm of the distance to the nearest training pictures of the first candidate."""
    spread: FloatArray
    """The logarithm of the usual distance between pictures there."""
    negative_distance: FloatArray
    """The logarithm of the distance to the nearest picture that is not wood."""

    @property
    def first(self) -> IntArray:
        return np.asarray(self.scores.argmax(axis=1))

    @property
    def novelty(self) -> FloatArray:
        """High for a species never seen, which probability alone does not reveal.

        Such wood lies further from the known than its neighbours lie from each other, and tends to
        fall between two species. The weights come from leaving species out of training.
        """
        second, first = np.sort(self.scores, axis=1)[:, -2:].T
        lead = np.minimum(first - second, 1)
        return np.asarray(self.distance - _SPREAD_WEIGHT * self.spread - _LEAD_WEIGHT * lead)


class Scorer(Protocol):
    def score(self, features: FloatArray, tile_points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Each picture's score for each species, from 0 to about 1, and each tile's weight."""

    def arrays(self) -> dict[str, NDArray[Any]]:
        """What the model file holds of it."""


@dataclass(frozen=True)
class Ridge:
    """The default scorer: kernel ridge regression on the embedding."""

    landmarks: FloatArray
    """(landmarks, dimensions): points on the embedding."""
    weights: FloatArray
    """(landmarks, species)."""

    def score(self, features: FloatArray, tile_points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """A tile counts by its nearness to known wood, so paint, mud or a knot has little say."""
        distances = squared_distances(tile_points, self.landmarks, self._squared_lengths)
        shares = 1 / (distances.min(axis=2) + _NEAR) ** 2
        shares /= shares.sum(axis=1, keepdims=True)
        return np.vecmat(shares, np.exp(-distances)) @ self.weights, shares

    @cached_property
    def _squared_lengths(self) -> FloatArray:
        return np.asarray(np.vecdot(self.landmarks, self.landmarks))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"ridge/landmarks": self.landmarks, "ridge/weights": self.weights}


@dataclass(frozen=True)
class Classifier:
    embedding: Embedding
    scorer: Scorer

    def predict(self, features: FloatArray) -> Prediction:
        """`features` is (logs, tiles, features), with the tiles of all of a log's views."""
        tile_points = self.embedding.project(features)
        scores, shares = self.scorer.score(features, tile_points)
        points = np.vecmat(shares, tile_points)
        distance, spread = self.embedding.neighbourhood(points, scores.argmax(axis=1))
        return Prediction(
            scores, *np.log([distance, spread, self.embedding.negative_distance(points)])
        )

    def score(self, features: FloatArray) -> FloatArray:
        return self.scorer.score(features, self.embedding.project(features))[0]
