"""Writes a file so that a reader sees either the old content or the new, never a part of it."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replace_atomically(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Opens a temporary file that takes the place of `path` when the block ends without an error.

    `mode` applies only to a new file. An existing file keeps its mode and its owner.
    """
    existed = path.exists()
    temporary = path.with_name(f".unpend-{secrets.token_hex(4)}")
    try:
        temporary.touch(0o600 if existed else mode, exist_ok=False)
        with temporary.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if existed:
            with suppress(PermissionError, AttributeError):  # only root may give a file away, and Windows cannot
                os.chown(temporary, path.stat().st_uid, path.stat().st_gid)
            shutil.copymode(path, temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
