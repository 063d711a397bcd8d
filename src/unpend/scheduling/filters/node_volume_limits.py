"""A CSI driver attaches only so many volumes to one node."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, positions_in, to_node_set
from unpend.model.csi_migration import csi_driver_of, find_migrated_disk
from unpend.model.meta import ApiObject
from unpend.model.objects.pods import Pod
from unpend.model.objects.storage import (
    CSINode,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    VolumeAttachment,
)
from unpend.model.objects.volume_sources import InTreeDiskSources
from unpend.model.quantities import to_scheduler_units
from unpend.scheduling.blockers import UncheckedRule, VolumeLimitExceeded
from unpend.scheduling.filter_interface import FilterContext, FilterFailure, PreparedFilter
from unpend.scheduling.filter_scenario import FilterScenario
from unpend.scheduling.volume_claims import PodClaim, list_pod_claims

# A driver's name and the volume's handle.
_VolumeId = tuple[str, str]


def prepare(pod: Pod, context: FilterContext) -> PreparedFilter:
    cluster = context.cluster
    pod_volumes = _find_pod_volumes(cluster, pod)
    drivers = sorted({driver for driver, _ in pod_volumes})
    if not drivers:
        return PreparedFilter()
    if cause := cluster.why_unread(CSINode):
        return PreparedFilter([_make_unchecked_failure(cluster.nodes.all, cause)])
    find_limits = _find_limits_in_csi_nodes
    if context.kube_version.reads_volume_limits_from_nodes:
        find_limits = _find_limits_in_nodes_and_csi_nodes
    limits_by_driver = {driver: cluster.cached(find_limits, driver) for driver in drivers}
    attached = cluster.cached(_find_attached_volumes) if context.kube_version.counts_volume_attachments else {}

    def find_failures(scenario: FilterScenario) -> Iterator[FilterFailure]:
        for driver, limits in limits_by_driver.items():
            totals = {}
            for node in positions_in(scenario.nodes):
                if node not in limits:
                    continue
                in_use = _find_volumes_in_use(cluster, scenario, node)
                # A volume that is attached but used by no pod counts again when this pod asks for it.
                added = _count_volumes(driver, pod_volumes - in_use)
                present = _count_volumes(driver, in_use | attached.get(node, set()))
                if added and added + present > limits[node]:
                    totals[node] = added + present
            yield FilterFailure(to_node_set(totals), VolumeLimitExceeded(driver, limits, totals))

    unchecked = []
    if cause := _explain_unread_volumes(context):
        limited_nodes = to_node_set(node for limits in limits_by_driver.values() for node in limits)
        unchecked.append(_make_unchecked_failure(limited_nodes, cause))
    return PreparedFilter(unchecked, find_failures)


def _make_unchecked_failure(nodes: NodeSet, cause: str) -> FilterFailure:
    return FilterFailure(nodes, UncheckedRule("volume limits", cause, "volume-limit"))


def _explain_unread_volumes(context: FilterContext) -> str | None:
    """Why the volumes on a node cannot be counted, or None if they can."""
    kinds: list[type[ApiObject]] = [PersistentVolumeClaim, PersistentVolume, StorageClass]
    if context.kube_version.counts_volume_attachments:
        kinds.append(VolumeAttachment)
    for kind in kinds:
        if cause := context.cluster.why_unread(kind):
            return cause
    return None


def _count_volumes(driver: str, volumes: Iterable[_VolumeId]) -> int:
    return sum(volume_driver == driver for volume_driver, _ in volumes)


def _find_volumes_in_use(cluster: Cluster, scenario: FilterScenario, node: int) -> set[_VolumeId]:
    # Copies of a cluster share its cache, so that only serves a node whose pods are the same in all of them.
    if (
        node not in scenario.leaving
        and node not in scenario.arriving
        and node not in cluster.assigned_pods.changed_nodes
    ):
        return cluster.cached(_find_volumes_of_assigned_pods, node)
    staying = [pod for pod in cluster.assigned_pods.on_node(node) if pod not in scenario.leaving.get(node, ())]
    return _find_volumes_of_pods(cluster, [*staying, *scenario.arriving.get(node, ())])


def _find_volumes_of_assigned_pods(cluster: Cluster, node: int) -> set[_VolumeId]:
    return _find_volumes_of_pods(cluster, cluster.assigned_pods.on_node(node))


def _find_volumes_of_pods(cluster: Cluster, pods: Iterable[Pod]) -> set[_VolumeId]:
    volumes: set[_VolumeId] = set()
    for pod in pods:
        if pod.spec.volumes:
            volumes |= cluster.cached(_find_pod_volumes, pod)
    return volumes


def _find_pod_volumes(cluster: Cluster, pod: Pod) -> set[_VolumeId]:
    """The pod's volumes that a CSI driver attaches."""
    inline = [_identify_in_tree_disk(source) for source in pod.spec.volumes]
    claimed = [_identify_claimed_volume(pod, pod_claim) for pod_claim in list_pod_claims(cluster, pod)]
    return {volume for volume in inline + claimed if volume}


def _identify_claimed_volume(pod: Pod, pod_claim: PodClaim) -> _VolumeId | None:
    if pod_claim.volume:
        if csi := pod_claim.volume.spec.csi:
            return csi.driver, csi.volume_handle
        return _identify_in_tree_disk(pod_claim.volume.spec)
    if pod_claim.storage_class:
        # The volume is yet to be made, so the claim stands in for its handle.
        return csi_driver_of(pod_claim.storage_class.provisioner), f"claim {pod.namespace}/{pod_claim.name}"
    return None


def _identify_in_tree_disk(sources: InTreeDiskSources) -> _VolumeId | None:
    migrated_disk = find_migrated_disk(sources)
    if migrated_disk is None:
        return None
    migration, disk = migrated_disk
    if sources.aws_elastic_block_store:
        # An EBS volume may be written as aws://ZONE/ID.
        return migration.driver, disk.identity.rpartition("/")[2]
    return migration.driver, disk.identity


def _find_limits_in_csi_nodes(cluster: Cluster, driver: str) -> dict[int, int]:
    """The driver's limit on each node that has one."""
    limits = {}
    for position, node in enumerate(cluster.nodes):
        csi_node = cluster.get(CSINode, node.name)
        if csi_node is None:
            continue
        for node_driver in csi_node.spec.drivers or ():
            if node_driver.name == driver and node_driver.allocatable.count is not None:
                limits[position] = node_driver.allocatable.count
    return limits


def _find_limits_in_nodes_and_csi_nodes(cluster: Cluster, driver: str) -> dict[int, int]:
    """Reads the limits in the nodes' allocatable too. Where a node has both, that of its CSINode holds."""
    key = _make_allocatable_key(driver)
    limits = {}
    for position, node in enumerate(cluster.nodes):
        if key in node.status.allocatable:
            limits[position] = to_scheduler_units(key, node.status.allocatable[key])
    return limits | _find_limits_in_csi_nodes(cluster, driver)


def _make_allocatable_key(driver: str) -> str:
    """The resource name of a driver's limit. Kubernetes shortens a long one with a hash, to fit in 63 characters."""
    prefix = "attachable-volumes-csi-"
    if len(prefix + driver) < 63:
        return prefix + driver
    return prefix + driver[:23] + hashlib.sha1(driver.encode(), usedforsecurity=False).hexdigest()[:16]


def _find_attached_volumes(cluster: Cluster) -> dict[int, set[_VolumeId]]:
    """The volumes that have a VolumeAttachment, by node."""
    by_node = defaultdict(set)
    for attachment in cluster.all(VolumeAttachment):
        spec = attachment.spec
        volume = cluster.get(PersistentVolume, spec.source.persistent_volume_name)
        if volume and volume.spec.csi and spec.node_name in cluster.nodes.position:
            by_node[cluster.nodes.position[spec.node_name]].add((spec.attacher, volume.spec.csi.volume_handle))
    return dict(by_node)
