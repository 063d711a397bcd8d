"""A pod's choice of nodes: selectors, affinity terms and pins by name."""

from conformance.builders.dice import Dice, Topic
from conformance.objects import HOSTNAME, PREFERRED, REQUIRED, ZONE
from conformance.verdicts.generator.vocabulary import MISSING_NODE, ZONES, make_requirement

LABEL_VALUES = {ZONE: ZONES, "disk": ("ssd", "hdd", ""), "rack": ("r1", "r2", ""), "cores": ("4", "8", "16")}


def add_node_selection(dice: Dice, pod: dict, node_names: list[str], *, may_pin: bool) -> None:
    if dice.touches(Topic.NODE_AFFINITY, 0.25):
        options = LABEL_VALUES | {HOSTNAME: node_names}
        pod["spec"]["nodeSelector"] = {key: dice.choice(options[key]) for key in dice.some(list(options))}
    affinity = {}
    if may_pin and dice.touches(Topic.NODE_AFFINITY, 0.35, 0.05):
        affinity[REQUIRED] = {"nodeSelectorTerms": [_draw_pinning_term(dice, node_names) for _ in dice.few()]}
    elif dice.touches(Topic.NODE_AFFINITY, 0.8):
        affinity[REQUIRED] = draw_node_selector(dice)
    elif dice.touches(Topic.SPREAD, 0.55, 0):  # rules out a few nodes, for nodeAffinityPolicy to count or not
        key, values = dice.choice(((HOSTNAME, dice.some(node_names)), (ZONE, [dice.choice(ZONES)])))
        excluded = make_requirement(key, "NotIn", *values)
        affinity[REQUIRED] = {"nodeSelectorTerms": [{"matchExpressions": [excluded]}]}
    if dice.touches(Topic.NODE_AFFINITY, 0.15):
        affinity[PREFERRED] = [{"weight": 10, "preference": {"matchExpressions": [_draw_expression(dice)]}}]
    if affinity:
        pod["spec"].setdefault("affinity", {})["nodeAffinity"] = affinity


def draw_node_selector(dice: Dice) -> dict:
    return {"nodeSelectorTerms": [{} if dice.chance(0.08) else _draw_term(dice) for _ in dice.few()]}


def _draw_term(dice: Dice) -> dict:
    return {"matchExpressions": [_draw_expression(dice) for _ in dice.few()]}


def _draw_expression(dice: Dice) -> dict:
    key = dice.choice(list(LABEL_VALUES))
    operator = dice.weighted({"In": 4, "NotIn": 3, "Exists": 2, "DoesNotExist": 1, "Gt": 1, "Lt": 1})
    if operator in {"Gt", "Lt"}:
        return make_requirement("cores", operator, dice.choice(("4", "8", "8", "16", "many")))
    if operator in {"In", "NotIn"}:
        return make_requirement(key, operator, *dice.some(LABEL_VALUES[key]))
    return make_requirement(key, operator)


def _draw_pinning_term(dice: Dice, node_names: list[str]) -> dict:
    if dice.chance(0.1):  # one term without a name rules out no node by name
        return _draw_term(dice)
    names = [MISSING_NODE if dice.chance(0.15) else dice.choice(node_names) for _ in dice.few()]
    fields = [make_requirement("metadata.name", dice.weighted({"In": 5, "NotIn": 1}), name) for name in names]
    return {"matchFields": fields} | dice.maybe(0.2, _draw_term(dice))
