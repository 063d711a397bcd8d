"""Reads the values that the user gives with --values and --set."""

from collections.abc import Sequence
from functools import cached_property

import msgspec

from unpend.sources.formats.content import InputContent, read_input
from unpend.sources.helm.program import run_helm
from unpend.sources.helm.values import HelmValues, merge_values, parse_values


class ValuesFiles:
    """The files of --values, in order. They are read once, when first needed, as one may be standard input."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = paths

    def __bool__(self) -> bool:
        return bool(self.paths)

    @cached_property
    def contents(self) -> list[InputContent]:
        return [read_input(path) for path in self.paths]


def read_user_values(paths: Sequence[str], set_flags: Sequence[str] = ()) -> HelmValues:
    """Merges values files and --set flags as helm does."""
    values = merge_values(*(parse_values(read_input(path)) for path in paths))
    return _apply_set_flags(values, set_flags) if set_flags else values


def _apply_set_flags(values: HelmValues, set_flags: Sequence[str]) -> HelmValues:
    """Leaves the syntax of --set to helm itself, by rendering a chart that only prints its values."""
    from unpend.sources.helm.chart_folders import TemporaryChartFolder

    chart = TemporaryChartFolder()
    (chart.path / "templates").mkdir()
    (chart.path / "Chart.yaml").write_text("{apiVersion: v2, name: values, version: 1.0.0}")
    (chart.path / "templates/values.yaml").write_text("{{ toJson .Values }}")
    arguments = ("template", "--values=-", *set_flags, "--", "values", str(chart.path))
    output = run_helm("read --set", *arguments, stdin=msgspec.json.encode(values))
    return merge_values(values, parse_values(InputContent("the values", output)))
