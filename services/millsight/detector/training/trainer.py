"""Train a detector: from nothing, by adapting one to a site, or from the second look."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from millsight.detector.boxes import overlaps, squared
from millsight.detector.finder import Detector
from millsight.detector.hog.cascade import Cascade
from millsight.detector.labels import LabelledPicture
from millsight.detector.model import DetectorModel, Provenance
from millsight.detector.networks.network import COARSE, FINE
from millsight.detector.pyramid import Pyramid
from millsight.detector.second_look.fusion import OWN_MODEL_WEIGHTS
from millsight.detector.second_look.look import SecondLook
from millsight.detector.second_look.runtime import MAP_FILE, Inference, load_network
from millsight.detector.training.distillation import blend, soft_labels
from millsight.detector.training.forests import grow_cascade
from millsight.detector.training.hard_examples import MinedScene, train_networks
from millsight.detector.training.optimiser import untrained_network
from millsight.detector.training.photographs import (
    labelled_scene,
    model_labelled_scene,
    weighed_by_difficulty,
)
from millsight.detector.training.scene_maker import SceneMaker
from millsight.detector.training.scenes import TrainingScene
from millsight.errors import InputError
from millsight.vision.files import read_picture

Step = Callable[[str], AbstractContextManager[Callable[[float], None]]]
"""Announces a step by name, and yields a function to call with the share of it that is done."""

_FEWEST_SCENES = 60
_CASCADE_SCENES = 1000
_ADEQUATE_CASCADE_RECALL = 0.95


@dataclass(frozen=True)
class Phase:
    """So many new scenes, then so many passes over all scenes at a falling learning rate."""

    scenes: int
    passes: int
    rates: tuple[float, float]


FIRST_PHASE = Phase(scenes=2400, passes=5, rates=(1.2e-2, 2e-3))
MAIN_PHASE = Phase(scenes=5600, passes=14, rates=(8e-3, 0))
ADAPTATION = Phase(scenes=700, passes=8, rates=(1.2e-3, 0))
DISTILLATION = Phase(scenes=1500, passes=6, rates=(1.2e-3, 0))
_DISTILLED_SHARE = 0.4
"""With more, or after longer training, it loses weathered poles and close-ups."""


class Trainer:
    """The same pictures, effort and seed give the same model, whatever the number of threads."""

    def __init__(
        self,
        labelled: Sequence[LabelledPicture],
        unlabelled: Sequence[Path] = (),
        simulated: Sequence[TrainingScene] = (),
        *,
        effort: float = 1,
        seed: int = 0,
        threads: int = 1,
        step: Step = lambda _: nullcontext(lambda _: None),
    ) -> None:
        self._unlabelled, self._simulated = unlabelled, simulated
        self._effort, self._threads, self._step = effort, threads, step
        self._rng = np.random.default_rng(seed)
        self._scenes: list[MinedScene] = []
        self._photographs = [labelled_scene(picture) for picture in labelled]
        for path in unlabelled:
            read_picture(path)  # A bad file should stop the run now, not half way.
        ends = sum(len(scene.ends) for scene in self._photographs)
        if not ends:
            raise InputError("there is nothing to learn from: no labelled end is 13 px or more")
        self._provenance = Provenance(seed=seed, pictures=len(labelled), ends=ends, adapted=False)

    def from_scratch(self) -> DetectorModel:
        self._add_scenes(FIRST_PHASE)
        coarse, fine = (untrained_network(self._rng, design) for design in (COARSE, FINE))
        model = DetectorModel(self._grow_cascade(), coarse, fine, self._provenance)
        model = self._train_networks(model, FIRST_PHASE)
        self._photographs = [weighed_by_difficulty(model, scene) for scene in self._photographs]
        self._label_the_rest(model)
        self._add_scenes(MAIN_PHASE)
        return self._train_networks(model, MAIN_PHASE)

    def adapt(self, base: DetectorModel) -> DetectorModel:
        """Tune the base's networks. Its forests are grown anew only if they miss ends here."""
        provenance = self._provenance.model_copy(update={"adapted": True})
        model = replace(base, provenance=provenance)
        recall = _recall(base.cascade, self._photographs)
        self._label_the_rest(model)
        self._add_scenes(ADAPTATION, from_photographs=0.5)
        if recall < _ADEQUATE_CASCADE_RECALL:
            model = replace(model, cascade=self._grow_cascade())
        return self._train_networks(model, ADAPTATION)

    def distil(self, base: DetectorModel) -> DetectorModel:
        """Tune the base's networks on the face map's soft labels."""
        self._photographs = [weighed_by_difficulty(base, scene) for scene in self._photographs]
        self._label_the_rest(base)
        self._add_scenes(DISTILLATION, from_photographs=0.5, teacher=load_network(MAP_FILE))
        return blend(base, self._train_networks(base, DISTILLATION), _DISTILLED_SHARE)

    def _label_the_rest(self, model: DetectorModel) -> None:
        """The second look knows more of the world than the model, and so teaches it."""
        teacher = Detector(model, SecondLook(OWN_MODEL_WEIGHTS))
        for path in self._unlabelled:
            scene = model_labelled_scene(teacher, read_picture(path))
            if len(scene.ends):  # Else it may be full of ends that the model cannot see.
                self._photographs.append(scene)

    def _add_scenes(
        self, phase: Phase, from_photographs: float = 0.27, teacher: Inference | None = None
    ) -> None:
        count = max(round(phase.scenes * self._effort), _FEWEST_SCENES)
        maker = SceneMaker(self._rng, self._photographs, self._simulated, count, from_photographs)

        def make(rng: np.random.Generator) -> MinedScene:
            scene = maker.make(rng)
            return MinedScene(rng, scene, soft_labels(teacher, scene) if teacher else None)

        with self._step("Making scenes") as progress, ThreadPoolExecutor(self._threads) as pool:
            scenes = pool.map(make, self._rng.spawn(count))
            for made, mined in enumerate(scenes):
                self._scenes.append(mined)
                progress(made / count)

    def _grow_cascade(self) -> Cascade:
        def sample() -> Iterator[TrainingScene]:
            for index in self._rng.permutation(len(self._scenes))[:_CASCADE_SCENES]:
                yield self._scenes[index].scene()

        with self._step("Growing the forests") as progress:
            return grow_cascade(self._rng, sample, progress)

    def _train_networks(self, model: DetectorModel, phase: Phase) -> DetectorModel:
        with (
            self._step("Training the networks") as progress,
            ThreadPoolExecutor(self._threads) as pool,
        ):
            return train_networks(
                self._rng, model, self._scenes, phase.passes, phase.rates, pool, progress
            )


def _recall(cascade: Cascade, scenes: Sequence[TrainingScene]) -> float:
    """The share of ends that have a candidate near enough for the networks to work from."""
    fits = [
        overlaps(squared(scene.ends), cascade.propose(Pyramid(scene.picture))[0]).max(
            axis=1, initial=0
        )
        for scene in scenes
    ]
    return float(np.mean(np.concatenate(fits) > 0.42))
