"""The settings that hold for one of an operator's agents, and what follows from them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from unpend.agents import setting_fields
from unpend.agents.operators import UNREAD, Operator
from unpend.agents.setting_fields import SettingValues, is_switched_off, is_unset
from unpend.catalog.operators.operator_profiles import AgentSpec, OperatorSetting
from unpend.cluster.node_sets import NodeSet, union
from unpend.errors import InputError
from unpend.model.selectors import parse_selector, requirements_from_labels
from unpend.simulation.controllers.fix_target import RawObject


class Exclusion(NamedTuple):
    """Nodes that an agent leaves out on purpose."""

    nodes: NodeSet
    # Such as "its own selector".
    reason: str


class AgentConfiguration:
    """An agent's settings: those in the cluster or, for a simulated upgrade, those that would be carried over."""

    def __init__(
        self, operator: Operator, agent_spec: AgentSpec, settings_after_upgrade: SettingValues | None = None
    ) -> None:
        self._operator = operator
        self._agent_spec = agent_spec
        self.settings_after_upgrade = settings_after_upgrade

    def read_setting(self, setting: OperatorSetting) -> Any:  # noqa: ANN401
        """None if it is not set, and UNREAD if there is no telling."""
        if self.settings_after_upgrade is None:
            return self._operator.read_setting(setting)
        return self.settings_after_upgrade.get(setting)

    def value_or_default(self, setting: OperatorSetting | None) -> Any:  # noqa: ANN401
        """The default stands in for a value that is not set or was not read. None if there is no such setting."""
        if setting is None:
            return None
        value = self.read_setting(setting)
        return setting.default if value in (None, UNREAD) else value

    @property
    def unread_config_maps(self) -> list[str]:
        """The names of the ConfigMaps that hold settings, and were not read."""
        stored = [setting for setting in self._agent_spec.settings if setting.config_map]
        return sorted({setting.config_map for setting in stored if self.read_setting(setting) is UNREAD})

    @property
    def invalid_setting_locations(self) -> list[str]:
        """Names each key or flag whose value makes no sense."""
        locations = (
            f"{setting.key} in ConfigMap {setting.config_map}" if setting.config_map else setting.flag
            for setting in self._agent_spec.settings
            if not self._is_valid(setting)
        )
        return list(dict.fromkeys(locations))

    def _is_valid(self, setting: OperatorSetting) -> bool:
        if self._operator.is_malformed(setting):
            return False
        value = self.read_setting(setting)
        if value is UNREAD or is_unset(value):
            return True
        if setting.field == "skipLabels":
            return all(pair.count("=") == 1 for pair in str(value).split(","))
        if setting.field == "filterSelectors":
            return isinstance(value, list) and all(self._select_nodes(str(item)) is not None for item in value)
        return not setting.is_pod_field or setting_fields.is_valid_field_value(self._agent_spec.spec, setting, value)

    def apply_to_pod_spec(self, spec: RawObject) -> RawObject:
        """Returns the spec with each field that a setting decides."""
        for setting in self._agent_spec.settings:
            value = self.read_setting(setting)
            if setting.field == "enabled" and setting.container and is_switched_off(value):
                spec = setting_fields.without_container(spec, setting.container)
            elif not setting.is_pod_field or value is UNREAD:
                continue
            elif not is_unset(value):
                spec = setting_fields.with_setting_field(spec, setting, value)
            elif setting.unset_if_absent:
                spec = setting_fields.with_setting_field(spec, setting, None)
        return spec

    def list_exclusions(self) -> Iterator[Exclusion]:
        """Yields the nodes that the settings or the profile leave out."""
        nodes, agent_spec = self._operator.cluster.nodes, self._agent_spec
        skip_setting = agent_spec.find_setting("skipLabels")
        if skip_setting and (skipped := self.value_or_default(skip_setting)):
            pairs = (pair.partition("=") for pair in str(skipped).split(","))
            requirements = requirements_from_labels({key: value for key, _, value in pairs})
            yield Exclusion(nodes.match_requirements(requirements), f"the setting {skip_setting.value}")
        if filter_setting := agent_spec.find_setting("filterSelectors"):
            yield from self._list_filtered_nodes(filter_setting)
        considered = nodes.match_requirements(parse_selector(agent_spec.nodes))
        yield Exclusion(nodes.all & ~considered, f"it is only for nodes with {agent_spec.nodes}")

    def _list_filtered_nodes(self, setting: OperatorSetting) -> Iterator[Exclusion]:
        selectors = list(setting.always)
        value = self.value_or_default(setting)
        if isinstance(value, list):
            selectors += map(str, value)
        nodes_by_selector = {selector: self._select_nodes(selector) or 0 for selector in selectors}
        if self.value_or_default(self._agent_spec.find_setting("filterMode")) == "include":
            yield Exclusion(self._operator.cluster.nodes.all & ~union(nodes_by_selector.values()), "its node filter")
        else:
            for selector, nodes in nodes_by_selector.items():
                yield Exclusion(nodes, f"its node filter {selector}")

    def _select_nodes(self, selector: str) -> NodeSet | None:
        """None if the selector is not valid."""
        try:
            return self._operator.cluster.nodes.match_requirements(parse_selector(selector))
        except InputError:
            return None

    def find_settings_kept_by(self, later: AgentSpec) -> SettingValues:
        """Carries the present values over to the settings of a later version that control the same things."""
        kept: SettingValues = {}
        for new in later.settings:
            for old in self._agent_spec.settings:
                value = self.read_setting(old)
                if (old.field, old.container) == (new.field, new.container) and value not in (None, UNREAD):
                    kept[new] = [*old.always, *value] if isinstance(value, list) else value
            # A flag that switches something on may hold anything, such as an image, so only "off" is carried over.
            if new.field == "enabled" and new in kept and is_switched_off(kept.pop(new)):
                kept[new] = False
        return kept
