"""Moves on where a pod may go: tolerations, selectors and node affinity."""

from collections.abc import Iterator
from functools import partial

from unpend.cluster.node_sets import NodeSet, union
from unpend.diagnosis import typos
from unpend.diagnosis.blocked_nodes import BlockedNodes
from unpend.diagnosis.node_health import node_problem_of
from unpend.fixes.moves.move import Move, StuckPod
from unpend.model.fixes import Risk
from unpend.model.objects.nodes import CONTROL_PLANE_KEYS, Taint
from unpend.model.objects.pods import PREFERRED_AFFINITY_FIELD, REQUIRED_AFFINITY_FIELD
from unpend.model.patches import (
    FieldPath,
    PatchOperation,
    make_append_operation,
    make_remove_operation,
    make_set_operation,
    value_at,
)
from unpend.model.requests import compute_requests, is_extended_resource
from unpend.model.selectors import Requirement
from unpend.scheduling import blockers as b
from unpend.scheduling.node_selection import find_nodes_selected_by
from unpend.simulation import pinning
from unpend.simulation.fix_target import RawObject
from unpend.text.english import format_count

# An image runs on one system and architecture, and these select hardware: such a rule is never dropped.
_HARDWARE = ("gpu", "accelerator", "nvidia")
_ESSENTIAL = ("kubernetes.io/os", "kubernetes.io/arch", *_HARDWARE)
_SELF_CLEARING = ("node.kubernetes.io/", "node.cloudprovider.")
_OTHER_PLATFORMS = ("windows", "kubernetes.io/arch", "arm64", "virtual-kubelet", "fargate")
SYSTEM_NODE_TAINT_KEYS = (*CONTROL_PLANE_KEYS, "CriticalAddonsOnly", "node-role.kubernetes.io/etcd")
_REMOVAL_SIGNS = ("aws-node-termination-handler/", "cloud.google.com/impending-node-termination", "weave.works/kured")


def is_node_health_blocker(blocker: b.Blocker) -> bool:
    """Whether it reports the node's health or its removal, and so must never be tolerated."""
    key = blocker.taint.key if isinstance(blocker, b.UntoleratedTaint) else ""
    return bool(node_problem_of(blocker)) or any(sign in key for sign in _SELF_CLEARING + _REMOVAL_SIGNS)


def suggest_toleration(impasse: StuckPod, group: BlockedNodes, blocker: b.UntoleratedTaint) -> Iterator[Move]:
    taint, pod, nodes = blocker.taint, impasse.pod, impasse.cluster.nodes
    if is_node_health_blocker(blocker):
        return
    tainted = union(
        found for found, taints in nodes.group_by_untolerated_taints(pod.spec.tolerations) if taint in taints
    )
    aim = _aim(impasse, group)
    devices = [resource for resource in compute_requests(pod) if is_extended_resource(resource)]
    hardware = bool(devices) and any(sign in str(taint).lower() for sign in (*devices, *_HARDWARE))
    meant = (aim != nodes.all and not aim & ~tainted) or hardware or any(typos.explain_toleration_typos(pod, taint))
    if not meant and any(sign in str(taint).lower() for sign in _OTHER_PLATFORMS):
        return
    risk: Risk = "low" if meant else "medium"
    number = tainted.bit_count()
    effect = (
        f"It may then run on the {'node' if number == 1 else format_count(number, 'node')} that this taint sets aside."
    )
    if taint.key in SYSTEM_NODE_TAINT_KEYS and not (meant and pod.namespace == "kube-system"):
        risk, effect = "high", "It may then run on control plane or system nodes, and compete with what they must run."
    yield Move(
        ("tolerate", taint),
        f"tolerate the taint {taint}",
        risk,
        1 if meant else 3.5,
        (effect,),
        partial(build_toleration_patch, taint),
    )


def _aim(impasse: StuckPod, group: BlockedNodes) -> NodeSet:
    """The nodes that the pod asks for, once a slip in its selector is corrected."""
    nodes = impasse.cluster.nodes
    guesses = [
        guess for one in group.blockers if isinstance(one, b.NodeAffinityMismatch) and (guess := _guess(impasse, one))
    ]
    return nodes.match_requirements(guesses) if guesses else find_nodes_selected_by(impasse.pod, nodes)


def build_toleration_patch(taint: Taint, document: RawObject, spec: FieldPath) -> list[PatchOperation]:
    how = {"operator": "Equal", "value": taint.value} if taint.value else {"operator": "Exists"}
    return [make_append_operation(document, (*spec, "tolerations"), {"key": taint.key, **how, "effect": taint.effect})]


def _guess(impasse: StuckPod, blocker: b.NodeAffinityMismatch) -> Requirement | None:
    nodes, wanted = impasse.cluster.nodes, blocker.wanted
    if not isinstance(wanted, Requirement) or wanted.key == "metadata.name" or nodes.match_requirement(wanted):
        return None
    return typos.guess_intended_requirement(nodes, wanted)


def suggest_selector_changes(impasse: StuckPod, group: BlockedNodes, blocker: b.NodeAffinityMismatch) -> Iterator[Move]:
    wanted, source, nodes = blocker.wanted, blocker.source, impasse.cluster.nodes
    slot = ("select", source, wanted)
    if (
        (guess := _guess(impasse, blocker))
        and isinstance(wanted, Requirement)
        and nodes.match_requirement(guess) & group.nodes
    ):
        title = f"correct the {source} {wanted} to {guess}"
        yield Move(slot, title, "low", 1, build_patch=partial(_rewrite, source, wanted, guess))
    keys = (
        [wanted.key]
        if isinstance(wanted, Requirement)
        else [r.key for t in wanted.node_selector_terms for r in t.match_expressions]
    )
    if any(sign in key for key in keys for sign in _ESSENTIAL):
        return
    pinned = isinstance(wanted, Requirement) and wanted.values == (pinning.pinned_node_of(impasse.pod),)
    if pinned and _is_about_its_node(impasse):
        return
    risk: Risk = "high" if pinned or any(key in CONTROL_PLANE_KEYS for key in keys) else "medium"
    effect = (f"It may then run on nodes without {wanted}.",)
    if source == "nodeSelector" and isinstance(wanted, Requirement):
        yield Move(slot, f"drop the nodeSelector {wanted}", risk, 6, effect, partial(_rewrite, source, wanted, None))
    elif isinstance(wanted, Requirement):
        yield Move(
            slot,
            f"make the node affinity {wanted} a preference",
            risk,
            5,
            effect,
            partial(_rewrite, source, wanted, None),
        )
    else:
        yield Move(slot, "make the node affinity a preference", risk, 5.5, effect, _prefer_all_terms)


def _is_about_its_node(impasse: StuckPod) -> bool:
    """A pod that reads its host, or that a controller pinned there, would do the wrong work elsewhere."""
    subject = impasse.target.subject
    by_operator = subject.metadata.labels.get("app.kubernetes.io/managed-by", "Helm") != "Helm" or subject.controller
    return bool(by_operator) or any(volume.host_path for volume in impasse.pod.spec.volumes)


def _rewrite(
    source: str, wanted: Requirement, guess: Requirement | None, document: RawObject, spec: FieldPath
) -> list[PatchOperation]:
    """Replaces the requirement by the guess or, with no guess, stops requiring it."""
    if source == "nodeSelector":
        path = (*spec, "nodeSelector")
        if value_at(document, (*path, wanted.key)) is None:
            return []
        gone = [] if guess and guess.key == wanted.key else [make_remove_operation((*path, wanted.key))]
        return [make_set_operation(document, (*path, guess.key), guess.values[0]), *gone] if guess else gone
    affinity = (*spec, "affinity", "nodeAffinity")
    term = (*affinity, REQUIRED_AFFINITY_FIELD, "nodeSelectorTerms", 0)
    parts = {field: value_at(document, (*term, field)) or [] for field in ("matchExpressions", "matchFields")}
    for field, written in parts.items():
        for position, one in enumerate(written):
            if (one.get("key"), one.get("operator"), tuple(one.get("values") or ())) != (
                wanted.key,
                wanted.operator,
                wanted.values,
            ):
                continue
            if guess:
                values = {"values": list(guess.values)} if guess.values else {}
                return [
                    make_set_operation(
                        document, (*term, field, position), {"key": guess.key, "operator": guess.operator, **values}
                    )
                ]
            alone = sum(map(len, parts.values())) == 1
            preference = make_append_operation(
                document, (*affinity, PREFERRED_AFFINITY_FIELD), {"weight": 100, "preference": {field: [one]}}
            )
            return [
                preference,
                make_remove_operation((*affinity, REQUIRED_AFFINITY_FIELD) if alone else (*term, field, position)),
            ]
    return []


def _prefer_all_terms(document: RawObject, spec: FieldPath) -> list[PatchOperation]:
    affinity = (*spec, "affinity", "nodeAffinity")
    terms = value_at(document, (*affinity, REQUIRED_AFFINITY_FIELD, "nodeSelectorTerms"))
    if not terms:
        return []
    preferences = [{"weight": 100, "preference": term} for term in terms if term]
    if value_at(document, (*affinity, PREFERRED_AFFINITY_FIELD)):
        added = [make_append_operation(document, (*affinity, PREFERRED_AFFINITY_FIELD), one) for one in preferences]
    else:
        added = [make_set_operation(document, (*affinity, PREFERRED_AFFINITY_FIELD), preferences)]
    return [*added, make_remove_operation((*affinity, REQUIRED_AFFINITY_FIELD))]
