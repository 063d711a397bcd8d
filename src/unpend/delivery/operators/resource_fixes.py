"""Turns a fix of an operator's pod or workload into a fix of the custom resource from which the operator makes it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile

from unpend.delivery.kubectl.command_lines import build_kubectl_commands
from unpend.delivery.kubectl.deliver import deliver_by_kubectl
from unpend.delivery.operators import manual_fixes, resource_plans
from unpend.delivery.operators.item_patches import compute_item_patch, format_field, list_field_edits
from unpend.delivery.operators.resource_edits import Document, ResourceEdit, read_field
from unpend.delivery.operators.resource_owners import find_described_resources, list_custom_owners
from unpend.delivery.operators.resource_plans import ObjectFinder
from unpend.delivery.operators.workload_fixes import WorkloadFix
from unpend.fixes.plans import collect_patch
from unpend.fixes.proposal import Proposal
from unpend.model.fixes import Change, Reference, reference_to
from unpend.model.objects.pods import Pod
from unpend.sources.operator_profiles import list_resource_specs
from unpend.text.english import format_count, format_list
from unpend.text.secrets import walk_scalars
from unpend.view import ClusterView


def with_claim_warning(proposal: Proposal, view: ClusterView) -> Proposal:
    """With a warning if the fix changes a claim that an operator has made from a setting of its resource."""
    claims = (change for change in proposal.changes if change.patch and change.object.kind == "PersistentVolumeClaim")
    if not any(operation["path"] == "/spec/storageClassName" for change in claims for operation in change.patch or ()):
        return proposal
    described = find_described_resources(view.cluster, proposal.subject, list_resource_specs(view.operator_profiles))
    targets = [*(entry.target for entry in described), *list_custom_owners(view.cluster, proposal.subject)[-1:]]
    if not targets:
        return proposal
    return proposal.with_side_effects(f"Set the class in {targets[0]} too, or the operator's next claim lacks it.")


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
    fix = WorkloadFix(proposal, view, resource_plans.build_workload_change(subject, patch))
    target = described[0].target if described else owners[-1]
    if described:
        plan = resource_plans.plan_described_edits(described, fix.change, find)
    else:
        plan = resource_plans.plan_inferred_edit(owners, fix.change, find)
    if plan.is_complete and (proposal.to_revision is None or _can_roll_back_by_field(fix, plan.edits)):
        return [_convert(fix, plan.edits, find)]
    if proposal.to_revision is not None:
        return [manual_fixes.describe_rollback(fix, target, find)]
    if described:
        return [manual_fixes.describe_missing_field(fix, target, plan.rest), *_list_policy_forms(fix)]
    return _list_forms_for_unknown_field(fix, target, find)


def _can_roll_back_by_field(fix: WorkloadFix, edits: Sequence[ResourceEdit]) -> bool:
    """A value that the resource does not hold has another source, such as its `version`, which a patch would mask."""
    if fix.proposal.holds_secret:
        return False
    added_to_resources = sum(_count_added_values(edit.before, edit.after) for edit in edits)
    return added_to_resources <= _count_added_values(fix.change.before, fix.change.after)


def _count_added_values(before: Document, after: Document) -> int:
    added = [operation["value"] for operation in compute_item_patch(before, after) if operation["op"] == "add"]
    return len(list(walk_scalars(added)))


def _list_forms_for_unknown_field(fix: WorkloadFix, target: Reference, find: ObjectFinder) -> list[Proposal]:
    subject = reference_to(fix.subject)
    is_patched_in_place = any(change.action == "patch" and change.object == subject for change in fix.proposal.changes)
    if subject.kind == "Job" or (subject.kind == "Pod" and is_patched_in_place):
        # The operator leaves these alone, so a change that is sure to work once beats a search for the field.
        return []
    return [manual_fixes.describe_unknown_field(fix, target, find), *_list_policy_forms(fix)]


def _list_policy_forms(fix: WorkloadFix) -> list[Proposal]:
    if fix.subject.kind not in ("Job", "Pod") or fix.proposal.is_suggestion:
        return []
    from unpend.delivery.operators.policy_fixes import convert_to_policy

    policy = convert_to_policy(fix.proposal, fix.view)
    return [deliver_by_kubectl(policy, fix.view)] if policy else []


def _convert(fix: WorkloadFix, edits: Sequence[ResourceEdit], find: ObjectFinder) -> Proposal:
    if not all(edit.resource for edit in edits):
        return manual_fixes.describe_edits(fix, edits, find)
    follow_ups = fix.list_follow_ups(edits[-1])
    needed = [edit for edit in edits if edit.patch]
    if not needed:
        return _convert_finished_edit(fix, edits[0].target, follow_ups)
    proposal = fix.with_own_changes([Change("patch", edit.target, edit.patch) for edit in needed], follow_ups)
    proposal = replace(
        proposal,
        configured_in=needed[0].resource,
        lead_in=f"The operator takes this from {format_list(map(_name_fields, needed))}:",
        passes_simulation=partial(fix.passes_simulation, edits),
    )
    for edit in needed:
        proposal = proposal.with_side_effects(*_list_cautions(fix, edit))
    proposal = proposal.with_side_effects(*_describe_follow_ups(fix, edits[-1], follow_ups))
    if isinstance(fix.subject, Pod) and fix.subject.spec.node_name and edits[-1].spec.on_change != "replacesPods":
        # It runs, and may hold data, so whether to end it is for the user to say.
        [command] = build_kubectl_commands([Change("delete", reference_to(fix.subject))], fix.view)
        proposal = proposal.with_extra_block("If the operator does not replace the pod afterwards:", command)
    return proposal


def _convert_finished_edit(fix: WorkloadFix, target: Reference, follow_ups: Sequence[Change]) -> Proposal:
    """The resource has the change already. Only a bare pod or a Job can be made to follow it."""
    if fix.subject.kind not in ("Job", "Pod") or not follow_ups:
        return manual_fixes.describe_awaited_change(fix, target)
    lead_in = f"{target} has this change already, and the {fix.subject.kind} is from before it. Have it made again:"
    return replace(deliver_by_kubectl(fix.with_own_changes((), follow_ups), fix.view), lead_in=lead_in)


def _name_fields(edit: ResourceEdit) -> str:
    """Several fields are named by what they have in common, since the patch stands right below."""
    paths = [field_edit.path for field_edit in list_field_edits(edit.before, edit.after) if field_edit.value != []]
    shared = tuple(steps[0] for steps in takewhile(lambda steps: len(set(steps)) == 1, zip(*paths, strict=False)))
    if len(shared) > 1:
        paths = [shared]
    return f"{format_list(dict.fromkeys(format_field(edit.before, path) for path in paths))} of {edit.target}"


def _list_cautions(fix: WorkloadFix, edit: ResourceEdit) -> Iterator[str]:
    if edit.spec.note:
        yield edit.spec.note
    if edit.is_inferred:
        yield (
            f"No profile describes {edit.target.kind}, so the field is inferred: it holds what the pod has. "
            "What the operator does with the change is not known."
        )
    if read_field(edit.before, "spec.paused") is True:
        yield f"{edit.target} is paused, so the change takes effect only once you set spec.paused to false."
    if edit.spec.on_change == "ignores":
        yield f"The {edit.target.kind} does not pass a change on to what it has made, so both need it."
    if fields := [format_field(edit.before, path) for path in edit.list_overwritten_paths(fix.change)]:
        yield f"It overwrites a value of {format_list(fields)} in {edit.target} that the pods do not have yet."


def _describe_follow_ups(fix: WorkloadFix, edit: ResourceEdit, follow_ups: Sequence[Change]) -> Iterator[str]:
    siblings = fix.list_siblings(edit)
    if others := set(siblings).difference(fix.proposal.unscheduled_pods, [fix.subject]):
        yield f"It is also for {format_count(len(others), 'other pod')}, which the simulation left unchanged."
    if not any(change.action == "delete" for change in follow_ups):
        return
    if isinstance(fix.subject, Pod):
        yield "The operator may leave a waiting pod as it is, so the fix deletes it, to be made again."
        if any(not pod.spec.node_name for pod in siblings[len(follow_ups) :][:1]):
            yield "Too many of the other pods wait to list them here, so delete those yourself."
    else:
        yield "If a deleted pod comes back unchanged, the operator had not caught up: delete it again."
