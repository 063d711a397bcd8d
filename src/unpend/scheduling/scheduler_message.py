"""Writes the message that kube-scheduler would record for a schedule result, to the letter.

A message counts the nodes by the reason for which they failed, and then adds what the PostFilter plugins found:

    0/3 nodes are available: 3 Insufficient cpu. preemption: 0/3 nodes are available: 3 No preemption victims ...
"""

from collections import Counter
from collections.abc import Iterable

from unpend.model.kube_versions import KubeVersion
from unpend.model.objects.storage import StorageClass
from unpend.scheduling import blockers
from unpend.scheduling.filter_interface import FilterFailure
from unpend.scheduling.filter_runner import PreFilterRejection
from unpend.scheduling.preemption import Preemption
from unpend.scheduling.schedule_result import ScheduleOutcome, ScheduleResult
from unpend.text import scheduler_phrases

# The reasons that name nothing, as the newest version words them. `_format_reason` has the others.
_FIXED_REASONS: dict[type[blockers.Blocker], str] = {
    blockers.Cordoned: scheduler_phrases.CORDONED,
    blockers.NodeNameMismatch: scheduler_phrases.NODE_NAME,
    blockers.NodeAffinityMismatch: scheduler_phrases.NODE_AFFINITY,
    blockers.AddedAffinityMismatch: scheduler_phrases.ENFORCED_AFFINITY,
    blockers.ConflictingNodeNames: scheduler_phrases.CONFLICTING_TERMS,
    blockers.MissingNodeFeature: scheduler_phrases.MISSING_FEATURES,
    blockers.HostPortInUse: scheduler_phrases.NO_FREE_PORTS,
    blockers.DiskInUse: scheduler_phrases.DISK_CONFLICT,
    blockers.ClaimInUse: scheduler_phrases.READ_WRITE_ONCE_POD,
    blockers.VolumeLimitExceeded: scheduler_phrases.VOLUME_LIMIT,
    blockers.VolumeMissing: scheduler_phrases.VOLUME_MISSING,
    blockers.ClaimUnbound: scheduler_phrases.UNBOUND_IMMEDIATE_CLAIMS,
    blockers.VolumeNodeAffinityMismatch: scheduler_phrases.VOLUME_AFFINITY,
    blockers.VolumeInOtherZone: scheduler_phrases.VOLUME_ZONE,
    blockers.OtherNodeSelected: scheduler_phrases.NO_VOLUME,
    blockers.NoStaticVolume: scheduler_phrases.NO_VOLUME,
    blockers.OutsideAllowedTopology: scheduler_phrases.NO_VOLUME,
    blockers.NoStorageCapacity: scheduler_phrases.NO_CAPACITY,
    blockers.SpreadLabelMissing: scheduler_phrases.TOPOLOGY_SPREAD_MISSING_LABEL,
    blockers.MaxSkewExceeded: scheduler_phrases.TOPOLOGY_SPREAD,
    blockers.PodAffinityMismatch: scheduler_phrases.POD_AFFINITY,
    blockers.PodAntiAffinityConflict: scheduler_phrases.POD_ANTI_AFFINITY,
    blockers.ExistingPodAntiAffinityConflict: scheduler_phrases.EXISTING_ANTI_AFFINITY,
    blockers.DeviceAllocatedElsewhere: scheduler_phrases.DEVICE_ELSEWHERE,
    blockers.NoDevices: scheduler_phrases.CANNOT_ALLOCATE,
}

_DEVICE_KINDS = ("DeviceClass", "ResourceClaim", "ResourceSlice")


class _UncertainMessageError(Exception):
    """The message depends on a rule that could not be checked."""


def build_scheduler_message(result: ScheduleResult) -> str | None:
    """Returns the message, or None if the scheduler would write none or its words depend on an unchecked rule."""
    if result.outcome in (ScheduleOutcome.FITS, ScheduleOutcome.UNKNOWN) or result.cluster.why_nodes_unknown:
        return None
    if any(isinstance(blocker, blockers.DeviceClaimNotReady) for blocker in result.prefilter_blockers):
        return None
    if not result.cluster.nodes:
        return scheduler_phrases.NO_NODES
    try:
        filter_part = _format_filter_part(result)
        if result.outcome is ScheduleOutcome.PREEMPTS:
            return filter_part
        post_filter_part = ", ".join(_list_post_filter_parts(result))
    except _UncertainMessageError:
        return None
    return f"{filter_part} {post_filter_part}".rstrip()


def _format_filter_part(result: ScheduleResult) -> str:
    node_count = len(result.cluster.nodes)
    runner = result.filter_runner
    if runner.rejections:
        return f"0/{node_count} nodes are available: {_format_rejection(result, runner.rejections[0])}."
    failures = result.filter_result.list_reported_failures(runner.candidate_nodes)
    counts = _count_nodes_by_reason(failures, result.kube_version)
    if result.kube_version.counts_prefiltered_nodes:
        counts[scheduler_phrases.PREFILTERED_BY_NODE_AFFINITY] = node_count - runner.candidate_nodes.bit_count()
    return _format_counts(node_count, counts)


def _list_post_filter_parts(result: ScheduleResult) -> list[str]:
    parts = []
    if _mentions_device_claims(result):
        devices_part = _format_devices_part(result)
        if devices_part is None:
            # The plugin's error ends the attempt, before preemption is tried.
            return [scheduler_phrases.NO_DEVICE_STATE]
        parts.append(devices_part)
    if result.preemption:
        parts.append(scheduler_phrases.PREEMPTION_PREFIX + _format_preemption_part(result, result.preemption))
    return parts


def _mentions_device_claims(result: ScheduleResult) -> bool:
    if "DynamicResources" not in result.profile.post_filters:
        return False
    if result.pod.spec.resource_claims:
        return True
    if not result.kube_version.mentions_claims_for_every_pod:
        return False
    # Where the feature is off by default, its objects exist only if it was switched on.
    has_device_objects = any(result.cluster.inventory.objects.get(kind) for kind in _DEVICE_KINDS)
    return result.kube_version.enables_device_claims_by_default or has_device_objects


def _format_devices_part(result: ScheduleResult) -> str | None:
    """What DynamicResources reports, or None if it fails because an earlier rejection left it without its state."""
    runner = result.filter_runner
    if runner.rejections:
        if runner.rejections[0].plugin == "DynamicResources":
            return scheduler_phrases.NO_CLAIMS_TO_DEALLOCATE
        return None
    for failure in result.filter_result.list_reported_failures(runner.candidate_nodes):
        if isinstance(failure.blocker, blockers.DeviceAllocatedElsewhere) and failure.blocker.can_deallocate:
            return scheduler_phrases.CLAIM_DEALLOCATED
    if result.pod.spec.resource_claims:
        return scheduler_phrases.STILL_NOT_SCHEDULABLE
    return scheduler_phrases.NO_CLAIMS_TO_DEALLOCATE


def _format_preemption_part(result: ScheduleResult, preemption: Preemption) -> str:
    if preemption.ineligible_reason:
        return f"not eligible due to {preemption.ineligible_reason.value}."
    node_count = len(result.cluster.nodes)
    failures = preemption.result_after_eviction.list_reported_failures(preemption.tried_nodes)
    counts = _count_nodes_by_reason(failures, result.kube_version)
    counts[scheduler_phrases.PREEMPTION_NOT_HELPFUL] = node_count - preemption.resolvable_nodes.bit_count()
    counts[scheduler_phrases.NO_VICTIMS] = (preemption.resolvable_nodes & ~preemption.tried_nodes).bit_count()
    return _format_counts(node_count, counts)


def _count_nodes_by_reason(failures: Iterable[FilterFailure], version: KubeVersion) -> Counter[str]:
    counts: Counter[str] = Counter()
    for failure in failures:
        counts[_format_reason(failure.blocker, version)] += failure.nodes.bit_count()
    return counts


def _format_counts(node_count: int, counts: Counter[str]) -> str:
    opening = f"0/{node_count} nodes are available:"
    # The scheduler sorts these as text, so 10 comes before 2.
    reasons = sorted(f"{count} {reason}" for reason, count in counts.items() if count)
    if not reasons:
        return opening
    return f"{opening} {', '.join(reasons)}."


def _format_reason(blocker: blockers.Blocker, version: KubeVersion) -> str:
    match blocker:
        case blockers.UncheckedRule():
            raise _UncertainMessageError
        case blockers.UntoleratedTaint(taint) if version.names_taint_in_message:
            reason = f"{scheduler_phrases.UNTOLERATED_TAINT} {{{taint.key}: {taint.value}}}"
        case blockers.UntoleratedTaint():
            reason = f"{scheduler_phrases.UNTOLERATED_TAINT}(s)"
        case blockers.InsufficientResource("pods"):
            reason = scheduler_phrases.TOO_MANY_PODS
        case blockers.InsufficientResource(resource):
            reason = scheduler_phrases.INSUFFICIENT + resource
        case blockers.ClaimInUse() if version.minor <= 33:
            reason = scheduler_phrases.READ_WRITE_ONCE_POD_TO_1_33
        case blockers.VolumeNodeAffinityMismatch() if version.minor <= 32:
            reason = scheduler_phrases.VOLUME_AFFINITY_TO_1_32
        case _:
            reason = _FIXED_REASONS[type(blocker)]
    return reason


def _format_rejection(result: ScheduleResult, rejection: PreFilterRejection) -> str:
    pod = result.pod
    match rejection.blocker:
        case blockers.ClaimMissing(claim):
            text = f'persistentvolumeclaim "{claim}" not found'
        case blockers.EphemeralClaimMissing(claim):
            text = f'{scheduler_phrases.EPHEMERAL_CLAIM} "{claim}"'
        case blockers.ClaimLost(claim, volume):
            text = f'persistentvolumeclaim "{claim}" bound to non-existent persistentvolume "{volume}"'
        case blockers.ClaimDeleting(claim):
            text = f'persistentvolumeclaim "{claim}" is being deleted'
        case blockers.ClaimNotOwned(claim):
            text = f"PVC {pod.namespace}/{claim} was not created for pod {pod.full_name} (pod is not owner)"
        case blockers.VolumeMissing(_, volume):
            text = f'persistentvolume "{volume}" not found'
        case blockers.ClaimUnbound(claim) if rejection.plugin == "VolumeZone":
            text = _format_volume_zone_rejection(result, claim.class_name)
        case blockers.DeviceClassMissing(_, request, device_class):
            text = f"request {request}: device class {device_class} does not exist"
        case _:
            text = _format_reason(rejection.blocker, result.kube_version)
    return text


def _format_volume_zone_rejection(result: ScheduleResult, class_name: str) -> str:
    """VolumeZone's words for an unbound claim, which are seen only where VolumeBinding is disabled."""
    if not class_name:
        return "PersistentVolumeClaim had no pv name and storageClass name"
    if result.cluster.get(StorageClass, class_name) is None:
        return f'storageclass.storage.k8s.io "{class_name}" not found'
    return "PersistentVolume had no name"
