"""Delivers a change of a Karpenter NodePool as an edit of its manifest."""

from pathlib import Path

from unpend.delivery.editing.yaml_edit import patch_yaml_text
from unpend.delivery.pools.instructions import PoolInstructions
from unpend.errors import InputError
from unpend.fixes.proposal import FileEdit
from unpend.model.fixes import Change
from unpend.model.patches import value_at
from unpend.sources.formats.content import read_input
from unpend.sources.formats.json_or_yaml import parse_documents


def build_karpenter_instructions(path: str, change: Change, apply_command: str) -> PoolInstructions | None:
    """Returns the edit with the command that applies it, or None if the file cannot be edited safely."""
    if not Path(path).is_file():
        return None
    try:
        document_index = _find_document_index(path, change)
        if document_index is None:
            return None
        before = Path(path).read_bytes()
        after = patch_yaml_text(before, document_index, change.patch or [], path)
    except InputError:
        return None
    return PoolInstructions("manifest", "In its manifest:", [FileEdit(path, before, after)], [apply_command])


def _find_document_index(path: str, change: Change) -> int | None:
    for index, document in enumerate(parse_documents(read_input(path))):
        has_kind = value_at(document, ("kind",)) == change.object.kind
        if has_kind and value_at(document, ("metadata", "name")) == change.object.name:
            return index
    return None
