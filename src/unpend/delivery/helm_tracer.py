"""Finds the values that make a chart render an object as wanted."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from unpend.delivery.helm_keys import Keys
from unpend.delivery.helm_objects import Document, carried, differing, facts, field_of
from unpend.delivery.helm_probes import Link, links
from unpend.delivery.helm_program import HelmError
from unpend.delivery.helm_renderer import Identity, Renderer
from unpend.delivery.helm_values import Values, overlay_between, walk, with_value
from unpend.delivery.yaml_edit_text import block
from unpend.model import quantities
from unpend.model.patches import Path, difference, steps, value_at

MOST_TRIALS = 8
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_SOFTER = {"hard": "soft", "required": "preferred"}
_UNITS = {"m": 1, "": 1000, "Mi": 1000 << 20, "Gi": 1000 << 30}


class _Trial(NamedTuple):
    # The fewer of each, the better.
    other_objects: int
    other_fields: int
    missing: int
    values: Values


class Tracer:
    def __init__(self, renderer: Renderer) -> None:
        self.renderer = renderer
        self._keys: dict[Identity, Keys] = {}

    def overlay(self, goals: dict[Identity, Document]) -> Values | None:
        """None if some field is reached by no value."""
        values = self.renderer.values
        for target, goal in goals.items():
            while missing := self._missing(values, target, goal):
                if not (trial := self._closer(values, target, goal, missing)):
                    return None
                values = trial.values
        return overlay_between(self.renderer.values, values)

    def _rendered(self, values: Values, target: Identity) -> Document:
        return self.renderer.render(overlay_between(self.renderer.values, values)).get(target, {})

    def _missing(self, values: Values, target: Identity, goal: Document) -> set[Path]:
        """Of the changes that are wanted, those not made yet."""
        wanted = differing(self.renderer.base[target], goal)
        rendered = self._rendered(values, target)
        missing = wanted & differing(rendered, goal)
        # A chart's own soft rule will do for ours, whatever its weight.
        made = differing(self.renderer.base[target], rendered)
        return {path for path in missing if _PREFERRED not in path or not any(_PREFERRED in one for one in made)}

    def _closer(self, values: Values, target: Identity, goal: Document, missing: set[Path]) -> _Trial | None:
        """The first change that comes nearer and touches nothing else, or else the one that touches least."""
        trials: list[_Trial] = []
        for candidates in self._rounds(values, target, goal, field_of(min(missing, key=str))):
            for candidate in islice(candidates, MOST_TRIALS):
                with suppress(HelmError):
                    trials += self._tried(candidate, target, goal, missing)
                if trials and trials[-1][:2] == (0, 0):
                    return trials[-1]
            if trials:
                return min(trials, key=lambda trial: trial[:3])
        return None

    def _tried(self, values: Values, target: Identity, goal: Document, missing: set[Path]) -> list[_Trial]:
        renderer = self.renderer
        rendering = renderer.render(overlay_between(renderer.values, values))
        if target not in rendering or not (still := self._missing(values, target, goal)) < missing:
            return []
        unasked = self.unasked(rendering[target], target, goal)
        if unasked - facts(rendering[target]).keys():
            return []  # it drops something, as a value that replaces a preset does
        return [_Trial(len(set(renderer.changed(rendering)) - {target}), len(unasked), len(still), values)]

    def unasked(self, rendered: Document, target: Identity, goal: Document) -> set[Path]:
        """What changes in the object besides. Annotations hold checksums, which follow other changes."""
        base = self.renderer.base[target]
        paths = differing(base, rendered) - differing(base, goal) - differing(base, self.renderer.again.get(target))
        return {path for path in paths if "annotations" not in path and _PREFERRED not in path}

    def _rounds(self, values: Values, target: Identity, goal: Document, field: Path) -> Iterator[Iterator[Values]]:
        """Ever wider searches. The probes are the same for every fix of a field, so each is rendered once."""
        renderer, base, name = self.renderer, self.renderer.base[target], str(field[-1])
        if target not in self._keys:
            self._keys[target] = Keys(renderer.values, *renderer.chart.text_behind(renderer.sources[target]))
        keys, rendered = self._keys[target], self._rendered(values, target)
        changed = [field_of(steps(operation["path"])) for operation in difference(base, goal)]
        place = next((path for path in changed if path[-1] == name), field)
        now, wanted = value_at(base, place), value_at(goal, place)
        shape = type(wanted or now) if isinstance(wanted or now, (dict, list)) else str
        present = [one for one in (now, *(inner for _, inner in walk(now))) if one and one is not True]
        likely = keys.likely([name], present)

        def through(candidates: list[Path]) -> Iterator[Values]:
            hidden = candidates
            while found := [one for one in links(renderer, target, hidden, shape) if _bears(one, name, rendered, goal)]:
                for link in sorted(found, key=lambda one: (one.shared, name not in one.place, len(one.place))):
                    have, want = value_at(rendered, link.place), value_at(goal, link.place)
                    for value in _distinct(_choices(value_at(values, link.key), have, want, link.pattern)):
                        yield with_value(values, link.key, value)
                # One value can take precedence over another, which shows only without it.
                hidden = [key for key in hidden if not any(key[: len(one.key)] == one.key for one in found)]

        yield through(likely)
        yield _copied(values, keys.named(name), wanted)
        yield through(keys.implied([name]))
        inner = {str(step) for path in differing(now, wanted) for step in path[:2] if str(step).isalpha()}
        yield _switched(values, keys.likely([name, *inner], []))
        yield through([key for key in keys.used() if key not in likely])


def _bears(link: Link, name: str, rendered: Document, goal: Document) -> bool:
    have, want = value_at(rendered, link.place), value_at(goal, link.place)
    return any(name in (*link.place, *path) for path in differing(have, want))


def _choices(present: Any, have: Any, want: Any, pattern: str) -> Iterator[object]:  # noqa: ANN401
    """What to set a value to, given what it is, what that renders, and what should be rendered. Smallest first."""
    if want is None:
        yield from (type(present)(), None) if isinstance(present, (list, str)) else [None]
    elif not isinstance(want, (dict, list)):
        yield from _parts(present, want, pattern)
    elif isinstance(present, str):
        yield from (block(want) + "\n", want)
    elif isinstance(want, dict):
        yield from (carried(have, want, present), want)
    else:
        # The chart may add items of its own, or fill in those that it is given.
        present, have = (one if isinstance(one, list) else [] for one in (present, have))
        if len(present) == len(have) == len(want):
            yield list(map(carried, have, want, present))
        yield [one for one in present if one in want or one not in have] + [one for one in want if one not in have]
        yield want


def _parts(present: object, want: object, pattern: str) -> Iterator[object]:
    """The value may be a part of the text: an image's tag, or a number to which the template adds the unit."""
    spellings = [str(want)]
    if pattern != "(.*)":
        with suppress(ValueError):
            amount = quantities.parse(str(want))
            spellings += [f"{amount // size}{unit}" for unit, size in _UNITS.items() if amount % size == 0]
    for found in filter(None, (re.fullmatch(pattern, spelling) for spelling in spellings)):
        numeric = isinstance(want, int) or isinstance(present, (int, float))
        if numeric and found[1].isdecimal():
            yield int(found[1])
        yield found[1]


def _copied(values: Values, keys: list[Path], wanted: object) -> Iterator[Values]:
    """A helper that passes on only the keys it knows lets no marker through, and may ask for a strategy's type."""
    if isinstance(wanted, dict):
        whole = {"type": "RollingUpdate"} | wanted if "rollingUpdate" in wanted else wanted
        yield from (with_value(values, key, whole) for key in keys if isinstance(value_at(values, key) or {}, dict))


def _switched(values: Values, keys: list[Path]) -> Iterator[Values]:
    for key in keys:
        if isinstance(value := value_at(values, key), bool):
            yield with_value(values, key, not value)
        elif isinstance(value, str) and value in _SOFTER:
            yield from (with_value(values, key, other) for other in (_SOFTER[value], ""))


def _distinct(choices: Iterator[object]) -> list[object]:
    return list({repr(choice): choice for choice in choices}.values())
