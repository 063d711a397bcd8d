"""The rules of the simulator: what may happen next in a state, and what follows from it.

`next_steps` lists what may happen. A step holds its open choices as data, such as the nodes on which a pod may land.
A search picks a step and a choice, and calls `take`, which returns the next state. Whatever leaves no choice, such as
a ReplicaSet creating its next pod, is no step: `reconciliation.py` does it at the end of each `take`.

An example: a Deployment has two replicas, with maxSurge 1 and maxUnavailable 0. Its old pods run on the nodes a and
b, and node c is empty. Each node holds one pod.

    old pods  pending  not created  available  next_steps gives      the search picks
    a, b      1        1            0          PlacePod on {c}       c
    a, b      0        1            1          DeleteOldPod {a, b}   b
    a         1        0            1          PlacePod on {b}       b
    a         0        0            2          DeleteOldPod {a}      a
    none      0        0            2          nothing: finished

Without node c, the first row gives `Stuck`, and the rollout hangs. If the pods share a ReadWriteOnce volume, a
`PlacePod` tells which of its nodes are away from it. A pod that lands there takes its resources, but is not available
until the volume's holder has gone.

To add a rule, find the moment at which it applies. What a pod takes when it lands belongs in `_land`, which every
search reaches. If that makes copies of a pod depend on each other, also say so in `competes_only_for_resources`.
"""

from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, union
from unpend.model.objects.pods import Pod, PodStatus
from unpend.model.objects.storage import PersistentVolumeClaim
from unpend.scheduling.preemption import Preemption, PreemptionCandidate, find_pods_violating_budgets
from unpend.scheduling.schedule_result import ScheduleOutcome, ScheduleResult
from unpend.scheduling.scheduler import Scheduler
from unpend.simulation import binding, kubelet, volumes
from unpend.simulation.reconciliation import has_quota_or_limit_range, reconcile, start_next_replacement
from unpend.simulation.state import RolloutState
from unpend.simulation.volumes import Attachment, VolumePlan, VolumeWait, Zone

_STARTING = PodStatus(phase="Pending")
# The scheduler adds this to each victim's priority, so that one more victim never makes the sum smaller.
_PRIORITY_OFFSET = 2**31


class PlacePod(NamedTuple):
    """A waiting pod lands on one of `nodes`."""

    pod: Pod
    nodes: NodeSet
    # None if the pod names its node, and so passes the scheduler by.
    result: ScheduleResult | None
    attachments: Sequence[Attachment]
    # Those of `nodes` on which the pod would wait for one of the attachments to end.
    nodes_away_from_volume: NodeSet

    def take(self, state: RolloutState, node: int) -> RolloutState:
        return reconcile(_land(state, self.pod, node, self.nodes))

    def take_for_copies(self, state: RolloutState, placements: Sequence[tuple[Pod, int]]) -> RolloutState:
        """A short cut for many pending copies of a pod that competes only for resources, each with its node."""
        if len(placements) == 1:
            [(pod, node)] = placements
            return reconcile(_land(state, pod, node, self.nodes))
        pending = list(state.pending)
        for pod, _ in placements:
            pending.remove(pod)
        running = [binding.bind_pod(pod, state.cluster, node) for pod, node in placements]
        placed = state._replace(
            cluster=state.cluster.with_pods(running),
            pending=tuple(pending),
            available_count=state.available_count + len(placements),
            placements=(*state.placements, *placements),
            possible_nodes=state.possible_nodes | self.nodes,
        )
        return reconcile(placed)


class Preempt(NamedTuple):
    """A pod that fits nowhere evicts pods of lower priority from one node, and lands there."""

    pod: Pod
    result: ScheduleResult
    preemption: Preemption

    def list_candidates(self, max_nodes: int) -> list[PreemptionCandidate]:
        """Finds the victims on so many nodes, and keeps the nodes that tie for first in the scheduler's ranking."""
        candidates = list(islice(self.preemption.find_candidates(), max_nodes))
        harms = [self._measure_harm(candidate.victims) for candidate in candidates]
        least = min(harms)
        return [candidate for candidate, harm in zip(candidates, harms, strict=True) if harm == least]

    def _measure_harm(self, victims: list[Pod]) -> tuple[int, ...]:
        priorities = [victim.spec.priority for victim in victims]
        violations = len(find_pods_violating_budgets(self.result.cluster, victims))
        total = sum(priority + _PRIORITY_OFFSET for priority in priorities)
        return violations, max(priorities, default=0), total, len(victims)

    def take(self, state: RolloutState, candidate: PreemptionCandidate) -> RolloutState:
        """What becomes of other workloads' victims is the search's affair: see `with_pod_lost`."""
        victims = list_live_victims(candidate)
        state = state._replace(
            cluster=state.cluster.with_pods(removed=candidate.victims), preempted=state.preempted + victims
        )
        for victim in victims:
            state = _with_old_pod_lost(state, victim, keeps_quota=True) or state
        return reconcile(_land(state, self.pod, candidate.node, 1 << candidate.node))


class DeleteOldPod(NamedTuple):
    """A Deployment has more available pods than it must keep, and deletes one of these."""

    pods: tuple[Pod, ...]

    def take(self, state: RolloutState, pod: Pod) -> RolloutState:
        return reconcile(state.with_pods_deleted([pod]))


class EvictNextPod(NamedTuple):
    """A drain goes on to its next pod, although the replacements so far are not available."""

    def take(self, state: RolloutState) -> RolloutState:
        return reconcile(start_next_replacement(state))


class StuckReason(Enum):
    """Why a pod gets no node. With the last three, it cannot be told whether it will."""

    UNSCHEDULABLE = auto()
    REFUSED_BY_KUBELET = auto()
    UNCHECKED_RULE = auto()
    GATED = auto()
    OTHER_SCHEDULER = auto()


class Stuck(NamedTuple):
    """Stands in the place of a step, for a pod that has none in this state."""

    pod: Pod
    reason: StuckReason
    # None if the scheduler does not look at the pod.
    result: ScheduleResult | None = None

    @property
    def is_certain(self) -> bool:
        return self.reason in (StuckReason.UNSCHEDULABLE, StuckReason.REFUSED_BY_KUBELET)


Step = PlacePod | Preempt | DeleteOldPod | EvictNextPod


def next_steps(state: RolloutState, scheduler: Scheduler, pods: Iterable[Pod]) -> Iterator[Step | Stuck]:
    """Yields what may happen next in a reconciled state.

    `pods` are those of `state.schedulable_pods` and `state.competing_pods` that the search wants tried. Scheduling is
    the costly part, so each pod is tried only when its step is asked for.
    """
    if state.can_delete_old_pod:
        yield DeleteOldPod(state.old_available)
    for pod in pods:
        yield find_pod_step(state.cluster, scheduler, pod)
    if state.is_drain and state.replacements:
        yield EvictNextPod()


def find_pod_step(cluster: Cluster, scheduler: Scheduler, pod: Pod) -> PlacePod | Preempt | Stuck:
    """What may happen to one waiting pod."""
    if pod.spec.node_name:
        return _admit_to_named_node(cluster, pod)
    if pod.spec.scheduling_gates:
        return Stuck(pod, StuckReason.GATED)
    result = scheduler.schedule(pod, cluster)
    if result is None:
        return Stuck(pod, StuckReason.OTHER_SCHEDULER)
    if result.outcome is ScheduleOutcome.FITS:
        return _build_placement(cluster, pod, result.feasible_nodes, result)
    if result.outcome is ScheduleOutcome.PREEMPTS and result.preemption:
        return Preempt(pod, result, result.preemption)
    is_unknown = result.outcome is ScheduleOutcome.UNKNOWN
    return Stuck(pod, StuckReason.UNCHECKED_RULE if is_unknown else StuckReason.UNSCHEDULABLE, result)


def _admit_to_named_node(cluster: Cluster, pod: Pod) -> PlacePod | Stuck:
    node = cluster.nodes.named(pod.spec.node_name)
    if not node or any(failure.nodes & node for failure in kubelet.find_kubelet_rejections(cluster, pod)):
        return Stuck(pod, StuckReason.REFUSED_BY_KUBELET)
    return _build_placement(cluster, pod, node, None)


def _build_placement(cluster: Cluster, pod: Pod, nodes: NodeSet, result: ScheduleResult | None) -> PlacePod:
    attachments = volumes.list_attachments(cluster, pod)
    away = union(nodes & ~cluster.nodes.named(attachment.node_name) for attachment in attachments)
    return PlacePod(pod, nodes, result, attachments, away)


def _land(state: RolloutState, pod: Pod, node: int, possible_nodes: NodeSet) -> RolloutState:
    """Puts a pod on a node, where it takes its resources and its volumes."""
    node_name = state.cluster.nodes[node].name
    if superseded := [old_pod for old_pod in state.superseded if old_pod.spec.node_name == node_name]:
        remaining = tuple(old_pod for old_pod in state.superseded if old_pod not in superseded)
        state = state.with_pods_deleted(superseded)._replace(superseded=remaining)
    attachment = volumes.find_attachment_elsewhere(state.cluster, pod, node_name)
    bound = binding.bind_pod(pod, state.cluster, node)
    if attachment:
        bound = replace(bound, status=_STARTING)
    cluster = volumes.with_claims_bound_to_node(state.cluster, pod, node).with_pods([bound])

    if pod in state.pending:
        return state._replace(
            cluster=cluster,
            pending=_without_first_copy(state.pending, pod),
            volume_waits=(*state.volume_waits, VolumeWait(bound, attachment)) if attachment else state.volume_waits,
            available_count=state.available_count if attachment else state.available_count + 1,
            placements=(*state.placements, (pod, node)),
            possible_nodes=state.possible_nodes | possible_nodes,
        )
    if pod in state.displaced:
        displaced = _without_first_copy(state.displaced, pod)
        return state._replace(cluster=cluster, displaced=displaced, placements=(*state.placements, (pod, node)))
    state = state._replace(
        cluster=cluster,
        competing_pods=_without_first_copy(state.competing_pods, pod),
        competing_placements=(*state.competing_placements, (pod, node)),
    )
    if pod not in state.old_unavailable:
        return state
    others = tuple(old_pod for old_pod in state.old_unavailable if old_pod is not pod)
    if attachment:
        return state._replace(old_unavailable=(*others, bound))
    return state._replace(old_unavailable=others, old_available=(*state.old_available, bound))


def list_live_victims(candidate: PreemptionCandidate) -> tuple[Pod, ...]:
    """A victim that is terminating anyway is no loss."""
    return tuple(victim for victim in candidate.victims if not victim.is_terminating)


def _with_old_pod_lost(state: RolloutState, victim: Pod, *, keeps_quota: bool) -> RolloutState | None:
    """Returns None unless the victim is one of those that the workload was going to replace."""
    if victim in state.old_available or victim in state.old_unavailable:
        replacement = binding.build_replacement_pod(victim)
        state = state._replace(
            old_available=_without_first_copy(state.old_available, victim),
            old_unavailable=(replacement, *(pod for pod in state.old_unavailable if pod is not victim)),
        )
        if keeps_quota:
            return state._replace(competing_pods=(*state.competing_pods, replacement))
        return state._replace(old_not_created=(*state.old_not_created, replacement))
    if victim in state.superseded:
        return state._replace(superseded=_without_first_copy(state.superseded, victim))
    successors = dict(state.replacements)
    if victim in successors:
        state = _with_pod_to_place(state, successors.pop(victim), keeps_quota=keeps_quota)
        return state._replace(replacements=tuple(successors.items()))
    return None


def with_pod_lost(state: RolloutState, victim: Pod, *, is_own: bool, keeps_quota: bool) -> RolloutState:
    """Has a workload make up for a pod that another has preempted, if the pod was its own.

    A state only counts the wanted pods that were available from the start, so `is_own` must tell of those.
    `keeps_quota` says that the replacement wins the race for the victim's share of any quota.
    """
    if without_old_pod := _with_old_pod_lost(state, victim, keeps_quota=keeps_quota):
        return without_old_pod
    placements = list(state.placements)
    node = state.cluster.nodes.position.get(victim.spec.node_name, -1)
    placed = [pod for pod, pod_node in placements if pod.metadata is victim.metadata and pod_node == node]
    if placed:
        placements.remove((placed[0], node))
    elif not is_own:
        return state
    volume_waits = tuple(wait for wait in state.volume_waits if wait.pod is not victim)
    was_available = len(volume_waits) == len(state.volume_waits)
    replacement = placed[0] if placed else binding.build_replacement_pod(victim)
    return _with_pod_to_place(state, replacement, keeps_quota=keeps_quota)._replace(
        placements=tuple(placements),
        volume_waits=volume_waits,
        available_count=state.available_count - 1 if was_available else state.available_count,
    )


def _with_pod_to_place(state: RolloutState, pod: Pod, *, keeps_quota: bool) -> RolloutState:
    if keeps_quota:
        return state._replace(pending=(pod, *state.pending))
    return state._replace(not_created=(pod, *state.not_created))


def prepare_volumes(state: RolloutState, before: Cluster) -> tuple[RolloutState, list[VolumePlan]]:
    """Creates a start state's ephemeral claims, and says how each new claim gets its volume.

    This comes before the first step. The search picks a zone for each plan, and calls `with_volumes`.
    """
    claims: list[PersistentVolumeClaim] = []

    def with_own_claims(pod: Pod) -> Pod:
        if not any(volume.ephemeral for volume in pod.spec.volumes):
            return pod
        name = f"{pod.name}-new-{len(claims)}"
        named = Pod(replace(pod.metadata, name=name, uid=name), spec=pod.spec)
        claims.extend(volumes.build_ephemeral_claims(state.cluster, named))
        return named

    not_created = tuple(map(with_own_claims, state.not_created))
    replacements = tuple((old_pod, with_own_claims(successor)) for old_pod, successor in state.replacements)
    prepared = state._replace(
        cluster=state.cluster.with_objects(claims), not_created=not_created, replacements=replacements
    )
    pods = dict.fromkeys(prepared.new_pods)
    if any(pod.claim_names and has_quota_or_limit_range(state.cluster, pod.namespace) for pod in pods):
        from unpend.simulation.new_claims import admit_new_claims

        prepared = admit_new_claims(prepared, before)
    return prepared, volumes.plan_volumes(prepared.cluster, pods, before)


def with_volumes(state: RolloutState, choices: Iterable[tuple[VolumePlan, Zone | None]]) -> RolloutState:
    """Carries out each plan, in the zone that comes with it."""
    objects = [api_object for plan, zone in choices for api_object in plan.build_objects(zone)]
    return state._replace(cluster=state.cluster.with_objects(objects))


def _without_first_copy(pods: tuple[Pod, ...], pod: Pod) -> tuple[Pod, ...]:
    """Replicas may be one object, so only the first copy goes."""
    if pod not in pods:
        return pods
    position = pods.index(pod)
    return pods[:position] + pods[position + 1 :]
