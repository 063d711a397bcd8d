"""Nodes, in pools and zones."""

from dataclasses import dataclass, field

from conformance.builders.dice import Dice
from conformance.builders.workloads import amounts
from conformance.control_plane.kubelet import ZONE
from conformance.fixes.forbidden import CONTROL_PLANE
from conformance.objects import make

HOSTNAME = "kubernetes.io/hostname"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
POOL = "pool"
GENERAL = "general"
# Allocatable millicores and mebibytes.
_SHAPES = {"m5.large": (1930, 7000), "m5.xlarge": (3920, 14500), "c5.xlarge": (3920, 6800), "r5.large": (1930, 14500)}


@dataclass
class Node:
    name: str
    pool: str | None
    zone: str
    shape: str
    taints: list[dict] = field(default_factory=list)
    most_pods: int = 110
    cordoned: bool = False
    ready: bool = True
    # It was there before the others, so it holds the pods of that time.
    oldest: bool = False
    # Its pool is the cloud's, so nodes can be added or resized.
    managed: bool = False

    @property
    def millicores(self) -> int:
        return _SHAPES[self.shape][0]

    @property
    def mebibytes(self) -> int:
        return _SHAPES[self.shape][1]

    def manifest(self, release: str) -> dict:
        room = amounts(self.millicores, self.mebibytes) | {"pods": str(self.most_pods), "ephemeral-storage": "40Gi"}
        ready = {"type": "Ready", "status": "True", "reason": "KubeletReady"}
        taints = list(self.taints)
        if not self.ready:
            ready |= {"status": "False", "reason": "KubeletNotReady", "message": "cni plugin not initialized"}
            taints.append(taint("node.kubernetes.io/not-ready"))
        if self.cordoned:
            taints.append(taint("node.kubernetes.io/unschedulable"))
        status = {"capacity": room, "allocatable": room, "conditions": [ready]}
        status["nodeInfo"] = {"kubeletVersion": f"v{release}"}
        node = make("Node", self.name, spec={"taints": taints, "unschedulable": self.cordoned}, status=status)
        labels = {HOSTNAME: self.name, ZONE: self.zone, INSTANCE_TYPE: self.shape}
        labels |= {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
        labels |= {"eks.amazonaws.com/nodegroup": self.pool} if self.managed and self.pool else {}
        node["metadata"]["labels"] = labels | ({POOL: self.pool} if self.pool else {CONTROL_PLANE: ""})
        return node


def taint(key: str, value: str = "", effect: str = "NoSchedule") -> dict:
    return {"key": key, "effect": effect} | ({"value": value} if value else {})


def draw_fleet(dice: Dice) -> list[Node]:
    zones = [f"eu-west-1{letter}" for letter in "abc"[: dice.weighted({1: 1, 2: 2, 3: 3})]]
    sizes = {GENERAL: dice.weighted({1: 1, 2: 4, 3: 4, 4: 2})}
    if dice.chance(0.7):
        sizes[dice.choice(("batch", "memory", "ingress"))] = dice.randint(1, 3)
    nodes = []
    for pool, size in sizes.items():
        shape = dice.choice(list(_SHAPES))
        taints = [taint("dedicated", pool)] if pool != GENERAL and dice.chance(0.5) else []
        nodes += [Node(f"{pool}-{n + 1}", pool, zones[n % len(zones)], shape, list(taints)) for n in range(size)]
    if len(nodes) == 1 or dice.chance(0.7):
        nodes.append(Node("control-plane-1", None, zones[0], "m5.large", [taint(CONTROL_PLANE)]))
    return nodes
