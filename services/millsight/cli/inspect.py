"""millsight inspect"""

import math
import os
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
    sources: Annotated[
        list[str],
        typer.Argument(help="Pictures, folders of them, or cameras' addresses.", metavar="PATH..."),
    ],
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
    fast: options.Fast = False,
    config: options.Config = None,
    camera: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Use this camera's calibration and region."),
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
    from millsight.cli.each_picture import each_picture, name_pictures
    from millsight.config.loading import file_in_force, load_settings

    config = config if camera is None else file_in_force(config, {})
    settings = load_settings(
        config, {"species_model": species_model, "detector_model": detector_model}
    )
    if camera is not None and camera not in settings.cameras:
        raise UsageError(f"the settings have no camera {camera!r}")
    species_model = settings.species_model
    paths, takers = name_pictures(sources, settings.camera(camera or ""), settings.ingest)
    inspector = Inspector(
        detector=Detector.load(settings.detector_model),
        species_model=SpeciesModel.load(species_model) if species_model else None,
        camera=settings.camera(camera or ""),
        fast=fast or not settings.second_look,
        mm_per_px=mm_per_px,
        marker_mm=marker_mm,
        drawings=Drawings(draw, paths) if draw else None,
        crops_folder=save_crops,
    )

    is_one_picture = len(paths) == 1 and not paths[0].is_dir()
    summaries, doubts = [], []
    folder = _common_folder(paths)
    try:
        for path, inspection in each_picture(paths, inspector.inspect, workers, takers):
            if inspection.warning:
                complain(f"{path}: {inspection.warning}")
            if json:
                print(inspection.as_json(contours=contours), flush=True)
                continue
            name = inspection.source.removeprefix(folder)
            summaries.append(_summary(name, inspection))
            doubts += [f"{name}: {doubt.message}\n" for doubt in inspection.ends.doubts]
            if is_one_picture and inspection.logs:
                _print_logs(inspection)
    finally:
        if summaries:
            _print_summaries(summaries, folder)
        print(*doubts, sep="", end="")


def _common_folder(paths: list[Path]) -> str:
    """Said once above the table, it leaves room for the pictures' own names."""
    folders = [path if path.is_dir() else path.parent for path in paths]
    for shared in (folders[0], *folders[0].parents):
        if shared.name and all(folder.is_relative_to(shared) for folder in folders):
            return os.fsencode(shared).decode(errors="replace") + os.sep
    return ""


def _print_summaries(summaries: list[dict[str, object]], folder: str) -> None:
    headings = [name for name in summaries[0] if any(row[name] is not None for row in summaries)]
    if folder:
        print(f"In {folder}")
    print_table(headings, ([row[name] for name in headings] for row in summaries), may_fold=False)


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


def _summary(name: str, inspection: "Inspection") -> dict[str, object]:
    whole = [end for end in inspection.logs if not end.cut_by_edge]
    in_mm = [end.diameter_mm for end in whole if end.diameter_mm]
    sizes, unit = (in_mm, "mm") if in_mm else ([end.diameter_px for end in whole], "px")
    species = Counter(end.species for end in inspection.logs if end.species)
    diameters = (
        f"{min(sizes):.0f} to {max(sizes):.0f} {unit}, median {median(sizes):.0f}"
        if sizes
        else None
    )
    return {
        "Picture": name,
        "Logs": f"camera fault: {inspection.fault}" if inspection.fault else len(inspection.logs),
        "Cut by the edge": len(inspection.logs) - len(whole),
        "Diameters": diameters,
        "Species": ", ".join(f"{n} {kind}" for kind, n in species.most_common()) or None,
        "Doubts": ", ".join(doubt.code for doubt in inspection.ends.doubts) or None,
    }
