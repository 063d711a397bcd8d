"""Affinity and anti-affinity between pods."""

from conformance.builders.dice import Dice, Topic
from conformance.objects import HOSTNAME, PREFERRED, REQUIRED, ZONE
from conformance.verdicts.generator.pod_selectors import REVISION, draw_pod_selector
from conformance.verdicts.generator.vocabulary import NAMESPACE_LABELS, make_requirement

NAMESPACE_SELECTORS = (
    {},
    {"matchLabels": {"team": "sales"}},
    {"matchLabels": {"team": "nobody"}},
    {"matchLabels": {"kubernetes.io/metadata.name": "data"}},
    {"matchExpressions": [make_requirement("tier", "Exists")]},
    {"matchExpressions": [make_requirement("tier", "DoesNotExist")]},
    {"matchExpressions": [make_requirement("team", "NotIn", "sales")]},
)


def add_pod_affinity(dice: Dice, pod: dict, *, affinity_chance: float, anti_affinity_chance: float) -> None:
    for rule, chance in (("podAffinity", affinity_chance), ("podAntiAffinity", anti_affinity_chance)):
        if dice.touches(Topic.POD_AFFINITY, chance, chance / 10):
            terms = [_draw_term(dice, pod["metadata"]["labels"]) for _ in dice.few()]
            preferred = {PREFERRED: [{"weight": 10, "podAffinityTerm": term} for term in terms]}
            pod["spec"].setdefault("affinity", {})[rule] = preferred if dice.chance(0.08) else {REQUIRED: terms}


def _draw_term(dice: Dice, own_labels: dict) -> dict:
    term = {"topologyKey": dice.weighted({HOSTNAME: 5, ZONE: 4, "rack": 2})}
    if dice.chance(0.94):
        term["labelSelector"] = draw_pod_selector(dice, own_labels)
        term |= dice.maybe(0.25, {dice.choice(("matchLabelKeys", "mismatchLabelKeys")): [REVISION]})
    return (
        term
        | dice.maybe(0.2, {"namespaces": dice.some(list(NAMESPACE_LABELS))})
        | dice.maybe(0.3, {"namespaceSelector": dice.choice(NAMESPACE_SELECTORS)})
    )
