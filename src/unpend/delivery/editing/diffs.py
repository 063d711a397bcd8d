"""Shows an edit of a user's file as a diff. Every diff that unpend prints comes from here."""

import difflib
import re
from collections.abc import Iterator

from unpend.delivery.editing.shared_lines import ChangedLines
from unpend.fixes.proposal import FileEdit
from unpend.sources.formats.content import make_printable

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_SHORTENED = "only the change is shown, as the rest of the line may be secret; --apply makes the edit"


def format_unified_diff(edit: FileEdit) -> str:
    """Returns a diff without context lines, as those may hold secrets.

    If a changed line may hold one too, its hunk shows only what changes, and `patch` cannot apply it.
    """
    old_lines = _LINE.findall(edit.before.decode(errors="replace"))
    new_lines = _LINE.findall(edit.after.decode(errors="replace"))
    name = make_printable(edit.path)
    lines = list(difflib.unified_diff(old_lines, new_lines, name, name, n=0))
    shown, body = lines[:2], lines[2:]
    changed = ChangedLines(_select_side(body, "-"), _select_side(body, "+"))
    for position_line, *hunk in _split_hunks(body):
        removed, added = _select_side(hunk, "-"), _select_side(hunk, "+")
        if not any(map(changed.may_hold_secret, (*removed, *added))):
            shown += [position_line, *hunk]
            continue
        removed, added = changed.shorten(removed, added)
        shown.append(f"{position_line.rstrip()} {_SHORTENED}\n")
        shown += [*(f"-{line}\n" for line in removed), *(f"+{line}\n" for line in added)]
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in shown)


def _select_side(lines: list[str], sign: str) -> list[str]:
    return [line[1:] for line in lines if line.startswith(sign)]


def _split_hunks(lines: list[str]) -> Iterator[list[str]]:
    starts = [position for position, line in enumerate(lines) if line.startswith("@@")]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        yield lines[start:end]
