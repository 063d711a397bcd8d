"""A cluster's history as a list of steps, and the draft from which that is made."""

import copy
from dataclasses import dataclass, field
from typing import NamedTuple

from conformance.builders.dice import Dice
from conformance.builders.nodes import GPU_POOL, SPOT_POOL, Node, make_reserved_node
from conformance.builders.workloads import Workload
from conformance.control_plane.state import Key, identify
from conformance.fixes.pod_specs import find_pod_spec

REPLICATED_KINDS = ("Deployment", "StatefulSet", "Job")


class CronJobRun(NamedTuple):
    """Asks for a Job from the CronJob as it is then, since no CronJob controller runs."""

    cron_job: Key
    number: int


@dataclass(frozen=True)
class Scenario:
    """The manifests to apply at each step, and for each workload the causes that should get it stuck."""

    name: str
    # A manifest that comes a second time replaces the spec of the first, or adds to a namespace's metadata.
    steps: list[list[dict | CronJobRun]]
    causes: dict[Key, list[str]]


@dataclass
class Draft:
    """A cluster that is still being drawn. Each cause changes it, and the workload that is to get stuck."""

    dice: Dice
    nodes: list[Node]
    # The namespace of the workloads that are meant to run.
    platform_namespace: str
    setup: list[dict] = field(default_factory=list)
    # These start while only the oldest node exists.
    first_workloads: list[Workload] = field(default_factory=list)
    background: list[Workload] = field(default_factory=list)
    # Nodes of a zone that is down. No cause counts them among `nodes`.
    lost_nodes: list[Node] = field(default_factory=list)
    # By the workload's name, the revisions that ran before the one that gets stuck, oldest first.
    earlier_revisions: dict[str, list[dict]] = field(default_factory=dict)
    # A revision that got stuck, and has been replaced since.
    failed_revisions: dict[str, dict] = field(default_factory=dict)
    # How many Jobs a CronJob has started, if more than one.
    run_counts: dict[str, int] = field(default_factory=dict)
    # Quotas, limit ranges and claims, made just before the stuck workloads.
    late_objects: dict[Key, dict] = field(default_factory=dict)
    # Labels and annotations that namespaces get at the same time.
    late_edits: list[dict] = field(default_factory=list)
    # What is applied once the workloads are stuck.
    last_objects: list[dict] = field(default_factory=list)
    # Nodes that are cordoned just before them, each with the taints that it gets as well.
    cordoned: dict[str, list[dict]] = field(default_factory=dict)
    # Taints of the general pool, which the workloads that run there have long tolerated.
    tolerated_by_others: list[str] = field(default_factory=list)

    @property
    def workers(self) -> list[Node]:
        return [node for node in self.nodes if node.pool]

    @property
    def untainted_nodes(self) -> list[Node]:
        return [node for node in self.nodes if not node.taints]

    @property
    def pools(self) -> list[str]:
        """The pools that a workload's author may choose, which leaves out those of spot and GPU nodes."""
        return sorted({node.pool for node in self.workers} - {SPOT_POOL, GPU_POOL})

    @property
    def zones(self) -> list[str]:
        return sorted({node.zone for node in self.nodes})

    def nodes_in(self, pool: str) -> list[Node]:
        return [node for node in self.nodes if node.pool == pool]

    def add_late(self, manifest: dict) -> None:
        self.late_objects[identify(manifest)] = manifest

    def add_reserved_pool(self, pool: str) -> None:
        if not self.nodes_in(pool):
            self.nodes.append(make_reserved_node(pool, self.zones[0]))

    def remember_revision(self, workload: Workload) -> None:
        """Lets the workload run as it is now, before its causes get it stuck."""
        self.earlier_revisions[workload.name] = [workload.manifest()]

    def add_older_revision(self, workload: Workload) -> None:
        older = copy.deepcopy(self.earlier_revisions[workload.name][0])
        find_pod_spec(older)["containers"][0]["image"] = f"example.com/{workload.name}:0.9"
        self.earlier_revisions[workload.name].insert(0, older)
