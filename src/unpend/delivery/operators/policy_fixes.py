"""Makes a fix of an operator's pod or Job last, with an admission policy that patches the next ones too."""

import re
from dataclasses import replace
from typing import Any

from unpend.cluster.cluster import Cluster
from unpend.delivery.managers import ObjectManager
from unpend.delivery.operators.admission_policies import (
    FIRST_KYVERNO_RELEASE,
    build_kyverno_policy,
    build_mutating_admission_policy,
)
from unpend.fixes.plans import collect_patch
from unpend.fixes.pod_mutation import PodMutation, build_pod_mutation
from unpend.fixes.proposal import Proposal
from unpend.model.documents import to_document
from unpend.model.fixes import Change, Risk, reference_to
from unpend.model.meta import MANAGED_BY_LABEL
from unpend.model.patches import FieldPath, PatchError, parse_json_pointer, value_at
from unpend.text.notes import NoteKind
from unpend.view import ClusterView

_TEMPLATE = "/spec/template"
_STABLE_POLICY_API = "admissionregistration.k8s.io/v1"
# The next pod will have another value for such a label.
_CHANGING_LABEL = re.compile(
    r"(?i)(.*[-_./])?(hash|uid|uuid|id|revision|generation|index|ordinal|version|chart|timestamp|job-name|pod-name)"
)
# All of an operator's pods may have these, whatever they are for.
_SHARED_LABELS = {MANAGED_BY_LABEL, "app.kubernetes.io/part-of"}


def offer_policy_fixes(proposal: Proposal, view: ClusterView, operator: ObjectManager) -> list[Proposal]:
    """Returns the forms of a direct change of an operator's pod or Job: as it is, for once, and with a policy."""
    subject = proposal.subject
    if not collect_patch(proposal.changes, subject):
        return [proposal]
    once = proposal.with_side_effects(
        f"This lasts only until the {subject.kind} is replaced: {operator.title} makes the next as before."
    )
    # Nothing would replace a pod that has no controller.
    has_successor = subject.kind == "Job" or subject.controller
    if has_successor and (lasting := convert_to_policy(proposal, view)):
        return [once, lasting]
    return [once]


def with_admission_policy(proposal: Proposal, mutation: PodMutation, view: ClusterView) -> Proposal:
    """Puts the creation of a policy before the fix's own changes. It is Kyverno's if the server has none built in."""
    api_version = _find_policy_api(view.cluster)
    if api_version:
        creations = build_mutating_admission_policy(mutation, api_version)
    else:
        creations = build_kyverno_policy(mutation)
        proposal = replace(proposal, requires=[*proposal.requires, "Kyverno"])
        proposal = proposal.with_side_effects(f"This kind of policy needs Kyverno {FIRST_KYVERNO_RELEASE} or later.")
    proposal = proposal.with_side_effects(
        f"Until it is deleted, {creations[0].object} changes each new pod in {mutation.namespace} "
        f"that has {_describe_scope(mutation)}."
    )
    if not api_version and mutation.namespace == "kube-system":
        proposal = proposal.with_side_effects("Kyverno leaves kube-system alone unless it is configured not to.")
    return replace(
        proposal.with_changes([*creations, *proposal.changes]),
        title=f"{proposal.title}, with an admission policy",
        lead_in="An operator makes these pods, so change them as they are created:",
    )


def _find_policy_api(cluster: Cluster) -> str | None:
    """A live server tells whether it serves MutatingAdmissionPolicy. For a dump, its version has to tell."""
    if cluster.inventory.mutating_policy_api:
        return cluster.inventory.mutating_policy_api
    if not cluster.inventory.now and cluster.detected_version and cluster.kube_version.serves_mutating_policies:
        return _STABLE_POLICY_API
    return None


def _describe_scope(mutation: PodMutation) -> str:
    parts = []
    if mutation.labels:
        parts.append("the labels " + ",".join(f"{key}={value}" for key, value in mutation.labels.items()))
    if mutation.conditions:
        parts.append("the same kind of owner and settings as this one")
    return " and ".join(parts)


def convert_to_policy(proposal: Proposal, view: ClusterView) -> Proposal | None:
    """The fix of a pod or Job with a policy for the later ones. Returns None if no policy can make the change."""
    subject = reference_to(proposal.subject)
    change = next(change for change in proposal.changes if change.patch and change.object == subject)
    mutation = _build_mutation(proposal, change)
    if mutation is None:
        return None
    # A Job counts a deleted pod as failed, so it is still recreated, and the policy is for its successors.
    if change.object.kind == "Pod":
        waiting = [reference_to(pod) for pod in proposal.unscheduled_pods] or [change.object]
        others = [other for other in proposal.changes if other.object not in (change.object, *waiting)]
        proposal = proposal.with_changes([*others, *(Change("delete", pod) for pod in waiting)])
        proposal = proposal.without_side_effects(NoteKind.RECREATION)
        proposal = proposal.with_side_effects("The pod is deleted, to be made again.")
    # It changes pods behind their operator's back.
    risk: Risk = "high" if proposal.risk == "high" else "medium"
    return replace(with_admission_policy(proposal, mutation, view), risk=risk, covers_future_pods=True)


def _build_mutation(proposal: Proposal, change: Change) -> PodMutation | None:
    """Returns None if the change is to more than the pods."""
    subject = proposal.subject
    pod, patch = to_document(subject), change.patch or []
    if subject.kind == "Job":
        if not all(operation["path"].startswith(f"{_TEMPLATE}/") for operation in patch):
            return None
        pod = value_at(pod, parse_json_pointer(_TEMPLATE)) or {}
        patch = [operation | {"path": operation["path"].removeprefix(_TEMPLATE)} for operation in patch]
    labels = _pick_stable_labels(proposal, pod)

    owner_position, owner = 0, {"kind": "Job", "name": subject.name}
    if subject.kind == "Pod" and subject.controller:
        owner_position = subject.metadata.owner_references.index(subject.controller)
        owner = {"kind": subject.controller.kind, "name": subject.controller.name}
    elif labels.keys() - _SHARED_LABELS:
        # The operator's next Job may have another name, and these labels tell its pods apart.
        del owner["name"]
    try:
        mutation = build_pod_mutation(owner.get("name", subject.name), subject.namespace, labels, pod, patch)
    except PatchError:
        return None
    owner_conditions: dict[FieldPath, object] = {
        ("metadata", "ownerReferences", owner_position, field): value for field, value in owner.items() if value
    }
    return mutation._replace(conditions=owner_conditions | mutation.conditions)


def _pick_stable_labels(proposal: Proposal, pod: dict[str, Any]) -> dict[str, str]:
    """The pod's labels that all the waiting pods share, and that the next pod will probably have too."""
    stable = {}
    for key, value in (value_at(pod, ("metadata", "labels")) or {}).items():
        if _CHANGING_LABEL.fullmatch(key) or value == proposal.subject.name:
            continue
        if all(waiting.metadata.labels.get(key) == value for waiting in proposal.unscheduled_pods):
            stable[key] = value
    return stable
