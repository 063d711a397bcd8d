"""Words for a blocker on a node: the one place where blockers become sentences."""

from collections import Counter
from collections.abc import Iterable
from functools import singledispatch
from typing import NamedTuple

from unpend.diagnosis import node_health
from unpend.diagnosis.findings import topmost_owner
from unpend.diagnosis.words import amount, count, listing, resource_name
from unpend.model.cluster import Cluster
from unpend.model.node_sets import first
from unpend.model.nodes import HOSTNAME
from unpend.model.pods import Pod, PodAffinityTerm
from unpend.model.quantities import units
from unpend.model.requests import request
from unpend.model.storage import PersistentVolumeClaim
from unpend.scheduling import blockers as b


class Phrase(NamedTuple):
    # For the table and the JSON.
    detail: str
    # Follows a node's name: "has 60m CPU free".
    fact: str
    # What makes the fact a problem: "the pod asks for 100m".
    aside: str = ""
    # Whether the fact holds, in these words, for every node that has the blocker.
    uniform: bool = True
    # A less exact fact that does, where that says enough.
    in_general: str = ""


def clauses(phrases: Iterable[Phrase], *, in_general: bool = False) -> str:
    worded = (one._replace(fact=one.in_general) if in_general and one.in_general else one for one in phrases)
    distinct = list({one.fact: one for one in worded}.values())
    if len(distinct) == 1 and distinct[0].aside:
        return f"{distinct[0].fact}, and {distinct[0].aside}"
    more = [f"has {count(len(distinct) - 3, 'more obstacle')}"] if len(distinct) > 3 else []
    return listing([*(f"{one.fact} ({one.aside})" if one.aside else one.fact for one in distinct[:3]), *more])


@singledispatch
def phrase(blocker: b.Blocker, _cluster: Cluster, _node: int) -> Phrase:
    raise NotImplementedError(type(blocker).__name__)


@phrase.register
def _(blocker: b.Unchecked, _cluster: Cluster, _node: int) -> Phrase:
    return Phrase(f"not checked: {blocker.what}, because {blocker.cause}", f"was not checked for {blocker.what}")


@phrase.register
def _(_blocker: b.Cordoned, _cluster: Cluster, _node: int) -> Phrase:
    return Phrase("cordoned", "is cordoned")


@phrase.register
def _(blocker: b.OtherNodeNamed, _cluster: Cluster, _node: int) -> Phrase:
    return Phrase(f"nodeName {blocker.name}", f"is not {blocker.name}")


@phrase.register
def _(blocker: b.Tainted, cluster: Cluster, node: int) -> Phrase:
    if ailment := node_health.ailment_of(blocker):
        state = node_health.state_of(cluster.nodes[node], ailment)
        return Phrase(f"{ailment.state} (taint {blocker.taint})", state)
    return Phrase(f"taint {blocker.taint}", f"has the taint {blocker.taint}", "the pod does not tolerate it")


@phrase.register
def _(blocker: b.Unselected, _cluster: Cluster, _node: int) -> Phrase:
    return Phrase(f"{blocker.source} {blocker.wanted}", f"does not match the pod's {blocker.source} {blocker.wanted}")


@phrase.register
def _(blocker: b.OutsideProfile, _cluster: Cluster, _node: int) -> Phrase:
    added = f"the scheduler profile's added affinity {blocker.wanted}"
    return Phrase(added, f"does not match {added}")


@phrase.register
def _(blocker: b.MissingFeature, _cluster: Cluster, _node: int) -> Phrase:
    return Phrase(f"kubelet feature {blocker.feature}", f"lacks the kubelet feature {blocker.feature}")


@phrase.register
def _(blocker: b.PortTaken, _cluster: Cluster, node: int) -> Phrase:
    port, holders = f"host port {blocker.port.host_port}/{blocker.port.protocol}", _pods(blocker.holders.get(node, ()))
    return Phrase(
        f"{port} is taken by {holders}",
        f"has {port} taken by {holders}",
        "the pod needs it",
        uniform=False,
        in_general=f"has {port} taken",
    )


@phrase.register
def _(blocker: b.Insufficient, cluster: Cluster, node: int) -> Phrase:
    resource, name = blocker.resource, resource_name(blocker.resource)
    whole = cluster.allocatable.free(resource, node)
    if resource == "pods":
        return Phrase(f"pods: all {whole} places are taken", f"is at its limit of {count(whole, 'pod')}", uniform=False)
    needed, total = amount(resource, blocker.needed, round_up=True), amount(resource, whole)
    asks = f"the pod asks for {needed}"
    if not whole:
        return Phrase(f"{resource}: needs {needed}, the node has none", f"has no {name}", asks, uniform=False)
    left = (blocker.room or cluster.allocatable).free(resource, node)
    if blocker.room is None or left == whole:
        detail = f"{resource}: needs {needed}, the node has {total} in all"
        return Phrase(detail, f"has only {total} {name} for pods", asks, uniform=False)
    free = amount(resource, max(left, 0))
    detail = f"{resource}: needs {needed}, {free} of {total} free ({_largest_holder(blocker, cluster, node)})"
    in_all = f" and only {total} in all" if whole < blocker.needed else ""
    return Phrase(detail, f"has {free if left > 0 else 'no'} {name} free{in_all}", asks, uniform=False)


def _largest_holder(blocker: b.Insufficient, cluster: Cluster, node: int) -> str:
    resource = blocker.resource
    nominated = blocker.held_for.get(node, ())
    if held := sum(request(pod, resource) for pod in nominated):
        return f"{amount(resource, held)} is held for {_pods(nominated)}, nominated for this node"
    changed = node in cluster.residents.changed_nodes
    return _holder_words(cluster, resource, node) if changed else cluster.derived(_holder_words, resource, node)


def _holder_words(cluster: Cluster, resource: str, node: int) -> str:
    # Replicas on one node count together. They share their nearest controller.
    held: Counter[object] = Counter()
    sample: dict[object, Pod] = {}
    for pod in cluster.residents.on(node):
        key = (pod.metadata.namespace, pod.metadata.owner_references or pod.metadata.name)
        held[key] += request(pod, resource)
        sample.setdefault(key, pod)
    largest = min(held, key=lambda key: (-held[key], sample[key].full_name))
    pod, owner = sample[largest], topmost_owner(cluster, sample[largest])
    name = f"{pod.namespace}/{owner.name}" if owner and owner.kind != "Node" else pod.full_name
    return f"{name} holds {amount(resource, held[largest])}"


@phrase.register
def _(blocker: b.DiskInUse, _cluster: Cluster, node: int) -> Phrase:
    holders = _pods(blocker.holders.near(node))
    detail = f"the disk of volume {blocker.volume} is in use by {holders}"
    return Phrase(detail, f"runs {holders}, which has the disk of the pod's volume {blocker.volume}", uniform=False)


@phrase.register
def _(blocker: b.ClaimInUse, _cluster: Cluster, _node: int) -> Phrase:
    detail = f"claim {blocker.claim} is ReadWriteOncePod, and {blocker.holder.full_name} is using it"
    return Phrase(detail, "is ruled out", detail)


@phrase.register
def _(blocker: b.VolumeLimit, _cluster: Cluster, node: int) -> Phrase:
    limit, total = blocker.limits[node], blocker.totals.get(node)
    makes = f"the pod would make it {total}" if total else "the pod would exceed that"
    detail = f"{blocker.driver} attaches at most {count(limit, 'volume')}, and {makes}"
    return Phrase(detail, f"can attach {count(limit, 'volume')} of {blocker.driver}", makes, uniform=False)


@phrase.register
def _(blocker: b.VolumeMissing, _cluster: Cluster, _node: int) -> Phrase:
    detail = f"claim {blocker.claim} is bound to volume {blocker.volume}, which does not exist"
    return Phrase(detail, "is ruled out", detail)


@phrase.register(b.VolumeElsewhere)
@phrase.register(b.VolumeInOtherZone)
def _(blocker: b.VolumeElsewhere | b.VolumeInOtherZone, _cluster: Cluster, _node: int) -> Phrase:
    volume = f"volume {blocker.volume.name} of claim {blocker.claim}"
    return Phrase(f"{volume} needs {blocker.wanted}", f"cannot reach {volume}, which needs {blocker.wanted}")


@phrase.register
def _(blocker: b.OtherNodeSelected, _cluster: Cluster, _node: int) -> Phrase:
    claim = blocker.claim
    detail = f"claim {claim.name} is already assigned to node {claim.selected_node}"
    return Phrase(detail, f"is not {claim.selected_node}, to which claim {claim.name} is already assigned")


@phrase.register
def _(blocker: b.NoStaticVolume, _cluster: Cluster, _node: int) -> Phrase:
    lack = f"no free PersistentVolume for {claim_words(blocker.claim)}"
    creates_none = f"class {blocker.storage_class.name} does not create volumes"
    return Phrase(f"{lack}, and {creates_none}", f"has {lack}", creates_none)


@phrase.register
def _(blocker: b.OutsideAllowedTopology, _cluster: Cluster, _node: int) -> Phrase:
    terms = (" and ".join(map(str, term.match_label_expressions)) for term in blocker.storage_class.allowed_topologies)
    only = f"class {blocker.storage_class.name} creates volumes only in {listing(terms, last='or')}"
    return Phrase(f"claim {blocker.claim.name}: {only}", f"cannot get a volume for claim {blocker.claim.name}", only)


@phrase.register
def _(blocker: b.NoStorageCapacity, _cluster: Cluster, _node: int) -> Phrase:
    lack = f"too little {blocker.storage_class.provisioner} storage for {claim_words(blocker.claim)}"
    return Phrase(lack, f"has {lack}")


@phrase.register
def _(blocker: b.SpreadLabelMissing, _cluster: Cluster, _node: int) -> Phrase:
    key = blocker.topology_key
    return Phrase(f"topology spread: no label {key}", f"lacks the label {key}", "the pod's topology spread needs it")


@phrase.register
def _(blocker: b.TooSkewed, _cluster: Cluster, node: int) -> Phrase:
    constraint, crowd = blocker.constraint, blocker.matching
    domain = crowd.topology.domain_of[node]
    emptiest = min(blocker.domains, key=lambda other: (crowd.counts[other], other), default=None)
    if len(blocker.domains) < constraint.min_domains:
        against = f"0, since there are {len(blocker.domains)} domains and minDomains is {constraint.min_domains}"
    else:
        against = f"{blocker.lowest} in {emptiest}"
    present = count(crowd.counts[domain], "matching pod")
    if crowd.counts[domain] - blocker.lowest < constraint.max_skew:
        present += " and a nominated one"
    skew = f"{domain} has {present} against {against}"
    rule = f"topology spread over {blocker.topology_key} (maxSkew {constraint.max_skew})"
    return Phrase(f"{rule}: {skew}", f"would break the pod's {rule}: {skew}", uniform=False)


@phrase.register
def _(blocker: b.NoCompanion, cluster: Cluster, node: int) -> Phrase:
    wanted = " and ".join(dict.fromkeys(map(term_words, blocker.terms)))
    if blocker.companions.topology.domain_of[node] is None:
        lack = f"lacks the label {blocker.topology_key}"
    else:
        lack = f"has no pod with {wanted}{_domain_words(cluster, blocker.topology_key, node)}"
    return Phrase(f"pod affinity: {lack}", lack, "the pod's affinity requires one", uniform=False)


@phrase.register
def _(blocker: b.Avoids, cluster: Cluster, node: int) -> Phrase:
    there = f"{_pods(blocker.avoided.near(node))}{_domain_words(cluster, blocker.topology_key, node)}"
    key, selector = blocker.topology_key, term_words(blocker.term)
    aside = "the pod's anti-affinity forbids that"
    general = f"already has a pod with {selector}" + ("" if key == HOSTNAME else f" in its {key}")
    return Phrase(
        f"anti-affinity to {selector}: has {there}", f"already has {there}", aside, uniform=False, in_general=general
    )


@phrase.register
def _(blocker: b.AvoidedBy, cluster: Cluster, node: int) -> Phrase:
    there = f"{_pods(blocker.avoiding.near(node))}{_domain_words(cluster, blocker.topology_key, node)}"
    return Phrase(f"anti-affinity of {there}", f"has {there}, whose anti-affinity keeps this pod away", uniform=False)


@phrase.register
def _(blocker: b.DeviceElsewhere, _cluster: Cluster, _node: int) -> Phrase:
    allocated = f"device claim {blocker.claim} is allocated at {blocker.wanted}"
    return Phrase(allocated, "cannot reach the pod's devices", allocated)


@phrase.register
def _(blocker: b.NoDevices, _cluster: Cluster, _node: int) -> Phrase:
    lack = f"no device of class {listing(blocker.device_classes, last='or')}"
    return Phrase(f"{lack} for claim {blocker.claim}", f"has {lack}", f"device claim {blocker.claim} needs one")


@phrase.register
def _(blocker: b.UnderPressure, _cluster: Cluster, _node: int) -> Phrase:
    refuses = "its kubelet then admits only critical pods"
    return Phrase(f"{blocker.condition}: {refuses}", f"has the condition {blocker.condition}", refuses)


@phrase.register
def _(_blocker: b.NotReady, _cluster: Cluster, _node: int) -> Phrase:
    return Phrase("not ready", "is not ready")


@phrase.register
def _(blocker: b.OtherSystem, _cluster: Cluster, _node: int) -> Phrase:
    return Phrase(f"the pod is for {blocker.wanted}", f"does not run {blocker.wanted}", "the pod is for that system")


@phrase.register
def _(blocker: b.ToleratedBriefly, _cluster: Cluster, _node: int) -> Phrase:
    evicts = f"evicts the pod after {blocker.seconds}s"
    return Phrase(f"taint {blocker.taint} {evicts}", f"has the taint {blocker.taint}, which {evicts}")


@phrase.register
def _(blocker: b.Reported, _cluster: Cluster, _node: int) -> Phrase:
    return Phrase(blocker.words, f"does not run it: {blocker.words}")


def claim_words(claim: PersistentVolumeClaim) -> str:
    size = amount("storage", units("storage", claim.size), round_up=True)
    return f"claim {claim.name} ({', '.join([size, *claim.spec.access_modes])})"


def term_words(term: PodAffinityTerm) -> str:
    if term.label_selector is None:
        return "(no labelSelector, which matches nothing)"
    return ",".join(map(str, term.label_selector.requirements)) or "any labels"


def _domain_words(cluster: Cluster, key: str, node: int) -> str:
    topology = cluster.nodes.by_label(key)
    domain = topology.domain_of[node]
    alone = key == HOSTNAME and domain is not None and first(topology.domains[domain]) == node
    return "" if alone else f" in its domain {key}={domain}"


def _pods(pods: Iterable[Pod]) -> str:
    return listing(sorted(pod.full_name for pod in pods), 2) or "a pod that is nominated for it"
