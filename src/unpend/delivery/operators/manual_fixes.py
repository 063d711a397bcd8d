"""Words a fix of a custom resource for which no patch can be given."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from unpend.delivery.kubectl.command_lines import build_kubectl_commands, format_kubectl, to_kubectl_name
from unpend.delivery.kubectl.deliver import deliver_by_kubectl
from unpend.delivery.managers import find_manager
from unpend.delivery.operators.inferred_fields import find_placement_section
from unpend.delivery.operators.item_patches import FieldEdit, format_field, list_field_edits
from unpend.delivery.operators.resource_edits import ResourceEdit, WorkloadChange
from unpend.delivery.operators.resource_plans import ObjectFinder, read_resource
from unpend.delivery.operators.workload_fixes import WorkloadFix
from unpend.fixes.proposal import Proposal
from unpend.model.fixes import Change, Reference, reference_to
from unpend.model.patches import value_at
from unpend.sources.helm.releases import find_helm_release
from unpend.text.english import format_list
from unpend.text.shell import chain_commands

_MAX_LISTED_EDITS = 12


def describe_edits(fix: WorkloadFix, edits: Sequence[ResourceEdit], find: ObjectFinder) -> Proposal:
    """Names each resource, field and value."""
    assumptions, sentences, notes = [], [], []
    for edit in edits:
        field_edits = list(list_field_edits(edit.before, edit.after))
        assumptions.append(_assume(edit.target, field_edits))
        sentences.append(f"In {edit.target}, {_join_instructions(field_edits)}.")
        notes += [edit.spec.note, edit.spec.manual_note, *_list_manager_notes(fix, edit.target, find)]
        if not edit.resource and not edit.spec.manual:
            notes.append(_explain_missing_patch(fix))
    proposal = _deliver_by_hand(fix, assumptions, " ".join(sentences)).with_side_effects(*filter(None, notes))
    return _with_follow_ups(fix, _with_edit_commands(fix, proposal, assumptions), fix.list_follow_ups(edits[-1]))


def _explain_missing_patch(fix: WorkloadFix) -> str:
    if fix.view.origin.is_live:
        return "For a patch or a Helm value, unpend must be allowed to get the operator's resources."
    return "For a patch or a Helm value, add the operator's resources to the dump."


def describe_unknown_field(fix: WorkloadFix, target: Reference, find: ObjectFinder) -> Proposal:
    """Names the change in the pod's terms, for a kind that no profile describes."""
    resource, document = read_resource(target, find)
    if resource is None:
        note = f"{target} was not read, so its field for this is not known."
    elif section := find_placement_section(document, fix.change):
        note = f"No profile describes {target.kind}. Its pods' placement is set in {format_field(document, section)}."
    else:
        note = f"No profile describes {target.kind}, and no single field of it holds the pod's value."
    edits = _list_pod_edits(fix.change)
    assumptions = [_assume(target, edits)]
    lead_in = f"In {target}, find the field that makes this change of its pods: {_join_instructions(edits)}."
    proposal = _with_edit_commands(fix, _deliver_by_hand(fix, assumptions, lead_in), assumptions)
    if target.api_version:
        explain = ("explain", f"--api-version={target.api_version}", "--", f"{target.kind.lower()}.spec")
        proposal = proposal.with_extra_block("To see its fields:", format_kubectl(fix.view, *explain, namespace=None))
    proposal = proposal.with_side_effects(note, *_list_manager_notes(fix, target, find))
    return _with_follow_ups(fix, proposal, fix.list_deletions([fix.subject]))


def describe_missing_field(fix: WorkloadFix, target: Reference, rest: WorkloadChange) -> Proposal:
    """A fix that nobody can make in the resource. It is kept, since it shows what stands in the way."""
    fields = format_list(edit.field for edit in _list_pod_edits(rest))
    note = f"No field of {target} is known to make this change of {fields}, and the operator would undo a direct edit."
    proposal = _deliver_by_hand(fix, [Change("assume", target)], "")
    return replace(proposal.with_side_effects(note), is_last_resort=True)


def describe_rollback(fix: WorkloadFix, target: Reference, find: ObjectFinder) -> Proposal:
    """For a rollback that cannot be given field by field."""
    assumptions = [Change("assume", target)]
    lead_in = f"Take back the last change of {target}, or of the operator's version or settings."
    proposal = _with_edit_commands(fix, _deliver_by_hand(fix, assumptions, lead_in), assumptions).with_side_effects(
        f"The operator would undo a rollback of {reference_to(fix.subject)} itself.",
        *_list_manager_notes(fix, target, find),
    )
    return _with_follow_ups(fix, proposal, fix.list_deletions())


def describe_awaited_change(fix: WorkloadFix, target: Reference) -> Proposal:
    """For a resource that has the change, and whose operator has yet to pass it on."""
    lead_in = f"{target} has this change already. If the pods do not follow, see its status and its operator."
    return _deliver_by_hand(fix, [Change("assume", target)], lead_in)


def _assume(target: Reference, edits: Sequence[FieldEdit]) -> Change:
    return Change("assume", target, manifest={edit.field: edit.value for edit in edits})


def _join_instructions(edits: Sequence[FieldEdit]) -> str:
    return format_list((edit.instruction for edit in edits), _MAX_LISTED_EDITS)


def _deliver_by_hand(fix: WorkloadFix, assumptions: Sequence[Change], lead_in: str) -> Proposal:
    """Its commands are those for the fix's other changes, such as a node's label."""
    proposal = deliver_by_kubectl(fix.with_own_changes(assumptions), fix.view)
    return replace(proposal, delivery=structs.replace(proposal.delivery, kind="manual"), lead_in=lead_in)


def _with_edit_commands(fix: WorkloadFix, proposal: Proposal, assumptions: Sequence[Change]) -> Proposal:
    for target in dict.fromkeys(assumption.object for assumption in assumptions):
        command = format_kubectl(fix.view, "edit", to_kubectl_name(target), namespace=target.namespace)
        proposal = proposal.with_extra_block(f"To open the {target.kind}:", command)
    return proposal


def _with_follow_ups(fix: WorkloadFix, proposal: Proposal, follow_ups: Sequence[Change]) -> Proposal:
    """They are not among the fix's commands, which would run before the user's edit."""
    if not follow_ups:
        return proposal
    kind = "Job" if fix.subject.kind == "Job" else "pod"
    if fix.proposal.to_revision is None:
        proposal = proposal.with_side_effects(f"The stuck {kind} may keep its old spec until it is replaced.")
    return proposal.with_extra_block("Afterwards:", chain_commands(build_kubectl_commands(follow_ups, fix.view)))


def _list_manager_notes(fix: WorkloadFix, target: Reference, find: ObjectFinder) -> Iterator[str]:
    """An operator often copies its resource's annotations, so the workload may tell who wrote an unread one."""
    resource = find(target)
    if manager := resource and find_manager(fix.view.cluster, resource):
        yield manager.warn_of_edit(target)
    elif release := find_helm_release(fix.view.cluster, fix.subject):
        yield f"{release} seems to have written {target}, so make the change in its values."


def _list_pod_edits(change: WorkloadChange) -> list[FieldEdit]:
    """The edits in the terms of a pod's spec, and of the workload for what lies outside that."""
    path = change.pod_spec_path
    rest = change.without(path)
    pod_edits = list_field_edits(value_at(change.before, path), value_at(change.after, path))
    return [*pod_edits, *list_field_edits(rest.before, rest.after)]
