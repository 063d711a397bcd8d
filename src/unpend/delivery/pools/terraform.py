"""A change of an EKS, GKE or AKS pool as an edit of the .tf files beside the output of `terraform show -json`."""

import re
from functools import partial
from pathlib import Path

from unpend.catalog.pool_definitions import PoolChange
from unpend.delivery.editing import hcl_splices as splices
from unpend.delivery.editing.hcl_edit import AttributeEditor, TerraformEditor, remove_matching_members, set_labels
from unpend.delivery.pools.instructions import PoolInstructions
from unpend.delivery.pools.terraform_arguments import (
    AKS_CLUSTER,
    AKS_NODE_POOL,
    EKS_MODULE_NODE_GROUPS,
    EKS_NODE_GROUP,
    GKE_CLUSTER,
    POOL_ARGUMENT_PATHS,
    build_pool_arguments,
    describe_terraform_side_effects,
)
from unpend.errors import InputError
from unpend.model.objects.nodes import Taint
from unpend.sources.formats.content import make_printable
from unpend.sources.pools.hcl.configuration import TerraformConfiguration
from unpend.sources.pools.hcl.evaluation import evaluate_expressions, find_unknown_values
from unpend.sources.pools.hcl.syntax import HclBlock, HclPath
from unpend.text.english import format_list

_IN_EKS_MODULE = re.compile(r'(module\..+)\.module\.eks_managed_node_group\["([^"]+)"\]\.')


def build_terraform_instructions(change: PoolChange) -> PoolInstructions:
    address, kind = map(str, change.pool.origin.address[:2])
    subject = f"pool {change.pool.name} ({address})"
    if group := _IN_EKS_MODULE.match(address):
        address, kind, subject = group[1], EKS_MODULE_NODE_GROUPS, f"{EKS_MODULE_NODE_GROUPS}.{group[2]} of {group[1]}"
    written: set[str] = set()
    try:
        if not Path(change.pool.origin.path).is_file():
            raise InputError("the plan or state is not in a file with the configuration beside it")  # noqa: TRY301
        editor = TerraformEditor(str(Path(change.pool.origin.path).parent))
        edit = _PoolEdit(editor, change, kind, address, group[2] if group else "")
        written = edit.written()
        edit.make(build_pool_arguments(change, kind, written))
        edits = editor.list_edits()
    except InputError as error:
        return _manual(change, kind, written, subject, str(error))
    remarks = list(describe_terraform_side_effects(change, kind, build_pool_arguments(change, kind, written)))
    if change.count is not None and not change.copy_as and edit.ignores_count():
        if change == PoolChange(change.pool, count=change.count) and change.count <= (change.pool.max or 0):
            return PoolInstructions("manual", _scale_by_hand(change, kind), side_effects=remarks)
        remarks.append(f"{_scale_by_hand(change, kind)} Do that after terraform apply.")
    if not edits:
        return _manual(change, kind, written, subject, "the files already say so")
    where = f"In {format_list(one.path for one in edits)}, {'as a copy of' if change.copy_as else 'for'} {subject}:"
    return PoolInstructions("terraform", make_printable(where), edits, editor.build_commands(), remarks)


def _scale_by_hand(change: PoolChange, kind: str) -> str:
    if kind not in {EKS_NODE_GROUP, EKS_MODULE_NODE_GROUPS}:
        return f"Terraform is told to ignore this count, so scale pool {change.pool.name} to {change.count} by hand."
    return (
        f"Terraform ignores a change of desired_size here, so scale node group {change.pool.name} with "
        f"aws eks update-nodegroup-config --scaling-config desiredSize={change.count}."
    )


def _manual(change: PoolChange, kind: str, written: set[str], subject: str, reason: str) -> PoolInstructions:
    layout, values = POOL_ARGUMENT_PATHS[kind], build_pool_arguments(change, kind, written)
    steps = [
        *(f"set {name} = {splices.to_hcl(value)}" for name, value in values.items()),
        *(f"add {key}={value} to {layout.labels}" for key, value in change.added_labels),
        *(f"remove {taint} from {layout.taints}" for taint in change.dropped_taints),
    ]
    remarks = list(describe_terraform_side_effects(change, kind, values))
    if kind == EKS_MODULE_NODE_GROUPS and change.count is not None and not change.copy_as:
        remarks.append(_scale_by_hand(change, kind))
    opening = f"Add a copy of {subject} named {change.copy_as}" if change.copy_as else f"For {subject}"
    where = f"{', '.join([opening, *steps])}. There is no diff: {reason}."
    return PoolInstructions("manual", make_printable(where), side_effects=remarks)


def _block(header: tuple[str, ...], nested: list[str], configuration: TerraformConfiguration) -> HclBlock:
    found = configuration.find_blocks(*header)
    for name in nested:
        found = [inner for block in found for inner in block.find_blocks(name)]
    if len(found) != 1:
        name = ".".join((*header, *nested)).removeprefix("resource.")
        raise InputError(f"the .tf files in {configuration.folder} do not have exactly one block {name}")
    return found[0]


class _PoolEdit:
    def __init__(self, editor: TerraformEditor, change: PoolChange, kind: str, address: str, key: str) -> None:
        self._editor, self._change, self._kind, self._key = editor, change, kind, key
        self._header = tuple(address.split(".")) if key else ("resource", *address.split("."))
        self._nested = ["default_node_pool"] if kind == AKS_CLUSTER else []
        if address.startswith("module.") and (not key or len(self._header) > 2):
            raise InputError("it is defined inside a module")
        if "[" in address:
            raise InputError("count or for_each makes it, together with others")
        if kind == GKE_CLUSTER or (kind == AKS_CLUSTER and change.copy_as):
            raise InputError("it is part of the cluster's own resource; a separate node pool resource is safer")

    def written(self) -> set[str]:
        if self._key:
            attributes, steps = self._argument("name")
            if not (entry := attributes.get_collection(steps[:-1], {})) and attributes.get(*steps[:-1]) is None:
                raise InputError(f"{EKS_MODULE_NODE_GROUPS} has no entry {self._key}")
            return {name for name, value in entry.items() if value is not None}
        block = _block(self._header, self._nested, self._editor.configuration)
        inner = (f"{one.header[0]}.{name}" for one in block.find_blocks() for name in one.attributes)
        return {*block.attributes, *inner}

    def ignores_count(self) -> bool:
        lifecycles = _block(self._header, [], self._editor.configuration).find_blocks("lifecycle")
        ignored = " ".join(one.text for block in lifecycles for one in block.attributes.values())
        counts = "desired_size|scaling_config" if self._kind == EKS_NODE_GROUP else "node_count"
        is_counted = self._kind == EKS_NODE_GROUP or not self._change.pool.autoscaler
        return bool(self._key or (is_counted and re.search(counts, ignored)))

    def make(self, values: dict[str, object]) -> None:
        change, layout = self._change, POOL_ARGUMENT_PATHS[self._kind]
        if change.machine_type:
            self._check_type()
        if change.copy_as:
            self._move_to_copy()
        for name, value in values.items():
            attributes, steps = self._argument(name)
            attributes.set(steps, value)
        if change.added_labels:
            set_labels(*self._argument(layout.labels), change.added_labels)
        for taint in change.dropped_taints:
            if not remove_matching_members(
                *self._argument(layout.taints), partial(_is, taint)
            ) and not self._drop_block(taint):
                raise InputError(f"taint {taint} is not written out in the pool")

    def _check_type(self) -> None:
        attributes, steps = self._argument(POOL_ARGUMENT_PATHS[self._kind].machine_type)
        old, planned = attributes.get(*steps), self._change.pool.machine_type
        if old is None and any(name.startswith("launch_template.") for name in self.written()):
            raise InputError("the type may be set in its launch template")
        if (
            old
            and planned
            and not any(find_unknown_values(old))
            and planned not in (old if isinstance(old, list) else [old])
        ):
            raise InputError(f"the files do not give type {planned}, as the plan or state does; was -var-file used?")

    def _move_to_copy(self) -> None:
        name, written = self._change.copy_as, self.written()
        if self._key:
            attributes, steps = self._argument("name")
            if attributes.get(EKS_MODULE_NODE_GROUPS, name) is not None:
                raise InputError(f"{EKS_MODULE_NODE_GROUPS} has an entry {name} already")
            attributes.add_copy(steps[:-1], name)
            self._key = name
            if "name" not in written:
                return
        else:
            block, label = _block(self._header, [], self._editor.configuration), re.sub(r"[^\w-]|^(?=\d)", "_", name)
            self._editor.splice_file(block.file, splices.copy_block(block, label))
            self._header = (*self._header[:-1], label)
        if self._kind == AKS_NODE_POOL and not re.fullmatch(r"[a-z][a-z0-9]{0,11}", name):
            plain = re.sub(r"[^a-z0-9]", "", name.lower())
            name = plain[:8] + plain[8:][-4:]
        names = POOL_ARGUMENT_PATHS[self._kind].names
        attributes, steps = self._argument(next((one for one in names if one in written), names[0]))
        attributes.set(steps, name)

    def _argument(self, dotted: str) -> tuple[AttributeEditor, HclPath]:
        *nested, name = dotted.split(".")
        locate = partial(_block, self._header, [*self._nested, *nested])
        if self._key:
            return AttributeEditor(self._editor, locate, [EKS_MODULE_NODE_GROUPS], pool_depth=2), (
                EKS_MODULE_NODE_GROUPS,
                self._key,
                name,
            )
        return AttributeEditor(self._editor, locate, [name], pool_depth=0), (name,)

    def _drop_block(self, taint: Taint) -> bool:
        configuration = self._editor.configuration
        *nested, name = POOL_ARGUMENT_PATHS[self._kind].taints.split(".")
        for block in _block(self._header, [*self._nested, *nested], configuration).find_blocks(name):
            if _is(taint, evaluate_expressions(configuration, block.attributes)):
                self._editor.splice_file(block.file, splices.remove_member(block.file, block.node))
                return True
        return False


def _is(taint: Taint, written: object) -> bool:
    if isinstance(written, dict):
        effect = str(written.get("effect")).replace("_", "").lower()
        return (written.get("key"), effect) == (taint.key, taint.effect.lower())
    return written in (str(taint), f"{taint.key}={taint.value}:{taint.effect}")
