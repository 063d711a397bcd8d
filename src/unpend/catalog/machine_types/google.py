"""Compute Engine's machine types. A name such as `n2-highmem-8` has a family, a class and a count of vCPUs."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from unpend.catalog.pool_definitions import MachineType


class _Family(NamedTuple):
    # By class.
    gib_per_core: Mapping[str, float]
    core_counts: tuple[int, ...]


# Each has two vCPUs, and this many GiB.
SHARED_CORE_TYPES = {"e2-micro": 1, "e2-small": 2, "e2-medium": 4}
ARM_FAMILIES = ("t2a", "c4a", "n4a")

_CUSTOM_NAME = re.compile(r"(?:(?:e2|n1|n2|n2d|n4)-)?custom-([1-9][0-9]{0,2})-([1-9][0-9]{2,6})(?:-ext)?")
_REGULAR_NAME = re.compile(r"(\w+)-(\w+)-([1-9][0-9]{0,2})")
_USUAL_CLASSES = {"standard": 4, "highmem": 8, "highcpu": 1}
_USUAL_CORE_COUNTS = (2, 4, 8, 16, 32, 48, 64, 80, 96)
_G2_GPUS_BY_CORES = {4: 1, 8: 1, 12: 1, 16: 1, 24: 2, 32: 1, 48: 4, 96: 8}
_FAMILIES = {
    "e2": _Family(_USUAL_CLASSES, (2, 4, 8, 16, 32)),
    "n2": _Family(_USUAL_CLASSES, _USUAL_CORE_COUNTS),
    "n2d": _Family(_USUAL_CLASSES, _USUAL_CORE_COUNTS),
    "n1": _Family({"standard": 3.75, "highmem": 6.5, "highcpu": 0.9}, (1, 2, 4, 8, 16, 32, 64, 96)),
    "c2": _Family({"standard": 4}, (4, 8, 16, 30, 60)),
    "c2d": _Family({"standard": 4, "highmem": 8, "highcpu": 2}, (2, 4, 8, 16, 32, 56, 112)),
    "g2": _Family({"standard": 4}, tuple(_G2_GPUS_BY_CORES)),
    "t2a": _Family({"standard": 4}, (1, 2, 4, 8, 16, 32, 48)),
    "t2d": _Family({"standard": 4}, (1, 2, 4, 8, 16, 32, 48, 60)),
}
# The table above would allow these.
_NOT_SOLD = ("e2-highmem-32", "n1-highmem-1", "n1-highcpu-1")


def find_machine_type(name: str) -> MachineType | None:
    if name in SHARED_CORE_TYPES:
        return MachineType(name=name, platform="gke", cpu=2000, memory=SHARED_CORE_TYPES[name] << 30)
    if custom := _CUSTOM_NAME.fullmatch(name):
        cores, mebibytes = map(int, custom.groups())
        return MachineType(name=name, platform="gke", cpu=cores * 1000, memory=mebibytes << 20)
    parts = _REGULAR_NAME.fullmatch(name)
    if not parts or name in _NOT_SOLD:
        return None
    family_name, class_name, cores = parts[1], parts[2], int(parts[3])
    family = _FAMILIES.get(family_name)
    if family is None or class_name not in family.gib_per_core or cores not in family.core_counts:
        return None
    mebibytes = round(cores * family.gib_per_core[class_name] * 1024)
    return MachineType(
        name=name,
        platform="gke",
        cpu=cores * 1000,
        memory=mebibytes << 20,
        arch="arm64" if family_name in ARM_FAMILIES else "amd64",
        devices={"nvidia.com/gpu": _G2_GPUS_BY_CORES[cores]} if family_name == "g2" else {},
    )


def family_of(name: str) -> str:
    return name.partition("-")[0]


def list_available_types(_location: str, similar_to: str) -> list[str]:
    names: list[str] = []
    if similar_to in SHARED_CORE_TYPES:
        names += SHARED_CORE_TYPES
    for family_name in ("e2", "n2", "t2a", family_of(similar_to)):
        if family := _FAMILIES.get(family_name):
            for class_name in family.gib_per_core:
                names += [f"{family_name}-{class_name}-{cores}" for cores in family.core_counts]
    return names
