"""millsight run"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from millsight.app.stages import whole_pipeline
from millsight.cli import options, stream_options
from millsight.errors import UsageError

if TYPE_CHECKING:
    from millsight.streams.pipeline import Pipeline


def run(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE",
            help="Each is one camera: a folder of pictures, a video, or an RTSP or HTTP address.",
        ),
    ] = None,
    config: options.Config = None,
    kind: Annotated[
        Literal["conveyor", "truck"] | None,
        typer.Option(help="What the sources look at. [default: conveyor]"),
    ] = None,
    species_model: options.SpeciesModelFile = None,
    manifests: Annotated[
        Path | None,
        typer.Option(help="What the loads should hold: CSV, JSON or a folder.", metavar="PATH"),
    ] = None,
    kafka: stream_options.Kafka = None,
    data_dir: stream_options.DataDir = None,
    port: stream_options.Port = None,
    host: stream_options.Host = "127.0.0.1",
    save_crops: stream_options.SaveCrops = None,
    once: Annotated[
        bool, typer.Option("--once", help="Exit when every frame has gone through every stage.")
    ] = False,
    threads: options.Threads = None,
    json: options.Json = False,
) -> None:
    """Run the whole pipeline, on the embedded log or on Kafka."""
    workers = options.claim_threads(threads)
    from millsight.cli.hosting import Hosting
    from millsight.cli.results import Results
    from millsight.ingest.service import run_cameras
    from millsight.manifests.files import ManifestFile, read_manifests
    from millsight.streams.messages import Message

    settings = stream_options.settings_from(
        config,
        kafka,
        cameras=_camera_overrides(sources or [], kind, config),
        species_model=species_model,
        data_dir=data_dir,
    )
    cameras = {name for name, camera in settings.cameras.items() if camera.source}
    if not (cameras or manifests or config or once or settings.streams.kafka or port is not None):
        raise UsageError("nothing to run: give a SOURCE, or --config with cameras")
    results = Results("json" if json else "text", cameras if once else ())
    declared = read_manifests(manifests) if manifests else ManifestFile([], [])
    load_ids = {manifest.load_id for manifest in declared.manifests}
    results.load_ids |= load_ids
    for problem in declared.problems:
        results.note_problem(problem)

    async def publish_input(pipeline: "Pipeline") -> None:
        receipts = [await pipeline.publish(Message.of(each)) for each in declared.manifests]
        for receipt in receipts:
            await pipeline.applied(receipt)
        await run_cameras(
            settings, pipeline, once=once, on_problem=results.note_problem, declared_loads=load_ids
        )

    hosting = Hosting(
        settings=settings,
        stages=whole_pipeline(settings),
        threads=workers,
        results=results,
        source=publish_input,
        once=once,
        host=host,
        port=port,
        settings_file=config,
        save_crops=save_crops,
    )
    raise typer.Exit(hosting.run())


def _camera_overrides(sources: list[str], kind: str | None, config: Path | None) -> dict[str, Any]:
    """A source that is named like a camera of the settings takes that camera's other settings."""
    from millsight.config.loading import load_settings
    from millsight.ingest.sources import is_address, name_sources

    cameras = load_settings(config).cameras
    if not sources:
        return {name: {"kind": kind} for name in cameras} if kind else {}
    return {
        name: {
            "kind": kind,
            "source": source if is_address(source) else str(Path(source).absolute()),
        }
        for name, source in name_sources(sources, cameras).items()
    }
