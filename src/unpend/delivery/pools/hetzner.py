"""A change of a kube-hetzner pool as an edit of the user's files."""

from collections.abc import Iterator
from typing import Any

from unpend.catalog.pool_definitions import PoolChange
from unpend.delivery.editing.hcl_edit import AttributeEditor, TerraformEditor, remove_matching_members, set_labels
from unpend.delivery.pools.instructions import PoolInstructions
from unpend.errors import InputError
from unpend.model.objects.nodes import Taint
from unpend.sources.formats.content import make_printable
from unpend.sources.pools.hcl.configuration import TerraformConfiguration
from unpend.sources.pools.hcl.syntax import HclBlock, HclPath
from unpend.sources.pools.hetzner.module_call import ModuleCall, find_module_calls
from unpend.sources.pools.hetzner.pool_builder import HetznerPoolBuilder, parse_hetzner_taint
from unpend.sources.pools.hetzner.release_facts import MODULE_ARGUMENTS, MODULE_RELEASES, POOL_LISTS
from unpend.text.english import format_list, upper_first

_ONE_AT_A_TIME = (
    "this touches several control plane machines, and changing them together takes etcd down. Back up etcd, then "
    "apply it to one machine at a time (terraform apply -target), and wait until that node is Ready before the next"
)
_NO_LONGER_ALONE = (
    "The cluster is then no longer a single machine, so the module taints new control planes, restarts k3s on this "
    "one, and may add a load balancer. Set allow_scheduling_on_control_plane = true to keep pods there."
)


def build_kube_hetzner_instructions(change: PoolChange) -> PoolInstructions:
    pool, effects = change.pool, list(_effects(change))
    try:
        if pool.control_plane and _machines_touched(change) > 1:
            return _manual(change, _ONE_AT_A_TIME, effects)
        editor = TerraformEditor(pool.origin.path)
        _PoolEdit(AttributeEditor(editor, _call, (*POOL_LISTS, *MODULE_ARGUMENTS), pool_depth=2), change).make()
        edits = editor.list_edits()
        if _is_closed(editor.configuration) and not _is_closed(TerraformConfiguration(pool.origin.path)):
            effects.append(_NO_LONGER_ALONE)
    except InputError as error:
        return _manual(change, f"there is no diff: {error}", effects)
    if not edits:
        return _manual(change, "the files already say so", effects)
    what = f"as a copy of pool {pool.name}" if change.copy_as else f"for pool {pool.name}"
    where = make_printable(f"In {format_list(one.path for one in edits)}, {what}:")
    return PoolInstructions("terraform", where, edits, editor.build_commands(), effects)


def _call(configuration: TerraformConfiguration) -> HclBlock:
    if not (blocks := find_module_calls(configuration)):
        raise InputError(f"{make_printable(configuration.path)} no longer defines pools")
    return blocks[0]


def _is_closed(configuration: TerraformConfiguration) -> bool:
    """Whether the module taints the control planes, which is alike in all its releases."""
    pools = HetznerPoolBuilder(
        ModuleCall.from_block(configuration, _call(configuration)), MODULE_RELEASES[-1]
    ).build_pools()
    return any(one.taints != one.user_taints for one in pools if one.control_plane)


def _machines_touched(change: PoolChange) -> int:
    if (now := change.pool.count) is None:
        return 2
    then = now if change.count is None else change.count
    if change.copy_as:
        return then
    return max(now, then) if change.machine_type or change.added_labels or change.dropped_taints else abs(then - now)


class _PoolEdit:
    def __init__(self, lists: AttributeEditor, change: PoolChange) -> None:
        self._lists, self._change = lists, change
        self._entry, self._keys = change.pool.origin.address[:2], change.pool.origin.address[2:]
        name = lists.get(*self._entry, "name")
        if name is None or (isinstance(name, str) and not change.pool.name.startswith(name)):
            raise InputError(f"{make_printable(change.pool.origin.path)} has changed since it was read")

    def make(self) -> None:
        change = self._change
        if change.copy_as:
            self._move_to_copy()
        if change.machine_type:
            for level in self._levels("server_type"):
                self._lists.set((*level, "server_type"), change.machine_type)
        for level in self._levels("labels") if change.added_labels else ():
            self._label((*level, "labels"))
        for taint in change.dropped_taints:
            self._drop(taint)
        if change.pool.autoscaler:
            self._set_bounds()
        elif change.count is not None:
            self._set_count(change.count)
        elif change.max is not None:
            raise InputError("a pool of fixed size has no maximum")

    def _move_to_copy(self) -> None:
        """At the end of the list, since the index of a pool is part of its servers' addresses."""
        lists, name = self._lists, self._entry[0]
        pools = lists.get(name)
        if any(isinstance(one, dict) and one.get("name") == self._change.copy_as for one in pools):
            raise InputError(f"there is a pool named {self._change.copy_as} already")
        if self._keys:
            lists.set((name,), [*pools, self._flattened()])
        else:
            lists.add_copy(self._entry, len(pools))
        self._entry, self._keys = (name, len(pools)), ()
        lists.set((*self._entry, "name"), self._change.copy_as)

    def _flattened(self) -> dict[str, Any]:
        """A pool with a count, whose nodes are like those of this shape."""
        shared, node = self._lists.get(*self._entry), self._lists.get_collection(self._nodes()[0], {})
        pool = {key: one for key, one in shared.items() if key not in {"nodes", "kubelet_args"}}
        pool |= {key: one for key, one in node.items() if one is not None and key != "append_index_to_node_name"}
        for field in ("labels", "taints"):
            levels = (self._entry, self._nodes()[0])
            pool[field] = [one for level in levels for one in self._lists.get_collection((*level, field), [])]
        return pool | {"count": len(self._keys)}

    def _nodes(self) -> list[HclPath]:
        return [(*self._entry, "nodes", key) for key in self._keys]

    def _is_whole_pool(self) -> bool:
        return not self._keys or len(self._keys) == len(self._lists.get(*self._entry, "nodes"))

    def _levels(self, field: str) -> list[HclPath]:
        """The pool itself, unless that would reach other nodes or these override it."""
        is_overridden = any(self._lists.get(*node, field) for node in self._nodes())
        return self._nodes() if is_overridden or not self._is_whole_pool() else [self._entry]

    def _label(self, steps: HclPath) -> None:
        if self._change.pool.autoscaler:
            set_labels(self._lists, steps, self._change.added_labels)
            return
        for key, value in self._change.added_labels:
            old, label = self._lists.get_collection(steps, []), f"{key}={value}"
            new = [label if str(one).partition("=")[0] == key else one for one in old]
            self._lists.set(steps, new if label in new else [*new, label])

    def _drop(self, taint: Taint) -> None:
        def is_it(written: object) -> bool:
            if isinstance(written, dict):
                return (written.get("key"), written.get("effect")) == (taint.key, taint.effect)
            return parse_hetzner_taint(str(written)) == taint

        if not self._is_whole_pool() and any(map(is_it, self._lists.get_collection((*self._entry, "taints"), []))):
            raise InputError(f"the pool's other nodes share taint {taint}")
        if not sum(
            remove_matching_members(self._lists, (*level, "taints"), is_it) for level in (self._entry, *self._nodes())
        ):
            raise InputError(f"taint {taint} is not in the pool's own list")

    def _set_bounds(self) -> None:
        least, most = self._change.count, self._change.max
        if most is None and least is not None and least > (self._change.pool.max or 0):
            most = least
        for field, value in (("max_nodes", most), ("min_nodes", least)):
            if value is not None:
                self._lists.set((*self._entry, field), value)

    def _set_count(self, count: int) -> None:
        if not self._keys:
            self._lists.set((*self._entry, "count"), count)
            return
        if count < len(self._keys):
            raise InputError("only you can choose which entries of nodes to remove")
        keys = self._lists.get(*self._entry, "nodes")
        last = max((int(key) for key in keys if key.isdecimal()), default=-1)
        for step in range(count - len(self._keys)):
            self._lists.add_copy(self._nodes()[0], str(last + 1 + step))


def _manual(change: PoolChange, reason: str, effects: list[str]) -> PoolInstructions:
    pool = change.pool
    settings = {"server_type": change.machine_type, "min_nodes" if pool.autoscaler else "count": change.count}
    steps = [
        *(f"set {name} to {one}" for name, one in (settings | {"max_nodes": change.max}).items() if one is not None),
        *(f"add label {key}={value}" for key, value in change.added_labels),
        *(f"remove taint {taint}" for taint in change.dropped_taints),
    ]
    name = pool.origin.address[0]
    where = f"In pool {pool.name} of {name}"
    if change.copy_as:
        where, steps = f"At the end of {name}", [f"add a copy of pool {pool.name} named {change.copy_as}", *steps]
    return PoolInstructions(
        "manual",
        make_printable(f"{where}, {format_list(steps, len(steps))}. {upper_first(reason)}."),
        side_effects=effects,
    )


def _effects(change: PoolChange) -> Iterator[str]:
    pool = change.pool
    is_relabelled = bool(change.added_labels or change.dropped_taints) and not change.copy_as
    is_resized = bool(change.machine_type) and not change.copy_as
    growth = 0 if change.count is None or pool.count is None else change.count - pool.count
    servers = f"the server of pool {pool.name}" if pool.count == 1 else f"all servers of pool {pool.name} at once"
    if pool.autoscaler:
        yield "Terraform applies cluster-autoscaler's Deployment again, which restarts it and undoes direct changes."
        if is_resized:
            yield f"Only new nodes get type {change.machine_type}; the existing ones stay as they are."
    elif is_resized and pool.count != 0:
        yield (
            f"Terraform resizes {servers} in place: powered off, changed and started again. Drain first. "
            "Hetzner refuses a type whose disk is smaller than the server's."
        )
    if is_relabelled and not pool.autoscaler and pool.count != 0:
        yield f"Terraform rewrites k3s's configuration and restarts k3s on {servers}; running pods stay."
    if is_relabelled:
        yield "Labels and taints are set when a node first joins, so the edit does not reach existing nodes."
    if growth < 0 and not pool.autoscaler and not change.copy_as:
        yield f"Terraform deletes the last servers of pool {pool.name}. Drain their nodes first."
    if pool.control_plane and (growth or change.copy_as):
        yield "Keep the total of control plane machines odd, or etcd gains nothing from the last one."
    elif pool.control_plane:
        yield "Back up etcd first. If this is the only control plane machine, the API is down meanwhile."
