"""Every pool that is known, from definitions, autoscalers and labels, each with its live nodes."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from unpend.model.cluster import Cluster
from unpend.model.documents import typed
from unpend.model.karpenter import NodePool
from unpend.model.node_roles import (
    INSTANCE_TYPE,
    KARPENTER_POOL,
    PROVIDER_LABELS,
    is_control_plane,
    pool_name,
    provider_pool,
)
from unpend.model.node_sets import NodeSet, first, members, set_of
from unpend.model.nodes import Node
from unpend.model.platforms import IMAGINED, is_virtual
from unpend.model.pods import Pod
from unpend.model.pools import Definition, Machine, Origin, Platform, Pool
from unpend.pools.cluster_autoscaler import ClusterAutoscaler, NodeGroup

if TYPE_CHECKING:
    from unpend.model.machines import Catalog

_CLASS_PLATFORMS: dict[str, Platform] = {"EC2NodeClass": "eks", "NodeClass": "eks", "AKSNodeClass": "aks"}
_KEY_PLATFORMS: dict[str, Platform] = {"karpenter.k8s.aws": "eks", "karpenter.azure.com": "aks"}
_AUTO_MODE = {"eks.amazonaws.com/compute-type": "auto"}
_ID_PLATFORMS: dict[str, Platform] = {"hcloud": "hetzner", "aws": "eks", "gce": "gke", "azure": "aks"}


class LivePool(msgspec.Struct, eq=False):
    pool: Pool
    nodes: NodeSet = 0
    # cluster-autoscaler has one for each zone on some clouds.
    groups: list[NodeGroup] = []
    node_pool: NodePool | None = None
    # False for nodes that merely look alike, of which nobody could order another.
    real: bool = True

    @property
    def size(self) -> int:
        """With the nodes that have been ordered and have not come."""
        return max(self.nodes.bit_count(), sum(group.target or 0 for group in self.groups))

    @property
    def coming(self) -> int:
        """How many nodes an autoscaler is adding now."""
        return max(self.size - self.nodes.bit_count(), 1) if any(group.growing for group in self.groups) else 0

    @property
    def hides_labels(self) -> bool:
        """Whether a new node may have labels of which nothing tells."""
        unseen = not self.nodes and self.pool.origin.kind == "cluster-autoscaler"
        return unseen or any(word in one for one in self.pool.unknown for word in ("label", "requirement"))

    def groups_in(self, zone: str) -> list[NodeGroup]:
        """All of them, unless their names tell the zone, as GKE's do and those of per-zone AWS groups often do."""
        return [
            one for one in self.groups if zone and (f"/{zone}/" in one.name or one.name.endswith(zone))
        ] or self.groups

    @property
    def is_defined(self) -> bool:
        return bool(self.pool.origin.path)


class Fleet:
    def __init__(
        self,
        cluster: Cluster,
        definition: Definition,
        machines: tuple[Machine, ...],
        parse: Callable[[str], object],
        as_read: Cluster | None = None,
    ) -> None:
        self.cluster, self.definition, self._machines, self._parse = cluster, definition, machines, parse
        # Without what the definitions would add or change.
        self.as_read = as_read or cluster

    def of(self, cluster: Cluster) -> "Fleet":
        return Fleet(cluster, self.definition, self._machines, self._parse, self.as_read)

    @cached_property
    def autoscaler(self) -> ClusterAutoscaler:
        return ClusterAutoscaler(self.cluster, self._parse)

    @cached_property
    def catalog(self) -> "Catalog":
        from unpend.model.machines import Catalog

        return Catalog(self._machines)

    @cached_property
    def pools(self) -> list[LivePool]:
        found = [*(LivePool(pool) for pool in self.definition.pools), *self._node_pools()]
        named = [LivePool(_of_group(group), groups=[group]) for group in self.autoscaler.groups]
        by_label: dict[tuple[str, bool], list[int]] = {}
        for at, node in enumerate(self.cluster.nodes):
            own = next((one for one in found if _holds(one.pool, node)), None)
            label = provider_pool(node)
            own = own or (
                None
                if label
                else max(
                    (one for one in named if _is_named_for(one.pool, node)),
                    key=lambda one: len(one.pool.name),
                    default=None,
                )
            )
            if own:
                own.nodes |= 1 << at
            elif not is_virtual(node):
                by_label.setdefault((label or pool_name(node), bool(label)), []).append(at)
        found += [self._of_nodes(name, set_of(nodes), real=real) for (name, real), nodes in sorted(by_label.items())]
        for one in named:
            if owner := self._owner(one, found):
                owner.groups += one.groups
                owner.nodes |= one.nodes
            else:
                found.append(one)
        for one in found:
            one.pool = self._completed(one)
        return found

    @cached_property
    def real(self) -> list[LivePool]:
        """Quickly empty on a cluster that shows no sign of pools."""
        signs = self.definition.pools or self._node_pools() or self.autoscaler.groups
        labelled = any(provider_pool(node) for node in self.cluster.nodes)
        return [one for one in self.pools if one.real] if signs or labelled else []

    def holding(self, node: int) -> LivePool | None:
        return next((one for one in self.pools if one.nodes >> node & 1), None)

    def _node_pools(self) -> list[LivePool]:
        """One from a file takes the place of the cluster's, whose status it keeps."""
        found = {one.name: ("", one) for one in self.cluster.all(NodePool)}
        for path, manifest in self.definition.node_pools:
            written = typed(manifest, NodePool)
            found[written.name] = path, replace(written, status=found.get(written.name, ("", written))[1].status)
        return [LivePool(_of_node_pool(path, one), node_pool=one) for path, one in found.values()]

    def _of_nodes(self, name: str, nodes: NodeSet, *, real: bool) -> LivePool:
        node = self.cluster.nodes[first(nodes)]
        by_karpenter = KARPENTER_POOL in node.metadata.labels
        pool = Pool(
            name=name,
            origin=Origin("nodes"),
            autoscaler="karpenter" if by_karpenter else "",
            control_plane=is_control_plane(node),
        )
        return LivePool(pool, nodes, real=real)

    def _owner(self, group: LivePool, pools: list[LivePool]) -> LivePool | None:
        """Clouds build a group's name around its pool's: eks-NAME-ID, aks-NAME-ID-vmss, gke-CLUSTER-NAME-ID-grp."""
        tail = _tail(group.pool.name)

        def likeness(one: LivePool) -> tuple[bool, bool, int]:
            exact = tail in (one.pool.name, one.pool.node_prefix)
            by_node = any(_is_named_for(group.pool, self.cluster.nodes[at]) for at in members(one.nodes))
            around = not group.pool.machine_type and f"-{one.pool.name}-" in f"{tail}-"
            return exact, by_node, len(one.pool.name) * around

        best = max(
            (one for one in pools if one.real and not one.node_pool and one.pool.origin.kind != "cluster-autoscaler"),
            key=likeness,
            default=None,
        )
        return best if best and any(likeness(best)) else None

    @cached_property
    def _lacks_an_autoscaler(self) -> bool:
        """On EKS a pool's bounds do nothing by themselves: somebody has to install it."""
        real = any(IMAGINED not in node.metadata.annotations for node in self.cluster.nodes)
        return real and not (self.autoscaler.pods or self.autoscaler.groups or self.cluster.gap(Pod))

    def _completed(self, one: LivePool) -> Pool:
        """A definition says what is meant. The cluster fills in the rest."""
        pool, nodes = one.pool, [self.cluster.nodes[at] for at in members(one.nodes)]
        if one.groups:
            low, high = (
                None if None in bounds else sum(filter(None, bounds))
                for bounds in zip(*((g.min, g.max) for g in one.groups), strict=True)
            )
            bounds = {} if one.is_defined and pool.autoscaler else {"min": low, "max": high}
            pool = replace(pool, autoscaler="cluster-autoscaler", **bounds)
        elif pool.platform == "eks" and pool.autoscaler == "cluster-autoscaler" and self._lacks_an_autoscaler:
            pool = replace(pool, autoscaler="")
        if nodes and not one.node_pool:
            types = {node.metadata.labels.get(INSTANCE_TYPE) for node in nodes}
            alike = types.pop() if len(types) == 1 and not one.is_defined else None
            pool = replace(pool, machine_type=pool.machine_type or alike, platform=pool.platform or _platform(nodes[0]))
        return pool


def _tail(name: str) -> str:
    return name.rpartition("/")[2].removesuffix("-grp")


def _is_named_for(group: Pool, node: Node) -> bool:
    return node.name.startswith(_tail(group.name) + ("" if group.name.endswith("vmss") else "-"))


def _holds(pool: Pool, node: Node) -> bool:
    if IMAGINED in node.metadata.annotations:
        return node.metadata.annotations[IMAGINED] == pool.name
    labelled = bool(pool.member_labels) and pool.member_labels.items() <= node.metadata.labels.items()
    return labelled or bool(pool.member_pattern and re.fullmatch(pool.member_pattern, node.name))


def _platform(node: Node) -> Platform:
    by_label: Iterator[Platform] = (PROVIDER_LABELS[key] for key in PROVIDER_LABELS if key in node.metadata.labels)
    return next(filter(None, by_label), _ID_PLATFORMS.get(node.spec.provider_id.partition(":")[0], ""))


def _of_group(group: NodeGroup) -> Pool:
    return Pool(
        name=group.name,
        origin=Origin("cluster-autoscaler"),
        platform="hetzner" if group.machine_type else "",
        machine_type=group.machine_type,
        location=group.location,
    )


def _of_node_pool(path: str, one: NodePool) -> Pool:
    template, replicas = one.spec.template, one.spec.replicas
    rules, kind = template.spec.requirements, template.spec.node_class_ref.kind
    domains = [rule.key.partition("/")[0] for rule in rules]
    by_key: Platform = next((_KEY_PLATFORMS[one] for one in domains if one in _KEY_PLATFORMS), "")
    written = [(f"requirement {rule.key}", value) for rule in rules for value in rule.values]
    written += [(f"label {key}", value) for key, value in template.metadata.labels.items()]
    return Pool(
        name=one.name,
        origin=Origin("karpenter", path),
        platform=_CLASS_PLATFORMS.get(kind, by_key),
        unknown=tuple(f"{what} ({value})" for what, value in written if "$" in value or "{{" in value),
        min=replicas or 0,
        max=replicas,
        autoscaler="karpenter",
        labels=template.metadata.labels | {KARPENTER_POOL: one.name} | (_AUTO_MODE if kind == "NodeClass" else {}),
        taints=template.spec.taints,
        member_labels={KARPENTER_POOL: one.name},
    )
