"""Taints, cordons and tolerations."""

from conformance.builders.dice import Dice, Topic

CORDON = "node.kubernetes.io/unschedulable"
EFFECTS = ("NoSchedule", "NoExecute", "PreferNoSchedule")
VALUES = {"dedicated": ("batch", "gpu"), "example.com/spot": ("true", ""), "node.kubernetes.io/not-ready": ("",)}


def draw_node_spec(dice: Dice) -> dict:
    taints = []
    if dice.touches(Topic.TAINTS, 0.8, 0.25 if Topic.SPREAD in dice.focus else 0.08):
        pairs = dice.some([(key, effect) for key in VALUES for effect in EFFECTS], 3)
        taints = [{"key": key, "value": dice.choice(VALUES[key]), "effect": effect} for key, effect in pairs]
    if not dice.touches(Topic.TAINTS, 0.3):
        return {"taints": taints}
    if dice.chance(0.5):
        taints.append({"key": CORDON, "effect": "NoSchedule"})
    return {"taints": taints, "unschedulable": True}


def add_tolerations(dice: Dice, pod: dict) -> None:
    if dice.touches(Topic.TAINTS, 0.8, 0.25):
        pod["spec"]["tolerations"] = [_draw_toleration(dice) for _ in range(dice.randint(1, 3))]


def _draw_toleration(dice: Dice) -> dict:
    key = dice.choice([*VALUES, CORDON])
    value = dice.choice(VALUES.get(key, ("",)))
    forms = (
        {"operator": "Exists"},
        {"key": key, "operator": "Exists"},
        {"key": key, "operator": "Equal", "value": value},
        {"key": key, "value": value},
        {"key": key},
    )
    toleration = dice.choices(forms, (1, 4, 3, 2, 1))[0] | dice.maybe(0.55, {"effect": dice.choice(EFFECTS)})
    if toleration.get("effect") == "NoExecute" and dice.chance(0.5):
        toleration["tolerationSeconds"] = dice.choice((0, 60))
    return toleration
