"""The first sentence for a pod that fits no node. It leads with the nodes that the pod was meant for."""

from collections import Counter
from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, union
from unpend.diagnosis import typos
from unpend.diagnosis.blocked_nodes import (
    SELECTOR_BLOCKERS,
    VOLUME_TOPOLOGY_BLOCKERS,
    BlockedNodes,
    make_blocked_nodes,
    sort_closest_first,
)
from unpend.diagnosis.blocker_phrases import BlockerPhrase, describe_affinity_term, describe_blocker, join_phrases
from unpend.diagnosis.node_health import node_problem_of
from unpend.diagnosis.unscheduled.blocked_rollouts import find_self_blocking_rollout
from unpend.model.selectors import Requirement
from unpend.scheduling import blockers as b
from unpend.scheduling.schedule_result import ScheduleResult
from unpend.simulation import pinning
from unpend.text.english import format_count, format_list, format_resource, lower_first

_NOUNS = {
    "taint": "a taint",
    "node-affinity": "its selector or node affinity",
    "insufficient:pods": "the pod limit",
    "host-port": "a host port",
    "pod-affinity": "its pod affinity",
    "pod-anti-affinity": "its anti-affinity",
    "existing-pod-anti-affinity": "another pod's anti-affinity",
    "topology-spread": "its topology spread",
    "topology-spread-missing-label": "a missing topology label",
    "device-claim": "its device claim",
}


class UnschedulableSummary(NamedTuple):
    sentence: str
    # The groups of nodes that the pod was meant for, nearest to fitting first.
    intended_nodes: list[BlockedNodes]


def summarize_unschedulable(judgement: ScheduleResult, groups: list[BlockedNodes]) -> UnschedulableSummary:
    cluster = judgement.cluster
    selected = [group for group in groups if not _has(group, SELECTOR_BLOCKERS)]
    if not selected:
        return _no_node_selected(judgement, groups)
    meant = [group for group in selected if not _has(group, VOLUME_TOPOLOGY_BLOCKERS)] or selected
    sentence = (
        _same_everywhere(judgement, groups)
        or _spread_points_nowhere(cluster, meant)
        or _nearest_sentence(judgement, selected, meant)
    )
    if rollout := find_self_blocking_rollout(judgement):
        opening = f"The rollout of Deployment {rollout} blocks itself: its old pods stay until this one runs"
        return UnschedulableSummary(f"{opening}, but {lower_first(sentence)}", meant)
    return UnschedulableSummary(sentence, meant)


def _has(group: BlockedNodes, kinds: tuple[type[b.Blocker], ...]) -> bool:
    return any(isinstance(blocker, kinds) for blocker in group.blockers)


def _size(groups: list[BlockedNodes]) -> int:
    return sum(group.nodes.bit_count() for group in groups)


def _phrases(cluster: Cluster, group: BlockedNodes) -> list[BlockerPhrase]:
    """Replicas that avoid each other block in both directions, which is one fact."""
    avoided = [
        one.conflicting_pods.pods_in_domain_of(group.closest_node)
        for one in group.blockers
        if isinstance(one, b.PodAntiAffinityConflict)
    ]
    return [
        describe_blocker(one, cluster, group.closest_node)
        for one in group.blockers
        if not (
            avoided
            and isinstance(one, b.ExistingPodAntiAffinityConflict)
            and one.conflicting_pods.pods_in_domain_of(group.closest_node) in avoided
        )
    ]


def _clauses(cluster: Cluster, group: BlockedNodes) -> str:
    return join_phrases(_phrases(cluster, group))


def _true_of_each(cluster: Cluster, groups: list[BlockedNodes]) -> str | None:
    phrases = _phrases(cluster, groups[0])
    alike = len(groups) == 1 and all(one.holds_for_all_nodes or one.general_fact for one in phrases)
    return join_phrases(phrases, in_general=True) if alike else None


def _nearest_sentence(judgement: ScheduleResult, selected: list[BlockedNodes], meant: list[BlockedNodes]) -> str:
    cluster, pod = judgement.cluster, judgement.pod
    number, name, facts = _size(meant), cluster.nodes[meant[0].closest_node].name, _clauses(cluster, meant[0])
    if number == 1 and pinning.pinned_node_of(pod):
        return f"It is pinned to {name}, which {facts}."
    which = ""
    if number < _size(selected):
        volume = next(one for group in selected for one in group.blockers if isinstance(one, VOLUME_TOPOLOGY_BLOCKERS))
        which = f" that can reach the volume of its claim {volume.claim} ({volume.wanted})"
    elif number < len(cluster.nodes):
        allowed = (
            f"its {pinning.describe_node_selection(pod)}"
            if pinning.describe_node_selection(pod)
            else "its scheduler profile"
        )
        which = f" allowed by {allowed}"
    if number == 1:
        return f"The only node{which}, {name}, {facts}."
    if each := _true_of_each(cluster, meant):
        return f"Each of the {number} nodes{which} {each}."
    return f"None of the {number} nodes{which} can take it: the closest, {name}, {facts}.{_the_rest(meant)}"


def _the_rest(meant: list[BlockedNodes]) -> str:
    """So that one node's blocker is not taken for everyone's."""
    nearest = set(map(name_blocker, meant[0].blockers))
    others: Counter[str] = Counter()
    for group in meant[1:]:
        for words in dict.fromkeys(map(name_blocker, group.blockers)):
            others[words] += group.nodes.bit_count() * (words not in nearest)
    listed = format_list(
        (f"{words} ({format_count(number, 'node')})" for words, number in others.most_common(3) if number), 3
    )
    return f" Other obstacles: {listed}." if listed else ""


def name_blocker(blocker: b.Blocker) -> str:
    if ailment := node_problem_of(blocker):
        return f"nodes that are {ailment.state}"
    if isinstance(blocker, b.InsufficientResource) and blocker.resource != "pods":
        return f"too little {format_resource(blocker.resource)}"
    return _NOUNS.get(blocker.code, "its volumes" if blocker.code.startswith("volume") else "another rule")


def _same_everywhere(judgement: ScheduleResult, groups: list[BlockedNodes]) -> str | None:
    """A cause that lies with the pod and not with any node, although the scheduler counts it node by node."""
    cluster = judgement.cluster
    for blocker in groups[0].blockers:
        if not all(any(other.key == blocker.key for other in group.blockers) for group in groups):
            continue
        match blocker:
            case b.ClaimInUse() | b.VolumeMissing():
                return f"Its {describe_blocker(blocker, cluster, groups[0].closest_node).detail}."
            case b.VolumeNodeAffinityMismatch() | b.VolumeInOtherZone():
                volume = f"volume {blocker.volume.name}, which needs a node with {blocker.wanted}"
                return f"Its claim {blocker.claim} is bound to {volume}, and there is none."
            case b.PodAffinityMismatch() if (
                not blocker.matching_pods.counts and blocker.matching_pods.topology.nodes_with_domain
            ):
                wanted = " and ".join(dict.fromkeys(map(describe_affinity_term, blocker.terms)))
                own = not any(term.namespaces or term.namespace_selector for term in blocker.terms)
                where = f"namespace {judgement.pod.namespace}" if own else "the namespaces that it names"
                return f"Its pod affinity requires a pod with {wanted} nearby, and none runs in {where}."
            case b.InsufficientResource(resource) if (
                cluster.allocatable.nodes_short_of(resource, 1) == cluster.nodes.all
            ):
                if resource != "pods":
                    asks = describe_blocker(blocker, cluster, groups[0].closest_node).aside.replace("the pod", "It")
                    return f"{asks} {resource}, which no node has."
    return None


def _spread_points_nowhere(cluster: Cluster, meant: list[BlockedNodes]) -> str | None:
    """The spread alone rules out some nodes, in favour of a domain whose nodes the pod cannot use."""
    for group in meant:
        skewed = group.blockers[0]
        if len(group.blockers) > 1 or not isinstance(skewed, b.MaxSkewExceeded):
            continue
        counts, constraint = skewed.matching_pods.counts, skewed.constraint
        if len(skewed.domains) < constraint.min_domains:
            continue
        emptiest = union(nodes for domain, nodes in skewed.domains.items() if counts[domain] == skewed.global_minimum)
        if not (there := _within(cluster, meant, emptiest)):
            continue
        name = cluster.nodes[there[0].closest_node].name
        domain = skewed.matching_pods.topology.domain_of[there[0].closest_node]
        ruled_out = format_list(cluster.nodes.names_of(group.nodes, 2), total=group.nodes.bit_count())
        return (
            f"Its topology spread (maxSkew {constraint.max_skew} over {skewed.topology_key}) rules out {ruled_out} "
            f"because it counts {domain} as emptier, but {name if name == domain else f'there {name}'} "
            f"{_clauses(cluster, there[0])}."
        )
    return None


def _within(cluster: Cluster, groups: list[BlockedNodes], nodes: NodeSet, without: object = None) -> list[BlockedNodes]:
    """The groups cut down to these nodes, and less one blocker."""
    cut = (
        make_blocked_nodes(cluster, group.nodes & nodes, [one for one in group.blockers if one is not without])
        for group in groups
        if group.nodes & nodes
    )
    return sort_closest_first(cluster, list(cut))


def _no_node_selected(judgement: ScheduleResult, groups: list[BlockedNodes]) -> UnschedulableSummary:
    cluster, pod, nodes = judgement.cluster, judgement.pod, judgement.cluster.nodes
    nowhere = [
        one
        for one in groups[0].blockers
        if isinstance(one, b.NodeAffinityMismatch) and all(one in group.blockers for group in groups)
    ]
    if not nowhere:
        words = pinning.describe_node_selection(pod)
        nearest = f"the closest, {nodes[groups[0].closest_node].name}, {_clauses(cluster, groups[0])}"
        profile = any(_has(group, (b.AddedAffinityMismatch,)) for group in groups)
        return UnschedulableSummary(
            f"No node meets all of its {'placement rules' if profile else words}: {nearest}.", groups[:1]
        )
    slip = nowhere[0]
    opening = f"Its {slip.source} {slip.wanted} matches no node"
    if not isinstance(slip.wanted, Requirement):
        return UnschedulableSummary(f"{opening}.", [])
    guess = typos.guess_intended_requirement(nodes, slip.wanted)
    if guess is None:
        if slip.wanted.values == (pinning.pinned_node_of(pod),):
            return UnschedulableSummary(f"It is pinned to node {slip.wanted.values[0]}, which does not exist.", [])
        known = "" if slip.wanted.key == "metadata.name" else f": {typos.describe_label_values(nodes, slip.wanted.key)}"
        return UnschedulableSummary(f"{opening}{known}.", [])
    meant = _within(cluster, groups, nodes.match_requirement(guess), without=slip)
    number, name = _size(meant), nodes[meant[0].closest_node].name
    opening += (
        f", though {name if number == 1 else format_count(number, 'node')} {'has' if number == 1 else 'have'} {guess}"
    )
    if not meant[0].blockers:
        return UnschedulableSummary(f"{opening}.", meant[:1])
    each = number > 1 and _true_of_each(cluster, meant)
    who = name if number == 1 else "each of them" if each else f"the closest, {name},"
    return UnschedulableSummary(f"{opening}; {who} also {each or _clauses(cluster, meant[0])}.", meant)
