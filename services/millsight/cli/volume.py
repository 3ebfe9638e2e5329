"""`millsight volume`. No heavy library is loaded on this path, so it answers at once."""

from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

import typer

from millsight.cli.options import Json
from millsight.errors import UsageError
from millsight.scaling.rules import RULES
from millsight.scaling.shapes import BARK_STEPS_CM
from millsight.scaling.units import exact, length_option

Unit = Literal["mm", "cm", "m", "in", "ft"]


def volume(
    sheet: Annotated[
        Path | None, typer.Argument(help="A tally sheet as CSV.", metavar="[SHEET]")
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
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a sheet's rows as CSV.")] = False,
    as_json: Json = False,
) -> None:
    """The volume of one log, or of a tally sheet. Values carry a unit: mm, cm, m, in or ft."""
    from millsight.cli.volume_report import report_log, report_sheet
    from millsight.scaling.hand_measured import Method
    from millsight.scaling.tally_sheets import SheetUnits

    rule = rule.casefold()
    if rule not in RULES and (rule or not sheet):
        raise UsageError(f"--rule must be one of {', '.join(RULES)}")
    if not 0 <= taper <= 10:
        raise UsageError("--taper must be from 0 to 10 cm a metre")
    if as_csv and (as_json or not sheet):
        raise UsageError("--csv needs a tally sheet, and does not go with --json")
    method = Method(rule, exact(taper), _bark(bark), floor_mid_diameter)
    if sheet is None:
        report_log(method, (top, mid, butt), length, as_json)
    elif top or mid or butt or length:
        raise UsageError("give either a tally sheet or the sizes of one log")
    else:
        report_sheet(sheet, method, SheetUnits(diameter_unit, length_unit), as_json, as_csv)


def _bark(text: str) -> str | Decimal | None:
    if not text or text.casefold() in BARK_STEPS_CM:
        return text.casefold() or None
    if text.isalpha():
        raise UsageError(f"--bark must be a length or one of {', '.join(BARK_STEPS_CM)}")
    return length_option("--bark", text)
