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

# Each label of a volume that is checked, and the label that stands in for it on a node that lacks it.
_FALLBACK_KEYS = {
    BETA_ZONE_LABEL: ZONE_LABEL,
    BETA_REGION_LABEL: REGION_LABEL,
    ZONE_LABEL: ZONE_LABEL,
    REGION_LABEL: REGION_LABEL,
}


def prepare(pod: Pod, context: FilterContext) -> PreparedFilter:
    cluster = context.cluster
    rejections: list[Blocker] = []
    failures: list[FilterFailure] = []
    for pod_claim in list_pod_claims(cluster, pod):
        if pod_claim.is_ephemeral or pod_claim.waits_for_first_consumer:
            continue
        claim = pod_claim.claim
        if claim is None:
            rejections.append(make_missing_claim_blocker(cluster, pod, pod_claim))
        elif pod_claim.volume:
            failures += _check_zone_labels(cluster.nodes, claim.name, pod_claim.volume)
        elif claim.spec.volume_name:
            rejections.append(check_volume_unread(cluster, claim) or VolumeMissing(claim.name, claim.spec.volume_name))
        else:
            rejections.append(check_storage_class_unread(cluster, claim) or ClaimUnbound(claim))
    return PreparedFilter(failures, prefilter_blockers=rejections)


def _check_zone_labels(nodes: NodeIndex, claim_name: str, volume: PersistentVolume) -> Iterator[FilterFailure]:
    # A node with none of these labels passes.
    labelled_nodes = union(nodes.by_label(key).nodes_with_domain for key in _FALLBACK_KEYS)
    for key, fallback_key in _FALLBACK_KEYS.items():
        # A volume in several zones has them all in one label, as in `a__b`.
        values = tuple(volume.metadata.labels.get(key, "").split("__"))
        if not all(values):
            continue
        wanted = Requirement(key, "In", values)
        without_key = nodes.all & ~nodes.by_label(key).nodes_with_domain
        matching_by_fallback = without_key & nodes.match_requirement(Requirement(fallback_key, "In", values))
        matching = nodes.match_requirement(wanted) | matching_by_fallback
        yield FilterFailure(labelled_nodes & ~matching, VolumeInOtherZone(wanted, claim_name, volume))
