"""Words for the blockers of a group of nodes, which the JSON and the pages share."""

from collections.abc import Iterable

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.blocked_nodes import BlockedNodes
from unpend.diagnosis.blocker_phrases import describe_blocker
from unpend.diagnosis.causes import DescribedBlocker


def describe_group_blockers(
    cluster: Cluster, group: BlockedNodes, pod_blockers: Iterable[DescribedBlocker]
) -> list[DescribedBlocker]:
    """Describes the group's blockers and then the pod's, each once. Numbers are those of its closest node."""
    has_several_nodes = group.nodes.bit_count() > 1
    described = []
    for blocker in group.blockers:
        phrase = describe_blocker(blocker, cluster, group.closest_node)
        detail = phrase.detail
        if has_several_nodes and not phrase.holds_for_all_nodes:
            detail += f"; closest: {cluster.nodes[group.closest_node].name}"
        described.append(DescribedBlocker(blocker.code, detail))
    return list(dict.fromkeys([*described, *pod_blockers]))
