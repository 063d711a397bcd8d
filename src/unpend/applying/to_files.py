"""Applies a fix to the user's files: shows the diff, asks, saves a copy of each file, and replaces it."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from unpend.applying import console
from unpend.applying.journal import Journal, JournalEntry
from unpend.delivery.editing.diffs import format_unified_diff
from unpend.errors import InputError
from unpend.files import replace_atomically
from unpend.fixes.proposal import FileEdit, Proposal
from unpend.text.english import format_list


def apply_to_files(proposal: Proposal, *, yes: bool) -> int:
    """Returns the exit code. Every file is checked before the first is written."""
    edits = proposal.edits
    diff = "".join(format_unified_diff(edit) for edit in edits)
    console.print_fix_preview(proposal, diff.splitlines())
    if not console.ask_to_confirm(f"Edit {format_list(edit.path for edit in edits)}?", yes=yes):
        return 1
    journal = Journal()
    entries = [journal.add_entry(f"edit {edit.path}") for edit in edits]
    with journal.report_on_exit():
        for edit in edits:
            with _explain_failure(edit):
                _require_editable(edit)
        for edit, entry in zip(edits, entries, strict=True):
            with _explain_failure(edit):
                _save_and_replace(edit, entry, journal)
        _print_deploy_commands(proposal.fix.delivery.commands)
        for heading, text in proposal.extra_blocks:
            console.print_lines(heading)
            console.print_indented(text.splitlines())
    return 0


@contextmanager
def _explain_failure(edit: FileEdit) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot edit {edit.path}: {error.strerror}") from None


def _require_editable(edit: FileEdit) -> None:
    """Checks that the file may be written, and still has the content that the edit was made for."""
    path = Path(edit.path)
    content = b""
    if path.exists():
        if not path.is_file() or not os.access(path, os.W_OK):
            raise InputError(f"cannot edit {edit.path}: it is read-only, or not a regular file")
        content = path.read_bytes()
    if content != edit.before:
        raise InputError(f"{edit.path} has changed since it was read; run the command again")


def _save_and_replace(edit: FileEdit, entry: JournalEntry, journal: Journal) -> None:
    # A symbolic link stays, and the file that it points to is replaced.
    path = Path(edit.path).resolve()
    if path.exists():
        backup_path = journal.save_backup(entry, path.name, edit.before)
        entry.undo_commands = [shlex.join(["cp", backup_path, str(path)])]
    else:
        entry.undo_commands = [shlex.join(["rm", str(path)])]
    with entry.track_attempt():
        path.parent.mkdir(parents=True, exist_ok=True)
        with replace_atomically(path) as file:
            file.write(edit.after)


def _print_deploy_commands(commands: Sequence[str]) -> None:
    if commands:
        console.print_lines("", "The cluster has not been changed. To change it, run:")
        console.print_commands(commands)
    else:
        console.print_lines("", "The cluster has not been changed.")
