"""EC2 instance types. A name such as `c7gn.2xlarge` has a category, a generation, options and a size."""

import re
from typing import NamedTuple

from unpend.catalog.pool_definitions import MachineType

_NAME = re.compile(
    r"(?P<family>(?P<category>[a-z]+)(?P<generation>[0-9]+)(?P<options>[a-z0-9-]*))"
    r"\.(?P<size>nano|micro|small|medium|large|(?P<multiple>[1-9][0-9]?)?xlarge)"
)
_GIB_PER_CORE = {"c": 2, "m": 4, "r": 8}
_GENERATIONS = ("4", "5", "6", "7", "8", "9")
# Their memory does not follow from their category.
_IRREGULAR_FAMILIES = ("c4", "c5n", "r4")

_BURSTABLE_FAMILIES = ("t2", "t3", "t3a", "t4g")
# For each size: GiB, and the pods that the network interfaces allow.
_BURSTABLE_SIZES = {
    "nano": (0.5, 4),
    "micro": (1, 4),
    "small": (2, 11),
    "medium": (4, 17),
    "large": (8, 35),
    "xlarge": (16, 58),
    "2xlarge": (32, 58),
}
_MAX_PODS_EXCEPTIONS = {
    "t2.xlarge": 44,
    "t2.2xlarge": 44,
    "t3a.small": 8,
    "m4.large": 20,
    "m4.16xlarge": 234,
    "m5zn.12xlarge": 737,
    **{f"{family}.32xlarge": 394 for family in ("c6in", "m6in", "m6idn", "r6in", "r6idn")},
}
# A pattern for what follows the category in a family's name, and the pod limit from each count of vCPUs on.
_MAX_PODS_BY_CORES = (
    (r"[4-7].*|8gd?", {1: 8, 2: 29, 4: 58, 12: 234, 64: 737}),
    (r"8a", {1: 8, 2: 59, 4: 78, 8: 158, 16: 314, 32: 392, 48: 758, 64: 1010, 192: 1514}),
    (r"8i(d|-flex)?", {2: 59, 4: 118, 16: 394, 32: 492, 48: 590, 64: 1010, 128: 1514}),
    (r"8g[bn]", {1: 8, 2: 29, 4: 58, 16: 234, 32: 292, 48: 350, 64: 786, 96: 1178, 192: 590}),
    (r"8id?[bn]e?", {2: 78, 4: 118, 16: 394, 48: 590, 64: 1010, 192: 1514, 384: 758}),
    (r"8azn", {1: 11, 2: 78, 12: 314, 48: 1010}),
    (r"9gd?", {1: 40, 2: 59, 4: 118, 16: 394, 32: 492, 48: 590, 64: 1010, 96: 1514}),
)
# For each family: the GiB for each vCPU, and for each count of vCPUs the GPUs and the pod limit.
_GPU_FAMILIES = {
    "g4dn": (4, {4: (1, 29), 8: (1, 29), 16: (1, 29), 32: (1, 58), 48: (4, 234), 64: (1, 58)}),
    "g5": (4, {4: (1, 58), 8: (1, 58), 16: (1, 234), 32: (1, 234), 48: (4, 737), 64: (1, 234), 96: (4, 737)}),
    "g6": (4, {4: (1, 58), 8: (1, 58), 16: (1, 234), 32: (1, 234), 48: (4, 234), 64: (1, 737), 96: (4, 737)}),
    "g6e": (8, {4: (1, 58), 8: (1, 58), 16: (1, 234), 32: (1, 234), 48: (4, 292), 64: (1, 737), 96: (4, 492)}),
    "p4d": (12, {96: (8, 737)}),
}

_GENERAL_FAMILIES = [
    *(category + series for series in ("6i", "6a", "7i", "5", "7g", "6g") for category in "mcr"),
    *("t3", "t3a", "t4g", *_GPU_FAMILIES),
]
_USUAL_SIZES = ("large", "xlarge", "2xlarge", "4xlarge", "8xlarge", "12xlarge", "16xlarge")
# A pattern for the families that are sold in other sizes, and those sizes. The first match holds.
_SIZES_BY_FAMILY = (
    (r"t.*", tuple(_BURSTABLE_SIZES)[2:]),
    (r"c5d?", (*_USUAL_SIZES[:4], "9xlarge", "12xlarge", "18xlarge", "24xlarge")),
    (r"[gp].*|[cmr](5a?d?|6[ai]d?|7[ai])", (*_USUAL_SIZES, "24xlarge")),
    (r"m4", _USUAL_SIZES[:4]),
    (r".*zn", _USUAL_SIZES[:2]),
    (r".*ine", _USUAL_SIZES[:-1]),
)


class _Hardware(NamedTuple):
    cores: int
    gibibytes: float
    max_pods: int | None
    gpus: int = 0


def find_machine_type(name: str) -> MachineType | None:
    parts = _NAME.fullmatch(name)
    if not parts:
        return None
    hardware = _find_hardware(parts)
    if hardware is None:
        return None
    return MachineType(
        name=name,
        platform="eks",
        cpu=hardware.cores * 1000,
        memory=int(hardware.gibibytes * (1 << 30)),
        # The option `g` stands for Graviton.
        arch="arm64" if parts["options"].startswith("g") else "amd64",
        devices={"nvidia.com/gpu": hardware.gpus} if hardware.gpus else {},
        max_pods=_MAX_PODS_EXCEPTIONS.get(name, hardware.max_pods),
    )


def family_of(name: str) -> str:
    return name.partition(".")[0]


def list_available_types(_location: str, similar_to: str) -> list[str]:
    families = (*_GENERAL_FAMILIES, family_of(similar_to))
    return [f"{family}.{size}" for family in families for size in _list_sizes(family)]


def derive_karpenter_labels(machine: MachineType) -> dict[str, str]:
    values = {"cpu": str(machine.cpu // 1000), "memory": str(machine.memory >> 20)}
    # This takes more names than `_NAME` does, as the user may have added the type.
    if parts := re.fullmatch(r"(([a-z]+)([0-9]+)[^.]*)\.(.+)", machine.name):
        family, category, generation, size = parts.groups()
        values |= {"family": family, "category": category, "generation": generation, "size": size}
        values["hypervisor"] = "xen" if family in ("t2", "m4", "c4", "r4") else "nitro"
    if gpus := machine.devices.get("nvidia.com/gpu"):
        values |= {"gpu-count": str(gpus), "gpu-manufacturer": "nvidia"}
    domains = ("karpenter.k8s.aws", "eks.amazonaws.com")
    return {f"{domain}/instance-{key}": value for domain in domains for key, value in values.items()}


def _find_hardware(parts: re.Match[str]) -> _Hardware | None:
    family, category, size = parts.group("family", "category", "size")
    cores = _count_cores(size, parts["multiple"])
    if family in _BURSTABLE_FAMILIES and size in _BURSTABLE_SIZES:
        gibibytes, max_pods = _BURSTABLE_SIZES[size]
        is_single_core = family == "t2" and gibibytes <= 2
        return _Hardware(1 if is_single_core else max(cores, 2), gibibytes, max_pods)
    if family in _GPU_FAMILIES:
        gib_per_core, sizes = _GPU_FAMILIES[family]
        if cores not in sizes:
            return None
        gpus, max_pods = sizes[cores]
        return _Hardware(cores, cores * gib_per_core, max_pods, gpus)
    is_regular = category in _GIB_PER_CORE and parts["generation"] in _GENERATIONS and family not in _IRREGULAR_FAMILIES
    if not is_regular or not cores:
        return None
    return _Hardware(cores, cores * _GIB_PER_CORE[category], _find_max_pods(family.removeprefix(category), cores))


def _count_cores(size: str, multiple: str | None) -> int:
    """The vCPUs of a size, or 0 for the small sizes that only burstable families have."""
    if size.endswith("xlarge"):
        return 4 * int(multiple or 1)
    return {"medium": 1, "large": 2}.get(size, 0)


def _find_max_pods(generation_and_options: str, cores: int) -> int | None:
    for pattern, limits in _MAX_PODS_BY_CORES:
        if re.fullmatch(pattern, generation_and_options):
            reached = [max_pods for min_cores, max_pods in limits.items() if cores >= min_cores]
            return reached[-1] if reached else None
    return None


def _list_sizes(family: str) -> tuple[str, ...]:
    for pattern, sizes in _SIZES_BY_FAMILY:
        if re.fullmatch(pattern, family):
            return sizes
    return _USUAL_SIZES
