"""The nodes that a pod's own selector and affinity allow. Node affinity and topology spread both ask."""

from unpend.model.node_sets import NodeIndex, NodeSet, union
from unpend.model.pods import Pod
from unpend.model.selectors import equalities
from unpend.scheduling.blockers import Unselected
from unpend.scheduling.checks import Failure


def unselected(pod: Pod, nodes: NodeIndex) -> list[Failure]:
    """One failure for each key, except that alternatives fail as a whole."""
    failures = [
        Failure(nodes.all & ~nodes.meeting(requirement), Unselected(requirement, "nodeSelector"))
        for requirement in equalities(pod.spec.node_selector)
    ]
    required = pod.spec.affinity.node_affinity.required
    if required is None:
        return failures
    terms = required.node_selector_terms
    parts = nodes.parts_of(terms[0]) if len(terms) == 1 else []
    if not parts:
        return [*failures, Failure(nodes.all & ~nodes.selected(required), Unselected(required, "node affinity"))]
    return failures + [Failure(nodes.all & ~meeting, Unselected(wanted, "node affinity")) for wanted, meeting in parts]


def selected(pod: Pod, nodes: NodeIndex) -> NodeSet:
    return nodes.all & ~union(failure.nodes for failure in unselected(pod, nodes))
