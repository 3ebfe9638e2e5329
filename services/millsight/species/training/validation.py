"""Judge every picture with a classifier that saw neither it nor its near-duplicates."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from millsight.species.arrays import Flags, Floats, Integers
from millsight.species.classifier import Classifier, Evidence
from millsight.species.training.examples import Job
from millsight.species.training.samples import Samples

Fit = Callable[[Samples], Classifier]

_CHUNK = 250


@dataclass(frozen=True)
class Trials:
    """The evidence on each copy of each picture, from the round that held the picture out."""

    scores: Floats
    """(pictures, copies, species)."""
    distances: Floats
    """(3, pictures, copies): those of `Evidence`, in its order."""

    def evidence(self, rows: Flags | slice = slice(None), copies: int | None = None) -> Evidence:
        """A row for each of the first `copies` copies of these pictures."""
        scores = self.scores[rows, :copies].reshape(-1, self.scores.shape[-1])
        return Evidence(scores, *self.distances[:, rows, :copies].reshape(3, -1))

    def errors(self, labels: Integers) -> float:
        """How many pictures have a wrong first candidate, averaged over their copies."""
        return float((self.scores.argmax(axis=2) != labels[:, None]).mean(axis=1).sum())


def hold_out(samples: Samples, rounds: Integers, fit: Fit, job: Job, step: str) -> Trials:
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
                evidence = classifier.weigh(samples.features[rows, copy])
                scores[rows[:, None], copy, present] = evidence.scores
                distances[:, rows, copy] = (
                    evidence.distance,
                    evidence.spread,
                    evidence.decoy_distance,
                )

    job.map(step, run, len(numbers))
    return Trials(scores, distances)
