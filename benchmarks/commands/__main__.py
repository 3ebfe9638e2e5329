"""Wall-clock seconds of each feature, printed as a table.

Kafka is timed when MILLSIGHT_TEST_KAFKA names a broker.
"""

import argparse
import os
import subprocess
import time
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import httpx
from benchmarks.commands.inputs import CROPS, ENDS, PHOTOS, ROWS, SCALES, draw_inputs
from tests.support.commands import COMMAND
from tests.support.replica import Replica, wait_until

from millsight import api

ONE_PHOTO = f"a photo of {ENDS} ends"


def report(inputs: Path, title: str, job: Callable[[Path], object], scales=SCALES) -> None:
    """A first round at the usual size compiles what is needed, and is not timed."""
    job(inputs / "1")
    cells = []
    for scale in scales:
        started = time.perf_counter()
        job(inputs / str(scale))
        cells.append(f"{time.perf_counter() - started:.2f}")
    print(f"| {title} | {' | '.join(cells)} |{' |' * (len(SCALES) - len(scales))}", flush=True)


def run_command(arguments: str, folder: Path) -> None:
    with TemporaryDirectory() as data_dir:
        fresh = {
            "MILLSIGHT_DATA_DIR": data_dir,
            "MILLSIGHT_STREAMS__TOPIC_PREFIX": f"benchmark-{uuid.uuid4().hex}.",
        }
        command = [COMMAND, *arguments.split()]
        subprocess.run(command, cwd=folder, env=os.environ | fresh, capture_output=True, check=True)


def time_command_line(inputs: Path) -> None:
    def time_it(title: str, arguments: str, scales=SCALES) -> None:
        report(inputs, title, partial(run_command, arguments), scales)

    model = "--model ../species.model --json"
    run = "run photos --kind truck --once --json"
    time_it("`--help`", "--help", [1])
    time_it("`volume`, one log", "volume --rule jas --top 25cm --length 4m", [1])
    time_it(f"`volume`, a sheet of {ROWS:,} rows", "volume tally.csv --rule jas --json")
    time_it(f"`inspect`, {ONE_PHOTO}", "inspect stack.jpg")
    time_it("The same with `--fast`", "inspect stack.jpg --fast")
    time_it(f"`inspect`, {PHOTOS} photos", "inspect photos --json")
    time_it(f"`identify`, {CROPS} crops", f"identify loads {model}")
    time_it(f"`audit`, {CROPS} crops", f"audit audited.csv loads {model}")
    time_it(f"`run --once`, {PHOTOS} trucks", run)
    declared = "run first --kind truck --once --fast --manifests"
    time_it(f"`run --once`, {ROWS:,} manifests", f"{declared} manifests.csv")
    time_it("The same, all with one document number", f"{declared} one-document.csv")
    if broker := os.environ.get("MILLSIGHT_TEST_KAFKA"):
        time_it(f"`run --once`, {PHOTOS} trucks, on Kafka", f"{run} --kafka {broker}")


def time_python(inputs: Path) -> None:
    def measure(folder: Path) -> None:
        api.measure(folder / "stack.jpg", mm_per_px=2)

    def identify(folder: Path) -> None:
        for crop in folder.glob("loads/*/*.jpg"):
            api.identify(model, crop)

    cv2.setNumThreads(1)
    model = api.SpeciesModel.load(inputs / "species.model")
    report(inputs, f"Python `measure`, {ONE_PHOTO}", measure)
    report(inputs, f"Python `identify`, {CROPS} crops", identify)


def time_http(inputs: Path, http: httpx.Client) -> None:
    def upload_photo(folder: Path) -> None:
        files, load = {"photo": (folder / "stack.jpg").read_bytes()}, {"load_id": uuid.uuid4().hex}
        sent = http.post("/api/photos", files=files, data=load).raise_for_status().json()
        while http.get("/api/photos", params=sent).json()["state"] in ("waiting", "adding_up"):
            time.sleep(0.02)

    def upload_manifests(folder: Path) -> None:
        files = {"file": ("manifests.csv", (folder / "manifests.csv").read_bytes())}
        http.post("/api/manifests", files=files).raise_for_status()

    report(inputs, f"HTTP upload, {ONE_PHOTO}, until its load is stored", upload_photo)
    report(inputs, f"HTTP upload, {ROWS:,} manifests, until they are accepted", upload_manifests)


def time_watched_folder(inputs: Path, scratch: Path) -> None:
    """Among pictures that have been sent. They are small, since only their number matters."""
    small = cv2.imencode(".jpg", cv2.resize(cv2.imread(inputs / "1/first/0.jpg"), (32, 24)))[1]
    folder, waits_s = scratch / "watched", []
    folder.mkdir()
    server = Replica(scratch / "watching.log", "run", folder, "--data-dir", "watching")

    def add(count: int) -> float:
        before, started = len(list(folder.iterdir())), time.perf_counter()
        for number in range(before, before + count):
            (folder / f"{number}.jpg").write_bytes(small.tobytes())
        wait_until(lambda: server.metric("millsight_frames_total") >= before + count, "the frames")
        return time.perf_counter() - started

    try:
        for count in (ROWS, 9 * ROWS):
            add(count)
            waits_s.append(max(add(1) for _ in range(10)))
    finally:
        server.end()
    cells = " | ".join(f"{wait_s:.2f}" for wait_s in waits_s)
    print(f"| A new picture in a watched folder of {ROWS:,}, worst of ten | {cells} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=Path, help="a folder that keeps the drawn inputs")
    with TemporaryDirectory() as scratch:
        inputs = (parser.parse_args().inputs or Path(scratch)).resolve()
        if not (inputs / "species.model").exists():
            draw_inputs(inputs)
        print("| Seconds | Usual | Ten times that |\n|---|---|---|", flush=True)
        time_command_line(inputs)
        time_python(inputs)
        server = Replica(Path(scratch, "server.log"), "run")
        try:
            wait_until(server.is_healthy, "millsight to start")
            with httpx.Client(base_url=server.url, timeout=300, trust_env=False) as http:
                time_http(inputs, http)
        finally:
            server.end()
        time_watched_folder(inputs, Path(scratch))


if __name__ == "__main__":
    main()
