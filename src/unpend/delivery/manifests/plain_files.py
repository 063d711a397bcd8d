"""Edits the manifests that `-f` names."""

import os
from collections.abc import Sequence
from pathlib import Path

from unpend.delivery.editing.errors import UneditableError
from unpend.delivery.editing.yaml_edit import patch_yaml_text
from unpend.errors import InputError
from unpend.fixes.proposal import FileEdit
from unpend.model.fixes import Reference
from unpend.model.patches import PatchOperation, to_json_pointer
from unpend.sources.formats.content import make_read_error
from unpend.sources.manifests.files import ManifestObject, find_matching_manifests, read_manifests
from unpend.text.english import format_list


class PlainManifests:
    """The objects in some files and folders, each of which is edited where it is written."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.name = format_list(paths)
        self.objects = read_manifests(paths)

    def find_object(self, target: Reference) -> ManifestObject | None:
        """Raises UneditableError if the object is written more than once."""
        copies = find_matching_manifests(target, self.objects)
        if len(copies) > 1:
            files = format_list(copy.file for copy in copies)
            raise UneditableError(f"it is written {len(copies)} times, in {files}; name one file, or use -k")
        return copies[0] if copies else None

    def build_edits(self, patches: Sequence[tuple[ManifestObject, list[PatchOperation]]]) -> list[FileEdit]:
        """Gives one edit for each file that holds a patched object."""
        edits: dict[str, FileEdit] = {}
        for written, patch in patches:
            edit = edits.get(written.file) or start_file_edit(written.file)
            edits[written.file] = with_manifest_patch(edit, written, patch)
        return list(edits.values())

    def describe_apply(self, written: ManifestObject) -> tuple[list[str], list[ManifestObject]]:
        """The arguments with which kubectl applies an object, and all the objects that they apply."""
        return ["apply", "-f", written.file], [other for other in self.objects if other.file == written.file]


def start_file_edit(file: str) -> FileEdit:
    """Reads a file into an edit that changes nothing yet."""
    if not os.path.isfile(file):  # noqa: PTH113 - Path.is_file can raise
        raise UneditableError(f"{file} is not a regular file")
    try:
        content = Path(file).read_bytes()
    except OSError as error:
        raise make_read_error(file, error) from None
    return FileEdit(file, content, content)


def with_manifest_patch(edit: FileEdit, written: ManifestObject, patch: Sequence[PatchOperation]) -> FileEdit:
    """The edit, with a patch of one of the file's objects added to it."""
    prefix = to_json_pointer(written.item_path)
    document_patch = [operation | {"path": prefix + operation["path"]} for operation in patch]
    try:
        return edit._replace(after=patch_yaml_text(edit.after, written.document_index, document_patch, edit.path))
    except InputError as error:
        raise UneditableError(str(error)) from None
