"""Some inline disks cannot be shared on a node, and a ReadWriteOncePod claim cannot be shared at all."""

from collections.abc import Iterator
from itertools import chain

from unpend.cluster.cluster import Cluster
from unpend.model.objects.pods import Pod
from unpend.model.objects.volume_sources import InTreeDisk, Volume
from unpend.scheduling.blockers import ClaimInUse, DiskInUse
from unpend.scheduling.domain_counts import DomainCounts
from unpend.scheduling.filter_interface import FilterContext, FilterFailure, PreparedFilter
from unpend.scheduling.filter_scenario import FilterScenario
from unpend.scheduling.volume_claims import PodClaim, list_pod_claims, make_missing_claim_blocker


def prepare(pod: Pod, context: FilterContext) -> PreparedFilter:
    cluster = context.cluster
    pod_claims = [pod_claim for pod_claim in list_pod_claims(cluster, pod) if not pod_claim.is_ephemeral]
    rejections = [
        make_missing_claim_blocker(cluster, pod, pod_claim) for pod_claim in pod_claims if not pod_claim.claim
    ]
    disk_blockers = [_make_disk_blocker(cluster, volume) for volume in pod.spec.volumes if volume.exclusive_disk]
    exclusive_names = sorted({pod_claim.name for pod_claim in pod_claims if _is_read_write_once_pod(pod_claim)})
    claim_blockers = list(_find_claims_in_use(cluster, pod.namespace, exclusive_names))
    if not disk_blockers and not claim_blockers:
        return PreparedFilter(prefilter_blockers=rejections)

    # When pods come and go, the scheduler compares the claim's name and not its namespace.
    def shares_claim(other_pod: Pod) -> bool:
        return any(name in exclusive_names for name in other_pod.claim_names)

    in_any_namespace = [user for name in exclusive_names for user in cluster.assigned_pods.find_by_claim_name(name)]
    holders = [blocker.holder for blocker in claim_blockers]
    users = DomainCounts(cluster.nodes, cluster.nodes.single_domain, holders, shares_claim, removable=in_any_namespace)

    def find_claim_taken_by_arrival(scenario: FilterScenario) -> list[ClaimInUse]:
        arriving_users = filter(shares_claim, chain.from_iterable(scenario.arriving.values()))
        first_user = next(arriving_users, None)
        return [ClaimInUse(exclusive_names[0], first_user)] if first_user else []

    def find_failures(scenario: FilterScenario) -> Iterator[FilterFailure]:
        for disk_blocker in disk_blockers:
            yield FilterFailure(disk_blocker.holders.find_occupied_nodes(scenario), disk_blocker)
        for claim_blocker in claim_blockers or find_claim_taken_by_arrival(scenario):
            yield FilterFailure(users.find_occupied_nodes(scenario), claim_blocker)

    return PreparedFilter(find_dynamic_failures=find_failures, prefilter_blockers=rejections)


def _is_read_write_once_pod(pod_claim: PodClaim) -> bool:
    return pod_claim.claim is not None and "ReadWriteOncePod" in pod_claim.claim.spec.access_modes


def _find_claims_in_use(cluster: Cluster, namespace: str, claim_names: list[str]) -> Iterator[ClaimInUse]:
    for name in claim_names:
        users = [pod for pod in cluster.assigned_pods.find_by_claim_name(name) if pod.namespace == namespace]
        if users:
            yield ClaimInUse(name, min(users, key=lambda pod: pod.name))


def _make_disk_blocker(cluster: Cluster, volume: Volume) -> DiskInUse:
    def holds_disk(pod: Pod) -> bool:
        return any(_is_conflict(volume, other_volume) for other_volume in pod.spec.volumes)

    holders = filter(holds_disk, cluster.assigned_pods.pods_with_inline_disks)
    return DiskInUse(volume.name, DomainCounts(cluster.nodes, cluster.nodes.domain_per_node, holders, holds_disk))


def _is_conflict(first: Volume, second: Volume) -> bool:
    """Whether two volumes are the same disk. But for EBS, a disk can be shared if both only read it."""
    if first.aws_elastic_block_store and second.aws_elastic_block_store:
        return first.aws_elastic_block_store.identity == second.aws_elastic_block_store.identity
    if first.gce_persistent_disk and second.gce_persistent_disk:
        return _is_same_written_disk(first.gce_persistent_disk, second.gce_persistent_disk)
    if first.iscsi and second.iscsi:
        return _is_same_written_disk(first.iscsi, second.iscsi)
    if first.rbd and second.rbd:
        is_same_image = (first.rbd.pool, first.rbd.image) == (second.rbd.pool, second.rbd.image)
        is_same_ceph_cluster = not set(first.rbd.monitors).isdisjoint(second.rbd.monitors)
        return is_same_image and is_same_ceph_cluster and not (first.rbd.read_only and second.rbd.read_only)
    return False


def _is_same_written_disk(first: InTreeDisk, second: InTreeDisk) -> bool:
    return first.identity == second.identity and not (first.read_only and second.read_only)
