"""Changes of an agent's pod with which it gets onto all its nodes together."""

import shlex
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from unpend.agents import descriptions
from unpend.agents.agent_types import Agent, DaemonSetAgent
from unpend.agents.coverage import IGNORED_REASON, Coverage
from unpend.cluster.node_sets import NodeSet, positions_in, union
from unpend.diagnosis.blocked_nodes import BlockedNodes, group_by_failures
from unpend.fixes.moves import node_selection, requests
from unpend.fixes.moves.move import Move
from unpend.fixes.plans import plan_changes
from unpend.fixes.proposal import Proposal
from unpend.fixes.propose import FixOptions
from unpend.fixes.search import get_highest_risk
from unpend.model.fixes import Change, Fix, Risk, compute_fix_id, reference_to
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
from unpend.model.requests import compute_requests as needs_of
from unpend.scheduling import blockers as b
from unpend.simulation.admission import quotas
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.controllers import daemon_sets
from unpend.simulation.fix_target import RawObject
from unpend.text.english import format_amount, format_count, format_list, format_resource, lower_first, upper_first
from unpend.text.notes import Note

_MOST_ROUNDS = 4


class GapFix(NamedTuple):
    moves: tuple[Move, ...]
    template: RawObject
    # A sentence on what still stands in the way; empty if nothing does.
    remaining_problem: str
    # The nodes that it does not get onto.
    missed: NodeSet = 0

    @property
    def title(self) -> str:
        return format_list((move.title for move in self.moves), 9)


def search_gap_fix(coverage: Coverage, agent: Agent) -> GapFix:
    """`agent` may be a later release of the one whose coverage this is."""
    moves: dict[object, Move] = {}
    for _ in range(_MOST_ROUNDS):
        template = agent.fix_target.template
        for move in moves.values():
            template = apply_patch(template, move.build_patch(template, ("spec",)) if move.build_patch else ())
        try:
            pod = agent.build_pod(template)
        except AdmissionError as error:
            return GapFix(tuple(moves.values()), template, f"The API server would refuse its pods: {error}.")
        remedy = GapFix(tuple(moves.values()), template, describe_remaining_problem(coverage, pod))
        remedy = remedy._replace(missed=union(group.nodes for group in _left(coverage, pod)))
        more = {move.key: move for move in _moves(coverage, agent, pod)} if remedy.remaining_problem else {}
        if not more:
            break
        moves = dict(sorted((moves | more).items(), key=lambda pair: pair[1].cost))
    return remedy


def describe_remaining_problem(coverage: Coverage, pod: Pod) -> str:
    """Empty if the pod gets onto every node that can be mended, and every one that is covered now."""
    cluster = coverage.cluster
    if groups := _left(coverage, pod):
        return f"{descriptions.describe_blocked_nodes(cluster, groups[0])}."
    if strays := _strays(coverage, pod):
        return f"It would also get a pod on {descriptions.format_node_names(cluster, strays)}, where it cannot run."
    added = sum(
        node not in coverage.pod_by_node or coverage.pod_by_node[node].is_finished
        for node in positions_in(coverage.fixable)
    )
    try:
        if added:
            quotas.check_quotas(cluster, pod, [pod] * (added - 1))
    except AdmissionError as error:
        return f"The API server would refuse its pods: {error}."
    return ""


def _opened(coverage: Coverage, pod: Pod, *reasons: str) -> NodeSet:
    """The nodes, left out for these reasons, on which the DaemonSet controller would start to put a pod."""
    if not isinstance(coverage.agent, DaemonSetAgent):
        return 0
    nodes = coverage.cluster.nodes
    before = daemon_sets.find_daemon_nodes(coverage.new_pod, nodes) if coverage.new_pod else 0
    left_out = union(omitted for reason, omitted in coverage.excluded_by_reason.items() if reason.startswith(reasons))
    return left_out & daemon_sets.find_daemon_nodes(pod, nodes) & ~before


def _strays(coverage: Coverage, pod: Pod) -> NodeSet:
    return _opened(coverage, pod, "another OS", "a virtual")


def _left(coverage: Coverage, pod: Pod) -> list[BlockedNodes]:
    needed = coverage.fixable | coverage.covered & ~coverage.unhealthy
    # With maxSurge, a DaemonSet's new pod has to fit beside its old one.
    subject = coverage.agent.fix_target.subject
    beside = coverage.cluster if isinstance(subject, DaemonSet) and daemon_sets.has_max_surge(subject) else None
    failures = coverage.find_failures(pod, preempting=coverage.covered, cluster=beside)
    failures += [
        one for one in coverage.failures if isinstance(one.blocker, b.ReportedBlocker) and one.blocker.code != "quota"
    ]
    failing = needed & union(one.nodes for one in failures)
    return group_by_failures(coverage.cluster, failing, failures, failing)


def _moves(coverage: Coverage, agent: Agent, pod: Pod) -> Iterator[Move]:
    groups = _left(coverage, pod)
    for blocker in {one.key: one for group in groups for one in group.blockers}.values():
        nodes = union(group.nodes for group in groups if blocker.key in (one.key for one in group.blockers))
        if isinstance(blocker, (b.UntoleratedTaint, b.TolerationExpires)):
            risk, effect = assess_toleration_risk(blocker.taint, nodes.bit_count())
            title, edit = (
                f"tolerate the taint {blocker.taint}",
                partial(node_selection.build_toleration_patch, blocker.taint),
            )
            if isinstance(blocker, b.TolerationExpires):
                title, edit = f"{title} with no time limit", partial(_tolerate_first, blocker.taint)
            yield Move(("tolerate", blocker.taint), title, risk, 1, (effect,), edit)
        elif isinstance(blocker, b.InsufficientResource) and (room := blocker.free_resources):
            least = min(room.amount_on(blocker.resource, node) for node in positions_in(nodes))
            yield from requests.suggest_lower_request(agent.fix_target, pod, blocker.resource, least)
    linux = coverage.cluster.nodes.by_label(OS_LABEL).domains.get("linux", 0)
    if (
        _strays(coverage, pod) & ~linux
        and not coverage.target_nodes & ~linux
        and OS_LABEL not in pod.spec.node_selector
    ):
        yield Move(("select", OS_LABEL), "keep it to Linux nodes", "low", 2, (), _select_linux)


def _tolerate_first(taint: Taint, document: RawObject, spec: FieldPath) -> list[PatchOperation]:
    """Of the tolerations that match a taint, the first one sets the time."""
    at = (*spec, "tolerations")
    own = node_selection.build_toleration_patch(taint, document, spec)
    return [one | {"path": to_json_pointer((*at, 0))} for one in own] if value_at(document, at) else own


def _select_linux(document: RawObject, spec: FieldPath) -> list[PatchOperation]:
    return [make_set_operation(document, (*spec, "nodeSelector", OS_LABEL), "linux")]


def assess_toleration_risk(taint: Taint, nodes: int) -> tuple[Risk, str]:
    if taint.key in node_selection.SYSTEM_NODE_TAINT_KEYS:
        return "high", f"Warning: the taint {taint} protects {format_count(nodes, 'control plane or system node')}."
    return (
        "medium",
        f"Warning: the taint {taint} protects {format_count(nodes, 'node')}. Ask whoever set it whether this may run there.",
    )


def describe_gap_fix_check(coverage: Coverage, pod: Pod) -> str:
    cluster = coverage.cluster
    left = coverage.target_nodes & union(one.nodes for one in coverage.find_failures(pod, preempting=coverage.covered))
    left &= ~coverage.covered
    total = coverage.target_nodes.bit_count()
    words = f"the pod then fits {'all' if not left else f'{total - left.bit_count()} of'} {total} nodes"
    words = (
        f"the pod then fits {descriptions.format_node_names(cluster, coverage.target_nodes)}" if total == 1 else words
    )
    room = coverage.cluster_without_agent.assigned_pods.free_resources
    spares = [
        ((room.amount_on(name, node) - needed) / needed, name, node, room.amount_on(name, node) - needed)
        for name, needed in needs_of(pod).items()
        for node in (positions_in(coverage.blocked & ~left) if name != "pods" else ())
    ]
    if spares:
        _, name, node, spare = min(spares)
        words += (
            f"; {format_amount(name, max(spare, 0))} {format_resource(name)} to spare on {cluster.nodes[node].name}"
        )
    return words + (f"; it still misses {descriptions.format_node_names(cluster, left)}" if left else "")


def find_request_limits(coverage: Coverage) -> dict[str, int]:
    """For each resource, the most that the pod may ask for and fit every node that lacks only room."""
    found: dict[str, int] = {}
    for group in coverage.gap_groups:
        for one in group.blockers if all(isinstance(one, b.InsufficientResource) for one in group.blockers) else ():
            if isinstance(one, b.InsufficientResource) and one.free_resources:
                for free in (one.free_resources.amount_on(one.resource, node) for node in positions_in(group.nodes)):
                    if requests.is_enough_to_request(one.resource, free):
                        found[one.resource] = min(free, found.get(one.resource, free))
    return found


def explain_failed_search(coverage: Coverage, remedy: GapFix) -> list[str]:
    if not remedy.remaining_problem:
        return []
    if remedy.moves:
        closest = f"The closest is to {remedy.title}, but then {lower_first(remedy.remaining_problem)}"
        advice = [f"No fix works on all its nodes. {closest}"]
        if remedy.missed.bit_count() == 1 and remedy.missed & coverage.fixable and coverage.fixable & ~remedy.missed:
            flag = shlex.quote(
                f"{coverage.agent.name}@{descriptions.format_node_names(coverage.cluster, remedy.missed)}"
            )
            advice.append(f"To look for a fix for the other nodes, leave that one out: --ignore {flag}")
        return advice
    # Nobody expects a toleration to mend an image or a refusal.
    if all(isinstance(one, b.ReportedBlocker) for group in coverage.gap_groups for one in group.blockers):
        return []
    return ["No change of its tolerations or requests gets it onto all its nodes."]


def propose_gap_fixes(coverage: Coverage) -> FixOptions:
    """For a DaemonSet or a pod with nodeName, whose template the user can change."""
    agent, unit = coverage.agent, coverage.agent.fix_target
    remedy = search_gap_fix(coverage, agent)
    planned = (
        plan_changes(unit, remedy.moves, any_nodes=True) if remedy.moves and not remedy.remaining_problem else None
    )
    if planned is None:
        return FixOptions([], list(map(Note, explain_failed_search(coverage, remedy))))
    running = coverage.nodes_with_pod.bit_count()
    rolls = running and not isinstance(unit.subject, Pod) and unit.subject.spec.update_strategy.type != "OnDelete"
    ignored = _opened(coverage, agent.build_pod(remedy.template), IGNORED_REASON)
    fix = Fix(
        id=compute_fix_id(planned.changes),
        title=upper_first(remedy.title),
        risk=get_highest_risk(remedy.moves),
        checked=describe_gap_fix_check(coverage, agent.build_pod(remedy.template)),
        side_effects=[
            *planned.side_effects,
            *(
                [f"It also gets a pod on {descriptions.format_node_names(agent.cluster, ignored)}, which you ignore."]
                if ignored
                else []
            ),
            *([f"The rollout replaces its {format_count(running, 'running pod')}."] if rolls else []),
        ],
        changes=planned.changes,
    )

    def works(changes: Sequence[Change]) -> bool:
        try:
            patch = [
                one for change in changes if change.object == reference_to(unit.subject) for one in change.patch or ()
            ]
            return not describe_remaining_problem(
                coverage, agent.build_pod(value_at(apply_patch(unit.document, patch), unit.template_path))
            )
        except (AdmissionError, PatchError):
            return False

    return FixOptions(
        [Proposal(fix=fix, subject=unit.subject, unscheduled_pods=unit.unscheduled_pods, passes_simulation=works)],
        [],
    )
