"""Works out what a pool's kubelets reserve, from the arguments that kube-hetzner gives them."""

from collections.abc import Sequence
from dataclasses import dataclass

from unpend.catalog.pool_definitions import KubeletReservation, MachineType
from unpend.model.quantities import parse_quantity, to_scheduler_units
from unpend.sources.pools.hcl.syntax import HclPath
from unpend.sources.pools.hetzner.module_call import ArgumentReader, PoolEntry
from unpend.sources.pools.hetzner.release_facts import (
    CONTROL_PLANE_KUBE_RESERVED,
    DEFAULT_KUBELET_ARGS,
    POOL_KUBELET_ARGS_COME_LAST,
    POOL_KUBELET_ARGS_SINCE,
    V3,
    ModuleVersion,
    look_up_for_version,
)


@dataclass(frozen=True)
class KubeletArgsReservation:
    """A pool's reservation rule. It is a value, not a function, so that releases that reserve alike compare equal."""

    fixed: KubeletReservation
    eviction_percent: float = 0
    # The module chooses kube-reserved's memory by the size of the machine.
    depends_on_machine_size: bool = False

    def __call__(self, machine: MachineType) -> KubeletReservation:
        memory = self.fixed.memory + int(machine.memory * self.eviction_percent / 100)
        if self.depends_on_machine_size:
            reserved_mib = max(mib for gib, mib in CONTROL_PLANE_KUBE_RESERVED.items() if machine.memory >= gib << 30)
            memory += reserved_mib << 20
        return self.fixed._replace(memory=memory)


def read_kubelet_reservation(
    reader: ArgumentReader, entry: PoolEntry, version: ModuleVersion
) -> KubeletArgsReservation | None:
    """Returns the reservation rule of a pool or a node, or None if some of its kubelet's arguments are unknown."""
    has_own_args = version >= POOL_KUBELET_ARGS_SINCE[entry.list_name]
    if entry.is_autoscaled and not has_own_args:
        return _parse_kubelet_args([])

    # An entry of `nodes` has a default of its own, and so ignores its pool's kubelet_args.
    own_path = (*entry.paths[-1], "kubelet_args")
    own_default = DEFAULT_KUBELET_ARGS[entry.list_name]
    prefix = "" if version >= V3 else "k3s_"
    role = entry.list_name.removesuffix("_nodepools")
    paths: list[HclPath] = [(f"{prefix}global_kubelet_args",), (f"{prefix}{role}_kubelet_args",)]
    if has_own_args and look_up_for_version(version, POOL_KUBELET_ARGS_COME_LAST):
        paths.append(own_path)
    elif has_own_args:
        paths.insert(0, own_path)
    args_by_path = {path: reader.get(path, list[str], own_default if path == own_path else []) for path in paths}

    all_args = []
    for path, args in args_by_path.items():
        if args is None:
            return None
        # Each list is checked alone, so that an error can name its line.
        try:
            _parse_kubelet_args(args)
        except ValueError as error:
            raise reader.call.make_error(path, f"has a bad amount: {error}") from None
        all_args += args
    depends_on_machine_size = version >= V3 and entry.is_control_plane and args_by_path[own_path] == own_default
    return _parse_kubelet_args(all_args, depends_on_machine_size=depends_on_machine_size)


def _parse_kubelet_args(args: Sequence[str], *, depends_on_machine_size: bool = False) -> KubeletArgsReservation:
    """Adds up the reservations. The last occurrence of a flag wins.

    Raises ValueError for an amount that the kubelet would refuse.
    """
    flags = _split_pairs([arg.lstrip("-") for arg in args], "=")
    kube_reserved = _split_pairs(flags.get("kube-reserved", "").split(","), "=")
    system_reserved = _split_pairs(flags.get("system-reserved", "").split(","), "=")
    eviction_threshold = _split_pairs(flags.get("eviction-hard", "").split(","), "<").get("memory.available", "0")
    is_percentage = eviction_threshold.endswith("%")

    cpu = parse_quantity(kube_reserved.get("cpu", "0")) + parse_quantity(system_reserved.get("cpu", "0"))
    memory_amounts = [
        "0" if depends_on_machine_size else kube_reserved.get("memory", "0"),
        system_reserved.get("memory", "0"),
        "0" if is_percentage else eviction_threshold,
    ]
    memory = to_scheduler_units("memory", sum(map(parse_quantity, memory_amounts)))
    pods = to_scheduler_units("pods", parse_quantity(flags.get("max-pods", KubeletReservation().pods)))
    # A quantity is parsed into thousandths.
    eviction_percent = parse_quantity(eviction_threshold[:-1]) / 1000 if is_percentage else 0
    return KubeletArgsReservation(KubeletReservation(cpu, memory, pods), eviction_percent, depends_on_machine_size)


def _split_pairs(texts: Sequence[str], separator: str) -> dict[str, str]:
    pairs = (text.partition(separator) for text in texts)
    return {key.strip(): value.strip() for key, _, value in pairs}
