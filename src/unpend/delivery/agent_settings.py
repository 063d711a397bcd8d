"""Delivers a change of an operator's settings: as the values of its Helm release, or else to its ConfigMaps."""

import json
import shlex
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from unpend.agents.agents import Profiled
from unpend.delivery import kubectl
from unpend.delivery.helm_release import HelmRelease, release_of
from unpend.delivery.helm_values import Overlay, Values, overlay_between, set_flags, settings, with_value
from unpend.delivery.managers import manager_of
from unpend.delivery.notes import directly, noted
from unpend.delivery.places import Places
from unpend.diagnosis.setting import Setting
from unpend.errors import InputError
from unpend.fixes.proposals import Proposal
from unpend.model.agent_profiles import Knob
from unpend.model.changes import Change, Delivery, Reference, fix_id, reference
from unpend.model.meta import ConfigMap
from unpend.model.patches import pointer
from unpend.model.pods import Pod
from unpend.sources.kubeconfig import Access


def changed(  # noqa: PLR0913, PLR0917
    proposal: Proposal, agent: Profiled, values: dict[Knob, Any], setting: Setting, places: Places, access: Access
) -> Proposal:
    """The proposal's own changes stay, since a Job that exists keeps its old spec."""
    values = {knob: _with_present_items(agent, knob, value) for knob, value in values.items()}
    own = [one for one in proposal.fix.changes if one.action == "recreate" and one.object.kind in ("Job", "Pod")]
    others = [one for one in proposal.fix.changes if one not in own]
    stored, restart = list(_stored(agent, values)), _restart(agent, values)
    changes = [*others, *stored, *restart, *own]
    effects = [one for one in proposal.fix.side_effects if "created again" not in one]
    proposal = replace(proposal, fix=replace(proposal.fix, id=fix_id(changes), changes=changes, side_effects=effects))
    proposal = noted(proposal, *filter(None, (knob.note for knob in values)), *_timing(agent, restart, own))
    # The operator makes its next Job from the new settings.
    after = kubectl.commands([*restart, *(Change("delete", one.object) for one in own)], setting, access)
    release = release_of(setting, agent.owner)
    manager = manager_of(setting.cluster, agent.owner)
    overlay = _overlay(agent, values)
    if release is None and not (manager and manager.family == "gitops"):
        return _without_helm(directly(proposal, setting, access), agent, values, overlay)
    if release is None or (manager and manager.family != "helm"):
        title = manager.title if manager else ""
        delivery = Delivery("helm", [*kubectl.commands(others, setting, access), *after], overlay)
        where = f"In the Helm values of {title}, which would undo a direct edit. Once they are synced, run the rest:"
        return replace(proposal, fix=replace(proposal.fix, delivery=delivery), where=where, reconciler=title)
    version = places.version or release.version or (agent.operator.version if agent.role.tagged_like_operator else "")
    upgrade = _upgrade(agent, release, version, ["--reuse-values", *set_flags(settings(overlay))], places, access)
    delivery = Delivery("helm", [*kubectl.commands(others, setting, access), upgrade, *after], overlay)
    proposal = replace(proposal, fix=replace(proposal.fix, delivery=delivery), where=f"In the values of {release}:")
    return _with_edit(replace(proposal, reconciler=str(release)), overlay, places)


def upgraded(  # noqa: PLR0913, PLR0917
    proposal: Proposal, agent: Profiled, values: dict[Knob, Any], setting: Setting, places: Places, access: Access
) -> Proposal:
    upgrade, release = agent.role.upgrade, release_of(setting, agent.owner)
    overlay = _overlay(agent, values)
    for field, key in upgrade.operator_values.items() if upgrade and not isinstance(agent.owner, Pod) else ():
        if agent.operator.spec.get(field):
            overlay = with_value(overlay, tuple(key.split(".")), agent.operator.spec[field])
    manager = manager_of(setting.cluster, agent.owner)
    if release is None or upgrade is None or (manager and manager.family != "helm"):
        where = f"Upgrade it {f'through {manager.title}' if manager else 'as you installed it'}. As Helm values:"
        return replace(proposal, fix=replace(proposal.fix, delivery=Delivery("manual", [], overlay)), where=where)
    command = _upgrade(agent, release, upgrade.to, ["--reset-values", *set_flags(settings(overlay))], places, access)
    fix = replace(proposal.fix, delivery=Delivery("helm", [command], overlay))
    return replace(proposal, fix=fix, where=f"With these values for {release}:", reconciler=str(release))


def _with_present_items(agent: Profiled, knob: Knob, value: Any) -> Any:  # noqa: ANN401
    """A list replaces the one that is set, which may be newer than the pod. The order that was tried stays."""
    present = agent.setting(knob)
    both = isinstance(value, list) and isinstance(present, list)
    return [*value, *(one for one in present if one not in value)] if both else value


def _overlay(agent: Profiled, values: dict[Knob, Any]) -> Values:
    overlay: Values = {}
    for knob, value in values.items():
        if not knob.value:
            continue
        present = agent.setting(knob) if knob in agent.role.settings else None
        merges = isinstance(value, dict) and isinstance(present, dict)
        overlay = with_value(
            overlay, tuple(knob.value.split(".")), overlay_between(present or {}, value) if merges else value
        )
    return overlay


def _stored(agent: Profiled, values: dict[Knob, Any]) -> Iterator[Change]:
    for knob, value in values.items():
        target = (
            Reference("v1", "ConfigMap", agent.namespace, knob.config_map)
            if knob.config_map
            else reference(agent.owner)
        )
        if knob.path or not agent.cluster.get(ConfigMap, knob.config_map, agent.namespace):
            yield Change("assume", target, manifest={knob.path or knob.key or knob.flag: value})
        else:
            text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
            yield Change("patch", target, [{"op": "add", "path": pointer(("data", knob.key)), "value": text}])


def _restart(agent: Profiled, values: dict[Knob, Any]) -> list[Change]:
    if not any(knob.restart for knob in values):
        return []
    return [Change("delete" if isinstance(agent.owner, Pod) else "restart", reference(agent.owner))]


def _timing(agent: Profiled, restart: list[Change], own: list[Change]) -> Iterator[str]:
    product = agent.operator.profile.product
    if restart:
        yield f"{product} reads this only at its start, and helm upgrade does not roll it, so it needs a restart."
    if own:
        yield f"The waiting {own[0].object.kind} keeps its old spec, so it is deleted, and {product} makes a new one."
    else:
        yield f"It takes effect at the next run of {product}."


def _upgrade(  # noqa: PLR0913, PLR0917
    agent: Profiled, release: HelmRelease, version: str, flags: list[str], places: Places, access: Access
) -> str:
    from unpend.delivery.helm_program import without_login

    chart = places.chart or agent.operator.profile.chart
    named = shlex.quote(without_login(chart)) if chart else '"${CHART:?set it to the chart}"'
    pinned = shlex.quote(version.removeprefix("v")) if version else '"${VERSION:?set it to the installed version}"'
    rest = shlex.join([*release.flags(access), *flags])
    return f"helm upgrade {shlex.quote(release.name)} {named} --version {pinned} {rest}"


def _without_helm(proposal: Proposal, agent: Profiled, values: dict[Knob, Any], overlay: Values) -> Proposal:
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
    return replace(proposal, fix=replace(proposal.fix, delivery=delivery), where=where)


def _with_edit(proposal: Proposal, overlay: Values, places: Places) -> Proposal:
    if not places.values:
        return proposal
    from unpend.delivery.values_files import ValuesFiles

    try:
        edit, diff = ValuesFiles.load(places.values).edit(Overlay(overlay), lambda _key: False)
    except InputError as error:
        return noted(proposal, f"Change the values yourself: {error}.")
    fix = replace(proposal.fix, delivery=replace(proposal.fix.delivery, diff=diff or None))
    return replace(proposal, fix=fix, edits=[edit] if diff else [])
