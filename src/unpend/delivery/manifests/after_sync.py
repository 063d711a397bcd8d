"""Holds back the steps of a fix that must wait until a GitOps tool has applied the edited files."""

from collections.abc import Sequence

from unpend.delivery.kubectl.command_lines import build_kubectl_commands
from unpend.fixes.proposal import Proposal
from unpend.model.fixes import Change
from unpend.text.shell import chain_commands
from unpend.view import ClusterView


def with_steps_after_sync(proposal: Proposal, changes: Sequence[Change], syncer: str, view: ClusterView) -> Proposal:
    """They get a block of their own. Chained to the commit, they would have a pod made from the old template again."""
    commands = build_kubectl_commands(changes, view)
    if not commands:
        return proposal
    return proposal.with_extra_block(f"Only when {syncer} has applied that:", chain_commands(commands))
