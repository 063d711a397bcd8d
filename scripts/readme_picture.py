"""Draws the README's picture from real output: `make picture`."""

import re
from contextlib import chdir
from html import escape
from pathlib import Path

import click

from unpend.commands.loading import Source, load
from unpend.commands.query import Query
from unpend.commands.why import why
from unpend.report.output import format_result

ROOT = Path(__file__).parent.parent
PICTURE = ROOT / "docs" / "terminal.svg"
_DUMP = "taint-hides-second-blocker.json"
_COLUMNS, _CELL, _LINE, _MARGIN = 100, 7.8, 19, 22
_STYLES = {
    "1": 'font-weight="bold"',
    "2": 'opacity=".65"',
    "31": 'fill="#ff9b91"',
    "32": 'fill="#72d6a0"',
    "33": 'fill="#ecbd62"',
}


def draw() -> str:
    with chdir(ROOT / "src" / "unpend" / "demo_clusters"):
        output = format_result(why(load(Source(dumps=(_DUMP,))), Query()), "text", width=_COLUMNS, all_nodes=False)
    prompt = f"{click.style('$', dim=True)} unpend --from {_DUMP}"
    lines = [part for line in [prompt, *output.splitlines()] for part in _as_a_terminal_wraps(line)]
    width, height = round(_COLUMNS * _CELL) + 2 * _MARGIN, len(lines) * _LINE + 2 * _MARGIN
    texts = [
        f'<text x="{_MARGIN}" y="{_MARGIN + 14 + number * _LINE}" xml:space="preserve">{_spans(line)}</text>'
        for number, line in enumerate(lines)
        if line
    ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" viewBox="0 0 {width} {height}">',
            '<rect width="100%" height="100%" rx="10" fill="#191e27"/>',
            '<g fill="#e5e9f0" font-size="13" font-family="Menlo, Consolas, DejaVu Sans Mono, monospace">',
            *texts,
            "</g></svg>\n",
        ]
    )


def _as_a_terminal_wraps(line: str) -> list[str]:
    """Only commands are longer than the terminal, and they have no colour."""
    if len(click.unstyle(line)) <= _COLUMNS:
        return [line]
    return [line[start : start + _COLUMNS] for start in range(0, len(line), _COLUMNS)]


def _spans(line: str) -> str:
    spans, styles = [], []
    for code, text in re.findall(r"\x1b\[([0-9]+)m|([^\x1b]+)", line):
        if code:
            styles = [] if code == "0" else [*styles, _STYLES[code]]
        else:
            spans.append(f"<tspan {' '.join(styles)}>{escape(text)}</tspan>" if styles else escape(text))
    return "".join(spans)


if __name__ == "__main__":
    PICTURE.write_text(draw())
