"""Moves on where a pod may go: tolerations, selectors and node affinity."""

from collections.abc import Iterator
from functools import partial

from unpend.diagnosis import hints, intent
from unpend.diagnosis.grouping import Group
from unpend.diagnosis.node_health import ailment_of
from unpend.diagnosis.words import count
from unpend.fixes.moves.move import Impasse, Move
from unpend.fixes.units import Document
from unpend.model.changes import Risk
from unpend.model.node_sets import NodeSet, union
from unpend.model.nodes import CONTROL_PLANE_KEYS, Taint
from unpend.model.patches import Operation, Path, appending, removing, setting, value_at
from unpend.model.pods import PREFERRED, REQUIRED
from unpend.model.requests import is_extended, requests
from unpend.model.selectors import Requirement
from unpend.scheduling import blockers as b
from unpend.scheduling.selection import selected

# An image runs on one system and architecture, and these select hardware: such a rule is never dropped.
_HARDWARE = ("gpu", "accelerator", "nvidia")
_ESSENTIAL = ("kubernetes.io/os", "kubernetes.io/arch", *_HARDWARE)
_SELF_CLEARING = ("node.kubernetes.io/", "node.cloudprovider.")
_OTHER_PLATFORMS = ("windows", "kubernetes.io/arch", "arm64", "virtual-kubelet", "fargate")
FOR_SYSTEM_PODS = (*CONTROL_PLANE_KEYS, "CriticalAddonsOnly", "node-role.kubernetes.io/etcd")
_REMOVAL_SIGNS = ("aws-node-termination-handler/", "cloud.google.com/impending-node-termination", "weave.works/kured")


def is_the_nodes_fault(blocker: b.Blocker) -> bool:
    """Whether it reports the node's health or its removal, and so must never be tolerated."""
    key = blocker.taint.key if isinstance(blocker, b.Tainted) else ""
    return bool(ailment_of(blocker)) or any(sign in key for sign in _SELF_CLEARING + _REMOVAL_SIGNS)


def toleration(impasse: Impasse, group: Group, blocker: b.Tainted) -> Iterator[Move]:
    taint, pod, nodes = blocker.taint, impasse.pod, impasse.cluster.nodes
    if is_the_nodes_fault(blocker):
        return
    tainted = union(found for found, taints in nodes.repelling(pod.spec.tolerations) if taint in taints)
    aim = _aim(impasse, group)
    devices = [resource for resource in requests(pod) if is_extended(resource)]
    hardware = bool(devices) and any(sign in str(taint).lower() for sign in (*devices, *_HARDWARE))
    meant = (aim != nodes.all and not aim & ~tainted) or hardware or any(hints.toleration_slips(pod, taint))
    if not meant and any(sign in str(taint).lower() for sign in _OTHER_PLATFORMS):
        return
    risk: Risk = "low" if meant else "medium"
    number = tainted.bit_count()
    effect = f"It may then run on the {'node' if number == 1 else count(number, 'node')} that this taint sets aside."
    if taint.key in FOR_SYSTEM_PODS and not (meant and pod.namespace == "kube-system"):
        risk, effect = "high", "It may then run on control plane or system nodes, and compete with what they must run."
    yield Move(
        ("tolerate", taint),
        f"tolerate the taint {taint}",
        risk,
        1 if meant else 3.5,
        (effect,),
        partial(tolerate, taint),
    )


def _aim(impasse: Impasse, group: Group) -> NodeSet:
    """The nodes that the pod asks for, once a slip in its selector is corrected."""
    nodes = impasse.cluster.nodes
    guesses = [guess for one in group.blockers if isinstance(one, b.Unselected) and (guess := _guess(impasse, one))]
    return nodes.meeting_all(guesses) if guesses else selected(impasse.pod, nodes)


def tolerate(taint: Taint, document: Document, spec: Path) -> list[Operation]:
    how = {"operator": "Equal", "value": taint.value} if taint.value else {"operator": "Exists"}
    return [appending(document, (*spec, "tolerations"), {"key": taint.key, **how, "effect": taint.effect})]


def _guess(impasse: Impasse, blocker: b.Unselected) -> Requirement | None:
    nodes, wanted = impasse.cluster.nodes, blocker.wanted
    if not isinstance(wanted, Requirement) or wanted.key == "metadata.name" or nodes.meeting(wanted):
        return None
    return hints.corrected(nodes, wanted)


def selector(impasse: Impasse, group: Group, blocker: b.Unselected) -> Iterator[Move]:
    wanted, source, nodes = blocker.wanted, blocker.source, impasse.cluster.nodes
    slot = ("select", source, wanted)
    if (guess := _guess(impasse, blocker)) and isinstance(wanted, Requirement) and nodes.meeting(guess) & group.nodes:
        title = f"correct the {source} {wanted} to {guess}"
        yield Move(slot, title, "low", 1, edit=partial(_rewrite, source, wanted, guess))
    keys = (
        [wanted.key]
        if isinstance(wanted, Requirement)
        else [r.key for t in wanted.node_selector_terms for r in t.match_expressions]
    )
    if any(sign in key for key in keys for sign in _ESSENTIAL):
        return
    pinned = isinstance(wanted, Requirement) and wanted.values == (intent.pinned_to(impasse.pod),)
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


def _is_about_its_node(impasse: Impasse) -> bool:
    """A pod that reads its host, or that a controller pinned there, would do the wrong work elsewhere."""
    subject = impasse.unit.subject
    by_operator = subject.metadata.labels.get("app.kubernetes.io/managed-by", "Helm") != "Helm" or subject.controller
    return bool(by_operator) or any(volume.host_path for volume in impasse.pod.spec.volumes)


def _rewrite(
    source: str, wanted: Requirement, guess: Requirement | None, document: Document, spec: Path
) -> list[Operation]:
    """Replaces the requirement by the guess or, with no guess, stops requiring it."""
    if source == "nodeSelector":
        path = (*spec, "nodeSelector")
        if value_at(document, (*path, wanted.key)) is None:
            return []
        gone = [] if guess and guess.key == wanted.key else [removing((*path, wanted.key))]
        return [setting(document, (*path, guess.key), guess.values[0]), *gone] if guess else gone
    affinity = (*spec, "affinity", "nodeAffinity")
    term = (*affinity, REQUIRED, "nodeSelectorTerms", 0)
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
                    setting(
                        document, (*term, field, position), {"key": guess.key, "operator": guess.operator, **values}
                    )
                ]
            alone = sum(map(len, parts.values())) == 1
            preference = appending(document, (*affinity, PREFERRED), {"weight": 100, "preference": {field: [one]}})
            return [preference, removing((*affinity, REQUIRED) if alone else (*term, field, position))]
    return []


def _prefer_all_terms(document: Document, spec: Path) -> list[Operation]:
    affinity = (*spec, "affinity", "nodeAffinity")
    terms = value_at(document, (*affinity, REQUIRED, "nodeSelectorTerms"))
    if not terms:
        return []
    preferences = [{"weight": 100, "preference": term} for term in terms if term]
    if value_at(document, (*affinity, PREFERRED)):
        added = [appending(document, (*affinity, PREFERRED), one) for one in preferences]
    else:
        added = [setting(document, (*affinity, PREFERRED), preferences)]
    return [*added, removing((*affinity, REQUIRED))]
