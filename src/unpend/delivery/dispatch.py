"""Chooses how a fix reaches the cluster. The editors and helm are imported only for a fix that needs them."""

from unpend.delivery.kubectl.deliver import deliver_by_kubectl
from unpend.delivery.managers import ObjectManager, find_manager
from unpend.fixes.proposal import Proposal
from unpend.sources.config_files import ConfigFiles
from unpend.sources.helm.releases import find_helm_release
from unpend.view import ClusterView


def deliver_fix(proposal: Proposal, view: ClusterView, config_files: ConfigFiles) -> list[Proposal]:
    """Gives a fix its delivery. A fix of an operator's Job or pod may come back twice: for once, and for good."""
    subject = proposal.subject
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
    if manager and manager.category == "operator" and subject.kind in ("Job", "Pod"):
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
        return names_chart or find_helm_release(view.cluster, proposal.subject) is not None
    # An operator may copy a release's annotations to what it makes, so any other manager comes first.
    return manager.category == "helm" or (names_chart and manager.category != "gitops")
