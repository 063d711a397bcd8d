"""Delivers a fix of a known operator's agent: as the values of its Helm release, to its ConfigMaps, or as a policy."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from unpend.agents.agent_types import OperatorAgent
from unpend.agents.operator_fixes import OperatorFix, PolicyFix, SettingsFix, UpgradeFix
from unpend.agents.setting_fields import SettingValues
from unpend.catalog.operators.operator_profiles import OperatorSetting
from unpend.delivery.kubectl.command_lines import build_kubectl_commands, format_kubectl, list_rollout_wait_arguments
from unpend.delivery.kubectl.deliver import deliver_by_kubectl
from unpend.delivery.managers import find_manager
from unpend.fixes.proposal import Proposal
from unpend.model.fixes import Change, Delivery, Reference, reference_to
from unpend.model.meta import ConfigMap
from unpend.model.objects.pods import Pod
from unpend.model.patches import FieldPath, to_json_pointer, value_at
from unpend.sources.config_files import ConfigFiles
from unpend.sources.helm.releases import HelmRelease, find_helm_release
from unpend.sources.helm.values import (
    HelmValues,
    ValuesOverlay,
    diff_values,
    list_null_keys,
    to_dotted_key,
    with_value_at,
)
from unpend.text.notes import Note, NoteKind, to_compact_json
from unpend.view import ClusterView


def deliver_operator_fix(
    fix: OperatorFix, agent: OperatorAgent, view: ClusterView, config_files: ConfigFiles
) -> Proposal:
    """The profile names each setting's Helm value, so no chart has to be rendered."""
    delivery = _OperatorDelivery(agent, view, config_files)
    if isinstance(fix, SettingsFix):
        return delivery.deliver_settings(fix)
    if isinstance(fix, UpgradeFix):
        return delivery.deliver_upgrade(fix)
    return delivery.deliver_policy(fix)


class _OperatorDelivery:
    """How one operator is installed, and so how it can be changed."""

    def __init__(self, agent: OperatorAgent, view: ClusterView, config_files: ConfigFiles) -> None:
        self._agent = agent
        self._view = view
        self._config_files = config_files
        self._release = find_helm_release(view.cluster, agent.owner)
        self._manager = find_manager(view.cluster, agent.owner)

    def deliver_settings(self, fix: SettingsFix) -> Proposal:
        """The fix's own changes stay, since a Job that exists keeps its old spec."""
        agent, release, manager = self._agent, self._release, self._manager
        values = {setting: _with_current_items(agent, setting, value) for setting, value in fix.values.items()}
        recreations = [change for change in fix.proposal.changes if _recreates_job_or_pod(change)]
        other_changes = [change for change in fix.proposal.changes if change not in recreations]
        restarts = _list_restarts(agent, values)
        proposal = (
            fix.proposal.with_changes([*other_changes, *_list_setting_changes(agent, values), *restarts, *recreations])
            .without_side_effects(NoteKind.RECREATION)
            .with_side_effects(*(setting.note for setting in values if setting.note))
            .with_side_effects(*_describe_timing(agent, restarts, recreations))
        )
        overlay = _build_overlay(agent, values)
        commands_before = build_kubectl_commands(other_changes, self._view)
        # The operator makes its next Job from the new settings.
        deletions = [Change("delete", change.object) for change in recreations]
        commands_after = build_kubectl_commands([*restarts, *deletions], self._view)
        if deletions and not restarts and any(setting.flag for setting in values) and not isinstance(agent.owner, Pod):
            # A new flag rolls the operator. Until that is done, its old pod would make the same Job again.
            wait = list_rollout_wait_arguments(reference_to(agent.owner))
            commands_after.insert(0, format_kubectl(self._view, *wait, namespace=agent.owner.namespace))

        if manager and (manager.category == "gitops" or (release and manager.category != "helm")):
            return replace(
                proposal,
                delivery=Delivery("helm", [*commands_before, *commands_after], overlay),
                lead_in=(
                    f"In the Helm values of {manager.title}, which would undo a direct edit. "
                    "Once they are synced, run the rest:"
                ),
                reconciler=manager.title,
            )
        if release is None:
            return self._deliver_without_release(proposal, values, overlay)
        current_values = _read_current_mappings(agent, values)
        deleted_keys = tuple(key for key in list_null_keys(overlay) if value_at(current_values, key) is not None)
        version = self._find_chart_version(release)
        upgrade = self._format_upgrade(release, version, ValuesOverlay(overlay, deleted_keys), current_values)
        proposal = proposal.with_side_effects(*map(_describe_deleted_key, deleted_keys))
        proposal = replace(
            proposal,
            delivery=Delivery("helm", [*commands_before, upgrade, *commands_after], overlay),
            lead_in=f"In the values of {release}:",
            reconciler=str(release),
        )
        if not self._config_files.values:
            return proposal
        from unpend.delivery.helm.values_edit import with_values_edit
        from unpend.sources.helm.user_values import ValuesFiles

        files = ValuesFiles(self._config_files.values)
        return with_values_edit(proposal, files, ValuesOverlay(overlay), lambda _key: False)

    def deliver_upgrade(self, fix: UpgradeFix) -> Proposal:
        """The values are reset, since the new chart may lay them out otherwise. Those that matter are set again."""
        agent, release, manager = self._agent, self._release, self._manager
        overlay = _build_overlay(agent, fix.values)
        # If only the operator's pod was read, its spec has the server's additions too.
        if not isinstance(agent.owner, Pod):
            for field, dotted_key in fix.upgrade.operator_values.items():
                if value := agent.operator.pod_spec.get(field):
                    overlay = with_value_at(overlay, tuple(dotted_key.split(".")), value)
        if release is None or (manager and manager.category != "helm"):
            how = f"through {manager.title}" if manager else "as you installed it"
            lead_in = f"Upgrade it {how}. As Helm values:"
            return replace(fix.proposal, delivery=Delivery("manual", [], overlay), lead_in=lead_in)
        command = self._format_upgrade(release, fix.upgrade.to, ValuesOverlay(overlay), None)
        return replace(
            fix.proposal,
            delivery=Delivery("helm", [command], overlay),
            lead_in=f"With these values for {release}:",
            reconciler=str(release),
        )

    def deliver_policy(self, fix: PolicyFix) -> Proposal:
        from unpend.delivery.operators.policy_fixes import with_admission_policy

        proposal = with_admission_policy(fix.proposal, fix.mutation, self._view).with_side_effects(
            _describe_next_run(str(self._agent.operator)),
            "unpend does not read policies, so it sees the gap as closed only while such a pod exists.",
        )
        return deliver_by_kubectl(proposal, self._view)

    def _deliver_without_release(self, proposal: Proposal, values: SettingValues, overlay: HelmValues) -> Proposal:
        """No release was seen, though there may be one if the operator's Deployment was not read."""
        proposal = deliver_by_kubectl(proposal, self._view)
        manual_changes = [change for change in proposal.changes if change.action == "assume"]
        if manual_changes:
            assignments = (
                f"{key} to {json.dumps(value)} in {change.object}"
                for change in manual_changes
                for key, value in (change.manifest or {}).items()
            )
            opening = f"Set {', and '.join(assignments)}."
        else:
            opening = f"The commands change ConfigMap {next(iter(values)).config_map}."
        product = self._agent.operator.profile.product
        return replace(
            proposal,
            delivery=Delivery("manual" if manual_changes else "kubectl", proposal.delivery.commands, overlay),
            lead_in=f"{opening} If Helm installed {product}, set this in its values instead:",
        )

    def _find_chart_version(self, release: HelmRelease) -> str:
        """Empty if it is not known."""
        if version := self._config_files.version or release.version:
            return version
        return self._agent.operator.version if self._agent.agent_spec.tagged_like_operator else ""

    def _format_upgrade(
        self, release: HelmRelease, version: str, overlay: ValuesOverlay, current_values: HelmValues | None
    ) -> str:
        """Without `current_values`, the release's values are dropped."""
        from unpend.delivery.helm.command_lines import HelmUpgrade, format_upgrade

        upgrade = HelmUpgrade(
            release,
            self._config_files.chart or self._agent.operator.profile.chart,
            version.removeprefix("v"),
            overlay,
            current_values or {},
            keeps_values=current_values is not None,
        )
        return format_upgrade(upgrade, self._view.origin.connection)


def _recreates_job_or_pod(change: Change) -> bool:
    return change.action == "recreate" and change.object.kind in ("Job", "Pod")


def _with_current_items(agent: OperatorAgent, setting: OperatorSetting, value: Any) -> Any:  # noqa: ANN401
    """A list replaces the one that is set, which may be newer than the pod. The order that was simulated stays."""
    current = agent.setting_value(setting)
    if isinstance(value, list) and isinstance(current, list):
        return [*value, *(item for item in current if item not in value)]
    return value


def _build_overlay(agent: OperatorAgent, values: SettingValues) -> HelmValues:
    overlay: HelmValues = {}
    for setting, value in values.items():
        if not setting.value:
            continue
        current = agent.setting_value(setting) if setting in agent.agent_spec.settings else None
        # Helm merges mappings, so a key that must go needs a null.
        is_merged = isinstance(value, dict) and isinstance(current, dict)
        helm_value = diff_values(current or {}, value) if is_merged else value
        overlay = with_value_at(overlay, tuple(setting.value.split(".")), helm_value)
    return overlay


def _read_current_mappings(agent: OperatorAgent, values: SettingValues) -> HelmValues:
    """Of the settings that change, those that are mappings, as the Helm values that they have now."""
    mappings: HelmValues = {}
    for setting in values:
        current = agent.setting_value(setting) if setting in agent.agent_spec.settings else None
        if setting.value and isinstance(current, dict):
            mappings = with_value_at(mappings, tuple(setting.value.split(".")), current)
    return mappings


def _describe_deleted_key(key: FieldPath) -> str:
    """No chart is rendered, so it is not known whose key it is. A null for the user's own would reach the operator."""
    return f"The upgrade deletes {to_dotted_key(key)} from your values. If it is the chart's default, set it to null."


def _list_setting_changes(agent: OperatorAgent, values: SettingValues) -> Iterator[Change]:
    """Only a whole key of a ConfigMap that was read can be patched. The user has to make any other change."""
    for setting, value in values.items():
        target = reference_to(agent.owner)
        if setting.config_map:
            target = Reference("v1", "ConfigMap", agent.namespace, setting.config_map)
        if setting.path or not agent.cluster.get(ConfigMap, setting.config_map, agent.namespace):
            yield Change("assume", target, manifest={setting.path or setting.key or setting.flag: value})
        else:
            text = value if isinstance(value, str) else to_compact_json(value)
            operation = {"op": "add", "path": to_json_pointer(("data", setting.key)), "value": text}
            yield Change("patch", target, [operation])


def _list_restarts(agent: OperatorAgent, values: SettingValues) -> list[Change]:
    if not any(setting.restart for setting in values):
        return []
    return [Change("delete" if isinstance(agent.owner, Pod) else "restart", reference_to(agent.owner))]


def _describe_timing(agent: OperatorAgent, restarts: list[Change], recreations: list[Change]) -> Iterator[Note]:
    product = agent.operator.profile.product
    if restarts:
        text = f"{product} reads this only at its start, and helm upgrade does not roll it, so it needs a restart."
        yield Note(text, kind=NoteKind.OPERATOR_TIMING)
    if recreations:
        kind = recreations[0].object.kind
        yield Note(f"The waiting {kind} keeps its old spec, so it is deleted, and {product} makes a new one.")
    else:
        yield _describe_next_run(product)


def _describe_next_run(operator_name: str) -> Note:
    return Note(f"It takes effect at the next run of {operator_name}.", kind=NoteKind.OPERATOR_TIMING)
