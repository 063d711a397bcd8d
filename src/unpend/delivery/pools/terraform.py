"""Delivers a change of an EKS, GKE or AKS pool as an edit of the .tf files beside its plan or state."""

from collections.abc import Collection
from pathlib import Path

from unpend.catalog.pool_definitions import PoolChange
from unpend.delivery.editing.hcl_edit import TerraformEditor
from unpend.delivery.editing.hcl_splices import to_hcl
from unpend.delivery.pools.instructions import PoolInstructions
from unpend.delivery.pools.terraform_arguments import (
    EKS_KINDS,
    EKS_MODULE_NODE_GROUPS,
    POOL_ARGUMENT_PATHS,
    build_pool_arguments,
    describe_terraform_side_effects,
)
from unpend.delivery.pools.terraform_edit import TerraformPoolEdit, TerraformPoolSource
from unpend.errors import InputError
from unpend.sources.formats.content import make_printable
from unpend.text.english import format_list


def build_terraform_instructions(change: PoolChange) -> PoolInstructions:
    """Returns the edit and its commands or, if the files cannot be edited, says why and what to set."""
    source = TerraformPoolSource.from_pool(change.pool)
    written_arguments: set[str] = set()
    if change.zone and source.kind in EKS_KINDS:
        return _build_manual_instructions(change, source, written_arguments, "the subnet's id is not known")
    try:
        editor = _open_files_beside(Path(change.pool.origin.path))
        pool_edit = TerraformPoolEdit(editor, change, source)
        written_arguments = pool_edit.list_written_arguments()
        new_arguments = build_pool_arguments(change, source.kind, written_arguments)
        pool_edit.apply(new_arguments)
        edits = editor.list_edits()
    except InputError as error:
        return _build_manual_instructions(change, source, written_arguments, str(error))

    is_ignored = _is_scaling_existing_pool(change) and pool_edit.is_count_ignored()
    side_effects = list(
        describe_terraform_side_effects(change, source.kind, new_arguments, is_count_ignored=is_ignored)
    )
    if is_ignored:
        scale_by_hand = _describe_scaling_by_hand(change, source.kind)
        if _is_only_scaling_within_maximum(change):
            return PoolInstructions("manual", scale_by_hand, side_effects=side_effects)
        side_effects.append(f"{scale_by_hand} Do that after terraform apply.")
    if not edits:
        return _build_manual_instructions(change, source, written_arguments, "the files already say so")
    relation = "as a copy of" if change.copy_as else "for"
    where = f"In {format_list(edit.path for edit in edits)}, {relation} {_describe_pool(change, source)}:"
    return PoolInstructions("terraform", make_printable(where), edits, editor.build_commands(), side_effects)


def _open_files_beside(plan_path: Path) -> TerraformEditor:
    if not plan_path.is_file():
        raise InputError("the plan or state is not in a file with the configuration beside it")
    return TerraformEditor(str(plan_path.parent))


def _is_scaling_existing_pool(change: PoolChange) -> bool:
    return change.count is not None and not change.copy_as


def _is_only_scaling_within_maximum(change: PoolChange) -> bool:
    if change.count is None or change != PoolChange(change.pool, count=change.count):
        return False
    return change.count <= (change.pool.max or 0)


def _build_manual_instructions(
    change: PoolChange, source: TerraformPoolSource, written_arguments: Collection[str], reason: str
) -> PoolInstructions:
    argument_paths = POOL_ARGUMENT_PATHS[source.kind]
    new_arguments = build_pool_arguments(change, source.kind, written_arguments)
    pool = _describe_pool(change, source)
    clauses = [
        f"Add a copy of {pool} named {change.copy_as}" if change.copy_as else f"For {pool}",
        *(f"set {name} = {to_hcl(value)}" for name, value in new_arguments.items()),
        *([f"set subnet_ids to a subnet in {change.zone}"] if change.zone and source.kind in EKS_KINDS else []),
        *(f"add {key}={value} to {argument_paths.labels}" for key, value in change.added_labels),
        *(f"remove {taint} from {argument_paths.taints}" for taint in change.dropped_taints),
    ]
    side_effects = list(describe_terraform_side_effects(change, source.kind, new_arguments))
    if source.kind == EKS_MODULE_NODE_GROUPS and _is_scaling_existing_pool(change):
        side_effects.append(_describe_scaling_by_hand(change, source.kind))
    where = f"{', '.join(clauses)}. There is no diff: {reason}."
    return PoolInstructions("manual", make_printable(where), side_effects=side_effects)


def _describe_pool(change: PoolChange, source: TerraformPoolSource) -> str:
    if source.entry_key:
        return f"{EKS_MODULE_NODE_GROUPS}.{source.entry_key} of {source.address}"
    return f"pool {change.pool.name} ({source.address})"


def _describe_scaling_by_hand(change: PoolChange, kind: str) -> str:
    if kind in EKS_KINDS:
        return (
            f"Terraform ignores a change of desired_size here, so scale node group {change.pool.name} with "
            f"aws eks update-nodegroup-config --scaling-config desiredSize={change.count}."
        )
    return f"Terraform is told to ignore this count, so scale pool {change.pool.name} to {change.count} by hand."
