"""Sentences about an agent's gaps, and advice on them."""

from collections.abc import Iterator
from itertools import islice

from unpend.agents.agent_types import DaemonSetAgent, OperatorAgent, intended_node_of
from unpend.agents.coverage import Coverage
from unpend.catalog.node_labels import POOL_LABELS
from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, first_position, union
from unpend.diagnosis import node_health, typos
from unpend.diagnosis.blocked_nodes import BlockedNodes
from unpend.diagnosis.blocker_phrases import describe_blocker, join_phrases
from unpend.model.kinds import kind_of_owner
from unpend.model.objects.nodes import CONTROL_PLANE_KEYS, OS_LABEL
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import DaemonSet
from unpend.model.selectors import parse_int64, requirements_from_labels
from unpend.scheduling.blockers import ReportedBlocker, UntoleratedTaint
from unpend.text.english import format_count, format_list, join_sentences, upper_first
from unpend.text.notes import Command, Note
from unpend.view import ClusterView

_MAX_IGNORE_FLAGS = 3


def format_node_names(cluster: Cluster, nodes: NodeSet, most: int = 3) -> str:
    return format_list(cluster.nodes.names_of(nodes, most), most, total=nodes.bit_count())


def summarize_coverage(coverage: Coverage) -> str:
    """How many nodes the agent misses and why, for a place where its name has just been given."""
    return join_sentences(describe_coverage(coverage, "It"), describe_main_cause(coverage))


def describe_coverage(coverage: Coverage, who: str = "") -> str:
    """Says how many nodes the agent covers or misses. `who` is the subject of the sentence, by default its name."""
    who = who or _name_agent(coverage)
    total = coverage.target_nodes.bit_count()
    if coverage.blocked:
        names = format_node_names(coverage.cluster, coverage.blocked, 5)
        return f"{who} misses {coverage.blocked.bit_count()} of {format_count(total, 'node')}: {names}."
    if coverage.unknown:
        return f"{who} may miss {coverage.unknown.bit_count()} of {format_count(total, 'node')}."
    if not total:
        return f"{who} is for none of these nodes."
    nodes = {1: "its one node", 2: "both of its nodes"}.get(total, f"all {total} of its nodes")
    return f"{who} covers {nodes}."


def _name_agent(coverage: Coverage) -> str:
    agent = coverage.agent
    if isinstance(agent, OperatorAgent):
        return f"The {agent.agent_spec.name} of {agent.operator}"
    return f"{agent.kind} {agent.name}"


def describe_main_cause(coverage: Coverage) -> str:
    """Says what is in the way on the largest group of gaps. Empty if there are none."""
    groups = coverage.gap_groups
    if not groups:
        return ""
    largest = max(groups, key=lambda group: group.nodes.bit_count())
    return f"{describe_blocked_nodes(coverage.cluster, largest, alone=len(groups) == 1)}."


def describe_blocked_nodes(cluster: Cluster, group: BlockedNodes, *, alone: bool = False) -> str:
    """Says what is in the way on a group's closest node or, if it is the only group, perhaps on each of its nodes."""
    phrases = [describe_blocker(blocker, cluster, group.closest_node) for blocker in group.blockers]
    if alone and group.nodes.bit_count() > 1:
        if all(isinstance(blocker, ReportedBlocker) for blocker in group.blockers):
            return upper_first("; ".join(phrase.detail for phrase in phrases))
        if all(phrase.holds_for_all_nodes for phrase in phrases):
            return f"Each {join_phrases(phrases)}"
    return f"Node {cluster.nodes[group.closest_node].name} {join_phrases(phrases)}"


def advise_on_gaps(coverage: Coverage) -> Iterator[Note]:
    """Yields the advice that does not come from a search for fixes."""
    yield from _advise_on_node_problems(coverage)
    if isinstance(coverage.agent, OperatorAgent):
        yield from _advise_on_settings(coverage, coverage.agent)
    else:
        yield from _point_out_selector_typos(coverage)
    yield from _warn_of_newer_taints(coverage)
    yield from _suggest_ignore_flags(coverage)


def _advise_on_node_problems(coverage: Coverage) -> Iterator[Note]:
    # In reverse, so that each problem keeps the node of the first group that has it.
    node_by_problem = {
        node_health.node_problem_of(blocker): group.closest_node
        for group in reversed(coverage.gap_groups)
        for blocker in group.blockers
    }
    for problem, node in node_by_problem.items():
        if problem:
            yield node_health.advise_on_node_problem(coverage.view, coverage.cluster.nodes[node], problem)


def _advise_on_settings(coverage: Coverage, agent: OperatorAgent) -> Iterator[Note]:
    if unread := agent.configuration.unread_config_maps:
        substitute = "its pods' own" if agent.pods else "the defaults"
        yield Note(f"Its settings were not read (ConfigMap {format_list(unread)}), so {substitute} were taken.")
    if invalid := agent.configuration.invalid_setting_locations:
        yield Note(f"Check {format_list(invalid)}: what is not valid there was passed over, and may stop the operator.")
    if not agent.operator.version:
        yield Note(f"The version of {agent.operator} is not known, so the newest was taken.")
    if not coverage.target_nodes and not coverage.ignored:
        yield Note(f"Every node is left out: {format_list(coverage.excluded_by_reason)}.")


def _point_out_selector_typos(coverage: Coverage) -> Iterator[Note]:
    """A mistyped selector leaves out every node, and that looks like purpose."""
    if coverage.target_nodes:
        return
    nodes = coverage.cluster.nodes
    for written in requirements_from_labels(coverage.agent.build_unadmitted_pod().spec.node_selector):
        if nodes.match_requirement(written) or written.key == OS_LABEL:
            continue
        intended = typos.guess_intended_requirement(nodes, written)
        if intended and (matching := nodes.match_requirement(intended)):
            names = format_node_names(coverage.cluster, matching)
            yield Note(f"Its nodeSelector {written} matches no node. Was {intended} meant, as on {names}?")


def _warn_of_newer_taints(coverage: Coverage) -> Iterator[Note]:
    if not isinstance(coverage.agent, DaemonSetAgent) or not coverage.new_pod:
        return
    groups = coverage.cluster.nodes.group_by_untolerated_taints(coverage.new_pod.spec.tolerations)
    tainted = union(nodes for nodes, _ in groups)
    if at_risk := tainted & coverage.covered & ~coverage.unhealthy:
        names = format_node_names(coverage.cluster, at_risk)
        yield Note(f"Its pod on {names} is older than a taint there, and would not be made again.")


def _suggest_ignore_flags(coverage: Coverage) -> Iterator[Note]:
    """A taint is often there to keep such pods away."""
    tainted = union(
        group.nodes
        for group in coverage.gap_groups
        if any(isinstance(blocker, UntoleratedTaint) for blocker in group.blockers)
    )
    gaps = tainted & coverage.fixable
    if not gaps:
        return
    words: list[str] = []
    for selector in islice(_list_selectors_for(coverage, gaps), _MAX_IGNORE_FLAGS):
        words += ["--ignore", f"{coverage.agent.name}@{selector}"]
    yield Note("If it is not wanted there, accept the gap:", Command(tuple(words)))


def _list_selectors_for(coverage: Coverage, gaps: NodeSet) -> Iterator[str]:
    while gaps:
        selector, selected = _choose_selector(coverage, first_position(gaps))
        yield selector
        gaps &= ~selected


def _choose_selector(coverage: Coverage, position: int) -> tuple[str, NodeSet]:
    """Selects a node's role or pool if that takes in no covered node, and else the node alone."""
    nodes = coverage.cluster.nodes
    labels = nodes[position].metadata.labels
    for key in (*CONTROL_PLANE_KEYS, *POOL_LABELS):
        if key not in labels:
            continue
        if key in CONTROL_PLANE_KEYS:
            selector, selected = key, nodes.by_label(key).nodes_with_domain
        else:
            selector, selected = f"{key}={labels[key]}", nodes.by_label(key).domains[labels[key]]
        if not selected & coverage.covered:
            return selector, selected
    return nodes[position].name, 1 << position


def advise_on_waiting_jobs(view: ClusterView, agent: OperatorAgent) -> Iterator[Note]:
    """Says if the agent's waiting Jobs keep its operator from starting others, or wait for a node that is gone."""
    waiting = [pod for pod in agent.pods if not pod.spec.node_name and pod.is_active]
    yield from _advise_on_taken_slots(agent, len(waiting))
    if agent.agent_spec.placement == "hostname" and not view.cluster.why_nodes_unknown:
        for pod in waiting:
            yield from _advise_on_missing_node(view, pod)


def _advise_on_taken_slots(agent: OperatorAgent, waiting_count: int) -> Iterator[Note]:
    setting = agent.agent_spec.find_setting("slots")
    slots = parse_int64(str(agent.setting_value(setting)))
    if not setting or not slots or waiting_count < slots:
        return
    slot_name = f"{agent.agent_spec.name} slot"
    if slots == waiting_count == 1:
        opening = f"This Job holds the only {slot_name}"
    else:
        opening = f"Waiting Jobs hold all {format_count(slots, slot_name)}"
    yield Note(f"{opening} ({setting.value} is {slots}). {setting.note}".strip())


def _advise_on_missing_node(view: ClusterView, pod: Pod) -> Iterator[Note]:
    node_name, owner = intended_node_of(pod), pod.controller
    if not owner or not kind_of_owner(owner) or node_name in view.cluster.nodes.position:
        return
    delete = view.origin.build_kubectl_command("delete", f"{owner.kind.lower()}/{owner.name}", namespace=pod.namespace)
    text = f"Node {node_name} is gone, so no setting helps and nothing is left to do there. To end the wait:"
    yield Note(text, delete)


def explain_unread_daemon_sets(cluster: Cluster, namespace: str | None) -> str | None:
    """A clause on why there are no DaemonSets, if pods show that there must be some."""
    if cluster.all(DaemonSet):
        return None
    for pod in cluster.pods:
        if pod.controller and pod.controller.kind == "DaemonSet" and namespace in (None, pod.namespace):
            return cluster.why_unread_or_omitted(DaemonSet)
    return None
