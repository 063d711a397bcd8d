"""Reads a resource's values, and withholds those that are sensitive or not known until apply."""

from typing import Any, NamedTuple, TypeVar

from unpend.errors import InputError
from unpend.model.objects.nodes import Taint
from unpend.model.patches import FieldPath, value_at
from unpend.sources.formats.content import make_printable
from unpend.sources.pools.hcl.syntax import format_hcl_path
from unpend.sources.pools.managed_clouds import make_taint

_Value = TypeVar("_Value")
_TYPE_NAMES: dict[type, str] = {
    str: "text",
    int: "a whole number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}
# The arguments that hold a pool's node labels, and the blocks in which they may stand.
_LABEL_ARGUMENTS = ("labels", "node_labels")
_BLOCKS_WITH_LABELS = ("node_config", "default_node_pool")


class ValueMarks(NamedTuple):
    """Trees in the shape of a resource's values. True marks a value, and all below it."""

    unknown: object
    sensitive: tuple[object, ...]
    # What the configuration sets. A state has none.
    expressions: object


class WithheldValue(NamedTuple):
    """A value that a pool depends on, but that could not be read."""

    path: FieldPath
    reason: str
    # What holds the value, if that is not the pool's own resource.
    owner: str = ""

    @property
    def may_hold_labels(self) -> bool:
        """Whether it is a node label, a map of them, or a whole block that has such a map."""
        names = [step for step in self.path if isinstance(step, str)]
        return any(name in _LABEL_ARGUMENTS for name in names) or names[-1] in _BLOCKS_WITH_LABELS

    def describe(self) -> str:
        description = f"{make_printable(format_hcl_path(self.path))} ({self.reason})"
        return f"{self.owner}'s {description}" if self.owner else description


class BlockValues(NamedTuple):
    """The values of a resource, or of the block at `path` inside it.

    Reading a value that is sensitive or unknown gives an empty result, and adds it to `withheld`. Nested blocks share
    that list. Two keywords keep a value off it:

    - `quiet` is for a value that has a good fallback.
    - `computed` is for one that the provider fills in if the configuration does not. A plan calls that unknown too,
      but it is listed only if the configuration may set it.
    """

    address: str
    root: object
    marks: ValueMarks
    withheld: list[WithheldValue]
    path: FieldPath = ()

    def with_own_withheld_list(self) -> "BlockValues":
        """Returns the same block with an empty `withheld` that it does not share."""
        return self._replace(withheld=[])

    def with_no_values(self) -> "BlockValues":
        return BlockValues(self.address, {}, ValueMarks(None, (), None), self.withheld)

    def descend(self, key: str | int) -> "BlockValues":
        return self._replace(path=(*self.path, key))

    def get(
        self, key: str | int, value_type: type[_Value], *, quiet: bool = False, computed: bool = False
    ) -> _Value | None:
        """Returns a value, or None if it is absent or withheld. Raises InputError if it has another type."""
        path = (*self.path, key)
        if any(_is_marked(marks, path) for marks in self.marks.sensitive):
            if not quiet:
                self._withhold(path, "sensitive")
            return None
        if _is_marked(self.marks.unknown, path):
            is_provider_default = computed and self._is_left_out_of_configuration(key)
            if not quiet and not is_provider_default:
                self._withhold(path, "known only after apply")
            return None
        value = value_at(self.root, path)
        if value_type is int and isinstance(value, float) and value.is_integer():
            value = int(value)
        if value is None or type(value) is value_type:
            return value
        raise InputError(f"{self.describe_field(key)}: should be {_TYPE_NAMES[value_type]}")

    def get_text(self, key: str | int, *, quiet: bool = False, computed: bool = False) -> str:
        return make_printable(self.get(key, str, quiet=quiet, computed=computed) or "")

    def get_number(self, key: str, *, quiet: bool = False, computed: bool = False) -> int | None:
        number = self.get(key, int, quiet=quiet, computed=computed)
        if number is not None and number < 0:
            raise InputError(f"{self.describe_field(key)}: is below 0")
        return number

    def get_flag(self, key: str) -> bool:
        return bool(self.get(key, bool, computed=True))

    def get_texts(self, key: str, *, quiet: bool = False, computed: bool = False) -> list[str]:
        """Returns a list of strings, without those that are empty or withheld."""
        items = self.get(key, list, quiet=quiet, computed=computed) or []
        texts = [self.descend(key).get_text(index, quiet=quiet) for index in range(len(items))]
        return [text for text in texts if text]

    def get_mapping(self, key: str, *, computed: bool = False) -> dict[str, str]:
        """Returns a map of strings, without the entries that are null or withheld."""
        known_entries = self.get(key, dict, computed=computed)
        if known_entries is None:
            return {}
        names = list(known_entries)
        # A plan leaves out the entries that it does not know, so only their marks name them.
        unknown_entries = value_at(self.marks.unknown, (*self.path, key))
        if isinstance(unknown_entries, dict):
            names += [name for name in unknown_entries if name not in known_entries]
        entries = {make_printable(name): self.descend(key).get(name, str) for name in names}
        return {name: make_printable(value) for name, value in entries.items() if value is not None}

    def get_blocks(self, key: str, *, quiet: bool = False, computed: bool = False) -> list["BlockValues"]:
        items = self.get(key, list, quiet=quiet, computed=computed) or []
        blocks = self.descend(key)
        return [blocks.descend(index) for index in range(len(items)) if blocks.get(index, dict) is not None]

    def get_block(self, key: str, *, quiet: bool = False, computed: bool = False) -> "BlockValues":
        """Returns a block that occurs at most once. If it is absent, so are all its values."""
        blocks = self.get_blocks(key, quiet=quiet, computed=computed)
        return blocks[0] if blocks else self.with_no_values()

    def get_taints(self, key: str, *, computed: bool = False) -> tuple[Taint, ...]:
        """Returns the taints of repeated blocks, without those of which any part is withheld."""
        taints = []
        for block in self.get_blocks(key, computed=computed):
            taint_key, value, effect = map(block.get_text, ("key", "value", "effect"))
            if not block.is_withheld("key", "value", "effect"):
                taints.append(make_taint(taint_key, value, effect, self.describe_field(key)))
        return tuple(taints)

    def get_references(self, key: str) -> list[Any]:
        """Lists the addresses that the configuration's expression for a key refers to."""
        references = value_at(self.marks.expressions, (*self.path, key, "references"))
        return references if isinstance(references, list) else []

    def is_withheld(self, *keys: str) -> bool:
        """Tells whether one of these keys, or a block around them, is in `withheld`. They must have been read."""
        paths = [(*self.path, key) for key in keys]
        own_paths = (value.path for value in self.withheld if not value.owner)
        return any(path[: len(withheld_path)] == withheld_path for withheld_path in own_paths for path in paths)

    def has_withheld_labels(self) -> bool:
        return any(value.may_hold_labels for value in self.withheld)

    def describe_withheld(self) -> tuple[str, ...]:
        return tuple(value.describe() for value in self.withheld)

    def describe_field(self, key: str | int) -> str:
        """Names a field for an error message: its resource's address, and its path."""
        return f"{self.address}: {make_printable(format_hcl_path((*self.path, key)))}"

    def _is_left_out_of_configuration(self, key: str | int) -> bool:
        expressions = value_at(self.marks.expressions, self.path)
        return isinstance(expressions, dict) and key not in expressions

    def _withhold(self, path: FieldPath, reason: str) -> None:
        value = WithheldValue(path, reason)
        if value not in self.withheld:
            self.withheld.append(value)


def _is_marked(marks: object, path: FieldPath) -> bool:
    return any(value_at(marks, path[:length]) is True for length in range(len(path) + 1))
