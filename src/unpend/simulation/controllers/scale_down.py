"""The pods that a controller deletes when it is scaled down, as far as they bear on volumes.

Which of several running replicas goes is the controller's choice, so a simulation does not count on the resources that
they free. But a pod that is sure to go must not keep its volume from others.
"""

from collections.abc import Sequence

from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import Job, PodController
from unpend.simulation.controllers.workload_update import WorkloadUpdate


def list_surplus_claim_users(update: WorkloadUpdate, replicas: Sequence[Pod]) -> list[Pod]:
    """Those of the replicas that mount a claim, and that the update is sure to delete."""
    live = update.target.subject
    wanted = _count_allowed_pods(update.updated)
    if not isinstance(live, PodController) or wanted >= _count_allowed_pods(live):
        return []
    # A controller starts with the pods that have got least far.
    ranked = sorted(replicas, key=lambda pod: (bool(pod.spec.node_name), pod.status.phase != "Pending", pod.is_ready))
    surplus = ranked[: max(len(ranked) - wanted, 0)]
    return [pod for pod in surplus if pod.claim_names and not (wanted and pod.is_ready)]


def _count_allowed_pods(workload: PodController) -> int:
    if isinstance(workload, Job):
        return 0 if workload.spec.suspend else workload.spec.parallelism
    return workload.spec.replicas
