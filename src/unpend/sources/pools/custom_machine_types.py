"""Reads the machine types that a user adds to the catalog."""

import re
from typing import Annotated, Literal

import msgspec

from unpend.catalog.machine_catalog import MachineCatalog
from unpend.catalog.pool_definitions import CloudPlatform, MachineType
from unpend.errors import InputError
from unpend.model.documents import from_document
from unpend.model.quantities import Quantity, to_scheduler_units
from unpend.sources.formats.content import make_printable

_VERSION_KEY = "machineTypesVersion"
_MIN_MEMORY = 128 << 20


class _Entry(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    name: str
    cpu: Quantity
    memory: Quantity
    platform: CloudPlatform | None = None
    arch: Literal["amd64", "arm64", "ppc64le", "s390x", "riscv64"] | None = None
    devices: dict[str, Quantity] | None = None
    max_pods: Annotated[int, msgspec.Meta(ge=1)] | None = None


class _Document(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    machine_types_version: Literal[1]
    machine_types: list[_Entry]


def read_machine_types(document: object, name: str) -> list[MachineType] | None:
    """Returns the types that a document lists, or None if it is of another kind. Errors start with `name`."""
    if not isinstance(document, dict) or not document.keys() & {_VERSION_KEY, "machineTypes"}:
        return None
    version = document.get(_VERSION_KEY)
    if isinstance(version, int) and version > 1:
        raise InputError(make_printable(f"{name}: has {_VERSION_KEY} {version}, which needs a newer unpend"))
    try:
        machines = [_build_machine_type(entry) for entry in from_document(document, _Document).machine_types]
    except (msgspec.ValidationError, InputError) as error:
        raise InputError(make_printable(f"{name}: {error}")) from None
    seen_names = set()
    for machine in machines:
        if machine.name.lower() in seen_names:
            raise InputError(make_printable(f"{name}: machine type {machine.name} is listed twice"))
        seen_names.add(machine.name.lower())
    return machines


def _build_machine_type(entry: _Entry) -> MachineType:
    """Checks an entry, and fills in what it leaves out from the known type of that name, if there is one."""
    if not re.fullmatch(r"[A-Za-z0-9_.-]{1,63}", entry.name):
        raise InputError(f"machine type {entry.name!r}: a name has up to 63 of A-Z, a-z, 0-9, '_', '.' and '-'")
    memory = to_scheduler_units("memory", entry.memory)
    if memory < _MIN_MEMORY:
        raise InputError(f"machine type {entry.name}: memory {entry.memory.text} is under 128Mi; write it like 16Gi")
    if entry.cpu <= 0 or any(count <= 0 for count in (entry.devices or {}).values()):
        raise InputError(f"machine type {entry.name}: cpu and each of its devices must be above 0")
    known = MachineCatalog().find(entry.name) or MachineType(name=entry.name, cpu=0, memory=0)
    devices = known.devices
    if entry.devices is not None:
        devices = {resource: to_scheduler_units(resource, count) for resource, count in entry.devices.items()}
    return MachineType(
        name=known.name,
        platform=entry.platform or known.platform,
        cpu=int(entry.cpu),
        memory=memory,
        arch=entry.arch or known.arch,
        devices=devices,
        max_pods=entry.max_pods or known.max_pods,
    )
