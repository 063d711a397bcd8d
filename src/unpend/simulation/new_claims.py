"""Puts the claims that a workload's new pods need through admission, which may refuse the later ones."""

from bisect import bisect_left

from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.model.objects.pods import Pod
from unpend.model.objects.storage import PersistentVolumeClaim, PhaseStatus
from unpend.scheduling.volume_claims import list_pod_claims
from unpend.simulation.admission import limit_ranges, object_quotas
from unpend.simulation.state import RolloutState


def admit_new_claims(state: RolloutState, before: Cluster) -> RolloutState:
    """Counts the claims that fit their quotas, and takes the rest out of the cluster again.

    Raises AdmissionError if a LimitRange refuses a claim, or a quota refuses that of a pod that exists already.
    """
    cluster, namespace = state.cluster, state.new_pods[0].namespace
    claims = _list_new_claims(state, before)
    if not claims or before.why_unread(PersistentVolumeClaim, namespace):
        return state
    for claim in claims:
        limit_ranges.check_claim(cluster, claim)
    usages = [object_quotas.measure_object(claim) for claim in claims]

    def is_refused(position: int) -> bool:
        return object_quotas.find_refusal(cluster, namespace, usages[: position + 1]) is not None

    count = bisect_left(range(len(claims)), x=True, key=is_refused)
    if error := object_quotas.find_refusal(cluster, namespace, usages):
        refused = frozenset(claim.name for claim in claims[count:])
        if any(refused.intersection(pod.claim_names) for pod in state.pending):
            raise error
        state = state._replace(refused_claims=refused, claim_error=error)
    # The phase tells a later workload with the same claim that it has been counted.
    admitted = [replace(claim, status=PhaseStatus("Pending")) for claim in claims[:count]]
    counted = object_quotas.admit_objects(cluster, namespace, usages[:count])
    return state._replace(cluster=counted.with_objects(admitted, deleted=claims[count:]))


def _list_new_claims(state: RolloutState, before: Cluster) -> list[PersistentVolumeClaim]:
    """In the order of their pods. An ephemeral claim that takes the place of an old pod's adds nothing."""
    pods = state.new_pods
    first_successor = len(pods) - _count_released_pods(state)
    claims: dict[str, PersistentVolumeClaim] = {}
    for position, pod in enumerate(pods):
        for pod_claim in list_pod_claims(state.cluster, pod):
            claim = pod_claim.claim
            if claim is None or not _is_new(claim, before) or (claim.controller and position >= first_successor):
                continue
            claims[claim.name] = claim
    return list(claims.values())


def _is_new(claim: PersistentVolumeClaim, before: Cluster) -> bool:
    is_stored = claim.metadata.uid or claim.status.phase
    return not is_stored and claim is not before.get(PersistentVolumeClaim, claim.name, claim.namespace)


def _count_released_pods(state: RolloutState) -> int:
    """How many old pods with ephemeral claims go before their successors come."""
    replaced = (old_pod for old_pod, _ in state.replacements)
    old_pods = (*state.old_available, *state.old_unavailable, *state.deleted, *replaced)
    count = sum(_has_ephemeral_claim(pod) for pod in old_pods if pod)
    if state.limits:
        count -= state.limits.max_pods - state.available_count - state.unplaced_count
    return max(count, 0)


def _has_ephemeral_claim(pod: Pod) -> bool:
    return any(volume.ephemeral for volume in pod.spec.volumes)
