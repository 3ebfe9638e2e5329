"""Train a detector: from nothing, or by adapting one to a site."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from millsight.detector.boxes import overlaps, squared
from millsight.detector.hog.cascade import Cascade
from millsight.detector.labels import LabelledPicture
from millsight.detector.model import DetectorModel, Provenance
from millsight.detector.networks.network import GLANCE, SCRUTINY
from millsight.detector.pyramid import Pyramid
from millsight.detector.training.forests import grow_cascade
from millsight.detector.training.hard_examples import Lesson, teach
from millsight.detector.training.optimiser import untrained_network
from millsight.detector.training.photographs import (
    labelled_scene,
    model_labelled_scene,
    weighed_by_difficulty,
)
from millsight.detector.training.scene_maker import SceneMaker
from millsight.detector.training.scenes import Scene
from millsight.errors import InputError
from millsight.vision.files import read_picture

Step = Callable[[str], AbstractContextManager[Callable[[float], None]]]
"""Announces a step by name, and yields a function to call with the share of it that is done."""

_FEWEST_SCENES = 60
_CASCADE_SCENES = 1000
_ADEQUATE_CASCADE_RECALL = 0.95


@dataclass(frozen=True)
class Course:
    """So many new scenes, then so many passes over all scenes at a falling learning rate."""

    scenes: int
    passes: int
    rates: tuple[float, float]


FIRST_COURSE = Course(scenes=2400, passes=5, rates=(1.2e-2, 2e-3))
MAIN_COURSE = Course(scenes=5600, passes=14, rates=(8e-3, 0))
ADAPTATION = Course(scenes=700, passes=8, rates=(1.2e-3, 0))


class Trainer:
    """The same pictures, effort and seed give the same model, whatever the number of threads."""

    def __init__(
        self,
        labelled: Sequence[LabelledPicture],
        unlabelled: Sequence[Path] = (),
        simulated: Sequence[Scene] = (),
        *,
        effort: float = 1,
        seed: int = 0,
        threads: int = 1,
        step: Step = lambda _: nullcontext(lambda _: None),
    ) -> None:
        self._unlabelled, self._simulated = unlabelled, simulated
        self._effort, self._threads, self._step = effort, threads, step
        self._rng = np.random.default_rng(seed)
        self._lessons: list[Lesson] = []
        self._photographs = [labelled_scene(picture) for picture in labelled]
        for path in unlabelled:
            read_picture(path)  # A bad file should stop the run now, not half way.
        ends = sum(len(scene.ends) for scene in self._photographs)
        if not ends:
            raise InputError("there is nothing to learn from: no labelled end is 13 px or more")
        self._provenance = Provenance(seed=seed, pictures=len(labelled), ends=ends, adapted=False)

    def from_scratch(self) -> DetectorModel:
        self._add_lessons(FIRST_COURSE)
        glance, scrutiny = (untrained_network(self._rng, design) for design in (GLANCE, SCRUTINY))
        model = DetectorModel(self._grow_cascade(), glance, scrutiny, self._provenance)
        model = self._teach(model, FIRST_COURSE)
        self._photographs = [weighed_by_difficulty(model, scene) for scene in self._photographs]
        self._label_the_rest(model)
        self._add_lessons(MAIN_COURSE)
        return self._teach(model, MAIN_COURSE)

    def adapt(self, base: DetectorModel) -> DetectorModel:
        """Tune the base's last check. Its forests are grown anew only if they miss ends here."""
        provenance = self._provenance.model_copy(update={"adapted": True})
        model = replace(base, provenance=provenance)
        recall = _recall(base.cascade, self._photographs)
        self._label_the_rest(model)
        self._add_lessons(ADAPTATION, from_photographs=0.5)
        if recall < _ADEQUATE_CASCADE_RECALL:
            model = replace(model, cascade=self._grow_cascade())
        return self._teach(model, ADAPTATION)

    def _label_the_rest(self, model: DetectorModel) -> None:
        for path in self._unlabelled:
            scene = model_labelled_scene(model, read_picture(path))
            if len(scene.ends):  # Else it may be full of ends that the model cannot see.
                self._photographs.append(scene)

    def _add_lessons(self, course: Course, from_photographs: float = 0.27) -> None:
        count = max(round(course.scenes * self._effort), _FEWEST_SCENES)
        maker = SceneMaker(self._rng, self._photographs, self._simulated, count, from_photographs)
        with self._step("Making scenes") as progress, ThreadPoolExecutor(self._threads) as pool:
            lessons = pool.map(lambda rng: Lesson(rng, maker.make(rng)), self._rng.spawn(count))
            for made, lesson in enumerate(lessons):
                self._lessons.append(lesson)
                progress(made / count)

    def _grow_cascade(self) -> Cascade:
        def sample() -> Iterator[Scene]:
            for index in self._rng.permutation(len(self._lessons))[:_CASCADE_SCENES]:
                yield self._lessons[index].scene()

        with self._step("Growing the forests") as progress:
            return grow_cascade(self._rng, sample, progress)

    def _teach(self, model: DetectorModel, course: Course) -> DetectorModel:
        with (
            self._step("Training the last check") as progress,
            ThreadPoolExecutor(self._threads) as pool,
        ):
            return teach(
                self._rng, model, self._lessons, course.passes, course.rates, pool, progress
            )


def _recall(cascade: Cascade, scenes: Sequence[Scene]) -> float:
    """The share of ends that have a candidate near enough for the last check to work from."""
    fits = [
        overlaps(squared(scene.ends), cascade.propose(Pyramid(scene.picture))[0]).max(
            axis=1, initial=0
        )
        for scene in scenes
    ]
    return float(np.mean(np.concatenate(fits) > 0.42))
