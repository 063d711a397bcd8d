"""What `check` is given: manifests, a kustomization or a chart, as objects that know where they are written."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from unpend.delivery.config_files import ConfigFiles
from unpend.errors import InputError
from unpend.model.documents import normalize_document
from unpend.model.kinds import ALL_KINDS
from unpend.model.kube_versions import KubeVersion
from unpend.model.meta import ApiObject
from unpend.model.patches import value_at
from unpend.sources.formats import api_objects
from unpend.sources.formats.content import InputContent, make_printable, read_input
from unpend.sources.formats.json_or_yaml import parse_documents
from unpend.sources.manifests.files import ManifestObject, list_manifest_files, parse_manifest_objects
from unpend.sources.manifests.line_numbers import find_object_lines

# A custom resource with one of these in its spec probably has an operator that makes pods from it.
_SIGNS_OF_PODS = {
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
_NOT_ON_INSTALL = ("test", "delete", "rollback")


class ManifestLocation(NamedTuple):
    file: str
    line: int | None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class InputManifest(NamedTuple):
    manifest: dict[str, Any]
    location: ManifestLocation

    @property
    def kind(self) -> str:
        return str(self.manifest.get("kind"))

    @property
    def name(self) -> str:
        return str(
            value_at(self.manifest, ("metadata", "name")) or value_at(self.manifest, ("metadata", "generateName")) or ""
        )

    @property
    def may_make_pods(self) -> bool:
        group, spec = str(self.manifest.get("apiVersion")).rpartition("/")[0], self.manifest.get("spec")
        custom = "." in group and not group.endswith(".k8s.io") and group not in ("karpenter.sh", "external-secrets.io")
        return custom and isinstance(spec, dict) and not _SIGNS_OF_PODS.isdisjoint(spec)

    def decode_object(self, namespace: str) -> ApiObject | None:
        """None for a kind that has no bearing on scheduling."""
        version = str(self.manifest.get("apiVersion") or "")
        if not api_objects.is_supported_kind(self.kind, version) or self.kind in ("Node", "Event"):
            if meant := None if self.kind in ALL_KINDS else api_objects.guess_misspelled_kind(self.kind, version):
                raise InputError(make_printable(f"{self.location}: kind: {self.kind!r} must be spelled {meant}"))
            return None
        if not self.name:
            raise InputError(make_printable(f"{self.location}: the {self.kind} has no metadata.name"))
        metadata = self.manifest["metadata"]
        where = (metadata.get("namespace") or namespace) if ALL_KINDS[self.kind].namespaced else ""
        whole = normalize_document(self.manifest) | {
            "metadata": normalize_document(metadata) | {"name": self.name, "namespace": where},
            "status": {},
        }
        try:
            return api_objects.decode_api_object(msgspec.json.encode(whole), self.kind)
        except api_objects.InvalidObjectError as error:
            raise InputError(make_printable(f"{self.location}: {self.kind} {self.name}: {error}")) from None


def read_input_files(places: ConfigFiles) -> list[InputManifest]:
    items: list[InputManifest] = []
    for path in places.manifests:
        found = [
            item
            for file in (["-"] if path == "-" else list_manifest_files(path))
            for item in _in_file(read_input(file), file)
        ]
        if not found:
            name = "standard input" if path == "-" else path
            raise InputError(make_printable(f"{name} holds no Kubernetes objects{_likely_flag(Path(path), places)}"))
        items += found
    return items + list(_built(places.kustomization)) if places.kustomization else items


def _likely_flag(path: Path, places: ConfigFiles) -> str:
    if (path / "Chart.yaml").is_file():
        return "; for a chart, use --chart"
    if any(path.glob("[kK]ustomization*")):
        return "; for a kustomization, use -k"
    return "; for a chart's values, use --values" if places.chart else ""


def _in_file(content: InputContent, file: str) -> Iterator[InputManifest]:
    written = list(parse_manifest_objects(content, file))
    lines = find_object_lines(content) if written else {}
    for one in written:
        line = lines[_key(one)].pop(0) if lines.get(_key(one)) else None
        yield InputManifest(one.manifest, ManifestLocation(content.name if file == "-" else file, line))


def _key(written: ManifestObject) -> tuple[str, str]:
    return str(written.get_field("kind")), str(written.get_field("metadata", "name") or "")


def _built(folder: str) -> Iterator[InputManifest]:
    """A build forgets where an object came from, so it is looked for among the files that the build names."""
    from unpend.delivery.manifests.kustomization import Kustomization

    built = Kustomization(folder)
    sources = list(_resources(Path(built.file), set()))
    for written in built.objects:
        kind, name = _key(written)
        alike = [one for one in sources if one.kind == kind and one.name in name]
        origin = max(alike, key=lambda one: len(one.name), default=None)
        yield InputManifest(written.manifest, origin.location if origin else ManifestLocation(built.file, 1))


def _resources(kustomization: Path, seen: set[Path]) -> Iterator[InputManifest]:
    seen.add(kustomization.resolve())
    document = next(iter(parse_documents(read_input(str(kustomization)))), None)
    for entry in (one for key in ("resources", "bases", "components") for one in value_at(document, (key,)) or ()):
        path = Path(os.path.normpath(kustomization.parent / str(entry)))
        with suppress(InputError, OSError):
            if path.is_file():
                yield from _in_file(read_input(str(path)), str(path))
            for inner in sorted(path.glob("[kK]ustomization*")) if path.is_dir() else ():
                yield from () if inner.resolve() in seen else _resources(inner, seen)


def render_input_chart(
    places: ConfigFiles, values: dict[str, Any], release: str, namespace: str, kubernetes: KubeVersion
) -> Iterator[InputManifest]:
    from unpend.sources.helm.releases import HelmRelease
    from unpend.sources.helm.renderer import ChartRenderer, fetch_chart

    chart = places.chart or ""
    renderer = ChartRenderer(fetch_chart(chart, places.version), HelmRelease(release, namespace), values, kubernetes)
    marks = {"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": namespace}
    for identity, manifest in renderer.baseline.items():
        annotations = value_at(manifest, ("metadata", "annotations")) or {}
        hooks = str(annotations.get("helm.sh/hook", "install")).split(",")
        if isinstance(manifest.get("metadata"), dict) and not all(
            any(word in hook for word in _NOT_ON_INSTALL) for hook in hooks
        ):
            installed = manifest | {"metadata": manifest["metadata"] | {"annotations": annotations | marks}}
            yield InputManifest(installed, _template_place(chart, renderer.template_paths[identity], identity.kind))


def _template_place(chart: str, source: str, kind: str) -> ManifestLocation:
    path = Path(chart, source.partition("/")[2])
    if not path.is_file():
        return ManifestLocation(source, None)
    lines = path.read_text(errors="replace").splitlines()
    return ManifestLocation(
        str(path), next((at for at, line in enumerate(lines, 1) if line.startswith("kind:") and kind in line), 1)
    )
