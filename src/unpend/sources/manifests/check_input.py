"""Reads what `check` is given (manifests, a kustomization or a chart) as objects that know where they are written."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from unpend.errors import InputError
from unpend.model.documents import normalize_document
from unpend.model.kinds import ALL_KINDS, ON_DEMAND_KINDS
from unpend.model.kube_versions import KubeVersion
from unpend.model.meta import RELEASE_NAME_ANNOTATION, RELEASE_NAMESPACE_ANNOTATION, ApiObject, parse_api_group
from unpend.model.patches import value_at
from unpend.sources.config_files import ConfigFiles
from unpend.sources.formats import api_objects
from unpend.sources.formats.content import InputContent, make_printable, read_input
from unpend.sources.formats.json_or_yaml import parse_documents
from unpend.sources.helm.releases import ChartInput
from unpend.sources.manifests.files import ManifestObject, list_manifest_files, parse_manifest_objects
from unpend.sources.manifests.line_numbers import find_object_lines

# A custom resource with one of these in its spec probably has an operator that makes pods from it.
_POD_MAKING_FIELDS = {
    "template",
    "podTemplate",
    "jobTemplate",
    "templates",
    "containers",
    "replicas",
    "instances",
    "image",
    "resources",
    "nodeSets",
    "chart",
    "source",
    "sources",
    "kafka",
    "workloadRef",
}
_KINDS_WITHOUT_BEARING = {"Node", "Event", *ON_DEMAND_KINDS}
_GROUPS_WITHOUT_PODS = ("karpenter.sh", "external-secrets.io")
# A Helm hook with one of these words in its name does not run on an install or an upgrade.
_OTHER_HOOK_WORDS = ("test", "delete", "rollback")
_KUSTOMIZATION_GLOB = "[kK]ustomization*"


class ManifestLocation(NamedTuple):
    """Where an object is written."""

    file: str
    line: int | None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class InputManifest(NamedTuple):
    """One object of the input, not yet validated."""

    manifest: dict[str, Any]
    location: ManifestLocation

    @property
    def kind(self) -> str:
        return str(self.manifest.get("kind"))

    @property
    def name(self) -> str:
        metadata = self.manifest.get("metadata")
        return str(value_at(metadata, ("name",)) or value_at(metadata, ("generateName",)) or "")

    @property
    def may_make_pods(self) -> bool:
        """Whether it is a custom resource that looks as if an operator makes pods from it."""
        group = parse_api_group(str(self.manifest.get("apiVersion")))
        if "." not in group or group.endswith(".k8s.io") or group in _GROUPS_WITHOUT_PODS:
            return False
        spec = self.manifest.get("spec")
        return isinstance(spec, dict) and not _POD_MAKING_FIELDS.isdisjoint(spec)

    def decode_object(self, default_namespace: str) -> ApiObject | None:
        """Validates and decodes the object. Returns None for a kind that has no bearing on scheduling."""
        api_version = str(self.manifest.get("apiVersion") or "")
        if not api_objects.is_supported_kind(self.kind, api_version) or self.kind in _KINDS_WITHOUT_BEARING:
            self._check_spelling_of_kind(api_version)
            return None
        if not self.name:
            raise self._make_error(f"the {self.kind} has no metadata.name")
        metadata = self.manifest["metadata"]
        namespace = ""
        if ALL_KINDS[self.kind].namespaced:
            namespace = metadata.get("namespace") or default_namespace
        try:
            document = normalize_document(self.manifest) | {
                "metadata": normalize_document(metadata) | {"name": self.name, "namespace": namespace},
                "status": {},
            }
            return api_objects.decode_api_object(msgspec.json.encode(document), self.kind)
        except api_objects.InvalidObjectError as error:
            raise self._make_error(f"{self.kind} {self.name}: {error}") from None
        except RecursionError:
            raise self._make_error(f"{self.kind} {self.name}: is nested more deeply than the limit") from None

    def _check_spelling_of_kind(self, api_version: str) -> None:
        if self.kind in ALL_KINDS:
            return
        if intended := api_objects.guess_misspelled_kind(self.kind, api_version):
            raise self._make_error(f"kind: {self.kind!r} must be spelled {intended}")

    def _make_error(self, cause: str) -> InputError:
        return InputError(make_printable(f"{self.location}: {cause}"))


def read_input_files(config_files: ConfigFiles) -> list[InputManifest]:
    """Reads the objects of -f and -k. Raises InputError for a path that holds none."""
    manifests: list[InputManifest] = []
    for path in config_files.manifests:
        files = ["-"] if path == "-" else list_manifest_files(path)
        in_path = [manifest for file in files for manifest in _parse_file(read_input(file), file)]
        if not in_path:
            name = "standard input" if path == "-" else path
            hint = _suggest_other_flag(Path(path), config_files)
            raise InputError(make_printable(f"{name} holds no Kubernetes objects{hint}"))
        manifests += in_path
    if config_files.kustomization:
        manifests += _read_kustomization(config_files.kustomization)
    return manifests


def _suggest_other_flag(path: Path, config_files: ConfigFiles) -> str:
    if (path / "Chart.yaml").is_file():
        return "; for a chart, use --chart"
    if any(path.glob(_KUSTOMIZATION_GLOB)):
        return "; for a kustomization, use -k"
    return "; for a chart's values, use --values" if config_files.chart else ""


def _parse_file(content: InputContent, file: str) -> Iterator[InputManifest]:
    objects = list(parse_manifest_objects(content, file))
    lines_by_object = find_object_lines(content) if objects else {}
    for written in objects:
        lines = lines_by_object.get(_get_kind_and_name(written))
        line = lines.pop(0) if lines else None
        yield InputManifest(written.manifest, ManifestLocation(content.name if file == "-" else file, line))


def _get_kind_and_name(written: ManifestObject) -> tuple[str, str]:
    return written.kind, str(written.name or "")


def _read_kustomization(folder: str) -> Iterator[InputManifest]:
    """A build forgets where an object came from, so it is looked for among the files that the build names."""
    from unpend.sources.manifests.kustomize import build_kustomization, find_kustomization_file

    file = find_kustomization_file(folder)
    built = build_kustomization(Path(folder), folder)
    resources = list(_read_resources(Path(file), set()))
    for written in built:
        kind, name = _get_kind_and_name(written)
        # The build may have added a prefix or a suffix to the name.
        candidates = [resource for resource in resources if resource.kind == kind and resource.name in name]
        original = max(candidates, key=lambda resource: len(resource.name), default=None)
        yield InputManifest(written.manifest, original.location if original else ManifestLocation(file, 1))


def _read_resources(kustomization: Path, seen: set[Path]) -> Iterator[InputManifest]:
    """Yields the objects in the local files that a kustomization and its bases list."""
    seen.add(kustomization.resolve())
    document = next(iter(parse_documents(read_input(str(kustomization)))), None)
    for field in ("resources", "bases", "components"):
        for entry in value_at(document, (field,)) or ():
            with suppress(InputError, OSError):
                yield from _read_resource(Path(os.path.normpath(kustomization.parent / str(entry))), seen)


def _read_resource(path: Path, seen: set[Path]) -> Iterator[InputManifest]:
    if path.is_file():
        yield from _parse_file(read_input(str(path)), str(path))
    elif path.is_dir():
        for kustomization in sorted(path.glob(_KUSTOMIZATION_GLOB)):
            if kustomization.resolve() not in seen:
                yield from _read_resources(kustomization, seen)


def render_input_chart(
    chart_input: ChartInput, kube_version: KubeVersion, api_versions: tuple[str, ...] = ()
) -> Iterator[InputManifest]:
    """Yields the objects that an install would create, with the annotations that Helm would add."""
    from unpend.sources.helm.capabilities import Capabilities
    from unpend.sources.helm.chart_folders import fetch_chart
    from unpend.sources.helm.renderer import ChartRenderer

    chart, version, release, values = chart_input
    renderer = ChartRenderer(
        fetch_chart(chart, version), release, values, Capabilities(str(kube_version), api_versions)
    )
    release_annotations = {RELEASE_NAME_ANNOTATION: release.name, RELEASE_NAMESPACE_ANNOTATION: release.namespace}
    for key, manifest in renderer.baseline.items():
        annotations = value_at(manifest, ("metadata", "annotations")) or {}
        if _is_created_on_install(annotations) and isinstance(manifest.get("metadata"), dict):
            metadata = manifest["metadata"] | {"annotations": annotations | release_annotations}
            location = _locate_in_template(chart, renderer.template_paths[key], key.kind)
            yield InputManifest(manifest | {"metadata": metadata}, location)


def _is_created_on_install(annotations: dict[str, Any]) -> bool:
    hooks = str(annotations.get("helm.sh/hook", "install")).split(",")
    return any(all(word not in hook for word in _OTHER_HOOK_WORDS) for hook in hooks)


def _locate_in_template(chart: str, source: str, kind: str) -> ManifestLocation:
    path = Path(chart, source.partition("/")[2])
    if not path.is_file():
        return ManifestLocation(source, None)
    for number, line in enumerate(path.read_text(errors="replace").splitlines(), 1):
        if line.startswith("kind:") and kind in line:
            return ManifestLocation(str(path), number)
    return ManifestLocation(str(path), 1)
