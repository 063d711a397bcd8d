"""Words and advice for a node that takes no pods because of its state. `catalog/node_problems.py` lists the states."""

from unpend.catalog.node_problems import (
    CORDONED,
    NETWORK_PLUGIN_ADVICE,
    NOT_READY,
    UNREACHABLE,
    UNREACHABLE_TAINT,
    NodeProblem,
    find_node_problem,
    node_problem_of_condition,
)
from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, first_position, positions_in, to_node_set, union
from unpend.diagnosis.causes import SharedCause
from unpend.model.meta import find_condition
from unpend.model.objects.nodes import ZONE_LABEL, Node
from unpend.scheduling import blockers
from unpend.text.english import format_list, format_quote, join_sentences, lower_first
from unpend.text.notes import Note
from unpend.view import ClusterView

# The kubelet's words in the Ready condition.
_NO_NETWORK_SIGNS = ("NetworkPluginNotReady", "NetworkReady=false")


def node_problem_of(blocker: blockers.Blocker) -> NodeProblem | None:
    """None unless the blocker reports the state of the node."""
    match blocker:
        case blockers.Cordoned():
            return CORDONED
        case blockers.NodeNotReady():
            return node_problem_of_condition("Ready")
        case blockers.NodeUnderPressure():
            return node_problem_of_condition(blocker.condition)
        case blockers.UntoleratedTaint() | blockers.TolerationExpires():
            return find_node_problem(blocker.taint.key)
    return None


def describe_node_problem(node: Node, problem: NodeProblem) -> str:
    """Follows the node's name."""
    if _lacks_network(node, problem):
        return f"is {problem.state} because its network plugin (CNI) is not working"
    return f"is {problem.state}"


def lacks_network(node: Node) -> bool:
    """Whether the kubelet says that the node is not ready for want of a network plugin."""
    ready = find_condition(node.status.conditions, "Ready", "False")
    return ready is not None and any(sign in (ready.message or ready.reason) for sign in _NO_NETWORK_SIGNS)


def find_silent_node_names(cluster: Cluster) -> set[str]:
    """The nodes whose kubelet has stopped reporting. The condition decides, since the taint follows it with a delay."""
    names = set()
    for node in cluster.nodes:
        if ready := find_condition(node.status.conditions, "Ready"):
            is_silent = ready.status == "Unknown"
        else:
            is_silent = any(taint.key == UNREACHABLE_TAINT.key for taint in node.spec.taints)
        if is_silent:
            names.add(node.name)
    return names


def advise_on_node_problem(view: ClusterView, node: Node, problem: NodeProblem) -> Note:
    """For a report that has told of the problem already, so it repeats the state only where nothing else leads in."""
    advice = NETWORK_PLUGIN_ADVICE if _lacks_network(node, problem) else problem.advice
    if problem.has_fixed_message:
        opening = f"Node {node.name}: {lower_first(advice)}"
    elif message := _quote_condition(node, problem):
        opening = join_sentences(f'Node {node.name} reports "{message}".', advice)
    else:
        opening = join_sentences(f"Node {node.name} is {problem.state}.", advice)
    text = join_sentences(opening, "For more:")
    return Note(text, view.origin.build_kubectl_command("describe", "node", node.name))


def summarize_node_problem(cluster: Cluster, problem: NodeProblem) -> SharedCause:
    """Names the nodes that have the problem, and says if they are a whole zone or the whole cluster."""
    nodes, affected = cluster.nodes, _find_affected_nodes(cluster, problem)
    count = affected.bit_count()
    if count == 1:
        node = nodes[first_position(affected)]
        return SharedCause(f"Node {node.name} {describe_node_problem(node, problem)}.")
    opening = f"{count} nodes are {problem.state} ({format_list(nodes.names_of(affected, 3), total=count)})"
    if affected == nodes.all:
        return SharedCause(f"{opening}: that is every node.")
    zones = _list_whole_zones(cluster, affected)
    return SharedCause(f"{opening}: that is all of zone {format_list(zones)}." if zones else f"{opening}.")


def find_lost_zones(cluster: Cluster) -> tuple[str, ...]:
    """The zones that are down: all their nodes are unreachable or not ready, and not for want of a network plugin."""
    failed = _find_affected_nodes(cluster, UNREACHABLE) | _find_affected_nodes(cluster, NOT_READY)
    failed &= ~to_node_set(node for node in positions_in(failed) if lacks_network(cluster.nodes[node]))
    return tuple(_list_whole_zones(cluster, failed))


def _list_whole_zones(cluster: Cluster, affected: NodeSet) -> list[str]:
    """The zones whose nodes are all affected. Trouble on a single node, or on every node, is not that of a zone."""
    if affected.bit_count() <= 1 or affected == cluster.nodes.all:
        return []
    return [zone for zone, nodes in cluster.nodes.by_label(ZONE_LABEL).domains.items() if not nodes & ~affected]


def _find_affected_nodes(cluster: Cluster, problem: NodeProblem) -> NodeSet:
    tainted = union(
        nodes
        for taints, nodes in cluster.nodes.by_taints.items()
        if any(find_node_problem(taint.key) == problem for taint in taints)
    )
    return tainted | cluster.nodes.cordoned if problem == CORDONED else tainted


def _quote_condition(node: Node, problem: NodeProblem) -> str:
    """What the node's condition says of the problem. Empty if the condition does not show it."""
    condition = find_condition(node.status.conditions, problem.condition_type)
    healthy_status = "True" if problem.condition_type == "Ready" else "False"
    if condition is None or condition.status == healthy_status:
        return ""
    return format_quote(condition.message or condition.reason)


def _lacks_network(node: Node, problem: NodeProblem) -> bool:
    return problem.condition_type == "Ready" and lacks_network(node)
