"""Writes an overlay into the last of the user's values files, which is the one that wins."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from unpend.delivery.editing.diffs import format_unified_diff
from unpend.delivery.editing.yaml_edit import patch_yaml_text
from unpend.errors import InputError
from unpend.fixes.proposal import FileEdit, Proposal
from unpend.model.patches import FieldPath, PatchOperation, make_remove_operation, to_json_pointer, value_at
from unpend.sources.formats.content import make_printable
from unpend.sources.formats.json_or_yaml import parse_documents
from unpend.sources.helm.user_values import ValuesFiles
from unpend.sources.helm.values import HelmValues, ValuesOverlay, list_assignments, merge_values, parse_values


def with_values_edit(
    proposal: Proposal, files: ValuesFiles, overlay: ValuesOverlay, has_default: Callable[[FieldPath], bool]
) -> Proposal:
    """Adds the edit and its diff to a delivered fix or, if the file cannot be edited safely, the reason."""
    if not files:
        return proposal
    try:
        edit = _build_edit(files, overlay, has_default)
    except InputError as error:
        return proposal.with_side_effects(f"Change the values yourself: {error}.")
    diff = format_unified_diff(edit)
    if not diff:
        return proposal
    return replace(proposal, delivery=structs.replace(proposal.delivery, diff=diff), edits=[edit])


def _build_edit(files: ValuesFiles, overlay: ValuesOverlay, has_default: Callable[[FieldPath], bool]) -> FileEdit:
    *earlier_files, last_file = files.contents
    path = files.paths[-1]
    if not Path(path).is_file():
        raise InputError(f"{last_file.name} is not a file that can be edited")
    earlier_values: HelmValues = {}
    for content in earlier_files:
        values = parse_values(content)
        if deleted_key := overlay.find_deleted_key_in(values):
            raise InputError(f"{content.name} sets {make_printable(deleted_key)}, which no later file can remove")
        earlier_values = merge_values(earlier_values, values)

    last_values = parse_values(last_file)
    patch: list[PatchOperation] = []
    for key, value in list_assignments(overlay.values):
        # A null is written only where it has something to remove.
        if value is not None or has_default(key) or value_at(earlier_values, key) is not None:
            patch.append({"op": "add", "path": to_json_pointer(key), "value": value})
        elif value_at(last_values, key) is not None:
            patch.append(make_remove_operation(key))
    before = Path(path).read_bytes()
    last_document = max(len(parse_documents(last_file)) - 1, 0)
    return FileEdit(path, before, patch_yaml_text(before, last_document, patch, last_file.name))
