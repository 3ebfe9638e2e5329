"""Which rows of a tally sheet sum up others, whether they are labelled or not.

A row is a total by its label, or by its figures: its count is the sum of the rows above, and its
sizes are their sums or means. Small numbers often do that by chance, so a row that is named like
the logs is a log, and one that could be either is refused.
"""

import re
from collections import deque
from collections.abc import Iterator
from decimal import Decimal
from enum import Enum, auto
from functools import lru_cache
from itertools import islice
from math import pi, prod, sqrt
from operator import add, sub
from typing import NamedTuple

from millsight.errors import InputError
from millsight.sheets.headings import names_a_total, words
from millsight.sheets.reading import Row, SheetTable

SIZES = ("top", "mid", "butt", "diameter", "length")
_CODE_PART = re.compile(r"\d+|(?<![^\W\d])[^\W\d]{1,2}(?![^\W\d])")
_LABEL_COLUMNS = ("log", "count", *SIZES)
_MOST_GROUPS = 8
"""How many sub-totals or gaps back the rows of a total may start, if not at the top."""
_LEAST_CHANCE = 0.03
"""Of a log having the others' mean sizes. It is also the most that sound sheets are refused."""


class RowKind(Enum):
    LOG = auto()
    TOTAL = auto()
    """Or a title or remark, which has no sizes."""
    UNCLEAR = auto()
    AVERAGE_LOG = auto()
    """A last row that has the mean sizes of the others, and is in all else like them.

    Their sizes are so alike that a log often does.
    """


class _Figures(NamedTuple):
    logs: Decimal | None
    sizes: dict[str, Decimal]


class _Sums(NamedTuple):
    """Over some rows. Each size is summed once for each row, and once for each log."""

    rows: int = 0
    logs: float = 0
    by_row: tuple[float, ...] = (0,) * len(SIZES)
    by_log: tuple[float, ...] = (0,) * len(SIZES)

    def plus(self, figures: _Figures) -> "_Sums":
        count = 1.0 if figures.logs is None else float(figures.logs)
        sizes = [float(figures.sizes.get(name, 0)) for name in SIZES]
        return _Sums(
            self.rows + 1,
            self.logs + count,
            tuple(map(add, self.by_row, sizes)),
            tuple(map(add, self.by_log, [count * size for size in sizes])),
        )

    def since(self, start: "_Sums") -> "_Sums":
        return _Sums(
            self.rows - start.rows,
            self.logs - start.logs,
            tuple(map(sub, self.by_row, start.by_row)),
            tuple(map(sub, self.by_log, start.by_log)),
        )


def classify_rows(table: SheetTable) -> Iterator[RowKind]:
    finder = _TotalFinder()
    rows = table.rows()
    row = next(rows, None)
    is_first = True
    while row:
        below = next(rows, None)
        if is_first and below and _sums_the_rest(row, below, table):
            yield RowKind.TOTAL
        else:
            yield finder.classify(row, below)
        row, is_first = below, False


class _TotalFinder:
    def __init__(self) -> None:
        self._sums = _Sums()
        self._group_starts: deque[_Sums] = deque(maxlen=_MOST_GROUPS)
        self._last_log: Row | None = None
        self._has_totals = False
        self._squares = dict.fromkeys(SIZES, 0.0)
        self._most_places = 0
        self._always_filled: set[int] = set()
        """The columns in which every log has had something."""

    def classify(self, row: Row, below: Row | None) -> RowKind:
        figures = _figures(row)
        kind = self._kind(row, below, figures)
        if kind is RowKind.LOG:
            if self._last_log and row.line > self._last_log.line + 1:
                self._group_starts.append(self._sums)
            filled = _filled_columns(row)
            self._always_filled = self._always_filled & filled if self._last_log else filled
            self._sums = self._sums.plus(figures)
            for name, size in figures.sizes.items():
                self._squares[name] += float(size) ** 2
            self._last_log = row
            self._most_places = max(self._most_places, _places(figures))
        else:
            self._has_totals |= bool(figures.sizes)
        return kind

    def _kind(self, row: Row, below: Row | None, figures: _Figures) -> RowKind:
        if any(names_a_total(row.cell(name)) for name in _LABEL_COLUMNS if row.has(name)):
            return RowKind.TOTAL
        name, name_above = row.cell("log"), self._last_log.cell("log") if self._last_log else ""
        counts_the_rows = below is None and self._sums.rows > 2 and name == str(self._sums.rows)
        if name and _form(name) == _form(name_above) and not counts_the_rows:
            return RowKind.LOG
        if _is_remark(row):
            return RowKind.TOTAL
        # What tells a row from the logs: its name, a missing size, more decimals, being the last.
        stands_out = bool(name_above or name) and self._last_log is not None
        unnamed = stands_out and not name
        lacks_sizes = "length" not in figures.sizes or len(figures.sizes) < 2
        groups = [self._sums.since(start) for start in (_Sums(), *self._group_starts)]
        summed = [group for group in groups if _summarises(figures, group)]
        rows = max((group.rows for group in summed), default=0)
        adds_up = rows > 1 and any(_adds_up(figures, group) for group in summed)
        is_mean = rows > 1 and not lacks_sizes
        is_finer = _places(figures) > self._most_places
        is_last = below is None and rows > 2
        label = self._label(row, below)

        if (
            (label and (rows or lacks_sizes or unnamed))
            or (adds_up and (lacks_sizes or stands_out or is_finer or is_last))
            or (is_mean and is_finer + is_last + stands_out >= 2)
            or (is_mean and is_last and _sums_another_column(row))
            # A group of one row, in a sheet that has a total under each group.
            or (rows == 1 and unnamed and self._has_totals)
        ):
            return RowKind.TOTAL
        counts_a_group = any(group.rows > 1 and figures.logs == group.logs for group in groups)
        if (
            adds_up
            or (is_mean and (stands_out or (is_last and self._is_set_apart(row))))
            or (counts_a_group and name_above and not re.search(r"\d", name))
            # It may be a grade such as "Average", or a supplier such as "Total Timber".
            or (label and not name and label == next(filter(None, row.cells)))
            or (label and not name and below is None and len(words(label)) == 1)
        ):
            return RowKind.UNCLEAR
        if is_mean and is_last and self._last_log and figures != _figures(self._last_log):
            is_likely = self._chance_of_means(figures) >= _LEAST_CHANCE
            return RowKind.AVERAGE_LOG if is_likely else RowKind.UNCLEAR
        return RowKind.LOG

    def _chance_of_means(self, figures: _Figures) -> float:
        """That one more log like those above would have their mean sizes, as these are written."""
        rows, chances, are_exact = self._sums.rows, [], True
        for name, size in figures.sizes.items():
            mean = self._sums.by_row[SIZES.index(name)] / rows
            variance = max(0, self._squares[name] / rows - mean**2)
            step = 10.0 ** -_decimals(size)
            chances.append(step / max(step, sqrt(2 * pi * variance)))
            are_exact &= abs(mean - float(size)) < 1e-9
        # A mean needs no rounding in one sheet of as many as it has rows.
        return prod(chances) / (rows if are_exact else 1)

    def _is_set_apart(self, row: Row) -> bool:
        """By the sheet's first gap, or by an empty cell that every log has filled."""
        follows_gap = self._last_log is not None and row.line > self._last_log.line + 1
        lacks_cell = not self._always_filled <= _filled_columns(row)
        return lacks_cell or (follows_gap and not self._group_starts)

    def _label(self, row: Row, below: Row | None) -> str:
        """A word for a total in another column. One that its neighbours have too is no label."""
        neighbours = [each.cells for each in (self._last_log, below) if each]
        labels = filter(names_a_total, row.cells)
        return next((text for text in labels if not any(text in each for each in neighbours)), "")


def _sums_the_rest(first: Row, second: Row, table: SheetTable) -> bool:
    """Whether the sheet starts with its total, unlabelled."""
    if _form(first.cell("log")) == _form(second.cell("log")):
        return False
    rest = _Sums()
    for row in islice(table.rows(), 1, None):
        rest = rest.plus(_figures(row))
    figures = _figures(first)
    return rest.rows > 1 and _summarises(figures, rest) and _adds_up(figures, rest)


def _sums_another_column(last: Row) -> bool:
    """Whether the last row holds the sum of a column that is not read, such as the volume."""
    columns = last.table.unread_columns(last.table.rows())
    figures = (
        [each.value for each in column.numbers]
        for column in columns
        if column.cells[-1] in last.cells
    )
    return any(len(values) > 3 and 0 < sum(values[:-1]) == values[-1] for values in figures)


def _summarises(figures: _Figures, group: _Sums) -> bool:
    """Whether each figure of the row is a sum or a mean of the group's, as far as it is written."""
    if not group.rows or not group.logs or (figures.logs is None and not figures.sizes):
        return False
    count = figures.logs
    is_mean_count = count and _decimals(count) and _rounds_to(group.logs / group.rows, count)
    if count not in (None, group.logs) and not is_mean_count:
        return False
    for name, size in figures.sizes.items():
        by_row, by_log = group.by_row[SIZES.index(name)], group.by_log[SIZES.index(name)]
        summaries = (by_row, by_log, by_row / group.rows, by_log / group.logs)
        if not any(_rounds_to(summary, size) for summary in summaries):
            return False
    return True


def _adds_up(figures: _Figures, group: _Sums) -> bool:
    """Whether the row holds a sum, which chance gives more seldom than a mean."""
    return figures.logs == group.logs or any(
        _rounds_to(sums[SIZES.index(name)], size)
        for name, size in figures.sizes.items()
        for sums in (group.by_row, group.by_log)
    )


def _rounds_to(value: float, written: Decimal) -> bool:
    return abs(value - float(written)) <= 0.5001 * 10.0 ** -min(_decimals(written), 6)


def _decimals(number: Decimal) -> int:
    return max(-int(number.as_tuple().exponent), 0)


def _places(figures: _Figures) -> int:
    """The most decimals in a diameter. Lengths have more, and would hide a mean's."""
    diameters = (size for name, size in figures.sizes.items() if name != "length")
    return max(map(_decimals, diameters), default=0)


def _figures(row: Row) -> _Figures:
    numbers = {}
    for name in filter(row.has, ("count", *SIZES)):
        try:
            if quantity := row.quantity(name):
                numbers[name] = quantity.value
        except InputError:
            continue
    return _Figures(numbers.pop("count", None), numbers)


def _filled_columns(row: Row) -> set[int]:
    return {at for at, cell in enumerate(row.cells) if cell}


def _is_remark(row: Row) -> bool:
    """A title, a signature, or a sum under a column that is not read."""
    cells = (row.cell(name) for name in ("count", *SIZES))
    return not any(text.strip("-–—") for text in cells) and not re.search(r"\d", row.cell("log"))


@lru_cache(maxsize=4)
def _form(name: str) -> str:
    """The same for A1 and B27, but another for "Stack 1"."""
    return _CODE_PART.sub(lambda part: "9" if part[0].isdigit() else "a", name)
