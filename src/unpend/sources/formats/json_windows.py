"""Cuts one large JSON list into short arrays, so that it is decoded in one pass and is never in memory whole.

Each array is called a window. A pattern guesses where one item ends and the next begins, and decoding proves the guess:
text that starts at an item and parses as whole values also ends at an item. After a wrong guess the window grows to
the next likely boundary.
"""

import re
from collections.abc import Callable
from typing import NamedTuple, Self

import msgspec

from unpend.sources.formats.content import InputContent

WINDOW_BYTES = 1 << 19
_MAX_GUESSES_PER_WINDOW = 8
# How far from the end of the input the bracket that closes `items` is looked for.
_MAX_TAIL_BYTES = 4096
_UP_TO_FIRST_ITEM = re.compile(rb'\s*+\{[^\[]{0,4096}?"items":\s*+\[(?=(?P<indentation>\s*+)\{)')
# Without indentation, an item is told from its parts by its metadata.
_COMPACT_ITEM_BOUNDARY = re.compile(rb'\}(?P<comma>,) ?\{[^{}\[\]]{0,400}"metadata"')


class JsonListWindows(NamedTuple):
    """An input that seems to be one large JSON list, and where its items are."""

    content: InputContent
    # The offsets of the text between the brackets of `items`.
    items_start: int
    items_end: int
    # Matches around the comma between two items, and sometimes within an item.
    item_boundary: re.Pattern[bytes]

    @classmethod
    def from_content(cls, content: InputContent) -> Self | None:
        """Returns None if the input does not open like a list, or if its items are shorter than one window."""
        data = content.data
        opening = _UP_TO_FIRST_ITEM.match(data, content.start)
        items_end = data.rfind(b"]", max(len(data) - _MAX_TAIL_BYTES, 0))
        if not opening or items_end - opening.end() < WINDOW_BYTES:
            return None
        item_boundary = _COMPACT_ITEM_BOUNDARY
        if b"\n" in opening["indentation"]:
            item_boundary = re.compile(rb"\}(?P<comma>,)" + opening["indentation"] + rb"\{")
        return cls(content, opening.end(), items_end, item_boundary)

    @property
    def text_without_items(self) -> bytes:
        """The list as it would be written if it were empty."""
        data = self.content.data
        return b"".join((data[self.content.start : self.items_start], data[self.items_end :]))

    def for_each_window(self, consume: Callable[[bytes], None]) -> None:
        """Passes each window to `consume` as a JSON array. `consume` must raise DecodeError for one that is malformed.

        Raises DecodeError itself if the input is not one well-formed list.
        """
        start = self.items_start
        while start <= self.items_end:
            start = self._consume_window(start, consume) + 1
            self.content.release_pages()

    def _consume_window(self, start: int, consume: Callable[[bytes], None]) -> int:
        """Passes on the window that begins at `start`, and returns the offset at which it ends."""
        data = memoryview(self.content.data)
        end = start + WINDOW_BYTES
        guesses = 0
        while True:
            boundary = self.item_boundary.search(data, end, self.items_end)
            end = boundary.start("comma") if boundary else self.items_end
            guesses += 1
            try:
                consume(b"".join((b"[", data[start:end], b"]")))
            except msgspec.DecodeError:
                if guesses == _MAX_GUESSES_PER_WINDOW or not boundary:
                    raise
            else:
                return end
