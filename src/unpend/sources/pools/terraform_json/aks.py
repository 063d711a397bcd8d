"""AKS node pools: a cluster's default one, and the others."""

from collections.abc import Iterator

from unpend.catalog.pool_definitions import PoolOrigin, PoolSpec
from unpend.catalog.reservations import make_reservation_rule
from unpend.model.kube_versions import KubeVersion
from unpend.model.objects.nodes import OS_LABEL, REGION_LABEL, Taint
from unpend.sources.pools.managed_clouds import make_taint
from unpend.sources.pools.terraform_json.block_values import BlockValues
from unpend.sources.pools.terraform_json.resources import PlanOrState

CLUSTER_RESOURCE_TYPE = "azurerm_kubernetes_cluster"
VERSION_KEYS = ("current_kubernetes_version", "kubernetes_version")
_POOL = "kubernetes.azure.com/agentpool"
_SPOT = Taint("kubernetes.azure.com/scalesetpriority", "spot", "NoSchedule")
_CRITICAL = Taint("CriticalAddonsOnly", "true", "NoSchedule")


def list_pools(stack: PlanOrState) -> Iterator[PoolSpec]:
    for cluster in stack.resources_of_type(CLUSTER_RESOURCE_TYPE):
        values = cluster.values.with_own_withheld_list().get_block("default_node_pool")
        origin = stack.origin_of(cluster, "default_node_pool")
        yield _pool(stack, values, cluster.values.with_own_withheld_list(), origin, cluster.fallback_pool_name)
    for pool in stack.resources_of_type("azurerm_kubernetes_cluster_node_pool"):
        owner = stack.find_cluster_values(pool, "kubernetes_cluster_id", CLUSTER_RESOURCE_TYPE)
        yield _pool(stack, pool.values.with_own_withheld_list(), owner, stack.origin_of(pool), pool.fallback_pool_name)


def _pool(
    stack: PlanOrState, values: BlockValues, cluster: BlockValues, origin: PoolOrigin, fallback_name: str
) -> PoolSpec:
    name = values.get_text("name") or fallback_name
    size = values.get_text("vm_size")
    scales = values.get_flag("auto_scaling_enabled") or values.get_flag("enable_auto_scaling")
    count = least = most = values.get_number("node_count", quiet=scales)
    if scales:
        least, most = values.get_number("min_count"), values.get_number("max_count")
    region = cluster.get_text("location").replace(" ", "").lower()
    zones = values.get_texts("zones") or values.get_texts("availability_zones", quiet=True)
    mode = "system" if origin.address[1] == CLUSTER_RESOURCE_TYPE else values.get_text("mode").lower() or "user"
    labels = {_POOL: name, "agentpool": name, "kubernetes.azure.com/mode": mode} | (
        {REGION_LABEL: region} if region else {}
    )
    implicit = [_CRITICAL] if values.get_flag("only_critical_addons_enabled") else []
    if values.get_text("priority") == "Spot":
        labels[_SPOT.key] = _SPOT.value
        implicit.append(_SPOT)
    if values.get_text("os_type") == "Windows":
        labels[OS_LABEL] = "windows"
    if (machine := stack.catalog.find(size)) and "nvidia.com/gpu" in machine.devices:
        labels["kubernetes.azure.com/accelerator"] = "nvidia"
    written = (
        _taint(text, values.describe_field("node_taints")) for text in values.get_texts("node_taints", computed=True)
    )
    own = tuple(one for one in written if one not in implicit)
    labels = values.get_mapping("node_labels", computed=True) | labels
    versions = (values.get_text("orchestrator_version", quiet=True), *map(cluster.get_text, VERSION_KEYS))
    release = next(filter(None, map(KubeVersion.parse, versions)), None)
    return PoolSpec(
        name=name,
        origin=origin,
        platform="aks",
        machine_type=size or None,
        count=least if count is None else count,
        min=least,
        max=most,
        autoscaler="cluster-autoscaler" if scales else "",
        labels=labels,
        taints=(*own, *implicit),
        user_taints=own,
        zones=tuple(f"{region}-{zone}" for zone in sorted(zones) if region),
        location=region,
        reservation_rule=make_reservation_rule(
            "aks", release, values.get_number("max_pods", quiet=True) or _default_pods(values, cluster)
        ),
        member_labels={_POOL: name},
        node_prefix=f"aks-{name}",
        unknown_values=tuple(values.withheld),
    )


def _taint(text: str, place: str) -> Taint:
    pair, _, effect = text.rpartition(":")
    key, _, value = pair.partition("=")
    return make_taint(key, value, effect, place)


def _default_pods(values: BlockValues, cluster: BlockValues) -> int | None:
    network = cluster.get_block("network_profile")
    if network.get_text("network_plugin_mode").lower() == "overlay":
        return 250
    probe = values.with_own_withheld_list()
    pod_subnet = probe.get_text("pod_subnet_id") or probe.withheld
    return 30 if network.get_text("network_plugin") == "azure" and not pod_subnet else None
