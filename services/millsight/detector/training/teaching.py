"""Train the last check on the boxes that the cascade really proposes."""

from collections.abc import Callable, Sequence

import numpy as np

from millsight.detector.model import DetectorModel
from millsight.detector.training.descent import BATCH, Descent
from millsight.detector.training.lessons import Lesson

_LESSONS_MIXED = 200
_PASSES_BETWEEN_REVIEWS = 6


def teach(
    rng: np.random.Generator,
    model: DetectorModel,
    lessons: Sequence[Lesson],
    passes: int,
    rates: tuple[float, float],
    advance: Callable[[], None],
) -> None:
    """Change the model's network, with a learning rate that moves between the two `rates`."""
    descent, steps = Descent(model.network), 0
    groups = -(-len(lessons) // _LESSONS_MIXED)
    for done in range(passes):
        for number, indices in enumerate(np.array_split(rng.permutation(len(lessons)), groups)):
            group = [lessons[index] for index in indices]
            if done % _PASSES_BETWEEN_REVIEWS == 0:
                for lesson in group:
                    lesson.review(rng, model)
            chosen, *examples = zip(*(lesson.draw(rng) for lesson in group), strict=True)
            patches, targets = map(np.concatenate, examples)
            rate = float(np.interp((done + number / groups) / passes, (0, 1), rates))
            errors = np.empty(len(patches), np.float32)
            for batch in np.array_split(rng.permutation(len(patches)), -(-len(patches) // BATCH)):
                steps += 1
                chances = descent.step(patches[batch], targets[batch], rate * min(steps / 50, 1))
                errors[batch] = np.abs(chances - targets[batch, 0])
            parts = np.split(errors, np.cumsum([len(rows) for rows in chosen]))
            for lesson, rows, part in zip(group, chosen, parts, strict=False):
                lesson.errors[rows] = (lesson.errors[rows] + part) / 2
        advance()
