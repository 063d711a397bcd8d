"""The settings that hold for one of an operator's agents, and what follows from them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from unpend.agents import knobs
from unpend.agents.operators import UNSEEN, Operator
from unpend.errors import InputError
from unpend.fixes.units import Document
from unpend.model import selectors
from unpend.model.agent_profiles import Knob, Role
from unpend.model.node_sets import NodeSet, union


class Configuration:
    def __init__(self, operator: Operator, role: Role, carried: dict[Knob, Any] | None = None) -> None:
        """With `carried`, it is that after an upgrade, which has those settings and no others."""
        self._operator, self._role, self.carried = operator, role, carried

    def found(self, knob: Knob) -> Any:  # noqa: ANN401
        return self._operator.read(knob) if self.carried is None else self.carried.get(knob)

    def value(self, knob: Knob | None) -> Any:  # noqa: ANN401
        """Its default if it is not set, or not seen."""
        value = self.found(knob) if knob else None
        return knob.default if knob and value in (None, UNSEEN) else value

    @property
    def unseen(self) -> list[str]:
        """The ConfigMaps that would have told."""
        return sorted({knob.config_map for knob in self._role.settings if self.found(knob) is UNSEEN} - {""})

    @property
    def garbled(self) -> list[str]:
        """Where settings are held that make no sense."""
        places = (
            f"{knob.key} in ConfigMap {knob.config_map}" if knob.config_map else knob.flag
            for knob in self._role.settings
            if self._operator.is_garbled(knob) or not self._makes_sense(knob, self.found(knob))
        )
        return list(dict.fromkeys(places))

    def _makes_sense(self, knob: Knob, value: object) -> bool:
        if value is UNSEEN or knobs.is_unset(value):
            return True
        if knob.field == "skipLabels":
            return all(pair.count("=") == 1 for pair in str(value).split(","))
        if knob.field == "filterSelectors":
            return isinstance(value, list) and all(self._matching(str(one)) is not None for one in value)
        return not knob.is_pod_field or knobs.can_hold(self._role.spec, knob, value)

    def laid_over(self, spec: Document) -> Document:
        for knob in self._role.settings:
            value = self.found(knob)
            if knob.field == "enabled" and knob.container and knobs.is_off(value):
                spec = knobs.without_container(spec, knob.container)
            elif knob.is_pod_field and value is not UNSEEN and (not knobs.is_unset(value) or knob.unset_if_absent):
                spec = knobs.written(spec, knob, None if knobs.is_unset(value) else value)
        return spec

    def omissions(self) -> Iterator[tuple[NodeSet, str]]:
        nodes, role = self._operator.cluster.nodes, self._role
        if skipped := self.value(knob := role.knob("skipLabels")):
            pairs = dict(pair.partition("=")[::2] for pair in str(skipped).split(","))
            yield nodes.meeting_all(selectors.equalities(pairs)), f"the setting {knob and knob.value}"
        if knob := role.knob("filterSelectors"):
            chosen = self.value(knob)
            written = [*knob.always, *map(str, chosen if isinstance(chosen, list) else ())]
            matches = {text: self._matching(text) or 0 for text in written}
            if self.value(role.knob("filterMode")) == "include":
                yield nodes.all & ~union(matches.values()), "its node filter"
            else:
                yield from ((matching, f"its node filter {text}") for text, matching in matches.items())
        yield nodes.all & ~nodes.meeting_all(selectors.parse(role.nodes)), f"it is only for nodes with {role.nodes}"

    def _matching(self, selector: str) -> NodeSet | None:
        with suppress(InputError):
            return self._operator.cluster.nodes.meeting_all(selectors.parse(selector))
        return None

    def kept_by(self, later: Role) -> dict[Knob, Any]:
        kept = {}
        for knob in later.settings:
            for old in self._role.settings:
                value = self.found(old)
                if (old.field, old.container) == (knob.field, knob.container) and value not in (None, UNSEEN):
                    kept[knob] = [*old.always, *value] if old.always and isinstance(value, list) else value
        # A flag that switches something on may hold anything, such as an image.
        return {
            knob: False if knob.field == "enabled" else value
            for knob, value in kept.items()
            if knob.field != "enabled" or knobs.is_off(value)
        }
