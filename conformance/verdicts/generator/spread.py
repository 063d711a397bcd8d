"""Topology spread constraints."""

from conformance.builders.dice import Dice, Topic
from conformance.objects import HOSTNAME, ZONE
from conformance.verdicts.generator.pod_selectors import REVISION, draw_pod_selector


def add_spread(dice: Dice, pod: dict) -> None:
    if dice.touches(Topic.SPREAD, 0.9, 0.06):
        keys = dice.some((ZONE, HOSTNAME, "rack"))
        pod["spec"]["topologySpreadConstraints"] = [
            _draw_constraint(dice, key, pod["metadata"]["labels"]) for key in keys
        ]


def _draw_constraint(dice: Dice, key: str, own_labels: dict) -> dict:
    constraint = {"topologyKey": key, "maxSkew": dice.weighted({1: 6, 2: 1}), "whenUnsatisfiable": "ScheduleAnyway"}
    if dice.chance(0.92):
        constraint |= {"whenUnsatisfiable": "DoNotSchedule"} | dice.maybe(0.25, {"minDomains": dice.randint(2, 5)})
    if dice.chance(0.95):
        constraint["labelSelector"] = draw_pod_selector(dice, own_labels)
        constraint |= dice.maybe(0.25, {"matchLabelKeys": [REVISION]})
    return (
        constraint
        | dice.maybe(0.65, {"nodeAffinityPolicy": dice.weighted({"Ignore": 4, "Honor": 1})})
        | dice.maybe(0.65, {"nodeTaintsPolicy": dice.weighted({"Honor": 4, "Ignore": 1})})
    )
