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


def parse_int64(text: str | None) -> int | None:
    """The text as an int64, or None."""
    if text is None or not _INTEGER.fullmatch(text):
        return None
    return int(text) if -(2**63) <= int(text) < 2**63 else None


class Requirement(ApiStruct, frozen=True):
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
                number, bound = parse_int64(value), parse_int64(self.values[0])
                if number is not None and bound is not None:
                    return number > bound if self.operator == "Gt" else number < bound
        return False

    def __str__(self) -> str:
        listed = ", ".join(self.values[:5]) + (f" and {len(self.values) - 5} more" if len(self.values) > 5 else "")
        match self.operator:
            case "Exists":
                return self.key
            case "DoesNotExist":
                return f"!{self.key}"
            case "In" | "NotIn" | "Gt" | "Lt" if len(self.values) == 1:
                return self.key + {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}[self.operator] + listed
        return f"{self.key} {self.operator.lower()} ({listed})"


Requirements = tuple[Requirement, ...]


def requirements_from_labels(labels: Mapping[str, str]) -> Requirements:
    return tuple(Requirement(key, "In", (value,)) for key, value in labels.items())


def labels_match(requirements: Requirements, labels: Mapping[str, str]) -> bool:
    return all(requirement.accepts(labels.get(requirement.key)) for requirement in requirements)


class LabelSelector(ApiStruct, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: Requirements = ()

    @property
    def requirements(self) -> Requirements:
        return requirements_from_labels(self.match_labels) + self.match_expressions

    def matches(self, labels: Mapping[str, str]) -> bool:
        return labels_match(self.requirements, labels)


class NodeSelectorTerm(ApiStruct, frozen=True):
    match_expressions: Requirements = ()
    match_fields: Requirements = ()

    def __str__(self) -> str:
        return " and ".join(map(str, self.match_expressions + self.match_fields)) or "an empty term"


class NodeSelector(ApiStruct, frozen=True):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()

    def __str__(self) -> str:
        return " or ".join(map(str, self.node_selector_terms)) or "no terms"


def parse_selector(text: str) -> Requirements:
    """Reads kubectl's selector syntax: `app=web,tier in (a, b),!legacy`."""
    requirements: list[Requirement] = []
    position, more = 0, bool(text.strip())
    while more:
        clause = _CLAUSE.match(text, position)
        requirement = _requirement(clause[1].strip()) if clause else None
        if clause is None or requirement is None:
            raise InputError(f"{text!r} is not a label selector such as app=web or 'tier in (a,b)'")
        requirements.append(requirement)
        position, more = clause.end(), bool(clause[2])
    return tuple(requirements)


def _requirement(clause: str) -> Requirement | None:
    if found := _PRESENCE.fullmatch(clause):
        return Requirement(found[2], "DoesNotExist" if found[1] else "Exists")
    if found := _COMPARISON.fullmatch(clause) or _MEMBERSHIP.fullmatch(clause):
        return Requirement(found[1], _OPERATORS[found[2]], tuple(value.strip() for value in found[3].split(",")))
    return None
