"""Volumes that are not attached to the pod's node: where they are instead, or which driver is behind."""

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.findings import StartFailure
from unpend.diagnosis.setting import Setting
from unpend.model.objects.pods import Pod
from unpend.model.objects.storage import PersistentVolume, VolumeAttachment
from unpend.scheduling.volume_claims import PodClaim, list_pod_claims
from unpend.text.english import format_list, format_quote

_SHAREABLE = {"ReadWriteMany", "ReadOnlyMany"}


def list_attach_failures(setting: Setting, pod: Pod) -> list[StartFailure]:
    """Those that the VolumeAttachments show, with no event to go by."""
    found = []
    for use in list_pod_claims(setting.cluster, pod):
        if not use.volume:
            continue
        here, elsewhere = _attachments(setting.cluster, pod, use.volume.name)
        if here and not here.status.attached:
            error = (
                format_quote(here.status.attach_error.message) if here.status.attach_error else "it has not answered"
            )
            found.append(explain_attach_failure(setting, pod, use.volume.name, error, multi=False))
        elif not here and elsewhere and _SHAREABLE.isdisjoint(use.volume.spec.access_modes):
            found.append(explain_attach_failure(setting, pod, use.volume.name, "", multi=True))
    return found


def explain_attach_failure(setting: Setting, pod: Pod, volume: str, said: str, *, multi: bool) -> StartFailure:
    cluster = setting.cluster
    use = next(
        (use for use in list_pod_claims(cluster, pod) if use.claim and use.claim.spec.volume_name == volume), None
    )
    named = f"volume {volume} of its claim {use.name}" if use else f"its volume {volume}"
    here, elsewhere = _attachments(cluster, pod, volume)
    if not multi:
        found = cluster.get(PersistentVolume, volume)
        driver = here.spec.attacher if here else found.spec.csi.driver if found and found.spec.csi else "its driver"
        advice = f"Check that the controller of {driver} is running, and read its log."
        return StartFailure(f"{driver} has not attached {named}: {said}", "volume-attach", advice, cause_key=driver)
    users = _other_users(cluster, pod, use)
    nodes = sorted({*elsewhere, *(user.spec.node_name for user in users)})
    where = f"node {format_list(nodes)}" if nodes else f"another node ({said})"
    if users:
        where += f", where {format_list((user.full_name for user in users), 2)} uses it"
        advice = "The volume attaches to one node at a time, so the other pod has to end first."
    else:
        advice = (
            "The volume attaches to one node at a time. If the other node is down, it can take 6 minutes to detach."
        )
    return StartFailure(
        f"{named} is still attached to {where}", "volume-attach", advice, cause_key=f"elsewhere {volume}"
    )


def is_volume_attached(cluster: Cluster, pod: Pod, volume: str) -> bool:
    here, _ = _attachments(cluster, pod, volume)
    return here is not None and here.status.attached


def _attachments(cluster: Cluster, pod: Pod, volume: str) -> tuple[VolumeAttachment | None, list[str]]:
    """The one for the pod's node, and the other nodes that have the volume."""
    found = [one for one in cluster.all(VolumeAttachment) if one.spec.source.persistent_volume_name == volume]
    here = next((one for one in found if one.spec.node_name == pod.spec.node_name), None)
    return here, [one.spec.node_name for one in found if one is not here]


def _other_users(cluster: Cluster, pod: Pod, use: PodClaim | None) -> list[Pod]:
    return [
        other
        for other in (cluster.pods if use else ())
        if other.namespace == pod.namespace and not other.is_finished
        if other.spec.node_name not in ("", pod.spec.node_name) and use and use.name in other.claim_names
    ]
