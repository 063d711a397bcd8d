"""The user's call of the kube-hetzner module, and the values of its arguments."""

import re
from typing import Any, NamedTuple, TypeVar

import msgspec

from unpend.errors import InputError
from unpend.sources.formats.content import make_printable
from unpend.sources.pools.hcl.configuration import TerraformConfiguration
from unpend.sources.pools.hcl.evaluation import evaluate_expressions, find_unknown_values, get_nested_value
from unpend.sources.pools.hcl.syntax import HclBlock, HclPath, format_hcl_path
from unpend.sources.pools.hetzner.release_facts import MODULE_ARGUMENTS, POOL_LISTS

T = TypeVar("T")

_SETS_A_LIST = re.compile(rf"^(?:[^#\n]*[\s{{]|\W*)(?:{'|'.join(POOL_LISTS)})\s*=".encode(), re.MULTILINE)


def find_module_calls(configuration: TerraformConfiguration) -> list[HclBlock]:
    """The module blocks that set pools or, if there is none, the files that hold just the lists."""
    # JSON and YAML come by here too, and are not ours to reject.
    texts = (file.content.data for file in configuration.own_files)
    if not any(text.find(b"_nodepools") >= 0 and _SETS_A_LIST.search(text) for text in texts):
        return []
    modules = [block for file in configuration.own_roots for block in file.find_blocks("module")]
    return _with_pools(modules) or _with_pools(configuration.own_roots)


def _with_pools(blocks: list[HclBlock]) -> list[HclBlock]:
    return [block for block in blocks if not block.attributes.keys().isdisjoint(POOL_LISTS)]


class ModuleCall(NamedTuple):
    configuration: TerraformConfiguration
    block: HclBlock
    # Only the arguments that bear on pools: no token or key is evaluated.
    values: dict[str, Any]

    @classmethod
    def from_block(cls, configuration: TerraformConfiguration, block: HclBlock) -> "ModuleCall":
        wanted = {name: one for name, one in block.attributes.items() if name in POOL_LISTS or name in MODULE_ARGUMENTS}
        return cls(configuration, block, evaluate_expressions(configuration, wanted))

    def value_at(self, *steps: str | int) -> Any:  # noqa: ANN401
        return get_nested_value(self.values, steps)

    def make_error(self, steps: HclPath, cause: str) -> InputError:
        *_, place = self.configuration.trace_value(self.block.attributes[str(steps[0])], steps[1:])
        return place.make_error(make_printable(f"{format_hcl_path(steps)} {cause}"))


class ArgumentReader:
    """Takes typed values from a call, and keeps the names of those that could not be evaluated."""

    def __init__(self, call: ModuleCall) -> None:
        self.call = call
        self.unknown_arguments: list[str] = []

    def get(self, steps: HclPath, kind: type[T], default: T | None = None) -> T | None:
        """None if it is unknown."""
        value = self.call.value_at(*steps)
        if value is None:
            return default
        if causes := dict.fromkeys(one.cause for one in find_unknown_values(value)):
            self.unknown_arguments.append(f"{steps[-1]} ({', '.join(causes)})")
            return None
        try:
            return msgspec.convert(_as_strings(value), kind, strict=False)
        except msgspec.ValidationError as error:
            raise self.call.make_error(steps, f"has the wrong form: {error}") from None

    def get_required(self, steps: HclPath, kind: type[T]) -> T | None:
        if self.call.value_at(*steps) is None:
            raise self.call.make_error(steps, "is missing")
        return self.get(steps, kind)


def _as_strings(value: object) -> object:
    """Terraform converts freely between strings, numbers and bools; msgspec only from strings."""
    if isinstance(value, dict):
        return {make_printable(key): _as_strings(member) for key, member in value.items() if member is not None}
    if isinstance(value, list):
        return [_as_strings(member) for member in value if member is not None]
    return make_printable(value) if isinstance(value, str) else str(value).lower()
