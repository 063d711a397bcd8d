"""Finds the nodes that a pod's nodeSelector and node affinity allow, and those that a StorageClass allows."""

from collections.abc import Sequence

from unpend.cluster.node_sets import NodeIndex, NodeSet, union
from unpend.model.objects.pods import Pod
from unpend.model.objects.storage import StorageClass
from unpend.model.selectors import NodeSelector, Requirement, requirements_from_labels
from unpend.scheduling.blockers import NodeAffinityMismatch
from unpend.scheduling.filter_interface import FilterFailure


def find_node_affinity_failures(pod: Pod, nodes: NodeIndex) -> list[FilterFailure]:
    """Returns a failure for each requirement. An affinity with several terms, of which any will do, fails whole."""
    failures = []
    for requirement in requirements_from_labels(pod.spec.node_selector):
        blocker = NodeAffinityMismatch(requirement, "nodeSelector")
        failures.append(FilterFailure(nodes.all & ~nodes.match_requirement(requirement), blocker))
    required = pod.spec.affinity.node_affinity.required
    if required is not None:
        for wanted, matching in _match_affinity(required, nodes):
            failures.append(FilterFailure(nodes.all & ~matching, NodeAffinityMismatch(wanted, "node affinity")))
    return failures


def find_nodes_selected_by(pod: Pod, nodes: NodeIndex) -> NodeSet:
    return nodes.all & ~union(failure.nodes for failure in find_node_affinity_failures(pod, nodes))


def find_nodes_in_allowed_topology(storage_class: StorageClass, nodes: NodeIndex) -> NodeSet:
    """For a class that has `allowedTopologies`. An empty term matches no node."""
    terms = [term.match_label_expressions for term in storage_class.allowed_topologies]
    return union(nodes.match_requirements(term) for term in terms if term)


def _match_affinity(required: NodeSelector, nodes: NodeIndex) -> Sequence[tuple[Requirement | NodeSelector, NodeSet]]:
    """Splits an affinity into parts that must all hold, each with the nodes that match it."""
    terms = required.node_selector_terms
    if len(terms) == 1 and (requirements := nodes.match_each_requirement(terms[0])):
        return requirements
    return [(required, nodes.match_selector(required))]
