"""AKS node pools: a cluster's default one, and the others."""

from collections.abc import Iterator

from unpend.model.nodes import OS, REGION, Taint
from unpend.model.pools import Origin, Pool
from unpend.model.releases import Release
from unpend.model.reservations import reserver
from unpend.sources.pools.cloud_pools import taint
from unpend.sources.pools.terraform_json.resources import Stack
from unpend.sources.pools.terraform_json.values import Values

CLUSTER = "azurerm_kubernetes_cluster"
VERSION_KEYS = ("current_kubernetes_version", "kubernetes_version")
_POOL = "kubernetes.azure.com/agentpool"
_SPOT = Taint("kubernetes.azure.com/scalesetpriority", "spot", "NoSchedule")
_CRITICAL = Taint("CriticalAddonsOnly", "true", "NoSchedule")


def pools(stack: Stack) -> Iterator[Pool]:
    for cluster in stack.of_type(CLUSTER):
        values = cluster.values.apart().block("default_node_pool")
        origin = stack.origin(cluster, "default_node_pool")
        yield _pool(stack, values, cluster.values.apart(), origin, cluster.label)
    for pool in stack.of_type("azurerm_kubernetes_cluster_node_pool"):
        owner = stack.cluster_of(pool, "kubernetes_cluster_id", CLUSTER)
        yield _pool(stack, pool.values.apart(), owner, stack.origin(pool), pool.label)


def _pool(stack: Stack, values: Values, cluster: Values, origin: Origin, fallback_name: str) -> Pool:
    name = values.text("name") or fallback_name
    size = values.text("vm_size")
    scales = values.flag("auto_scaling_enabled") or values.flag("enable_auto_scaling")
    count = least = most = values.number("node_count", quiet=scales)
    if scales:
        least, most = values.number("min_count"), values.number("max_count")
    region = cluster.text("location").replace(" ", "").lower()
    zones = values.texts("zones") or values.texts("availability_zones", quiet=True)
    mode = "system" if origin.address[1] == CLUSTER else values.text("mode").lower() or "user"
    labels = {_POOL: name, "agentpool": name, "kubernetes.azure.com/mode": mode} | ({REGION: region} if region else {})
    implicit = [_CRITICAL] if values.flag("only_critical_addons_enabled") else []
    if values.text("priority") == "Spot":
        labels[_SPOT.key] = _SPOT.value
        implicit.append(_SPOT)
    if values.text("os_type") == "Windows":
        labels[OS] = "windows"
    if (machine := stack.catalog.find(size)) and "nvidia.com/gpu" in machine.devices:
        labels["kubernetes.azure.com/accelerator"] = "nvidia"
    written = (_taint(text, values.place("node_taints")) for text in values.texts("node_taints", computed=True))
    own = tuple(one for one in written if one not in implicit)
    labels = values.mapping("node_labels", computed=True) | labels
    versions = (values.text("orchestrator_version", quiet=True), *map(cluster.text, VERSION_KEYS))
    release = next(filter(None, map(Release.parse, versions)), None)
    return Pool(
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
        own_taints=own,
        zones=tuple(f"{region}-{zone}" for zone in sorted(zones) if region),
        location=region,
        reserve=reserver("aks", release, values.number("max_pods", quiet=True) or _default_pods(values, cluster)),
        member_labels={_POOL: name},
        node_prefix=f"aks-{name}",
        unknown=tuple(values.withheld),
    )


def _taint(text: str, place: str) -> Taint:
    pair, _, effect = text.rpartition(":")
    key, _, value = pair.partition("=")
    return taint(key, value, effect, place)


def _default_pods(values: Values, cluster: Values) -> int | None:
    network = cluster.block("network_profile")
    if network.text("network_plugin_mode").lower() == "overlay":
        return 250
    probe = values.apart()
    pod_subnet = probe.text("pod_subnet_id") or probe.withheld
    return 30 if network.text("network_plugin") == "azure" and not pod_subnet else None
