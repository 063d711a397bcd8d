"""Settles what `A/B` means, and sends a question to the diagnosis for its kind, which is imported only then."""

from unpend.cluster.cluster import Cluster
from unpend.diagnosis.dispatch import TargetDiagnosis, diagnose_target
from unpend.diagnosis.targets import RELEASE_KIND, QueryTarget, has_namespace
from unpend.model.objects.pods import Pod
from unpend.view import ClusterView


def choose_reading(cluster: Cluster, target: QueryTarget, *, live: bool) -> QueryTarget:
    """Takes `A/B` for a pod if there is one, or if A is no kind."""
    as_kind = target.as_kind
    if as_kind is None or cluster.get(Pod, target.name or "", target.namespace or ""):
        return target
    if live and as_kind.custom_kind:
        is_kind = any(kind.is_called(as_kind.custom_kind) for kind in cluster.inventory.custom_kinds)
    elif as_kind.custom_kind:
        from unpend.catalog.operators.operator_kinds import find_operator_kinds
        from unpend.diagnosis.named.ownership import find_kinds_called

        is_known = find_operator_kinds(as_kind.custom_kind) and not has_namespace(cluster, target.namespace or "")
        is_kind = bool(is_known or find_kinds_called(cluster, as_kind.custom_kind))
    else:
        is_kind = True
    return as_kind._replace(selector=target.selector) if is_kind else target


def diagnose_any_target(view: ClusterView, target: QueryTarget) -> TargetDiagnosis:
    """Raises an UnpendError if the target names something that is not there."""
    from unpend.diagnosis.named import custom_resources

    if target.custom_kind:
        return custom_resources.diagnose_named_resource(view, target)
    if target.kind is None:
        return custom_resources.diagnose_with_resources(view, target)
    if target.kind == RELEASE_KIND:
        return _diagnose_release(view, target)
    from unpend.diagnosis.named.by_kind import DIAGNOSES_BY_KIND

    return DIAGNOSES_BY_KIND.get(target.kind, diagnose_target)(view, target)


def _diagnose_release(view: ClusterView, target: QueryTarget) -> TargetDiagnosis:
    from unpend.catalog.helm_releases import ReleaseHistory
    from unpend.diagnosis.named.releases import diagnose_named_release
    from unpend.sources.helm.history import read_release_history

    def read_history(name: str, namespace: str) -> ReleaseHistory:
        if not view.origin.is_live:
            return ReleaseHistory()
        return read_release_history(name, namespace, view.origin.connection)

    return diagnose_named_release(view, target, read_history)
