"""The first sentence for a pod that fits no node. It leads with the nodes that the pod was meant for."""

from collections import Counter
from typing import NamedTuple

from unpend.diagnosis import hints, intent
from unpend.diagnosis.grouping import BY_SELECTOR, BY_VOLUME, Group, group_of, ranked
from unpend.diagnosis.node_health import ailment_of
from unpend.diagnosis.phrases import Phrase, clauses, phrase, term_words
from unpend.diagnosis.rollouts import blocking_rollout
from unpend.diagnosis.words import continued, count, listing, resource_name
from unpend.model.cluster import Cluster
from unpend.model.node_sets import NodeSet, union
from unpend.model.selectors import Requirement
from unpend.scheduling import blockers as b
from unpend.scheduling.engine import Judgement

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


class Cause(NamedTuple):
    summary: str
    # The groups of nodes that the pod was meant for, nearest to fitting first.
    meant: list[Group]


def cause(judgement: Judgement, groups: list[Group]) -> Cause:
    cluster = judgement.cluster
    selected = [group for group in groups if not _has(group, BY_SELECTOR)]
    if not selected:
        return _no_node_selected(judgement, groups)
    meant = [group for group in selected if not _has(group, BY_VOLUME)] or selected
    sentence = (
        _same_everywhere(judgement, groups)
        or _spread_points_nowhere(cluster, meant)
        or _nearest_sentence(judgement, selected, meant)
    )
    if rollout := blocking_rollout(judgement):
        opening = f"The rollout of Deployment {rollout} blocks itself: its old pods stay until this one runs"
        return Cause(f"{opening}, but {continued(sentence)}", meant)
    return Cause(sentence, meant)


def _has(group: Group, kinds: tuple[type[b.Blocker], ...]) -> bool:
    return any(isinstance(blocker, kinds) for blocker in group.blockers)


def _size(groups: list[Group]) -> int:
    return sum(group.nodes.bit_count() for group in groups)


def _phrases(cluster: Cluster, group: Group) -> list[Phrase]:
    """Replicas that avoid each other block in both directions, which is one fact."""
    avoided = [one.avoided.near(group.nearest) for one in group.blockers if isinstance(one, b.Avoids)]
    return [
        phrase(one, cluster, group.nearest)
        for one in group.blockers
        if not (avoided and isinstance(one, b.AvoidedBy) and one.avoiding.near(group.nearest) in avoided)
    ]


def _clauses(cluster: Cluster, group: Group) -> str:
    return clauses(_phrases(cluster, group))


def _true_of_each(cluster: Cluster, groups: list[Group]) -> str | None:
    phrases = _phrases(cluster, groups[0])
    alike = len(groups) == 1 and all(one.uniform or one.in_general for one in phrases)
    return clauses(phrases, in_general=True) if alike else None


def _nearest_sentence(judgement: Judgement, selected: list[Group], meant: list[Group]) -> str:
    cluster, pod = judgement.cluster, judgement.pod
    number, name, facts = _size(meant), cluster.nodes[meant[0].nearest].name, _clauses(cluster, meant[0])
    if number == 1 and intent.pinned_to(pod):
        return f"It is pinned to {name}, which {facts}."
    which = ""
    if number < _size(selected):
        volume = next(one for group in selected for one in group.blockers if isinstance(one, BY_VOLUME))
        which = f" that can reach the volume of its claim {volume.claim} ({volume.wanted})"
    elif number < len(cluster.nodes):
        allowed = f"its {intent.selector_words(pod)}" if intent.selector_words(pod) else "its scheduler profile"
        which = f" allowed by {allowed}"
    if number == 1:
        return f"The only node{which}, {name}, {facts}."
    if each := _true_of_each(cluster, meant):
        return f"Each of the {number} nodes{which} {each}."
    return f"None of the {number} nodes{which} can take it: the closest, {name}, {facts}.{_the_rest(meant)}"


def _the_rest(meant: list[Group]) -> str:
    """So that one node's blocker is not taken for everyone's."""
    nearest = set(map(noun, meant[0].blockers))
    others: Counter[str] = Counter()
    for group in meant[1:]:
        for words in dict.fromkeys(map(noun, group.blockers)):
            others[words] += group.nodes.bit_count() * (words not in nearest)
    listed = listing((f"{words} ({count(number, 'node')})" for words, number in others.most_common(3) if number), 3)
    return f" Other obstacles: {listed}." if listed else ""


def noun(blocker: b.Blocker) -> str:
    if ailment := ailment_of(blocker):
        return f"nodes that are {ailment.state}"
    if isinstance(blocker, b.Insufficient) and blocker.resource != "pods":
        return f"too little {resource_name(blocker.resource)}"
    return _NOUNS.get(blocker.code, "its volumes" if blocker.code.startswith("volume") else "another rule")


def _same_everywhere(judgement: Judgement, groups: list[Group]) -> str | None:
    """A cause that lies with the pod and not with any node, although the scheduler counts it node by node."""
    cluster = judgement.cluster
    for blocker in groups[0].blockers:
        if not all(any(other.key == blocker.key for other in group.blockers) for group in groups):
            continue
        match blocker:
            case b.ClaimInUse() | b.VolumeMissing():
                return f"Its {phrase(blocker, cluster, groups[0].nearest).detail}."
            case b.VolumeElsewhere() | b.VolumeInOtherZone():
                volume = f"volume {blocker.volume.name}, which needs a node with {blocker.wanted}"
                return f"Its claim {blocker.claim} is bound to {volume}, and there is none."
            case b.NoCompanion() if not blocker.companions.counts and blocker.companions.topology.covered:
                wanted = " and ".join(dict.fromkeys(map(term_words, blocker.terms)))
                own = not any(term.namespaces or term.namespace_selector for term in blocker.terms)
                where = f"namespace {judgement.pod.namespace}" if own else "the namespaces that it names"
                return f"Its pod affinity requires a pod with {wanted} nearby, and none runs in {where}."
            case b.Insufficient(resource) if cluster.allocatable.short_of(resource, 1) == cluster.nodes.all:
                if resource != "pods":
                    asks = phrase(blocker, cluster, groups[0].nearest).aside.replace("the pod", "It")
                    return f"{asks} {resource}, which no node has."
    return None


def _spread_points_nowhere(cluster: Cluster, meant: list[Group]) -> str | None:
    """The spread alone rules out some nodes, in favour of a domain whose nodes the pod cannot use."""
    for group in meant:
        skewed = group.blockers[0]
        if len(group.blockers) > 1 or not isinstance(skewed, b.TooSkewed):
            continue
        counts, constraint = skewed.matching.counts, skewed.constraint
        if len(skewed.domains) < constraint.min_domains:
            continue
        emptiest = union(nodes for domain, nodes in skewed.domains.items() if counts[domain] == skewed.lowest)
        if not (there := _within(cluster, meant, emptiest)):
            continue
        name = cluster.nodes[there[0].nearest].name
        domain = skewed.matching.topology.domain_of[there[0].nearest]
        ruled_out = listing(cluster.nodes.names(group.nodes, 2), total=group.nodes.bit_count())
        return (
            f"Its topology spread (maxSkew {constraint.max_skew} over {skewed.topology_key}) rules out {ruled_out} "
            f"because it counts {domain} as emptier, but {name if name == domain else f'there {name}'} "
            f"{_clauses(cluster, there[0])}."
        )
    return None


def _within(cluster: Cluster, groups: list[Group], nodes: NodeSet, without: object = None) -> list[Group]:
    """The groups cut down to these nodes, and less one blocker."""
    cut = (
        group_of(cluster, group.nodes & nodes, [one for one in group.blockers if one is not without])
        for group in groups
        if group.nodes & nodes
    )
    return ranked(cluster, list(cut))


def _no_node_selected(judgement: Judgement, groups: list[Group]) -> Cause:
    cluster, pod, nodes = judgement.cluster, judgement.pod, judgement.cluster.nodes
    nowhere = [
        one
        for one in groups[0].blockers
        if isinstance(one, b.Unselected) and all(one in group.blockers for group in groups)
    ]
    if not nowhere:
        words = intent.selector_words(pod)
        nearest = f"the closest, {nodes[groups[0].nearest].name}, {_clauses(cluster, groups[0])}"
        profile = any(_has(group, (b.OutsideProfile,)) for group in groups)
        return Cause(f"No node meets all of its {'placement rules' if profile else words}: {nearest}.", groups[:1])
    slip = nowhere[0]
    opening = f"Its {slip.source} {slip.wanted} matches no node"
    if not isinstance(slip.wanted, Requirement):
        return Cause(f"{opening}.", [])
    guess = hints.corrected(nodes, slip.wanted)
    if guess is None:
        if slip.wanted.values == (intent.pinned_to(pod),):
            return Cause(f"It is pinned to node {slip.wanted.values[0]}, which does not exist.", [])
        known = "" if slip.wanted.key == "metadata.name" else f": {hints.existing_values(nodes, slip.wanted.key)}"
        return Cause(f"{opening}{known}.", [])
    meant = _within(cluster, groups, nodes.meeting(guess), without=slip)
    number, name = _size(meant), nodes[meant[0].nearest].name
    opening += f", though {name if number == 1 else count(number, 'node')} {'has' if number == 1 else 'have'} {guess}"
    if not meant[0].blockers:
        return Cause(f"{opening}.", meant[:1])
    each = number > 1 and _true_of_each(cluster, meant)
    who = name if number == 1 else "each of them" if each else f"the closest, {name},"
    return Cause(f"{opening}; {who} also {each or _clauses(cluster, meant[0])}.", meant)
