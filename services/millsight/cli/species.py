"""`millsight train species`: a model from a mill's own pictures."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from millsight.cli.console import print_json, print_table
from millsight.cli.options import Json, Threads, claim_threads
from millsight.cli.species_options import (
    Descriptors,
    Folder,
    followed_job,
    grid_of,
    known_descriptors,
)
from millsight.errors import UsageError

if TYPE_CHECKING:
    from millsight.species.storage import Metadata

Fusion = Literal["sum", "max", "min", "mean", "median", "weighted"]


def species(
    folder: Folder,
    out: Annotated[Path, typer.Option(help="The model file to write.", metavar="FILE")],
    method: Annotated[
        Literal["default", "paper"],
        typer.Option(help="The paper's has an SVM for each descriptor; it is slower and weaker."),
    ] = "default",
    descriptors: Descriptors = None,
    tiles: Annotated[
        int | None, typer.Option(help="1, 4, 9... [default: 4, or 25 for large pictures]")
    ] = None,
    fuse_descriptors: Annotated[
        Fusion | None, typer.Option(help="The paper's low-level rule. [default: sum]")
    ] = None,
    fuse_tiles: Annotated[
        Fusion | None, typer.Option(help="The paper's high-level rule. [default: sum]")
    ] = None,
    as_json: Json = False,
    threads: Threads = None,
) -> None:
    """Learn the species in DIR/<species>/*: close-ups, or crops from --save-crops."""
    threads = claim_threads(threads)
    from millsight.species.descriptors import GRAIN, PAPER_SET_OF_FOUR
    from millsight.species.training import train
    from millsight.species.training.examples import find_examples
    from millsight.species.training.methods import DefaultMethod, Method, PaperMethod

    names, grid = known_descriptors(descriptors), None if tiles is None else grid_of(tiles)
    chosen: Method
    if method == "paper":
        rules = (fuse_descriptors or "sum", fuse_tiles or "sum")
        chosen = PaperMethod(names or PAPER_SET_OF_FOUR, grid, rules)
    elif fuse_descriptors or fuse_tiles:
        raise UsageError("fusion rules belong to the paper's method: add --method paper")
    elif not set(names) <= set(GRAIN):
        raise UsageError("the paper's descriptors belong to its method: add --method paper")
    else:
        chosen = DefaultMethod(names or tuple(GRAIN), grid)
    nearest = next(parent for parent in out.absolute().parents if parent.exists())
    if out.is_dir() or not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UsageError(f"{out}: a file cannot be written there")

    with followed_job(threads) as job:
        model = train(find_examples(folder, job), chosen, job)
        model.save(out)
        if as_json:
            summary = model.profile.model_dump() | model.metadata.figures.model_dump()
            print_json({"model": str(out)} | summary)
        else:
            _show(model.metadata, out)


def _show(metadata: "Metadata", out: Path) -> None:
    profile, figures = metadata.profile, metadata.figures
    rows = []
    for at, (name, answers) in enumerate(zip(profile.species, profile.confusion, strict=True)):
        wrong = {
            other: n
            for other, n in zip(profile.species, answers, strict=False)
            if n and other != name
        }
        taken_for = ", ".join(f"{other} ({count})" for other, count in wrong.items())
        rows.append((name, sum(answers), answers[at], answers[-1], taken_for or None))
    print_table(("Species", "Pictures", "Named right", "Unknown", "Taken for"), rows)
    names_right = "-" if figures.names_right is None else f"{figures.names_right:.1%}"
    least, most = profile.crop_size_range_px
    print(
        f"Validated on {figures.pictures} pictures in {figures.groups} held-out groups:\n"
        f"  first candidate right     {figures.first_right:.1%}\n"
        f"  given a name              {figures.named:.1%}\n"
        f"  names right               {names_right}\n"
        f"  untaught species unknown  {figures.strangers_unknown:.1%}\n"
        "These hold for the cameras and light of the pictures.\n"
        f"Wrote {out}: version {profile.version}, for wood {least} to {most} px across."
    )
