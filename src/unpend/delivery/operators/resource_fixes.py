"""Turns a fix of an operator's pod or workload into a fix of the custom resource from which the operator makes it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from unpend.cluster.cluster import Cluster
from unpend.delivery.editing.errors import UneditableError
from unpend.delivery.kubectl.command_lines import format_kubectl, to_kubectl_name
from unpend.delivery.kubectl.deliver import deliver_by_kubectl
from unpend.delivery.managers import find_manager
from unpend.delivery.operators import resource_plans
from unpend.delivery.operators.inferred_fields import find_placement_section
from unpend.delivery.operators.item_patches import FieldEdit, format_field, list_field_edits
from unpend.delivery.operators.resource_edits import ResourceEdit, WorkloadChange
from unpend.delivery.operators.resource_owners import find_described_resources, list_custom_owners
from unpend.delivery.operators.resource_plans import ObjectFinder, ResourcePlan
from unpend.fixes.plans import collect_patch
from unpend.fixes.proposal import Proposal
from unpend.model.fixes import Change, Reference, reference_to
from unpend.model.meta import OwnerReference
from unpend.model.objects.pods import Pod
from unpend.model.patches import PatchError, apply_patch, compute_patch, value_at
from unpend.sources.helm.releases import find_helm_release
from unpend.sources.operator_profiles import list_resource_specs
from unpend.text.english import format_count, format_list
from unpend.text.notes import NoteKind
from unpend.view import ClusterView

# Each waiting pod has a fix of its own, so listing all of them in each would not scale.
_MAX_DELETED_SIBLINGS = 20
_MAX_LISTED_EDITS = 12


def move_to_resource(proposal: Proposal, view: ClusterView, find: ObjectFinder) -> list[Proposal]:
    """Returns the forms of the fix. A patch of `configured_in` is yet to be delivered, and any other form has been.

    Returns nothing if the fix leaves the subject's spec alone, or is best made in the subject itself.
    """
    subject = proposal.subject
    patch = collect_patch(proposal.changes, subject)
    owners = list_custom_owners(view.cluster, subject)
    described = list(find_described_resources(view.cluster, subject, list_resource_specs(view.operator_profiles)))
    if not patch or not (owners or described):
        return []
    change = resource_plans.build_workload_change(subject, patch)
    fix = _ResourceFix(proposal, view, change)
    if proposal.holds_secret:
        return [fix.describe_rollback(described[0].target if described else owners[-1])]
    if described:
        plan = resource_plans.plan_described_edits(described, change, find)
        if plan.is_complete:
            return [fix.convert(plan)]
        return [fix.explain_missing_field(described[0].target, plan.rest), *_list_policy_forms(proposal, view)]
    plans = resource_plans.list_inferred_plans(owners, change, find)
    if inferred := next((plan for plan in plans if plan.is_complete), None):
        return [fix.convert(inferred)]
    is_patched_in_place = any(
        item.action == "patch" and item.object == reference_to(subject) for item in proposal.changes
    )
    if subject.kind == "Job" or (subject.kind == "Pod" and is_patched_in_place):
        # The operator leaves these alone, so a change that is sure to work once beats a search for the field.
        return []
    return [fix.describe_for_unknown_operator(owners[-1], find), *_list_policy_forms(proposal, view)]


def _list_policy_forms(proposal: Proposal, view: ClusterView) -> list[Proposal]:
    if proposal.subject.kind not in ("Job", "Pod"):
        return []
    from unpend.delivery.operators.policy_fixes import convert_to_policy

    policy = convert_to_policy(proposal, view)
    return [deliver_by_kubectl(policy, view)] if policy else []


class _ResourceFix:
    """One fix, on its way from the pod or workload to the resource."""

    def __init__(self, proposal: Proposal, view: ClusterView, change: WorkloadChange) -> None:
        self._original = proposal
        self._view = view
        self._change = change
        self._subject = subject = proposal.subject
        own_objects = {reference_to(subject), *map(reference_to, proposal.unscheduled_pods)}
        # The patch of the subject, and the deletions that get its pods made again.
        self._own_changes = [item for item in proposal.changes if item.object in own_objects]
        # No revision of the workload says what the resource held.
        self._proposal = replace(proposal, to_revision=None)
        if subject.kind != "Job":
            self._proposal = self._proposal.without_side_effects(NoteKind.RECREATION)

    def convert(self, plan: ResourcePlan) -> Proposal:
        edits = plan.edits
        follow_ups = self._list_follow_ups(edits[-1])
        proposal = self._proposal.with_side_effects(*(edit.spec.note for edit in edits if edit.spec.note))
        if self._subject.kind == "Job" and not follow_ups:
            proposal = proposal.without_side_effects(NoteKind.RECREATION)
        if not all(edit.resource for edit in edits):
            return self._convert_to_manual(proposal, edits, follow_ups)
        patches = [Change("patch", edit.target, patch) for edit in edits if (patch := edit.patch)]
        if not patches:
            return self._describe_pending_change(edits[0], follow_ups)
        places = (f"{format_list(_name_fields(edit))} of {edit.target}" for edit in edits if edit.patch)
        notes = [*self._list_cautions(edits), *self._describe_follow_ups(edits[-1], follow_ups)]
        return replace(
            self._with_own_changes(proposal, [*patches, *follow_ups]).with_side_effects(*notes),
            configured_in=edits[0].resource,
            lead_in=f"The operator takes this from {format_list(places)}:",
            passes_simulation=lambda changes: self._passes_simulation(changes, edits, follow_ups),
        )

    def explain_missing_field(self, target: Reference, rest: WorkloadChange) -> Proposal:
        """A fix that nobody can make in the resource. It is kept, since it shows what stands in the way."""
        if self._original.to_revision is not None:
            return self.describe_rollback(target)
        fields = format_list(edit.field for edit in self._list_pod_edits(rest))
        note = (
            f"No field of {target} is known to make this change of {fields}, and the operator would undo a direct edit."
        )
        proposal = self._deliver_by_hand(self._proposal.with_side_effects(note), [Change("assume", target)], "")
        return replace(proposal, is_last_resort=True, extra_blocks=())

    def describe_for_unknown_operator(self, target: Reference, find: ObjectFinder) -> Proposal:
        """Names the change in the pod's terms, since the resource's field could not be inferred."""
        if self._original.to_revision is not None:
            return self.describe_rollback(target)
        resource, document = resource_plans.read_resource(target, find)
        edits = self._list_pod_edits(self._change)
        if resource is None:
            note = f"{target} was not read, so its field for this is not known."
        elif section := find_placement_section(document, self._change):
            note = (
                f"No profile describes {target.kind}. Its pods' placement is set in {format_field(document, section)}."
            )
        else:
            note = f"No profile describes {target.kind}, and no single field of it holds the pod's value."
        proposal = self._proposal.without_side_effects(NoteKind.RECREATION)
        proposal = proposal.with_side_effects(note, *self._list_manager_notes(target, find))
        instructions = format_list((edit.instruction for edit in edits), _MAX_LISTED_EDITS)
        assumption = Change("assume", target, manifest={edit.field: edit.value for edit in edits})
        proposal = self._deliver_by_hand(
            proposal, [assumption], f"In {target}, find the field that makes this change of its pods: {instructions}."
        )
        explain = ("explain", f"{target.kind.lower()}.spec", f"--api-version={target.api_version}")
        proposal = proposal.with_extra_block("To see its fields:", format_kubectl(self._view, *explain, namespace=None))
        return self._with_manual_follow_ups(proposal, self._list_deletions([self._subject]))

    def _convert_to_manual(self, proposal: Proposal, edits: list[ResourceEdit], follow_ups: list[Change]) -> Proposal:
        assumptions, sentences = [], []
        for edit in edits:
            field_edits = list(list_field_edits(edit.before, edit.after))
            assumptions.append(Change("assume", edit.target, manifest={item.field: item.value for item in field_edits}))
            instructions = format_list((item.instruction for item in field_edits), _MAX_LISTED_EDITS)
            sentences.append(f"In {edit.target}, {instructions}.")
            if not edit.resource and not edit.spec.manual:
                proposal = proposal.with_side_effects(
                    "No patch is given, because the operator's resource was not read."
                )
            notes = [edit.spec.manual_note, *self._list_manager_notes(edit.target, lambda _target: None)]
            proposal = proposal.with_side_effects(*filter(None, notes))
        return self._with_manual_follow_ups(
            self._deliver_by_hand(proposal, assumptions, " ".join(sentences)), follow_ups
        )

    def describe_rollback(self, target: Reference) -> Proposal:
        """For a rollback that cannot be given field by field."""
        note = f"The operator would undo a rollback of {reference_to(self._subject)} itself."
        lead_in = f"Take back the last change of {target}, or of the operator's version or settings."
        proposal = self._deliver_by_hand(self._proposal.with_side_effects(note), [Change("assume", target)], lead_in)
        return self._with_manual_follow_ups(proposal, self._list_deletions([]))

    def _describe_pending_change(self, edit: ResourceEdit, follow_ups: list[Change]) -> Proposal:
        """The resource has the change already. Only a bare pod can be made to follow it."""
        if isinstance(self._subject, Pod) and follow_ups:
            lead_in = f"{edit.target} has this change already, and the pod is from before it. Have it made again:"
            proposal = deliver_by_kubectl(self._with_own_changes(self._proposal, follow_ups), self._view)
            return replace(proposal, lead_in=lead_in)
        lead_in = f"{edit.target} has this change already. If the pods do not follow, see its status and its operator."
        return replace(self._deliver_by_hand(self._proposal, [Change("assume", edit.target)], lead_in), extra_blocks=())

    def _deliver_by_hand(self, proposal: Proposal, assumptions: list[Change], lead_in: str) -> Proposal:
        proposal = deliver_by_kubectl(self._with_own_changes(proposal, assumptions), self._view)
        for target in (assumption.object for assumption in assumptions):
            command = format_kubectl(self._view, "edit", to_kubectl_name(target), namespace=target.namespace)
            proposal = proposal.with_extra_block(f"To open the {target.kind}:", command)
        return replace(proposal, delivery=structs.replace(proposal.delivery, kind="manual"), lead_in=lead_in)

    def _with_manual_follow_ups(self, proposal: Proposal, follow_ups: list[Change]) -> Proposal:
        """They are not among the fix's commands, which would run before the user's edit."""
        commands = deliver_by_kubectl(self._proposal.with_changes(follow_ups), self._view).delivery.commands
        if not commands:
            return proposal
        kind = "Job" if self._subject.kind == "Job" else "pod"
        proposal = proposal.with_side_effects(f"The waiting {kind} may keep its old spec until it is replaced.")
        return proposal.with_extra_block("Afterwards:", "\n".join(commands))

    def _with_own_changes(self, proposal: Proposal, replacements: Sequence[Change]) -> Proposal:
        """Puts the first replacement where the subject's patch was, and the others after the last such change."""
        changes: list[Change] = []
        patches = [change for change in replacements if change.action in ("patch", "assume")]
        for change in self._original.changes:
            if change is self._own_changes[0]:
                changes += patches
            if change is self._own_changes[-1]:
                changes += [other for other in replacements if other not in patches]
            if change not in self._own_changes:
                changes.append(change)
        return proposal.with_changes(changes)

    def _list_follow_ups(self, edit: ResourceEdit) -> list[Change]:
        """What the operator does not do by itself once the resource has changed."""
        if edit.spec.on_change == "replacesPods":
            return []
        if self._subject.kind == "Job":
            # Deleted alone, a Job may be missed by an operator that waits for its result.
            return self._own_changes
        waiting = [pod for pod in self._list_siblings(edit)[: _MAX_DELETED_SIBLINGS + 1] if not pod.spec.node_name]
        return self._list_deletions([self._subject, *(waiting if len(waiting) <= _MAX_DELETED_SIBLINGS else ())])

    def _list_deletions(self, pods: Sequence[object]) -> list[Change]:
        """The fix's own deletions, and those of the pods among these that have no node."""
        waiting = dict.fromkeys(reference_to(pod) for pod in pods if isinstance(pod, Pod) and not pod.spec.node_name)
        deletions = [
            change for change in self._own_changes if change.action == "delete" and change.object not in waiting
        ]
        return [*(Change("delete", pod) for pod in waiting), *deletions]

    def _list_siblings(self, edit: ResourceEdit) -> list[Pod]:
        """For a bare pod, all the pods that come from the same fields, those without a node first."""
        pod = self._subject
        if not isinstance(pod, Pod) or not pod.controller:
            return []
        keys = [*edit.spec.pod_labels, *([edit.spec.item.label] if edit.spec.item else ())]
        labels = tuple((key, pod.metadata.labels.get(key)) for key in keys)
        if edit.is_inferred:
            return [pod]
        return self._view.cluster.cached(_list_alike_pods, pod.namespace, pod.controller, labels)

    def _describe_follow_ups(self, edit: ResourceEdit, follow_ups: list[Change]) -> Iterator[str]:
        if others := len(self._list_siblings(edit)[1:]):
            yield f"It is also for {format_count(others, 'other pod')}, which the simulation left unchanged."
        if not any(change.action == "delete" for change in follow_ups):
            return
        if isinstance(self._subject, Pod):
            yield "The operator may leave a waiting pod as it is, so the pod is deleted, to be made again."
        else:
            yield (
                f"The {self._subject.kind} may leave a waiting pod as it is, so the pod is deleted. "
                "If it comes back unchanged, the operator had not caught up: delete it again."
            )

    def _list_cautions(self, edits: list[ResourceEdit]) -> Iterator[str]:
        for edit in edits:
            if edit.is_inferred:
                yield (
                    f"No profile describes {edit.target.kind}, so the field is inferred: it holds what the pod has. "
                    "What the operator does with the change is not known."
                )
            if edit.spec.on_change == "ignores":
                yield f"The {edit.target.kind} does not pass a change on to what it has made, so both are patched."
            switch = edit.spec.anti_affinity_switch
            fields = [format_field(edit.before, path) for path in edit.list_overwritten_paths(self._change)]
            if fields and not (switch and switch.path in fields):
                yield f"It overwrites a value of {format_list(fields)} in {edit.target} that the pods do not have yet."

    def _list_manager_notes(self, target: Reference, find: ObjectFinder) -> Iterator[str]:
        """An operator often copies its resource's annotations, so the workload may tell who wrote an unread one."""
        resource = find(target)
        if manager := resource and find_manager(self._view.cluster, resource):
            yield f"{target} is managed by {manager.title}, which would undo a direct edit: {manager.advice}."
        elif release := find_helm_release(self._view.cluster, self._subject):
            yield f"{release} seems to have written {target}, so make the change in its values."

    def _list_pod_edits(self, change: WorkloadChange) -> list[FieldEdit]:
        """The edits in the terms of a pod's spec, and of the workload for what lies outside that."""
        path = change.pod_spec_path
        rest = change.without(path)
        pod_edits = list_field_edits(value_at(change.before, path), value_at(change.after, path))
        return [*pod_edits, *list_field_edits(rest.before, rest.after)]

    def _passes_simulation(
        self, changes: Sequence[Change], edits: list[ResourceEdit], follow_ups: list[Change]
    ) -> bool:
        """Simulates the fix's own change of the subject, with all else that `changes` do to the resources."""
        workload = self._change.after
        for target in dict.fromkeys(edit.target for edit in edits):
            of_target = [edit for edit in edits if edit.target == target]
            patch = [operation for change in changes if change.object == target for operation in change.patch or ()]
            try:
                edited = apply_patch(of_target[0].before, patch)
                for edit in of_target:
                    workload = replace(edit, after=of_target[-1].after).carry_back(edited, workload)
            except (UneditableError, PatchError):
                return False
        extra = list(compute_patch(self._change.after, workload))
        own = [
            structs.replace(change, patch=[*change.patch, *extra]) if change.patch else change
            for change in self._own_changes
        ]
        replaced = {edit.target for edit in edits} | {change.object for change in (*follow_ups, *own)}
        return self._original.passes_simulation(
            [*(change for change in changes if change.object not in replaced), *own]
        )


def _name_fields(edit: ResourceEdit) -> Iterator[str]:
    return (field_edit.field for field_edit in list_field_edits(edit.before, edit.after))


def _list_alike_pods(
    cluster: Cluster, namespace: str, controller: OwnerReference, labels: tuple[tuple[str, str | None], ...]
) -> list[Pod]:
    pods = cluster.pods_by_controller.get((namespace, controller.kind, controller.name), ())
    alike = [
        pod for pod in pods if pod.is_active and all(pod.metadata.labels.get(key) == value for key, value in labels)
    ]
    return sorted(alike, key=lambda pod: (bool(pod.spec.node_name), pod.name))
