"""The workloads and Services that have no ready pod for a while, because all of theirs are evicted together."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.cluster.services import list_selected_pods, list_unfinished_pods
from unpend.forecasts.replacement_groups import group_by_workload
from unpend.model.objects.pods import Pod
from unpend.model.objects.policies import PodDisruptionBudget
from unpend.model.objects.services import Service
from unpend.simulation.admission import disruption_budgets
from unpend.text.english import format_count

# Nobody calls a Job, and a pod without a controller is reported as lost.
_KINDS_THAT_DO_NOT_SERVE = ("Job", "CronJob", "Pod")


class Outage(NamedTuple):
    """A workload or a Service that loses all its ready pods."""

    kind: str
    namespace: str
    name: str
    is_certain: bool
    detail: str


class OutageFinder:
    """Budgets hold back only the pods in `drained`. The pods in `lost` get no replacement."""

    def __init__(self, cluster: Cluster, evicted: Sequence[Pod], drained: Sequence[Pod], lost: Collection[Pod]) -> None:
        self._cluster = cluster
        self._evicted = set(filter(_is_serving, evicted))
        self._lost = lost
        self._budgets = {
            pod: disruption_budgets.find_deciding_budgets(cluster, pod) for pod in filter(_is_serving, drained)
        }
        self._eviction_counts = self._count_by_budget(self._budgets)

    def find_outages(self, namespace: str | None) -> list[Outage]:
        """The workloads come first, and then the Services."""
        namespaces = {pod.namespace for pod in self._evicted if namespace in (None, pod.namespace)}
        pods = (pod for name in namespaces for pod in list_unfinished_pods(self._cluster, name) if _is_serving(pod))
        outages: list[Outage] = []
        for (_, kind, name), members in group_by_workload(self._cluster, pods).items():
            if kind not in _KINDS_THAT_DO_NOT_SERVE:
                outages += self._judge(kind, name, members)
        for service in sorted(self._cluster.all(Service), key=lambda service: service.full_name):
            if service.namespace in namespaces:
                endpoints = list(filter(_is_serving, list_selected_pods(self._cluster, service)))
                outages += self._judge("Service", service.name, endpoints)
        return outages

    def _judge(self, kind: str, name: str, pods: Sequence[Pod]) -> Iterator[Outage]:
        if not pods or not self._evicted.issuperset(pods) or self._is_held_back(pods):
            return
        is_certain, detail = self._explain(pods)
        is_drained = any(pod in self._budgets for pod in pods)
        if is_drained and self._cluster.why_unread(PodDisruptionBudget, pods[0].namespace):
            is_certain, detail = False, f"{detail}, unless a budget that was not read holds that back"
        yield Outage(kind, pods[0].namespace, name, is_certain, detail)

    def _is_held_back(self, pods: Sequence[Pod]) -> bool:
        if any(len(self._budgets.get(pod, ())) > 1 for pod in pods):
            return True
        counts = self._count_by_budget(pods).items()
        return any(count > disruption_budgets.count_allowed_disruptions(budget) for budget, count in counts)

    def _explain(self, pods: Sequence[Pod]) -> tuple[bool, str]:
        """Returns whether the outage is certain, and a clause on its cause."""
        subject = f"its {len(pods)} ready pods go" if len(pods) > 1 else "its only ready pod goes"
        if all(pod in self._lost for pod in pods):
            return True, f"{subject}, and it stays down"
        if len(pods) == 1:
            return True, f"{subject}, so it is down until a new one is ready"
        drained_nodes = {pod.spec.node_name for pod in pods if pod in self._budgets}
        if len(drained_nodes) > 1:
            nodes = format_count(len(drained_nodes), "node")
            return False, f"{subject} from {nodes}, and the drain waits for no new pod between nodes"
        for budget in self._count_by_budget(pods):
            if self._eviction_counts[budget] > budget.status.disruptions_allowed:
                return False, f"{subject}, and the budget {budget.name} may let them go together"
        return True, f"{subject} at once, so it is down until a new one is ready"

    def _count_by_budget(self, pods: Collection[Pod]) -> Counter[PodDisruptionBudget]:
        return Counter(budget for pod in pods for budget in self._budgets.get(pod, ()))


def _is_serving(pod: Pod) -> bool:
    return pod.is_ready and not pod.is_terminating
