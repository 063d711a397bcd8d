"""The JSON that scripts are written against.

Keys may be added, but none may be removed or change its meaning. The names of these classes and their docstrings are
published too, in docs/report.schema.json. A fix and its parts are in `model/fixes.py`, because a fix's id is a hash of
their JSON.
"""

from typing import Any, Literal

import msgspec

from unpend.diagnosis.findings import Verdict
from unpend.model.fixes import Fix

Outcome = Literal["fits", "tight", "needs-scale-up", "no", "unknown"]


class Owner(msgspec.Struct, frozen=True):
    kind: str
    name: str


class Blocker(msgspec.Struct, frozen=True):
    code: str
    detail: str


class NodeGroup(msgspec.Struct):
    count: int
    nodes: list[str]
    blockers: list[Blocker]


class Eviction(msgspec.Struct):
    node: str
    victims: list[str]


class PoolAnswer(msgspec.Struct):
    pool: str
    helps: bool | None
    blockers: list[Blocker]


class Entry(msgspec.Struct, rename="camel", kw_only=True):
    namespace: str
    name: str
    owner: Owner | None
    verdict: Verdict
    summary: str
    scheduler_message: str | None = None
    recorded_message: str | None = None
    feasible_nodes: list[str] = []
    feasible_count: int = 0
    blockers: list[Blocker] = []
    node_groups: list[NodeGroup] = []
    preemption: list[Eviction] = []
    fixes: list[Fix] = []
    advice: list[str] = []
    autoscaling: list[PoolAnswer] = []


class NodeState(msgspec.Struct, gc=False):
    name: str
    pool: str
    state: Literal["covered", "blocked", "excluded", "unknown"] = "covered"
    # Why it is excluded.
    reason: str | None = None
    blockers: list[Blocker] = []


class AgentEntry(msgspec.Struct):
    namespace: str
    name: str
    kind: str
    summary: str
    nodes: list[NodeState]
    fixes: list[Fix]
    advice: list[str]


class TaintEntry(msgspec.Struct):
    key: str
    value: str
    effect: str


class Amounts(msgspec.Struct):
    cpu: str | None = None
    memory: str | None = None


class PoolEntry(msgspec.Struct, rename="camel", kw_only=True):
    name: str
    source: str
    machine_type: str | None
    min: int | None
    max: int | None
    nodes: int
    autoscaler: str | None
    labels: dict[str, str]
    taints: list[TaintEntry]
    capacity: Amounts
    allocatable: Amounts
    # What is left of that once the DaemonSets have landed.
    room: Amounts
    estimated: bool
    unknown: list[str]


class WorkloadEntry(msgspec.Struct, kw_only=True):
    kind: str
    namespace: str
    name: str
    wanted: int
    placed: int
    outcome: Outcome
    # The range of `placed` over the orders that were tried.
    fewest: int
    most: int
    summary: str = ""
    # Where it is written, for `check`.
    file: str | None = None
    line: int | None = None


class Obstacle(msgspec.Struct):
    """What would stop `kubectl drain`."""

    code: str
    pod: str
    detail: str


class OutputDocument(msgspec.Struct, rename="camel", kw_only=True):
    """What the output of every command holds."""

    schema_version: Literal[1] = 1
    kubernetes: str | None
    context: str | None
    namespace: str | None
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        return dict(msgspec.to_builtins(self))


class PodsDocument(OutputDocument, kw_only=True):
    """The output of `why` and `fix`."""

    pods: list[Entry]


class CoverageDocument(OutputDocument, kw_only=True):
    """The output of `coverage`."""

    agents: list[AgentEntry]


class VersionEntry(msgspec.Struct):
    versions: str
    pools: list[PoolEntry]
    pods: list[Entry]


class PoolsDocument(PodsDocument, kw_only=True):
    """The output of `pools`."""

    pools: list[PoolEntry]
    waiting: list[Entry]
    module_versions: list[VersionEntry]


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
