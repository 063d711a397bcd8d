"""What the kubelet keeps back on EKS, GKE and AKS. docs/machines.md gives the formulas and their sources."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

from unpend.catalog.machine_types.google import SHARED_CORE_TYPES
from unpend.catalog.pool_definitions import CloudPlatform, KubeletReservation, MachineType
from unpend.model.kube_versions import NEWEST_VERSION, KubeVersion

_MIB, _GIB = 1 << 20, 1 << 30
_EVICTION = 100 * _MIB
_KUBELET_PODS = 110
# From which amount on, how many ten-thousandths are kept.
_CPU_TIERS = ((0, 600), (1000, 100), (2000, 50), (4000, 25))
_AKS_CPU_TIERS = ((0, 600), (1000, 400), (2000, 200), (4000, 100))
_MEMORY_TIERS = ((0, 2500), (4 * _GIB, 2000), (8 * _GIB, 1000), (16 * _GIB, 600), (128 * _GIB, 200))


def make_reservation_rule(
    platform: CloudPlatform, release: KubeVersion | None, max_pods: int | None = None
) -> Callable[[MachineType], KubeletReservation]:
    """Without a release, the newest known is meant. Other platforms reserve nothing."""
    rule = {"eks": _eks, "gke": _gke, "aks": _aks}.get(platform, _nothing)
    return partial(rule, (release or NEWEST_VERSION).minor, max_pods)


def _eks(_minor: int, max_pods: int | None, machine: MachineType) -> KubeletReservation:
    cap = 110 if machine.cpu < 30_000 else 250
    pods = max_pods or min(machine.max_pods or cap, cap)
    return KubeletReservation(_tiered(machine.cpu, _CPU_TIERS), (255 + 11 * pods) * _MIB + _EVICTION, pods)


def _gke(minor: int, max_pods: int | None, machine: MachineType) -> KubeletReservation:
    pods = max_pods or machine.max_pods or _KUBELET_PODS
    cpu = _tiered(machine.cpu, _CPU_TIERS)
    memory = 255 * _MIB if machine.memory < _GIB else _tiered(machine.memory, _MEMORY_TIERS)
    if minor >= 37:
        cpu, memory = min(cpu, 1000), min(memory, (15 * pods + 500) * _MIB)
    return KubeletReservation(1060 if machine.name in SHARED_CORE_TYPES else cpu, memory + _EVICTION, pods)


def _aks(minor: int, max_pods: int | None, machine: MachineType) -> KubeletReservation:
    pods = max_pods or machine.max_pods or _KUBELET_PODS
    cpu = _tiered(machine.cpu, _AKS_CPU_TIERS)
    if minor < 29:
        return KubeletReservation(cpu, _tiered(machine.memory, _MEMORY_TIERS) + 750 * _MIB, pods)
    # Microsoft writes MB, and gives the kubelet Mi.
    return KubeletReservation(cpu, min((20 * pods + 50) * _MIB, machine.memory // 4) + _EVICTION, pods)


def _nothing(_minor: int, max_pods: int | None, machine: MachineType) -> KubeletReservation:
    return KubeletReservation(pods=max_pods or machine.max_pods or _KUBELET_PODS)


def _tiered(amount: int, tiers: Sequence[tuple[int, int]]) -> int:
    bands = pairwise((*tiers, (amount, 0)))
    return sum(max(min(amount, end) - start, 0) * share for (start, share), (end, _) in bands) // 10_000
