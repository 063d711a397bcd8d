"""Sentences about a search for fixes: what a fix does, what its simulation showed, and why there is none."""

from collections.abc import Iterator, Sequence

from unpend.diagnosis.blocked_nodes import VOLUME_TOPOLOGY_BLOCKERS, group_blocked_nodes
from unpend.diagnosis.unscheduled.pod_blockers import summarize_pod_blocker
from unpend.diagnosis.unscheduled.summaries import name_blocker, summarize_unschedulable
from unpend.fixes.moves.move import Move
from unpend.fixes.moves.requests import find_vertical_autoscaler
from unpend.fixes.search import FixAttempt, FixSearch
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import DaemonSet, Job
from unpend.model.requests import compute_requests
from unpend.model.templates import (
    read_template_pod,
)
from unpend.scheduling.blockers import InsufficientResource, NoStaticVolume
from unpend.scheduling.schedule_result import ScheduleOutcome
from unpend.simulation.controllers.fix_target import FixTarget
from unpend.simulation.explore import SimulationResult
from unpend.simulation.state import RolloutState
from unpend.text.english import (
    format_count,
    format_list,
    format_named_amount,
    format_resource,
    lower_first,
)
from unpend.text.notes import Note

# More than any fix has, so that no move is left out of a title.
_MAX_TITLES = 9
_MAX_NAMED_COMPETITORS = 3
_VOLUME_BLOCKERS = (*VOLUME_TOPOLOGY_BLOCKERS, NoStaticVolume)


def join_titles(moves: Sequence[Move], *, first: str = "") -> str:
    """Joins the titles of the moves into one clause."""
    titles = (first, *(move.title for move in moves))
    return format_list(filter(None, titles), _MAX_TITLES)


def list_side_effects(target: FixTarget, attempt: FixAttempt, competitors: Sequence[FixTarget]) -> Iterator[str]:
    """Yields the side effects of the moves, and those that only the simulation shows."""
    state = attempt.result.state
    for move in attempt.moves:
        yield from move.side_effects
    replaces_all = isinstance(target.subject, DaemonSet) and any(move.build_patch for move in attempt.moves)
    replaced_pods = target.pods if replaces_all else state.deleted
    running_count = sum(bool(pod.spec.node_name) and pod.is_ready for pod in replaced_pods)
    # A rollback says itself which pods it replaces.
    is_rollback = any(move.to_revision for move in attempt.moves)
    if running_count and not is_rollback and not isinstance(target.subject, Job | Pod):
        yield describe_replaced_pods(running_count)
    if state.preempted:
        yield f"It evicts {format_list(pod.full_name for pod in state.preempted)}, for which there is room elsewhere."
    if competitors:
        names = (competitor.subject.full_name for competitor in competitors[:_MAX_NAMED_COMPETITORS])
        others = format_list(names, _MAX_NAMED_COMPETITORS, total=len(competitors))
        yield f"It competes for the same room with the fix for {others}: there is not enough for all."


def describe_replaced_pods(running_count: int) -> str:
    return f"The rollout replaces its {format_count(running_count, 'running pod')}."


def describe_success(target: FixTarget, result: SimulationResult) -> str:
    """Says where the pods go in a simulation that succeeded, and how much is left free."""
    state = result.state
    placements = [
        (pod, node)
        for pod, node in state.placements
        if (not pod.spec.node_name or isinstance(target.subject, Pod)) and state.possible_nodes >> node & 1
    ]
    if not placements and not state.limits and any(pod.status.phase == "Running" for pod in state.deleted):
        return "the old pods stop, and the new ones can then start on the nodes that they have"
    if not placements and state.has_separate_replacements:
        return "each pod that is replaced fits its node again"
    if not placements:
        return "the pods that ran before stay, and none waits any more"
    text = _describe_placements(state, len(placements))
    if state.limits and any(pod.spec.node_name for pod in state.deleted):
        text += ", and the rollout finishes"
    present_pod = target.observed_pod or read_template_pod(target.subject)
    if tightest := _describe_tightest_resource(state, placements, present_pod):
        text += f"; {tightest}"
    if not result.exhaustive:
        text += "; a sample of the possible orders was tried"
    return text


def _describe_placements(state: RolloutState, pod_count: int) -> str:
    if pod_count == 1:
        names = state.cluster.nodes.names_of(state.possible_nodes, 2)
        return f"the pod then fits {format_list(names, 2, total=state.possible_nodes.bit_count())}"
    how_many = "both" if pod_count == 2 else f"all {pod_count}"
    which = "new" if state.created else "waiting"
    return f"{how_many} {which} pods are placed"


def _describe_tightest_resource(state: RolloutState, placements: list[tuple[Pod, int]], old_pod: Pod) -> str | None:
    """Names the resource of which least is left, measured against what the pod requests.

    If the fix changes the amounts of some resources, it is one of those.
    """
    changed = _list_changed_resources(old_pod, placements[0][0])
    free = state.cluster.assigned_pods.free_resources
    margins = [
        (free.amount_on(resource, node) / requested, resource, node)
        for pod, node in placements
        for resource, requested in compute_requests(pod).items()
        if resource != "pods"
    ]
    if not margins:
        return None
    _, resource, node = min([margin for margin in margins if margin[1] in changed] or margins)
    return describe_spare_amount(resource, free.amount_on(resource, node), state.cluster.nodes[node].name)


def _list_changed_resources(old_pod: Pod, new_pod: Pod) -> set[str]:
    def list_amounts(pod: Pod) -> set[tuple[str, int, int]]:
        return {
            (resource, request, (container.resources.limits or {}).get(resource, 0))
            for container in pod.spec.containers
            for resource, request in container.resources.requests.items()
        }

    return {resource for resource, _, _ in list_amounts(old_pod) ^ list_amounts(new_pod)}


def describe_spare_amount(resource: str, amount: int, node_name: str) -> str:
    return f"{format_named_amount(resource, max(amount, 0))} to spare on {node_name}"


def advise_on_search(
    target: FixTarget, search: FixSearch, listed: Sequence[FixAttempt], *, skipped_new_nodes: bool
) -> Iterator[Note]:
    """Says why fixes are missing, and what was not tried. `listed` are the working attempts that are proposed."""
    if owner := target.missing_owner:
        text = f"Its owner, {owner.kind} {owner.name}, is missing from what was read, so no change to it can be given."
        unlisted = [attempt for attempt in search.working_attempts if attempt not in listed]
        if unlisted:
            text += f" In simulation it works to {join_titles(unlisted[0].moves)}."
        yield Note(text)
    if not search.working_attempts and not search.baseline.succeeded and not _is_left_to_advice(search):
        yield Note(_explain_failed_search(search))
    yield from _advise_on_vertical_autoscaler(target, search)
    if skipped_new_nodes:
        yield Note(
            "So many workloads wait that new nodes were not tried as a fix. unpend fix tries them for one workload."
        )
    elif search.working_attempts and search.cut_short:
        yield Note("The search was cut short, so there may be other fixes.")


def _advise_on_vertical_autoscaler(target: FixTarget, search: FixSearch) -> Iterator[Note]:
    """Says where a request has to be lowered, if the template does not decide it."""
    schedule_result = search.baseline.failed_schedule
    if schedule_result is None:
        return
    blockers = (failure.blocker for failure in schedule_result.filter_result.failures)
    for resource in dict.fromkeys(item.resource for item in blockers if isinstance(item, InsufficientResource)):
        if name := find_vertical_autoscaler(target, resource):
            yield Note(
                f"VerticalPodAutoscaler {name} sets its {format_resource(resource)} request, and would undo a lower "
                "one. To cap it, set maxAllowed in that autoscaler's resourcePolicy."
            )


def _is_left_to_advice(search: FixSearch) -> bool:
    """For pods that admission refuses, with no move to try. "No fix works" would seem to retract the advice."""
    baseline = search.baseline
    return not (search.failed_attempts or search.cut_short or baseline.failure_reason or baseline.failed_schedule)


def _explain_failed_search(search: FixSearch) -> str:
    opening = "No fix works in simulation."
    if search.cut_short:
        opening = "The search for a fix was cut short, and found none."
    titled = [attempt for attempt in search.failed_attempts if join_titles(attempt.moves)]
    if closest := min(titled, key=_measure_distance_from_success, default=None):
        return f"{opening} The closest is to {join_titles(closest.moves)}, but then {_describe_failure(closest.result)}"
    if search.baseline.failure_reason:
        return f"No fix can be tried: {search.baseline.failure_reason}."
    schedule_result = search.baseline.failed_schedule
    if not schedule_result or schedule_result.prefilter_blockers:
        return opening
    groups = group_blocked_nodes(schedule_result)
    # What is wrong with a volume is no nearer to a cure on one node than on another.
    if not groups or all(isinstance(blocker, _VOLUME_BLOCKERS) for blocker in groups[0].blockers):
        return opening
    node_name = schedule_result.cluster.nodes[groups[0].closest_node].name
    blockers = format_list(map(name_blocker, groups[0].blockers))
    return f"{opening} The closest node is {node_name}, and no safe change removes what stops it there: {blockers}."


def _measure_distance_from_success(attempt: FixAttempt) -> tuple[bool, int, int]:
    state = attempt.result.state
    never_reached_scheduler = not state.placements and not attempt.result.failed_schedule
    return never_reached_scheduler, _count_unplaced_pods(state), len(attempt.moves)


def _count_unplaced_pods(state: RolloutState) -> int:
    return len(state.pending) + len(state.not_created)


def _describe_failure(result: SimulationResult) -> str:
    """The end of a sentence that says "..., but then"."""
    state, schedule_result = result.state, result.failed_schedule
    if result.failure_reason or schedule_result is None:
        return f"{result.failure_reason or state.admission_error or 'the rollout does not finish'}."
    pod = schedule_result.pod
    if pod in state.displaced:
        return f"{pod.full_name} has nowhere else to go."
    if schedule_result.outcome is ScheduleOutcome.UNKNOWN:
        rules = format_list(unchecked.rule for unchecked in schedule_result.unchecked_rules)
        return f"it depends on {rules}, which cannot be checked."
    if schedule_result.prefilter_blockers:
        cause = summarize_pod_blocker(schedule_result.cluster, pod, schedule_result.prefilter_blockers[0])
    else:
        cause = summarize_unschedulable(schedule_result, group_blocked_nodes(schedule_result)).sentence
    return f"{format_count(_count_unplaced_pods(state), 'pod')} would still wait: {lower_first(cause)}"
