"""Delivers a change of an operator's settings: as the values of its Helm release, or else to its ConfigMaps."""

import json
import shlex
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from unpend.agents.agent_types import OperatorAgent
from unpend.catalog.operator_profiles import OperatorSetting
from unpend.delivery.config_files import ConfigFiles
from unpend.delivery.kubectl import command_lines
from unpend.delivery.kubectl.deliver import deliver_by_kubectl, with_side_effects
from unpend.delivery.managers import find_manager
from unpend.errors import InputError
from unpend.fixes.proposal import Proposal
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.fixes import Change, Delivery, Reference, compute_fix_id, reference_to
from unpend.model.meta import ConfigMap
from unpend.model.objects.pods import Pod
from unpend.model.patches import to_json_pointer
from unpend.sources.helm.releases import HelmRelease, find_helm_release
from unpend.sources.helm.values import (
    HelmValues,
    ValuesOverlay,
    build_set_flags,
    diff_values,
    list_assignments,
    with_value_at,
)
from unpend.view import ClusterView


def deliver_settings_change(  # noqa: PLR0913, PLR0917
    proposal: Proposal,
    agent: OperatorAgent,
    values: dict[OperatorSetting, Any],
    view: ClusterView,
    places: ConfigFiles,
    access: ConnectionFlags,
) -> Proposal:
    """The proposal's own changes stay, since a Job that exists keeps its old spec."""
    values = {knob: _with_present_items(agent, knob, value) for knob, value in values.items()}
    own = [one for one in proposal.fix.changes if one.action == "recreate" and one.object.kind in ("Job", "Pod")]
    others = [one for one in proposal.fix.changes if one not in own]
    stored, restart = list(_stored(agent, values)), _restart(agent, values)
    changes = [*others, *stored, *restart, *own]
    effects = [one for one in proposal.fix.side_effects if "created again" not in one]
    proposal = replace(
        proposal, fix=replace(proposal.fix, id=compute_fix_id(changes), changes=changes, side_effects=effects)
    )
    proposal = with_side_effects(proposal, *filter(None, (knob.note for knob in values)), *_timing(agent, restart, own))
    # The operator makes its next Job from the new settings.
    after = command_lines.build_kubectl_commands(
        [*restart, *(Change("delete", one.object) for one in own)], view, access
    )
    release = find_helm_release(view.cluster, agent.owner)
    manager = find_manager(view.cluster, agent.owner)
    overlay = _overlay(agent, values)
    if release is None and not (manager and manager.category == "gitops"):
        return _without_helm(deliver_by_kubectl(proposal, view, access), agent, values, overlay)
    if release is None or (manager and manager.category != "helm"):
        title = manager.title if manager else ""
        delivery = Delivery("helm", [*command_lines.build_kubectl_commands(others, view, access), *after], overlay)
        where = f"In the Helm values of {title}, which would undo a direct edit. Once they are synced, run the rest:"
        return replace(proposal, fix=replace(proposal.fix, delivery=delivery), lead_in=where, reconciler=title)
    version = (
        places.version or release.version or (agent.operator.version if agent.agent_spec.tagged_like_operator else "")
    )
    upgrade = _upgrade(
        agent, release, version, ["--reuse-values", *build_set_flags(list_assignments(overlay))], places, access
    )
    delivery = Delivery("helm", [*command_lines.build_kubectl_commands(others, view, access), upgrade, *after], overlay)
    proposal = replace(proposal, fix=replace(proposal.fix, delivery=delivery), lead_in=f"In the values of {release}:")
    return _with_edit(replace(proposal, reconciler=str(release)), overlay, places)


def deliver_operator_upgrade(  # noqa: PLR0913, PLR0917
    proposal: Proposal,
    agent: OperatorAgent,
    values: dict[OperatorSetting, Any],
    view: ClusterView,
    places: ConfigFiles,
    access: ConnectionFlags,
) -> Proposal:
    upgrade, release = agent.agent_spec.upgrade, find_helm_release(view.cluster, agent.owner)
    overlay = _overlay(agent, values)
    for field, key in upgrade.operator_values.items() if upgrade and not isinstance(agent.owner, Pod) else ():
        if agent.operator.pod_spec.get(field):
            overlay = with_value_at(overlay, tuple(key.split(".")), agent.operator.pod_spec[field])
    manager = find_manager(view.cluster, agent.owner)
    if release is None or upgrade is None or (manager and manager.category != "helm"):
        where = f"Upgrade it {f'through {manager.title}' if manager else 'as you installed it'}. As Helm values:"
        return replace(proposal, fix=replace(proposal.fix, delivery=Delivery("manual", [], overlay)), lead_in=where)
    command = _upgrade(
        agent, release, upgrade.to, ["--reset-values", *build_set_flags(list_assignments(overlay))], places, access
    )
    fix = replace(proposal.fix, delivery=Delivery("helm", [command], overlay))
    return replace(proposal, fix=fix, lead_in=f"With these values for {release}:", reconciler=str(release))


def _with_present_items(agent: OperatorAgent, knob: OperatorSetting, value: Any) -> Any:  # noqa: ANN401
    """A list replaces the one that is set, which may be newer than the pod. The order that was tried stays."""
    present = agent.setting_value(knob)
    both = isinstance(value, list) and isinstance(present, list)
    return [*value, *(one for one in present if one not in value)] if both else value


def _overlay(agent: OperatorAgent, values: dict[OperatorSetting, Any]) -> HelmValues:
    overlay: HelmValues = {}
    for knob, value in values.items():
        if not knob.value:
            continue
        present = agent.setting_value(knob) if knob in agent.agent_spec.settings else None
        merges = isinstance(value, dict) and isinstance(present, dict)
        overlay = with_value_at(
            overlay, tuple(knob.value.split(".")), diff_values(present or {}, value) if merges else value
        )
    return overlay


def _stored(agent: OperatorAgent, values: dict[OperatorSetting, Any]) -> Iterator[Change]:
    for knob, value in values.items():
        target = (
            Reference("v1", "ConfigMap", agent.namespace, knob.config_map)
            if knob.config_map
            else reference_to(agent.owner)
        )
        if knob.path or not agent.cluster.get(ConfigMap, knob.config_map, agent.namespace):
            yield Change("assume", target, manifest={knob.path or knob.key or knob.flag: value})
        else:
            text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
            yield Change("patch", target, [{"op": "add", "path": to_json_pointer(("data", knob.key)), "value": text}])


def _restart(agent: OperatorAgent, values: dict[OperatorSetting, Any]) -> list[Change]:
    if not any(knob.restart for knob in values):
        return []
    return [Change("delete" if isinstance(agent.owner, Pod) else "restart", reference_to(agent.owner))]


def _timing(agent: OperatorAgent, restart: list[Change], own: list[Change]) -> Iterator[str]:
    product = agent.operator.profile.product
    if restart:
        yield f"{product} reads this only at its start, and helm upgrade does not roll it, so it needs a restart."
    if own:
        yield f"The waiting {own[0].object.kind} keeps its old spec, so it is deleted, and {product} makes a new one."
    else:
        yield f"It takes effect at the next run of {product}."


def _upgrade(  # noqa: PLR0913, PLR0917
    agent: OperatorAgent,
    release: HelmRelease,
    version: str,
    flags: list[str],
    places: ConfigFiles,
    access: ConnectionFlags,
) -> str:
    from unpend.sources.helm.program import strip_url_credentials

    chart = places.chart or agent.operator.profile.chart
    named = shlex.quote(strip_url_credentials(chart)) if chart else '"${CHART:?set it to the chart}"'
    pinned = shlex.quote(version.removeprefix("v")) if version else '"${VERSION:?set it to the installed version}"'
    rest = shlex.join([*release.build_connection_flags(access), *flags])
    return f"helm upgrade {shlex.quote(release.name)} {named} --version {pinned} {rest}"


def _without_helm(
    proposal: Proposal, agent: OperatorAgent, values: dict[OperatorSetting, Any], overlay: HelmValues
) -> Proposal:
    """No release was seen, though there may be one if the operator's Deployment was not read."""
    by_hand = [one for one in proposal.fix.changes if one.action == "assume"]
    told = (
        f"{key} to {json.dumps(value)} in {one.object}"
        for one in by_hand
        for key, value in (one.manifest or {}).items()
    )
    delivery = replace(proposal.fix.delivery, kind="manual" if by_hand else "kubectl", values=overlay)
    where = (
        f"Set {', and '.join(told)}." if by_hand else f"The commands change ConfigMap {next(iter(values)).config_map}."
    )
    where += f" If Helm installed {agent.operator.profile.product}, set this in its values instead:"
    return replace(proposal, fix=replace(proposal.fix, delivery=delivery), lead_in=where)


def _with_edit(proposal: Proposal, overlay: HelmValues, places: ConfigFiles) -> Proposal:
    if not places.values:
        return proposal
    from unpend.delivery.helm.values_files import ValuesFiles

    try:
        edit, diff = ValuesFiles.load(places.values).build_edit(ValuesOverlay(overlay), lambda _key: False)
    except InputError as error:
        return with_side_effects(proposal, f"Change the values yourself: {error}.")
    fix = replace(proposal.fix, delivery=replace(proposal.fix.delivery, diff=diff or None))
    return replace(proposal, fix=fix, edits=[edit] if diff else [])
