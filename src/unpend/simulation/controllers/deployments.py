"""The Deployment controller: which pods belong to the wanted revision, and which have to go."""

from collections.abc import Mapping

from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.model.documents import normalize_document
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import Deployment, ReplicaSet
from unpend.simulation import binding, volumes
from unpend.simulation.admission import limit_ranges
from unpend.simulation.admission.errors import AdmissionError, RolloutPausedError
from unpend.simulation.controllers import pod_templates, scale_down
from unpend.simulation.controllers.fix_target import FixTarget
from unpend.simulation.controllers.revisions import SIMULATED_HASH, find_revision_refusal, read_deployment_template
from unpend.simulation.controllers.workload_update import MAX_SIMULATED_REPLICAS, WorkloadUpdate
from unpend.simulation.rollout_limits import RolloutLimits
from unpend.simulation.state import RolloutState
from unpend.simulation.volumes import VolumeWait


def build_start_state(update: WorkloadUpdate, cluster: Cluster) -> RolloutState:
    target, deployment = update.target, update.updated
    if update.new_template and deployment.spec.paused:
        raise RolloutPausedError("the Deployment is paused, so a change of its template starts no rollout")
    revision = find_wanted_revision(update)
    current_pods = target.pods_owned_by(revision) if revision else []
    old_pods = [pod for pod in target.pods if pod not in current_pods]
    surplus = scale_down.list_surplus_claim_users(update, current_pods)
    surplus = [*surplus, *(pod for pod in current_pods if pod in update.deleted_pods and pod not in surplus)]
    current_pods = [pod for pod in current_pods if pod not in surplus]

    pending = tuple(pod for pod in current_pods if not pod.spec.node_name)
    volume_waits = _list_volume_waits(cluster, current_pods)
    state = RolloutState(
        cluster,
        pending=pending,
        volume_waits=volume_waits,
        available_count=len(current_pods) - len(pending) - len(volume_waits),
    ).with_pods_deleted(surplus)
    missing_count = deployment.spec.replicas - len(current_pods)
    if missing_count > 0:
        goes_back = current_pods and update.new_template
        pod = binding.build_replacement_pod(current_pods[0]) if goes_back else _build_new_pod(update, cluster)
        state = state._replace(not_created=(limit_ranges.with_defaults(cluster, pod),) * missing_count)
    if deployment.spec.strategy.type == "Recreate":
        return state.with_pods_deleted(old_pods)

    old_revisions = [other for other in target.replica_sets if other is not revision]
    never_created = sum(max(old.spec.replicas - len(target.pods_owned_by(old)), 0) for old in old_revisions)
    unready = [pod for pod in old_pods if not pod.is_ready]
    state = state._replace(
        limits=RolloutLimits.from_deployment(deployment),
        old_available=tuple(pod for pod in old_pods if pod.is_ready),
        old_unavailable=(*[None] * min(never_created, MAX_SIMULATED_REPLICAS), *unready),
        competing_pods=tuple(pod for pod in unready if not pod.spec.node_name),
    )
    return _with_old_revision_scaled_up(state, update, revision)


def find_wanted_revision(update: WorkloadUpdate) -> ReplicaSet | None:
    """None for a new one. A template that is changed back to an earlier one takes up that ReplicaSet again."""
    revisions = update.target.replica_sets
    if not find_revision_refusal(update.target.subject):
        if not update.new_template:
            return next(iter(revisions), None)
        revisions = revisions[1:]
    template = normalize_document(update.new_template or update.target.template)
    return next((revision for revision in revisions if read_deployment_template(revision) == template), None)


def _build_new_pod(update: WorkloadUpdate, cluster: Cluster) -> Pod:
    """Where the present template has no ReplicaSet, no pod shows what it gives."""
    target = update.target
    if not find_revision_refusal(target.subject):
        return update.build_new_pod(cluster)
    template = update.new_template or target.template
    return pod_templates.build_pod_from_template(
        cluster, template, target.subject.namespace, SIMULATED_HASH, target.observed_pod
    )


def _list_volume_waits(cluster: Cluster, pods: list[Pod]) -> tuple[VolumeWait, ...]:
    """The pods that have already landed away from their volume."""
    waits = []
    for pod in pods:
        if pod.status.phase != "Pending" or pod.spec.node_name not in cluster.nodes.position:
            continue
        if attachment := volumes.find_attachment_elsewhere(cluster, pod, pod.spec.node_name):
            waits.append(VolumeWait(pod, attachment))
    return tuple(waits)


def _with_old_revision_scaled_up(
    state: RolloutState, update: WorkloadUpdate, wanted: ReplicaSet | None
) -> RolloutState:
    """The controller deals with a new replica count before a new template, so the old revision grows first.

    With several revisions running it would share the new pods out among them, which is not simulated.
    """
    target = update.target
    live = target.subject
    if not isinstance(live, Deployment) or update.updated.spec.replicas <= live.spec.replicas:
        return state
    active = [revision for revision in target.replica_sets if revision.spec.replicas]
    if len(active) != 1 or active[0] is wanted:
        return state
    [revision] = active
    added_count = update.updated.spec.replicas - revision.spec.replicas
    if model := next(iter(target.pods_owned_by(revision)), None):
        pod = pod_templates.build_readmitted_pod(state.cluster, model)
        names = [f"{revision.name}-new-{number}" for number in range(1, added_count + 1)]
        added = [replace(pod, metadata=replace(pod.metadata, name=name, uid="")) for name in names]
        return _with_old_pods_to_create(state, added)
    return state._replace(old_unavailable=(*[None] * added_count, *state.old_unavailable))


def _with_old_pods_to_create(state: RolloutState, pods: list[Pod]) -> RolloutState:
    """They go first in `old_unavailable`, since a ReplicaSet that shrinks starts with the pods that it lacks."""
    admitted = [pod for pod in pods if _passes_limit_ranges(state.cluster, pod)]
    refused = [None] * (len(pods) - len(admitted))
    return state._replace(
        old_unavailable=(*refused, *reversed(admitted), *state.old_unavailable), old_not_created=tuple(admitted)
    )


def _passes_limit_ranges(cluster: Cluster, pod: Pod) -> bool:
    try:
        limit_ranges.check_limit_ranges(cluster, pod)
    except AdmissionError:
        return False
    return True


def _has_rolling_revisions(target: FixTarget, deployment: Deployment) -> bool:
    return len(target.replica_sets) > 1 and not deployment.spec.paused and deployment.spec.strategy.type != "Recreate"


def is_rollout_stuck_on_volume(target: FixTarget) -> bool:
    """Whether a new pod of a rolling update waits for a volume that an old pod keeps on another node."""
    deployment = target.subject
    if not isinstance(deployment, Deployment) or not _has_rolling_revisions(target, deployment):
        return False
    current_pods = target.pods_owned_by(target.replica_sets[0])
    old_pods = set(target.pods).difference(current_pods)
    return any(wait.attachment.holder in old_pods for wait in _list_volume_waits(target.cluster, current_pods))


def is_rollout_stuck_on_placing(target: FixTarget) -> bool:
    """Whether a rolling update waits for a new pod to be created or to get a node, and for nothing else."""
    deployment = target.subject
    if not isinstance(deployment, Deployment) or not _has_rolling_revisions(target, deployment):
        return False
    current_pods = target.pods_owned_by(target.replica_sets[0])
    assigned = [pod for pod in current_pods if pod.spec.node_name]
    old_count = len(target.pods) - len(current_pods)
    min_available = RolloutLimits.from_deployment(deployment).min_available
    return old_count > 0 and old_count + len(assigned) <= min_available and all(pod.is_ready for pod in assigned)


def with_pods_evicted(state: RolloutState, replacements: Mapping[Pod, Pod]) -> RolloutState:
    """Has each revision replace its evicted pods. They must be gone from the start state's cluster."""
    old_pods = {*state.old_available, *state.old_unavailable}
    new_replacements = [replacement for pod, replacement in replacements.items() if pod not in old_pods]
    volume_waits = tuple(wait for wait in state.volume_waits if wait.pod not in replacements)
    evicted_wait_count = len(state.volume_waits) - len(volume_waits)
    state = state._replace(
        not_created=(*new_replacements, *state.not_created),
        volume_waits=volume_waits,
        available_count=state.available_count - len(new_replacements) + evicted_wait_count,
        old_available=tuple(pod for pod in state.old_available if pod not in replacements),
        old_unavailable=tuple(pod for pod in state.old_unavailable if pod not in replacements),
        deleted=(*state.deleted, *replacements),
    )
    return _with_old_pods_to_create(state, [replacements[pod] for pod in replacements if pod in old_pods])
