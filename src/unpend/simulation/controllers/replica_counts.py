"""How many pods a controller still has to create."""

from unpend.cluster.cluster import Cluster
from unpend.model.meta import find_condition
from unpend.model.objects.workloads import DaemonSet, Deployment, Job, PodController


def count_missing_pods(cluster: Cluster, workload: PodController) -> int:
    """A pod counts as created if the controller's status shows it, or if it was read."""
    status = workload.status
    wanted = workload.spec.replicas
    reported = status.replicas
    if isinstance(workload, Job):
        wanted = _count_wanted_job_pods(workload)
        reported = status.active
    elif isinstance(workload, DaemonSet):
        wanted = status.desired_number_scheduled
        reported = status.current_number_scheduled
        if not status.observed_generation:
            # A controller that has never managed to create a pod may not have written a status either.
            wanted = max(wanted, 1)
    elif isinstance(workload, Deployment):
        reported = status.updated_replicas
    read = sum(not pod.is_finished for pod in cluster.pods_of(workload))
    return max(wanted - max(reported, read), 0)


def _count_wanted_job_pods(job: Job) -> int:
    spec, status = job.spec, job.status
    if spec.suspend or any(find_condition(status.conditions, end, "True") for end in ("Complete", "Failed")):
        return 0
    if spec.completions is None:
        # Such a Job starts no more pods once any has succeeded.
        return 0 if status.succeeded else spec.parallelism
    return min(spec.parallelism, spec.completions - status.succeeded)
