"""Train the last check on the boxes that the cascade really proposes."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from itertools import repeat

import numpy as np

from millsight.detector.model import DetectorModel
from millsight.detector.training.hard_examples import Lesson
from millsight.detector.training.optimiser import BATCH, Descent

_LESSONS_MIXED = 200
_PASSES_BETWEEN_REVIEWS = 6
_WARM_UP_STEPS = 50
# Correcting boxes takes capacity from judging them, so it is mostly left to the glance.
_GLANCE_BOX_WEIGHT, _SCRUTINY_BOX_WEIGHT = 0.45, 0.1


def teach(
    rng: np.random.Generator,
    model: DetectorModel,
    lessons: Sequence[Lesson],
    passes: int,
    rates: tuple[float, float],
    pool: Executor,
    progress: Callable[[float], None],
) -> DetectorModel:
    """The model with better networks, taught at a rate that moves between the two `rates`."""
    glance = Descent(model.glance, _GLANCE_BOX_WEIGHT, pool)
    scrutiny = Descent(model.scrutiny, _SCRUTINY_BOX_WEIGHT, pool)
    groups, steps = -(-len(lessons) // _LESSONS_MIXED), 0
    for done in range(passes):
        for number, indices in enumerate(np.array_split(rng.permutation(len(lessons)), groups)):
            share = (done + number / groups) / passes
            progress(share)
            group = [lessons[index] for index in indices]
            if done % _PASSES_BETWEEN_REVIEWS == 0:
                list(pool.map(Lesson.review, group, rng.spawn(len(group)), repeat(model)))
            chosen, *examples = zip(
                *pool.map(Lesson.draw, group, rng.spawn(len(group))), strict=True
            )
            small, large, targets = map(np.concatenate, examples)
            errors = np.empty(len(targets), np.float32)
            for batch in np.array_split(rng.permutation(len(targets)), -(-len(targets) // BATCH)):
                steps += 1
                rate = float(np.interp(share, (0, 1), rates)) * min(steps / _WARM_UP_STEPS, 1)
                wanted = targets[batch]
                chances = glance.step(small[batch], wanted, rate)
                errors[batch] = np.abs(chances - wanted[:, 0]) / 4
                chances = scrutiny.step(large[batch], wanted, rate)
                errors[batch] += np.abs(chances - wanted[:, 0]) * 3 / 4
            parts = np.split(np.nan_to_num(errors), np.cumsum([len(rows) for rows in chosen]))
            for lesson, rows, part in zip(group, chosen, parts, strict=False):
                lesson.errors[rows] = (lesson.errors[rows] + part) / 2
            model = replace(model, glance=glance.network(), scrutiny=scrutiny.network())
    return model
