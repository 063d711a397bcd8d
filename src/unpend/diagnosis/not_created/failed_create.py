"""Reads why a controller could not create its pods: from its events and conditions, or else by trying admission."""

from collections.abc import Iterator

from unpend.cluster.cluster import Cluster
from unpend.diagnosis import queues
from unpend.diagnosis.causes import Cause, DescribedBlocker, SharedCause
from unpend.diagnosis.findings import Finding, make_workload_finding
from unpend.diagnosis.not_created.refusal_advice import (
    POD_SECURITY,
    QUOTA_AND_LIMIT_CAUSES,
    QUOTA_EXCEEDED,
    advise_on_object_quota,
    advise_on_refusal,
    advise_on_retry,
)
from unpend.messages.parsed import MessageReason
from unpend.messages.parsing import parse_single_reason
from unpend.messages.signatures.signature import Meaning
from unpend.model.kinds import REQUIRED_KINDS
from unpend.model.meta import ApiObject, find_condition
from unpend.model.objects.events import Event
from unpend.model.objects.policies import PriorityClass
from unpend.model.objects.storage import PersistentVolumeClaim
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
from unpend.model.templates import read_template
from unpend.simulation.admission import quotas
from unpend.simulation.admission.errors import (
    AdmissionError,
    MissingClassError,
    NamespaceSelectorError,
    PodSecurityError,
    QuotaError,
    QuotaExceededError,
)
from unpend.simulation.admission.limit_ranges import LimitRangeError
from unpend.simulation.controllers import pod_templates
from unpend.simulation.controllers.daemon_sets import has_max_surge
from unpend.simulation.controllers.fix_target import FixTarget
from unpend.simulation.controllers.replica_counts import count_missing_pods
from unpend.simulation.controllers.revisions import SIMULATED_HASH, find_revision_refusal
from unpend.text.english import format_count
from unpend.text.notes import NoteKind
from unpend.view import ClusterView

# A Deployment comes after its ReplicaSets, whose failure it only repeats.
_CONTROLLER_KINDS = (ReplicaSet, ReplicationController, StatefulSet, DaemonSet, Job, Deployment)
_FAILURE_REASONS = ("FailedCreate", "ReplicaSetCreateError")


def list_pod_controllers(cluster: Cluster) -> Iterator[PodController]:
    for kind in _CONTROLLER_KINDS:
        yield from cluster.all(kind)


def infer_unread_workloads(cluster: Cluster) -> list[PodController]:
    """Stand-ins for the workloads that were not read, and that an event shows to be refused."""
    failures = [
        event
        for event in cluster.all(Event)
        if event.reason in _FAILURE_REASONS and (kind := REQUIRED_KINDS.get(event.subject.kind))
        if cluster.why_unread_or_omitted(kind.type, event.subject.namespace or event.namespace)
    ]
    if not failures:
        return []
    from unpend.diagnosis.not_created.unread_workloads import infer_workloads

    return list(infer_workloads(cluster, failures))


def diagnose_missing_pods(view: ClusterView, workload: PodController) -> Finding | None:
    """None if the workload lacks no pod, or nothing says why it does."""
    if workload.metadata.deletion_timestamp:
        return None
    if isinstance(workload, Job) and workload.spec.suspend:
        return queues.diagnose_suspended_job(view, workload)
    cluster = view.cluster
    if cluster.get(type(workload), workload.name, workload.namespace) is None:
        return _diagnose_unread_workload(view, workload)
    if finding := _diagnose_refused_revision(view, workload) or _diagnose_unstored_template(view, workload):
        return finding
    return _diagnose_refused_pods(view, workload)


def diagnose_cron_job(view: ClusterView, cron_job: CronJob) -> Finding | None:
    """None unless its newest attempt to create a Job has failed."""
    failure = _find_failed_last_attempt(view.cluster, cron_job)
    return _diagnose_recorded_refusal(view, cron_job, "Its Job", failure.text) if failure else None


def _diagnose_refused_pods(view: ClusterView, workload: PodController) -> Finding | None:
    cluster = view.cluster
    missing = count_missing_pods(cluster, workload) or _count_refused_surge_pods(cluster, workload)
    if not missing:
        return None
    pods = format_count(missing, "pod")
    if message := _find_refusal_message(cluster, workload):
        return _diagnose_recorded_refusal(view, workload, pods, message)
    reason = _predict_refusal(cluster, workload)
    return _make_not_created_finding(view, workload, pods, reason, _explain_refusal(reason)) if reason else None


def _count_refused_surge_pods(cluster: Cluster, workload: PodController) -> int:
    """A DaemonSet with a surge keeps each old pod until its successor is ready, so a refusal leaves no gap."""
    if not isinstance(workload, DaemonSet) or not has_max_surge(workload):
        return 0
    status = workload.status
    has_surge_pod = sum(not pod.is_finished for pod in cluster.pods_of(workload)) > status.desired_number_scheduled
    if has_surge_pod or not _find_failed_last_attempt(cluster, workload):
        return 0
    return max(status.desired_number_scheduled - status.updated_number_scheduled, 0)


def _find_failed_last_attempt(cluster: Cluster, controller: ApiObject) -> Event | None:
    """The event of its newest attempt to create something, if that has failed."""
    attempts = (
        event for event in cluster.events_of(controller) if event.reason in ("FailedCreate", "SuccessfulCreate")
    )
    newest = next(attempts, None)
    return newest if newest and newest.reason == "FailedCreate" else None


def _diagnose_unread_workload(view: ClusterView, workload: PodController) -> Finding | None:
    failure = next((event for event in view.cluster.events_of(workload) if event.reason in _FAILURE_REASONS), None)
    if failure is None:
        return None
    missing = "Its new ReplicaSet" if isinstance(workload, Deployment) else "Its pods"
    finding = _diagnose_recorded_refusal(view, workload, missing, failure.text)
    why_unread = view.cluster.why_unread_or_omitted(type(workload), workload.namespace)
    return finding.with_opening(finding.cause.headline, f"Only an event tells of it, because {why_unread}.")


def _diagnose_refused_revision(view: ClusterView, workload: PodController) -> Finding | None:
    """A Deployment that cannot create its ReplicaSet keeps the counts of its last revision, so it may lack no pod."""
    message = find_revision_refusal(workload)
    if message is None or not workload.spec.replicas:
        return None
    finding = _diagnose_recorded_refusal(view, workload, "Its new ReplicaSet", message)
    return finding.with_opening(finding.cause.headline, "So its rollout cannot start.") if finding.blockers else finding


def _diagnose_unstored_template(view: ClusterView, workload: PodController) -> Finding | None:
    """A StatefulSet or a DaemonSet whose ControllerRevision is refused gets no event, and keeps its status."""
    cluster = view.cluster
    is_unobserved = workload.status.observed_generation < workload.metadata.generation
    if not (is_unobserved and isinstance(workload, (StatefulSet, DaemonSet))):
        return None
    from unpend.diagnosis.not_created.present_quotas import describe_refusal, find_revision_refusal_by_quota

    error = find_revision_refusal_by_quota(cluster, workload)
    if error is None:
        return None
    reason = _convert_admission_error(error, describe_refusal(error, None))
    meaning = _explain_refusal(reason)._replace(clause=reason.detail)
    finding = _make_not_created_finding(view, workload, "Its new ControllerRevision", reason, meaning)
    text = "Raise the quota. The controller's next try may then be 17 minutes away, and it rolls the template out:"
    note = advise_on_object_quota(view, error, text)
    return finding.with_opening(finding.cause.headline, "So its controller does nothing for it.").with_notes([note])


def _find_refusal_message(cluster: Cluster, workload: PodController) -> str | None:
    failure = next((event for event in cluster.events_of(workload) if event.reason == "FailedCreate"), None)
    if failure and not _is_outdated(cluster, workload, failure):
        return failure.text
    condition = find_condition(workload.status.conditions, "ReplicaFailure", "True")
    return condition.message if condition and condition.reason == "FailedCreate" else None


def _is_outdated(cluster: Cluster, workload: PodController, failure: Event) -> bool:
    """A StatefulSet also lacks pods while it waits for an earlier one, so an older refusal proves nothing."""
    if not isinstance(workload, StatefulSet) or not failure.last_seen:
        return False
    creation_times = filter(None, (pod.metadata.creation_timestamp for pod in cluster.pods_of(workload)))
    return any(created > failure.last_seen for created in creation_times)


def _parse_refusal(message: str) -> MessageReason:
    return parse_single_reason(message) or MessageReason("admission", message)


def _predict_refusal(cluster: Cluster, workload: PodController) -> MessageReason | None:
    """What admission would say, for when the event has expired. A Deployment's ReplicaSet speaks for it."""
    has_been_tried = workload.status.observed_generation or isinstance(workload, Job)
    if not has_been_tried or isinstance(workload, Deployment) or cluster.why_unread_or_omitted(PriorityClass):
        return None
    if isinstance(workload, StatefulSet) and not all(pod.is_ready for pod in cluster.pods_of(workload)):
        return None
    return _try_admission(cluster, workload) if workload.template_spec.containers else None


def _try_admission(cluster: Cluster, workload: PodController) -> MessageReason | None:
    """None if one more pod would be let in now."""
    template = read_template(workload)
    sibling = next(iter(cluster.pods_of(workload)), None)
    new_pod = None
    try:
        FixTarget(cluster, workload).check_pod_security(cluster, template)
        new_pod = pod_templates.build_pod_from_template(cluster, template, workload.namespace, SIMULATED_HASH, sibling)
        quotas.check_quotas(cluster, new_pod)
    except AdmissionError as error:
        from unpend.diagnosis.not_created.present_quotas import describe_refusal

        return _convert_admission_error(error, describe_refusal(error, new_pod))
    return _try_next_claims(cluster, workload)


def _try_next_claims(cluster: Cluster, workload: PodController) -> MessageReason | None:
    """A StatefulSet creates a pod's claims before the pod."""
    if not isinstance(workload, StatefulSet) or not quotas.list_quotas(cluster, workload.namespace):
        return None
    if cluster.why_unread_or_omitted(PersistentVolumeClaim, workload.namespace):
        return None
    from unpend.diagnosis.not_created.present_quotas import simulate_next_try

    present = simulate_next_try(cluster, workload)
    return _convert_admission_error(present.error, present.clause) if present and present.error else None


def _convert_admission_error(error: AdmissionError, clause: str) -> MessageReason:
    """Gives a predicted refusal the cause code and the facts that the API server's own message would have."""
    facts = {}
    if isinstance(error, QuotaExceededError):
        quota = error.quota.name
        facts = {"quota": quota, "cause_code": QUOTA_EXCEEDED, "brief": f"quota {quota} is used up"}
    elif isinstance(error, QuotaError):
        facts = {"cause_code": "quota-needs-resources", "brief": "a quota requires requests or limits"}
    elif isinstance(error, LimitRangeError):
        facts = {"cause_code": "limit-range", "brief": "a LimitRange refuses its requests or limits"}
    elif isinstance(error, PodSecurityError):
        facts = {"cause_code": POD_SECURITY, "brief": f"Pod Security level {error.level} refuses its pods"}
    elif isinstance(error, NamespaceSelectorError):
        facts = {"cause_code": "namespace-placement-rule", "brief": "its namespace forbids its selector"}
    elif isinstance(error, MissingClassError):
        cause_code = "priority-class-missing" if error.kind is PriorityClass else "runtime-class-missing"
        facts = {"cause_code": cause_code, "brief": str(error)}
    return MessageReason(error.code, clause, topic="quota" if "quota" in facts else "", facts=facts)


def _diagnose_recorded_refusal(view: ClusterView, workload: ApiObject, missing: str, message: str) -> Finding:
    """The figures and the verdict are those of today's quotas and LimitRanges, where these were read."""
    reason = _parse_refusal(message)
    meaning = _explain_refusal(reason)
    if meaning.cause_code not in QUOTA_AND_LIMIT_CAUSES:
        return _make_not_created_finding(view, workload, missing, reason, meaning)
    from unpend.diagnosis.not_created.present_quotas import reassess_refusal

    present = reassess_refusal(view.cluster, workload, reason, meaning.cause_code)
    if present is None:
        return _make_not_created_finding(view, workload, missing, reason, meaning)
    if present.is_over:
        sentence = f"{missing} could not be created at the last try, but {present.clause}."
        cause = Cause.from_sentence(sentence, meaning.cause_code, "only the controller's next try is awaited")
        finding = make_workload_finding(view.cluster, workload, "not-created", cause)
        return finding.with_notes([advise_on_retry(view, workload)])
    if present.error:
        reason = _convert_admission_error(present.error, present.clause)
        meaning = _explain_refusal(reason)
    finding = _make_not_created_finding(view, workload, missing, reason, meaning._replace(clause=present.clause))
    if not present.has_some_room:
        return finding
    # A rollout that goes on pod by pod needs no fix, and would otherwise get no advice.
    return finding.with_notes([advise_on_retry(view, workload)._replace(kind=NoteKind.UNCHECKED_FIX)])


def _make_not_created_finding(
    view: ClusterView, workload: ApiObject, missing: str, reason: MessageReason, meaning: Meaning
) -> Finding:
    shared = SharedCause(meaning.shared_cause) if meaning.shared_cause else None
    if reason.topic == "quota":
        shared = SharedCause(f"Quota {workload.namespace}/{reason.facts['quota']} is used up.", is_complete=False)
    sentence = f"{missing} cannot be created: {meaning.clause}."
    cause = Cause.from_sentence(sentence, meaning.cause_code, meaning.brief)._replace(shared=shared)
    blocker = DescribedBlocker("quota" if reason.code == "quota" else "admission", meaning.clause)
    finding = make_workload_finding(view.cluster, workload, "not-created", cause).with_blockers([blocker])
    return finding.with_notes(advise_on_refusal(view, workload, reason, meaning))


def _explain_refusal(reason: MessageReason) -> Meaning:
    from unpend.messages.signatures.not_created import OTHER_REFUSAL

    if reason.signature and reason.signature.verdict == "not-created":
        return reason.signature.explain(reason.facts, reason.detail)
    meaning = OTHER_REFUSAL.explain({"cause": reason.facts.get("cause") or reason.detail})
    if "cause_code" in reason.facts:
        return meaning._replace(cause_code=reason.facts["cause_code"], brief=reason.facts["brief"])
    return meaning
