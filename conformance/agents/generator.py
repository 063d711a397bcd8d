"""Draws tainted nodes, and the DaemonSets and tolerations that are tried on them."""

from conformance.builders.dice import Dice, Topic
from conformance.builders.workloads import make_workload
from conformance.objects import HOSTNAME, name_of
from conformance.verdicts.generator import taints
from conformance.verdicts.generator.node_affinity import add_node_selection
from conformance.verdicts.generator.nodes import draw_nodes

# The DaemonSet controller tolerates some of these for its pods, with one effect only.
_CONDITIONS = ("unreachable", "disk-pressure", "memory-pressure", "pid-pressure", "network-unavailable")
# Short enough to be waited for.
BRIEF_SECONDS = 3


def make_dice(seed: str, purpose: str) -> Dice:
    dice = Dice(f"agents-{purpose}-seed-{seed}")
    dice.focus = frozenset([Topic.TAINTS])
    return dice


def draw_tainted_nodes(dice: Dice, count: int) -> list[dict]:
    nodes = []
    while len(nodes) < count:
        nodes += draw_nodes(dice)
    for number, node in enumerate(nodes, 1):
        node["metadata"]["name"] = node["metadata"]["labels"][HOSTNAME] = f"node-{number}"
        node["spec"] = _draw_node_spec(dice)
    return nodes[:count]


def make_daemon_set(name: str, namespace: str, **pod_fields) -> dict:
    pod_spec = {"containers": [{"name": "main", "image": "example.com/agent"}], **pod_fields}
    strategy = {"rollingUpdate": {"maxUnavailable": "100%"}}
    return make_workload("DaemonSet", name, namespace, pod_spec, updateStrategy=strategy)


def draw_placement(dice: Dice, nodes: list[dict]) -> dict:
    """Draws the fields of a pod's spec by which the DaemonSet controller chooses nodes."""
    names = list(map(name_of, nodes))
    pod = {"spec": dice.maybe(0.3, {"hostNetwork": True})}
    dice.focus = frozenset([Topic.TAINTS])
    if dice.chance(0.5):
        dice.focus |= {Topic.NODE_AFFINITY}
    taints.add_tolerations(dice, pod)
    add_node_selection(dice, pod, names, may_pin=True)
    return pod["spec"] | dice.maybe(0.08, {"nodeName": dice.choice(names)})


def draw_timed_tolerations(dice: Dice, node: dict) -> list[dict]:
    """Draws tolerations, of which several often match one taint with different times, so that their order decides."""
    tolerations = []
    for taint in node["spec"]["taints"]:
        forms = (
            {"operator": "Exists"},
            {"key": taint["key"], "operator": "Exists"},
            {"key": taint["key"], "value": taint.get("value", "")},
            {"key": taint["key"], "value": "other"},
        )
        for form in dice.choices(forms, (1, 3, 3, 1), k=dice.randint(1, 3)):
            seconds = dice.choice((-1, 0, BRIEF_SECONDS, BRIEF_SECONDS, 600, 3600))
            limited = {"effect": "NoExecute", "tolerationSeconds": seconds}
            tolerations.append(form | dice.choices((limited, {}, {"effect": "NoSchedule"}), (5, 3, 2))[0])
    dice.shuffle(tolerations)
    return tolerations


def _draw_node_spec(dice: Dice) -> dict:
    spec = taints.draw_node_spec(dice)
    if dice.chance(0.5):
        key = f"node.kubernetes.io/{dice.choice(_CONDITIONS)}"
        spec["taints"].append({"key": key, "effect": dice.choice(("NoSchedule", "NoExecute"))})
    return spec
