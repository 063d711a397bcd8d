"""What a node's labels say about the kind of node that it is."""

import re

from unpend.model.nodes import CONTROL_PLANE_KEYS, Node

INSTANCE_TYPE = "node.kubernetes.io/instance-type"
KARPENTER_POOL = "karpenter.sh/nodepool"
POOL_LABELS = (
    KARPENTER_POOL,
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "hcloud/node-group",
    "kops.k8s.io/instancegroup",
    "doks.digitalocean.com/node-pool",
    "nodepool",
    "pool",
)
_VIRTUAL = {"eks.amazonaws.com/compute-type": "fargate", "type": "virtual-kubelet"}
_MACHINE_SET = "cluster.x-k8s.io/owner-name"
_SERIAL = re.compile(r"[-.]?(?:[a-z]*[0-9][a-z0-9]*|[a-z]{1,3})$")


def labelled_pool(node: Node) -> str | None:
    labels = node.metadata.labels
    return next((labels[key] for key in POOL_LABELS if labels.get(key)), node.metadata.annotations.get(_MACHINE_SET))


def pool_name(node: Node) -> str:
    """With no label to say, nodes go together by their role, or else by their name less its serial part."""
    if name := labelled_pool(node):
        return name
    if is_virtual(node):
        return "virtual"
    if is_control_plane(node):
        return "control-plane"
    if node.name.startswith("ip-"):
        return node.metadata.labels.get(INSTANCE_TYPE, "nodes")
    return _SERIAL.sub("", node.name.partition(".")[0], count=1) or node.name.rstrip("0123456789") or "nodes"


def is_control_plane(node: Node) -> bool:
    return any(key in node.metadata.labels for key in CONTROL_PLANE_KEYS)


def is_virtual(node: Node) -> bool:
    """Fargate and virtual kubelets: there is no machine to run an agent on."""
    marks = {*node.metadata.labels.items(), *((taint.key, taint.value) for taint in node.spec.taints)}
    return bool(marks & _VIRTUAL.items()) or any(key == "virtual-kubelet.io/provider" for key, _ in marks)
