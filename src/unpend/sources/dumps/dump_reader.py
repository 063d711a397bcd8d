"""Reads dumps: files, folders and pipes of Kubernetes objects."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from unpend.cluster.inventory import Inventory
from unpend.errors import InputError
from unpend.model.kinds import ALL_KINDS, REQUIRED_KINDS
from unpend.sources.dumps.dump_file import DumpFile, ObjectsByKind
from unpend.sources.dumps.unread_kinds import find_unread_kinds, strip_extensions
from unpend.sources.dumps.wrong_inputs import is_kubectl_text, make_not_a_dump_error, reject_wrong_input
from unpend.sources.formats.api_objects import OriginalJson
from unpend.sources.formats.content import make_printable, read_input

_DUMP_NAME = re.compile(r"(?!\.).*(?<!-errors)\.(json|jsonl|ndjson|yaml|yml)(\.gz)?", re.IGNORECASE)
_SIGN_OF_A_DUMP = re.compile(rb"""\b(apiVersion|gitVersion|resourceVersion)["']?\s*:|\bkind["']?\s*:\s*["']?[A-Z]""")
_KIND_OF_RESOURCE = {kind.resource: name for name, kind in REQUIRED_KINDS.items()}


def read_dumps(paths: Sequence[str], originals: OriginalJson | None = None, namespace: str | None = None) -> Inventory:
    """Each path is a file, a folder, or `-` for standard input. Of two copies of an object, the later one counts.

    `namespace` is the one asked about.
    """
    files: list[tuple[Path, DumpFile]] = []
    warnings: list[str] = []
    if paths.count("-") > 1:
        raise InputError("standard input can be read only once")
    for path in paths:
        is_folder = path != "-" and os.path.isdir(path)  # noqa: PTH112 - Path.is_dir can raise
        files += _read_folder(path, warnings, originals) if is_folder else [_read_file(path, originals)]
    if paths and not any(file.is_dump for _, file in files):
        raise make_not_a_dump_error(make_printable(paths[0]), "holds only a version")
    objects: ObjectsByKind = defaultdict(dict)
    for _, file in files:
        for kind, found in file.objects.items():
            objects[kind].update(found)
    found_gaps = find_unread_kinds(files)
    # As on a live cluster, these kinds matter only in the namespace asked about.
    enough = {
        kind
        for kind, gap in found_gaps.items()
        if namespace in gap.seen_in and not ALL_KINDS[kind].needs_all_namespaces
    }
    gaps = {kind: gap for kind, gap in found_gaps.items() if kind in REQUIRED_KINDS.keys() - enough}
    headers = [header for _, file in files for header in file.snapshot_headers]
    listed = {listing.kind for _, file in files for listing in file.list_pages}.union(
        enough, *(one.listed for one in headers)
    )
    versions = [*(one.server_version for one in headers), *(file.server_version for _, file in files)]
    return Inventory(
        objects={kind: list(found.values()) for kind, found in objects.items()},
        unread_kinds=gaps,
        unread_optional_kinds={kind: gap for kind, gap in found_gaps.items() if kind not in REQUIRED_KINDS},
        listed_kinds=listed & REQUIRED_KINDS.keys() - gaps.keys(),
        server_version=next(filter(None, reversed(versions)), None),
        now=max((one.server_time for one in headers if one.server_time), default=None),
        mutating_policy_api=next((one.policy_api for one in headers if one.policy_api), None),
        warnings=warnings,
    )


def _read_file(path: str, originals: OriginalJson | None) -> tuple[Path, DumpFile]:
    content = read_input(path)
    reject_wrong_input(content)
    file = DumpFile(content, lenient=False, originals=originals)
    if not (file.is_dump or file.server_version):
        raise make_not_a_dump_error(content.name, "holds no Kubernetes object or list")
    return Path(path).absolute(), file


def _read_folder(folder: str, warnings: list[str], originals: OriginalJson | None) -> list[tuple[Path, DumpFile]]:
    files = []
    for path in _candidates(folder):
        content = read_input(str(path))
        named_for = _KIND_OF_RESOURCE.get(strip_extensions(path), "")
        # A verdict rests on these two, so a file of that name is held to be a dump whatever is in it.
        essential = named_for in ("Pod", "Node")
        if content.is_blank and not essential:
            warnings.append(f"{content.name} is empty, and was passed over.")
        elif named_for or is_kubectl_text(content) or _SIGN_OF_A_DUMP.search(content.head):
            reject_wrong_input(content)
            implied_kind = _KIND_OF_RESOURCE.get(path.parent.name, named_for)
            files.append(
                (
                    path.absolute(),
                    DumpFile(content, lenient=not essential, implied_kind=implied_kind, originals=originals),
                )
            )
    if not any(file.is_dump for _, file in files):
        raise make_not_a_dump_error(make_printable(folder), "holds no .json or .yaml file with Kubernetes objects")
    return files


def _candidates(folder: str) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{make_printable(str(error.filename))}: cannot be read: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            path = Path(parent, name)
            if _DUMP_NAME.fullmatch(name) and not path.is_fifo():
                yield path
