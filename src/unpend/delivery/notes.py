"""The plain delivery, by kubectl, and what must be said about it."""

from collections.abc import Sequence

from msgspec.structs import replace

from unpend.delivery import kubectl
from unpend.delivery.managers import manager_of
from unpend.diagnosis.setting import Setting
from unpend.fixes.proposals import Proposal
from unpend.model.changes import Change, Delivery
from unpend.sources.kubeconfig import Access


def directly(proposal: Proposal, setting: Setting, access: Access, changes: Sequence[Change] | None = None) -> Proposal:
    """With commands for these changes, or for all, and a warning for each that somebody would undo."""
    changes = proposal.fix.changes if changes is None else changes
    commands = kubectl.commands(changes, setting, access)
    fix = replace(proposal.fix, delivery=Delivery("kubectl" if commands else "manual", commands))
    return warned(replace(proposal, fix=fix), setting, changes)


def warned(proposal: Proposal, setting: Setting, changes: Sequence[Change]) -> Proposal:
    for change in changes:
        live = kubectl.live_object(setting.cluster, change.object) if change.patch else None
        manager = manager_of(setting.cluster, live) if live else None
        # An operator makes another Job or pod, but leaves this one alone.
        if manager and not (manager.family == "operator" and change.object.kind in ("Job", "Pod")):
            warning = (
                f"{change.object} is managed by {manager.title}, which would undo a direct edit: {manager.remedy}."
            )
            proposal = replace(noted(proposal, warning), reconciler=proposal.reconciler or manager.title)
    return proposal


def noted(proposal: Proposal, *side_effects: str) -> Proposal:
    merged = list(dict.fromkeys((*proposal.fix.side_effects, *side_effects)))
    return replace(proposal, fix=replace(proposal.fix, side_effects=merged))
