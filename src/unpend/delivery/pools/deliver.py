"""Delivers a change of a pool: as a diff of the file that defines it, or else in words."""

import shlex
from collections.abc import Iterator

from msgspec.structs import replace

from unpend.catalog.pool_definitions import PoolChange
from unpend.delivery.editing.diffs import format_unified_diff
from unpend.delivery.kubectl import command_lines
from unpend.delivery.kubectl.deliver import with_side_effects
from unpend.delivery.pools.instructions import PoolInstructions
from unpend.fixes.proposal import Proposal
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.fixes import Change, Delivery, reference_to
from unpend.text.english import format_list
from unpend.view import ClusterView

_OF_POOLS = ("Node", "NodePool")


def without_pool_changes(proposal: Proposal) -> Proposal:
    """The proposal less what it does to pools, for the route that suits the workload."""
    theirs = [one for one in proposal.fix.changes if one.object.kind in _OF_POOLS]
    fix = replace(proposal.fix, changes=[one for one in proposal.fix.changes if one not in theirs])
    return replace(proposal, fix=fix, passes_simulation=lambda changes: proposal.passes_simulation([*theirs, *changes]))


def deliver_pool_change(
    proposal: Proposal, delivered: Proposal | None, change: PoolChange, view: ClusterView, access: ConnectionFlags
) -> Proposal:
    """`delivered` is the workload's own part, if it has one. Only a StatefulSet's comes before new nodes."""
    direct = [one for one in proposal.fix.changes if one.object.kind in _OF_POOLS]
    how = _instructions(change, direct, view, access)
    patches = command_lines.build_kubectl_commands([one for one in direct if one.object.kind == "Node"], view, access)
    rest = delivered or replace(proposal, fix=replace(proposal.fix, delivery=Delivery("manual")))
    theirs = rest.fix.delivery
    diff = "".join(map(format_unified_diff, how.edits)) + (theirs.diff or "")
    kind = theirs.kind if how.kind == "manual" and delivered else how.kind
    ours = [*how.commands, *patches]
    leads = proposal.subject.kind != "StatefulSet" or not any(one.manifest for one in direct)
    commands = [*ours, *theirs.commands] if leads else [*theirs.commands, *ours]
    delivery = Delivery(kind, commands, theirs.values, diff or None)
    fix = replace(rest.fix, id=proposal.fix.id, changes=proposal.fix.changes, delivery=delivery)
    where = " ".join(filter(None, [how.where, rest.lead_in]))
    return with_side_effects(
        replace(rest, fix=fix, lead_in=where, edits=[*how.edits, *rest.edits]),
        *how.side_effects,
        *_later_steps(change, view),
    )


def _instructions(
    change: PoolChange, direct: list[Change], view: ClusterView, access: ConnectionFlags
) -> PoolInstructions:
    pool, origin = change.pool, change.pool.origin
    if limits := [one for one in direct if one.object.kind == "NodePool"]:
        return _for_node_pool(origin.path, limits[0], view, access)
    if change == PoolChange(pool):
        return PoolInstructions("manual", "The autoscaler does that by itself.")
    if origin.kind == "kube-hetzner":
        from unpend.delivery.pools import hetzner

        return hetzner.build_kube_hetzner_instructions(change)
    if origin.kind == "terraform":
        from unpend.delivery.pools import terraform

        return terraform.build_terraform_instructions(change)
    if origin.kind == "eksctl":
        from unpend.delivery.pools import eksctl

        return eksctl.build_eksctl_instructions(change)
    settings = [("its machine type", change.machine_type), ("its size", change.count), ("its maximum", change.max)]
    told = format_list(f"{what} to {value}" for what, value in settings if value is not None)
    replaced = ["Its machines are replaced or restarted, and their pods start again."] if change.machine_type else []
    return PoolInstructions(
        "manual",
        f"Where pool {pool.name} is defined, set {told}. With --pools FILE, unpend gives the diff.",
        side_effects=replaced,
    )


def _for_node_pool(path: str, change: Change, view: ClusterView, access: ConnectionFlags) -> PoolInstructions:
    if not path:
        return PoolInstructions("kubectl", "", commands=command_lines.build_kubectl_commands([change], view, access))
    from unpend.delivery.pools import karpenter

    apply = command_lines.format_kubectl_command(view, access, None, "apply", "-f", path)
    return karpenter.build_karpenter_instructions(path, change, apply) or PoolInstructions(
        "manual", f"Raise spec.limits in {shlex.quote(path)}."
    )


def _later_steps(change: PoolChange, view: ClusterView) -> Iterator[str]:
    if not change.pool.control_plane or not view.pools:
        return
    planes = [one.spec for one in view.pools.pools if one.spec.control_plane and one.is_defined_in_files]
    others = [
        one.name for one in planes if one.name != change.pool.name and one.machine_type == change.pool.machine_type
    ]
    if change.copy_as:
        yield (
            f"Later, to keep the number of control planes odd, lower the count of {change.pool.name} by one: "
            "after an etcd snapshot, and once every node is Ready."
        )
    elif others:
        yield (
            f"This changes one control plane machine, since restarting several takes etcd down. Later, do the same for "
            f"{format_list(others)}, one at a time: each after an etcd snapshot, and once every node is Ready."
        )


def with_add_on_warning(proposal: Proposal, view: ClusterView) -> Proposal:
    """For a direct change of an add-on that a definition installs."""
    changed = {one.object for one in proposal.fix.changes if one.action == "patch"}
    for add_on in view.pools.definitions.add_ons if view.pools else ():
        metadata, subject = add_on.manifest["metadata"], proposal.subject
        if (metadata["name"], metadata.get("namespace")) == (subject.name, subject.namespace) and reference_to(
            subject
        ) in changed:
            return replace(with_side_effects(proposal, *filter(None, [add_on.caution])), reconciler="Terraform")
    return proposal
