"""The user's call of the kube-hetzner module, and the values of its arguments."""

import re
from typing import Any, NamedTuple, TypeVar

import msgspec

from unpend.errors import InputError
from unpend.sources.formats.content import InputContent, make_printable
from unpend.sources.pools.hcl.configuration import TerraformConfiguration
from unpend.sources.pools.hcl.evaluation import evaluate_expressions
from unpend.sources.pools.hcl.syntax import HclBlock, HclPath, format_hcl_path
from unpend.sources.pools.hcl.values import find_unknown_values, get_nested_value
from unpend.sources.pools.hetzner.release_facts import (
    AUTOSCALER_POOLS,
    CONTROL_PLANE_POOLS,
    MODULE_ARGUMENTS,
    POOL_LISTS,
)

_Value = TypeVar("_Value")

_POOL_LIST_ASSIGNMENT = re.compile(rf"^(?:[^#\n]*[\s{{]|\W*)(?:{'|'.join(POOL_LISTS)})\s*=".encode(), re.MULTILINE)
# The arguments that may hold the user's labels. Each node of a `nodes` map can have its own.
_LABEL_ARGUMENTS = ("labels", "autoscaler_labels", "nodes")


def mentions_pool_list(content: InputContent) -> bool:
    """Tells quickly, without parsing, whether a text could be a kube-hetzner configuration."""
    return content.data.find(b"_nodepools") >= 0


def find_module_calls(configuration: TerraformConfiguration) -> list[HclBlock]:
    """Finds the module blocks that set pools or, if there is none, the files that hold just the lists."""
    # JSON and YAML come by here too. They must not be parsed, and so rejected, as Terraform text.
    contents = (file.content for file in configuration.own_files)
    if not any(mentions_pool_list(content) and _POOL_LIST_ASSIGNMENT.search(content.data) for content in contents):
        return []
    modules = [block for root in configuration.own_roots for block in root.find_blocks("module")]
    return list(filter(_has_pool_list, modules)) or list(filter(_has_pool_list, configuration.own_roots))


def _has_pool_list(block: HclBlock) -> bool:
    return not block.attributes.keys().isdisjoint(POOL_LISTS)


class ModuleCall(NamedTuple):
    """The block that calls kube-hetzner, with the values of the arguments that bear on pools.

    The other arguments are not evaluated, as they hold tokens and keys.
    """

    configuration: TerraformConfiguration
    block: HclBlock
    values: dict[str, Any]

    @classmethod
    def from_block(cls, configuration: TerraformConfiguration, block: HclBlock) -> "ModuleCall":
        expressions = {
            name: expression
            for name, expression in block.attributes.items()
            if name in POOL_LISTS or name in MODULE_ARGUMENTS
        }
        return cls(configuration, block, evaluate_expressions(configuration, expressions))

    def value_at(self, *path: str | int) -> Any:  # noqa: ANN401
        return get_nested_value(self.values, path)

    def make_error(self, path: HclPath, cause: str) -> InputError:
        """Builds an error that names the line where the value is written, which may be in another file."""
        *_, expression = self.configuration.trace_value(self.block.attributes[str(path[0])], path[1:])
        return expression.make_error(make_printable(f"{format_hcl_path(path)} {cause}"))


class PoolEntry(NamedTuple):
    """An entry of one of the module's lists of pools or, with a `node_key`, one node in that entry's `nodes` map."""

    list_name: str
    position: int
    node_key: str | None = None

    @property
    def pool_path(self) -> HclPath:
        return (self.list_name, self.position)

    @property
    def paths(self) -> list[HclPath]:
        """Where its settings may be written: in the pool, and then in the node if it is one."""
        if self.node_key is None:
            return [self.pool_path]
        return [self.pool_path, (*self.pool_path, "nodes", self.node_key)]

    @property
    def is_control_plane(self) -> bool:
        return self.list_name == CONTROL_PLANE_POOLS

    @property
    def is_autoscaled(self) -> bool:
        return self.list_name == AUTOSCALER_POOLS


class ArgumentReader:
    """Takes typed values from a call, and keeps a list of those that could not be evaluated."""

    def __init__(self, call: ModuleCall) -> None:
        self.call = call
        # Each is worded for the user: "server_type (var.size has no value)".
        self.unknown_arguments: list[str] = []
        self.has_unknown_labels = False

    def get(self, path: HclPath, value_type: type[_Value], default: _Value | None = None) -> _Value | None:
        """Returns a value, the default if it is not set, or None if any part of it is unknown."""
        value = self.call.value_at(*path)
        if value is None:
            return default
        if causes := dict.fromkeys(unknown.cause for unknown in find_unknown_values(value)):
            self.unknown_arguments.append(f"{path[-1]} ({', '.join(causes)})")
            if path[-1] in _LABEL_ARGUMENTS:
                self.has_unknown_labels = True
            return None
        try:
            return msgspec.convert(_convert_scalars_to_strings(value), value_type, strict=False)
        except msgspec.ValidationError as error:
            raise self.call.make_error(path, f"has the wrong form: {error}") from None

    def get_required(self, path: HclPath, value_type: type[_Value]) -> _Value | None:
        """Returns a value that must be set, or None if any part of it is unknown."""
        if self.call.value_at(*path) is None:
            raise self.call.make_error(path, "is missing")
        return self.get(path, value_type)


def _convert_scalars_to_strings(value: object) -> object:
    """Prepares a value for msgspec, which converts only from strings, where Terraform converts between all scalars."""
    if isinstance(value, dict):
        return {
            make_printable(key): _convert_scalars_to_strings(member)
            for key, member in value.items()
            if member is not None
        }
    if isinstance(value, list):
        return [_convert_scalars_to_strings(member) for member in value if member is not None]
    return make_printable(value) if isinstance(value, str) else str(value).lower()
