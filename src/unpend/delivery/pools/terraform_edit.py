"""Edits the resource, or the entry of the eks module, that defines an EKS, GKE or AKS pool."""

import re
from functools import partial
from typing import NamedTuple

from unpend.catalog.pool_definitions import PoolChange, PoolSpec
from unpend.delivery.editing import hcl_splices
from unpend.delivery.editing.hcl_edit import AttributeEditor, TerraformEditor
from unpend.delivery.pools.terraform_arguments import EKS_MODULE_NODE_GROUPS, POOL_ARGUMENT_PATHS, build_pool_arguments
from unpend.errors import InputError
from unpend.model.objects.nodes import Taint
from unpend.sources.pools.hcl.configuration import TerraformConfiguration
from unpend.sources.pools.hcl.evaluation import evaluate_expressions
from unpend.sources.pools.hcl.syntax import HclBlock, HclExpression, HclPath
from unpend.sources.pools.hcl.values import find_unknown_values
from unpend.sources.pools.managed_clouds import (
    AKS_CLUSTER,
    AKS_NODE_POOL,
    GKE_CLUSTER,
    parse_taint_effect,
)
from unpend.text.english import format_list

_IN_EKS_MODULE = re.compile(r'(?P<module>module\..+)\.module\.eks_managed_node_group\["(?P<key>[^"]+)"\]\.')
_AKS_POOL_NAME = re.compile(r"[a-z][a-z0-9]{0,11}")
# The arguments that set a pool's present number of nodes. An autoscaled GKE or AKS pool grows by its minimum instead.
_COUNT_ARGUMENTS = ("scaling_config.desired_size", "node_count", "initial_node_count")
# A name, or a key in quotes, in an entry of ignore_changes. An index such as [0] is not matched.
_IGNORED_PATH_STEP = re.compile(r'\["([^"]*)"\]|([A-Za-z_][\w-]*)')


class TerraformPoolSource(NamedTuple):
    """What defines a pool in the user's .tf files."""

    # A key of POOL_ARGUMENT_PATHS.
    kind: str
    # The address of the resource, or of the call of the eks module.
    address: str
    # The pool's key in the eks module's map of node groups. It is empty for a resource.
    entry_key: str = ""

    @classmethod
    def from_pool(cls, pool: PoolSpec) -> "TerraformPoolSource":
        address, resource_type = map(str, pool.origin.address[:2])
        if match := _IN_EKS_MODULE.match(address):
            return cls(EKS_MODULE_NODE_GROUPS, match["module"], match["key"])
        return cls(resource_type, address)


class TerraformPoolEdit:
    """Makes one change of a pool. Raises InputError with the reason if it cannot."""

    def __init__(self, editor: TerraformEditor, change: PoolChange, source: TerraformPoolSource) -> None:
        _check_is_editable(source, change)
        self._editor = editor
        self._change = change
        self._kind = source.kind
        self._argument_paths = POOL_ARGUMENT_PATHS[source.kind]
        self._entry_key = source.entry_key
        self._header = tuple(source.address.split("."))
        if not source.entry_key:
            self._header = ("resource", *self._header)
        # The nested blocks that lead from the resource to the pool.
        self._pool_blocks = ["default_node_pool"] if source.kind == AKS_CLUSTER else []

    def list_written_arguments(self) -> set[str]:
        """Names the arguments that the pool sets, in the dotted form for those of its nested blocks."""
        if self._entry_key:
            node_groups = self._open_node_groups()
            entry = node_groups.get_collection(self._entry_path, {})
            if node_groups.get(*self._entry_path) is None:
                raise InputError(f"{EKS_MODULE_NODE_GROUPS} has no entry {self._entry_key}")
            return {name for name, value in entry.items() if value is not None}
        pool_block = _find_only_block(self._header, self._pool_blocks, self._editor.configuration)
        names = set(pool_block.attributes)
        for nested_block in pool_block.find_blocks():
            names |= {f"{nested_block.header[0]}.{name}" for name in nested_block.attributes}
        return names

    def is_count_ignored(self) -> bool:
        """Tells whether Terraform ignores a change of the pool's count, as the eks module always does."""
        if self._entry_key:
            return True
        new_arguments = build_pool_arguments(self._change, self._kind, self.list_written_arguments())
        return any(self._is_ignored(name) for name in new_arguments if name in _COUNT_ARGUMENTS)

    def apply(self, new_arguments: dict[str, object]) -> None:
        """Sets these arguments, and the change's labels and taints, in the pool or in a copy of it."""
        change = self._change
        self._check_is_not_ignored(new_arguments)
        if change.machine_type:
            self._check_machine_type()
        if change.copy_as:
            self._switch_to_copy()
        for name, value in new_arguments.items():
            self._set_argument(name, value)
        if change.added_labels:
            attributes, path = self._open_argument(self._argument_paths.labels)
            attributes.set_entries(path, change.added_labels)
        for taint in change.dropped_taints:
            self._drop_taint(taint)

    @property
    def _entry_path(self) -> HclPath:
        return (EKS_MODULE_NODE_GROUPS, self._entry_key)

    def _check_is_not_ignored(self, new_arguments: dict[str, object]) -> None:
        """Refuses an edit that Terraform would not apply. An ignored count alone is left to `is_count_ignored`."""
        change = self._change
        if self._entry_key or change.copy_as:
            # A module's call has no lifecycle block, and ignore_changes has no say in what is newly created.
            return
        ignored_names = list(filter(self._is_ignored, new_arguments))
        if any(self._is_ignored(self._argument_paths.labels, key) for key, _ in change.added_labels):
            ignored_names.append(self._argument_paths.labels)
        if change.dropped_taints and self._is_ignored(self._argument_paths.taints):
            ignored_names.append(self._argument_paths.taints)
        if any(name not in _COUNT_ARGUMENTS for name in ignored_names):
            raise InputError(
                f"its ignore_changes makes Terraform ignore {format_list(ignored_names)}, "
                "so narrow that first, or make the change outside Terraform"
            )

    def _is_ignored(self, dotted_name: str, *map_keys: str) -> bool:
        """Tells whether ignore_changes names an argument of the pool, or an entry of it, or a block around it."""
        path = (*self._pool_blocks, *dotted_name.split("."), *map_keys)
        ignored_paths = _list_ignored_paths(self._find_top_block())
        return any(path[: len(ignored_path)] == ignored_path for ignored_path in ignored_paths)

    def _check_machine_type(self) -> None:
        """Refuses to edit a type that does not seem to be the one that the plan or state got."""
        attributes, path = self._open_argument(self._argument_paths.machine_type)
        written_value = attributes.get(*path)
        if written_value is None and any(name.startswith("launch_template.") for name in self.list_written_arguments()):
            raise InputError("the type may be set in its launch template")
        planned_type = self._change.pool.machine_type
        if not written_value or not planned_type or any(find_unknown_values(written_value)):
            return
        written_types = written_value if isinstance(written_value, list) else [written_value]
        if planned_type not in written_types:
            raise InputError(
                f"the files do not give type {planned_type}, as the plan or state does; was -var-file used?"
            )

    def _switch_to_copy(self) -> None:
        """Adds a copy of the pool, at which all further edits are aimed."""
        name = self._change.copy_as
        written_arguments = self.list_written_arguments()
        if self._entry_key:
            self._switch_to_copied_entry(name)
            if "name" not in written_arguments:
                # The module names the group after its key.
                return
        else:
            self._switch_to_copied_resource(name)
        if self._kind == AKS_NODE_POOL:
            name = _to_aks_pool_name(name)
        name_arguments = self._argument_paths.names
        written_name_arguments = (argument for argument in name_arguments if argument in written_arguments)
        self._set_argument(next(written_name_arguments, name_arguments[0]), name)

    def _switch_to_copied_entry(self, name: str) -> None:
        node_groups = self._open_node_groups()
        if node_groups.get(EKS_MODULE_NODE_GROUPS, name) is not None:
            raise InputError(f"{EKS_MODULE_NODE_GROUPS} has an entry {name} already")
        node_groups.add_copy(self._entry_path, name)
        self._entry_key = name

    def _switch_to_copied_resource(self, name: str) -> None:
        # A resource's label has only letters, digits, _ and -, and does not start with a digit.
        label = re.sub(r"[^\w-]|^(?=\d)", "_", name)
        resource = self._find_top_block()
        self._editor.splice_file(resource.file, hcl_splices.copy_block(resource, label))
        self._header = (*self._header[:-1], label)

    def _drop_taint(self, taint: Taint) -> None:
        """Removes a taint from a list or a map of them, or else removes the block that defines it."""
        attributes, path = self._open_argument(self._argument_paths.taints)
        if attributes.remove_members(path, partial(_is_same_taint, taint)):
            return
        configuration = self._editor.configuration
        *parent_blocks, block_type = self._argument_paths.taints.split(".")
        parent = _find_only_block(self._header, [*self._pool_blocks, *parent_blocks], configuration)
        for block in parent.find_blocks(block_type):
            if _is_same_taint(taint, evaluate_expressions(configuration, block.attributes)):
                self._editor.splice_file(block.file, hcl_splices.remove_member(block.file, block.node))
                return
        raise InputError(f"taint {taint} is not written out in the pool")

    def _set_argument(self, dotted_name: str, value: object) -> None:
        attributes, path = self._open_argument(dotted_name)
        attributes.set(path, value)

    def _open_argument(self, dotted_name: str) -> tuple[AttributeEditor, HclPath]:
        """Returns an editor for one of the pool's arguments, and the argument's path in that editor."""
        if self._entry_key:
            return self._open_node_groups(), (*self._entry_path, dotted_name)
        *parent_blocks, name = dotted_name.split(".")
        find_block = partial(_find_only_block, self._header, [*self._pool_blocks, *parent_blocks])
        return AttributeEditor(self._editor, find_block, [name], pool_depth=0), (name,)

    def _open_node_groups(self) -> AttributeEditor:
        find_block = partial(_find_only_block, self._header, [])
        return AttributeEditor(self._editor, find_block, [EKS_MODULE_NODE_GROUPS], pool_depth=2)

    def _find_top_block(self) -> HclBlock:
        return _find_only_block(self._header, [], self._editor.configuration)


def _check_is_editable(source: TerraformPoolSource, change: PoolChange) -> None:
    is_top_level_eks_module = bool(source.entry_key) and source.address.count(".") == 1
    if source.address.startswith("module.") and not is_top_level_eks_module:
        raise InputError("it is defined inside a module")
    if "[" in source.address:
        raise InputError("count or for_each makes it, together with others")
    if source.kind == GKE_CLUSTER or (source.kind == AKS_CLUSTER and change.copy_as):
        raise InputError("it is part of the cluster's own resource; a separate node pool resource is safer")


def _find_only_block(
    header: tuple[str, ...], nested_types: list[str], configuration: TerraformConfiguration
) -> HclBlock:
    """Finds the top-level block with this header, or the block that `nested_types` lead to inside it."""
    blocks = configuration.find_blocks(*header)
    for block_type in nested_types:
        blocks = [nested_block for block in blocks for nested_block in block.find_blocks(block_type)]
    if len(blocks) != 1:
        name = ".".join((*header, *nested_types)).removeprefix("resource.")
        raise InputError(f"the .tf files in {configuration.folder} do not have exactly one block {name}")
    return blocks[0]


def _list_ignored_paths(resource: HclBlock) -> list[tuple[str, ...]]:
    """Lists the paths in a resource's ignore_changes, without their indexes. `all` gives the empty path."""
    paths: list[tuple[str, ...]] = []
    for lifecycle in resource.find_blocks("lifecycle"):
        ignore_changes = lifecycle.attributes.get("ignore_changes")
        if ignore_changes is None:
            continue
        if ignore_changes.text == "all":
            return [()]
        paths += map(_parse_ignored_path, ignore_changes.items or ())
    return paths


def _parse_ignored_path(entry: HclExpression) -> tuple[str, ...]:
    """Goes by the text, as Terraform also accepts an entry in quotes, and `.0` for `[0]`."""
    return tuple(key or name for key, name in _IGNORED_PATH_STEP.findall(entry.text))


def _to_aks_pool_name(name: str) -> str:
    """Fits a name to AKS's limit of 12 small letters and digits, by keeping its start and its end."""
    if _AKS_POOL_NAME.fullmatch(name):
        return name
    characters = re.sub(r"[^a-z0-9]", "", name.lower())
    return characters[:8] + characters[8:][-4:]


def _is_same_taint(taint: Taint, written_taint: object) -> bool:
    if isinstance(written_taint, dict):
        effect = parse_taint_effect(str(written_taint.get("effect")))
        return written_taint.get("key") == taint.key and effect == taint.effect
    return written_taint in (str(taint), f"{taint.key}={taint.value}:{taint.effect}")
