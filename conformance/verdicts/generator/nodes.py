"""Nodes, with their labels and allocatable resources."""

from conformance.builders.dice import Dice, Topic
from conformance.objects import HOSTNAME, ZONE, make
from conformance.verdicts.generator import taints
from conformance.verdicts.generator.vocabulary import (
    BETA_REGION,
    BETA_ZONE,
    EBS_ZONE,
    FPGA,
    GCE_ZONE,
    GPU,
    HUGEPAGES,
    REGION,
    REGIONS,
    ZONES,
)


def draw_nodes(dice: Dice) -> list[dict]:
    # Counts of ten and more sort differently in the scheduler's message.
    count = dice.randint(11, 15) if dice.chance(0.15) else dice.weighted({1: 1, 2: 3, 3: 6, 4: 6, 5: 4, 6: 2})
    return [_draw_node(dice, f"node-{number}") for number in range(1, count + 1)]


def _draw_node(dice: Dice, name: str) -> dict:
    allocatable = _draw_allocatable(dice)
    node = make("Node", name, spec=taints.draw_node_spec(dice), status={"allocatable": allocatable})
    node["metadata"]["labels"] = _draw_labels(dice, name)
    if dice.chance(0.1):  # only taints count, not conditions
        node["status"]["conditions"] = [{"type": "Ready", "status": "False"}]
    return node


def _draw_labels(dice: Dice, name: str) -> dict:
    zone = dice.choice(ZONES)
    region = dice.choices(REGIONS, (5, 1))[0]
    return (
        dice.maybe(0.95, {HOSTNAME: name if dice.chance(0.95) else f"{name}.internal"})
        | dice.maybe(0.85, {ZONE: zone} | dice.maybe(0.8, {REGION: region}))
        | dice.maybe(0.25, {BETA_ZONE: zone if dice.chance(0.8) else dice.choice(ZONES), BETA_REGION: region})
        | dice.maybe(0.5, {EBS_ZONE: zone, GCE_ZONE: zone})
        | dice.maybe(0.7, {"disk": dice.choice(("ssd", "ssd", "hdd", "SSD", ""))})
        | dice.maybe(0.7, {"cores": dice.choice(("4", "8", "16", "008", "many"))})
        | dice.maybe(0.6, {"rack": dice.choice(("r1", "r2", ""))})
    )


def _draw_allocatable(dice: Dice) -> dict:
    tight = dice.focus & {Topic.RESOURCES, Topic.PREEMPTION, Topic.NOMINATIONS}
    allocatable = {
        "cpu": dice.choice(("2", "2", "3", "4", "1930m", "2500m") if tight else ("4", "8", "7910m")),
        "memory": dice.choice(("3Gi", "4Gi", "6Gi", "4e9", "3977212Ki") if tight else ("8Gi", "16Gi", "15G")),
        "pods": str(dice.randint(2, 5)) if dice.touches(Topic.RESOURCES, 0.25) else "110",
    }
    return (
        allocatable
        # A few bytes, where the rounding of a fraction decides.
        | dice.maybe(0.9, {"ephemeral-storage": dice.choice(("10Gi", "20G", "3", "4"))})
        | dice.maybe(0.6, {GPU: dice.choice(("0", "1", "2", "4"))})
        | dice.maybe(0.4, {FPGA: dice.choice(("1", "2"))})
        | dice.maybe(0.6, {HUGEPAGES: dice.choice(("0", "128Mi", "256Mi"))})
    )
