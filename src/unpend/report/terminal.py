"""Makes lines for a terminal. Text from a cluster passes through `escape_unprintable`, so that it stays text."""

import textwrap

import click


def escape_unprintable(text: str) -> str:
    """Writes control characters and direction marks as escapes, so that they are shown and never obeyed."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def wrap_text(text: str, width: int, indent: str = "", hanging: str | None = None) -> list[str]:
    """Escapes and wraps the text, and breaks no word. `hanging` is the indent of all lines but the first."""
    return textwrap.wrap(
        escape_unprintable(text),
        width,
        initial_indent=indent,
        subsequent_indent=indent if hanging is None else hanging,
        break_long_words=False,
        break_on_hyphens=False,
    )


def split_escaped_lines(text: str) -> list[str]:
    return [escape_unprintable(line) for line in text.replace("\r\n", "\n").rstrip("\n").split("\n")]


def style_bold(lines: list[str]) -> list[str]:
    return [click.style(line, bold=True) for line in lines]


def style_dim(lines: list[str]) -> list[str]:
    return [click.style(line, dim=True) for line in lines]
