"""GKE node pools: resources of their own, a cluster's blocks, and its default pool."""

import re
from collections.abc import Iterator

import msgspec

from unpend.catalog.machine_types.google import ARM_FAMILIES, family_of
from unpend.catalog.pool_definitions import PoolOrigin, PoolSpec
from unpend.catalog.reservations import make_reservation_rule
from unpend.model.kube_versions import KubeVersion
from unpend.model.objects.nodes import OS_LABEL, REGION_LABEL, Taint
from unpend.sources.pools.terraform_json.block_values import BlockValues
from unpend.sources.pools.terraform_json.resources import PlanOrState, TerraformResource

CLUSTER_RESOURCE_TYPE = "google_container_cluster"
VERSION_KEYS = ("master_version", "min_master_version")
_POOL = "cloud.google.com/gke-nodepool"
_DEFAULT_POOL, _DEFAULT_TYPE, _REGIONAL_ZONES = "default-pool", "e2-medium", 3
_ZONE = re.compile(r"(.+[0-9])-[a-z]")
_GPU = Taint("nvidia.com/gpu", "present", "NoSchedule")
_ARM = Taint("kubernetes.io/arch", "arm64", "NoSchedule")
_WINDOWS = Taint("node.kubernetes.io/os", "windows", "NoSchedule")
_SANDBOX = Taint("sandbox.gke.io/runtime", "gvisor", "NoSchedule")


def list_pools(stack: PlanOrState) -> list[PoolSpec]:
    separate = []
    for resource in stack.resources_of_type("google_container_node_pool"):
        values, cluster = (
            resource.values.with_own_withheld_list(),
            stack.find_cluster_values(resource, "cluster", CLUSTER_RESOURCE_TYPE),
        )
        separate.append(_pool(stack, values, cluster, stack.origin_of(resource), _name(values, resource)))
    # In a state, a cluster lists those again.
    taken = {pool.name for pool in separate}
    found = [
        *(pool for one in stack.resources_of_type(CLUSTER_RESOURCE_TYPE) for pool in _inline(stack, one, taken)),
        *separate,
    ]
    if all(_GPU in pool.taints for pool in found) and stack.resources_of_type(CLUSTER_RESOURCE_TYPE):
        # GKE taints GPU nodes only where the system pods have somewhere else to go.
        return [msgspec.structs.replace(pool, taints=tuple(t for t in pool.taints if t != _GPU)) for pool in found]
    return found


def _inline(stack: PlanOrState, resource: TerraformResource, taken: set[str]) -> Iterator[PoolSpec]:
    cluster = resource.values.with_own_withheld_list()
    if cluster.get_flag("enable_autopilot"):
        stack.warnings.append(f"{cluster.address} is an Autopilot cluster, whose nodes GKE chooses")
        return
    removed = cluster.get_flag("remove_default_node_pool")
    blocks = cluster.get_blocks("node_pool", quiet=True)
    if not blocks and not removed:
        yield _pool(stack, cluster.with_own_withheld_list(), cluster, stack.origin_of(resource), _DEFAULT_POOL)
    for block in blocks:
        values = block.with_own_withheld_list()
        name = _name(values, resource)
        if name not in taken and not (removed and name == _DEFAULT_POOL):
            is_default = name == _DEFAULT_POOL and cluster.get_number("initial_node_count")
            yield _pool(
                stack, values, cluster, stack.origin_of(resource, *(() if is_default else ("node_pool",))), name
            )


def _name(values: BlockValues, resource: TerraformResource) -> str:
    return (
        values.get_text("name", computed=True)
        or values.get_text("name_prefix", quiet=True).rstrip("-")
        or resource.fallback_pool_name
    )


def _pool(stack: PlanOrState, values: BlockValues, cluster: BlockValues, origin: PoolOrigin, name: str) -> PoolSpec:
    config = values.get_block("node_config", computed=True)
    machine_type = config.get_text("machine_type", computed=True)
    if not config.is_withheld("machine_type") and not values.is_withheld("node_config"):
        machine_type = machine_type or _DEFAULT_TYPE
    labels, implicit, gpus = _traits(stack, config, machine_type)
    own = tuple(one for one in config.get_taints("taint", computed=True) if one not in implicit)
    labels = config.get_mapping("labels", computed=True) | labels | {_POOL: name}
    location = values.get_text("location", quiet=True) or cluster.get_text("location")
    home = _ZONE.fullmatch(location)
    if location:
        labels[REGION_LABEL] = home[1] if home else location
    # The default pool's values are the cluster's, whose node_locations leave out its own zone.
    chosen = (
        []
        if origin.address[1:] == (CLUSTER_RESOURCE_TYPE,) and not values.path
        else values.get_texts("node_locations", quiet=True)
    )
    zones = tuple(sorted(set(chosen or [*cluster.get_texts("node_locations"), *([location] if home else [])])))
    if location and not zones:
        stack.warnings.append(f"pool {name} is regional and names no zones; GKE's default of three is assumed")
    count, least, most, scales = _counts(values, len(zones) or (_REGIONAL_ZONES if location else 0))
    versions = (values.get_text("version", quiet=True), *map(cluster.get_text, VERSION_KEYS))
    max_pods = values.get_number("max_pods_per_node", quiet=True) or cluster.get_number("default_max_pods_per_node")
    return PoolSpec(
        name=name,
        origin=origin,
        platform="gke",
        machine_type=machine_type or None,
        count=count,
        min=least,
        max=most,
        autoscaler="cluster-autoscaler" if scales else "",
        labels=labels,
        taints=(*own, *implicit),
        user_taints=own,
        zones=zones,
        devices={_GPU.key: gpus} if gpus else {},
        location=location,
        reservation_rule=make_reservation_rule(
            "gke", next(filter(None, map(KubeVersion.parse, versions)), None), max_pods
        ),
        member_labels={_POOL: name},
        unknown_values=tuple(values.withheld),
    )


def _traits(stack: PlanOrState, config: BlockValues, machine_type: str) -> tuple[dict[str, str], list[Taint], int]:
    """The labels and taints that GKE adds, and the GPUs that are attached."""
    labels = {f"cloud.google.com/gke-{kind}": "true" for kind in ("spot", "preemptible") if config.get_flag(kind)}
    machine, gpus = stack.catalog.find(machine_type), 0
    for accelerator in config.get_blocks("guest_accelerator", computed=True):
        if count := accelerator.get_number("count"):
            shares = accelerator.get_block("gpu_sharing_config", quiet=True).get_number("max_shared_clients_per_gpu")
            gpus += count * (shares or 1)
            labels["cloud.google.com/gke-accelerator"] = accelerator.get_text("type")
    taints = [_GPU] if gpus or (machine and _GPU.key in machine.devices) else []
    if family_of(machine_type) in ARM_FAMILIES or (machine and machine.arch == "arm64"):
        taints.append(_ARM)
    if config.get_text("image_type", quiet=True).upper().startswith("WINDOWS"):
        labels[OS_LABEL] = "windows"
        taints.append(_WINDOWS)
    if config.get_blocks("sandbox_config", quiet=True):
        labels[_SANDBOX.key] = _SANDBOX.value
        taints.append(_SANDBOX)
    return labels, taints, gpus


def _counts(values: BlockValues, zones: int) -> tuple[int | None, int | None, int | None, bool]:
    """The count and its bounds over all zones, and whether it is autoscaled."""
    if not zones:
        values.withheld.append("location (not known, and the counts are for each zone)")

    def total(each: int | None) -> int | None:
        return each * zones if zones and each is not None else None

    scaling = values.get_blocks("autoscaling")
    each = values.get_number("node_count", quiet=bool(scaling), computed=True)
    if each is None:
        each = values.get_number("initial_node_count", quiet=bool(scaling), computed=True)
    count = total(each)
    if not scaling:
        return count, count, count, False
    least: int | None
    if most := scaling[0].get_number("total_max_node_count"):
        least = scaling[0].get_number("total_min_node_count") or 0
    else:
        least, most = (
            total(scaling[0].get_number("min_node_count") or 0),
            total(scaling[0].get_number("max_node_count")),
        )
    return least if count is None else count, least, most, True
