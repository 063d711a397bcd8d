"""The Deployments that kube-hetzner binds to control planes."""

from collections.abc import Sequence
from typing import Any

from unpend.catalog.pool_definitions import AddOn, PoolSpec
from unpend.model import quantities
from unpend.sources.pools.hetzner import release_facts as facts
from unpend.sources.pools.hetzner.module_call import ArgumentReader
from unpend.sources.pools.hetzner.release_facts import ModuleVersion

_AUTOSCALER_CAUTION = (
    "Terraform applies this Deployment again, which undoes a direct change, whenever its manifest changes: "
    "with any edit of autoscaler_nodepools or of the autoscaler's settings, and with an upgrade of the module."
)
_RESOURCES_CAUTION = " To make a change of its resources last, set cluster_autoscaler_resource_values."
_UPGRADER_CAUTION = (
    "Terraform applies this Deployment again, which undoes a direct change, whenever the module's add-ons change: "
    "with an edit of their versions or values, and with an upgrade of the module."
)


def build_add_ons(reading: ArgumentReader, version: ModuleVersion, pools: Sequence[PoolSpec]) -> list[AddOn]:
    """One whose needs cannot be evaluated is left out, and `reading` names the cause."""
    # Lists of agents alone do not tell where these would run.
    if not any(pool.control_plane for pool in pools):
        return []
    found = [_autoscaler(reading, version, pools)] if reading.call.value_at(facts.AUTOSCALER_POOLS) else []
    if reading.get(("enable_system_upgrade_controller",), bool, default=True):
        found.append(_upgrader())
    return [one for one in found if one]


def _autoscaler(reading: ArgumentReader, version: ModuleVersion, pools: Sequence[PoolSpec]) -> AddOn | None:
    has_variables = version >= facts.AUTOSCALER_VARIABLES_SINCE
    resources: dict[str, dict[str, str]] | None = facts.look_up_for_version(version, facts.AUTOSCALER_RESOURCES)
    replicas: int | None = 1
    if has_variables:
        resources = _chosen_resources(reading, resources)
        replicas = reading.get(("cluster_autoscaler_replicas",), int, 1)
    if resources is None or replicas is None:
        return None
    groups = [(one.min, one.max, one.machine_type, one.location, one.node_prefix) for one in pools if one.autoscaler]
    command = [
        "./cluster-autoscaler",
        "--cloud-provider=hetzner",
        *("--nodes=" + ":".join(map(str, group)) for group in groups if None not in group and "" not in group),
        *(reading.get(("cluster_autoscaler_extra_args",), list[str]) or ()),
    ]
    roles = facts.look_up_for_version(version, facts.AUTOSCALER_ROLES)
    container = {"image": "cluster-autoscaler", "command": command, "resources": resources}
    tolerations = [{"effect": "NoSchedule", "key": role} for role in roles]
    manifest = _deployment("kube-system/cluster-autoscaler", "app", roles[-1], tolerations, container)
    manifest["spec"]["replicas"] = replicas
    return AddOn(manifest, _AUTOSCALER_CAUTION + _RESOURCES_CAUTION * has_variables)


def _chosen_resources(
    reading: ArgumentReader, default: dict[str, dict[str, str]] | None
) -> dict[str, dict[str, str]] | None:
    is_limited = reading.get(("cluster_autoscaler_resource_limits",), bool, default=True)
    if not is_limited:
        return None if is_limited is None else {}
    place = ("cluster_autoscaler_resource_values",)
    resources = reading.get(place, dict[str, dict[str, str]], default)
    for side in ("requests", "limits") if resources is not None else ():
        for resource in ("cpu", "memory"):
            try:
                quantities.parse_quantity((resources or {}).get(side, {}).get(resource, ""))
            except ValueError:
                raise reading.call.make_error(
                    (*place, side, resource), "must be an amount such as 100m or 64Mi"
                ) from None
    return resources


def _upgrader() -> AddOn:
    name, label = "system-upgrade/system-upgrade-controller", "upgrade.cattle.io/controller"
    container = {"image": "rancher/system-upgrade-controller"}
    manifest = _deployment(name, label, facts.CONTROL_PLANE_ROLE, facts.UPGRADE_CONTROLLER_TOLERATIONS, container)
    return AddOn(manifest, _UPGRADER_CAUTION)


def _deployment(
    full_name: str, label: str, role: str, tolerations: list[dict[str, Any]], container: dict[str, Any]
) -> dict[str, Any]:
    namespace, name = full_name.split("/")
    terms = [{"matchExpressions": [{"key": role, "operator": "Exists"}]}]
    spec = {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}},
        "tolerations": [dict(one) for one in tolerations],
        "containers": [{"name": name, **container}],
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": namespace, "labels": {label: name}},
        "spec": {
            "replicas": 1,
            "selector": {"matchLabels": {label: name}},
            "template": {"metadata": {"labels": {label: name}}, "spec": spec},
        },
    }
