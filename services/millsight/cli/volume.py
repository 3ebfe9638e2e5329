"""`millsight volume`. No heavy library is loaded on this path, so it answers at once."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

import typer

from millsight.cli.console import complain, print_json
from millsight.cli.options import Json
from millsight.errors import InputError, UsageError
from millsight.scaling.hand_measured import ScaledLog, ScalingMethod
from millsight.scaling.rules import POSITIONS, RULES
from millsight.scaling.shapes import BARK_STEPS_CM
from millsight.scaling.tally_sheets import SheetOptions, TallyLine, scale_sheet
from millsight.scaling.units import exact, length_option
from millsight.sheets.reading import sheet_bytes
from millsight.sheets.writing import csv_lines

Unit = Literal["mm", "cm", "m", "in", "ft"]
_CSV_COLUMNS = ("line", "log", "count", "volume", "unit", "rule", "length_m", "bark", "estimated")
_UNIT_NAMES = {"m3": "m3", "board_ft": "board ft", "hoppus_ft3": "Hoppus ft3"}


def volume(
    sheet: Annotated[
        Path | None, typer.Argument(help="A tally sheet: CSV or a workbook.", metavar="[SHEET]")
    ] = None,
    rule: Annotated[str, typer.Option(help=f"One of {', '.join(RULES)}.", metavar="NAME")] = "",
    top: Annotated[str, typer.Option(help="Small-end diameter, as 25cm.", metavar="D")] = "",
    mid: Annotated[str, typer.Option(help="Diameter at half length.", metavar="D")] = "",
    butt: Annotated[str, typer.Option(help="Large-end diameter.", metavar="D")] = "",
    length: Annotated[str, typer.Option(help="Without trim, as 4m or 16ft.", metavar="L")] = "",
    taper: Annotated[
        float, typer.Option(help="Cm a metre, for a diameter that the rule needs and lacks.")
    ] = 1.0,
    bark: Annotated[
        str,
        typer.Option(
            help=f"Diameters are over bark: deduct by a table ({', '.join(BARK_STEPS_CM)}) "
            "or a length for both sides together, as 10mm.",
            metavar="TABLE|D",
        ),
    ] = "",
    floor_mid_diameter: Annotated[
        bool, typer.Option("--floor-mid-diameter", help="Whole centimetres, as in German trade.")
    ] = False,
    diameter_unit: Annotated[Unit | None, typer.Option(help="If the sheet names none.")] = None,
    length_unit: Annotated[Unit | None, typer.Option(help="If the sheet names none.")] = None,
    ignore_column: Annotated[
        list[str] | None,
        typer.Option(help="A column that holds no count or size.", metavar="HEADING"),
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a sheet's rows as CSV.")] = False,
    as_json: Json = False,
) -> None:
    """The volume of one log, or of a tally sheet. Values carry a unit: mm, cm, m, in or ft."""
    rule = rule.casefold()
    if rule not in RULES and (rule or not sheet):
        raise UsageError(f"--rule must be one of {', '.join(RULES)}")
    if not 0 <= taper <= 10:
        raise UsageError("--taper must be from 0 to 10 cm a metre")
    if as_csv and (as_json or not sheet):
        raise UsageError("--csv needs a tally sheet, and does not go with --json")
    method = ScalingMethod(rule, exact(taper), _bark(bark), floor_mid_diameter)
    if sheet is None:
        _report_log(method, (top, mid, butt), length, as_json)
    elif top or mid or butt or length:
        raise UsageError("give either a tally sheet or the sizes of one log")
    else:
        options = SheetOptions(diameter_unit, length_unit, ignore_column or ())
        _report_sheet(sheet, method, options, as_json, as_csv)


def _bark(text: str) -> str | Decimal | None:
    if not text or text.casefold() in BARK_STEPS_CM:
        return text.casefold() or None
    if text.isalpha():
        raise UsageError(f"--bark must be a length or one of {', '.join(BARK_STEPS_CM)}")
    return length_option("--bark", text)


def _report_log(
    method: ScalingMethod, diameters: tuple[str, ...], length: str, as_json: bool
) -> None:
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


def _report_sheet(
    path: Path, method: ScalingMethod, options: SheetOptions, as_json: bool, as_csv: bool
) -> None:
    bad_rows = 0

    def note(text: str) -> None:
        complain(f"{path}: {text}")

    def good_lines() -> Iterator[TallyLine]:
        nonlocal bad_rows
        outcome = None
        try:
            for outcome in scale_sheet(sheet_bytes(path), method, options, note):
                if isinstance(outcome, InputError):
                    note(str(outcome))
                    bad_rows += 1
                else:
                    yield outcome
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        if outcome is None:
            raise InputError(f"{path}: there are no logs under the headings")

    results = (
        {"line": line.line, "log": line.log or None, "count": line.count}
        | ({"sheet": line.sheet} if line.sheet else {})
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


def _print_totals(lines: Iterable[TallyLine], method: ScalingMethod) -> None:
    volumes: dict[str, Decimal] = {}
    counts = Counter[str]()
    sheet = ""
    for line in lines:
        if not counts:
            print(f"{'Line':>6}  {'Log':<14}{'Count':>6}  Volume")
        if line.sheet != sheet:
            print(f"Sheet {(sheet := line.sheet)!r}")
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


def _result(volume: Decimal, rule: str, log: ScaledLog, method: ScalingMethod) -> dict[str, object]:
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


def _bark_words(method: ScalingMethod) -> str:
    return "bark deducted" if method.bark else "diameters taken as under bark"
