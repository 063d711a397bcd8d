"""Lines for a terminal. Everything passes through `plain`, so that text from a cluster stays text."""

import re
import textwrap

import click

_ENDS_IN_COMMAND = re.compile(
    r"(.*?:) ((?:kubectl (?:get|describe|logs|delete)|unpend (?:why|coverage)|--ignore) .*[^.])"
)


def escape_unprintable(text: str) -> str:
    """Control characters and direction marks are shown as escapes, never obeyed."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def wrap_text(text: str, width: int, indent: str = "", hanging: str | None = None) -> list[str]:
    return textwrap.wrap(
        escape_unprintable(text),
        width,
        initial_indent=indent,
        subsequent_indent=indent if hanging is None else hanging,
        break_long_words=False,
        break_on_hyphens=False,
    )


def split_trailing_command(text: str) -> tuple[str, str]:
    """Advice, and the command at its end, if it has one."""
    found = _ENDS_IN_COMMAND.fullmatch(escape_unprintable(text))
    return (found[1], found[2]) if found else (text, "")


def format_paragraph(text: str, width: int, indent: str = "") -> list[str]:
    """A command at its end gets a line of its own, never broken, so that it can be pasted."""
    prose, command = split_trailing_command(text)
    return wrap_text(prose, width, indent) + ([f"{indent}  {command}"] if command else [])


def split_escaped_lines(text: str) -> list[str]:
    return [escape_unprintable(line) for line in text.replace("\r\n", "\n").rstrip("\n").split("\n")]


def style_bold(lines: list[str]) -> list[str]:
    return [click.style(line, bold=True) for line in lines]


def style_dim(lines: list[str]) -> list[str]:
    return [click.style(line, dim=True) for line in lines]


def format_two_column_table(headings: tuple[str, str], rows: list[tuple[str, list[str]]], width: int) -> list[str]:
    """Two columns. A label too long for the first stands on a line of its own."""
    labels = [escape_unprintable(label) for label, _ in rows]
    column = max([len(headings[0]), *(len(label) for label in labels if len(label) <= width // 3)]) + 5
    lines = style_dim([f"  {headings[0]}".ljust(column) + headings[1]])
    for label, (_, cells) in zip(labels, rows, strict=True):
        body = [line for cell in cells for line in wrap_text(cell, width, " " * column, " " * (column + 2))]
        if len(label) + 5 > column:
            lines += [f"  {label}", *body]
        else:
            lines += [f"  {label}".ljust(column) + body[0][column:], *body[1:]]
    return lines


def format_columns(headings: list[str], rows: list[list[str]]) -> list[str]:
    cells = [headings, *([escape_unprintable(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(cell.ljust(size) for cell, size in zip(row, widths, strict=True)).rstrip() for row in cells]
    return style_dim(lines[:1]) + lines[1:]
