"""Managed platforms, on which the provider owns the nodes."""

from typing import NamedTuple

from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, to_node_set
from unpend.model.objects.nodes import Node

# Marks a node that only a pool's definition knows of. Its value is the pool.
SIMULATED_NODE_ANNOTATION = "unpend/pool"


class ManagedPlatform(NamedTuple):
    name: str
    # A node is one of its own if it has one of these as a label or a taint (an empty value: any), or such a name.
    labels_or_taints: tuple[tuple[str, str], ...] = ()
    node_prefix: str = ""
    # Whether a node stands for one pod, or for a service, and takes no others.
    has_virtual_nodes: bool = False
    scheduler_name: str = ""
    # Whether that scheduler filters as the default one does.
    uses_default_filters: bool = False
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
    marks = node.metadata.labels | {taint.key: taint.value for taint in node.spec.taints}
    for platform in MANAGED_PLATFORMS:
        marked = any(key in marks and value in ("", marks[key]) for key, value in platform.labels_or_taints)
        if marked or (platform.node_prefix and node.name.startswith(platform.node_prefix)):
            return platform
    return None


def is_virtual_node(node: Node) -> bool:
    platform = managed_platform_of(node)
    return bool(platform and platform.has_virtual_nodes)


def find_virtual_nodes(cluster: Cluster) -> NodeSet:
    return to_node_set(at for at, node in enumerate(cluster.nodes) if is_virtual_node(node))


def is_editable_node(node: Node) -> bool:
    return managed_platform_of(node) is None and SIMULATED_NODE_ANNOTATION not in node.metadata.annotations
