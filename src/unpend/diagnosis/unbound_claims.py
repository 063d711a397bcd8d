"""Why a volume claim has no volume yet."""

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.blocker_phrases import describe_claim
from unpend.diagnosis.setting import Setting
from unpend.messages.parsing import parse_single_reason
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


def explain_unbound_claim(cluster: Cluster, claim: PersistentVolumeClaim) -> str:
    """A clause that starts with "claim NAME"."""
    if name := claim.spec.volume_name:
        return f"claim {claim.name} asks for volume {name}, {_why_not_this_volume(cluster, claim)}"
    classes = cluster.all(StorageClass)
    others = (
        f" (there {'are' if len(classes) > 1 else 'is'} {format_list(sorted(c.name for c in classes))})"
        if classes
        else ""
    )
    if not claim.class_name:
        has_default = any(one.is_default for one in classes)
        no_default = (
            "" if has_default or cluster.why_unread_or_omitted(StorageClass) else f", no class is the default{others},"
        )
        return f"{describe_claim(claim)} has no StorageClass{no_default} and no PersistentVolume is bound to it"
    storage_class = cluster.get(StorageClass, claim.class_name)
    if storage_class is None and not cluster.why_unread_or_omitted(StorageClass):
        return f"claim {claim.name} asks for StorageClass {claim.class_name}, which does not exist{others}"
    if storage_class and storage_class.provisioner == NO_PROVISIONER:
        return f"{describe_claim(claim)} matches no free PersistentVolume, and class {claim.class_name} creates none"
    driver = find_provisioner(cluster, claim) or f"the driver of class {claim.class_name}"
    if failure := find_provisioning_failure(cluster, claim):
        return f"claim {claim.name} has no volume because {driver} failed to create one: {failure}"
    absent = ", and no node has that driver registered" if is_driver_unregistered(cluster, driver) else ""
    return f"claim {claim.name} is still waiting for {driver} to create its volume{absent}"


def find_provisioner(cluster: Cluster, claim: PersistentVolumeClaim) -> str | None:
    storage_class = cluster.get(StorageClass, claim.class_name)
    if storage_class:
        return None if storage_class.provisioner == NO_PROVISIONER else csi_driver_of(storage_class.provisioner)
    reasons = filter(None, (parse_single_reason(event.text) for event in cluster.events_of(claim)))
    named = next((reason.facts["driver"] for reason in reasons if reason.topic == "provisioning"), None)
    return claim.metadata.annotations.get(PROVISIONER_ANNOTATION, named)


def find_provisioning_failure(cluster: Cluster, claim: PersistentVolumeClaim) -> str | None:
    for event in cluster.events_of(claim):
        if event.reason == "ProvisioningFailed":
            reason = parse_single_reason(event.text)
            return format_quote(
                reason.facts["cause"] if reason and reason.topic == "provisioning-failed" else event.text
            )
    return None


def advise_on_unbound_claim(setting: Setting, claim: PersistentVolumeClaim) -> list[str]:
    driver = None if claim.spec.volume_name else find_provisioner(setting.cluster, claim)
    look = setting.kubectl("describe", "pvc", claim.name, namespace=claim.namespace)
    return (
        [f"Check that the controller of {driver} is installed and running, and read its log. For more: {look}"]
        if driver
        else []
    )


def _why_not_this_volume(cluster: Cluster, claim: PersistentVolumeClaim) -> str:
    volume = cluster.get(PersistentVolume, claim.spec.volume_name)
    if volume is None:
        return "which is not bound to it" if cluster.why_unread_or_omitted(PersistentVolume) else "which does not exist"
    held = volume.spec.claim_ref
    if held and (held.namespace, held.name) != (claim.namespace, claim.name):
        return f"which is reserved for claim {held.namespace}/{held.name}"
    if held and held.uid not in ("", claim.metadata.uid):
        return "which is still reserved for an earlier claim of the same name"
    if volume.class_name != claim.class_name:
        return f"whose class is {volume.class_name or 'empty'} and not {claim.class_name or 'empty'}"
    return "which is too small" if volume.size < claim.size else "which is not bound to it yet"


def is_driver_unregistered(cluster: Cluster, driver: str) -> bool:
    """A provisioner with a slash in its name is no CSI driver, and registers nowhere."""
    csi_nodes = cluster.all(CSINode)
    registered = (entry.name for csi_node in csi_nodes for entry in csi_node.spec.drivers or ())
    return bool(csi_nodes) and "/" not in driver and " " not in driver and driver not in registered
