"""Which column is which, and what the others may hold."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from millsight.errors import InputError
from millsight.sheets import vocabulary
from millsight.sheets.numbers import UNITS, Quantity, parse_quantity

_WORD_BREAK = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[\u3000-\u9fff])(?=[a-z])")
_UNDER_BARK = re.compile(r"\b(under|inside)[ _]bark\b|\b[fs]?u\.?b\b")
_MOST_HEADING_CHARACTERS = 100


@dataclass(frozen=True, eq=False)
class Column:
    """Headings match whatever their case, accents, spaces and punctuation."""

    name: str
    aliases: tuple[str, ...] = ()
    required: bool = False
    numeric: bool = False
    """Its heading may end in a unit, and its cells show which decimal mark the sheet uses."""
    loose_aliases: tuple[str, ...] = ()
    """These count only in a sheet that has no better heading for the column."""


class Heading(NamedTuple):
    column: Column
    position: int
    unit: str | None
    rank: int
    """0 for the column's own name, 1 for an alias and 2 for a loose one."""


@dataclass(frozen=True)
class UnreadColumn:
    heading: str
    cells: list[str]
    """Those that are filled."""

    @property
    def unit(self) -> str | None:
        *others, last = words(self.heading) or [""]
        named = [last, *(word for word in others if word != "in")]
        return next(filter(None, map(UNITS.get, named)), None)

    @property
    def is_descriptive(self) -> bool:
        """Whether its heading shows that it holds no count or size, as with a grade or a price."""
        *others, last = words(self.heading) or [""]
        if self.mentions(vocabulary.COUNTS) or self.mentions(vocabulary.QUANTITIES):
            return False
        is_identifier = others and last in vocabulary.IDENTIFIERS and not names_a_total(others[-1])
        return bool(is_identifier) or self.mentions(vocabulary.DESCRIPTIONS)

    @cached_property
    def numbers(self) -> list[Quantity]:
        """Empty unless at least half of the cells are numbers."""
        numbers = []
        for cell in self.cells:
            try:
                numbers.append(parse_quantity(cell.strip("xX× "), ".", grouping=True))
            except InputError:
                continue
        return numbers if 2 * len(numbers) >= len(self.cells) else []

    def mentions(self, phrases: tuple[str, ...]) -> bool:
        return not _folded(phrases).isdisjoint([*words(self.heading), fold(self.heading)])


def match_headings(cells: Sequence[str], columns: Sequence[Column]) -> list[Heading]:
    """The cells of a row that name one of the columns, each by the best spelling that is there."""
    spelt = list(_spelt_headings(cells, _spellings(tuple(columns))))
    best: dict[Column, int] = {}
    for heading in spelt:
        best[heading.column] = min(heading.rank, best.get(heading.column, heading.rank))
    return [heading for heading in spelt if heading.rank == best[heading.column]]


def with_units(headings: dict[str, Heading], cells: Sequence[str]) -> dict[str, Heading] | None:
    """The headings with the units that this row gives them, if it is a row of units."""
    written = {at: cell.strip("()[]-.").casefold() for at, cell in enumerate(cells)}
    if not all(text in UNITS for text in written.values() if text):
        return None
    completed = {}
    for name, heading in headings.items():
        unit = UNITS.get(written.get(heading.position, ""))
        if unit and (not heading.column.numeric or heading.unit not in (None, unit)):
            return None
        completed[name] = heading._replace(unit=unit or heading.unit)
    return completed


@lru_cache(maxsize=4096)
def names_a_total(text: str) -> bool:
    """Whether a cell holds a word for a total or an average, as in "Sub-total, stack 2"."""
    if len(text) < 20 and text[1:].replace(".", "").isdigit():
        return False
    # "SUM-17" is a name, but "Sub-total" and "Total/average" are not.
    tokens = text[:_MOST_HEADING_CHARACTERS].split()
    found = [word for token in tokens if not re.search(r"\d", token) for word in words(token)]
    stems = (word.rstrip("0123456789") for word in words(text))
    is_compound = any(stem.endswith(vocabulary.TOTAL_ENDINGS) for stem in stems)
    return is_compound or not _folded(vocabulary.TOTALS).isdisjoint([*found, "".join(found)])


def fold(text: str) -> str:
    return "".join(words(text))


@lru_cache(maxsize=4096)
def words(heading: str) -> tuple[str, ...]:
    spaced = _WORD_BREAK.sub(" ", heading[:_MOST_HEADING_CHARACTERS].replace("⌀", "ø"))
    letters = unicodedata.normalize("NFKD", _UNDER_BARK.sub(" ", spaced.casefold()))
    plain = "".join(c for c in letters if not unicodedata.combining(c))
    return tuple(re.findall(r"[^\W_]+|[%#∑]", plain))


def _spelt_headings(
    cells: Sequence[str], known: dict[str, tuple[Column, int]]
) -> Iterator[Heading]:
    for position, cell in enumerate(cells):
        spelt = words(cell)
        unit = UNITS.get(spelt[-1]) if spelt else None
        # "Length in cm" is in centimetres, and "Length in" in inches.
        before_unit = "".join(spelt[:-2] if spelt[-2:-1] == ("in",) else spelt[:-1])
        if found := known.get("".join(spelt)):
            yield Heading(found[0], position, unit if found[0].numeric else None, found[1])
        elif unit and (found := known.get(before_unit)) and found[0].numeric:
            yield Heading(found[0], position, unit, found[1])


@cache
def _spellings(columns: tuple[Column, ...]) -> dict[str, tuple[Column, int]]:
    return {
        fold(spelling): (column, rank)
        for column in columns
        for rank, spellings in ((2, column.loose_aliases), (1, column.aliases), (0, [column.name]))
        for spelling in spellings
    }


@cache
def _folded(phrases: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(fold, phrases))
