"""How an edit of a user's file is shown."""

import difflib
import re

from unpend.fixes.proposal import FileEdit
from unpend.sources.formats.content import make_printable

_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def format_unified_diff(edit: FileEdit) -> str:
    """Has no context lines, which may hold secrets."""
    before, after = (_LINE.findall(text.decode(errors="replace")) for text in (edit.before, edit.after))
    name = make_printable(edit.path)
    lines = difflib.unified_diff(before, after, name, name, n=0)
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
