"""Capture-to-decision latency, with simulated cameras.

A 1080p conveyor camera streams 30 frames a second, and a gate camera sends a 12 megapixel picture
of 500 ends every 10 s.
"""

import argparse
import asyncio
import tempfile
from pathlib import Path

from benchmarks.sorting_latency.inputs import draw_inputs
from benchmarks.sorting_latency.trial import measure

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--decisions", type=int, default=1000)
parser.add_argument("--kafka", metavar="HOST:PORT", help="instead of the embedded log")
parser.add_argument("--rtsp", action="store_true", help="H.264 from the belt, instead of MJPEG")
parser.add_argument("--belts", type=int, default=1, help="with --rtsp: so many belt cameras")
parser.add_argument("--no-gate", action="store_true")
parser.add_argument("--no-species", action="store_true", help="sort by diameter alone")
parser.add_argument("--inputs", type=Path, help="a folder that keeps the drawn inputs")
options = parser.parse_args()
if options.belts > 1 and not options.rtsp:
    parser.error("--belts needs --rtsp")
with tempfile.TemporaryDirectory() as scratch:
    inputs = (options.inputs or Path(scratch)).resolve()
    inputs.mkdir(exist_ok=True)
    draw_inputs(inputs)
    asyncio.run(
        measure(
            inputs,
            options.decisions,
            options.kafka,
            rtsp=options.rtsp,
            belts=options.belts,
            with_gate=not options.no_gate,
            with_species=not options.no_species,
        )
    )
