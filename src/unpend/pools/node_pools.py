"""Every pool that is known, from definitions, autoscalers and labels, each with its live nodes."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from unpend.catalog.node_labels import (
    INSTANCE_TYPE_LABEL,
    KARPENTER_POOL_LABEL,
    PROVIDER_POOL_LABELS,
    guess_pool_name,
    is_control_plane,
    provider_pool_of,
)
from unpend.catalog.platforms import SIMULATED_NODE_ANNOTATION, is_virtual_node
from unpend.catalog.pool_definitions import CloudPlatform, MachineType, PoolDefinitions, PoolOrigin, PoolSpec
from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, first_position, positions_in, to_node_set
from unpend.model.documents import from_document
from unpend.model.objects.karpenter import NodePool
from unpend.model.objects.nodes import Node
from unpend.model.objects.pods import Pod
from unpend.pools.cluster_autoscaler import AutoscalerNodeGroup, ClusterAutoscaler

if TYPE_CHECKING:
    from unpend.catalog.machine_catalog import MachineCatalog

_CLASS_PLATFORMS: dict[str, CloudPlatform] = {"EC2NodeClass": "eks", "NodeClass": "eks", "AKSNodeClass": "aks"}
_KEY_PLATFORMS: dict[str, CloudPlatform] = {"karpenter.k8s.aws": "eks", "karpenter.azure.com": "aks"}
_AUTO_MODE = {"eks.amazonaws.com/compute-type": "auto"}
_ID_PLATFORMS: dict[str, CloudPlatform] = {"hcloud": "hetzner", "aws": "eks", "gce": "gke", "azure": "aks"}


class PoolStatus(msgspec.Struct, eq=False):
    spec: PoolSpec
    nodes: NodeSet = 0
    # cluster-autoscaler has one for each zone on some clouds.
    node_groups: list[AutoscalerNodeGroup] = []
    karpenter_pool: NodePool | None = None
    # False for nodes that merely look alike, of which nobody could order another.
    is_real: bool = True

    @property
    def target_size(self) -> int:
        """With the nodes that have been ordered and have not come."""
        return max(self.nodes.bit_count(), sum(group.target_size or 0 for group in self.node_groups))

    @property
    def upcoming_node_count(self) -> int:
        """How many nodes an autoscaler is adding now."""
        return (
            max(self.target_size - self.nodes.bit_count(), 1)
            if any(group.is_scaling_up for group in self.node_groups)
            else 0
        )

    @property
    def has_unknown_labels(self) -> bool:
        """Whether a new node may have labels of which nothing tells."""
        unseen = not self.nodes and self.spec.origin.kind == "cluster-autoscaler"
        return unseen or any(word in one for one in self.spec.unknown_values for word in ("label", "requirement"))

    def node_groups_in(self, zone: str) -> list[AutoscalerNodeGroup]:
        """All of them, unless their names tell the zone, as GKE's do and those of per-zone AWS groups often do."""
        return [
            one for one in self.node_groups if zone and (f"/{zone}/" in one.name or one.name.endswith(zone))
        ] or self.node_groups

    @property
    def is_defined_in_files(self) -> bool:
        return bool(self.spec.origin.path)


class NodePools:
    def __init__(
        self,
        cluster: Cluster,
        definition: PoolDefinitions,
        machines: tuple[MachineType, ...],
        parse: Callable[[str], object],
        as_read: Cluster | None = None,
    ) -> None:
        self.cluster, self.definitions, self._machines, self._parse = cluster, definition, machines, parse
        # Without what the definitions would add or change.
        self.original_cluster = as_read or cluster

    def with_cluster(self, cluster: Cluster) -> "NodePools":
        return NodePools(cluster, self.definitions, self._machines, self._parse, self.original_cluster)

    def with_definitions(self, definitions: PoolDefinitions, cluster: Cluster) -> "NodePools":
        """The pools of a cluster as it was read, under other definitions."""
        return NodePools(cluster, definitions, self._machines, self._parse)

    @cached_property
    def autoscaler(self) -> ClusterAutoscaler:
        return ClusterAutoscaler(self.cluster, self._parse)

    @cached_property
    def catalog(self) -> "MachineCatalog":
        from unpend.catalog.machine_catalog import MachineCatalog

        return MachineCatalog(self._machines)

    @cached_property
    def pools(self) -> list[PoolStatus]:
        found = [*(PoolStatus(pool) for pool in self.definitions.pools), *self._node_pools()]
        named = [PoolStatus(_of_group(group), node_groups=[group]) for group in self.autoscaler.node_groups]
        by_label: dict[tuple[str, bool], list[int]] = {}
        for at, node in enumerate(self.cluster.nodes):
            own = next((one for one in found if _holds(one.spec, node)), None)
            label = provider_pool_of(node)
            own = own or (
                None
                if label
                else max(
                    (one for one in named if _is_named_for(one.spec, node)),
                    key=lambda one: len(one.spec.name),
                    default=None,
                )
            )
            if own:
                own.nodes |= 1 << at
            elif not is_virtual_node(node):
                by_label.setdefault((label or guess_pool_name(node), bool(label)), []).append(at)
        found += [
            self._of_nodes(name, to_node_set(nodes), real=real) for (name, real), nodes in sorted(by_label.items())
        ]
        for one in named:
            if owner := self._owner(one, found):
                owner.node_groups += one.node_groups
                owner.nodes |= one.nodes
            else:
                found.append(one)
        for one in found:
            one.spec = self._completed(one)
        return found

    @cached_property
    def real_pools(self) -> list[PoolStatus]:
        """Quickly empty on a cluster that shows no sign of pools."""
        signs = self.definitions.pools or self._node_pools() or self.autoscaler.node_groups
        labelled = any(provider_pool_of(node) for node in self.cluster.nodes)
        return [one for one in self.pools if one.is_real] if signs or labelled else []

    def pool_of_node(self, node: int) -> PoolStatus | None:
        return next((one for one in self.pools if one.nodes >> node & 1), None)

    def _node_pools(self) -> list[PoolStatus]:
        """One from a file takes the place of the cluster's, whose status it keeps."""
        found = {one.name: ("", one) for one in self.cluster.all(NodePool)}
        for path, manifest in self.definitions.karpenter_manifests:
            written = from_document(manifest, NodePool)
            found[written.name] = path, replace(written, status=found.get(written.name, ("", written))[1].status)
        return [PoolStatus(_of_node_pool(path, one), karpenter_pool=one) for path, one in found.values()]

    def _of_nodes(self, name: str, nodes: NodeSet, *, real: bool) -> PoolStatus:
        node = self.cluster.nodes[first_position(nodes)]
        by_karpenter = KARPENTER_POOL_LABEL in node.metadata.labels
        pool = PoolSpec(
            name=name,
            origin=PoolOrigin("nodes"),
            autoscaler="karpenter" if by_karpenter else "",
            control_plane=is_control_plane(node),
        )
        return PoolStatus(pool, nodes, is_real=real)

    def _owner(self, group: PoolStatus, pools: list[PoolStatus]) -> PoolStatus | None:
        """Clouds build a group's name around its pool's: eks-NAME-ID, aks-NAME-ID-vmss, gke-CLUSTER-NAME-ID-grp."""
        tail = _tail(group.spec.name)

        def likeness(one: PoolStatus) -> tuple[bool, bool, int]:
            exact = tail in (one.spec.name, one.spec.node_prefix)
            by_node = any(_is_named_for(group.spec, self.cluster.nodes[at]) for at in positions_in(one.nodes))
            around = not group.spec.machine_type and f"-{one.spec.name}-" in f"{tail}-"
            return exact, by_node, len(one.spec.name) * around

        best = max(
            (
                one
                for one in pools
                if one.is_real and not one.karpenter_pool and one.spec.origin.kind != "cluster-autoscaler"
            ),
            key=likeness,
            default=None,
        )
        return best if best and any(likeness(best)) else None

    @cached_property
    def _lacks_an_autoscaler(self) -> bool:
        """On EKS a pool's bounds do nothing by themselves: somebody has to install it."""
        real = any(SIMULATED_NODE_ANNOTATION not in node.metadata.annotations for node in self.cluster.nodes)
        return real and not (self.autoscaler.pods or self.autoscaler.node_groups or self.cluster.why_unread(Pod))

    def _completed(self, one: PoolStatus) -> PoolSpec:
        """A definition says what is meant. The cluster fills in the rest."""
        pool, nodes = one.spec, [self.cluster.nodes[at] for at in positions_in(one.nodes)]
        if one.node_groups:
            low, high = (
                None if None in bounds else sum(filter(None, bounds))
                for bounds in zip(*((g.min, g.max) for g in one.node_groups), strict=True)
            )
            bounds = {} if one.is_defined_in_files and pool.autoscaler else {"min": low, "max": high}
            pool = replace(pool, autoscaler="cluster-autoscaler", **bounds)
        elif pool.platform == "eks" and pool.autoscaler == "cluster-autoscaler" and self._lacks_an_autoscaler:
            pool = replace(pool, autoscaler="")
        if nodes and not one.karpenter_pool:
            types = {node.metadata.labels.get(INSTANCE_TYPE_LABEL) for node in nodes}
            alike = types.pop() if len(types) == 1 and not one.is_defined_in_files else None
            pool = replace(pool, machine_type=pool.machine_type or alike, platform=pool.platform or _platform(nodes[0]))
        return pool


def _tail(name: str) -> str:
    return name.rpartition("/")[2].removesuffix("-grp")


def _is_named_for(group: PoolSpec, node: Node) -> bool:
    return node.name.startswith(_tail(group.name) + ("" if group.name.endswith("vmss") else "-"))


def _holds(pool: PoolSpec, node: Node) -> bool:
    if SIMULATED_NODE_ANNOTATION in node.metadata.annotations:
        return node.metadata.annotations[SIMULATED_NODE_ANNOTATION] == pool.name
    labelled = bool(pool.member_labels) and pool.member_labels.items() <= node.metadata.labels.items()
    return labelled or bool(pool.member_pattern and re.fullmatch(pool.member_pattern, node.name))


def _platform(node: Node) -> CloudPlatform:
    by_label: Iterator[CloudPlatform] = (
        PROVIDER_POOL_LABELS[key] for key in PROVIDER_POOL_LABELS if key in node.metadata.labels
    )
    return next(filter(None, by_label), _ID_PLATFORMS.get(node.spec.provider_id.partition(":")[0], ""))


def _of_group(group: AutoscalerNodeGroup) -> PoolSpec:
    return PoolSpec(
        name=group.name,
        origin=PoolOrigin("cluster-autoscaler"),
        platform="hetzner" if group.machine_type else "",
        machine_type=group.machine_type,
        location=group.location,
    )


def _of_node_pool(path: str, one: NodePool) -> PoolSpec:
    template, replicas = one.spec.template, one.spec.replicas
    rules, kind = template.spec.requirements, template.spec.node_class_ref.kind
    domains = [rule.key.partition("/")[0] for rule in rules]
    by_key: CloudPlatform = next((_KEY_PLATFORMS[one] for one in domains if one in _KEY_PLATFORMS), "")
    written = [(f"requirement {rule.key}", value) for rule in rules for value in rule.values]
    written += [(f"label {key}", value) for key, value in template.metadata.labels.items()]
    return PoolSpec(
        name=one.name,
        origin=PoolOrigin("karpenter", path),
        platform=_CLASS_PLATFORMS.get(kind, by_key),
        unknown_values=tuple(f"{what} ({value})" for what, value in written if "$" in value or "{{" in value),
        min=replicas or 0,
        max=replicas,
        autoscaler="karpenter",
        labels=template.metadata.labels
        | {KARPENTER_POOL_LABEL: one.name}
        | (_AUTO_MODE if kind == "NodeClass" else {}),
        taints=template.spec.taints,
        member_labels={KARPENTER_POOL_LABEL: one.name},
    )
