"""A volume's zone and region labels must agree with the node's."""

from collections.abc import Iterator

from unpend.cluster.node_sets import NodeIndex, union
from unpend.model.objects.nodes import BETA_REGION_LABEL, BETA_ZONE_LABEL, REGION_LABEL, ZONE_LABEL
from unpend.model.objects.pods import Pod
from unpend.model.objects.storage import PersistentVolume
from unpend.model.selectors import Requirement
from unpend.scheduling.blockers import Blocker, ClaimUnbound, VolumeInOtherZone, VolumeMissing
from unpend.scheduling.filter_interface import FilterContext, FilterFailure, PreparedFilter
from unpend.scheduling.volume_claims import (
    check_storage_class_unread,
    check_volume_unread,
    list_pod_claims,
    make_missing_claim_blocker,
)

# Each key, and the one that stands in on a node that lacks it.
_KEYS = {
    BETA_ZONE_LABEL: ZONE_LABEL,
    BETA_REGION_LABEL: REGION_LABEL,
    ZONE_LABEL: ZONE_LABEL,
    REGION_LABEL: REGION_LABEL,
}


def prepare(pod: Pod, context: FilterContext) -> PreparedFilter:
    cluster = context.cluster
    rejections: list[Blocker] = []
    failures: list[FilterFailure] = []
    for use in list_pod_claims(cluster, pod):
        claim = use.claim
        if use.is_ephemeral or use.waits_for_first_consumer:
            continue
        if claim is None:
            rejections.append(make_missing_claim_blocker(cluster, pod, use))
        elif use.volume:
            failures += _in_other_zones(cluster.nodes, use.name, use.volume)
        elif claim.spec.volume_name:
            rejections.append(check_volume_unread(cluster, claim) or VolumeMissing(use.name, claim.spec.volume_name))
        else:
            rejections.append(check_storage_class_unread(cluster, claim) or ClaimUnbound(claim))
    return PreparedFilter(failures, prefilter_blockers=rejections)


def _in_other_zones(nodes: NodeIndex, claim: str, volume: PersistentVolume) -> Iterator[FilterFailure]:
    zoned = union(nodes.by_label(key).nodes_with_domain for key in _KEYS)
    for key, stand_in in _KEYS.items():
        values = tuple(volume.metadata.labels.get(key, "").split("__"))
        if all(values):
            wanted = Requirement(key, "In", values)
            by_stand_in = (
                nodes.match_requirement(Requirement(stand_in, "In", values)) & ~nodes.by_label(key).nodes_with_domain
            )
            yield FilterFailure(
                zoned & ~nodes.match_requirement(wanted) & ~by_stand_in, VolumeInOtherZone(wanted, claim, volume)
            )
