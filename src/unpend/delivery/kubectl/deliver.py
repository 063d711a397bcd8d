"""Gives a fix its kubectl commands, and warns where someone would undo them."""

from collections.abc import Sequence
from dataclasses import replace

from unpend.delivery.kubectl.command_lines import build_kubectl_commands, find_patched_object
from unpend.delivery.managers import find_manager
from unpend.fixes.proposal import Proposal
from unpend.model.fixes import Change, Delivery
from unpend.view import ClusterView


def deliver_by_kubectl(proposal: Proposal, view: ClusterView) -> Proposal:
    commands = build_kubectl_commands(proposal.changes, view, proposal.to_revision)
    proposal = replace(proposal, delivery=Delivery("kubectl" if commands else "manual", commands))
    return with_manager_warnings(proposal, view, proposal.changes)


def with_manager_warnings(proposal: Proposal, view: ClusterView, direct_changes: Sequence[Change]) -> Proposal:
    """With a side effect for each of these changes that a manager would undo."""
    for change in direct_changes:
        live = find_patched_object(view.cluster, change)
        manager = find_manager(view.cluster, live) if live else None
        # An operator makes another Job or pod, but leaves this one alone.
        if not manager or (manager.category == "operator" and change.object.kind in ("Job", "Pod")):
            continue
        warning = f"{change.object} is managed by {manager.title}, which would undo a direct edit: {manager.advice}."
        proposal = replace(proposal.with_side_effects(warning), reconciler=proposal.reconciler or manager.title)
    return proposal
