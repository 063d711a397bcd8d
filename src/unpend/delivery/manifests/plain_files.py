"""Edits the manifests that `-f` names."""

import os
from collections.abc import Sequence
from pathlib import Path

from unpend.delivery.editing.yaml_edit import patch_yaml_text
from unpend.delivery.manifests.rebase import UneditableError
from unpend.errors import InputError
from unpend.fixes.proposal import FileEdit
from unpend.model.fixes import Reference
from unpend.model.patches import PatchOperation, to_json_pointer
from unpend.sources.manifests.files import ManifestObject, find_matching_manifests, read_manifests
from unpend.text.english import format_list


class PlainManifests:
    def __init__(self, paths: Sequence[str]) -> None:
        self.name = format_list(paths)
        self.objects = read_manifests(paths)

    def find_object(self, target: Reference) -> ManifestObject | None:
        copies = find_matching_manifests(target, self.objects)
        if len(copies) > 1:
            files = format_list(copy.file for copy in copies)
            raise UneditableError(f"it is written {len(copies)} times, in {files}; name one file, or use -k")
        return copies[0] if copies else None

    def build_edits(self, patches: Sequence[tuple[ManifestObject, list[PatchOperation]]]) -> list[FileEdit]:
        edits: dict[str, FileEdit] = {}
        for written, patch in patches:
            edit = edits.get(written.file) or start_file_edit(written.file)
            edits[written.file] = with_manifest_patch(edit, written, patch)
        return list(edits.values())

    def build_apply_arguments(
        self, written: ManifestObject, namespace: str | None
    ) -> tuple[str | None, list[str]] | None:
        """The namespace and arguments for kubectl; None if no one command applies the file."""
        if all(one.namespace in (None, namespace) for one in self.objects if one.file == written.file):
            return namespace, ["apply", "-f", written.file]
        return (None, ["apply", "-f", written.file]) if written.namespace else None


def start_file_edit(file: str) -> FileEdit:
    if not os.path.isfile(file):  # noqa: PTH113 - Path.is_file can raise
        raise UneditableError(f"{file} is not a regular file")
    try:
        text = Path(file).read_bytes()
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror}") from None
    return FileEdit(file, text, text)


def with_manifest_patch(edit: FileEdit, written: ManifestObject, patch: Sequence[PatchOperation]) -> FileEdit:
    within = [operation | {"path": to_json_pointer(written.item_path) + operation["path"]} for operation in patch]
    try:
        return edit._replace(after=patch_yaml_text(edit.after, written.document_index, within, edit.path))
    except InputError as error:
        raise UneditableError(str(error)) from None
