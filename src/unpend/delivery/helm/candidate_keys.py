"""Guesses which values may set a field, likeliest first. Only rendering decides."""

import re
from collections.abc import Collection

from unpend.model.patches import FieldPath, value_at
from unpend.sources.helm.values import HelmValues, walk_nested

_ACTION = re.compile(r"\{\{(?!-?\s*/\*).*?\}\}", re.DOTALL)
# `.a.b`, `(.a).b`, and the quoted keys that `index` or `get` put after it.
_CHAIN = re.compile(r'((?:\)?\.[A-Za-z_]\w*)+|(?<=\s)\.(?=\s)|\$\w*(?=\s+"))((?:\s+"[\w./-]+")*)')
_DIG = re.compile(r'\bdig((?:\s+"[\w./-]+")+)\s+(?:"[^"]*"|\([^()]*\)|[\w.]+)\s+([$\w.]+)')
_WORD = re.compile(r'"([\w./-]+)"|(\w+)')
_LINES_BEFORE, _LINES_AFTER = 3, 6
_SMALL_TREE = 16


class CandidateKeys:
    """The values that one template can see."""

    def __init__(self, values: HelmValues, scope: FieldPath, text: str) -> None:
        self._values = values
        self._scope = scope
        self._lines = text.splitlines()
        self._words = {quoted or word for action in _ACTION.findall(text) for quoted, word in _WORD.findall(action)}
        self._mentioned, _ = self._chains(text)
        known = [path for path, _ in walk_nested(values) if path[: len(scope)] == scope or path[0] == "global"]
        self._all = [path for path in dict.fromkeys([*known, *self._mentioned]) if self._settable(path)]

    def list_likely(self, names: Collection[str], present: Collection[object]) -> list[FieldPath]:
        """Those used near these field names or called like them, and those that hold what the field holds now."""
        absolute, relative = self._chains(self._near(names))
        roots = {
            path
            for path in self._all
            if path in absolute
            or any(path[-len(chain) :] == chain for chain in relative)
            or (self._is_used(path) and any(name.lower() in str(path[-1]).lower() for name in names))
            or (self._is_used(path) and value_at(self._values, path) in present)
        }
        small = {root for root in roots if len(list(walk_nested(value_at(self._values, root)))) <= _SMALL_TREE}
        return [path for path in self._all if path in roots or any(path[:end] in small for end in range(len(path)))]

    def list_implied(self, names: Collection[str]) -> list[FieldPath]:
        """Absent keys that a helper or a loop may read from a mapping that it was handed."""
        _, relative = self._chains(self._near(names))
        handed = [path for path in self._all if path in self._mentioned or path[:-1] in self._mentioned]
        mappings = [self._scope, *(path for path in handed if isinstance(value_at(self._values, path), dict))]
        paths = ((*mapping, *chain) for mapping in mappings for chain in relative)
        return [path for path in paths if value_at(self._values, path) is None and self._settable(path)]

    def list_named_like(self, name: str) -> list[FieldPath]:
        """Those that the template spells out, and that are called like the field."""
        return [path for path in self._all if path in self._mentioned and name.lower() in str(path[-1]).lower()]

    def list_used(self) -> list[FieldPath]:
        return [path for path in self._all if self._is_used(path)]

    def _is_used(self, path: FieldPath) -> bool:
        return path[-1] in self._words

    def _near(self, names: Collection[str]) -> str:
        field = re.compile(rf"\b({'|'.join(map(re.escape, names))})\"?:")
        hits = (number for number, line in enumerate(self._lines) if field.search(line))
        return "\n".join(line for at in hits for line in self._lines[max(at - _LINES_BEFORE, 0) : at + _LINES_AFTER])

    def _chains(self, text: str) -> tuple[dict[FieldPath, None], dict[FieldPath, None]]:
        """The paths that start at `.Values`, and those that start at something unknown. Both are ordered sets."""
        absolute: dict[FieldPath, None] = {}
        relative: dict[FieldPath, None] = {}
        for action in _ACTION.findall(text):
            dug = [(start.lstrip("$"), keys) for keys, start in _DIG.findall(action)]
            for dotted, quoted in [*_CHAIN.findall(action), *dug]:
                steps = (*re.findall(r"\.(\w+)", dotted), *re.findall(r'"(.+?)"', quoted))
                if "Values" not in steps:
                    relative[steps] = None
                elif path := tuple(step for step in steps[steps.index("Values") + 1 :] if step != "AsMap"):
                    absolute[path if path[0] == "global" else (*self._scope, *path)] = None
        return absolute, {chain: None for chain in relative if chain and not str(chain[0])[0].isupper()}

    def _settable(self, path: FieldPath) -> bool:
        """Whether nothing but mappings, and items that exist, lie on the way."""
        return all(
            isinstance(value_at(self._values, path[:end]), list if isinstance(step, int) else (dict, type(None)))
            for end, step in enumerate(path)
        )
