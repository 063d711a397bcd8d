"""The fixes for each stuck workload, in words, with advice where there are none."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from unpend.diagnosis.blocked_nodes import group_blocked_nodes
from unpend.diagnosis.unscheduled.pod_blockers import summarize_pod_blocker
from unpend.diagnosis.unscheduled.summaries import name_blocker, summarize_unschedulable
from unpend.fixes.competition import find_competing_targets
from unpend.fixes.moves import pools
from unpend.fixes.proposal import Proposal
from unpend.fixes.search import FixAttempt, FixSearch, SearchBudget, get_highest_risk
from unpend.model.fixes import Change, Fix, compute_fix_id
from unpend.model.objects.policies import LimitRange, ResourceQuota
from unpend.model.objects.workloads import DaemonSet, Job
from unpend.model.requests import compute_requests
from unpend.scheduling.schedule_result import ScheduleOutcome
from unpend.simulation.changes import simulate_changes
from unpend.simulation.explore import SimulationResult
from unpend.simulation.fix_target import FixTarget
from unpend.text.english import format_amount, format_count, format_list, format_resource, lower_first, upper_first
from unpend.text.notes import Note
from unpend.view import ClusterView

_MOST_FIXES = 6
# Shared among the stuck workloads, within these bounds for each.
_TRIALS, _FEWEST_TRIALS, _MOST_TRIALS = 1500, 8, 120
_STATES, _FEWEST_STATES, _MOST_STATES = 3000, 10, 400


class FixOptions(NamedTuple):
    """The fixes for one workload, best first, and advice on what the search could not do."""

    proposals: list[Proposal]
    advice: list[Note]


def propose_fixes(
    view: ClusterView, stuck: Sequence[FixTarget], *, all_fixes: bool, helped_by_new_nodes: Collection[FixTarget]
) -> dict[FixTarget, FixOptions]:
    """Searches for each target's best fix, or for all. `helped_by_new_nodes` are those that a new node would take."""
    is_exhaustive = all_fixes and len(stuck) <= pools.MAX_WORKLOADS_FOR_POOL_MOVES
    budget = SearchBudget(
        max_fixes=_MOST_FIXES if all_fixes else 1,
        max_simulations=min(max(_TRIALS // max(len(stuck), 1), _FEWEST_TRIALS), _MOST_TRIALS),
        max_states=min(max(_STATES // max(len(stuck), 1), _FEWEST_STATES), _MOST_STATES),
        may_add_nodes=is_exhaustive or not stuck or not pools.has_too_many_waiting_workloads(view),
    )
    searches = {unit: FixSearch(view, unit, budget).run() for unit in stuck if not _unseen(unit)}
    rivals = find_competing_targets(
        [(unit, one.working_attempts[0].result.state) for unit, one in searches.items() if one.working_attempts]
    )
    outlooks = {}
    for unit in stuck:
        search = searches.get(unit)
        listed = [one for one in search.working_attempts if not _needs_the_owner(unit, one)] if search else []
        proposals = [_proposal(view, unit, attempt, budget, rivals.get(unit, ())) for attempt in listed]
        advice = list(_advice(unit, search, listed)) if search else [f"No fix was looked for, because {_unseen(unit)}."]
        advice += (
            _left_untried(search, lacks_new_nodes=unit in helped_by_new_nodes and not budget.may_add_nodes)
            if search
            else ()
        )
        outlooks[unit] = FixOptions(proposals, list(map(Note, advice)))
    return outlooks


def _unseen(unit: FixTarget) -> str | None:
    """What a trial could not do without. A dump that merely omits limits and quotas is taken to have none."""
    cluster = unit.cluster
    hidden = (cluster.why_unread(kind, unit.subject.namespace) for kind in (LimitRange, ResourceQuota))
    return cluster.why_nodes_unknown or (next(filter(None, hidden), None) if cluster.inventory.now else None)


def _needs_the_owner(unit: FixTarget, attempt: FixAttempt) -> bool:
    return unit.missing_owner is not None and any(move.build_patch for move in attempt.moves)


def _title(attempt: FixAttempt) -> str:
    return format_list((move.title for move in attempt.moves if move.title), 9)


def _proposal(
    view: ClusterView, unit: FixTarget, attempt: FixAttempt, budget: SearchBudget, rivals: Sequence[FixTarget]
) -> Proposal:
    changes, state = attempt.plan.changes, attempt.result.state
    effects = [*attempt.plan.side_effects, *(effect for move in attempt.moves for effect in move.side_effects)]
    rolled = isinstance(unit.subject, DaemonSet) and any(move.build_patch for move in attempt.moves)
    replaced = sum(bool(pod.spec.node_name) for pod in (unit.pods if rolled else state.deleted))
    if replaced and not isinstance(unit.subject, Job):
        effects.append(f"The rollout replaces its {format_count(replaced, 'running pod')}.")
    if state.preempted:
        effects.append(
            f"It evicts {format_list(pod.full_name for pod in state.preempted)}, for which there is room elsewhere."
        )
    if rivals:
        others = format_list((one.subject.full_name for one in rivals[:3]), 3, total=len(rivals))
        effects.append(f"It competes for the same room with the fix for {others}: there is not enough for all.")
    fix = Fix(
        id=compute_fix_id(changes),
        title=upper_first(_title(attempt)),
        risk=get_highest_risk(attempt.moves),
        checked=_checked(attempt.result),
        side_effects=list(dict.fromkeys(effects)),
        changes=changes,
    )

    def works(others: Sequence[Change]) -> bool:
        return simulate_changes(view.scheduler, unit, others, budget.max_states).succeeded

    pool = next((move.pool_change for move in attempt.moves if move.pool_change), None)
    return Proposal(
        fix=fix, subject=unit.subject, unscheduled_pods=unit.unscheduled_pods, passes_simulation=works, pool_change=pool
    )


def _checked(ending: SimulationResult) -> str:
    state, nodes = ending.state, ending.state.cluster.nodes
    own = [(pod, node) for pod, node in state.placements if not pod.spec.node_name and state.possible_nodes >> node & 1]
    if not own:
        return "the pods that ran before stay, and none waits any more"
    if len(own) == 1:
        placed = f"the pod then fits {format_list(nodes.names_of(state.possible_nodes, 2), 2, total=state.possible_nodes.bit_count())}"
    else:
        placed = (
            f"{'both' if len(own) == 2 else f'all {len(own)}'} {'new' if state.created else 'waiting'} pods are placed"
        )
    placed += ", and the rollout finishes" if state.limits and any(pod.spec.node_name for pod in state.deleted) else ""
    room = state.cluster.assigned_pods.free_resources
    spares = [
        (room.amount_on(name, node) / needed, name, node)
        for pod, node in own
        for name, needed in compute_requests(pod).items()
        if name != "pods"
    ]
    if spares:
        _, name, node = min(spares)
        placed += f"; {format_amount(name, max(room.amount_on(name, node), 0))} {format_resource(name)} to spare on {nodes[node].name}"
    return placed + ("" if ending.exhaustive else "; a sample of the possible orders was tried")


def _advice(unit: FixTarget, search: FixSearch, listed: list[FixAttempt]) -> Iterator[str]:
    if owner := unit.missing_owner:
        would = next((one for one in search.working_attempts if one not in listed), None)
        works = f" In simulation it works to {_title(would)}." if would else ""
        missing = f"Its owner, {owner.kind} {owner.name}, is missing from what was read"
        yield f"{missing}, so no change to it can be given.{works}"
    if search.working_attempts or search.baseline.succeeded:
        return
    opening = (
        "The search for a fix was cut short, and found none." if search.cut_short else "No fix works in simulation."
    )
    closest = min(search.failed_attempts, key=_distance, default=None)
    if closest:
        yield f"{opening} The closest is to {_title(closest)}, but then {_shortfall(closest.result)}"
    elif search.baseline.failure_reason:
        yield f"No fix can be tried: {search.baseline.failure_reason}."
    elif (
        (stuck := search.baseline.failed_schedule)
        and not stuck.prefilter_blockers
        and (nearest := group_blocked_nodes(stuck)[:1])
    ):
        name, obstacles = (
            stuck.cluster.nodes[nearest[0].closest_node].name,
            format_list(map(name_blocker, nearest[0].blockers)),
        )
        yield f"{opening} The closest node is {name}, and no safe change removes what stops it there: {obstacles}."
    else:
        yield opening


def _left_untried(search: FixSearch, *, lacks_new_nodes: bool) -> Iterator[str]:
    if lacks_new_nodes:
        yield "So many workloads wait that new nodes were not tried as a fix. unpend fix tries them for one workload."
    elif search.working_attempts and search.cut_short:
        yield "The search was cut short, so there may be other fixes."


def _distance(attempt: FixAttempt) -> tuple[bool, int, int]:
    state = attempt.result.state
    return (
        not state.placements and not attempt.result.failed_schedule,
        len(state.pending) + len(state.not_created),
        len(attempt.moves),
    )


def _shortfall(ending: SimulationResult) -> str:
    state, stuck = ending.state, ending.failed_schedule
    if ending.failure_reason or stuck is None:
        return f"{ending.failure_reason or state.admission_error or 'the rollout does not finish'}."
    if stuck.pod in state.displaced:
        return f"{stuck.pod.full_name} has nowhere else to go."
    waits = f"{format_count(len(state.pending) + len(state.not_created), 'pod')} would still wait"
    if stuck.outcome is ScheduleOutcome.UNKNOWN:
        return f"it depends on {format_list(doubt.rule for doubt in stuck.unchecked_rules)}, which cannot be checked."
    why = (
        summarize_pod_blocker(stuck.cluster, stuck.pod, stuck.prefilter_blockers[0])
        if stuck.prefilter_blockers
        else summarize_unschedulable(stuck, group_blocked_nodes(stuck)).sentence
    )
    return f"{waits}: {lower_first(why)}"
