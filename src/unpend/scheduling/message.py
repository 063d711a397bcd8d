"""The message that kube-scheduler would write for a judgement, to the letter."""

from collections import Counter
from collections.abc import Iterable

from unpend.model import wordings
from unpend.model.releases import Release
from unpend.model.storage import StorageClass
from unpend.scheduling import blockers as b
from unpend.scheduling.checks import Failure
from unpend.scheduling.engine import Judgement, Outcome
from unpend.scheduling.filtering import Rejection
from unpend.scheduling.preemption import Preemption

_REASONS: dict[type[b.Blocker], str] = {
    b.Cordoned: wordings.CORDONED,
    b.OtherNodeNamed: wordings.NODE_NAME,
    b.Unselected: wordings.NODE_AFFINITY,
    b.OutsideProfile: wordings.ENFORCED_AFFINITY,
    b.ConflictingNames: wordings.CONFLICTING_TERMS,
    b.MissingFeature: wordings.FEATURES,
    b.PortTaken: wordings.PORTS,
    b.DiskInUse: wordings.DISK,
    b.VolumeLimit: wordings.VOLUME_LIMIT,
    b.VolumeMissing: wordings.VOLUME_GONE,
    b.ClaimUnbound: wordings.UNBOUND,
    b.VolumeInOtherZone: wordings.VOLUME_ZONE,
    b.OtherNodeSelected: wordings.NO_VOLUME,
    b.NoStaticVolume: wordings.NO_VOLUME,
    b.OutsideAllowedTopology: wordings.NO_VOLUME,
    b.NoStorageCapacity: wordings.NO_CAPACITY,
    b.SpreadLabelMissing: wordings.SPREAD_LABEL,
    b.TooSkewed: wordings.SPREAD,
    b.NoCompanion: wordings.POD_AFFINITY,
    b.Avoids: wordings.POD_ANTI_AFFINITY,
    b.AvoidedBy: wordings.EXISTING_ANTI_AFFINITY,
    b.DeviceElsewhere: wordings.DEVICE_ELSEWHERE,
    b.NoDevices: wordings.CANNOT_ALLOCATE,
}


_DEVICE_KINDS = ("DeviceClass", "ResourceClaim", "ResourceSlice")


class _UncertainError(Exception):
    """The message depends on a rule that could not be checked."""


def scheduler_message(judgement: Judgement) -> str | None:
    """None if the scheduler would write none, or if its words depend on something unseen."""
    if judgement.outcome in (Outcome.FITS, Outcome.UNKNOWN) or judgement.cluster.nodes_unseen:
        return None
    if any(isinstance(blocker, b.DeviceClaimNotReady) for blocker in judgement.blockers):
        return None
    if not judgement.cluster.nodes:
        return wordings.NO_NODES
    try:
        counts = _filter_part(judgement)
        if judgement.outcome is Outcome.PREEMPTS:
            return counts
        return f"{counts} {', '.join(_post_filter_parts(judgement))}".rstrip()
    except _UncertainError:
        return None


def _filter_part(judgement: Judgement) -> str:
    total, filtering = len(judgement.cluster.nodes), judgement.filtering
    if filtering.rejections:
        return f"0/{total} nodes are available: {_rejection(judgement, filtering.rejections[0])}."
    counts = _count(judgement.result.reported(filtering.candidates), judgement.release)
    if judgement.release.counts_unnamed_nodes:
        counts[wordings.UNNAMED_NODE] = total - filtering.candidates.bit_count()
    return _histogram(total, counts)


def _post_filter_parts(judgement: Judgement) -> list[str]:
    parts = []
    if "DynamicResources" in judgement.profile.post_filters and (devices := _devices_part(judgement)):
        if devices == wordings.NO_DEVICE_STATE:
            return [devices]
        parts.append(devices)
    if judgement.preemption:
        parts.append(wordings.PREEMPTION + _preemption_part(judgement, judgement.preemption))
    return parts


def _devices_part(judgement: Judgement) -> str | None:
    cluster, release, filtering = judgement.cluster, judgement.release, judgement.filtering
    has_claims = bool(judgement.pod.spec.resource_claims)
    # Before it was on by default, the objects exist only where the feature was switched on.
    switched_on = release.device_claims_by_default or any(map(cluster.inventory.objects.get, _DEVICE_KINDS))
    if not has_claims and not (switched_on and release.mentions_claims_for_every_pod):
        return None
    if filtering.rejections:
        # An earlier rejection leaves the plugin without its state, and it fails with this bare error.
        return wordings.NO_CLAIMS if filtering.rejections[0].plugin == "DynamicResources" else wordings.NO_DEVICE_STATE
    reported = (failure.blocker for failure in judgement.result.reported(filtering.candidates))
    if any(isinstance(blocker, b.DeviceElsewhere) and blocker.releasable for blocker in reported):
        return wordings.CLAIM_RELEASED
    return wordings.CLAIMS_KEPT if has_claims else wordings.NO_CLAIMS


def _preemption_part(judgement: Judgement, preemption: Preemption) -> str:
    if preemption.ineligible:
        return f"not eligible due to {preemption.ineligible.value}."
    total = len(judgement.cluster.nodes)
    counts = _count(preemption.remaining.reported(preemption.tried), judgement.release)
    counts[wordings.NOT_HELPFUL] = total - preemption.curable.bit_count()
    counts[wordings.NO_VICTIMS] = (preemption.curable & ~preemption.tried).bit_count()
    return _histogram(total, counts)


def _count(failures: Iterable[Failure], release: Release) -> Counter[str]:
    counts: Counter[str] = Counter()
    for failure in failures:
        counts[_reason(failure.blocker, release)] += failure.nodes.bit_count()
    return counts


def _histogram(total: int, counts: Counter[str]) -> str:
    listed = ", ".join(sorted(f"{count} {reason}" for reason, count in counts.items() if count))
    return f"0/{total} nodes are available:" + (f" {listed}." if listed else "")


def _reason(blocker: b.Blocker, release: Release) -> str:
    match blocker:
        case b.Unchecked():
            raise _UncertainError
        case b.Tainted(taint):
            return wordings.TAINT + (f" {{{taint.key}: {taint.value}}}" if release.names_the_taint else "(s)")
        case b.Insufficient(resource):
            return wordings.TOO_MANY_PODS if resource == "pods" else wordings.INSUFFICIENT + resource
        case b.ClaimInUse():
            return wordings.ONCE_POD if release.minor >= 34 else wordings.ONCE_POD_TO_1_33
        case b.VolumeElsewhere():
            return wordings.VOLUME_AFFINITY if release.minor >= 33 else wordings.VOLUME_AFFINITY_TO_1_32
    return _REASONS[type(blocker)]


def _rejection(judgement: Judgement, rejection: Rejection) -> str:
    pod, release = judgement.pod, judgement.release
    match rejection.blocker:
        case b.ClaimMissing(claim):
            text = f'persistentvolumeclaim "{claim}" not found'
        case b.EphemeralClaimMissing(claim):
            text = f'{wordings.EPHEMERAL_CLAIM} "{claim}"'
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


def _without_volume(judgement: Judgement, class_name: str) -> str:
    """VolumeZone's words for an unbound claim, which are seen only where VolumeBinding is disabled."""
    if not class_name:
        return "PersistentVolumeClaim had no pv name and storageClass name"
    known = judgement.cluster.get(StorageClass, class_name)
    return "PersistentVolume had no name" if known else f'storageclass.storage.k8s.io "{class_name}" not found'
