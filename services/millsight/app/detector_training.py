"""What `train detector` does: gathers pictures and simulated scenes, and runs the chosen method."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal

import numpy as np

from millsight.detector.labels import read_labels
from millsight.detector.model import SHIPPED_MODEL, DetectorModel
from millsight.detector.training.scenes import TrainingScene
from millsight.detector.training.trainer import Step, Trainer
from millsight.errors import InputError, UsageError
from millsight.papers.detector.training import train_paper_model
from millsight.simulator.conveyor import Conveyor
from millsight.simulator.ends import SPECIES, draw_end
from millsight.simulator.stacks import stack_up
from millsight.tracking.belt.training.recipe import train_classifier
from millsight.vision.files import find_pictures


@dataclass(frozen=True)
class TrainingSummary:
    model: str
    pictures: int
    ends: int
    left_out: int


def train_detector(
    folders: Sequence[Path],
    out: Path,
    *,
    method: Literal["adapt", "scratch", "distil", "paper", "second-look", "belt"],
    base: Path | None,
    unlabelled: Sequence[Path],
    classes: Sequence[str],
    effort: float,
    seed: int,
    threads: int,
    step: Step,
) -> TrainingSummary:
    if out.is_dir() and method != "second-look":
        raise UsageError(f"{out}: --out names a folder, and the model is one file")
    folder = out if method == "second-look" else out.parent
    folder.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=folder).close()  # Fail now, not after the training.
    has_base = method in ("adapt", "distil")
    base_model = DetectorModel.load(base or SHIPPED_MODEL) if has_base else None
    found = [picture for folder in folders for picture in read_labels(folder, classes)]
    pictures = [picture for picture in found if picture.split in (None, "train")]
    if not pictures:
        raise InputError("there is nothing to learn from: every picture is for validation or test")

    if method == "paper":
        with step("Training the paper's forest") as progress:
            train_paper_model(pictures, out, seed, threads, progress)
    elif method == "belt":
        train_classifier(pictures, out, effort=effort, seed=seed, step=step)
    else:
        # A test picture stays out even if --unlabelled names its folder too.
        with_labels = {picture.path.resolve() for picture in found}
        others = [path for path in _pictures_in(unlabelled) if path.resolve() not in with_labels]
        sources = pictures, others, simulated_scenes(seed)
        if method == "second-look":
            try:
                from millsight.detector.training.second_look.recipe import train_second_look
            except ImportError as error:
                raise UsageError(f"{error}: this method needs the `training` extra") from None
            train_second_look(*sources, out, effort=effort, seed=seed, threads=threads, step=step)
        else:
            trainer = Trainer(*sources, effort=effort, seed=seed, threads=threads, step=step)
            tune = trainer.distil if method == "distil" else trainer.adapt
            (tune(base_model) if base_model else trainer.from_scratch()).save(out)
    ends = sum(len(picture.labels) for picture in pictures)
    return TrainingSummary(str(out), len(pictures), ends, len(found) - len(pictures))


def _pictures_in(folders: Sequence[Path]) -> list[Path]:
    paths = []
    for folder in folders:
        if not (found := find_pictures(folder)):
            raise InputError(f"{folder}: the folder holds no pictures")
        paths += found
    return paths


def simulated_scenes(seed: int) -> list[TrainingScene]:
    """Stacks and belts from the simulator, with and without bark."""
    rng, drawn = np.random.default_rng(seed), []
    for number in range(12):
        species = rng.choice(SPECIES, 30).tolist()
        ends = [draw_end(rng, rng.uniform(35, 90), name, bark=number % 3 > 0) for name in species]
        belt = Conveyor(ends, (700, 220), seed=number, gap_range_px=(0, 40))
        drawn += [stack_up(rng, ends, marker_px=45), belt.scene(belt.length_px / 2)]
    return [
        TrainingScene(
            scene.picture, np.array([end.box for end in scene.ends], np.float32), exact=True
        )
        for scene in drawn
    ]
