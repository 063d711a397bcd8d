"""Finds the manual's pages, and the examples in them."""

import re
from pathlib import Path
from typing import NamedTuple

from tests.support.paths import ROOT

README = ROOT / "README.md"
TUTORIAL = ROOT / "docs/tutorial.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]

_FENCED_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_FILE_TO_SAVE = re.compile(r"Save [^`]* as `([^`]+)`.*?^```yaml\n(.*?)^```", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    """A fenced block of code or output."""

    page: Path
    language: str
    text: str


def find_blocks(*languages, pages=PAGES):
    """Returns the fenced blocks in these languages, in the order that a reader meets them."""
    blocks = []
    for page in pages:
        for language, text in _FENCED_BLOCK.findall(page.read_text()):
            if language in languages:
                blocks.append(Block(page, language, text))
    return blocks


def read_prose(page):
    """Returns the page without its fenced blocks."""
    return _FENCED_BLOCK.sub("", page.read_text())


def find_files_to_save(page):
    """Returns the text of each YAML file that the page tells the reader to save, by the file's name."""
    return dict(_FILE_TO_SAVE.findall(page.read_text()))


def format_page_id(page):
    """Returns the page's path in the repository, for a test's id."""
    return page.relative_to(ROOT).as_posix()
