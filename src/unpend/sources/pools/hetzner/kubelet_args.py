"""What a kubelet keeps back, by its arguments."""

from collections.abc import Sequence
from dataclasses import dataclass

from unpend.catalog.pool_definitions import KubeletReservation, MachineType
from unpend.model import quantities
from unpend.sources.pools.hetzner.release_facts import CONTROL_PLANE_KUBE_RESERVED


@dataclass(frozen=True)
class KubeletArgsReservation:
    """A value, so that releases that reserve alike compare equal."""

    fixed: KubeletReservation
    eviction_percent: float = 0
    # The module chooses kube-reserved's memory by the size of the machine.
    depends_on_machine_size: bool = False

    def __call__(self, machine: MachineType) -> KubeletReservation:
        memory = self.fixed.memory + int(machine.memory * self.eviction_percent / 100)
        if self.depends_on_machine_size:
            memory += max(mib for gib, mib in CONTROL_PLANE_KUBE_RESERVED.items() if machine.memory >= gib << 30) << 20
        return self.fixed._replace(memory=memory)


def parse_kubelet_reservation(arguments: Sequence[str], *, by_size: bool = False) -> KubeletArgsReservation:
    """The last occurrence of a flag wins. Raises ValueError for an amount that the kubelet would refuse."""
    flags = _pairs([one.lstrip("-") for one in arguments], "=")
    kube, system = (_pairs(flags.get(name, "").split(","), "=") for name in ("kube-reserved", "system-reserved"))
    threshold = _pairs(flags.get("eviction-hard", "").split(","), "<").get("memory.available", "0")
    is_share = threshold.endswith("%")
    memory = ["0" if by_size else kube.get("memory", "0"), system.get("memory", "0"), "0" if is_share else threshold]
    fixed = KubeletReservation(
        cpu=sum(quantities.parse_quantity(one.get("cpu", "0")) for one in (kube, system)),
        memory=quantities.to_scheduler_units("memory", sum(map(quantities.parse_quantity, memory))),
        pods=quantities.to_scheduler_units(
            "pods", quantities.parse_quantity(flags.get("max-pods", KubeletReservation().pods))
        ),
    )
    return KubeletArgsReservation(fixed, quantities.parse_quantity(threshold[:-1]) / 1000 if is_share else 0, by_size)


def _pairs(texts: Sequence[str], separator: str) -> dict[str, str]:
    return {key.strip(): value.strip() for key, _, value in (text.partition(separator) for text in texts)}
