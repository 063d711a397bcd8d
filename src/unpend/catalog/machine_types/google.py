"""Compute Engine's machine types."""

import re

from unpend.catalog.pool_definitions import MachineType

# Two vCPUs each, and so many GiB.
SHARED_CORE_TYPES = {"e2-micro": 1, "e2-small": 2, "e2-medium": 4}
_CUSTOM = re.compile(r"(?:(?:e2|n1|n2|n2d|n4)-)?custom-([1-9][0-9]{0,2})-([1-9][0-9]{2,6})(?:-ext)?")
_REGULAR = re.compile(r"(\w+)-(\w+)-([1-9][0-9]{0,2})")
_USUAL = {"standard": 4, "highmem": 8, "highcpu": 1}
_SIZES = (2, 4, 8, 16, 32, 48, 64, 80, 96)
_L4_GPUS = {4: 1, 8: 1, 12: 1, 16: 1, 24: 2, 32: 1, 48: 4, 96: 8}
# GiB for each vCPU by class, and the counts of vCPUs.
_SERIES: dict[str, tuple[dict[str, float] | dict[str, int], tuple[int, ...]]] = {
    "e2": (_USUAL, _SIZES[:5]),
    "n2": (_USUAL, _SIZES),
    "n2d": (_USUAL, _SIZES),
    "n1": ({"standard": 3.75, "highmem": 6.5, "highcpu": 0.9}, (1, 2, 4, 8, 16, 32, 64, 96)),
    "c2": ({"standard": 4}, (4, 8, 16, 30, 60)),
    "c2d": ({"standard": 4, "highmem": 8, "highcpu": 2}, (2, 4, 8, 16, 32, 56, 112)),
    "g2": ({"standard": 4}, tuple(_L4_GPUS)),
    "t2a": ({"standard": 4}, (1, *_SIZES[:6])),
    "t2d": ({"standard": 4}, (1, *_SIZES[:6], 60)),
}
ARM_FAMILIES = ("t2a", "c4a", "n4a")
_GENERAL = [*(f"{series}-{kind}" for series in ("e2", "n2") for kind in _USUAL), "t2a-standard"]


def find_machine_type(name: str) -> MachineType | None:
    if name in SHARED_CORE_TYPES:
        return MachineType(name=name, platform="gke", cpu=2000, memory=SHARED_CORE_TYPES[name] << 30)
    if custom := _CUSTOM.fullmatch(name):
        return MachineType(name=name, platform="gke", cpu=int(custom[1]) * 1000, memory=int(custom[2]) << 20)
    parts = _REGULAR.fullmatch(name)
    if not parts or parts[1] not in _SERIES:
        return None
    (per_core, sizes), cores = _SERIES[parts[1]], int(parts[3])
    if parts[2] not in per_core or cores not in sizes or name in ("e2-highmem-32", "n1-highmem-1", "n1-highcpu-1"):
        return None
    memory = round(cores * per_core[parts[2]] * 1024) << 20
    arch = "arm64" if parts[1] in ARM_FAMILIES else "amd64"
    devices = {"nvidia.com/gpu": _L4_GPUS[cores]} if parts[1] == "g2" else {}
    return MachineType(name=name, platform="gke", cpu=cores * 1000, memory=memory, arch=arch, devices=devices)


def family_of(name: str) -> str:
    return name.partition("-")[0]


def list_available_types(_location: str, like: str) -> list[str]:
    lines = [*_GENERAL, *(f"{family_of(like)}-{kind}" for kind in _USUAL)]
    shared = SHARED_CORE_TYPES if like in SHARED_CORE_TYPES else ()
    return [
        *shared,
        *(f"{line}-{cores}" for line in lines if family_of(line) in _SERIES for cores in _SERIES[family_of(line)][1]),
    ]
