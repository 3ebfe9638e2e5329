"""Options of the commands that work on the stream."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from millsight.config.settings import Settings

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
    from millsight.config.loading import load_settings

    return load_settings(config, {"streams": {"kafka": kafka}, **top_level})
