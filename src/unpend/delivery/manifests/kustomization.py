"""Adds a patch to the kustomization that `-k` names, and builds a copy to see that it has that effect alone."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from unpend.delivery.editing.yaml_format import to_block_yaml
from unpend.delivery.manifests.plain_files import start_file_edit, with_manifest_patch
from unpend.delivery.manifests.rebase import UneditableError
from unpend.errors import InputError
from unpend.fixes.proposal import FileEdit
from unpend.model.fixes import Reference
from unpend.model.patches import PatchOperation, apply_patch, make_append_operation, parse_json_pointer, to_json_pointer
from unpend.sources.formats.content import InputContent, make_printable, read_input
from unpend.sources.formats.json_or_yaml import parse_documents
from unpend.sources.manifests.files import ManifestObject, find_matching_manifests, parse_manifest_objects
from unpend.text.english import format_quote

_FILE_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_PATIENCE_SECONDS = 120


class Kustomization:
    def __init__(self, folder: str) -> None:
        self.name = folder
        file = next((str(Path(folder, name)) for name in _FILE_NAMES if os.path.isfile(Path(folder, name))), None)  # noqa: PTH113
        if file is None:
            raise InputError(f"{make_printable(folder)}: is not a folder with a kustomization.yaml")
        self.file, self.objects = file, _build(Path(folder), folder)
        self._own = ManifestObject(next(iter(parse_documents(read_input(file))), {}), file, 0)

    def find_object(self, target: Reference) -> ManifestObject | None:
        return next(iter(find_matching_manifests(target, self.objects)), None)

    def build_edits(self, patches: Sequence[tuple[ManifestObject, list[PatchOperation]]]) -> list[FileEdit]:
        """Each patch is a new file, listed last so that it acts on what the other patches made."""
        own, files, expected = start_file_edit(self._own.file), [], [one.manifest for one in self.objects]
        for written, patch in patches:
            text = (to_block_yaml([*_name_checks(written, patch), *patch]) + "\n").encode()
            label = re.sub(
                r"[^a-z0-9]+", "-", f"{written.get_field('kind')}-{written.get_field('metadata', 'name')}".lower()
            )
            name = f"{label[:100]}-{hashlib.sha256(text).hexdigest()[:6]}.patch.yaml"
            if os.path.lexists(Path(self.name, name)):
                raise UneditableError(f"{name} is there already")
            files.append(FileEdit(str(Path(self.name, name)), b"", text))
            current = parse_documents(InputContent(own.path, own.after))[0]
            entry = {"path": name, "target": self._target(written)}
            own = with_manifest_patch(own, self._own, [make_append_operation(current, ("patches",), entry)])
            position = self.objects.index(written)
            expected[position] = apply_patch(expected[position], patch)
        if [one.manifest for one in self._build_copy([own, *files])] != expected:
            raise UneditableError("with a patch it builds something else: do `replicas` or `replacements` set this?")
        return [*files, own]

    def build_apply_arguments(
        self, written: ManifestObject, namespace: str | None
    ) -> tuple[str | None, list[str]] | None:
        if all(one.namespace in (None, namespace) for one in self.objects):
            return namespace, ["apply", "-k", self.name]
        return (None, ["apply", "-k", self.name]) if written.namespace else None

    def _target(self, written: ManifestObject) -> dict[str, Any]:
        """Patches are applied before this kustomization's prefix, suffix and namespace. The name is a pattern."""
        name = written.get_field("metadata", "name")
        name = name.removeprefix(self._own.get_field("namePrefix") or "").removesuffix(
            self._own.get_field("nameSuffix") or ""
        )
        where = {"namespace": written.namespace} if written.namespace and not self._own.get_field("namespace") else {}
        return {"kind": written.get_field("kind"), "name": name.replace(".", r"\."), **where}

    def _build_copy(self, edits: Sequence[FileEdit]) -> list[ManifestObject]:
        """The copy is made of links, as far up as the kustomization reaches with `..`."""
        real = Path(self.name).resolve()
        reach = max((path.count(b"..") for path in edits[0].before.split()), default=0)
        top = [real, *real.parents][: reach + 1][-1]
        with tempfile.TemporaryDirectory(prefix="unpend-") as temporary:
            copy = Path(temporary, "top", real.relative_to(top))
            try:
                copy.mkdir(parents=True)
                for edit in edits:
                    (copy / Path(edit.path).name).write_bytes(edit.after)
                for original, mirror in list(zip([real, *real.parents], [copy, *copy.parents], strict=False))[
                    : reach + 1
                ]:
                    for entry in original.iterdir():
                        if not (mirror / entry.name).exists():
                            (mirror / entry.name).symlink_to(entry)
                # The folder itself was built with the restriction, which links would break.
                return _build(copy, self.name, "--load-restrictor=LoadRestrictionsNone")
            except (InputError, OSError) as error:
                raise UneditableError(f"a copy with the patch does not build ({error})") from None


def _name_checks(written: ManifestObject, patch: Sequence[PatchOperation]) -> Iterator[PatchOperation]:
    """So that the build fails, rather than patch another container, if the base is reordered."""
    paths = [parse_json_pointer(operation["path"]) for operation in patch]
    items = (path[: depth + 1] for path in paths for depth, step in enumerate(path) if step.isdecimal())
    for item in dict.fromkeys(items):
        if name := written.get_field(*item, "name"):
            yield {"op": "test", "path": to_json_pointer((*item, "name")), "value": name}


def _build(folder: Path, name: str, *flags: str) -> list[ManifestObject]:
    programs = (["kubectl", "kustomize"], ["kustomize", "build"])
    program = next((program for program in programs if shutil.which(program[0])), None)
    if program is None:
        raise InputError("-k needs kubectl or kustomize on the PATH")
    try:
        result = subprocess.run(  # noqa: S603 - the user's own program
            [*program, *flags, folder.absolute()],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"{make_printable(name)}: {program[0]} did not build it: {error}") from None
    if result.returncode:
        cause = make_printable(format_quote(result.stderr.decode(errors="replace")))
        raise InputError(f"{make_printable(name)}: {program[0]} cannot build it: {cause}")
    return list(parse_manifest_objects(InputContent(make_printable(name), result.stdout), name))
