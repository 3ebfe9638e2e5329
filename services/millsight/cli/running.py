"""millsight run, serve and demo"""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn

import typer

from millsight.app.stages import StageName, whole_pipeline
from millsight.cli import options
from millsight.cli.console import complain
from millsight.errors import UsageError

if TYPE_CHECKING:
    from millsight.app.hosting import Hosting
    from millsight.cli.results import Results

_DASHBOARD_PORT = 8000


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
        typer.Option(help="What the loads should hold: a file or a folder.", metavar="PATH"),
    ] = None,
    kafka: options.Kafka = None,
    data_dir: options.DataDir = None,
    port: options.Port = None,
    host: options.Host = "127.0.0.1",
    save_crops: options.SaveCrops = None,
    fast: options.Fast = False,
    once: Annotated[
        bool, typer.Option("--once", help="Exit when every frame has gone through every stage.")
    ] = False,
    threads: options.Threads = None,
    json: options.Json = False,
) -> None:
    """Run the whole pipeline, on the embedded log or on Kafka."""
    workers = options.claim_threads(threads)
    from millsight.app.hosting import Hosting
    from millsight.app.live_settings import LiveSettings
    from millsight.app.sources import camera_overrides, feed_cameras
    from millsight.cli.results import Results
    from millsight.config.loading import own_file
    from millsight.manifests.files import ManifestFile, ManifestWatcher, read_manifests

    given = {"streams": {"kafka": kafka}, "species_model": species_model, "data_dir": data_dir}
    own = None if config or once else own_file(given)
    chosen = {
        "cameras": camera_overrides(sources or [], kind, config or own),
        "second_look": False if fast else None,
    }
    live = LiveSettings.load(config, given | chosen, own)
    settings = live.current
    cameras = {name for name, camera in settings.cameras.items() if camera.source}
    if not (cameras or manifests or config or once or settings.streams.kafka or port is not None):
        raise UsageError(
            "nothing to run: give a SOURCE, --config with cameras, or --port 8000 to set one up"
        )
    results = Results("json" if json else "text", cameras if once else ())
    watcher = ManifestWatcher(manifests) if manifests and not once else None
    declared = read_manifests(manifests) if manifests else ManifestFile()
    for note in declared.notes:
        complain(note)
    results.load_ids |= {manifest.load_id for manifest in declared.manifests}
    for problem in declared.problems:
        results.note_problem(problem)

    hosting = Hosting(
        live=live,
        stages=whole_pipeline(settings),
        threads=workers,
        source=partial(
            feed_cameras,
            live=live,
            manifests=declared.manifests,
            watcher=watcher,
            once=once,
            on_problem=results.note_problem,
        ),
        once=once,
        host=host,
        port=port,
        save_crops=save_crops,
    )
    _host(hosting, results)


def serve(
    stage: Annotated[StageName, typer.Argument(help="The stage to run.")],
    config: options.Config = None,
    kafka: options.Kafka = None,
    species_model: options.SpeciesModelFile = None,
    data_dir: options.DataDir = None,
    port: options.Port = None,
    host: options.Host = "127.0.0.1",
    save_crops: options.SaveCrops = None,
    threads: options.Threads = None,
) -> None:
    """Run one stage on Kafka. Start it again elsewhere to add a replica."""
    workers = options.claim_threads(threads)
    from millsight.app.hosting import Hosting
    from millsight.app.live_settings import LiveSettings
    from millsight.app.sources import feed_distant_detector
    from millsight.cli.results import Results

    given = {"streams": {"kafka": kafka}, "species_model": species_model, "data_dir": data_dir}
    live = LiveSettings.load(config, given)
    settings = live.current
    if not settings.streams.kafka:
        raise UsageError("serve needs a broker: give --kafka HOST:PORT, or set streams.kafka")
    is_ingest = stage == "ingest"
    if is_ingest and not any(camera.source for camera in settings.cameras.values()):
        raise UsageError("ingest has nothing to read: no camera in the settings has a source")

    read_cameras = partial(feed_distant_detector, live=live, on_problem=complain)
    hosting = Hosting(
        live=live,
        stages=[] if is_ingest else [stage],
        threads=workers,
        source=read_cameras if is_ingest else None,
        is_one_of_several=True,
        host=host,
        port=port,
        save_crops=save_crops,
    )
    _host(hosting, Results("none"))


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
        "This mill is simulated: its logs, species and suppliers are invented. Nothing is kept.",
        "Training a species model on its logs..."
        if once
        else "It has no species model: train one on the Species page, or wait a minute for it.",
        sep="\n",
        file=sys.stderr,
    )
    workers = options.claim_threads(threads)
    from millsight.app.demo import simulated_mill
    from millsight.cli.results import Results

    port = _DASHBOARD_PORT if port is None and not once else port
    with simulated_mill(threads=workers, once=once, port=port) as hosting:
        _host(hosting, Results("json" if json else "text"))


def _host(hosting: "Hosting", results: "Results") -> NoReturn:
    stopped_by = hosting.run(results.take)
    results.sum_up()
    if not hosting.once:
        raise typer.Exit(0)
    raise typer.Exit(128 + stopped_by if stopped_by else int(results.had_problem))
