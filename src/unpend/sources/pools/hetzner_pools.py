"""The pools that one release of kube-hetzner makes of the user's lists."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import msgspec

from unpend.model.nodes import Taint
from unpend.model.pools import Origin, Pool
from unpend.sources.pools import hetzner_facts as facts
from unpend.sources.pools.hcl_syntax import Steps, spelled
from unpend.sources.pools.hcl_values import Unknown
from unpend.sources.pools.hetzner_facts import AGENTS, AUTOSCALED, CONTROL_PLANES, LISTS, V3, Version
from unpend.sources.pools.hetzner_kubelet import Reservation, reservation
from unpend.sources.pools.hetzner_module import Call, Reading

_COUNT: Any = Annotated[int, msgspec.Meta(ge=0)]
_CLOSED = Taint(facts.CONTROL_PLANE, "", "NoSchedule")
_TAINT = re.compile(r"([^=:\s]+)(?:=([^:]*))?:(NoSchedule|PreferNoSchedule|NoExecute)")


class _WrittenTaint(msgspec.Struct):
    key: str
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    value: str = ""


def taint_from(text: str) -> Taint | None:
    return Taint(*form.groups("")) if (form := _TAINT.fullmatch(text.strip())) else None


class Pools:
    """A pool's address is its list, its index and, if it has a `nodes` map, the keys of its nodes."""

    def __init__(self, call: Call, version: Version) -> None:
        self._call = call
        self._version = version
        # What is unknown here belongs to no one pool.
        self.general = Reading(call)
        self._entries = [entry for name in LISTS for entry in self._entries_of(name)]
        self._prefix = self._cluster_prefix()

    def all(self) -> list[Pool]:
        return [pool for entry in self._entries for pool in self._shapes(entry)]

    def _entries_of(self, name: str) -> Iterator[Steps]:
        entries = self._call.at(name)
        if not isinstance(entries, list):
            self.general.get((name,), list)
            return
        for index, entry in enumerate(entries):
            if isinstance(entry, Unknown):
                self.general.unknown.append(f"{spelled((name, index))} ({entry.cause})")
            elif isinstance(entry, dict):
                yield name, index
            else:
                raise self._call.error((name, index), "is not an object")

    def _cluster_prefix(self) -> str | None:
        used = self.general.get(("use_cluster_name_in_node_name",), bool, default=True)
        name = self.general.get(("cluster_name",), str, "k3s") if used else None
        return "" if used is False else name and f"{name}-"

    def _node_keys(self, entry: Steps) -> list[str]:
        nodes = self._call.at(*entry, "nodes")
        return sorted(nodes, key=lambda key: (len(key), key)) if isinstance(nodes, dict) else []

    def _shapes(self, entry: Steps) -> list[Pool]:
        if not (keys := self._node_keys(entry)):
            return [self._pool(entry, None)]
        shapes: dict[str, list[Pool]] = {}
        for key in keys:
            one = self._pool(entry, key)
            shape = (one.machine_type, one.location, sorted(one.labels.items()), one.taints, one.reserve, one.unknown)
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

    def _pool(self, entry: Steps, key: str | None) -> Pool:
        reading, kind = Reading(self._call), entry[0]
        levels = [entry] if key is None else [entry, (*entry, "nodes", key)]

        def overridable(field: str) -> str | None:
            level = levels[-1] if self._call.at(*levels[-1], field) is not None else entry
            return reading.required((*level, field), str)

        name = reading.required((*entry, "name"), str)
        machine_type, location = overridable("server_type"), overridable("location") or ""
        least, most = self._bounds(reading, entry)
        is_closed = kind == CONTROL_PLANES and self._keeps_pods_off(reading)
        own_taints = self._taints(reading, levels)
        implicit_taints = [_CLOSED] * is_closed
        is_alone = kind == CONTROL_PLANES and not is_closed and not self._call.at("allow_scheduling_on_control_plane")
        labels = self._implicit_labels(reading, entry, location, is_closed=is_closed) | self._labels(reading, levels)
        reserve = self._reservation(reading, levels[-1])
        return Pool(
            name=name or spelled(entry),
            origin=Origin("kube-hetzner", self._call.configuration.path, entry if key is None else (*entry, key)),
            platform="hetzner",
            machine_type=machine_type and machine_type.lower(),
            count=least,
            min=least,
            max=most,
            autoscaler="cluster-autoscaler" if kind == AUTOSCALED else "",
            control_plane=kind == CONTROL_PLANES,
            labels=labels,
            taints=tuple(dict.fromkeys((*implicit_taints, *own_taints))),
            own_taints=tuple(one for one in own_taints if one not in implicit_taints),
            taints_in_company=(_CLOSED,) * is_alone,
            zones=(facts.ZONES[location],) if location in facts.ZONES else (),
            location=location,
            reserve=reserve,
            member_pattern=self._pattern(name, levels, key) if name else "",
            node_prefix=f"{self._prefix or ''}{name}" if name else "",
            unknown=tuple(dict.fromkeys(reading.unknown)),
        )

    def _bounds(self, reading: Reading, entry: Steps) -> tuple[int | None, int | None]:
        if entry[0] == AUTOSCALED:
            least, most = (reading.required((*entry, field), _COUNT) for field in ("min_nodes", "max_nodes"))
            if least is not None and most is not None and least > most:
                raise self._call.error((*entry, "min_nodes"), "is above max_nodes")
            return least, most
        count: int | None
        if self._call.at(*entry, "nodes") in (None, {}):
            has_map = self._call.at(*entry, "nodes") == {}
            count = (
                reading.get((*entry, "count"), _COUNT, 0) if has_map else reading.required((*entry, "count"), _COUNT)
            )
        else:
            # With no keys it is unknown or no map, and reading it says which.
            count = len(self._node_keys(entry) or reading.get((*entry, "nodes"), dict) or ()) or None
        return count, count

    def _keeps_pods_off(self, reading: Reading) -> bool:
        """The control plane of a cluster of one machine always takes pods."""
        if reading.get(("allow_scheduling_on_control_plane",), bool, default=False) is not False:
            return False
        sizes = Reading(self._call)
        if (total := sum(self._bounds(sizes, entry)[1] or 0 for entry in self._entries)) > 1:
            return True
        open_sizes = [*sizes.unknown, *(one for one in self.general.unknown if one.startswith(LISTS))]
        reading.unknown += open_sizes
        return total != 1 and not open_sizes

    def _implicit_labels(self, reading: Reading, entry: Steps, location: str, *, is_closed: bool) -> dict[str, str]:
        is_control_plane, version = entry[0] == CONTROL_PLANES, self._version
        upgrading = "automatically_upgrade_kubernetes" if version >= V3 else "automatically_upgrade_k3s"
        distribution = reading.get(("kubernetes_distribution",), str, "k3s")
        excluding = ("exclude_agents_from_external_load_balancers",)
        flags = {
            f"{distribution}_upgrade": distribution and reading.get((upgrading,), bool, default=True),
            facts.CONTROL_PLANE: is_control_plane,
            facts.MASTER: is_control_plane and self._sets_master_label(),
            facts.NO_LOAD_BALANCERS: is_closed if is_control_plane else reading.get(excluding, bool),
        }
        labels = {key: "true" for key, is_set in flags.items() if is_set}
        swaps = (
            ["swap_size", "zram_size"] if version >= facts.ZRAM_IS_SWAP else ["swap_size"] * (entry[0] != AUTOSCALED)
        )
        if any(reading.get((*entry, field), str) for field in swaps):
            labels[facts.SWAP] = "enabled"
        if location:
            labels |= dict.fromkeys([facts.REGION] if is_closed else [facts.REGION, facts.VOLUME_LOCATION], location)
        return labels

    def _sets_master_label(self) -> bool:
        for name in ("install_k3s_version", "k3s_version", "initial_k3s_channel", "k3s_channel"):
            if minor := re.match(r"v?1\.(\d+)", self.general.get((name,), str) or ""):
                return int(minor[1]) <= facts.LAST_K3S_MINOR_WITH_MASTER
        return self._version < V3

    def _labels(self, reading: Reading, levels: list[Steps]) -> dict[str, str]:
        places = [(*level, "labels") for level in levels]
        if levels[0][0] == AUTOSCALED:
            if self._version >= facts.AUTOSCALED_LABELS:
                return reading.get(places[0], dict[str, str]) or {}
            places = [("autoscaler_labels",)]
        texts = (text for place in places for text in reading.get(place, list[str]) or () if text)
        return {key: value for key, _, value in (text.partition("=") for text in texts)}

    def _taints(self, reading: Reading, levels: list[Steps]) -> list[Taint]:
        places = [(*level, "taints") for level in levels]
        if levels[0][0] == AUTOSCALED:
            if self._version >= facts.AUTOSCALED_LABELS:
                return [
                    Taint(one.key, one.value, one.effect) for one in reading.get(places[0], list[_WrittenTaint]) or ()
                ]
            places = [("autoscaler_taints",)]
        taints = []
        for place in places:
            for index, text in enumerate(reading.get(place, list[str]) or ()):
                if taint := taint_from(text):
                    taints.append(taint)
                elif text:
                    raise self._call.error((*place, index), "is not a taint such as key=value:NoSchedule")
        return taints

    def _reservation(self, reading: Reading, level: Steps) -> Reservation | None:
        """An entry of `nodes` has a default of its own, and so ignores its pool's kubelet_args."""
        kind, version = str(level[0]), self._version
        has_own = version >= facts.POOL_KUBELET_ARGS[kind]
        if kind == AUTOSCALED and not has_own:
            return reservation([])
        prefix = "" if version >= V3 else "k3s_"
        places: list[Steps] = [(f"{prefix}{scope}_kubelet_args",) for scope in ("global", kind.rpartition("_")[0])]
        own = (*level, "kubelet_args")
        if has_own:
            places.insert(len(places) if facts.as_of(version, facts.POOL_KUBELET_ARGS_COME_LAST) else 0, own)
        lists = {one: reading.get(one, list[str], facts.KUBELET_ARGS[kind] if one == own else []) for one in places}
        for place, arguments in lists.items():
            if arguments is None:
                return None
            try:
                reservation(arguments)
            except ValueError as error:
                raise self._call.error(place, f"has a bad amount: {error}") from None
        by_size = version >= V3 and kind == CONTROL_PLANES and lists[own] == facts.KUBELET_ARGS[kind]
        return reservation([one for arguments in lists.values() for one in arguments or ()], by_size=by_size)

    def _pattern(self, name: str, levels: list[Steps], key: str | None) -> str:
        stem = ("(?:.+-)?" if self._prefix is None else re.escape(self._prefix)) + re.escape(name)
        if levels[0][0] == AUTOSCALED:
            return f"{stem}-[0-9a-f]{{8,16}}"

        def optional(suffix: str, switch: str) -> str:
            given = (
                self.general.get((*one, switch), bool) for one in levels if self._call.at(*one, switch) is not None
            )
            return {True: suffix, False: "", None: f"(?:{suffix})?"}[[True, *given][-1]]

        if key is not None and levels[0][0] == AGENTS:
            stem += optional(f"-{re.escape(key.lstrip('0') or '0')}", "append_index_to_node_name")
        return stem + (optional("-[a-z]{3}", "append_random_suffix") if self._version >= V3 else "-[a-z]{3}")
