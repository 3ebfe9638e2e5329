"""Wall-clock time of each feature through the interfaces that users call, small and large.

python -m benchmarks.commands

All inputs are simulated. Kafka is timed when MILLSIGHT_TEST_KAFKA names a broker.
"""

import os
import statistics
import subprocess
import sys
import time
import uuid
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2

from millsight import api
from millsight.cli.console import print_table
from millsight.simulator.mill import training_crops
from millsight.simulator.species import SPECIES
from millsight.simulator.stacks import draw_stack
from millsight.species.training import train_species
from millsight.vision.crops import save_crop

COMMAND = Path(sys.executable).with_name("millsight")
SIZES = (20, 200)


def seconds(job, rounds=3):
    """The median, after one round that fills the caches."""
    times = []
    for _ in range(rounds + 1):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def make_inputs(folder):
    crops = training_crops(40)
    train_species(crops).save(folder / "species.model")
    cv2.imwrite(str(folder / "stack.jpg"), draw_stack(0, 80, (30, 70)).picture)
    cv2.imwrite(str(folder / "large.jpg"), draw_stack(1, 1200, (50, 130)).picture)
    for size in SIZES:
        (folder / f"stacks-{size}").mkdir()
        for seed in range(size):
            picture = draw_stack(seed, 40, (40, 90)).picture
            cv2.imwrite(str(folder / f"stacks-{size}/{seed}.jpg"), picture)
        for log in range(size * 10):
            crop = crops[SPECIES[0]][log % 40]
            save_crop(crop, folder / f"loads-{size}/L{log // 20}", str(log))
        rows = "".join(f"L{load},{SPECIES[0]}\n" for load in range(size // 2))
        (folder / f"manifests-{size}.csv").write_text(f"load_id,species\n{rows}")
        (folder / f"tally-{size}.csv").write_text("top_cm,length_m\n" + "25.5,4.2\n" * size * 50)


def cases():
    yield "--help", "--help"
    yield "volume, one log", "volume --rule jas --top 25cm --length 4m"
    yield "inspect, one photo of 80 ends", "inspect stack.jpg"
    yield "inspect, 12 megapixels and 1,200 ends", "inspect large.jpg --json"
    for size in SIZES:
        yield f"volume, {size * 50:,} rows", f"volume tally-{size}.csv --rule jas --json"
        yield f"inspect, {size} photos", f"inspect stacks-{size} --json"
        model = "--model species.model --json"
        yield f"identify, {size * 10:,} crops", f"identify loads-{size} {model}"
        yield f"audit, {size * 10:,} crops", f"audit manifests-{size}.csv loads-{size} {model}"
        run = f"run stacks-{size} --kind truck --once --json"
        yield f"run, {size} trucks, embedded", run
        if broker := os.environ.get("MILLSIGHT_TEST_KAFKA"):
            yield f"run, {size} trucks, Kafka", f"{run} --kafka {broker}"


def run_command(arguments, folder):
    name = uuid.uuid4().hex
    fresh = {"MILLSIGHT_DATA_DIR": name, "MILLSIGHT_STREAMS__TOPIC_PREFIX": f"benchmark-{name}."}
    command = [COMMAND, *arguments.split()]
    subprocess.run(command, cwd=folder, env=os.environ | fresh, capture_output=True, check=True)


def main():
    with TemporaryDirectory() as name:
        folder = Path(name)
        make_inputs(folder)
        rows = [
            (title, seconds(lambda a=arguments: run_command(a, folder), 1 if "run" in title else 3))
            for title, arguments in cases()
        ]
        for title, file in (("80 ends", "stack.jpg"), ("1,200 ends", "large.jpg")):
            took = seconds(lambda file=file: api.measure(folder / file, mm_per_px=2))
            rows.append((f"Python measure, {title}", took))
    print_table(("Job", "Seconds"), [(title, f"{took:.3f}") for title, took in rows])


if __name__ == "__main__":
    main()
