"""The profile's added affinity, the nodeSelector and the required node affinity must all match."""

from unpend.model.node_sets import union
from unpend.model.pods import Pod
from unpend.model.selectors import NodeSelector
from unpend.scheduling.blockers import ConflictingNames, OutsideProfile
from unpend.scheduling.checks import Check, Context, Failure
from unpend.scheduling.selection import unselected


def prepare(pod: Pod, context: Context) -> Check:
    nodes, added = context.cluster.nodes, context.profile.added_affinity
    failures = [Failure(nodes.all & ~nodes.selected(added), OutsideProfile(added))] if added else []
    failures += unselected(pod, nodes)
    required = pod.spec.affinity.node_affinity.required
    if required is None or (names := _named_nodes(required)) is None:
        return Check(failures)
    if not names:
        return Check(failures, rejections=[ConflictingNames(required)])
    return Check(failures, candidates=union(map(nodes.named, names)))


def _named_nodes(required: NodeSelector) -> set[str] | None:
    """The names that the terms allow, or None unless every term goes by name."""
    names: set[str] = set()
    for term in required.node_selector_terms:
        pins = [set(r.values) for r in term.match_fields if r.key == "metadata.name" and r.operator == "In"]
        if not pins:
            return None
        names |= set.intersection(*pins)
    return names if required.node_selector_terms else None
