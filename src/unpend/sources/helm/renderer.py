"""Renders one release with different values."""

import re
import shutil
import tempfile
import weakref
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec

from unpend.model.documents import normalize_document
from unpend.model.fixes import Reference
from unpend.model.kube_versions import KubeVersion
from unpend.model.patches import FieldPath as Key
from unpend.model.patches import value_at
from unpend.sources.formats.content import InputContent
from unpend.sources.formats.json_or_yaml import parse_documents
from unpend.sources.helm import program
from unpend.sources.helm.chart import read_chart
from unpend.sources.helm.comparison import ObjectDocument, find_differing_paths
from unpend.sources.helm.program import HelmError, run_helm
from unpend.sources.helm.releases import HelmRelease
from unpend.sources.helm.values import HelmValues, ValuesOverlay, list_null_keys, merge_values, walk_nested

_SOURCE = re.compile(rb"^---\r?\n# Source: (.*)\n", re.MULTILINE)


class RenderedObjectKey(NamedTuple):
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


RenderedObjects = dict[RenderedObjectKey, ObjectDocument]


class TemporaryChartFolder:
    """A private folder that lasts as long as this object."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="unpend-chart-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


class ChartRenderer:
    def __init__(
        self,
        chart: Path | TemporaryChartFolder,
        release: HelmRelease,
        values: HelmValues,
        kubernetes: KubeVersion,
        stored_defaults: HelmValues | None = None,
    ) -> None:
        """`stored_defaults` are those of a chart from the cluster, which has no values file."""
        self._scratch = chart
        self._location = next(chart.path.iterdir()) if isinstance(chart, TemporaryChartFolder) else chart
        self._stored_defaults = stored_defaults or {}
        self.user_values = values
        self._kubernetes = kubernetes
        self._outputs: dict[tuple[bytes, bool], RenderedObjects | HelmError] = {}
        self._parsed: dict[bytes, list[ObjectDocument]] = {}
        self.release = release
        # The template that each object comes from.
        self.template_paths: dict[RenderedObjectKey, str] = {}
        self.baseline = self.render({})
        self.chart = read_chart(self._location)
        self.computed_values = merge_values(self.chart.defaults, self._stored_defaults, values)

    def render(self, overlay: HelmValues, *, ignore_schema: bool = False) -> RenderedObjects:
        """Raises HelmError if the chart refuses these values."""
        key = msgspec.json.encode(overlay), ignore_schema
        if key not in self._outputs:
            try:
                self._outputs[key] = self._run(overlay, ignore_schema=ignore_schema)
            except HelmError as error:
                self._outputs[key] = error
        if isinstance(output := self._outputs[key], HelmError):
            raise output
        return output

    def has_default(self, key: Key) -> bool:
        # --reuse-values copies the user's values into the stored defaults.
        stored = value_at(self._stored_defaults, key) not in (None, value_at(self.user_values, key))
        return stored or value_at(self.chart.defaults, key) is not None

    def build_overlay(self, values: HelmValues) -> ValuesOverlay:
        """A null removes only a default. Any other is rendered, and the server reads it as "" or as 0."""
        loose = (key for key in list_null_keys(values) if key[1:] and not self.has_default(key))
        return ValuesOverlay(
            values, tuple(key for key in loose if self._is_copied(value_at(self.computed_values, key[:-1])))
        )

    def _is_copied(self, mapping: object) -> bool:
        """Whether it goes whole into some object's spec. It then holds nothing that `kubectl get` would not show."""
        keys = {key for key, value in mapping.items() if value is not None} if isinstance(mapping, dict) else set()
        parts = (part for document in self.baseline.values() for _, part in walk_nested(document.get("spec")))
        return bool(keys) and any(isinstance(part, dict) and keys <= part.keys() for part in parts)

    def key_of(self, target: Reference) -> RenderedObjectKey:
        return RenderedObjectKey(target.kind, target.namespace or self.release.namespace, target.name)

    def list_changed_objects(self, rendering: RenderedObjects) -> list[RenderedObjectKey]:
        """The objects that differ from those of the present values, apart from what differs every time."""
        if not (suspects := [one for one in self.baseline | rendering if self.baseline.get(one) != rendering.get(one)]):
            return []
        randomly_named = {one.kind for one in self.baseline.keys() ^ self.second_baseline.keys()}
        return [
            one
            for one in suspects
            if (one.kind not in randomly_named or (one in self.baseline and one in rendering))
            and find_differing_paths(self.baseline.get(one), rendering.get(one))
            - find_differing_paths(self.baseline.get(one), self.second_baseline.get(one))
        ]

    @cached_property
    def second_baseline(self) -> RenderedObjects:
        """Where this differs from `base`, the chart generates passwords, certificates or times."""
        return self._run({}, ignore_schema=False)

    @cached_property
    def helm_version(self) -> tuple[int, int]:
        return program.read_helm_version()

    def _run(self, overlay: HelmValues, *, ignore_schema: bool) -> RenderedObjects:
        flags = [f"--namespace={self.release.namespace}", f"--kube-version={self._kubernetes}", "--skip-tests"]
        if ignore_schema and self.helm_version >= (3, 16):
            flags.append("--skip-schema-validation")
        values = self.build_overlay(overlay).apply_to(merge_values(self._stored_defaults, self.user_values))
        # Through a pipe, so that no value is ever on disk or in a list of processes.
        output = run_helm(
            "render the chart",
            *("template", *flags, "--values=-", "--", self.release.name, str(self._location.absolute())),
            stdin=msgspec.json.encode(values),
        )
        rendering: RenderedObjects = {}
        parts = _SOURCE.split(output)
        for source, text in zip(parts[1::2], parts[2::2], strict=True):
            for document in self._documents(text):
                namespace, name = (value_at(document, ("metadata", field)) for field in ("namespace", "name"))
                identity = RenderedObjectKey(
                    str(document.get("kind")), str(namespace or self.release.namespace), str(name)
                )
                rendering[identity] = document
                self.template_paths.setdefault(identity, source.decode(errors="replace").strip())
        return rendering

    def _documents(self, text: bytes) -> list[ObjectDocument]:
        if text not in self._parsed:
            found = [
                one
                for one in normalize_document(parse_documents(InputContent("the rendered chart", text)))
                if isinstance(one, dict)
            ]
            lists = (one.get("items", []) if one.get("kind") == "List" else [one] for one in found)
            self._parsed[text] = [item for items in lists for item in items]
        return self._parsed[text]


def fetch_chart(chart: str, version: str | None) -> Path | TemporaryChartFolder:
    """The chart on this machine: a remote one is pulled, once."""
    if is_local_chart(chart):
        return Path(chart)
    scratch = TemporaryChartFolder()
    pinned = [f"--version={version}"] if version else []
    run_helm(f"pull {chart}", "pull", f"--destination={scratch.path}", *pinned, "--", chart)
    return scratch


def is_local_chart(chart: str) -> bool:
    """As helm decides it."""
    return chart.startswith((".", "/")) or Path(chart).exists()
