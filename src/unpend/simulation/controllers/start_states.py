"""The state in which a controller finds itself after a change, from which a simulation starts."""

from unpend.cluster.cluster import Cluster
from unpend.model.objects.workloads import DaemonSet, Deployment, StatefulSet
from unpend.simulation.admission import quotas
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.controllers import daemon_sets, deployments, scale_down, stateful_sets
from unpend.simulation.controllers.replica_counts import count_missing_pods
from unpend.simulation.controllers.revisions import find_hash_of_template, find_revision_refusal
from unpend.simulation.controllers.workload_update import MAX_SIMULATED_REPLICAS, WorkloadUpdate
from unpend.simulation.state import RolloutState


def build_start_state(update: WorkloadUpdate, cluster: Cluster) -> RolloutState:
    """Raises AdmissionError if the new pods would be refused, other than by a quota on pods or claims."""
    workload = update.updated
    if max(workload.spec.replicas, workload.spec.parallelism) > MAX_SIMULATED_REPLICAS:
        raise AdmissionError(f"more than {MAX_SIMULATED_REPLICAS} replicas are not simulated")
    cluster = admit_revision(update, cluster.without_nominations_of(update.target.unscheduled_pods))
    if isinstance(workload, Deployment):
        return deployments.build_start_state(update, cluster)
    if isinstance(workload, StatefulSet):
        return stateful_sets.build_start_state(update, cluster)
    if isinstance(workload, DaemonSet):
        return daemon_sets.build_start_state(update, cluster)
    return _build_without_rollout(update, cluster)


def admit_revision(update: WorkloadUpdate, cluster: Cluster) -> Cluster:
    """Counts a new workload in its quotas, and the ReplicaSet or ControllerRevision of a new template.

    Raises AdmissionError if there is no room.
    """
    workload = update.updated
    if not quotas.list_quotas(cluster, workload.namespace):
        return cluster
    from unpend.simulation.admission.object_quotas import Usage, admit_objects, measure_object

    is_new = update.target.cluster.get(type(workload), workload.name, workload.namespace) is None
    created = [measure_object(workload)] if is_new else []
    if isinstance(workload, Deployment):
        lacks_revision = is_new or update.new_template or find_revision_refusal(update.target.subject)
        if lacks_revision and not workload.spec.paused and not deployments.find_wanted_revision(update):
            created.append(Usage({quotas.REPLICA_SET_COUNT: 1}))
    if isinstance(workload, (StatefulSet, DaemonSet)):
        goes_back = find_hash_of_template(cluster, workload, update.new_template)
        if is_new or (update.new_template and not goes_back):
            created.append(Usage({quotas.REVISION_COUNT: 1}))
    return admit_objects(cluster, workload.namespace, created)


def _build_without_rollout(update: WorkloadUpdate, cluster: Cluster) -> RolloutState:
    """A Job or a ReplicaSet makes the pods that it lacks from its template, and never updates the others."""
    target = update.target
    deleted = [pod for pod in target.pods if pod in update.deleted_pods]
    missing_count = len(deleted) + count_missing_pods(target.cluster, update.updated)
    deleted += scale_down.list_surplus_claim_users(update, [pod for pod in target.pods if pod not in deleted])
    state = RolloutState(cluster, pending=tuple(pod for pod in target.unscheduled_pods if pod not in deleted))
    if missing_count:
        state = state._replace(not_created=(update.build_new_pod(cluster),) * missing_count)
    return state.with_pods_deleted(deleted)
