"""Gives a fix its kubectl commands, and warns where someone would undo them."""

from collections.abc import Sequence
from dataclasses import replace

from unpend.delivery.kubectl.command_lines import build_kubectl_commands, find_patched_object
from unpend.delivery.managers import ObjectManager, find_manager
from unpend.fixes.proposal import Proposal
from unpend.model.fixes import Change, Delivery, reference_to
from unpend.model.meta import ApiObject
from unpend.model.objects.workloads import HELM_HOOK_ANNOTATION
from unpend.text.english import join_sentences
from unpend.view import ClusterView


def deliver_by_kubectl(proposal: Proposal, view: ClusterView) -> Proposal:
    commands = build_kubectl_commands(proposal.changes, view, proposal.to_revision)
    proposal = replace(proposal, delivery=Delivery("kubectl" if commands else "manual", commands))
    return with_manager_warnings(proposal, view, proposal.changes)


def with_manager_warnings(proposal: Proposal, view: ClusterView, direct_changes: Sequence[Change]) -> Proposal:
    """With a side effect for each of these changes that a manager would undo, or fail on."""
    for change in direct_changes:
        live = find_patched_object(view.cluster, change)
        manager = find_manager(view.cluster, live) if live else None
        if live and not manager and HELM_HOOK_ANNOTATION in live.metadata.annotations:
            proposal = proposal.with_side_effects(
                f"Helm makes the hook {change.object} anew from its chart, so correct the chart or its values too."
            )
        # An operator makes another Job or pod, but leaves this one alone.
        if not live or not manager or (manager.category == "operator" and change.object.kind in ("Job", "Pod")):
            continue
        if _is_owner_patched(live, proposal.changes):
            continue
        is_rollback = proposal.to_revision is not None and change.object == reference_to(proposal.subject)
        warning = _warn_of_manager(change, live, manager, is_rollback=is_rollback)
        proposal = replace(proposal.with_side_effects(warning), reconciler=proposal.reconciler or manager.title)
    return proposal


def _is_owner_patched(live: ApiObject, changes: Sequence[Change]) -> bool:
    """An owner that gets the same change has nothing to undo, as with a RayJob and its RayCluster."""
    owner = live.controller
    patched = {(change.object.kind, change.object.name) for change in changes if change.patch}
    return owner is not None and (owner.kind, owner.name) in patched


def _warn_of_manager(change: Change, live: ApiObject, manager: ObjectManager, *, is_rollback: bool) -> str:
    if manager.category == "helm":
        from unpend.delivery.kubectl.helm_warnings import warn_of_next_upgrade

        return warn_of_next_upgrade(change, live, manager.title)
    return join_sentences(manager.warn_of_edit(change.object, is_rollback=is_rollback), manager.respite)
