"""The plain delivery, by kubectl, and what must be said about it."""

from collections.abc import Sequence

from msgspec.structs import replace

from unpend.delivery.kubectl import command_lines
from unpend.delivery.managers import find_manager
from unpend.fixes.proposal import Proposal
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.fixes import Change, Delivery
from unpend.view import ClusterView


def deliver_by_kubectl(
    proposal: Proposal, view: ClusterView, access: ConnectionFlags, changes: Sequence[Change] | None = None
) -> Proposal:
    """With commands for these changes, or for all, and a warning for each that somebody would undo."""
    changes = proposal.fix.changes if changes is None else changes
    commands = command_lines.build_kubectl_commands(changes, view, access)
    fix = replace(proposal.fix, delivery=Delivery("kubectl" if commands else "manual", commands))
    return with_manager_warnings(replace(proposal, fix=fix), view, changes)


def with_manager_warnings(proposal: Proposal, view: ClusterView, changes: Sequence[Change]) -> Proposal:
    for change in changes:
        live = command_lines.find_live_object(view.cluster, change.object) if change.patch else None
        manager = find_manager(view.cluster, live) if live else None
        # An operator makes another Job or pod, but leaves this one alone.
        if manager and not (manager.category == "operator" and change.object.kind in ("Job", "Pod")):
            warning = (
                f"{change.object} is managed by {manager.title}, which would undo a direct edit: {manager.advice}."
            )
            proposal = replace(with_side_effects(proposal, warning), reconciler=proposal.reconciler or manager.title)
    return proposal


def with_side_effects(proposal: Proposal, *side_effects: str) -> Proposal:
    merged = list(dict.fromkeys((*proposal.fix.side_effects, *side_effects)))
    return replace(proposal, fix=replace(proposal.fix, side_effects=merged))
