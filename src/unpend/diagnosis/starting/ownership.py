"""Mounts that time out with no error, because the kubelet is giving every file of a volume to the pod's fsGroup."""

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.starting.attachments import is_volume_attached
from unpend.diagnosis.starting.start_failures import StartFailure
from unpend.model.objects.pods import Pod
from unpend.model.objects.storage import PersistentVolume
from unpend.model.objects.workloads import PodController
from unpend.model.patches import value_at
from unpend.model.quantities import to_scheduler_units
from unpend.model.templates import read_template
from unpend.scheduling.volume_claims import list_pod_claims
from unpend.text.english import format_amount
from unpend.text.notes import Note


def with_slow_ownership(cluster: Cluster, pod: Pod, timeout: StartFailure) -> StartFailure:
    """Adds that guess to a time-out, if the pod has such a group and an attached volume that may hold files."""
    workload = cluster.find_owner(pod.controller, pod.namespace) if pod.controller else None
    if not isinstance(workload, PodController) or not cluster.cached(_changes_owners_at_each_mount, workload):
        return timeout
    volumes = {item.name: item.volume for item in list_pod_claims(cluster, pod) if item.volume}
    used = {name: volume for name, volume in volumes.items() if _is_used_and_attached(cluster, pod, volume)}
    if not used:
        return timeout
    name = max(used, key=lambda name: used[name].size)
    size = format_amount("storage", to_scheduler_units("storage", used[name].size))
    return timeout._replace(
        clause=f"mounting its volumes times out, probably because the kubelet is still giving every file of claim "
        f"{name} ({size}) to the pod's fsGroup",
        advice=Note(
            'The kubelet\'s log then says "Setting volume ownership". Wait, since a new pod starts that work again. '
            "For later starts, set securityContext.fsGroupChangePolicy: OnRootMismatch, or remove fsGroup."
        ),
        brief="fsGroup probably makes its mount slow",
    )


def _changes_owners_at_each_mount(_: Cluster, workload: PodController) -> bool:
    context = value_at(read_template(workload), ("spec", "securityContext"))
    has_group = isinstance(value_at(context, ("fsGroup",)), int)
    return has_group and value_at(context, ("fsGroupChangePolicy",)) != "OnRootMismatch"


def _is_used_and_attached(cluster: Cluster, pod: Pod, volume: PersistentVolume) -> bool:
    """A volume that was made for this very pod is empty."""
    made, pod_made = volume.metadata.creation_timestamp, pod.metadata.creation_timestamp
    if not made or not pod_made or made >= pod_made:
        return False
    attachments = (event for event in cluster.events_of(pod) if event.reason == "SuccessfulAttachVolume")
    is_told = any(f'"{volume.name}"' in event.text for event in attachments)
    return is_told or is_volume_attached(cluster, pod, volume.name)
