"""The manual's pages, and the examples in them."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
DEMOS = ROOT / "src/unpend/demo_clusters"
README = ROOT / "README.md"
TUTORIAL = ROOT / "docs/tutorial.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]

_FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_SAVED = re.compile(r"Save [^`]* as `([^`]+)`.*?^```yaml\n(.*?)^```", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    """A fenced block of code or output."""

    page: Path
    language: str
    text: str


def blocks(*languages, pages=PAGES):
    """The fenced blocks in these languages, in the order that a reader meets them."""
    found = [Block(page, *match) for page in pages for match in _FENCED.findall(page.read_text())]
    return [block for block in found if block.language in languages]


def prose(page):
    """The page without its fenced blocks."""
    return _FENCED.sub("", page.read_text())


def saved_files(page):
    """The name and text of each YAML file that the page tells the reader to save."""
    return dict(_SAVED.findall(page.read_text()))


def page_name(page):
    """The page's path in the repository, for a test's id."""
    return page.relative_to(ROOT).as_posix()
