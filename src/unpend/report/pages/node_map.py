"""Every node by what it means for one pod or agent, and what was asked against what is free."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet
from unpend.diagnosis.blocked_nodes import SELECTOR_BLOCKERS, BlockedNodes, NodePartition
from unpend.diagnosis.node_health import node_problem_of
from unpend.report.contract import Blocker, NodeGroup
from unpend.report.legacy.why_outline import list_group_blockers
from unpend.scheduling import blockers as b
from unpend.text.english import format_amount, format_count, format_resource

# Each kind has a colour and a shape. A node with several blockers is drawn as the last of them in this order, which is
# the hardest to remove: a node that the pod does not select is noise, however full it is.
NODE_KIND_LABELS = {
    "passing": "Fits",
    "clear": "No obstacle of its own",
    "unchecked": "Not checked",
    "room": "No room",
    "other": "Another obstacle",
    "neighbours": "Other pods",
    "health": "Unhealthy or cordoned",
    "taint": "Taint",
    "volume": "Volume",
    "unselected": "Not selected",
}
_FOR_AGENTS = {**NODE_KIND_LABELS, "passing": "Covered", "unselected": "Left out"}
_BY_CODE = {
    "room": ("insufficient:", "host-port", "device-claim"),
    "neighbours": ("pod-a", "existing-pod-", "topology-spread"),
    "health": ("cordoned", "not-ready", "node-pressure"),
    "taint": ("taint",),
    "volume": ("volume-",),
    "unselected": ("node-affinity", "node-name"),
}
_MOST_BARS = 4


class NodeRow(NamedTuple):
    kind: str
    nodes: NodeSet
    details: Sequence[str]

    @property
    def node_count(self) -> int:
        return self.nodes.bit_count()


class ResourceBar(NamedTuple):
    """One resource that is short, on the node of its group that is nearest to fitting."""

    resource: str
    node: str
    # How many nodes the group has besides.
    other_node_count: int
    requested: str
    free: str
    allocatable: str
    shortfall: str
    # Of what was asked.
    free_share: float
    # Without the node's pods, only its whole allocatable is known.
    pods_known: bool


class NodeMap(NamedTuple):
    partition: NodePartition
    # The groups of the division in words, and the blockers that hold on every node.
    group_entries: Sequence[NodeGroup]
    general_blockers: list[Blocker]

    @property
    def cluster(self) -> Cluster:
        return self.partition.cluster

    @property
    def kind_labels(self) -> dict[str, str]:
        return NODE_KIND_LABELS if self.partition.excluded is None else _FOR_AGENTS

    def build_rows(self, most: int) -> list[NodeRow]:
        """Each node is in one. After `most` groups, those further from fitting are merged by kind."""
        _, groups, passing, left_out, _ = self.partition
        # Where the selector rules out every node, it does not tell them apart.
        telling = bool(passing) or not all(map(_is_unselected, groups))
        rows = [
            NodeRow(
                _kind_of(group, by_selector=telling), group.nodes, list_group_blockers(words, self.general_blockers)
            )
            for group, words in zip(groups[:most], self.group_entries, strict=False)
        ]
        further: dict[str, NodeSet] = {}
        for group in groups[most:]:
            kind = _kind_of(group, by_selector=telling)
            further[kind] = further.get(kind, 0) | group.nodes
        rows += [
            NodeRow(kind, nodes, [f"further from fitting: {NODE_KIND_LABELS[kind].lower()}"])
            for kind, nodes in further.items()
        ]
        if passing and left_out is None:
            rows.insert(0, NodeRow("passing", passing, ["nothing: it fits"]))
        elif passing:
            rows.append(NodeRow("passing", passing, ["nothing: covered"]))
        return rows + [NodeRow("unselected", nodes, [f"left out: {why}"]) for why, nodes in (left_out or {}).items()]

    def list_names(self, row: NodeRow, most: int | None = None) -> list[str]:
        return self.cluster.nodes.names_of(row.nodes, most)

    def format_label(self, row: NodeRow) -> str:
        return ", ".join(self.list_names(row)) if row.node_count <= 2 else format_count(row.node_count, "node")

    def build_bars(self) -> list[ResourceBar]:
        """For the nodes that the pod was meant for; for the nearest of all if there are none."""
        groups = [] if self.partition.feasible and self.partition.excluded is None else self.partition.groups
        meant = [group for group in groups if not _is_unselected(group)]
        return [bar for group in (meant or groups[:1])[:_MOST_BARS] for bar in self._bars(group)][:_MOST_BARS]

    def _bars(self, group: BlockedNodes) -> Iterator[ResourceBar]:
        cluster, node = self.cluster, group.closest_node
        for blocker in group.blockers:
            if isinstance(blocker, b.InsufficientResource):
                resource, needed = blocker.resource, blocker.needed
                free = max((blocker.free_resources or cluster.allocatable).amount_on(resource, node), 0)
                if free < needed:
                    yield ResourceBar(
                        resource=format_resource(resource),
                        node=cluster.nodes[node].name,
                        other_node_count=group.nodes.bit_count() - 1,
                        requested=format_amount(resource, needed, round_up=True),
                        free=format_amount(resource, free),
                        allocatable=format_amount(resource, cluster.allocatable.amount_on(resource, node)),
                        shortfall=format_amount(resource, needed - free, round_up=True),
                        free_share=free / needed,
                        pods_known=blocker.free_resources is not None,
                    )


def count_nodes_by_kind(rows: Sequence[NodeRow]) -> dict[str, int]:
    sizes: Counter[str] = Counter()
    for row in rows:
        sizes[row.kind] += row.node_count
    return {kind: sizes[kind] for kind in NODE_KIND_LABELS if sizes[kind]}


def _is_unselected(group: BlockedNodes) -> bool:
    return any(isinstance(one, SELECTOR_BLOCKERS) for one in group.blockers)


def _kind_of(group: BlockedNodes, *, by_selector: bool) -> str:
    kinds = set(map(_kind, group.blockers))
    return max(
        kinds if by_selector else kinds - {"unselected"} or kinds, key=list(NODE_KIND_LABELS).index, default="clear"
    )


def _kind(blocker: b.Blocker) -> str:
    if isinstance(blocker, b.UncheckedRule):
        return "unchecked"
    if node_problem_of(blocker):
        return "health"
    return next((kind for kind, codes in _BY_CODE.items() if blocker.code.startswith(codes)), "other")
