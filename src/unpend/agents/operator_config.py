"""The settings that hold for one of an operator's agents, and what follows from them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from unpend.agents import setting_fields
from unpend.agents.operators import UNREAD, Operator
from unpend.catalog.operator_profiles import AgentSpec, OperatorSetting
from unpend.cluster.node_sets import NodeSet, union
from unpend.errors import InputError
from unpend.model import selectors
from unpend.simulation.fix_target import RawObject


class AgentConfiguration:
    def __init__(self, operator: Operator, role: AgentSpec, carried: dict[OperatorSetting, Any] | None = None) -> None:
        """With `carried`, it is that after an upgrade, which has those settings and no others."""
        self._operator, self._role, self.settings_after_upgrade = operator, role, carried

    def read_setting(self, knob: OperatorSetting) -> Any:  # noqa: ANN401
        return (
            self._operator.read_setting(knob)
            if self.settings_after_upgrade is None
            else self.settings_after_upgrade.get(knob)
        )

    def value_or_default(self, knob: OperatorSetting | None) -> Any:  # noqa: ANN401
        """Its default if it is not set, or not seen."""
        value = self.read_setting(knob) if knob else None
        return knob.default if knob and value in (None, UNREAD) else value

    @property
    def unread_config_maps(self) -> list[str]:
        """The ConfigMaps that would have told."""
        return sorted({knob.config_map for knob in self._role.settings if self.read_setting(knob) is UNREAD} - {""})

    @property
    def invalid_setting_locations(self) -> list[str]:
        """Where settings are held that make no sense."""
        places = (
            f"{knob.key} in ConfigMap {knob.config_map}" if knob.config_map else knob.flag
            for knob in self._role.settings
            if self._operator.is_malformed(knob) or not self._makes_sense(knob, self.read_setting(knob))
        )
        return list(dict.fromkeys(places))

    def _makes_sense(self, knob: OperatorSetting, value: object) -> bool:
        if value is UNREAD or setting_fields.is_unset(value):
            return True
        if knob.field == "skipLabels":
            return all(pair.count("=") == 1 for pair in str(value).split(","))
        if knob.field == "filterSelectors":
            return isinstance(value, list) and all(self._matching(str(one)) is not None for one in value)
        return not knob.is_pod_field or setting_fields.is_valid_field_value(self._role.spec, knob, value)

    def apply_to_pod_spec(self, spec: RawObject) -> RawObject:
        for knob in self._role.settings:
            value = self.read_setting(knob)
            if knob.field == "enabled" and knob.container and setting_fields.is_switched_off(value):
                spec = setting_fields.without_container(spec, knob.container)
            elif (
                knob.is_pod_field
                and value is not UNREAD
                and (not setting_fields.is_unset(value) or knob.unset_if_absent)
            ):
                spec = setting_fields.with_setting_field(spec, knob, None if setting_fields.is_unset(value) else value)
        return spec

    def list_exclusions(self) -> Iterator[tuple[NodeSet, str]]:
        nodes, role = self._operator.cluster.nodes, self._role
        if skipped := self.value_or_default(knob := role.find_setting("skipLabels")):
            pairs = dict(pair.partition("=")[::2] for pair in str(skipped).split(","))
            yield (
                nodes.match_requirements(selectors.requirements_from_labels(pairs)),
                f"the setting {knob and knob.value}",
            )
        if knob := role.find_setting("filterSelectors"):
            chosen = self.value_or_default(knob)
            written = [*knob.always, *map(str, chosen if isinstance(chosen, list) else ())]
            matches = {text: self._matching(text) or 0 for text in written}
            if self.value_or_default(role.find_setting("filterMode")) == "include":
                yield nodes.all & ~union(matches.values()), "its node filter"
            else:
                yield from ((matching, f"its node filter {text}") for text, matching in matches.items())
        yield (
            nodes.all & ~nodes.match_requirements(selectors.parse_selector(role.nodes)),
            f"it is only for nodes with {role.nodes}",
        )

    def _matching(self, selector: str) -> NodeSet | None:
        with suppress(InputError):
            return self._operator.cluster.nodes.match_requirements(selectors.parse_selector(selector))
        return None

    def find_settings_kept_by(self, later: AgentSpec) -> dict[OperatorSetting, Any]:
        kept = {}
        for knob in later.settings:
            for old in self._role.settings:
                value = self.read_setting(old)
                if (old.field, old.container) == (knob.field, knob.container) and value not in (None, UNREAD):
                    kept[knob] = [*old.always, *value] if old.always and isinstance(value, list) else value
        # A flag that switches something on may hold anything, such as an image.
        return {
            knob: False if knob.field == "enabled" else value
            for knob, value in kept.items()
            if knob.field != "enabled" or setting_fields.is_switched_off(value)
        }
