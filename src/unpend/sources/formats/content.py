"""The bytes of one input, uncompressed and in UTF-8."""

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
_CHUNK = 1 << 24
_BLANK = re.compile(rb"\s*+")

ByteBuffer = bytes | bytearray | mmap.mmap


class InputContent(NamedTuple):
    name: str
    data: ByteBuffer
    # Where the text starts: after a byte order mark.
    start: int = 0

    @property
    def head(self) -> bytes:
        return bytes(self.data[self.start : self.start + 65536])

    @property
    def is_blank(self) -> bool:
        return bool(_BLANK.fullmatch(self.data, self.start))

    def line_number_at(self, offset: int) -> int:
        return 1 + sum(self.data[at : min(at + _CHUNK, offset)].count(b"\n") for at in range(0, offset, _CHUNK))

    def error_at(self, offset: int, cause: str) -> InputError:
        column = offset - max(self.data.rfind(b"\n", 0, offset) + 1, self.start) + 1
        return InputError(f"{self.name}: line {self.line_number_at(offset)}, column {column}: {cause}")

    def release_pages(self) -> None:
        """Mapped pages count as our memory until they are given back. They can still be read afterwards."""
        if isinstance(self.data, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            self.data.madvise(mmap.MADV_DONTNEED)


def make_printable(text: str) -> str:
    """Keeps a name from the input on one line and free of terminal escapes."""
    return text if text.isprintable() else repr(text)[1:-1]


def read_input(path: str) -> InputContent:
    """Reads a file, a pipe, or standard input for `-`."""
    name = "standard input" if path == "-" else make_printable(path)
    try:
        data = _read_standard_input(name) if path == "-" else _read_file(path, name)
        if data[:2] == b"\x1f\x8b":
            data = _gunzip(data, name)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{name}: the gzip data is damaged or cut short") from None
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror}") from None
    encoding = json.detect_encoding(bytes(data[:4]))
    if encoding.startswith("utf-8"):
        return InputContent(name, data, len(codecs.BOM_UTF8) if encoding == "utf-8-sig" else 0)
    try:
        return InputContent(name, str(data, encoding).encode())
    except UnicodeError:
        raise InputError(f"{name}: is not text in UTF-8 or UTF-16") from None


def _read_standard_input(name: str) -> ByteBuffer:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError(f"{name}: nothing is piped in")
    return _drain(sys.stdin.buffer, MAX_BYTES, _too_large(name))


def _read_file(path: str, name: str) -> ByteBuffer:
    with Path(path).open("rb") as file:
        status = os.fstat(file.fileno())
        if status.st_size > MAX_BYTES:
            raise _too_large(name)
        if stat.S_ISREG(status.st_mode) and status.st_size > 1 << 20:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return _drain(file, MAX_BYTES, _too_large(name))


def _gunzip(data: ByteBuffer, name: str) -> ByteBuffer:
    limit = max(len(data) * MAX_GZIP_RATIO, _CHUNK)
    refusal = InputError(f"{name}: expands more than {MAX_GZIP_RATIO} times, the limit for gzip; unpack it first")
    with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
        return _drain(stream, min(limit, MAX_BYTES), refusal if limit < MAX_BYTES else _too_large(name))


def _drain(stream: BinaryIO | gzip.GzipFile, limit: int, refusal: InputError) -> ByteBuffer:
    data = bytearray()
    while chunk := stream.read(1 << 20):
        data += chunk
        if len(data) > limit:
            raise refusal
    return data


def _too_large(name: str) -> InputError:
    return InputError(f"{name}: is larger than {MAX_BYTES >> 30} GiB, the limit for one input")
