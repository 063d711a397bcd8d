"""Chooses how each fix reaches the cluster."""

from collections.abc import Sequence

from unpend.delivery.config_files import ConfigFiles
from unpend.delivery.kubectl.deliver import deliver_by_kubectl
from unpend.delivery.managers import find_manager
from unpend.fixes.proposal import Proposal
from unpend.model.connection_flags import ConnectionFlags
from unpend.sources.helm.releases import find_helm_release
from unpend.view import ClusterView


def deliver_fixes(
    proposals: Sequence[Proposal], view: ClusterView, places: ConfigFiles, access: ConnectionFlags
) -> list[Proposal]:
    """The fixes of one workload, best first, each with its delivery."""
    if not proposals:
        return []
    subject = proposals[0].subject
    manager = find_manager(view.cluster, subject)
    family = manager.category if manager else None
    # An operator may copy a release's annotations to what it makes, so any other manager comes first.
    by_helm = family == "helm" if manager else find_helm_release(view.cluster, subject) is not None
    by_helm |= family != "gitops" and bool(places.chart or places.release)
    by_files = bool(places.manifests or places.kustomization)
    if by_files:
        from unpend.delivery.manifests import deliver

        if deliver.is_defined_in_files(subject, view, places):
            by_helm, manager = False, None
    if by_helm:
        from unpend.delivery.helm import deliver as helm

        return helm.deliver_by_helm(proposals, view, places, access)
    if manager and family == "operator" and subject.kind in ("Job", "Pod"):
        from unpend.delivery.operators.policy_fixes import offer_policy_fixes

        proposals = offer_policy_fixes(proposals, view, manager)
    if by_files:
        return [deliver.deliver_by_file_edits(proposal, view, places, access) for proposal in proposals]
    return [deliver_by_kubectl(proposal, view, access) for proposal in proposals]
