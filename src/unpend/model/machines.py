"""The machine types that unpend knows, and those that the user adds."""

from collections.abc import Sequence
from typing import Protocol

from unpend.model.machine_types import aws, azure, google, hetzner
from unpend.model.pools import Machine, Platform


class _Provider(Protocol):
    def find(self, name: str, /) -> Machine | None: ...
    def family(self, name: str, /) -> str: ...
    def on_sale(self, location: str, like: str, /) -> list[str]: ...


_PROVIDERS: dict[Platform, _Provider] = {"hetzner": hetzner, "eks": aws, "aks": azure, "gke": google}


class Catalog:
    def __init__(self, extra: Sequence[Machine] = ()) -> None:
        self._extra = {machine.name.lower(): machine for machine in extra}

    def find(self, name: str) -> Machine | None:
        name = name.lower()
        return self._extra.get(name) or next(filter(None, (one.find(name) for one in _PROVIDERS.values())), None)

    def on_sale(self, platform: Platform) -> list[Machine]:
        """A general set and the user's types, the smallest first."""
        return sorted(self._offered(platform, "", ""), key=lambda machine: (machine.memory, machine.cpu))

    def alternatives(self, machine: Machine, location: str = "") -> list[Machine]:
        """The larger types that can take its place: by memory, then by CPU, then the nearest of kin."""
        name, provider = machine.name.lower(), _PROVIDERS.get(machine.platform)

        def order(other: Machine) -> tuple[int, int, int, bool, bool]:
            other_name = other.name.lower()
            stranger = not provider or provider.family(other_name) != provider.family(name)
            return sum(other.devices.values()), other.memory, other.cpu, stranger, other_name[:1] != name[:1]

        offered = self._offered(machine.platform, location.lower(), name)
        return sorted((other for other in offered if _is_step_up(machine, other)), key=order)

    def _offered(self, platform: Platform, location: str, like: str) -> list[Machine]:
        names = _PROVIDERS[platform].on_sale(location, like) if platform else []
        found = map(self.find, dict.fromkeys((*self._extra, *names)))
        return [machine for machine in found if machine and machine.platform == platform]


def _is_step_up(old: Machine, new: Machine) -> bool:
    """Nobody is sent to a GPU for the sake of its memory."""
    return (
        new.arch == old.arch
        and new.cpu >= old.cpu
        and new.memory >= old.memory
        and (new.cpu, new.memory) != (old.cpu, old.memory)
        and new.devices.keys() == old.devices.keys()
        and all(new.devices[device] >= count for device, count in old.devices.items())
    )


def labels_of(machine: Machine) -> dict[str, str]:
    """The labels that Karpenter's provider derives from a type."""
    if machine.platform == "eks":
        return aws.karpenter_labels(machine)
    return azure.karpenter_labels(machine) if machine.platform == "aks" else {}
