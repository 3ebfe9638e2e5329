"""What `millsight volume` prints."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path

import typer

from millsight.cli.console import complain, print_json
from millsight.errors import InputError, UsageError
from millsight.scaling.hand_measured import Method, ScaledLog
from millsight.scaling.rules import POSITIONS, RULES
from millsight.scaling.tally_sheets import SheetUnits, TallyLine, scale_sheet
from millsight.scaling.units import length_option
from millsight.sheets.reading import sheet_bytes
from millsight.sheets.writing import csv_lines

_CSV_COLUMNS = ("line", "log", "count", "volume", "unit", "rule", "length_m", "bark", "estimated")
_UNIT_NAMES = {"m3": "m3", "board_ft": "board ft", "hoppus_ft3": "Hoppus ft3"}


def report_log(method: Method, diameters: tuple[str, ...], length: str, as_json: bool) -> None:
    if not length:
        raise UsageError("--length is needed, or a tally sheet")
    diameters_m = {
        position: length_option(f"--{position}", text)
        for position, text in zip(POSITIONS, diameters, strict=True)
        if text
    }
    try:
        log = method.scale(diameters_m, length_option("--length", length))
    except InputError as error:
        raise UsageError(error) from None
    if as_json:
        print_json(_result(log.volume, method.rule, log, method))
        return
    print(_amount(log.volume, method.rule), f"({method.rule}, {_bark_words(method)})")
    if log.estimated:
        taper = "its own" if len(log.measured) > 1 else f"{method.taper_cm_per_m} cm/m"
        print(f"Estimated from {taper} taper: {' and '.join(log.estimated)} diameter")


def report_sheet(
    path: Path, method: Method, units: SheetUnits, as_json: bool, as_csv: bool
) -> None:
    bad_rows = 0

    def good_lines() -> Iterator[TallyLine]:
        nonlocal bad_rows
        outcome = None
        try:
            for outcome in scale_sheet(sheet_bytes(path), method, units):
                if isinstance(outcome, InputError):
                    complain(f"{path}: {outcome}")
                    bad_rows += 1
                else:
                    yield outcome
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        if outcome is None:
            raise InputError(f"{path}: there are no logs under the headings")

    results = (
        {"line": line.line, "log": line.log or None, "count": line.count}
        | _result(line.volume, line.rule, line.each, method)
        for line in good_lines()
    )
    if as_json:
        for result in results:
            print_json(result)
    elif as_csv:
        rows = ([result[name] for name in _CSV_COLUMNS] for result in results)
        sys.stdout.writelines(csv_lines(_CSV_COLUMNS, rows))
    else:
        _print_totals(good_lines(), method)
        if bad_rows:
            print(f"Rows with faults, which are not in the total: {bad_rows}")
    if bad_rows:
        raise typer.Exit(1)


def _print_totals(lines: Iterable[TallyLine], method: Method) -> None:
    volumes: dict[str, Decimal] = {}
    counts = Counter[str]()
    for line in lines:
        if not counts:
            print(f"{'Line':>6}  {'Log':<14}{'Count':>6}  Volume")
        volumes[line.rule] = volumes.get(line.rule, 0) + line.volume
        counts[line.rule] += line.count
        name = "".join(filter(str.isprintable, line.log))
        estimated = "  (from taper)" if line.each.estimated else ""
        amount = _amount(line.volume, line.rule)
        print(f"{line.line:>6}  {name:<14}{line.count:>6}  {amount}{estimated}")
    for rule, total in volumes.items():
        print(
            f"Total: {_amount(total, rule)} ({rule}, {_bark_words(method)}); logs: {counts[rule]}"
        )


def _result(volume: Decimal, rule: str, log: ScaledLog, method: Method) -> dict[str, object]:
    unit = RULES[rule].unit
    return {
        "volume": int(volume) if unit == "board_ft" else float(round(volume, 9)),
        "unit": unit,
        "rule": rule,
        "length_m": float(log.length_m),
        "bark": "deducted" if method.bark else "under",
        "measured": list(log.measured),
        "estimated": bool(log.estimated),
    }


def _amount(volume: Decimal, rule: str) -> str:
    unit = RULES[rule].unit
    places = 0 if unit == "board_ft" else 3 if rule == "jas" else 4
    return f"{volume:.{places}f} {_UNIT_NAMES[unit]}"


def _bark_words(method: Method) -> str:
    return "bark deducted" if method.bark else "diameters taken as under bark"
