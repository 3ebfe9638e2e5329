"""python -m benchmarks.faults [FRAMES [FAULTS]]

Exits with 1 if the faults changed a result, or if some kind of result never came.
"""

import asyncio
import os
import sys
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.broker import TOOL_VARIABLE, OwnBroker

from millsight.cli.options import claim_threads


def main(frames: int = 1500, fault_count: int = 20) -> None:
    # Before numpy loads: its idle threads would spin, and starve the stages.
    claim_threads(1)
    from benchmarks.faults.injections import EVERY_FAULT
    from benchmarks.faults.trial import run_trial

    faults = list(islice(cycle(EVERY_FAULT), fault_count))
    with (
        TemporaryDirectory() as name,
        OwnBroker(os.environ[TOOL_VARIABLE], Path(name, "broker")) as broker,
    ):
        expected, actual = asyncio.run(run_trial(Path(name), broker, frames, faults))
    print(f"{len(faults)} faults: {dict(Counter(fault.__name__ for fault, _ in faults))}")
    for kind in expected:
        compare(kind, expected[kind], actual[kind])
    sys.exit(expected != actual or not all(expected.values()))


def compare(kind: str, expected: dict, actual: dict) -> None:
    differing = [key for key in expected | actual if expected.get(key) != actual.get(key)]
    print(f"{kind:14}{len(expected):7} expected{len(actual):7} found{len(differing):7} differ")
    for key in differing[:2]:
        print(f"  {key}\n  {expected.get(key)}\n  {actual.get(key)}")


main(*map(int, sys.argv[1:]))
