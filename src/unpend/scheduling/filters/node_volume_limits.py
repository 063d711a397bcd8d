"""A CSI driver attaches only so many volumes to one node."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import positions_in, to_node_set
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
from unpend.scheduling.volume_claims import list_pod_claims

# A driver's name and the volume's handle.
_Attachable = tuple[str, str]


def prepare(pod: Pod, context: FilterContext) -> PreparedFilter:
    cluster = context.cluster
    wanted = _attachables(cluster, pod)
    drivers = sorted({driver for driver, _ in wanted})
    if not drivers:
        return PreparedFilter()
    if cause := cluster.why_unread(CSINode):
        return PreparedFilter([FilterFailure(cluster.nodes.all, UncheckedRule("volume limits", cause, "volume-limit"))])
    limits = {
        driver: cluster.cached(_limits, driver, context.kube_version.reads_volume_limits_from_nodes)
        for driver in drivers
    }
    attachments = cluster.cached(_attachments) if context.kube_version.counts_volume_attachments else {}

    def over_limit(scenario: FilterScenario) -> Iterator[FilterFailure]:
        for driver in drivers:
            totals = {}
            for node in positions_in(scenario.nodes):
                if node not in limits[driver]:
                    continue
                used = _in_use(cluster, scenario, node)
                # A volume that is attached but used by no pod counts again when this pod asks for it.
                added, present = _count(driver, wanted - used), _count(driver, used | attachments.get(node, set()))
                if added and added + present > limits[driver][node]:
                    totals[node] = added + present
            yield FilterFailure(to_node_set(totals), VolumeLimitExceeded(driver, limits[driver], totals))

    kinds: list[type[ApiObject]] = [PersistentVolumeClaim, PersistentVolume, StorageClass, VolumeAttachment]
    cause = next(
        filter(None, map(cluster.why_unread, kinds if context.kube_version.counts_volume_attachments else kinds[:-1])),
        None,
    )
    limited = to_node_set(node for driver in drivers for node in limits[driver]) if cause else 0
    return PreparedFilter(
        [FilterFailure(limited, UncheckedRule("volume limits", cause, "volume-limit"))] if cause else (), over_limit
    )


def _count(driver: str, volumes: Iterable[_Attachable]) -> int:
    return sum(owner == driver for owner, _ in volumes)


def _in_use(cluster: Cluster, scenario: FilterScenario, node: int) -> set[_Attachable]:
    if not any(node in nodes for nodes in (scenario.leaving, scenario.arriving, cluster.assigned_pods.changed_nodes)):
        return cluster.cached(_used_by_residents, node)
    staying = [pod for pod in cluster.assigned_pods.on_node(node) if pod not in scenario.leaving.get(node, ())]
    return _used_by(cluster, [*staying, *scenario.arriving.get(node, ())])


def _used_by_residents(cluster: Cluster, node: int) -> set[_Attachable]:
    return _used_by(cluster, cluster.assigned_pods.on_node(node))


def _used_by(cluster: Cluster, pods: Iterable[Pod]) -> set[_Attachable]:
    return {volume for pod in pods if pod.spec.volumes for volume in cluster.cached(_attachables, pod)}


def _attachables(cluster: Cluster, pod: Pod) -> set[_Attachable]:
    found = {_in_tree(source) for source in pod.spec.volumes}
    for use in list_pod_claims(cluster, pod):
        if use.volume:
            csi = use.volume.spec.csi
            found.add((csi.driver, csi.volume_handle) if csi else _in_tree(use.volume.spec))
        elif use.storage_class:
            found.add((csi_driver_of(use.storage_class.provisioner), f"claim {pod.namespace}/{use.name}"))
    return {one for one in found if one}


def _in_tree(sources: InTreeDiskSources) -> _Attachable | None:
    if not (found := find_migrated_disk(sources)):
        return None
    migration, disk = found
    # An EBS volume may be written as aws://ZONE/ID.
    return migration.driver, disk.identity.rpartition("/")[2] if sources.aws_elastic_block_store else disk.identity


def _limits(cluster: Cluster, driver: str, also_from_nodes: bool) -> dict[int, int]:  # noqa: FBT001
    limits = {}
    key = _allocatable_key(driver)
    for position, node in enumerate(cluster.nodes):
        if also_from_nodes and key in node.status.allocatable:
            limits[position] = to_scheduler_units(key, node.status.allocatable[key])
        csi_node = cluster.get(CSINode, node.name)
        for entry in (csi_node and csi_node.spec.drivers) or ():
            if entry.name == driver and entry.allocatable.count is not None:
                limits[position] = entry.allocatable.count
    return limits


def _allocatable_key(driver: str) -> str:
    prefix = "attachable-volumes-csi-"
    if len(prefix + driver) < 63:
        return prefix + driver
    return prefix + driver[:23] + hashlib.sha1(driver.encode(), usedforsecurity=False).hexdigest()[:16]


def _attachments(cluster: Cluster) -> dict[int, set[_Attachable]]:
    found = defaultdict(set)
    for attachment in cluster.all(VolumeAttachment):
        spec = attachment.spec
        volume = cluster.get(PersistentVolume, spec.source.persistent_volume_name)
        if volume and volume.spec.csi and spec.node_name in cluster.nodes.position:
            found[cluster.nodes.position[spec.node_name]].add((spec.attacher, volume.spec.csi.volume_handle))
    return dict(found)
