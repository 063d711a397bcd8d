"""The search for `fix`: tries every order of one workload's steps, so that a good result does not depend on luck.

It goes depth first, along the likeliest order first, and stops at the first order that ends badly. It skips states
that it has seen. If too many are left, it tries a few random orders instead, and the result says so.

An order ends badly if a pod is stuck for good, and also if a step would do what no fix may: see `_HarmError`.
"""

import random
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import first_position, positions_in, to_node_set
from unpend.model.objects.pods import Pod
from unpend.scheduling.preemption import PreemptionCandidate
from unpend.scheduling.schedule_result import ScheduleResult
from unpend.scheduling.scheduler import Scheduler
from unpend.simulation import binding, steps
from unpend.simulation.admission import disruption_budgets
from unpend.simulation.admission.errors import AdmissionError
from unpend.simulation.reconciliation import reconcile
from unpend.simulation.state import RolloutState
from unpend.simulation.steps import DeleteOldPod, PlacePod, Preempt, Stuck, StuckReason
from unpend.simulation.volumes import Attachment

# A step with its choice made. The next state is worked out only if the search gets to it.
_Branch = Callable[[], RolloutState]

# With more feasible nodes than this, only those that differ most are tried. It also bounds the kinds of pod.
_MAX_CHOICES = 8
_MAX_PREEMPTION_NODES = 20
_SAMPLED_ORDERS = 6
_KINDS_THAT_COME_BACK = (*disruption_budgets.KINDS_THAT_REPLACE_AT_ONCE, "StatefulSet")


class SimulationResult(NamedTuple):
    """Where a simulation ended: in the first order that ends badly, or else in the likeliest one."""

    state: RolloutState
    # If it ended badly: the first pod that got no node.
    failed_schedule: ScheduleResult | None = None
    # A clause for the user on whatever else stood in the way. Code may only ask whether there is one.
    failure_reason: str = ""
    # Whether every order was tried, and not just a sample.
    exhaustive: bool = True

    @property
    def succeeded(self) -> bool:
        return self.state.finished and not self.failure_reason


class _HarmError(Exception):
    """A step that Kubernetes may take, and that rules a fix out. The text is a clause for the user."""


def explore(start: RolloutState, scheduler: Scheduler, max_states: int) -> SimulationResult:
    """Explores a start state whose volumes are made. `list_volume_outcomes` gives those."""
    return _Exploration(reconcile(start), scheduler).run(max_states)


def list_volume_outcomes(start: RolloutState, before: Cluster) -> Iterator[RolloutState]:
    """Yields the start state with its new volumes, once for each zone in which they may be made.

    Raises AdmissionError if one pod's volumes might end up in different zones.
    """
    state, plans = steps.prepare_volumes(start, before)
    zones_by_claim = {plan.claim.name: plan.zones for plan in plans if plan.zones}
    if len(zones_by_claim) > 1:
        match_nodes = state.cluster.nodes.match_requirements
        for pod in state.new_pods:
            zonal_claims = zones_by_claim.keys() & pod.claim_names
            # Two classes may name one zone by different keys, so zones are told apart by their nodes.
            zone_nodes = {match_nodes(zone) for name in zonal_claims for zone in zones_by_claim[name]}
            if len(zonal_claims) > 1 and len(zone_nodes) > 1:
                raise AdmissionError("its new volumes might be made in different zones")
    for turn in range(max(map(len, zones_by_claim.values()), default=1)):
        zones = [plan.zones[turn % len(plan.zones)] if plan.zones else None for plan in plans]
        yield steps.with_volumes(state, zip(plans, zones, strict=True))


class _Exploration:
    def __init__(self, start: RolloutState, scheduler: Scheduler) -> None:
        self._start = start
        self._scheduler = scheduler
        self._tried_every_node = True
        self._vacated_nodes = to_node_set(start.cluster.nodes.position[pod.spec.node_name] for pod in start.evicted)
        self._needs_one_order = self._ends_alike_in_any_order(start)

    def _ends_alike_in_any_order(self, state: RolloutState) -> bool:
        """Holds for replicas that compete only with each other and for resources, unless old pods must go first."""
        pods = state.pending + state.not_created
        if not pods or state.competing_pods or state.old_not_created or state.displaced or state.replacements:
            return False
        if pods[0].spec.node_name or not binding.competes_only_for_resources(pods[0]):
            return False
        shape = binding.get_scheduling_shape(pods[0])
        if any(binding.get_scheduling_shape(pod) != shape for pod in pods[1:]):
            return False
        if not state.old_available:
            return True
        result = self._scheduler.schedule(pods[0], state.cluster)
        if result is None:
            return False
        return len(list(islice(binding.assign_nodes_to_replicas(result), len(pods)))) == len(pods)

    def run(self, max_states: int) -> SimulationResult:
        likeliest_end: RolloutState | None = None
        possible_nodes = 0
        seen: set[Hashable] = set()
        stack: list[_Branch] = [lambda: self._start]
        while stack and (likeliest_end is None or len(seen) < max_states):
            state = stack.pop()()
            fingerprint = _compute_fingerprint(state)
            if fingerprint in seen:
                continue
            seen.add(fingerprint)
            possible_nodes |= state.possible_nodes
            if state.finished:
                likeliest_end = likeliest_end or state
                continue
            branches = self._list_branches(state)
            if isinstance(branches, SimulationResult):
                return branches
            stack += reversed(branches)
        if stack:
            for seed in range(_SAMPLED_ORDERS):
                if failure := self._try_one_order(seed):
                    return failure
        end = (likeliest_end or self._start)._replace(possible_nodes=possible_nodes)
        return SimulationResult(end, exhaustive=self._tried_every_node and not stack)

    def _try_one_order(self, seed: int) -> SimulationResult | None:
        """Returns the result if it is bad. Seed 0 stands for the least likely order."""
        chance = random.Random(seed)  # noqa: S311 - seeded, so that a report can be repeated
        state = self._start
        while not state.finished:
            branches = self._list_branches(state)
            if isinstance(branches, SimulationResult):
                return branches
            take_branch = chance.choice(branches) if seed else branches[-1]
            state = take_branch()
        return None

    def _list_branches(self, state: RolloutState) -> list[_Branch] | SimulationResult:
        """Returns what may happen next, the likeliest first, or else the bad result."""
        placements: list[_Branch] = []
        deletions: list[_Branch] = []
        failed_schedule: ScheduleResult | None = None
        try:
            for step in steps.next_steps(state, self._scheduler, _list_distinct_pods(state.schedulable_pods)):
                match step:
                    case DeleteOldPod():
                        deletions += self._branch_on_deletion(state, step)
                    case PlacePod():
                        placements += self._branch_on_placement(state, step)
                    case Preempt():
                        failed_schedule = failed_schedule or step.result
                        placements += _branch_on_preemption(state, step)
                    case Stuck():
                        _check_is_ours_to_schedule(step)
                        # The scheduler's view of a pod that the kubelet refuses still shows what a fix could change.
                        failed_schedule = (
                            failed_schedule or step.result or self._scheduler.schedule(step.pod, state.cluster)
                        )
        except _HarmError as error:
            return SimulationResult(state, failed_schedule, str(error))
        if placements or deletions:
            return [*placements, *deletions, *self._branch_on_competing_pods(state)]
        if state.volume_waits:
            return SimulationResult(state, failed_schedule, _describe_volume_wait(state.volume_waits[0].attachment))
        return SimulationResult(state, failed_schedule)

    def _branch_on_deletion(self, state: RolloutState, step: DeleteOldPod) -> list[_Branch]:
        # It makes no difference which of one revision's pods on a node goes.
        pods = list({(pod.spec.node_name, pod.controller): pod for pod in step.pods}.values())
        if self._needs_one_order:
            pods = pods[:1]
        return [partial(step.take, state, pod) for pod in pods]

    def _branch_on_placement(self, state: RolloutState, step: PlacePod) -> list[_Branch]:
        _check_can_reach_volumes(state, step)
        if self._needs_one_order and step.result and step.pod in state.pending:
            placements = zip(state.pending, binding.assign_nodes_to_replicas(step.result), strict=False)
            return [partial(step.take_for_copies, state, list(placements))]
        # Where the last pod lands has no bearing on any other.
        is_last = len(state.pending + state.not_created + state.displaced) == 1 and not state.replacements
        nodes = list(islice(self._choose_nodes(step), 1 if is_last else None))
        if step.nodes_away_from_volume:
            nodes.append(first_position(step.nodes_away_from_volume))
        return [partial(step.take, state, node) for node in nodes]

    def _branch_on_competing_pods(self, state: RolloutState) -> Iterator[_Branch]:
        """A competing pod may take what is free. What it would preempt is not the fix's doing."""
        for pod in _list_distinct_pods(state.competing_pods):
            step = steps.find_pod_step(state.cluster, self._scheduler, pod)
            if isinstance(step, PlacePod):
                yield from (partial(step.take, state, node) for node in self._choose_nodes(step))

    def _choose_nodes(self, step: PlacePod) -> Iterator[int]:
        """Yields the likeliest node first. Of too many others, it picks both ends, and a few from each topology."""
        if step.result is None:
            yield from positions_in(step.nodes)
            return
        ranked = binding.rank_feasible_nodes(step.result)
        yield next(ranked)
        if step.nodes.bit_count() <= _MAX_CHOICES:
            yield from ranked
            return
        self._tried_every_node = False
        chosen = step.nodes & self._vacated_nodes
        chosen |= to_node_set((first_position(step.nodes), step.nodes.bit_length() - 1))
        spec = step.pod.spec
        terms = spec.affinity.pod_affinity.required + spec.affinity.pod_anti_affinity.required
        for key in {rule.topology_key for rule in spec.topology_spread_constraints + terms}:
            domains = (nodes & step.nodes for nodes in step.result.cluster.nodes.by_label(key).domains.values())
            chosen |= to_node_set(islice(map(first_position, filter(None, domains)), _MAX_CHOICES // 2))
        yield from positions_in(chosen)


def _branch_on_preemption(state: RolloutState, step: Preempt) -> list[_Branch]:
    if step.pod not in state.pending:
        raise _HarmError(f"{step.pod.full_name} would in turn evict other pods")
    if step.preemption.certain_nodes.bit_count() > _MAX_PREEMPTION_NODES:
        raise _HarmError("it would evict pods, and on too many nodes to tell which")
    candidates = step.list_candidates(_MAX_PREEMPTION_NODES)
    return [partial(step.take, _with_victims_displaced(state, candidate), candidate) for candidate in candidates]


def _with_victims_displaced(state: RolloutState, candidate: PreemptionCandidate) -> RolloutState:
    """A fix may evict only other workloads' pods that come back, and must then show that they get a node."""
    victims = steps.list_live_victims(candidate)
    all_victims = state.preempted + victims
    if obstacle := disruption_budgets.explain_blocked_eviction(state.cluster, all_victims, _KINDS_THAT_COME_BACK):
        raise _HarmError(f"it would evict other pods, and {obstacle}")
    own_pods = {*state.old_available, *(old_pod for old_pod, _ in state.replacements), *state.evicted}
    if own_pods.intersection(victims):
        raise _HarmError("it would evict its own workload's running pods")
    return state._replace(displaced=state.displaced + tuple(map(binding.build_replacement_pod, victims)))


def _check_is_ours_to_schedule(stuck: Stuck) -> None:
    if stuck.reason is StuckReason.OTHER_SCHEDULER:
        raise _HarmError(f"{stuck.pod.full_name} belongs to another scheduler")
    if stuck.reason is StuckReason.GATED:
        raise _HarmError(f"{stuck.pod.full_name} has a scheduling gate")


def _check_can_reach_volumes(state: RolloutState, step: PlacePod) -> None:
    """A pod may land away from its volume only if the holder is about to go."""
    for attachment in step.attachments:
        is_leaving = state.can_delete_old_pod and attachment.holder in state.old_available
        if not is_leaving and step.nodes & ~state.cluster.nodes.named(attachment.node_name):
            raise _HarmError(_describe_volume_wait(attachment))


def _describe_volume_wait(attachment: Attachment) -> str:
    return (
        f"the new pod could wait elsewhere for claim {attachment.claim_name}, "
        f"which another pod keeps attached to {attachment.node_name}"
    )


def _list_distinct_pods(pods: tuple[Pod, ...]) -> list[Pod]:
    """Keeps the first of each set of replicas."""
    likenesses: dict[Pod, object] = {}
    for pod in dict.fromkeys(pods):
        if len(likenesses) == _MAX_CHOICES:
            break
        likeness = binding.get_scheduling_shape(pod), pod.metadata.labels
        if likeness not in likenesses.values():
            likenesses[pod] = likeness
    return list(likenesses)


def _compute_fingerprint(state: RolloutState) -> Hashable:
    """Is equal for states that differ only in the order in which they came about."""
    placements = state.placements + state.competing_placements
    pod_counts = Counter((pod.controller, tuple(pod.claim_names), node) for pod, node in placements)
    return (
        frozenset(pod_counts.items()),
        frozenset(state.deleted + state.preempted),
        tuple(wait.pod.spec.node_name for wait in state.volume_waits),
        state.competing_pods,
        len(state.created),
    )
