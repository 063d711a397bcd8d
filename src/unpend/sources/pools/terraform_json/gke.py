"""GKE node pools: resources of their own, a cluster's blocks, and its default pool."""

import re
from collections.abc import Iterator

import msgspec

from unpend.model.machine_types.google import ARM_FAMILIES, family
from unpend.model.nodes import OS, REGION, Taint
from unpend.model.pools import Origin, Pool
from unpend.model.releases import Release
from unpend.model.reservations import reserver
from unpend.sources.pools.terraform_json.resources import Resource, Stack
from unpend.sources.pools.terraform_json.values import Values

CLUSTER = "google_container_cluster"
VERSION_KEYS = ("master_version", "min_master_version")
_POOL = "cloud.google.com/gke-nodepool"
_DEFAULT_POOL, _DEFAULT_TYPE, _REGIONAL_ZONES = "default-pool", "e2-medium", 3
_ZONE = re.compile(r"(.+[0-9])-[a-z]")
_GPU = Taint("nvidia.com/gpu", "present", "NoSchedule")
_ARM = Taint("kubernetes.io/arch", "arm64", "NoSchedule")
_WINDOWS = Taint("node.kubernetes.io/os", "windows", "NoSchedule")
_SANDBOX = Taint("sandbox.gke.io/runtime", "gvisor", "NoSchedule")


def pools(stack: Stack) -> list[Pool]:
    separate = []
    for resource in stack.of_type("google_container_node_pool"):
        values, cluster = resource.values.apart(), stack.cluster_of(resource, "cluster", CLUSTER)
        separate.append(_pool(stack, values, cluster, stack.origin(resource), _name(values, resource)))
    # In a state, a cluster lists those again.
    taken = {pool.name for pool in separate}
    found = [*(pool for one in stack.of_type(CLUSTER) for pool in _inline(stack, one, taken)), *separate]
    if all(_GPU in pool.taints for pool in found) and stack.of_type(CLUSTER):
        # GKE taints GPU nodes only where the system pods have somewhere else to go.
        return [msgspec.structs.replace(pool, taints=tuple(t for t in pool.taints if t != _GPU)) for pool in found]
    return found


def _inline(stack: Stack, resource: Resource, taken: set[str]) -> Iterator[Pool]:
    cluster = resource.values.apart()
    if cluster.flag("enable_autopilot"):
        stack.warnings.append(f"{cluster.address} is an Autopilot cluster, whose nodes GKE chooses")
        return
    removed = cluster.flag("remove_default_node_pool")
    blocks = cluster.blocks("node_pool", quiet=True)
    if not blocks and not removed:
        yield _pool(stack, cluster.apart(), cluster, stack.origin(resource), _DEFAULT_POOL)
    for block in blocks:
        values = block.apart()
        name = _name(values, resource)
        if name not in taken and not (removed and name == _DEFAULT_POOL):
            is_default = name == _DEFAULT_POOL and cluster.number("initial_node_count")
            yield _pool(stack, values, cluster, stack.origin(resource, *(() if is_default else ("node_pool",))), name)


def _name(values: Values, resource: Resource) -> str:
    return values.text("name", computed=True) or values.text("name_prefix", quiet=True).rstrip("-") or resource.label


def _pool(stack: Stack, values: Values, cluster: Values, origin: Origin, name: str) -> Pool:
    config = values.block("node_config", computed=True)
    machine_type = config.text("machine_type", computed=True)
    if not config.withholds("machine_type") and not values.withholds("node_config"):
        machine_type = machine_type or _DEFAULT_TYPE
    labels, implicit, gpus = _traits(stack, config, machine_type)
    own = tuple(one for one in config.taints("taint", computed=True) if one not in implicit)
    labels = config.mapping("labels", computed=True) | labels | {_POOL: name}
    location = values.text("location", quiet=True) or cluster.text("location")
    home = _ZONE.fullmatch(location)
    if location:
        labels[REGION] = home[1] if home else location
    # The default pool's values are the cluster's, whose node_locations leave out its own zone.
    chosen = [] if origin.address[1:] == (CLUSTER,) and not values.path else values.texts("node_locations", quiet=True)
    zones = tuple(sorted(set(chosen or [*cluster.texts("node_locations"), *([location] if home else [])])))
    if location and not zones:
        stack.warnings.append(f"pool {name} is regional and names no zones; GKE's default of three is assumed")
    count, least, most, scales = _counts(values, len(zones) or (_REGIONAL_ZONES if location else 0))
    versions = (values.text("version", quiet=True), *map(cluster.text, VERSION_KEYS))
    max_pods = values.number("max_pods_per_node", quiet=True) or cluster.number("default_max_pods_per_node")
    return Pool(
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
        own_taints=own,
        zones=zones,
        devices={_GPU.key: gpus} if gpus else {},
        location=location,
        reserve=reserver("gke", next(filter(None, map(Release.parse, versions)), None), max_pods),
        member_labels={_POOL: name},
        unknown=tuple(values.withheld),
    )


def _traits(stack: Stack, config: Values, machine_type: str) -> tuple[dict[str, str], list[Taint], int]:
    """The labels and taints that GKE adds, and the GPUs that are attached."""
    labels = {f"cloud.google.com/gke-{kind}": "true" for kind in ("spot", "preemptible") if config.flag(kind)}
    machine, gpus = stack.catalog.find(machine_type), 0
    for accelerator in config.blocks("guest_accelerator", computed=True):
        if count := accelerator.number("count"):
            shares = accelerator.block("gpu_sharing_config", quiet=True).number("max_shared_clients_per_gpu")
            gpus += count * (shares or 1)
            labels["cloud.google.com/gke-accelerator"] = accelerator.text("type")
    taints = [_GPU] if gpus or (machine and _GPU.key in machine.devices) else []
    if family(machine_type) in ARM_FAMILIES or (machine and machine.arch == "arm64"):
        taints.append(_ARM)
    if config.text("image_type", quiet=True).upper().startswith("WINDOWS"):
        labels[OS] = "windows"
        taints.append(_WINDOWS)
    if config.blocks("sandbox_config", quiet=True):
        labels[_SANDBOX.key] = _SANDBOX.value
        taints.append(_SANDBOX)
    return labels, taints, gpus


def _counts(values: Values, zones: int) -> tuple[int | None, int | None, int | None, bool]:
    """The count and its bounds over all zones, and whether it is autoscaled."""
    if not zones:
        values.withheld.append("location (not known, and the counts are for each zone)")

    def total(each: int | None) -> int | None:
        return each * zones if zones and each is not None else None

    scaling = values.blocks("autoscaling")
    each = values.number("node_count", quiet=bool(scaling), computed=True)
    if each is None:
        each = values.number("initial_node_count", quiet=bool(scaling), computed=True)
    count = total(each)
    if not scaling:
        return count, count, count, False
    least: int | None
    if most := scaling[0].number("total_max_node_count"):
        least = scaling[0].number("total_min_node_count") or 0
    else:
        least, most = total(scaling[0].number("min_node_count") or 0), total(scaling[0].number("max_node_count"))
    return least if count is None else count, least, most, True
