"""What is known about one pod or agent. The entries and their parts are the JSON contract."""

from datetime import timedelta
from typing import TYPE_CHECKING, Literal, NamedTuple

import msgspec

from unpend.cluster.cluster import Cluster
from unpend.model.fixes import Fix
from unpend.model.meta import ApiObject

if TYPE_CHECKING:
    from unpend.diagnosis.blocked_nodes import NodePartition

Verdict = Literal[
    "unschedulable",
    "preempts",
    "fits",
    "provisioning",
    "gated",
    "other-scheduler",
    "refused",
    "starting",
    "not-created",
    "unknown",
]

# How long a pod may take before its waiting is worth a report.
NORMAL_WAIT = timedelta(minutes=2)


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


class SharedCause(NamedTuple):
    """A cause worded without reference to one pod, so that many workloads can be listed under it."""

    sentence: str
    # Whether it says all that the pod's own summary would.
    complete: bool = True


class Finding(msgspec.Struct, eq=False):
    entry: Entry
    subject: ApiObject
    # Replicas whose cause is equal are shown once.
    cause: object = None
    shared: SharedCause | None = None
    stuck: bool = True
    disagrees: bool = False
    # The product that made the pod, if a profile knows it.
    maker: str = ""
    # What `entry.node_groups` was worded from, in the same order.
    division: "NodePartition | None" = None


def make_finding(cluster: Cluster, subject: ApiObject, verdict: Verdict, summary: str) -> Finding:
    entry = Entry(
        namespace=subject.namespace,
        name=subject.name,
        owner=find_topmost_owner(cluster, subject),
        verdict=verdict,
        summary=summary,
    )
    return Finding(entry, subject, cause=summary)


def find_topmost_owner(cluster: Cluster, dependent: ApiObject) -> Owner | None:
    owners = cluster.owner_chain_of(dependent)
    return Owner(owners[-1].kind, owners[-1].name) if owners else None


def age_of(cluster: Cluster, subject: ApiObject) -> timedelta | None:
    created = subject.metadata.creation_timestamp
    return cluster.now - created if created and cluster.now else None


def is_recent(waited: timedelta | None) -> bool:
    return waited is not None and waited < NORMAL_WAIT


class StartFailure(NamedTuple):
    """One thing that keeps a pod from starting on its node."""

    # Follows "It is on NODE, but".
    clause: str
    code: str = "other"
    advice: str = ""
    # What replicas have in common, where the clause differs between them.
    cause_key: str = ""
    shared_sentence: str = ""
    # Shown only if there is nothing better.
    is_vague: bool = False
