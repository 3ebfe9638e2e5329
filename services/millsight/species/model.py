"""A trained species model, and the answer that it gives for one log."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from millsight.errors import InputError
from millsight.events.logs import Candidate
from millsight.events.species import SpeciesProfile
from millsight.species.arrays import FloatArray
from millsight.species.classifier import Classifier
from millsight.species.rejection import Rejection
from millsight.species.storage import Metadata, read_model, write_model
from millsight.species.tiles import sharpness
from millsight.species.wood import find_wood
from millsight.vision.pictures import Picture

MOST_CANDIDATES = 5
_SURE_SCORE = 0.7

_EXPLANATIONS = {
    Rejection.TOO_SMALL: "{size:.0f} px, and the model learned from {sizes[0]} to {sizes[1]} px",
    Rejection.TOO_LARGE: "{size:.0f} px, and the model learned from {sizes[0]} to {sizes[1]} px",
    Rejection.BLURRED: "the grain is less sharp than in the training pictures",
    Rejection.NOT_WOOD: "nothing like the end grain that the model learned from",
    Rejection.OTHER_CAMERA: "unlike every training picture, as with another camera or surface",
    Rejection.NEW_SPECIES: "nearest to {best[0].species}, but unlike its training pictures",
    Rejection.TOO_CLOSE: "{best[0].species} or {best[1].species}",
}


@dataclass(frozen=True)
class Identification:
    species: str | None
    """None when unknown."""
    reason: str | None
    """Why it is unknown: the rejection, a colon, and an explanation."""
    candidates: list[Candidate]
    """Best first. The probabilities suppose that the wood is one of the model's species."""
    rejection: Rejection | None = None

    @property
    def confidence(self) -> float | None:
        return self.candidates[0].probability if self.species else None


@dataclass(frozen=True)
class SpeciesModel:
    """Safe to share between threads."""

    metadata: Metadata
    classifier: Classifier

    @classmethod
    def load(cls, path: Path | str) -> Self:
        return cls(*read_model(Path(path)))

    def save(self, path: Path | str) -> None:
        write_model(Path(path), self.metadata, self.classifier)

    @property
    def profile(self) -> SpeciesProfile:
        return self.metadata.profile

    def warm_up(self) -> None:
        """Load or compile the kernels now, so that the first log is not late."""
        self.identify([np.full((64, 64, 3), 128, np.uint8)])

    def identify(self, views: Sequence[Picture], *, always_rank: bool = True) -> Identification:
        """Name one log from crops or close-ups of it. Unusable views are passed over.

        Without `always_rank`, a log with no usable view gets no candidates, and costs far less.
        """
        if not len(views):
            raise InputError("there is no picture of the log to identify")
        recipe, limits = self.metadata.recipe, self.metadata.limits
        woods = [find_wood(view) for view in views]
        tilings = [recipe.cut(wood, recipe.scale(wood)) for wood in woods]
        sharpnesses = np.array([sharpness(tiles) for tiles in tilings])
        rejections = list(map(limits.reject_view, (wood.size_px for wood in woods), sharpnesses))
        usable = [view for view, rejection in enumerate(rejections) if rejection is None]

        rejection, candidates = rejections[0], []
        if usable or always_rank:
            features = np.array([recipe.describe(tilings[view]) for view in usable or [0]])
            prediction = self.classifier.predict(features.reshape(1, -1, features.shape[-1]))
            candidates = self._rank(limits.probabilities(prediction.scores)[0].tolist())
            if usable:
                is_crop = np.array([all(woods[view].is_crop for view in usable)])
                mean_sharpness = sharpnesses[usable].mean(keepdims=True)
                [rejection] = limits.reject_answers(prediction, mean_sharpness, is_crop)
                if rejection is None and self._views_disagree(features):
                    rejection = Rejection.TOO_CLOSE
        if rejection is None:
            return Identification(candidates[0].species, None, candidates)
        explanation = _EXPLANATIONS[rejection].format(
            size=woods[0].size_px, sizes=limits.size_range_px, best=candidates
        )
        return Identification(None, f"{rejection}: {explanation}", candidates, rejection)

    def _views_disagree(self, features: FloatArray) -> bool:
        """The more familiar view would outweigh the other, though they show two species."""
        if len(features) == 1:
            return False
        scores = self.classifier.score(features)
        return len(set(scores.argmax(axis=1)[scores.max(axis=1) > _SURE_SCORE])) > 1

    def _rank(self, probabilities: list[float]) -> list[Candidate]:
        pairs = zip(self.profile.species, probabilities, strict=True)
        ranked = sorted(pairs, key=lambda pair: -pair[1])[:MOST_CANDIDATES]
        return [Candidate(species=name, probability=round(share, 6)) for name, share in ranked]
