"""The message that kube-scheduler would write for a judgement, to the letter."""

from collections import Counter
from collections.abc import Iterable

from unpend.model.kube_versions import KubeVersion
from unpend.model.objects.storage import StorageClass
from unpend.scheduling import blockers as b
from unpend.scheduling.filter_interface import FilterFailure
from unpend.scheduling.filter_runner import PreFilterRejection
from unpend.scheduling.preemption import Preemption
from unpend.scheduling.schedule_result import ScheduleOutcome, ScheduleResult
from unpend.text import scheduler_phrases

_REASONS: dict[type[b.Blocker], str] = {
    b.Cordoned: scheduler_phrases.CORDONED,
    b.NodeNameMismatch: scheduler_phrases.NODE_NAME,
    b.NodeAffinityMismatch: scheduler_phrases.NODE_AFFINITY,
    b.AddedAffinityMismatch: scheduler_phrases.ENFORCED_AFFINITY,
    b.ConflictingNodeNames: scheduler_phrases.CONFLICTING_TERMS,
    b.MissingNodeFeature: scheduler_phrases.MISSING_FEATURES,
    b.HostPortInUse: scheduler_phrases.NO_FREE_PORTS,
    b.DiskInUse: scheduler_phrases.DISK_CONFLICT,
    b.VolumeLimitExceeded: scheduler_phrases.VOLUME_LIMIT,
    b.VolumeMissing: scheduler_phrases.VOLUME_MISSING,
    b.ClaimUnbound: scheduler_phrases.UNBOUND_IMMEDIATE_CLAIMS,
    b.VolumeInOtherZone: scheduler_phrases.VOLUME_ZONE,
    b.OtherNodeSelected: scheduler_phrases.NO_VOLUME,
    b.NoStaticVolume: scheduler_phrases.NO_VOLUME,
    b.OutsideAllowedTopology: scheduler_phrases.NO_VOLUME,
    b.NoStorageCapacity: scheduler_phrases.NO_CAPACITY,
    b.SpreadLabelMissing: scheduler_phrases.TOPOLOGY_SPREAD_MISSING_LABEL,
    b.MaxSkewExceeded: scheduler_phrases.TOPOLOGY_SPREAD,
    b.PodAffinityMismatch: scheduler_phrases.POD_AFFINITY,
    b.PodAntiAffinityConflict: scheduler_phrases.POD_ANTI_AFFINITY,
    b.ExistingPodAntiAffinityConflict: scheduler_phrases.EXISTING_ANTI_AFFINITY,
    b.DeviceAllocatedElsewhere: scheduler_phrases.DEVICE_ELSEWHERE,
    b.NoDevices: scheduler_phrases.CANNOT_ALLOCATE,
}


_DEVICE_KINDS = ("DeviceClass", "ResourceClaim", "ResourceSlice")


class _UncertainError(Exception):
    """The message depends on a rule that could not be checked."""


def build_scheduler_message(judgement: ScheduleResult) -> str | None:
    """None if the scheduler would write none, or if its words depend on something unseen."""
    if judgement.outcome in (ScheduleOutcome.FITS, ScheduleOutcome.UNKNOWN) or judgement.cluster.why_nodes_unknown:
        return None
    if any(isinstance(blocker, b.DeviceClaimNotReady) for blocker in judgement.prefilter_blockers):
        return None
    if not judgement.cluster.nodes:
        return scheduler_phrases.NO_NODES
    try:
        counts = _filter_part(judgement)
        if judgement.outcome is ScheduleOutcome.PREEMPTS:
            return counts
        return f"{counts} {', '.join(_post_filter_parts(judgement))}".rstrip()
    except _UncertainError:
        return None


def _filter_part(judgement: ScheduleResult) -> str:
    total, filtering = len(judgement.cluster.nodes), judgement.filter_runner
    if filtering.rejections:
        return f"0/{total} nodes are available: {_rejection(judgement, filtering.rejections[0])}."
    counts = _count(judgement.filter_result.list_reported_failures(filtering.candidate_nodes), judgement.kube_version)
    if judgement.kube_version.counts_prefiltered_nodes:
        counts[scheduler_phrases.PREFILTERED_BY_NODE_AFFINITY] = total - filtering.candidate_nodes.bit_count()
    return _histogram(total, counts)


def _post_filter_parts(judgement: ScheduleResult) -> list[str]:
    parts = []
    if "DynamicResources" in judgement.profile.post_filters and (devices := _devices_part(judgement)):
        if devices == scheduler_phrases.NO_DEVICE_STATE:
            return [devices]
        parts.append(devices)
    if judgement.preemption:
        parts.append(scheduler_phrases.PREEMPTION_PREFIX + _preemption_part(judgement, judgement.preemption))
    return parts


def _devices_part(judgement: ScheduleResult) -> str | None:
    cluster, release, filtering = judgement.cluster, judgement.kube_version, judgement.filter_runner
    has_claims = bool(judgement.pod.spec.resource_claims)
    # Before it was on by default, the objects exist only where the feature was switched on.
    switched_on = release.enables_device_claims_by_default or any(map(cluster.inventory.objects.get, _DEVICE_KINDS))
    if not has_claims and not (switched_on and release.mentions_claims_for_every_pod):
        return None
    if filtering.rejections:
        # An earlier rejection leaves the plugin without its state, and it fails with this bare error.
        return (
            scheduler_phrases.NO_CLAIMS_TO_DEALLOCATE
            if filtering.rejections[0].plugin == "DynamicResources"
            else scheduler_phrases.NO_DEVICE_STATE
        )
    reported = (
        failure.blocker for failure in judgement.filter_result.list_reported_failures(filtering.candidate_nodes)
    )
    if any(isinstance(blocker, b.DeviceAllocatedElsewhere) and blocker.can_deallocate for blocker in reported):
        return scheduler_phrases.CLAIM_DEALLOCATED
    return scheduler_phrases.STILL_NOT_SCHEDULABLE if has_claims else scheduler_phrases.NO_CLAIMS_TO_DEALLOCATE


def _preemption_part(judgement: ScheduleResult, preemption: Preemption) -> str:
    if preemption.ineligible_reason:
        return f"not eligible due to {preemption.ineligible_reason.value}."
    total = len(judgement.cluster.nodes)
    counts = _count(
        preemption.result_after_eviction.list_reported_failures(preemption.tried_nodes), judgement.kube_version
    )
    counts[scheduler_phrases.PREEMPTION_NOT_HELPFUL] = total - preemption.resolvable_nodes.bit_count()
    counts[scheduler_phrases.NO_VICTIMS] = (preemption.resolvable_nodes & ~preemption.tried_nodes).bit_count()
    return _histogram(total, counts)


def _count(failures: Iterable[FilterFailure], release: KubeVersion) -> Counter[str]:
    counts: Counter[str] = Counter()
    for failure in failures:
        counts[_reason(failure.blocker, release)] += failure.nodes.bit_count()
    return counts


def _histogram(total: int, counts: Counter[str]) -> str:
    listed = ", ".join(sorted(f"{count} {reason}" for reason, count in counts.items() if count))
    return f"0/{total} nodes are available:" + (f" {listed}." if listed else "")


def _reason(blocker: b.Blocker, release: KubeVersion) -> str:
    match blocker:
        case b.UncheckedRule():
            raise _UncertainError
        case b.UntoleratedTaint(taint):
            return scheduler_phrases.UNTOLERATED_TAINT + (
                f" {{{taint.key}: {taint.value}}}" if release.names_taint_in_message else "(s)"
            )
        case b.InsufficientResource(resource):
            return scheduler_phrases.TOO_MANY_PODS if resource == "pods" else scheduler_phrases.INSUFFICIENT + resource
        case b.ClaimInUse():
            return (
                scheduler_phrases.READ_WRITE_ONCE_POD
                if release.minor >= 34
                else scheduler_phrases.READ_WRITE_ONCE_POD_TO_1_33
            )
        case b.VolumeNodeAffinityMismatch():
            return (
                scheduler_phrases.VOLUME_AFFINITY if release.minor >= 33 else scheduler_phrases.VOLUME_AFFINITY_TO_1_32
            )
    return _REASONS[type(blocker)]


def _rejection(judgement: ScheduleResult, rejection: PreFilterRejection) -> str:
    pod, release = judgement.pod, judgement.kube_version
    match rejection.blocker:
        case b.ClaimMissing(claim):
            text = f'persistentvolumeclaim "{claim}" not found'
        case b.EphemeralClaimMissing(claim):
            text = f'{scheduler_phrases.EPHEMERAL_CLAIM} "{claim}"'
        case b.ClaimLost(claim, volume):
            text = f'persistentvolumeclaim "{claim}" bound to non-existent persistentvolume "{volume}"'
        case b.ClaimDeleting(claim):
            text = f'persistentvolumeclaim "{claim}" is being deleted'
        case b.ClaimNotOwned(claim):
            text = f"PVC {pod.namespace}/{claim} was not created for pod {pod.full_name} (pod is not owner)"
        case b.VolumeMissing(_, volume):
            text = f'persistentvolume "{volume}" not found'
        case b.ClaimUnbound(claim) if rejection.plugin == "VolumeZone":
            text = _without_volume(judgement, claim.class_name)
        case b.DeviceClassMissing(_, request, device_class):
            text = f"request {request}: device class {device_class} does not exist"
        case _:
            text = _reason(rejection.blocker, release)
    return text


def _without_volume(judgement: ScheduleResult, class_name: str) -> str:
    """VolumeZone's words for an unbound claim, which are seen only where VolumeBinding is disabled."""
    if not class_name:
        return "PersistentVolumeClaim had no pv name and storageClass name"
    known = judgement.cluster.get(StorageClass, class_name)
    return "PersistentVolume had no name" if known else f'storageclass.storage.k8s.io "{class_name}" not found'
