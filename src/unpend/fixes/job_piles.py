"""What a fix does about the other Jobs that a CronJob has piled up: it deletes them, so that one run starts at most."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import chain

from unpend.fixes.moves.move import DeferredMoves, Impact, LowerBound, Move, defer
from unpend.model.fixes import Change, reference_to
from unpend.model.objects.workloads import Job
from unpend.simulation.admission import quotas
from unpend.simulation.controllers import cron_jobs
from unpend.simulation.controllers.cron_jobs import JobPile
from unpend.simulation.controllers.fix_target import FixTarget
from unpend.text.english import format_count, format_list

OLDER_JOBS_KEY = "older jobs"
_MAX_NAMED_JOBS = 3


def defer_clearing(target: FixTarget) -> DeferredMoves:
    return defer(LowerBound("low", 0), chain(_suggest_clearing(target), _suggest_deleting_older_jobs(target)))


def _suggest_clearing(target: FixTarget) -> Iterator[Move]:
    """Deletes the whole pile. The simulation then tries the CronJob's next run, which works if it has been mended."""
    pile, cron_job = cron_jobs.find_pile(target.cluster, target.subject), target.cron_job
    if pile is None or cron_job is None or cron_jobs.has_started(target.cluster, pile.jobs[-1]):
        return
    # A single run is worth keeping, unless a later one has taken its place or waits for it to end.
    blocks_later_runs = cron_job.spec.concurrency_policy == "Forbid"
    if len(pile.jobs) == 1 and not (pile.has_later_run or blocks_later_runs):
        return
    if cron_jobs.read_next_template(cron_job).get("spec") == target.template.get("spec"):
        return
    next_run = "at once if it is overdue" if blocks_later_runs else "on its schedule"
    if cron_job.spec.suspend:
        next_run = "once it is no longer suspended"
    jobs = f"{len(pile.jobs)} stuck Jobs" if len(pile.jobs) > 1 else f"stuck Job {target.subject.name}"
    yield Move(
        key="clear pile",
        title=f"delete the {jobs} of CronJob {cron_job.name}",
        risk="low",
        cost=0,
        side_effects=(
            f"The CronJob has been mended since. What was checked is its next run, which starts {next_run}.",
        ),
        changes_after=[Change("delete", reference_to(target.subject))],
        is_final=True,
        impact=Impact.CORRECTION,
    )


def _suggest_deleting_older_jobs(target: FixTarget) -> Iterator[Move]:
    """Every plan has these deletions. As a move they are tried by themselves, since they free the pods' quota."""
    pile = cron_jobs.find_pile(target.cluster, target.subject)
    if pile and len(pile.jobs) > 1 and quotas.list_quotas(target.cluster, target.subject.namespace):
        yield Move(OLDER_JOBS_KEY, name_older_deletions(pile), "low", 0, impact=Impact.CORRECTION)


def holds_back_overdue_run(target: FixTarget) -> bool:
    """Whether the CronJob starts a run the moment that this Job, which has done no work, is deleted.

    A copy of the Job would then run beside that one, which `Forbid` is there to prevent.
    """
    job, cron_job, now = target.subject, target.cron_job, target.cluster.now
    if not isinstance(job, Job) or cron_job is None or cron_job.spec.concurrency_policy != "Forbid":
        return False
    spec, status = cron_job.spec, cron_job.status
    if spec.suspend or [active.name for active in status.active] != [job.name]:
        return False
    # Only one pod of a next run is simulated.
    if job.spec.parallelism != 1 or cron_jobs.has_started(target.cluster, job):
        return False
    if now is None or status.last_schedule_time is None:
        return False
    from unpend.diagnosis.named.cron_schedules import InvalidScheduleError, UnknownTimeZoneError, parse_schedule

    try:
        schedule = parse_schedule(spec.schedule, spec.time_zone)
    except (InvalidScheduleError, UnknownTimeZoneError):
        return False
    since = status.last_schedule_time
    if spec.starting_deadline_seconds is not None:
        since = now - timedelta(seconds=min(spec.starting_deadline_seconds, (now - since).total_seconds()))
    start = schedule.find_start_after(since)
    return start is not None and start <= now


def name_older_deletions(pile: JobPile) -> str:
    return f"delete {format_count(len(pile.jobs) - 1, 'older stuck Job')}"


def describe_dropped_runs(target: FixTarget, pile: JobPile, *, keeps_newest: bool) -> Iterator[str]:
    *older, newest = pile.jobs
    dropped = older if keeps_newest else pile.jobs
    if not dropped:
        return
    text = f"It drops {format_count(len(dropped), 'run')} that never started, which nothing makes up for."
    yield f"{text} Only the newest Job, {newest.name}, runs." if keeps_newest else text
    images = newest.template_spec.containers
    if other_images := [job for job in older if job.template_spec.containers != images]:
        yield f"Among those dropped, {_name_jobs(other_images)} had another image than the newest."
    if keeps_newest and pile.has_later_run and target.cron_job:
        yield f"CronJob {target.cron_job.name} has started a later run since, so this one comes out of order."


def describe_other_jobs(target: FixTarget, pile: JobPile, *, changes_template: bool) -> Iterator[str]:
    """Tells of the CronJob's waiting Jobs that the fix leaves alone."""
    in_pile = set(pile.jobs)
    others = [job for job in pile.waiting if job not in in_pile]
    started = [job for job in others if cron_jobs.has_started(target.cluster, job)]
    unstarted = [job for job in others if not cron_jobs.has_started(target.cluster, job)]
    outcome = "waiting" if changes_template else "free to start at the same time"
    if started:
        yield f"It leaves {_name_jobs(started)} {outcome}, with part of the work running or done."
    if unstarted:
        reason = "" if cron_jobs.has_started(target.cluster, pile.jobs[-1]) else ", with different work to do"
        yield f"It leaves {_name_jobs(unstarted)} of the same CronJob {outcome}{reason}."


def _name_jobs(jobs: Sequence[Job]) -> str:
    names = format_list((job.name for job in jobs), _MAX_NAMED_JOBS)
    return f"Job {names}" if len(jobs) == 1 else f"Jobs {names}"
