"""millsight check"""

import typer

from millsight.cli import options
from millsight.cli.console import print_json, print_table


def check(
    config: options.Config = None,
    kafka: options.Kafka = None,
    species_model: options.SpeciesModelFile = None,
    data_dir: options.DataDir = None,
    json: options.Json = False,
) -> None:
    """Check the settings, models, cameras and broker, and say what to fix. Changes nothing."""
    options.claim_threads(None)
    from millsight.app.check import check_everything
    from millsight.telemetry.logs import set_up_logging

    settings = options.settings_from(config, kafka, species_model=species_model, data_dir=data_dir)
    set_up_logging("error")
    findings = check_everything(settings)
    if json:
        for finding in findings:
            print_json(finding._asdict())
    else:
        print_table(("Part", "Status", "Detail"), findings)
    raise typer.Exit(any(finding.status == "problem" for finding in findings))
