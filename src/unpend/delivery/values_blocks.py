"""The Helm values inside an Argo CD Application, a Flux HelmRelease or a k3s HelmChart."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from unpend.delivery.drift import UneditableError
from unpend.delivery.helm_values import Overlay, dotted, merged, parsed, settings
from unpend.delivery.managers import RELEASE_NAME, manager_of
from unpend.delivery.manifest_files import Written
from unpend.delivery.manifests import patched, unchanged
from unpend.delivery.places import Places
from unpend.delivery.yaml_edit import edited
from unpend.delivery.yaml_edit_spans import roots
from unpend.diagnosis.setting import Setting
from unpend.errors import InputError
from unpend.fixes.proposals import FileEdit, Proposal
from unpend.model.cluster import Cluster
from unpend.model.meta import Object
from unpend.model.patches import Operation, Path, applied, difference, setting, value_at
from unpend.sources.content import Content, load
from unpend.sources.documents import documents_of

_LITERAL_HEADER = re.compile(r"\|[-+]?[ \t]*(#[^\r\n]*)?\r?\n")


class Block(NamedTuple):
    written: Written
    title: str
    path: Path
    release: str
    version: object = None
    # Whether the values are YAML in a string.
    is_text: bool = False
    # Dotted keys that are set elsewhere in the object, and win.
    overridden: Sequence[object] = ()

    @property
    def values(self) -> dict[str, Any]:
        found = self.written.field(*self.path)
        if isinstance(found, str):
            return parsed(Content(f"{self.written.file}: the values of {self.title}", found.encode()))
        if not isinstance(found or {}, dict):
            raise InputError(f"{self.written.file}: the values of {self.title} are not a mapping")
        return found or {}


def find(subject: Object, cluster: Cluster, objects: Sequence[Written]) -> Block | None:
    """The block that configures the release to which the object belongs."""
    manager, metadata = manager_of(cluster, subject), subject.metadata
    release = metadata.annotations.get(RELEASE_NAME) or metadata.labels.get("app.kubernetes.io/instance")
    blocks = [block for written in objects for block in _blocks(written, subject.namespace)]
    if manager and manager.family == "gitops":
        blocks = [block for block in blocks if block.title == manager.title]
    else:
        blocks = [block for block in blocks if block.release == release]
    if len(blocks) > 1:
        blocks = [block for block in blocks if block.release == release] or blocks
    # A HelmChartConfig's values are laid over its HelmChart's.
    if len(blocks) == 2 and {block.written.field("kind") for block in blocks} == {"HelmChart", "HelmChartConfig"}:
        return next(block for block in blocks if block.written.field("kind") == "HelmChartConfig")
    if len(blocks) > 1:
        raise UneditableError(f"{len(blocks)} charts there could be the one that makes {subject.name}")
    return blocks[0] if blocks else None


def overlay(proposal: Proposal, block: Block, setting: Setting, places: Places) -> Overlay:
    """The values that make the fix, proven by rendering."""
    from unpend.delivery import helm

    if not places.chart:
        raise UneditableError(f"it holds {block.title}, but finding the value to set there needs --chart")
    below = merged(*(parsed(load(file)) for file in places.values))
    values = merged(below, block.values)
    version = places.version or (str(block.version) if block.version else None)
    found = helm.trace(proposal, places.chart, version, block.release, proposal.subject.namespace, values, setting)
    if not found:
        raise UneditableError(f"no value of the chart of {block.title} makes this change")
    if held := [dotted(key) for key in found.deleted if value_at(below, key) is not None]:
        raise UneditableError(f"{held[0]} is the value to delete, but it is in a values file, not in {block.title}")
    for key in (dotted(path) for path, _ in settings(found.values)):
        if any(f"{other}.".replace("[", ".").startswith(f"{key}.") for other in block.overridden):
            raise UneditableError(f"{key} is the value to change, but {block.title} also sets it outside its values")
    return found


def patch(block: Block, overlay: Overlay) -> list[Operation]:
    """For the object that holds the block."""
    manifest = block.written.manifest
    value = _text(block.written.field(*block.path) or "", block, overlay) if block.is_text else None
    after = applied(manifest, [setting(manifest, block.path, value or overlay.over(block.values))])
    return list(difference(manifest, after))


def edited_in_place(block: Block, overlay: Overlay) -> FileEdit | None:
    """Edits the lines of a `values: |` string, so that the diff shows no other value. None for any other form."""
    edit = unchanged(block.written.file)
    # This also shows that the file can be edited.
    expected = documents_of(Content(edit.path, patched(edit, block.written, patch(block, overlay)).after))
    text = edit.before.decode("utf-8-sig")
    span = [root for root in roots(text) if root.form != "null"][block.written.document]
    for step in (*block.written.at, *block.path):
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
    return edit._replace(after=after) if documents_of(Content(edit.path, after, len(mark))) == expected else None


def _blocks(written: Written, namespace: str) -> Iterator[Block]:
    name, field = written.field("metadata", "name"), written.field
    match str(field("apiVersion")).partition("/")[0], field("kind"):
        case "argoproj.io", "Application":
            sources = field("spec", "sources")
            paths: list[Path] = [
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
                yield Block(written, title, ("spec", "values"), release, version, overridden=overridden)
        case "helm.cattle.io", "HelmChart" | "HelmChartConfig":
            overridden = list(field("spec", "set")) if isinstance(field("spec", "set"), dict) else []
            title, version = f"k3s HelmChart {name}", field("spec", "version")
            yield Block(written, title, ("spec", "valuesContent"), name, version, is_text=True, overridden=overridden)


def _in_application(written: Written, source: Path) -> Block:
    name, options = written.field("metadata", "name"), (*source, "helm")
    # Argo CD ignores `values` if there is a `valuesObject`.
    is_text = bool(written.field(*options, "values")) and written.field(*options, "valuesObject") is None
    return Block(
        written,
        f"Argo CD Application {name}",
        (*options, "values" if is_text else "valuesObject"),
        written.field(*options, "releaseName") or name,
        written.field(*source, "targetRevision") if written.field(*source, "chart") else None,
        is_text,
        _each(written.field(*options, "parameters"), "name"),
    )


def _each(items: object, key: str) -> list[object]:
    return [item.get(key) for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _text(before: str, block: Block, overlay: Overlay) -> str:
    try:
        changes = list(difference(block.values, overlay.over(block.values)))
        return edited(before.encode(), 0, changes, f"the values of {block.title}").decode()
    except InputError as error:
        raise UneditableError(str(error)) from None
