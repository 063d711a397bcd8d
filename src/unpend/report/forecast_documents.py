"""The JSON of `check` and `whatif`."""

import msgspec

from unpend.forecasts.forecast import WorkloadEntry
from unpend.forecasts.node_disruption import Obstacle
from unpend.report.contract import PodsDocument


class Unchecked(msgspec.Struct):
    """A custom resource that may make pods."""

    kind: str
    name: str
    file: str
    line: int | None


class CheckDocument(PodsDocument, kw_only=True):
    """The output of `check`."""

    workloads: list[WorkloadEntry]
    unchecked: list[Unchecked]


class Relocation(msgspec.Struct):
    namespace: str
    name: str
    node: str
    to: str | None


class Loss(msgspec.Struct):
    kind: str
    name: str
    workloads: list[WorkloadEntry]


class WhatIfDocument(PodsDocument, kw_only=True):
    """The output of `whatif`."""

    workloads: list[WorkloadEntry]
    evicted: list[Relocation]
    obstacles: list[Obstacle]
    failures: list[Loss]
