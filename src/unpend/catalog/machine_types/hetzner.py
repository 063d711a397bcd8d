"""Hetzner Cloud's server types."""

from typing import NamedTuple

from unpend.catalog.pool_definitions import MachineType

_EUROPE = ("fsn1", "nbg1", "hel1")
_AMERICA = ("ash", "hil")
_ASIA = ("sin",)


class _Series(NamedTuple):
    # Empty for a series that is retired.
    sold_in: tuple[str, ...]
    # The vCPUs and GiB of each type.
    sizes: dict[str, tuple[int, int]]


_SERIES = (
    _Series((), {"cx11": (1, 2), "cx21": (2, 4), "cx31": (2, 8), "cx41": (4, 16), "cx51": (8, 32)}),
    _Series((), {"cx22": (2, 4), "cx32": (4, 8), "cx42": (8, 16), "cx52": (16, 32)}),
    _Series(_EUROPE, {"cx23": (2, 4), "cx33": (4, 8), "cx43": (8, 16), "cx53": (16, 32)}),
    _Series(_AMERICA, {"cpx11": (2, 2), "cpx21": (3, 4), "cpx31": (4, 8), "cpx41": (8, 16), "cpx51": (16, 32)}),
    _Series(
        _EUROPE + _ASIA,
        {"cpx12": (1, 2), "cpx22": (2, 4), "cpx32": (4, 8), "cpx42": (8, 16), "cpx52": (12, 24), "cpx62": (16, 32)},
    ),
    _Series(_EUROPE, {"cax11": (2, 4), "cax21": (4, 8), "cax31": (8, 16), "cax41": (16, 32)}),
    _Series(
        _EUROPE + _AMERICA + _ASIA,
        {
            "ccx13": (2, 8),
            "ccx23": (4, 16),
            "ccx33": (8, 32),
            "ccx43": (16, 64),
            "ccx53": (32, 128),
            "ccx63": (48, 192),
        },
    ),
)


def find_machine_type(name: str) -> MachineType | None:
    for series in _SERIES:
        if name in series.sizes:
            cores, gibibytes = series.sizes[name]
            arch = "arm64" if family_of(name) == "cax" else "amd64"
            return MachineType(name=name, platform="hetzner", cpu=cores * 1000, memory=gibibytes << 30, arch=arch)
    return None


def family_of(name: str) -> str:
    return name.rstrip("0123456789")


def list_available_types(location: str, _similar_to: str) -> list[str]:
    """Lists the types that are sold in a location. Europe stands in for a location that is not known."""
    if location not in _AMERICA + _ASIA:
        location = _EUROPE[0]
    return [name for series in _SERIES if location in series.sold_in for name in series.sizes]
