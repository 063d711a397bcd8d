"""Chooses how each fix reaches the cluster."""

from collections.abc import Sequence

from unpend.delivery.helm_release import release_of
from unpend.delivery.managers import manager_of
from unpend.delivery.notes import directly
from unpend.delivery.places import Places
from unpend.diagnosis.setting import Setting
from unpend.fixes.proposals import Proposal
from unpend.sources.kubeconfig import Access


def deliver(proposals: Sequence[Proposal], setting: Setting, places: Places, access: Access) -> list[Proposal]:
    """The fixes of one workload, best first, each with its delivery."""
    if not proposals:
        return []
    subject = proposals[0].subject
    manager = manager_of(setting.cluster, subject)
    family = manager.family if manager else None
    # An operator may copy a release's annotations to what it makes, so any other manager comes first.
    by_helm = family == "helm" if manager else release_of(setting, subject) is not None
    by_helm |= family != "gitops" and bool(places.chart or places.release)
    by_files = bool(places.manifests or places.kustomization)
    if by_files:
        from unpend.delivery import file_routes

        if file_routes.holds(subject, setting, places):
            by_helm, manager = False, None
    if by_helm:
        from unpend.delivery import helm

        return helm.deliver(proposals, setting, places, access)
    if manager and family == "operator" and subject.kind in ("Job", "Pod"):
        from unpend.delivery.operator_pods import with_policies

        proposals = with_policies(proposals, setting, manager)
    if by_files:
        return [file_routes.deliver(proposal, setting, places, access) for proposal in proposals]
    return [directly(proposal, setting, access) for proposal in proposals]
