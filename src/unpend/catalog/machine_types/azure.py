"""Azure's virtual machine sizes."""

import re

from unpend.catalog.pool_definitions import MachineType

_REGULAR = re.compile(r"standard_([bdef])(2|4|8|16|20|32|48|64|72|96)([ap]?b?l?d?s?)_v([2-6])")
_PARTS = re.compile(r"standard_([a-z]+)[0-9-]+([a-z]*)(?:_.*?)??(?:_v([0-9]+))?")
# vCPUs and GiB.
_IRREGULAR = {
    "Standard_B2s": (2, 4),
    "Standard_B2ms": (2, 8),
    "Standard_B4ms": (4, 16),
    "Standard_B8ms": (8, 32),
    **{f"Standard_{kind}{step}_v2": (1 << step - 1, 7 << step - 2) for kind in ("D", "DS") for step in (2, 3, 4, 5)},
    "Standard_D64ps_v5": (64, 208),
    "Standard_D64pds_v5": (64, 208),
    "Standard_E64s_v3": (64, 432),
    "Standard_E96s_v5": (96, 672),
}
# vCPUs, GiB and GPUs.
_NVIDIA = {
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
_LISTED = {name.lower(): name for name in (*_IRREGULAR, *_NVIDIA)}
_GENERAL = [f"standard_{series}" for series in ("d#s_v5", "d#ls_v5", "e#s_v5", "f#s_v2", "d#ps_v5", "e#ps_v5")]


def find_machine_type(name: str) -> MachineType | None:
    if listed := _LISTED.get(name):
        cores, gibibytes, gpus = _NVIDIA.get(listed) or (*_IRREGULAR[listed], 0)
        devices = {"nvidia.com/gpu": gpus} if gpus else {}
        arch = "arm64" if re.search("[0-9]p", name) else "amd64"
        return MachineType(
            name=listed, platform="aks", cpu=cores * 1000, memory=gibibytes << 30, arch=arch, devices=devices
        )
    parts = _REGULAR.fullmatch(name)
    if not parts:
        return None
    kind, cores, letters, version = parts[1], int(parts[2]), parts[3], int(parts[4])
    if (kind == "d" and version >= 3) or ((kind, version) == ("b", 2) and cores <= (16 if "p" in letters else 32)):
        per_core = 2 if "l" in letters else 4
    elif kind == "e" and version >= 3 and cores <= (20 if "p" in letters else 48):
        per_core = 8
    elif (kind, letters, version) == ("f", "s", 2):
        per_core = 2
    else:
        return None
    return MachineType(
        name=f"Standard_{kind.upper()}{cores}{letters}_v{version}",
        platform="aks",
        cpu=cores * 1000,
        memory=cores * per_core << 30,
        arch="arm64" if "p" in letters else "amd64",
    )


def family_of(name: str) -> str:
    return re.sub(r"[0-9]+", "#", name, count=1)


def list_available_types(_location: str, like: str) -> list[str]:
    own = [family_of(like)] if _REGULAR.fullmatch(like) and like not in _LISTED else []
    regular = [series.replace("#", str(cores)) for series in (*_GENERAL, *own) for cores in (2, 4, 8, 16, 32, 48, 64)]
    # The NCv3 series is retired.
    gpus = [name for name in map(str.lower, _NVIDIA) if family_of(name) != "standard_nc#s_v3"]
    return [*regular, *gpus, *(name for name in _LISTED if family_of(name) == family_of(like))]


def derive_karpenter_labels(machine: MachineType) -> dict[str, str]:
    gpus = machine.devices.get("nvidia.com/gpu", 0)
    facts = {"name": machine.name, "cpu": machine.cpu // 1000, "memory": machine.memory >> 20, "gpu-count": gpus}
    if parts := _PARTS.fullmatch(machine.name.lower()):
        facts |= {"family": parts[1][0].upper(), "version": parts[3] or "1"}
    if gpus:
        facts["gpu-manufacturer"] = "nvidia"
    return {f"karpenter.azure.com/sku-{key}": str(value) for key, value in facts.items()}
