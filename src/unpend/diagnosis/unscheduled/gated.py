"""Pods that the default scheduler does not look at: gated ones, and those meant for another scheduler."""

from unpend.catalog.platforms import MANAGED_PLATFORMS
from unpend.diagnosis.findings import Blocker, Finding, SharedCause, make_finding
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.unscheduled import unscheduled_pods
from unpend.diagnosis.unscheduled.failed_scheduling import find_failed_scheduling
from unpend.model.meta import ApiObject
from unpend.model.objects.pods import Pod
from unpend.text.english import format_count, format_list, format_quote, lower_first

KUEUE_QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_KUEUE = "kueue.x-k8s.io/"


def diagnose_gated_pod(setting: Setting, pod: Pod) -> Finding:
    gates = [gate.name for gate in pod.spec.scheduling_gates]
    named = f"scheduling gate{'s' if len(gates) > 1 else ''} {format_list(gates)}"
    if any(gate.startswith(_KUEUE) for gate in gates):
        found = make_finding(
            setting.cluster, pod, "gated", f"Kueue has not admitted it{describe_kueue_queue(pod)}: it has the {named}."
        )
        found.entry.advice.append(advise_on_kueue(setting, pod))
    else:
        summary = f"It has the {named}: the scheduler will not try it until the controller in charge lifts every gate."
        found = make_finding(setting.cluster, pod, "gated", summary)
    found.entry.blockers = [Blocker("gate", f"scheduling gate {gate}") for gate in gates]
    if judgement := setting.judge(pod):
        ahead = unscheduled_pods.diagnose_unscheduled_pod(setting, judgement).entry
        if ahead.feasible_count:
            found.entry.advice.append(f"Without the gate it would fit {format_count(ahead.feasible_count, 'node')}.")
        elif ahead.verdict != "unknown":
            found.entry.advice.append(
                f"Without the gate it would not start at once either: {lower_first(ahead.summary)}"
            )
    return found


def describe_kueue_queue(subject: ApiObject) -> str:
    queue = subject.metadata.labels.get(KUEUE_QUEUE_LABEL)
    return f" from queue {queue}" if queue else ""


def advise_on_kueue(setting: Setting, subject: ApiObject) -> str:
    workloads = setting.kubectl("describe", "workloads.kueue.x-k8s.io", namespace=subject.namespace)
    return f"Its Kueue Workload says what it waits for, usually the queue's quota: {workloads}"


def diagnose_other_scheduler_pod(setting: Setting, pod: Pod) -> Finding:
    name, theirs = pod.spec.scheduler_name, find_failed_scheduling(setting.cluster, pod)
    opening = f"It is meant for the scheduler {name}, whose rules unpend does not know"
    if theirs:
        summary = f'{opening}. That scheduler says "{format_quote(theirs.text)}".'
    else:
        summary = f"{opening}, and which has left no message: check that it is running, and that the name is right."
    found = make_finding(setting.cluster, pod, "other-scheduler", summary)
    found.entry.recorded_message = theirs.text if theirs else None
    known = [one.advice for one in MANAGED_PLATFORMS if one.scheduler_name == name]
    found.entry.advice += known or [
        f"If {name} is a kube-scheduler profile, pass its configuration with --scheduler-config."
    ]
    found.cause = name
    found.shared = None if theirs else SharedCause(f"The scheduler {name} has not tried them. Is it running?")
    return found
