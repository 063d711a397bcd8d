"""Finds what is not running among the pods and workloads asked about, and sends each to its diagnosis."""

from typing import NamedTuple

from unpend.diagnosis import targets
from unpend.diagnosis.findings import Finding
from unpend.diagnosis.not_created import failed_create
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.starting import deleted, kubelet_refusals, starting_pods
from unpend.diagnosis.targets import QueryTarget
from unpend.diagnosis.unscheduled import autoscaling, gated, unscheduled_pods
from unpend.model.kinds import REQUIRED_KINDS
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import CronJob, PodController
from unpend.text.english import format_count


class TargetDiagnosis(NamedTuple):
    findings: list[Finding]
    # For a named pod or workload with nothing to report: what it is doing instead.
    status_summary: str | None = None


def diagnose_target(setting: Setting, target: QueryTarget) -> TargetDiagnosis:
    cluster = setting.cluster
    waiting = [
        pod for pod in cluster.pods if pod.status.phase != "Running" or starting_pods.has_unstartable_container(pod)
    ]
    found = [diagnose_pod(setting, pod) for pod in waiting if target.includes(cluster, pod)]
    workloads = [
        workload for workload in failed_create.list_pod_controllers(cluster) if target.includes(cluster, workload)
    ]
    lacking: dict[object, Finding] = {}
    for one in filter(None, (failed_create.diagnose_missing_pods(setting, workload) for workload in workloads)):
        lacking.setdefault((one.entry.namespace, one.entry.name, one.entry.owner), one)
    found += [
        failed_create.diagnose_cron_job(cluster, one) for one in cluster.all(CronJob) if target.includes(cluster, one)
    ]
    found += [
        deleted.diagnose_deleted_pod(setting, pod)
        for pod in deleted.find_deleted_pods(cluster)
        if target.includes(cluster, pod)
    ]
    for one in filter(None, found):
        autoscaling.add_autoscaling_answers(setting, one)
    findings = sorted([*filter(None, found), *lacking.values()], key=lambda f: (f.entry.namespace, f.entry.name))
    return TargetDiagnosis(findings) if findings or not target.name else _nothing_found(setting, target, workloads)


def diagnose_pod(setting: Setting, pod: Pod) -> Finding | None:
    if pod.is_terminating or pod.status.phase == "Succeeded":
        return None
    if pod.status.phase == "Failed":
        return kubelet_refusals.diagnose_refused_pod(setting, pod)
    if pod.spec.node_name:
        return kubelet_refusals.predict_kubelet_refusal(setting, pod) or starting_pods.diagnose_starting_pod(
            setting, pod
        )
    if pod.spec.scheduling_gates:
        return gated.diagnose_gated_pod(setting, pod)
    judgement = setting.judge(pod)
    return (
        unscheduled_pods.diagnose_unscheduled_pod(setting, judgement)
        if judgement
        else gated.diagnose_other_scheduler_pod(setting, pod)
    )


def _nothing_found(setting: Setting, target: QueryTarget, workloads: list[PodController]) -> TargetDiagnosis:
    cluster = setting.cluster
    pods = [pod for pod in cluster.pods if target.includes(cluster, pod)]
    named = [workload for workload in workloads if workload.name == target.name]
    if pods:
        least_well = min(pods, key=lambda pod: (pod.is_ready and not _crashing(pod), pod.full_name))
        missing = (
            failed_create.count_missing_pods(cluster, named[0]) if named and named[0].status.observed_generation else 0
        )
        more = (
            f"{target} wants {format_count(missing, 'more pod')}, and no event says that any was refused. "
            if missing
            else ""
        )
        others = (
            f"Of its {len(pods)} pods, {sum(pod.is_ready for pod in pods)} are ready. "
            if target.kind != "Pod" and len(pods) > 1
            else ""
        )
        return TargetDiagnosis([], more + others + _state(setting, least_well))
    if target.selector and any(target._replace(selector=()).includes(cluster, pod) for pod in cluster.pods):
        return TargetDiagnosis([], f"No pod of {target} matches the selector.")
    if named and failed_create.count_missing_pods(cluster, named[0]):
        summary = "It wants pods and has none, and no event or condition says why."
        return TargetDiagnosis([failed_create.make_workload_finding(cluster, named[0], "unknown", summary)])
    if named or any(target.includes(cluster, one) for one in cluster.all(CronJob)):
        return TargetDiagnosis([], f"{target} has no pods here, and is not waiting for any.")
    if target.kind in REQUIRED_KINDS and (
        cause := cluster.why_unread(REQUIRED_KINDS[target.kind].type, target.namespace)
    ):
        raise targets.make_unreadable_error(target, cause, live=setting.live)
    raise targets.make_not_found_error(cluster, target)


def _state(setting: Setting, pod: Pod) -> str:
    where = f" on {pod.spec.node_name}" if pod.spec.node_name else ""
    if pod.is_terminating:
        return f"Pod {pod.full_name} is being deleted."
    logs = setting.kubectl("logs", pod.name, "--all-containers", namespace=pod.namespace)
    if pod.status.phase == "Failed":
        return f"Pod {pod.full_name} has failed{where}, which is not a matter of scheduling. Read its log: {logs}"
    if crashing := _crashing(pod):
        return f"Pod {pod.full_name} started{where}, but container {crashing[0]} keeps ending. Read its log: {logs}"
    doing = {"Pending": "is starting", "Succeeded": "has finished"}.get(pod.status.phase, "is running")
    return f"Pod {pod.full_name} {doing}{where}."


def _crashing(pod: Pod) -> list[str]:
    statuses = pod.status.container_statuses
    return [one.name for one in statuses if one.state.waiting and one.state.waiting.reason == "CrashLoopBackOff"]
