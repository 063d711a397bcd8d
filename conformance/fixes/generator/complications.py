"""What gets no workload stuck, but would refuse or undo a careless fix."""

from conformance.builders.nodes import GENERAL, POOL
from conformance.builders.workloads import Workload
from conformance.fixes.generator import policy_causes
from conformance.fixes.generator.scenario import Draft
from conformance.fixes.pod_specs import sum_requests
from conformance.objects import make, name_of

_TARGET_UTILIZATION = 70
_CURRENT_UTILIZATION = 65


def add_complications(draft: Draft, workload: Workload) -> list[str]:
    """Adds some to a workload that has its causes, and returns their names."""
    dice = draft.dice
    names = []
    has_namespace_rule = any(name_of(edit) == workload.namespace for edit in draft.late_edits)
    if not has_namespace_rule and dice.chance(0.1):
        level = dice.weighted({"restricted": 3, "baseline": 1})
        draft.last_objects.append(policy_causes.make_labelled_namespace(workload.namespace, level))
        names.append("Pod Security label added later")
    # It would refuse a bare pod that selects another pool, and get a DaemonSet stuck.
    if not has_namespace_rule and workload.kind not in ("Pod", "DaemonSet") and dice.chance(0.05):
        policy_causes.select_nodes_for_namespace(draft, workload, f"{POOL}={GENERAL}")
        names.append("namespace kept to one pool")
    if workload.kind in ("Job", "CronJob") and dice.chance(0.3):
        _fill_job_quota(draft, workload)
        names.append("full quota on Jobs")
    if workload.kind in ("Deployment", "StatefulSet") and dice.chance(0.2):
        _add_autoscaler(draft, workload)
        names.append("HorizontalPodAutoscaler")
    return names


def autoscale_neighbours(draft: Draft) -> None:
    for neighbour in draft.first_workloads + draft.background:
        if neighbour.kind == "Deployment" and draft.dice.chance(0.15):
            _add_autoscaler(draft, neighbour)


def _fill_job_quota(draft: Draft, workload: Workload) -> None:
    """The quota comes after the Jobs, and a pile of them may be over it."""
    hard = {"count/jobs.batch": str(draft.dice.randint(1, draft.run_counts.get(workload.name, 1)))}
    draft.last_objects.append(make("ResourceQuota", "jobs", workload.namespace, spec={"hard": hard}))


def _add_autoscaler(draft: Draft, workload: Workload) -> None:
    running = draft.earlier_revisions.get(workload.name, [workload.manifest()])[-1]
    draft.last_objects.append(make_autoscaler(workload, running, workload.replicas + draft.dice.randint(1, 4)))


def make_autoscaler(workload: Workload, running: dict, max_replicas: int) -> dict:
    """Returns an autoscaler whose status says that the pods of the `running` revision are a little under its target."""
    millicores = int(sum_requests(running, "cpu") * 1000 * _CURRENT_UTILIZATION / 100)
    target = {"type": "Utilization", "averageUtilization": _TARGET_UTILIZATION}
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": workload.kind, "name": workload.name},
        "minReplicas": workload.replicas,
        "maxReplicas": max_replicas,
        "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
    }
    current = {"averageUtilization": _CURRENT_UTILIZATION, "averageValue": f"{millicores}m"}
    status = {"currentReplicas": workload.replicas, "desiredReplicas": workload.replicas}
    status["currentMetrics"] = [{"type": "Resource", "resource": {"name": "cpu", "current": current}}]
    return make("HorizontalPodAutoscaler", workload.name, workload.namespace, spec=spec, status=status)
