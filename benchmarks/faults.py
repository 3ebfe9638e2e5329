"""The fault trial of the tests, at length. Exits with 1 if the faults changed a result.

python -m benchmarks.faults [FRAMES [FAULTS]]
"""

import asyncio
import shutil
import sys
from pathlib import Path
from tempfile import mkdtemp

from tests.support.broker import OwnBroker

from millsight.cli.options import claim_threads


def main(frames: int = 1500, fault_count: int = 20) -> None:
    # Before numpy loads: its idle threads would spin, and starve the stages.
    claim_threads(1)
    from tests.faults.trial import differences, run_trial

    from millsight.telemetry.logs import set_up_logging

    set_up_logging("error")
    folder = Path(mkdtemp(prefix="millsight-faults-"))
    print(f"The replicas' logs are in {folder}, and stay there if the trial fails.")
    with OwnBroker(folder / "broker") as broker:
        expected, actual = asyncio.run(run_trial(folder, broker, frames, fault_count))
    for kind in expected:
        print(f"{kind:14}{len(expected[kind]):7} expected{len(actual[kind]):7} found")
    if found := differences(expected, actual):
        sys.exit("\n".join([f"{len(found)} differences", *found[:10]]))
    shutil.rmtree(folder)


main(*map(int, sys.argv[1:]))
