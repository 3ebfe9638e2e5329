"""`millsight evaluate species`: the paper's tables on a folder, or the score of a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
    from millsight.species.evaluation.scoring import Table


def species(
    folder: Folder,
    model: Annotated[
        Path | None, typer.Option(help="Score this model on DIR instead.", metavar="FILE")
    ] = None,
    test: Annotated[
        Path | None, typer.Option(help="Test on these, and train on DIR.", metavar="DIR")
    ] = None,
    validation: Annotated[
        Path | None,
        typer.Option(help="Make choices on these. [default: 30% of DIR]", metavar="DIR"),
    ] = None,
    descriptors: Descriptors = None,
    tiles: Annotated[
        list[int] | None,
        typer.Option(help="Tile counts to compare; the first is that of the other tables."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Draws the split.")] = 0,
    out: Annotated[
        Path, typer.Option(help="Where to draw the plots.", metavar="DIR", file_okay=False)
    ] = Path("species-evaluation"),
    as_json: Json = False,
    threads: Threads = None,
) -> None:
    """Print the species paper's tables for DIR/<species>/*, and plot confusion and calibration.

    DIR is split 35/15/50, unless --test is given or it holds folders named train and test.
    """
    threads = claim_threads(threads)
    if model and (test or validation or descriptors or tiles):
        raise UsageError("--model scores a finished model on DIR, and takes no split or method")
    from millsight.papers.species.studies import Experiments
    from millsight.species.descriptors import PAPER
    from millsight.species.evaluation.plots import draw_plots
    from millsight.species.evaluation.scoring import model_tables, try_model
    from millsight.species.evaluation.splits import find_parts, find_test_pictures
    from millsight.species.model import SpeciesModel

    names = known_descriptors(descriptors) or tuple(PAPER)
    grids = [grid_of(count) for count in tiles or ()]
    with followed_job(threads) as job:
        if model:
            found = try_model(SpeciesModel.load(model), find_test_pictures(folder, job), job)
            outcomes = {"model": found}
            for table in model_tables(found):
                _show(table, as_json)
        else:
            parts = find_parts(folder, validation, test, job)
            experiments = Experiments(parts, names, grids[0] if grids else None, seed, job)
            for table in experiments.tables(grids):
                _show(table, as_json)
            outcomes = experiments.outcomes
        typer.echo(f"Drew {', '.join(map(str, draw_plots(outcomes, out)))}", err=True)


def _show(table: "Table", as_json: bool) -> None:
    if as_json:
        for row in table.rows:
            print_json({"table": table.name} | row)
    elif table.rows:
        columns = [name for name in table.rows[0] if any(r[name] is not None for r in table.rows)]
        cells = ([row[name] for name in columns] for row in table.rows)
        print(table.title)
        print_table(
            [name.replace("_", " ") for name in columns],
            ([f"{cell:.1%}" if isinstance(cell, float) else cell for cell in row] for row in cells),
        )
