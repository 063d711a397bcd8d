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
_COLUMNS = 100
# In pixels.
_CHARACTER_WIDTH = 7.8
_LINE_HEIGHT = 19
_FIRST_BASELINE = 14
_MARGIN = 22
# The SVG attribute for each of the terminal's style codes.
_STYLES = {
    "1": 'font-weight="bold"',
    "2": 'opacity=".65"',
    "31": 'fill="#ff9b91"',
    "32": 'fill="#72d6a0"',
    "33": 'fill="#ecbd62"',
}


def draw() -> str:
    """Returns the picture as SVG."""
    with chdir(ROOT / "src" / "unpend" / "demo_clusters"):
        output = format_result(why(load(Source(dumps=(_DUMP,))), Query()), "text", width=_COLUMNS, all_nodes=False)
    prompt = f"{click.style('$', dim=True)} unpend --from {_DUMP}"
    lines = [part for line in [prompt, *output.splitlines()] for part in _wrap_like_a_terminal(line)]
    width = round(_COLUMNS * _CHARACTER_WIDTH) + 2 * _MARGIN
    height = len(lines) * _LINE_HEIGHT + 2 * _MARGIN
    texts = [_draw_line(number, line) for number, line in enumerate(lines) if line]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" viewBox="0 0 {width} {height}">',
            '<rect width="100%" height="100%" rx="10" fill="#191e27"/>',
            '<g fill="#e5e9f0" font-size="13" font-family="Menlo, Consolas, DejaVu Sans Mono, monospace">',
            *texts,
            "</g></svg>\n",
        ]
    )


def _wrap_like_a_terminal(line: str) -> list[str]:
    """Cuts a long line at any character. Only commands are that long, and they have no colour codes to cut."""
    if len(click.unstyle(line)) <= _COLUMNS:
        return [line]
    return [line[start : start + _COLUMNS] for start in range(0, len(line), _COLUMNS)]


def _draw_line(number: int, line: str) -> str:
    spans = []
    styles = []
    for code, text in re.findall(r"\x1b\[([0-9]+)m|([^\x1b]+)", line):
        if code == "0":
            styles.clear()
        elif code:
            styles.append(_STYLES[code])
        elif styles:
            spans.append(f"<tspan {' '.join(styles)}>{escape(text)}</tspan>")
        else:
            spans.append(escape(text))
    baseline = _MARGIN + _FIRST_BASELINE + number * _LINE_HEIGHT
    return f'<text x="{_MARGIN}" y="{baseline}" xml:space="preserve">{"".join(spans)}</text>'


if __name__ == "__main__":
    PICTURE.write_text(draw())
