"""Priorities, disruption budgets, and preemptions that are under way."""

from conformance.builders.dice import Dice, Topic
from conformance.objects import is_waiting, make, mark_deleted, name_of
from conformance.verdicts.generator.pod_selectors import draw_pod_labels, draw_pod_selector
from conformance.verdicts.generator.vocabulary import MISSING_NODE, NAMESPACE_LABELS


def add_priority(dice: Dice, pod: dict) -> None:
    if not is_waiting(pod):
        pod["spec"]["priority"] = dice.weighted({-5: 1, 0: 6, 100: 2, 1000: 1})
        return
    is_urgent = dice.touches(Topic.PREEMPTION, 0.9, 0.6)
    pod["spec"]["priority"] = dice.choice((100, 1000, 1000, 2000) if is_urgent else (-5, 0, 0))
    if dice.chance(0.07):
        pod["spec"]["preemptionPolicy"] = "Never"


def draw_budgets(dice: Dice, assigned_pods: list[dict]) -> list[dict]:
    if not dice.touches(Topic.PREEMPTION, 1, 0.6):
        return []
    budgets = []
    for index in range(dice.randint(2, 4)):
        spec = {"maxUnavailable": 1} | dice.maybe(0.92, {"selector": draw_pod_selector(dice, draw_pod_labels(dice))})
        status = {"disruptionsAllowed": dice.choice((0, 0, 1, 1, 2))}
        if dice.chance(0.4):
            status["disruptedPods"] = {
                name_of(pod): "2025-01-01T00:00:00Z" for pod in assigned_pods if dice.chance(0.5)
            }
        namespace = dice.choices(list(NAMESPACE_LABELS), (8, 1, 1))[0]
        budgets.append(make("PodDisruptionBudget", f"budget-{index}", namespace, spec=spec, status=status))
    return budgets


def nominate(dice: Dice, pod: dict, assigned_pods: list[dict], nodes: list[dict]) -> None:
    """Nominates a node for the pod, and often marks a pod on that node as its terminating victim."""
    node = dice.choice(nodes)
    pod["status"]["nominatedNodeName"] = name_of(node) if dice.chance(0.95) else MISSING_NODE
    if dice.chance(0.5):  # it wants all of the node's cpu, so it still waits for its victims
        requests = {"cpu": node["status"]["allocatable"]["cpu"]}
        pod["spec"]["containers"][0]["resources"] = {"requests": requests}
        pod["spec"].pop("resources", None)
    neighbours = [assigned for assigned in assigned_pods if assigned["spec"]["nodeName"] == name_of(node)]
    running = [neighbour for neighbour in neighbours if neighbour["status"]["phase"] == "Running"]
    if running and dice.chance(0.8):
        victim = dice.choice(running)
        mark_deleted(victim)
        reason = dice.weighted({"PreemptionByScheduler": 5, "EvictionByEvictionAPI": 1})
        victim["status"]["conditions"] = [{"type": "DisruptionTarget", "status": "True", "reason": reason}]
