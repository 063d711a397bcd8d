"""Azure's virtual machine sizes.

A name such as `Standard_D8plds_v5` has a series, a count of vCPUs, feature letters and a version. Among the features,
`p` stands for Arm and `l` for low memory.
"""

import re

from unpend.catalog.pool_definitions import MachineType

_REGULAR_NAME = re.compile(r"standard_([bdef])(2|4|8|16|20|32|48|64|72|96)([ap]?b?l?d?s?)_v([2-6])")
_ANY_NAME = re.compile(r"standard_([a-z]+)[0-9-]+([a-z]*)(?:_.*?)??(?:_v([0-9]+))?")
# vCPUs and GiB.
_IRREGULAR_TYPES = {
    "Standard_B2s": (2, 4),
    "Standard_B2ms": (2, 8),
    "Standard_B4ms": (4, 16),
    "Standard_B8ms": (8, 32),
    "Standard_D2_v2": (2, 7),
    "Standard_D3_v2": (4, 14),
    "Standard_D4_v2": (8, 28),
    "Standard_D5_v2": (16, 56),
    "Standard_DS2_v2": (2, 7),
    "Standard_DS3_v2": (4, 14),
    "Standard_DS4_v2": (8, 28),
    "Standard_DS5_v2": (16, 56),
    "Standard_D64ps_v5": (64, 208),
    "Standard_D64pds_v5": (64, 208),
    "Standard_E64s_v3": (64, 432),
    "Standard_E96s_v5": (96, 672),
}
# vCPUs, GiB and GPUs.
_GPU_TYPES = {
    "Standard_NC6s_v3": (6, 112, 1),
    "Standard_NC12s_v3": (12, 224, 2),
    "Standard_NC24s_v3": (24, 448, 4),
    "Standard_NC4as_T4_v3": (4, 28, 1),
    "Standard_NC8as_T4_v3": (8, 56, 1),
    "Standard_NC16as_T4_v3": (16, 110, 1),
    "Standard_NC64as_T4_v3": (64, 440, 4),
    "Standard_NC24ads_A100_v4": (24, 220, 1),
    "Standard_NC48ads_A100_v4": (48, 440, 2),
    "Standard_NC96ads_A100_v4": (96, 880, 4),
}
_LISTED_NAMES = {name.lower(): name for name in (*_IRREGULAR_TYPES, *_GPU_TYPES)}
# A family has `#` in place of its count of vCPUs.
_GENERAL_FAMILIES = [f"standard_{series}" for series in ("d#s_v5", "d#ls_v5", "e#s_v5", "f#s_v2", "d#ps_v5", "e#ps_v5")]
_CORE_COUNTS = (2, 4, 8, 16, 32, 48, 64)
_RETIRED_FAMILY = "standard_nc#s_v3"


def find_machine_type(name: str) -> MachineType | None:
    if name in _LISTED_NAMES:
        return _build_listed_type(_LISTED_NAMES[name])
    parts = _REGULAR_NAME.fullmatch(name)
    if not parts:
        return None
    series, cores, features, version = parts[1], int(parts[2]), parts[3], int(parts[4])
    gib_per_core = _find_gib_per_core(series, cores, features, version)
    if gib_per_core is None:
        return None
    return MachineType(
        name=f"Standard_{series.upper()}{cores}{features}_v{version}",
        platform="aks",
        cpu=cores * 1000,
        memory=(cores * gib_per_core) << 30,
        arch="arm64" if "p" in features else "amd64",
    )


def family_of(name: str) -> str:
    return re.sub(r"[0-9]+", "#", name, count=1)


def list_available_types(_location: str, similar_to: str) -> list[str]:
    own_family = family_of(similar_to)
    families = list(_GENERAL_FAMILIES)
    if _REGULAR_NAME.fullmatch(similar_to) and similar_to not in _LISTED_NAMES:
        families.append(own_family)
    regular = [family.replace("#", str(cores)) for family in families for cores in _CORE_COUNTS]
    with_gpus = [name for name in map(str.lower, _GPU_TYPES) if family_of(name) != _RETIRED_FAMILY]
    listed_in_family = [name for name in _LISTED_NAMES if family_of(name) == own_family]
    return regular + with_gpus + listed_in_family


def derive_karpenter_labels(machine: MachineType) -> dict[str, str]:
    gpus = machine.devices.get("nvidia.com/gpu", 0)
    values = {"name": machine.name, "cpu": machine.cpu // 1000, "memory": machine.memory >> 20, "gpu-count": gpus}
    if parts := _ANY_NAME.fullmatch(machine.name.lower()):
        series, _, version = parts.groups()
        values |= {"family": series[0].upper(), "version": version or "1"}
    if gpus:
        values["gpu-manufacturer"] = "nvidia"
    return {f"karpenter.azure.com/sku-{key}": str(value) for key, value in values.items()}


def _build_listed_type(name: str) -> MachineType:
    if name in _GPU_TYPES:
        cores, gibibytes, gpus = _GPU_TYPES[name]
        devices = {"nvidia.com/gpu": gpus}
    else:
        cores, gibibytes = _IRREGULAR_TYPES[name]
        devices = {}
    arch = "arm64" if re.search("[0-9]p", name) else "amd64"
    return MachineType(name=name, platform="aks", cpu=cores * 1000, memory=gibibytes << 30, arch=arch, devices=devices)


def _find_gib_per_core(series: str, cores: int, features: str, version: int) -> int | None:
    """The memory for each vCPU, or None for a size whose memory does not follow from its name."""
    is_arm = "p" in features
    general_purpose_gib = 2 if "l" in features else 4
    if series == "d" and version >= 3:
        return general_purpose_gib
    if series == "b" and version == 2 and cores <= (16 if is_arm else 32):
        return general_purpose_gib
    if series == "e" and version >= 3 and cores <= (20 if is_arm else 48):
        return 8
    if series == "f" and version == 2 and features == "s":
        return 2
    return None
