"""`millsight identify`: the species of close-ups or crops."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from millsight.cli.console import print_json
from millsight.cli.options import Json, Paths, Threads, claim_threads

if TYPE_CHECKING:
    from millsight.species.model import Identification


def identify(
    paths: Paths,
    model: Annotated[Path, typer.Option(help="A model from `train species`.", metavar="FILE")],
    one_log: Annotated[
        bool, typer.Option("--one-log", help="The pictures are views of one log: give one answer.")
    ] = False,
    as_json: Json = False,
    threads: Threads = None,
) -> None:
    """Name the species in close-ups of end grain, or say why it is unknown."""
    threads = claim_threads(threads)
    from millsight.cli.each_picture import each_picture
    from millsight.species.model import SpeciesModel

    species_model = SpeciesModel.load(model)

    def show(source: Path, answer: "Identification") -> None:
        if as_json:
            print_json(
                {
                    "source": str(source),
                    "species": answer.species,
                    "reason": answer.reason,
                    "candidates": [candidate.model_dump() for candidate in answer.candidates],
                }
            )
        else:
            print(f"{source}: {_in_words(answer)}", flush=True)

    views = []
    try:
        if one_log:
            for _, view in each_picture(paths, lambda _, picture: picture, threads):
                views.append(view)
        else:
            for result in each_picture(
                paths, lambda _, view: species_model.identify([view]), threads
            ):
                show(*result)
    finally:
        # An unreadable file ends the command with an error, after the other pictures' answers.
        if views:
            show(paths[0], species_model.identify(views))


def _in_words(answer: "Identification") -> str:
    if answer.confidence is None:
        return f"unknown ({answer.reason})"
    return f"{answer.species} ({min(answer.confidence, 0.999):.1%})"
