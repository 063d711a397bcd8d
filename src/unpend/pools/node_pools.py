"""Every pool that is known, each with its live nodes.

Four things tell of pools: the user's definitions, Karpenter's NodePools, cluster-autoscaler's node groups, and the
nodes' own labels and names. One pool often shows in several, under different names. `NodePools.pools` joins them.
"""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from unpend.catalog.node_labels import INSTANCE_TYPE_LABEL, guess_pool_name, provider_pool_of
from unpend.catalog.platforms import SIMULATED_NODE_ANNOTATION, is_virtual_node
from unpend.catalog.pool_definitions import MANAGED_CLOUDS, MachineType, PoolDefinitions, PoolSpec
from unpend.cluster.cluster import Cluster
from unpend.cluster.node_sets import NodeSet, positions_in, to_node_set
from unpend.model.documents import from_document
from unpend.model.objects.karpenter import NodePool
from unpend.model.objects.nodes import Node
from unpend.model.objects.pods import Pod
from unpend.pools import pool_specs
from unpend.pools.cluster_autoscaler import AutoscalerNodeGroup, ClusterAutoscaler

if TYPE_CHECKING:
    from unpend.catalog.machine_catalog import MachineCatalog


class PoolStatus(msgspec.Struct, eq=False):
    """A pool, with its live nodes and what its autoscaler records of it."""

    spec: PoolSpec
    nodes: NodeSet = 0
    # cluster-autoscaler has one for each zone on some clouds.
    node_groups: list[AutoscalerNodeGroup] = []
    karpenter_pool: NodePool | None = None
    # False for nodes that merely look alike, of which nobody could order another.
    is_real: bool = True

    @property
    def target_size(self) -> int:
        """How many nodes it has, counting those that have been ordered and have not come."""
        return max(self.nodes.bit_count(), sum(group.target_size or 0 for group in self.node_groups))

    @property
    def upcoming_node_count(self) -> int:
        """How many nodes an autoscaler is adding now."""
        if not any(group.is_scaling_up for group in self.node_groups):
            return 0
        return max(self.target_size - self.nodes.bit_count(), 1)

    @property
    def has_unknown_labels(self) -> bool:
        """Whether a new node may have labels of which nothing tells."""
        is_empty_node_group = not self.nodes and self.spec.origin.kind == "cluster-autoscaler"
        return is_empty_node_group or self.spec.has_unknown_labels

    @property
    def has_unknown_zones(self) -> bool:
        """Whether its nodes will have zones, but neither its definition nor a live node tells which."""
        return self.spec.platform in MANAGED_CLOUDS and not (self.spec.zones or self.nodes or self.karpenter_pool)

    @property
    def is_defined_in_files(self) -> bool:
        return bool(self.spec.origin.path)

    def node_groups_in(self, zone: str) -> list[AutoscalerNodeGroup]:
        """The groups whose names tell this zone, as GKE's do and AWS's often do. If none does, it gives them all."""
        if not zone:
            return self.node_groups
        in_zone = [group for group in self.node_groups if f"/{zone}/" in group.name or group.name.endswith(zone)]
        return in_zone or self.node_groups


class NodePools:
    """The pools of one cluster, under one set of definitions. Nothing is worked out until it is asked for."""

    def __init__(
        self,
        cluster: Cluster,
        definitions: PoolDefinitions,
        custom_machine_types: tuple[MachineType, ...],
        parse_yaml: Callable[[str], object],
        original_cluster: Cluster | None = None,
    ) -> None:
        self.cluster = cluster
        self.definitions = definitions
        self._custom_machine_types = custom_machine_types
        self._parse_yaml = parse_yaml
        # The cluster as it was read, without what the definitions would add or change.
        self.original_cluster = original_cluster or cluster

    def with_cluster(self, cluster: Cluster) -> "NodePools":
        """The pools of a changed copy of the cluster."""
        return NodePools(cluster, self.definitions, self._custom_machine_types, self._parse_yaml, self.original_cluster)

    def with_definitions(self, definitions: PoolDefinitions, cluster: Cluster) -> "NodePools":
        """The pools of a cluster as it was read, under other definitions."""
        return NodePools(cluster, definitions, self._custom_machine_types, self._parse_yaml)

    @cached_property
    def autoscaler(self) -> ClusterAutoscaler:
        return ClusterAutoscaler(self.cluster, self._parse_yaml)

    @cached_property
    def catalog(self) -> "MachineCatalog":
        from unpend.catalog.machine_catalog import MachineCatalog

        return MachineCatalog(self._custom_machine_types)

    @cached_property
    def pools(self) -> list[PoolStatus]:
        """All pools, including those that are only guessed. Each node that is not virtual is in exactly one."""
        pools = [*map(PoolStatus, self.definitions.pools), *self._list_karpenter_pools()]
        group_pools = [
            PoolStatus(pool_specs.build_spec_from_node_group(group), node_groups=[group])
            for group in self.autoscaler.node_groups
        ]
        unassigned_nodes = self._assign_nodes(pools, group_pools)
        pools += self._group_into_pools(unassigned_nodes)
        for group_pool in group_pools:
            if pool := self._find_pool_of_group(group_pool.spec, pools):
                pool.node_groups += group_pool.node_groups
                pool.nodes |= group_pool.nodes
            else:
                pools.append(group_pool)
        for pool in pools:
            pool.spec = self._complete_spec(pool)
        return pools

    @cached_property
    def real_pools(self) -> list[PoolStatus]:
        """The pools to which a node could be added. If nothing shows a sign of any, the nodes are not even grouped."""
        is_any_declared = self.definitions.pools or self._list_karpenter_pools() or self.autoscaler.node_groups
        if not is_any_declared and not any(map(provider_pool_of, self.cluster.nodes)):
            return []
        return [pool for pool in self.pools if pool.is_real]

    def pool_of_node(self, node: int) -> PoolStatus | None:
        return next((pool for pool in self.pools if pool.nodes >> node & 1), None)

    def _list_karpenter_pools(self) -> list[PoolStatus]:
        """A NodePool from a file takes the place of its namesake in the cluster, but keeps that one's status."""
        node_pools = {node_pool.name: node_pool for node_pool in self.cluster.all(NodePool)}
        paths = {}
        for path, manifest in self.definitions.karpenter_manifests:
            node_pool = from_document(manifest, NodePool)
            if namesake := node_pools.get(node_pool.name):
                node_pool = replace(node_pool, status=namesake.status)
            node_pools[node_pool.name] = node_pool
            paths[node_pool.name] = path
        return [
            PoolStatus(pool_specs.build_spec_from_node_pool(node_pool, paths.get(name, "")), karpenter_pool=node_pool)
            for name, node_pool in node_pools.items()
        ]

    def _assign_nodes(self, defined_pools: list[PoolStatus], group_pools: list[PoolStatus]) -> list[int]:
        """Adds each node to its defined pool, or else to the node group that it is named for. Returns the rest."""
        unassigned_nodes = []
        for position, node in enumerate(self.cluster.nodes):
            pool = next((pool for pool in defined_pools if _is_member(node, pool.spec)), None)
            # A cloud's label is better evidence than a name.
            if pool is None and group_pools and not provider_pool_of(node):
                namesakes = (pool for pool in group_pools if _is_named_for_group(node, pool.spec.name))
                pool = max(namesakes, key=lambda pool: len(pool.spec.name), default=None)
            if pool:
                pool.nodes |= 1 << position
            elif not is_virtual_node(node):
                unassigned_nodes.append(position)
        return unassigned_nodes

    def _group_into_pools(self, positions: list[int]) -> list[PoolStatus]:
        """Makes pools of nodes by the label that their cloud gives them, or else by a guess."""
        positions_by_pool: dict[tuple[str, bool], list[int]] = {}
        for position in positions:
            node = self.cluster.nodes[position]
            labelled_name = provider_pool_of(node)
            key = (labelled_name or guess_pool_name(node), bool(labelled_name))
            positions_by_pool.setdefault(key, []).append(position)
        pools = []
        for (name, is_labelled), members in sorted(positions_by_pool.items()):
            spec = pool_specs.build_spec_from_node(name, self.cluster.nodes[members[0]])
            pools.append(PoolStatus(spec, to_node_set(members), is_real=is_labelled))
        return pools

    def _find_pool_of_group(self, group: PoolSpec, pools: list[PoolStatus]) -> PoolStatus | None:
        """Finds the pool that one of cluster-autoscaler's node groups stands for.

        Clouds build a group's name around its pool's: eks-NAME-ID, aks-NAME-ID-vmss, gke-CLUSTER-NAME-ID-grp.
        """
        group_name = _shorten_group_name(group.name)

        def rate_match(pool: PoolStatus) -> tuple[bool, bool, int]:
            has_same_name = group_name in (pool.spec.name, pool.spec.node_prefix)
            nodes = (self.cluster.nodes[position] for position in positions_in(pool.nodes))
            has_node_of_group = any(_is_named_for_group(node, group.name) for node in nodes)
            is_in_group_name = not group.machine_type and f"-{pool.spec.name}-" in f"{group_name}-"
            return has_same_name, has_node_of_group, len(pool.spec.name) if is_in_group_name else 0

        candidates = (
            pool
            for pool in pools
            if pool.is_real and not pool.karpenter_pool and pool.spec.origin.kind != "cluster-autoscaler"
        )
        best_pool = max(candidates, key=rate_match, default=None)
        return best_pool if best_pool and any(rate_match(best_pool)) else None

    def _complete_spec(self, pool: PoolStatus) -> PoolSpec:
        """Fills in from the cluster what the pool's definition leaves open."""
        spec = self._complete_autoscaling(pool)
        nodes = self.cluster.nodes.list_nodes(pool.nodes)
        if not nodes or pool.karpenter_pool:
            return spec
        live_types = {node.metadata.labels.get(INSTANCE_TYPE_LABEL) for node in nodes}
        only_type = live_types.pop() if len(live_types) == 1 and not pool.is_defined_in_files else None
        platform = spec.platform or pool_specs.detect_node_platform(nodes[0])
        return replace(spec, machine_type=spec.machine_type or only_type, platform=platform)

    def _complete_autoscaling(self, pool: PoolStatus) -> PoolSpec:
        spec = pool.spec
        if not pool.node_groups:
            # On EKS a pool's bounds do nothing by themselves: somebody has to install the autoscaler.
            if spec.platform == "eks" and spec.autoscaler == "cluster-autoscaler" and self._is_autoscaler_absent:
                return replace(spec, autoscaler="")
            return spec
        if pool.is_defined_in_files and spec.autoscaler:
            # The definition's bounds are what the user means, even if they have not been applied yet.
            return replace(spec, autoscaler="cluster-autoscaler")
        return replace(
            spec,
            autoscaler="cluster-autoscaler",
            min=_sum_if_all_known([group.min for group in pool.node_groups]),
            max=_sum_if_all_known([group.max for group in pool.node_groups]),
        )

    @cached_property
    def _is_autoscaler_absent(self) -> bool:
        """Whether there is a live cluster, all of whose pods were read, with no sign of cluster-autoscaler."""
        if all(SIMULATED_NODE_ANNOTATION in node.metadata.annotations for node in self.cluster.nodes):
            return False
        return not (self.autoscaler.pods or self.autoscaler.node_groups or self.cluster.why_unread(Pod))


def _is_member(node: Node, spec: PoolSpec) -> bool:
    if SIMULATED_NODE_ANNOTATION in node.metadata.annotations:
        return node.metadata.annotations[SIMULATED_NODE_ANNOTATION] == spec.name
    if spec.member_labels and spec.member_labels.items() <= node.metadata.labels.items():
        return True
    return bool(spec.member_pattern and re.fullmatch(spec.member_pattern, node.name))


def _shorten_group_name(name: str) -> str:
    """Cuts GKE's name of a group, which is the URL of an instance group, down to what its nodes' names start with."""
    return name.rpartition("/")[2].removesuffix("-grp")


def _is_named_for_group(node: Node, group_name: str) -> bool:
    # Azure puts no dash between a scale set's name and a node's number.
    separator = "" if group_name.endswith("vmss") else "-"
    return node.name.startswith(_shorten_group_name(group_name) + separator)


def _sum_if_all_known(sizes: Sequence[int | None]) -> int | None:
    return None if None in sizes else sum(filter(None, sizes))
