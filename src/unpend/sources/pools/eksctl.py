"""Reads the node groups of an eksctl ClusterConfig.

A pool's address is the index of its document in the file, its section, and its position in that section.
"""

from typing import Annotated, Any, NamedTuple

import msgspec

from unpend.catalog.machine_catalog import MachineCatalog
from unpend.catalog.pool_definitions import PoolDefinitions, PoolOrigin, PoolSpec
from unpend.catalog.reservations import make_reservation_rule
from unpend.errors import InputError
from unpend.model.documents import normalize_document
from unpend.model.kube_versions import KubeVersion
from unpend.model.objects.nodes import OS_LABEL, REGION_LABEL, Taint
from unpend.sources.formats.content import make_printable
from unpend.sources.pools.managed_clouds import (
    EKS_CAPACITY_TYPE_LABEL,
    EKS_NODE_GROUP_LABEL,
    choose_smallest_machine_type,
    infer_autoscaler,
    make_taint,
)

SELF_MANAGED_NODE_GROUPS = "nodeGroups"
MANAGED_NODE_GROUPS = "managedNodeGroups"
_GROUP_NAME_LABEL = "alpha.eksctl.io/nodegroup-name"
_CLUSTER_NAME_LABEL = "alpha.eksctl.io/cluster-name"
_DEFAULT_INSTANCE_TYPE = "m5.large"
_DEFAULT_NODE_COUNT = 2
_Count = Annotated[int, msgspec.Meta(ge=0)]
# eksctl takes a bare number or boolean for text.
_Scalar = str | bool | int | float


class NodeGroupSizes(NamedTuple):
    """A node group's desiredCapacity, minSize and maxSize."""

    desired: int
    min: int
    max: int


class _Taint(msgspec.Struct):
    key: str
    effect: str
    value: _Scalar = ""


class _InstancesDistribution(msgspec.Struct, rename="camel"):
    instance_types: list[str] = []


class _NodeGroup(msgspec.Struct, rename="camel"):
    name: _Scalar = ""
    instance_type: str = ""
    instance_types: list[str] = []
    instances_distribution: _InstancesDistribution | None = None
    instance_selector: dict[str, Any] = {}
    launch_template: dict[str, Any] = {}
    desired_capacity: _Count | None = None
    min_size: _Count | None = None
    max_size: _Count | None = None
    max_pods_per_node: _Count | None = None
    labels: dict[str, _Scalar] = {}
    taints: list[_Taint] | dict[str, str] = []
    availability_zones: list[str] = []
    subnets: list[str] = []
    ami_family: str = ""
    spot: bool = False


class _Metadata(msgspec.Struct):
    name: _Scalar = ""
    region: str = ""
    version: str | float = ""


class _ClusterConfig(msgspec.Struct, rename="camel"):
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    availability_zones: list[str] = []
    node_groups: list[_NodeGroup] = []
    managed_node_groups: list[_NodeGroup] = []


def read_eksctl_config(
    document: object, path: str, document_index: int, catalog: MachineCatalog | None = None
) -> PoolDefinitions | None:
    """Returns the pools of a ClusterConfig, or None if the document is of another kind."""
    if not isinstance(document, dict) or not str(document.get("apiVersion")).startswith("eksctl.io/"):
        return None
    try:
        return _read_cluster_config(document, path, document_index, catalog or MachineCatalog())
    except (InputError, msgspec.ValidationError) as error:
        raise InputError(make_printable(f"{path}: {error}")) from None
    except RecursionError:
        raise InputError(make_printable(f"{path}: is nested more deeply than the limit")) from None


def fill_in_default_sizes(desired: int | None, min_size: int | None, max_size: int | None) -> NodeGroupSizes:
    """Fills in the sizes that a node group leaves out, as eksctl does."""
    if min_size is None:
        min_size = _DEFAULT_NODE_COUNT if desired is None else desired
    if desired is None:
        desired = min_size
    if max_size is None:
        max_size = max(desired, 1)
    return NodeGroupSizes(desired, min_size, max_size)


def _read_cluster_config(
    document: dict[str, Any], path: str, document_index: int, catalog: MachineCatalog
) -> PoolDefinitions:
    config = msgspec.convert(normalize_document(document), _ClusterConfig)
    sections = {SELF_MANAGED_NODE_GROUPS: config.node_groups, MANAGED_NODE_GROUPS: config.managed_node_groups}
    pools = []
    warnings: list[str] = []
    for section, groups in sections.items():
        # Empty entries, which `normalize_document` drops, must not shift the positions that an edit goes by.
        positions = [position for position, entry in enumerate(document.get(section) or ()) if entry is not None]
        for group, position in zip(groups, positions, strict=True):
            origin = PoolOrigin("eksctl", path, (document_index, section, position))
            pools.append(_build_pool(config, group, origin, catalog, warnings))
    names = [pool.name for pool in pools]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"two node groups are named {name}")
    if not pools:
        warnings.append("it has no node group")
    return PoolDefinitions(
        pools,
        kube_version=_read_kube_version(config.metadata),
        warnings=[make_printable(f"{path}: {warning}") for warning in warnings],
    )


def _read_kube_version(metadata: _Metadata) -> str | None:
    version = metadata.version
    if isinstance(version, float):
        # YAML reads a bare 1.30 as 1.3.
        version = f"{version:.2f}"
    return version if KubeVersion.parse(version) else None


def _build_pool(
    config: _ClusterConfig, group: _NodeGroup, origin: PoolOrigin, catalog: MachineCatalog, warnings: list[str]
) -> PoolSpec:
    _, section, position = origin.address
    is_managed = section == MANAGED_NODE_GROUPS
    field = f"{section}[{position}]"
    name = _to_text(group.name) or field
    count, min_size, max_size = fill_in_default_sizes(group.desired_capacity, group.min_size, group.max_size)
    if not min_size <= count <= max_size:
        raise InputError(
            f"{field}: minSize {min_size}, desiredCapacity {count} and maxSize {max_size} are out of order"
        )
    instance_types, unknown_values = _read_instance_types(group)
    taints = _read_taints(group, f"{field}.taints")
    name_label = EKS_NODE_GROUP_LABEL if is_managed else _GROUP_NAME_LABEL
    return PoolSpec(
        name=name,
        origin=origin,
        platform="eks",
        machine_type=choose_smallest_machine_type(instance_types, catalog, name, warnings),
        count=count,
        min=min_size,
        max=max_size,
        autoscaler=infer_autoscaler(min_size, max_size),
        labels=_build_labels(config.metadata, group, name, is_managed=is_managed),
        taints=taints,
        user_taints=taints,
        zones=_read_zones(config, group),
        location=_to_text(config.metadata.region),
        reservation_rule=make_reservation_rule("eks", None, group.max_pods_per_node),
        member_labels={name_label: name},
        unknown_values=unknown_values,
    )


def _build_labels(metadata: _Metadata, group: _NodeGroup, name: str, *, is_managed: bool) -> dict[str, str]:
    """Returns the user's labels, with those that eksctl and EKS add."""
    labels = {make_printable(key): _to_text(value) for key, value in group.labels.items()}
    labels[_GROUP_NAME_LABEL] = name
    if cluster_name := _to_text(metadata.name):
        labels[_CLUSTER_NAME_LABEL] = cluster_name
    if metadata.region:
        labels[REGION_LABEL] = _to_text(metadata.region)
    if group.ami_family.lower().startswith("windows"):
        labels[OS_LABEL] = "windows"
    if is_managed:
        labels[EKS_NODE_GROUP_LABEL] = name
        labels[EKS_CAPACITY_TYPE_LABEL] = "SPOT" if group.spot else "ON_DEMAND"
    return labels


def _read_zones(config: _ClusterConfig, group: _NodeGroup) -> tuple[str, ...]:
    zones = group.availability_zones
    # A group that names subnets is in their zones, which the file does not give.
    if not zones and not group.subnets:
        zones = config.availability_zones
    return tuple(map(make_printable, zones))


def _read_instance_types(group: _NodeGroup) -> tuple[list[str], tuple[str, ...]]:
    """Returns a group's types and, if there are none, the reason why they are not known."""
    if group.instances_distribution and group.instances_distribution.instance_types:
        return list(map(make_printable, group.instances_distribution.instance_types)), ()
    if group.instance_types:
        return list(map(make_printable, group.instance_types)), ()
    if group.instance_type not in ("", "mixed"):
        return [make_printable(group.instance_type)], ()
    if group.instance_selector:
        return [], ("instanceType (instanceSelector chooses it when the group is created)",)
    if group.launch_template:
        return [], ("instanceType (set in a launch template)",)
    return [_DEFAULT_INSTANCE_TYPE], ()


def _read_taints(group: _NodeGroup, field: str) -> tuple[Taint, ...]:
    """Reads a list of taints, or a map from each key to "value:effect"."""
    if isinstance(group.taints, list):
        return tuple(
            make_taint(make_printable(taint.key), _to_text(taint.value), taint.effect, field) for taint in group.taints
        )
    taints = []
    for key, text in group.taints.items():
        value, _, effect = make_printable(text).rpartition(":")
        taints.append(make_taint(make_printable(key), value, effect, field))
    return tuple(taints)


def _to_text(value: _Scalar) -> str:
    return make_printable(value) if isinstance(value, str) else str(value).lower()
