"""A `millsight serve` process."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families
from tests.support.commands import COMMAND

_HTTP = httpx.Client(timeout=120, trust_env=False, headers={"Connection": "close"})


def wait_until(condition: Callable[[], object], what: str, timeout_s: float = 300) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_s:.0f} s for {what}")
        time.sleep(0.05)


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Replica:
    def __init__(self, log: Path, *arguments: object) -> None:
        self.log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [COMMAND, *map(str, arguments), "--port", "0"],
                stdout=output,
                stderr=output,
                cwd=log.parent,
            )

    @property
    def url(self) -> str | None:
        found = re.search(r"http://127\.0\.0\.1:\d+", self.log.read_text())
        return found[0] if found else None

    def get(self, path: str) -> httpx.Response | None:
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.process.args!r} ended:\n{self.log.read_text()}")
        try:
            return _HTTP.get(url + path) if (url := self.url) else None
        except httpx.TransportError:
            return None

    def is_healthy(self) -> bool:
        """Its stages work, whatever they say of the cameras."""
        answer = self.get("/healthz")
        health = answer.json() if answer else {"ready": False}
        return health["ready"] and not any(part.endswith(" stage") for part in health["problems"])

    def metric(self, name: str, **labels: str) -> float:
        answer = self.get("/metrics")
        return sum(
            sample.value
            for family in text_string_to_metric_families(answer.text if answer else "")
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def end(self, how: signal.Signals = signal.SIGKILL) -> int:
        self.process.send_signal(how)
        return self.process.wait(timeout=60)
