"""millsight evaluate detector"""

import os
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from millsight.cli.console import print_json, print_table, progress_bar
from millsight.cli.options import Fast, Json, Threads, claim_threads
from millsight.errors import UsageError

if TYPE_CHECKING:
    from millsight.detector.labels import LabelledPicture
    from millsight.papers.detector.experiments import Trial

BACKGROUND_PATCHES = 100_000
_WORDING = {
    "f1": "F1",
    "missed": "missed ends",
    "false": "false ends",
    "positives": "patches on an end",
    "negatives": "patches on none",
    "roc_area": "area under the ROC curve",
    "recall_at_fpr_0.001": "recall at a false-positive rate of 0.001",
}


class EvaluationMethod(StrEnum):
    MODEL = "model"
    PAPER = "paper"


def detector(
    paths: Annotated[
        list[Path], typer.Argument(help="Pictures with their label files.", metavar="DIR...")
    ],
    model: Annotated[
        Path | None,
        typer.Option(help="A model from `train detector`. [default: shipped]", metavar="FILE"),
    ] = None,
    method: Annotated[
        EvaluationMethod, typer.Option(help="Score a model, or repeat the paper's experiments.")
    ] = EvaluationMethod.MODEL,
    out: Annotated[
        Path | None, typer.Option(help="Where to draw mistakes and plots.", metavar="DIR")
    ] = None,
    patches: Annotated[
        bool, typer.Option("--patches", help="Score the model on patches, as the paper does.")
    ] = False,
    classes: Annotated[
        list[str] | None, typer.Option("--class", help="A class of label that is a log end.")
    ] = None,
    folds: Annotated[int, typer.Option(min=2, help="Folds of the paper's experiments.")] = 5,
    sample: Annotated[
        int | None, typer.Option(min=20, help="Patches for them. [default: the paper's 11068]")
    ] = None,
    by_scene: Annotated[
        bool, typer.Option("--by-scene", help="Keep each scene within one fold.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the patches and folds.")] = 0,
    fast: Fast = False,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Score a detector on labelled pictures, or reproduce the HOG and random forest paper."""
    if method is EvaluationMethod.PAPER and model:
        raise UsageError("--method paper trains its own forests; to score a model, leave it out")
    workers = claim_threads(threads)
    from millsight.detector.labels import read_labels

    by_path = {path: read_labels(path, classes or ()) for path in paths}
    if method is EvaluationMethod.PAPER:
        from millsight.papers.detector.experiments import run_experiments, sample_patches

        windows = sample_patches([p for part in by_path.values() for p in part], sample, seed)
        with progress_bar("Growing forests") as progress:
            trials = run_experiments(
                windows, folds, by_scene=by_scene, seed=seed, threads=workers, progress=progress
            )
        _report_trials(trials, out, as_json)
        return
    common = os.path.commonpath([path.resolve() for path in paths])
    for path, labelled in by_path.items():
        # Figures from pictures that a model learned must not hide in one total with the rest.
        for split in dict.fromkeys(picture.split for picture in labelled):
            part = [picture for picture in labelled if picture.split == split]
            folder = out and out / path.resolve().relative_to(common) / (split or "")
            if patches:
                results = _score_patches(part, model, seed, folder)
            else:
                results = [_score_pictures(part, model, fast, workers, folder)]
            for figures in results:
                _report_figures({"source": str(path), "split": split, **figures}, as_json)


def _report_figures(figures: dict[str, object], as_json: bool) -> None:
    if as_json:
        print_json(figures)
        return
    rows = [(_WORDING.get(name, name.replace("_", " ")), value) for name, value in figures.items()]
    print_table(["figure", "value"], rows)


def _score_pictures(
    pictures: "list[LabelledPicture]",
    model: Path | None,
    fast: bool,
    workers: int,
    out: Path | None,
) -> Mapping[str, object]:
    from millsight.detector.evaluation.scoring import score_pictures
    from millsight.detector.finder import Detector

    with progress_bar("Detecting") as progress:
        return score_pictures(Detector.load(model), pictures, out, workers, progress, fast=fast)


def _score_patches(
    pictures: "list[LabelledPicture]", model: Path | None, seed: int, out: Path | None
) -> list[Mapping[str, object]]:
    from millsight.detector.evaluation.curves import plot_curves
    from millsight.detector.evaluation.scoring import score_patches
    from millsight.detector.finder import Detector

    with progress_bar("Scoring patches") as progress:
        curves = score_patches(Detector.load(model), pictures, BACKGROUND_PATCHES, seed, progress)
    if out:
        plot_curves(curves, "Ends against background windows", out / "patches.png")
    return [{"background": name, **curve.figures()} for name, curve in curves.items()]


def _report_trials(trials: "list[Trial]", out: Path | None, as_json: bool) -> None:
    from millsight.detector.evaluation.curves import plot_curves
    from millsight.papers.detector.descriptor import BEST_SETTING
    from millsight.papers.detector.training import TREES

    by_setting = {trial.setting.name: trial for trial in trials if trial.trees == TREES}
    by_size = {f"{trial.trees} trees": trial for trial in trials if trial.setting == BEST_SETTING}
    experiments = [
        (by_setting, f"HOG settings, {TREES} trees", "descriptors.png"),
        (by_size, f"Forest sizes, {BEST_SETTING.name}", "trees.png"),
    ]
    if as_json:
        for trial in trials:
            print_json(trial.figures())
    for named, title, file_name in experiments:
        if not as_json:
            headings = ["%", "recall", "precision", "accuracy", "F1", "ROC area", "at 0.001"]
            rows = [row for name, trial in named.items() for row in _rows(name, trial)]
            print_table(headings, rows, title)
        if out:
            plot_curves(
                {name: trial.curve for name, trial in named.items()}, title, out / file_name
            )


def _rows(name: str, trial: "Trial") -> list[list[str]]:
    measured = [f"{100 * folds.mean():.1f}±{100 * folds.std():.1f}" for folds in trial.by_fold.T]
    curve = [f"{100 * trial.curve.area:.2f}", f"{100 * trial.curve.quoted_recall:.1f}"]
    rows = [[name, *measured, *curve]]
    if trial.published:
        rows.append(["  paper", *(f"{100 * share:.1f}" for share in trial.published), "", ""])
    return rows
