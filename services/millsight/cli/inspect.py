"""millsight inspect"""

import math
from collections import Counter
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Annotated

import typer

from millsight.cli import options
from millsight.cli.console import complain, print_table
from millsight.errors import UsageError

if TYPE_CHECKING:
    from millsight.api.inspection import Inspection
    from millsight.events.frames import SeenEnd


def _above_zero(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter("it must be a number above 0")
    return value


def inspect(
    paths: options.Paths,
    species_model: options.SpeciesModelFile = None,
    mm_per_px: Annotated[
        float | None,
        typer.Option(callback=_above_zero, metavar="X", help="The scale of a square-on picture."),
    ] = None,
    marker_mm: Annotated[
        float | None,
        typer.Option(
            callback=_above_zero,
            metavar="X",
            help="The side of the black square of the ArUco markers in the picture.",
        ),
    ] = None,
    draw: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each picture with its ends outlined.")
    ] = None,
    save_crops: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each whole end, for `train species`.")
    ] = None,
    contours: Annotated[
        bool, typer.Option("--contours", help="Add each end's outline to the JSON.")
    ] = False,
    detector_model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A model from `train detector`.")
    ] = None,
    config: options.Config = None,
    camera: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Use this camera's calibration and region from --config."
        ),
    ] = None,
    threads: options.Threads = None,
    json: options.Json = False,
) -> None:
    """Count and measure the log ends in pictures. Nothing is stored."""
    if mm_per_px and marker_mm:
        raise UsageError("give --mm-per-px or --marker-mm, not both")
    workers = options.claim_threads(threads)
    from millsight.api import Detector, SpeciesModel
    from millsight.api.inspection import Drawings, Inspector
    from millsight.cli.each_picture import each_picture
    from millsight.config.loading import load_settings

    settings = load_settings(
        config, {"species_model": species_model, "detector_model": detector_model}
    )
    if camera is not None and camera not in settings.cameras:
        raise UsageError(f"the settings have no camera {camera!r}")
    species_model = settings.species_model
    inspector = Inspector(
        detector=Detector.load(settings.detector_model),
        species_model=SpeciesModel.load(species_model) if species_model else None,
        camera=settings.camera(camera or ""),
        mm_per_px=mm_per_px,
        marker_mm=marker_mm,
        drawings=Drawings(draw, paths) if draw else None,
        crops_folder=save_crops,
    )

    is_one_picture = len(paths) == 1 and not paths[0].is_dir()
    summaries = []
    try:
        for path, inspection in each_picture(paths, inspector.inspect, workers):
            if inspection.warning:
                complain(f"{path}: {inspection.warning}")
            if json:
                print(inspection.as_json(contours=contours), flush=True)
                continue
            summaries.append(_summary(inspection))
            if is_one_picture and inspection.logs:
                _print_logs(inspection)
    finally:
        if summaries:
            print_table(("Picture", "Logs", "Cut by the edge", "Diameters", "Species"), summaries)


def _print_logs(inspection: "Inspection") -> None:
    rows = [
        (
            number,
            f"{end.ellipse.x:.0f}, {end.ellipse.y:.0f}",
            f"{end.diameter_mm:.0f} mm" if end.diameter_mm else f"{end.diameter_px:.0f} px",
            end.species,
            f"{end.score:.2f}",
            _remarks(end),
        )
        for number, end in enumerate(inspection.logs, 1)
    ]
    print_table(("Log", "Centre", "Diameter", "Species", "Score", "Remarks"), rows)


def _remarks(end: "SeenEnd") -> str:
    remarks = {"cut by the edge": end.cut_by_edge, "with its bark": not end.under_bark}
    return ", ".join(remark for remark, holds in remarks.items() if holds)


def _summary(inspection: "Inspection") -> tuple[object, ...]:
    whole = [end for end in inspection.logs if not end.cut_by_edge]
    in_mm = [end.diameter_mm for end in whole if end.diameter_mm]
    sizes, unit = (in_mm, "mm") if in_mm else ([end.diameter_px for end in whole], "px")
    species = Counter(end.species for end in inspection.logs if end.species)
    return (
        inspection.source,
        f"camera fault: {inspection.fault}" if inspection.fault else len(inspection.logs),
        len(inspection.logs) - len(whole),
        f"{min(sizes):.0f} to {max(sizes):.0f} {unit}, median {median(sizes):.0f}"
        if sizes
        else None,
        ", ".join(f"{count} {name}" for name, count in species.most_common()) or None,
    )
