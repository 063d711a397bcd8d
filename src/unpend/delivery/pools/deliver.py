"""Delivers a change of a pool: as a diff of the file that defines it, or else in words."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from unpend.catalog.pool_definitions import PoolChange
from unpend.delivery.editing.diffs import format_unified_diff
from unpend.delivery.kubectl.command_lines import build_kubectl_commands, format_kubectl
from unpend.delivery.pools.instructions import PoolInstructions
from unpend.fixes.proposal import Proposal
from unpend.model.fixes import Change, Delivery, reference_to
from unpend.model.objects.nodes import ZONE_LABEL
from unpend.text.english import format_list, join_sentences
from unpend.view import ClusterView


def without_pool_changes(proposal: Proposal) -> Proposal:
    """The part of a fix that is delivered with the workload. Its simulation still includes the pool's part."""
    pool_changes = _list_pool_changes(proposal)
    return replace(
        proposal,
        changes=[change for change in proposal.changes if change not in pool_changes],
        passes_simulation=lambda changes: proposal.passes_simulation([*pool_changes, *changes]),
    )


def deliver_pool_change(
    proposal: Proposal, workload_part: Proposal | None, pool_change: PoolChange, view: ClusterView
) -> Proposal:
    """Delivers the pool's part of a fix, and joins it to the workload's part, which has its delivery already."""
    changes = _list_pool_changes(proposal)
    instructions = _build_instructions(pool_change, changes, view)
    node_commands = build_kubectl_commands([change for change in changes if change.object.kind == "Node"], view)
    pool_commands = [*instructions.commands, *node_commands]
    base = workload_part or replace(proposal, delivery=Delivery("manual"))

    adds_nodes = any(change.manifest for change in changes)
    if adds_nodes and proposal.subject.kind == "StatefulSet":
        # It would otherwise make its next pod from the old template.
        commands = [*base.delivery.commands, *pool_commands]
        all_changes = [*base.changes, *changes]
    else:
        commands = [*pool_commands, *base.delivery.commands]
        all_changes = [*changes, *base.changes]
    # Delivery may have rewritten the workload's changes, as into a patch of its custom resource.
    if not workload_part or list(workload_part.changes) == without_pool_changes(proposal).changes:
        all_changes = list(proposal.changes)
    kind = base.delivery.kind if instructions.kind == "manual" else instructions.kind
    diff = "".join(map(format_unified_diff, instructions.edits)) + (base.delivery.diff or "")
    whole = replace(
        base,
        id=proposal.id,
        changes=all_changes,
        delivery=Delivery(kind, commands, base.delivery.values, diff or None),
        lead_in=join_sentences(instructions.where, base.lead_in),
        edits=[*instructions.edits, *base.edits],
    )
    if pool_change.zone and pool_change.pool.platform == "eks":
        whole = whole.with_side_effects(f"The cluster's VPC needs a subnet in {pool_change.zone}.")
    return whole.with_side_effects(*instructions.side_effects, *_list_control_plane_steps(pool_change, view))


def with_add_on_warning(proposal: Proposal, view: ClusterView) -> Proposal:
    """With a warning if the fix patches an add-on that a pool definition installs, and would install again."""
    subject = proposal.subject
    if not any(change.action == "patch" and change.object == reference_to(subject) for change in proposal.changes):
        return proposal
    for add_on in view.pools.definitions.add_ons:
        metadata = add_on.manifest["metadata"]
        if (metadata["name"], metadata.get("namespace")) == (subject.name, subject.namespace):
            proposal = replace(proposal, reconciler="Terraform")
            return proposal.with_side_effects(add_on.caution) if add_on.caution else proposal
    return proposal


def _list_pool_changes(proposal: Proposal) -> list[Change]:
    return [change for change in proposal.changes if change.object.kind in ("Node", "NodePool")]


def _build_instructions(pool_change: PoolChange, changes: list[Change], view: ClusterView) -> PoolInstructions:
    origin = pool_change.pool.origin
    for change in changes:
        if change.object.kind == "NodePool":
            return _build_node_pool_instructions(origin.path, change, view)
    if pool_change == PoolChange(pool_change.pool):
        return PoolInstructions("manual", "The autoscaler does that by itself.")
    if origin.kind == "kube-hetzner":
        from unpend.delivery.pools import hetzner

        return hetzner.build_kube_hetzner_instructions(pool_change)
    if origin.kind == "terraform":
        from unpend.delivery.pools import terraform

        return terraform.build_terraform_instructions(pool_change)
    if origin.kind == "eksctl":
        from unpend.delivery.pools import eksctl

        return eksctl.build_eksctl_instructions(pool_change)
    return _build_manual_instructions(pool_change)


def _build_node_pool_instructions(path: str, change: Change, view: ClusterView) -> PoolInstructions:
    """For a Karpenter NodePool. `path` is the file that defines it, and is empty if it was read from the cluster."""
    if not path:
        return PoolInstructions("kubectl", "", commands=build_kubectl_commands([change], view))
    from unpend.delivery.pools import karpenter

    apply_command = format_kubectl(view, "apply", "-f", path, namespace=None)
    instructions = karpenter.build_karpenter_instructions(path, change, apply_command)
    return instructions or PoolInstructions("manual", f"Raise spec.limits in {shlex.quote(path)}.")


def _build_manual_instructions(change: PoolChange) -> PoolInstructions:
    if change.zone and not change.copy_as:
        where = f"Make the node in the way that you made the others, with the label {ZONE_LABEL}={change.zone}."
        return PoolInstructions("manual", where)
    settings = {
        "its zone": change.zone or None,
        "its machine type": change.machine_type,
        "its size": change.count,
        "its maximum": change.max,
    }
    assignments = format_list(f"{name} to {value}" for name, value in settings.items() if value is not None)
    copy = f"copy it as {change.copy_as}, and " if change.copy_as else ""
    where = (
        f"Where pool {change.pool.name} is defined, {copy}set {assignments}. With --pools FILE, unpend gives the diff."
    )
    side_effects = []
    if change.machine_type and not change.copy_as:
        side_effects.append("Its machines are replaced or restarted, and their pods start again.")
    return PoolInstructions("manual", where, side_effects=side_effects)


def _list_control_plane_steps(change: PoolChange, view: ClusterView) -> Iterator[str]:
    """A fix changes one control plane machine at most, and leaves the others for later."""
    pool = change.pool
    if not pool.control_plane:
        return
    if change.copy_as:
        yield (
            f"Later, to keep the number of control planes odd, lower the count of {pool.name} by one: "
            "after an etcd snapshot, and once every node is Ready."
        )
        return
    specs = [status.spec for status in view.pools.pools if status.spec.control_plane and status.is_defined_in_files]
    others = [spec.name for spec in specs if spec.name != pool.name and spec.machine_type == pool.machine_type]
    if others:
        yield (
            f"This changes one control plane machine, since restarting several takes etcd down. Later, do the same for "
            f"{format_list(others)}, one at a time: each after an etcd snapshot, and once every node is Ready."
        )
