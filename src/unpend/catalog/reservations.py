"""What the kubelet keeps back on EKS, GKE and AKS.

docs/reference/pool-sources/machine-types.md gives the formulas and their sources.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

from unpend.catalog.machine_types.google import SHARED_CORE_TYPES
from unpend.catalog.pool_definitions import CloudPlatform, KubeletReservation, MachineType
from unpend.model.kube_versions import NEWEST_VERSION, KubeVersion

_MIB = 1 << 20
_GIB = 1 << 30
_EVICTION_THRESHOLD = 100 * _MIB
_DEFAULT_MAX_PODS = 110
# Each tier is the amount at which it starts, and how many ten-thousandths are reserved from there on.
_CPU_TIERS = ((0, 600), (1000, 100), (2000, 50), (4000, 25))
_AKS_CPU_TIERS = ((0, 600), (1000, 400), (2000, 200), (4000, 100))
_MEMORY_TIERS = ((0, 2500), (4 * _GIB, 2000), (8 * _GIB, 1000), (16 * _GIB, 600), (128 * _GIB, 200))


def make_reservation_rule(
    platform: CloudPlatform, kube_version: KubeVersion | None, max_pods: int | None = None
) -> Callable[[MachineType], KubeletReservation]:
    """Returns the function that gives a machine type's reservation in a pool with this pod limit.

    Without a version, the newest known is meant. Other platforms reserve nothing.
    """
    rules = {"eks": _reserve_on_eks, "gke": _reserve_on_gke, "aks": _reserve_on_aks}
    minor = (kube_version or NEWEST_VERSION).minor
    return partial(rules.get(platform, _reserve_nothing), minor, max_pods)


def _reserve_on_eks(_minor: int, max_pods: int | None, machine: MachineType) -> KubeletReservation:
    pod_cap = 110 if machine.cpu < 30_000 else 250
    pods = max_pods or min(machine.max_pods or pod_cap, pod_cap)
    memory = (255 + 11 * pods) * _MIB
    return KubeletReservation(_sum_tiers(machine.cpu, _CPU_TIERS), memory + _EVICTION_THRESHOLD, pods)


def _reserve_on_gke(minor: int, max_pods: int | None, machine: MachineType) -> KubeletReservation:
    pods = _choose_pod_limit(max_pods, machine)
    cpu = _sum_tiers(machine.cpu, _CPU_TIERS)
    memory = 255 * _MIB if machine.memory < _GIB else _sum_tiers(machine.memory, _MEMORY_TIERS)
    if minor >= 37:
        cpu = min(cpu, 1000)
        memory = min(memory, (15 * pods + 500) * _MIB)
    if machine.name in SHARED_CORE_TYPES:
        cpu = 1060
    return KubeletReservation(cpu, memory + _EVICTION_THRESHOLD, pods)


def _reserve_on_aks(minor: int, max_pods: int | None, machine: MachineType) -> KubeletReservation:
    pods = _choose_pod_limit(max_pods, machine)
    cpu = _sum_tiers(machine.cpu, _AKS_CPU_TIERS)
    if minor < 29:
        return KubeletReservation(cpu, _sum_tiers(machine.memory, _MEMORY_TIERS) + 750 * _MIB, pods)
    # Microsoft's documentation says MB, but the kubelet is given Mi.
    memory = min((20 * pods + 50) * _MIB, machine.memory // 4)
    return KubeletReservation(cpu, memory + _EVICTION_THRESHOLD, pods)


def _reserve_nothing(_minor: int, max_pods: int | None, machine: MachineType) -> KubeletReservation:
    return KubeletReservation(pods=_choose_pod_limit(max_pods, machine))


def _choose_pod_limit(max_pods: int | None, machine: MachineType) -> int:
    return max_pods or machine.max_pods or _DEFAULT_MAX_PODS


def _sum_tiers(amount: int, tiers: Sequence[tuple[int, int]]) -> int:
    """Adds up each tier's share of the part of the amount that falls into it."""
    ten_thousandths = 0
    for (start, share), (end, _) in pairwise((*tiers, (amount, 0))):
        in_tier = max(min(amount, end) - start, 0)
        ten_thousandths += in_tier * share
    return ten_thousandths // 10_000
