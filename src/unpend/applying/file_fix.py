"""Applies a fix to the user's files."""

import os
import shlex
from pathlib import Path

from unpend.applying import console
from unpend.applying.journal import Journal, Write
from unpend.delivery.diffs import unified
from unpend.diagnosis.words import listing
from unpend.errors import InputError
from unpend.files import replacing
from unpend.fixes.proposals import FileEdit, Proposal


def apply(proposal: Proposal, *, yes: bool) -> int:
    edits = proposal.edits
    console.introduce(proposal.fix, "".join(map(unified, edits)).splitlines())
    if not console.agreed(f"Edit {listing(edit.path for edit in edits)}?", yes=yes):
        return 1
    journal = Journal()
    writes = [journal.plan(f"edit {edit.path}") for edit in edits]
    with journal.accounting():
        try:
            for edit in edits:
                _check(edit)
            for edit, write in zip(edits, writes, strict=True):
                _make(edit, write, journal)
        except OSError as error:
            raise InputError(f"cannot edit {edit.path}: {error.strerror}") from None
        commands = proposal.fix.delivery.commands
        console.say("", "The cluster has not been changed." + (" To change it, run:" if commands else ""))
        console.block(commands)
    return 0


def _check(edit: FileEdit) -> None:
    path = Path(edit.path)
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise InputError(f"cannot edit {edit.path}: it is read-only, or not a regular file")
    if (path.read_bytes() if path.exists() else b"") != edit.before:
        raise InputError(f"{edit.path} has changed since it was read; run the command again")


def _make(edit: FileEdit, write: Write, journal: Journal) -> None:
    real = Path(edit.path).resolve()
    if real.exists():
        write.undo = [shlex.join(["cp", journal.save(write, real.name, edit.before), str(real)])]
    else:
        write.undo = [shlex.join(["rm", str(real)])]
    with write.under_way():
        _replace(real, edit.after)


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(content)
