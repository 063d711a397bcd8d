"""The JSON that scripts are written against.

Keys may be added, but none may be removed or change its meaning. The names of these classes and their docstrings are
published too, in docs/report.schema.json, so a new remark on a class is written as a comment. A fix and its parts are
in `model/fixes.py`, because a fix's id is a hash of their JSON.
"""

from typing import Any, Literal

import msgspec

from unpend.diagnosis.findings import Verdict
from unpend.messages.signatures.signature import MessageSource
from unpend.model.fixes import Fix

Outcome = Literal["fits", "tight", "needs-scale-up", "no", "unknown"]


# The topmost controller of a pod.
class Owner(msgspec.Struct, frozen=True):
    kind: str
    name: str


# Something that is in a pod's way. The code is stable; the detail is for people.
class Blocker(msgspec.Struct, frozen=True):
    code: str
    detail: str


# Why something is not running. The code is stable, and is the same in `why` and `decode`; the detail is for people.
class Cause(msgspec.Struct, frozen=True):
    code: str
    detail: str


# Another object that has to be repaired first. The namespace is null for a kind that has none, such as Node.
class RootCause(msgspec.Struct, frozen=True):
    kind: str
    namespace: str | None
    name: str


# A field of the pod template that differs from the last revision that ran. A value is null if unset or maybe secret.
class ChangedField(msgspec.Struct):
    path: str
    before: Any
    after: Any


# The last lines that a crashed container wrote.
class ContainerLog(msgspec.Struct):
    container: str
    lines: list[str]


# Nodes that have the same blockers. Without --all-nodes, `nodes` names only the first of them.
class NodeGroup(msgspec.Struct):
    count: int
    nodes: list[str]
    blockers: list[Blocker]


# The pods that preemption would evict from one node.
class Eviction(msgspec.Struct):
    node: str
    victims: list[str]


# Whether a new node of one pool would take the pod. `helps` is null if that cannot be told.
class PoolAnswer(msgspec.Struct):
    pool: str
    helps: bool | None
    blockers: list[Blocker]


# One pod that is not running, or one workload that lacks pods.
class Entry(msgspec.Struct, rename="camel", kw_only=True):
    namespace: str
    name: str
    owner: Owner | None
    verdict: Verdict
    summary: str
    cause: Cause
    root_cause: RootCause | None = None
    changed: list[ChangedField] = []
    logs: list[ContainerLog] = []
    scheduler_message: str | None = None
    recorded_message: str | None = None
    feasible_nodes: list[str] = []
    feasible_count: int = 0
    blockers: list[Blocker] = []
    node_groups: list[NodeGroup] = []
    preemption: list[Eviction] = []
    fixes: list[Fix] = []
    suggestions: list[Fix] = []
    advice: list[str] = []
    autoscaling: list[PoolAnswer] = []


# One node, as it stands for one agent.
class NodeState(msgspec.Struct, gc=False):
    name: str
    pool: str
    state: Literal["covered", "blocked", "excluded", "unknown"] = "covered"
    # Why it is excluded.
    reason: str | None = None
    blockers: list[Blocker] = []


# A DaemonSet, or an operator's per-node pods.
class AgentEntry(msgspec.Struct):
    namespace: str
    name: str
    kind: str
    summary: str
    nodes: list[NodeState]
    fixes: list[Fix]
    advice: list[str]


# A taint that each new node of a pool gets.
class TaintEntry(msgspec.Struct):
    key: str
    value: str
    effect: str


# Quantities as Kubernetes writes them. They are null if the size of the machine is not known.
class Amounts(msgspec.Struct):
    cpu: str | None = None
    memory: str | None = None


# A node pool, and what a new node of it would be like.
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


# How many of a workload's pods would be placed.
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
    certain: bool


class OutageEntry(msgspec.Struct):
    """A workload or a Service that would lose all its ready pods."""

    kind: str
    namespace: str
    name: str
    certain: bool
    detail: str


class OutputDocument(msgspec.Struct, rename="camel", kw_only=True):
    """What the output of every command holds."""

    schema_version: Literal[1] = 1
    kubernetes: str | None
    context: str | None
    namespace: str | None
    warnings: list[str]


class PodsDocument(OutputDocument, kw_only=True):
    """The output of `why` and `fix`."""

    pods: list[Entry]


class CoverageDocument(OutputDocument, kw_only=True):
    """The output of `coverage`."""

    agents: list[AgentEntry]


# The answer for one range of a Terraform module's versions.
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


# A pod that has to leave its node. `to` is null if its replacement would get none.
class Relocation(msgspec.Struct):
    namespace: str
    name: str
    node: str
    to: str | None


# A node or zone whose loss some workloads would not survive, or might not.
class Loss(msgspec.Struct):
    kind: str
    name: str
    workloads: list[WorkloadEntry]


class WhatIfDocument(PodsDocument, kw_only=True):
    """The output of `whatif`."""

    workloads: list[WorkloadEntry]
    evicted: list[Relocation]
    obstacles: list[Obstacle]
    outages: list[OutageEntry]
    failures: list[Loss]


# One reason in a pasted message. `count` is the number of nodes that it holds for, if the message gives one.
class ReasonEntry(msgspec.Struct):
    code: str
    count: int | None
    detail: str


# One distinct message in the pasted text.
class MessageEntry(msgspec.Struct, rename="camel"):
    source: MessageSource
    total_nodes: int | None
    reasons: list[ReasonEntry]
    cut_off: bool
    repeats: int
    cause: Cause | None = None


# What one reason of the scheduler means.
class Row(msgspec.Struct):
    count: int | None
    meaning: str


# The answer for one pod, or for several pods that got the same messages.
class Explanation(msgspec.Struct):
    summary: str
    nodes: list[Row]
    proven: list[str]
    likely: list[str]
    advice: list[str]
    command: str
    pods: list[str]
    # Positions in the document's list of messages.
    messages: list[int]
    cause: Cause | None = None


class DecodeDocument(OutputDocument, kw_only=True):
    """The output of `decode`."""

    messages: list[MessageEntry]
    explanations: list[Explanation]
    # For a text that defines node pools: the answer of `pools`.
    pools: list[PoolEntry] = []
    pods: list[Entry] = []
    waiting: list[Entry] = []
    module_versions: list[VersionEntry] = []
