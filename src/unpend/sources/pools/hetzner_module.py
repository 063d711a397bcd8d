"""The user's call of the kube-hetzner module, and the values of its arguments."""

import re
from typing import Any, NamedTuple, TypeVar

import msgspec

from unpend.errors import InputError
from unpend.sources.content import printable
from unpend.sources.pools.hcl_configuration import Configuration
from unpend.sources.pools.hcl_syntax import Block, Steps, spelled
from unpend.sources.pools.hcl_values import evaluate, part_of, unknowns
from unpend.sources.pools.hetzner_facts import ARGUMENTS, LISTS

T = TypeVar("T")

_SETS_A_LIST = re.compile(rf"^(?:[^#\n]*[\s{{]|\W*)(?:{'|'.join(LISTS)})\s*=".encode(), re.MULTILINE)


def calls_in(configuration: Configuration) -> list[Block]:
    """The module blocks that set pools or, if there is none, the files that hold just the lists."""
    # JSON and YAML come by here too, and are not ours to reject.
    texts = (file.content.data for file in configuration.own_files)
    if not any(text.find(b"_nodepools") >= 0 and _SETS_A_LIST.search(text) for text in texts):
        return []
    modules = [block for file in configuration.own for block in file.blocks("module")]
    return _with_pools(modules) or _with_pools(configuration.own)


def _with_pools(blocks: list[Block]) -> list[Block]:
    return [block for block in blocks if not block.attributes.keys().isdisjoint(LISTS)]


class Call(NamedTuple):
    configuration: Configuration
    block: Block
    # Only the arguments that bear on pools: no token or key is evaluated.
    values: dict[str, Any]

    @classmethod
    def of(cls, configuration: Configuration, block: Block) -> "Call":
        wanted = {name: one for name, one in block.attributes.items() if name in LISTS or name in ARGUMENTS}
        return cls(configuration, block, evaluate(configuration, wanted))

    def at(self, *steps: str | int) -> Any:  # noqa: ANN401
        return part_of(self.values, steps)

    def error(self, steps: Steps, cause: str) -> InputError:
        *_, place = self.configuration.trail(self.block.attributes[str(steps[0])], steps[1:])
        return place.error(printable(f"{spelled(steps)} {cause}"))


class Reading:
    """Takes typed values from a call, and keeps the names of those that could not be evaluated."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.unknown: list[str] = []

    def get(self, steps: Steps, kind: type[T], default: T | None = None) -> T | None:
        """None if it is unknown."""
        value = self.call.at(*steps)
        if value is None:
            return default
        if causes := dict.fromkeys(one.cause for one in unknowns(value)):
            self.unknown.append(f"{steps[-1]} ({', '.join(causes)})")
            return None
        try:
            return msgspec.convert(_as_strings(value), kind, strict=False)
        except msgspec.ValidationError as error:
            raise self.call.error(steps, f"has the wrong form: {error}") from None

    def required(self, steps: Steps, kind: type[T]) -> T | None:
        if self.call.at(*steps) is None:
            raise self.call.error(steps, "is missing")
        return self.get(steps, kind)


def _as_strings(value: object) -> object:
    """Terraform converts freely between strings, numbers and bools; msgspec only from strings."""
    if isinstance(value, dict):
        return {printable(key): _as_strings(member) for key, member in value.items() if member is not None}
    if isinstance(value, list):
        return [_as_strings(member) for member in value if member is not None]
    return printable(value) if isinstance(value, str) else str(value).lower()
