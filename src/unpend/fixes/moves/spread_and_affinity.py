"""Moves on a pod's rules about other pods: topology spread, affinity and anti-affinity."""

from collections.abc import Iterator
from functools import partial

from unpend.diagnosis.blocked_nodes import BlockedNodes
from unpend.diagnosis.blocker_phrases import describe_affinity_term
from unpend.fixes.moves.move import Impact, LowerBound, Move, StuckPod
from unpend.fixes.moves.node_selectors import MAX_PREFERENCE_WEIGHT
from unpend.model.objects.nodes import HOSTNAME_LABEL
from unpend.model.objects.pods import PREFERRED_AFFINITY_FIELD, REQUIRED_AFFINITY_FIELD
from unpend.model.patches import (
    FieldPath,
    PatchOperation,
    apply_patch,
    make_append_operation,
    make_remove_operation,
    make_set_operation,
    value_at,
)
from unpend.scheduling import blockers
from unpend.simulation.controllers.fix_target import RawObject

_HONOR_TAINTS_COST = 0.5
_SPREAD_BY_REVISION_COST = 2
_LOWER_MIN_DOMAINS_COST = 2
# The new maxSkew is added, so a skew above 3 costs more than giving the rule up.
_RAISE_MAX_SKEW_BASE_COST = 2
_PREFER_SPREAD_COST = 5
_ANTI_AFFINITY_BY_NODE_COST = 4
_PREFER_ANTI_AFFINITY_COST = 4.5
_PREFER_POD_AFFINITY_COST = 5

# No move on a pod affinity or anti-affinity keeps the rule whole.
AFFINITY_BOUND = LowerBound("medium", _ANTI_AFFINITY_BY_NODE_COST, Impact.WEAKENS_GUARANTEE)

_REVISION_LABEL = "pod-template-hash"


def suggest_looser_spread(stuck: StuckPod, _group: BlockedNodes, blocker: blockers.MaxSkewExceeded) -> Iterator[Move]:
    """Changes one field of the constraint, which stays a hard rule."""
    topology_key = blocker.topology_key
    constraint = blocker.constraint
    in_the_spread = f"in the topology spread over {topology_key}"
    if constraint.node_taints_policy != "Honor" and _has_wholly_tainted_domain(stuck, blocker):
        yield Move(
            key=("nodeTaintsPolicy", topology_key),
            title=f"set nodeTaintsPolicy: Honor {in_the_spread}",
            risk="low",
            cost=_HONOR_TAINTS_COST,
            impact=Impact.CORRECTION,
            side_effects=("Nodes whose taints keep the pod out no longer count as places to spread to.",),
            build_patch=partial(_set_spread_field, topology_key, "nodeTaintsPolicy", "Honor"),
        )
    if stuck.state.old_available and not constraint.match_label_keys:
        yield Move(
            key=("matchLabelKeys", topology_key),
            title=f"set matchLabelKeys: [{_REVISION_LABEL}] {in_the_spread}",
            risk="low",
            cost=_SPREAD_BY_REVISION_COST,
            impact=Impact.CORRECTION,
            side_effects=("Each revision's pods are spread by themselves.",),
            build_patch=partial(_set_spread_field, topology_key, "matchLabelKeys", [_REVISION_LABEL]),
        )
    domain_count = len(blocker.domains)
    if 0 < domain_count < constraint.min_domains:
        yield Move(
            key=("minDomains", topology_key),
            title=f"lower minDomains to {domain_count} {in_the_spread}",
            risk="medium",
            cost=_LOWER_MIN_DOMAINS_COST,
            impact=Impact.WEAKENS_GUARANTEE,
            side_effects=(f"It no longer waits for {constraint.min_domains} domains to exist.",),
            build_patch=partial(_set_spread_field, topology_key, "minDomains", domain_count),
        )
    # If one step is not enough, the next simulation gets stuck here again and takes another.
    max_skew = constraint.max_skew + 1
    yield Move(
        key=("spread", topology_key),
        title=f"raise maxSkew to {max_skew} {in_the_spread}",
        risk="medium",
        cost=_RAISE_MAX_SKEW_BASE_COST + max_skew,
        impact=Impact.WEAKENS_GUARANTEE,
        side_effects=(f"One domain may then have {max_skew} more of its pods than another.",),
        build_patch=partial(_set_spread_field, topology_key, "maxSkew", max_skew),
    )


def _has_wholly_tainted_domain(stuck: StuckPod, blocker: blockers.MaxSkewExceeded) -> bool:
    tainted_nodes = stuck.cluster.nodes.find_untolerated(stuck.pod.spec.tolerations)
    return any(not domain_nodes & ~tainted_nodes for domain_nodes in blocker.domains.values())


def suggest_preferred_spread(
    _stuck: StuckPod, _group: BlockedNodes, blocker: blockers.MaxSkewExceeded | blockers.SpreadLabelMissing
) -> Iterator[Move]:
    yield Move(
        key=("spread", blocker.topology_key),
        title=f"make the topology spread over {blocker.topology_key} a preference",
        risk="medium",
        cost=_PREFER_SPREAD_COST,
        impact=Impact.WEAKENS_GUARANTEE,
        side_effects=("The scheduler still tries to spread the pods, but may put them all in one domain.",),
        build_patch=partial(_prefer_spread, blocker.topology_key),
    )


def _set_spread_field(
    topology_key: str, field: str, value: object, document: RawObject, spec_path: FieldPath
) -> list[PatchOperation]:
    paths = _find_rules_with_key(topology_key, document, (*spec_path, "topologySpreadConstraints"))
    for path in paths:
        if _is_hard_constraint(value_at(document, path)):
            return [make_set_operation(document, (*path, field), value)]
    return []


def _prefer_spread(topology_key: str, document: RawObject, spec_path: FieldPath) -> list[PatchOperation]:
    paths = _find_rules_with_key(topology_key, document, (*spec_path, "topologySpreadConstraints"))
    # The API server allows one hard and one soft constraint for a key, so there must be no soft one yet.
    if len(paths) != 1:
        return []
    [path] = paths
    constraint = value_at(document, path)
    if not _is_hard_constraint(constraint):
        return []
    patch = [make_set_operation(document, (*path, "whenUnsatisfiable"), "ScheduleAnyway")]
    # Only a hard constraint may have it.
    if "minDomains" in constraint:
        patch.append(make_remove_operation((*path, "minDomains")))
    return patch


def _is_hard_constraint(constraint: RawObject) -> bool:
    return bool(constraint.get("whenUnsatisfiable", "DoNotSchedule") == "DoNotSchedule")


def suggest_looser_anti_affinity(
    _stuck: StuckPod, _group: BlockedNodes, blocker: blockers.PodAntiAffinityConflict
) -> Iterator[Move]:
    topology_key = blocker.topology_key
    selector = describe_affinity_term(blocker.term)
    if topology_key != HOSTNAME_LABEL:
        yield Move(
            key=("anti-affinity", topology_key),
            title=f"keep it apart from pods with {selector} by node, not by {topology_key}",
            risk="medium",
            cost=_ANTI_AFFINITY_BY_NODE_COST,
            impact=Impact.WEAKENS_GUARANTEE,
            side_effects=(f"Pods with {selector} stay on different nodes, but may share a {topology_key}.",),
            build_patch=partial(_narrow_anti_affinity_to_node, topology_key),
        )
    domain = "node" if topology_key == HOSTNAME_LABEL else topology_key
    yield Move(
        key=("anti-affinity", topology_key),
        title=f"make the anti-affinity to {selector} a preference",
        risk="medium",
        cost=_PREFER_ANTI_AFFINITY_COST,
        impact=Impact.WEAKENS_GUARANTEE,
        side_effects=(f"It may then share a {domain} with pods with {selector}, and fail with them.",),
        build_patch=partial(_prefer_terms, "podAntiAffinity", topology_key),
    )


def suggest_preferred_pod_affinity(
    _stuck: StuckPod, _group: BlockedNodes, blocker: blockers.PodAffinityMismatch
) -> Iterator[Move]:
    selectors = " and ".join(dict.fromkeys(map(describe_affinity_term, blocker.terms)))
    yield Move(
        key=("pod affinity", blocker.topology_key),
        title=f"make the pod affinity to {selectors} a preference",
        risk="medium",
        cost=_PREFER_POD_AFFINITY_COST,
        impact=Impact.WEAKENS_GUARANTEE,
        side_effects=(f"It may then run away from pods with {selectors}.",),
        build_patch=partial(_prefer_terms, "podAffinity", blocker.topology_key),
    )


def _narrow_anti_affinity_to_node(topology_key: str, document: RawObject, spec_path: FieldPath) -> list[PatchOperation]:
    required_path = (*spec_path, "affinity", "podAntiAffinity", REQUIRED_AFFINITY_FIELD)
    term_paths = _find_rules_with_key(topology_key, document, required_path)
    return [make_set_operation(document, (*path, "topologyKey"), HOSTNAME_LABEL) for path in term_paths]


def _prefer_terms(
    affinity_field: str, topology_key: str, document: RawObject, spec_path: FieldPath
) -> list[PatchOperation]:
    """Moves the required terms with this topology key to the preferences."""
    required_path = (*spec_path, "affinity", affinity_field, REQUIRED_AFFINITY_FIELD)
    preferred_path = (*spec_path, "affinity", affinity_field, PREFERRED_AFFINITY_FIELD)
    term_paths = _find_rules_with_key(topology_key, document, required_path)
    if not term_paths:
        return []
    patch: list[PatchOperation] = []
    for path in term_paths:
        preference = {"weight": MAX_PREFERENCE_WEIGHT, "podAffinityTerm": value_at(document, path)}
        patch.append(make_append_operation(apply_patch(document, patch), preferred_path, preference))
    if len(term_paths) == len(value_at(document, required_path)):
        return [*patch, make_remove_operation(required_path)]
    # The last goes first, so that the others keep their indexes.
    return patch + [make_remove_operation(path) for path in reversed(term_paths)]


def _find_rules_with_key(topology_key: str, document: RawObject, list_path: FieldPath) -> list[FieldPath]:
    """Returns the paths of the constraints or terms in a list that have this topology key."""
    rules = value_at(document, list_path) or ()
    return [(*list_path, index) for index, rule in enumerate(rules) if rule.get("topologyKey") == topology_key]
