"""The life of a volume: its claim is created, it is made or chosen, and it is attached to a node.

A claim of an Immediate class gets its volume before any pod is placed (`plan_volumes`). One that waits for its first
consumer gets it when that pod lands (`with_claims_bound_to_node`). The scheduler checks both, but it pays no heed to
attachments. So it may send a pod to a node on which the pod never starts (`list_attachments`).
"""

from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from unpend.catalog.csi_drivers import ATTACH_REQUIRED_BY_DRIVER
from unpend.cluster.cluster import Cluster
from unpend.model.csi_migration import csi_driver_of, find_migrated_disk
from unpend.model.documents import from_document
from unpend.model.meta import ApiObject, ApiStruct, ObjectMeta, OwnerReference, get_creation_time
from unpend.model.objects.nodes import ZONE_LABEL
from unpend.model.objects.pods import Pod
from unpend.model.objects.storage import (
    BIND_COMPLETED_ANNOTATION,
    MANY_NODE_MODES,
    NO_PROVISIONER,
    PROVISIONER_ANNOTATION,
    SELECTED_NODE_ANNOTATION,
    ClaimReference,
    CSIDriver,
    CSINode,
    PersistentVolume,
    PersistentVolumeClaim,
    PersistentVolumeClaimSpec,
    PersistentVolumeSpec,
    StorageClass,
    VolumeAttachment,
    VolumeNodeAffinity,
)
from unpend.model.selectors import NodeSelector, NodeSelectorTerm, Requirement, Requirements
from unpend.scheduling.filters.volume_binding import find_candidate_volumes
from unpend.scheduling.volume_claims import PodClaim, list_pod_claims

_NEW_VOLUME_PREFIX = "new-"
# The node labels that mark one zone. Many drivers have a key of their own for it.
Zone = Requirements


class ClaimTemplate(ApiStruct, frozen=True):
    """The template of a StatefulSet's claims, or of an ephemeral volume's."""

    metadata: ObjectMeta = ObjectMeta()
    spec: PersistentVolumeClaimSpec = PersistentVolumeClaimSpec()


class VolumePlan(NamedTuple):
    """How a new claim gets its volume: it takes an existing one, or the provisioner makes one."""

    claim: PersistentVolumeClaim
    existing_volume: PersistentVolume | None = None
    provisioner: str = ""
    # The volume is made in one of these zones, and nobody chooses which. With none, every node can reach it.
    zones: tuple[Zone, ...] = ()

    def build_objects(self, zone: Zone | None) -> list[ApiObject]:
        """The bound claim and its volume."""
        claim = self.claim
        volume = _with_claim_ref(self.existing_volume, claim) if self.existing_volume else self._build_volume(zone)
        metadata = replace(claim.metadata, annotations={BIND_COMPLETED_ANNOTATION: "yes"})
        return [replace(claim, metadata=metadata, spec=replace(claim.spec, volume_name=volume.name)), volume]

    def _build_volume(self, zone: Zone | None) -> PersistentVolume:
        name = f"{_NEW_VOLUME_PREFIX}{self.claim.namespace}-{self.claim.name}"
        affinity = NodeSelector((NodeSelectorTerm(zone),)) if zone else None
        return PersistentVolume(
            ObjectMeta(name, annotations={PROVISIONER_ANNOTATION: self.provisioner}),
            spec=PersistentVolumeSpec(node_affinity=VolumeNodeAffinity(affinity)),
        )


class Attachment(NamedTuple):
    """A volume that can be attached to one node only, and a pod that keeps it on its node."""

    claim_name: str
    holder: Pod
    # A clause on why it cannot be told whether the volume needs attaching at all. A fix must assume that it does.
    unknown_cause: str | None = None

    @property
    def node_name(self) -> str:
        return self.holder.spec.node_name


class VolumeWait(NamedTuple):
    """A pod that has a node, and cannot start until its volume is detached from another."""

    pod: Pod
    attachment: Attachment


def build_claim(cluster: Cluster, name: str, namespace: str, spec: PersistentVolumeClaimSpec) -> PersistentVolumeClaim:
    """The claim as the API server would store it. If it names no class, it gets the newest default one."""
    if spec.storage_class_name is None:
        spec = replace(spec, storage_class_name=_find_default_class_name(cluster))
    return PersistentVolumeClaim(ObjectMeta(name, namespace), spec=spec)


def with_default_class_assigned(cluster: Cluster) -> Cluster:
    """What the volume controller does once there is a default class: it gives it to the unbound claims with none."""
    class_name = _find_default_class_name(cluster)
    if class_name is None or not cluster.kube_version.assigns_default_class_later:
        return cluster
    return cluster.with_objects(
        replace(claim, spec=replace(claim.spec, storage_class_name=class_name))
        for claim in list_claims_awaiting_default_class(cluster)
    )


def list_claims_awaiting_default_class(cluster: Cluster) -> list[PersistentVolumeClaim]:
    claims = cluster.all(PersistentVolumeClaim)
    return [claim for claim in claims if claim.can_get_default_class and not claim.spec.volume_name]


def _find_default_class_name(cluster: Cluster) -> str | None:
    defaults = [storage_class for storage_class in cluster.all(StorageClass) if storage_class.is_default]
    return min(defaults, key=_rank_newest_first).name if defaults else None


def _rank_newest_first(storage_class: StorageClass) -> tuple[float, str]:
    return -get_creation_time(storage_class), storage_class.name


def build_ephemeral_claims(cluster: Cluster, pod: Pod) -> list[PersistentVolumeClaim]:
    """The claims that are created for the pod's ephemeral volumes. They are named after the pod, which owns them."""
    owners = (OwnerReference("Pod", pod.name, pod.metadata.uid, controller=True),)
    claims = []
    for volume in pod.spec.volumes:
        if volume.ephemeral:
            template = from_document(msgspec.json.decode(volume.ephemeral.volume_claim_template), ClaimTemplate)
            claim = build_claim(cluster, f"{pod.name}-{volume.name}", pod.namespace, template.spec)
            claims.append(replace(claim, metadata=replace(claim.metadata, owner_references=owners)))
    return claims


def plan_volumes(cluster: Cluster, pods: Iterable[Pod], before: Cluster) -> list[VolumePlan]:
    """Says how each new Immediate claim of the pods gets a volume, if it does.

    A claim that was unbound `before` has had its chance, unless it, its class or its volume is new or changed.
    """
    plans: dict[str, VolumePlan] = {}
    taken: set[PersistentVolume] = set()
    for pod in pods:
        for pod_claim in list_pod_claims(cluster, pod):
            claim = pod_claim.claim
            if claim is None or claim.is_bound or pod_claim.waits_for_first_consumer or claim.name in plans:
                continue
            is_new = claim is not before.get(PersistentVolumeClaim, claim.name, claim.namespace)
            has_new_class = pod_claim.storage_class and not before.get(StorageClass, claim.class_name)
            if not is_new and not has_new_class and not _has_changed_volume(cluster, claim, before):
                continue
            if plan := _plan_volume(cluster, claim, pod_claim.storage_class, taken):
                plans[claim.name] = plan
                if plan.existing_volume:
                    taken.add(plan.existing_volume)
    return list(plans.values())


def _has_changed_volume(cluster: Cluster, claim: PersistentVolumeClaim, before: Cluster) -> bool:
    """Whether a volume has been reserved for the claim since."""
    volumes = find_candidate_volumes(cluster, claim)
    return any(volume.spec.claim_ref and volume is not before.get(PersistentVolume, volume.name) for volume in volumes)


def _plan_volume(
    cluster: Cluster, claim: PersistentVolumeClaim, storage_class: StorageClass | None, taken: set[PersistentVolume]
) -> VolumePlan | None:
    if claim.spec.volume_name:
        named_volume = cluster.get(PersistentVolume, claim.spec.volume_name)
        return VolumePlan(claim, named_volume) if named_volume else None
    for volume in find_candidate_volumes(cluster, claim):
        if volume not in taken:
            return VolumePlan(claim, volume)
    if storage_class is None or storage_class.provisioner == NO_PROVISIONER:
        return None
    if "ReadWriteMany" in claim.spec.access_modes:
        # Shared storage is for all zones.
        return VolumePlan(claim, provisioner=storage_class.provisioner)
    return VolumePlan(claim, provisioner=storage_class.provisioner, zones=_list_zones(cluster, storage_class))


def _list_zones(cluster: Cluster, storage_class: StorageClass) -> tuple[Zone, ...]:
    """The zones in which the class makes volumes. A zone that it names need not have a node."""
    terms = [term.match_label_expressions for term in storage_class.allowed_topologies if term.match_label_expressions]
    if not terms:
        names = sorted(cluster.nodes.by_label(ZONE_LABEL).domains)
        return tuple((Requirement(ZONE_LABEL, "In", (name,)),) for name in names)
    zones: list[Zone] = []
    for term in terms:
        choices = [[Requirement(rule.key, "In", (value,)) for value in rule.values] for rule in term]
        zones += product(*choices)
    return tuple(sorted(set(zones), key=lambda zone: [(rule.key, rule.values) for rule in zone]))


def with_claims_bound_to_node(cluster: Cluster, pod: Pod, node: int) -> Cluster:
    """Gives a volume on the node to each of the pod's claims that waited for it. The smallest claim chooses first."""
    pod_claims = list_pod_claims(cluster, pod)
    delayed = [pod_claim.claim for pod_claim in pod_claims if pod_claim.claim and pod_claim.waits_for_first_consumer]
    for claim in sorted(delayed, key=lambda claim: claim.size):
        cluster = cluster.with_objects([_reserve_volume(cluster, claim, node)])
    return cluster


def _reserve_volume(cluster: Cluster, claim: PersistentVolumeClaim, node: int) -> ApiObject:
    """Returns an existing volume that is now reserved for the claim, or else the claim, tied to the node."""
    for volume in find_candidate_volumes(cluster, claim):
        if cluster.nodes.match_selector(volume.spec.node_affinity.required, labels_only=True) >> node & 1:
            return _with_claim_ref(volume, claim)
    annotations = claim.metadata.annotations | {SELECTED_NODE_ANNOTATION: cluster.nodes[node].name}
    return replace(claim, metadata=replace(claim.metadata, annotations=annotations))


def _with_claim_ref(volume: PersistentVolume, claim: PersistentVolumeClaim) -> PersistentVolume:
    return replace(volume, spec=replace(volume.spec, claim_ref=ClaimReference(claim.namespace, claim.name)))


def list_classes_that_make_volumes(cluster: Cluster, pod: Pod, before: Cluster) -> list[StorageClass]:
    """The classes that have to make a volume for a pod that a simulation has placed."""
    classes = []
    for pod_claim in list_pod_claims(cluster, pod):
        if not pod_claim.claim or not pod_claim.storage_class:
            continue
        has_new_volume = pod_claim.volume and not before.get(PersistentVolume, pod_claim.volume.name)
        if has_new_volume or (pod_claim.waits_for_first_consumer and pod_claim.claim.selected_node):
            classes.append(pod_claim.storage_class)
    return classes


def list_attachments(cluster: Cluster, pod: Pod) -> list[Attachment]:
    """The pod's volumes that are tied to one node for as long as some pod uses them there."""
    attachments = []
    for pod_claim in list_pod_claims(cluster, pod):
        holder = _find_holder(cluster, pod.namespace, pod_claim.name)
        volume = _find_single_node_volume(cluster, pod_claim) if holder else None
        if holder is None or volume is None:
            continue
        needs_attaching = _needs_attaching(cluster, volume)
        if needs_attaching:
            attachments.append(Attachment(pod_claim.name, holder))
        elif needs_attaching is None:
            cause = cluster.why_unread_or_omitted(CSIDriver) or cluster.why_unread_or_omitted(CSINode)
            attachments.append(Attachment(pod_claim.name, holder, cause))
    return attachments


def find_attachment_elsewhere(cluster: Cluster, pod: Pod, node_name: str) -> Attachment | None:
    """What would keep the pod from starting on that node. One that is sure to do so comes first."""
    elsewhere = [attachment for attachment in list_attachments(cluster, pod) if attachment.node_name != node_name]
    return min(elsewhere, key=lambda attachment: bool(attachment.unknown_cause), default=None)


def _find_holder(cluster: Cluster, namespace: str, claim_name: str) -> Pod | None:
    """A running pod has the volume, and else the first that came. A terminating pod is as good as gone."""
    namesakes = cluster.assigned_pods.find_by_claim_name(claim_name)
    users = [pod for pod in namesakes if pod.namespace == namespace and not pod.is_terminating]
    running = [pod for pod in users if pod.status.phase == "Running"]
    return next(iter(running or users), None)


def _find_single_node_volume(cluster: Cluster, pod_claim: PodClaim) -> PersistentVolume | None:
    """The claim's volume, unless the access modes of either allow many nodes."""
    claim = pod_claim.claim
    if claim is None or MANY_NODE_MODES.intersection(claim.spec.access_modes):
        return None
    # A claim that waited for its pod is not marked as bound in a simulation, but its volume is reserved.
    reserved = (volume for volume in find_candidate_volumes(cluster, claim) if volume.spec.claim_ref)
    volume = pod_claim.volume or next(reserved, None)
    if volume is None or MANY_NODE_MODES.intersection(volume.spec.access_modes):
        return None
    return volume


def _needs_attaching(cluster: Cluster, volume: PersistentVolume) -> bool | None:
    """None if it cannot be told. Only attaching enforces ReadWriteOnce, so a volume that needs none is free of it."""
    spec = volume.spec
    if spec.csi:
        return _does_driver_attach(cluster, spec.csi.driver)
    if migrated_disk := find_migrated_disk(spec):
        migration, _ = migrated_disk
        return _does_driver_attach(cluster, migration.driver)
    if spec.iscsi or spec.rbd or spec.vsphere_volume:
        return True
    # A simulated volume has only its provisioner, which may be no CSI driver and make hostPath or NFS volumes.
    provisioner = csi_driver_of(volume.metadata.annotations.get(PROVISIONER_ANNOTATION, ""))
    if provisioner in ATTACH_REQUIRED_BY_DRIVER or provisioner in cluster.cached(_list_csi_driver_names):
        return _does_driver_attach(cluster, provisioner)
    # A real volume that got this far is hostPath, local or NFS. No CSI driver has a slash in its name.
    is_simulated = volume.name.startswith(_NEW_VOLUME_PREFIX)
    if is_simulated and "/" not in provisioner and cluster.why_unread_or_omitted(CSINode):
        return None
    return False


def _does_driver_attach(cluster: Cluster, driver_name: str) -> bool | None:
    if driver := cluster.get(CSIDriver, driver_name):
        return driver.spec.attach_required
    # Kubernetes attaches the volumes of a driver that has no CSIDriver object.
    if not cluster.why_unread_or_omitted(CSIDriver) or driver_name in cluster.cached(_list_attachers):
        return True
    return ATTACH_REQUIRED_BY_DRIVER.get(driver_name)


def _list_attachers(cluster: Cluster) -> set[str]:
    return {attachment.spec.attacher for attachment in cluster.all(VolumeAttachment)}


def _list_csi_driver_names(cluster: Cluster) -> set[str]:
    registered = {driver.name for csi_node in cluster.all(CSINode) for driver in csi_node.spec.drivers or ()}
    return registered | {driver.name for driver in cluster.all(CSIDriver)} | _list_attachers(cluster)
