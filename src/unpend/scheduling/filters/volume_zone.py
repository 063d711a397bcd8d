"""A volume's zone and region labels must agree with the node's."""

from collections.abc import Iterator

from unpend.model.node_sets import NodeIndex, union
from unpend.model.nodes import BETA_REGION, BETA_ZONE, REGION, ZONE
from unpend.model.pods import Pod
from unpend.model.selectors import Requirement
from unpend.model.storage import PersistentVolume
from unpend.scheduling.blockers import Blocker, ClaimUnbound, VolumeInOtherZone, VolumeMissing
from unpend.scheduling.checks import Check, Context, Failure
from unpend.scheduling.claims import absent_claim, claim_uses, unseen_class, unseen_volume

# Each key, and the one that stands in on a node that lacks it.
_KEYS = {BETA_ZONE: ZONE, BETA_REGION: REGION, ZONE: ZONE, REGION: REGION}


def prepare(pod: Pod, context: Context) -> Check:
    cluster = context.cluster
    rejections: list[Blocker] = []
    failures: list[Failure] = []
    for use in claim_uses(cluster, pod):
        claim = use.claim
        if use.ephemeral or use.delayed:
            continue
        if claim is None:
            rejections.append(absent_claim(cluster, pod, use))
        elif use.volume:
            failures += _in_other_zones(cluster.nodes, use.name, use.volume)
        elif claim.spec.volume_name:
            rejections.append(unseen_volume(cluster, claim) or VolumeMissing(use.name, claim.spec.volume_name))
        else:
            rejections.append(unseen_class(cluster, claim) or ClaimUnbound(claim))
    return Check(failures, rejections=rejections)


def _in_other_zones(nodes: NodeIndex, claim: str, volume: PersistentVolume) -> Iterator[Failure]:
    zoned = union(nodes.by_label(key).covered for key in _KEYS)
    for key, stand_in in _KEYS.items():
        values = tuple(volume.metadata.labels.get(key, "").split("__"))
        if all(values):
            wanted = Requirement(key, "In", values)
            by_stand_in = nodes.meeting(Requirement(stand_in, "In", values)) & ~nodes.by_label(key).covered
            yield Failure(zoned & ~nodes.meeting(wanted) & ~by_stand_in, VolumeInOtherZone(wanted, claim, volume))
