"""Jobs that have given up, told with what their pods failed on."""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from unpend.catalog.causes import stalled as codes
from unpend.cluster.cluster import Cluster
from unpend.diagnosis.causes import Cause
from unpend.diagnosis.findings import Finding, make_finding, make_workload_finding, time_since
from unpend.diagnosis.running.ended_pods import RECENT_FAILURE, explain_ended_pod, find_last_change
from unpend.diagnosis.starting.kubelet_refusals import diagnose_refused_pod, was_let_in
from unpend.model.meta import ApiObject, Condition
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import HELM_HOOK_ANNOTATION, CronJob, Job
from unpend.text.english import format_count, format_duration, format_quote, join_sentences, to_clause
from unpend.text.notes import Note, NoteKind
from unpend.view import ClusterView

_MAX_JOB_NAME_LENGTH = 63
_RETRY_SUFFIX = "-retry"
# A CronJob names a Job after itself and the minute, counted from 1970, for which it is scheduled.
_SCHEDULED_MINUTE = re.compile(r"-[0-9]{8}$")
_LONG_AGO = datetime.min.replace(tzinfo=UTC)


def diagnose_failed_job(view: ClusterView, job: Job, *, is_named: bool) -> Finding | None:
    """None unless the Job has given up, no later run has succeeded, and it was named or failed within a day."""
    cluster = view.cluster
    failure = job.failure
    if failure is None or _is_history(cluster, job, failure, is_named=is_named):
        return None
    elapsed = time_since(cluster, failure.last_transition_time)

    last_pod = _find_last_pod(pod for pod in cluster.pods_of(job) if pod.status.phase == "Failed")
    ended = explain_ended_pod(view, last_pod) if last_pod else None
    when = f" {format_duration(elapsed)} ago" if elapsed and elapsed > timedelta(0) else ""
    cause = _explain_failure(job, failure, f"Job {job.name} gave up{when}")
    notes = list(ended.notes) if ended else []
    if last_pod:
        cause = _with_pod_failure(cause, last_pod, ended)
    else:
        cause = cause._replace(detail=join_sentences(cause.detail, _explain_absent_pods(cluster, job)))
    if cause.code == codes.JOB_DEADLINE.code:
        # The Job controller killed its pods, so advice on their exit code would mislead.
        notes = [Note("Raise activeDeadlineSeconds, or find out why it was slow or could not start.")]
        notes += [note for note in ended.notes if note.command] if ended else []
    if not any(note.command for note in notes):
        describe = view.origin.build_kubectl_command("describe", "job", job.name, namespace=job.namespace)
        notes.append(Note("For its events:", describe))
    finding = make_workload_finding(cluster, job, "failed", cause).with_notes([*notes, _advise_on_rerun(view, job)])
    return replace(finding, logs=ended.logs, termination_messages=ended.termination_messages) if ended else finding


def diagnose_refused_job_pod(view: ClusterView, pod: Pod, job: Job, *, is_named: bool) -> Finding | None:
    """For a Failed pod that its node turned away before it started. That finding has a fix, so it stands for the Job's.

    None for any other Failed pod: its Job goes on, has completed, or gets a finding of its own.
    """
    if was_let_in(pod) or job.is_complete:
        return None
    if job.failure and _is_history(view.cluster, job, job.failure, is_named=is_named):
        return None
    return diagnose_refused_pod(view, pod)


def diagnose_pod_of_unread_job(view: ClusterView, pod: Pod, *, is_named: bool) -> Finding | None:
    """For a Failed pod. Its Job may have given up or may try again, which only the Job tells.

    None if another pod of the Job is newer or has not failed, or if the failure is no longer news.
    """
    cluster, owner = view.cluster, pod.controller
    why_unread = cluster.why_unread_or_omitted(Job, pod.namespace)
    if owner is None or not why_unread or pod not in cluster.cached(_find_last_attempts):
        return None
    if not is_named and _is_old(cluster, find_last_change(pod)):
        return None
    ended = explain_ended_pod(view, pod)
    cause = Cause(
        f"Every pod of Job {owner.name} has failed.",
        f"Whether it tries again cannot be told, because {why_unread}.",
        key=codes.JOB_UNSEEN.code,
        code=codes.JOB_UNSEEN.code,
        brief="its pods failed, and the Job was not read",
    )
    cause = _with_pod_failure(cause, pod, ended)
    return replace(ended, verdict="unknown", cause=cause) if ended else make_finding(cluster, pod, "unknown", cause)


def _is_history(cluster: Cluster, job: Job, failure: Condition, *, is_named: bool) -> bool:
    if job.metadata.deletion_timestamp or _has_later_success(cluster, job):
        return True
    return not is_named and _is_old(cluster, failure.last_transition_time or job.metadata.creation_timestamp)


def _is_old(cluster: Cluster, moment: datetime | None) -> bool:
    elapsed = time_since(cluster, moment)
    return elapsed is not None and elapsed > RECENT_FAILURE


def _has_later_success(cluster: Cluster, job: Job) -> bool:
    """Whether a later run of the Job's CronJob has succeeded. That run's Job need not have been kept."""
    owner = job.controller
    if owner is None or owner.kind != "CronJob":
        return False
    newest_success = cluster.cached(_find_newest_successes).get((job.namespace, owner.name), _LONG_AGO)
    if newest_success > _get_creation_time(job):
        return True
    cron_job = cluster.find_owner(owner, job.namespace)
    succeeded_at = cron_job.status.last_successful_time if isinstance(cron_job, CronJob) else None
    failed_at = job.failure.last_transition_time if job.failure else None
    return succeeded_at is not None and succeeded_at > (failed_at or _get_creation_time(job))


def keep_newest_runs(jobs: Iterable[Job]) -> list[Job]:
    """Of the Jobs of one CronJob, keeps only the newest."""
    newest: dict[object, Job] = {}
    for job in sorted(jobs, key=_get_creation_time):
        owner = job.controller
        newest[(job.namespace, owner.name) if owner and owner.kind == "CronJob" else job] = job
    return list(newest.values())


def _find_last_pod(pods: Iterable[Pod]) -> Pod | None:
    return max(pods, key=lambda pod: find_last_change(pod) or _LONG_AGO, default=None)


def _advise_on_rerun(view: ClusterView, job: Job) -> Note:
    owner = job.controller
    if hook := job.metadata.annotations.get(HELM_HOOK_ANNOTATION):
        return Note(
            f"It is a Helm hook ({format_quote(hook)}), so the helm command that ran it has failed too. Once the cause "
            "is repaired, run that command again, which makes the Job anew."
        )
    if owner and owner.kind == "CronJob":
        name = job.name[: _MAX_JOB_NAME_LENGTH - len(_RETRY_SUFFIX)] + _RETRY_SUFFIX
        arguments = ("create", "job", name, f"--from=cronjob/{owner.name}")
        text = f"No later run of CronJob {owner.name} has succeeded. If it is safe to run outside its schedule:"
        command = view.origin.build_kubectl_command(*arguments, namespace=job.namespace)
        return Note(text, command, NoteKind.UNCHECKED_SUGGESTION)
    if owner:
        return Note(f"The Job does not run again by itself. It is up to {owner.kind} {owner.name} to make a new one.")
    # No command: a deletion by itself would lose the logs, and perhaps the only copy of the Job.
    return Note(
        "The Job does not run again by itself. Once the cause is repaired, apply its manifest under a new name, or "
        "delete the Job first, which deletes its logs too.",
        kind=NoteKind.UNCHECKED_SUGGESTION,
    )


def _explain_failure(job: Job, failure: Condition, opening: str) -> Cause:
    spec, status = job.spec, job.status
    match failure.reason:
        case "BackoffLimitExceeded":
            cause_code, brief = codes.JOB_BACKOFF_LIMIT, "used up its retries"
            clause = f"it used up the retries that its backoffLimit of {spec.backoff_limit} allows"
        case "DeadlineExceeded":
            limit = spec.active_deadline_seconds
            deadline = f"deadline of {format_count(limit, 'second')}" if limit else "deadline"
            cause_code, brief = codes.JOB_DEADLINE, f"ran past its {deadline}"
            clause = f"it {brief}"
        case "PodFailurePolicy":
            cause_code, brief = codes.JOB_FAILURE_POLICY, "its pod failure policy ended it"
            clause = f"{brief}: {format_quote(failure.message)}" if failure.message else brief
        case "FailedIndexes" | "MaxFailedIndexesExceeded":
            cause_code, brief = codes.JOB_FAILED_INDEXES, "some of its indexes failed"
            clause = f"these indexes failed: {format_quote(status.failed_indexes)}" if status.failed_indexes else brief
        case _:
            cause_code, brief = codes.JOB_FAILED, "the Job gave up"
            clause = format_quote(failure.message) or "its status gives no message"
    reason = f" ({format_quote(failure.reason)})" if failure.reason else ""
    return Cause(f"{opening}{reason}: {clause}.", key=cause_code.code, code=cause_code.code, brief=brief)


def _with_pod_failure(cause: Cause, pod: Pod, ended: Finding | None) -> Cause:
    """Puts what the pod failed on first, unless the Job's own deadline ended it."""
    if cause.code == codes.JOB_DEADLINE.code:
        return cause
    if pod.status.reason and pod.status.message:
        # An eviction or a pod's own deadline explains the exit code that its containers got.
        ending = (
            f"Its pod {pod.name} was ended ({format_quote(pod.status.reason)}): {format_quote(pod.status.message)}."
        )
        return cause._replace(
            detail=join_sentences(ending, cause.detail), failing=ended.cause.failing if ended else None
        )
    if ended is None:
        return cause
    headline = f"In pod {pod.name}, {to_clause(ended.cause.headline)}."
    detail = join_sentences(ended.cause.detail, cause.summary)
    return cause._replace(
        headline=headline, detail=detail, brief=ended.cause.brief or cause.brief, failing=ended.cause.failing
    )


def _explain_absent_pods(cluster: Cluster, job: Job) -> str:
    if refusal := next((event for event in cluster.events_of(job) if event.reason == "FailedCreate"), None):
        return f"It could not create a pod: {format_quote(refusal.text)}."
    if job.failure and job.failure.reason == "DeadlineExceeded":
        return "The Job controller deletes the pods that are still active then."
    if job.template_spec.restart_policy == "OnFailure":
        return "Its pod was deleted with its log. With restartPolicy: Never, failed pods are kept."
    if why_unread := cluster.why_unread_or_omitted(Pod, job.namespace):
        return f"What its pods failed on cannot be told, because {why_unread}."
    return "No failed pod of it is left to tell why."


def _get_creation_time(subject: ApiObject) -> datetime:
    return subject.metadata.creation_timestamp or _LONG_AGO


def _find_newest_successes(cluster: Cluster) -> dict[tuple[str, str], datetime]:
    """By the namespace and name of a CronJob: when the newest of its completed Jobs was created."""
    newest = {}
    for job in sorted(cluster.all(Job), key=_get_creation_time):
        owner = job.controller
        if owner and owner.kind == "CronJob" and job.is_complete:
            newest[job.namespace, owner.name] = _get_creation_time(job)
    return newest


def _find_last_attempts(cluster: Cluster) -> set[Pod]:
    """The newest pod of each Job whose pods have all failed. Of the runs of a CronJob, the last that ended counts."""
    last_by_series: dict[tuple[str, str], Pod | None] = {}
    runs = [(key, pods) for key, pods in cluster.pods_by_controller.items() if key[1] == "Job"]
    for (namespace, _, name), pods in sorted(runs, key=lambda run: min(map(_get_creation_time, run[1]))):
        if not all(pod.is_finished for pod in pods):
            continue
        series = _SCHEDULED_MINUTE.sub("", name)
        has_failed = all(pod.status.phase == "Failed" for pod in pods)
        last_by_series[namespace, series] = _find_last_pod(pods) if has_failed else None
    return set(filter(None, last_by_series.values()))
