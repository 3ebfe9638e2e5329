"""Standard output holds results; everything else goes to standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager


def complain(problem: object) -> None:
    print(f"millsight: {problem}", file=sys.stderr)


def print_json(result: Mapping[str, object]) -> None:
    print(json.dumps(result, allow_nan=False), flush=True)


def print_table(
    headings: Sequence[str],
    rows: Iterable[Sequence[object]],
    title: str = "",
    *,
    may_fold: bool = True,
) -> None:
    """Unless it `may_fold`, each row is one line, however narrow the terminal."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(title=title or None, title_justify="left", box=box.SIMPLE_HEAD)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*("-" if cell is None else str(cell) for cell in row))
    # File and species names are text, even with brackets or colons in them.
    width = None if may_fold else 10_000
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)


@contextmanager
def progress_bar(doing: str) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with the share of the work that is done, from 0 to 1."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(doing, total=1)
        yield lambda share: bar.update(task, completed=share)
