"""What would keep `kubectl drain` from finishing.

It refuses to start while a pod needs a flag. Then it asks for all evictions on a node at once, repeats those that a
budget refuses, and waits until the pods are gone. So a budget that allows an eviction now can still stop the drain
later: it allows the next only when a replacement is ready.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.node_health import find_silent_node_names
from unpend.diagnosis.stalled.terminating import diagnose_terminating_pod
from unpend.model.objects.pods import Pod
from unpend.model.objects.policies import PodDisruptionBudget
from unpend.simulation.admission import disruption_budgets
from unpend.text.english import format_count, format_list
from unpend.view import ClusterView

_BUDGET = "disruption-budget"
_NEVER_GONE = "stuck-terminating"


class DrainObstacle(NamedTuple):
    """What would stop `kubectl drain` at one pod."""

    code: str
    pod: str
    detail: str
    is_certain: bool = True
    # The flag without which the drain does not start. Empty for an obstacle at which it hangs or fails later.
    flag: str = ""
    # The full name of the one budget that holds the pod, if that is the obstacle.
    budget: str = ""


class MissingReplacements(NamedTuple):
    """The evicted pods in whose place no pod would become ready, and those for which that cannot be told."""

    lost: Collection[Pod]
    doubtful: Collection[Pod]


def find_drain_obstacles(
    view: ClusterView, drained_pods: Sequence[Pod], missing: MissingReplacements
) -> list[DrainObstacle]:
    silent_nodes = find_silent_node_names(view.cluster)
    obstacles: list[DrainObstacle] = []
    pods_by_budget: dict[PodDisruptionBudget, list[Pod]] = {}
    for pod in drained_pods:
        obstacles += _find_needed_flags(pod)
        obstacles += _find_endless_deletion(view, pod, silent_nodes)
        budgets = disruption_budgets.find_deciding_budgets(view.cluster, pod)
        if len(budgets) > 1:
            names = format_list(budget.name for budget in budgets)
            detail = f"the budgets {names} all cover it, and a pod under more than one cannot be evicted"
            obstacles.append(DrainObstacle(_BUDGET, pod.full_name, detail))
        elif budgets and disruption_budgets.needs_allowed_disruption(budgets[0], pod):
            pods_by_budget.setdefault(budgets[0], []).append(pod)
    lost, doubtful = (_group_ready_pods_by_budget(view.cluster, pods) for pods in missing)
    for budget, pods in pods_by_budget.items():
        if disruption_budgets.count_allowed_disruptions(budget):
            refusals = _find_later_refusals(budget, pods, lost[budget], doubtful[budget])
        else:
            refusals = (_explain_refusal(budget, pod) for pod in pods)
        obstacles += (refusal._replace(budget=budget.full_name) for refusal in refusals)
    return sorted(obstacles, key=lambda obstacle: not obstacle.is_certain)


def explain_unchecked_budgets(cluster: Cluster, drained_pods: Sequence[Pod]) -> str | None:
    """A clause on why a disruption budget may stop the drain unseen. None if no drained pod could have one."""
    causes = (cluster.why_unread(PodDisruptionBudget, pod.namespace) for pod in drained_pods)
    return next(filter(None, causes), None)


def _find_needed_flags(pod: Pod) -> Iterator[DrainObstacle]:
    if pod.is_finished:
        return
    if not pod.controller:
        detail = "it has no controller, so it needs --force, and is then gone for good"
        yield DrainObstacle("bare-pod", pod.full_name, detail, flag="--force")
    if any(volume.empty_dir for volume in pod.spec.volumes):
        detail = "its emptyDir data is lost, so it needs --delete-emptydir-data"
        yield DrainObstacle("local-data", pod.full_name, detail, flag="--delete-emptydir-data")


def _find_endless_deletion(view: ClusterView, pod: Pod, silent_nodes: Collection[str]) -> Iterator[DrainObstacle]:
    if pod.spec.node_name in silent_nodes:
        detail = "its node does not answer, so it stays Terminating, and the drain waits for it to go"
        yield DrainObstacle(_NEVER_GONE, pod.full_name, detail)
    elif pod.is_terminating and (finding := diagnose_terminating_pod(view, pod)):
        detail = "it is still Terminating after its grace period, and the drain waits for it to go"
        yield DrainObstacle(_NEVER_GONE, pod.full_name, detail, is_certain=finding.verdict == "terminating")


def _explain_refusal(budget: PodDisruptionBudget, pod: Pod) -> DrainObstacle:
    """For a budget that allows no disruption now."""
    status = budget.status
    if disruption_budgets.is_status_outdated(budget):
        detail = f"the budget {budget.name} has changed, and allows no disruption until its controller has seen that"
        return DrainObstacle(_BUDGET, pod.full_name, detail, is_certain=False)
    detail = f"the budget {budget.name} allows no disruption"
    if status.desired_healthy is None:
        if pod.is_ready:
            return DrainObstacle(_BUDGET, pod.full_name, detail)
        detail += ", and what was read does not tell whether it lets an unready pod go"
        return DrainObstacle(_BUDGET, pod.full_name, detail, is_certain=False)
    if status.desired_healthy:
        detail += f": it needs {format_count(status.desired_healthy, 'ready pod')}, and has {status.current_healthy}"
    if status.disrupted_pods:
        detail += ", while an earlier eviction is under way"
    elif not pod.is_ready:
        detail += ". With unhealthyPodEvictionPolicy: AlwaysAllow, it would let this unready pod go"
    return DrainObstacle(_BUDGET, pod.full_name, detail, is_certain=not status.disrupted_pods)


def _group_ready_pods_by_budget(cluster: Cluster, pods: Collection[Pod]) -> defaultdict[PodDisruptionBudget, set[Pod]]:
    groups: defaultdict[PodDisruptionBudget, set[Pod]] = defaultdict(set)
    for pod in pods:
        if pod.is_ready:
            for budget in disruption_budgets.find_deciding_budgets(cluster, pod):
                groups[budget].add(pod)
    return groups


def _find_later_refusals(
    budget: PodDisruptionBudget, pods: Sequence[Pod], lost: set[Pod], doubtful: set[Pod]
) -> Iterator[DrainObstacle]:
    """Each ready pod that is not replaced keeps one of the budget's disruptions for good."""
    allowed = budget.status.disruptions_allowed
    at_risk = lost | doubtful
    opening = f"the budget {budget.name} allows {format_count(allowed, 'disruption')}"
    if len(lost) > allowed:
        held = [pod for pod in pods if pod in lost] or pods
        detail = f"{opening}, and {len(lost)} of its pods would not come back"
    elif len(at_risk) > allowed:
        held = [pod for pod in pods if pod in at_risk] or pods
        detail = f"{opening}, and {len(at_risk)} of its pods may not come back"
    elif len(at_risk) == allowed and not _are_interchangeable([*pods, *at_risk]):
        held = [pod for pod in pods if pod not in at_risk]
        names = format_list(sorted(pod.name for pod in at_risk))
        detail = f"{opening}, which {names} may use up for good. Evict this pod first"
    else:
        return
    yield from (DrainObstacle(_BUDGET, pod.full_name, detail, is_certain=len(lost) > allowed) for pod in held)


def _are_interchangeable(pods: Sequence[Pod]) -> bool:
    """Among such pods, those that are evicted first get the room that is left, whichever they are."""
    owner = pods[0].controller
    if owner is None or owner.kind not in disruption_budgets.KINDS_THAT_REPLACE_AT_ONCE:
        return False
    return all(pod.controller == owner for pod in pods)
