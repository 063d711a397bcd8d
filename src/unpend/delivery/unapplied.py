"""Delivers a fix for a workload that has not been applied yet: as a change of the input that `check` was given."""

import json
import shlex
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from unpend.delivery.config_files import ConfigFiles
from unpend.delivery.kubectl import command_lines
from unpend.delivery.kubectl.deliver import deliver_by_kubectl, with_side_effects
from unpend.errors import InputError
from unpend.fixes.proposal import Proposal
from unpend.forecasts.cluster_after import ClusterAfter
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.fixes import Change, Delivery, compute_fix_id, reference_to
from unpend.sources.helm.values import HelmValues, build_set_flags, list_assignments


class UnappliedInput(NamedTuple):
    config_files: ConfigFiles
    release_name: str
    namespace: str
    values: HelmValues

    def deliver_fix(self, proposal: Proposal, world: ClusterAfter, access: ConnectionFlags) -> list[Proposal]:
        view = world.view
        if changes_simulated_pods(proposal, world):
            return []
        proposal = _before_applying(proposal, world)
        own = [one for one in proposal.fix.changes if one.patch and one.object.kind not in ("Node", "Pod")]
        own = own or [one for one in proposal.fix.changes if one.object == reference_to(proposal.subject)]
        others = [one for one in proposal.fix.changes if one not in own]
        if not own:
            return [deliver_by_kubectl(proposal, view, access)]
        if self.config_files.chart and (traced := self._in_values(proposal, world)):
            commands = command_lines.build_kubectl_commands(others, view, access)
            return [replace(traced, fix=replace(traced.fix, delivery=replace(traced.fix.delivery, commands=commands)))]
        files = replace(self.config_files, manifests=tuple(path for path in self.config_files.manifests if path != "-"))
        if files.manifests or files.kustomization:
            from unpend.delivery.manifests import deliver as file_routes

            if (delivered := file_routes.deliver_by_file_edits(proposal, view, files, access)).edits:
                return [delivered]
        extras = [(f"In {one.object}, as a JSON patch:", json.dumps(one.patch)) for one in own]
        delivery = Delivery("manual", command_lines.build_kubectl_commands(others, view, access))
        return [replace(proposal, fix=replace(proposal.fix, delivery=delivery), extra_blocks=extras)]

    def _in_values(self, proposal: Proposal, world: ClusterAfter) -> Proposal | None:
        from unpend.delivery.helm import deliver
        from unpend.delivery.helm.values_files import ValuesFiles

        places = self.config_files
        overlay = deliver.find_values_for_fix(
            proposal, places.chart or "", places.version, self.release_name, self.namespace, self.values, world.view
        )
        if overlay is None:
            return None
        diff = None
        try:
            diff = ValuesFiles.load(places.values).build_edit(overlay, lambda _key: True)[1] if places.values else None
        except InputError as error:
            proposal = with_side_effects(proposal, f"Change the values yourself: {error}.")
        fix = replace(proposal.fix, delivery=Delivery("helm", [], overlay.values, diff or None))
        return _with_flags(replace(proposal, fix=fix), overlay.values)


def to_install_values(proposal: Proposal) -> Proposal:
    """For an operator that is not installed yet there is no release to upgrade, and nothing to restart."""
    delivery = proposal.fix.delivery
    if not delivery.values:
        return proposal
    effects = [one for one in proposal.fix.side_effects if "next run of" not in one and "needs a restart" not in one]
    changes = [one for one in proposal.fix.changes if one.action != "restart"]
    delivery = replace(delivery, kind="helm", commands=[])
    fix = replace(proposal.fix, id=compute_fix_id(changes), changes=changes, side_effects=effects, delivery=delivery)
    return _with_flags(replace(proposal, fix=fix), delivery.values or {})


def _with_flags(proposal: Proposal, values: HelmValues) -> Proposal:
    flags = shlex.join(build_set_flags(list_assignments(values)))
    return replace(proposal, lead_in="In the chart's values:", extra_blocks=[("Or as flags:", flags)])


def changes_simulated_pods(proposal: Proposal, world: ClusterAfter) -> bool:
    touched = (
        one.object
        for one in proposal.fix.changes
        if one.action != "delete" and one.object != reference_to(proposal.subject)
    )
    return any(one.kind == "Pod" and (one.namespace, one.name) in world.simulated_pods for one in touched)


def _before_applying(proposal: Proposal, world: ClusterAfter) -> Proposal:
    """What does not exist yet need not be deleted or recreated."""
    tried = proposal.fix.changes
    moot = [one for one in tried if one.action == "delete" and world.is_new(one.object)]
    anew = {one.object for one in tried if one.action == "recreate" and world.is_new(one.object)}
    changes = [replace(one, action="patch") if one.object in anew else one for one in tried if one not in moot]

    def works(others: Sequence[Change]) -> bool:
        return proposal.passes_simulation(
            [*(replace(one, action="recreate") if one.object in anew else one for one in others), *moot]
        )

    effects = [one for one in proposal.fix.side_effects if not (anew and "created again" in one)]
    return replace(
        proposal,
        fix=replace(proposal.fix, id=compute_fix_id(changes), changes=changes, side_effects=effects),
        passes_simulation=works,
    )


def load_values_with_flags(files: Sequence[str], flags: Sequence[str]) -> HelmValues:
    """As helm merges them. Its syntax for --set is left to helm itself, on a chart that only prints its values."""
    from unpend.sources.formats.content import InputContent, read_input
    from unpend.sources.helm.program import run_helm
    from unpend.sources.helm.renderer import TemporaryChartFolder
    from unpend.sources.helm.values import merge_values, parse_values

    values = merge_values(*(parse_values(read_input(file)) for file in files))
    if not flags:
        return values
    chart = TemporaryChartFolder()
    (chart.path / "templates").mkdir()
    (chart.path / "Chart.yaml").write_text("{apiVersion: v2, name: values, version: 1.0.0}")
    (chart.path / "templates/values.yaml").write_text("{{ toJson .Values }}")
    printed = run_helm(
        "read --set",
        "template",
        "--values=-",
        *flags,
        "--",
        "values",
        str(chart.path),
        stdin=msgspec.json.encode(values),
    )
    return merge_values(values, parse_values(InputContent("the values", printed)))
