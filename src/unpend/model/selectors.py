"""Label selectors and node selectors: their shape, their meaning, and the text that `-l` takes."""

import re
from collections.abc import Mapping

from unpend.errors import InputError
from unpend.model.meta import ApiStruct

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
_KEY = r"[A-Za-z0-9][-A-Za-z0-9_./]*"
_VALUE = r"[-A-Za-z0-9_.]*"
_PRESENCE = re.compile(rf"(!?)\s*({_KEY})")
_COMPARISON = re.compile(rf"({_KEY})\s*(==|=|!=|<|>)\s*({_VALUE})")
_MEMBERSHIP = re.compile(rf"({_KEY})\s+(in|notin)\s*\(([-A-Za-z0-9_.,\s]*)\)")
_CLAUSE = re.compile(r"((?:[^,()]|\([^()]*\))++)(,|\Z)")
_OPERATORS = {"=": "In", "==": "In", "!=": "NotIn", "<": "Lt", ">": "Gt", "in": "In", "notin": "NotIn"}
_SYMBOLS = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}
_MAX_SHOWN_VALUES = 5


def parse_int64(text: str | None) -> int | None:
    """Returns the number, or None if the text is not an integer that fits in 64 bits."""
    if text is None or not _INTEGER.fullmatch(text):
        return None
    number = int(text)
    return number if -(2**63) <= number < 2**63 else None


def compare_integers(value: str | None, operator: str, bound: str) -> bool:
    """Applies the operator `Gt` or `Lt`. Unless both sides are integers, the comparison fails."""
    number, limit = parse_int64(value), parse_int64(bound)
    if number is None or limit is None:
        return False
    return number > limit if operator == "Gt" else number < limit


class Requirement(ApiStruct, frozen=True):
    """One test of a label, as in `matchExpressions`. It prints in the syntax of `kubectl -l`."""

    key: str = ""
    operator: str = "In"
    values: tuple[str, ...] = ()

    def accepts(self, value: str | None) -> bool:
        """Whether a label with this value (None: no such label) meets the requirement."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt" if len(self.values) == 1:
                return compare_integers(value, self.operator, self.values[0])
        return False

    def __str__(self) -> str:
        if self.operator == "Exists":
            return self.key
        if self.operator == "DoesNotExist":
            return f"!{self.key}"
        if self.operator in _SYMBOLS and len(self.values) == 1:
            return f"{self.key}{_SYMBOLS[self.operator]}{self.values[0]}"
        listed = ", ".join(self.values[:_MAX_SHOWN_VALUES])
        if len(self.values) > _MAX_SHOWN_VALUES:
            listed += f" and {len(self.values) - _MAX_SHOWN_VALUES} more"
        return f"{self.key} {self.operator.lower()} ({listed})"


Requirements = tuple[Requirement, ...]


def requirements_from_labels(labels: Mapping[str, str]) -> Requirements:
    return tuple(Requirement(key, "In", (value,)) for key, value in labels.items())


def labels_match(requirements: Requirements, labels: Mapping[str, str]) -> bool:
    return all(requirement.accepts(labels.get(requirement.key)) for requirement in requirements)


class LabelSelector(ApiStruct, frozen=True):
    """Selects the objects that meet all its labels and expressions. An empty one selects everything."""

    match_labels: dict[str, str] = {}
    match_expressions: Requirements = ()

    @property
    def requirements(self) -> Requirements:
        return requirements_from_labels(self.match_labels) + self.match_expressions

    def matches(self, labels: Mapping[str, str]) -> bool:
        return labels_match(self.requirements, labels)


class NodeSelectorTerm(ApiStruct, frozen=True):
    """Requirements that a node must all meet. An empty term matches no node."""

    match_expressions: Requirements = ()
    match_fields: Requirements = ()

    def __str__(self) -> str:
        return " and ".join(map(str, self.match_expressions + self.match_fields)) or "an empty term"


class NodeSelector(ApiStruct, frozen=True):
    """Selects the nodes that match any of its terms."""

    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()

    def __str__(self) -> str:
        return " or ".join(map(str, self.node_selector_terms)) or "no terms"


def parse_selector(text: str) -> Requirements:
    """Reads kubectl's selector syntax: `app=web,tier in (a, b),!legacy`."""
    requirements: list[Requirement] = []
    position = 0
    expects_clause = bool(text.strip())
    while expects_clause:
        clause = _CLAUSE.match(text, position)
        requirement = _parse_requirement(clause[1].strip()) if clause else None
        if clause is None or requirement is None:
            raise InputError(f"{text!r} is not a label selector such as app=web or 'tier in (a,b)'")
        requirements.append(requirement)
        position = clause.end()
        expects_clause = clause[2] == ","
    return tuple(requirements)


def _parse_requirement(clause: str) -> Requirement | None:
    if match := _PRESENCE.fullmatch(clause):
        negation, key = match.groups()
        return Requirement(key, "DoesNotExist" if negation else "Exists")
    if match := _COMPARISON.fullmatch(clause) or _MEMBERSHIP.fullmatch(clause):
        key, operator, values = match.groups()
        return Requirement(key, _OPERATORS[operator], tuple(value.strip() for value in values.split(",")))
    return None
