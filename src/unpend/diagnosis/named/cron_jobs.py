"""Why a CronJob starts no Job."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile

from unpend.catalog.causes import named_targets as causes
from unpend.catalog.waiting_times import NORMAL_WAIT
from unpend.cluster.cluster import Cluster
from unpend.diagnosis.dispatch import TargetDiagnosis, diagnose_target
from unpend.diagnosis.findings import Finding, Verdict, time_since
from unpend.diagnosis.named import common
from unpend.diagnosis.named.common import make_object_finding
from unpend.diagnosis.named.cron_schedules import (
    CronSchedule,
    InvalidScheduleError,
    UnknownTimeZoneError,
    parse_schedule,
)
from unpend.diagnosis.targets import QueryTarget
from unpend.model.kinds import refers_to
from unpend.model.objects.events import Event
from unpend.model.objects.workloads import CronJob, Job
from unpend.text.english import format_count, format_duration, format_quote, join_sentences
from unpend.text.notes import Command, Note
from unpend.view import ClusterView

# The controller complains from this many missed starts on.
_MAX_MISSED_STARTS = 100
_SUGGESTED_DEADLINE_SECONDS = 300
# A start in any time zone is at most this much later than it would be in UTC.
_MAX_ZONE_DIFFERENCE = timedelta(hours=24)
_MISSED_START_REASONS = ("MissSchedule", "JobAlreadyActive", "TooManyMissedTimes", "FailedNeedsStart")


def diagnose_named_cron_job(view: ClusterView, target: QueryTarget) -> TargetDiagnosis:
    cron_jobs = [cron_job for cron_job in view.cluster.all(CronJob) if common.is_named_by(target, cron_job)]
    if not cron_jobs:
        # Its Jobs may be there without it.
        return diagnose_target(view, target)
    return common.merge_diagnoses(_diagnose_cron_job(view, target, cron_job) for cron_job in cron_jobs)


def _diagnose_cron_job(view: ClusterView, target: QueryTarget, cron_job: CronJob) -> TargetDiagnosis:
    runs = diagnose_target(view, target._replace(namespace=cron_job.namespace))
    # Either its Job is refused, which says it all, or it was written by hand and has no schedule.
    if any(finding.subject is cron_job for finding in runs.findings) or not cron_job.spec.schedule:
        return runs
    if cron_job.spec.suspend:
        return TargetDiagnosis([_make_suspended_finding(view, cron_job), *runs.findings])
    try:
        schedule = parse_schedule(cron_job.spec.schedule, cron_job.spec.time_zone)
    except (InvalidScheduleError, UnknownTimeZoneError) as error:
        return TargetDiagnosis([_make_invalid_finding(view, cron_job, error), *runs.findings])
    finding = _diagnose_schedule(view, cron_job, schedule, runs.findings)
    if not finding and not runs.findings:
        finding = _diagnose_vanished_run(view, cron_job)
    if findings := [*runs.findings, *filter(None, [finding])]:
        return TargetDiagnosis(findings)
    return TargetDiagnosis([], _describe_well_cron_job(view.cluster, cron_job, schedule))


def _make_suspended_finding(view: ClusterView, cron_job: CronJob) -> Finding:
    sentence = (
        f"CronJob {cron_job.name} is suspended, so it starts no Jobs. {_describe_last_run(view.cluster, cron_job)}"
    )
    command = common.build_patch_command(view, cron_job, {"spec": {"suspend": False}})
    note = Note("Unless that is on purpose, resume it. A start that it has missed may then be made at once:", command)
    return make_object_finding(cron_job, "gated", causes.CRON_JOB_SUSPENDED, sentence, "is suspended", note)


def _make_invalid_finding(view: ClusterView, cron_job: CronJob, error: Exception) -> Finding:
    verdict: Verdict = "not-created"
    opening = f"CronJob {cron_job.name} starts no Jobs"
    if isinstance(error, InvalidScheduleError):
        sentence = f'{opening}: its schedule "{format_quote(cron_job.spec.schedule)}" is not valid, since {error}.'
        note = Note("Write the minute, hour, day of the month, month and day of the week, as in 30 2 * * 1-5.")
    else:
        sentence = f"{opening}: kube-controller-manager does not know its time zone {error}."
        note = Note("Give the time zone by its name in the tz database, such as Europe/Berlin or Etc/UTC.")
        if not _find_event(view.cluster, cron_job, ("UnknownTimeZone", "UnparseableSchedule")):
            verdict = "unknown"
            sentence = f"The time zone {error} of CronJob {cron_job.name} is not in this machine's tz database."
    brief = "its schedule or time zone is not valid"
    return make_object_finding(cron_job, verdict, causes.CRON_JOB_BAD_SCHEDULE, sentence, brief, note)


def _diagnose_schedule(
    view: ClusterView, cron_job: CronJob, schedule: CronSchedule, run_findings: Sequence[Finding]
) -> Finding | None:
    """Returns None if no start is overdue."""
    cluster = view.cluster
    since = cron_job.status.last_schedule_time or cron_job.metadata.creation_timestamp
    if since is None or cluster.now is None:
        return common.make_unseen_finding(cron_job, f"whether CronJob {cron_job.name} is due", "the dump has no times")
    if schedule.find_start_after(since) is None:
        sentence = f'CronJob {cron_job.name} never starts: its schedule "{cron_job.spec.schedule}" names no real date.'
        note = Note("Correct the day or the month, unless it is meant to be started only by hand.")
        return make_object_finding(cron_job, "not-created", causes.CRON_JOB_NEVER_DUE, sentence, "is never due", note)
    latest = cluster.now - _choose_tolerance(cluster, cron_job, schedule)
    overdue = takewhile(lambda start: start <= latest, schedule.list_starts_after(since))
    missed = list(islice(overdue, _MAX_MISSED_STARTS + 1))
    is_blocked = cron_job.spec.concurrency_policy == "Forbid" and cron_job.status.active
    # A Job that had started on time would be stuck like the others, so then their cause is what matters.
    if not missed or (common.has_stuck(run_findings) and not is_blocked):
        return None
    count = (
        f"more than {_MAX_MISSED_STARTS} starts" if missed[_MAX_MISSED_STARTS:] else format_count(len(missed), "start")
    )
    opening = f"CronJob {cron_job.name} has missed {count} since {_format_time(missed[0])}"
    if is_blocked:
        return _make_blocked_finding(view, cron_job, opening, run_findings)
    finding = _make_missed_finding(view, cron_job, opening, len(missed))
    if _may_run_in_other_zone(cluster, cron_job, schedule) and cluster.now - missed[0] < _MAX_ZONE_DIFFERENCE:
        doubt = Note("It has no timeZone. If kube-controller-manager does not run on UTC, it may not be due yet.")
        return replace(finding, verdict="unknown", notes=(doubt, *finding.notes))
    return finding


def _choose_tolerance(cluster: Cluster, cron_job: CronJob, schedule: CronSchedule) -> timedelta:
    """How late a start may look. A last start at another time than UTC gives shows that UTC is the wrong guess."""
    if _find_event(cluster, cron_job, _MISSED_START_REASONS):
        return timedelta()
    if cron_job.status.last_schedule_time and _may_run_in_other_zone(cluster, cron_job, schedule):
        return _MAX_ZONE_DIFFERENCE
    return NORMAL_WAIT


def _may_run_in_other_zone(cluster: Cluster, cron_job: CronJob, schedule: CronSchedule) -> bool:
    """Without a time zone the controller uses its own, which is nearly always UTC."""
    if schedule.zone or not schedule.depends_on_zone or _find_event(cluster, cron_job, _MISSED_START_REASONS):
        return False
    last = cron_job.status.last_schedule_time
    return not last or not schedule.has_start_at(last)


def _make_blocked_finding(
    view: ClusterView, cron_job: CronJob, opening: str, run_findings: Sequence[Finding]
) -> Finding:
    """A run that takes about as long as earlier ones did is what Forbid is for, and is not stuck."""
    cluster = view.cluster
    name = cron_job.status.active[0].name
    job = cluster.get(Job, name, cron_job.namespace)
    elapsed = time_since(cluster, job.status.start_time or job.metadata.creation_timestamp) if job else None
    state = f"has been active for {format_duration(elapsed)}" if elapsed else "is still active"
    sentence = f"{opening}: Job {name} {state}, and concurrencyPolicy is Forbid."
    command = view.origin.build_kubectl_command("delete", f"job/{name}", namespace=cron_job.namespace)
    notes = [
        Note("If that run hangs and may be cut short, delete its Job:", command),
        Note("activeDeadlineSeconds in the Job template would end such a run by itself."),
    ]
    brief = f"waits for Job {name}"
    finding = make_object_finding(cron_job, "not-created", causes.CRON_JOB_BLOCKED, sentence, brief, *notes)
    if common.has_stuck(run_findings):
        # The next run would be stuck in the same way, so it is no help to end this one.
        return replace(finding, notes=())
    if elapsed and elapsed <= 2 * _find_longest_run(cluster, cron_job):
        return replace(finding, is_stuck=False, notes=(Note("Earlier runs took about as long."),))
    return finding


def _find_longest_run(cluster: Cluster, cron_job: CronJob) -> timedelta:
    statuses = (job.status for job in _list_jobs(cluster, cron_job))
    durations = (
        item.completion_time - item.start_time for item in statuses if item.completion_time and item.start_time
    )
    return max(durations, default=timedelta())


def _make_missed_finding(view: ClusterView, cron_job: CronJob, opening: str, missed_count: int) -> Finding:
    deadline = cron_job.spec.starting_deadline_seconds
    patch = {"spec": {"startingDeadlineSeconds": _SUGGESTED_DEADLINE_SECONDS}}
    set_deadline = common.build_patch_command(view, cron_job, patch)
    notes = [Note("Check that kube-controller-manager runs, and that its clock is right.")]
    cause, brief, sentence = causes.CRON_JOB_OVERDUE, "is overdue", f"{opening}, and no event says why."
    if deadline is not None:
        cause, brief = causes.CRON_JOB_MISSED_DEADLINE, f"missed its starting deadline of {deadline}s"
        sentence = f"{opening}, and startingDeadlineSeconds drops a start that is more than {deadline}s late."
        if deadline < _SUGGESTED_DEADLINE_SECONDS:
            notes.insert(0, Note("Give the controller more time:", set_deadline))
    elif missed_count > _MAX_MISSED_STARTS:
        cause, brief, sentence = causes.CRON_JOB_TOO_MANY_MISSED, "has missed too many starts", f"{opening}."
        notes.insert(0, Note("With a deadline, the controller no longer counts the older ones:", set_deadline))
    notes.append(Note("To run it once now:", _build_run_command(view, cron_job)))
    return make_object_finding(cron_job, "not-created", cause, sentence, brief, *notes)


def _diagnose_vanished_run(view: ClusterView, cron_job: CronJob) -> Finding | None:
    """For a last run that has no Job to diagnose. Returns None if it succeeded."""
    cluster, status = view.cluster, cron_job.status
    started = status.last_schedule_time
    if not started or (status.last_successful_time and status.last_successful_time >= started):
        return None
    creation_times = (job.metadata.creation_timestamp for job in _list_jobs(cluster, cron_job))
    if any(created is None or created >= started for created in creation_times):
        return None
    run = f"run of CronJob {cron_job.name} at {_format_time(started.astimezone(UTC))}"
    if why_unread := cluster.why_unread(Job, cron_job.namespace):
        return common.make_unseen_finding(cron_job, f"how the {run} went", why_unread)
    # The event ends in "status: Complete" or "status: Failed".
    ending = _find_event(cluster, cron_job, ("SawCompletedJob",))
    if status.active or (ending and ending.text.endswith("Complete")):
        return None
    note = Note("To run it once now, and see what happens:", _build_run_command(view, cron_job))
    if ending and ending.text.endswith("Failed"):
        sentence = f"The {run} failed, and its Job is gone."
        return make_object_finding(cron_job, "failed", causes.CRON_JOB_RUN_LOST, sentence, "its last run failed", note)
    sentence = f"The {run} is not recorded as a success, and its Job is not there to tell why."
    brief = "its last run left no success"
    return make_object_finding(cron_job, "unknown", causes.CRON_JOB_RUN_LOST, sentence, brief, note)


def _describe_well_cron_job(cluster: Cluster, cron_job: CronJob, schedule: CronSchedule) -> Note:
    sentences = [_describe_last_run(cluster, cron_job)]
    now, since = cluster.now, cron_job.status.last_schedule_time or cron_job.metadata.creation_timestamp
    # An interval counts from the last start.
    moment = since if schedule.interval else now
    if now and moment and (start := schedule.find_start_after(moment)):
        sentences.insert(
            0, f"CronJob {cron_job.full_name} is next due at {_format_time(start)}, in {format_duration(start - now)}."
        )
    if cron_job.status.last_schedule_time and _may_run_in_other_zone(cluster, cron_job, schedule):
        sentences.append("That start does not fit its schedule in UTC, so the controller may use another time zone.")
    return Note(join_sentences(*sentences))


def _describe_last_run(cluster: Cluster, cron_job: CronJob) -> str:
    status = cron_job.status
    if status.active:
        return f"Job {status.active[-1].name} is running."
    if (since_start := time_since(cluster, status.last_schedule_time)) is None:
        return "It has not run yet."
    return f"It last started {format_duration(since_start)} ago."


def _list_jobs(cluster: Cluster, cron_job: CronJob) -> list[Job]:
    jobs = (job for job in cluster.all(Job) if job.namespace == cron_job.namespace)
    return [job for job in jobs if job.controller and refers_to(job.controller, cron_job)]


def _find_event(cluster: Cluster, cron_job: CronJob, reasons: tuple[str, ...]) -> Event | None:
    """Finds the newest event with one of the reasons since the last start."""
    last = cron_job.status.last_schedule_time
    events = (event for event in cluster.events_of(cron_job) if event.reason in reasons)
    return next((event for event in events if not (last and event.last_seen and event.last_seen <= last)), None)


def _build_run_command(view: ClusterView, cron_job: CronJob) -> Command:
    # A CronJob's name has at most 52 characters, so the Job's stays within 63.
    arguments = (f"{cron_job.name}-manual", f"--from=cronjob/{cron_job.name}")
    return view.origin.build_kubectl_command("create", "job", *arguments, namespace=cron_job.namespace)


def _format_time(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%d %H:%M %Z")
