"""The profile's added affinity, the nodeSelector and the required node affinity must all match."""

from unpend.cluster.node_sets import union
from unpend.model.objects.pods import Pod
from unpend.model.selectors import NodeSelector
from unpend.scheduling.blockers import AddedAffinityMismatch, ConflictingNodeNames
from unpend.scheduling.filter_interface import FilterContext, FilterFailure, PreparedFilter
from unpend.scheduling.node_selection import find_node_affinity_failures


def prepare(pod: Pod, context: FilterContext) -> PreparedFilter:
    nodes = context.cluster.nodes
    failures = []
    if added_affinity := context.profile.added_affinity:
        mismatching = nodes.all & ~nodes.match_selector(added_affinity)
        failures.append(FilterFailure(mismatching, AddedAffinityMismatch(added_affinity)))
    failures += find_node_affinity_failures(pod, nodes)

    required = pod.spec.affinity.node_affinity.required
    if required is None:
        return PreparedFilter(failures)
    names = _find_allowed_node_names(required)
    if names is None:
        return PreparedFilter(failures)
    if not names:
        return PreparedFilter(failures, prefilter_blockers=[ConflictingNodeNames(required)])
    return PreparedFilter(failures, candidate_nodes=union(map(nodes.named, names)))


def _find_allowed_node_names(required: NodeSelector) -> set[str] | None:
    """The names that the terms allow, or None unless every term selects nodes by name."""
    if not required.node_selector_terms:
        return None
    names: set[str] = set()
    for term in required.node_selector_terms:
        name_sets = [
            set(field.values) for field in term.match_fields if field.key == "metadata.name" and field.operator == "In"
        ]
        if not name_sets:
            return None
        names |= set.intersection(*name_sets)
    return names
