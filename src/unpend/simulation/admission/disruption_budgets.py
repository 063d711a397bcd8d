"""Which running pods may be made to leave their node."""

from collections.abc import Sequence

from unpend.cluster.cluster import Cluster
from unpend.model.objects.pods import Pod
from unpend.model.objects.policies import PodDisruptionBudget

# These make the new pod while the old one still holds its place, so the new one goes elsewhere.
KINDS_THAT_REPLACE_AT_ONCE = ("ReplicaSet", "ReplicationController")


def explain_blocked_eviction(
    cluster: Cluster, pods: Sequence[Pod], controllers: Sequence[str] = KINDS_THAT_REPLACE_AT_ONCE
) -> str | None:
    """Gives a clause on why these pods may not all go, or None if they may. Each needs a controller of those kinds."""
    for pod in pods:
        owner = pod.controller
        if owner is None or owner.kind not in controllers:
            return f"{pod.full_name} would not be started again elsewhere"
        if cause := cluster.why_unread(PodDisruptionBudget, pod.namespace):
            return f"the disruption budgets are not known, because {cause}"
        if len(find_disruption_budgets(cluster, pod)) > 1:
            return f"{pod.full_name} has two disruption budgets, and so cannot be evicted"
    budgets = dict.fromkeys(budget for pod in pods for budget in find_disruption_budgets(cluster, pod))
    for budget in budgets:
        if sum(map(budget.selects, pods)) > budget.status.disruptions_allowed:
            return f"the disruption budget {budget.full_name} does not allow it"
    return None


def find_disruption_budgets(cluster: Cluster, pod: Pod) -> list[PodDisruptionBudget]:
    return [budget for budget in cluster.cached(_list_budgets, pod.namespace) if budget.selects(pod)]


def _list_budgets(cluster: Cluster, namespace: str) -> list[PodDisruptionBudget]:
    return [budget for budget in cluster.all(PodDisruptionBudget) if budget.namespace == namespace]
