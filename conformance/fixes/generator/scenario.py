"""A cluster's history as a list of steps, and the draft from which that is made."""

from dataclasses import dataclass, field

from conformance.builders.dice import Dice
from conformance.builders.nodes import Node
from conformance.builders.workloads import Workload
from conformance.control_plane.state import Key, identify


@dataclass(frozen=True)
class Scenario:
    """The manifests to apply at each step, and for each workload the causes that should get it stuck."""

    name: str
    # A manifest that comes a second time replaces the spec of the first.
    steps: list[list[dict]]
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
    # Revisions that ran before the one that gets stuck.
    earlier_revisions: dict[str, dict] = field(default_factory=dict)
    # Quotas, limit ranges and claims, made just before the stuck workloads.
    late_objects: dict[Key, dict] = field(default_factory=dict)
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
        return sorted({node.pool for node in self.workers})

    @property
    def zones(self) -> list[str]:
        return sorted({node.zone for node in self.nodes})

    def nodes_in(self, pool: str) -> list[Node]:
        return [node for node in self.nodes if node.pool == pool]

    def add_late(self, manifest: dict) -> None:
        self.late_objects[identify(manifest)] = manifest
