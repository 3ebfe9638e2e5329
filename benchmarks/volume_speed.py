"""Processor time and state size of measuring, the volume stage and the volume command.

python -m benchmarks.volume_speed
"""

import resource
import subprocess
import tempfile
import time
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from timeit import repeat

import cv2
import numpy as np
from tests.support.commands import COMMAND

from millsight.config.settings import Settings
from millsight.events.base import Topic, derive_id
from millsight.events.frames import Ellipse
from millsight.events.logs import FaceEnd, Log
from millsight.simulator.ends import SPECIES
from millsight.simulator.stacks import draw_stack
from millsight.streams.messages import Received
from millsight.streams.state import State
from millsight.vision.calibration import describe_ends, find_plane
from millsight.vision.calibration.markers import DICTIONARY
from millsight.volume.stage import VolumeStage

NOON = datetime(2026, 6, 1, 12, tzinfo=UTC)


def processor_s():
    commands = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + commands.ru_utime + commands.ru_stime


def best_ms(work, times=7):
    return 1000 * min(repeat(work, timer=processor_s, number=1, repeat=times))


def time_measuring():
    scene = draw_stack(0, 100, marker_px=60).tilted(25)
    for size in ((1920, 1080), (4000, 3000)):
        zoom = size[1] / scene.picture.shape[0]
        picture = cv2.warpAffine(scene.picture, zoom * np.eye(2, 3), size)
        ours = best_ms(partial(find_plane, picture, None, None, 150))
        plain = best_ms(partial(cv2.aruco.ArucoDetector(DICTIONARY).detectMarkers, picture))
        print(f"plane from markers at {size}: {ours:.0f} ms; OpenCV's search alone {plain:.0f} ms")
    plane = find_plane(scene.picture, None, None, 150)
    for count in (5, 1000):
        ends = scene.log_ends().select(np.arange(count) % 100)
        print(f"describing {count} ends: {best_ms(partial(describe_ends, ends, plane), 30):.2f} ms")


def time_stage(log_count):
    where = {"camera_id": "belt", "kind": "conveyor", "load_id": "1", "face_id": "1"}
    first = Log(
        **where,
        id="1",
        seen_at=NOON,
        read_at=NOON,
        frame_id="1",
        frame_count=9,
        score=1,
        ellipse=Ellipse(x=0, y=0, major=90, minor=90, angle_deg=0),
        diameter_px=90,
        under_bark=True,
    )
    stage = VolumeStage(Settings(cameras={"belt": {"log_length_m": 4}}))
    sent = Received(Topic.LOGS, "1", b"", partition=0, offset=0, written_at=NOON)
    sizes_mm = np.random.default_rng(0).uniform(120, 520, log_count).tolist()
    state, applying_s = State(), 0.0
    for number, size_mm in enumerate(sizes_mm, 1):
        # With the ids and the rounding that the tracker gives.
        varying = {
            "id": derive_id("1", number),
            "number": number,
            "diameter_px": round(size_mm / 4, 2),
            "diameter_mm": round(size_mm, 1),
            "least_diameter_mm": round(0.97 * size_mm, 1),
            "greatest_diameter_mm": round(size_mm / 0.97, 1),
            "species": SPECIES[number % 4],
            "species_confidence": round(size_mm % 1, 4),
        }
        log = first.model_copy(update=varying)
        started = time.process_time()
        stage.apply((log, sent), state)
        applying_s += time.process_time() - started
    saved_kb = sum(map(len, state.take_changes().values())) / 1000
    times = {"started_at": NOON, "ended_at": NOON}
    end = FaceEnd(**where, **times, id="2", log_count=log_count, ends_load=True, closed_by="quiet")
    print(
        f"a load of {log_count} logs: {1e6 * applying_s / log_count:.0f} us a log, state "
        f"{saved_kb:.0f} kB, totals {best_ms(partial(stage.apply, (end, sent), state), 1):.0f} ms"
    )


def time_command():
    def run(*options):
        command = [COMMAND, "volume", "--rule", "jas", *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    print(f"volume of one log: {best_ms(partial(run, '--top', '25cm', '--length', '4m')):.0f} ms")
    with tempfile.TemporaryDirectory() as folder:
        sheet = Path(folder, "tally.csv")
        rows = (f"{row};{15 + row % 40},{row % 10};4,{row % 7}\n" for row in range(100_000))
        sheet.write_text("log;top (cm);length (m)\n" + "".join(rows))
        print(f"a sheet of 100,000 rows: {best_ms(partial(run, sheet, '--json'), 1):.0f} ms")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    time_measuring()
    time_stage(200)
    time_stage(100_000)
    time_command()
