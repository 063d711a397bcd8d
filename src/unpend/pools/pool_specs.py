"""Describes as a `PoolSpec` what the cluster shows of a pool: a NodePool, an autoscaler's node group, or just nodes."""

from collections.abc import Iterator

from unpend.catalog.node_labels import KARPENTER_POOL_LABEL, PROVIDER_POOL_LABELS, is_control_plane
from unpend.catalog.pool_definitions import CloudPlatform, PoolOrigin, PoolSpec
from unpend.model.objects.karpenter import NodeClaimTemplate, NodePool
from unpend.model.objects.nodes import Node
from unpend.pools.cluster_autoscaler import AutoscalerNodeGroup

_AUTO_MODE_NODE_CLASS = "NodeClass"
_AUTO_MODE_LABELS = {"eks.amazonaws.com/compute-type": "auto"}
_PLATFORM_BY_NODE_CLASS: dict[str, CloudPlatform] = {
    "EC2NodeClass": "eks",
    _AUTO_MODE_NODE_CLASS: "eks",
    "AKSNodeClass": "aks",
}
_PLATFORM_BY_LABEL_PREFIX: dict[str, CloudPlatform] = {"karpenter.k8s.aws": "eks", "karpenter.azure.com": "aks"}
_PLATFORM_BY_PROVIDER: dict[str, CloudPlatform] = {"hcloud": "hetzner", "aws": "eks", "gce": "gke", "azure": "aks"}


def build_spec_from_node_pool(node_pool: NodePool, path: str) -> PoolSpec:
    """Describes one of Karpenter's NodePools. `path` is its file, and is empty if it was read from the cluster."""
    template = node_pool.spec.template
    member_labels = {KARPENTER_POOL_LABEL: node_pool.name}
    labels = template.metadata.labels | member_labels
    if template.spec.node_class_ref.kind == _AUTO_MODE_NODE_CLASS:
        labels |= _AUTO_MODE_LABELS
    placeholders = tuple(_describe_placeholders(template))
    return PoolSpec(
        name=node_pool.name,
        origin=PoolOrigin("karpenter", path),
        platform=_detect_node_pool_platform(template),
        min=node_pool.spec.replicas or 0,
        max=node_pool.spec.replicas,
        autoscaler="karpenter",
        labels=labels,
        taints=template.spec.taints,
        member_labels=member_labels,
        unknown_values=placeholders,
        has_unknown_labels=bool(placeholders),
    )


def _describe_placeholders(template: NodeClaimTemplate) -> Iterator[str]:
    """Names the requirements and labels whose values a shell or a template engine has yet to fill in."""
    for requirement in template.spec.requirements:
        for value in filter(_has_placeholder, requirement.values):
            yield f"requirement {requirement.key} ({value})"
    for key, value in template.metadata.labels.items():
        if _has_placeholder(value):
            yield f"label {key} ({value})"


def _has_placeholder(value: str) -> bool:
    return "$" in value or "{{" in value


def _detect_node_pool_platform(template: NodeClaimTemplate) -> CloudPlatform:
    if platform := _PLATFORM_BY_NODE_CLASS.get(template.spec.node_class_ref.kind):
        return platform
    for requirement in template.spec.requirements:
        if platform := _PLATFORM_BY_LABEL_PREFIX.get(requirement.key.partition("/")[0]):
            return platform
    return ""


def build_spec_from_node_group(group: AutoscalerNodeGroup) -> PoolSpec:
    return PoolSpec(
        name=group.name,
        origin=PoolOrigin("cluster-autoscaler"),
        platform="hetzner" if group.machine_type else "",
        machine_type=group.machine_type,
        location=group.location,
    )


def build_spec_from_node(name: str, node: Node) -> PoolSpec:
    """Describes a pool of which only the nodes are known, by one of them."""
    return PoolSpec(
        name=name,
        origin=PoolOrigin("nodes"),
        autoscaler="karpenter" if KARPENTER_POOL_LABEL in node.metadata.labels else "",
        control_plane=is_control_plane(node),
    )


def detect_node_platform(node: Node) -> CloudPlatform:
    """Tells a node's cloud by the label that names its pool, or else by its provider ID."""
    for key, platform in PROVIDER_POOL_LABELS.items():
        if platform and key in node.metadata.labels:
            return platform
    return _PLATFORM_BY_PROVIDER.get(node.spec.provider_id.partition(":")[0], "")
