"""Guesses from a template's text which values may set a field. Only rendering decides."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from unpend.model.patches import FieldPath, value_at
from unpend.sources.helm.values import HelmValues, walk_nested

# What stands between {{ and }}, unless it is a comment.
_ACTION = re.compile(r"\{\{(?!-?\s*/\*).*?\}\}", re.DOTALL)
# `.a.b`, `(.a).b`, and the quoted keys that `index` or `get` put after it.
_FIELD_CHAIN = re.compile(r'((?:\)?\.[A-Za-z_]\w*)+|(?<=\s)\.(?=\s)|\$\w*(?=\s+"))((?:\s+"[\w./-]+")*)')
# `dig "a" "b" DEFAULT MAPPING`.
_DIG_CALL = re.compile(r'\bdig((?:\s+"[\w./-]+")+)\s+(?:"[^"]*"|\([^()]*\)|[\w.]+)\s+([$\w.]+)')
_WORD = re.compile(r'"([\w./-]+)"|(\w+)')
# The lines around a field's name in which its value is looked for.
_LINES_BEFORE = 3
_LINES_AFTER = 6
# A likely key with no more values than this below it makes all of those likely too.
_MAX_SUBTREE_SIZE = 16


class _References(NamedTuple):
    """The paths that some template text reads. Both are ordered sets."""

    # Those that start at `.Values`.
    absolute: dict[FieldPath, None]
    # Those that start at something unknown, such as a variable or a helper's argument.
    relative: dict[FieldPath, None]


class CandidateKeys:
    """The keys that one template can see. Each `list_...` method makes a guess of its own among them."""

    def __init__(self, values: HelmValues, scope: FieldPath, text: str) -> None:
        """`scope` is the key of the values of the subchart that has the template, or empty for the chart itself."""
        self._values = values
        self._scope = scope
        self._lines = text.splitlines()
        self._words = {quoted or word for action in _ACTION.findall(text) for quoted, word in _WORD.findall(action)}
        self._referenced = self._find_references(text).absolute
        visible = [key for key, _ in walk_nested(values) if key[: len(scope)] == scope or key[0] == "global"]
        self._keys = [key for key in dict.fromkeys([*visible, *self._referenced]) if self._can_set(key)]

    def list_likely(self, field_names: Collection[str], current_values: Collection[object]) -> list[FieldPath]:
        """The keys used near these field names or called like them, and those that hold what the field holds now."""
        nearby = self._find_references_near(field_names)

        def is_likely(key: FieldPath) -> bool:
            if key in nearby.absolute or any(key[-len(path) :] == path for path in nearby.relative):
                return True
            if not self._is_used(key):
                return False
            return (
                any(_is_named_like(key, name) for name in field_names) or value_at(self._values, key) in current_values
            )

        likely = set(filter(is_likely, self._keys))
        small = {key for key in likely if len(list(walk_nested(value_at(self._values, key)))) <= _MAX_SUBTREE_SIZE}
        return [key for key in self._keys if key in likely or any(key[:end] in small for end in range(len(key)))]

    def list_implied(self, field_names: Collection[str]) -> list[FieldPath]:
        """The absent keys that a helper or a loop may read from a mapping that it was handed."""
        relative_paths = self._find_references_near(field_names).relative
        handed_on = [key for key in self._keys if key in self._referenced or key[:-1] in self._referenced]
        mappings = [self._scope, *(key for key in handed_on if isinstance(value_at(self._values, key), dict))]
        keys = ((*mapping, *path) for mapping in mappings for path in relative_paths)
        return [key for key in keys if value_at(self._values, key) is None and self._can_set(key)]

    def list_named_like(self, field_name: str) -> list[FieldPath]:
        """The keys that the template spells out, and that are called like the field."""
        return [key for key in self._keys if key in self._referenced and _is_named_like(key, field_name)]

    def list_used(self) -> list[FieldPath]:
        """Every key whose last word occurs in the template."""
        return [key for key in self._keys if self._is_used(key)]

    def _is_used(self, key: FieldPath) -> bool:
        return key[-1] in self._words

    def _find_references_near(self, field_names: Collection[str]) -> _References:
        field = re.compile(rf"\b({'|'.join(map(re.escape, field_names))})\"?:")
        nearby_lines = []
        for number, line in enumerate(self._lines):
            if field.search(line):
                nearby_lines += self._lines[max(number - _LINES_BEFORE, 0) : number + _LINES_AFTER]
        return self._find_references("\n".join(nearby_lines))

    def _find_references(self, text: str) -> _References:
        references = _References({}, {})
        for steps in _list_field_chains(text):
            if "Values" in steps:
                path = tuple(step for step in steps[steps.index("Values") + 1 :] if step != "AsMap")
                if path:
                    references.absolute[path if path[0] == "global" else (*self._scope, *path)] = None
            # Helm's own objects, such as .Release, start with a capital.
            elif steps and not steps[0][0].isupper():
                references.relative[steps] = None
        return references

    def _can_set(self, key: FieldPath) -> bool:
        """Whether nothing but mappings, and list items that exist, lie on the way to the key."""
        for depth, step in enumerate(key):
            parent = value_at(self._values, key[:depth])
            if not isinstance(parent, list if isinstance(step, int) else (dict, type(None))):
                return False
        return True


def _is_named_like(key: FieldPath, field_name: str) -> bool:
    return field_name.lower() in str(key[-1]).lower()


def _list_field_chains(text: str) -> Iterator[tuple[str, ...]]:
    for action in _ACTION.findall(text):
        dig_chains = [(mapping.lstrip("$"), keys) for keys, mapping in _DIG_CALL.findall(action)]
        for dotted, quoted in [*_FIELD_CHAIN.findall(action), *dig_chains]:
            yield (*re.findall(r"\.(\w+)", dotted), *re.findall(r'"(.+?)"', quoted))
