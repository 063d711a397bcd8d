"""Managed platforms, on which the provider owns the nodes."""

from typing import NamedTuple

from unpend.model.cluster import Cluster
from unpend.model.node_sets import NodeSet, set_of
from unpend.model.nodes import Node

# Marks a node that only a pool's definition knows of. Its value is the pool.
IMAGINED = "unpend/pool"


class Platform(NamedTuple):
    name: str
    # A node is one of its own if it has one of these as a label or a taint (an empty value: any), or such a name.
    marks: tuple[tuple[str, str], ...] = ()
    node_prefix: str = ""
    # Whether a node stands for one pod, or for a service, and takes no others.
    virtual: bool = False
    scheduler: str = ""
    # Whether that scheduler filters as the default one does.
    default_filters: bool = False
    advice: str = ""


PLATFORMS = (
    Platform(
        "Fargate",
        (("eks.amazonaws.com/compute-type", "fargate"),),
        virtual=True,
        scheduler="fargate-scheduler",
        advice="Fargate makes a node for each pod. Check that a Fargate profile selects its namespace and labels.",
    ),
    Platform("a virtual kubelet", (("type", "virtual-kubelet"), ("virtual-kubelet.io/provider", "")), virtual=True),
    Platform(
        "GKE Autopilot",
        node_prefix="gk3-",
        scheduler="gke.io/optimize-utilization-scheduler",
        default_filters=True,
        advice="GKE Autopilot adds nodes by itself, of any size that it supports. Its nodes cannot be edited.",
    ),
    Platform(
        "EKS Auto Mode",
        (("eks.amazonaws.com/compute-type", "auto"),),
        advice="EKS Auto Mode adds nodes by its NodePools. Its nodes cannot be edited.",
    ),
)


def platform_of(node: Node) -> Platform | None:
    marks = node.metadata.labels | {taint.key: taint.value for taint in node.spec.taints}
    for platform in PLATFORMS:
        marked = any(key in marks and value in ("", marks[key]) for key, value in platform.marks)
        if marked or (platform.node_prefix and node.name.startswith(platform.node_prefix)):
            return platform
    return None


def is_virtual(node: Node) -> bool:
    platform = platform_of(node)
    return bool(platform and platform.virtual)


def virtual_nodes(cluster: Cluster) -> NodeSet:
    return set_of(at for at, node in enumerate(cluster.nodes) if is_virtual(node))


def is_editable(node: Node) -> bool:
    return platform_of(node) is None and IMAGINED not in node.metadata.annotations
