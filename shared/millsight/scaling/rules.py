"""The seven log rules, in exact decimals. Volumes are gross: nothing is deducted for defects."""

import csv
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal
from functools import cache
from math import floor
from pathlib import Path
from typing import Literal, NamedTuple

from millsight.errors import InputError
from millsight.scaling.units import CM, FOOT, INCH

PI = Decimal("3.141592653589793238462643383")
Position = Literal["top", "mid", "butt"]
POSITIONS: tuple[Position, ...] = ("top", "mid", "butt")


class LogShape(NamedTuple):
    """Three diameters and the length without trim, all in metres."""

    top: Decimal
    mid: Decimal
    butt: Decimal
    length: Decimal
    narrower: Decimal = Decimal(0)
    """The diameters are of circles of equal area. An oval log's least is less by this."""
    wider: Decimal = Decimal(0)
    """And its greatest is more by this."""


class Rule(NamedTuple):
    volume: Callable[[LogShape], Decimal]
    """Raises InputError for a size that the rule does not cover."""
    unit: Literal["m3", "board_ft", "hoppus_ft3"]
    reads: tuple[Position, ...]


def huber(log: LogShape) -> Decimal:
    return PI / 4 * log.mid**2 * log.length


def smalian(log: LogShape) -> Decimal:
    return PI / 8 * (log.top**2 + log.butt**2) * log.length


def jas(log: LogShape) -> Decimal:
    """By the least diameter of the top, with an allowance for a very oval one."""
    side_cm = Decimal(max(floor((log.top - log.narrower) / CM), 0))
    if side_cm >= 14:
        step_cm = 8 if side_cm >= 40 else 6
        side_cm += 2 * floor((log.narrower + log.wider) / CM / step_cm) - side_cm % 2
    if log.length >= 6:
        side_cm += Decimal(floor(log.length) - 4) / 2
    return _nearest(side_cm**2 * log.length / 10_000, Decimal("0.001"))


def doyle(log: LogShape) -> Decimal:
    inches, feet = _inches_and_feet(log)
    # Under 4 inches the square would rise again.
    return _nearest(Decimal(max(inches - 4, 0) ** 2 * feet) / 16)


def scribner(log: LogShape) -> Decimal:
    size = _inches_and_feet(log)
    if size not in _scribner_table():
        raise _not_covered("Scribner Decimal C covers tops of 3 to 50 in and 4 to 20 ft", size)
    return _scribner_table()[size]


def international(log: LogShape) -> Decimal:
    """The 1/4 inch rule: 4 ft sections that thicken by half an inch each."""
    inches, feet = size = _inches_and_feet(log)
    if inches < 6 or feet > 20:
        raise _not_covered("International 1/4 covers tops from 6 in and up to 20 ft", size)
    board_feet = Decimal(0)
    for start_ft in range(0, feet, 4):
        top_in = inches + Decimal(start_ft) / 8
        section = Decimal("0.905") * (Decimal("0.22") * top_in**2 - Decimal("0.71") * top_in)
        board_feet += section * min(feet - start_ft, 4) / 4
    return _nearest(board_feet, Decimal(5))


def hoppus(log: LogShape) -> Decimal:
    # The girth of an ellipse, to the second order of its flattening.
    across = _mean_of_axes(log, log.mid)
    girth = PI * (across + (log.narrower + log.wider) ** 2 / 16 / across) if across else across
    quarter_girth_in = girth / INCH / 4
    return quarter_girth_in**2 * log.length / FOOT / 144


RULES = {
    "huber": Rule(huber, "m3", ("mid",)),
    "smalian": Rule(smalian, "m3", ("top", "butt")),
    "jas": Rule(jas, "m3", ("top",)),
    "doyle": Rule(doyle, "board_ft", ("top",)),
    "scribner": Rule(scribner, "board_ft", ("top",)),
    "international": Rule(international, "board_ft", ("top",)),
    "hoppus": Rule(hoppus, "hoppus_ft3", ("mid",)),
}


def _nearest(value: Decimal, step: Decimal = Decimal(1)) -> Decimal:
    return (value / step).to_integral_value(ROUND_HALF_UP) * step


def _mean_of_axes(log: LogShape, diameter: Decimal) -> Decimal:
    return diameter + (log.wider - log.narrower) / 2


def _inches_and_feet(log: LogShape) -> tuple[int, int]:
    """A scaler measures the top across its narrow way and its wide way, and takes the mean."""
    return int(_nearest(_mean_of_axes(log, log.top) / INCH)), floor(log.length / FOOT)


def _not_covered(limits: str, size: tuple[int, int]) -> InputError:
    return InputError(f"{limits}; this log is {size[0]} in by {size[1]} ft")


@cache
def _scribner_table() -> dict[tuple[int, int], Decimal]:
    """Board feet by inches and feet, from the US Forest Service volume library's factors."""
    table = Path(__file__).with_name("scribner-decimal-c.csv").read_text("utf-8")
    (_, *lengths_ft), *rows = csv.reader(table.splitlines())
    return {
        (int(inches), int(feet)): Decimal(board_feet)
        for inches, *cells in rows
        for feet, board_feet in zip(lengths_ft, cells, strict=True)
    }
