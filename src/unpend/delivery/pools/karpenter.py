"""A change of a NodePool, as a diff of its manifest."""

import pathlib

from unpend.delivery.pools.instructions import Instructions
from unpend.delivery.yaml_edit import edited
from unpend.errors import InputError
from unpend.fixes.proposals import FileEdit
from unpend.model.changes import Change
from unpend.model.patches import value_at
from unpend.sources.content import load
from unpend.sources.documents import documents_of


def instructions(path: str, change: Change, apply: str) -> Instructions | None:
    """None if the file cannot be edited safely."""
    wanted = change.object.kind, change.object.name
    try:
        content = load(path) if pathlib.Path(path).is_file() else None
        for at, document in enumerate(documents_of(content) if content else ()):
            if (value_at(document, ("kind",)), value_at(document, ("metadata", "name"))) == wanted:
                before = pathlib.Path(path).read_bytes()
                edit = FileEdit(path, before, edited(before, at, change.patch or [], path))
                return Instructions("manifest", "In its manifest:", [edit], [apply])
    except InputError:
        pass
    return None
