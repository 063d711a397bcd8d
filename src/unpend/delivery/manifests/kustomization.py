"""Adds a patch to the kustomization that `-k` names, and builds a copy to see that it has that effect alone."""

import hashlib
import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from unpend.delivery.editing.errors import UneditableError
from unpend.delivery.editing.yaml_format import to_block_yaml
from unpend.delivery.manifests.plain_files import start_file_edit, with_manifest_patch
from unpend.delivery.manifests.rebase import list_name_tests
from unpend.errors import InputError
from unpend.fixes.proposal import FileEdit
from unpend.model.fixes import Reference
from unpend.model.patches import PatchOperation, apply_patch, make_append_operation
from unpend.sources.formats.content import InputContent, read_input
from unpend.sources.formats.json_or_yaml import parse_documents
from unpend.sources.manifests.files import ManifestObject, find_matching_manifests
from unpend.sources.manifests.kustomize import build_kustomization, find_kustomization_file

_MAX_STEM_LENGTH = 100


class Kustomization:
    """The objects that a kustomization builds. They are edited by adding patches, so its bases stay as they are."""

    def __init__(self, folder: str) -> None:
        self.name = folder
        file = find_kustomization_file(folder)
        self.objects = build_kustomization(Path(folder), folder)
        document: dict[str, Any] = next(iter(parse_documents(read_input(file))), {})
        self._kustomization = ManifestObject(document, file, document_index=0)

    def find_object(self, target: Reference) -> ManifestObject | None:
        return next(iter(find_matching_manifests(target, self.objects)), None)

    def build_edits(self, patches: Sequence[tuple[ManifestObject, list[PatchOperation]]]) -> list[FileEdit]:
        """Each patch is a new file, listed last so that it acts on what the other patches made."""
        kustomization_edit = start_file_edit(self._kustomization.file)
        patch_files = []
        expected = [built.manifest for built in self.objects]
        for built, patch in patches:
            patch_file = self._make_patch_file(built, patch)
            patch_files.append(patch_file)
            entry = {"path": Path(patch_file.path).name, "target": self._build_target(built)}
            document = parse_documents(InputContent(kustomization_edit.path, kustomization_edit.after))[0]
            addition = make_append_operation(document, ("patches",), entry)
            kustomization_edit = with_manifest_patch(kustomization_edit, self._kustomization, [addition])
            position = self.objects.index(built)
            expected[position] = apply_patch(expected[position], patch)
        if [built.manifest for built in self._build_copy(kustomization_edit, patch_files)] != expected:
            raise UneditableError("with a patch it builds something else: do `replicas` or `replacements` set this?")
        return [*patch_files, kustomization_edit]

    def describe_apply(self, _built: ManifestObject) -> tuple[list[str], list[ManifestObject]]:
        """The arguments with which kubectl applies an object, and all the objects that they apply."""
        return ["apply", "-k", self.name], self.objects

    def _make_patch_file(self, built: ManifestObject, patch: list[PatchOperation]) -> FileEdit:
        content = (to_block_yaml([*list_name_tests(built.manifest, patch), *patch]) + "\n").encode()
        stem = re.sub(r"[^a-z0-9]+", "-", f"{built.kind}-{built.name}".lower())[:_MAX_STEM_LENGTH]
        path = Path(self.name, f"{stem}-{hashlib.sha256(content).hexdigest()[:6]}.patch.yaml")
        if os.path.lexists(path):
            raise UneditableError(f"{path.name} is there already")
        return FileEdit(str(path), b"", content)

    def _build_target(self, built: ManifestObject) -> dict[str, Any]:
        """Selects the object as it is before this kustomization's prefix, suffix and namespace, as patches see it."""
        read_field = self._kustomization.get_field
        name = built.name.removeprefix(read_field("namePrefix") or "").removesuffix(read_field("nameSuffix") or "")
        # The name is a regular expression.
        target = {"kind": built.kind, "name": name.replace(".", r"\.")}
        if built.namespace and not read_field("namespace"):
            target["namespace"] = built.namespace
        return target

    def _build_copy(self, kustomization_edit: FileEdit, patch_files: Sequence[FileEdit]) -> list[ManifestObject]:
        """Builds an edited copy. That is made of links, as far up as the kustomization reaches with `..`."""
        folder = Path(self.name).resolve()
        levels_up = max((word.count(b"..") for word in kustomization_edit.before.split()), default=0)
        originals = [folder, *folder.parents][: levels_up + 1]
        with tempfile.TemporaryDirectory(prefix="unpend-") as temporary:
            copy = Path(temporary, "top", folder.relative_to(originals[-1]))
            try:
                copy.mkdir(parents=True)
                for edit in (kustomization_edit, *patch_files):
                    (copy / Path(edit.path).name).write_bytes(edit.after)
                for original, mirror in zip(originals, [copy, *copy.parents], strict=False):
                    _link_missing_entries(original, mirror)
                # The folder itself was built with the restriction, which links would break.
                return build_kustomization(copy, self.name, "--load-restrictor=LoadRestrictionsNone")
            except (InputError, OSError) as error:
                raise UneditableError(f"a copy with the patch does not build ({error})") from None


def _link_missing_entries(original: Path, mirror: Path) -> None:
    for entry in original.iterdir():
        if not (mirror / entry.name).exists():
            (mirror / entry.name).symlink_to(entry)
