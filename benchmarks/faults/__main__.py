"""python -m benchmarks.faults [FRAMES [FAULTS]]"""

import asyncio
import os
import sys
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.cluster.broker import TOOL_VARIABLE, OwnBroker
from benchmarks.faults.injections import EVERY_FAULT
from benchmarks.faults.trial import run_trial


def main(frames: int = 1500, fault_count: int = len(EVERY_FAULT)) -> None:
    faults = list(islice(cycle(EVERY_FAULT), fault_count))
    with (
        TemporaryDirectory() as name,
        OwnBroker(os.environ[TOOL_VARIABLE], Path(name, "broker")) as broker,
    ):
        expected, actual = asyncio.run(run_trial(Path(name), broker, frames, faults))
    print(f"{len(faults)} faults: {dict(Counter(fault.__name__ for fault, _ in faults))}")
    for kind in expected:
        differing = {
            key
            for key in expected[kind] | actual[kind]
            if expected[kind].get(key) != actual[kind].get(key)
        }
        counts = f"{len(expected[kind]):7} expected{len(actual[kind]):7} found"
        print(f"{kind:14}{counts}{len(differing):7} differ")
        for key in list(differing)[:2]:
            print(f"  {expected[kind].get(key)}\n  {actual[kind].get(key)}")
    sys.exit(expected != actual)


main(*map(int, sys.argv[1:]))
