"""Shows an edit of a user's file as a diff."""

import difflib
import re

from unpend.fixes.proposal import FileEdit
from unpend.sources.formats.content import make_printable

_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def format_unified_diff(edit: FileEdit) -> str:
    """Returns a diff without context lines, as those may hold secrets."""
    old_lines = _LINE.findall(edit.before.decode(errors="replace"))
    new_lines = _LINE.findall(edit.after.decode(errors="replace"))
    name = make_printable(edit.path)
    lines = difflib.unified_diff(old_lines, new_lines, name, name, n=0)
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
