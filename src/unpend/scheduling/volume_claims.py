"""Looks up a pod's PersistentVolumeClaims, and what is behind them, for all the volume filters."""

from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.model.objects.pods import Pod
from unpend.model.objects.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from unpend.scheduling.blockers import Blocker, ClaimMissing, EphemeralClaimMissing, UncheckedRule


class PodClaim(NamedTuple):
    """A claim that a pod names, with its volume and its class. Each is None if it was not found."""

    name: str
    is_ephemeral: bool
    claim: PersistentVolumeClaim | None
    volume: PersistentVolume | None = None
    storage_class: StorageClass | None = None

    @property
    def waits_for_first_consumer(self) -> bool:
        """Whether the claim waits for the scheduler's choice of node."""
        if self.claim is None or self.storage_class is None:
            return False
        return self.storage_class.volume_binding_mode == "WaitForFirstConsumer" and not self.claim.spec.volume_name


def list_pod_claims(cluster: Cluster, pod: Pod) -> list[PodClaim]:
    pod_claims = []
    for source in pod.spec.volumes:
        name = pod.claim_name_of(source)
        if name is None:
            continue
        claim = cluster.get(PersistentVolumeClaim, name, pod.namespace)
        volume = cluster.get(PersistentVolume, claim.spec.volume_name) if claim else None
        storage_class = cluster.get(StorageClass, claim.class_name) if claim else None
        pod_claims.append(PodClaim(name, source.ephemeral is not None, claim, volume, storage_class))
    return pod_claims


def make_missing_claim_blocker(cluster: Cluster, pod: Pod, pod_claim: PodClaim) -> Blocker:
    """The blocker for a claim that was not found. It is an unchecked rule if the claims were not all read."""
    if cause := cluster.why_unread_or_omitted(PersistentVolumeClaim, pod.namespace):
        return UncheckedRule(f"claim {pod_claim.name}", cause)
    if pod_claim.is_ephemeral:
        return EphemeralClaimMissing(pod_claim.name)
    return ClaimMissing(pod_claim.name)


def check_volume_unread(cluster: Cluster, claim: PersistentVolumeClaim) -> UncheckedRule | None:
    """Returns an unchecked rule if the claim's volume may exist without having been read."""
    if cause := cluster.why_unread_or_omitted(PersistentVolume):
        return UncheckedRule(f"the volume of claim {claim.name}", cause)
    return None


def check_storage_class_unread(cluster: Cluster, claim: PersistentVolumeClaim) -> UncheckedRule | None:
    """Returns an unchecked rule if the claim depends on a class that may exist without having been read."""
    # Only a claim that names a class and no volume depends on the class.
    if not claim.class_name or claim.spec.volume_name:
        return None
    if cause := cluster.why_unread_or_omitted(StorageClass):
        return UncheckedRule(f"the StorageClass of claim {claim.name}", cause)
    return None
