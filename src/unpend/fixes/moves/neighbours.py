"""Moves on a pod's rules about other pods: topology spread, affinity and anti-affinity."""

from collections.abc import Iterator
from functools import partial

from unpend.diagnosis.phrases import term_words
from unpend.fixes.moves.move import Impasse, Move
from unpend.fixes.units import Document
from unpend.model.node_sets import union
from unpend.model.nodes import HOSTNAME
from unpend.model.patches import Operation, Path, appending, applied, removing, setting, value_at
from unpend.model.pods import PREFERRED, REQUIRED
from unpend.scheduling import blockers as b

_HASH = "pod-template-hash"


def spread(impasse: Impasse, blocker: b.TooSkewed) -> Iterator[Move]:
    key, constraint = blocker.topology_key, blocker.constraint
    of_spread = f"in the topology spread over {key}"
    tainted = union(nodes for nodes, _ in impasse.cluster.nodes.repelling(impasse.pod.spec.tolerations))
    if constraint.node_taints_policy != "Honor" and any(not nodes & ~tainted for nodes in blocker.domains.values()):
        effects = ("Nodes whose taints keep the pod out no longer count as places to spread to.",)
        edit = partial(_set_in_spread, key, {"nodeTaintsPolicy": "Honor"})
        yield Move(("honor", key), f"set nodeTaintsPolicy: Honor {of_spread}", "low", 0.5, effects, edit)
    if impasse.state.old and not constraint.match_label_keys:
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
    yield soft_spread(key)


def soft_spread(key: str) -> Move:
    effects = ("The scheduler still tries to spread the pods, but may put them all in one domain.",)
    edit = partial(_set_in_spread, key, {"whenUnsatisfiable": "ScheduleAnyway", "minDomains": None})
    return Move(("spread", key), f"make the topology spread over {key} a preference", "medium", 5, effects, edit)


def _set_in_spread(key: str, fields: dict[str, object], document: Document, spec: Path) -> list[Operation]:
    path = (*spec, "topologySpreadConstraints")
    written = [one for one in value_at(document, path) or () if one.get("topologyKey") == key]
    hard = [one for one in written if one.get("whenUnsatisfiable", "DoNotSchedule") == "DoNotSchedule"]
    # The API server allows one hard and one soft constraint for a key.
    if not hard or ("whenUnsatisfiable" in fields and len(written) > 1):
        return []
    at = (*path, value_at(document, path).index(hard[0]))
    kept = [setting(document, (*at, name), value) for name, value in fields.items() if value is not None]
    return kept + [removing((*at, name)) for name, value in fields.items() if value is None and name in hard[0]]


def anti_affinity(blocker: b.Avoids) -> Iterator[Move]:
    key, whom = blocker.topology_key, term_words(blocker.term)
    if key != HOSTNAME:
        effects = (f"Pods with {whom} stay on different nodes, but may share a {key}.",)
        title = f"keep it apart from pods with {whom} by node, not by {key}"
        yield Move(("apart", key), title, "medium", 4, effects, partial(_by_node, key))
    effects = (f"It may then share a {'node' if key == HOSTNAME else key} with pods with {whom}, and fail with them.",)
    edit = partial(_prefer, "podAntiAffinity", key)
    yield Move(("apart", key), f"make the anti-affinity to {whom} a preference", "medium", 4.5, effects, edit)


def affinity(blocker: b.NoCompanion) -> Iterator[Move]:
    whom = " and ".join(dict.fromkeys(map(term_words, blocker.terms)))
    effects = (f"It may then run away from pods with {whom}.",)
    edit = partial(_prefer, "podAffinity", blocker.topology_key)
    yield Move(
        ("near", blocker.topology_key), f"make the pod affinity to {whom} a preference", "medium", 5, effects, edit
    )


def _positions(document: Document, path: Path, key: str) -> list[int]:
    return [at for at, term in enumerate(value_at(document, path) or ()) if term.get("topologyKey") == key]


def _by_node(key: str, document: Document, spec: Path) -> list[Operation]:
    path = (*spec, "affinity", "podAntiAffinity", REQUIRED)
    return [setting(document, (*path, at, "topologyKey"), HOSTNAME) for at in _positions(document, path, key)]


def _prefer(field: str, key: str, document: Document, spec: Path) -> list[Operation]:
    rules = (*spec, "affinity", field)
    terms, positions = value_at(document, (*rules, REQUIRED)), _positions(document, (*rules, REQUIRED), key)
    patch: list[Operation] = []
    for at in positions:
        preference = {"weight": 100, "podAffinityTerm": terms[at]}
        patch.append(appending(applied(document, patch), (*rules, PREFERRED), preference))
    if positions and len(positions) == len(terms):
        return [*patch, removing((*rules, REQUIRED))]
    return patch + [removing((*rules, REQUIRED, at)) for at in reversed(positions)]
