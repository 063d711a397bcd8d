"""The objects in the files and folders that `-f` names, each with its place."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from unpend.errors import InputError
from unpend.model import patches
from unpend.model.fixes import Reference
from unpend.sources.formats.content import InputContent, make_printable, read_input
from unpend.sources.formats.json_or_yaml import parse_documents

_SUFFIXES = (".yaml", ".yml", ".json")


class ManifestObject(NamedTuple):
    """An object as the user wrote it."""

    manifest: dict[str, Any]
    file: str
    document_index: int
    # Within the document, for the item of a List.
    item_path: patches.FieldPath = ()

    def get_field(self, *path: str | int) -> Any:  # noqa: ANN401
        return patches.value_at(self.manifest, path)

    @property
    def namespace(self) -> object:
        return self.get_field("metadata", "namespace")


def read_manifests(paths: Sequence[str]) -> list[ManifestObject]:
    files: dict[str, str] = {}
    for path in paths:
        for file in list_manifest_files(path):
            files.setdefault(os.path.realpath(file), file)
    return [written for file in files.values() for written in parse_manifest_objects(read_input(file), file)]


def parse_manifest_objects(content: InputContent, file: str) -> Iterator[ManifestObject]:
    for position, document in enumerate(parse_documents(content)):
        items = patches.value_at(document, ("items",))
        if isinstance(items, list):
            yield from (
                ManifestObject(one, file, position, ("items", at)) for at, one in enumerate(items) if _is_object(one)
            )
        elif _is_object(document):
            yield ManifestObject(document, file, position)


def find_matching_manifests(target: Reference, objects: Sequence[ManifestObject]) -> list[ManifestObject]:
    """Those that name its namespace or, if none does, those that name none."""
    group = target.api_version.rpartition("/")[0]
    named = [
        one
        for one in objects
        if (one.get_field("kind"), one.get_field("metadata", "name")) == (target.kind, target.name)
        and str(one.get_field("apiVersion")).rpartition("/")[0] == group
    ]
    return [one for one in named if one.namespace == target.namespace] or [one for one in named if not one.namespace]


def _is_object(document: object) -> bool:
    return isinstance(patches.value_at(document, ("kind",)), str)


def list_manifest_files(path: str) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{make_printable(str(error.filename))}: cannot be read: {error.strerror}")

    if path == "-":
        raise InputError("-f takes the file or folder to change, not standard input")
    if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir can raise
        yield path
        return
    for parent, folders, names in os.walk(path, onerror=refuse):
        # A chart's templates are not YAML yet.
        passed_over = "templates" if "Chart.yaml" in names else None
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != passed_over)
        files = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from (str(file) for file in files if file.suffix.lower() in _SUFFIXES and not file.is_fifo())
