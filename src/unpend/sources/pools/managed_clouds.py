"""What the readers of EKS, GKE and AKS pools share."""

from collections.abc import Sequence

from unpend.catalog.machine_catalog import MachineCatalog
from unpend.catalog.pool_definitions import AutoscalerName
from unpend.errors import InputError
from unpend.model.objects.nodes import Taint

EKS_NODE_GROUP_LABEL = "eks.amazonaws.com/nodegroup"
EKS_CAPACITY_TYPE_LABEL = "eks.amazonaws.com/capacityType"
_EFFECTS = {effect.lower(): effect for effect in ("NoSchedule", "PreferNoSchedule", "NoExecute")}


def make_taint(key: str, value: str, effect: str, place: str) -> Taint:
    """Takes the effect as Kubernetes spells it, or as NO_SCHEDULE."""
    known = _EFFECTS.get(effect.replace("_", "").lower())
    if not key or not known:
        raise InputError(f"{place}: a taint needs a key, and the effect NoSchedule, PreferNoSchedule or NoExecute")
    return Taint(key, value, known)


def choose_smallest_machine_type(types: Sequence[str], catalog: MachineCatalog, pool: str, warnings: list[str]) -> str:
    """A pod can count only on the smallest of a pool's types."""
    known = [machine for machine in map(catalog.find, types) if machine]
    chosen = min(known, key=lambda machine: (machine.memory, machine.cpu)).name if known else types[0]
    if len(set(types)) > 1 and known:
        unsized = [name for name in types if not catalog.find(name)]
        rest = f" (the size of {', '.join(unsized)} is not known)" if unsized else ""
        warnings.append(f"pool {pool} has {len(set(types))} instance types; the smallest, {chosen}, is simulated{rest}")
    return chosen


def infer_autoscaler(least: int | None, most: int | None) -> AutoscalerName:
    """An EKS group does not say whether an autoscaler is installed, only whether it leaves one any room."""
    return "cluster-autoscaler" if least is not None and most is not None and least < most else ""
