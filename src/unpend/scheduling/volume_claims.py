"""A pod's volume claims, looked up once for all the volume filters."""

from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.model.objects.pods import Pod
from unpend.model.objects.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from unpend.scheduling.blockers import Blocker, ClaimMissing, EphemeralClaimMissing, UncheckedRule


class PodClaim(NamedTuple):
    name: str
    is_ephemeral: bool
    claim: PersistentVolumeClaim | None
    volume: PersistentVolume | None = None
    storage_class: StorageClass | None = None

    @property
    def waits_for_first_consumer(self) -> bool:
        """Whether the claim waits for the scheduler's choice of node."""
        waits = self.storage_class is not None and self.storage_class.volume_binding_mode == "WaitForFirstConsumer"
        return waits and self.claim is not None and not self.claim.spec.volume_name


def list_pod_claims(cluster: Cluster, pod: Pod) -> list[PodClaim]:
    uses = []
    for source in pod.spec.volumes:
        if (name := pod.claim_name_of(source)) is None:
            continue
        claim = cluster.get(PersistentVolumeClaim, name, pod.namespace)
        volume = cluster.get(PersistentVolume, claim.spec.volume_name) if claim else None
        storage_class = cluster.get(StorageClass, claim.class_name) if claim else None
        uses.append(PodClaim(name, source.ephemeral is not None, claim, volume, storage_class))
    return uses


def make_missing_claim_blocker(cluster: Cluster, pod: Pod, use: PodClaim) -> Blocker:
    if cause := cluster.why_unread_or_omitted(PersistentVolumeClaim, pod.namespace):
        return UncheckedRule(f"claim {use.name}", cause)
    return EphemeralClaimMissing(use.name) if use.is_ephemeral else ClaimMissing(use.name)


def check_volume_unread(cluster: Cluster, claim: PersistentVolumeClaim) -> UncheckedRule | None:
    cause = cluster.why_unread_or_omitted(PersistentVolume)
    return UncheckedRule(f"the volume of claim {claim.name}", cause) if cause else None


def check_storage_class_unread(cluster: Cluster, claim: PersistentVolumeClaim) -> UncheckedRule | None:
    """Only a claim that names a class and no volume depends on the class."""
    cause = claim.class_name and not claim.spec.volume_name and cluster.why_unread_or_omitted(StorageClass)
    return UncheckedRule(f"the StorageClass of claim {claim.name}", cause) if cause else None
