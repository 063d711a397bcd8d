"""The machine types that unpend knows, and those that the user adds."""

from collections.abc import Sequence
from typing import Protocol

from unpend.catalog.machine_types import aws, azure, google, hetzner
from unpend.catalog.pool_definitions import CloudPlatform, MachineType


class _Provider(Protocol):
    def find_machine_type(self, name: str, /) -> MachineType | None: ...
    def family_of(self, name: str, /) -> str: ...
    def list_available_types(self, location: str, like: str, /) -> list[str]: ...


_PROVIDERS: dict[CloudPlatform, _Provider] = {"hetzner": hetzner, "eks": aws, "aks": azure, "gke": google}


class MachineCatalog:
    def __init__(self, extra: Sequence[MachineType] = ()) -> None:
        self._extra = {machine.name.lower(): machine for machine in extra}

    def find(self, name: str) -> MachineType | None:
        name = name.lower()
        return self._extra.get(name) or next(
            filter(None, (one.find_machine_type(name) for one in _PROVIDERS.values())), None
        )

    def list_available(self, platform: CloudPlatform) -> list[MachineType]:
        """A general set and the user's types, the smallest first."""
        return sorted(self._offered(platform, "", ""), key=lambda machine: (machine.memory, machine.cpu))

    def list_larger_types(self, machine: MachineType, location: str = "") -> list[MachineType]:
        """The larger types that can take its place: by memory, then by CPU, then the nearest of kin."""
        name, provider = machine.name.lower(), _PROVIDERS.get(machine.platform)

        def order(other: MachineType) -> tuple[int, int, int, bool, bool]:
            other_name = other.name.lower()
            stranger = not provider or provider.family_of(other_name) != provider.family_of(name)
            return sum(other.devices.values()), other.memory, other.cpu, stranger, other_name[:1] != name[:1]

        offered = self._offered(machine.platform, location.lower(), name)
        return sorted((other for other in offered if _is_step_up(machine, other)), key=order)

    def _offered(self, platform: CloudPlatform, location: str, like: str) -> list[MachineType]:
        names = _PROVIDERS[platform].list_available_types(location, like) if platform else []
        found = map(self.find, dict.fromkeys((*self._extra, *names)))
        return [machine for machine in found if machine and machine.platform == platform]


def _is_step_up(old: MachineType, new: MachineType) -> bool:
    """Nobody is sent to a GPU for the sake of its memory."""
    return (
        new.arch == old.arch
        and new.cpu >= old.cpu
        and new.memory >= old.memory
        and (new.cpu, new.memory) != (old.cpu, old.memory)
        and new.devices.keys() == old.devices.keys()
        and all(new.devices[device] >= count for device, count in old.devices.items())
    )


def derive_karpenter_labels(machine: MachineType) -> dict[str, str]:
    """The labels that Karpenter's provider derives from a type."""
    if machine.platform == "eks":
        return aws.derive_karpenter_labels(machine)
    return azure.derive_karpenter_labels(machine) if machine.platform == "aks" else {}
