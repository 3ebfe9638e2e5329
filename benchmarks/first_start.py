"""Seconds from the first `millsight demo`, with no kernel compiled, to what a newcomer sees."""

import os
import signal
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.replica import Replica, wait_until

MILESTONES = {
    "the pages answer": ("/api/cameras", lambda cameras: True),
    "a log is sorted": ("/api/sorting", lambda line: line["latest"]),
    "the first alert": ("/api/alerts", lambda alerts: alerts),
}


def main() -> None:
    def shows(path, is_reached) -> bool:
        answer = demo.get(path)
        return bool(answer and answer.is_success and is_reached(answer.json()))

    with TemporaryDirectory() as scratch:
        os.environ["NUMBA_CACHE_DIR"] = scratch
        started, demo = time.monotonic(), Replica(Path(scratch, "demo.log"), "demo")
        try:
            for name, milestone in MILESTONES.items():
                wait_until(lambda milestone=milestone: shows(*milestone), name)
                print(f"{name}: {time.monotonic() - started:.0f} s", flush=True)
        finally:
            demo.end(signal.SIGTERM)


if __name__ == "__main__":
    main()
