"""Undoes the escapes, colours and typography that terminals, JSON, YAML, HTML and Markdown add to a message."""

import html
import re

# Every kind of vertical border becomes this one.
BOX_BORDER = "\N{BOX DRAWINGS LIGHT VERTICAL}"

# They are applied in this order.
_REPLACEMENTS = (
    ("\r\n", "\n"),
    ("\r", "\n"),
    # A quote in JSON that is itself in JSON, and in plain JSON.
    ('\\\\\\"', '"'),
    ('\\"', '"'),
    # Bold text in Markdown.
    ("**", ""),
    # YAML doubles an apostrophe inside single quotes: didn't, Pod's, PersistentVolume's.
    ("n''t", "n't"),
    ("d''s", "d's"),
    ("e''s", "e's"),
    ("\N{BOX DRAWINGS HEAVY VERTICAL}", BOX_BORDER),
    ("\N{BOX DRAWINGS DOUBLE VERTICAL}", BOX_BORDER),
    ("\N{NO-BREAK SPACE}", " "),
    ("\N{ZERO WIDTH SPACE}", ""),
    ("\N{ZERO WIDTH NO-BREAK SPACE}", ""),
    ("\N{LEFT SINGLE QUOTATION MARK}", "'"),
    ("\N{RIGHT SINGLE QUOTATION MARK}", "'"),
    ("\N{LEFT DOUBLE QUOTATION MARK}", '"'),
    ("\N{RIGHT DOUBLE QUOTATION MARK}", '"'),
)
_TERMINAL_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,32}[A-Za-z]")
_HTML_ENTITY = re.compile(r"&(?:quot|apos|amp|lt|gt|nbsp|#[0-9]{2,4}|#x[0-9a-fA-F]{2,4});")
_BACKSLASH_ESCAPE = re.compile(
    r"""
    \\ \\{0,3}                             # Each layer of JSON doubles the backslashes.
    (?:
        u (?P<code_point>00[0-9a-fA-F]{2})
      | (?P<character>[nrt'"/()\[\]_])     # JSON's escapes, and Markdown's.
      | \n [ ]*+ (?: \\ (?=[ ]) )?         # The fold of a double-quoted YAML string.
    )
    """,
    re.VERBOSE,
)
_CONTROL_CHARACTERS = {"n": "\n", "r": "", "t": "\t"}


def unescape(text: str) -> str:
    """Undoes every format's escapes at once, since a paste does not say which formats it has passed through."""
    text = _TERMINAL_COLOUR.sub("", text)
    text = _HTML_ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    for written, plain in _REPLACEMENTS:
        text = text.replace(written, plain)
    return _BACKSLASH_ESCAPE.sub(_decode_escape, text)


def _decode_escape(escape: re.Match[str]) -> str:
    if escape["code_point"]:
        return chr(int(escape["code_point"], 16))
    character = escape["character"] or ""
    return _CONTROL_CHARACTERS.get(character, character)
