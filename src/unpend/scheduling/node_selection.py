"""The nodes that a pod's own selector and affinity allow. Node affinity and topology spread both ask."""

from unpend.cluster.node_sets import NodeIndex, NodeSet, union
from unpend.model.objects.pods import Pod
from unpend.model.selectors import requirements_from_labels
from unpend.scheduling.blockers import NodeAffinityMismatch
from unpend.scheduling.filter_interface import FilterFailure


def find_node_affinity_failures(pod: Pod, nodes: NodeIndex) -> list[FilterFailure]:
    """One failure for each key, except that alternatives fail as a whole."""
    failures = [
        FilterFailure(
            nodes.all & ~nodes.match_requirement(requirement), NodeAffinityMismatch(requirement, "nodeSelector")
        )
        for requirement in requirements_from_labels(pod.spec.node_selector)
    ]
    required = pod.spec.affinity.node_affinity.required
    if required is None:
        return failures
    terms = required.node_selector_terms
    parts = nodes.match_each_requirement(terms[0]) if len(terms) == 1 else []
    if not parts:
        return [
            *failures,
            FilterFailure(nodes.all & ~nodes.match_selector(required), NodeAffinityMismatch(required, "node affinity")),
        ]
    return failures + [
        FilterFailure(nodes.all & ~meeting, NodeAffinityMismatch(wanted, "node affinity")) for wanted, meeting in parts
    ]


def find_nodes_selected_by(pod: Pod, nodes: NodeIndex) -> NodeSet:
    return nodes.all & ~union(failure.nodes for failure in find_node_affinity_failures(pod, nodes))
