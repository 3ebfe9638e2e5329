"""Trains the belt's classifier, and writes its file."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from millsight.detector.finder import Detector
from millsight.detector.labels import LabelledPicture
from millsight.detector.model import Provenance
from millsight.detector.networks.network import Network
from millsight.detector.networks.patches import Patches
from millsight.detector.training.optimiser import BATCH, Optimiser, untrained_network
from millsight.detector.training.photographs import labelled_scene
from millsight.detector.training.trainer import Step
from millsight.errors import InputError
from millsight.tracking.belt.classifier import DESIGN, save_classifier
from millsight.tracking.belt.training.scenes import BeltSceneMaker

_SCENES, _STEPS = 5000, 2000
_RATE, _WARM_UP_STEPS = 8e-3, 30
_EASY_WEIGHT = 0.08
"""How often a patch that the network gets right is shown, against one that it gets wrong."""


def train_classifier(
    labelled: Sequence[LabelledPicture], out: Path, *, effort: float, seed: int, step: Step
) -> None:
    ends = [len(picture.labels) for picture in labelled]
    if all(ends) or not any(ends):
        raise InputError("the belt's classifier needs pictures with log ends, and some with none")
    rng, detector = np.random.default_rng(seed), Detector.load()
    maker = BeltSceneMaker(rng, [labelled_scene(picture) for picture in labelled])
    examples, scenes = [], max(round(effort * _SCENES), 1)
    with step("Drawing belts") as progress:
        for done in range(scenes):
            examples.append(maker.examples(detector))
            progress(done / scenes)
    patches, is_end = map(np.concatenate, zip(*examples, strict=True))
    with step("Training the classifier") as progress:
        network = fit_network(rng, patches, is_end, max(round(effort * _STEPS), 1), progress)
    provenance = Provenance(seed=seed, pictures=len(ends), ends=sum(ends), adapted=False)
    save_classifier(network, provenance, out)


def fit_network(
    rng: np.random.Generator,
    patches: Patches,
    is_end: NDArray[np.bool_],
    steps: int,
    progress: Callable[[float], None],
) -> Network:
    weights = np.ones(len(patches))
    targets = np.full((BATCH, 5), np.nan, np.float32)
    with ThreadPoolExecutor(1) as pool:
        optimiser = Optimiser(untrained_network(rng, DESIGN), 0, pool)
        for done in range(steps):
            totals = weights.cumsum()
            rows = np.searchsorted(totals, rng.uniform(0, totals[-1], BATCH))
            targets[:, 0] = is_end[rows]
            rate = _RATE * min((done + 1) / _WARM_UP_STEPS, 1 - done / steps)
            chances = optimiser.step(_turned(rng, patches[rows]), targets, rate)
            errors = np.minimum(np.abs(chances - is_end[rows]), 0.5)
            weights[rows] = (weights[rows] + _EASY_WEIGHT + errors) / 2
            progress(done / steps)
    return optimiser.network()


def _turned(rng: np.random.Generator, patches: Patches) -> Patches:
    turned = np.rot90(patches, int(rng.integers(4)), axes=(1, 2))
    return np.ascontiguousarray(turned[:, ::-1] if rng.random() < 0.5 else turned)
