"""A broker of one's own, which may be killed."""

import os
import random
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

SCRIPT = Path(__file__).with_name("kafka-broker")


def can_start_broker() -> bool:
    """Tests never download it unasked: it is over a gigabyte."""
    return os.name == "posix" and subprocess.run([SCRIPT, "installed"], check=False).returncode == 0


def free_ports(count: int = 1) -> int:
    """The first of so many free ports in a row, below those that connections are given."""
    # Each worker has a range of its own, since a port is taken some time after it is found.
    least = 21000 + 2500 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 4)
    for first in range(random.randrange(least, least + 2000, 10), least + 2500, 10):
        with suppress(OSError), ExitStack() as stack:
            for port in range(first, first + count):
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
            return first
    raise OSError("no free ports")


class OwnBroker:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.port = free_ports(4)
        self.address = f"127.0.0.1:{self.port}"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._call("stop")

    @property
    def pid(self) -> int:
        return int((self.folder / "kafka.pid").read_text())

    def start(self) -> None:
        """A busy machine may need longer than the script waits, and starting twice is safe."""
        for _ in range(120):
            with suppress(subprocess.CalledProcessError, ConnectionRefusedError):
                self._call("start", str(self.port))
                socket.create_connection(("127.0.0.1", self.port)).close()
                return
            time.sleep(1)
        raise TimeoutError(f"the broker did not start: see {self.folder}")

    def kill(self) -> None:
        self._call("kill")

    def _call(self, action: str, *more: str) -> None:
        command = [SCRIPT, action, str(self.folder), *more]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
