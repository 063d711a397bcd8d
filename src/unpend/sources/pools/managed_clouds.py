"""What the readers and editors of EKS, GKE and AKS pools share."""

from collections.abc import Sequence

from unpend.catalog.machine_catalog import MachineCatalog
from unpend.catalog.pool_definitions import AutoscalerName
from unpend.errors import InputError
from unpend.model.objects.nodes import Taint

EKS_NODE_GROUP_LABEL = "eks.amazonaws.com/nodegroup"
EKS_CAPACITY_TYPE_LABEL = "eks.amazonaws.com/capacityType"
# How many zones a regional pool spans if it names none.
GKE_DEFAULT_ZONE_COUNT = 3

# The types of the Terraform resources that define pools.
EKS_NODE_GROUP = "aws_eks_node_group"
GKE_NODE_POOL = "google_container_node_pool"
GKE_CLUSTER = "google_container_cluster"
AKS_NODE_POOL = "azurerm_kubernetes_cluster_node_pool"
AKS_CLUSTER = "azurerm_kubernetes_cluster"

_EFFECTS = {effect.lower(): effect for effect in ("NoSchedule", "PreferNoSchedule", "NoExecute")}


def parse_taint_effect(text: str) -> str | None:
    """Returns Kubernetes' spelling of an effect, which may be written as NoSchedule or as NO_SCHEDULE."""
    return _EFFECTS.get(text.replace("_", "").lower())


def make_taint(key: str, value: str, effect: str, field: str) -> Taint:
    """Builds a taint, or raises an InputError that names the `field` in which it is written."""
    known_effect = parse_taint_effect(effect)
    if not key or not known_effect:
        raise InputError(f"{field}: a taint needs a key, and the effect NoSchedule, PreferNoSchedule or NoExecute")
    return Taint(key, value, known_effect)


def choose_smallest_machine_type(
    type_names: Sequence[str], catalog: MachineCatalog, pool_name: str, warnings: list[str]
) -> str | None:
    """Picks the smallest of a pool's types, as a pod can count only on that. Warns if there was a choice."""
    if not type_names:
        return None
    known_machines = [machine for machine in map(catalog.find, type_names) if machine]
    if not known_machines:
        return type_names[0]
    smallest = min(known_machines, key=lambda machine: (machine.memory, machine.cpu)).name
    type_count = len(set(type_names))
    if type_count > 1:
        warning = f"pool {pool_name} has {type_count} instance types; the smallest, {smallest}, is simulated"
        if unknown_names := [name for name in type_names if not catalog.find(name)]:
            warning += f" (the size of {', '.join(unknown_names)} is not known)"
        warnings.append(warning)
    return smallest


def infer_autoscaler(min_size: int | None, max_size: int | None) -> AutoscalerName:
    """Assumes an autoscaler if an EKS group's bounds differ. The group does not say whether one is installed."""
    if min_size is not None and max_size is not None and min_size < max_size:
        return "cluster-autoscaler"
    return ""
