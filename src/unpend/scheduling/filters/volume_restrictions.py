"""Some inline disks cannot be shared on a node, and a ReadWriteOncePod claim cannot be shared at all."""

from collections.abc import Iterator

from unpend.model.cluster import Cluster
from unpend.model.pods import Pod
from unpend.model.volumes import Volume
from unpend.scheduling.blockers import ClaimInUse, DiskInUse
from unpend.scheduling.checks import Check, Context, Failure
from unpend.scheduling.claims import absent_claim, claim_uses
from unpend.scheduling.crowds import Crowd
from unpend.scheduling.scenarios import Scenario


def prepare(pod: Pod, context: Context) -> Check:
    cluster = context.cluster
    uses = [use for use in claim_uses(cluster, pod) if not use.ephemeral]
    rejections = [absent_claim(cluster, pod, use) for use in uses if not use.claim]
    disks = [DiskInUse(v.name, _disk_holders(cluster, v)) for v in pod.spec.volumes if v.exclusive_disk]
    exclusive = sorted({use.name for use in uses if use.claim and "ReadWriteOncePod" in use.claim.spec.access_modes})
    in_use = [ClaimInUse(name, holder) for name in exclusive if (holder := _holder(cluster, pod.namespace, name))]
    if not disks and not in_use:
        return Check(rejections=rejections)

    # When pods come and go, the scheduler compares the claim's name and not its namespace.
    def shares_claim(other: Pod) -> bool:
        return any(name in exclusive for name in other.claim_names)

    namesakes = [other for name in exclusive for other in cluster.residents.naming_claim(name)]
    holders = [blocker.holder for blocker in in_use]
    sharing = Crowd(cluster.nodes, cluster.nodes.all_together, holders, shares_claim, removable=namesakes)

    def conflicts(scenario: Scenario) -> Iterator[Failure]:
        for disk in disks:
            yield Failure(disk.holders.occupied(scenario), disk)
        arrived = [other for pods in scenario.arriving.values() for other in pods if shares_claim(other)]
        for blocker in in_use or [ClaimInUse(exclusive[0], other) for other in arrived[:1]]:
            yield Failure(sharing.occupied(scenario), blocker)

    return Check(varying=conflicts, rejections=rejections)


def _holder(cluster: Cluster, namespace: str, claim: str) -> Pod | None:
    users = (other for other in cluster.residents.naming_claim(claim) if other.namespace == namespace)
    return min(users, key=lambda other: other.name, default=None)


def _disk_holders(cluster: Cluster, volume: Volume) -> Crowd:
    def holds(other: Pod) -> bool:
        return any(_conflict(volume, theirs) for theirs in other.spec.volumes)

    return Crowd(cluster.nodes, cluster.nodes.each_alone, filter(holds, cluster.residents.with_inline_disks), holds)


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
