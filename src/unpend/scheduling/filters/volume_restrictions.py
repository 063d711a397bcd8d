"""Some inline disks cannot be shared on a node, and a ReadWriteOncePod claim cannot be shared at all."""

from collections.abc import Iterator

from unpend.cluster.cluster import Cluster
from unpend.model.objects.pods import Pod
from unpend.model.objects.volume_sources import Volume
from unpend.scheduling.blockers import ClaimInUse, DiskInUse
from unpend.scheduling.domain_counts import DomainCounts
from unpend.scheduling.filter_interface import FilterContext, FilterFailure, PreparedFilter
from unpend.scheduling.filter_scenario import FilterScenario
from unpend.scheduling.volume_claims import list_pod_claims, make_missing_claim_blocker


def prepare(pod: Pod, context: FilterContext) -> PreparedFilter:
    cluster = context.cluster
    uses = [use for use in list_pod_claims(cluster, pod) if not use.is_ephemeral]
    rejections = [make_missing_claim_blocker(cluster, pod, use) for use in uses if not use.claim]
    disks = [DiskInUse(v.name, _disk_holders(cluster, v)) for v in pod.spec.volumes if v.exclusive_disk]
    exclusive = sorted({use.name for use in uses if use.claim and "ReadWriteOncePod" in use.claim.spec.access_modes})
    in_use = [ClaimInUse(name, holder) for name in exclusive if (holder := _holder(cluster, pod.namespace, name))]
    if not disks and not in_use:
        return PreparedFilter(prefilter_blockers=rejections)

    # When pods come and go, the scheduler compares the claim's name and not its namespace.
    def shares_claim(other: Pod) -> bool:
        return any(name in exclusive for name in other.claim_names)

    namesakes = [other for name in exclusive for other in cluster.assigned_pods.find_by_claim_name(name)]
    holders = [blocker.holder for blocker in in_use]
    sharing = DomainCounts(cluster.nodes, cluster.nodes.single_domain, holders, shares_claim, removable=namesakes)

    def conflicts(scenario: FilterScenario) -> Iterator[FilterFailure]:
        for disk in disks:
            yield FilterFailure(disk.holders.find_occupied_nodes(scenario), disk)
        arrived = [other for pods in scenario.arriving.values() for other in pods if shares_claim(other)]
        for blocker in in_use or [ClaimInUse(exclusive[0], other) for other in arrived[:1]]:
            yield FilterFailure(sharing.find_occupied_nodes(scenario), blocker)

    return PreparedFilter(find_dynamic_failures=conflicts, prefilter_blockers=rejections)


def _holder(cluster: Cluster, namespace: str, claim: str) -> Pod | None:
    users = (other for other in cluster.assigned_pods.find_by_claim_name(claim) if other.namespace == namespace)
    return min(users, key=lambda other: other.name, default=None)


def _disk_holders(cluster: Cluster, volume: Volume) -> DomainCounts:
    def holds(other: Pod) -> bool:
        return any(_conflict(volume, theirs) for theirs in other.spec.volumes)

    return DomainCounts(
        cluster.nodes, cluster.nodes.domain_per_node, filter(holds, cluster.assigned_pods.pods_with_inline_disks), holds
    )


def _conflict(one: Volume, other: Volume) -> bool:
    if one.aws_elastic_block_store and other.aws_elastic_block_store:
        return one.aws_elastic_block_store.identity == other.aws_elastic_block_store.identity
    for ours, theirs in ((one.gce_persistent_disk, other.gce_persistent_disk), (one.iscsi, other.iscsi)):
        if ours and theirs:
            return ours.identity == theirs.identity and not (ours.read_only and theirs.read_only)
    if one.rbd and other.rbd:
        same_image = (one.rbd.pool, one.rbd.image) == (other.rbd.pool, other.rbd.image)
        same_cluster = not set(one.rbd.monitors).isdisjoint(other.rbd.monitors)
        return same_image and same_cluster and not (one.rbd.read_only and other.rbd.read_only)
    return False
