"""Delivers a fix as edits of the manifests of the objects that it changes."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import structs

from unpend.cluster.references import find_object
from unpend.delivery.editing.diffs import format_unified_diff
from unpend.delivery.editing.errors import UneditableError
from unpend.delivery.kubectl.command_lines import build_kubectl_commands, find_patched_object, format_kubectl
from unpend.delivery.kubectl.deliver import deliver_by_kubectl, with_manager_warnings
from unpend.delivery.managers import ObjectManager, find_manager
from unpend.delivery.manifests.after_sync import with_steps_after_sync
from unpend.delivery.manifests.drift import name_overwritten_fields
from unpend.delivery.manifests.kustomization import Kustomization
from unpend.delivery.manifests.plain_files import PlainManifests
from unpend.delivery.manifests.rebase import predict_apply_result, rebase_patch
from unpend.fixes.proposal import FileEdit, Proposal
from unpend.model.documents import to_document
from unpend.model.fixes import Change, Delivery, Reference, reference_to
from unpend.model.patches import PatchOperation, apply_patch, compute_patch
from unpend.sources.manifests.files import ManifestObject
from unpend.text.english import format_list
from unpend.view import ClusterView

EditableManifests = PlainManifests | Kustomization


class _Step(NamedTuple):
    """How one change of a fix is made."""

    change: Change
    # What really happens to the cluster. For an edited manifest, that is the effect of applying all of it.
    effect: Change
    # None if the change is made by kubectl alone.
    written: ManifestObject | None = None
    # Of the manifest. Empty if that has the change already.
    patch: Sequence[PatchOperation] = ()
    # What applies the manifest once it is pushed.
    gitops_manager: ObjectManager | None = None


def deliver_in_manifests(proposal: Proposal, files: EditableManifests, view: ClusterView) -> Proposal:
    """Edits the objects that the files hold, and changes the others by kubectl. Raises UneditableError."""
    steps = [_plan_step(change, proposal, files, view) for change in proposal.changes]
    patches = [(step.written, list(step.patch)) for step in steps if step.written and step.patch]
    direct_changes = [step.change for step in steps if not step.written]
    missing_notes = _describe_missing_objects(direct_changes, files, view)
    if not patches:
        if any(step.written for step in steps):
            raise UneditableError("it has this change already, so applying it may be enough")
        return deliver_by_kubectl(proposal, view).with_side_effects(*missing_notes)
    if not proposal.passes_simulation([step.effect for step in steps]):
        raise UneditableError("it differs from the cluster in other ways, and with those the fix does not work")

    edits = files.build_edits(patches)
    synced = next((step for step in steps if step.gitops_manager and step.change.action == "patch"), None)
    wait_position = steps.index(synced) if synced else len(steps)
    commands = _list_commands(steps[:wait_position], files, view)
    if synced and synced.gitops_manager:
        later = [step.change for step in steps[wait_position:] if not _is_left_to_sync(step)]
        proposal = with_steps_after_sync(proposal, later, synced.gitops_manager.title, view)
    if overwritten := list(_name_overwritten_fields(steps[:wait_position], files, view)):
        names = format_list(overwritten)
        proposal = proposal.with_side_effects(f"kubectl apply also overwrites what differs in the cluster: {names}.")
    managers = [step.gitops_manager for step in steps if step.gitops_manager]
    if managers:
        commands.insert(0, format_commit_command(edits, proposal.title))
    push_notes = [f"The change takes effect when it is pushed and {manager.title} applies it." for manager in managers]
    proposal = with_manager_warnings(proposal, view, direct_changes).with_side_effects(*push_notes, *missing_notes)
    return replace(
        proposal,
        delivery=Delivery("manifest", commands, diff="".join(map(format_unified_diff, edits))),
        lead_in=f"In {format_list(edit.path for edit in edits)}:",
        edits=edits,
    )


def format_apply_command(
    files: EditableManifests, written: ManifestObject, namespace: str | None, view: ClusterView
) -> str | None:
    """The command that applies an object's file or kustomization. None if no one command does."""
    arguments, applied_objects = files.describe_apply(written)
    # kubectl refuses -n if any object names another namespace.
    if all(applied.namespace in (None, namespace) for applied in applied_objects):
        return format_kubectl(view, *arguments, namespace=namespace)
    if written.namespace:
        return format_kubectl(view, *arguments, namespace=None)
    return None


def format_commit_command(edits: Sequence[FileEdit], message: str) -> str:
    """A git command that works from any folder, and commits nothing but the edited files."""
    paths = [Path(edit.path) for edit in edits]
    folder = paths[0].parent
    names = [path.name if path.parent == folder else str(path.absolute()) for path in paths]
    add = shlex.join(["git", "-C", str(folder), "add", "--", *names])
    commit = shlex.join(["git", "-C", str(folder), "commit", "-m", message, "--", *names])
    return f"{add} && {commit}"


def _plan_step(change: Change, proposal: Proposal, files: EditableManifests, view: ClusterView) -> _Step:
    live = find_patched_object(view.cluster, change)
    if not live and change.patch and change.object == reference_to(proposal.configured_object):
        # A custom resource that is known from its manifest alone.
        live = proposal.configured_object
    written = files.find_object(change.object) if live else None
    if not live or not written:
        return _Step(change, effect=change)
    document = to_document(live)
    patch = rebase_patch(change.patch or (), document, written.manifest)
    effect = _predict_effect(change, document, apply_patch(written.manifest, patch))
    manager = find_manager(view.cluster, live)
    return _Step(change, effect, written, patch, manager if manager and manager.category == "gitops" else None)


def _predict_effect(change: Change, live: dict[str, Any], edited_manifest: dict[str, Any]) -> Change:
    result = predict_apply_result(apply_patch(live, change.patch or ()), {"spec": edited_manifest.get("spec")})
    return structs.replace(change, patch=list(compute_patch(live, result)))


def _is_left_to_sync(step: _Step) -> bool:
    return step.gitops_manager is not None and step.change.action != "recreate"


def _name_overwritten_fields(steps: Sequence[_Step], files: EditableManifests, view: ClusterView) -> Iterator[str]:
    """Looks at each object of a file or a kustomization, since kubectl applies them all."""
    for step in steps:
        if not step.written or step.change.action != "patch":
            continue
        namespace = step.change.object.namespace
        for applied in files.describe_apply(step.written)[1]:
            api_version = str(applied.get_field("apiVersion"))
            target = Reference(api_version, applied.kind, str(applied.namespace or namespace), str(applied.name))
            if not (live := find_object(view.cluster, target)):
                continue
            manifest, document = applied.manifest, to_document(live)
            for own in (other for other in steps if other.written is applied):
                manifest, document = apply_patch(manifest, own.patch), apply_patch(document, own.change.patch or ())
            yield from name_overwritten_fields(target, manifest, document)


def _list_commands(steps: Sequence[_Step], files: EditableManifests, view: ClusterView) -> list[str]:
    commands: list[str] = []
    for step in steps:
        change = step.change
        if _is_left_to_sync(step):
            continue
        apply_command = None
        if step.written and change.action == "patch":
            apply_command = format_apply_command(files, step.written, change.object.namespace, view)
        if apply_command:
            # A file is applied once, where its last change stands.
            commands = [*(command for command in commands if command != apply_command), apply_command]
        else:
            commands += build_kubectl_commands([change], view)
    return list(dict.fromkeys(commands))


def _describe_missing_objects(changes: Sequence[Change], files: EditableManifests, view: ClusterView) -> list[str]:
    """Nobody expects a manifest of a node, or of what a controller makes."""
    notes = []
    for change in changes:
        live = find_patched_object(view.cluster, change)
        if live and live.kind != "Node" and not live.controller:
            notes.append(f"{change.object} is not in {files.name}, so the command changes the cluster only.")
    return notes
