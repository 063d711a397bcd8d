"""Reads the objects in the files and folders that `-f` names."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from unpend.errors import InputError
from unpend.model.fixes import Reference
from unpend.model.meta import parse_api_group
from unpend.model.patches import FieldPath, value_at
from unpend.sources.formats.content import InputContent, raise_read_error, read_input
from unpend.sources.formats.json_or_yaml import parse_documents

_SUFFIXES = (".yaml", ".yml", ".json")


class ManifestObject(NamedTuple):
    """An object as the user wrote it, and where it stands. Nothing in it has been validated."""

    manifest: dict[str, Any]
    file: str
    document_index: int
    # Within the document, for the item of a List.
    item_path: FieldPath = ()

    def get_field(self, *path: str | int) -> Any:  # noqa: ANN401
        return value_at(self.manifest, path)

    @property
    def kind(self) -> str:
        return str(self.get_field("kind"))

    @property
    def name(self) -> Any:  # noqa: ANN401
        return self.get_field("metadata", "name")

    @property
    def namespace(self) -> object:
        return self.get_field("metadata", "namespace")


def read_manifests(paths: Sequence[str]) -> list[ManifestObject]:
    """Reads files and folders. A file that is named twice is read once."""
    by_real_path: dict[str, str] = {}
    for path in paths:
        for file in list_manifest_files(path):
            by_real_path.setdefault(os.path.realpath(file), file)
    return [written for file in by_real_path.values() for written in parse_manifest_objects(read_input(file), file)]


def list_manifest_files(path: str) -> Iterator[str]:
    """Yields the path itself or, for a folder, each YAML and JSON file below it that is not hidden."""
    if path == "-":
        raise InputError("-f takes the file or folder to change, not standard input")
    if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir can raise
        yield path
        return
    for parent, folders, names in os.walk(path, onerror=raise_read_error):
        # A chart's templates are not YAML yet.
        skipped_folder = "templates" if "Chart.yaml" in names else None
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != skipped_folder)
        files = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from (str(file) for file in files if file.suffix.lower() in _SUFFIXES and not file.is_fifo())


def parse_manifest_objects(content: InputContent, file: str) -> Iterator[ManifestObject]:
    """Yields each document that has a kind, and each such item of a List."""
    for document_index, document in enumerate(parse_documents(content)):
        items = value_at(document, ("items",))
        if isinstance(items, list):
            for position, item in enumerate(items):
                if _has_kind(item):
                    yield ManifestObject(item, file, document_index, ("items", position))
        elif _has_kind(document):
            yield ManifestObject(document, file, document_index)


def _has_kind(document: object) -> bool:
    return isinstance(value_at(document, ("kind",)), str)


def find_matching_manifests(target: Reference, objects: Sequence[ManifestObject]) -> list[ManifestObject]:
    """Finds an object's manifests: those that name its namespace or, if none does, those that name none."""
    group = target.group
    namesakes = [
        written
        for written in objects
        if (written.kind, written.name) == (target.kind, target.name)
        and parse_api_group(str(written.get_field("apiVersion"))) == group
    ]
    in_namespace = [written for written in namesakes if written.namespace == target.namespace]
    return in_namespace or [written for written in namesakes if not written.namespace]
