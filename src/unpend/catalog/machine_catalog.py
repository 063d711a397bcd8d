"""The machine types that unpend knows, and those that the user adds."""

from collections.abc import Sequence
from typing import Protocol

from unpend.catalog.machine_types import aws, azure, google, hetzner
from unpend.catalog.pool_definitions import CloudPlatform, MachineType


class _Provider(Protocol):
    """A module of `machine_types`."""

    def find_machine_type(self, name: str, /) -> MachineType | None: ...
    def family_of(self, name: str, /) -> str: ...
    def list_available_types(self, location: str, similar_to: str, /) -> list[str]: ...


_PROVIDERS: dict[CloudPlatform, _Provider] = {"hetzner": hetzner, "eks": aws, "aks": azure, "gke": google}


class MachineCatalog:
    """Looks up machine types by name, in any case. A type that the user adds replaces a known one of that name."""

    def __init__(self, extra: Sequence[MachineType] = ()) -> None:
        self._user_types = {machine.name.lower(): machine for machine in extra}

    def find(self, name: str) -> MachineType | None:
        name = name.lower()
        if name in self._user_types:
            return self._user_types[name]
        for provider in _PROVIDERS.values():
            if machine := provider.find_machine_type(name):
                return machine
        return None

    def list_available(self, platform: CloudPlatform) -> list[MachineType]:
        """Lists a general set of the platform's types and those of the user, the smallest first."""
        return sorted(self._list_offered_types(platform), key=lambda machine: (machine.memory, machine.cpu))

    def list_larger_types(self, machine: MachineType, location: str = "") -> list[MachineType]:
        """Lists the larger types that can replace this one: by devices, memory and CPU, and then the most alike."""
        name = machine.name.lower()
        provider = _PROVIDERS.get(machine.platform)

        def rank(candidate: MachineType) -> tuple[int, int, int, bool, bool]:
            candidate_name = candidate.name.lower()
            is_other_family = not provider or provider.family_of(candidate_name) != provider.family_of(name)
            has_other_initial = candidate_name[:1] != name[:1]
            return sum(candidate.devices.values()), candidate.memory, candidate.cpu, is_other_family, has_other_initial

        offered = self._list_offered_types(machine.platform, location.lower(), similar_to=name)
        return sorted((candidate for candidate in offered if _is_larger_replacement(machine, candidate)), key=rank)

    def _list_offered_types(
        self, platform: CloudPlatform, location: str = "", similar_to: str = ""
    ) -> list[MachineType]:
        names = list(self._user_types)
        if platform:
            names += _PROVIDERS[platform].list_available_types(location, similar_to)
        machines = map(self.find, dict.fromkeys(names))
        return [machine for machine in machines if machine and machine.platform == platform]


def _is_larger_replacement(old: MachineType, new: MachineType) -> bool:
    # The kinds of device must be the same, so that a GPU machine is never proposed for the sake of its memory.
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
    if machine.platform == "aks":
        return azure.derive_karpenter_labels(machine)
    return {}
