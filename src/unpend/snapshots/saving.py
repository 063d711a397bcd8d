"""Writes a snapshot to a file, without losing what was there."""

import gzip
import os
import zlib
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

from unpend.errors import InputError
from unpend.files import replace_atomically
from unpend.sources.dumps.snapshot_header import SNAPSHOT_KIND

# A snapshot names its kind within this many bytes.
_HEADER_BYTES = 100
_GZIP_LEVEL = 5


def check_safe_to_overwrite(path: Path) -> None:
    """Raises an error if there is a file at the path, unless that is empty or an earlier snapshot."""
    try:
        if not path.is_file() or path.stat().st_size == 0 or _is_snapshot(path):
            return
    except OSError as error:
        raise _make_write_error(path, error) from None
    raise InputError(f"{path} exists, and is not a snapshot; choose another name, or give --force")


def _is_snapshot(path: Path) -> bool:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            return f'"{SNAPSHOT_KIND}"'.encode() in file.read(_HEADER_BYTES)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return False


def save_snapshot(lines: Iterable[bytes], path: Path) -> None:
    """Writes the lines, compressed if the name ends in `.gz`. An earlier file stays until the new one is complete."""
    try:
        with _open_for_writing(path) as file:
            if path.suffix == ".gz":
                with gzip.GzipFile("", "wb", _GZIP_LEVEL, file) as compressed_file:
                    compressed_file.writelines(lines)
            else:
                file.writelines(lines)
    except OSError as error:
        raise _make_write_error(path, error) from None


def _open_for_writing(path: Path) -> AbstractContextManager[IO[bytes]]:
    if path.exists() and not path.is_file():
        # A pipe or a device cannot be replaced.
        return path.open("wb")
    return replace_atomically(Path(os.path.realpath(path)), 0o600)


def _make_write_error(path: Path, error: OSError) -> InputError:
    return InputError(f"{path}: cannot be written: {error.strerror}")
