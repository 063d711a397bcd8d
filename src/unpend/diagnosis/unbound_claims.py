"""Why a PersistentVolumeClaim has no volume yet."""

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.blocker_phrases import describe_claim
from unpend.messages.parsing import parse_single_reason
from unpend.messages.signatures.starting import AWAITING_PROVISIONER
from unpend.model.csi_migration import csi_driver_of
from unpend.model.objects.storage import (
    NO_PROVISIONER,
    PROVISIONER_ANNOTATION,
    CSINode,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
)
from unpend.text.english import format_list, format_quote
from unpend.text.notes import Note
from unpend.view import ClusterView


def explain_unbound_claim(cluster: Cluster, claim: PersistentVolumeClaim) -> str:
    """Gives a clause that starts with "claim NAME"."""
    if volume_name := claim.spec.volume_name:
        return f"claim {claim.name} asks for volume {volume_name}, {_explain_named_volume(cluster, claim)}"
    if not claim.class_name:
        return _explain_claim_without_class(cluster, claim)
    storage_class = cluster.get(StorageClass, claim.class_name)
    if storage_class is None and not cluster.why_unread_or_omitted(StorageClass):
        missing = f"claim {claim.name} asks for StorageClass {claim.class_name}, which does not exist"
        return missing + _describe_existing_classes(cluster)
    if storage_class and storage_class.provisioner == NO_PROVISIONER:
        return f"{describe_claim(claim)} matches no free PersistentVolume, and class {claim.class_name} creates none"
    driver = find_provisioner(cluster, claim) or f"the driver of class {claim.class_name}"
    if failure := find_provisioning_failure(cluster, claim):
        return f"claim {claim.name} has no volume because {driver} failed to create one: {failure}"
    unregistered = ", and no node has that driver registered" if is_driver_unregistered(cluster, driver) else ""
    return f"claim {claim.name} is still waiting for {driver} to create its volume{unregistered}"


def _explain_claim_without_class(cluster: Cluster, claim: PersistentVolumeClaim) -> str:
    has_default = any(storage_class.is_default for storage_class in cluster.all(StorageClass))
    no_default = ""
    if not has_default and not cluster.why_unread_or_omitted(StorageClass):
        no_default = f", no class is the default{_describe_existing_classes(cluster)},"
    return f"{describe_claim(claim)} has no StorageClass{no_default} and no PersistentVolume is bound to it"


def _describe_existing_classes(cluster: Cluster) -> str:
    names = sorted(storage_class.name for storage_class in cluster.all(StorageClass))
    if not names:
        return ""
    return f" (there {'are' if len(names) > 1 else 'is'} {format_list(names)})"


def _explain_named_volume(cluster: Cluster, claim: PersistentVolumeClaim) -> str:
    volume = cluster.get(PersistentVolume, claim.spec.volume_name)
    if volume is None:
        return "which is not bound to it" if cluster.why_unread_or_omitted(PersistentVolume) else "which does not exist"
    reservation = volume.spec.claim_ref
    if reservation and (reservation.namespace, reservation.name) != (claim.namespace, claim.name):
        return f"which is reserved for claim {reservation.namespace}/{reservation.name}"
    if reservation and reservation.uid not in ("", claim.metadata.uid):
        return "which is still reserved for an earlier claim of the same name"
    if volume.class_name != claim.class_name:
        return f"whose class is {volume.class_name or 'empty'} and not {claim.class_name or 'empty'}"
    return "which is too small" if volume.size < claim.size else "which is not bound to it yet"


def find_provisioner(cluster: Cluster, claim: PersistentVolumeClaim) -> str | None:
    """The driver that is to create the claim's volume. Without its class, the claim and its events may still tell."""
    if storage_class := cluster.get(StorageClass, claim.class_name):
        return None if storage_class.provisioner == NO_PROVISIONER else csi_driver_of(storage_class.provisioner)
    reasons = filter(None, (parse_single_reason(event.text) for event in cluster.events_of(claim)))
    awaited = next((reason.facts["driver"] for reason in reasons if reason.topic == "provisioning"), None)
    return claim.metadata.annotations.get(PROVISIONER_ANNOTATION, awaited)


def find_provisioning_failure(cluster: Cluster, claim: PersistentVolumeClaim) -> str | None:
    """The driver's newest complaint."""
    for event in cluster.events_of(claim):
        if event.reason == "ProvisioningFailed":
            reason = parse_single_reason(event.text)
            is_recognized = reason and reason.topic == "provisioning-failed"
            return format_quote(reason.facts["cause"] if reason and is_recognized else event.text)
    return None


def advise_on_unbound_claim(view: ClusterView, claim: PersistentVolumeClaim) -> list[Note]:
    driver = None if claim.spec.volume_name else find_provisioner(view.cluster, claim)
    if not driver:
        return []
    advice = AWAITING_PROVISIONER.explain({"driver": driver}).advice
    command = view.origin.build_kubectl_command("describe", "pvc", claim.name, namespace=claim.namespace)
    return [Note(f"{advice} For more:", command)]


def is_driver_unregistered(cluster: Cluster, driver: str) -> bool:
    """A provisioner with a slash or a space in its name is no CSI driver, and registers nowhere."""
    csi_nodes = cluster.all(CSINode)
    if not csi_nodes or "/" in driver or " " in driver:
        return False
    return not any(entry.name == driver for csi_node in csi_nodes for entry in csi_node.spec.drivers or ())
