"""The user's Helm values files, of which the last is the one to edit."""

import pathlib
from collections.abc import Callable
from typing import NamedTuple, Self

from unpend.delivery.diffs import unified
from unpend.delivery.helm_values import Overlay, dotted, merged, parsed, settings
from unpend.delivery.yaml_edit import edited
from unpend.errors import InputError
from unpend.fixes.proposals import FileEdit
from unpend.model.patches import Path, pointer, removing, value_at
from unpend.sources.content import Content, load, printable
from unpend.sources.documents import documents_of


class ValuesFiles(NamedTuple):
    contents: tuple[Content, ...]
    paths: tuple[str, ...]

    @classmethod
    def load(cls, paths: tuple[str, ...]) -> Self:
        return cls(tuple(map(load, paths)), paths)

    def __bool__(self) -> bool:
        return bool(self.paths)

    def edit(self, overlay: Overlay, has_default: Callable[[Path], bool]) -> tuple[FileEdit, str]:
        """Of the last values file, with its diff. Raises InputError if that cannot be done safely."""
        last, path = self.contents[-1], self.paths[-1]
        if not pathlib.Path(path).is_file():
            raise InputError(f"{last.name} is not a file that can be edited")
        for earlier in self.contents[:-1]:
            if held := [dotted(key) for key in overlay.deleted if value_at(parsed(earlier), key) is not None]:
                raise InputError(f"{earlier.name} sets {printable(held[0])}, which no later file can remove")
        below = merged(*map(parsed, self.contents[:-1]))
        own, before = parsed(last), pathlib.Path(path).read_bytes()
        patch = []
        for key, value in settings(overlay.values):
            if value is not None or has_default(key) or value_at(below, key) is not None:
                patch.append({"op": "add", "path": pointer(key), "value": value})
            elif value_at(own, key) is not None:
                patch.append(removing(key))
        edit = FileEdit(path, before, edited(before, max(len(documents_of(last)) - 1, 0), patch, last.name))
        return edit, unified(edit)
