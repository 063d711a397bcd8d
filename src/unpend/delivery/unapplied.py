"""Delivers a fix for a workload that has not been applied yet: as a change of the input that `check` was given."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from unpend.delivery.kubectl.command_lines import build_kubectl_commands
from unpend.delivery.kubectl.deliver import deliver_by_kubectl
from unpend.fixes.moves.quotas import RETRY_DELAY
from unpend.fixes.proposal import Proposal
from unpend.forecasts.cluster_after import ClusterAfter
from unpend.model.fixes import Change, Delivery, reference_to
from unpend.sources.config_files import ConfigFiles
from unpend.sources.helm.releases import ChartInput
from unpend.sources.helm.user_values import ValuesFiles
from unpend.sources.helm.values import HelmValues, build_set_flags, list_assignments
from unpend.text.notes import Note, NoteKind

# A workload's files seldom hold these, so a change of one is made to the cluster.
_CLUSTER_KINDS = ("Namespace", "Node", "Pod")


def deliver_to_input(
    proposal: Proposal, after: ClusterAfter, config_files: ConfigFiles, chart_input: ChartInput | None
) -> list[Proposal]:
    """Gives the fix as values of the chart, or else as edits of the files, or else as JSON patches.

    Returns nothing for a fix that the user could not make.
    """
    view = after.view
    if changes_simulated_pods(proposal, after):
        return []
    proposal = _adapt_to_new_objects(proposal, after)
    input_changes = _list_input_changes(proposal)
    if not input_changes:
        return [deliver_by_kubectl(proposal, view)]
    commands = build_kubectl_commands([change for change in proposal.changes if change not in input_changes], view)

    if chart_input:
        from unpend.delivery.helm.values_edit import with_values_edit
        from unpend.delivery.helm.with_chart import find_values_for_fix, list_changes_outside_chart

        if overlay := find_values_for_fix(proposal, view, chart_input):
            commands = build_kubectl_commands(list_changes_outside_chart(proposal, view, chart_input), view)
            proposal = replace(proposal, delivery=Delivery("helm", commands, overlay.values))
            proposal = with_values_edit(proposal, ValuesFiles(config_files.values), overlay, lambda _key: True)
            # `check` shows the diff, and never writes the file.
            return [_with_set_flags(replace(proposal, edits=()), overlay.values)]

    editable = structs.replace(config_files, manifests=tuple(path for path in config_files.manifests if path != "-"))
    if editable.manifests or editable.kustomization:
        from unpend.delivery.file_edits import deliver_by_file_edits

        edited = deliver_by_file_edits(proposal, view, editable)
        if edited.edits:
            return [edited]

    patches = [(f"In {change.object}, as a JSON patch:", json.dumps(change.patch)) for change in input_changes]
    return [replace(proposal, delivery=Delivery("manual", commands), extra_blocks=patches)]


def to_install_values(proposal: Proposal) -> Proposal:
    """Adapts a change of settings to an operator that is not installed yet, and has nothing to upgrade or restart."""
    values = proposal.delivery.values
    if not values:
        return proposal
    proposal = proposal.with_changes([change for change in proposal.changes if change.action != "restart"])
    proposal = proposal.without_side_effects(NoteKind.OPERATOR_TIMING)
    delivery = Delivery("helm", values=values, diff=proposal.delivery.diff)
    return _with_set_flags(replace(proposal, delivery=delivery), values)


def changes_simulated_pods(proposal: Proposal, after: ClusterAfter) -> bool:
    """Whether the fix moves or changes another pod that exists only in the simulation."""
    subject = reference_to(proposal.subject)
    targets = (change.object for change in proposal.changes if change.action != "delete" and change.object != subject)
    return any(target.kind == "Pod" and (target.namespace, target.name) in after.simulated_pods for target in targets)


def _list_input_changes(proposal: Proposal) -> list[Change]:
    """The changes that belong in the input. The others are made to the cluster."""
    patches = [change for change in proposal.changes if change.patch and change.object.kind not in _CLUSTER_KINDS]
    return patches or [
        change for change in proposal.changes if change.object == reference_to(proposal.configured_object)
    ]


def _with_set_flags(proposal: Proposal, values: HelmValues) -> Proposal:
    flags = shlex.join(build_set_flags(list_assignments(values)))
    # After a command, "or" would read as if the flags took its place too.
    heading = "The same values as flags:" if proposal.delivery.commands else "Or as flags:"
    return replace(proposal, lead_in="In the chart's values:", extra_blocks=[(heading, flags)])


def _adapt_to_new_objects(proposal: Proposal, after: ClusterAfter) -> Proposal:
    """What does not exist yet need not be deleted or recreated. It does exist in the simulation, which still must."""
    of_new_objects = [change for change in proposal.changes if after.is_new(change.object)]
    # The Job that stands for a CronJob's next run is in no input, and in no cluster.
    is_for_cron_job = any(change.object.kind == "CronJob" for change in proposal.changes)
    simulated_only = [
        change
        for change in of_new_objects
        if change.action == "delete" or (is_for_cron_job and change.object.kind == "Job")
    ]
    recreated = {change.object for change in of_new_objects if change.action == "recreate"}

    def passes_simulation(changes: Sequence[Change]) -> bool:
        simulated = [
            structs.replace(change, action="recreate") if change.object in recreated else change for change in changes
        ]
        return proposal.passes_simulation([*simulated, *simulated_only])

    changes = [
        structs.replace(change, action="patch") if change.object in recreated else change
        for change in proposal.changes
        if change not in simulated_only
    ]
    # No controller has been refused yet, so none is backing off.
    side_effects = [note for note in proposal.side_effects if note != Note(RETRY_DELAY)]
    adapted = replace(proposal.with_changes(changes), passes_simulation=passes_simulation, side_effects=side_effects)
    return adapted.without_side_effects(NoteKind.RECREATION) if recreated else adapted
