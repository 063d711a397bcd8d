"""An allocated device claim ties the pod to the nodes that can reach its devices.

Allocating a claim is not simulated. An unallocated claim only rules out the nodes that plainly have no such device, and
leaves the others unchecked.
"""

import re
from collections.abc import Iterator

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, union
from unpend.model.objects.devices import DeviceClass, ResourceClaim, ResourceSlice
from unpend.model.objects.pods import Pod, PodResourceClaim
from unpend.model.selectors import NodeSelector
from unpend.scheduling.blockers import (
    Blocker,
    DeviceAllocatedElsewhere,
    DeviceClaimNotReady,
    DeviceClassMissing,
    NoDevices,
    UncheckedRule,
)
from unpend.scheduling.filter_interface import FilterContext, FilterFailure, PreparedFilter

# A CEL expression that only the devices of one driver can meet: `device.driver == "gpu.example" && ...`.
_DRIVER_TEST = re.compile(r"""\s*device\.driver\s*==\s*["']([-a-z0-9.]+)["']\s*(?:&&[^|?]*)?""")


def prepare(pod: Pod, context: FilterContext) -> PreparedFilter:
    cluster = context.cluster
    claims: list[ResourceClaim] = []
    rejections: list[Blocker] = []
    for pod_claim in pod.spec.resource_claims:
        match _resolve_claim(cluster, pod, pod_claim):
            case ResourceClaim() as claim:
                claims.append(claim)
            case Blocker() as blocker:
                rejections.append(blocker)

    unallocated_failures: list[FilterFailure] = []
    allocated_failures: list[FilterFailure] = []
    for claim in claims:
        if claim.status.allocation is not None:
            allocated_failures += _check_allocated_claim(cluster, pod, claim, claim.status.allocation.node_selector)
        elif missing_classes := list(_check_device_classes(cluster, claim)):
            rejections += missing_classes
        else:
            unallocated_failures += _check_unallocated_claim(cluster, claim)
    # A node that plainly lacks the devices of one claim fails, whatever is unchecked about another claim.
    unallocated_failures.sort(key=lambda failure: isinstance(failure.blocker, UncheckedRule))
    return PreparedFilter(unallocated_failures + allocated_failures, prefilter_blockers=rejections)


def _resolve_claim(cluster: Cluster, pod: Pod, pod_claim: PodResourceClaim) -> ResourceClaim | Blocker | None:
    """Returns the claim, or why it cannot be used, or None if the pod turned out to need no claim for this entry."""
    if pod_claim.resource_claim_name:
        return _find_claim(cluster, pod, pod_claim.resource_claim_name)
    # The claim is made from a template, and the pod's status has its name.
    status = next((status for status in pod.status.resource_claim_statuses if status.name == pod_claim.name), None)
    if status is None:
        return DeviceClaimNotReady(pod_claim.name, "has not been made from its template")
    if not status.resource_claim_name:
        return None
    claim = _find_claim(cluster, pod, status.resource_claim_name)
    if isinstance(claim, ResourceClaim) and not pod.controls(claim):
        return DeviceClaimNotReady(claim.name, "belongs to another pod")
    return claim


def _find_claim(cluster: Cluster, pod: Pod, name: str) -> ResourceClaim | Blocker:
    claim = cluster.get(ResourceClaim, name, pod.namespace)
    if claim is None:
        if cause := cluster.why_unread_or_omitted(ResourceClaim, pod.namespace):
            return UncheckedRule(f"device claim {name}", cause, "device-claim")
        return DeviceClaimNotReady(name, "does not exist")
    if claim.metadata.deletion_timestamp:
        return DeviceClaimNotReady(name, "is being deleted")
    return claim


def _check_allocated_claim(
    cluster: Cluster, pod: Pod, claim: ResourceClaim, node_selector: NodeSelector | None
) -> Iterator[FilterFailure]:
    if node_selector is None:
        return
    is_shared = any(consumer.uid != pod.metadata.uid for consumer in claim.status.reserved_for)
    blocker = DeviceAllocatedElsewhere(claim.name, node_selector, can_deallocate=not is_shared)
    yield FilterFailure(cluster.nodes.all & ~cluster.nodes.match_selector(node_selector), blocker)


def _check_device_classes(cluster: Cluster, claim: ResourceClaim) -> Iterator[Blocker]:
    for request in claim.spec.devices.requests:
        for alternative in request.alternatives:
            class_name = alternative.device_class_name
            if cluster.get(DeviceClass, class_name) is not None:
                continue
            if cause := cluster.why_unread_or_omitted(DeviceClass):
                yield UncheckedRule(f"DeviceClass {class_name}", cause, "device-claim")
            else:
                yield DeviceClassMissing(claim.name, alternative.name, class_name)


def _check_unallocated_claim(cluster: Cluster, claim: ResourceClaim) -> Iterator[FilterFailure]:
    if not claim.spec.devices.requests:
        return
    possible_nodes = cluster.nodes.all
    if not cluster.why_unread(ResourceSlice):
        for request in claim.spec.devices.requests:
            class_names = tuple(alternative.device_class_name for alternative in request.alternatives)
            with_devices = union(cluster.cached(_find_nodes_with_devices, name) for name in class_names)
            possible_nodes &= with_devices
            yield FilterFailure(cluster.nodes.all & ~with_devices, NoDevices(claim.name, class_names))
    cause = "it still needs allocating, which is not simulated"
    unchecked = UncheckedRule(f"device claim {claim.name}", cause, "device-claim", is_missing_data=False)
    yield FilterFailure(possible_nodes, unchecked)


def _find_nodes_with_devices(cluster: Cluster, class_name: str) -> NodeSet:
    """The nodes that can reach any device of a driver that the class allows."""
    required_drivers = _find_required_drivers(cluster.get(DeviceClass, class_name))
    nodes: NodeSet = 0
    for resource_slice in cluster.all(ResourceSlice):
        spec = resource_slice.spec
        if not spec.devices or not required_drivers <= {spec.driver}:
            continue
        if spec.node_name:
            nodes |= cluster.nodes.named(spec.node_name)
        else:
            nodes |= cluster.nodes.match_selector(spec.node_selector)
    return nodes


def _find_required_drivers(device_class: DeviceClass | None) -> set[str]:
    if device_class is None:
        return set()
    matches = (_DRIVER_TEST.fullmatch(selector.cel.expression) for selector in device_class.spec.selectors)
    return {match[1] for match in matches if match}
