"""`millsight calibrate`: each method gives a camera's settings and a picture to check them by."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from millsight.cli.console import complain, print_json
from millsight.cli.options import Json, Paths
from millsight.errors import InputError, UsageError
from millsight.scaling.units import MM, length_option

if TYPE_CHECKING:
    from millsight.app.calibration import CalibrationResult, Calibrator

Photo = Annotated[
    str, typer.Argument(help="A picture from the camera, or its address.", metavar="PICTURE")
]
Camera = Annotated[
    str | None,
    typer.Option(help="Its name in the settings. [default: their only camera]", metavar="NAME"),
]
SettingsFile = Annotated[
    Path | None,
    typer.Option(help="The settings file to update or make. [default: print]", metavar="FILE"),
]
Check = Annotated[Path, typer.Option(help="Where to write the check picture.", metavar="FILE")]
MarkerMm = Annotated[float, typer.Option(min=10, max=2000, help="Side of the black square.")]
Out = Annotated[Path, typer.Option(help="The PDF to write.", metavar="FILE")]

_CHECK = Path("calibration-check.jpg")
_NUMBER = r"\s*(-?[0-9]{1,9}(?:\.[0-9]+)?)\s*"


def markers(
    picture: Photo,
    marker_mm: MarkerMm,
    moving: Annotated[
        bool,
        typer.Option("--moving", help="Look for the markers in every frame, not just this one."),
    ] = False,
    camera: Camera = None,
    config: SettingsFile = None,
    check: Check = _CHECK,
    as_json: Json = False,
) -> None:
    """From ArUco markers in the plane of the log ends, which can then be taken down."""
    from millsight.ingest.sources import shown

    calibrator = _calibrator(picture, camera, config, check)
    try:
        result = calibrator.from_markers(marker_mm, moving=moving)
    except InputError as error:
        raise InputError(f"{shown(picture)}: {error}") from None
    _report(calibrator, result, config, check, as_json)


def points(
    picture: Photo,
    point: Annotated[
        list[str],
        typer.Option(help="A pixel and its millimetres; four or more.", metavar="X,Y=X,Y"),
    ],
    camera: Camera = None,
    config: SettingsFile = None,
    check: Check = _CHECK,
    as_json: Json = False,
) -> None:
    """From measured points in the plane of the log ends, at any angle to the camera."""
    rows = [_numbers("--point", text, "#,#=#,#", "412,96=0,1500") for text in point]
    if len(rows) < 4:
        raise UsageError("give --point four times or more")
    calibrator = _calibrator(picture, camera, config, check)
    _report(calibrator, calibrator.from_points(rows), config, check, as_json)


def stick(
    picture: Photo,
    start: Annotated[str, typer.Option("--from", help="The pixel at one end.", metavar="X,Y")],
    end: Annotated[str, typer.Option("--to", help="The pixel at the other.", metavar="X,Y")],
    length: Annotated[str, typer.Option(help="With its unit, as 2m.", metavar="L")],
    camera: Camera = None,
    config: SettingsFile = None,
    check: Check = _CHECK,
    as_json: Json = False,
) -> None:
    """From a known length on the log ends, for a camera that faces them squarely."""
    ends = _numbers("--from", start, "#,#", "412,96"), _numbers("--to", end, "#,#", "412,96")
    length_mm = float(length_option("--length", length) / MM)
    calibrator = _calibrator(picture, camera, config, check)
    _report(calibrator, calibrator.from_stick(*ends, length_mm), config, check, as_json)


def lens(
    paths: Paths,
    squares: Annotated[str, typer.Option(help="Of the chessboard.", metavar="NxM")] = "10x7",
    camera: Camera = None,
    config: SettingsFile = None,
    check: Check = _CHECK,
    as_json: Json = False,
) -> None:
    """Lens distortion, from a dozen pictures of a tilted chessboard all over the frame."""
    from millsight.app.calibration import Chessboard, measure_lens
    from millsight.cli.each_picture import each_picture

    across, down = map(int, _numbers("--squares", squares.lower(), "#x#", "10x7"))
    if not (4 <= across <= 50 and 4 <= down <= 50):
        raise UsageError("--squares must be from 4 to 50 each way")
    inner_corners = across - 1, down - 1
    boards = each_picture(paths, lambda _, picture: Chessboard.find(picture, inner_corners), 1)
    measured = measure_lens(boards, inner_corners, complain)
    print(
        f"{measured.boards} boards cover {measured.fit.coverage:.0%} of the picture "
        f"and fit to {measured.fit.miss_px:.2f} pixels.",
        file=sys.stderr,
    )
    calibrator = _calibrator(str(measured.example), camera, config, check)
    _report(calibrator, calibrator.from_lens(measured), config, check, as_json)


def print_markers(
    marker_mm: MarkerMm = 150,
    count: Annotated[int, typer.Option(min=1, max=24, help="One on each page.")] = 4,
    out: Out = Path("markers.pdf"),
) -> None:
    """Write markers as a PDF at true size."""
    from millsight.vision.calibration.printing import write_markers

    paper = write_markers(out, range(count), marker_mm)
    print(f"Print {out} on {paper} at 100%, and check that a black square is {marker_mm:g} mm.")


def print_chessboard(out: Out = Path("chessboard.pdf")) -> None:
    """Write a chessboard for `calibrate lens` as a PDF."""
    from millsight.vision.calibration.printing import write_chessboard

    print(f"Print {out} on {write_chessboard(out)} or larger, and fix it to a flat board.")


COMMANDS = (markers, points, stick, lens, print_markers, print_chessboard)


def _numbers(option: str, text: str, form: str, example: str) -> list[float]:
    if not (found := re.fullmatch(form.replace("#", _NUMBER), text)):
        raise UsageError(f"{option} {text!r} should look like {example}")
    return [float(number) for number in found.groups()]


def _calibrator(picture: str, camera: str | None, config: Path | None, check: Path) -> "Calibrator":
    from millsight.app.calibration import Calibrator

    if check.suffix.lower() not in (".jpg", ".jpeg") or check.resolve() == Path(picture).resolve():
        raise UsageError("--check must name a .jpg file other than the picture")
    return Calibrator.of(picture, camera, config, complain)


def _report(
    calibrator: "Calibrator",
    result: "CalibrationResult",
    config: Path | None,
    check: Path,
    as_json: bool,
) -> None:
    check.write_bytes(result.check_jpeg)
    if config:
        calibrator.save(result, config)
    if as_json:
        print_json(
            {
                "camera_id": calibrator.camera_id,
                "calibration": result.calibration.model_dump(exclude_none=True),
                "mm_per_px": result.mm_per_px and round(result.mm_per_px, 4),
                "measurable_share": round(result.measurable_share, 3),
                "check_picture": str(check),
            }
        )
        return
    if config:
        print(f"Calibrated {calibrator.camera_id} in {config}.")
    else:
        print(calibrator.in_settings(result), end="")
    scale = f"About {result.mm_per_px:.3g} mm a pixel. " if result.mm_per_px else ""
    print(f"{scale}Check it against {check}.", file=sys.stderr)
    if result.measurable_share < 0.99:
        complain(
            f"ends in the darkened {1 - result.measurable_share:.0%} of the picture will not "
            "be measured: spread more points or markers over it"
        )
