"""Words for a blocker on a node: the one place where blockers become sentences."""

from collections import Counter
from collections.abc import Iterable
from functools import singledispatch
from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import first_position
from unpend.diagnosis import node_health
from unpend.model.objects.nodes import HOSTNAME_LABEL
from unpend.model.objects.pods import Pod, PodAffinityTerm
from unpend.model.objects.storage import PersistentVolumeClaim
from unpend.model.quantities import to_scheduler_units
from unpend.model.requests import compute_request
from unpend.scheduling import blockers
from unpend.scheduling.domain_counts import DomainCounts
from unpend.text.english import (
    format_amount,
    format_count,
    format_list,
    format_named_amount,
    format_resource,
)

_MAX_FACTS = 3


class BlockerPhrase(NamedTuple):
    """A blocker on one node, in the forms that the reports need."""

    # For the table and the JSON.
    detail: str
    # Follows a node's name: "has 60m CPU free".
    fact: str
    # What makes the fact a problem: "the pod asks for 100m".
    aside: str = ""
    # Whether the fact holds, in these words, for every node that has the blocker.
    holds_for_all_nodes: bool = True
    # A less exact fact that does, where that says enough.
    general_fact: str = ""


def join_phrases(phrases: Iterable[BlockerPhrase], *, in_general: bool = False) -> str:
    """Joins the facts about a node into one clause. With `in_general`, it uses those that hold for a whole group."""
    asides = {}
    for phrase in phrases:
        asides[phrase.general_fact if in_general and phrase.general_fact else phrase.fact] = phrase.aside
    if len(asides) == 1:
        [(fact, aside)] = asides.items()
        return f"{fact}, and {aside}" if aside else fact
    facts = [f"{fact} ({aside})" if aside else fact for fact, aside in asides.items()]
    if len(facts) > _MAX_FACTS:
        facts[_MAX_FACTS:] = [f"has {format_count(len(facts) - _MAX_FACTS, 'more obstacle')}"]
    return format_list(facts)


@singledispatch
def describe_blocker(blocker: blockers.Blocker, _cluster: Cluster, _node: int) -> BlockerPhrase:
    """Words a blocker with the numbers of that node. Each kind of blocker registers its own wording below."""
    raise NotImplementedError(type(blocker).__name__)


@describe_blocker.register
def _(blocker: blockers.UncheckedRule, _cluster: Cluster, _node: int) -> BlockerPhrase:
    return BlockerPhrase(f"not checked: {blocker.rule}, because {blocker.cause}", f"was not checked for {blocker.rule}")


@describe_blocker.register
def _(_blocker: blockers.Cordoned, _cluster: Cluster, _node: int) -> BlockerPhrase:
    return BlockerPhrase("cordoned", "is cordoned")


@describe_blocker.register
def _(blocker: blockers.NodeNameMismatch, _cluster: Cluster, _node: int) -> BlockerPhrase:
    return BlockerPhrase(f"nodeName {blocker.name}", f"is not {blocker.name}")


@describe_blocker.register
def _(blocker: blockers.UntoleratedTaint, cluster: Cluster, node: int) -> BlockerPhrase:
    if problem := node_health.node_problem_of(blocker):
        state = node_health.describe_node_problem(cluster.nodes[node], problem)
        return BlockerPhrase(f"{problem.state} (taint {blocker.taint})", state)
    return BlockerPhrase(f"taint {blocker.taint}", f"has the taint {blocker.taint}", "the pod does not tolerate it")


@describe_blocker.register
def _(blocker: blockers.NodeAffinityMismatch, _cluster: Cluster, _node: int) -> BlockerPhrase:
    return BlockerPhrase(
        f"{blocker.source} {blocker.wanted}", f"does not match the pod's {blocker.source} {blocker.wanted}"
    )


@describe_blocker.register
def _(blocker: blockers.AddedAffinityMismatch, _cluster: Cluster, _node: int) -> BlockerPhrase:
    added = f"the scheduler profile's added affinity {blocker.wanted}"
    return BlockerPhrase(added, f"does not match {added}")


@describe_blocker.register
def _(blocker: blockers.MissingNodeFeature, _cluster: Cluster, _node: int) -> BlockerPhrase:
    return BlockerPhrase(f"kubelet feature {blocker.feature}", f"lacks the kubelet feature {blocker.feature}")


@describe_blocker.register
def _(blocker: blockers.HostPortInUse, _cluster: Cluster, node: int) -> BlockerPhrase:
    port, holders = (
        f"host port {blocker.port.host_port}/{blocker.port.protocol}",
        _name_pods(blocker.holders.get(node, ())),
    )
    return BlockerPhrase(
        f"{port} is taken by {holders}",
        f"has {port} taken by {holders}",
        "the pod needs it",
        holds_for_all_nodes=False,
        general_fact=f"has {port} taken",
    )


@describe_blocker.register
def _(blocker: blockers.InsufficientResource, cluster: Cluster, node: int) -> BlockerPhrase:
    resource, name = blocker.resource, format_resource(blocker.resource)
    allocatable = cluster.allocatable.amount_on(resource, node)
    if resource == "pods":
        return BlockerPhrase(
            f"pods: all {allocatable} places are taken",
            f"is at its limit of {format_count(allocatable, 'pod')}",
            holds_for_all_nodes=False,
        )
    needed, total = format_amount(resource, blocker.needed, round_up=True), format_amount(resource, allocatable)
    asks = f"the pod asks for {needed}"
    if not allocatable:
        return BlockerPhrase(
            f"{resource}: needs {needed}, the node has none", f"has no {name}", asks, holds_for_all_nodes=False
        )
    left = (blocker.free_resources or cluster.allocatable).amount_on(resource, node)
    if blocker.free_resources is None or left == allocatable:
        detail = f"{resource}: needs {needed}, the node has {total} in all"
        return BlockerPhrase(
            detail, f"has only {format_named_amount(resource, allocatable)} for pods", asks, holds_for_all_nodes=False
        )
    free = format_amount(resource, max(left, 0))
    detail = f"{resource}: needs {needed}, {free} of {total} free ({_describe_largest_holder(blocker, cluster, node)})"
    in_all = f" and only {total} in all" if allocatable < blocker.needed else ""
    named_free = format_named_amount(resource, left) if left > 0 else f"no {name}"
    return BlockerPhrase(detail, f"has {named_free} free{in_all}", asks, holds_for_all_nodes=False)


def _describe_largest_request(cluster: Cluster, resource: str, node: int) -> str:
    # Replicas on one node count together. They share their nearest controller.
    totals: Counter[object] = Counter()
    examples: dict[object, Pod] = {}
    for pod in cluster.assigned_pods.on_node(node):
        key = (pod.metadata.namespace, pod.metadata.owner_references or pod.metadata.name)
        totals[key] += compute_request(pod, resource)
        examples.setdefault(key, pod)
    largest = min(totals, key=lambda key: (-totals[key], examples[key].full_name))
    pod = examples[largest]
    owner = cluster.top_owner_of(pod)
    name = f"{pod.namespace}/{owner.name}" if owner and owner.kind != "Node" else pod.full_name
    return f"{name} holds {format_amount(resource, totals[largest])}"


def _describe_largest_holder(blocker: blockers.InsufficientResource, cluster: Cluster, node: int) -> str:
    resource = blocker.resource
    nominated = blocker.nominated_pods.get(node, ())
    if held := sum(compute_request(pod, resource) for pod in nominated):
        return (
            f"the scheduler holds {format_amount(resource, held)} for {_name_pods(nominated)}, nominated for this node"
        )
    if node in cluster.assigned_pods.changed_nodes:
        return _describe_largest_request(cluster, resource, node)
    return cluster.cached(_describe_largest_request, resource, node)


@describe_blocker.register
def _(blocker: blockers.DiskInUse, _cluster: Cluster, node: int) -> BlockerPhrase:
    holders = _name_pods(blocker.holders.pods_in_domain_of(node))
    detail = f"the disk of volume {blocker.volume} is in use by {holders}"
    return BlockerPhrase(
        detail, f"runs {holders}, which has the disk of the pod's volume {blocker.volume}", holds_for_all_nodes=False
    )


@describe_blocker.register
def _(blocker: blockers.ClaimInUse, _cluster: Cluster, _node: int) -> BlockerPhrase:
    detail = f"claim {blocker.claim} is ReadWriteOncePod, and {blocker.holder.full_name} is using it"
    return BlockerPhrase(detail, "is ruled out", detail)


@describe_blocker.register
def _(blocker: blockers.VolumeLimitExceeded, _cluster: Cluster, node: int) -> BlockerPhrase:
    limit, total = blocker.limits[node], blocker.totals.get(node)
    makes = f"the pod would make it {total}" if total else "the pod would exceed that"
    detail = f"{blocker.driver} attaches at most {format_count(limit, 'volume')}, and {makes}"
    return BlockerPhrase(
        detail, f"can attach {format_count(limit, 'volume')} of {blocker.driver}", makes, holds_for_all_nodes=False
    )


@describe_blocker.register
def _(blocker: blockers.VolumeMissing, _cluster: Cluster, _node: int) -> BlockerPhrase:
    detail = f"claim {blocker.claim} is bound to volume {blocker.volume}, which does not exist"
    return BlockerPhrase(detail, "is ruled out", detail)


@describe_blocker.register(blockers.VolumeNodeAffinityMismatch)
@describe_blocker.register(blockers.VolumeInOtherZone)
def _(
    blocker: blockers.VolumeNodeAffinityMismatch | blockers.VolumeInOtherZone, _cluster: Cluster, _node: int
) -> BlockerPhrase:
    volume = f"volume {blocker.volume.name} of claim {blocker.claim}"
    return BlockerPhrase(f"{volume} needs {blocker.wanted}", f"cannot reach {volume}, which needs {blocker.wanted}")


@describe_blocker.register
def _(blocker: blockers.OtherNodeSelected, _cluster: Cluster, _node: int) -> BlockerPhrase:
    claim = blocker.claim
    detail = f"claim {claim.name} is already assigned to node {claim.selected_node}"
    return BlockerPhrase(detail, f"is not {claim.selected_node}, to which claim {claim.name} is already assigned")


@describe_blocker.register
def _(blocker: blockers.NoStaticVolume, _cluster: Cluster, _node: int) -> BlockerPhrase:
    lack = f"no free PersistentVolume for {describe_claim(blocker.claim)}"
    creates_none = f"class {blocker.storage_class.name} does not create volumes"
    return BlockerPhrase(f"{lack}, and {creates_none}", f"has {lack}", creates_none)


@describe_blocker.register
def _(blocker: blockers.OutsideAllowedTopology, _cluster: Cluster, _node: int) -> BlockerPhrase:
    terms = (" and ".join(map(str, term.match_label_expressions)) for term in blocker.storage_class.allowed_topologies)
    only = f"class {blocker.storage_class.name} creates volumes only in {format_list(terms, last='or')}"
    return BlockerPhrase(
        f"claim {blocker.claim.name}: {only}", f"cannot get a volume for claim {blocker.claim.name}", only
    )


@describe_blocker.register
def _(blocker: blockers.NoStorageCapacity, _cluster: Cluster, _node: int) -> BlockerPhrase:
    lack = f"too little {blocker.storage_class.provisioner} storage for {describe_claim(blocker.claim)}"
    return BlockerPhrase(lack, f"has {lack}")


@describe_blocker.register
def _(blocker: blockers.SpreadLabelMissing, _cluster: Cluster, _node: int) -> BlockerPhrase:
    key = blocker.topology_key
    return BlockerPhrase(
        f"topology spread: no label {key}", f"lacks the label {key}", "the pod's topology spread needs it"
    )


@describe_blocker.register
def _(blocker: blockers.MaxSkewExceeded, _cluster: Cluster, node: int) -> BlockerPhrase:
    constraint, matching = blocker.constraint, blocker.matching_pods
    domain = matching.topology.domain_of[node]
    emptiest = min(blocker.domains, key=lambda other: (matching.counts[other], other), default=None)
    if len(blocker.domains) < constraint.min_domains:
        against = f"0, since there are {len(blocker.domains)} domains and minDomains is {constraint.min_domains}"
    else:
        against = f"{blocker.global_minimum} in {emptiest}"
    present = format_count(matching.counts[domain], "matching pod")
    if matching.counts[domain] - blocker.global_minimum < constraint.max_skew:
        present += " and a nominated one"
    skew = f"{domain} has {present} against {against}"
    rule = f"topology spread over {blocker.topology_key} (maxSkew {constraint.max_skew})"
    return BlockerPhrase(f"{rule}: {skew}", f"would break the pod's {rule}: {skew}", holds_for_all_nodes=False)


@describe_blocker.register
def _(blocker: blockers.PodAffinityMismatch, cluster: Cluster, node: int) -> BlockerPhrase:
    wanted = " and ".join(dict.fromkeys(map(describe_affinity_term, blocker.terms)))
    if blocker.matching_pods.topology.domain_of[node] is None:
        lack = f"lacks the label {blocker.topology_key}"
    else:
        lack = f"has no pod with {wanted}{_describe_domain(cluster, blocker.topology_key, node)}"
    return BlockerPhrase(f"pod affinity: {lack}", lack, "the pod's affinity requires one", holds_for_all_nodes=False)


@describe_blocker.register
def _(blocker: blockers.PodAntiAffinityConflict, cluster: Cluster, node: int) -> BlockerPhrase:
    pods = _name_pods_in_domain(cluster, blocker.conflicting_pods, node)
    neighbours = pods + _describe_domain(cluster, blocker.topology_key, node)
    key, selector = blocker.topology_key, describe_affinity_term(blocker.term)
    aside = "the pod's anti-affinity forbids that"
    general = f"already has a pod with {selector}" + ("" if key == HOSTNAME_LABEL else f" in its {key}")
    return BlockerPhrase(
        f"anti-affinity to {selector}: has {neighbours}",
        f"already has {neighbours}",
        aside,
        holds_for_all_nodes=False,
        general_fact=general,
    )


@describe_blocker.register
def _(blocker: blockers.ExistingPodAntiAffinityConflict, cluster: Cluster, node: int) -> BlockerPhrase:
    pods = _name_pods_in_domain(cluster, blocker.conflicting_pods, node)
    neighbours = pods + _describe_domain(cluster, blocker.topology_key, node)
    return BlockerPhrase(
        f"anti-affinity of {neighbours}",
        f"has {neighbours}, whose anti-affinity keeps this pod away",
        holds_for_all_nodes=False,
    )


@describe_blocker.register
def _(blocker: blockers.DeviceAllocatedElsewhere, _cluster: Cluster, _node: int) -> BlockerPhrase:
    allocated = f"device claim {blocker.claim} is allocated at {blocker.wanted}"
    return BlockerPhrase(allocated, "cannot reach the pod's devices", allocated)


@describe_blocker.register
def _(blocker: blockers.NoDevices, _cluster: Cluster, _node: int) -> BlockerPhrase:
    lack = f"no device of class {format_list(blocker.device_classes, last='or')}"
    return BlockerPhrase(f"{lack} for claim {blocker.claim}", f"has {lack}", f"device claim {blocker.claim} needs one")


@describe_blocker.register
def _(blocker: blockers.NodeUnderPressure, _cluster: Cluster, _node: int) -> BlockerPhrase:
    refuses = "its kubelet then admits only critical pods"
    return BlockerPhrase(f"{blocker.condition}: {refuses}", f"has the condition {blocker.condition}", refuses)


@describe_blocker.register
def _(_blocker: blockers.NodeNotReady, _cluster: Cluster, _node: int) -> BlockerPhrase:
    return BlockerPhrase("not ready", "is not ready")


@describe_blocker.register
def _(blocker: blockers.NodeOSMismatch, _cluster: Cluster, _node: int) -> BlockerPhrase:
    return BlockerPhrase(
        f"the pod is for {blocker.wanted}", f"does not run {blocker.wanted}", "the pod is for that system"
    )


@describe_blocker.register
def _(blocker: blockers.TolerationExpires, _cluster: Cluster, _node: int) -> BlockerPhrase:
    evicts = f"evicts the pod after {blocker.seconds}s"
    return BlockerPhrase(f"taint {blocker.taint} {evicts}", f"has the taint {blocker.taint}, which {evicts}")


@describe_blocker.register
def _(blocker: blockers.ReportedBlocker, _cluster: Cluster, _node: int) -> BlockerPhrase:
    return BlockerPhrase(blocker.message, f"does not run it: {blocker.message}")


def describe_claim(claim: PersistentVolumeClaim) -> str:
    size = format_amount("storage", to_scheduler_units("storage", claim.size), round_up=True)
    return f"claim {claim.name} ({', '.join([size, *claim.spec.access_modes])})"


def describe_affinity_term(term: PodAffinityTerm) -> str:
    if term.label_selector is None:
        return "(no labelSelector, which matches nothing)"
    return ",".join(map(str, term.label_selector.requirements)) or "any labels"


def _describe_domain(cluster: Cluster, key: str, node: int) -> str:
    topology = cluster.nodes.by_label(key)
    domain = topology.domain_of[node]
    alone = key == HOSTNAME_LABEL and domain is not None and first_position(topology.domains[domain]) == node
    return "" if alone else f" in its domain {key}={domain}"


def _name_pods_in_domain(cluster: Cluster, counts: DomainCounts, node: int) -> str:
    """A zone may hold thousands of them, and is asked about for a new node of every pool."""
    domain = counts.topology.domain_of[node]
    first_node = node if domain is None else first_position(counts.topology.domains[domain])
    return cluster.cached(_name_counted_pods, counts, first_node)


def _name_counted_pods(_cluster: Cluster, counts: DomainCounts, node: int) -> str:
    return _name_pods(counts.pods_in_domain_of(node))


def _name_pods(pods: Iterable[Pod]) -> str:
    return format_list(sorted(pod.full_name for pod in pods), 2) or "a pod that is nominated for it"
