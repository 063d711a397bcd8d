"""A resource's values, without those that are sensitive or not known until apply."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

from unpend.errors import InputError
from unpend.model.objects.nodes import Taint
from unpend.model.patches import FieldPath, value_at
from unpend.sources.formats.content import make_printable
from unpend.sources.pools.managed_clouds import make_taint

_Kind = TypeVar("_Kind")
_KINDS: dict[type, str] = {str: "text", int: "a whole number", bool: "true or false", list: "a list", dict: "an object"}


class ValueMarks(NamedTuple):
    """Trees in the shape of the values. True marks a value, and all below it."""

    unknown: object
    sensitive: tuple[object, ...]
    # What the configuration sets. A state has none.
    expressions: object


class BlockValues(NamedTuple):
    """One block. Reading a value that is withheld gives nothing, and adds its name to `withheld`.

    `quiet` is for a value that has a good fallback. `computed` is for one that the provider fills in if the
    configuration does not: a plan calls that unknown too.
    """

    address: str
    root: object
    marks: ValueMarks
    withheld: list[str]
    path: FieldPath = ()

    def with_own_withheld_list(self) -> "BlockValues":
        """The same block, with its own list of what was withheld."""
        return self._replace(withheld=[])

    def get_text(self, key: str | int, *, quiet: bool = False, computed: bool = False) -> str:
        return make_printable(self._get(key, str, quiet=quiet, computed=computed) or "")

    def get_number(self, key: str, *, quiet: bool = False, computed: bool = False) -> int | None:
        number = self._get(key, int, quiet=quiet, computed=computed)
        if number is not None and number < 0:
            raise InputError(f"{self.describe_field(key)}: is below 0")
        return number

    def get_flag(self, key: str, *, quiet: bool = False) -> bool:
        return bool(self._get(key, bool, quiet=quiet, computed=True))

    def get_texts(self, key: str, *, quiet: bool = False, computed: bool = False) -> list[str]:
        items = self._get(key, list, quiet=quiet, computed=computed) or []
        return list(filter(None, (self._at(key).get_text(index, quiet=quiet) for index in range(len(items)))))

    def get_mapping(self, key: str, *, computed: bool = False) -> dict[str, str]:
        known = self._get(key, dict, computed=computed)
        if known is None:
            return {}
        # A plan leaves out the entries that it does not know.
        unknown = value_at(self.marks.unknown, (*self.path, key))
        names = dict.fromkeys((*known, *(unknown if isinstance(unknown, dict) else ())))
        entries = {make_printable(name): self._at(key)._get(name, str) for name in names}  # noqa: SLF001
        return {name: make_printable(value) for name, value in entries.items() if value is not None}

    def get_blocks(self, key: str, *, quiet: bool = False, computed: bool = False) -> list["BlockValues"]:
        items, inner = self._get(key, list, quiet=quiet, computed=computed) or [], self._at(key)
        return [inner._at(index) for index in range(len(items)) if inner._get(index, dict) is not None]  # noqa: SLF001

    def get_block(self, key: str, *, quiet: bool = False, computed: bool = False) -> "BlockValues":
        """A block that occurs at most once. If it is absent, so are its values."""
        return next(iter(self.get_blocks(key, quiet=quiet, computed=computed)), self.with_no_values())

    def with_no_values(self) -> "BlockValues":
        return BlockValues(self.address, {}, ValueMarks(None, (), None), self.withheld)

    def get_taints(self, key: str, *, computed: bool = False) -> tuple[Taint, ...]:
        found = []
        for block in self.get_blocks(key, computed=computed):
            parts = [block.get_text(part) for part in ("key", "value", "effect")]
            if not block.is_withheld("key", "value", "effect"):
                found.append(make_taint(parts[0], parts[1], parts[2], self.describe_field(key)))
        return tuple(found)

    def is_withheld(self, *keys: str) -> bool:
        """Whether one of these, which have been read, was named as withheld."""
        paths = [(*self.path, key)[:end] for key in keys for end in range(1, len(self.path) + 2)]
        return any(entry.startswith(f"{_dotted(path)} (") for path in paths for entry in self.withheld)

    def get_references(self, key: str) -> list[Any]:
        found = value_at(self.marks.expressions, (*self.path, key, "references"))
        return found if isinstance(found, list) else []

    def describe_field(self, key: str | int) -> str:
        return f"{self.address}: {_dotted((*self.path, key))}"

    def _at(self, key: str | int) -> "BlockValues":
        return self._replace(path=(*self.path, key))

    def _get(self, key: str | int, kind: type[_Kind], *, quiet: bool = False, computed: bool = False) -> _Kind | None:
        path = (*self.path, key)
        if _is_marked(self.marks.sensitive, path):
            self._name(path, "sensitive", quiet=quiet)
            return None
        if _is_marked([self.marks.unknown], path):
            written = value_at(self.marks.expressions, self.path)
            left_out = computed and isinstance(written, dict) and key not in written
            self._name(path, "known only after apply", quiet=quiet or left_out)
            return None
        value = value_at(self.root, path)
        if kind is int and isinstance(value, float) and value.is_integer():
            value = int(value)
        if value is None or type(value) is kind:
            return value
        raise InputError(f"{self.describe_field(key)}: should be {_KINDS[kind]}")

    def _name(self, path: FieldPath, reason: str, *, quiet: bool) -> None:
        entry = f"{_dotted(path)} ({reason})"
        if not quiet and entry not in self.withheld:
            self.withheld.append(entry)


def _is_marked(trees: Iterable[object], path: FieldPath) -> bool:
    return any(value_at(tree, path[:end]) is True for tree in trees for end in range(len(path) + 1))


def _dotted(path: FieldPath) -> str:
    return make_printable("".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)[1:])
