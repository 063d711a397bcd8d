"""Affinity and anti-affinity between pods."""

from conformance.builders.dice import Dice, Topic
from conformance.verdicts.generator import vocabulary as v
from conformance.verdicts.generator.node_affinity import PREFERRED, REQUIRED
from conformance.verdicts.generator.pod_selectors import REVISION, pod_selector

NAMESPACE_SELECTORS = (
    {},
    {"matchLabels": {"team": "sales"}},
    {"matchLabels": {"team": "nobody"}},
    {"matchLabels": {"kubernetes.io/metadata.name": "data"}},
    {"matchExpressions": [v.requirement("tier", "Exists")]},
    {"matchExpressions": [v.requirement("tier", "DoesNotExist")]},
    {"matchExpressions": [v.requirement("team", "NotIn", "sales")]},
)


def add_pod_affinity(dice: Dice, pod: dict, *, attracted: float, repelled: float) -> None:
    for direction, often in (("podAffinity", attracted), ("podAntiAffinity", repelled)):
        if dice.touches(Topic.POD_AFFINITY, often, often / 10):
            terms = [_term(dice, pod["metadata"]["labels"]) for _ in dice.few()]
            preferred = {PREFERRED: [{"weight": 10, "podAffinityTerm": term} for term in terms]}
            pod["spec"].setdefault("affinity", {})[direction] = preferred if dice.chance(0.08) else {REQUIRED: terms}


def _term(dice: Dice, own_labels: dict) -> dict:
    term = {"topologyKey": dice.weighted({v.HOSTNAME: 5, v.ZONE: 4, "rack": 2})}
    if dice.chance(0.94):
        term["labelSelector"] = pod_selector(dice, own_labels)
        term |= dice.maybe(0.25, {dice.choice(("matchLabelKeys", "mismatchLabelKeys")): [REVISION]})
    return (
        term
        | dice.maybe(0.2, {"namespaces": dice.some(list(v.NAMESPACE_LABELS))})
        | dice.maybe(0.3, {"namespaceSelector": dice.choice(NAMESPACE_SELECTORS)})
    )
