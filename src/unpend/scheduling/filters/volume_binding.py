"""Bound volumes must be reachable from the node, and the other claims must find or get one there."""

from collections import defaultdict
from collections.abc import Iterator

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, to_node_set, union
from unpend.model.csi_migration import MIGRATED_PLUGINS_ANNOTATION, find_migrated_disk, translate_volume_affinity
from unpend.model.objects.pods import Pod
from unpend.model.objects.storage import (
    NO_PROVISIONER,
    CSIDriver,
    CSINode,
    CSIStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
)
from unpend.scheduling import blockers
from unpend.scheduling.blockers import Blocker, UncheckedRule
from unpend.scheduling.filter_interface import FilterContext, FilterFailure, PreparedFilter
from unpend.scheduling.volume_claims import (
    PodClaim,
    check_storage_class_unread,
    check_volume_unread,
    list_pod_claims,
    make_missing_claim_blocker,
)

_BOUND, _UNBOUND = "bound", "unbound"
_Delayed = tuple[PersistentVolumeClaim, StorageClass]


def prepare(pod: Pod, context: FilterContext) -> PreparedFilter:
    cluster = context.cluster
    unusable: list[Blocker] = []
    unbound: list[Blocker] = []
    failures: list[FilterFailure] = []
    delayed: list[_Delayed] = []
    for use in list_pod_claims(cluster, pod):
        if not use.claim:
            unusable.append(make_missing_claim_blocker(cluster, pod, use))
        elif blocker := _unusable(pod, use, use.claim):
            unusable.append(blocker)
        elif use.claim.is_bound:
            failures += _out_of_reach(cluster, use.claim, use.volume)
        elif use.waits_for_first_consumer and use.storage_class:
            delayed.append((use.claim, use.storage_class))
        else:
            unbound.append(check_storage_class_unread(cluster, use.claim) or blockers.ClaimUnbound(use.claim))
    return PreparedFilter([*failures, *_unprovided(cluster, delayed)], prefilter_blockers=unusable + unbound)


def _unusable(pod: Pod, use: PodClaim, claim: PersistentVolumeClaim) -> Blocker | None:
    if claim.status.phase == "Lost":
        return blockers.ClaimLost(claim.name, claim.spec.volume_name)
    if claim.metadata.deletion_timestamp:
        return blockers.ClaimDeleting(claim.name)
    if use.is_ephemeral and not pod.controls(claim):
        return blockers.ClaimNotOwned(claim.name)
    return None


def _out_of_reach(
    cluster: Cluster, claim: PersistentVolumeClaim, volume: PersistentVolume | None
) -> Iterator[FilterFailure]:
    nodes = cluster.nodes
    if volume is None:
        blocker = check_volume_unread(cluster, claim) or blockers.VolumeMissing(claim.name, claim.spec.volume_name)
        yield FilterFailure(nodes.all, blocker, _BOUND)
        return
    views = [(nodes.all, volume.spec.node_affinity.required)]
    if (disk := find_migrated_disk(volume.spec)) and (zone_key := disk[0].zone_key):
        migrated = cluster.cached(_migrated_nodes, disk[0].plugin)
        views = [(nodes.all & ~migrated, views[0][1]), (migrated, translate_volume_affinity(volume, zone_key))]
    for judged, wanted in views:
        if wanted:
            elsewhere = judged & ~nodes.match_selector(wanted, labels_only=True)
            yield FilterFailure(elsewhere, blockers.VolumeNodeAffinityMismatch(claim.name, volume, wanted), _BOUND)


def _migrated_nodes(cluster: Cluster, plugin: str) -> NodeSet:
    return to_node_set(
        cluster.nodes.position[one.name]
        for one in cluster.all(CSINode)
        if one.name in cluster.nodes.position
        and plugin in one.metadata.annotations.get(MIGRATED_PLUGINS_ANNOTATION, "").split(",")
    )


def _unprovided(cluster: Cluster, delayed: list[_Delayed]) -> Iterator[FilterFailure]:
    nodes = cluster.nodes
    to_provision: list[tuple[_Delayed, NodeSet]] = []
    for claim, storage_class in delayed:
        if claim.selected_node is not None:
            chosen = nodes.named(claim.selected_node)
            yield FilterFailure(nodes.all & ~chosen, blockers.OtherNodeSelected(claim, storage_class), _UNBOUND)
            to_provision.append(((claim, storage_class), chosen))
    taken: dict[PersistentVolume, NodeSet] = defaultdict(int)
    for claim, storage_class in sorted(delayed, key=lambda pair: pair[0].size):
        if claim.selected_node is None:
            to_provision.append(((claim, storage_class), _unmatched(cluster, claim, taken)))
    for (claim, storage_class), needing in to_provision:
        cause = cluster.why_unread(PersistentVolume) if claim.selected_node is None else None
        for failing, blocker in _unprovisionable(cluster, claim, storage_class):
            doubt = cause and UncheckedRule(f"existing volumes for claim {claim.name}", cause, "volume-no-pv")
            yield FilterFailure(needing & failing, doubt or blocker, _UNBOUND)


def _unmatched(cluster: Cluster, claim: PersistentVolumeClaim, taken: dict[PersistentVolume, NodeSet]) -> NodeSet:
    """The nodes with no existing volume for the claim. `taken` gains the nodes on which each volume is now used."""
    unmatched = cluster.nodes.all
    for volume in find_candidate_volumes(cluster, claim):
        reach = cluster.nodes.match_selector(volume.spec.node_affinity.required, labels_only=True)
        matched = unmatched & reach & ~taken[volume]
        taken[volume] |= matched
        unmatched &= ~matched
    return unmatched


def find_candidate_volumes(cluster: Cluster, claim: PersistentVolumeClaim) -> list[PersistentVolume]:
    """The existing volumes that an unbound claim could take, in order of preference."""
    suitable = [volume for volume in cluster.cached(_volumes_by_size, claim.class_name) if _suits(volume, claim)]
    reserved = [volume for volume in suitable if _reserved_for(volume, claim)]
    return reserved[:1] or [volume for volume in suitable if _available_to(volume, claim)]


def _volumes_by_size(cluster: Cluster, class_name: str) -> list[PersistentVolume]:
    return sorted((v for v in cluster.all(PersistentVolume) if v.class_name == class_name), key=lambda v: v.size)


def _suits(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    return (
        volume.size >= claim.size
        and volume.spec.volume_mode == claim.spec.volume_mode
        and volume.spec.volume_attributes_class_name == claim.spec.volume_attributes_class_name
        and volume.metadata.deletion_timestamp is None
    )


def _reserved_for(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    named = volume.spec.claim_ref
    if named is None or (named.namespace, named.name) != (claim.namespace, claim.name):
        return False
    return named.uid in ("", claim.metadata.uid)


def _available_to(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    return (
        volume.spec.claim_ref is None
        and volume.status.phase == "Available"
        and set(claim.spec.access_modes) <= set(volume.spec.access_modes)
        and (claim.spec.selector is None or claim.spec.selector.matches(volume.metadata.labels))
    )


def _unprovisionable(
    cluster: Cluster, claim: PersistentVolumeClaim, storage_class: StorageClass
) -> Iterator[tuple[NodeSet, Blocker]]:
    nodes = cluster.nodes
    if storage_class.provisioner in ("", NO_PROVISIONER):
        yield nodes.all, blockers.NoStaticVolume(claim, storage_class)
        return
    if storage_class.allowed_topologies:
        terms = [term.match_label_expressions for term in storage_class.allowed_topologies]
        allowed = union(nodes.match_requirements(term) for term in terms if term)
        yield nodes.all & ~allowed, blockers.OutsideAllowedTopology(claim, storage_class)
    driver = cluster.get(CSIDriver, storage_class.provisioner)
    tracked = driver is not None and driver.spec.storage_capacity
    if cause := cluster.why_unread(CSIStorageCapacity if tracked else CSIDriver):
        yield nodes.all, UncheckedRule(f"storage capacity for claim {claim.name}", cause, "volume-capacity")
    elif tracked and claim.size:
        yield nodes.all & ~_with_capacity(cluster, claim), blockers.NoStorageCapacity(claim, storage_class)


def _with_capacity(cluster: Cluster, claim: PersistentVolumeClaim) -> NodeSet:
    return union(
        cluster.nodes.match_requirements(offer.node_topology.requirements)
        for offer in cluster.all(CSIStorageCapacity)
        if offer.storage_class_name == claim.class_name
        and offer.node_topology
        and offer.largest_volume_size >= claim.size
    )
