"""Reads GKE node pools: resources of their own, the node_pool blocks of a cluster, and its default pool."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from unpend.catalog.machine_types.google import ARM_FAMILIES, family_of
from unpend.catalog.pool_definitions import PoolOrigin, PoolSpec
from unpend.catalog.reservations import make_reservation_rule
from unpend.model.objects.nodes import OS_LABEL, REGION_LABEL, Taint
from unpend.sources.pools.managed_clouds import GKE_CLUSTER, GKE_DEFAULT_ZONE_COUNT, GKE_NODE_POOL
from unpend.sources.pools.terraform_json.block_values import BlockValues, WithheldValue
from unpend.sources.pools.terraform_json.plan_or_state import CloudReader, PlanOrState, choose_kube_version
from unpend.sources.pools.terraform_json.resources import TerraformResource

_VERSION_KEYS = ("master_version", "min_master_version")
_POOL_LABEL = "cloud.google.com/gke-nodepool"
_DEFAULT_POOL_NAME = "default-pool"
_DEFAULT_MACHINE_TYPE = "e2-medium"
_ZONE = re.compile(r"(?P<region>.+[0-9])-[a-z]")
_GPU_RESOURCE = "nvidia.com/gpu"
_GPU_TAINT = Taint(_GPU_RESOURCE, "present", "NoSchedule")
_ARM_TAINT = Taint("kubernetes.io/arch", "arm64", "NoSchedule")
_WINDOWS_TAINT = Taint("node.kubernetes.io/os", "windows", "NoSchedule")
_SANDBOX_TAINT = Taint("sandbox.gke.io/runtime", "gvisor", "NoSchedule")


class _NodeFeatures(NamedTuple):
    """The labels and taints that GKE adds for a node_config, and the GPUs that it attaches."""

    labels: dict[str, str]
    taints: list[Taint]
    gpu_count: int


class _PoolSize(NamedTuple):
    """A pool's numbers of nodes, over all its zones."""

    nodes: int | None
    min_nodes: int | None
    max_nodes: int | None
    is_autoscaled: bool


def _list_pools(plan: PlanOrState) -> list[PoolSpec]:
    separate_pools = [_build_separate_pool(plan, resource) for resource in plan.resources_of_type(GKE_NODE_POOL)]
    separate_names = {pool.name for pool in separate_pools}
    clusters = plan.resources_of_type(GKE_CLUSTER)
    pools = [pool for cluster in clusters for pool in _list_inline_pools(plan, cluster, separate_names)]
    pools += separate_pools
    if clusters and all(_GPU_TAINT in pool.taints for pool in pools):
        # GKE taints GPU nodes only where the system pods have somewhere else to go.
        return [_without_gpu_taint(pool) for pool in pools]
    return pools


GKE_READER = CloudReader(cluster_type=GKE_CLUSTER, version_keys=_VERSION_KEYS, list_pools=_list_pools)


def _without_gpu_taint(pool: PoolSpec) -> PoolSpec:
    return msgspec.structs.replace(pool, taints=tuple(taint for taint in pool.taints if taint != _GPU_TAINT))


def _build_separate_pool(plan: PlanOrState, resource: TerraformResource) -> PoolSpec:
    values = resource.values.with_own_withheld_list()
    cluster = plan.find_cluster_values(resource, "cluster", GKE_CLUSTER)
    return _build_pool(plan, values, cluster, plan.origin_of(resource), _read_pool_name(values, resource))


def _list_inline_pools(plan: PlanOrState, resource: TerraformResource, separate_names: set[str]) -> Iterator[PoolSpec]:
    """Yields the pools that a cluster's resource defines. It skips the separate ones, which a state repeats."""
    cluster = resource.values.with_own_withheld_list()
    if cluster.get_flag("enable_autopilot"):
        plan.warnings.append(f"{cluster.address} is an Autopilot cluster, whose nodes GKE chooses")
        return
    removes_default_pool = cluster.get_flag("remove_default_node_pool")
    blocks = cluster.get_blocks("node_pool", quiet=True)
    if not blocks and not removes_default_pool:
        yield _build_pool(plan, cluster.with_own_withheld_list(), cluster, plan.origin_of(resource), _DEFAULT_POOL_NAME)
    for block in blocks:
        values = block.with_own_withheld_list()
        name = _read_pool_name(values, resource)
        if name in separate_names or (removes_default_pool and name == _DEFAULT_POOL_NAME):
            continue
        if name == _DEFAULT_POOL_NAME and cluster.get_number("initial_node_count"):
            # A state shows the default pool as a block, but the cluster's own arguments define it.
            origin = plan.origin_of(resource)
        else:
            origin = plan.origin_of(resource, "node_pool")
        yield _build_pool(plan, values, cluster, origin, name)


def _read_pool_name(values: BlockValues, resource: TerraformResource) -> str:
    return (
        values.get_text("name", computed=True)
        or values.get_text("name_prefix", quiet=True).rstrip("-")
        or resource.fallback_pool_name
    )


def _build_pool(
    plan: PlanOrState, values: BlockValues, cluster: BlockValues, origin: PoolOrigin, name: str
) -> PoolSpec:
    node_config = values.get_block("node_config", computed=True)
    machine_type = node_config.get_text("machine_type", computed=True)
    is_type_withheld = node_config.is_withheld("machine_type") or values.is_withheld("node_config")
    if not machine_type and not is_type_withheld:
        machine_type = _DEFAULT_MACHINE_TYPE
    features = _read_node_features(plan, node_config, machine_type)
    written_taints = node_config.get_taints("taint", computed=True)
    user_taints = tuple(taint for taint in written_taints if taint not in features.taints)
    labels = node_config.get_mapping("labels", computed=True) | features.labels | {_POOL_LABEL: name}

    location = values.get_text("location", quiet=True) or cluster.get_text("location")
    if location:
        zone = _ZONE.fullmatch(location)
        labels[REGION_LABEL] = zone["region"] if zone else location
    zones = _read_zones(values, cluster, origin, location)
    zone_count = len(zones)
    if location and not zones:
        plan.warnings.append(f"pool {name} is regional and names no zones; GKE's default of three is assumed")
        zone_count = GKE_DEFAULT_ZONE_COUNT
    size = _read_size(values, zone_count)

    kube_version = choose_kube_version(values.get_text("version", quiet=True), cluster, _VERSION_KEYS)
    max_pods = values.get_number("max_pods_per_node", quiet=True) or cluster.get_number("default_max_pods_per_node")
    return PoolSpec(
        name=name,
        origin=origin,
        platform="gke",
        machine_type=machine_type or None,
        count=size.nodes,
        min=size.min_nodes,
        max=size.max_nodes,
        autoscaler="cluster-autoscaler" if size.is_autoscaled else "",
        labels=labels,
        taints=(*user_taints, *features.taints),
        user_taints=user_taints,
        zones=zones,
        devices={_GPU_RESOURCE: features.gpu_count} if features.gpu_count else {},
        location=location,
        reservation_rule=make_reservation_rule("gke", kube_version, max_pods),
        member_labels={_POOL_LABEL: name},
        unknown_values=values.describe_withheld(),
        has_unknown_labels=values.has_withheld_labels(),
    )


def _read_node_features(plan: PlanOrState, node_config: BlockValues, machine_type: str) -> _NodeFeatures:
    labels = {f"cloud.google.com/gke-{flag}": "true" for flag in ("spot", "preemptible") if node_config.get_flag(flag)}
    gpu_count = 0
    for accelerator in node_config.get_blocks("guest_accelerator", computed=True):
        if count := accelerator.get_number("count"):
            sharing = accelerator.get_block("gpu_sharing_config", quiet=True)
            clients_per_gpu = sharing.get_number("max_shared_clients_per_gpu") or 1
            gpu_count += count * clients_per_gpu
            labels["cloud.google.com/gke-accelerator"] = accelerator.get_text("type")
    taints = []
    machine = plan.catalog.find(machine_type)
    if gpu_count or (machine and _GPU_RESOURCE in machine.devices):
        taints.append(_GPU_TAINT)
    if family_of(machine_type) in ARM_FAMILIES or (machine and machine.arch == "arm64"):
        taints.append(_ARM_TAINT)
    if node_config.get_text("image_type", quiet=True).upper().startswith("WINDOWS"):
        labels[OS_LABEL] = "windows"
        taints.append(_WINDOWS_TAINT)
    if node_config.get_blocks("sandbox_config", quiet=True):
        labels[_SANDBOX_TAINT.key] = _SANDBOX_TAINT.value
        taints.append(_SANDBOX_TAINT)
    return _NodeFeatures(labels, taints, gpu_count)


def _read_zones(values: BlockValues, cluster: BlockValues, origin: PoolOrigin, location: str) -> tuple[str, ...]:
    """Returns the zones that the pool names, or else its cluster's."""
    # The default pool's values are the cluster's, whose node_locations leave out the cluster's own zone.
    has_cluster_values = origin.address[1] == GKE_CLUSTER and not values.path
    zones: set[str] = set()
    if not has_cluster_values:
        zones.update(values.get_texts("node_locations", quiet=True))
    if not zones:
        zones.update(cluster.get_texts("node_locations"))
        if _ZONE.fullmatch(location):
            zones.add(location)
    return tuple(sorted(zones))


def _read_size(values: BlockValues, zone_count: int) -> _PoolSize:
    """Reads a pool's counts, most of which GKE takes for each zone. `zone_count` is 0 if it is unknown."""
    if not zone_count:
        values.withheld.append(WithheldValue(("location",), "not known, and the counts are for each zone"))

    def multiply_by_zones(per_zone: int | None) -> int | None:
        if per_zone is None or not zone_count:
            return None
        return per_zone * zone_count

    autoscaling_blocks = values.get_blocks("autoscaling")
    is_autoscaled = bool(autoscaling_blocks)
    nodes_per_zone = values.get_number("node_count", quiet=is_autoscaled, computed=True)
    if nodes_per_zone is None:
        nodes_per_zone = values.get_number("initial_node_count", quiet=is_autoscaled, computed=True)
    nodes = multiply_by_zones(nodes_per_zone)
    if not is_autoscaled:
        return _PoolSize(nodes, nodes, nodes, is_autoscaled=False)

    autoscaling = autoscaling_blocks[0]
    min_nodes: int | None
    if max_nodes := autoscaling.get_number("total_max_node_count"):
        min_nodes = autoscaling.get_number("total_min_node_count") or 0
    else:
        min_nodes = multiply_by_zones(autoscaling.get_number("min_node_count") or 0)
        max_nodes = multiply_by_zones(autoscaling.get_number("max_node_count"))
    return _PoolSize(min_nodes if nodes is None else nodes, min_nodes, max_nodes, is_autoscaled=True)
