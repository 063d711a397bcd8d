"""Cuts one large JSON list into short arrays, so that it is decoded in one pass and is never in memory whole.

The cuts are guesses, which decoding proves: text that starts at an item and parses as whole values ends at an item.
"""

import re
from collections.abc import Callable
from typing import NamedTuple, Self

import msgspec

from unpend.sources.formats.content import InputContent

WINDOW_BYTES = 1 << 19
_ATTEMPTS = 8
_OPENING = re.compile(rb'\s*+\{[^\[]{0,4096}?"items":\s*+\[(?=(\s*+)\{)')
# Without indentation, an item is told from its parts by its metadata.
_COMPACT_CUT = re.compile(rb'\}(,) ?\{[^{}\[\]]{0,400}"metadata"')


class JsonListWindows(NamedTuple):
    content: InputContent
    start: int
    end: int
    item_boundary: re.Pattern[bytes]

    @classmethod
    def from_content(cls, content: InputContent) -> Self | None:
        data = content.data
        opening = _OPENING.match(data, content.start)
        end = data.rfind(b"]", max(len(data) - 4096, 0))
        if not opening or end - opening.end() < WINDOW_BYTES:
            return None
        cut = re.compile(rb"\}(,)" + opening[1] + rb"\{") if b"\n" in opening[1] else _COMPACT_CUT
        return cls(content, opening.end(), end, cut)

    @property
    def envelope(self) -> bytes:
        return b"".join((self.content.data[self.content.start : self.start], self.content.data[self.end :]))

    def for_each_window(self, consume: Callable[[bytes], None]) -> None:
        """Raises DecodeError, as `consume` does for a wrong cut, if the input is not one well-formed list."""
        data, start = memoryview(self.content.data), self.start
        while start <= self.end:
            end = start + WINDOW_BYTES
            for attempt in range(1, _ATTEMPTS + 1):
                found = self.item_boundary.search(data, end, self.end)
                end = found.start(1) if found else self.end
                try:
                    consume(b"".join((b"[", data[start:end], b"]")))
                    break
                except msgspec.DecodeError:
                    if attempt == _ATTEMPTS or not found:
                        raise
            start = end + 1
            self.content.release_pages()
