"""What the controllers do at once after each step, and that leaves them no choice: creating and deleting pods."""

from unpend.cluster.cluster import Cluster
from unpend.model.objects.pods import Pod
from unpend.simulation import binding, volumes
from unpend.simulation.admission import limit_ranges, quotas
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.state import RolloutState
from unpend.simulation.volumes import VolumeWait


def reconcile(state: RolloutState) -> RolloutState:
    """Does all that the controllers do at once, and that leaves them no choice."""
    if state.evicted and not state.displaced:
        state = state._replace(cluster=state.cluster.with_pods(removed=state.evicted), evicted=())
    while True:
        state = start_replacements(_delete_unavailable_old_pods(state))
        wait_count = len(state.volume_waits)
        state = _start_pods_with_free_volumes(state)
        if len(state.volume_waits) == wait_count:
            break
    if state.creates_old_pods_first:
        return _create_new_pods(_create_old_pods(state))
    return _create_old_pods(_create_new_pods(state))


def _delete_unavailable_old_pods(state: RolloutState) -> RolloutState:
    """A Deployment deletes these first, and only as many as it could if they were available."""
    if not state.limits or not state.old_unavailable:
        return state
    old_count = len(state.old_available) + len(state.old_unavailable)
    spare = max(old_count + state.available_count - state.limits.min_available, 0)
    doomed = state.old_unavailable[:spare]
    existing = [pod for pod in doomed if pod and pod not in state.old_not_created]
    return state.with_pods_deleted(existing)._replace(
        old_unavailable=state.old_unavailable[spare:],
        old_not_created=tuple(pod for pod in state.old_not_created if pod not in doomed),
    )


def start_replacements(state: RolloutState) -> RolloutState:
    """Starts as many as may be under way at once. Until the successors are created, others may take their place."""
    while state.replacements and state.unplaced_count - len(state.replacements) < state.max_concurrent_updates:
        state = start_next_replacement(state)
    return state


def start_next_replacement(state: RolloutState) -> RolloutState:
    old_pod, successor = state.replacements[0]
    state = state._replace(not_created=(*state.not_created, successor), replacements=state.replacements[1:])
    if state.uses_surge:
        return state._replace(superseded=(*state.superseded, old_pod))
    return state.with_pods_deleted([old_pod])


def _start_pods_with_free_volumes(state: RolloutState) -> RolloutState:
    if not state.volume_waits:
        return state
    cluster = state.cluster
    waits = []
    for pod, _ in state.volume_waits:
        if attachment := volumes.find_attachment_elsewhere(cluster, pod, pod.spec.node_name):
            waits.append(VolumeWait(pod, attachment))
        else:
            running = binding.bind_pod(pod, cluster, cluster.nodes.position[pod.spec.node_name])
            cluster = cluster.with_pods([running], removed=[pod])
    started = len(state.volume_waits) - len(waits)
    return state._replace(cluster=cluster, volume_waits=tuple(waits), available_count=state.available_count + started)


def _create_old_pods(state: RolloutState) -> RolloutState:
    if not state.old_not_created:
        return state
    admitted, _ = _admit_pods(state, state.old_not_created)
    return state._replace(
        competing_pods=state.competing_pods + admitted,
        old_not_created=state.old_not_created[len(admitted) :],
        created=state.created + admitted,
    )


def _create_new_pods(state: RolloutState) -> RolloutState:
    due = state.not_created
    unavailable_count = len(state.pending) + len(state.volume_waits)
    if state.limits:
        pod_count = len(state.old_available) + len(state.old_unavailable) + state.available_count + unavailable_count
        due = due[: max(state.limits.max_pods - pod_count, 0)]
    if state.ordered:
        due = () if unavailable_count else due[:1]
    admitted, error = _admit_pods(state, due)
    return state._replace(
        pending=state.pending + admitted,
        not_created=state.not_created[len(admitted) :],
        created=state.created + admitted,
        admission_error=error,
    )


def _admit_pods(state: RolloutState, pods: tuple[Pod, ...]) -> tuple[tuple[Pod, ...], AdmissionError | None]:
    """Returns the pods up to the first that is refused, and the refusal."""
    if not pods or not has_quota_or_limit_range(state.cluster, pods[0].namespace):
        return pods, None
    for count, pod in enumerate(pods):
        if state.refused_claims.intersection(pod.claim_names):
            return pods[:count], state.claim_error
        try:
            limit_ranges.check_with_defaults(state.cluster, pod)
            quotas.check_quotas(state.cluster, pod, state.created + pods[:count], state.deleted)
        except AdmissionError as error:
            return pods[:count], error
    return pods, None


def has_quota_or_limit_range(cluster: Cluster, namespace: str) -> bool:
    return bool(quotas.list_quotas(cluster, namespace) or limit_ranges.list_items(cluster, namespace))
