"""Renders one release with different values, and remembers each result."""

import re
from functools import cached_property
from pathlib import Path

import msgspec

from unpend.model.fixes import Reference
from unpend.model.patches import FieldPath, value_at
from unpend.sources.helm.capabilities import Capabilities
from unpend.sources.helm.chart import read_chart
from unpend.sources.helm.chart_folders import TemporaryChartFolder
from unpend.sources.helm.comparison import find_differing_paths
from unpend.sources.helm.manifests import RenderedObjectKey, RenderedObjects, parse_objects
from unpend.sources.helm.program import HelmError, read_helm_version, run_helm
from unpend.sources.helm.releases import HelmRelease
from unpend.sources.helm.values import HelmValues, ValuesOverlay, list_null_keys, merge_values, walk_nested

_SOURCE_COMMENT = re.compile(rb"^---\r?\n# Source: (.*)\n", re.MULTILINE)


class ChartRenderer:
    """Runs `helm template` for one chart and release, with overlays on the user's values."""

    def __init__(
        self,
        chart: Path | TemporaryChartFolder,
        release: HelmRelease,
        values: HelmValues,
        capabilities: Capabilities,
        stored_defaults: HelmValues | None = None,
    ) -> None:
        """`stored_defaults` are those of a chart from the cluster, which has no values file."""
        # A temporary folder lasts only while something refers to it.
        self._folder = chart
        self._location = next(chart.path.iterdir()) if isinstance(chart, TemporaryChartFolder) else chart
        self._stored_defaults = stored_defaults or {}
        self._capabilities = capabilities
        self._is_upgrade = capabilities.is_upgrade
        self._results: dict[tuple[bytes, bool], RenderedObjects | HelmError] = {}
        self._objects_by_text: dict[bytes, RenderedObjects] = {}
        self.release = release
        self.user_values = values
        # The template that each object comes from.
        self.template_paths: dict[RenderedObjectKey, str] = {}
        # What the chart renders with the user's values as they are.
        self.baseline = self._render_baseline()
        self.chart = read_chart(self._location)
        # All that the templates see.
        self.computed_values = merge_values(self.chart.defaults, self._stored_defaults, values)

    def render(self, overlay: HelmValues, *, ignore_schema: bool = False) -> RenderedObjects:
        """Renders with an overlay on the user's values. Raises HelmError if the chart refuses it."""
        cache_key = msgspec.json.encode(overlay), ignore_schema
        if cache_key not in self._results:
            try:
                self._results[cache_key] = self._run_template(overlay, ignore_schema=ignore_schema)
            except HelmError as error:
                self._results[cache_key] = error
        result = self._results[cache_key]
        if isinstance(result, HelmError):
            raise result
        return result

    @cached_property
    def second_baseline(self) -> RenderedObjects:
        """The baseline, rendered again. Where the two differ, the chart generates passwords, certificates or times."""
        return self._run_template({}, ignore_schema=False)

    @cached_property
    def helm_version(self) -> tuple[int, int]:
        return read_helm_version()

    def key_of(self, target: Reference) -> RenderedObjectKey:
        return RenderedObjectKey(target.kind, target.namespace or self.release.namespace, target.name)

    def has_default(self, key: FieldPath) -> bool:
        """Whether the chart itself gives this key a value."""
        # --reuse-values copies the user's values into the stored defaults.
        has_stored_default = value_at(self._stored_defaults, key) not in (None, value_at(self.user_values, key))
        return has_stored_default or value_at(self.chart.defaults, key) is not None

    def build_overlay(self, values: HelmValues) -> ValuesOverlay:
        """Works out which nulls must be deletions.

        A null removes only a default. Any other is rendered, and the server reads it as "" or as 0.
        """
        deleted_keys = []
        for key in list_null_keys(values):
            parent = key[:-1]
            if parent and not self.has_default(key) and self._is_copied_whole(value_at(self.computed_values, parent)):
                deleted_keys.append(key)
        return ValuesOverlay(values, tuple(deleted_keys))

    def _is_copied_whole(self, mapping: object) -> bool:
        """Whether it goes whole into some object's spec. It then holds nothing that `kubectl get` would not show."""
        if not isinstance(mapping, dict):
            return False
        keys = {key for key, value in mapping.items() if value is not None}
        parts = (part for document in self.baseline.values() for _, part in walk_nested(document.get("spec")))
        return bool(keys) and any(isinstance(part, dict) and keys <= part.keys() for part in parts)

    def list_changed_objects(self, rendering: RenderedObjects) -> list[RenderedObjectKey]:
        """The objects that differ from the baseline, apart from what differs in every rendering."""
        baseline = self.baseline
        differing = [key for key in baseline | rendering if baseline.get(key) != rendering.get(key)]
        if not differing:
            return []
        randomly_named_kinds = {key.kind for key in baseline.keys() ^ self.second_baseline.keys()}
        changed = []
        for key in differing:
            if key.kind in randomly_named_kinds and not (key in baseline and key in rendering):
                continue
            if find_differing_paths(baseline.get(key), rendering.get(key)) - self.find_random_paths(key):
                changed.append(key)
        return changed

    def find_random_paths(self, key: RenderedObjectKey) -> set[FieldPath]:
        """The paths at which an object differs in every rendering."""
        return find_differing_paths(self.baseline.get(key), self.second_baseline.get(key))

    def _render_baseline(self) -> RenderedObjects:
        try:
            return self.render({})
        except HelmError:
            if not self._is_upgrade:
                raise
        # Many charts refuse an upgrade unless they can look up the passwords of the install, which only a cluster has.
        self._is_upgrade = False
        self._results.clear()
        return self.render({})

    def _run_template(self, overlay: HelmValues, *, ignore_schema: bool) -> RenderedObjects:
        kube_version, api_versions, _ = self._capabilities
        flags = [f"--namespace={self.release.namespace}", f"--kube-version={kube_version}", "--skip-tests"]
        flags += [f"--api-versions={api_version}" for api_version in api_versions]
        if self._is_upgrade:
            flags.append("--is-upgrade")
        if ignore_schema and self.helm_version >= (3, 16):
            flags.append("--skip-schema-validation")
        values = self.build_overlay(overlay).apply_to(merge_values(self._stored_defaults, self.user_values))
        # Through a pipe, so that no value is ever on disk or in a list of processes.
        arguments = ("template", *flags, "--values=-", "--", self.release.name, str(self._location.absolute()))
        return self._parse_output(run_helm("render the chart", *arguments, stdin=msgspec.json.encode(values)))

    def _parse_output(self, output: bytes) -> RenderedObjects:
        rendering: RenderedObjects = {}
        parts = _SOURCE_COMMENT.split(output)
        for source, text in zip(parts[1::2], parts[2::2], strict=True):
            # Most templates give the same text in every rendering.
            if text not in self._objects_by_text:
                self._objects_by_text[text] = parse_objects(text, self.release.namespace)
            for key, document in self._objects_by_text[text].items():
                # Hooks come last, and one may have the name of an object that stays.
                rendering.setdefault(key, document)
                self.template_paths.setdefault(key, source.decode(errors="replace").strip())
        return rendering
