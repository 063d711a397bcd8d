"""Runs the search for each stuck workload, and turns what it finds into proposals and advice."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from unpend.fixes import descriptions
from unpend.fixes.competition import find_competing_targets
from unpend.fixes.moves.new_capacity import pools
from unpend.fixes.proposal import Proposal
from unpend.fixes.search import FixAttempt, FixSearch, SearchBudget, get_highest_risk
from unpend.model.fixes import Change
from unpend.model.objects.policies import LimitRange, ResourceQuota
from unpend.simulation.changes import simulate_changes
from unpend.simulation.controllers.fix_target import FixTarget
from unpend.text.english import upper_first
from unpend.text.notes import Note
from unpend.view import ClusterView

_MAX_FIXES = 6


class _SharedLimit(NamedTuple):
    """A total that the stuck workloads share, and the bounds of one workload's share."""

    total: int
    smallest_share: int
    largest_share: int

    def divide_among(self, workload_count: int) -> int:
        return min(max(self.total // max(workload_count, 1), self.smallest_share), self.largest_share)


_SIMULATIONS = _SharedLimit(total=1500, smallest_share=8, largest_share=120)
_STATES = _SharedLimit(total=3000, smallest_share=10, largest_share=400)


class FixOptions(NamedTuple):
    """The fixes for one workload, best first, and advice on what the search could not do."""

    proposals: list[Proposal]
    advice: list[Note]


def propose_fixes(
    view: ClusterView, targets: Sequence[FixTarget], *, all_fixes: bool, helped_by_new_nodes: Collection[FixTarget]
) -> dict[FixTarget, FixOptions]:
    """Searches for each target's best fix, or for all. `helped_by_new_nodes` are those that a new node would take."""
    budget = choose_budget(view, len(targets), all_fixes=all_fixes)
    searches = {target: FixSearch(view, target, budget).run() for target in targets if not explain_missing_data(target)}
    best_states = [
        (target, search.working_attempts[0].result.state)
        for target, search in searches.items()
        if search.working_attempts
    ]
    competitors = find_competing_targets(best_states)

    options = {}
    for target in targets:
        search = searches.get(target)
        if search is None:
            options[target] = FixOptions([], advise_on_missing_data(target))
            continue
        usable = [attempt for attempt in search.working_attempts if not _needs_missing_owner(target, attempt)]
        proposals = [build_proposal(view, target, attempt, budget, competitors.get(target, ())) for attempt in usable]
        skipped_new_nodes = target in helped_by_new_nodes and not budget.may_add_nodes
        advice = descriptions.advise_on_search(target, search, usable, skipped_new_nodes=skipped_new_nodes)
        options[target] = FixOptions(proposals, list(advice))
    return options


def choose_budget(view: ClusterView, target_count: int, *, all_fixes: bool) -> SearchBudget:
    is_exhaustive = all_fixes and target_count <= pools.MAX_WORKLOADS_FOR_POOL_MOVES
    return SearchBudget(
        max_fixes=_MAX_FIXES if all_fixes else 1,
        max_simulations=_SIMULATIONS.divide_among(target_count),
        max_states=_STATES.divide_among(target_count),
        may_add_nodes=is_exhaustive or not target_count or not pools.has_too_many_waiting_workloads(view),
    )


def advise_on_missing_data(target: FixTarget) -> list[Note]:
    cause = explain_missing_data(target)
    return [Note(f"No fix was looked for, because {cause}.")] if cause else []


def explain_missing_data(target: FixTarget) -> str | None:
    """A clause on what a simulation needs and was not read. A dump that omits limits and quotas has none."""
    cluster, namespace = target.cluster, target.subject.namespace
    if cluster.why_nodes_unknown:
        return cluster.why_nodes_unknown
    if not cluster.inventory.now:
        return None
    return cluster.why_unread(LimitRange, namespace) or cluster.why_unread(ResourceQuota, namespace)


def _needs_missing_owner(target: FixTarget, attempt: FixAttempt) -> bool:
    return target.missing_owner is not None and any(move.build_patch for move in attempt.moves)


def _list_missing_drivers(target: FixTarget, attempt: FixAttempt) -> list[str]:
    """The scheduler places a pod whose claim has yet to get its volume, but without the driver it never starts."""
    state = attempt.result.state
    if not any(pod.claim_names for pod, _ in state.placements):
        return []
    from unpend.diagnosis.volumes import drivers

    return list(dict.fromkeys(map(drivers.name_driver, drivers.list_missing_drivers(state, target.cluster))))


def build_proposal(
    view: ClusterView,
    target: FixTarget,
    attempt: FixAttempt,
    budget: SearchBudget,
    competitors: Sequence[FixTarget] = (),
) -> Proposal:
    """Words an attempt that works."""

    def passes_simulation(changes: Sequence[Change]) -> bool:
        return simulate_changes(view.scheduler, target, changes, budget.max_states).succeeded

    proposal = Proposal(
        id="",
        title=upper_first(descriptions.join_titles(attempt.moves, first=attempt.plan.title)),
        risk=get_highest_risk(attempt.moves),
        checked=descriptions.describe_success(target, attempt.result),
        changes=attempt.plan.changes,
        side_effects=attempt.plan.side_effects,
        subject=target.subject,
        unscheduled_pods=target.unscheduled_pods,
        passes_simulation=passes_simulation,
        requires=_list_missing_drivers(target, attempt),
        pool_change=next((move.pool_change for move in attempt.moves if move.pool_change), None),
        to_revision=next((move.to_revision for move in attempt.moves if move.to_revision), None),
    )
    # This sets the id, and keeps a rollback's secret out of it.
    proposal = proposal.with_changes(proposal.changes)
    return proposal.with_side_effects(*descriptions.list_side_effects(target, attempt, competitors))
