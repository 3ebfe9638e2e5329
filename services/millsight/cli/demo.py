"""millsight demo"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from millsight.app.stages import whole_pipeline
from millsight.cli import options

_DASHBOARD_PORT = 8000
_LOADS_ONCE = 3


def demo(
    port: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=65535,
            metavar="N",
            help=f"Of the dashboard; 0 takes a free port. [default: {_DASHBOARD_PORT}]",
        ),
    ] = None,
    once: Annotated[
        bool, typer.Option("--once", help="Run three loads at full speed, then exit.")
    ] = False,
    threads: options.Threads = None,
    json: options.Json = False,
) -> None:
    """Run a simulated mill through the whole pipeline, with the dashboard."""
    print(
        "This mill is simulated: its logs, species and suppliers are invented, and nothing is kept."
        "\nTraining a species model on its logs...",
        file=sys.stderr,
    )
    workers = options.claim_threads(threads)
    from millsight.cli.hosting import Hosting
    from millsight.cli.results import Results
    from millsight.simulator.feed import mill_messages, mill_settings
    from millsight.simulator.mill import training_crops
    from millsight.species.training import train_species

    messages = mill_messages(_LOADS_ONCE if once else None, in_real_time=not once)
    with TemporaryDirectory(prefix="millsight-demo-") as folder:
        model = Path(folder, "species.model")
        train_species(training_crops(), workers).save(model)
        settings = mill_settings(Path(folder), model)
        hosting = Hosting(
            settings=settings,
            stages=whole_pipeline(settings),
            threads=workers,
            results=Results("json" if json else "text"),
            source=lambda pipeline: pipeline.feed(messages),
            once=once,
            port=_DASHBOARD_PORT if port is None and not once else port,
        )
        raise typer.Exit(hosting.run())
