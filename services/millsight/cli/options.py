"""Options that several commands share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from millsight.config.settings import Settings

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Threads = Annotated[
    int | None, typer.Option(min=1, help="Most computing threads. [default: every core]")
]
Fast = Annotated[
    bool, typer.Option("--fast", help="Leave out the second look at stacks, and its doubts.")
]
Config = Annotated[Path | None, typer.Option(help="The TOML settings file.", metavar="FILE")]
SpeciesModelFile = Annotated[
    Path | None, typer.Option(help="A model from `train species`.", metavar="FILE")
]
Paths = Annotated[
    list[Path], typer.Argument(help="Pictures, or folders of them.", metavar="PATH...")
]
Kafka = Annotated[str | None, typer.Option(help="The Kafka brokers.", metavar="HOST:PORT")]
DataDir = Annotated[
    Path | None,
    typer.Option(
        help="Holds the history and the embedded log. [default: millsight-data]", metavar="DIR"
    ),
]
Port = Annotated[
    int | None,
    typer.Option(
        min=0,
        max=65535,
        metavar="N",
        help="Serve /metrics, /healthz and any pages; 0 takes a free port.",
    ),
]
Host = Annotated[str, typer.Option(help="The address that --port listens on.", metavar="ADDRESS")]
SaveCrops = Annotated[
    Path | None,
    typer.Option(help="Save every log's crops here, for `train species`.", metavar="DIR"),
]


def settings_from(config: Path | None, kafka: str | None, **top_level: Any) -> "Settings":
    from millsight.config.loading import file_in_force, load_settings

    given = {"streams": {"kafka": kafka}, **top_level}
    return load_settings(file_in_force(config, given), given)


def claim_threads(wanted: int | None) -> int:
    """Return how many workers to run, and stop the libraries from adding threads of their own.

    Call it before importing numpy, which sizes its pool when it loads.
    """
    for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{pool}_NUM_THREADS"] = "1"
    import cv2

    cv2.setNumThreads(1)
    return wanted or cv2.getNumberOfCPUs()
