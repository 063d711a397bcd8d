"""Delivers a fix as edits of the files that `-f` or `-k` names."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from unpend.delivery import kubectl, values_blocks
from unpend.delivery.diffs import unified
from unpend.delivery.drift import UneditableError, overlaid, rebased
from unpend.delivery.kustomization import Kustomization
from unpend.delivery.managers import Manager, manager_of
from unpend.delivery.manifest_files import Written
from unpend.delivery.manifests import Manifests
from unpend.delivery.notes import directly, noted
from unpend.delivery.places import Places
from unpend.diagnosis.setting import Setting
from unpend.diagnosis.words import listing
from unpend.fixes.proposals import FileEdit, Proposal
from unpend.model.changes import Change, Delivery, reference
from unpend.model.cluster import Cluster
from unpend.model.documents import document_of
from unpend.model.meta import Object
from unpend.model.patches import Operation, PatchError, applied, difference
from unpend.sources.kubeconfig import Access

Files = Manifests | Kustomization


def holds(subject: Object, setting: Setting, places: Places) -> bool:
    """Whether the files hold the object, or what makes it."""
    files = setting.cluster.derived(_read, places)
    try:
        return bool(files.find(reference(subject)) or values_blocks.find(subject, setting.cluster, files.objects))
    except UneditableError:
        return True


def deliver(proposal: Proposal, setting: Setting, places: Places, access: Access) -> Proposal:
    """By kubectl, and with the reason, if the files cannot carry the fix."""
    files, subject = setting.cluster.derived(_read, places), reference(proposal.subject)
    try:
        if not files.find(subject) and any(
            change.patch and change.object == subject for change in proposal.fix.changes
        ):
            block = values_blocks.find(proposal.subject, setting.cluster, files.objects)
            if block:
                return _in_values(proposal, block, files, setting, places, access)
        return _in_manifests(proposal, files, setting, access)
    except (UneditableError, PatchError) as error:
        return noted(directly(proposal, setting, access), f"No edit of {files.name} is given: {error}.")


def _read(_: Cluster, places: Places) -> Files:
    return Kustomization(places.kustomization) if places.kustomization else Manifests(places.manifests)


def _in_manifests(proposal: Proposal, files: Files, setting: Setting, access: Access) -> Proposal:
    patches: list[tuple[Written, list[Operation]]] = []
    resulting, direct, missing = [], [], []
    # A file is applied once, where its last change stands.
    commands: dict[str, None] = {}
    managers: dict[Manager, None] = {}
    for change in proposal.fix.changes:
        live = kubectl.live_object(setting.cluster, change.object) if change.patch else None
        written = files.find(change.object) if live else None
        following = kubectl.commands([change], setting, access)
        if live and written:
            patch, effect = _edit_and_effect(change, document_of(live), written)
            patches += [(written, patch)] if patch else []
            resulting.append(effect)
            if (manager := manager_of(setting.cluster, live)) and manager.family == "gitops":
                managers[manager] = None
                following = following if change.action == "recreate" else []
            elif change.action == "patch" and (applying := files.applying(written, change.object.namespace)):
                following = [kubectl.kubectl(setting, access, applying[0], *applying[1])]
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
        return noted(directly(proposal, setting, access), *missing)
    if not proposal.works(resulting):
        raise UneditableError("it differs from the cluster in other ways, and with those the fix does not work")
    edits = files.edits(patches)
    committing = _committing(edits, proposal.fix.title) if managers else []
    delivery = Delivery("manifest", [*committing, *commands], diff="".join(map(unified, edits)))
    notes = [f"The change takes effect when it is pushed and {manager.title} applies it." for manager in managers]
    return _with_edits(noted(directly(proposal, setting, access, direct), *notes, *missing), delivery, edits)


def _edit_and_effect(change: Change, live: dict[str, Any], written: Written) -> tuple[list[Operation], Change]:
    """The patch for the manifest, and the change that applying all of the edited manifest would make."""
    patch = rebased(change.patch or (), live, written.manifest)
    result = overlaid(applied(live, change.patch or ()), {"spec": applied(written.manifest, patch).get("spec")})
    return patch, replace(change, patch=list(difference(live, result)))


def _in_values(  # noqa: PLR0913, PLR0917
    proposal: Proposal, block: values_blocks.Block, files: Files, setting: Setting, places: Places, access: Access
) -> Proposal:
    overlay = values_blocks.overlay(proposal, block, setting, places)
    edit = values_blocks.edited_in_place(block, overlay) if block.is_text and isinstance(files, Manifests) else None
    edits = [edit] if edit else files.edits([(block.written, values_blocks.patch(block, overlay))])
    subject = reference(proposal.subject)
    direct = [change for change in proposal.fix.changes if change.object != subject]
    applying = files.applying(block.written, str(block.written.namespace or "") or None)
    # k3s has no Git behind it, and an Application is often the one thing that is applied by hand.
    if block.written.field("kind") == "HelmRelease" or not applying:
        commands = _committing(edits, proposal.fix.title)
    else:
        commands = [kubectl.kubectl(setting, access, applying[0], *applying[1])]
    delivery = Delivery(
        "manifest", commands + kubectl.commands(direct, setting, access), overlay.values, "".join(map(unified, edits))
    )
    notes = [f"The change takes effect when {block.title} is synced; if that is kept in Git, commit and push it."]
    if any(change.action == "recreate" and change.object == subject for change in proposal.fix.changes):
        notes.append(f"The sync fails until {subject} is deleted, since the field is immutable.")
    proposal = _with_edits(noted(directly(proposal, setting, access, direct), *notes), delivery, edits)
    return replace(proposal, where=f"In the values of {block.title}:")


def _with_edits(proposal: Proposal, delivery: Delivery, edits: Sequence[FileEdit]) -> Proposal:
    where = f"In {listing(edit.path for edit in edits)}:"
    return replace(proposal, fix=replace(proposal.fix, delivery=delivery), where=where, edits=edits)


def _committing(edits: Sequence[FileEdit], title: str) -> list[str]:
    """It works from any folder, and commits nothing else."""
    folder = Path(edits[0].path).parent
    names = [path.name if path.parent == folder else str(path.absolute()) for path in (Path(e.path) for e in edits)]
    git = ["git", "-C", str(folder)]
    return [f"{shlex.join([*git, 'add', '--', *names])} && {shlex.join([*git, 'commit', '-m', title, '--', *names])}"]
