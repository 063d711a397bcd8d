"""Every node by what it means for one pod or agent, and what was asked against what is free."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from unpend.diagnosis.findings import Blocker, NodeGroup
from unpend.diagnosis.grouping import BY_SELECTOR, Division, Group
from unpend.diagnosis.node_health import ailment_of
from unpend.diagnosis.words import amount, count, resource_name
from unpend.model.cluster import Cluster
from unpend.model.node_sets import NodeSet
from unpend.report.outline import own_blockers
from unpend.scheduling import blockers as b

# Each kind has a colour and a shape. A node with several blockers is drawn as the last of them in this order, which is
# the hardest to remove: a node that the pod does not select is noise, however full it is.
KINDS = {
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
_FOR_AGENTS = {**KINDS, "passing": "Covered", "unselected": "Left out"}
_BY_CODE = {
    "room": ("insufficient:", "host-port", "device-claim"),
    "neighbours": ("pod-a", "existing-pod-", "topology-spread"),
    "health": ("cordoned", "not-ready", "node-pressure"),
    "taint": ("taint",),
    "volume": ("volume-",),
    "unselected": ("node-affinity", "node-name"),
}
_MOST_BARS = 4


class Row(NamedTuple):
    kind: str
    nodes: NodeSet
    details: Sequence[str]

    @property
    def size(self) -> int:
        return self.nodes.bit_count()


class Bar(NamedTuple):
    """One resource that is short, on the node of its group that is nearest to fitting."""

    resource: str
    node: str
    # How many nodes the group has besides.
    others: int
    asked: str
    free: str
    whole: str
    missing: str
    # Of what was asked.
    free_share: float
    # Without the node's pods, only its whole allocatable is known.
    pods_known: bool


class NodeMap(NamedTuple):
    division: Division
    # The groups of the division in words, and the blockers that hold on every node.
    worded: Sequence[NodeGroup]
    general: list[Blocker]

    @property
    def cluster(self) -> Cluster:
        return self.division.cluster

    @property
    def labels(self) -> dict[str, str]:
        return KINDS if self.division.left_out is None else _FOR_AGENTS

    def rows(self, most: int) -> list[Row]:
        """Each node is in one. After `most` groups, those further from fitting are merged by kind."""
        _, groups, passing, left_out = self.division
        # Where the selector rules out every node, it does not tell them apart.
        telling = bool(passing) or not all(map(_is_unselected, groups))
        rows = [
            Row(_kind_of(group, by_selector=telling), group.nodes, own_blockers(words, self.general))
            for group, words in zip(groups[:most], self.worded, strict=False)
        ]
        further: dict[str, NodeSet] = {}
        for group in groups[most:]:
            kind = _kind_of(group, by_selector=telling)
            further[kind] = further.get(kind, 0) | group.nodes
        rows += [Row(kind, nodes, [f"further from fitting: {KINDS[kind].lower()}"]) for kind, nodes in further.items()]
        if passing and left_out is None:
            rows.insert(0, Row("passing", passing, ["nothing: it fits"]))
        elif passing:
            rows.append(Row("passing", passing, ["nothing: covered"]))
        return rows + [Row("unselected", nodes, [f"left out: {why}"]) for why, nodes in (left_out or {}).items()]

    def names(self, row: Row, most: int | None = None) -> list[str]:
        return self.cluster.nodes.names(row.nodes, most)

    def label(self, row: Row) -> str:
        return ", ".join(self.names(row)) if row.size <= 2 else count(row.size, "node")

    def bars(self) -> list[Bar]:
        """For the nodes that the pod was meant for; for the nearest of all if there are none."""
        groups = [] if self.division.passing and self.division.left_out is None else self.division.groups
        meant = [group for group in groups if not _is_unselected(group)]
        return [bar for group in (meant or groups[:1])[:_MOST_BARS] for bar in self._bars(group)][:_MOST_BARS]

    def _bars(self, group: Group) -> Iterator[Bar]:
        cluster, node = self.cluster, group.nearest
        for blocker in group.blockers:
            if isinstance(blocker, b.Insufficient):
                resource, needed = blocker.resource, blocker.needed
                free = max((blocker.room or cluster.allocatable).free(resource, node), 0)
                if free < needed:
                    yield Bar(
                        resource=resource_name(resource),
                        node=cluster.nodes[node].name,
                        others=group.nodes.bit_count() - 1,
                        asked=amount(resource, needed, round_up=True),
                        free=amount(resource, free),
                        whole=amount(resource, cluster.allocatable.free(resource, node)),
                        missing=amount(resource, needed - free, round_up=True),
                        free_share=free / needed,
                        pods_known=blocker.room is not None,
                    )


def sizes_by_kind(rows: Sequence[Row]) -> dict[str, int]:
    sizes: Counter[str] = Counter()
    for row in rows:
        sizes[row.kind] += row.size
    return {kind: sizes[kind] for kind in KINDS if sizes[kind]}


def _is_unselected(group: Group) -> bool:
    return any(isinstance(one, BY_SELECTOR) for one in group.blockers)


def _kind_of(group: Group, *, by_selector: bool) -> str:
    kinds = set(map(_kind, group.blockers))
    return max(kinds if by_selector else kinds - {"unselected"} or kinds, key=list(KINDS).index, default="clear")


def _kind(blocker: b.Blocker) -> str:
    if isinstance(blocker, b.Unchecked):
        return "unchecked"
    if ailment_of(blocker):
        return "health"
    return next((kind for kind, codes in _BY_CODE.items() if blocker.code.startswith(codes)), "other")
