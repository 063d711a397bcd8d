"""Reads the bytes of one input, uncompressed and in UTF-8."""

import codecs
import gzip
import io
import json
import mmap
import os
import re
import stat
import sys
import zlib
from pathlib import Path
from typing import BinaryIO, NamedTuple

from unpend.errors import InputError

MAX_BYTES = 4 << 30
MAX_GZIP_RATIO = 500
# Gzip data may expand to this size whatever its ratio.
_MIN_GZIP_LIMIT_BYTES = 1 << 24
# A larger file is mapped into memory instead of being read.
_MAX_UNMAPPED_BYTES = 1 << 20
_LINE_COUNT_CHUNK_BYTES = 1 << 24
_HEAD_BYTES = 1 << 16
_GZIP_MAGIC = b"\x1f\x8b"
_BLANK = re.compile(rb"\s*+")

ByteBuffer = bytes | bytearray | mmap.mmap


class InputContent(NamedTuple):
    """The text of one input as UTF-8 bytes, and the name by which errors call it."""

    name: str
    data: ByteBuffer
    # Where the text starts, which is after the byte order mark if there is one.
    start: int = 0

    @property
    def head(self) -> bytes:
        """Enough of the start of the text to tell what kind of input it is."""
        return bytes(self.data[self.start : self.start + _HEAD_BYTES])

    @property
    def is_blank(self) -> bool:
        return bool(_BLANK.fullmatch(self.data, self.start))

    def line_number_at(self, offset: int) -> int:
        """Returns the line, counted from 1, that holds a byte offset."""
        line_number = 1
        # A slice of a mapped file is a copy, so the slices are kept short.
        for chunk_start in range(0, offset, _LINE_COUNT_CHUNK_BYTES):
            chunk_end = min(chunk_start + _LINE_COUNT_CHUNK_BYTES, offset)
            line_number += self.data[chunk_start:chunk_end].count(b"\n")
        return line_number

    def error_at(self, offset: int, cause: str) -> InputError:
        """Builds an error that names the input, and the line and column of a byte offset."""
        line_start = max(self.data.rfind(b"\n", 0, offset) + 1, self.start)
        column = offset - line_start + 1
        return InputError(f"{self.name}: line {self.line_number_at(offset)}, column {column}: {cause}")

    def release_pages(self) -> None:
        """Gives the pages of a mapped file back, since they count as our memory. They can still be read afterwards."""
        if isinstance(self.data, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            self.data.madvise(mmap.MADV_DONTNEED)


def make_printable(text: str) -> str:
    """Escapes control characters, so that a name from the input stays on one line and cannot drive the terminal."""
    return text if text.isprintable() else repr(text)[1:-1]


def make_read_error(name: object, error: OSError) -> InputError:
    return InputError(f"{make_printable(str(name))}: cannot be read: {error.strerror}")


def raise_read_error(error: OSError) -> None:
    """For `os.walk`, which would otherwise pass over a folder that it cannot read."""
    raise make_read_error(error.filename, error)


def read_input(path: str) -> InputContent:
    """Reads a file, a pipe, or standard input for `-`. Unpacks gzip, and converts UTF-16 to UTF-8."""
    name = "standard input" if path == "-" else make_printable(path)
    try:
        data = _read_standard_input(name) if path == "-" else _read_file(path, name)
        if data[:2] == _GZIP_MAGIC:
            data = _decompress_gzip(data, name)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{name}: the gzip data is damaged or cut short") from None
    except OSError as error:
        raise make_read_error(name, error) from None
    return _convert_to_utf8(data, name)


def _read_standard_input(name: str) -> ByteBuffer:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError(f"{name}: nothing is piped in")
    return _read_stream(sys.stdin.buffer, MAX_BYTES, _make_too_large_error(name))


def _read_file(path: str, name: str) -> ByteBuffer:
    with Path(path).open("rb") as file:
        status = os.fstat(file.fileno())
        if status.st_size > MAX_BYTES:
            raise _make_too_large_error(name)
        if stat.S_ISREG(status.st_mode) and status.st_size > _MAX_UNMAPPED_BYTES:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return _read_stream(file, MAX_BYTES, _make_too_large_error(name))


def _decompress_gzip(data: ByteBuffer, name: str) -> ByteBuffer:
    limit = max(len(data) * MAX_GZIP_RATIO, _MIN_GZIP_LIMIT_BYTES)
    with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
        if limit >= MAX_BYTES:
            return _read_stream(stream, MAX_BYTES, _make_too_large_error(name))
        error = InputError(f"{name}: expands more than {MAX_GZIP_RATIO} times, the limit for gzip; unpack it first")
        return _read_stream(stream, limit, error)


def _convert_to_utf8(data: ByteBuffer, name: str) -> InputContent:
    encoding = json.detect_encoding(bytes(data[:4]))
    if encoding == "utf-8":
        return InputContent(name, data)
    if encoding == "utf-8-sig":
        return InputContent(name, data, len(codecs.BOM_UTF8))
    try:
        return InputContent(name, str(data, encoding).encode())
    except UnicodeError:
        raise InputError(f"{name}: is not text in UTF-8 or UTF-16") from None


def _read_stream(stream: BinaryIO | gzip.GzipFile, limit: int, error_past_limit: InputError) -> ByteBuffer:
    data = bytearray()
    while chunk := stream.read(1 << 20):
        data += chunk
        if len(data) > limit:
            raise error_past_limit
    return data


def _make_too_large_error(name: str) -> InputError:
    return InputError(f"{name}: is larger than {MAX_BYTES >> 30} GiB, the limit for one input")
