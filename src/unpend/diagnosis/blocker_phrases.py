"""Words for a blocker on a node: the one place where blockers become sentences."""

from collections import Counter
from collections.abc import Iterable
from functools import singledispatch
from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import first_position
from unpend.diagnosis import node_health
from unpend.diagnosis.findings import find_topmost_owner
from unpend.model.objects.nodes import HOSTNAME_LABEL
from unpend.model.objects.pods import Pod, PodAffinityTerm
from unpend.model.objects.storage import PersistentVolumeClaim
from unpend.model.quantities import to_scheduler_units
from unpend.model.requests import compute_request
from unpend.scheduling import blockers as b
from unpend.text.english import format_amount, format_count, format_list, format_resource


class BlockerPhrase(NamedTuple):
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
    worded = (one._replace(fact=one.general_fact) if in_general and one.general_fact else one for one in phrases)
    distinct = list({one.fact: one for one in worded}.values())
    if len(distinct) == 1 and distinct[0].aside:
        return f"{distinct[0].fact}, and {distinct[0].aside}"
    more = [f"has {format_count(len(distinct) - 3, 'more obstacle')}"] if len(distinct) > 3 else []
    return format_list([*(f"{one.fact} ({one.aside})" if one.aside else one.fact for one in distinct[:3]), *more])


@singledispatch
def describe_blocker(blocker: b.Blocker, _cluster: Cluster, _node: int) -> BlockerPhrase:
    raise NotImplementedError(type(blocker).__name__)


@describe_blocker.register
def _(blocker: b.UncheckedRule, _cluster: Cluster, _node: int) -> BlockerPhrase:
    return BlockerPhrase(f"not checked: {blocker.rule}, because {blocker.cause}", f"was not checked for {blocker.rule}")


@describe_blocker.register
def _(_blocker: b.Cordoned, _cluster: Cluster, _node: int) -> BlockerPhrase:
    return BlockerPhrase("cordoned", "is cordoned")


@describe_blocker.register
def _(blocker: b.NodeNameMismatch, _cluster: Cluster, _node: int) -> BlockerPhrase:
    return BlockerPhrase(f"nodeName {blocker.name}", f"is not {blocker.name}")


@describe_blocker.register
def _(blocker: b.UntoleratedTaint, cluster: Cluster, node: int) -> BlockerPhrase:
    if ailment := node_health.node_problem_of(blocker):
        state = node_health.describe_node_problem(cluster.nodes[node], ailment)
        return BlockerPhrase(f"{ailment.state} (taint {blocker.taint})", state)
    return BlockerPhrase(f"taint {blocker.taint}", f"has the taint {blocker.taint}", "the pod does not tolerate it")


@describe_blocker.register
def _(blocker: b.NodeAffinityMismatch, _cluster: Cluster, _node: int) -> BlockerPhrase:
    return BlockerPhrase(
        f"{blocker.source} {blocker.wanted}", f"does not match the pod's {blocker.source} {blocker.wanted}"
    )


@describe_blocker.register
def _(blocker: b.AddedAffinityMismatch, _cluster: Cluster, _node: int) -> BlockerPhrase:
    added = f"the scheduler profile's added affinity {blocker.wanted}"
    return BlockerPhrase(added, f"does not match {added}")


@describe_blocker.register
def _(blocker: b.MissingNodeFeature, _cluster: Cluster, _node: int) -> BlockerPhrase:
    return BlockerPhrase(f"kubelet feature {blocker.feature}", f"lacks the kubelet feature {blocker.feature}")


@describe_blocker.register
def _(blocker: b.HostPortInUse, _cluster: Cluster, node: int) -> BlockerPhrase:
    port, holders = f"host port {blocker.port.host_port}/{blocker.port.protocol}", _pods(blocker.holders.get(node, ()))
    return BlockerPhrase(
        f"{port} is taken by {holders}",
        f"has {port} taken by {holders}",
        "the pod needs it",
        holds_for_all_nodes=False,
        general_fact=f"has {port} taken",
    )


@describe_blocker.register
def _(blocker: b.InsufficientResource, cluster: Cluster, node: int) -> BlockerPhrase:
    resource, name = blocker.resource, format_resource(blocker.resource)
    whole = cluster.allocatable.amount_on(resource, node)
    if resource == "pods":
        return BlockerPhrase(
            f"pods: all {whole} places are taken",
            f"is at its limit of {format_count(whole, 'pod')}",
            holds_for_all_nodes=False,
        )
    needed, total = format_amount(resource, blocker.needed, round_up=True), format_amount(resource, whole)
    asks = f"the pod asks for {needed}"
    if not whole:
        return BlockerPhrase(
            f"{resource}: needs {needed}, the node has none", f"has no {name}", asks, holds_for_all_nodes=False
        )
    left = (blocker.free_resources or cluster.allocatable).amount_on(resource, node)
    if blocker.free_resources is None or left == whole:
        detail = f"{resource}: needs {needed}, the node has {total} in all"
        return BlockerPhrase(detail, f"has only {total} {name} for pods", asks, holds_for_all_nodes=False)
    free = format_amount(resource, max(left, 0))
    detail = f"{resource}: needs {needed}, {free} of {total} free ({_largest_holder(blocker, cluster, node)})"
    in_all = f" and only {total} in all" if whole < blocker.needed else ""
    return BlockerPhrase(
        detail, f"has {free if left > 0 else 'no'} {name} free{in_all}", asks, holds_for_all_nodes=False
    )


def _largest_holder(blocker: b.InsufficientResource, cluster: Cluster, node: int) -> str:
    resource = blocker.resource
    nominated = blocker.nominated_pods.get(node, ())
    if held := sum(compute_request(pod, resource) for pod in nominated):
        return f"{format_amount(resource, held)} is held for {_pods(nominated)}, nominated for this node"
    changed = node in cluster.assigned_pods.changed_nodes
    return _holder_words(cluster, resource, node) if changed else cluster.cached(_holder_words, resource, node)


def _holder_words(cluster: Cluster, resource: str, node: int) -> str:
    # Replicas on one node count together. They share their nearest controller.
    held: Counter[object] = Counter()
    sample: dict[object, Pod] = {}
    for pod in cluster.assigned_pods.on_node(node):
        key = (pod.metadata.namespace, pod.metadata.owner_references or pod.metadata.name)
        held[key] += compute_request(pod, resource)
        sample.setdefault(key, pod)
    largest = min(held, key=lambda key: (-held[key], sample[key].full_name))
    pod, owner = sample[largest], find_topmost_owner(cluster, sample[largest])
    name = f"{pod.namespace}/{owner.name}" if owner and owner.kind != "Node" else pod.full_name
    return f"{name} holds {format_amount(resource, held[largest])}"


@describe_blocker.register
def _(blocker: b.DiskInUse, _cluster: Cluster, node: int) -> BlockerPhrase:
    holders = _pods(blocker.holders.pods_in_domain_of(node))
    detail = f"the disk of volume {blocker.volume} is in use by {holders}"
    return BlockerPhrase(
        detail, f"runs {holders}, which has the disk of the pod's volume {blocker.volume}", holds_for_all_nodes=False
    )


@describe_blocker.register
def _(blocker: b.ClaimInUse, _cluster: Cluster, _node: int) -> BlockerPhrase:
    detail = f"claim {blocker.claim} is ReadWriteOncePod, and {blocker.holder.full_name} is using it"
    return BlockerPhrase(detail, "is ruled out", detail)


@describe_blocker.register
def _(blocker: b.VolumeLimitExceeded, _cluster: Cluster, node: int) -> BlockerPhrase:
    limit, total = blocker.limits[node], blocker.totals.get(node)
    makes = f"the pod would make it {total}" if total else "the pod would exceed that"
    detail = f"{blocker.driver} attaches at most {format_count(limit, 'volume')}, and {makes}"
    return BlockerPhrase(
        detail, f"can attach {format_count(limit, 'volume')} of {blocker.driver}", makes, holds_for_all_nodes=False
    )


@describe_blocker.register
def _(blocker: b.VolumeMissing, _cluster: Cluster, _node: int) -> BlockerPhrase:
    detail = f"claim {blocker.claim} is bound to volume {blocker.volume}, which does not exist"
    return BlockerPhrase(detail, "is ruled out", detail)


@describe_blocker.register(b.VolumeNodeAffinityMismatch)
@describe_blocker.register(b.VolumeInOtherZone)
def _(blocker: b.VolumeNodeAffinityMismatch | b.VolumeInOtherZone, _cluster: Cluster, _node: int) -> BlockerPhrase:
    volume = f"volume {blocker.volume.name} of claim {blocker.claim}"
    return BlockerPhrase(f"{volume} needs {blocker.wanted}", f"cannot reach {volume}, which needs {blocker.wanted}")


@describe_blocker.register
def _(blocker: b.OtherNodeSelected, _cluster: Cluster, _node: int) -> BlockerPhrase:
    claim = blocker.claim
    detail = f"claim {claim.name} is already assigned to node {claim.selected_node}"
    return BlockerPhrase(detail, f"is not {claim.selected_node}, to which claim {claim.name} is already assigned")


@describe_blocker.register
def _(blocker: b.NoStaticVolume, _cluster: Cluster, _node: int) -> BlockerPhrase:
    lack = f"no free PersistentVolume for {describe_claim(blocker.claim)}"
    creates_none = f"class {blocker.storage_class.name} does not create volumes"
    return BlockerPhrase(f"{lack}, and {creates_none}", f"has {lack}", creates_none)


@describe_blocker.register
def _(blocker: b.OutsideAllowedTopology, _cluster: Cluster, _node: int) -> BlockerPhrase:
    terms = (" and ".join(map(str, term.match_label_expressions)) for term in blocker.storage_class.allowed_topologies)
    only = f"class {blocker.storage_class.name} creates volumes only in {format_list(terms, last='or')}"
    return BlockerPhrase(
        f"claim {blocker.claim.name}: {only}", f"cannot get a volume for claim {blocker.claim.name}", only
    )


@describe_blocker.register
def _(blocker: b.NoStorageCapacity, _cluster: Cluster, _node: int) -> BlockerPhrase:
    lack = f"too little {blocker.storage_class.provisioner} storage for {describe_claim(blocker.claim)}"
    return BlockerPhrase(lack, f"has {lack}")


@describe_blocker.register
def _(blocker: b.SpreadLabelMissing, _cluster: Cluster, _node: int) -> BlockerPhrase:
    key = blocker.topology_key
    return BlockerPhrase(
        f"topology spread: no label {key}", f"lacks the label {key}", "the pod's topology spread needs it"
    )


@describe_blocker.register
def _(blocker: b.MaxSkewExceeded, _cluster: Cluster, node: int) -> BlockerPhrase:
    constraint, crowd = blocker.constraint, blocker.matching_pods
    domain = crowd.topology.domain_of[node]
    emptiest = min(blocker.domains, key=lambda other: (crowd.counts[other], other), default=None)
    if len(blocker.domains) < constraint.min_domains:
        against = f"0, since there are {len(blocker.domains)} domains and minDomains is {constraint.min_domains}"
    else:
        against = f"{blocker.global_minimum} in {emptiest}"
    present = format_count(crowd.counts[domain], "matching pod")
    if crowd.counts[domain] - blocker.global_minimum < constraint.max_skew:
        present += " and a nominated one"
    skew = f"{domain} has {present} against {against}"
    rule = f"topology spread over {blocker.topology_key} (maxSkew {constraint.max_skew})"
    return BlockerPhrase(f"{rule}: {skew}", f"would break the pod's {rule}: {skew}", holds_for_all_nodes=False)


@describe_blocker.register
def _(blocker: b.PodAffinityMismatch, cluster: Cluster, node: int) -> BlockerPhrase:
    wanted = " and ".join(dict.fromkeys(map(describe_affinity_term, blocker.terms)))
    if blocker.matching_pods.topology.domain_of[node] is None:
        lack = f"lacks the label {blocker.topology_key}"
    else:
        lack = f"has no pod with {wanted}{_domain_words(cluster, blocker.topology_key, node)}"
    return BlockerPhrase(f"pod affinity: {lack}", lack, "the pod's affinity requires one", holds_for_all_nodes=False)


@describe_blocker.register
def _(blocker: b.PodAntiAffinityConflict, cluster: Cluster, node: int) -> BlockerPhrase:
    there = (
        f"{_pods(blocker.conflicting_pods.pods_in_domain_of(node))}{_domain_words(cluster, blocker.topology_key, node)}"
    )
    key, selector = blocker.topology_key, describe_affinity_term(blocker.term)
    aside = "the pod's anti-affinity forbids that"
    general = f"already has a pod with {selector}" + ("" if key == HOSTNAME_LABEL else f" in its {key}")
    return BlockerPhrase(
        f"anti-affinity to {selector}: has {there}",
        f"already has {there}",
        aside,
        holds_for_all_nodes=False,
        general_fact=general,
    )


@describe_blocker.register
def _(blocker: b.ExistingPodAntiAffinityConflict, cluster: Cluster, node: int) -> BlockerPhrase:
    there = (
        f"{_pods(blocker.conflicting_pods.pods_in_domain_of(node))}{_domain_words(cluster, blocker.topology_key, node)}"
    )
    return BlockerPhrase(
        f"anti-affinity of {there}", f"has {there}, whose anti-affinity keeps this pod away", holds_for_all_nodes=False
    )


@describe_blocker.register
def _(blocker: b.DeviceAllocatedElsewhere, _cluster: Cluster, _node: int) -> BlockerPhrase:
    allocated = f"device claim {blocker.claim} is allocated at {blocker.wanted}"
    return BlockerPhrase(allocated, "cannot reach the pod's devices", allocated)


@describe_blocker.register
def _(blocker: b.NoDevices, _cluster: Cluster, _node: int) -> BlockerPhrase:
    lack = f"no device of class {format_list(blocker.device_classes, last='or')}"
    return BlockerPhrase(f"{lack} for claim {blocker.claim}", f"has {lack}", f"device claim {blocker.claim} needs one")


@describe_blocker.register
def _(blocker: b.NodeUnderPressure, _cluster: Cluster, _node: int) -> BlockerPhrase:
    refuses = "its kubelet then admits only critical pods"
    return BlockerPhrase(f"{blocker.condition}: {refuses}", f"has the condition {blocker.condition}", refuses)


@describe_blocker.register
def _(_blocker: b.NodeNotReady, _cluster: Cluster, _node: int) -> BlockerPhrase:
    return BlockerPhrase("not ready", "is not ready")


@describe_blocker.register
def _(blocker: b.NodeOSMismatch, _cluster: Cluster, _node: int) -> BlockerPhrase:
    return BlockerPhrase(
        f"the pod is for {blocker.wanted}", f"does not run {blocker.wanted}", "the pod is for that system"
    )


@describe_blocker.register
def _(blocker: b.TolerationExpires, _cluster: Cluster, _node: int) -> BlockerPhrase:
    evicts = f"evicts the pod after {blocker.seconds}s"
    return BlockerPhrase(f"taint {blocker.taint} {evicts}", f"has the taint {blocker.taint}, which {evicts}")


@describe_blocker.register
def _(blocker: b.ReportedBlocker, _cluster: Cluster, _node: int) -> BlockerPhrase:
    return BlockerPhrase(blocker.message, f"does not run it: {blocker.message}")


def describe_claim(claim: PersistentVolumeClaim) -> str:
    size = format_amount("storage", to_scheduler_units("storage", claim.size), round_up=True)
    return f"claim {claim.name} ({', '.join([size, *claim.spec.access_modes])})"


def describe_affinity_term(term: PodAffinityTerm) -> str:
    if term.label_selector is None:
        return "(no labelSelector, which matches nothing)"
    return ",".join(map(str, term.label_selector.requirements)) or "any labels"


def _domain_words(cluster: Cluster, key: str, node: int) -> str:
    topology = cluster.nodes.by_label(key)
    domain = topology.domain_of[node]
    alone = key == HOSTNAME_LABEL and domain is not None and first_position(topology.domains[domain]) == node
    return "" if alone else f" in its domain {key}={domain}"


def _pods(pods: Iterable[Pod]) -> str:
    return format_list(sorted(pod.full_name for pod in pods), 2) or "a pod that is nominated for it"
