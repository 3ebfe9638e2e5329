"""Standard output holds results; everything else goes to standard error."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence


def complain(problem: object) -> None:
    print(f"millsight: {problem}", file=sys.stderr)


def print_json(result: Mapping[str, object]) -> None:
    print(json.dumps(result, allow_nan=False), flush=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(title=title or None, title_justify="left", box=box.SIMPLE_HEAD)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*("-" if cell is None else str(cell) for cell in row))
    # File and species names are text, even with brackets or colons in them.
    Console(markup=False, emoji=False, highlight=False).print(table)
