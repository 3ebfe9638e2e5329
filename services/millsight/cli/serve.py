"""millsight serve"""

from typing import TYPE_CHECKING, Annotated

import typer

from millsight.app.stages import StageName
from millsight.cli import options, stream_options
from millsight.cli.console import complain
from millsight.errors import UsageError

if TYPE_CHECKING:
    from millsight.streams.pipeline import Pipeline


def serve(
    stage: Annotated[StageName, typer.Argument(help="The stage to run.")],
    config: options.Config = None,
    kafka: stream_options.Kafka = None,
    species_model: options.SpeciesModelFile = None,
    data_dir: stream_options.DataDir = None,
    port: stream_options.Port = None,
    host: stream_options.Host = "127.0.0.1",
    save_crops: stream_options.SaveCrops = None,
    threads: options.Threads = None,
) -> None:
    """Run one stage on Kafka. Start it again elsewhere to add a replica."""
    workers = options.claim_threads(threads)
    from millsight.cli.hosting import Hosting
    from millsight.cli.results import Results

    settings = stream_options.settings_from(
        config, kafka, species_model=species_model, data_dir=data_dir
    )
    if not settings.streams.kafka:
        raise UsageError("serve needs a broker: give --kafka HOST:PORT, or set streams.kafka")
    is_ingest = stage == "ingest"
    if is_ingest and not any(camera.source for camera in settings.cameras.values()):
        raise UsageError("ingest has nothing to read: no camera in the settings has a source")

    async def read_cameras(pipeline: "Pipeline") -> None:
        from millsight.ingest.service import run_cameras

        await run_cameras(settings, pipeline, once=False, on_problem=complain)

    hosting = Hosting(
        settings=settings,
        stages=[] if is_ingest else [stage],
        threads=workers,
        results=Results("none"),
        source=read_cameras if is_ingest else None,
        host=host,
        port=port,
        settings_file=config,
        save_crops=save_crops,
    )
    raise typer.Exit(hosting.run())
