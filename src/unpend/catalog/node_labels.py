"""What a node's labels say about the kind of node that it is."""

import re
from collections.abc import Iterable

from unpend.catalog.platforms import is_virtual_node
from unpend.catalog.pool_definitions import CloudPlatform
from unpend.model.objects.nodes import CONTROL_PLANE_KEYS, Node

INSTANCE_TYPE_LABEL = "node.kubernetes.io/instance-type"
KARPENTER_POOL_LABEL = "karpenter.sh/nodepool"
# The labels under which a provider or an installer names a pool, each with the platform that it implies.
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
# The end of a node's name that tells it from the others of its pool.
_SERIAL_SUFFIX = re.compile(r"(?:[-.]?[a-z]*[0-9][a-z0-9]*|[-.][a-z]{1,3})$")


def provider_pool_of(node: Node) -> str | None:
    """The pool that a provider's label, or Cluster API's annotation, names for the node."""
    return _find_first_label(node, PROVIDER_POOL_LABELS) or node.metadata.annotations.get(MACHINE_SET_ANNOTATION)


def guess_pool_name(node: Node) -> str:
    """Names the node's pool. Where no label does, nodes go together by role, or else by name less the serial part."""
    if name := provider_pool_of(node) or _find_first_label(node, POOL_LABELS):
        return name
    if is_virtual_node(node):
        return "virtual"
    if is_control_plane(node):
        return "control-plane"
    if node.name.startswith("ip-"):
        # A name that is made from an address says nothing about the pool.
        return node.metadata.labels.get(INSTANCE_TYPE_LABEL, "nodes")
    host_name = node.name.partition(".")[0]
    return _SERIAL_SUFFIX.sub("", host_name, count=1) or node.name.rstrip("0123456789") or "nodes"


def is_control_plane(node: Node) -> bool:
    return any(key in node.metadata.labels for key in CONTROL_PLANE_KEYS)


def _find_first_label(node: Node, keys: Iterable[str]) -> str | None:
    """The value of the first of these labels that the node has and that is not empty."""
    labels = node.metadata.labels
    for key in keys:
        if value := labels.get(key):
            return value
    return None
