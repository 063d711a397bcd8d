"""A KubeSchedulerConfiguration with two profiles."""

from conformance.builders.dice import Dice
from conformance.objects import REQUIRED, ZONE
from conformance.verdicts.generator.node_affinity import draw_node_selector
from conformance.verdicts.generator.vocabulary import GPU, HUGEPAGES, ZONES, select_by_label

SCHEDULER_NAMES = ("default-scheduler", "second-scheduler")
FILTERS = (
    "NodeUnschedulable",
    "TaintToleration",
    "NodeAffinity",
    "NodePorts",
    "NodeResourcesFit",
    "VolumeRestrictions",
    "NodeVolumeLimits",
    "VolumeBinding",
    "VolumeZone",
    "PodTopologySpread",
    "InterPodAffinity",
)


def draw_scheduler_config(dice: Dice) -> dict:
    with_affinity = dice.choice(SCHEDULER_NAMES)
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [_draw_profile(dice, name, adds_affinity=name == with_affinity) for name in SCHEDULER_NAMES],
    }


def _draw_profile(dice: Dice, name: str, *, adds_affinity: bool) -> dict:
    # Disabled at `filter`, a plugin still runs its PreFilter; disabled at `multiPoint`, it does not.
    plugins = {
        point: {"disabled": [{"name": plugin} for plugin in dice.some(FILTERS, 4)]}
        for point in ("multiPoint", "filter")
        if dice.chance(0.65)
    }
    arguments = {}
    if adds_affinity:
        arguments["NodeAffinity"] = {"addedAffinity": {REQUIRED: _draw_added_affinity(dice)}}
    if dice.chance(0.7):
        ignored = ({"ignoredResources": [GPU, HUGEPAGES, "cpu"]}, {"ignoredResourceGroups": ["vendor.example"]})
        arguments["NodeResourcesFit"] = dice.choice(ignored)
    plugin_config = [{"name": plugin, "args": values} for plugin, values in arguments.items()]
    return {"schedulerName": name, "plugins": plugins, "pluginConfig": plugin_config}


def _draw_added_affinity(dice: Dice) -> dict:
    """Avoids a `Gt` or `Lt` bound that is not a number, with which the scheduler does not start."""
    selector = draw_node_selector(dice)
    return select_by_label(ZONE, *dice.some(ZONES)) if "many" in str(selector) else selector
