"""The main timings of docs/results.md: python -m benchmarks

Needs the `benchmarks` dependency group and MILLSIGHT_TEST_DATA; with MILLSIGHT_TEST_KAFKA, it also
times Kafka, and with mediamtx on the PATH, RTSP. Run it on an idle machine.
"""

import os
import shutil
import subprocess
import sys

runs = [
    ["detector_speed"],
    ["species_speed", "small", "large"],
    ["camera_cost"],
    ["sorting_latency"],
    ["dashboard", "--logs", "25000", "--decisions", "1000"],
    ["commands"],
    ["first_start"],
]
if broker := os.environ.get("MILLSIGHT_TEST_KAFKA"):
    runs.append(["sorting_latency", "--kafka", broker])
if shutil.which("mediamtx"):
    runs.append(["sorting_latency", "--rtsp"])
for name, *arguments in runs:
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)
