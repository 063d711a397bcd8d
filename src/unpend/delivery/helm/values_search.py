"""Finds the values that make a chart render an object as desired.

The search is greedy. It takes one field that is not yet as desired, tries changes of the values until one comes
closer, keeps that, and goes on to the next field.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from unpend.delivery.editing.yaml_format import to_block_yaml
from unpend.delivery.helm.candidate_keys import CandidateKeys
from unpend.delivery.helm.documents import list_changed_fields, merge_three_way, truncate_to_field
from unpend.delivery.helm.value_markers import ValueUse, find_value_uses
from unpend.model.objects.pods import PREFERRED_AFFINITY_FIELD
from unpend.model.patches import FieldPath, value_at
from unpend.model.quantities import parse_quantity
from unpend.sources.helm.comparison import ObjectDocument, find_differing_paths, flatten_for_comparison
from unpend.sources.helm.manifests import RenderedObjectKey, RenderedObjects
from unpend.sources.helm.program import HelmError
from unpend.sources.helm.renderer import ChartRenderer
from unpend.sources.helm.values import HelmValues, diff_values, walk_nested, with_value_at

MAX_TRIALS_PER_ROUND = 8
# Charts often choose between a required rule and a preferred one by such a word.
_SOFTER_PRESETS = {"hard": "soft", "required": "preferred"}
_THOUSANDTHS_PER_UNIT = {"m": 1, "": 1000, "Mi": 1000 << 20, "Gi": 1000 << 30}


class _Goal(NamedTuple):
    """One object of the chart, and how it should be rendered."""

    key: RenderedObjectKey
    desired: ObjectDocument


class _Trial(NamedTuple):
    """Values that come closer to a goal."""

    values: HelmValues
    other_objects_changed: int
    other_fields_changed: int
    paths_still_missing: int

    @property
    def changes_nothing_else(self) -> bool:
        return not self.other_objects_changed and not self.other_fields_changed

    @property
    def cost(self) -> tuple[int, int, int]:
        return self.other_objects_changed, self.other_fields_changed, self.paths_still_missing


class ValuesSearch:
    """Searches one chart's values. It serves all the fixes of a question, which so share the renderings."""

    def __init__(self, renderer: ChartRenderer) -> None:
        self.renderer = renderer
        self._candidate_keys: dict[RenderedObjectKey, CandidateKeys] = {}

    def find_values(self, desired_objects: RenderedObjects) -> HelmValues | None:
        """Returns an overlay on the user's values, or None if some field is reached by no value."""
        values = self.renderer.computed_values
        for key, desired in desired_objects.items():
            goal = _Goal(key, desired)
            while missing := self._find_missing_paths(values, goal):
                trial = self._find_next_step(values, goal, missing)
                if trial is None:
                    return None
                values = trial.values
        return diff_values(self.renderer.computed_values, values)

    def find_extra_changes(
        self, rendered: ObjectDocument, key: RenderedObjectKey, desired: ObjectDocument
    ) -> set[FieldPath]:
        """The paths that change in an object although that is not desired."""
        baseline = self.renderer.baseline[key]
        paths = (
            find_differing_paths(baseline, rendered)
            - find_differing_paths(baseline, desired)
            - self.renderer.find_random_paths(key)
        )
        # Annotations hold checksums, which follow other changes.
        return {path for path in paths if "annotations" not in path and PREFERRED_AFFINITY_FIELD not in path}

    def _render(self, values: HelmValues) -> RenderedObjects:
        return self.renderer.render(diff_values(self.renderer.computed_values, values))

    def _find_missing_paths(self, values: HelmValues, goal: _Goal) -> set[FieldPath]:
        """Of the desired changes, those that these values do not make."""
        baseline = self.renderer.baseline[goal.key]
        rendered = self._render(values).get(goal.key, {})
        missing = find_differing_paths(baseline, goal.desired) & find_differing_paths(rendered, goal.desired)
        # A chart's own preferred rule will do for the desired one, whatever its weight.
        if any(PREFERRED_AFFINITY_FIELD in path for path in find_differing_paths(baseline, rendered)):
            return {path for path in missing if PREFERRED_AFFINITY_FIELD not in path}
        return missing

    def _find_next_step(self, values: HelmValues, goal: _Goal, missing: set[FieldPath]) -> _Trial | None:
        """The first trial that changes nothing else, or else the best of the first round in which any comes closer."""
        field = truncate_to_field(min(missing, key=str))
        for candidates in self._list_rounds(values, goal, field):
            trials = []
            for candidate in islice(candidates, MAX_TRIALS_PER_ROUND):
                with suppress(HelmError):
                    trial = self._try_values(candidate, goal, missing)
                    if trial and trial.changes_nothing_else:
                        return trial
                    if trial:
                        trials.append(trial)
            if trials:
                return min(trials, key=lambda trial: trial.cost)
        return None

    def _try_values(self, values: HelmValues, goal: _Goal, missing: set[FieldPath]) -> _Trial | None:
        """Returns None unless the values come closer to the goal. Raises HelmError if the chart refuses them."""
        rendering = self._render(values)
        if goal.key not in rendering:
            return None
        still_missing = self._find_missing_paths(values, goal)
        if not still_missing < missing:
            return None
        extra_changes = self.find_extra_changes(rendering[goal.key], goal.key, goal.desired)
        if extra_changes - flatten_for_comparison(rendering[goal.key]).keys():
            # It drops something, as a value that replaces a preset does.
            return None
        other_objects = set(self.renderer.list_changed_objects(rendering)) - {goal.key}
        return _Trial(values, len(other_objects), len(extra_changes), len(still_missing))

    def _list_rounds(self, values: HelmValues, goal: _Goal, field: FieldPath) -> Iterator[Iterator[HelmValues]]:
        """Yields ever wider rounds of values to try. They are lazy, since each costs renderings.

        The markers are the same for every fix of a field, so each set of them is rendered once.
        """
        baseline, name = self.renderer.baseline[goal.key], str(field[-1])
        # `field` names a container by its name, and a path into the document needs its position.
        path = next((path for path in list_changed_fields(baseline, goal.desired) if path[-1] == name), field)
        current, desired = value_at(baseline, path), value_at(goal.desired, path)
        example = desired or current
        field_type = type(example) if isinstance(example, (dict, list)) else str
        keys = self._get_candidate_keys(goal.key)

        likely = keys.list_likely([name], _list_telling_values(current))
        yield self._set_traced_keys(values, goal, name, likely, field_type)
        yield _copy_whole_field(values, keys.list_named_like(name), desired)
        yield self._set_traced_keys(values, goal, name, keys.list_implied([name]), field_type)
        yield _flip_switches(values, keys.list_likely([name, *_list_differing_subfields(current, desired)], []))
        yield self._set_traced_keys(
            values, goal, name, [key for key in keys.list_used() if key not in likely], field_type
        )

    def _get_candidate_keys(self, key: RenderedObjectKey) -> CandidateKeys:
        if key not in self._candidate_keys:
            scope, text = self.renderer.chart.find_template_text(self.renderer.template_paths[key])
            self._candidate_keys[key] = CandidateKeys(self.renderer.computed_values, scope, text)
        return self._candidate_keys[key]

    def _set_traced_keys(
        self, values: HelmValues, goal: _Goal, field_name: str, keys: list[FieldPath], field_type: type
    ) -> Iterator[HelmValues]:
        """Marks the keys to see which reach the field, and yields the values with each of those set to fit."""
        rendered = self._render(values).get(goal.key, {})
        while True:
            uses = find_value_uses(self.renderer, goal.key, keys, field_type)
            uses = [use for use in uses if _can_change_field(use, field_name, rendered, goal.desired)]
            if not uses:
                return
            uses.sort(key=lambda use: (use.other_object_count, field_name not in use.field_path, len(use.field_path)))
            for use in uses:
                choices = _list_choices(
                    value_at(values, use.key),
                    value_at(rendered, use.field_path),
                    value_at(goal.desired, use.field_path),
                    use.pattern,
                )
                yield from (with_value_at(values, use.key, choice) for choice in _drop_repeats(choices))
            # One value can take precedence over another, which shows only without it.
            keys = [key for key in keys if not any(key[: len(use.key)] == use.key for use in uses)]


def _list_telling_values(field_value: object) -> list[object]:
    """The field's value and its parts, other than those that many keys hold by chance."""
    parts = [field_value, *(part for _, part in walk_nested(field_value))]
    return [part for part in parts if part and part is not True]


def _list_differing_subfields(current: object, desired: object) -> set[str]:
    return {str(step) for path in find_differing_paths(current, desired) for step in path[:2] if str(step).isalpha()}


def _can_change_field(use: ValueUse, field_name: str, rendered: ObjectDocument, desired: ObjectDocument) -> bool:
    differing = find_differing_paths(value_at(rendered, use.field_path), value_at(desired, use.field_path))
    return any(field_name in (*use.field_path, *path) for path in differing)


def _list_choices(value: Any, rendered: Any, desired: Any, pattern: str) -> Iterable[object]:  # noqa: ANN401
    """What to set a value to, given what it is, what that renders, and what should be rendered. Smallest first."""
    if desired is None:
        return [type(value)(), None] if isinstance(value, (list, str)) else [None]
    if not isinstance(desired, (dict, list)):
        return _list_scalar_choices(value, desired, pattern)
    if isinstance(value, str):
        return [to_block_yaml(desired) + "\n", desired]
    if isinstance(desired, dict):
        return [merge_three_way(rendered, desired, value), desired]
    return _list_list_choices(
        value if isinstance(value, list) else [], rendered if isinstance(rendered, list) else [], desired
    )


def _list_list_choices(value: list[object], rendered: list[object], desired: list[object]) -> Iterator[object]:
    """The chart may fill in the items that it is given, or add items of its own."""
    if len(value) == len(rendered) == len(desired):
        yield list(map(merge_three_way, rendered, desired, value))
    kept = [item for item in value if item in desired or item not in rendered]
    yield kept + [item for item in desired if item not in rendered]
    yield desired


def _list_scalar_choices(value: object, desired: object, pattern: str) -> Iterator[object]:
    """The value may be a part of the text: an image's tag, or a number to which the template adds the unit."""
    spellings = [str(desired)]
    if pattern != "(.*)":
        with suppress(ValueError):
            amount = parse_quantity(str(desired))
            spellings += [
                f"{amount // size}{unit}" for unit, size in _THOUSANDTHS_PER_UNIT.items() if amount % size == 0
            ]
    is_numeric = isinstance(desired, int) or isinstance(value, (int, float))
    for spelling in spellings:
        if match := re.fullmatch(pattern, spelling):
            if is_numeric and match[1].isdecimal():
                yield int(match[1])
            yield match[1]


def _copy_whole_field(values: HelmValues, keys: list[FieldPath], desired: object) -> Iterator[HelmValues]:
    """Sets each key to the desired field. A helper that passes on only the keys it knows lets no marker through."""
    if not isinstance(desired, dict):
        return
    if "rollingUpdate" in desired:
        # Such a helper may ask for the strategy's type.
        desired = {"type": "RollingUpdate"} | desired
    for key in keys:
        if isinstance(value_at(values, key) or {}, dict):
            yield with_value_at(values, key, desired)


def _flip_switches(values: HelmValues, keys: list[FieldPath]) -> Iterator[HelmValues]:
    """Flips each boolean and softens each preset, which no marker can trace."""
    for key in keys:
        value = value_at(values, key)
        if isinstance(value, bool):
            yield with_value_at(values, key, not value)
        elif isinstance(value, str) and value in _SOFTER_PRESETS:
            yield with_value_at(values, key, _SOFTER_PRESETS[value])
            yield with_value_at(values, key, "")


def _drop_repeats(choices: Iterable[object]) -> list[object]:
    return list({repr(choice): choice for choice in choices}.values())
