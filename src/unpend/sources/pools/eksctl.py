"""Reads the node groups of an eksctl ClusterConfig."""

from typing import Annotated, Any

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

MANAGED_NODE_GROUPS = "managedNodeGroups"
_GROUP = "alpha.eksctl.io/nodegroup-name"
_DEFAULT_TYPE, _DEFAULT_COUNT = "m5.large", 2
_Count = Annotated[int, msgspec.Meta(ge=0)]
# eksctl takes a bare number or boolean for text.
_Scalar = str | bool | int | float


class _Taint(msgspec.Struct):
    key: str
    effect: str
    value: _Scalar = ""


class _Distribution(msgspec.Struct, rename="camel"):
    instance_types: list[str] = []


class _Group(msgspec.Struct, rename="camel"):
    name: _Scalar = ""
    instance_type: str = ""
    instance_types: list[str] = []
    instances_distribution: _Distribution | None = None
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


class _Config(msgspec.Struct, rename="camel"):
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    availability_zones: list[str] = []
    node_groups: list[_Group] = []
    managed_node_groups: list[_Group] = []


def read_eksctl_config(
    document: object, path: str, index: int, catalog: MachineCatalog | None = None
) -> PoolDefinitions | None:
    """None if the document is of another kind. `index` is its position in its file."""
    if not isinstance(document, dict) or not str(document.get("apiVersion")).startswith("eksctl.io/"):
        return None
    warnings: list[str] = []
    try:
        config = msgspec.convert(normalize_document(document), _Config)
        sections = {"nodeGroups": config.node_groups, MANAGED_NODE_GROUPS: config.managed_node_groups}
        # Empty entries, which `tidied` drops, must not shift the positions that an edit goes by.
        pools = [
            _pool(
                config,
                group,
                PoolOrigin("eksctl", path, (index, section, position)),
                catalog or MachineCatalog(),
                warnings,
            )
            for section, groups in sections.items()
            for group, position in zip(groups, _filled(document.get(section)), strict=True)
        ]
    except (InputError, msgspec.ValidationError) as error:
        raise InputError(make_printable(f"{path}: {error}")) from None
    except RecursionError:
        raise InputError(make_printable(f"{path}: is nested more deeply than the limit")) from None
    names = [pool.name for pool in pools]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(make_printable(f"{path}: two node groups are named {twice}"))
    if not pools:
        warnings.append("it has no node group")
    written = config.metadata.version
    # YAML reads a bare 1.30 as 1.3.
    version = f"{written:.2f}" if isinstance(written, float) else written
    return PoolDefinitions(
        pools,
        kube_version=version if KubeVersion.parse(version) else None,
        warnings=[make_printable(f"{path}: {warning}") for warning in warnings],
    )


def _filled(entries: list[object] | None) -> list[int]:
    return [position for position, entry in enumerate(entries or ()) if entry is not None]


def _pool(config: _Config, group: _Group, origin: PoolOrigin, catalog: MachineCatalog, warnings: list[str]) -> PoolSpec:
    _, section, position = origin.address
    place = f"{section}[{position}]"
    name = _text(group.name) or place
    count, least, most = fill_in_default_sizes(group.desired_capacity, group.min_size, group.max_size)
    if not least <= count <= most:
        raise InputError(f"{place}: minSize {least}, desiredCapacity {count} and maxSize {most} are out of order")
    labels = {make_printable(key): _text(value) for key, value in group.labels.items()} | {_GROUP: name}
    implicit = {
        "alpha.eksctl.io/cluster-name": _text(config.metadata.name),
        REGION_LABEL: _text(config.metadata.region),
        OS_LABEL: "windows" if group.ami_family.lower().startswith("windows") else "",
    }
    if section == MANAGED_NODE_GROUPS:
        implicit |= {EKS_NODE_GROUP_LABEL: name, EKS_CAPACITY_TYPE_LABEL: "SPOT" if group.spot else "ON_DEMAND"}
    types, unknown = _instance_types(group)
    taints = _taints(group, f"{place}.taints")
    return PoolSpec(
        name=name,
        origin=origin,
        platform="eks",
        machine_type=choose_smallest_machine_type(types, catalog, name, warnings) if types else None,
        count=count,
        min=least,
        max=most,
        autoscaler=infer_autoscaler(least, most),
        labels=labels | {key: value for key, value in implicit.items() if value},
        taints=taints,
        user_taints=taints,
        zones=tuple(
            map(make_printable, group.availability_zones or ([] if group.subnets else config.availability_zones))
        ),
        location=implicit[REGION_LABEL],
        reservation_rule=make_reservation_rule("eks", None, group.max_pods_per_node),
        member_labels={EKS_NODE_GROUP_LABEL if section == MANAGED_NODE_GROUPS else _GROUP: name},
        unknown_values=unknown,
    )


def fill_in_default_sizes(desired: int | None, least: int | None, most: int | None) -> tuple[int, int, int]:
    """Fills in eksctl's defaults."""
    if least is None:
        least = _DEFAULT_COUNT if desired is None else desired
    if desired is None:
        desired = least
    return desired, least, max(desired, 1) if most is None else most


def _instance_types(group: _Group) -> tuple[list[str], tuple[str, ...]]:
    """The types, or why they are not known."""
    mixed = group.instances_distribution.instance_types if group.instances_distribution else []
    single = [group.instance_type] if group.instance_type not in ("", "mixed") else []
    if types := mixed or group.instance_types or single:
        return list(map(make_printable, types)), ()
    if group.instance_selector:
        return [], ("instanceType (instanceSelector chooses it when the group is created)",)
    return ([], ("instanceType (set in a launch template)",)) if group.launch_template else ([_DEFAULT_TYPE], ())


def _taints(group: _Group, place: str) -> tuple[Taint, ...]:
    if isinstance(group.taints, list):
        return tuple(make_taint(make_printable(one.key), _text(one.value), one.effect, place) for one in group.taints)
    parts = {make_printable(key): make_printable(text).rpartition(":") for key, text in group.taints.items()}
    return tuple(make_taint(key, value, effect, place) for key, (value, _, effect) in parts.items())


def _text(value: _Scalar) -> str:
    return make_printable(value) if isinstance(value, str) else str(value).lower()
