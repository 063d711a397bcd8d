"""Sentences about an agent's gaps."""

from collections.abc import Iterator
from itertools import islice

from unpend.agents.agent_types import DaemonSetAgent, OperatorAgent, intended_node_of
from unpend.agents.coverage import IGNORED_REASON, Coverage
from unpend.catalog.node_labels import POOL_LABELS
from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, first_position, union
from unpend.diagnosis import node_health, typos
from unpend.diagnosis.blocked_nodes import BlockedNodes
from unpend.diagnosis.blocker_phrases import describe_blocker, join_phrases
from unpend.model.kinds import kind_of_owner
from unpend.model.objects.nodes import CONTROL_PLANE_KEYS, OS_LABEL
from unpend.model.objects.workloads import DaemonSet
from unpend.model.selectors import parse_int64, requirements_from_labels
from unpend.scheduling import blockers as b
from unpend.text.english import format_count, format_list, upper_first
from unpend.text.notes import Command, Note
from unpend.view import ClusterView

_MOST_FLAGS = 3


def format_node_names(cluster: Cluster, nodes: NodeSet, most: int = 3) -> str:
    return format_list(cluster.nodes.names_of(nodes, most), most, total=nodes.bit_count())


def describe_coverage(coverage: Coverage, who: str = "") -> str:
    agent, total = coverage.agent, coverage.target_nodes.bit_count()
    who = who or (
        f"The {agent.agent_spec.name} of {agent.operator}"
        if isinstance(agent, OperatorAgent)
        else f"{agent.kind} {agent.name}"
    )
    if coverage.blocked:
        missed = format_node_names(coverage.cluster, coverage.blocked, 5)
        return f"{who} misses {coverage.blocked.bit_count()} of {format_count(total, 'node')}: {missed}."
    if coverage.unknown:
        return f"{who} may miss {coverage.unknown.bit_count()} of {format_count(total, 'node')}."
    whole = {1: "its one node", 2: "both of its nodes"}.get(total, f"all {total} of its nodes")
    return f"{who} covers {whole}." if total else f"{who} is for none of these nodes."


def describe_main_cause(coverage: Coverage) -> str:
    largest = max(coverage.gap_groups, key=lambda group: group.nodes.bit_count(), default=None)
    return (
        ""
        if largest is None
        else f"{describe_blocked_nodes(coverage.cluster, largest, alone=len(coverage.gap_groups) == 1)}."
    )


def describe_blocked_nodes(cluster: Cluster, group: BlockedNodes, *, alone: bool = False) -> str:
    phrases = [describe_blocker(one, cluster, group.closest_node) for one in group.blockers]
    if alone and group.nodes.bit_count() > 1 and all(isinstance(one, b.ReportedBlocker) for one in group.blockers):
        return upper_first("; ".join(one.detail for one in phrases))
    each = alone and group.nodes.bit_count() > 1 and all(one.holds_for_all_nodes for one in phrases)
    return f"{'Each' if each else f'Node {cluster.nodes[group.closest_node].name}'} {join_phrases(phrases)}"


def summarize_coverage(coverage: Coverage) -> str:
    return f"{describe_coverage(coverage, 'It')} {describe_main_cause(coverage)}".strip()


def advise_on_gaps(coverage: Coverage) -> Iterator[Note]:
    cluster, agent = coverage.cluster, coverage.agent
    ailments = {
        node_health.node_problem_of(one): group.closest_node
        for group in reversed(coverage.gap_groups)
        for one in group.blockers
    }
    yield from (
        node_health.advise_on_node_problem(coverage.view, cluster.nodes[node], one)
        for one, node in ailments.items()
        if one
    )
    yield from map(
        Note, _about_settings(coverage, agent) if isinstance(agent, OperatorAgent) else _near_misses(coverage)
    )
    if isinstance(agent, DaemonSetAgent) and coverage.new_pod:
        repelling = union(
            nodes for nodes, _ in cluster.nodes.group_by_untolerated_taints(coverage.new_pod.spec.tolerations)
        )
        if stale := repelling & coverage.covered & ~coverage.unhealthy:
            names = format_node_names(cluster, stale)
            yield Note(f"Its pod on {names} is older than a taint there, and would not be made again.")
    tainted = union(
        one.nodes for one in coverage.gap_groups if any(isinstance(each, b.UntoleratedTaint) for each in one.blockers)
    )
    if tainted := tainted & coverage.fixable:
        chosen = islice(_selectors(cluster, tainted, coverage.covered), _MOST_FLAGS)
        flags = Command(tuple(word for one in chosen for word in ("--ignore", f"{agent.name}@{one}")))
        yield Note("If it is not wanted there, accept the gap:", flags)


def _about_settings(coverage: Coverage, agent: OperatorAgent) -> Iterator[str]:
    basis = "its pods' own" if agent.pods else "the defaults"
    if unseen := agent.configuration.unread_config_maps:
        yield f"Its settings were not read (ConfigMap {format_list(unseen)}), so {basis} were taken."
    if garbled := agent.configuration.invalid_setting_locations:
        yield f"Check {format_list(garbled)}: what is not valid there was passed over, and may stop the operator."
    if not agent.operator.version:
        yield f"The version of {agent.operator} is not known, so the newest was taken."
    if not coverage.target_nodes and IGNORED_REASON not in coverage.excluded_by_reason:
        yield f"Every node is left out: {format_list(coverage.excluded_by_reason)}."


def _near_misses(coverage: Coverage) -> Iterator[str]:
    """A mistyped selector leaves out every node, and that looks like purpose."""
    nodes = coverage.cluster.nodes
    for wanted in (
        ()
        if coverage.target_nodes
        else requirements_from_labels(coverage.agent.build_unadmitted_pod().spec.node_selector)
    ):
        meant = (
            None
            if nodes.match_requirement(wanted) or wanted.key == OS_LABEL
            else typos.guess_intended_requirement(nodes, wanted)
        )
        if meant and (having := nodes.match_requirement(meant)):
            where = format_node_names(coverage.cluster, having)
            yield f"Its nodeSelector {wanted} matches no node. Was {meant} meant, as on {where}?"


def _selectors(cluster: Cluster, gaps: NodeSet, covered: NodeSet) -> Iterator[str]:
    while gaps:
        selector, meant = _selector(cluster, gaps, covered)
        yield selector
        gaps &= ~meant


def _selector(cluster: Cluster, gaps: NodeSet, covered: NodeSet) -> tuple[str, NodeSet]:
    """One for the first gap and its like, which takes in no node that is covered."""
    node = cluster.nodes[first_position(gaps)]
    for key in (*CONTROL_PLANE_KEYS, *POOL_LABELS):
        value, labelled = node.metadata.labels.get(key), cluster.nodes.by_label(key)
        if value is not None:
            by_role = key in CONTROL_PLANE_KEYS
            if not (meant := labelled.nodes_with_domain if by_role else labelled.domains[value]) & covered:
                return key if by_role else f"{key}={value}", meant
    return node.name, 1 << first_position(gaps)


def advise_on_waiting_jobs(view: ClusterView, agent: OperatorAgent) -> Iterator[Note]:
    cluster, knob = view.cluster, agent.agent_spec.find_setting("slots")
    waiting = [pod for pod in agent.pods if not pod.spec.node_name and not pod.is_finished and not pod.is_terminating]
    slots = parse_int64(str(agent.setting_value(knob)))
    if knob and slots and len(waiting) >= slots:
        held = (
            f"This Job holds the only {agent.agent_spec.name} slot"
            if slots == len(waiting) == 1
            else f"Waiting Jobs hold all {format_count(slots, agent.agent_spec.name + ' slot')}"
        )
        yield Note(f"{held} ({knob.value} is {slots}). {knob.note}".strip())
    for pod in waiting:
        node, owner = intended_node_of(pod), pod.controller
        if (
            owner
            and kind_of_owner(owner)
            and agent.agent_spec.placement == "hostname"
            and node not in cluster.nodes.position
            and not cluster.why_nodes_unknown
        ):
            delete = view.origin.build_kubectl_command(
                "delete", f"{owner.kind.lower()}/{owner.name}", namespace=pod.namespace
            )
            yield Note(
                f"Node {node} is gone, so no setting helps and nothing is left to do there. To end the wait:", delete
            )


def explain_unread_daemon_sets(cluster: Cluster, namespace: str | None) -> str | None:
    for pod in cluster.pods:
        owner = pod.controller
        ours = owner and owner.kind == "DaemonSet" and namespace in (None, pod.namespace) and not cluster.all(DaemonSet)
        if ours and (why := cluster.why_unread_or_omitted(DaemonSet)):
            return why
    return None
