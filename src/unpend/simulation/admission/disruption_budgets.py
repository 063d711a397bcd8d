"""Which running pods may be made to leave their node, as the eviction API decides it."""

from collections import Counter
from collections.abc import Sequence

from unpend.cluster.cluster import Cluster
from unpend.model.objects.pods import Pod
from unpend.model.objects.policies import PodDisruptionBudget

# These make the new pod while the old one still holds its place, so the new one goes elsewhere.
KINDS_THAT_REPLACE_AT_ONCE = ("ReplicaSet", "ReplicationController")

_BudgetsByValues = dict[tuple[str | None, ...], list[PodDisruptionBudget]]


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
        if len(find_deciding_budgets(cluster, pod)) > 1:
            return f"{pod.full_name} has two disruption budgets, and so cannot be evicted"
    needed = Counter(
        budget
        for pod in pods
        for budget in find_deciding_budgets(cluster, pod)
        if needs_allowed_disruption(budget, pod)
    )
    for budget, count in needed.items():
        if count > count_allowed_disruptions(budget):
            return f"the disruption budget {budget.full_name} does not allow it"
    return None


def find_deciding_budgets(cluster: Cluster, pod: Pod) -> list[PodDisruptionBudget]:
    """The budgets that have a say in the pod's eviction. None has if the pod is Pending, finished or terminating."""
    if pod.status.phase == "Pending" or not pod.is_active:
        return []
    labels = pod.metadata.labels
    candidates = (
        budget
        for keys, budgets_by_values in cluster.cached(_index_budgets).get(pod.namespace, {}).items()
        for budget in budgets_by_values.get(tuple(map(labels.get, keys)), ())
    )
    return [budget for budget in candidates if budget.selects(pod)]


def needs_allowed_disruption(budget: PodDisruptionBudget, pod: Pod) -> bool:
    """Whether the pod may go only if the budget has a disruption left.

    By default an unready pod is exempt while the budget has the ready pods that it needs, but not if it needs none.
    """
    if pod.is_ready:
        return True
    if budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow":
        return False
    return not 0 < (budget.status.desired_healthy or 0) <= budget.status.current_healthy


def count_allowed_disruptions(budget: PodDisruptionBudget) -> int:
    return 0 if is_status_outdated(budget) else max(budget.status.disruptions_allowed, 0)


def is_status_outdated(budget: PodDisruptionBudget) -> bool:
    """Whether the budget has changed since its controller last counted. An older snapshot does not tell."""
    return 0 < budget.status.observed_generation < budget.metadata.generation


def _index_budgets(cluster: Cluster) -> dict[str, dict[tuple[str, ...], _BudgetsByValues]]:
    """By namespace, by the keys of their `matchLabels`, and by the values. A namespace may have thousands."""
    index: dict[str, dict[tuple[str, ...], _BudgetsByValues]] = {}
    for budget in cluster.all(PodDisruptionBudget):
        labels = budget.spec.selector.match_labels if budget.spec.selector else {}
        budgets_by_values = index.setdefault(budget.namespace, {}).setdefault(tuple(labels), {})
        budgets_by_values.setdefault(tuple(labels.values()), []).append(budget)
    return index
