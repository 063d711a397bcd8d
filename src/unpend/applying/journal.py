"""Keeps track of which writes have been made and how to undo them, and saves the copies that undoing needs."""

import os
import signal
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from typing import Literal

from unpend.applying import console
from unpend.applying.change_detection import ObjectChangedError
from unpend.errors import InputError
from unpend.sources.api.client import ApiStatusError

# File systems allow 255 bytes, and a number goes in front.
_LONGEST_BACKUP_NAME = 200


@dataclass
class JournalEntry:
    """One write to the cluster or to a file."""

    description: str
    # A write is `unknown` from the moment it is sent until the answer has come.
    state: Literal["not done", "unknown", "done", "not needed"] = "not done"
    undo_commands: list[str] = field(default_factory=list)
    # What the user should know before undoing it.
    undo_warning: str = ""

    @contextmanager
    def track_attempt(self) -> Iterator[None]:
        """Sets the state by how the block ends. After a server error or a lost connection, it stays `unknown`."""
        self.state = "unknown"
        try:
            yield
        except ApiStatusError as error:
            if error.status < HTTPStatus.INTERNAL_SERVER_ERROR:
                self.state = "not done"
            raise
        except OSError:
            # A file is replaced in one move, so it is as it was.
            self.state = "not done"
            raise
        self.mark_done()

    @property
    def is_outstanding(self) -> bool:
        return self.state in ("not done", "unknown")

    def mark_done(self) -> None:
        self.state = "done"
        console.print_lines(f"Done: {self.description}")

    def skip(self, reason: str) -> None:
        self.state = "not needed"
        console.print_lines(f"Not needed: {self.description}, {reason}")


class Journal:
    """All the writes of one fix, in order. They are entered before the first is made."""

    def __init__(self) -> None:
        self._entries: list[JournalEntry] = []

    def add_entry(self, description: str) -> JournalEntry:
        entry = JournalEntry(description)
        self._entries.append(entry)
        return entry

    @property
    def attempted_writes(self) -> list[JournalEntry]:
        """The writes that have taken effect, or may have."""
        return [entry for entry in self._entries if entry.state in ("done", "unknown")]

    def save_backup(self, entry: JournalEntry, name: str, content: bytes) -> str:
        """Writes a file that only the user can read, waits until it is on disk, and returns its path."""
        number = self._entries.index(entry) + 1
        file_name = name.replace("/", "_")[-_LONGEST_BACKUP_NAME:]
        try:
            path = self._backup_folder / f"{number}-{file_name}"
            with open(path, "wb", opener=_open_privately) as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        except (OSError, RuntimeError) as error:  # RuntimeError: there is no home folder
            raise InputError(f"cannot save a copy first: {error}; XDG_STATE_HOME chooses the folder") from None
        return str(path)

    @cached_property
    def _backup_folder(self) -> Path:
        state_home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
        parent = state_home.absolute() / "unpend"
        parent.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix=f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-", dir=parent))

    @contextmanager
    def report_on_exit(self, list_remaining_commands: Callable[[], Sequence[str]] = tuple) -> Iterator[None]:
        """Tells the user what the block changed and how to undo it, also after an error, Ctrl-C or SIGTERM.

        If it was stopped halfway, the user also gets the commands that finish the fix.
        """
        earlier_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            yield
        except BaseException as error:
            self._print_progress()
            # The rest of the fix may be wrong for an object that someone else has changed.
            if self.attempted_writes and not isinstance(error, ObjectChangedError):
                _print_way_forward(list_remaining_commands)
            raise
        finally:
            self._print_undo()
            signal.signal(signal.SIGTERM, earlier_handler)

    def _print_progress(self) -> None:
        if not self.attempted_writes:
            console.print_lines("", "Nothing was changed.")
            return
        console.print_lines("", "Stopped. This is how far the fix got:")
        console.print_indented(f"{entry.state + ':':12}{entry.description}" for entry in self._entries)

    def _print_undo(self) -> None:
        latest_first = self.attempted_writes[::-1]
        if warnings := [entry.undo_warning for entry in latest_first if entry.undo_warning]:
            console.print_lines("", *dict.fromkeys(warnings))
        if commands := [command for entry in latest_first for command in entry.undo_commands]:
            console.print_lines("", "To undo:")
            console.print_indented(commands)


def _print_way_forward(list_remaining_commands: Callable[[], Sequence[str]]) -> None:
    try:
        commands = list_remaining_commands()
    except InputError as error:
        console.print_lines("", f"There are no commands to finish the fix: {error}.")
        return
    if commands:
        console.print_lines("", "To finish the fix:")
        console.print_indented([" && ".join(commands)])


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
