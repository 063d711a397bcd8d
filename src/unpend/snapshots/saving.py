"""Puts a snapshot into a file, without losing what was there."""

import gzip
import os
import zlib
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from unpend.errors import InputError
from unpend.files import replace_atomically
from unpend.sources.dumps.snapshot_header import SNAPSHOT_KIND


def check_safe_to_overwrite(path: Path) -> None:
    """An empty file or an earlier snapshot may go."""
    try:
        if not path.is_file() or not path.stat().st_size:
            return
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            if f'"{SNAPSHOT_KIND}"'.encode() in file.read(100):
                return
    except (gzip.BadGzipFile, EOFError, zlib.error):
        pass
    except OSError as error:
        raise _unwritable(path, error) from None
    raise InputError(f"{path} exists, and is not a snapshot; choose another name, or give --force")


def save_snapshot(lines: Iterable[bytes], path: Path) -> None:
    try:
        with ExitStack() as stack:
            is_stream = path.exists() and not path.is_file()
            file = stack.enter_context(
                path.open("wb") if is_stream else replace_atomically(Path(os.path.realpath(path)), 0o600)
            )
            packed = stack.enter_context(gzip.GzipFile("", "wb", 5, file)) if path.suffix == ".gz" else file
            packed.writelines(lines)
    except OSError as error:
        raise _unwritable(path, error) from None


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path}: cannot be written: {error.strerror}")
