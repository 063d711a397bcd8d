"""The search for `check` and `whatif`: takes the steps of many workloads in one order, until nothing moves.

Each workload has a state of its own. They share the cluster and their namespace's quotas, which are handed from state
to state. A `PlacementOrder` decides every choice, so a run can be repeated.
"""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from math import inf
from typing import Literal, NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, first_position, positions_in
from unpend.model.kinds import refers_to
from unpend.model.objects.pods import Pod
from unpend.model.requests import compute_requests
from unpend.scheduling.schedule_result import ScheduleResult
from unpend.scheduling.scheduler import Scheduler
from unpend.simulation import binding, steps
from unpend.simulation.admission import quotas
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.reconciliation import reconcile, start_replacements
from unpend.simulation.replica_group import ReplicaGroup
from unpend.simulation.state import RolloutState
from unpend.simulation.steps import DeleteOldPod, EvictNextPod, PlacePod, Preempt, Stuck, StuckReason

# Among more nodes than this, only some are compared.
_MAX_COMPARED_NODES = 64
# Returns the cluster with one more node, on which the pod fits, or None if no autoscaler would add one.
ScaleUpFunction = Callable[[Cluster, Pod], Cluster | None]


class PlacementOrder(NamedTuple):
    """How a run makes its choices. The default is the likeliest: as written, each replica on the least loaded node."""

    workload_order: Literal["written", "reversed", "small first", "shuffled"] = "written"
    # Whether the workloads take turns, a pod at a time.
    interleaved: bool = False
    node_choice: Literal["least loaded", "spread", "any"] = "least loaded"
    seed: int = 0
    # Whether evicted pods leave one by one, so that a spread still counts those that have yet to.
    staggered_evictions: bool = False
    # Whether a rollout that is stuck now may move again.
    resumes_rollouts: bool = False
    # Whether those that were there first win the race for a node or a quota: a Deployment's older revisions, and the
    # replacements of preempted pods.
    old_pods_first: bool = True
    # Whether all controllers act before the scheduler does. A quota then goes to whoever asks first, whatever their
    # priority, and a pod that is deleted to be replaced leaves its place to anyone.
    controllers_go_first: bool = False
    # Whether a pod that may land either beside its attached volume or away from it does the latter.
    away_from_volumes: bool = False


def sample(
    scheduler: Scheduler,
    cluster: Cluster,
    groups: Sequence[ReplicaGroup],
    order: PlacementOrder,
    scale_up: ScaleUpFunction | None = None,
) -> "SampledRun":
    """The scheduler's own cluster is the one before the change, and `cluster` has the change laid over it."""
    run = SampledRun(scheduler, cluster, groups, order)
    run.take_all_steps()
    while scale_up and run.add_node(scale_up):
        run.take_all_steps()
    return run


class SampledRun:
    """One order of events, and where it has got to."""

    def __init__(
        self, scheduler: Scheduler, cluster: Cluster, groups: Sequence[ReplicaGroup], order: PlacementOrder
    ) -> None:
        self.scheduler = scheduler
        self.cluster = cluster
        self.order = order
        # A group has a state, unless its start state was refused.
        self.states: dict[ReplicaGroup, RolloutState] = {}
        self.admission_errors: dict[ReplicaGroup, AdmissionError] = {}
        # The pods that each group's older revisions had yet to create at the start.
        self.added_old_pods: dict[ReplicaGroup, tuple[Pod, ...]] = {}
        # The groups with a pod of which it cannot be told whether it gets a node.
        self.unknown_groups: set[ReplicaGroup] = set()
        # The groups with a pod that could have landed either beside its attached volume or away from it.
        self.groups_with_volume_choice: set[ReplicaGroup] = set()
        # The pods that ran before and were preempted, each with the group that did it.
        self.preemption_victims: dict[Pod, ReplicaGroup] = {}

        self._chance = random.Random(order.seed)  # noqa: S311 - seeded, so that a report can be repeated
        # What the quotas do not show yet, for each namespace that has any.
        self._created: dict[str, tuple[Pod, ...]] = {}
        self._deleted: dict[str, tuple[Pod, ...]] = {}
        # Pods that compete only for resources and found none. Only a pod that leaves or a new node can change that.
        self._unschedulable: set[Pod] = set()
        for group in self._arrange(groups):
            self._start(group)
        self._queue = sorted(self.states, key=self._rank_in_queue)
        for group in self.states:
            if self._is_quota_race(group.namespace):
                self._store(group, self._catch_up(group))

    def find_admission_error(self, group: ReplicaGroup) -> AdmissionError | None:
        """Why the group's pods are not all created, if they are refused."""
        state = self.states.get(group)
        return self.admission_errors.get(group) or (state.admission_error if state and state.not_created else None)

    def count_placed(self, group: ReplicaGroup) -> int:
        """How many of the wanted pods have a node on which they can start."""
        state = self.states.get(group)
        if state is None:
            return max(group.wanted - group.new_pod_count, 0)
        if self._resumes_rollout(group) and not state.finished:
            unready = [pod for pod in state.old_unavailable if pod and pod.spec.node_name]
            return min(state.available_count + len(state.old_available) + len(unready), group.wanted)
        return max(group.wanted - state.unplaced_count, 0)

    def take_all_steps(self) -> None:
        """One pod's arrival or departure may let another in, so all groups are tried again until none moves."""
        has_moved = True
        while has_moved:
            has_moved = False
            for group in self._list_unfinished():
                while self._advance(group):
                    has_moved = True
                    if self.order.interleaved:
                        break

    def add_node(self, scale_up: ScaleUpFunction) -> bool:
        """Adds a node for the first pod that an autoscaler would help, and returns whether there was one."""
        for group in self._list_unfinished():
            if group.already_waiting:
                continue
            for pod in _skip_replicas(self.states[group].schedulable_pods):
                if larger := scale_up(self.cluster, pod):
                    self.cluster = larger
                    self._unschedulable.clear()
                    return True
        return False

    def _list_unfinished(self) -> list[ReplicaGroup]:
        return [group for group in self._queue if not self.states[group].finished]

    def _arrange(self, groups: Sequence[ReplicaGroup]) -> Sequence[ReplicaGroup]:
        if self.order.workload_order == "shuffled":
            return self._chance.sample(groups, len(groups))
        return groups[::-1] if self.order.workload_order == "reversed" else groups

    def _rank_in_queue(self, group: ReplicaGroup) -> tuple[float, int]:
        if group.already_waiting and not group.wanted:
            # It races for a quota, which takes no heed of priority.
            return self._chance.choice((-inf, inf)) if self.order.seed else inf, 0
        state = self.states[group]
        pod = next(iter(state.pending + state.not_created), None)
        if pod is None:
            return 0, 0
        size = compute_requests(pod).get("cpu", 0) if self.order.workload_order == "small first" else 0
        return -pod.spec.priority, size

    def _start(self, group: ReplicaGroup) -> None:
        try:
            state, plans = steps.prepare_volumes(self._build_start_state(group), self.scheduler.cluster)
        except AdmissionError as error:
            self.admission_errors[group] = error
            return
        zones = [self._chance.choice(plan.zones) if plan.zones else None for plan in plans]
        state = steps.with_volumes(state, zip(plans, zones, strict=True))
        if self.order.controllers_go_first:
            state = start_replacements(state)
        self.cluster = state.cluster
        self.states[group] = state
        self.added_old_pods[group] = state.old_not_created
        self._release_quota(group.namespace, state.deleted)

    def _release_quota(self, namespace: str, pods: tuple[Pod, ...]) -> None:
        if quotas.list_quotas(self.cluster, namespace):
            self._deleted[namespace] = self._deleted.get(namespace, ()) + pods

    def _build_start_state(self, group: ReplicaGroup) -> RolloutState:
        state = group.build_start_state(self.cluster)._replace(ordered=group.ordered)
        if group.build_rollout_state and self._resumes_rollout(group):
            return group.build_rollout_state(self.cluster)._replace(creates_old_pods_first=self.order.old_pods_first)
        has_spread = any(replacement.spec.topology_spread_constraints for _, replacement in group.evictions[:1])
        if self.order.staggered_evictions and has_spread and not group.ordered:
            before_evictions = self.cluster.with_pods([evicted for evicted, _ in group.evictions])
            state = RolloutState(before_evictions, replacements=group.evictions, is_drain=True)
        if group.kind == "StatefulSet" or not self.order.seed:
            return state
        return state._replace(replacements=tuple(self._chance.sample(state.replacements, len(state.replacements))))

    def _resumes_rollout(self, group: ReplicaGroup) -> bool:
        return group.always_resumes_rollout or (self.order.resumes_rollouts and bool(group.build_rollout_state))

    def _is_quota_race(self, namespace: str) -> bool:
        return self.order.controllers_go_first and bool(quotas.list_quotas(self.cluster, namespace))

    def _advance(self, group: ReplicaGroup) -> bool:
        """Takes the group's next step, if it has one. Returns whether the cluster has changed."""
        if self.states[group].finished:
            return False
        cluster = self.cluster
        state = self._catch_up(group)
        self._store(group, self._take_first_step(group, state) or state)
        return self.cluster is not cluster

    def _catch_up(self, group: ReplicaGroup) -> RolloutState:
        """Hands the group's state the shared cluster and quotas, and lets its controller react to them."""
        created = self._created.get(group.namespace, ())
        deleted = self._deleted.get(group.namespace, ())
        state = reconcile(self.states[group]._replace(cluster=self.cluster, created=created, deleted=deleted))
        if state.cluster is not self.cluster:
            self._unschedulable.clear()
        return state

    def _store(self, group: ReplicaGroup, state: RolloutState) -> None:
        """Takes the shared cluster and quotas back. The stored state lists only the group's own deleted pods."""
        newly_deleted = state.deleted[len(self._deleted.get(group.namespace, ())) :]
        if newly_deleted:
            self._unschedulable.clear()
        self.cluster = state.cluster
        if quotas.list_quotas(self.cluster, group.namespace):
            self._created[group.namespace] = state.created
            self._deleted[group.namespace] = state.deleted
        self.states[group] = state._replace(created=(), deleted=self.states[group].deleted + newly_deleted)

    def _take_first_step(self, group: ReplicaGroup, state: RolloutState) -> RolloutState | None:
        new_pods, old_pods = _skip_replicas(state.schedulable_pods), _skip_replicas(state.competing_pods)
        pods = chain(old_pods, new_pods) if self.order.old_pods_first else chain(new_pods, old_pods)
        for step in steps.next_steps(state, self.scheduler, (pod for pod in pods if pod not in self._unschedulable)):
            match step:
                case DeleteOldPod():
                    return step.take(state, self._chance.choice(step.pods))
                case PlacePod():
                    return self._place(group, state, step)
                case Preempt():
                    return self._preempt(group, state, step)
                case EvictNextPod():
                    return step.take(state)
                case Stuck():
                    if not step.is_certain and step.pod in state.pending:
                        self.unknown_groups.add(group)
                    elif step.reason is StuckReason.UNSCHEDULABLE and binding.competes_only_for_resources(step.pod):
                        self._unschedulable.add(step.pod)
        return None

    def _place(self, group: ReplicaGroup, state: RolloutState, step: PlacePod) -> RolloutState:
        if step.result is None:
            return step.take(state, first_position(step.nodes))
        nodes = step.nodes
        if step.nodes_away_from_volume not in (0, nodes):
            self.groups_with_volume_choice.add(group)
            nodes &= step.nodes_away_from_volume if self.order.away_from_volumes else ~step.nodes_away_from_volume

        pod = step.pod
        goes_alone = self.order.interleaved or group.ordered or pod not in state.pending
        if goes_alone or not binding.competes_only_for_resources(pod):
            return step.take(state, next(self._choose_nodes(step.result, nodes, state, 1)))
        shape = binding.get_scheduling_shape(pod)
        copies = [other for other in state.pending if other is pod or binding.get_scheduling_shape(other) == shape]
        chosen = self._choose_nodes(step.result, nodes, state, len(copies))
        return step.take_for_copies(state, list(zip(copies, chosen, strict=False)))

    def _choose_nodes(self, result: ScheduleResult, nodes: NodeSet, state: RolloutState, count: int) -> Iterator[int]:
        """Yields one of the nodes for each of `count` copies of the pod, for as long as they have the resources."""
        cluster = result.cluster
        requests = compute_requests(result.pod)
        free_resources = binding.compute_free_resources(result)
        chosen = Counter[int]()
        replicas = Counter(node for _, node in state.placements)

        def measure_load(node: int) -> float:
            """Is the lower, the greater the share of the node that one more copy would leave free."""
            load = 0.0
            for name in ("cpu", "memory"):
                if allocatable := cluster.allocatable.amount_on(name, node):
                    left = free_resources.amount_on(name, node) - requests.get(name, 0) * (chosen[node] + 1)
                    load -= left / allocatable
            return load

        loads = {node: measure_load(node) for node in _shortlist_nodes(cluster, nodes, count)}
        while loads:
            if self.order.node_choice == "any":
                node = self._chance.choice(list(loads))
            elif self.order.node_choice == "spread":
                node = min(loads, key=lambda node: (replicas[node], loads[node]))
            else:
                node = min(loads, key=lambda node: (loads[node], replicas[node]))
            yield node
            chosen[node] += 1
            replicas[node] += 1
            loads[node] = measure_load(node)
            if any(free_resources.amount_on(name, node) < need * (chosen[node] + 1) for name, need in requests.items()):
                del loads[node]

    def _preempt(self, group: ReplicaGroup, state: RolloutState, step: Preempt) -> RolloutState:
        candidate = self._chance.choice(step.list_candidates(_MAX_COMPARED_NODES))
        self._unschedulable.clear()
        for victim in steps.list_live_victims(candidate):
            if self._hand_victim_to_its_workload(group, victim) and victim.namespace == group.namespace:
                # The group holds its namespace's quotas for the length of this step.
                state = state._replace(deleted=(*state.deleted, victim))
        return step.take(state, candidate)

    def _hand_victim_to_its_workload(self, preemptor: ReplicaGroup, victim: Pod) -> bool:
        """Returns whether the victim's share of a quota is set free, and not kept for its replacement."""
        before = self.scheduler.cluster
        groups = [group for group in self.states if group.namespace == victim.namespace]
        if not any(self.states[group].has_placed(victim) for group in groups):
            self.preemption_victims[victim] = preemptor
        keeps_quota = (
            self.order.old_pods_first
            or not self._is_quota_race(victim.namespace)
            or _is_pod_of(before, victim, preemptor)
        )
        if not keeps_quota:
            self._release_quota(victim.namespace, (victim,))
        for group in groups:
            if group is not preemptor:
                is_own = _is_pod_of(before, victim, group)
                self.states[group] = steps.with_pod_lost(
                    self.states[group], victim, is_own=is_own, keeps_quota=keeps_quota
                )
        return not keeps_quota


def _skip_replicas(pods: Sequence[Pod]) -> Iterator[Pod]:
    """Skips each pod that is like the one before it, since it would share its fate."""
    last_shape = None
    for pod in pods:
        shape = binding.get_scheduling_shape(pod)
        if shape != last_shape:
            last_shape = shape
            yield pod


def _shortlist_nodes(cluster: Cluster, nodes: NodeSet, count: int) -> Iterator[int]:
    """Yields all the nodes or, if they are many, the `count` with the most free CPU."""
    if nodes.bit_count() <= max(_MAX_COMPARED_NODES, count):
        yield from positions_in(nodes)
        return
    for _ in range(count):
        node = cluster.assigned_pods.free_resources.node_with_most("cpu", nodes)
        yield node
        nodes &= ~(1 << node)


def _is_pod_of(cluster: Cluster, pod: Pod, group: ReplicaGroup) -> bool:
    owner = cluster.top_owner_of(pod)
    return owner is not None and group.subject is not None and refers_to(owner, group.subject)
