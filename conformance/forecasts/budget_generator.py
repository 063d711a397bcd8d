"""Draws a namespace with pods in every state, and disruption budgets of every form."""

from typing import NamedTuple

from conformance.builders.dice import Dice
from conformance.builders.workloads import make_container, make_workload
from conformance.objects import make

APPS = ("web", "db")
_STATES = {"ready": 12, "unready": 5, "pending": 1, "succeeded": 1, "failed": 1, "terminating": 1}
_PHASES = {"pending": "Pending", "succeeded": "Succeeded", "failed": "Failed"}


class DrawnPod(NamedTuple):
    manifest: dict
    # The name of its ReplicaSet, or None for a bare pod.
    owner: str | None
    is_terminating: bool


class BudgetCase(NamedTuple):
    """All pods are on one node, which has the name of the namespace."""

    name: str
    replica_sets: list[dict]
    pods: list[DrawnPod]
    budgets: list[dict]
    # The budgets whose spec is edited after their controller has stopped.
    outdated: list[dict]


def generate(seed: str, number: int) -> BudgetCase:
    dice = Dice(f"{seed}/budgets/{number}")
    name = f"case-{number}"
    replica_sets, pods = [], []
    for app in dice.some(APPS):
        spec = {"containers": [make_container(app)]}
        pod_count = dice.randint(1, 4)
        is_bare = dice.chance(0.15)
        if not is_bare:
            replica_sets.append(make_workload("ReplicaSet", app, name, spec, replicas=pod_count + dice.chance(0.2)))
        for index in range(pod_count):
            state = dice.weighted(_STATES)
            pod = make("Pod", f"{app}-{index}", name, spec=spec | {"nodeName": name}, status=_make_status(state))
            pod["metadata"]["labels"] = {"app": app}
            pods.append(DrawnPod(pod, None if is_bare else app, state == "terminating"))
    budget_count = dice.weighted({1: 7, 2: 3})
    budgets = [
        make("PodDisruptionBudget", f"budget-{index}", name, spec=_draw_spec(dice)) for index in range(budget_count)
    ]
    return BudgetCase(name, replica_sets, pods, budgets, [budget for budget in budgets if dice.chance(0.12)])


def _make_status(state: str) -> dict:
    is_ready = state in ("ready", "terminating")
    return {"phase": _PHASES.get(state, "Running"), "conditions": [{"type": "Ready", "status": str(is_ready)}]}


def _draw_spec(dice: Dice) -> dict:
    selectors = [
        *({"selector": {"matchLabels": {"app": app}}} for app in APPS * 2),
        {"selector": {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": [APPS[1]]}]}},
        {"selector": {}},
        {},
    ]
    amount = dice.choice([0, 1, 1, 1, 2, 3, "0%", "25%", "50%", "100%"])
    limit = dice.maybe(0.95, {dice.choice(["minAvailable", "maxUnavailable"]): amount})
    policy = dice.maybe(0.4, {"unhealthyPodEvictionPolicy": dice.choice(["AlwaysAllow", "IfHealthyBudget"])})
    return dice.choice(selectors) | limit | policy
