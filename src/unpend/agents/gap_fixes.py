"""Searches for one change of an agent's pod with which it gets onto all its nodes together."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from unpend.agents.agent_types import Agent, DaemonSetAgent
from unpend.agents.coverage import Coverage
from unpend.agents.descriptions import describe_blocked_nodes, format_node_names
from unpend.cluster.node_sets import NodeSet, first_position, positions_in, union
from unpend.diagnosis.blocked_nodes import BlockedNodes, group_by_failures
from unpend.fixes.descriptions import describe_replaced_pods, describe_spare_amount, join_titles
from unpend.fixes.moves import requests, tolerations
from unpend.fixes.moves.move import Move
from unpend.fixes.moves.request_sizes import is_enough_to_request
from unpend.fixes.plans import collect_patch, plan_changes
from unpend.fixes.proposal import Proposal
from unpend.fixes.propose import FixOptions
from unpend.fixes.search import get_highest_risk
from unpend.model.fixes import Change, Risk, compute_fix_id
from unpend.model.objects.nodes import OS_LABEL, Taint
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import DaemonSet
from unpend.model.patches import (
    FieldPath,
    PatchError,
    PatchOperation,
    apply_patch,
    make_set_operation,
    to_json_pointer,
    value_at,
)
from unpend.model.requests import compute_requests
from unpend.scheduling.blockers import InsufficientResource, ReportedBlocker, TolerationExpires, UntoleratedTaint
from unpend.simulation.admission import quotas
from unpend.simulation.admission.errors import AdmissionError, PodSecurityError
from unpend.simulation.controllers import daemon_sets
from unpend.simulation.controllers.fix_target import RawObject
from unpend.text.english import format_count, lower_first, upper_first
from unpend.text.notes import Command, Note

# A move may uncover a need for another, as a toleration that opens Windows nodes does.
_MAX_ROUNDS = 4


class GapFix(NamedTuple):
    """The outcome of the search: the moves that came closest, and the pod template that they give."""

    moves: tuple[Move, ...]
    template: RawObject
    # A sentence on what still stands in the way; empty if nothing does.
    remaining_problem: str
    # The nodes that it does not get onto.
    missed: NodeSet = 0
    # Whether the problem is that the API server would refuse the pods.
    is_refused: bool = False

    @property
    def title(self) -> str:
        return join_titles(self.moves)


def propose_gap_fixes(coverage: Coverage) -> FixOptions:
    """Proposes the fix for a DaemonSet or a pod with nodeName, whose template the user can change."""
    agent, target = coverage.agent, coverage.agent.fix_target
    gap_fix = search_gap_fix(coverage, agent)
    plan = None
    if gap_fix.moves and not gap_fix.remaining_problem:
        plan = plan_changes(target, gap_fix.moves, any_nodes=True)
    if plan is None:
        return FixOptions([], explain_failed_search(coverage, gap_fix))
    pod = agent.build_pod(gap_fix.template)
    proposal = Proposal(
        id=compute_fix_id(plan.changes),
        title=upper_first(gap_fix.title),
        risk=get_highest_risk(gap_fix.moves),
        checked=describe_gap_fix_check(coverage, pod),
        changes=plan.changes,
        side_effects=plan.side_effects,
        subject=target.subject,
        unscheduled_pods=target.unscheduled_pods,
        passes_simulation=partial(_closes_gaps, coverage),
    )
    return FixOptions([proposal.with_side_effects(*_list_rollout_effects(coverage, pod))], [])


def _closes_gaps(coverage: Coverage, changes: Sequence[Change]) -> bool:
    target = coverage.agent.fix_target
    try:
        document = apply_patch(target.document, collect_patch(changes, target.subject))
        template = value_at(document, target.template_path)
        _check_pod_security(coverage.agent, template)
        return not describe_remaining_problem(coverage, coverage.agent.build_pod(template))
    except (AdmissionError, PatchError):
        return False


def _list_rollout_effects(coverage: Coverage, pod: Pod) -> Iterator[str]:
    if ignored := _find_opened_nodes(coverage, pod) & coverage.ignored:
        yield f"It also gets a pod on {format_node_names(coverage.cluster, ignored)}, which you ignore."
    subject = coverage.agent.fix_target.subject
    if coverage.nodes_with_pod and not isinstance(subject, Pod) and subject.spec.update_strategy.type != "OnDelete":
        yield describe_replaced_pods(coverage.nodes_with_pod.bit_count())


def search_gap_fix(coverage: Coverage, agent: Agent) -> GapFix:
    """Adds a move for each blocker until none is left. `agent` may be a later version of the coverage's."""
    moves: tuple[Move, ...] = ()
    for _ in range(_MAX_ROUNDS):
        template = _apply_moves(agent.fix_target.template, moves)
        try:
            _check_pod_security(agent, template)
            pod = agent.build_pod(template)
        except AdmissionError as error:
            gap_fix = GapFix(moves, template, _describe_refusal(error), is_refused=True)
            cures = _suggest_admission_moves(agent, error)
            if not cures:
                break
            moves += cures
            continue
        missed = union(group.nodes for group in _group_missed_nodes(coverage, pod))
        gap_fix = GapFix(moves, template, describe_remaining_problem(coverage, pod), missed)
        if not gap_fix.remaining_problem:
            break
        further_moves = list(_suggest_moves(coverage, agent, pod))
        if not further_moves:
            break
        by_key = {move.key: move for move in (*moves, *further_moves)}
        moves = tuple(sorted(by_key.values(), key=lambda move: move.cost))
    return gap_fix


def _suggest_admission_moves(agent: Agent, error: AdmissionError) -> tuple[Move, ...]:
    if not isinstance(error, PodSecurityError):
        return ()
    from unpend.fixes.moves.pod_security import suggest_security_settings

    return tuple(suggest_security_settings(agent.fix_target, error))


def _apply_moves(template: RawObject, moves: Sequence[Move]) -> RawObject:
    for move in moves:
        if move.build_patch:
            template = apply_patch(template, move.build_patch(template, ("spec",)))
    return template


def describe_remaining_problem(coverage: Coverage, pod: Pod) -> str:
    """Empty if the pod gets onto every node that can be fixed, and every one that is covered now."""
    cluster = coverage.cluster
    if groups := _group_missed_nodes(coverage, pod):
        return f"{describe_blocked_nodes(cluster, groups[0])}."
    if incompatible := _find_opened_nodes(coverage, pod) & coverage.incompatible:
        return f"It would also get a pod on {format_node_names(cluster, incompatible)}, where it cannot run."
    current_pods = map(coverage.pod_by_node.get, positions_in(coverage.fixable))
    added_count = sum(current is None or current.is_finished for current in current_pods)
    try:
        if added_count:
            quotas.check_quotas(cluster, pod, [pod] * (added_count - 1))
    except AdmissionError as error:
        return _describe_refusal(error)
    return ""


def _describe_refusal(error: AdmissionError) -> str:
    return f"The API server would refuse its pods: {error}."


def _find_opened_nodes(coverage: Coverage, pod: Pod) -> NodeSet:
    """The nodes on which the DaemonSet controller would start to put a pod, if its pods were like this one."""
    if not isinstance(coverage.agent, DaemonSetAgent):
        return 0
    nodes = coverage.cluster.nodes
    before = daemon_sets.find_daemon_nodes(coverage.new_pod, nodes) if coverage.new_pod else 0
    return daemon_sets.find_daemon_nodes(pod, nodes) & ~before


def _group_missed_nodes(coverage: Coverage, pod: Pod) -> list[BlockedNodes]:
    """The healthy nodes that the agent is meant for, and that this pod would not get onto."""
    needed = coverage.fixable | (coverage.covered & ~coverage.unhealthy)
    subject = coverage.agent.fix_target.subject
    # With maxSurge, a DaemonSet's new pod has to fit beside its old one.
    has_surge = isinstance(subject, DaemonSet) and daemon_sets.has_max_surge(subject)
    failures = coverage.find_failures(pod, preempting=coverage.covered, cluster=coverage.cluster if has_surge else None)
    # No move removes a reported failure, other than a quota's or Pod Security's, which are checked anew.
    rechecked = ("quota", "admission") if _is_refused_by_pod_security(coverage.agent) else ("quota",)
    failures += [
        failure
        for failure in coverage.failures
        if isinstance(failure.blocker, ReportedBlocker) and failure.blocker.code not in rechecked
    ]
    missed = needed & union(failure.nodes for failure in failures)
    return group_by_failures(coverage.cluster, missed, failures, missed)


def _is_refused_by_pod_security(agent: Agent) -> bool:
    try:
        _check_pod_security(agent, agent.fix_target.template)
    except PodSecurityError:
        return True
    return False


def _check_pod_security(agent: Agent, template: RawObject) -> None:
    """Only a DaemonSet's template is known whole."""
    if isinstance(agent, DaemonSetAgent):
        agent.fix_target.check_pod_security(agent.cluster, template)


def _suggest_moves(coverage: Coverage, agent: Agent, pod: Pod) -> Iterator[Move]:
    groups = _group_missed_nodes(coverage, pod)
    blockers = {blocker.key: blocker for group in groups for blocker in group.blockers}
    for key, blocker in blockers.items():
        nodes = union(group.nodes for group in groups if any(other.key == key for other in group.blockers))
        if isinstance(blocker, (UntoleratedTaint, TolerationExpires)):
            yield _suggest_toleration(blocker, nodes.bit_count())
        elif isinstance(blocker, InsufficientResource) and (free := blocker.free_resources):
            least_free = min(free.amount_on(blocker.resource, node) for node in positions_in(nodes))
            yield from requests.suggest_lower_request(agent.fix_target, pod, blocker.resource, least_free)
    if _needs_linux_selector(coverage, pod):
        yield Move(("select", OS_LABEL), "keep it to Linux nodes", "low", cost=2, build_patch=_build_linux_patch)


def _suggest_toleration(blocker: UntoleratedTaint | TolerationExpires, node_count: int) -> Move:
    taint = blocker.taint
    risk, warning = assess_toleration_risk(taint, node_count)
    title = f"tolerate the taint {taint}"
    build_patch = partial(tolerations.build_toleration_patch, taint)
    if isinstance(blocker, TolerationExpires):
        title += " with no time limit"
        build_patch = partial(_build_first_toleration_patch, taint)
    return Move(
        ("tolerate", taint), title, risk, cost=1, side_effects=(warning,), build_patch=build_patch, adds_toleration=True
    )


def _build_first_toleration_patch(taint: Taint, document: RawObject, spec_path: FieldPath) -> list[PatchOperation]:
    """Inserts the toleration at the front: of those that match a taint, the first one sets the time."""
    patch = tolerations.build_toleration_patch(taint, document, spec_path)
    path = (*spec_path, "tolerations")
    if not value_at(document, path):
        return patch
    return [operation | {"path": to_json_pointer((*path, 0))} for operation in patch]


def assess_toleration_risk(taint: Taint, node_count: int) -> tuple[Risk, str]:
    """The risk of tolerating a taint that so many nodes have, and a warning."""
    if taint.key in tolerations.SYSTEM_NODE_TAINT_KEYS:
        return (
            "high",
            f"Warning: the taint {taint} protects {format_count(node_count, 'control plane or system node')}.",
        )
    nodes = format_count(node_count, "node")
    return "medium", f"Warning: the taint {taint} protects {nodes}. Ask whoever set it whether this may run there."


def _needs_linux_selector(coverage: Coverage, pod: Pod) -> bool:
    """Whether the pod would get onto nodes with another OS, and is meant only for Linux."""
    linux = coverage.cluster.nodes.by_label(OS_LABEL).domains.get("linux", 0)
    if OS_LABEL in pod.spec.node_selector or coverage.target_nodes & ~linux:
        return False
    return bool(_find_opened_nodes(coverage, pod) & coverage.incompatible & ~linux)


def _build_linux_patch(document: RawObject, spec_path: FieldPath) -> list[PatchOperation]:
    return [make_set_operation(document, (*spec_path, "nodeSelector", OS_LABEL), "linux")]


def describe_gap_fix_check(coverage: Coverage, pod: Pod) -> str:
    """Says how many of the agent's nodes the pod fits, and how much is left free on the tightest."""
    cluster = coverage.cluster
    failing = union(failure.nodes for failure in coverage.find_failures(pod, preempting=coverage.covered))
    missed = coverage.target_nodes & failing & ~coverage.covered
    total = coverage.target_nodes.bit_count()
    if total == 1:
        text = f"the pod then fits {format_node_names(cluster, coverage.target_nodes)}"
    elif missed:
        text = f"the pod then fits {total - missed.bit_count()} of {total} nodes"
    else:
        text = f"the pod then fits all {total} nodes"
    if tightest := _describe_tightest_resource(coverage, pod, coverage.blocked & ~missed):
        text += f"; {tightest}"
    if missed:
        text += f"; it still misses {format_node_names(cluster, missed)}"
    return text


def _describe_tightest_resource(coverage: Coverage, pod: Pod, nodes: NodeSet) -> str | None:
    free = coverage.cluster_without_agent.assigned_pods.free_resources
    margins = []
    for resource, requested in compute_requests(pod).items():
        if resource == "pods":
            continue
        for node in positions_in(nodes):
            spare = free.amount_on(resource, node) - requested
            margins.append((spare / requested, resource, node, spare))
    if not margins:
        return None
    _, resource, node, spare = min(margins)
    return describe_spare_amount(resource, spare, coverage.cluster.nodes[node].name)


def find_request_limits(coverage: Coverage) -> dict[str, int]:
    """For each resource, the most that the pod may request and fit every node that lacks only resources."""
    limits: dict[str, int] = {}
    for group in coverage.gap_groups:
        shortfalls = [blocker for blocker in group.blockers if isinstance(blocker, InsufficientResource)]
        if len(shortfalls) < len(group.blockers):
            continue
        for shortfall in shortfalls:
            resource, free = shortfall.resource, shortfall.free_resources
            if not free:
                continue
            for node in positions_in(group.nodes):
                amount = free.amount_on(resource, node)
                if is_enough_to_request(resource, amount):
                    limits[resource] = min(amount, limits.get(resource, amount))
    return limits


def _shows_refusal(coverage: Coverage) -> bool:
    return any(blocker.code == "admission" for group in coverage.gap_groups for blocker in group.blockers)


def explain_failed_search(coverage: Coverage, gap_fix: GapFix) -> list[Note]:
    if not gap_fix.remaining_problem:
        return []
    if not gap_fix.moves and gap_fix.is_refused:
        return [] if _shows_refusal(coverage) else [Note(gap_fix.remaining_problem)]
    if not gap_fix.moves:
        # Nobody expects a toleration to fix an image or a refusal.
        if all(isinstance(blocker, ReportedBlocker) for group in coverage.gap_groups for blocker in group.blockers):
            return []
        return [Note("No change of its tolerations or requests gets it onto all its nodes.")]
    closest = f"The closest is to {gap_fix.title}, but then {lower_first(gap_fix.remaining_problem)}"
    advice = [Note(f"No fix works on all its nodes. {closest}")]
    missed = gap_fix.missed
    if missed.bit_count() == 1 and missed & coverage.fixable and coverage.fixable & ~missed:
        node_name = coverage.cluster.nodes[first_position(missed)].name
        flag = Command(("--ignore", f"{coverage.agent.name}@{node_name}"))
        advice.append(Note("To look for a fix for the other nodes, leave that one out:", flag))
    return advice
