"""Volumes that are not attached to the pod's node: where they are instead, or which driver is behind."""

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.starting.start_failures import StartFailure
from unpend.messages.signatures.starting import ATTACH_FAILED, MULTI_ATTACH
from unpend.model.objects.pods import Pod
from unpend.model.objects.storage import PersistentVolume, VolumeAttachment
from unpend.scheduling.volume_claims import list_pod_claims
from unpend.text.english import format_list
from unpend.text.notes import Note

_MANY_NODE_MODES = {"ReadWriteMany", "ReadOnlyMany"}


def list_attach_failures(cluster: Cluster, pod: Pod) -> list[StartFailure]:
    """Those that the VolumeAttachments show, with no event to go by."""
    failures = []
    for pod_claim in list_pod_claims(cluster, pod):
        volume = pod_claim.volume
        if not volume:
            continue
        attachment, other_nodes = _find_attachments(cluster, pod, volume.name)
        if attachment and not attachment.status.attached:
            error = attachment.status.attach_error
            cause = error.message if error else "it has not answered"
            failures.append(explain_failed_attach(cluster, pod, volume.name, cause))
        elif not attachment and other_nodes and _MANY_NODE_MODES.isdisjoint(volume.spec.access_modes):
            failures.append(explain_multi_attach(cluster, pod, volume.name, ""))
    return failures


def explain_failed_attach(cluster: Cluster, pod: Pod, volume_name: str, cause: str) -> StartFailure:
    """Adds the claim and the driver to what the message says."""
    known = _name_volume_by_claim(cluster, pod, volume_name)
    attachment, _ = _find_attachments(cluster, pod, volume_name)
    volume = cluster.get(PersistentVolume, volume_name)
    if attachment:
        known["driver"] = attachment.spec.attacher
    elif volume and volume.spec.csi:
        known["driver"] = volume.spec.csi.driver
    meaning = ATTACH_FAILED.explain({"volume": volume_name, "cause": cause}, **known)
    return StartFailure.from_meaning(meaning, ATTACH_FAILED.code)


def explain_multi_attach(cluster: Cluster, pod: Pod, volume_name: str, cause: str) -> StartFailure:
    """Adds the claim, the other node and the pods that use the volume there to what the message says."""
    known = _name_volume_by_claim(cluster, pod, volume_name)
    _, attached_nodes = _find_attachments(cluster, pod, volume_name)
    users = _find_users_elsewhere(cluster, pod, volume_name)
    if nodes := sorted({*attached_nodes, *(user.spec.node_name for user in users)}):
        known["other_node"] = f"node {format_list(nodes)}"
    if users:
        known["other_node"] += f", where {format_list((user.full_name for user in users), 2)} uses it"
    meaning = MULTI_ATTACH.explain({"volume": volume_name, "cause": cause}, **known)
    failure = StartFailure.from_meaning(meaning, MULTI_ATTACH.code)
    if not users:
        return failure
    return failure._replace(
        advice=Note("The volume attaches to one node at a time, so the other pod has to end first.")
    )


def is_volume_attached(cluster: Cluster, pod: Pod, volume_name: str) -> bool:
    attachment, _ = _find_attachments(cluster, pod, volume_name)
    return attachment is not None and attachment.status.attached


def _find_attachments(cluster: Cluster, pod: Pod, volume_name: str) -> tuple[VolumeAttachment | None, list[str]]:
    """The attachment for the pod's node, and the names of the other nodes that have the volume."""
    attachments = [
        attachment
        for attachment in cluster.all(VolumeAttachment)
        if attachment.spec.source.persistent_volume_name == volume_name
    ]
    local = next((attachment for attachment in attachments if attachment.spec.node_name == pod.spec.node_name), None)
    return local, [attachment.spec.node_name for attachment in attachments if attachment is not local]


def _find_claim_name(cluster: Cluster, pod: Pod, volume_name: str) -> str | None:
    for pod_claim in list_pod_claims(cluster, pod):
        if pod_claim.claim and pod_claim.claim.spec.volume_name == volume_name:
            return pod_claim.name
    return None


def _name_volume_by_claim(cluster: Cluster, pod: Pod, volume_name: str) -> dict[str, str]:
    claim_name = _find_claim_name(cluster, pod, volume_name)
    return {"the_volume": f"volume {volume_name} of its claim {claim_name}"} if claim_name else {}


def _find_users_elsewhere(cluster: Cluster, pod: Pod, volume_name: str) -> list[Pod]:
    claim_name = _find_claim_name(cluster, pod, volume_name)
    if claim_name is None:
        return []
    return [
        other
        for other in cluster.pods
        if other.namespace == pod.namespace and other.spec.node_name not in ("", pod.spec.node_name)
        if not other.is_finished and claim_name in other.claim_names
    ]
