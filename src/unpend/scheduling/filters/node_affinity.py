"""The profile's added affinity, the nodeSelector and the required node affinity must all match."""

from unpend.cluster.node_sets import union
from unpend.model.objects.pods import Pod
from unpend.model.selectors import NodeSelector
from unpend.scheduling.blockers import AddedAffinityMismatch, ConflictingNodeNames
from unpend.scheduling.filter_interface import FilterContext, FilterFailure, PreparedFilter
from unpend.scheduling.node_selection import find_node_affinity_failures


def prepare(pod: Pod, context: FilterContext) -> PreparedFilter:
    nodes, added = context.cluster.nodes, context.profile.added_affinity
    failures = [FilterFailure(nodes.all & ~nodes.match_selector(added), AddedAffinityMismatch(added))] if added else []
    failures += find_node_affinity_failures(pod, nodes)
    required = pod.spec.affinity.node_affinity.required
    if required is None or (names := _named_nodes(required)) is None:
        return PreparedFilter(failures)
    if not names:
        return PreparedFilter(failures, prefilter_blockers=[ConflictingNodeNames(required)])
    return PreparedFilter(failures, candidate_nodes=union(map(nodes.named, names)))


def _named_nodes(required: NodeSelector) -> set[str] | None:
    """The names that the terms allow, or None unless every term goes by name."""
    names: set[str] = set()
    for term in required.node_selector_terms:
        pins = [set(r.values) for r in term.match_fields if r.key == "metadata.name" and r.operator == "In"]
        if not pins:
            return None
        names |= set.intersection(*pins)
    return names if required.node_selector_terms else None
