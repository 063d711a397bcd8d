"""Builds the Deployments that kube-hetzner installs and pins to control plane nodes."""

from collections.abc import Sequence
from typing import Any

from unpend.catalog.pool_definitions import AddOn, PoolSpec
from unpend.model.quantities import parse_quantity
from unpend.sources.pools.hetzner import release_facts
from unpend.sources.pools.hetzner.module_call import ArgumentReader
from unpend.sources.pools.hetzner.release_facts import ModuleVersion, look_up_for_version

# A container's `resources`: its requests and its limits.
_Resources = dict[str, dict[str, str]]

_AUTOSCALER_CAUTION = (
    "Terraform applies this Deployment again, which undoes a direct change, whenever its manifest changes: "
    "with any edit of autoscaler_nodepools or of the autoscaler's settings, and with an upgrade of the module."
)
_RESOURCES_CAUTION = " To make a change of its resources last, set cluster_autoscaler_resource_values."
_UPGRADE_CONTROLLER_CAUTION = (
    "Terraform applies this Deployment again, which undoes a direct change, whenever the module's add-ons change: "
    "with an edit of their versions or values, and with an upgrade of the module."
)


def build_add_ons(reader: ArgumentReader, version: ModuleVersion, pools: Sequence[PoolSpec]) -> list[AddOn]:
    """Builds the add-ons that are enabled. One whose settings are unknown is left out, and `reader` lists why."""
    # Lists of agents alone do not tell where these would run.
    if not any(pool.control_plane for pool in pools):
        return []
    add_ons = []
    if reader.call.value_at(release_facts.AUTOSCALER_POOLS):
        autoscaler = _build_autoscaler(reader, version, pools)
        if autoscaler:
            add_ons.append(autoscaler)
    if reader.get(("enable_system_upgrade_controller",), bool, default=True):
        add_ons.append(_build_upgrade_controller())
    return add_ons


def _build_autoscaler(reader: ArgumentReader, version: ModuleVersion, pools: Sequence[PoolSpec]) -> AddOn | None:
    resources: _Resources | None = look_up_for_version(version, release_facts.AUTOSCALER_RESOURCES)
    replicas: int | None = 1
    caution = _AUTOSCALER_CAUTION
    if version >= release_facts.AUTOSCALER_VARIABLES_SINCE:
        resources = _read_autoscaler_resources(reader, resources)
        replicas = reader.get(("cluster_autoscaler_replicas",), int, 1)
        caution += _RESOURCES_CAUTION
    if resources is None or replicas is None:
        return None
    command = _build_autoscaler_command(reader, pools)
    roles = look_up_for_version(version, release_facts.AUTOSCALER_ROLES)
    manifest = _build_deployment(
        "kube-system/cluster-autoscaler",
        selector_key="app",
        required_role=roles[-1],
        tolerations=[{"effect": "NoSchedule", "key": role} for role in roles],
        container={"image": "cluster-autoscaler", "command": command, "resources": resources},
    )
    manifest["spec"]["replicas"] = replicas
    return AddOn(manifest, caution)


def _build_autoscaler_command(reader: ArgumentReader, pools: Sequence[PoolSpec]) -> list[str]:
    command = ["./cluster-autoscaler", "--cloud-provider=hetzner"]
    for pool in pools:
        fields = (pool.min, pool.max, pool.machine_type, pool.location, pool.node_prefix)
        is_fully_known = None not in fields and "" not in fields
        if pool.autoscaler and is_fully_known:
            command.append("--nodes=" + ":".join(map(str, fields)))
    extra_args = reader.get(("cluster_autoscaler_extra_args",), list[str]) or []
    return command + extra_args


def _read_autoscaler_resources(reader: ArgumentReader, default: _Resources | None) -> _Resources | None:
    """Returns the autoscaler's requests and limits, or None if they are unknown."""
    has_resources = reader.get(("cluster_autoscaler_resource_limits",), bool, default=True)
    if has_resources is None:
        return None
    if not has_resources:
        return {}
    argument = "cluster_autoscaler_resource_values"
    resources = reader.get((argument,), _Resources, default)
    if resources is None:
        return None
    for section in ("requests", "limits"):
        for resource in ("cpu", "memory"):
            try:
                parse_quantity(resources.get(section, {}).get(resource, ""))
            except ValueError:
                path = (argument, section, resource)
                raise reader.call.make_error(path, "must be an amount such as 100m or 64Mi") from None
    return resources


def _build_upgrade_controller() -> AddOn:
    manifest = _build_deployment(
        "system-upgrade/system-upgrade-controller",
        selector_key="upgrade.cattle.io/controller",
        required_role=release_facts.CONTROL_PLANE_ROLE,
        tolerations=release_facts.UPGRADE_CONTROLLER_TOLERATIONS,
        container={"image": "rancher/system-upgrade-controller"},
    )
    return AddOn(manifest, _UPGRADE_CONTROLLER_CAUTION)


def _build_deployment(
    namespaced_name: str,
    *,
    selector_key: str,
    required_role: str,
    tolerations: list[dict[str, Any]],
    container: dict[str, Any],
) -> dict[str, Any]:
    namespace, name = namespaced_name.split("/")
    terms = [{"matchExpressions": [{"key": required_role, "operator": "Exists"}]}]
    pod_spec = {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}},
        "tolerations": [dict(toleration) for toleration in tolerations],
        "containers": [{"name": name, **container}],
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": namespace, "labels": {selector_key: name}},
        "spec": {
            "replicas": 1,
            "selector": {"matchLabels": {selector_key: name}},
            "template": {"metadata": {"labels": {selector_key: name}}, "spec": pod_spec},
        },
    }
