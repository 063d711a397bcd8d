"""The pools that one release of kube-hetzner makes of the user's lists."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import msgspec

from unpend.catalog.pool_definitions import PoolOrigin, PoolSpec
from unpend.model.objects.nodes import Taint
from unpend.sources.pools.hcl.evaluation import UnknownValue
from unpend.sources.pools.hcl.syntax import HclPath, format_hcl_path
from unpend.sources.pools.hetzner import release_facts as facts
from unpend.sources.pools.hetzner.kubelet_args import KubeletArgsReservation, parse_kubelet_reservation
from unpend.sources.pools.hetzner.module_call import ArgumentReader, ModuleCall
from unpend.sources.pools.hetzner.release_facts import (
    AGENT_POOLS,
    AUTOSCALER_POOLS,
    CONTROL_PLANE_POOLS,
    POOL_LISTS,
    V3,
    ModuleVersion,
)

_COUNT: Any = Annotated[int, msgspec.Meta(ge=0)]
_CLOSED = Taint(facts.CONTROL_PLANE_ROLE, "", "NoSchedule")
_TAINT = re.compile(r"([^=:\s]+)(?:=([^:]*))?:(NoSchedule|PreferNoSchedule|NoExecute)")


class _WrittenTaint(msgspec.Struct):
    key: str
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    value: str = ""


def parse_hetzner_taint(text: str) -> Taint | None:
    return Taint(*form.groups("")) if (form := _TAINT.fullmatch(text.strip())) else None


class HetznerPoolBuilder:
    """A pool's address is its list, its index and, if it has a `nodes` map, the keys of its nodes."""

    def __init__(self, call: ModuleCall, version: ModuleVersion) -> None:
        self._call = call
        self._version = version
        # What is unknown here belongs to no one pool.
        self.shared_arguments = ArgumentReader(call)
        self._entries = [entry for name in POOL_LISTS for entry in self._entries_of(name)]
        self._prefix = self._cluster_prefix()

    def build_pools(self) -> list[PoolSpec]:
        return [pool for entry in self._entries for pool in self._shapes(entry)]

    def _entries_of(self, name: str) -> Iterator[HclPath]:
        entries = self._call.value_at(name)
        if not isinstance(entries, list):
            self.shared_arguments.get((name,), list)
            return
        for index, entry in enumerate(entries):
            if isinstance(entry, UnknownValue):
                self.shared_arguments.unknown_arguments.append(f"{format_hcl_path((name, index))} ({entry.cause})")
            elif isinstance(entry, dict):
                yield name, index
            else:
                raise self._call.make_error((name, index), "is not an object")

    def _cluster_prefix(self) -> str | None:
        used = self.shared_arguments.get(("use_cluster_name_in_node_name",), bool, default=True)
        name = self.shared_arguments.get(("cluster_name",), str, "k3s") if used else None
        return "" if used is False else name and f"{name}-"

    def _node_keys(self, entry: HclPath) -> list[str]:
        nodes = self._call.value_at(*entry, "nodes")
        return sorted(nodes, key=lambda key: (len(key), key)) if isinstance(nodes, dict) else []

    def _shapes(self, entry: HclPath) -> list[PoolSpec]:
        if not (keys := self._node_keys(entry)):
            return [self._pool(entry, None)]
        shapes: dict[str, list[PoolSpec]] = {}
        for key in keys:
            one = self._pool(entry, key)
            shape = (
                one.machine_type,
                one.location,
                sorted(one.labels.items()),
                one.taints,
                one.reservation_rule,
                one.unknown_values,
            )
            shapes.setdefault(repr(shape), []).append(one)
        return [
            msgspec.structs.replace(
                first,
                name=f"{first.name}-{first.origin.address[2]}" if len(shapes) > 1 else first.name,
                origin=first.origin._replace(address=(*entry, *(one.origin.address[2] for one in nodes))),
                count=len(nodes),
                min=len(nodes),
                max=len(nodes),
                member_pattern="|".join(dict.fromkeys(one.member_pattern for one in nodes)),
            )
            for nodes in shapes.values()
            for first in nodes[:1]
        ]

    def _pool(self, entry: HclPath, key: str | None) -> PoolSpec:
        reading, kind = ArgumentReader(self._call), entry[0]
        levels = [entry] if key is None else [entry, (*entry, "nodes", key)]

        def overridable(field: str) -> str | None:
            level = levels[-1] if self._call.value_at(*levels[-1], field) is not None else entry
            return reading.get_required((*level, field), str)

        name = reading.get_required((*entry, "name"), str)
        machine_type, location = overridable("server_type"), overridable("location") or ""
        least, most = self._bounds(reading, entry)
        is_closed = kind == CONTROL_PLANE_POOLS and self._keeps_pods_off(reading)
        own_taints = self._taints(reading, levels)
        implicit_taints = [_CLOSED] * is_closed
        is_alone = (
            kind == CONTROL_PLANE_POOLS
            and not is_closed
            and not self._call.value_at("allow_scheduling_on_control_plane")
        )
        labels = self._implicit_labels(reading, entry, location, is_closed=is_closed) | self._labels(reading, levels)
        reserve = self._reservation(reading, levels[-1])
        return PoolSpec(
            name=name or format_hcl_path(entry),
            origin=PoolOrigin("kube-hetzner", self._call.configuration.path, entry if key is None else (*entry, key)),
            platform="hetzner",
            machine_type=machine_type and machine_type.lower(),
            count=least,
            min=least,
            max=most,
            autoscaler="cluster-autoscaler" if kind == AUTOSCALER_POOLS else "",
            control_plane=kind == CONTROL_PLANE_POOLS,
            labels=labels,
            taints=tuple(dict.fromkeys((*implicit_taints, *own_taints))),
            user_taints=tuple(one for one in own_taints if one not in implicit_taints),
            multi_node_taints=(_CLOSED,) * is_alone,
            zones=(facts.ZONE_BY_LOCATION[location],) if location in facts.ZONE_BY_LOCATION else (),
            location=location,
            reservation_rule=reserve,
            member_pattern=self._pattern(name, levels, key) if name else "",
            node_prefix=f"{self._prefix or ''}{name}" if name else "",
            unknown_values=tuple(dict.fromkeys(reading.unknown_arguments)),
        )

    def _bounds(self, reading: ArgumentReader, entry: HclPath) -> tuple[int | None, int | None]:
        if entry[0] == AUTOSCALER_POOLS:
            least, most = (reading.get_required((*entry, field), _COUNT) for field in ("min_nodes", "max_nodes"))
            if least is not None and most is not None and least > most:
                raise self._call.make_error((*entry, "min_nodes"), "is above max_nodes")
            return least, most
        count: int | None
        if self._call.value_at(*entry, "nodes") in (None, {}):
            has_map = self._call.value_at(*entry, "nodes") == {}
            count = (
                reading.get((*entry, "count"), _COUNT, 0)
                if has_map
                else reading.get_required((*entry, "count"), _COUNT)
            )
        else:
            # With no keys it is unknown or no map, and reading it says which.
            count = len(self._node_keys(entry) or reading.get((*entry, "nodes"), dict) or ()) or None
        return count, count

    def _keeps_pods_off(self, reading: ArgumentReader) -> bool:
        """The control plane of a cluster of one machine always takes pods."""
        if reading.get(("allow_scheduling_on_control_plane",), bool, default=False) is not False:
            return False
        sizes = ArgumentReader(self._call)
        if (total := sum(self._bounds(sizes, entry)[1] or 0 for entry in self._entries)) > 1:
            return True
        open_sizes = [
            *sizes.unknown_arguments,
            *(one for one in self.shared_arguments.unknown_arguments if one.startswith(POOL_LISTS)),
        ]
        reading.unknown_arguments += open_sizes
        return total != 1 and not open_sizes

    def _implicit_labels(
        self, reading: ArgumentReader, entry: HclPath, location: str, *, is_closed: bool
    ) -> dict[str, str]:
        is_control_plane, version = entry[0] == CONTROL_PLANE_POOLS, self._version
        upgrading = "automatically_upgrade_kubernetes" if version >= V3 else "automatically_upgrade_k3s"
        distribution = reading.get(("kubernetes_distribution",), str, "k3s")
        excluding = ("exclude_agents_from_external_load_balancers",)
        flags = {
            f"{distribution}_upgrade": distribution and reading.get((upgrading,), bool, default=True),
            facts.CONTROL_PLANE_ROLE: is_control_plane,
            facts.MASTER_ROLE: is_control_plane and self._sets_master_label(),
            facts.NO_LOAD_BALANCERS_LABEL: is_closed if is_control_plane else reading.get(excluding, bool),
        }
        labels = {key: "true" for key, is_set in flags.items() if is_set}
        swaps = (
            ["swap_size", "zram_size"]
            if version >= facts.ZRAM_IS_SWAP_SINCE
            else ["swap_size"] * (entry[0] != AUTOSCALER_POOLS)
        )
        if any(reading.get((*entry, field), str) for field in swaps):
            labels[facts.SWAP_LABEL] = "enabled"
        if location:
            labels |= dict.fromkeys(
                [facts.REGION_LABEL] if is_closed else [facts.REGION_LABEL, facts.VOLUME_LOCATION_LABEL], location
            )
        return labels

    def _sets_master_label(self) -> bool:
        for name in ("install_k3s_version", "k3s_version", "initial_k3s_channel", "k3s_channel"):
            if minor := re.match(r"v?1\.(\d+)", self.shared_arguments.get((name,), str) or ""):
                return int(minor[1]) <= facts.LAST_K3S_MINOR_WITH_MASTER
        return self._version < V3

    def _labels(self, reading: ArgumentReader, levels: list[HclPath]) -> dict[str, str]:
        places = [(*level, "labels") for level in levels]
        if levels[0][0] == AUTOSCALER_POOLS:
            if self._version >= facts.AUTOSCALER_POOL_LABELS_SINCE:
                return reading.get(places[0], dict[str, str]) or {}
            places = [("autoscaler_labels",)]
        texts = (text for place in places for text in reading.get(place, list[str]) or () if text)
        return {key: value for key, _, value in (text.partition("=") for text in texts)}

    def _taints(self, reading: ArgumentReader, levels: list[HclPath]) -> list[Taint]:
        places = [(*level, "taints") for level in levels]
        if levels[0][0] == AUTOSCALER_POOLS:
            if self._version >= facts.AUTOSCALER_POOL_LABELS_SINCE:
                return [
                    Taint(one.key, one.value, one.effect) for one in reading.get(places[0], list[_WrittenTaint]) or ()
                ]
            places = [("autoscaler_taints",)]
        taints = []
        for place in places:
            for index, text in enumerate(reading.get(place, list[str]) or ()):
                if taint := parse_hetzner_taint(text):
                    taints.append(taint)
                elif text:
                    raise self._call.make_error((*place, index), "is not a taint such as key=value:NoSchedule")
        return taints

    def _reservation(self, reading: ArgumentReader, level: HclPath) -> KubeletArgsReservation | None:
        """An entry of `nodes` has a default of its own, and so ignores its pool's kubelet_args."""
        kind, version = str(level[0]), self._version
        has_own = version >= facts.POOL_KUBELET_ARGS_SINCE[kind]
        if kind == AUTOSCALER_POOLS and not has_own:
            return parse_kubelet_reservation([])
        prefix = "" if version >= V3 else "k3s_"
        places: list[HclPath] = [(f"{prefix}{scope}_kubelet_args",) for scope in ("global", kind.rpartition("_")[0])]
        own = (*level, "kubelet_args")
        if has_own:
            places.insert(
                len(places) if facts.look_up_for_version(version, facts.POOL_KUBELET_ARGS_COME_LAST) else 0, own
            )
        lists = {
            one: reading.get(one, list[str], facts.DEFAULT_KUBELET_ARGS[kind] if one == own else []) for one in places
        }
        for place, arguments in lists.items():
            if arguments is None:
                return None
            try:
                parse_kubelet_reservation(arguments)
            except ValueError as error:
                raise self._call.make_error(place, f"has a bad amount: {error}") from None
        by_size = version >= V3 and kind == CONTROL_PLANE_POOLS and lists[own] == facts.DEFAULT_KUBELET_ARGS[kind]
        return parse_kubelet_reservation(
            [one for arguments in lists.values() for one in arguments or ()], by_size=by_size
        )

    def _pattern(self, name: str, levels: list[HclPath], key: str | None) -> str:
        stem = ("(?:.+-)?" if self._prefix is None else re.escape(self._prefix)) + re.escape(name)
        if levels[0][0] == AUTOSCALER_POOLS:
            return f"{stem}-[0-9a-f]{{8,16}}"

        def optional(suffix: str, switch: str) -> str:
            given = (
                self.shared_arguments.get((*one, switch), bool)
                for one in levels
                if self._call.value_at(*one, switch) is not None
            )
            return {True: suffix, False: "", None: f"(?:{suffix})?"}[[True, *given][-1]]

        if key is not None and levels[0][0] == AGENT_POOLS:
            stem += optional(f"-{re.escape(key.lstrip('0') or '0')}", "append_index_to_node_name")
        return stem + (optional("-[a-z]{3}", "append_random_suffix") if self._version >= V3 else "-[a-z]{3}")
