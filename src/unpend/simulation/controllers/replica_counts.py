"""How many pods a controller still has to create."""

from unpend.cluster.cluster import Cluster
from unpend.model.meta import find_condition
from unpend.model.objects.workloads import DaemonSet, Deployment, Job, PodController


def count_missing_pods(cluster: Cluster, workload: PodController) -> int:
    spec, status = workload.spec, workload.status
    own = [pod for pod in cluster.pods_of(workload) if not pod.is_finished]
    if isinstance(workload, Job):
        ended = any(find_condition(status.conditions, end, "True") for end in ("Complete", "Failed"))
        remaining = (
            spec.parallelism * (not status.succeeded)
            if spec.completions is None
            else spec.completions - status.succeeded
        )
        wanted, present = 0 if ended or spec.suspend else min(spec.parallelism, remaining), status.active
    elif isinstance(workload, DaemonSet):
        # A controller that has never managed to create a pod may not have written a status either.
        wanted, present = (
            max(status.desired_number_scheduled, not status.observed_generation),
            status.current_number_scheduled,
        )
    elif isinstance(workload, Deployment):
        wanted, present = spec.replicas, status.updated_replicas
    else:
        wanted, present = spec.replicas, status.replicas
    return max(wanted - max(present, len(own)), 0)
