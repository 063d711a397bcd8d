"""A fix as the search found it, for the pod or workload, and what takes the place of its changes to that."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from unpend.cluster.cluster import Cluster
from unpend.delivery.editing.errors import UneditableError
from unpend.delivery.operators.resource_edits import ResourceEdit, WorkloadChange
from unpend.fixes.proposal import Proposal
from unpend.model.fixes import Change, reference_to
from unpend.model.meta import ApiObject, OwnerReference
from unpend.model.objects.pods import Pod
from unpend.model.patches import PatchError, apply_patch, compute_patch
from unpend.text.notes import NoteKind
from unpend.view import ClusterView

# Each waiting pod has a fix of its own, so listing all of them in each would not scale.
_MAX_DELETED_SIBLINGS = 20


class WorkloadFix:
    """A fix that changes the spec of something that an operator has made."""

    def __init__(self, proposal: Proposal, view: ClusterView, change: WorkloadChange) -> None:
        self.proposal = proposal
        self.view = view
        self.change = change
        self.subject = proposal.subject
        pods = {*map(reference_to, proposal.unscheduled_pods), *map(reference_to, view.cluster.pods_of(self.subject))}
        # The patch of the subject, and the deletions that get its pods made again.
        self._own_changes = [
            item
            for item in proposal.changes
            if item.object == reference_to(self.subject)
            or (item.action in ("delete", "recreate") and item.object in pods)
        ]

    def with_own_changes(self, edits: Sequence[Change], follow_ups: Sequence[Change] = ()) -> Proposal:
        """The fix with `edits` where the subject's patch was, and `follow_ups` where its pods were deleted."""
        changes: list[Change] = []
        for change in self.proposal.changes:
            if change is self._own_changes[0]:
                changes += edits
            if change is self._own_changes[-1]:
                changes += follow_ups
            if change not in self._own_changes:
                changes.append(change)
        # No revision of the workload says what the resource held.
        proposal = replace(self.proposal, to_revision=None).with_changes(changes)
        if any(change.action == "recreate" for change in follow_ups):
            return proposal
        return proposal.without_side_effects(NoteKind.RECREATION)

    def list_follow_ups(self, edit: ResourceEdit) -> list[Change]:
        """What the operator does not do by itself once the resource has changed."""
        if edit.spec.on_change == "replacesPods":
            return []
        if self.subject.kind == "Job":
            # A Job that is only deleted may be missed by an operator that waits for its result.
            return self._own_changes
        waiting = [pod for pod in self.list_siblings(edit)[: _MAX_DELETED_SIBLINGS + 1] if not pod.spec.node_name]
        return self.list_deletions([self.subject, *(waiting if len(waiting) <= _MAX_DELETED_SIBLINGS else ())])

    def list_deletions(self, candidates: Sequence[ApiObject] = ()) -> list[Change]:
        """The fix's own deletions, and those of the candidates that are pods without a node."""
        waiting = (reference_to(pod) for pod in candidates if isinstance(pod, Pod) and not pod.spec.node_name)
        deleted = (change.object for change in self._own_changes if change.action == "delete")
        return [Change("delete", pod) for pod in dict.fromkeys((*waiting, *deleted))]

    def list_siblings(self, edit: ResourceEdit) -> list[Pod]:
        """For a bare pod, all the pods that are known to come from the same fields, those without a node first."""
        pod = self.subject
        if not isinstance(pod, Pod) or not pod.controller or edit.is_inferred:
            return []
        keys = [*edit.spec.pod_labels, *([edit.spec.item.label] if edit.spec.item else ())]
        labels = tuple((key, pod.metadata.labels.get(key)) for key in keys)
        return self.view.cluster.cached(_list_alike_pods, pod.namespace, pod.controller, labels)

    def passes_simulation(self, edits: Sequence[ResourceEdit], changes: Sequence[Change]) -> bool:
        """Simulates the fix's own change of the subject, with all else that `changes` do to the edited resources."""
        workload = self.change.after
        for target in dict.fromkeys(edit.target for edit in edits):
            of_target = [edit for edit in edits if edit.target == target]
            patch = [operation for change in changes if change.object == target for operation in change.patch or ()]
            try:
                edited = apply_patch(of_target[0].before, patch)
                for edit in of_target:
                    workload = replace(edit, after=of_target[-1].after).carry_back(edited, workload)
            except (UneditableError, PatchError):
                return False
        extra = list(compute_patch(self.change.after, workload))
        own = [
            structs.replace(change, patch=[*change.patch, *extra]) if change.patch else change
            for change in self._own_changes
        ]
        replaced = {edit.target for edit in edits} | {item.object for item in (*own, *self.list_follow_ups(edits[-1]))}
        return self.proposal.passes_simulation([*(change for change in changes if change.object not in replaced), *own])


def _list_alike_pods(
    cluster: Cluster, namespace: str, controller: OwnerReference, labels: tuple[tuple[str, str | None], ...]
) -> list[Pod]:
    pods = cluster.pods_by_controller.get((namespace, controller.kind, controller.name), ())
    alike = (pod for pod in pods if all(pod.metadata.labels.get(key) == value for key, value in labels))
    return sorted((pod for pod in alike if pod.is_active), key=lambda pod: (bool(pod.spec.node_name), pod.name))
