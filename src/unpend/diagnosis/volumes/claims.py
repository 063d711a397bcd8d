"""The finding for a claim that no pod uses."""

from dataclasses import replace

from unpend.catalog.causes.volumes import VOLUME_LOST
from unpend.cluster.cluster import Cluster
from unpend.diagnosis.findings import Finding, is_recent, make_finding
from unpend.diagnosis.volumes import drivers
from unpend.diagnosis.volumes.problems import VolumeProblem, VolumeRemedy
from unpend.diagnosis.volumes.unbound_claims import find_claim_problem
from unpend.model.objects.storage import NO_PROVISIONER, PersistentVolume, PersistentVolumeClaim, StorageClass
from unpend.scheduling.filters.volume_binding import find_candidate_volumes
from unpend.text.english import upper_first
from unpend.view import ClusterView


def diagnose_claim(view: ClusterView, claim: PersistentVolumeClaim) -> Finding | None:
    """None if it is bound, or if it waits for its first pod and nothing shows that it would get no volume then."""
    cluster = view.cluster
    if claim.status.phase == "Lost":
        problem = _explain_lost_volume(claim)
    elif claim.is_bound or claim.status.phase == "Bound" or _only_awaits_pod(cluster, claim):
        return None
    else:
        problem = find_claim_problem(cluster, claim)
    finding = make_finding(cluster, claim, "starting", problem.to_cause(f"{upper_first(problem.clause)}."))
    is_stuck = problem.is_lasting or not is_recent(cluster, claim.metadata.creation_timestamp)
    return replace(finding, is_stuck=is_stuck).with_notes(problem.list_notes(view.origin))


def _only_awaits_pod(cluster: Cluster, claim: PersistentVolumeClaim) -> bool:
    if claim.spec.volume_name or claim.selected_node:
        return False
    storage_class = cluster.get(StorageClass, claim.class_name)
    if storage_class is None:
        # A user of one namespace may not list the classes, but sees what the volume controller says.
        is_waiting = any(event.reason == "WaitForFirstConsumer" for event in cluster.events_of(claim))
        return is_waiting and bool(cluster.why_unread_or_omitted(StorageClass))
    if storage_class.volume_binding_mode != "WaitForFirstConsumer":
        return False
    if storage_class.provisioner == NO_PROVISIONER and cluster.why_unread(PersistentVolume):
        return True
    return drivers.can_make_volumes(cluster, storage_class) or bool(find_candidate_volumes(cluster, claim))


def _explain_lost_volume(claim: PersistentVolumeClaim) -> VolumeProblem:
    name = claim.spec.volume_name
    advice = f"If the disk still exists, create the PersistentVolume {name} for it again. If not, make the claim again."
    return VolumeProblem(
        f"claim {claim.name} has lost its volume {name}",
        VOLUME_LOST.code,
        "its volume is gone",
        (VolumeRemedy(advice),),
    )
