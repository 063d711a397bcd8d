"""Fixes for pods that an operator makes, where the user has no template to change."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from unpend.delivery.managers import MANAGED_BY_LABEL, ObjectManager
from unpend.delivery.operators import admission_policies
from unpend.fixes.proposal import Proposal
from unpend.model.documents import to_document
from unpend.model.fixes import Change, Reference, compute_fix_id, reference_to
from unpend.model.patches import (
    FieldPath,
    PatchError,
    PatchOperation,
    apply_patch,
    parse_json_pointer,
    to_json_pointer,
    value_at,
)
from unpend.view import ClusterView

_TEMPLATE = "/spec/template"
_POLICY_API = "admissionregistration.k8s.io/v1"
_PASSING_LABEL = re.compile(
    r"(?i)(.*[-_./])?(hash|uid|uuid|id|revision|generation|index|ordinal|version|chart|timestamp|job-name|pod-name)"
)
_SHARED_LABELS = {MANAGED_BY_LABEL, "app.kubernetes.io/part-of"}


def offer_policy_fixes(proposals: Sequence[Proposal], view: ClusterView, operator: ObjectManager) -> list[Proposal]:
    """A pod that its controller would replace gets a policy in place of the change. Other changes hold once."""
    result: list[Proposal] = []
    lasting = None
    for proposal in proposals:
        subject = proposal.subject
        own = next((one for one in proposal.fix.changes if one.patch and one.object == reference_to(subject)), None)
        if own is None:
            result.append(proposal)
        elif subject.kind == "Pod" and subject.controller and own.action == "recreate":
            result.append(_by_policy(proposal, own, view) or proposal)
        else:
            once = f"It holds this once: {operator.title} makes the next {subject.kind} as before."
            fix = replace(proposal.fix, side_effects=[*proposal.fix.side_effects, once])
            result.append(replace(proposal, fix=fix))
            # Nothing would replace a pod that has no controller.
            if subject.kind == "Job" or subject.controller:
                lasting = lasting or _by_policy(proposal, own, view)
    return [*result, replace(lasting, covers_future_pods=True)] if lasting else result


def _by_policy(proposal: Proposal, own: Change, view: ClusterView) -> Proposal | None:
    found = _mutation(proposal, own)
    if found is None:
        return None
    fix = proposal.fix
    # A Job counts a deleted pod as failed, so it is still recreated, and the policy is for its successors.
    if own.object.kind == "Pod":
        waiting = list(map(reference_to, proposal.unscheduled_pods)) or [own.object]
        others = [change for change in fix.changes if change.object not in (own.object, *waiting)]
        effects = [
            *(one for one in fix.side_effects if "created again" not in one),
            "The pod is deleted, to be made again.",
        ]
        fix = replace(fix, changes=[*others, *(Change("delete", pod) for pod in waiting)], side_effects=effects)
    return with_admission_policy(replace(proposal, fix=fix), found, view)


def with_admission_policy(proposal: Proposal, mutation: admission_policies.PodMutation, view: ClusterView) -> Proposal:
    """The policy comes before the proposal's own changes."""
    cluster, fix = view.cluster, proposal.fix
    by_default = (
        not cluster.inventory.now and cluster.detected_version and cluster.kube_version.serves_mutating_policies
    )
    api = cluster.inventory.mutating_policy_api or (_POLICY_API if by_default else None)
    creations = (
        admission_policies.build_mutating_admission_policy(mutation, api)
        if api
        else admission_policies.build_kyverno_policy(mutation)
    )
    labels = ",".join(f"{key}={value}" for key, value in mutation.labels.items())
    alike = "the same kind of owner and settings as this one" if mutation.conditions else ""
    scope = " and ".join(filter(None, [labels and f"the labels {labels}", alike]))
    effects = [
        f"Until it is deleted, {creations[0].object} changes each new pod in {mutation.namespace} that has {scope}."
    ]
    if not api and mutation.namespace == "kube-system":
        effects.append("Kyverno leaves kube-system alone unless it is configured not to.")
    changes = [*creations, *fix.changes]
    fix = replace(
        fix,
        id=compute_fix_id(changes),
        title=f"{fix.title}, with an admission policy",
        changes=changes,
        requires=fix.requires if api else [*fix.requires, "Kyverno"],
        side_effects=[*fix.side_effects, *effects],
    )
    return replace(proposal, fix=fix, lead_in="An operator makes these pods, so change them as they are created:")


def build_pod_mutation(
    name: str, namespace: str, labels: dict[str, str], pod: dict[str, Any], patch: Sequence[PatchOperation]
) -> admission_policies.PodMutation:
    """Raises PatchError. The name gets an ending that tells one patch from another."""
    stem = re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-")
    mark = compute_fix_id([Change("patch", Reference("v1", "Pod", namespace, name), list(patch))])
    return admission_policies.PodMutation(
        f"unpend-{stem}-{mark}", namespace, labels, _conditions(pod, patch), list(_at_admission(patch))
    )


def _mutation(proposal: Proposal, own: Change) -> admission_policies.PodMutation | None:
    """None if the change is to more than the pods."""
    subject, patch = proposal.subject, own.patch or []
    pod, owner = to_document(subject), subject.controller
    if subject.kind == "Job":
        if not all(operation["path"].startswith(f"{_TEMPLATE}/") for operation in patch):
            return None
        pod = value_at(pod, parse_json_pointer(_TEMPLATE)) or {}
        patch = [operation | {"path": operation["path"].removeprefix(_TEMPLATE)} for operation in patch]
    labels = {
        key: value
        for key, value in (value_at(pod, ("metadata", "labels")) or {}).items()
        if not _PASSING_LABEL.fullmatch(key)
        and value != subject.name
        and all(one.metadata.labels.get(key) == value for one in proposal.unscheduled_pods)
    }
    # The operator's next Job may have another name, so labels tell its pods apart, if they can.
    maker = {"kind": "Job"} if labels.keys() - _SHARED_LABELS else {"kind": "Job", "name": subject.name}
    position = 0
    if subject.kind == "Pod" and owner:
        maker, position = {"kind": owner.kind, "name": owner.name}, subject.metadata.owner_references.index(owner)
    try:
        found = build_pod_mutation(maker.get("name", subject.name), subject.namespace, labels, pod, patch)
    except PatchError:
        return None
    return found._replace(conditions=dict(_leaves(maker, ("metadata", "ownerReferences", position))) | found.conditions)


def _conditions(pod: dict[str, Any], patch: Sequence[PatchOperation]) -> dict[FieldPath, object]:
    """What the patch takes for granted: which container is at an index, and each value that it overwrites."""
    found: dict[FieldPath, object] = {}
    current = pod
    for operation in patch:
        path: FieldPath = ()
        for step in parse_json_pointer(operation["path"]):
            path += (int(step) if step.isdecimal() and isinstance(value_at(current, path), list) else step,)
            if isinstance(path[-1], int) and (name := value_at(pod, (*path, "name"))):
                found[(*path, "name")] = name
        old = value_at(pod, path)
        if operation["op"] != "add":
            found.update(_leaves(old, path))
        elif old is None and _would_overwrite(path, operation["value"]):
            found[path] = None
        current = apply_patch(current, [operation])
    return found


def _would_overwrite(path: FieldPath, value: object) -> bool:
    """Whether to add this only where there is none. The server fills in tolerations and resources."""
    is_member = isinstance(path[-1], str) and path[-1] != "-"
    return is_member and isinstance(value, (dict, list)) and not {"tolerations", "resources"}.intersection(path)


def _leaves(value: object, path: FieldPath) -> Iterator[tuple[FieldPath, object]]:
    if isinstance(value, (dict, list)):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, (*path, step))
    elif value not in (None, ""):
        yield path, value


def _at_admission(patch: Sequence[PatchOperation]) -> Iterator[PatchOperation]:
    """The patch for a pod that has been given its default tolerations and its priority."""
    for operation in patch:
        if operation["op"] == "add" and operation["path"] == "/spec/tolerations":
            yield from ({"op": "add", "path": "/spec/tolerations/-", "value": one} for one in operation["value"])
        elif operation["path"] not in ("/spec/priority", "/spec/preemptionPolicy"):
            yield operation
        if operation["path"] == "/spec/priorityClassName":
            # The server works these out again after a mutation, and refuses values that are left from before.
            yield from (
                {"op": "remove", "path": to_json_pointer(("spec", key))} for key in ("priority", "preemptionPolicy")
            )
