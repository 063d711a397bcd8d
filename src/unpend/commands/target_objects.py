"""Reads from a live cluster what only the question at hand needs: a Service, custom resources, or every namespace."""

from http import HTTPStatus
from typing import NamedTuple

from unpend.catalog.ingresses import INGRESS_KIND
from unpend.catalog.operators.operator_kinds import OPERATOR_KINDS
from unpend.catalog.podless_kinds import describe_podless_kind
from unpend.cluster.cluster import Cluster
from unpend.cluster.inventory import Inventory
from unpend.diagnosis.named import ownership
from unpend.diagnosis.targets import RELEASE_KIND, QueryTarget
from unpend.errors import ClusterError, InputError
from unpend.model.kinds import ENDPOINT_SLICE_KIND, ENDPOINTS_KIND, HPA_KIND, REQUIRED_KINDS, SERVICE_KIND
from unpend.model.objects.custom_resources import CustomKind
from unpend.sources.api.client import ApiClient, ApiStatusError
from unpend.sources.api.custom_resources import read_custom_kind
from unpend.sources.api.discovery import discover_kinds
from unpend.sources.api.optional_resources import explain_failed_list, read_optional_kind
from unpend.sources.api.paged_lists import has_object
from unpend.text.english import format_list, upper_first


class LiveTarget(NamedTuple):
    """A target as the server understands it. It is settled first, since it decides which namespaces are read."""

    target: QueryTarget
    # For a custom kind: all that the server has, or a clause on why that is not known.
    served_kinds: tuple[CustomKind, ...] = ()
    why_undiscovered: str | None = None

    @property
    def named_kinds(self) -> list[CustomKind]:
        return [kind for kind in self.served_kinds if kind.is_called(self.target.custom_kind)]

    @property
    def spans_namespaces(self) -> bool:
        """Whether it has no namespace, so that its pods may be in any."""
        if self.target.custom_kind:
            return bool(self.named_kinds) and not any(kind.namespaced for kind in self.named_kinds)
        return self.target.spans_namespaces


def resolve_live_target(api: ApiClient, target: QueryTarget) -> LiveTarget:
    """Takes `A/B` for a pod if there is one, or if A is no kind. `choose_reading` later comes to the same result."""
    if target.as_kind and has_object(api, REQUIRED_KINDS["Pod"], target.namespace, target.name or ""):
        return LiveTarget(target)
    as_kind = target.as_kind or target
    if not as_kind.custom_kind:
        return LiveTarget(as_kind)
    if problem := describe_podless_kind(as_kind.custom_kind):
        raise InputError(problem)
    try:
        resolved = LiveTarget(as_kind, tuple(discover_kinds(api)))
    except ClusterError as error:
        if target.as_kind and _is_not_found(error):
            return LiveTarget(target)
        return LiveTarget(as_kind, why_undiscovered=explain_failed_list(error, "API groups"))
    return resolved if resolved.named_kinds or not target.as_kind else LiveTarget(target)


def read_target_objects(api: ApiClient, cluster: Cluster, live: LiveTarget, namespace: str | None) -> None:
    """Adds to the cluster's inventory, and never fails."""
    inventory, target = cluster.inventory, live.target
    if target.custom_kind:
        _read_named_resource(api, cluster, live, namespace)
    elif target.kind in ("Service", INGRESS_KIND.kind):
        if target.kind == INGRESS_KIND.kind:
            read_custom_kind(api, inventory, INGRESS_KIND, namespace, target.name)
        read_optional_kind(api, inventory, SERVICE_KIND, namespace)
        read_optional_kind(api, inventory, ENDPOINT_SLICE_KIND, namespace)
        if cluster.why_unread(ENDPOINT_SLICE_KIND.type, namespace):
            read_optional_kind(api, inventory, ENDPOINTS_KIND, namespace)
    elif target.kind == HPA_KIND.name:
        read_optional_kind(api, inventory, HPA_KIND, namespace)
        read_pod_making_resources(api, cluster, namespace)
    elif target.kind in (None, RELEASE_KIND, "Namespace"):
        read_pod_making_resources(api, cluster, namespace)


def read_pod_making_resources(api: ApiClient, cluster: Cluster, namespace: str | None) -> None:
    """Lists those kinds of known operators that the server has, and the kinds that own pods or workloads here.

    What cannot be read gives a warning and no verdict. Few users may list the kinds of every operator in a cluster.
    """
    inventory = cluster.inventory
    wanted = OPERATOR_KINDS.keys() | _list_owner_keys(cluster, namespace)
    try:
        served = discover_kinds(api, {group for group, _ in wanted})
    except ClusterError as error:
        if not _is_not_found(error):
            _warn_of_unread(inventory, explain_failed_list(error, "API groups"))
        return
    for kind in served:
        if (kind.group, kind.kind) in wanted and (kind.namespaced or namespace is None):
            read_custom_kind(api, inventory, kind, namespace)
    unread = [kind.resource for kind in served if (kind.group, kind.kind) in inventory.unread_custom_kinds]
    if unread:
        _warn_of_unread(inventory, f"the list of {format_list(unread, 3)} could not be read")


def _read_named_resource(api: ApiClient, cluster: Cluster, live: LiveTarget, namespace: str | None) -> None:
    """Also lists the kinds that may stand between the resource and its pods, as a Knative Revision does."""
    inventory = cluster.inventory
    if live.why_undiscovered:
        for kind in ownership.find_kinds_called(cluster, live.target.custom_kind) or [_guess_kind(live.target)]:
            inventory.custom_kinds.append(kind)
            inventory.unread_custom_kinds[kind.group, kind.kind] = live.why_undiscovered
        return
    for kind in live.named_kinds:
        read_custom_kind(api, inventory, kind, namespace, live.target.name)
    if not inventory.custom_resources:
        return
    unread = {(kind.group, kind.kind): kind for kind in live.served_kinds if kind not in live.named_kinds}
    while owner_keys := sorted(unread.keys() & _list_owner_keys(cluster, namespace)):
        for key in owner_keys:
            read_custom_kind(api, inventory, unread.pop(key), namespace)


def _guess_kind(target: QueryTarget) -> CustomKind:
    """A kind that answers to the word that was typed, for want of discovery."""
    name, _, group = target.custom_kind.partition(".")
    return CustomKind(name, group.lower())


def _list_owner_keys(cluster: Cluster, namespace: str | None) -> set[tuple[str, str]]:
    objects = (*ownership.list_pods_and_workloads(cluster), *cluster.inventory.custom_resources)
    in_scope = (item for item in objects if namespace in (None, item.namespace))
    return {(kind.group, kind.kind) for kind in ownership.list_owner_kinds(in_scope)}


def _is_not_found(error: ClusterError) -> bool:
    """A server that has no discovery is taken to have no custom kinds."""
    return isinstance(error, ApiStatusError) and error.status == HTTPStatus.NOT_FOUND


def _warn_of_unread(inventory: Inventory, cause: str) -> None:
    inventory.warnings.append(f"{upper_first(cause)}, so a custom resource that its operator refused may be missing.")
