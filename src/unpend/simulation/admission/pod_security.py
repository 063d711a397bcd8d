"""Holds a pod template against a level of the Pod Security Standards, by the rules in the catalog."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, Self

from unpend.catalog.admission.plugins import ENFORCE_LABEL
from unpend.catalog.admission.pod_security import (
    ENFORCE_VERSION_LABEL,
    LEVELS,
    RULES,
    WINDOWS,
    PodTrait,
    Rule,
    format_objections,
)
from unpend.model.kube_versions import KubeVersion
from unpend.model.patches import FieldPath, value_at
from unpend.model.templates import (
    list_container_paths,
)
from unpend.text.english import format_list, format_quote

_TRAITS = {trait for rule in RULES for trait in (rule.only_for, rule.waived_for) if trait}
# The path and the content of each.
_Containers = Sequence[tuple[FieldPath, object]]


class Policy(NamedTuple):
    """A level, as one version of the standards defines it."""

    level: str
    # The minor number of the version.
    version: int

    @classmethod
    def parse(cls, level: str, version: str, server: KubeVersion) -> Self:
        """The server takes a level that it does not know for the strictest, and a version for its own."""
        pinned = KubeVersion.parse(version) or server
        return cls(level if level in LEVELS else LEVELS[-1], min(pinned.minor, server.minor))

    @classmethod
    def from_labels(cls, labels: Mapping[str, str], server: KubeVersion) -> Self:
        return cls.parse(labels[ENFORCE_LABEL], labels.get(ENFORCE_VERSION_LABEL, ""), server)


class Violation(NamedTuple):
    """A field of a template that a level does not allow as it is."""

    check: str
    # Empty for a field of the pod, and then `subject` may name a volume, a field or a value.
    container: str
    subject: str = ""
    # Within the template. Empty if only the server's message tells of the violation.
    path: FieldPath = ()
    # The rule whose `demands` would cure it, if written at `path`.
    cure: Rule | None = None
    # Whether the author has left the field out, and not asked for another value.
    is_omission: bool = False


def describe_violations(violations: Sequence[Violation]) -> str:
    """Names every check, since a pod is refused until it meets them all."""
    subjects: dict[str, list[str]] = {}
    for violation in violations:
        subject = f"container {violation.container}" if violation.container else violation.subject
        subjects.setdefault(violation.check, []).append(format_quote(subject))
    return format_objections([(check, format_list(names)) for check, names in subjects.items()])


def find_violations(policy: Policy, template: Mapping[str, Any]) -> list[Violation]:
    """Empty if the level admits the template's pods. A whole pod serves as a template too."""
    containers = _list_containers(template)
    violations = []
    for rule in _select_rules(policy, _list_traits(template)):
        found = [*_find_forbidden_values(rule, template, containers), *_find_omissions(rule, template, containers)]
        if found and _can_meet(rule, template):
            found = [violation._replace(cure=rule) for violation in found]
        violations += found
    return violations


def list_omitted_checks(policy: Policy, template: Mapping[str, Any]) -> set[str]:
    """The checks that fail because a field is left out."""
    containers = _list_containers(template)
    rules = _select_rules(policy, _list_traits(template))
    return {rule.check for rule in rules if any(_find_omissions(rule, template, containers))}


def _list_containers(template: Mapping[str, Any]) -> _Containers:
    containers = ((path, value_at(template, path)) for path in list_container_paths(template))
    return [(path, container) for path, container in containers if container is not None]


def _get_name(container: object) -> str:
    return str(value_at(container, ("name",)))


@cache
def _select_rules(policy: Policy, traits: frozenset[PodTrait]) -> list[Rule]:
    rules = [rule for rule in RULES if _is_in_force(rule, policy, traits)]
    replaced = {rule.replaces for rule in rules}
    return [rule for rule in rules if rule.replaces or rule.check not in replaced]


def _is_in_force(rule: Rule, policy: Policy, traits: frozenset[PodTrait]) -> bool:
    if LEVELS.index(rule.level) > LEVELS.index(policy.level) or not rule.since <= policy.version < rule.until:
        return False
    if rule.waived_for and policy.version >= rule.waived_for.since and rule.waived_for in traits:
        return False
    return not rule.only_for or rule.only_for in traits


def _can_meet(rule: Rule, template: Mapping[str, Any]) -> bool:
    """Whether the rule has a value to write that the server would find valid."""
    # Old versions of the standards demand fields that a Windows pod may not have.
    if not rule.demands or (rule.waived_for is WINDOWS and _has_trait(template, WINDOWS)):
        return False
    return not (rule.demands.only_if and any(_find_forbidden_values(rule.demands.only_if, template, ())))


def _list_traits(template: Mapping[str, Any]) -> frozenset[PodTrait]:
    return frozenset(trait for trait in _TRAITS if _has_trait(template, trait))


def _has_trait(template: Mapping[str, Any], trait: PodTrait) -> bool:
    return bool(value_at(template, ("spec", *trait.field.split())) == trait.value)


def _find_forbidden_values(rule: Rule, template: Mapping[str, Any], containers: _Containers) -> Iterator[Violation]:
    fields: list[tuple[FieldPath, object, str]] = [((), template, rule.pod_field)] if rule.pod_field else []
    if rule.container_field:
        fields += [(start, container, rule.container_field) for start, container in containers]
    for start, content, field in fields:
        for path, value in _find_fields(content, field.split(), start):
            if not re.fullmatch(rule.allowed, value if isinstance(value, str) else json.dumps(value)):
                yield Violation(
                    rule.check, _get_name(content) if start else "", _name_field(template, path, value), path
                )


def _find_omissions(rule: Rule, template: Mapping[str, Any], containers: _Containers) -> Iterator[Violation]:
    """Where the pod's own field can serve all containers, that is the one to set."""
    if not rule.demands:
        return
    pod_path, field = tuple(rule.pod_field.split()), tuple(rule.container_field.split())
    if pod_path and value_at(template, pod_path) is not None:
        return
    for start, container in containers:
        value = value_at(container, field)
        lacks_item = rule.demands.is_list_item and isinstance(value, list) and rule.demands.value not in value
        if value is None or lacks_item:
            yield Violation(rule.check, _get_name(container), path=pod_path or (*start, *field), is_omission=True)


def _find_fields(value: object, steps: Sequence[str], path: FieldPath = ()) -> list[tuple[FieldPath, object]]:
    """Lists each field that is set, and whose path matches the patterns in `steps`."""
    for position, step in enumerate(steps):
        if not isinstance(value, (dict, list)):
            return []
        if not step.isalpha():
            members = value.items() if isinstance(value, dict) else enumerate(value)
            matching = ((key, member) for key, member in members if re.fullmatch(step, str(key)))
            rest = steps[position + 1 :]
            return [found for key, member in matching for found in _find_fields(member, rest, (*path, key))]
        value = value.get(step) if isinstance(value, dict) else None
        path = (*path, step)
    return [] if value is None else [(path, value)]


def _name_field(template: Mapping[str, Any], path: FieldPath, value: object) -> str:
    if path[:2] == ("spec", "volumes"):
        return f"volume {value_at(template, (*path[:3], 'name'))}"
    if path[-1] == "name":
        return str(value)
    return ".".join(map(str, path[2:] or path[1:]))
