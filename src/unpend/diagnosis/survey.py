"""Finds what is not running among the pods and workloads asked about, and sends each to its diagnosis."""

from typing import NamedTuple

from unpend.diagnosis import autoscaling, held, refused, starting, targets, uncreated, unscheduled, vanished
from unpend.diagnosis.findings import Finding
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.targets import Target
from unpend.diagnosis.words import count
from unpend.model.kinds import KINDS
from unpend.model.pods import Pod
from unpend.model.workloads import CronJob, Workload


class Survey(NamedTuple):
    findings: list[Finding]
    # For a named pod or workload with nothing to report: what it is doing instead.
    remark: str | None = None


def survey(setting: Setting, target: Target) -> Survey:
    cluster = setting.cluster
    waiting = [pod for pod in cluster.pods if pod.status.phase != "Running" or starting.cannot_start_a_container(pod)]
    found = [diagnose(setting, pod) for pod in waiting if target.covers(cluster, pod)]
    workloads = [workload for workload in uncreated.workloads(cluster) if target.covers(cluster, workload)]
    lacking: dict[object, Finding] = {}
    for one in filter(None, (uncreated.diagnose(setting, workload) for workload in workloads)):
        lacking.setdefault((one.entry.namespace, one.entry.name, one.entry.owner), one)
    found += [uncreated.diagnose_schedule(cluster, one) for one in cluster.all(CronJob) if target.covers(cluster, one)]
    found += [vanished.diagnose(setting, pod) for pod in vanished.pods(cluster) if target.covers(cluster, pod)]
    for one in filter(None, found):
        autoscaling.add_answers(setting, one)
    findings = sorted([*filter(None, found), *lacking.values()], key=lambda f: (f.entry.namespace, f.entry.name))
    return Survey(findings) if findings or not target.name else _nothing_found(setting, target, workloads)


def diagnose(setting: Setting, pod: Pod) -> Finding | None:
    if pod.terminating or pod.status.phase == "Succeeded":
        return None
    if pod.status.phase == "Failed":
        return refused.diagnose(setting, pod)
    if pod.spec.node_name:
        return refused.foresee(setting, pod) or starting.diagnose(setting, pod)
    if pod.spec.scheduling_gates:
        return held.gated(setting, pod)
    judgement = setting.judge(pod)
    return unscheduled.diagnose(setting, judgement) if judgement else held.for_other_scheduler(setting, pod)


def _nothing_found(setting: Setting, target: Target, workloads: list[Workload]) -> Survey:
    cluster = setting.cluster
    pods = [pod for pod in cluster.pods if target.covers(cluster, pod)]
    named = [workload for workload in workloads if workload.name == target.name]
    if pods:
        least_well = min(pods, key=lambda pod: (pod.ready and not _crashing(pod), pod.full_name))
        missing = uncreated.missing_pods(cluster, named[0]) if named and named[0].status.observed_generation else 0
        more = (
            f"{target} wants {count(missing, 'more pod')}, and no event says that any was refused. " if missing else ""
        )
        others = (
            f"Of its {len(pods)} pods, {sum(pod.ready for pod in pods)} are ready. "
            if target.kind != "Pod" and len(pods) > 1
            else ""
        )
        return Survey([], more + others + _state(setting, least_well))
    if target.selector and any(target._replace(selector=()).covers(cluster, pod) for pod in cluster.pods):
        return Survey([], f"No pod of {target} matches the selector.")
    if named and uncreated.missing_pods(cluster, named[0]):
        summary = "It wants pods and has none, and no event or condition says why."
        return Survey([uncreated.about(cluster, named[0], "unknown", summary)])
    if named or any(target.covers(cluster, one) for one in cluster.all(CronJob)):
        return Survey([], f"{target} has no pods here, and is not waiting for any.")
    if target.kind in KINDS and (cause := cluster.gap(KINDS[target.kind].type, target.namespace)):
        raise targets.unseen(target, cause, live=setting.live)
    raise targets.not_found(cluster, target)


def _state(setting: Setting, pod: Pod) -> str:
    where = f" on {pod.spec.node_name}" if pod.spec.node_name else ""
    if pod.terminating:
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
