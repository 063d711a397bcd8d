"""Priorities, disruption budgets, and preemptions that are under way."""

from conformance.generator import vocabulary as v
from conformance.generator.dice import Dice, Topic
from conformance.generator.pod_selectors import pod_selector
from conformance.objects import is_waiting, make, mark_deleted, name_of


def add_priority(dice: Dice, pod: dict) -> None:
    if not is_waiting(pod):
        pod["spec"]["priority"] = dice.weighted({-5: 1, 0: 6, 100: 2, 1000: 1})
        return
    eager = dice.touches(Topic.PREEMPTION, 0.9, 0.6)
    pod["spec"]["priority"] = dice.choice((100, 1000, 1000, 2000) if eager else (-5, 0, 0))
    if dice.chance(0.07):
        pod["spec"]["preemptionPolicy"] = "Never"


def make_budgets(dice: Dice, residents: list[dict]) -> list[dict]:
    budgets = []
    for index in range(dice.randint(2, 4) if dice.touches(Topic.PREEMPTION, 1, 0.4) else 0):
        spec = {"maxUnavailable": 1} | dice.maybe(0.92, {"selector": pod_selector(dice, {})})
        status = {"disruptionsAllowed": dice.choice((0, 0, 1, 2))}
        if residents and dice.chance(0.3):
            status["disruptedPods"] = {name_of(pod): "2025-01-01T00:00:00Z" for pod in dice.some(residents, 6)}
        namespace = dice.choices(list(v.NAMESPACE_LABELS), (6, 1, 1))[0]
        budgets.append(make("PodDisruptionBudget", f"budget-{index}", namespace, spec=spec, status=status))
    return budgets


def nominate(dice: Dice, pod: dict, residents: list[dict], node_names: list[str]) -> None:
    node = pod["status"]["nominatedNodeName"] = dice.choice(node_names) if dice.chance(0.95) else v.MISSING_NODE
    running = [
        other for other in residents if (other["spec"]["nodeName"], other["status"]["phase"]) == (node, "Running")
    ]
    if running and dice.chance(0.7):
        victim = dice.choice(running)
        mark_deleted(victim)
        reason = dice.weighted({"PreemptionByScheduler": 5, "EvictionByEvictionAPI": 1})
        victim["status"]["conditions"] = [{"type": "DisruptionTarget", "status": "True", "reason": reason}]
