"""Moves on a pod's nodeSelector and required node affinity: correct a typo, or stop requiring it."""

from collections.abc import Iterator
from functools import partial

from unpend.cluster.node_sets import NodeIndex
from unpend.diagnosis import typos
from unpend.diagnosis.blocked_nodes import BlockedNodes
from unpend.fixes.moves.move import ANY_MOVE_BOUND, Impact, LowerBound, Move, MoveKey, PatchBuilder, StuckPod
from unpend.model.objects.nodes import CONTROL_PLANE_KEYS
from unpend.model.objects.pods import PREFERRED_AFFINITY_FIELD, REQUIRED_AFFINITY_FIELD
from unpend.model.patches import (
    FieldPath,
    PatchOperation,
    make_append_operation,
    make_remove_operation,
    make_set_operation,
    value_at,
)
from unpend.model.selectors import NodeSelector, Requirement
from unpend.scheduling import blockers
from unpend.simulation import pinning
from unpend.simulation.admission.errors import NamespaceSelectorError
from unpend.simulation.admission.pods import find_namespace_selector
from unpend.simulation.controllers.fix_target import RawObject

_CORRECT_TYPO_COST = 1
_PREFER_REQUIREMENT_COST = 5
_PREFER_ALL_TERMS_COST = 5.5
_DROP_SELECTOR_COST = 6
CONFLICT_BOUND = LowerBound("medium", _DROP_SELECTOR_COST, Impact.WEAKENS_GUARANTEE)

HARDWARE_WORDS = ("gpu", "accelerator", "nvidia")
# An image runs on one system and architecture, and may need its hardware. A rule on such a label is never given up.
_ESSENTIAL_LABEL_WORDS = ("kubernetes.io/os", "kubernetes.io/arch", *HARDWARE_WORDS)

# The highest weight that Kubernetes allows for a preferred term.
MAX_PREFERENCE_WEIGHT = 100
# Paths within a pod's spec.
_REQUIRED = ("affinity", "nodeAffinity", REQUIRED_AFFINITY_FIELD)
_PREFERRED = ("affinity", "nodeAffinity", PREFERRED_AFFINITY_FIELD)
_FIRST_TERM = (*_REQUIRED, "nodeSelectorTerms", 0)
_TERM_FIELDS = ("matchExpressions", "matchFields")


def estimate_bound(stuck: StuckPod, blocker: blockers.NodeAffinityMismatch) -> LowerBound:
    """A requirement that some node meets is no typo, so only the costly moves are left for it."""
    if not isinstance(blocker.wanted, Requirement):
        return ANY_MOVE_BOUND
    if stuck.cluster.nodes.match_requirement(blocker.wanted):
        return LowerBound("medium", _PREFER_REQUIREMENT_COST, Impact.WEAKENS_GUARANTEE)
    return LowerBound("low", _CORRECT_TYPO_COST)


def guess_intended_requirement(nodes: NodeIndex, blocker: blockers.NodeAffinityMismatch) -> Requirement | None:
    """Guesses what the author meant by a requirement on a label that no node meets."""
    wanted = blocker.wanted
    if not isinstance(wanted, Requirement) or wanted.key == "metadata.name" or nodes.match_requirement(wanted):
        return None
    return typos.guess_intended_requirement(nodes, wanted)


def suggest_corrected_selector(
    stuck: StuckPod, group: BlockedNodes, blocker: blockers.NodeAffinityMismatch
) -> Iterator[Move]:
    nodes = stuck.cluster.nodes
    wanted = blocker.wanted
    guess = guess_intended_requirement(nodes, blocker)
    if not guess or not isinstance(wanted, Requirement) or not nodes.match_requirement(guess) & group.nodes:
        return
    if _is_set_by_namespace(stuck, blocker):
        from unpend.fixes.moves import namespace_selectors

        write_selector = partial(_write_node_selector, wanted.key, guess)
        yield from namespace_selectors.suggest_corrected_annotation(stuck.target, wanted, guess, write_selector)
        return
    correct = _correct_node_selector if blocker.source == "nodeSelector" else _correct_node_affinity
    yield Move(
        key=_make_key(blocker),
        title=f"correct the {blocker.source} {wanted} to {guess}",
        risk="low",
        cost=_CORRECT_TYPO_COST,
        build_patch=partial(correct, wanted, guess),
        opens_nodes=True,
        impact=Impact.CORRECTION,
    )


def suggest_looser_selector(
    stuck: StuckPod, _group: BlockedNodes, blocker: blockers.NodeAffinityMismatch
) -> Iterator[Move]:
    """Drops an entry of the nodeSelector, or makes a node affinity a preference."""
    wanted = blocker.wanted
    label_keys = _list_label_keys(wanted)
    if any(map(_is_essential_label, label_keys)) or _is_set_by_namespace(stuck, blocker):
        return
    pins_pod = isinstance(wanted, Requirement) and wanted.values == (pinning.pinned_node_of(stuck.pod),)
    if pins_pod and _needs_its_own_node(stuck):
        return

    build_patch: PatchBuilder
    cost: float
    if not isinstance(wanted, Requirement):
        title = "make the node affinity a preference"
        cost = _PREFER_ALL_TERMS_COST
        build_patch = _prefer_all_terms
    elif blocker.source == "nodeSelector":
        title = f"drop the nodeSelector {wanted}"
        cost = _DROP_SELECTOR_COST
        build_patch = partial(_drop_from_node_selector, wanted.key)
    else:
        title = f"make the node affinity {wanted} a preference"
        cost = _PREFER_REQUIREMENT_COST
        build_patch = partial(_prefer_requirement, wanted)
    concerns_control_plane = any(key in CONTROL_PLANE_KEYS for key in label_keys)
    yield Move(
        key=_make_key(blocker),
        title=title,
        risk="high" if pins_pod or concerns_control_plane else "medium",
        cost=cost,
        side_effects=(f"It may then run on nodes without {wanted}.",),
        build_patch=build_patch,
        opens_nodes=True,
        impact=Impact.WEAKENS_GUARANTEE,
    )


def suggest_following_namespace(error: NamespaceSelectorError) -> Iterator[Move]:
    """Drops the entry of the nodeSelector that conflicts with the namespace's."""
    if _is_essential_label(error.key):
        return
    entry = f"{error.key}={error.value}"
    yield Move(
        key=("node selector", error.key),
        title=f"drop the nodeSelector {entry}, and follow the namespace's",
        risk=CONFLICT_BOUND.risk,
        cost=CONFLICT_BOUND.cost,
        side_effects=(f"It then runs on the nodes that the namespace selects, and not on those with {entry}.",),
        build_patch=partial(_drop_from_node_selector, error.key),
        opens_nodes=True,
        impact=CONFLICT_BOUND.impact,
    )


def _is_essential_label(key: str) -> bool:
    return any(word in key for word in _ESSENTIAL_LABEL_WORDS)


def _is_set_by_namespace(stuck: StuckPod, blocker: blockers.NodeAffinityMismatch) -> bool:
    """Whether the API server would put the entry back into any new pod."""
    if blocker.source != "nodeSelector" or not isinstance(blocker.wanted, Requirement):
        return False
    return blocker.wanted.key in find_namespace_selector(stuck.cluster, stuck.pod.namespace)


def _make_key(blocker: blockers.NodeAffinityMismatch) -> MoveKey:
    return "node selector", blocker.source, blocker.wanted


def _list_label_keys(wanted: Requirement | NodeSelector) -> list[str]:
    if isinstance(wanted, Requirement):
        return [wanted.key]
    return [requirement.key for term in wanted.node_selector_terms for requirement in term.match_expressions]


def _needs_its_own_node(stuck: StuckPod) -> bool:
    """Whether a pinned pod would do the wrong work elsewhere, as it reads its host or an operator pinned it there."""
    subject = stuck.target.subject
    manager = subject.metadata.labels.get("app.kubernetes.io/managed-by")
    owner = stuck.target.cron_job or subject
    if owner.controller or manager not in (None, "Helm"):
        return True
    return any(volume.host_path for volume in stuck.pod.spec.volumes)


def _drop_from_node_selector(key: str, document: RawObject, spec_path: FieldPath) -> list[PatchOperation]:
    path = (*spec_path, "nodeSelector", key)
    if value_at(document, path) is None:
        return []
    return [make_remove_operation(path)]


def _correct_node_selector(
    wanted: Requirement, guess: Requirement, document: RawObject, spec_path: FieldPath
) -> list[PatchOperation]:
    if value_at(document, (*spec_path, "nodeSelector", wanted.key)) is None:
        return []
    return _write_node_selector(wanted.key, guess, document, spec_path)


def _write_node_selector(
    old_key: str, entry: Requirement, document: RawObject, spec_path: FieldPath
) -> list[PatchOperation]:
    """Puts the entry in the place of the one for `old_key`, if there is such a one."""
    patch = [make_set_operation(document, (*spec_path, "nodeSelector", entry.key), entry.values[0])]
    if entry.key != old_key:
        patch += _drop_from_node_selector(old_key, document, spec_path)
    return patch


def _correct_node_affinity(
    wanted: Requirement, guess: Requirement, document: RawObject, spec_path: FieldPath
) -> list[PatchOperation]:
    term_path = (*spec_path, *_FIRST_TERM)
    location = _locate_in_term(wanted, value_at(document, term_path))
    if location is None:
        return []
    corrected: RawObject = {"key": guess.key, "operator": guess.operator}
    if guess.values:
        corrected["values"] = list(guess.values)
    return [make_set_operation(document, (*term_path, *location), corrected)]


def _prefer_requirement(wanted: Requirement, document: RawObject, spec_path: FieldPath) -> list[PatchOperation]:
    """Moves one requirement of the affinity's only term to the preferences."""
    term_path = (*spec_path, *_FIRST_TERM)
    term = value_at(document, term_path)
    location = _locate_in_term(wanted, term)
    if location is None:
        return []
    field, index = location
    preference = {"weight": MAX_PREFERENCE_WEIGHT, "preference": {field: [term[field][index]]}}
    # An empty term matches no node, so the last requirement takes the whole required affinity with it.
    is_last = sum(len(term.get(term_field) or ()) for term_field in _TERM_FIELDS) == 1
    removed_path = (*spec_path, *_REQUIRED) if is_last else (*term_path, field, index)
    return [make_append_operation(document, (*spec_path, *_PREFERRED), preference), make_remove_operation(removed_path)]


def _locate_in_term(wanted: Requirement, term: RawObject | None) -> tuple[str, int] | None:
    """Returns the field of a written term that holds the requirement, and its index there."""
    for field in _TERM_FIELDS:
        for index, written in enumerate(value_at(term, (field,)) or ()):
            if (
                written.get("key") == wanted.key
                and written.get("operator") == wanted.operator
                and tuple(written.get("values") or ()) == wanted.values
            ):
                return field, index
    return None


def _prefer_all_terms(document: RawObject, spec_path: FieldPath) -> list[PatchOperation]:
    required_path = (*spec_path, *_REQUIRED)
    preferred_path = (*spec_path, *_PREFERRED)
    terms = value_at(document, (*required_path, "nodeSelectorTerms"))
    if not terms:
        return []
    preferences = [{"weight": MAX_PREFERENCE_WEIGHT, "preference": term} for term in terms if term]
    if value_at(document, preferred_path):
        additions = [make_append_operation(document, preferred_path, preference) for preference in preferences]
    else:
        additions = [make_set_operation(document, preferred_path, preferences)]
    return [*additions, make_remove_operation(required_path)]
