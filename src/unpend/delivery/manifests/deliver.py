"""Delivers a fix as edits of the files that `-f` or `-k` names."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from unpend.cluster.cluster import Cluster
from unpend.delivery.config_files import ConfigFiles
from unpend.delivery.editing.diffs import format_unified_diff
from unpend.delivery.kubectl import command_lines
from unpend.delivery.kubectl.deliver import deliver_by_kubectl, with_side_effects
from unpend.delivery.managers import ObjectManager, find_manager
from unpend.delivery.manifests import embedded_values
from unpend.delivery.manifests.kustomization import Kustomization
from unpend.delivery.manifests.plain_files import PlainManifests
from unpend.delivery.manifests.rebase import UneditableError, predict_apply_result, rebase_patch
from unpend.fixes.proposal import FileEdit, Proposal
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.documents import to_document
from unpend.model.fixes import Change, Delivery, reference_to
from unpend.model.meta import ApiObject
from unpend.model.patches import PatchError, PatchOperation, apply_patch, compute_patch
from unpend.sources.manifests.files import ManifestObject
from unpend.text.english import format_list
from unpend.view import ClusterView

EditableManifests = PlainManifests | Kustomization


def is_defined_in_files(subject: ApiObject, view: ClusterView, places: ConfigFiles) -> bool:
    """Whether the files hold the object, or what makes it."""
    files = view.cluster.cached(_read, places)
    try:
        return bool(
            files.find_object(reference_to(subject))
            or embedded_values.find_embedded_values(subject, view.cluster, files.objects)
        )
    except UneditableError:
        return True


def deliver_by_file_edits(
    proposal: Proposal, view: ClusterView, places: ConfigFiles, access: ConnectionFlags
) -> Proposal:
    """By kubectl, and with the reason, if the files cannot carry the fix."""
    files, subject = view.cluster.cached(_read, places), reference_to(proposal.subject)
    try:
        if not files.find_object(subject) and any(
            change.patch and change.object == subject for change in proposal.fix.changes
        ):
            block = embedded_values.find_embedded_values(proposal.subject, view.cluster, files.objects)
            if block:
                return _in_values(proposal, block, files, view, places, access)
        return _in_manifests(proposal, files, view, access)
    except (UneditableError, PatchError) as error:
        return with_side_effects(
            deliver_by_kubectl(proposal, view, access), f"No edit of {files.name} is given: {error}."
        )


def _read(_: Cluster, places: ConfigFiles) -> EditableManifests:
    return Kustomization(places.kustomization) if places.kustomization else PlainManifests(places.manifests)


def _in_manifests(proposal: Proposal, files: EditableManifests, view: ClusterView, access: ConnectionFlags) -> Proposal:
    patches: list[tuple[ManifestObject, list[PatchOperation]]] = []
    resulting, direct, missing = [], [], []
    # A file is applied once, where its last change stands.
    commands: dict[str, None] = {}
    managers: dict[ObjectManager, None] = {}
    for change in proposal.fix.changes:
        live = command_lines.find_live_object(view.cluster, change.object) if change.patch else None
        written = files.find_object(change.object) if live else None
        following = command_lines.build_kubectl_commands([change], view, access)
        if live and written:
            patch, effect = _edit_and_effect(change, to_document(live), written)
            patches += [(written, patch)] if patch else []
            resulting.append(effect)
            if (manager := find_manager(view.cluster, live)) and manager.category == "gitops":
                managers[manager] = None
                following = following if change.action == "recreate" else []
            elif change.action == "patch" and (
                applying := files.build_apply_arguments(written, change.object.namespace)
            ):
                following = [command_lines.format_kubectl_command(view, access, applying[0], *applying[1])]
                commands.pop(following[0], None)
        else:
            resulting.append(change)
            direct.append(change)
            if live and live.kind != "Node" and not live.controller:
                missing.append(f"{change.object} is not in {files.name}, so the command changes the cluster only.")
        commands.update(dict.fromkeys(following))
    if not patches:
        if len(direct) < len(resulting):
            raise UneditableError("it has this change already, so applying it may be enough")
        return with_side_effects(deliver_by_kubectl(proposal, view, access), *missing)
    if not proposal.passes_simulation(resulting):
        raise UneditableError("it differs from the cluster in other ways, and with those the fix does not work")
    edits = files.build_edits(patches)
    committing = _committing(edits, proposal.fix.title) if managers else []
    delivery = Delivery("manifest", [*committing, *commands], diff="".join(map(format_unified_diff, edits)))
    notes = [f"The change takes effect when it is pushed and {manager.title} applies it." for manager in managers]
    return _with_edits(
        with_side_effects(deliver_by_kubectl(proposal, view, access, direct), *notes, *missing), delivery, edits
    )


def _edit_and_effect(
    change: Change, live: dict[str, Any], written: ManifestObject
) -> tuple[list[PatchOperation], Change]:
    """The patch for the manifest, and the change that applying all of the edited manifest would make."""
    patch = rebase_patch(change.patch or (), live, written.manifest)
    result = predict_apply_result(
        apply_patch(live, change.patch or ()), {"spec": apply_patch(written.manifest, patch).get("spec")}
    )
    return patch, replace(change, patch=list(compute_patch(live, result)))


def _in_values(  # noqa: PLR0913, PLR0917
    proposal: Proposal,
    block: embedded_values.EmbeddedValues,
    files: EditableManifests,
    view: ClusterView,
    places: ConfigFiles,
    access: ConnectionFlags,
) -> Proposal:
    overlay = embedded_values.find_embedded_overlay(proposal, block, view, places)
    edit = (
        embedded_values.edit_embedded_values_text(block, overlay)
        if block.is_text and isinstance(files, PlainManifests)
        else None
    )
    edits = (
        [edit]
        if edit
        else files.build_edits([(block.manifest_object, embedded_values.build_embedded_values_patch(block, overlay))])
    )
    subject = reference_to(proposal.subject)
    direct = [change for change in proposal.fix.changes if change.object != subject]
    applying = files.build_apply_arguments(block.manifest_object, str(block.manifest_object.namespace or "") or None)
    # k3s has no Git behind it, and an Application is often the one thing that is applied by hand.
    if block.manifest_object.get_field("kind") == "HelmRelease" or not applying:
        commands = _committing(edits, proposal.fix.title)
    else:
        commands = [command_lines.format_kubectl_command(view, access, applying[0], *applying[1])]
    delivery = Delivery(
        "manifest",
        commands + command_lines.build_kubectl_commands(direct, view, access),
        overlay.values,
        "".join(map(format_unified_diff, edits)),
    )
    notes = [f"The change takes effect when {block.title} is synced; if that is kept in Git, commit and push it."]
    if any(change.action == "recreate" and change.object == subject for change in proposal.fix.changes):
        notes.append(f"The sync fails until {subject} is deleted, since the field is immutable.")
    proposal = _with_edits(
        with_side_effects(deliver_by_kubectl(proposal, view, access, direct), *notes), delivery, edits
    )
    return replace(proposal, lead_in=f"In the values of {block.title}:")


def _with_edits(proposal: Proposal, delivery: Delivery, edits: Sequence[FileEdit]) -> Proposal:
    where = f"In {format_list(edit.path for edit in edits)}:"
    return replace(proposal, fix=replace(proposal.fix, delivery=delivery), lead_in=where, edits=edits)


def _committing(edits: Sequence[FileEdit], title: str) -> list[str]:
    """It works from any folder, and commits nothing else."""
    folder = Path(edits[0].path).parent
    names = [path.name if path.parent == folder else str(path.absolute()) for path in (Path(e.path) for e in edits)]
    git = ["git", "-C", str(folder)]
    return [f"{shlex.join([*git, 'add', '--', *names])} && {shlex.join([*git, 'commit', '-m', title, '--', *names])}"]
