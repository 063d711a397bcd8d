"""What has been written and what has not, and how to take it back."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from typing import Literal

from unpend.applying import console
from unpend.errors import InputError
from unpend.sources.api.client import ApiStatusError


@dataclass
class JournalEntry:
    description: str
    # `unknown` from the moment it is sent until the answer has come.
    state: Literal["not done", "unknown", "done", "not needed"] = "not done"
    undo_commands: list[str] = field(default_factory=list)
    # What to know before undoing it.
    undo_warning: str = ""

    @contextmanager
    def track_attempt(self) -> Iterator[None]:
        self.state = "unknown"
        try:
            yield
        except ApiStatusError as error:
            if error.status < HTTPStatus.INTERNAL_SERVER_ERROR:
                self.state = "not done"
            raise
        except OSError:
            self.state = "not done"
            raise
        self.state = "done"
        console.print_lines(f"Done: {self.description}")

    def skip(self, reason: str) -> None:
        self.state = "not needed"
        console.print_lines(f"Not needed: {self.description}, {reason}")


class Journal:
    def __init__(self) -> None:
        self._writes: list[JournalEntry] = []

    def add_entry(self, what: str) -> JournalEntry:
        self._writes.append(JournalEntry(what))
        return self._writes[-1]

    @property
    def attempted_writes(self) -> list[JournalEntry]:
        return [write for write in self._writes if write.state in ("done", "unknown")]

    def save_backup(self, write: JournalEntry, name: str, content: bytes) -> str:
        """The path of a new file that only the user can read."""
        try:
            path = self._folder / f"{self._writes.index(write) + 1}-{name.replace('/', '_')[-200:]}"
            with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        except (OSError, RuntimeError) as error:
            raise InputError(f"cannot save a copy first: {error}; XDG_STATE_HOME chooses the folder") from None
        return str(path)

    @cached_property
    def _folder(self) -> Path:
        state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state").absolute() / "unpend"
        state.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix=f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-", dir=state))

    @contextmanager
    def report_on_exit(self) -> Iterator[None]:
        """However the block ends, the user learns what it changed."""
        try:
            yield
        except BaseException:
            if self.attempted_writes:
                console.print_lines("", "Stopped. This is how far the fix got:")
                console.print_indented(f"{write.state + ':':12}{write.description}" for write in self._writes)
            else:
                console.print_lines("", "Nothing was changed.")
            raise
        finally:
            self._show_undo()

    def _show_undo(self) -> None:
        made = self.attempted_writes[::-1]
        if caveats := [write.undo_warning for write in made if write.undo_warning]:
            console.print_lines("", *dict.fromkeys(caveats))
        if commands := [command for write in made for command in write.undo_commands]:
            console.print_lines("", "To undo:")
            console.print_indented(commands)
