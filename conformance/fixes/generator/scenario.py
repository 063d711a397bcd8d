"""A cluster's history, as acts that are played one after another."""

from dataclasses import dataclass, field

from conformance.builders.dice import Dice
from conformance.builders.nodes import GENERAL, Node
from conformance.builders.workloads import Workload
from conformance.control_plane.state import Key, identify


@dataclass(frozen=True)
class Scenario:
    name: str
    # A manifest that comes a second time replaces the spec of the first.
    acts: list[list[dict]]
    causes: dict[Key, list[str]]


@dataclass
class Draft:
    """What the causes work on."""

    dice: Dice
    nodes: list[Node]
    # Where the workloads that are not in trouble live.
    platform: str
    setup: list[dict] = field(default_factory=list)
    # These start while only the oldest node exists.
    tenants: list[Workload] = field(default_factory=list)
    background: list[Workload] = field(default_factory=list)
    # Revisions that ran before the trouble.
    earlier: dict[str, dict] = field(default_factory=dict)
    # Quotas, limit ranges and claims, made just before the trouble.
    late: dict[Key, dict] = field(default_factory=dict)
    # Nodes that are cordoned just before the trouble, each with the taints that it gets as well.
    cordoned: dict[str, list[dict]] = field(default_factory=dict)
    # Taints of the general pool, which the workloads that run there have long tolerated.
    tolerated_by_others: list[str] = field(default_factory=list)

    @property
    def workers(self) -> list[Node]:
        return [node for node in self.nodes if node.pool]

    @property
    def open_nodes(self) -> list[Node]:
        return [node for node in self.nodes if not node.taints]

    @property
    def pools(self) -> list[str]:
        return sorted({node.pool for node in self.workers})

    @property
    def zones(self) -> list[str]:
        return sorted({node.zone for node in self.nodes})

    def pool(self, name: str = GENERAL) -> list[Node]:
        return [node for node in self.nodes if node.pool == name]

    def add_late(self, manifest: dict) -> None:
        self.late[identify(manifest)] = manifest
