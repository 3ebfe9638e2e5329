"""`millsight train detector`: a model from labelled photographs."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Literal

import typer

from millsight.cli.console import print_json, progress_bar
from millsight.cli.options import Json, Threads, claim_threads
from millsight.errors import UsageError


def detector(
    folders: Annotated[
        list[Path], typer.Argument(help="Pictures with their label files.", metavar="DIR...")
    ],
    out: Annotated[Path, typer.Option(help="The model file to write.", metavar="FILE")],
    method: Annotated[
        Literal["adapt", "scratch", "distil", "paper", "second-look", "belt"],
        typer.Option(
            help="Adapt the shipped model (about a minute), train one from scratch (about 20), "
            "train the paper's, which is slower and weaker, or rebuild the second look's networks "
            "into the folder --out, which needs PyTorch. `belt` rebuilds the classifier that tells "
            "logs from clutter on a conveyor. `distil` has the second look teach a fast model."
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
    from millsight.app.detector_training import train_detector

    if base and method not in ("adapt", "distil"):
        raise UsageError("--base is the model to adapt: leave out --method")
    if method == "paper" and (unlabelled or effort != 1):
        raise UsageError("--unlabelled and --effort do not apply to the paper's method")
    summary = train_detector(
        folders,
        out,
        method=method,
        base=base,
        unlabelled=unlabelled or [],
        classes=classes or [],
        effort=effort,
        seed=seed,
        threads=threads,
        step=_step,
    )
    if as_json:
        print_json(vars(summary))
    else:
        print(
            f"Wrote {out}, from {summary.ends} ends in {summary.pictures} pictures "
            f"({summary.left_out} left out).\n"
            "Score it on other pictures with `millsight evaluate detector`."
        )


def _step(doing: str) -> AbstractContextManager[Callable[[float], None]]:
    print(f"{doing}...", file=sys.stderr)
    return progress_bar("")
