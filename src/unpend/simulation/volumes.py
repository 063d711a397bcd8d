"""The volumes that new claims get before any pod is placed."""

import random

from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.model.meta import ApiObject
from unpend.model.objects.nodes import ZONE_LABEL
from unpend.model.objects.storage import (
    NO_PROVISIONER,
    ClaimReference,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
)
from unpend.model.selectors import NodeSelector, NodeSelectorTerm, Requirement
from unpend.scheduling.filters.volume_binding import find_candidate_volumes
from unpend.scheduling.volume_claims import list_pod_claims
from unpend.simulation import binding
from unpend.simulation.changes import with_ephemeral_claims
from unpend.simulation.state import RolloutState


def bind_new_claims(state: RolloutState, present: Cluster, chance: random.Random) -> RolloutState:
    """A claim that exists and is unbound has had its chance, and stays as it is."""
    state = with_ephemeral_claims(state)
    cluster = state.cluster
    for pod in (*state.pending, *state.not_created, *(new for _, new in state.replacements)):
        for use in list_pod_claims(cluster, pod):
            claim = use.claim
            if (
                claim
                and not claim.is_bound
                and not use.waits_for_first_consumer
                and not present.get(PersistentVolumeClaim, use.name, pod.namespace)
            ):
                cluster = cluster.with_objects(_bound(cluster, claim, use.storage_class, chance))
    return state._replace(cluster=cluster)


def _bound(
    cluster: Cluster, claim: PersistentVolumeClaim, made_by: StorageClass | None, chance: random.Random
) -> list[ApiObject]:
    named = cluster.get(PersistentVolume, claim.spec.volume_name)
    if volume := named if claim.spec.volume_name else next(iter(find_candidate_volumes(cluster, claim)), None):
        done = binding.provision_volume(claim, None)[0]
        return [
            replace(claim, metadata=done.metadata, spec=replace(claim.spec, volume_name=volume.name)),
            replace(volume, spec=replace(volume.spec, claim_ref=ClaimReference(claim.namespace, claim.name))),
        ]
    if claim.spec.volume_name or made_by is None or made_by.provisioner == NO_PROVISIONER:
        return []
    # An Immediate class makes the volume in a zone that nobody chooses. Shared storage is for all zones.
    allowed = [
        rule for term in made_by.allowed_topologies for rule in term.match_label_expressions if rule.key == ZONE_LABEL
    ]
    zones = sorted({zone for rule in allowed for zone in rule.values} or cluster.nodes.by_label(ZONE_LABEL).domains)
    if not zones or "ReadWriteMany" in claim.spec.access_modes:
        return binding.provision_volume(claim, None)
    return binding.provision_volume(
        claim, NodeSelector((NodeSelectorTerm((Requirement(ZONE_LABEL, "In", (chance.choice(zones),)),)),))
    )
