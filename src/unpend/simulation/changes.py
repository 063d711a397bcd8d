"""Tries a fix: lays its changes over the cluster, and explores what the controllers and the scheduler then do."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cache, partial

import msgspec
from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, union
from unpend.model.documents import from_document, to_document, with_patch
from unpend.model.fixes import Change
from unpend.model.kinds import REQUIRED_KINDS
from unpend.model.meta import ApiObject
from unpend.model.objects.nodes import Node
from unpend.model.objects.pods import Pod
from unpend.model.objects.storage import PersistentVolumeClaim, StorageClass
from unpend.model.objects.workloads import CronJob, DaemonSet, Job, PodController, PodControllerStatus
from unpend.model.patches import PatchError, compute_patch
from unpend.scheduling.schedule_result import ScheduleResult
from unpend.scheduling.scheduler import Scheduler
from unpend.simulation import binding, volumes
from unpend.simulation.admission import disruption_budgets, quotas
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.admission.pods import with_doubtful_selector
from unpend.simulation.controllers import daemon_sets, pod_templates
from unpend.simulation.controllers.fix_target import FixTarget, check_displaced_pods
from unpend.simulation.controllers.revisions import SIMULATED_HASH
from unpend.simulation.controllers.start_states import admit_revision, build_start_state
from unpend.simulation.controllers.workload_update import WorkloadUpdate
from unpend.simulation.explore import SimulationResult, explore, list_volume_outcomes
from unpend.simulation.new_nodes import with_joined_nodes
from unpend.simulation.state import RolloutState

POD_DELETION_COST_ANNOTATION = "controller.kubernetes.io/pod-deletion-cost"
_ANY_TIME = datetime.min.replace(tzinfo=UTC)
# An object's kind, namespace and name.
_Key = tuple[str, str, str]


def simulate_changes(
    scheduler: Scheduler, target: FixTarget, changes: Sequence[Change], max_states: int
) -> SimulationResult:
    """Returns the first bad result of any workload that the changes touch, or else the target's good one."""
    results = []
    try:
        for start in _ChangedCluster(target, changes).list_start_states(scheduler):
            for state in list_volume_outcomes(_without_gates(_with_doubtful_selector(start)), target.cluster):
                results.append(explore(state, scheduler, max_states))
                if not results[-1].succeeded:
                    return results[-1]
                check_displaced_pods(state.cluster, results[-1].state.preempted)
    except AdmissionError as error:
        # It comes with the error itself, since a further change may cure it.
        return SimulationResult(RolloutState(target.cluster, admission_error=error), failure_reason=str(error))
    except (PatchError, msgspec.ValidationError) as error:
        return SimulationResult(RolloutState(target.cluster), failure_reason=str(error))
    return results[0]


class _ChangedCluster:
    """The cluster just after the changes, before any controller has reacted."""

    def __init__(self, target: FixTarget, changes: Sequence[Change]) -> None:
        self._target = target
        self._before = target.cluster
        self._stored: dict[_Key, ApiObject] = {}
        self._recreated: set[_Key] = set()
        self._deleted: list[ApiObject] = []
        self._evicted: list[Pod] = []
        for change in changes:
            self._record(change)
        if obstacle := disruption_budgets.explain_blocked_eviction(self._before, self._evicted):
            raise AdmissionError(obstacle)

        objects = [stored for stored in self._stored.values() if not isinstance(stored, (Pod, PodController))]
        nodes = [stored for stored in objects if isinstance(stored, Node)]
        new_nodes = [node for node in nodes if node.name not in self._before.nodes.position]
        cluster = with_joined_nodes(self._before, new_nodes) if new_nodes else self._before
        self._cluster = cluster.with_objects(
            [stored for stored in objects if stored not in new_nodes],
            [deleted for deleted in self._deleted if not isinstance(deleted, Pod)],
        )
        if any(isinstance(stored, StorageClass) and stored.is_default for stored in objects):
            self._cluster = volumes.with_default_class_assigned(self._cluster)
        if quotas.list_quotas(self._cluster, target.subject.namespace):
            self._cluster = self._with_objects_counted()
        self._changed_nodes = union(self._cluster.nodes.named(node.name) for node in nodes)
        self._scaled_away = list(self._find_scaled_away_pods())
        deleted_jobs = [deleted for deleted in self._deleted if isinstance(deleted, Job)]
        self._pods_of_deleted_jobs = [pod for job in deleted_jobs for pod in target.pods_owned_by(job)]

    def _record(self, change: Change) -> None:
        reference = change.object
        if reference.kind not in REQUIRED_KINDS or change.action == "restart":
            return
        if change.action == "assume" and reference.kind != "Node":
            return
        kind = REQUIRED_KINDS[reference.kind].type
        namespace = reference.namespace or ""
        key = reference.kind, namespace, reference.name
        if change.manifest:
            self._stored[key] = from_document(change.manifest, kind)
            return
        subject = self._target.subject
        original = subject if _key_of(subject) == key else self._before.get(kind, reference.name, namespace)
        current = self._stored.get(key, original)
        if current is None:
            raise AdmissionError(f"{reference} is not known")
        if change.action == "evict" and isinstance(current, Pod):
            self._evicted.append(current)
        elif change.action == "delete":
            self._deleted.append(current)
        else:
            patched = with_patch(current, change.patch or ())
            if change.action == "recreate":
                self._recreated.add(key)
                if isinstance(patched, PersistentVolumeClaim):
                    patched = volumes.build_claim(self._before, patched.name, patched.namespace, patched.spec)
            self._stored[key] = patched

    def _with_objects_counted(self) -> Cluster:
        """Even a Job that is only recreated is refused by a quota that is over its limit. Claims are counted later."""
        from unpend.simulation.admission.object_quotas import admit_objects, measure_object, release_objects

        recreated = [stored for key, stored in self._stored.items() if key in self._recreated]
        originals = [self._before.get(type(stored), stored.name, stored.namespace) for stored in recreated]
        released = [gone for gone in (*self._deleted, *originals) if gone and not isinstance(gone, Pod)]
        jobs = [measure_object(stored) for stored in recreated if isinstance(stored, Job)]
        return admit_objects(release_objects(self._cluster, released), self._target.subject.namespace, jobs)

    def _find_scaled_away_pods(self) -> Iterator[Pod]:
        """A Deployment that is scaled down deletes the pods that the fix has marked as the cheapest."""
        for stored in self._stored.values():
            if not isinstance(stored, Pod) or POD_DELETION_COST_ANNOTATION not in stored.metadata.annotations:
                continue
            original = self._before.get(Pod, stored.name, stored.namespace)
            if original and stored.spec.node_name:
                yield original

    def list_start_states(self, scheduler: Scheduler) -> Iterator[RolloutState]:
        """Yields the target's states first. A shared Helm value may also change other workloads' templates."""
        terminating = [
            replace(pod, metadata=replace(pod.metadata, deletion_timestamp=_ANY_TIME)) for pod in self._evicted
        ]
        cluster = self._cluster
        if self._evicted or self._scaled_away:
            cluster = cluster.with_pods(terminating, self._evicted + self._scaled_away)
        check_displaced_pods(cluster, self._evicted)
        displaced = tuple(map(binding.build_replacement_pod, self._evicted))
        for count, pod in enumerate(displaced):
            quotas.check_quotas(cluster, pod, displaced[:count])

        states = self._list_states_of(self._target, cluster)
        first = next(states).with_pods_deleted(self._pods_of_deleted_jobs)
        yield self._with_competing_pods(scheduler, first._replace(evicted=tuple(terminating), displaced=displaced))
        yield from states
        for stored in self._stored.values():
            original = self._before.get(type(stored), stored.name, stored.namespace)
            is_other_workload = original is not self._target.subject
            if is_other_workload and isinstance(original, PodController) and _has_new_template(original, stored):
                yield from self._list_states_of(FixTarget(self._before, original), cluster)

    def _list_states_of(self, target: FixTarget, cluster: Cluster) -> Iterator[RolloutState]:
        """Yields one state, or several that are independent of each other."""
        key = _key_of(target.subject)
        updated = self._stored.get(key, target.subject)
        cluster = cluster.without_nominations_of(target.unscheduled_pods)
        if target.cron_job and target.subject in self._deleted:
            cron_job = cluster.get(CronJob, target.cron_job.name, target.cron_job.namespace)
            yield _build_next_run(cluster, target, cron_job or target.cron_job)
        elif isinstance(updated, Pod):
            is_recreated = key in self._recreated
            if is_recreated and updated.spec.node_name and updated.status.container_statuses:
                # A pod that ran does not show whether its author chose the node, so it must start either way.
                unpinned = replace(updated, spec=replace(updated.spec, node_name=""))
                yield _build_bare_pod_state(cluster, target, unpinned, is_recreated=True)
            yield _build_bare_pod_state(cluster, target, updated, is_recreated=is_recreated)
        elif isinstance(updated, PodController):
            deleted_pods = [deleted for deleted in self._deleted if isinstance(deleted, Pod)]
            if isinstance(updated, Job) and key in self._recreated:
                deleted_pods = target.pods
                updated = replace(updated, status=PodControllerStatus())
            update = WorkloadUpdate.from_objects(target, updated, deleted_pods)
            if isinstance(updated, DaemonSet):
                yield from _list_daemon_set_states(update, admit_revision(update, cluster))
            else:
                state = build_start_state(update, cluster)
                target.check_new_pods(state, updated)
                yield state

    def _with_competing_pods(self, scheduler: Scheduler, state: RolloutState) -> RolloutState:
        """Any waiting pod may be first to a node that the changes open, or on which they free resources."""
        replaced = [old_pod for old_pod, _ in state.replacements]
        leaving = (*self._evicted, *self._scaled_away, *state.old_available, *state.deleted, *replaced)
        freed_nodes = union(self._before.nodes.named(pod.spec.node_name) for pod in leaving)
        if not freed_nodes and not self._changed_nodes:
            return state._replace(competing_pods=())

        def may_compete(pod: Pod) -> bool:
            result = scheduler.schedule(pod)
            if result and freed_nodes & scheduler.cluster.cached(_find_resolvable_nodes, result):
                return True
            result = scheduler.schedule(pod, state.cluster) if self._changed_nodes else None
            if result is None:
                return False
            return bool(result.feasible_nodes or self._changed_nodes & _find_resolvable_nodes(state.cluster, result))

        own_pods = {*self._target.unscheduled_pods, *self._pods_of_deleted_jobs}
        others = [pod for pod in scheduler.unschedulable_pods if pod not in own_pods]
        return state._replace(competing_pods=(*state.competing_pods, *filter(may_compete, others)))


def _build_bare_pod_state(cluster: Cluster, target: FixTarget, updated: Pod, *, is_recreated: bool) -> RolloutState:
    """An operator's other waiting pods, if the target has any, get the same change as its subject."""
    others = target.unscheduled_pods[1:]
    patch = list(compute_patch(target.document, to_document(updated))) if others else []
    pods = (updated, *(with_patch(pod, patch) if patch else pod for pod in others))
    if is_recreated:
        state = RolloutState(cluster, not_created=tuple(target.build_recreated_pod(cluster, pod) for pod in pods))
    else:
        state = RolloutState(cluster, pending=pods)
    target.check_new_pods(state, updated)
    return state.with_pods_deleted([pod for pod in target.pods if pod.is_active]) if is_recreated else state


def _build_next_run(cluster: Cluster, target: FixTarget, cron_job: CronJob) -> RolloutState:
    """A fix that deletes a CronJob's Job is judged by the first pod of the next one."""
    from unpend.simulation.controllers.cron_jobs import read_next_template

    template = read_next_template(cron_job)
    target.check_pod_security(cluster, template)
    pod = pod_templates.build_pod_from_template(cluster, template, cron_job.namespace, SIMULATED_HASH)
    return RolloutState(cluster, not_created=(pod,))


def _list_daemon_set_states(update: WorkloadUpdate, cluster: Cluster) -> Iterator[RolloutState]:
    """Each pod is pinned to its own node, so the running ones are explored apart, and not in every order."""
    # It is no fix to take a node's pod away.
    state = daemon_sets.build_start_state(update, cluster, keeps_nodes=True)
    update.target.check_new_pods(state, update.updated)
    # The first state has what each node has to spare at the tightest moment, when it holds both of its pods.
    yield state._replace(replacements=(), superseded=(), has_separate_replacements=bool(state.replacements))
    for replacement in state.replacements:
        yield RolloutState(cluster, replacements=(replacement,), uses_surge=state.uses_surge)


def _with_doubtful_selector(state: RolloutState) -> RolloutState:
    """A fix must also work if the namespace's node selector turns out to be in force."""
    # Replicas may be one and the same object, by which the exploration knows them to be alike.
    admit = cache(partial(with_doubtful_selector, state.cluster))
    return state._replace(
        not_created=tuple(map(admit, state.not_created)),
        replacements=tuple((old_pod, admit(successor)) for old_pod, successor in state.replacements),
    )


def _without_gates(state: RolloutState) -> RolloutState:
    """A fix is about finding a node, so it counts on whoever sets a scheduling gate to lift it."""
    if not any(pod.spec.scheduling_gates for pod in state.new_pods):
        return state

    def lift_gates(pod: Pod) -> Pod:
        return replace(pod, spec=replace(pod.spec, scheduling_gates=())) if pod.spec.scheduling_gates else pod

    return state._replace(
        pending=tuple(map(lift_gates, state.pending)),
        not_created=tuple(map(lift_gates, state.not_created)),
        replacements=tuple((old_pod, lift_gates(successor)) for old_pod, successor in state.replacements),
    )


def _find_resolvable_nodes(cluster: Cluster, result: ScheduleResult) -> NodeSet:
    """The nodes on which only other pods are in the pod's way."""
    failures = result.filter_result.failures
    return cluster.nodes.all & ~union(failure.nodes for failure in failures if not failure.blocker.RESOLVABLE)


def _has_new_template(before: ApiObject, after: ApiObject) -> bool:
    return bool(to_document(before)["spec"].get("template") != to_document(after)["spec"].get("template"))


def _key_of(api_object: ApiObject) -> _Key:
    return api_object.kind, api_object.namespace, api_object.name
