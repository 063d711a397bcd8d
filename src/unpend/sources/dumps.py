"""Reads dumps: files, folders and pipes of Kubernetes objects."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from unpend.errors import InputError
from unpend.model.inventory import Inventory
from unpend.model.kinds import KINDS
from unpend.sources.content import load, printable
from unpend.sources.dump_file import DumpFile, Objects
from unpend.sources.dump_gaps import find_gaps, stem
from unpend.sources.dump_lookalikes import not_a_dump, refuse_lookalike

_DUMP_NAME = re.compile(r"(?!\.).*(?<!-errors)\.(json|jsonl|ndjson|yaml|yml)(\.gz)?", re.IGNORECASE)
_SIGN_OF_A_DUMP = re.compile(rb"""\b(apiVersion|gitVersion|resourceVersion)["']?\s*:|\bkind["']?\s*:\s*["']?[A-Z]""")
_KIND_OF_RESOURCE = {kind.resource: name for name, kind in KINDS.items()}


def read_dumps(paths: Sequence[str]) -> Inventory:
    """Each path is a file, a folder, or `-` for standard input. Of two copies of an object, the later one counts."""
    files: list[tuple[Path, DumpFile]] = []
    if paths.count("-") > 1:
        raise InputError("standard input can be read only once")
    for path in paths:
        files += _read_folder(path) if path != "-" and os.path.isdir(path) else [_read_file(path)]  # noqa: PTH112
    if paths and not any(file.is_dump for _, file in files):
        raise not_a_dump(printable(paths[0]), "holds only a version")
    objects: Objects = defaultdict(dict)
    for _, file in files:
        for kind, found in file.objects.items():
            objects[kind].update(found)
    gaps = find_gaps(files)
    return Inventory(
        objects={kind: list(found.values()) for kind, found in objects.items()},
        gaps=gaps,
        listed={listing.kind for _, file in files for listing in file.listings} & KINDS.keys() - gaps.keys(),
        server_version=next((file.server_version for _, file in reversed(files) if file.server_version), None),
    )


def _read_file(path: str) -> tuple[Path, DumpFile]:
    content = load(path)
    refuse_lookalike(content)
    file = DumpFile(content, in_folder=False)
    if not (file.is_dump or file.server_version):
        raise not_a_dump(content.name, "holds no Kubernetes object or list")
    return Path(path).absolute(), file


def _read_folder(folder: str) -> list[tuple[Path, DumpFile]]:
    files = []
    for path in _candidates(folder):
        content = load(str(path))
        named_for = _KIND_OF_RESOURCE.get(stem(path), "")
        if named_for or _SIGN_OF_A_DUMP.search(content.head):
            refuse_lookalike(content)
            implied_kind = _KIND_OF_RESOURCE.get(path.parent.name, named_for)
            files.append((path.absolute(), DumpFile(content, in_folder=True, implied_kind=implied_kind)))
    if not any(file.is_dump for _, file in files):
        raise not_a_dump(printable(folder), "holds no .json or .yaml file with Kubernetes objects")
    return files


def _candidates(folder: str) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{printable(str(error.filename))}: cannot be read: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            path = Path(parent, name)
            if _DUMP_NAME.fullmatch(name) and not path.is_fifo():
                yield path
