"""A change of a NodePool, as a diff of its manifest."""

import pathlib

from unpend.delivery.editing.yaml_edit import patch_yaml_text
from unpend.delivery.pools.instructions import PoolInstructions
from unpend.errors import InputError
from unpend.fixes.proposal import FileEdit
from unpend.model.fixes import Change
from unpend.model.patches import value_at
from unpend.sources.formats.content import read_input
from unpend.sources.formats.json_or_yaml import parse_documents


def build_karpenter_instructions(path: str, change: Change, apply: str) -> PoolInstructions | None:
    """None if the file cannot be edited safely."""
    wanted = change.object.kind, change.object.name
    try:
        content = read_input(path) if pathlib.Path(path).is_file() else None
        for at, document in enumerate(parse_documents(content) if content else ()):
            if (value_at(document, ("kind",)), value_at(document, ("metadata", "name"))) == wanted:
                before = pathlib.Path(path).read_bytes()
                edit = FileEdit(path, before, patch_yaml_text(before, at, change.patch or [], path))
                return PoolInstructions("manifest", "In its manifest:", [edit], [apply])
    except InputError:
        pass
    return None
