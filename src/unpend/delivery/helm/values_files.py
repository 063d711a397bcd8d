"""The user's Helm values files, of which the last is the one to edit."""

import pathlib
from collections.abc import Callable
from typing import NamedTuple, Self

from unpend.delivery.editing.diffs import format_unified_diff
from unpend.delivery.editing.yaml_edit import patch_yaml_text
from unpend.errors import InputError
from unpend.fixes.proposal import FileEdit
from unpend.model.patches import FieldPath, make_remove_operation, to_json_pointer, value_at
from unpend.sources.formats.content import InputContent, make_printable, read_input
from unpend.sources.formats.json_or_yaml import parse_documents
from unpend.sources.helm.values import ValuesOverlay, list_assignments, merge_values, parse_values, to_dotted_key


class ValuesFiles(NamedTuple):
    contents: tuple[InputContent, ...]
    paths: tuple[str, ...]

    @classmethod
    def load(cls, paths: tuple[str, ...]) -> Self:
        return cls(tuple(map(read_input, paths)), paths)

    def __bool__(self) -> bool:
        return bool(self.paths)

    def build_edit(self, overlay: ValuesOverlay, has_default: Callable[[FieldPath], bool]) -> tuple[FileEdit, str]:
        """Of the last values file, with its diff. Raises InputError if that cannot be done safely."""
        last, path = self.contents[-1], self.paths[-1]
        if not pathlib.Path(path).is_file():
            raise InputError(f"{last.name} is not a file that can be edited")
        for earlier in self.contents[:-1]:
            if held := [
                to_dotted_key(key) for key in overlay.deleted_keys if value_at(parse_values(earlier), key) is not None
            ]:
                raise InputError(f"{earlier.name} sets {make_printable(held[0])}, which no later file can remove")
        below = merge_values(*map(parse_values, self.contents[:-1]))
        own, before = parse_values(last), pathlib.Path(path).read_bytes()
        patch = []
        for key, value in list_assignments(overlay.values):
            if value is not None or has_default(key) or value_at(below, key) is not None:
                patch.append({"op": "add", "path": to_json_pointer(key), "value": value})
            elif value_at(own, key) is not None:
                patch.append(make_remove_operation(key))
        edit = FileEdit(path, before, patch_yaml_text(before, max(len(parse_documents(last)) - 1, 0), patch, last.name))
        return edit, format_unified_diff(edit)
