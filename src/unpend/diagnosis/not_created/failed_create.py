"""Workloads whose pods do not exist, because a quota, an admission rule or a queue keeps them back."""

from collections.abc import Iterator

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.findings import Blocker, Finding, Owner, SharedCause, Verdict, make_finding
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.unscheduled import gated
from unpend.messages.parsed import MessageReason
from unpend.messages.parsing import parse_single_reason
from unpend.model.documents import to_document
from unpend.model.meta import ApiObject, find_condition
from unpend.model.objects.policies import PriorityClass
from unpend.model.objects.workloads import (
    CronJob,
    DaemonSet,
    Deployment,
    Job,
    PodController,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
)
from unpend.model.patches import value_at
from unpend.simulation.admission import quotas
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.controllers import pod_templates
from unpend.text.english import format_count, format_list, format_quote

_MAKERS: tuple[type[PodController], ...] = (ReplicaSet, ReplicationController, StatefulSet, DaemonSet, Job, Deployment)


def list_pod_controllers(cluster: Cluster) -> Iterator[PodController]:
    """A Deployment comes after its ReplicaSets, whose failure it only repeats."""
    for kind in _MAKERS:
        yield from cluster.all(kind)


def diagnose_missing_pods(setting: Setting, workload: PodController) -> Finding | None:
    if workload.metadata.deletion_timestamp:
        return None
    if isinstance(workload, Job) and workload.spec.suspend:
        return _queued(setting, workload) if gated.KUEUE_QUEUE_LABEL in workload.metadata.labels else None
    cluster = setting.cluster
    text = _refusal(cluster, workload)
    seen_by_controller = workload.status.observed_generation or isinstance(workload, Job)
    reason = _read(text) if text else _foreseen(cluster, workload) if seen_by_controller else None
    if not reason or not (missing := count_missing_pods(cluster, workload)):
        return None
    return _not_created(cluster, workload, format_count(missing, "pod"), reason)


def _read(text: str) -> MessageReason:
    return parse_single_reason(text) or MessageReason("admission", text)


def diagnose_cron_job(cluster: Cluster, cron_job: CronJob) -> Finding | None:
    attempts = [event for event in cluster.events_of(cron_job) if event.reason in ("FailedCreate", "SuccessfulCreate")]
    failed = attempts and attempts[0].reason == "FailedCreate"
    return _not_created(cluster, cron_job, "Its Job", _read(attempts[0].text)) if failed else None


def _foreseen(cluster: Cluster, workload: PodController) -> MessageReason | None:
    """What admission would say, for when the event has expired. A Deployment's ReplicaSet speaks for it."""
    if (
        isinstance(workload, Deployment)
        or not count_missing_pods(cluster, workload)
        or cluster.why_unread_or_omitted(PriorityClass)
    ):
        return None
    own = cluster.pods_of(workload.namespace, workload.kind, workload.name)
    template = value_at(to_document(workload), ("spec", "template"))
    if not template or (isinstance(workload, StatefulSet) and not all(pod.is_ready for pod in own)):
        return None
    try:
        quotas.check_quotas(
            cluster,
            pod_templates.build_pod_from_template(
                cluster, template, workload.namespace, "new", own[0] if own else None
            ),
        )
    except AdmissionError as error:
        return MessageReason("quota" if str(error).startswith("quota") else "admission", str(error))
    return None


def _not_created(cluster: Cluster, workload: ApiObject, what: str, reason: MessageReason) -> Finding:
    clause, advice = _explain(reason)
    found = make_workload_finding(cluster, workload, "not-created", f"{what} cannot be created: {clause}.")
    found.entry.blockers = [Blocker("quota" if reason.code == "quota" else "admission", clause)]
    found.entry.advice = [advice] if advice else []
    if reason.topic == "webhook-down":
        found.shared = SharedCause(f"The admission webhook {reason.facts['webhook']} does not answer.")
    elif reason.topic == "quota":
        found.shared = SharedCause(f"Quota {workload.namespace}/{reason.facts['quota']} is used up.", complete=False)
    return found


def make_workload_finding(cluster: Cluster, workload: ApiObject, verdict: Verdict, summary: str) -> Finding:
    """A finding under the name that the user knows: the Deployment's, not its ReplicaSet's."""
    found = make_finding(cluster, workload, verdict, summary)
    nearest = workload.controller
    if isinstance(workload, ReplicaSet) and nearest:
        found.entry.name = nearest.name
    found.entry.owner = found.entry.owner or Owner(workload.kind, workload.name)
    return found


def count_missing_pods(cluster: Cluster, workload: PodController) -> int:
    spec, status = workload.spec, workload.status
    own = [pod for pod in cluster.pods_of(workload.namespace, workload.kind, workload.name) if not pod.is_finished]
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


def _refusal(cluster: Cluster, workload: PodController) -> str | None:
    """The newest word on creating a pod, if it is a refusal."""
    attempts = (e for e in cluster.events_of(workload) if e.reason == "FailedCreate")
    condition = find_condition(workload.status.conditions, "ReplicaFailure", "True")
    if failure := next(attempts, None):
        # A StatefulSet also lacks pods while it waits for an earlier one, so an old refusal proves nothing.
        pods = cluster.pods_of(workload.namespace, workload.kind, workload.name)
        created = filter(None, (pod.metadata.creation_timestamp for pod in pods))
        if (
            not isinstance(workload, StatefulSet)
            or not failure.last_seen
            or all(moment <= failure.last_seen for moment in created)
        ):
            return failure.text
    condition = condition or find_condition(workload.status.conditions, "Progressing", "False")
    return condition.message if condition and condition.reason in ("FailedCreate", "ReplicaSetCreateError") else None


def _queued(setting: Setting, job: Job) -> Finding:
    summary = f"Kueue has not admitted it{gated.describe_kueue_queue(job)}, so the Job is suspended and has no pods."
    found = make_workload_finding(setting.cluster, job, "gated", summary)
    found.entry.blockers = [Blocker("gate", "suspended until Kueue admits it")]
    found.entry.advice = [gated.advise_on_kueue(setting, job)]
    return found


def _explain(reason: MessageReason) -> tuple[str, str]:
    """A clause, and advice."""
    facts = reason.facts
    said = format_quote(facts.get("cause") or reason.detail)
    match reason.topic:
        case "quota":
            asked, used, limit = (_pairs(facts[part]) for part in ("requested", "used", "limited"))
            figures = (
                f"{name} ({used.get(name, 0)} of {limit.get(name)} is used, and it needs {asked[name]})"
                for name in asked
            )
            return f"quota {facts['quota']} has no room in {format_list(figures)}", ""
        case "quota-unspecified":
            advice = "Set those values in the pod template, or give the namespace a LimitRange with defaults."
            return f"quota {facts['quota']} requires every container to set {said}", advice
        case "webhook-denied":
            return f"the admission webhook {facts['webhook']} denies it: {said}", ""
        case "webhook-down":
            advice = (
                f"Repair the service behind the webhook {facts['webhook']}: while it is down, it refuses every pod."
            )
            return f"the admission webhook {facts['webhook']} does not answer: {said}", advice
        case "pod-security":
            advice = "Change the pod's securityContext, or the namespace's label pod-security.kubernetes.io/enforce."
            return f"the namespace enforces the Pod Security level {facts['level']}, which forbids {said}", advice
    return f"the API server refuses it: {said}", ""


def _pairs(listed: str) -> dict[str, str]:
    return {name: value for name, _, value in (pair.partition("=") for pair in listed.split(","))}
