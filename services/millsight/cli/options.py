"""Options that several commands share."""

import os
from pathlib import Path
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Threads = Annotated[
    int | None, typer.Option(min=1, help="Most computing threads. [default: every core]")
]
Config = Annotated[Path | None, typer.Option(help="The TOML settings file.", metavar="FILE")]
SpeciesModelFile = Annotated[
    Path | None, typer.Option(help="A model from `train species`.", metavar="FILE")
]
Paths = Annotated[
    list[Path], typer.Argument(help="Pictures, or folders of them.", metavar="PATH...")
]


def claim_threads(wanted: int | None) -> int:
    """Return how many workers to run, and stop the libraries from adding threads of their own.

    Call it before importing numpy, which sizes its pool when it loads.
    """
    for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{pool}_NUM_THREADS"] = "1"
    import cv2

    cv2.setNumThreads(1)
    return wanted or cv2.getNumberOfCPUs()
