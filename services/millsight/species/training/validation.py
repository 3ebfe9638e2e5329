"""Judge every picture with a classifier that saw neither it nor its near-duplicates."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from millsight.species.arrays import BoolArray, FloatArray, IntArray
from millsight.species.classifier import Classifier, Prediction
from millsight.species.training.examples import Job
from millsight.species.training.samples import Samples

Fit = Callable[[Samples], Classifier]

_CHUNK = 250


@dataclass(frozen=True)
class HeldOut:
    """The prediction on each copy of each picture, from the round that held the picture out."""

    scores: FloatArray
    """(pictures, copies, species)."""
    distances: FloatArray
    """(3, pictures, copies): those of `Prediction`, in its order."""

    def prediction(
        self, rows: BoolArray | slice = slice(None), copies: int | None = None
    ) -> Prediction:
        """A row for each of the first `copies` copies of these pictures."""
        scores = self.scores[rows, :copies].reshape(-1, self.scores.shape[-1])
        return Prediction(scores, *self.distances[:, rows, :copies].reshape(3, -1))

    def errors(self, labels: IntArray) -> float:
        """How many pictures have a wrong first candidate, averaged over their copies."""
        return float((self.scores.argmax(axis=2) != labels[:, None]).mean(axis=1).sum())


def hold_out(samples: Samples, rounds: IntArray, fit: Fit, job: Job, step: str) -> HeldOut:
    """`rounds` gives each picture the round in which it is held out."""
    pictures, copies = samples.sharpness.shape
    # A species that a round lacks cannot be its answer.
    scores = np.full((pictures, copies, len(samples.species)), -1, np.float32)
    distances = np.empty((3, pictures, copies))
    numbers = np.unique(rounds)

    def run(at: int) -> None:
        held = rounds == numbers[at]
        classifier, present = fit(samples.select(~held)), np.unique(samples.labels[~held])
        for rows in np.array_split(np.flatnonzero(held), held.sum() // _CHUNK + 1):
            for copy in range(copies):
                prediction = classifier.predict(samples.features[rows, copy])
                scores[rows[:, None], copy, present] = prediction.scores
                distances[:, rows, copy] = (
                    prediction.distance,
                    prediction.spread,
                    prediction.negative_distance,
                )

    job.map(step, run, len(numbers))
    return HeldOut(scores, distances)
