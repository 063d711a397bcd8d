"""A pod's volume claims, looked up once for all the volume filters."""

from typing import NamedTuple

from unpend.model.cluster import Cluster
from unpend.model.pods import Pod
from unpend.model.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from unpend.scheduling.blockers import Blocker, ClaimMissing, EphemeralClaimMissing, Unchecked


class ClaimUse(NamedTuple):
    name: str
    ephemeral: bool
    claim: PersistentVolumeClaim | None
    volume: PersistentVolume | None = None
    storage_class: StorageClass | None = None

    @property
    def delayed(self) -> bool:
        """Whether the claim waits for the scheduler's choice of node."""
        waits = self.storage_class is not None and self.storage_class.volume_binding_mode == "WaitForFirstConsumer"
        return waits and self.claim is not None and not self.claim.spec.volume_name


def claim_uses(cluster: Cluster, pod: Pod) -> list[ClaimUse]:
    uses = []
    for source in pod.spec.volumes:
        if (name := pod.claim_name(source)) is None:
            continue
        claim = cluster.get(PersistentVolumeClaim, name, pod.namespace)
        volume = cluster.get(PersistentVolume, claim.spec.volume_name) if claim else None
        storage_class = cluster.get(StorageClass, claim.class_name) if claim else None
        uses.append(ClaimUse(name, source.ephemeral is not None, claim, volume, storage_class))
    return uses


def absent_claim(cluster: Cluster, pod: Pod, use: ClaimUse) -> Blocker:
    if cause := cluster.unseen(PersistentVolumeClaim, pod.namespace):
        return Unchecked(f"claim {use.name}", cause)
    return EphemeralClaimMissing(use.name) if use.ephemeral else ClaimMissing(use.name)


def unseen_volume(cluster: Cluster, claim: PersistentVolumeClaim) -> Unchecked | None:
    cause = cluster.unseen(PersistentVolume)
    return Unchecked(f"the volume of claim {claim.name}", cause) if cause else None


def unseen_class(cluster: Cluster, claim: PersistentVolumeClaim) -> Unchecked | None:
    """Only a claim that names a class and no volume depends on the class."""
    cause = claim.class_name and not claim.spec.volume_name and cluster.unseen(StorageClass)
    return Unchecked(f"the StorageClass of claim {claim.name}", cause) if cause else None
