"""Gives the fixes that a search has found their commands or edits, and ranks them by what that shows."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from unpend.delivery.dispatch import deliver_fix
from unpend.fixes.proposal import Proposal
from unpend.fixes.propose import FixOptions
from unpend.sources.config_files import ConfigFiles
from unpend.view import ClusterView

if TYPE_CHECKING:
    from unpend.agents.agent_types import OperatorAgent
    from unpend.agents.coverage import Coverage
    from unpend.commands.agent_gaps import AgentGaps

# Gives a proposal its commands or edits. It may also drop the proposal, or give several forms of it.
DeliverFunction = Callable[[Proposal], list[Proposal]]


class FixDelivery:
    """Knows where the user configures things."""

    def __init__(
        self, view: ClusterView, config_files: ConfigFiles, gaps: "AgentGaps | None", deliver: DeliverFunction | None
    ) -> None:
        """`gaps` is None if no operator has agents. `deliver` replaces the usual delivery of a workload's change."""
        self._view = view
        self._config_files = config_files
        self._gaps = gaps
        self._deliver_to_workload = deliver or self._deliver_as_managed

    def deliver_all(self, options: FixOptions) -> FixOptions:
        delivered = [form for proposal in options.proposals for form in self._deliver(proposal)]
        direct = [proposal for proposal in delivered if not proposal.covers_future_pods]
        direct.sort(key=_rank_by_delivery)
        policies = [proposal for proposal in delivered if proposal.covers_future_pods]
        # An operator's pod gets one admission policy at most, as its last option.
        return options._replace(proposals=direct + policies[:1])

    def _deliver(self, proposal: Proposal) -> list[Proposal]:
        """A fix may change a node pool, a workload or both, and each is configured in a place of its own."""
        if proposal.holds_secret:
            # A diff or Helm values would show the secret. `rollout undo` and `helm rollback` do not.
            files = self._config_files
            if files.manifests or files.kustomization or files.values:
                proposal = proposal.with_side_effects(
                    "Your files get no diff, since it would show what may be a secret."
                )
            return deliver_fix(proposal, self._view, ConfigFiles())
        if proposal.pool_change is None:
            return self._deliver_to_workload(proposal)
        from unpend.delivery.pools import deliver as pool_delivery

        rest = pool_delivery.without_pool_changes(proposal)
        delivered_rest: Sequence[Proposal | None] = self._deliver_to_workload(rest)[:1] if rest.changes else [None]
        return [
            pool_delivery.deliver_pool_change(proposal, workload_part, proposal.pool_change, self._view)
            for workload_part in delivered_rest
        ]

    def _deliver_as_managed(self, proposal: Proposal) -> list[Proposal]:
        if self._gaps and (agent := self._gaps.find_creator(proposal.subject)):
            return self._deliver_to_operator(proposal, agent, self._gaps.coverage_of(agent))
        from unpend.delivery.pools import deliver as pool_delivery

        delivered = deliver_fix(proposal, self._view, self._config_files)
        return [pool_delivery.with_add_on_warning(form, self._view) for form in delivered]

    def _deliver_to_operator(self, proposal: Proposal, agent: "OperatorAgent", coverage: "Coverage") -> list[Proposal]:
        """A change of one of the agent's Jobs or pods becomes a change of settings, where it has such settings."""
        from unpend.agents import operator_fixes
        from unpend.delivery.operators.deliver import deliver_operator_fix

        values = operator_fixes.find_equivalent_settings(proposal, agent)
        if not values:
            # The user's files configure the operator, and not what it makes.
            return deliver_fix(proposal, self._view, ConfigFiles())
        fix = operator_fixes.convert_to_settings_fix(proposal, values, coverage, agent)
        return [deliver_operator_fix(fix, agent, self._view, self._config_files)] if fix else []


def _rank_by_delivery(proposal: Proposal) -> tuple[bool, ...]:
    """What only delivery shows. A fix with no values to set is one that the user has made in their chart already."""
    return proposal.is_suggestion, proposal.delivery.values != {}, proposal.is_last_resort
