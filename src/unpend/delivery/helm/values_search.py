"""Finds the values that make a chart render an object as wanted."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from unpend.delivery.editing.yaml_format import to_block_yaml
from unpend.delivery.helm.candidate_keys import CandidateKeys
from unpend.delivery.helm.value_markers import ValueUse, find_value_uses
from unpend.model import quantities
from unpend.model.patches import FieldPath, compute_patch, parse_json_pointer, value_at
from unpend.sources.helm.comparison import (
    ObjectDocument,
    find_differing_paths,
    flatten_for_comparison,
    merge_three_way,
    truncate_to_field,
)
from unpend.sources.helm.program import HelmError
from unpend.sources.helm.renderer import ChartRenderer, RenderedObjectKey
from unpend.sources.helm.values import HelmValues, diff_values, walk_nested, with_value_at

MAX_TRIALS_PER_ROUND = 8
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_SOFTER = {"hard": "soft", "required": "preferred"}
_UNITS = {"m": 1, "": 1000, "Mi": 1000 << 20, "Gi": 1000 << 30}


class _Trial(NamedTuple):
    # The fewer of each, the better.
    other_objects: int
    other_fields: int
    missing: int
    values: HelmValues


class ValuesSearch:
    def __init__(self, renderer: ChartRenderer) -> None:
        self.renderer = renderer
        self._keys: dict[RenderedObjectKey, CandidateKeys] = {}

    def find_values(self, goals: dict[RenderedObjectKey, ObjectDocument]) -> HelmValues | None:
        """None if some field is reached by no value."""
        values = self.renderer.computed_values
        for target, goal in goals.items():
            while missing := self._missing(values, target, goal):
                if not (trial := self._closer(values, target, goal, missing)):
                    return None
                values = trial.values
        return diff_values(self.renderer.computed_values, values)

    def _rendered(self, values: HelmValues, target: RenderedObjectKey) -> ObjectDocument:
        return self.renderer.render(diff_values(self.renderer.computed_values, values)).get(target, {})

    def _missing(self, values: HelmValues, target: RenderedObjectKey, goal: ObjectDocument) -> set[FieldPath]:
        """Of the changes that are wanted, those not made yet."""
        wanted = find_differing_paths(self.renderer.baseline[target], goal)
        rendered = self._rendered(values, target)
        missing = wanted & find_differing_paths(rendered, goal)
        # A chart's own soft rule will do for ours, whatever its weight.
        made = find_differing_paths(self.renderer.baseline[target], rendered)
        return {path for path in missing if _PREFERRED not in path or not any(_PREFERRED in one for one in made)}

    def _closer(
        self, values: HelmValues, target: RenderedObjectKey, goal: ObjectDocument, missing: set[FieldPath]
    ) -> _Trial | None:
        """The first change that comes nearer and touches nothing else, or else the one that touches least."""
        trials: list[_Trial] = []
        for candidates in self._rounds(values, target, goal, truncate_to_field(min(missing, key=str))):
            for candidate in islice(candidates, MAX_TRIALS_PER_ROUND):
                with suppress(HelmError):
                    trials += self._tried(candidate, target, goal, missing)
                if trials and trials[-1][:2] == (0, 0):
                    return trials[-1]
            if trials:
                return min(trials, key=lambda trial: trial[:3])
        return None

    def _tried(
        self, values: HelmValues, target: RenderedObjectKey, goal: ObjectDocument, missing: set[FieldPath]
    ) -> list[_Trial]:
        renderer = self.renderer
        rendering = renderer.render(diff_values(renderer.computed_values, values))
        if target not in rendering or not (still := self._missing(values, target, goal)) < missing:
            return []
        unasked = self.find_extra_changes(rendering[target], target, goal)
        if unasked - flatten_for_comparison(rendering[target]).keys():
            return []  # it drops something, as a value that replaces a preset does
        return [_Trial(len(set(renderer.list_changed_objects(rendering)) - {target}), len(unasked), len(still), values)]

    def find_extra_changes(
        self, rendered: ObjectDocument, target: RenderedObjectKey, goal: ObjectDocument
    ) -> set[FieldPath]:
        """What changes in the object besides. Annotations hold checksums, which follow other changes."""
        base = self.renderer.baseline[target]
        paths = (
            find_differing_paths(base, rendered)
            - find_differing_paths(base, goal)
            - find_differing_paths(base, self.renderer.second_baseline.get(target))
        )
        return {path for path in paths if "annotations" not in path and _PREFERRED not in path}

    def _rounds(
        self, values: HelmValues, target: RenderedObjectKey, goal: ObjectDocument, field: FieldPath
    ) -> Iterator[Iterator[HelmValues]]:
        """Ever wider searches. The probes are the same for every fix of a field, so each is rendered once."""
        renderer, base, name = self.renderer, self.renderer.baseline[target], str(field[-1])
        if target not in self._keys:
            self._keys[target] = CandidateKeys(
                renderer.computed_values, *renderer.chart.find_template_text(renderer.template_paths[target])
            )
        keys, rendered = self._keys[target], self._rendered(values, target)
        changed = [truncate_to_field(parse_json_pointer(operation["path"])) for operation in compute_patch(base, goal)]
        place = next((path for path in changed if path[-1] == name), field)
        now, wanted = value_at(base, place), value_at(goal, place)
        shape = type(wanted or now) if isinstance(wanted or now, (dict, list)) else str
        present = [one for one in (now, *(inner for _, inner in walk_nested(now))) if one and one is not True]
        likely = keys.list_likely([name], present)

        def through(candidates: list[FieldPath]) -> Iterator[HelmValues]:
            hidden = candidates
            while found := [
                one for one in find_value_uses(renderer, target, hidden, shape) if _bears(one, name, rendered, goal)
            ]:
                for link in sorted(
                    found, key=lambda one: (one.other_object_count, name not in one.field_path, len(one.field_path))
                ):
                    have, want = value_at(rendered, link.field_path), value_at(goal, link.field_path)
                    for value in _distinct(_choices(value_at(values, link.key), have, want, link.pattern)):
                        yield with_value_at(values, link.key, value)
                # One value can take precedence over another, which shows only without it.
                hidden = [key for key in hidden if not any(key[: len(one.key)] == one.key for one in found)]

        yield through(likely)
        yield _copied(values, keys.list_named_like(name), wanted)
        yield through(keys.list_implied([name]))
        inner = {str(step) for path in find_differing_paths(now, wanted) for step in path[:2] if str(step).isalpha()}
        yield _switched(values, keys.list_likely([name, *inner], []))
        yield through([key for key in keys.list_used() if key not in likely])


def _bears(link: ValueUse, name: str, rendered: ObjectDocument, goal: ObjectDocument) -> bool:
    have, want = value_at(rendered, link.field_path), value_at(goal, link.field_path)
    return any(name in (*link.field_path, *path) for path in find_differing_paths(have, want))


def _choices(present: Any, have: Any, want: Any, pattern: str) -> Iterator[object]:  # noqa: ANN401
    """What to set a value to, given what it is, what that renders, and what should be rendered. Smallest first."""
    if want is None:
        yield from (type(present)(), None) if isinstance(present, (list, str)) else [None]
    elif not isinstance(want, (dict, list)):
        yield from _parts(present, want, pattern)
    elif isinstance(present, str):
        yield from (to_block_yaml(want) + "\n", want)
    elif isinstance(want, dict):
        yield from (merge_three_way(have, want, present), want)
    else:
        # The chart may add items of its own, or fill in those that it is given.
        present, have = (one if isinstance(one, list) else [] for one in (present, have))
        if len(present) == len(have) == len(want):
            yield list(map(merge_three_way, have, want, present))
        yield [one for one in present if one in want or one not in have] + [one for one in want if one not in have]
        yield want


def _parts(present: object, want: object, pattern: str) -> Iterator[object]:
    """The value may be a part of the text: an image's tag, or a number to which the template adds the unit."""
    spellings = [str(want)]
    if pattern != "(.*)":
        with suppress(ValueError):
            amount = quantities.parse_quantity(str(want))
            spellings += [f"{amount // size}{unit}" for unit, size in _UNITS.items() if amount % size == 0]
    for found in filter(None, (re.fullmatch(pattern, spelling) for spelling in spellings)):
        numeric = isinstance(want, int) or isinstance(present, (int, float))
        if numeric and found[1].isdecimal():
            yield int(found[1])
        yield found[1]


def _copied(values: HelmValues, keys: list[FieldPath], wanted: object) -> Iterator[HelmValues]:
    """A helper that passes on only the keys it knows lets no marker through, and may ask for a strategy's type."""
    if isinstance(wanted, dict):
        whole = {"type": "RollingUpdate"} | wanted if "rollingUpdate" in wanted else wanted
        yield from (with_value_at(values, key, whole) for key in keys if isinstance(value_at(values, key) or {}, dict))


def _switched(values: HelmValues, keys: list[FieldPath]) -> Iterator[HelmValues]:
    for key in keys:
        if isinstance(value := value_at(values, key), bool):
            yield with_value_at(values, key, not value)
        elif isinstance(value, str) and value in _SOFTER:
            yield from (with_value_at(values, key, other) for other in (_SOFTER[value], ""))


def _distinct(choices: Iterator[object]) -> list[object]:
    return list({repr(choice): choice for choice in choices}.values())
