"""The Helm values inside an Argo CD Application, a Flux HelmRelease or a k3s HelmChart."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.delivery.config_files import ConfigFiles
from unpend.delivery.editing.yaml_edit import patch_yaml_text
from unpend.delivery.editing.yaml_spans import parse_document_spans
from unpend.delivery.managers import RELEASE_NAME_ANNOTATION, find_manager
from unpend.delivery.manifests.plain_files import start_file_edit, with_manifest_patch
from unpend.delivery.manifests.rebase import UneditableError
from unpend.errors import InputError
from unpend.fixes.proposal import FileEdit, Proposal
from unpend.model.meta import ApiObject
from unpend.model.patches import FieldPath, PatchOperation, apply_patch, compute_patch, make_set_operation, value_at
from unpend.sources.formats.content import InputContent, read_input
from unpend.sources.formats.json_or_yaml import parse_documents
from unpend.sources.helm.values import ValuesOverlay, list_assignments, merge_values, parse_values, to_dotted_key
from unpend.sources.manifests.files import ManifestObject
from unpend.view import ClusterView

_LITERAL_HEADER = re.compile(r"\|[-+]?[ \t]*(#[^\r\n]*)?\r?\n")


class EmbeddedValues(NamedTuple):
    manifest_object: ManifestObject
    title: str
    path: FieldPath
    release_name: str
    chart_version: object = None
    # Whether the values are YAML in a string.
    is_text: bool = False
    # Dotted keys that are set elsewhere in the object, and win.
    overridden_keys: Sequence[object] = ()

    @property
    def values(self) -> dict[str, Any]:
        found = self.manifest_object.get_field(*self.path)
        if isinstance(found, str):
            return parse_values(
                InputContent(f"{self.manifest_object.file}: the values of {self.title}", found.encode())
            )
        if not isinstance(found or {}, dict):
            raise InputError(f"{self.manifest_object.file}: the values of {self.title} are not a mapping")
        return found or {}


def find_embedded_values(
    subject: ApiObject, cluster: Cluster, objects: Sequence[ManifestObject]
) -> EmbeddedValues | None:
    """The block that configures the release to which the object belongs."""
    manager, metadata = find_manager(cluster, subject), subject.metadata
    release = metadata.annotations.get(RELEASE_NAME_ANNOTATION) or metadata.labels.get("app.kubernetes.io/instance")
    blocks = [block for written in objects for block in _blocks(written, subject.namespace)]
    if manager and manager.category == "gitops":
        blocks = [block for block in blocks if block.title == manager.title]
    else:
        blocks = [block for block in blocks if block.release_name == release]
    if len(blocks) > 1:
        blocks = [block for block in blocks if block.release_name == release] or blocks
    # A HelmChartConfig's values are laid over its HelmChart's.
    if len(blocks) == 2 and {block.manifest_object.get_field("kind") for block in blocks} == {
        "HelmChart",
        "HelmChartConfig",
    }:
        return next(block for block in blocks if block.manifest_object.get_field("kind") == "HelmChartConfig")
    if len(blocks) > 1:
        raise UneditableError(f"{len(blocks)} charts there could be the one that makes {subject.name}")
    return blocks[0] if blocks else None


def find_embedded_overlay(
    proposal: Proposal, block: EmbeddedValues, view: ClusterView, places: ConfigFiles
) -> ValuesOverlay:
    """The values that make the fix, proven by rendering."""
    from unpend.delivery.helm import deliver

    if not places.chart:
        raise UneditableError(f"it holds {block.title}, but finding the value to set there needs --chart")
    below = merge_values(*(parse_values(read_input(file)) for file in places.values))
    values = merge_values(below, block.values)
    version = places.version or (str(block.chart_version) if block.chart_version else None)
    found = deliver.find_values_for_fix(
        proposal, places.chart, version, block.release_name, proposal.subject.namespace, values, view
    )
    if not found:
        raise UneditableError(f"no value of the chart of {block.title} makes this change")
    if held := [to_dotted_key(key) for key in found.deleted_keys if value_at(below, key) is not None]:
        raise UneditableError(f"{held[0]} is the value to delete, but it is in a values file, not in {block.title}")
    for key in (to_dotted_key(path) for path, _ in list_assignments(found.values)):
        if any(f"{other}.".replace("[", ".").startswith(f"{key}.") for other in block.overridden_keys):
            raise UneditableError(f"{key} is the value to change, but {block.title} also sets it outside its values")
    return found


def build_embedded_values_patch(block: EmbeddedValues, overlay: ValuesOverlay) -> list[PatchOperation]:
    """For the object that holds the block."""
    manifest = block.manifest_object.manifest
    value = _text(block.manifest_object.get_field(*block.path) or "", block, overlay) if block.is_text else None
    after = apply_patch(manifest, [make_set_operation(manifest, block.path, value or overlay.apply_to(block.values))])
    return list(compute_patch(manifest, after))


def edit_embedded_values_text(block: EmbeddedValues, overlay: ValuesOverlay) -> FileEdit | None:
    """Edits the lines of a `values: |` string, so that the diff shows no other value. None for any other form."""
    edit = start_file_edit(block.manifest_object.file)
    # This also shows that the file can be edited.
    expected = parse_documents(
        InputContent(
            edit.path,
            with_manifest_patch(edit, block.manifest_object, build_embedded_values_patch(block, overlay)).after,
        )
    )
    text = edit.before.decode("utf-8-sig")
    span = [root for root in parse_document_spans(text) if root.kind != "null"][block.manifest_object.document_index]
    for step in (*block.manifest_object.item_path, *block.path):
        entries = [entry for at, entry in enumerate(span.entries) if step in (entry.key, at)]
        if not entries:
            return None
        span = entries[-1].value
    header = _LITERAL_HEADER.match(text, span.start, span.end)
    if not header:
        return None
    body = text[header.end() : span.end].replace("\r\n", "\n")
    margin = re.search(r"^ +(?=\S)", body, re.MULTILINE)
    lines = textwrap.indent(_text(textwrap.dedent(body), block, overlay), margin[0] if margin else "").rstrip("\n")
    lines = lines.replace("\n", "\r\n" if "\r" in header[0] else "\n")
    mark = edit.before[: len(edit.before) - len(text.encode())]
    after = mark + (text[: header.end()] + lines + text[span.end :]).encode()
    return (
        edit._replace(after=after) if parse_documents(InputContent(edit.path, after, len(mark))) == expected else None
    )


def _blocks(written: ManifestObject, namespace: str) -> Iterator[EmbeddedValues]:
    name, field = written.get_field("metadata", "name"), written.get_field
    match str(field("apiVersion")).partition("/")[0], field("kind"):
        case "argoproj.io", "Application":
            sources = field("spec", "sources")
            paths: list[FieldPath] = [
                ("spec", "sources", at) for at in range(len(sources) if isinstance(sources, list) else 0)
            ]
            for source in paths or [("spec", "source")]:
                if field(*source, "chart") or field(*source, "helm") is not None:
                    yield _in_application(written, source)
        case "helm.toolkit.fluxcd.io", "HelmRelease":
            target = field("spec", "targetNamespace")
            if (target or written.namespace or namespace) == namespace:
                release = field("spec", "releaseName") or (f"{target}-{name}" if target else name)
                version = field("spec", "chart", "spec", "version")
                overridden = _each(field("spec", "valuesFrom"), "targetPath")
                title = f"Flux HelmRelease {name}"
                yield EmbeddedValues(written, title, ("spec", "values"), release, version, overridden_keys=overridden)
        case "helm.cattle.io", "HelmChart" | "HelmChartConfig":
            overridden = list(field("spec", "set")) if isinstance(field("spec", "set"), dict) else []
            title, version = f"k3s HelmChart {name}", field("spec", "version")
            yield EmbeddedValues(
                written, title, ("spec", "valuesContent"), name, version, is_text=True, overridden_keys=overridden
            )


def _in_application(written: ManifestObject, source: FieldPath) -> EmbeddedValues:
    name, options = written.get_field("metadata", "name"), (*source, "helm")
    # Argo CD ignores `values` if there is a `valuesObject`.
    is_text = bool(written.get_field(*options, "values")) and written.get_field(*options, "valuesObject") is None
    return EmbeddedValues(
        written,
        f"Argo CD Application {name}",
        (*options, "values" if is_text else "valuesObject"),
        written.get_field(*options, "releaseName") or name,
        written.get_field(*source, "targetRevision") if written.get_field(*source, "chart") else None,
        is_text,
        _each(written.get_field(*options, "parameters"), "name"),
    )


def _each(items: object, key: str) -> list[object]:
    return [item.get(key) for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _text(before: str, block: EmbeddedValues, overlay: ValuesOverlay) -> str:
    try:
        changes = list(compute_patch(block.values, overlay.apply_to(block.values)))
        return patch_yaml_text(before.encode(), 0, changes, f"the values of {block.title}").decode()
    except InputError as error:
        raise UneditableError(str(error)) from None
