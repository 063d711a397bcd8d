"""Builds nodes: a plain one for a test, or a cloud's pools and zones for a generated cluster."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from conformance.builders.dice import Dice
from conformance.builders.workloads import make_amounts
from conformance.objects import CONTROL_PLANE, HOSTNAME, ZONE, make

INSTANCE_TYPE = "node.kubernetes.io/instance-type"
POOL = "pool"
GENERAL = "general"
SPOT_POOL = "spot"
GPU_POOL = "gpu"
GPU = "nvidia.com/gpu"
CAPACITY_TYPE = "eks.amazonaws.com/capacityType"
# The millicores and mebibytes of each instance type.
_ALLOCATABLE = {
    "m5.large": (1930, 7000),
    "m5.xlarge": (3920, 14500),
    "c5.xlarge": (3920, 6800),
    "r5.large": (1930, 14500),
    "g4dn.xlarge": (3920, 14500),
}
_PLAIN_TYPES = ("m5.large", "m5.xlarge", "c5.xlarge", "r5.large")


def make_node(
    name: str, cpu: str = "4", *, labels: dict | None = None, taints: Sequence[dict] = (), max_pods: int = 110
) -> dict:
    """Returns a Ready Linux node with 8Gi of memory."""
    resources = {"cpu": cpu, "memory": "8Gi", "pods": str(max_pods)}
    status = {"capacity": resources, "allocatable": resources, "conditions": [{"type": "Ready", "status": "True"}]}
    node = make("Node", name, spec={"taints": list(taints)}, status=status)
    node["metadata"]["labels"] = {HOSTNAME: name, "kubernetes.io/os": "linux"} | (labels or {})
    return node


def make_taint(key: str, value: str = "", effect: str = "NoSchedule") -> dict:
    taint = {"key": key, "effect": effect}
    if value:
        taint["value"] = value
    return taint


@dataclass
class Node:
    """A cloud's node that a generator is still changing. One without a pool is a control plane node."""

    name: str
    pool: str | None
    zone: str
    instance_type: str
    taints: list[dict] = field(default_factory=list)
    max_pods: int = 110
    cordoned: bool = False
    ready: bool = True
    reachable: bool = True
    # It was there before the others, so it holds the pods of that time.
    oldest: bool = False
    # Its pool is the cloud's, so nodes can be added or resized.
    managed: bool = False

    @property
    def millicores(self) -> int:
        return _ALLOCATABLE[self.instance_type][0]

    @property
    def mebibytes(self) -> int:
        return _ALLOCATABLE[self.instance_type][1]

    def manifest(self, release: str) -> dict:
        resources = make_amounts(self.millicores, self.mebibytes)
        resources |= {"pods": str(self.max_pods), "ephemeral-storage": "40Gi"}
        if self.pool == GPU_POOL:
            resources[GPU] = "1"
        ready = {"type": "Ready", "status": "True", "reason": "KubeletReady"}
        taints = list(self.taints)
        if not self.ready:
            ready |= {"status": "False", "reason": "KubeletNotReady", "message": "cni plugin not initialized"}
            taints.append(make_taint("node.kubernetes.io/not-ready"))
        if not self.reachable:
            ready |= {"status": "Unknown", "reason": "NodeStatusUnknown"}
            taints += [
                make_taint("node.kubernetes.io/unreachable", "", effect) for effect in ("NoSchedule", "NoExecute")
            ]
        if self.cordoned:
            taints.append(make_taint("node.kubernetes.io/unschedulable"))
        status = {"capacity": resources, "allocatable": resources, "conditions": [ready]}
        status["nodeInfo"] = {"kubeletVersion": f"v{release}"}
        node = make("Node", self.name, spec={"taints": taints, "unschedulable": self.cordoned}, status=status)
        node["metadata"]["labels"] = self._make_labels()
        return node

    def _make_labels(self) -> dict:
        labels = {HOSTNAME: self.name, ZONE: self.zone, INSTANCE_TYPE: self.instance_type}
        labels |= {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
        if not self.pool:
            return labels | {CONTROL_PLANE: ""}
        if self.managed:
            labels["eks.amazonaws.com/nodegroup"] = self.pool
        if self.pool == SPOT_POOL:
            labels[CAPACITY_TYPE] = "SPOT"
        return labels | {POOL: self.pool}


def draw_nodes(dice: Dice) -> list[Node]:
    """Returns the general pool, often a second pool, and often a control plane node, in up to three zones."""
    zones = [f"eu-west-1{letter}" for letter in "abc"[: dice.weighted({1: 1, 2: 2, 3: 3})]]
    sizes = {GENERAL: dice.weighted({1: 1, 2: 4, 3: 4, 4: 2})}
    if dice.chance(0.7):
        sizes[dice.choice(("batch", "memory", "ingress"))] = dice.randint(1, 3)
    nodes = []
    for pool, size in sizes.items():
        instance_type = dice.choice(_PLAIN_TYPES)
        taints = []
        if pool != GENERAL and dice.chance(0.5):
            taints.append(make_taint("dedicated", pool))
        for index in range(size):
            zone = zones[index % len(zones)]
            nodes.append(Node(f"{pool}-{index + 1}", pool, zone, instance_type, list(taints)))
    if len(nodes) == 1 or dice.chance(0.7):
        nodes.append(Node("control-plane-1", None, zones[0], "m5.large", [make_taint(CONTROL_PLANE)]))
    return nodes


def make_reserved_node(pool: str, zone: str) -> Node:
    """Returns a tainted node of the spot pool or of the GPU pool."""
    if pool == GPU_POOL:
        return Node(f"{pool}-1", pool, zone, "g4dn.xlarge", [make_taint(GPU, "present")])
    return Node(f"{pool}-1", pool, zone, "m5.xlarge", [make_taint("example.com/interruptible", "true")])
