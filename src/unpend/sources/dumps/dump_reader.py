"""Reads dumps, which are files, folders and pipes of Kubernetes objects, and merges them into one inventory."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from unpend.cluster.inventory import Inventory
from unpend.errors import InputError
from unpend.model.kinds import REQUIRED_KINDS
from unpend.model.meta import ApiObject
from unpend.sources.dumps.dump_file import DumpFile, ObjectsByKind, parse_dump_file
from unpend.sources.dumps.unread_kinds import find_unread_kinds, strip_extensions
from unpend.sources.dumps.wrong_inputs import is_kubectl_text, make_not_a_dump_error, reject_wrong_input
from unpend.sources.formats.api_objects import OriginalJson
from unpend.sources.formats.content import make_printable, raise_read_error, read_input

# Not a hidden file, and not one like `pods-errors.json`, in which a support bundle notes what it could not read.
_DUMP_FILE_NAME = re.compile(r"(?!\.).*(?<!-errors)\.(json|jsonl|ndjson|yaml|yml)(\.gz)?", re.IGNORECASE)
_KUBERNETES_KEY = re.compile(rb"""\b(apiVersion|gitVersion|resourceVersion)["']?\s*:|\bkind["']?\s*:\s*["']?[A-Z]""")
_KINDS_BY_RESOURCE = {kind.resource: name for name, kind in REQUIRED_KINDS.items()}


def read_dumps(paths: Sequence[str], originals: OriginalJson | None = None, namespace: str | None = None) -> Inventory:
    """Reads the dumps at `paths`. Each is a file, a folder, or `-` for standard input.

    Of two copies of an object, the later one counts. `namespace` is the one asked about. If `originals` is given, it
    receives the whole text of each object.
    """
    warnings: list[str] = []
    files = _read_paths(paths, warnings, originals)
    inventory = Inventory(objects=_merge_objects(files), warnings=warnings)
    _record_listed_and_unread_kinds(inventory, files, namespace)
    _record_server_facts(inventory, files)
    return inventory


def _read_paths(paths: Sequence[str], warnings: list[str], originals: OriginalJson | None) -> list[DumpFile]:
    if paths.count("-") > 1:
        raise InputError("standard input can be read only once")
    files = []
    for path in paths:
        if path != "-" and os.path.isdir(path):  # noqa: PTH112 - Path.is_dir can raise
            files += _read_folder(path, warnings, originals)
        else:
            files.append(_read_file(path, originals))
    if paths and not any(file.is_dump for file in files):
        raise make_not_a_dump_error(make_printable(paths[0]), "holds only a version")
    return files


def _read_file(path: str, originals: OriginalJson | None) -> DumpFile:
    content = read_input(path)
    reject_wrong_input(content)
    file = parse_dump_file(Path(path), content, lenient=False, originals=originals)
    if not (file.is_dump or file.server_version):
        raise make_not_a_dump_error(content.name, "holds no Kubernetes object or list")
    return file


def _read_folder(folder: str, warnings: list[str], originals: OriginalJson | None) -> list[DumpFile]:
    """Reads the files in and below a folder, and skips those that have nothing to do with Kubernetes."""
    files = []
    for path in _find_json_and_yaml_files(folder):
        content = read_input(str(path))
        kind_in_name = _KINDS_BY_RESOURCE.get(strip_extensions(path), "")
        # A verdict rests on these two, so a file of that name is held to be a dump whatever is in it.
        is_essential = kind_in_name in ("Pod", "Node")
        if content.is_blank and not is_essential:
            warnings.append(f"{content.name} is empty, and was passed over.")
        elif kind_in_name or is_kubectl_text(content) or _KUBERNETES_KEY.search(content.head):
            reject_wrong_input(content)
            kind = _KINDS_BY_RESOURCE.get(path.parent.name, kind_in_name)
            file = parse_dump_file(path, content, lenient=not is_essential, implied_kind=kind, originals=originals)
            files.append(file)
    if not any(file.is_dump for file in files):
        raise make_not_a_dump_error(make_printable(folder), "holds no .json or .yaml file with Kubernetes objects")
    return files


def _find_json_and_yaml_files(folder: str) -> Iterator[Path]:
    """Yields the files in and below a folder, sorted by name. It leaves out hidden folders, and pipes."""
    for parent, subfolders, file_names in os.walk(folder, onerror=raise_read_error):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for name in sorted(file_names):
            path = Path(parent, name)
            if _DUMP_FILE_NAME.fullmatch(name) and not path.is_fifo():
                yield path


def _merge_objects(files: Sequence[DumpFile]) -> dict[str, list[ApiObject]]:
    merged: ObjectsByKind = defaultdict(dict)
    for file in files:
        for kind, objects_by_name in file.objects.items():
            merged[kind].update(objects_by_name)
    return {kind: list(objects_by_name.values()) for kind, objects_by_name in merged.items()}


def _record_listed_and_unread_kinds(inventory: Inventory, files: Sequence[DumpFile], namespace: str | None) -> None:
    listed_kinds: set[str] = set()
    for file in files:
        listed_kinds.update(page.kind for page in file.list_pages)
        for header in file.snapshot_headers:
            listed_kinds.update(header.listed)
    for kind, unread in find_unread_kinds(files).items():
        if kind not in REQUIRED_KINDS:
            inventory.unread_optional_kinds[kind] = unread
        elif namespace in unread.seen_in and not REQUIRED_KINDS[kind].needs_all_namespaces:
            listed_kinds.add(kind)  # as on a live cluster, this kind matters only in the namespace asked about
        else:
            inventory.unread_kinds[kind] = unread
            listed_kinds.discard(kind)
    inventory.listed_kinds = listed_kinds & REQUIRED_KINDS.keys()


def _record_server_facts(inventory: Inventory, files: Sequence[DumpFile]) -> None:
    """Sets the server's version, clock and policy API. The last version wins, and a version file beats a snapshot."""
    headers = [header for file in files for header in file.snapshot_headers]
    versions = [header.server_version for header in headers if header.server_version]
    versions += [file.server_version for file in files if file.server_version]
    if versions:
        inventory.server_version = versions[-1]
    inventory.now = max((header.server_time for header in headers if header.server_time), default=None)
    inventory.mutating_policy_api = next((header.policy_api for header in headers if header.policy_api), None)
