"""Fleets of tainted nodes, and the DaemonSets and pods that meet them."""

from conformance.builders.dice import Dice, Topic
from conformance.objects import name_of
from conformance.verdicts.generator import taints
from conformance.verdicts.generator import vocabulary as v
from conformance.verdicts.generator.node_affinity import add_node_selection
from conformance.verdicts.generator.nodes import make_nodes

# The DaemonSet controller tolerates some of these for its pods, with one effect only.
_CONDITIONS = ("unreachable", "disk-pressure", "memory-pressure", "pid-pressure", "network-unavailable")
# Short enough to be waited for.
BRIEF_SECONDS = 3


def dice_for(seed: str, purpose: str) -> Dice:
    dice = Dice(f"agents-{purpose}-seed-{seed}")
    dice.focus = frozenset([Topic.TAINTS])
    return dice


def make_fleet(dice: Dice, count: int) -> list[dict]:
    nodes = []
    while len(nodes) < count:
        nodes += make_nodes(dice)
    for number, node in enumerate(nodes, 1):
        node["metadata"]["name"] = node["metadata"]["labels"][v.HOSTNAME] = f"node-{number}"
        node["spec"] = node_spec(dice)
    return nodes[:count]


def node_spec(dice: Dice) -> dict:
    spec = taints.node_spec(dice)
    if dice.chance(0.5):
        spec["taints"].append({"key": _condition(dice), "effect": dice.choice(("NoSchedule", "NoExecute"))})
    return spec


def make_daemon_set(name: str, namespace: str, **pod_spec) -> dict:
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [{"name": "main", "image": "example.com/agent"}], **pod_spec},
    }
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "template": template,
        "updateStrategy": {"rollingUpdate": {"maxUnavailable": "100%"}},
    }
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata, "spec": spec}


def placement(dice: Dice, nodes: list[dict]) -> dict:
    """The fields of a pod's spec by which the DaemonSet controller chooses nodes."""
    names = list(map(name_of, nodes))
    pod = {"spec": dice.maybe(0.3, {"hostNetwork": True})}
    dice.focus = frozenset([Topic.TAINTS, *([Topic.NODE_AFFINITY] if dice.chance(0.5) else [])])
    taints.add_tolerations(dice, pod)
    add_node_selection(dice, pod, names, may_pin=True)
    return pod["spec"] | dice.maybe(0.08, {"nodeName": dice.choice(names)})


def timed_tolerations(dice: Dice, node: dict) -> list[dict]:
    """Several often match the same taint, with different times, so that their order decides."""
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


def _condition(dice: Dice) -> str:
    return f"node.kubernetes.io/{dice.choice(_CONDITIONS)}"
