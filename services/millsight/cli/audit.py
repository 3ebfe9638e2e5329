"""`millsight audit`: declared species against close-ups, without the stream."""

from pathlib import Path
from typing import Annotated

import typer

from millsight.cli import options
from millsight.cli.console import complain, print_json, print_table
from millsight.errors import InputError


def audit(
    manifest: Annotated[Path, typer.Argument(help="The manifests, as CSV or JSON.")],
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="DIR",
            help="Close-ups in DIR/<load_id>/: a file for each log, or a subfolder of its views.",
        ),
    ],
    model: Annotated[Path, typer.Option(help="A model from `train species`.", metavar="FILE")],
    config: options.Config = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Check the declared species of loads against close-ups of their logs."""
    workers = options.claim_threads(threads)
    from millsight.config.loading import load_settings
    from millsight.fraud.audit import Auditor
    from millsight.fraud.species_check import SpeciesCheck
    from millsight.manifests.files import read_manifests
    from millsight.species.model import SpeciesModel

    species_model = SpeciesModel.load(model)
    check = SpeciesCheck(species_model.profile, load_settings(config))
    if lacking := check.protected_but_unknown():
        complain(f"the model cannot find these protected species: {', '.join(lacking)}")
    declared = read_manifests(manifest, species_only=True)
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder")
    auditor = Auditor(check, lambda views: species_model.identify(views).species, workers)

    rows = []
    for report in auditor.audit(declared.manifests, folder):
        if as_json:
            print_json(report.model_dump(mode="json"))
        rows.append((report.load_id, report.verdict, report.declared, report.seen, report.reason))
    if not as_json:
        print_table(("Load", "Verdict", "Declared", "Seen", "Why"), rows)
    for problem in (problems := declared.problems + auditor.problems):
        complain(problem)
    if problems:
        raise typer.Exit(1)
