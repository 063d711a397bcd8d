"""Chooses how a fix reaches the cluster. The editors and helm are imported only for a fix that needs them."""

from functools import partial

from unpend.agents.operators import may_come_from_resource
from unpend.cluster.references import find_object
from unpend.delivery.kubectl.deliver import deliver_by_kubectl
from unpend.delivery.managers import ObjectManager, find_manager
from unpend.fixes.proposal import Proposal
from unpend.model.fixes import Reference
from unpend.model.kinds import ALL_KINDS
from unpend.model.meta import ApiObject
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import Job
from unpend.sources.config_files import ConfigFiles
from unpend.sources.helm.releases import find_helm_release
from unpend.view import ClusterView


def deliver_fix(proposal: Proposal, view: ClusterView, config_files: ConfigFiles) -> list[Proposal]:
    """Gives a fix its delivery. A fix of an operator's Job or pod may come back twice: for once, and for good."""
    if may_come_from_resource(view.cluster, proposal.subject, view.operator_profiles):
        from unpend.delivery.operators.resource_fixes import move_to_resource, with_claim_warning

        proposal = with_claim_warning(proposal, view)
        if forms := move_to_resource(proposal, view, partial(_find_resource, view, config_files)):
            return [_deliver_patch_of_resource(form, view, config_files) for form in forms]
    return _deliver_to_configured_object(proposal, view, config_files)


def _find_resource(view: ClusterView, config_files: ConfigFiles, target: Reference) -> ApiObject | None:
    """A custom resource that the cluster did not give may be in the user's files."""
    live = find_object(view.cluster, target)
    if live or target.kind in ALL_KINDS or not (config_files.manifests or config_files.kustomization):
        return live
    from unpend.delivery.file_edits import read_resource_from_files

    return read_resource_from_files(target, view, config_files)


def _deliver_patch_of_resource(proposal: Proposal, view: ClusterView, config_files: ConfigFiles) -> Proposal:
    """Any other form of an operator's fix has its delivery already."""
    if proposal.configured_in is None:
        return proposal
    return _deliver_to_configured_object(proposal, view, config_files)[0]


def _deliver_to_configured_object(proposal: Proposal, view: ClusterView, config_files: ConfigFiles) -> list[Proposal]:
    subject = proposal.configured_object
    has_files = bool(config_files.manifests or config_files.kustomization)
    if has_files:
        from unpend.delivery import file_edits

        if file_edits.is_defined_in_files(subject, view, config_files):
            return [file_edits.deliver_by_file_edits(proposal, view, config_files)]

    manager = find_manager(view.cluster, subject)
    if _is_for_helm(proposal, manager, view, config_files):
        from unpend.delivery.helm.deliver import deliver_by_helm

        return [deliver_by_helm(proposal, view, config_files)]

    forms = [proposal]
    if manager and manager.category == "operator" and isinstance(subject, Job | Pod):
        from unpend.delivery.operators.policy_fixes import offer_policy_fixes

        forms = offer_policy_fixes(proposal, view, manager)
    if has_files:
        # The files may still hold another object that the fix changes.
        return [file_edits.deliver_by_file_edits(form, view, config_files) for form in forms]
    return [deliver_by_kubectl(form, view) for form in forms]


def _is_for_helm(
    proposal: Proposal, manager: ObjectManager | None, view: ClusterView, config_files: ConfigFiles
) -> bool:
    names_chart = bool(config_files.chart or config_files.release)
    if manager is None:
        return names_chart or find_helm_release(view.cluster, proposal.configured_object) is not None
    # An operator may copy a release's annotations to what it makes, so any other manager comes first.
    return manager.category == "helm" or (names_chart and manager.category != "gitops")
