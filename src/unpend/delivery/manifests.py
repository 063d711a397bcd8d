"""Edits the manifests that `-f` names."""

import os
from collections.abc import Sequence
from pathlib import Path

from unpend.delivery.drift import UneditableError
from unpend.delivery.manifest_files import Written, copies_of, read_manifests
from unpend.delivery.yaml_edit import edited
from unpend.diagnosis.words import listing
from unpend.errors import InputError
from unpend.fixes.proposals import FileEdit
from unpend.model.changes import Reference
from unpend.model.patches import Operation, pointer


class Manifests:
    def __init__(self, paths: Sequence[str]) -> None:
        self.name = listing(paths)
        self.objects = read_manifests(paths)

    def find(self, target: Reference) -> Written | None:
        copies = copies_of(target, self.objects)
        if len(copies) > 1:
            files = listing(copy.file for copy in copies)
            raise UneditableError(f"it is written {len(copies)} times, in {files}; name one file, or use -k")
        return copies[0] if copies else None

    def edits(self, patches: Sequence[tuple[Written, list[Operation]]]) -> list[FileEdit]:
        edits: dict[str, FileEdit] = {}
        for written, patch in patches:
            edit = edits.get(written.file) or unchanged(written.file)
            edits[written.file] = patched(edit, written, patch)
        return list(edits.values())

    def applying(self, written: Written, namespace: str | None) -> tuple[str | None, list[str]] | None:
        """The namespace and arguments for kubectl; None if no one command applies the file."""
        if all(one.namespace in (None, namespace) for one in self.objects if one.file == written.file):
            return namespace, ["apply", "-f", written.file]
        return (None, ["apply", "-f", written.file]) if written.namespace else None


def unchanged(file: str) -> FileEdit:
    if not os.path.isfile(file):  # noqa: PTH113 - Path.is_file can raise
        raise UneditableError(f"{file} is not a regular file")
    try:
        text = Path(file).read_bytes()
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror}") from None
    return FileEdit(file, text, text)


def patched(edit: FileEdit, written: Written, patch: Sequence[Operation]) -> FileEdit:
    within = [operation | {"path": pointer(written.at) + operation["path"]} for operation in patch]
    try:
        return edit._replace(after=edited(edit.after, written.document, within, edit.path))
    except InputError as error:
        raise UneditableError(str(error)) from None
