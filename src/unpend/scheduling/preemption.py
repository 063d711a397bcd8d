"""Which nodes would take the pod if pods of lower priority were evicted, and which pods those would be."""

import math
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from unpend.model.cluster import Cluster
from unpend.model.meta import find_condition
from unpend.model.node_sets import NodeSet, members, set_of, union
from unpend.model.pods import Pod
from unpend.model.policies import PodDisruptionBudget
from unpend.scheduling.filtering import Filtering, Result
from unpend.scheduling.scenarios import Scenario


class Ineligible(Enum):
    POLICY = "preemptionPolicy=Never"
    VICTIM_TERMINATING = "a terminating pod on the nominated node"


class Candidate(NamedTuple):
    node: int
    victims: list[Pod]


class Preemption:
    def __init__(self, filtering: Filtering, result: Result, *, rejected: bool) -> None:
        self._filtering = filtering
        self._cluster = cluster = filtering.context.cluster
        pod = filtering.pod
        reported = list(result.certain().reported(filtering.candidates))
        hopeless = union(f.nodes & f.final if f.blocker.CURABLE else f.nodes for f in reported)
        self.curable = 0 if rejected else filtering.candidates & ~hopeless
        self.ineligible = _ineligible(cluster, pod, self.curable)
        lower, room = cluster.residents.lower_than(pod.spec.priority)
        self._cleared = Scenario(set_of(lower), room, lower)
        # The nodes that have something to evict, and what still fails there once all of it is gone.
        self.tried = 0 if self.ineligible else self.curable & self._cleared.nodes
        self.remaining = filtering.run(self._cleared._replace(nodes=self.tried)) if self.tried else Result([])
        self.possible = self.tried & ~self.remaining.blocked
        self.certain = self.possible & ~self.remaining.doubted

    def candidates(self) -> Iterator[Candidate]:
        """In order of node name. Each takes work, so they are made on demand."""
        for node in members(self.certain):
            yield Candidate(node, self._victims(node))

    def _victims(self, node: int) -> list[Pod]:
        scenario = self._cleared.only(node)
        lower = sorted((pod for pod in self._cluster.residents.on(node) if pod in scenario.leaving[node]), key=_rank)
        protected = over_budget(self._cluster, lower)
        return fewest_leaving(self._filtering, scenario, node, sorted(lower, key=lambda pod: pod not in protected))


def fewest_leaving(filtering: Filtering, scenario: Scenario, node: int, dearest_first: list[Pod]) -> list[Pod]:
    """Puts the pods that left a node back one by one, and returns those with which the pod would not fit."""
    for pod in dearest_first:
        spared = scenario.returning(node, pod)
        if not filtering.run(spared).blocked:
            scenario = spared
    return sorted(scenario.leaving[node], key=lambda pod: pod.full_name)


def _ineligible(cluster: Cluster, pod: Pod, curable: NodeSet) -> Ineligible | None:
    if pod.spec.preemption_policy == "Never":
        return Ineligible.POLICY
    if cluster.nodes.named(pod.status.nominated_node_name) & curable and victims_still_leaving(cluster, pod):
        return Ineligible.VICTIM_TERMINATING
    return None


def victims_still_leaving(cluster: Cluster, pod: Pod) -> list[Pod]:
    """The pods of lower priority that the scheduler has preempted on the pod's nominated node."""
    return [
        other
        for other in cluster.residents.on(cluster.nodes.position.get(pod.status.nominated_node_name, -1))
        if other.terminating
        and other.spec.priority < pod.spec.priority
        and (target := find_condition(other.status.conditions, "DisruptionTarget", "True"))
        and target.reason == "PreemptionByScheduler"
    ]


def _rank(pod: Pod) -> tuple[int, float, str]:
    """The more important first: by priority, then by how long it has run."""
    started = pod.status.start_time
    return -pod.spec.priority, started.timestamp() if started else math.inf, pod.full_name


def over_budget(cluster: Cluster, pods: list[Pod]) -> set[Pod]:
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
