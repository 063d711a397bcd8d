"""Which nodes would take the pod if pods of lower priority were evicted, and which pods those would be."""

import math
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, positions_in, to_node_set, union
from unpend.model.meta import find_condition
from unpend.model.objects.pods import Pod
from unpend.model.objects.policies import PodDisruptionBudget
from unpend.scheduling.filter_runner import FilterResult, FilterRunner
from unpend.scheduling.filter_scenario import FilterScenario


class IneligibleReason(Enum):
    POLICY_NEVER = "preemptionPolicy=Never"
    VICTIM_TERMINATING = "a terminating pod on the nominated node"


class PreemptionCandidate(NamedTuple):
    node: int
    victims: list[Pod]


class Preemption:
    def __init__(self, filtering: FilterRunner, result: FilterResult, *, rejected: bool) -> None:
        self._filtering = filtering
        self._cluster = cluster = filtering.context.cluster
        pod = filtering.pod
        reported = list(result.without_unchecked().list_reported_failures(filtering.candidate_nodes))
        hopeless = union(f.nodes & f.unresolvable_nodes if f.blocker.RESOLVABLE else f.nodes for f in reported)
        self.resolvable_nodes = 0 if rejected else filtering.candidate_nodes & ~hopeless
        self.ineligible_reason = _ineligible(cluster, pod, self.resolvable_nodes)
        lower, room = cluster.assigned_pods.find_lower_priority(pod.spec.priority)
        self._cleared = FilterScenario(to_node_set(lower), room, lower)
        # The nodes that have something to evict, and what still fails there once all of it is gone.
        self.tried_nodes = 0 if self.ineligible_reason else self.resolvable_nodes & self._cleared.nodes
        self.result_after_eviction = (
            filtering.run(self._cleared._replace(nodes=self.tried_nodes)) if self.tried_nodes else FilterResult([])
        )
        self.possible_nodes = self.tried_nodes & ~self.result_after_eviction.blocked_nodes
        self.certain_nodes = self.possible_nodes & ~self.result_after_eviction.unchecked_nodes

    def find_candidates(self) -> Iterator[PreemptionCandidate]:
        """In order of node name. Each takes work, so they are made on demand."""
        for node in positions_in(self.certain_nodes):
            yield PreemptionCandidate(node, self._victims(node))

    def _victims(self, node: int) -> list[Pod]:
        scenario = self._cleared.with_only_node(node)
        lower = sorted(
            (pod for pod in self._cluster.assigned_pods.on_node(node) if pod in scenario.leaving[node]), key=_rank
        )
        protected = find_pods_violating_budgets(self._cluster, lower)
        return select_victims(self._filtering, scenario, node, sorted(lower, key=lambda pod: pod not in protected))


def select_victims(filtering: FilterRunner, scenario: FilterScenario, node: int, dearest_first: list[Pod]) -> list[Pod]:
    """Puts the pods that left a node back one by one, and returns those with which the pod would not fit."""
    for pod in dearest_first:
        spared = scenario.with_reprieved_pod(node, pod)
        if not filtering.run(spared).blocked_nodes:
            scenario = spared
    return sorted(scenario.leaving[node], key=lambda pod: pod.full_name)


def _ineligible(cluster: Cluster, pod: Pod, curable: NodeSet) -> IneligibleReason | None:
    if pod.spec.preemption_policy == "Never":
        return IneligibleReason.POLICY_NEVER
    if cluster.nodes.named(pod.status.nominated_node_name) & curable and find_terminating_victims(cluster, pod):
        return IneligibleReason.VICTIM_TERMINATING
    return None


def find_terminating_victims(cluster: Cluster, pod: Pod) -> list[Pod]:
    """The pods of lower priority that the scheduler has preempted on the pod's nominated node."""
    return [
        other
        for other in cluster.assigned_pods.on_node(cluster.nodes.position.get(pod.status.nominated_node_name, -1))
        if other.is_terminating
        and other.spec.priority < pod.spec.priority
        and (target := find_condition(other.status.conditions, "DisruptionTarget", "True"))
        and target.reason == "PreemptionByScheduler"
    ]


def _rank(pod: Pod) -> tuple[int, float, str]:
    """The more important first: by priority, then by how long it has run."""
    started = pod.status.start_time
    return -pod.spec.priority, started.timestamp() if started else math.inf, pod.full_name


def find_pods_violating_budgets(cluster: Cluster, pods: list[Pod]) -> set[Pod]:
    """The pods that some budget would not cover, if they were evicted in this order."""
    over: set[Pod] = set()
    for budget in cluster.all(PodDisruptionBudget):
        selector = budget.spec.selector
        if selector and selector.requirements:
            covered = [
                pod
                for pod in pods
                if budget.selects(pod) and pod.metadata.labels and pod.name not in budget.status.disrupted_pods
            ]
            over.update(covered[max(budget.status.disruptions_allowed, 0) :])
    return over
