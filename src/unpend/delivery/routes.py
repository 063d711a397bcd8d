"""Chooses how each fix reaches the cluster."""

from collections.abc import Sequence

from unpend.delivery.helm_release import find_helm_release
from unpend.delivery.managers import find_manager
from unpend.delivery.notes import deliver_by_kubectl
from unpend.delivery.places import ConfigFiles
from unpend.diagnosis.setting import Setting
from unpend.fixes.proposals import Proposal
from unpend.sources.kubeconfig import ConnectionFlags


def deliver_fixes(
    proposals: Sequence[Proposal], setting: Setting, places: ConfigFiles, access: ConnectionFlags
) -> list[Proposal]:
    """The fixes of one workload, best first, each with its delivery."""
    if not proposals:
        return []
    subject = proposals[0].subject
    manager = find_manager(setting.cluster, subject)
    family = manager.category if manager else None
    # An operator may copy a release's annotations to what it makes, so any other manager comes first.
    by_helm = family == "helm" if manager else find_helm_release(setting, subject) is not None
    by_helm |= family != "gitops" and bool(places.chart or places.release)
    by_files = bool(places.manifests or places.kustomization)
    if by_files:
        from unpend.delivery import file_routes

        if file_routes.is_defined_in_files(subject, setting, places):
            by_helm, manager = False, None
    if by_helm:
        from unpend.delivery import helm

        return helm.deliver_by_helm(proposals, setting, places, access)
    if manager and family == "operator" and subject.kind in ("Job", "Pod"):
        from unpend.delivery.operator_pods import offer_policy_fixes

        proposals = offer_policy_fixes(proposals, setting, manager)
    if by_files:
        return [file_routes.deliver_by_file_edits(proposal, setting, places, access) for proposal in proposals]
    return [deliver_by_kubectl(proposal, setting, access) for proposal in proposals]
