"""Writes an overlay into the Helm values that a manifest holds."""

import re
import textwrap

from unpend.delivery.editing.errors import UneditableError
from unpend.delivery.editing.yaml_edit import patch_yaml_text
from unpend.delivery.editing.yaml_spans import parse_document_spans
from unpend.delivery.gitops.embedded_values import EmbeddedValues
from unpend.delivery.manifests.deliver import EditableManifests
from unpend.delivery.manifests.plain_files import PlainManifests
from unpend.errors import InputError
from unpend.fixes.proposal import FileEdit
from unpend.model.patches import PatchOperation, apply_patch, compute_patch, make_set_operation
from unpend.sources.formats.content import InputContent
from unpend.sources.formats.json_or_yaml import parse_documents
from unpend.sources.helm.values import ValuesOverlay

_LITERAL_BLOCK_HEADER = re.compile(r"\|[-+]?[ \t]*(#[^\r\n]*)?\r?\n")


def edit_embedded_values(embedded: EmbeddedValues, overlay: ValuesOverlay, files: EditableManifests) -> list[FileEdit]:
    """Raises UneditableError if that cannot be done safely."""
    edits = files.build_edits([(embedded.manifest_object, _build_manifest_patch(embedded, overlay))])
    if embedded.is_text and isinstance(files, PlainManifests):
        return [_narrow_to_changed_lines(edits[0], embedded, overlay)]
    return edits


def _build_manifest_patch(embedded: EmbeddedValues, overlay: ValuesOverlay) -> list[PatchOperation]:
    manifest = embedded.manifest_object.manifest
    text = None
    if embedded.is_text:
        text = _edit_values_text(embedded.manifest_object.get_field(*embedded.path) or "", embedded, overlay)
    operation = make_set_operation(manifest, embedded.path, text or overlay.apply_to(embedded.read_values()))
    return list(compute_patch(manifest, apply_patch(manifest, [operation])))


def _edit_values_text(text: str, embedded: EmbeddedValues, overlay: ValuesOverlay) -> str:
    try:
        values = embedded.read_values()
        patch = list(compute_patch(values, overlay.apply_to(values)))
        return patch_yaml_text(text.encode(), 0, patch, f"the values of {embedded.title}").decode()
    except InputError as error:
        raise UneditableError(str(error)) from None


def _narrow_to_changed_lines(edit: FileEdit, embedded: EmbeddedValues, overlay: ValuesOverlay) -> FileEdit:
    """Redoes an edit of a whole `values: |` string line by line, so that the diff shows no other value.

    The edit stays as it is if the string has another form, or if the result would not mean the same.
    """
    text = edit.before.decode("utf-8-sig")
    bounds = _find_values_bounds(text, embedded)
    header = _LITERAL_BLOCK_HEADER.match(text, *bounds) if bounds else None
    if not bounds or not header:
        return edit
    start, end = header.end(), bounds[1]
    old_body = text[start:end].replace("\r\n", "\n")
    indent = re.search(r"^ +(?=\S)", old_body, re.MULTILINE)
    new_values = _edit_values_text(textwrap.dedent(old_body), embedded, overlay)
    new_body = textwrap.indent(new_values, indent[0] if indent else "").rstrip("\n")
    if "\r" in header[0]:
        new_body = new_body.replace("\n", "\r\n")

    byte_order_mark = edit.before[: len(edit.before) - len(text.encode())]
    after = byte_order_mark + (text[:start] + new_body + text[end:]).encode()
    expected = parse_documents(InputContent(edit.path, edit.after))
    if parse_documents(InputContent(edit.path, after, len(byte_order_mark))) != expected:
        return edit
    return edit._replace(after=after)


def _find_values_bounds(text: str, embedded: EmbeddedValues) -> tuple[int, int] | None:
    """Where in the file's text the values start and end. None if it has none."""
    documents = [span for span in parse_document_spans(text) if span.kind != "null"]
    span = documents[embedded.manifest_object.document_index]
    for step in (*embedded.manifest_object.item_path, *embedded.path):
        entries = [entry for position, entry in enumerate(span.entries) if step in (entry.key, position)]
        if not entries:
            return None
        span = entries[-1].value
    return span.start, span.end
