"""The Jobs that a CronJob piles up while none of them can start."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from unpend.cluster.cluster import Cluster
from unpend.model.documents import normalize_document
from unpend.model.meta import get_creation_time
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import CronJob, Job, PodController
from unpend.model.patches import value_at
from unpend.model.templates import (
    list_container_paths,
    read_template,
)
from unpend.simulation.controllers.replica_counts import count_missing_pods, count_unseen_pods

# What tells one piece of work from another. A newer image or a higher request does not.
_WORK_FIELDS = ("command", "args", "env", "envFrom", "workingDir")


class JobPile(NamedTuple):
    """Waiting Jobs of one CronJob that do the same work and have done none of it, so that one can stand for all."""

    # The oldest first.
    jobs: Sequence[Job]
    # All the CronJob's Jobs that lack a pod or a node, with those of this pile.
    waiting: Sequence[Job]
    # Whether a Job that is newer than all of the pile has started.
    has_later_run: bool = False


def find_pile(cluster: Cluster, workload: PodController | Pod) -> JobPile | None:
    """None unless it is a CronJob's Job that waits. One that has started some of its work is in a pile by itself."""
    owner = workload.controller
    if not isinstance(workload, Job) or owner is None or owner.kind != "CronJob":
        return None
    return cluster.cached(_index_piles, workload.namespace, owner.name).get(workload)


def find_newest_of_pile(cluster: Cluster, workload: PodController | Pod) -> PodController | Pod:
    """The Job whose fix is for this one too. Any other workload stands for itself."""
    pile = find_pile(cluster, workload)
    return pile.jobs[-1] if pile else workload


def has_started(cluster: Cluster, job: Job) -> bool:
    """Whether a pod has succeeded or has a node. One that was not read may have either."""
    if job.status.succeeded or count_unseen_pods(cluster, job):
        return True
    return any(pod.spec.node_name and not pod.is_finished for pod in cluster.pods_of(job))


def read_next_template(cron_job: CronJob) -> dict[str, Any]:
    """The pod template of the next Job that the CronJob makes."""
    template = value_at(msgspec.json.decode(cron_job.spec.job_template), ("spec", "template"))
    return template if isinstance(template, dict) else {}


def _index_piles(cluster: Cluster, namespace: str, cron_job_name: str) -> Mapping[Job, JobPile]:
    jobs = cluster.cached(_group_by_cron_job).get((namespace, cron_job_name), [])
    waiting = [job for job in jobs if _is_waiting(cluster, job)]
    started = {job for job in jobs if has_started(cluster, job)}
    last_started = max(map(_rank_oldest_first, started), default=None)
    alike: dict[object, list[Job]] = {}
    for job in waiting:
        alike.setdefault(job if job in started else _identify_work(job), []).append(job)
    piles: dict[Job, JobPile] = {}
    for pile in alike.values():
        has_later_run = last_started is not None and last_started > _rank_oldest_first(pile[-1])
        piles |= dict.fromkeys(pile, JobPile(pile, waiting, has_later_run))
    return piles


def _group_by_cron_job(cluster: Cluster) -> dict[tuple[str, str], list[Job]]:
    groups: dict[tuple[str, str], list[Job]] = {}
    for job in sorted(cluster.all(Job), key=_rank_oldest_first):
        if job.controller and job.controller.kind == "CronJob":
            groups.setdefault((job.namespace, job.controller.name), []).append(job)
    return groups


def _rank_oldest_first(job: Job) -> tuple[float, str]:
    return get_creation_time(job), job.name


def _is_waiting(cluster: Cluster, job: Job) -> bool:
    """A Job that is suspended or gated is held back on purpose."""
    if job.spec.suspend or job.metadata.deletion_timestamp or job.is_complete or job.failure:
        return False
    unscheduled = [pod for pod in cluster.pods_of(job) if pod.is_active and not pod.spec.node_name]
    if any(pod.spec.scheduling_gates for pod in unscheduled):
        return False
    return bool(unscheduled or count_missing_pods(cluster, job))


def _identify_work(job: Job) -> bytes:
    template = normalize_document(read_template(job))
    programs = [
        [value_at(template, (*path, field)) for field in _WORK_FIELDS] for path in list_container_paths(template)
    ]
    owner_uid = job.controller.uid if job.controller else ""
    work = owner_uid, job.spec.completions, programs, value_at(template, ("spec", "volumes"))
    return msgspec.json.encode(work, order="sorted")
