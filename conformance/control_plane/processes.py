"""Background programs with a log file, and waiting for them."""

import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

PATIENCE_SECONDS = 120


class ProgramExitedError(Exception):
    pass


class Process:
    def __init__(self, command: list, log: Path):
        self.name = Path(command[0]).name
        self.log = log
        with log.open("wb") as output:
            self._child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)

    def check_running(self) -> None:
        if self._child.poll() is not None:
            tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-15:])
            raise ProgramExitedError(f"{self.name} exited with status {self._child.returncode}:\n{tail}")

    def stop(self) -> None:
        # All state is thrown away, and a graceful API server would wait a minute for its watches.
        self._child.kill()
        self._child.wait()


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [held.getsockname()[1] for held in sockets]


def wait_for(what: str, probe: Callable, timeout: float = PATIENCE_SECONDS):
    """The first true result of `probe`."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return result
