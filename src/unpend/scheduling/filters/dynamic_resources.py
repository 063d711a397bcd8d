"""An allocated device claim ties the pod to its nodes. Allocating one is not simulated."""

import re
from collections.abc import Iterator

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, union
from unpend.model.objects.devices import DeviceClass, ResourceClaim, ResourceSlice
from unpend.model.objects.pods import Pod, PodResourceClaim
from unpend.scheduling import blockers
from unpend.scheduling.blockers import Blocker, UncheckedRule
from unpend.scheduling.filter_interface import FilterContext, FilterFailure, PreparedFilter

_DRIVER_TEST = re.compile(r"""\s*device\.driver\s*==\s*["']([-a-z0-9.]+)["']\s*(?:&&[^|?]*)?""")


def prepare(pod: Pod, context: FilterContext) -> PreparedFilter:
    cluster = context.cluster
    found = [_claim(cluster, pod, use) for use in pod.spec.resource_claims]
    rejections = [one for one in found if isinstance(one, Blocker)]
    elsewhere: list[FilterFailure] = []
    unallocated: list[FilterFailure] = []
    for claim in (one for one in found if isinstance(one, ResourceClaim)):
        if claim.status.allocation is None:
            missing = list(_missing_classes(cluster, claim))
            rejections += missing
            unallocated += [] if missing else _allocation_failures(cluster, claim)
            continue
        others = [holder for holder in claim.status.reserved_for if holder.uid != pod.metadata.uid]
        if wanted := claim.status.allocation.node_selector:
            blocker = blockers.DeviceAllocatedElsewhere(claim.name, wanted, can_deallocate=not others)
            elsewhere.append(FilterFailure(cluster.nodes.all & ~cluster.nodes.match_selector(wanted), blocker))
    unallocated.sort(key=lambda failure: isinstance(failure.blocker, UncheckedRule))
    return PreparedFilter(unallocated + elsewhere, prefilter_blockers=rejections)


def _claim(cluster: Cluster, pod: Pod, use: PodResourceClaim) -> ResourceClaim | Blocker | None:
    """None if the pod turned out to need no claim for this entry."""
    name = use.resource_claim_name
    if not name:
        generated = next((status for status in pod.status.resource_claim_statuses if status.name == use.name), None)
        if generated is None:
            return blockers.DeviceClaimNotReady(use.name, "has not been made from its template")
        if not (name := generated.resource_claim_name):
            return None
    claim = cluster.get(ResourceClaim, name, pod.namespace)
    if claim is None:
        cause = cluster.why_unread_or_omitted(ResourceClaim, pod.namespace)
        doubt = cause and UncheckedRule(f"device claim {name}", cause, "device-claim")
        return doubt or blockers.DeviceClaimNotReady(name, "does not exist")
    if claim.metadata.deletion_timestamp:
        return blockers.DeviceClaimNotReady(name, "is being deleted")
    owned = use.resource_claim_name or pod.controls(claim)
    return claim if owned else blockers.DeviceClaimNotReady(name, "belongs to another pod")


def _missing_classes(cluster: Cluster, claim: ResourceClaim) -> Iterator[Blocker]:
    for choice in (choice for request in claim.spec.devices.requests for choice in request.alternatives):
        name = choice.device_class_name
        if cluster.get(DeviceClass, name) is None:
            cause = cluster.why_unread_or_omitted(DeviceClass)
            doubt = cause and UncheckedRule(f"DeviceClass {name}", cause, "device-claim")
            yield doubt or blockers.DeviceClassMissing(claim.name, choice.name, name)


def _allocation_failures(cluster: Cluster, claim: ResourceClaim) -> Iterator[FilterFailure]:
    everywhere = possible = cluster.nodes.all
    for request in claim.spec.devices.requests if not cluster.why_unread(ResourceSlice) else ():
        classes = tuple(choice.device_class_name for choice in request.alternatives)
        served = union(cluster.cached(_served, name) for name in classes)
        possible &= served
        yield FilterFailure(everywhere & ~served, blockers.NoDevices(claim.name, classes))
    if claim.spec.devices.requests:
        cause = "it still needs allocating, which is not simulated"
        yield FilterFailure(
            possible, UncheckedRule(f"device claim {claim.name}", cause, "device-claim", is_missing_data=False)
        )


def _served(cluster: Cluster, class_name: str) -> NodeSet:
    """The nodes that can reach any device of a driver that the class allows."""
    device_class = cluster.get(DeviceClass, class_name)
    selectors = device_class.spec.selectors if device_class else ()
    drivers = {test[1] for selector in selectors if (test := _DRIVER_TEST.fullmatch(selector.cel.expression))}
    nodes = cluster.nodes
    return union(
        nodes.named(offer.spec.node_name) if offer.spec.node_name else nodes.match_selector(offer.spec.node_selector)
        for offer in cluster.all(ResourceSlice)
        if offer.spec.devices and drivers <= {offer.spec.driver}
    )
