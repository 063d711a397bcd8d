"""Managed platforms, on which the provider owns the nodes."""

from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, to_node_set
from unpend.model.objects.nodes import Node

# Marks a node that only a pool's definition knows of. Its value is the pool.
SIMULATED_NODE_ANNOTATION = "unpend/pool"


class ManagedPlatform(NamedTuple):
    """How to recognise the nodes of one platform, and what differs on it."""

    name: str
    # A node belongs to it if it has one of these as a label or a taint, or if its name has the prefix. An empty value
    # matches any.
    labels_or_taints: tuple[tuple[str, str], ...] = ()
    node_prefix: str = ""
    # Whether a node stands for one pod, or for a service, and takes no others.
    has_virtual_nodes: bool = False
    scheduler_name: str = ""
    # Whether that scheduler filters as the default one does.
    uses_default_filters: bool = False
    # What to tell the user about a pod that has no node there.
    advice: str = ""


MANAGED_PLATFORMS = (
    ManagedPlatform(
        "Fargate",
        (("eks.amazonaws.com/compute-type", "fargate"),),
        has_virtual_nodes=True,
        scheduler_name="fargate-scheduler",
        advice="Fargate makes a node for each pod. Check that a Fargate profile selects its namespace and labels.",
    ),
    ManagedPlatform(
        "a virtual kubelet", (("type", "virtual-kubelet"), ("virtual-kubelet.io/provider", "")), has_virtual_nodes=True
    ),
    ManagedPlatform(
        "GKE Autopilot",
        node_prefix="gk3-",
        scheduler_name="gke.io/optimize-utilization-scheduler",
        uses_default_filters=True,
        advice="GKE Autopilot adds nodes by itself, of any size that it supports. Its nodes cannot be edited.",
    ),
    ManagedPlatform(
        "EKS Auto Mode",
        (("eks.amazonaws.com/compute-type", "auto"),),
        advice="EKS Auto Mode adds nodes by its NodePools. Its nodes cannot be edited.",
    ),
)


def managed_platform_of(node: Node) -> ManagedPlatform | None:
    labels_and_taints = node.metadata.labels | {taint.key: taint.value for taint in node.spec.taints}
    for platform in MANAGED_PLATFORMS:
        for key, value in platform.labels_or_taints:
            if key in labels_and_taints and value in ("", labels_and_taints[key]):
                return platform
        if platform.node_prefix and node.name.startswith(platform.node_prefix):
            return platform
    return None


def is_virtual_node(node: Node) -> bool:
    platform = managed_platform_of(node)
    return bool(platform and platform.has_virtual_nodes)


def find_virtual_nodes(cluster: Cluster) -> NodeSet:
    return to_node_set(position for position, node in enumerate(cluster.nodes) if is_virtual_node(node))


def is_editable_node(node: Node) -> bool:
    """Whether a fix may change the node. It may not if the provider owns it, or if it is only simulated."""
    return managed_platform_of(node) is None and SIMULATED_NODE_ANNOTATION not in node.metadata.annotations
