"""`millsight train species`, `evaluate species` and `identify`."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from millsight.cli.console import complain, print_json, print_table, progress_bar
from millsight.cli.options import (
    Config,
    DataDir,
    Json,
    Paths,
    Threads,
    claim_threads,
    settings_from,
)
from millsight.errors import UsageError

if TYPE_CHECKING:
    from millsight.species.evaluation.scoring import Table
    from millsight.species.model import Identification
    from millsight.species.storage import Metadata
    from millsight.species.training.examples import Job

_FOLDER = typer.Argument(help="Holds a folder of pictures for each species.", metavar="DIR")
Descriptors = Annotated[
    list[str] | None,
    typer.Option("--descriptor", help="Use this descriptor; may be repeated.", metavar="NAME"),
]
Fusion = Literal["sum", "max", "min", "mean", "median", "weighted"]


def train_species(
    out: Annotated[Path, typer.Option(help="The model file to write.", metavar="FILE")],
    folder: Annotated[Path | None, _FOLDER] = None,
    loads: Annotated[
        Path | None,
        typer.Option(help="Learn from DIR/<load_id>/* and --manifests instead.", metavar="DIR"),
    ] = None,
    manifests: Annotated[
        Path | None, typer.Option(help="What those loads declare.", metavar="FILE")
    ] = None,
    history: Annotated[
        bool,
        typer.Option("--history", help="Learn from the mill's stored crops, manifests and names."),
    ] = False,
    data_dir: DataDir = None,
    config: Config = None,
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
    """Learn species from DIR/<species>/*, or from ordinary loads and their manifests."""
    threads = claim_threads(threads)
    from millsight.app.species.examples import choose_method, examples_of, loads_in_folder
    from millsight.species.training import train
    from millsight.species.training.examples import find_examples
    from millsight.species.training.from_loads import train_from_loads

    if bool(loads) != bool(manifests):
        raise UsageError("--loads and --manifests go together")
    if history and folder and not data_dir:
        data_dir, folder = folder.parent if folder.is_file() else folder, None
    if sum(map(bool, (folder, loads, history))) != 1:
        raise UsageError("give one of DIR, --loads with --manifests, or --history")
    chosen = choose_method(method, descriptors, tiles, fuse_descriptors, fuse_tiles)
    nearest = next(parent for parent in out.absolute().parents if parent.exists())
    if out.is_dir() or not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UsageError(f"{out}: a file cannot be written there")

    with _followed_job(threads) as job:
        if folder:
            model = train(find_examples(folder, job), chosen, job)
        else:
            from millsight.app.species.history import loads_in_history

            settings = settings_from(config, None, data_dir=data_dir)
            if loads and manifests:
                delivered = loads_in_folder(loads, manifests, job)
            else:
                delivered = loads_in_history(settings)
            model = train_from_loads(examples_of(delivered, settings), chosen, job)
        model.save(out)
        if as_json:
            summary = model.profile.model_dump() | model.metadata.figures.model_dump()
            for disagreement in model.metadata.figures.disagreements:
                complain(disagreement)
            print_json({"model": str(out)} | summary)
        else:
            _show_training(model.metadata, out)


def _show_training(metadata: "Metadata", out: Path) -> None:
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
    rows = [row for row in rows if row[0] not in figures.unvalidated]
    if rows:
        print_table(("Species", "Pictures", "Named right", "Unknown", "Taken for"), rows)
        print(
            f"Validated on {figures.pictures} pictures in {figures.groups} held-out groups:\n"
            f"  first candidate right     {_per_cent(figures.first_right)}\n"
            f"  given a name              {_per_cent(figures.named)}\n"
            f"  names right               {_per_cent(figures.names_right)}\n"
            f"  untaught species unknown  {_per_cent(figures.strangers_unknown)}"
        )
        for what, rates in figures.held_out.items():
            print(
                f"With whole {what} held out: {_per_cent(rates.named)} given a name, "
                f"{_per_cent(rates.names_right)} of names right."
            )
        print("These hold for the cameras of the pictures.")
    if figures.unvalidated:
        print(f"Not validated, for want of a second load: {', '.join(figures.unvalidated)}.")
    if metadata.loads:
        print(
            f'Labels came from {len(metadata.loads)} loads\' papers, and "right" means agreeing '
            f"with them. {figures.unlabelled} stray or doubtful pictures got no label."
        )
    for disagreement in figures.disagreements:
        print(disagreement)
    least, most = profile.crop_size_range_px
    print(f"Wrote {out}: version {profile.version}, for wood {least} to {most} px across.")


def _per_cent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def evaluate_species(
    folder: Annotated[Path, _FOLDER],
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
    from millsight.app.species.examples import grid_of, known_descriptors
    from millsight.papers.species.descriptors import PAPER
    from millsight.papers.species.studies import Experiments
    from millsight.species.evaluation.plots import draw_plots
    from millsight.species.evaluation.scoring import (
        find_parts,
        find_test_pictures,
        model_tables,
        try_model,
    )
    from millsight.species.model import SpeciesModel

    names = known_descriptors(descriptors) or tuple(PAPER)
    grids = [grid_of(count) for count in tiles or ()]
    with _followed_job(threads) as job:
        if model:
            found = try_model(SpeciesModel.load(model), find_test_pictures(folder, job), job)
            outcomes = {"model": found}
            for table in model_tables(found):
                _show_table(table, as_json)
        else:
            parts = find_parts(folder, validation, test, job)
            experiments = Experiments(parts, names, grids[0] if grids else None, seed, job)
            for table in experiments.tables(grids):
                _show_table(table, as_json)
            outcomes = experiments.outcomes
        typer.echo(f"Drew {', '.join(map(str, draw_plots(outcomes, out)))}", err=True)


def _show_table(table: "Table", as_json: bool) -> None:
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


@contextmanager
def _followed_job(threads: int) -> Iterator["Job"]:
    """A job that shows each step on standard error. If it left anything out, the exit is 1."""
    from millsight.species.training.examples import Job

    problems = []
    show: Callable[[float], None]

    def on_progress(step: str, share: float) -> None:
        nonlocal show
        if share == 0:
            bar.close()
            print(f"{step}...", file=sys.stderr)
            show = bar.enter_context(progress_bar(""))
        show(share)
        if share == 1:
            bar.close()

    def on_problem(problem: str) -> None:
        problems.append(problem)
        complain(problem)

    with ExitStack() as bar:
        yield Job(threads, on_progress, on_problem, on_advice=complain)
    if problems:
        raise typer.Exit(1)
