"""Delivers a fix as edits of the files that -f or -k names: of the object itself, or of the values that make it."""

import msgspec

from unpend.cluster.cluster import Cluster
from unpend.delivery.editing.errors import UneditableError
from unpend.delivery.gitops.deliver import deliver_in_embedded_values
from unpend.delivery.gitops.embedded_values import find_embedded_values
from unpend.delivery.kubectl.deliver import deliver_by_kubectl
from unpend.delivery.manifests.deliver import EditableManifests, deliver_in_manifests
from unpend.delivery.manifests.kustomization import Kustomization
from unpend.delivery.manifests.plain_files import PlainManifests
from unpend.fixes.plans import collect_patch
from unpend.fixes.proposal import Proposal
from unpend.model.fixes import Reference, reference_to
from unpend.model.meta import ApiObject
from unpend.model.patches import PatchError
from unpend.sources.config_files import ConfigFiles
from unpend.view import ClusterView


def is_defined_in_files(subject: ApiObject, view: ClusterView, config_files: ConfigFiles) -> bool:
    """Whether the files hold the object, or the Helm values that make it."""
    files = view.cluster.cached(_read_files, config_files)
    try:
        return bool(
            files.find_object(reference_to(subject)) or find_embedded_values(subject, view.cluster, files.objects)
        )
    except UneditableError:  # they hold it more than once
        return True


def read_resource_from_files(target: Reference, view: ClusterView, config_files: ConfigFiles) -> ApiObject | None:
    """A custom resource as the files have it, if they have it once."""
    from unpend.sources.formats.custom_resources import decode_custom_resource

    try:
        written = view.cluster.cached(_read_files, config_files).find_object(target)
    except UneditableError:
        return None
    if written is None:
        return None
    manifest = written.manifest | {"metadata": written.manifest["metadata"] | {"namespace": target.namespace}}
    return decode_custom_resource(msgspec.json.encode(manifest), target.kind, str(written.get_field("apiVersion")))


def deliver_by_file_edits(proposal: Proposal, view: ClusterView, config_files: ConfigFiles) -> Proposal:
    """If the files cannot carry the fix, it is delivered by kubectl, with the reason."""
    files = view.cluster.cached(_read_files, config_files)
    subject = proposal.configured_object
    try:
        is_written = files.find_object(reference_to(subject))
        if not is_written and collect_patch(proposal.changes, subject):
            embedded = find_embedded_values(subject, view.cluster, files.objects)
            if embedded:
                return deliver_in_embedded_values(proposal, embedded, files, view, config_files)
        return deliver_in_manifests(proposal, files, view)
    except (UneditableError, PatchError) as error:
        return deliver_by_kubectl(proposal, view).with_side_effects(f"No edit of {files.name} is given: {error}.")


def _read_files(_cluster: Cluster, config_files: ConfigFiles) -> EditableManifests:
    if config_files.kustomization:
        return Kustomization(config_files.kustomization)
    return PlainManifests(config_files.manifests)
