"""Delivers a change of a kube-hetzner pool as an edit of the user's files, and says what applying it does."""

from collections.abc import Iterator

from unpend.catalog.pool_definitions import PoolChange
from unpend.delivery.editing.hcl_edit import TerraformEditor
from unpend.delivery.pools.hetzner_edit import HetznerPoolEdit, find_module_block
from unpend.delivery.pools.instructions import PoolInstructions
from unpend.errors import InputError
from unpend.sources.formats.content import make_printable
from unpend.sources.pools.hcl.configuration import TerraformConfiguration
from unpend.sources.pools.hetzner.module_call import ModuleCall
from unpend.sources.pools.hetzner.pool_builder import HetznerPoolBuilder
from unpend.sources.pools.hetzner.release_facts import MODULE_RELEASES
from unpend.text.english import format_list, upper_first

_SEVERAL_CONTROL_PLANES_REASON = (
    "this touches several control plane machines, and changing them together takes etcd down. Back up etcd, then "
    "apply it to one machine at a time (terraform apply -target), and wait until that node is Ready before the next"
)
_SECOND_MACHINE_SIDE_EFFECT = (
    "The cluster is then no longer a single machine, so the module taints new control planes, restarts k3s on this "
    "one, and may add a load balancer. Set allow_scheduling_on_control_plane = true to keep pods there."
)


def build_kube_hetzner_instructions(change: PoolChange) -> PoolInstructions:
    """Returns the edit and its commands, or says what to change. No edit touches several control plane machines."""
    pool = change.pool
    if pool.control_plane and _can_touch_several_machines(change):
        return _build_manual_instructions(change, _SEVERAL_CONTROL_PLANES_REASON)
    side_effects = list(_list_side_effects(change))
    try:
        editor = TerraformEditor(pool.origin.path)
        HetznerPoolEdit(editor, change).apply()
        edits = editor.list_edits()
        unedited = TerraformConfiguration(pool.origin.path)
        if _has_control_plane_taint(editor.configuration) and not _has_control_plane_taint(unedited):
            side_effects.append(_SECOND_MACHINE_SIDE_EFFECT)
    except InputError as error:
        return _build_manual_instructions(change, f"there is no diff: {error}")
    if not edits:
        return _build_manual_instructions(change, "the files already say so")
    relation = "as a copy of" if change.copy_as else "for"
    where = f"In {format_list(edit.path for edit in edits)}, {relation} pool {pool.name}:"
    return PoolInstructions("terraform", make_printable(where), edits, editor.build_commands(), side_effects)


def _has_control_plane_taint(configuration: TerraformConfiguration) -> bool:
    """Tells whether the module taints the control planes. All its releases decide that alike."""
    call = ModuleCall.from_block(configuration, find_module_block(configuration))
    pools = HetznerPoolBuilder(call, MODULE_RELEASES[-1]).build_pools()
    return any(pool.taints != pool.user_taints for pool in pools if pool.control_plane)


def _can_touch_several_machines(change: PoolChange) -> bool:
    old_count = change.pool.count
    if old_count is None:
        return True
    new_count = old_count if change.count is None else change.count
    if change.copy_as:
        return new_count > 1
    if change.machine_type or change.added_labels or change.dropped_taints:
        return max(old_count, new_count) > 1
    return abs(new_count - old_count) > 1


def _build_manual_instructions(change: PoolChange, reason: str) -> PoolInstructions:
    pool = change.pool
    count_field = "min_nodes" if pool.autoscaler else "count"
    settings = {"server_type": change.machine_type, count_field: change.count, "max_nodes": change.max}
    steps = [
        *(f"set {field} to {value}" for field, value in settings.items() if value is not None),
        *(f"add label {key}={value}" for key, value in change.added_labels),
        *(f"remove taint {taint}" for taint in change.dropped_taints),
    ]
    list_name = pool.origin.address[0]
    if change.copy_as:
        opening = f"At the end of {list_name}"
        steps.insert(0, f"add a copy of pool {pool.name} named {change.copy_as}")
    else:
        opening = f"In pool {pool.name} of {list_name}"
    where = f"{opening}, {format_list(steps, len(steps))}. {upper_first(reason)}."
    return PoolInstructions("manual", make_printable(where), side_effects=list(_list_side_effects(change)))


def _list_side_effects(change: PoolChange) -> Iterator[str]:
    pool = change.pool
    if pool.autoscaler:
        yield "Terraform applies cluster-autoscaler's Deployment again, which restarts it and undoes direct changes."
    if not change.copy_as:
        yield from _list_effects_on_existing_nodes(change)
    if pool.control_plane and (change.copy_as or _count_added_machines(change) != 0):
        yield "Keep the total of control plane machines odd, or etcd gains nothing from the last one."
    elif pool.control_plane:
        yield "Back up etcd first. If this is the only control plane machine, the API is down meanwhile."


def _list_effects_on_existing_nodes(change: PoolChange) -> Iterator[str]:
    pool = change.pool
    # Terraform does not manage the servers that the autoscaler makes.
    has_terraform_servers = not pool.autoscaler and pool.count != 0
    servers = f"the server of pool {pool.name}" if pool.count == 1 else f"all servers of pool {pool.name} at once"
    if change.machine_type and pool.autoscaler:
        yield f"Only new nodes get type {change.machine_type}; the existing ones stay as they are."
    elif change.machine_type and has_terraform_servers:
        yield (
            f"Terraform resizes {servers} in place: powered off, changed and started again. Drain first. "
            "Hetzner refuses a type whose disk is smaller than the server's."
        )
    if change.added_labels or change.dropped_taints:
        if has_terraform_servers:
            yield f"Terraform rewrites k3s's configuration and restarts k3s on {servers}; running pods stay."
        yield "Labels and taints are set when a node first joins, so the edit does not reach existing nodes."
    if _count_added_machines(change) < 0 and not pool.autoscaler:
        yield f"Terraform deletes the last servers of pool {pool.name}. Drain their nodes first."


def _count_added_machines(change: PoolChange) -> int:
    """Returns by how much the count grows: less than 0 if it shrinks, and 0 if it stays or is unknown."""
    if change.count is None or change.pool.count is None:
        return 0
    return change.count - change.pool.count
