"""Runs programs, in the background or to their end, and waits for what they do."""

import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

TIMEOUT_SECONDS = 120


class ProgramExitedError(Exception):
    """A background program has ended, though it should still run."""


class Process:
    """A background program whose output goes to a log file. A `with` block stops it at its end."""

    def __init__(self, command: list, log: Path):
        self.name = Path(command[0]).name
        self.log = log
        with log.open("wb") as output:
            self._child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_) -> None:
        self.stop()

    def check_running(self) -> None:
        if self._child.poll() is not None:
            tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-15:])
            raise ProgramExitedError(f"{self.name} exited with status {self._child.returncode}:\n{tail}")

    def stop(self) -> None:
        # All state is thrown away, and a graceful API server would wait a minute for its watches.
        self._child.kill()
        self._child.wait()


def run_command(*command: str | Path, stdin: str = "", **options) -> subprocess.CompletedProcess:
    """Runs a command to its end and keeps its output as text. A failure does not raise."""
    return subprocess.run(
        command, input=stdin, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False, **options
    )


def find_free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


def wait_for(what: str, probe: Callable, timeout: float = TIMEOUT_SECONDS):
    """Calls `probe` until it gives a true result, and returns that. `what` names it in the error."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return result
