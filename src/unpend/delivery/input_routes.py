"""Delivers a fix for a workload that has not been applied yet: as a change of the input that `check` was given."""

import json
import shlex
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from unpend.delivery import kubectl
from unpend.delivery.helm_values import Values, set_flags, settings
from unpend.delivery.notes import directly, noted
from unpend.delivery.places import Places
from unpend.errors import InputError
from unpend.fixes.proposals import Proposal
from unpend.forecasts.aftermath import Aftermath
from unpend.model.changes import Change, Delivery, fix_id, reference
from unpend.sources.kubeconfig import Access


class Route(NamedTuple):
    places: Places
    release: str
    namespace: str
    values: Values

    def deliver(self, proposal: Proposal, world: Aftermath, access: Access) -> list[Proposal]:
        setting = world.setting
        if moves_imagined_pods(proposal, world):
            return []
        proposal = _before_applying(proposal, world)
        own = [one for one in proposal.fix.changes if one.patch and one.object.kind not in ("Node", "Pod")]
        own = own or [one for one in proposal.fix.changes if one.object == reference(proposal.subject)]
        others = [one for one in proposal.fix.changes if one not in own]
        if not own:
            return [directly(proposal, setting, access)]
        if self.places.chart and (traced := self._in_values(proposal, world)):
            commands = kubectl.commands(others, setting, access)
            return [replace(traced, fix=replace(traced.fix, delivery=replace(traced.fix.delivery, commands=commands)))]
        files = replace(self.places, manifests=tuple(path for path in self.places.manifests if path != "-"))
        if files.manifests or files.kustomization:
            from unpend.delivery import file_routes

            if (delivered := file_routes.deliver(proposal, setting, files, access)).edits:
                return [delivered]
        extras = [(f"In {one.object}, as a JSON patch:", json.dumps(one.patch)) for one in own]
        delivery = Delivery("manual", kubectl.commands(others, setting, access))
        return [replace(proposal, fix=replace(proposal.fix, delivery=delivery), extras=extras)]

    def _in_values(self, proposal: Proposal, world: Aftermath) -> Proposal | None:
        from unpend.delivery import helm
        from unpend.delivery.values_files import ValuesFiles

        places = self.places
        overlay = helm.trace(
            proposal, places.chart or "", places.version, self.release, self.namespace, self.values, world.setting
        )
        if overlay is None:
            return None
        diff = None
        try:
            diff = ValuesFiles.load(places.values).edit(overlay, lambda _key: True)[1] if places.values else None
        except InputError as error:
            proposal = noted(proposal, f"Change the values yourself: {error}.")
        fix = replace(proposal.fix, delivery=Delivery("helm", [], overlay.values, diff or None))
        return _with_flags(replace(proposal, fix=fix), overlay.values)


def as_first_settings(proposal: Proposal) -> Proposal:
    """For an operator that is not installed yet there is no release to upgrade, and nothing to restart."""
    delivery = proposal.fix.delivery
    if not delivery.values:
        return proposal
    effects = [one for one in proposal.fix.side_effects if "next run of" not in one and "needs a restart" not in one]
    changes = [one for one in proposal.fix.changes if one.action != "restart"]
    delivery = replace(delivery, kind="helm", commands=[])
    fix = replace(proposal.fix, id=fix_id(changes), changes=changes, side_effects=effects, delivery=delivery)
    return _with_flags(replace(proposal, fix=fix), delivery.values or {})


def _with_flags(proposal: Proposal, values: Values) -> Proposal:
    flags = shlex.join(set_flags(settings(values)))
    return replace(proposal, where="In the chart's values:", extras=[("Or as flags:", flags)])


def moves_imagined_pods(proposal: Proposal, world: Aftermath) -> bool:
    touched = (
        one.object
        for one in proposal.fix.changes
        if one.action != "delete" and one.object != reference(proposal.subject)
    )
    return any(one.kind == "Pod" and (one.namespace, one.name) in world.imagined for one in touched)


def _before_applying(proposal: Proposal, world: Aftermath) -> Proposal:
    """What does not exist yet need not be deleted or recreated."""
    tried = proposal.fix.changes
    moot = [one for one in tried if one.action == "delete" and world.is_new(one.object)]
    anew = {one.object for one in tried if one.action == "recreate" and world.is_new(one.object)}
    changes = [replace(one, action="patch") if one.object in anew else one for one in tried if one not in moot]

    def works(others: Sequence[Change]) -> bool:
        return proposal.works(
            [*(replace(one, action="recreate") if one.object in anew else one for one in others), *moot]
        )

    effects = [one for one in proposal.fix.side_effects if not (anew and "created again" in one)]
    return replace(
        proposal, fix=replace(proposal.fix, id=fix_id(changes), changes=changes, side_effects=effects), works=works
    )


def merged_values(files: Sequence[str], flags: Sequence[str]) -> Values:
    """As helm merges them. Its syntax for --set is left to helm itself, on a chart that only prints its values."""
    from unpend.delivery.helm_program import helm
    from unpend.delivery.helm_renderer import Scratch
    from unpend.delivery.helm_values import merged, parsed
    from unpend.sources.content import Content, load

    values = merged(*(parsed(load(file)) for file in files))
    if not flags:
        return values
    chart = Scratch()
    (chart.path / "templates").mkdir()
    (chart.path / "Chart.yaml").write_text("{apiVersion: v2, name: values, version: 1.0.0}")
    (chart.path / "templates/values.yaml").write_text("{{ toJson .Values }}")
    printed = helm(
        "read --set",
        "template",
        "--values=-",
        *flags,
        "--",
        "values",
        str(chart.path),
        stdin=msgspec.json.encode(values),
    )
    return merged(values, parsed(Content("the values", printed)))
