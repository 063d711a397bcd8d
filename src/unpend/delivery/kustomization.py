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

from unpend.delivery.drift import UneditableError
from unpend.delivery.manifest_files import Written, copies_of, objects_in
from unpend.delivery.manifests import patched, unchanged
from unpend.delivery.yaml_edit_text import block
from unpend.diagnosis.words import quoted
from unpend.errors import InputError
from unpend.fixes.proposals import FileEdit
from unpend.model.changes import Reference
from unpend.model.patches import Operation, appending, applied, pointer, steps
from unpend.sources.content import Content, load, printable
from unpend.sources.documents import documents_of

_FILE_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_PATIENCE_SECONDS = 120


class Kustomization:
    def __init__(self, folder: str) -> None:
        self.name = folder
        file = next((str(Path(folder, name)) for name in _FILE_NAMES if os.path.isfile(Path(folder, name))), None)  # noqa: PTH113
        if file is None:
            raise InputError(f"{printable(folder)}: is not a folder with a kustomization.yaml")
        self.file, self.objects = file, _build(Path(folder), folder)
        self._own = Written(next(iter(documents_of(load(file))), {}), file, 0)

    def find(self, target: Reference) -> Written | None:
        return next(iter(copies_of(target, self.objects)), None)

    def edits(self, patches: Sequence[tuple[Written, list[Operation]]]) -> list[FileEdit]:
        """Each patch is a new file, listed last so that it acts on what the other patches made."""
        own, files, expected = unchanged(self._own.file), [], [one.manifest for one in self.objects]
        for written, patch in patches:
            text = (block([*_name_checks(written, patch), *patch]) + "\n").encode()
            label = re.sub(r"[^a-z0-9]+", "-", f"{written.field('kind')}-{written.field('metadata', 'name')}".lower())
            name = f"{label[:100]}-{hashlib.sha256(text).hexdigest()[:6]}.patch.yaml"
            if os.path.lexists(Path(self.name, name)):
                raise UneditableError(f"{name} is there already")
            files.append(FileEdit(str(Path(self.name, name)), b"", text))
            current = documents_of(Content(own.path, own.after))[0]
            entry = {"path": name, "target": self._target(written)}
            own = patched(own, self._own, [appending(current, ("patches",), entry)])
            position = self.objects.index(written)
            expected[position] = applied(expected[position], patch)
        if [one.manifest for one in self._build_copy([own, *files])] != expected:
            raise UneditableError("with a patch it builds something else: do `replicas` or `replacements` set this?")
        return [*files, own]

    def applying(self, written: Written, namespace: str | None) -> tuple[str | None, list[str]] | None:
        if all(one.namespace in (None, namespace) for one in self.objects):
            return namespace, ["apply", "-k", self.name]
        return (None, ["apply", "-k", self.name]) if written.namespace else None

    def _target(self, written: Written) -> dict[str, Any]:
        """Patches are applied before this kustomization's prefix, suffix and namespace. The name is a pattern."""
        name = written.field("metadata", "name")
        name = name.removeprefix(self._own.field("namePrefix") or "").removesuffix(self._own.field("nameSuffix") or "")
        where = {"namespace": written.namespace} if written.namespace and not self._own.field("namespace") else {}
        return {"kind": written.field("kind"), "name": name.replace(".", r"\."), **where}

    def _build_copy(self, edits: Sequence[FileEdit]) -> list[Written]:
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


def _name_checks(written: Written, patch: Sequence[Operation]) -> Iterator[Operation]:
    """So that the build fails, rather than patch another container, if the base is reordered."""
    paths = [steps(operation["path"]) for operation in patch]
    items = (path[: depth + 1] for path in paths for depth, step in enumerate(path) if step.isdecimal())
    for item in dict.fromkeys(items):
        if name := written.field(*item, "name"):
            yield {"op": "test", "path": pointer((*item, "name")), "value": name}


def _build(folder: Path, name: str, *flags: str) -> list[Written]:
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
        raise InputError(f"{printable(name)}: {program[0]} did not build it: {error}") from None
    if result.returncode:
        cause = printable(quoted(result.stderr.decode(errors="replace")))
        raise InputError(f"{printable(name)}: {program[0]} cannot build it: {cause}")
    return list(objects_in(Content(printable(name), result.stdout), name))
