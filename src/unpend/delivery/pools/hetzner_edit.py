"""Edits one pool in the lists of a kube-hetzner configuration."""

from typing import Any

from unpend.catalog.pool_definitions import PoolChange
from unpend.delivery.editing.hcl_edit import AttributeEditor, TerraformEditor
from unpend.delivery.pools.instructions import choose_new_maximum
from unpend.errors import InputError
from unpend.model.objects.nodes import Taint
from unpend.sources.formats.content import make_printable
from unpend.sources.pools.hcl.configuration import TerraformConfiguration
from unpend.sources.pools.hcl.syntax import HclBlock, HclPath
from unpend.sources.pools.hetzner.labels_and_taints import parse_hetzner_taint
from unpend.sources.pools.hetzner.module_call import find_module_calls
from unpend.sources.pools.hetzner.release_facts import MODULE_ARGUMENTS, POOL_LISTS


def find_module_block(configuration: TerraformConfiguration) -> HclBlock:
    """Finds the block from which the pools were read."""
    blocks = find_module_calls(configuration)
    if not blocks:
        raise InputError(f"{make_printable(configuration.path)} no longer defines pools")
    return blocks[0]


class HetznerPoolEdit:
    """Makes one change of a pool. Raises InputError with the reason if it cannot.

    The pool is an entry of one of the module's lists, or a group of identical nodes in that entry's `nodes` map.
    """

    def __init__(self, editor: TerraformEditor, change: PoolChange) -> None:
        self._arguments = AttributeEditor(editor, find_module_block, (*POOL_LISTS, *MODULE_ARGUMENTS), pool_depth=2)
        self._change = change
        self._entry_path = change.pool.origin.address[:2]
        self._node_keys = change.pool.origin.address[2:]
        # A group of nodes has its first key after the entry's name.
        name = self._arguments.get(*self._entry_path, "name")
        if name is None or (isinstance(name, str) and not change.pool.name.startswith(name)):
            raise InputError(f"{make_printable(change.pool.origin.path)} has changed since it was read")

    def apply(self) -> None:
        change = self._change
        if change.copy_as:
            self._switch_to_copy()
        if change.machine_type:
            for path in self._choose_paths_to_edit("server_type"):
                self._arguments.set(path, change.machine_type)
        if change.added_labels:
            for path in self._choose_paths_to_edit("labels"):
                self._add_labels(path)
        for taint in change.dropped_taints:
            self._drop_taint(taint)
        if change.pool.autoscaler:
            self._set_bounds()
        elif change.count is not None:
            self._set_count(change.count)
        elif change.max is not None:
            raise InputError("a pool of fixed size has no maximum")

    @property
    def _node_paths(self) -> list[HclPath]:
        return [(*self._entry_path, "nodes", key) for key in self._node_keys]

    def _is_whole_entry(self) -> bool:
        return not self._node_keys or len(self._node_keys) == len(self._arguments.get(*self._entry_path, "nodes"))

    def _switch_to_copy(self) -> None:
        """Appends a copy of the pool, at which all further edits are aimed.

        It goes at the end of the list, since the index of a pool is part of its servers' addresses.
        """
        list_name = self._entry_path[0]
        entries = self._arguments.get(list_name)
        if any(isinstance(entry, dict) and entry.get("name") == self._change.copy_as for entry in entries):
            raise InputError(f"there is a pool named {self._change.copy_as} already")
        if self._node_keys:
            self._arguments.set((list_name,), [*entries, self._build_counted_entry()])
        else:
            self._arguments.add_copy(self._entry_path, len(entries))
        self._entry_path = (list_name, len(entries))
        self._node_keys = ()
        self._arguments.set((*self._entry_path, "name"), self._change.copy_as)

    def _build_counted_entry(self) -> dict[str, Any]:
        """Builds an entry with a count in place of a `nodes` map, whose nodes are like those of this pool."""
        node_path = self._node_paths[0]
        entry_fields = self._arguments.get(*self._entry_path)
        node_fields = self._arguments.get_collection(node_path, {})
        # The nodes of a map ignore their entry's kubelet_args.
        entry = {field: value for field, value in entry_fields.items() if field not in {"nodes", "kubelet_args"}}
        overrides = {field: value for field, value in node_fields.items() if value is not None}
        overrides.pop("append_index_to_node_name", None)
        entry |= overrides
        for field in ("labels", "taints"):
            entry[field] = [
                *self._arguments.get_collection((*self._entry_path, field), []),
                *self._arguments.get_collection((*node_path, field), []),
            ]
        entry["count"] = len(self._node_keys)
        return entry

    def _choose_paths_to_edit(self, field: str) -> list[HclPath]:
        """Chooses the entry's field, or each node's if the entry has other nodes too or these override the field."""
        node_field_paths = [(*node_path, field) for node_path in self._node_paths]
        is_overridden = any(self._arguments.get(*path) for path in node_field_paths)
        if is_overridden or not self._is_whole_entry():
            return node_field_paths
        return [(*self._entry_path, field)]

    def _add_labels(self, path: HclPath) -> None:
        """Adds labels to an autoscaled pool's map, or to another pool's list of "key=value"."""
        if self._change.pool.autoscaler:
            self._arguments.set_entries(path, self._change.added_labels)
            return
        for key, value in self._change.added_labels:
            new_label = f"{key}={value}"
            old_labels = self._arguments.get_collection(path, [])
            labels = [new_label if str(label).partition("=")[0] == key else label for label in old_labels]
            if new_label not in labels:
                labels.append(new_label)
            self._arguments.set(path, labels)

    def _drop_taint(self, taint: Taint) -> None:
        def is_dropped(written_taint: object) -> bool:
            if isinstance(written_taint, dict):
                return written_taint.get("key") == taint.key and written_taint.get("effect") == taint.effect
            return parse_hetzner_taint(str(written_taint)) == taint

        if not self._is_whole_entry():
            shared_taints = self._arguments.get_collection((*self._entry_path, "taints"), [])
            if any(map(is_dropped, shared_taints)):
                raise InputError(f"the pool's other nodes share taint {taint}")
        removed_count = 0
        for path in (self._entry_path, *self._node_paths):
            removed_count += self._arguments.remove_members((*path, "taints"), is_dropped)
        if not removed_count:
            raise InputError(f"taint {taint} is not in the pool's own list")

    def _set_bounds(self) -> None:
        max_nodes = choose_new_maximum(self._change)
        if max_nodes is not None:
            self._arguments.set((*self._entry_path, "max_nodes"), max_nodes)
        if self._change.count is not None:
            self._arguments.set((*self._entry_path, "min_nodes"), self._change.count)

    def _set_count(self, count: int) -> None:
        if not self._node_keys:
            self._arguments.set((*self._entry_path, "count"), count)
            return
        added_count = count - len(self._node_keys)
        if added_count < 0:
            raise InputError("only you can choose which entries of nodes to remove")
        nodes = self._arguments.get(*self._entry_path, "nodes")
        first_free_key = max((int(key) + 1 for key in nodes if key.isdecimal()), default=0)
        for key in range(first_free_key, first_free_key + added_count):
            self._arguments.add_copy(self._node_paths[0], str(key))
