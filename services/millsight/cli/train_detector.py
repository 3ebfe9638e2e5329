"""`millsight train detector`: a model from labelled photographs."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from millsight.cli.console import print_json, progress_bar
from millsight.cli.options import Json, Threads, claim_threads
from millsight.errors import InputError, UsageError

if TYPE_CHECKING:
    from millsight.detector.training.scenes import Scene


def detector(
    folders: Annotated[
        list[Path], typer.Argument(help="Pictures with COCO or YOLO labels.", metavar="DIR...")
    ],
    out: Annotated[Path, typer.Option(help="The model file to write.", metavar="FILE")],
    method: Annotated[
        Literal["adapt", "scratch", "paper"],
        typer.Option(
            help="Adapt the shipped model (about a minute), train one from scratch (about 20), "
            "or train the paper's, which is slower and weaker."
        ),
    ] = "adapt",
    base: Annotated[
        Path | None, typer.Option(help="Adapt this model, not the shipped one.", metavar="FILE")
    ] = None,
    unlabelled: Annotated[
        list[Path] | None,
        typer.Option(help="Photographs of logs for the model to label itself.", metavar="DIR"),
    ] = None,
    classes: Annotated[
        list[str] | None,
        typer.Option("--class", help="A class of label that marks log ends.", metavar="NAME"),
    ] = None,
    effort: Annotated[
        float, typer.Option(min=0.01, max=10, help="Scales the training scenes, and so the time.")
    ] = 1,
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="The same gives the same model.")] = 0,
    as_json: Json = False,
    threads: Threads = None,
) -> None:
    """Learn log ends from boxes or polygons. Subfolders named valid or test are left out."""
    threads = claim_threads(threads)
    from millsight.detector.labels import read_labels
    from millsight.detector.model import SHIPPED_MODEL, DetectorModel
    from millsight.detector.training.trainer import Trainer
    from millsight.papers.detector.training import train_paper_model

    if base and method != "adapt":
        raise UsageError("--base is the model to adapt: leave out --method")
    if method == "paper" and (unlabelled or effort != 1):
        raise UsageError("--unlabelled and --effort do not apply to the paper's method")
    if out.is_dir():
        raise UsageError(f"{out}: --out names a folder, and the model is one file")
    out.parent.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=out.parent).close()  # Fail now, not after the training.
    base_model = DetectorModel.load(base or SHIPPED_MODEL) if method == "adapt" else None
    found = [picture for folder in folders for picture in read_labels(folder, classes or ())]
    pictures = [picture for picture in found if picture.split in (None, "train")]
    if not pictures:
        raise InputError("there is nothing to learn from: every picture is for validation or test")

    if method == "paper":
        with _step("Training the paper's forest") as progress:
            train_paper_model(pictures, out, seed, threads, progress)
    else:
        # A test picture stays out even if --unlabelled names its folder too.
        with_labels = {picture.path.resolve() for picture in found}
        others = [p for p in _pictures_in(unlabelled or []) if p.resolve() not in with_labels]
        sources = pictures, others, _simulated_scenes(seed)
        trainer = Trainer(*sources, effort=effort, seed=seed, threads=threads, step=_step)
        (trainer.adapt(base_model) if base_model else trainer.from_scratch()).save(out)

    ends, left_out = sum(len(picture.labels) for picture in pictures), len(found) - len(pictures)
    if as_json:
        print_json(
            {"model": str(out), "pictures": len(pictures), "ends": ends, "left_out": left_out}
        )
    else:
        print(
            f"Wrote {out}, from {ends} ends in {len(pictures)} pictures ({left_out} left out).\n"
            "Score it on other pictures with `millsight evaluate detector`."
        )


def _pictures_in(folders: list[Path]) -> list[Path]:
    from millsight.vision.files import find_pictures

    paths = []
    for folder in folders:
        if not (found := find_pictures(folder)):
            raise InputError(f"{folder}: the folder holds no pictures")
        paths += found
    return paths


def _simulated_scenes(seed: int) -> "list[Scene]":
    """Stacks and belts from the simulator, with and without bark."""
    import numpy as np

    from millsight.detector.training.scenes import Scene
    from millsight.simulator.conveyor import Conveyor
    from millsight.simulator.ends import draw_end
    from millsight.simulator.species import SPECIES
    from millsight.simulator.stacks import stack_up

    rng, drawn = np.random.default_rng(seed), []
    for number in range(12):
        species = rng.choice(SPECIES, 30).tolist()
        ends = [draw_end(rng, rng.uniform(35, 90), name, bark=number % 3 > 0) for name in species]
        belt = Conveyor(ends, (700, 220), seed=number, gap_range_px=(0, 40))
        drawn += [stack_up(rng, ends, marker_px=45), belt.scene(belt.length_px / 2)]
    return [
        Scene(scene.picture, np.array([end.box for end in scene.ends], np.float32), exact=True)
        for scene in drawn
    ]


def _step(doing: str) -> AbstractContextManager[Callable[[float], None]]:
    print(f"{doing}...", file=sys.stderr)
    return progress_bar("")
