"""Writing a file so that a reader sees the old one or the new one, never a part."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replace_atomically(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """`mode` is for a new file. One that exists keeps its own, and its owner."""
    existed = path.exists()
    draft = path.with_name(f".unpend-{secrets.token_hex(4)}")
    try:
        draft.touch(0o600 if existed else mode, exist_ok=False)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if existed:
            with suppress(PermissionError, AttributeError):  # only root may give a file away, and Windows cannot
                os.chown(draft, path.stat().st_uid, path.stat().st_gid)
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
