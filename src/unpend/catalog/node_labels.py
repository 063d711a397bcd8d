"""What a node's labels say about the kind of node that it is."""

import re

from unpend.catalog.platforms import is_virtual_node
from unpend.catalog.pool_definitions import CloudPlatform
from unpend.model.objects.nodes import CONTROL_PLANE_KEYS, Node

INSTANCE_TYPE_LABEL = "node.kubernetes.io/instance-type"
KARPENTER_POOL_LABEL = "karpenter.sh/nodepool"
PROVIDER_POOL_LABELS: dict[str, CloudPlatform] = {
    KARPENTER_POOL_LABEL: "",
    "eks.amazonaws.com/nodegroup": "eks",
    "alpha.eksctl.io/nodegroup-name": "eks",
    "cloud.google.com/gke-nodepool": "gke",
    "kubernetes.azure.com/agentpool": "aks",
    "agentpool": "aks",
    "hcloud/node-group": "hetzner",
    "kops.k8s.io/instancegroup": "",
    "doks.digitalocean.com/node-pool": "",
}
# People also sort nodes by labels of their own, which say nothing of who makes them.
POOL_LABELS = (*PROVIDER_POOL_LABELS, "nodepool", "pool")
MACHINE_SET_ANNOTATION = "cluster.x-k8s.io/owner-name"
_SERIAL = re.compile(r"(?:[-.]?[a-z]*[0-9][a-z0-9]*|[-.][a-z]{1,3})$")


def provider_pool_of(node: Node) -> str | None:
    labels = node.metadata.labels
    named = (
        None
        if labels.keys().isdisjoint(PROVIDER_POOL_LABELS)
        else next(filter(None, map(labels.get, PROVIDER_POOL_LABELS)), None)
    )
    return named or node.metadata.annotations.get(MACHINE_SET_ANNOTATION)


def guess_pool_name(node: Node) -> str:
    """With no label to say, nodes go together by their role, or else by their name less its serial part."""
    if name := provider_pool_of(node) or next(filter(None, map(node.metadata.labels.get, POOL_LABELS)), None):
        return name
    if is_virtual_node(node):
        return "virtual"
    if is_control_plane(node):
        return "control-plane"
    if node.name.startswith("ip-"):
        return node.metadata.labels.get(INSTANCE_TYPE_LABEL, "nodes")
    return _SERIAL.sub("", node.name.partition(".")[0], count=1) or node.name.rstrip("0123456789") or "nodes"


def is_control_plane(node: Node) -> bool:
    return any(key in node.metadata.labels for key in CONTROL_PLANE_KEYS)
