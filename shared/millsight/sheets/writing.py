"""The one writer of CSV files, which users open in spreadsheets."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

# After a semicolon too: a spreadsheet that separates by semicolons starts a new cell there.
_FORMULA_START = re.compile(r"^(?=\s)|(^|[;\t\r\n])(?=[ \"]{0,99}[-=+@＝＋－＠])")


def csv_lines(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """One line at a time. Text that a spreadsheet would run as a formula gets an apostrophe."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)

    def line(cells: Sequence[object]) -> str:
        buffer.seek(0)
        buffer.truncate()
        writer.writerow(_FORMULA_START.sub(r"\1'", c) if isinstance(c, str) else c for c in cells)
        return buffer.getvalue()

    # Without the byte-order mark, Excel misreads accented names.
    yield "\ufeff" + line(headings)
    yield from map(line, rows)
