"""EC2 instance types."""

import re

from unpend.catalog.pool_definitions import MachineType

_NAME = re.compile(r"(([a-z]+)([0-9]+)([a-z0-9-]*))\.(nano|micro|small|medium|large|([1-9][0-9]?)?xlarge)")
_GIB_PER_CORE = {"c": 2, "m": 4, "r": 8}
_IRREGULAR = ("c4", "c5n", "r4")

# GiB, and the pods that the network interfaces allow.
_BURSTABLE = {
    "nano": (0.5, 4),
    "micro": (1, 4),
    "small": (2, 11),
    "medium": (4, 17),
    "large": (8, 35),
    "xlarge": (16, 58),
    "2xlarge": (32, 58),
}
_ODD_PODS = {
    "t2.xlarge": 44,
    "t2.2xlarge": 44,
    "t3a.small": 8,
    "m4.large": 20,
    "m4.16xlarge": 234,
    "m5zn.12xlarge": 737,
    **{f"{family}.32xlarge": 394 for family in ("c6in", "m6in", "m6idn", "r6in", "r6idn")},
}
# By what follows the category in a family's name: the pod limit from so many vCPUs on.
_PODS = (
    (r"[4-7].*|8gd?", {1: 8, 2: 29, 4: 58, 12: 234, 64: 737}),
    (r"8a", {1: 8, 2: 59, 4: 78, 8: 158, 16: 314, 32: 392, 48: 758, 64: 1010, 192: 1514}),
    (r"8i(d|-flex)?", {2: 59, 4: 118, 16: 394, 32: 492, 48: 590, 64: 1010, 128: 1514}),
    (r"8g[bn]", {1: 8, 2: 29, 4: 58, 16: 234, 32: 292, 48: 350, 64: 786, 96: 1178, 192: 590}),
    (r"8id?[bn]e?", {2: 78, 4: 118, 16: 394, 48: 590, 64: 1010, 192: 1514, 384: 758}),
    (r"8azn", {1: 11, 2: 78, 12: 314, 48: 1010}),
    (r"9gd?", {1: 40, 2: 59, 4: 118, 16: 394, 32: 492, 48: 590, 64: 1010, 96: 1514}),
)
# GiB for each vCPU, and by vCPUs the GPUs and the pod limit.
_NVIDIA = {
    "g4dn": (4, {4: (1, 29), 8: (1, 29), 16: (1, 29), 32: (1, 58), 48: (4, 234), 64: (1, 58)}),
    "g5": (4, {4: (1, 58), 8: (1, 58), 16: (1, 234), 32: (1, 234), 48: (4, 737), 64: (1, 234), 96: (4, 737)}),
    "g6": (4, {4: (1, 58), 8: (1, 58), 16: (1, 234), 32: (1, 234), 48: (4, 234), 64: (1, 737), 96: (4, 737)}),
    "g6e": (8, {4: (1, 58), 8: (1, 58), 16: (1, 234), 32: (1, 234), 48: (4, 292), 64: (1, 737), 96: (4, 492)}),
    "p4d": (12, {96: (8, 737)}),
}

_GENERAL = [
    *(category + series for series in ("6i", "6a", "7i", "5", "7g", "6g") for category in "mcr"),
    *("t3", "t3a", "t4g", *_NVIDIA),
]
_SIZES = ("large", "xlarge", "2xlarge", "4xlarge", "8xlarge", "12xlarge", "16xlarge")
_ODD_SIZES = (
    (r"t.*", tuple(_BURSTABLE)[2:]),
    (r"c5d?", (*_SIZES[:4], "9xlarge", "12xlarge", "18xlarge", "24xlarge")),
    (r"[gp].*|[cmr](5a?d?|6[ai]d?|7[ai])", (*_SIZES, "24xlarge")),
    (r"m4", _SIZES[:4]),
    (r".*zn", _SIZES[:2]),
    (r".*ine", _SIZES[:-1]),
)


def find_machine_type(name: str) -> MachineType | None:
    parts = _NAME.fullmatch(name)
    size = _size(parts) if parts else None
    if not parts or not size:
        return None
    cores, gibibytes, gpus, pods = size
    return MachineType(
        name=name,
        platform="eks",
        cpu=cores * 1000,
        memory=int(gibibytes * (1 << 30)),
        arch="arm64" if parts[4].startswith("g") else "amd64",
        devices={"nvidia.com/gpu": gpus} if gpus else {},
        max_pods=_ODD_PODS.get(name, pods),
    )


def _size(parts: re.Match[str]) -> tuple[int, float, int, int | None] | None:
    """Cores, GiB, GPUs and pods."""
    series, category, generation, _, size, multiple = parts.groups("")
    cores = 4 * int(multiple or 1) if size.endswith("xlarge") else {"medium": 1, "large": 2}.get(size, 0)
    if series in ("t2", "t3", "t3a", "t4g") and size in _BURSTABLE:
        gibibytes, limit = _BURSTABLE[size]
        return 1 if series == "t2" and gibibytes <= 2 else max(cores, 2), gibibytes, 0, limit
    if series in _NVIDIA and cores in _NVIDIA[series][1]:
        per_core, sizes = _NVIDIA[series]
        return cores, cores * per_core, *sizes[cores]
    if category not in _GIB_PER_CORE or generation not in tuple("456789") or series in _IRREGULAR or not cores:
        return None
    ladder = next((ladder for pattern, ladder in _PODS if re.fullmatch(pattern, series[1:])), {})
    pods = next((limit for least, limit in reversed(ladder.items()) if cores >= least), None)
    return cores, cores * _GIB_PER_CORE[category], 0, pods


def family_of(name: str) -> str:
    return name.partition(".")[0]


def list_available_types(_location: str, like: str) -> list[str]:
    return [
        f"{series}.{size}"
        for series in (*_GENERAL, family_of(like))
        for size in next((sizes for pattern, sizes in _ODD_SIZES if re.fullmatch(pattern, series)), _SIZES)
    ]


def derive_karpenter_labels(machine: MachineType) -> dict[str, str]:
    facts = {"cpu": str(machine.cpu // 1000), "memory": str(machine.memory >> 20)}
    if parts := re.fullmatch(r"(([a-z]+)([0-9]+)[^.]*)\.(.+)", machine.name):
        facts |= zip(("family", "category", "generation", "size"), parts.groups(), strict=True)
        facts["hypervisor"] = "xen" if parts[1] in ("t2", "m4", "c4", "r4") else "nitro"
    if gpus := machine.devices.get("nvidia.com/gpu"):
        facts |= {"gpu-count": str(gpus), "gpu-manufacturer": "nvidia"}
    domains = ("karpenter.k8s.aws", "eks.amazonaws.com")
    return {f"{domain}/instance-{key}": value for domain in domains for key, value in facts.items()}
