"""Applies a fix to the user's files."""

import os
import shlex
from pathlib import Path

from unpend.applying import console
from unpend.applying.journal import Journal, JournalEntry
from unpend.delivery.editing.diffs import format_unified_diff
from unpend.errors import InputError
from unpend.files import replace_atomically
from unpend.fixes.proposal import FileEdit, Proposal
from unpend.text.english import format_list


def apply_to_files(proposal: Proposal, *, yes: bool) -> int:
    edits = proposal.edits
    console.print_fix_preview(proposal.fix, "".join(map(format_unified_diff, edits)).splitlines())
    if not console.ask_to_confirm(f"Edit {format_list(edit.path for edit in edits)}?", yes=yes):
        return 1
    journal = Journal()
    writes = [journal.add_entry(f"edit {edit.path}") for edit in edits]
    with journal.report_on_exit():
        try:
            for edit in edits:
                _check(edit)
            for edit, write in zip(edits, writes, strict=True):
                _make(edit, write, journal)
        except OSError as error:
            raise InputError(f"cannot edit {edit.path}: {error.strerror}") from None
        commands = proposal.fix.delivery.commands
        console.print_lines("", "The cluster has not been changed." + (" To change it, run:" if commands else ""))
        console.print_indented(commands)
    return 0


def _check(edit: FileEdit) -> None:
    path = Path(edit.path)
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise InputError(f"cannot edit {edit.path}: it is read-only, or not a regular file")
    if (path.read_bytes() if path.exists() else b"") != edit.before:
        raise InputError(f"{edit.path} has changed since it was read; run the command again")


def _make(edit: FileEdit, write: JournalEntry, journal: Journal) -> None:
    real = Path(edit.path).resolve()
    if real.exists():
        write.undo_commands = [shlex.join(["cp", journal.save_backup(write, real.name, edit.before), str(real)])]
    else:
        write.undo_commands = [shlex.join(["rm", str(real)])]
    with write.track_attempt():
        _replace(real, edit.after)


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replace_atomically(path) as file:
        file.write(content)
