"""Advice for a person, as data: a sentence, what it is about, and perhaps a command to run."""

import json
import shlex
from enum import Enum, auto
from typing import NamedTuple


class Command(NamedTuple):
    """A command line. Its text is safe to paste into a shell, whatever the words hold."""

    words: tuple[str, ...]

    def __str__(self) -> str:
        return shlex.join(self.words)


def to_compact_json(value: object) -> str:
    """Writes a patch or a value as one word of a command."""
    return json.dumps(value, separators=(",", ":"))


class NoteKind(Enum):
    """What a note is about, for code that must pick some notes out. No code reads a note's text."""

    GENERAL = auto()
    # Whether an autoscaler will add a node that takes the pod.
    AUTOSCALER = auto()
    # What to repair, from the search for root causes. Where no fix is found, it takes the place of the reason why not.
    REPAIR = auto()
    # A fix deletes an object and creates it again, since the field that it changes is immutable.
    RECREATION = auto()
    # When a running operator takes up a fix: at its next run, or after a restart.
    OPERATOR_TIMING = auto()
    # A remedy that the search for fixes tries too. It is left out if the finding gets a checked fix.
    UNCHECKED_FIX = auto()
    # The same, for a remedy that is left out if the finding gets a suggestion.
    UNCHECKED_SUGGESTION = auto()


class Note(NamedTuple):
    """One piece of advice. If it has a command, the text ends in a colon and leads up to it."""

    text: str
    command: Command | None = None
    kind: NoteKind = NoteKind.GENERAL

    def __str__(self) -> str:
        return f"{self.text} {self.command}" if self.command else self.text
