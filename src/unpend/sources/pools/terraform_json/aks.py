"""Reads AKS node pools: a cluster's default pool, and those that are resources of their own."""

from collections.abc import Iterator

from unpend.catalog.pool_definitions import PoolSpec
from unpend.catalog.reservations import make_reservation_rule
from unpend.model.objects.nodes import OS_LABEL, REGION_LABEL, Taint
from unpend.sources.pools.managed_clouds import AKS_CLUSTER, AKS_NODE_POOL, make_taint
from unpend.sources.pools.terraform_json.block_values import BlockValues
from unpend.sources.pools.terraform_json.plan_or_state import CloudReader, PlanOrState, choose_kube_version
from unpend.sources.pools.terraform_json.resources import TerraformResource

_VERSION_KEYS = ("current_kubernetes_version", "kubernetes_version")
_DEFAULT_POOL_BLOCK = "default_node_pool"
_POOL_LABEL = "kubernetes.azure.com/agentpool"
_SPOT_TAINT = Taint("kubernetes.azure.com/scalesetpriority", "spot", "NoSchedule")
_CRITICAL_ADDONS_TAINT = Taint("CriticalAddonsOnly", "true", "NoSchedule")
_OVERLAY_MAX_PODS = 250
_AZURE_CNI_MAX_PODS = 30


def _list_pools(plan: PlanOrState) -> Iterator[PoolSpec]:
    for resource in plan.resources_of_type(AKS_CLUSTER):
        values = resource.values.with_own_withheld_list().get_block(_DEFAULT_POOL_BLOCK)
        yield _build_pool(plan, resource, values, resource.values.with_own_withheld_list())
    for resource in plan.resources_of_type(AKS_NODE_POOL):
        cluster = plan.find_cluster_values(resource, "kubernetes_cluster_id", AKS_CLUSTER)
        yield _build_pool(plan, resource, resource.values.with_own_withheld_list(), cluster)


AKS_READER = CloudReader(cluster_type=AKS_CLUSTER, version_keys=_VERSION_KEYS, list_pools=_list_pools)


def _build_pool(plan: PlanOrState, resource: TerraformResource, values: BlockValues, cluster: BlockValues) -> PoolSpec:
    name = values.get_text("name") or resource.fallback_pool_name
    vm_size = values.get_text("vm_size")
    is_autoscaled = values.get_flag("auto_scaling_enabled") or values.get_flag("enable_auto_scaling")
    count = min_count = max_count = values.get_number("node_count", quiet=is_autoscaled)
    if is_autoscaled:
        min_count = values.get_number("min_count")
        max_count = values.get_number("max_count")
    region = cluster.get_text("location").replace(" ", "").lower()
    zone_numbers = values.get_texts("zones") or values.get_texts("availability_zones", quiet=True)
    if resource.type == AKS_CLUSTER:
        origin = plan.origin_of(resource, _DEFAULT_POOL_BLOCK)
        mode = "system"
    else:
        origin = plan.origin_of(resource)
        mode = values.get_text("mode").lower() or "user"

    labels = {_POOL_LABEL: name, "agentpool": name, "kubernetes.azure.com/mode": mode}
    if region:
        labels[REGION_LABEL] = region
    feature_labels, aks_taints = _build_feature_labels_and_taints(plan, values, vm_size)
    user_taints = tuple(taint for taint in _read_node_taints(values) if taint not in aks_taints)
    labels = values.get_mapping("node_labels", computed=True) | labels | feature_labels

    kube_version = choose_kube_version(values.get_text("orchestrator_version", quiet=True), cluster, _VERSION_KEYS)
    max_pods = values.get_number("max_pods", quiet=True) or _find_default_max_pods(values, cluster)
    return PoolSpec(
        name=name,
        origin=origin,
        platform="aks",
        machine_type=vm_size or None,
        count=min_count if count is None else count,
        min=min_count,
        max=max_count,
        autoscaler="cluster-autoscaler" if is_autoscaled else "",
        labels=labels,
        taints=(*user_taints, *aks_taints),
        user_taints=user_taints,
        zones=tuple(f"{region}-{number}" for number in sorted(zone_numbers)) if region else (),
        location=region,
        reservation_rule=make_reservation_rule("aks", kube_version, max_pods),
        member_labels={_POOL_LABEL: name},
        node_prefix=f"aks-{name}",
        unknown_values=values.describe_withheld(),
        has_unknown_labels=values.has_withheld_labels(),
    )


def _build_feature_labels_and_taints(
    plan: PlanOrState, values: BlockValues, vm_size: str
) -> tuple[dict[str, str], list[Taint]]:
    """Returns what AKS adds to a pool that is for critical add-ons, or has spot, Windows or GPU nodes."""
    labels = {}
    taints = []
    if values.get_flag("only_critical_addons_enabled"):
        taints.append(_CRITICAL_ADDONS_TAINT)
    if values.get_text("priority") == "Spot":
        labels[_SPOT_TAINT.key] = _SPOT_TAINT.value
        taints.append(_SPOT_TAINT)
    if values.get_text("os_type") == "Windows":
        labels[OS_LABEL] = "windows"
    machine = plan.catalog.find(vm_size)
    if machine and "nvidia.com/gpu" in machine.devices:
        labels["kubernetes.azure.com/accelerator"] = "nvidia"
    return labels, taints


def _read_node_taints(values: BlockValues) -> Iterator[Taint]:
    for text in values.get_texts("node_taints", computed=True):
        key_and_value, _, effect = text.rpartition(":")
        key, _, value = key_and_value.partition("=")
        yield make_taint(key, value, effect, values.describe_field("node_taints"))


def _find_default_max_pods(values: BlockValues, cluster: BlockValues) -> int | None:
    """Returns the pod limit that the cluster's network implies, or None if the usual one holds."""
    network = cluster.get_block("network_profile")
    if network.get_text("network_plugin_mode").lower() == "overlay":
        return _OVERLAY_MAX_PODS
    # Only whether there is a pod subnet matters, and an id that is withheld shows that there is.
    subnet_values = values.with_own_withheld_list()
    has_pod_subnet = bool(subnet_values.get_text("pod_subnet_id") or subnet_values.withheld)
    if network.get_text("network_plugin") == "azure" and not has_pod_subnet:
        return _AZURE_CNI_MAX_PODS
    return None
