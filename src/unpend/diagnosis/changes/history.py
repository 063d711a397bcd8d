"""A workload's revisions with their pods, and which of them last ran.

Kubernetes does not record whether a revision ran. A ready pod proves it. For a revision that has no pods left, a
StatefulSet's `currentRevision` does, or the moment at which a Deployment became unavailable. Failing those, one that
was replaced within minutes is taken for a failed attempt.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.changes.differences import Difference, compare_pods, compare_templates
from unpend.diagnosis.findings import is_recent, time_since
from unpend.model.meta import ApiObject, find_condition, get_creation_time
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import ControllerRevision, Deployment, PodController, ReplicaSet
from unpend.simulation.controllers import revisions

# A revision that has been in use for this long is not what broke its pods today.
_PROVEN_AGE = timedelta(days=1)
# A revision that was replaced sooner has probably failed. A pod that has been ready for longer is in no crash loop.
_SHORT_TIME = timedelta(minutes=10)
# A controller writes a ReplicaSet and its Deployment's conditions within moments, but each time is cut to the second.
_CLOCK_SLACK = timedelta(seconds=2)
# Of the old revision's pods, so few may fail for reasons of their own, as some of a large DaemonSet's always do.
_TOLERATED_FAILURE_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Revision:
    """One template that a workload has had, with the pods that it has now."""

    # The name of its ReplicaSet, or the hash of its ControllerRevision.
    key: str
    # None if only its pods tell of it. The Deployment itself, if the ReplicaSet for its template was refused.
    record: ReplicaSet | ControllerRevision | Deployment | None
    pods: Sequence[Pod]
    well_pods: Sequence[Pod]

    @property
    def number(self) -> int:
        """0 if it is not known."""
        if isinstance(self.record, ControllerRevision):
            return self.record.revision
        return revisions.read_revision(self.record) if isinstance(self.record, ReplicaSet) else 0

    @cached_property
    def template(self) -> dict[str, Any]:
        """Empty if it is not known."""
        if isinstance(self.record, ControllerRevision):
            return revisions.read_stored_template(self.record)
        return revisions.read_deployment_template(self.record) if self.record else {}

    @cached_property
    def created(self) -> datetime | None:
        """When its template was first used. Going back to a revision renumbers it, and leaves this as it was."""
        if isinstance(self.record, ReplicaSet | ControllerRevision):
            return self.record.metadata.creation_timestamp
        return min(filter(None, (pod.metadata.creation_timestamp for pod in self.pods)), default=None)


class Comparison(NamedTuple):
    """A revision that is stuck, beside the last one that ran."""

    stuck: Revision
    good: Revision
    # Whether the cluster shows that `good` ran, as opposed to its merely being likely.
    is_proven: bool
    differences: list[Difference]


def list_history(cluster: Cluster, workload: PodController) -> list[Revision]:
    """The revisions of a Deployment, a StatefulSet or a DaemonSet, the present one first."""
    return cluster.cached(_build_history, workload)


def find_revision_of(cluster: Cluster, workload: PodController, subject: ApiObject) -> Revision | None:
    """The revision of one of the workload's pods or ReplicaSets. That of the workload itself is the present one."""
    history = list_history(cluster, workload)
    if subject is workload:
        return next(iter(history), None)
    key = subject.name
    if isinstance(subject, Pod) and subject.controller:
        key = subject.controller.name if isinstance(workload, Deployment) else revisions.read_pod_hash(subject)
    return next((revision for revision in history if revision.key == key), None)


def compare_with_last_good(cluster: Cluster, workload: PodController, subject: ApiObject) -> Comparison | None:
    """For the revision of a stuck pod, ReplicaSet or workload. None if no other ran, or this one is not to blame."""
    stuck = find_revision_of(cluster, workload, subject)
    return cluster.cached(_compare_with_last_good, workload, stuck) if stuck else None


def find_start(history: Sequence[Revision], revision: Revision) -> datetime | None:
    """When the revision last came into use."""
    earlier = history[history.index(revision) + 1 :]
    last_creation = max(filter(None, (other.created for other in earlier)), default=None)
    if revision.created is None or last_creation is None or revision.created >= last_creation:
        return revision.created
    pod_times = filter(None, (pod.metadata.creation_timestamp for pod in revision.pods))
    return min((time for time in pod_times if time >= last_creation), default=None)


def _build_history(cluster: Cluster, workload: PodController) -> list[Revision]:
    def build(key: str, record: ReplicaSet | ControllerRevision | None, pods: Sequence[Pod]) -> Revision:
        active = [pod for pod in pods if pod.is_active]
        return Revision(key, record, active, [pod for pod in active if _runs_well(cluster, pod)])

    if isinstance(workload, Deployment):
        replica_sets = revisions.list_revisions(cluster, workload)
        history = [build(replica_set.name, replica_set, cluster.pods_of(replica_set)) for replica_set in replica_sets]
        if revisions.find_revision_refusal(workload):
            return [Revision("", workload, (), ()), *history]
        return history
    pods_by_hash = defaultdict(list)
    for pod in sorted(cluster.pods_of(workload), key=get_creation_time, reverse=True):
        pods_by_hash[revisions.read_pod_hash(pod)].append(pod)
    records = {
        revisions.read_hash(record.name): record for record in revisions.list_controller_revisions(cluster, workload)
    }
    hashes = dict.fromkeys((revisions.find_newest_hash(cluster, workload), *records, *pods_by_hash))
    return [build(key, records.get(key), pods_by_hash[key]) for key in hashes if key]


def _runs_well(cluster: Cluster, pod: Pod) -> bool:
    if pod.is_plainly_well or not pod.is_ready:
        return pod.is_plainly_well
    ready = find_condition(pod.status.conditions, "Ready")
    ready_for = time_since(cluster, ready.last_transition_time if ready else None)
    return ready_for is not None and ready_for > _SHORT_TIME


def _compare_with_last_good(cluster: Cluster, workload: PodController, stuck: Revision) -> Comparison | None:
    history = list_history(cluster, workload)
    position = history.index(stuck)
    # A StatefulSet's pod may outlast a rollback, which has put the revision before it in front of it.
    restored = [other for other in history[:position] if _is_before(other.created, stuck.created)]
    candidates = [*restored, *history[position + 1 :]]
    good = next((candidate for candidate in candidates if candidate.well_pods), None)
    is_proven = True
    if good and _fails_alike(cluster, good, stuck):
        return None
    if good is None:
        if any(candidate.pods for candidate in candidates) or _has_proved_itself(cluster, workload, stuck):
            return None
        good, is_proven = _choose_among_retired(workload, history, stuck, candidates)
    return Comparison(stuck, good, is_proven, _list_differences(good, stuck)) if good else None


def _list_differences(good: Revision, stuck: Revision) -> list[Difference]:
    if good.template and stuck.template:
        return compare_templates(good.template, stuck.template)
    return compare_pods(good.well_pods[0], stuck.pods[0]) if good.well_pods and stuck.pods else []


def _fails_alike(cluster: Cluster, good: Revision, stuck: Revision) -> bool:
    """Whether pods of the old revision are stuck at the same stage as those of the new one."""
    stages = {_get_stage(pod) for pod in set(stuck.pods).difference(stuck.well_pods)}
    alike = [
        pod
        for pod in set(good.pods).difference(good.well_pods)
        if _get_stage(pod) in stages and not is_recent(cluster, pod.metadata.creation_timestamp)
    ]
    return len(alike) > _TOLERATED_FAILURE_SHARE * len(good.pods)


def _get_stage(pod: Pod) -> tuple[bool, str]:
    return bool(pod.spec.node_name), pod.status.phase


def _has_proved_itself(cluster: Cluster, workload: PodController, revision: Revision) -> bool:
    """Whether a revision that has replaced all others has shown that it can do what its pods now fail at."""
    if revision.well_pods:
        return True
    was_rolled_out = _was_rolled_out(workload, revision)
    if was_rolled_out is False:
        return False
    # A rollout also completes if the pods crash just after they get ready. It does prove that they could start.
    if was_rolled_out and all(pod.status.phase == "Pending" for pod in revision.pods):
        return True
    age = time_since(cluster, find_start(list_history(cluster, workload), revision))
    return age is not None and age > _PROVEN_AGE


def _was_rolled_out(workload: PodController, revision: Revision) -> bool | None:
    """Whether all the workload's pods have once been ready with this revision. None if the status does not tell."""
    if progressing := find_condition(workload.status.conditions, "Progressing"):
        return progressing.reason == "NewReplicaSetAvailable"
    # With OnDelete the controller may never move `currentRevision` on.
    if workload.status.current_revision and workload.spec.update_strategy.type != "OnDelete":
        return revisions.read_hash(workload.status.current_revision) == revision.key
    return None


def _choose_among_retired(
    workload: PodController, history: list[Revision], stuck: Revision, candidates: list[Revision]
) -> tuple[Revision | None, bool]:
    """Of revisions that have no pods, the last that ran, and whether that is proven."""
    candidates = [candidate for candidate in candidates if candidate.template]
    if rolled_out := [
        candidate
        for candidate in candidates
        if workload.status.current_revision and _was_rolled_out(workload, candidate)
    ]:
        return rolled_out[0], True
    unavailable = find_condition(workload.status.conditions, "Available", "False")
    if unavailable and (outage := unavailable.last_transition_time):
        candidates = [candidate for candidate in candidates if _is_before(candidate.created, outage - _CLOCK_SLACK)]
        if _is_before(outage - _CLOCK_SLACK, find_start(history, stuck)):
            return next(iter(candidates), None), True
    lasting = (candidate for candidate in candidates if not _was_replaced_soon(history, candidate))
    return next(lasting, next(iter(candidates), None)), False


def _was_replaced_soon(history: list[Revision], revision: Revision) -> bool:
    position = history.index(revision)
    start, end = revision.created, history[position - 1].created if position else None
    return start is not None and end is not None and start <= end < start + _SHORT_TIME


def _is_before(first: datetime | None, second: datetime | None) -> bool:
    return first is not None and second is not None and first < second
