"""Finds the nodes that would take a pod if pods of lower priority were evicted, and which pods those would be."""

import math
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, positions_in, to_node_set
from unpend.model.meta import find_condition
from unpend.model.objects.pods import Pod
from unpend.model.objects.policies import PodDisruptionBudget
from unpend.scheduling.filter_runner import FilterResult, FilterRunner
from unpend.scheduling.filter_scenario import FilterScenario


class IneligibleReason(Enum):
    """Why the scheduler does not try preemption for a pod. Each value is in the scheduler's words."""

    POLICY_NEVER = "preemptionPolicy=Never"
    VICTIM_TERMINATING = "a terminating pod on the nominated node"


class PreemptionCandidate(NamedTuple):
    """A node that would take the pod, and the pods that the scheduler would evict from it."""

    node: int
    victims: list[Pod]


class Preemption:
    """What the DefaultPreemption plugin would find for one pod.

    Each of these sets of nodes is a part of the one before it:

    - `resolvable_nodes` report no failure that evicting pods cannot end.
    - `tried_nodes` also have pods of lower priority. There are none if the pod may not preempt.
    - `possible_nodes` are not blocked once all those pods are gone. `result_after_eviction` has what still fails.
    - `certain_nodes` are not left with an unchecked rule either.
    """

    def __init__(self, runner: FilterRunner, result: FilterResult, *, is_rejected: bool) -> None:
        """Starts from the result of filtering. `is_rejected` says that the pod is stopped whatever the node."""
        self._runner = runner
        cluster = runner.context.cluster
        self.resolvable_nodes = 0 if is_rejected else _find_resolvable_nodes(result, runner.candidate_nodes)
        self.ineligible_reason = _find_ineligible_reason(cluster, runner.pod, self.resolvable_nodes)

        evictable, free_resources = cluster.assigned_pods.find_lower_priority(runner.pod.spec.priority)
        self._all_evicted = FilterScenario(to_node_set(evictable), free_resources, leaving=evictable)
        self.tried_nodes = 0 if self.ineligible_reason else self.resolvable_nodes & self._all_evicted.nodes
        if self.tried_nodes:
            self.result_after_eviction = runner.run(self._all_evicted._replace(nodes=self.tried_nodes))
        else:
            self.result_after_eviction = FilterResult([])
        self.possible_nodes = self.tried_nodes & ~self.result_after_eviction.blocked_nodes
        self.certain_nodes = self.possible_nodes & ~self.result_after_eviction.unchecked_nodes

    def find_candidates(self) -> Iterator[PreemptionCandidate]:
        """Yields the certain nodes in order of name. Choosing victims takes work, so it is done on demand."""
        for node in positions_in(self.certain_nodes):
            yield PreemptionCandidate(node, self._find_victims(node))

    def _find_victims(self, node: int) -> list[Pod]:
        cluster = self._runner.context.cluster
        scenario = self._all_evicted.with_only_node(node)
        evictable = [pod for pod in cluster.assigned_pods.on_node(node) if pod in scenario.leaving[node]]
        evictable.sort(key=_rank_by_importance)
        # The scheduler first tries to spare the pods whose eviction would violate a budget.
        protected = find_pods_violating_budgets(cluster, evictable)
        evictable.sort(key=lambda pod: pod not in protected)
        return select_victims(self._runner, scenario, node, evictable)


def select_victims(runner: FilterRunner, scenario: FilterScenario, node: int, reprieve_order: list[Pod]) -> list[Pod]:
    """Puts the pods that left a node back in this order, and returns those beside which the pod would not fit."""
    for pod in reprieve_order:
        with_pod = scenario.with_reprieved_pod(node, pod)
        if not runner.run(with_pod).blocked_nodes:
            scenario = with_pod
    return sorted(scenario.leaving[node], key=lambda pod: pod.full_name)


def find_terminating_victims(cluster: Cluster, pod: Pod) -> list[Pod]:
    """The pods of lower priority that the scheduler has preempted on the pod's nominated node."""
    node = cluster.nodes.position.get(pod.status.nominated_node_name)
    if node is None:
        return []
    return [
        other_pod
        for other_pod in cluster.assigned_pods.on_node(node)
        if other_pod.is_terminating and other_pod.spec.priority < pod.spec.priority and _is_preempted(other_pod)
    ]


def find_pods_violating_budgets(cluster: Cluster, pods: list[Pod]) -> set[Pod]:
    """The pods that some PodDisruptionBudget would not allow to go, if they were evicted in this order."""
    violating: set[Pod] = set()
    for budget in cluster.all(PodDisruptionBudget):
        selector = budget.spec.selector
        if not selector or not selector.requirements:
            continue
        counted = [
            pod
            for pod in pods
            if budget.selects(pod) and pod.metadata.labels and pod.name not in budget.status.disrupted_pods
        ]
        allowed = max(budget.status.disruptions_allowed, 0)
        violating.update(counted[allowed:])
    return violating


def _find_resolvable_nodes(result: FilterResult, candidate_nodes: NodeSet) -> NodeSet:
    resolvable = candidate_nodes
    for failure in result.without_unchecked().list_reported_failures(candidate_nodes):
        if failure.blocker.RESOLVABLE:
            resolvable &= ~(failure.nodes & failure.unresolvable_nodes)
        else:
            resolvable &= ~failure.nodes
    return resolvable


def _find_ineligible_reason(cluster: Cluster, pod: Pod, resolvable_nodes: NodeSet) -> IneligibleReason | None:
    if pod.spec.preemption_policy == "Never":
        return IneligibleReason.POLICY_NEVER
    nominated_node = cluster.nodes.named(pod.status.nominated_node_name)
    if nominated_node & resolvable_nodes and find_terminating_victims(cluster, pod):
        return IneligibleReason.VICTIM_TERMINATING
    return None


def _is_preempted(pod: Pod) -> bool:
    disruption = find_condition(pod.status.conditions, "DisruptionTarget", "True")
    return disruption is not None and disruption.reason == "PreemptionByScheduler"


def _rank_by_importance(pod: Pod) -> tuple[int, float, str]:
    """Sorts the more important pod first: by priority, and then by how long it has run."""
    start_time = pod.status.start_time
    return -pod.spec.priority, start_time.timestamp() if start_time else math.inf, pod.full_name
