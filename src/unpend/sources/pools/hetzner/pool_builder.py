"""Builds the pools that one release of kube-hetzner makes of the user's lists.

An entry of a list usually gives one pool, whose address is the list's name and the entry's position. An entry may
instead have a `nodes` map, in which each node can override the type, location, labels and taints. Then each group of
identical nodes is a pool, and its address ends with the keys of those nodes.
"""

import re
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec

from unpend.catalog.pool_definitions import PoolOrigin, PoolSpec
from unpend.model.objects.nodes import Taint
from unpend.sources.pools.hcl.syntax import format_hcl_path
from unpend.sources.pools.hcl.values import UnknownValue
from unpend.sources.pools.hetzner.kubelet_args import read_kubelet_reservation
from unpend.sources.pools.hetzner.labels_and_taints import (
    build_location_labels,
    build_module_labels,
    read_user_labels,
    read_user_taints,
)
from unpend.sources.pools.hetzner.module_call import ArgumentReader, ModuleCall, PoolEntry
from unpend.sources.pools.hetzner.release_facts import (
    AGENT_POOLS,
    CONTROL_PLANE_ROLE,
    POOL_LISTS,
    V3,
    ZONE_BY_LOCATION,
    ModuleVersion,
)

_COUNT: Any = Annotated[int, msgspec.Meta(ge=0)]
_CONTROL_PLANE_TAINT = Taint(CONTROL_PLANE_ROLE, "", "NoSchedule")
_RANDOM_SUFFIX_PATTERN = "-[a-z]{3}"
_AUTOSCALED_SUFFIX_PATTERN = "-[0-9a-f]{8,16}"


class HetznerPoolBuilder:
    """Builds the pools of one call of the module, as one release would."""

    def __init__(self, call: ModuleCall, version: ModuleVersion) -> None:
        self._call = call
        self._version = version
        # What this reader finds unknown belongs to no single pool. Each pool has a reader of its own too.
        self.shared_arguments = ArgumentReader(call)
        self._entries = [entry for list_name in POOL_LISTS for entry in self._list_entries(list_name)]
        # Only the lists have been read so far, so these are the lists and entries that are unknown as a whole.
        self._unknown_pools = list(self.shared_arguments.unknown_arguments)
        self._node_name_prefix = self._read_node_name_prefix()

    def build_pools(self) -> list[PoolSpec]:
        pools: list[PoolSpec] = []
        for entry in self._entries:
            if node_keys := self._list_node_keys(entry):
                pools += self._build_pools_of_identical_nodes(entry, node_keys)
            else:
                pools.append(self._build_pool(entry))
        return pools

    def _list_entries(self, list_name: str) -> Iterator[PoolEntry]:
        values = self._call.value_at(list_name)
        if not isinstance(values, list):
            # It is missing, unknown or of the wrong type. Reading it reports the last two.
            self.shared_arguments.get((list_name,), list)
            return
        for position, value in enumerate(values):
            entry = PoolEntry(list_name, position)
            if isinstance(value, UnknownValue):
                self.shared_arguments.unknown_arguments.append(f"{format_hcl_path(entry.pool_path)} ({value.cause})")
            elif isinstance(value, dict):
                yield entry
            else:
                raise self._call.make_error(entry.pool_path, "is not an object")

    def _list_node_keys(self, entry: PoolEntry) -> list[str]:
        """Lists the keys of an entry's `nodes` map in numeric order."""
        nodes = self._call.value_at(*entry.pool_path, "nodes")
        if not isinstance(nodes, dict):
            return []
        return sorted(nodes, key=lambda key: (len(key), key))

    def _build_pools_of_identical_nodes(self, entry: PoolEntry, node_keys: list[str]) -> Iterator[PoolSpec]:
        nodes = {key: self._build_pool(entry._replace(node_key=key)) for key in node_keys}
        keys_by_shape: dict[str, list[str]] = {}
        for key, node in nodes.items():
            keys_by_shape.setdefault(_describe_node_shape(node), []).append(key)
        for keys in keys_by_shape.values():
            first_node = nodes[keys[0]]
            yield msgspec.structs.replace(
                first_node,
                name=f"{first_node.name}-{keys[0]}" if len(keys_by_shape) > 1 else first_node.name,
                origin=first_node.origin._replace(address=(*entry.pool_path, *keys)),
                count=len(keys),
                min=len(keys),
                max=len(keys),
                member_pattern="|".join(dict.fromkeys(nodes[key].member_pattern for key in keys)),
            )

    def _build_pool(self, entry: PoolEntry) -> PoolSpec:
        reader = ArgumentReader(self._call)
        name = reader.get_required((*entry.pool_path, "name"), str)
        server_type = self._read_overridable_field(reader, entry, "server_type")
        location = self._read_overridable_field(reader, entry, "location") or ""
        min_nodes, max_nodes = self._read_bounds(reader, entry)

        is_tainted = entry.is_control_plane and self._has_control_plane_taint(reader)
        module_taints = (_CONTROL_PLANE_TAINT,) if is_tainted else ()
        allows_scheduling = self._call.value_at("allow_scheduling_on_control_plane")
        is_tainted_on_growth = entry.is_control_plane and not is_tainted and not allows_scheduling
        user_taints = read_user_taints(reader, entry, self._version)

        labels = build_module_labels(
            reader, self.shared_arguments, entry, self._version, has_control_plane_taint=is_tainted
        )
        labels |= build_location_labels(location, has_control_plane_taint=is_tainted)
        labels |= read_user_labels(reader, entry, self._version)
        reservation_rule = read_kubelet_reservation(reader, entry, self._version)
        return PoolSpec(
            name=name or format_hcl_path(entry.pool_path),
            origin=PoolOrigin("kube-hetzner", self._call.configuration.path, entry.pool_path),
            platform="hetzner",
            machine_type=None if server_type is None else server_type.lower(),
            count=min_nodes,
            min=min_nodes,
            max=max_nodes,
            autoscaler="cluster-autoscaler" if entry.is_autoscaled else "",
            control_plane=entry.is_control_plane,
            labels=labels,
            taints=tuple(dict.fromkeys((*module_taints, *user_taints))),
            user_taints=tuple(taint for taint in user_taints if taint not in module_taints),
            multi_node_taints=(_CONTROL_PLANE_TAINT,) if is_tainted_on_growth else (),
            zones=(ZONE_BY_LOCATION[location],) if location in ZONE_BY_LOCATION else (),
            location=location,
            reservation_rule=reservation_rule,
            member_pattern=self._build_node_name_pattern(entry, name) if name else "",
            node_prefix=f"{self._node_name_prefix or ''}{name}" if name else "",
            unknown_values=tuple(dict.fromkeys(reader.unknown_arguments)),
            has_unknown_labels=reader.has_unknown_labels,
        )

    def _read_overridable_field(self, reader: ArgumentReader, entry: PoolEntry, field: str) -> str | None:
        """Reads a field from the node if it sets it, and otherwise from its pool, which must."""
        path = (*entry.paths[-1], field)
        if self._call.value_at(*path) is None:
            path = (*entry.pool_path, field)
        return reader.get_required(path, str)

    def _read_bounds(self, reader: ArgumentReader, entry: PoolEntry) -> tuple[int | None, int | None]:
        """Returns the fewest and the most nodes that an entry can have."""
        if not entry.is_autoscaled:
            count = self._read_fixed_count(reader, entry)
            return count, count
        min_nodes = reader.get_required((*entry.pool_path, "min_nodes"), _COUNT)
        max_nodes = reader.get_required((*entry.pool_path, "max_nodes"), _COUNT)
        if min_nodes is not None and max_nodes is not None and min_nodes > max_nodes:
            raise self._call.make_error((*entry.pool_path, "min_nodes"), "is above max_nodes")
        return min_nodes, max_nodes

    def _read_fixed_count(self, reader: ArgumentReader, entry: PoolEntry) -> int | None:
        nodes = self._call.value_at(*entry.pool_path, "nodes")
        if nodes is None:
            return reader.get_required((*entry.pool_path, "count"), _COUNT)
        if isinstance(nodes, dict):
            return len(nodes) or reader.get((*entry.pool_path, "count"), _COUNT, 0)
        # It is unknown or not a map, and reading it reports which.
        reader.get((*entry.pool_path, "nodes"), dict)
        return None

    def _has_control_plane_taint(self, reader: ArgumentReader) -> bool:
        """Tells whether the module is known to taint control planes. It never does in a cluster of one machine."""
        allows_scheduling = reader.get(("allow_scheduling_on_control_plane",), bool, default=False)
        if allows_scheduling is None or allows_scheduling:
            return False
        size_reader = ArgumentReader(self._call)
        machine_count = 0
        for entry in self._entries:
            _, max_nodes = self._read_bounds(size_reader, entry)
            machine_count += max_nodes or 0
        if machine_count > 1:
            return True
        unknown_sizes = [*size_reader.unknown_arguments, *self._unknown_pools]
        reader.unknown_arguments += unknown_sizes
        return machine_count != 1 and not unknown_sizes

    def _read_node_name_prefix(self) -> str | None:
        """Returns what the names of all nodes start with, or None if that is unknown."""
        uses_cluster_name = self.shared_arguments.get(("use_cluster_name_in_node_name",), bool, default=True)
        if uses_cluster_name is None:
            return None
        if not uses_cluster_name:
            return ""
        cluster_name = self.shared_arguments.get(("cluster_name",), str, "k3s")
        return f"{cluster_name}-" if cluster_name else cluster_name

    def _build_node_name_pattern(self, entry: PoolEntry, pool_name: str) -> str:
        """Returns a regular expression for the names that the module or the autoscaler gives the entry's nodes."""
        pattern = "(?:.+-)?" if self._node_name_prefix is None else re.escape(self._node_name_prefix)
        pattern += re.escape(pool_name)
        if entry.is_autoscaled:
            return pattern + _AUTOSCALED_SUFFIX_PATTERN
        if entry.node_key is not None and entry.list_name == AGENT_POOLS:
            index = entry.node_key.lstrip("0") or "0"
            pattern += self._build_suffix_pattern(entry, f"-{re.escape(index)}", "append_index_to_node_name")
        if self._version >= V3:
            return pattern + self._build_suffix_pattern(entry, _RANDOM_SUFFIX_PATTERN, "append_random_suffix")
        return pattern + _RANDOM_SUFFIX_PATTERN

    def _build_suffix_pattern(self, entry: PoolEntry, suffix: str, switch_field: str) -> str:
        """Returns the pattern of a suffix that a field can switch off. It is optional if the field is unknown."""
        is_appended: bool | None = True
        for path in entry.paths:
            is_appended = self.shared_arguments.get((*path, switch_field), bool, default=is_appended)
        if is_appended is None:
            return f"(?:{suffix})?"
        return suffix if is_appended else ""


def _describe_node_shape(node: PoolSpec) -> str:
    """Returns a key that is equal for nodes that differ only in their names."""
    labels = sorted(node.labels.items())
    return repr((node.machine_type, node.location, labels, node.taints, node.reservation_rule, node.unknown_values))
