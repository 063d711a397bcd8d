"""Delivers a fix as an edit of the Helm values that a manifest holds."""

from dataclasses import replace

from unpend.delivery.editing.diffs import format_unified_diff
from unpend.delivery.editing.errors import UneditableError
from unpend.delivery.gitops.embedded_values import EmbeddedValues
from unpend.delivery.gitops.values_edit import edit_embedded_values
from unpend.delivery.helm.verification import split_around
from unpend.delivery.kubectl.command_lines import build_kubectl_commands
from unpend.delivery.kubectl.deliver import with_manager_warnings
from unpend.delivery.manifests.after_sync import with_steps_after_sync
from unpend.delivery.manifests.deliver import EditableManifests, format_apply_command, format_commit_command
from unpend.fixes.proposal import Proposal
from unpend.model.fixes import Delivery, reference_to
from unpend.sources.config_files import ConfigFiles
from unpend.sources.helm.program import UnrenderableChartError
from unpend.sources.helm.releases import ChartInput, HelmRelease
from unpend.sources.helm.user_values import read_user_values
from unpend.sources.helm.values import ValuesOverlay, list_assignments, merge_values, to_dotted_key
from unpend.text.english import format_quote
from unpend.view import ClusterView


def deliver_in_embedded_values(
    proposal: Proposal, embedded: EmbeddedValues, files: EditableManifests, view: ClusterView, config_files: ConfigFiles
) -> Proposal:
    """Changes the workload through its values, and any other object by kubectl. Raises UneditableError."""
    overlay = _find_overlay(proposal, embedded, view, config_files)
    edits = edit_embedded_values(embedded, overlay, files)
    written = embedded.manifest_object
    apply_command = None
    # k3s has no Git behind it, and an Application is often the one thing that is applied by hand.
    if written.kind != "HelmRelease":
        apply_command = format_apply_command(files, written, str(written.namespace or "") or None, view)
    subject = reference_to(proposal.configured_object)
    before, after = split_around(proposal.changes, [change for change in proposal.changes if change.object == subject])
    commands = [apply_command or format_commit_command(edits, proposal.title), *build_kubectl_commands(before, view)]
    proposal = with_steps_after_sync(proposal, after, embedded.title, view)

    notes = [f"The change takes effect when {embedded.title} is synced; if that is kept in Git, commit and push it."]
    if any(change.action == "recreate" and change.object == subject for change in proposal.changes):
        notes.append(f"The sync fails until {subject} is deleted, since the field is immutable.")
    return replace(
        with_manager_warnings(proposal, view, [*before, *after]).with_side_effects(*notes),
        delivery=Delivery("manifest", commands, overlay.values, "".join(map(format_unified_diff, edits))),
        lead_in=f"In the values of {embedded.title}:",
        edits=edits,
    )


def _find_overlay(
    proposal: Proposal, embedded: EmbeddedValues, view: ClusterView, config_files: ConfigFiles
) -> ValuesOverlay:
    """Finds the values that make the fix, proven by rendering, and checks that they can be set in this manifest."""
    title = embedded.title
    if not config_files.chart:
        raise UneditableError(f"it holds {title}, but finding the value to set there needs --chart")
    from unpend.delivery.helm.with_chart import find_values_for_fix

    file_values = read_user_values(config_files.values)
    written_version = str(embedded.chart_version) if embedded.chart_version else None
    chart_input = ChartInput(
        config_files.chart,
        config_files.version or written_version,
        HelmRelease(embedded.release_name, proposal.configured_object.namespace),
        merge_values(file_values, embedded.read_values()),
    )
    try:
        overlay = find_values_for_fix(proposal, view, chart_input)
    except UnrenderableChartError as error:
        raise UneditableError(format_quote(str(error))) from None
    if not overlay:
        raise UneditableError(f"no value of the chart of {title} makes this change")
    if key := overlay.find_deleted_key_in(file_values):
        raise UneditableError(f"{key} is the value to delete, but it is in a values file, not in {title}")
    for path, _ in list_assignments(overlay.values):
        key = to_dotted_key(path)
        if any(_is_at_or_below(str(overridden), key) for overridden in embedded.overridden_keys):
            raise UneditableError(f"{key} is the value to change, but {title} also sets it outside its values")
    return overlay


def _is_at_or_below(dotted_key: str, parent: str) -> bool:
    """Both `a.b` and `a[0]` are below `a`."""
    return f"{dotted_key}.".replace("[", ".").startswith(f"{parent}.")
