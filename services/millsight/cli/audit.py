"""millsight audit"""

from pathlib import Path
from typing import Annotated

import typer

from millsight.cli.console import complain, print_json, print_table
from millsight.cli.options import Config, Json, Threads, claim_threads


def audit(
    manifest: Annotated[Path, typer.Argument(help="The manifests: CSV, JSON or a workbook.")],
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="DIR",
            help="Close-ups in DIR/<load_id>/: a file for each log, or a subfolder of its views.",
        ),
    ],
    model: Annotated[Path, typer.Option(help="A model from `train species`.", metavar="FILE")],
    config: Config = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Check the declared species of loads against close-ups of their logs."""
    workers = claim_threads(threads)
    from millsight.config.loading import load_settings
    from millsight.fraud.audit import Auditor
    from millsight.fraud.species_check import SpeciesCheck
    from millsight.manifests.files import read_manifests
    from millsight.species.model import SpeciesModel

    species_model = SpeciesModel.load(model)
    settings = load_settings(config)
    check = SpeciesCheck(species_model.profile, settings)
    if lacking := check.protected_but_unknown():
        complain(f"the model cannot find these protected species: {', '.join(lacking)}")
    declared = read_manifests(manifest, species_only=True)
    for note in declared.notes:
        complain(note)
    auditor = Auditor(
        check, settings.fraud, lambda views: species_model.identify(views).species, workers
    )

    rows, steady = [], []
    for report in auditor.audit(declared.manifests, folder):
        if as_json:
            print_json(report.model_dump(mode="json"))
        rows.append((report.load_id, report.verdict, report.declared, report.seen, report.reason))
        steady += [report.supplier_finding] if report.supplier_finding else []
    if not as_json:
        print_table(("Load", "Verdict", "Declared", "Seen", "Why"), rows)
        for finding in steady:
            print(finding)
    for problem in (problems := declared.problems + auditor.problems):
        complain(problem)
    if problems:
        raise typer.Exit(1)
