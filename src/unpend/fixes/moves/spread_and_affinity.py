"""Moves on a pod's rules about other pods: topology spread, affinity and anti-affinity."""

from collections.abc import Iterator
from functools import partial

from unpend.cluster.node_sets import union
from unpend.diagnosis.blocker_phrases import describe_affinity_term
from unpend.fixes.moves.move import Move, StuckPod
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
from unpend.scheduling import blockers as b
from unpend.simulation.fix_target import RawObject

_HASH = "pod-template-hash"


def suggest_looser_spread(impasse: StuckPod, blocker: b.MaxSkewExceeded) -> Iterator[Move]:
    key, constraint = blocker.topology_key, blocker.constraint
    of_spread = f"in the topology spread over {key}"
    tainted = union(
        nodes for nodes, _ in impasse.cluster.nodes.group_by_untolerated_taints(impasse.pod.spec.tolerations)
    )
    if constraint.node_taints_policy != "Honor" and any(not nodes & ~tainted for nodes in blocker.domains.values()):
        effects = ("Nodes whose taints keep the pod out no longer count as places to spread to.",)
        edit = partial(_set_in_spread, key, {"nodeTaintsPolicy": "Honor"})
        yield Move(("honor", key), f"set nodeTaintsPolicy: Honor {of_spread}", "low", 0.5, effects, edit)
    if impasse.state.old_available and not constraint.match_label_keys:
        effects = ("Each revision's pods are spread by themselves.",)
        edit = partial(_set_in_spread, key, {"matchLabelKeys": [_HASH]})
        yield Move(("by revision", key), f"set matchLabelKeys: [{_HASH}] {of_spread}", "low", 2, effects, edit)
    if 0 < len(blocker.domains) < constraint.min_domains:
        edit = partial(_set_in_spread, key, {"minDomains": len(blocker.domains)})
        effects = (f"It no longer waits for {constraint.min_domains} domains to exist.",)
        yield Move(
            ("minDomains", key), f"lower minDomains to {len(blocker.domains)} {of_spread}", "medium", 2, effects, edit
        )
    skew = constraint.max_skew + 1
    effects = (f"One domain may then have {skew} more of its pods than another.",)
    edit = partial(_set_in_spread, key, {"maxSkew": skew})
    yield Move(("spread", key), f"raise maxSkew to {skew} {of_spread}", "medium", 2 + skew, effects, edit)
    yield suggest_preferred_spread(key)


def suggest_preferred_spread(key: str) -> Move:
    effects = ("The scheduler still tries to spread the pods, but may put them all in one domain.",)
    edit = partial(_set_in_spread, key, {"whenUnsatisfiable": "ScheduleAnyway", "minDomains": None})
    return Move(("spread", key), f"make the topology spread over {key} a preference", "medium", 5, effects, edit)


def _set_in_spread(key: str, fields: dict[str, object], document: RawObject, spec: FieldPath) -> list[PatchOperation]:
    path = (*spec, "topologySpreadConstraints")
    written = [one for one in value_at(document, path) or () if one.get("topologyKey") == key]
    hard = [one for one in written if one.get("whenUnsatisfiable", "DoNotSchedule") == "DoNotSchedule"]
    # The API server allows one hard and one soft constraint for a key.
    if not hard or ("whenUnsatisfiable" in fields and len(written) > 1):
        return []
    at = (*path, value_at(document, path).index(hard[0]))
    kept = [make_set_operation(document, (*at, name), value) for name, value in fields.items() if value is not None]
    return kept + [
        make_remove_operation((*at, name)) for name, value in fields.items() if value is None and name in hard[0]
    ]


def suggest_looser_anti_affinity(blocker: b.PodAntiAffinityConflict) -> Iterator[Move]:
    key, whom = blocker.topology_key, describe_affinity_term(blocker.term)
    if key != HOSTNAME_LABEL:
        effects = (f"Pods with {whom} stay on different nodes, but may share a {key}.",)
        title = f"keep it apart from pods with {whom} by node, not by {key}"
        yield Move(("apart", key), title, "medium", 4, effects, partial(_by_node, key))
    effects = (
        f"It may then share a {'node' if key == HOSTNAME_LABEL else key} with pods with {whom}, and fail with them.",
    )
    edit = partial(_prefer, "podAntiAffinity", key)
    yield Move(("apart", key), f"make the anti-affinity to {whom} a preference", "medium", 4.5, effects, edit)


def suggest_preferred_pod_affinity(blocker: b.PodAffinityMismatch) -> Iterator[Move]:
    whom = " and ".join(dict.fromkeys(map(describe_affinity_term, blocker.terms)))
    effects = (f"It may then run away from pods with {whom}.",)
    edit = partial(_prefer, "podAffinity", blocker.topology_key)
    yield Move(
        ("near", blocker.topology_key), f"make the pod affinity to {whom} a preference", "medium", 5, effects, edit
    )


def _positions(document: RawObject, path: FieldPath, key: str) -> list[int]:
    return [at for at, term in enumerate(value_at(document, path) or ()) if term.get("topologyKey") == key]


def _by_node(key: str, document: RawObject, spec: FieldPath) -> list[PatchOperation]:
    path = (*spec, "affinity", "podAntiAffinity", REQUIRED_AFFINITY_FIELD)
    return [
        make_set_operation(document, (*path, at, "topologyKey"), HOSTNAME_LABEL)
        for at in _positions(document, path, key)
    ]


def _prefer(field: str, key: str, document: RawObject, spec: FieldPath) -> list[PatchOperation]:
    rules = (*spec, "affinity", field)
    terms, positions = (
        value_at(document, (*rules, REQUIRED_AFFINITY_FIELD)),
        _positions(document, (*rules, REQUIRED_AFFINITY_FIELD), key),
    )
    patch: list[PatchOperation] = []
    for at in positions:
        preference = {"weight": 100, "podAffinityTerm": terms[at]}
        patch.append(
            make_append_operation(apply_patch(document, patch), (*rules, PREFERRED_AFFINITY_FIELD), preference)
        )
    if positions and len(positions) == len(terms):
        return [*patch, make_remove_operation((*rules, REQUIRED_AFFINITY_FIELD))]
    return patch + [make_remove_operation((*rules, REQUIRED_AFFINITY_FIELD, at)) for at in reversed(positions)]
