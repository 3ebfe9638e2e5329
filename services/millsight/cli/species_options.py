"""What `train species` and `evaluate species` share."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from millsight.cli.console import complain, progress_bar
from millsight.errors import UsageError

if TYPE_CHECKING:
    from millsight.species.training.examples import Job

Folder = Annotated[
    Path, typer.Argument(help="Holds a folder of pictures for each species.", metavar="DIR")
]
Descriptors = Annotated[
    list[str] | None,
    typer.Option("--descriptor", help="Use this descriptor; may be repeated.", metavar="NAME"),
]


def grid_of(tiles: int) -> int:
    from millsight.species.recipe import MAX_GRID

    if not 1 <= tiles <= MAX_GRID**2 or math.isqrt(tiles) ** 2 != tiles:
        raise UsageError(
            f"a tile count is a square, from 1, 4 or 9 up to {MAX_GRID**2}: not {tiles}"
        )
    return math.isqrt(tiles)


def known_descriptors(names: list[str] | None) -> tuple[str, ...]:
    from millsight.species.descriptors import DESCRIPTORS

    wanted = tuple(dict.fromkeys(name.lower() for name in names or ()))
    if unknown := [name for name in wanted if name not in DESCRIPTORS]:
        raise UsageError(f"no descriptor {unknown[0]}; choose from {', '.join(DESCRIPTORS)}")
    return wanted


@contextmanager
def followed_job(threads: int) -> Iterator["Job"]:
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
