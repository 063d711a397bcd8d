"""The volumes that new claims get before any pod is placed."""

import random

from msgspec.structs import replace

from unpend.admission import placing
from unpend.admission.rollouts import State
from unpend.fixes.trials import with_ephemeral_claims
from unpend.model.cluster import Cluster
from unpend.model.meta import Object
from unpend.model.nodes import ZONE
from unpend.model.selectors import NodeSelector, NodeSelectorTerm, Requirement
from unpend.model.storage import NO_PROVISIONER, ClaimReference, PersistentVolume, PersistentVolumeClaim, StorageClass
from unpend.scheduling.claims import claim_uses
from unpend.scheduling.filters.volume_binding import candidate_volumes


def ready(state: State, present: Cluster, chance: random.Random) -> State:
    """A claim that exists and is unbound has had its chance, and stays as it is."""
    state = with_ephemeral_claims(state)
    cluster = state.cluster
    for pod in (*state.pending, *state.uncreated, *(new for _, new in state.replacements)):
        for use in claim_uses(cluster, pod):
            claim = use.claim
            if (
                claim
                and not claim.bound
                and not use.delayed
                and not present.get(PersistentVolumeClaim, use.name, pod.namespace)
            ):
                cluster = cluster.with_objects(_bound(cluster, claim, use.storage_class, chance))
    return state._replace(cluster=cluster)


def _bound(
    cluster: Cluster, claim: PersistentVolumeClaim, made_by: StorageClass | None, chance: random.Random
) -> list[Object]:
    named = cluster.get(PersistentVolume, claim.spec.volume_name)
    if volume := named if claim.spec.volume_name else next(iter(candidate_volumes(cluster, claim)), None):
        done = placing.provisioned(claim, None)[0]
        return [
            replace(claim, metadata=done.metadata, spec=replace(claim.spec, volume_name=volume.name)),
            replace(volume, spec=replace(volume.spec, claim_ref=ClaimReference(claim.namespace, claim.name))),
        ]
    if claim.spec.volume_name or made_by is None or made_by.provisioner == NO_PROVISIONER:
        return []
    # An Immediate class makes the volume in a zone that nobody chooses. Shared storage is for all zones.
    allowed = [rule for term in made_by.allowed_topologies for rule in term.match_label_expressions if rule.key == ZONE]
    zones = sorted({zone for rule in allowed for zone in rule.values} or cluster.nodes.by_label(ZONE).domains)
    if not zones or "ReadWriteMany" in claim.spec.access_modes:
        return placing.provisioned(claim, None)
    return placing.provisioned(
        claim, NodeSelector((NodeSelectorTerm((Requirement(ZONE, "In", (chance.choice(zones),)),)),))
    )
