"""Reads what unpend can do without: pods' real usage, operators' settings, autoscalers and mutating policies.

Each function adds to an inventory what it can read. None of them fails if the cluster refuses.
"""

from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import quote

import msgspec

from unpend.catalog.kueue import KUEUE_WORKLOAD_ANNOTATION
from unpend.cluster.inventory import Inventory, UnreadKind
from unpend.errors import ClusterError
from unpend.model.kinds import CONFIG_MAP_KIND, HPA_KIND, KARPENTER_KINDS, POD_METRICS_KIND, REQUIRED_KINDS, KindInfo
from unpend.model.meta import find_condition
from unpend.model.objects.pods import Pod
from unpend.model.objects.workloads import ReplicaSet
from unpend.sources.api.client import ApiClient, ApiStatusError
from unpend.sources.api.paged_lists import decode_live_object, list_objects
from unpend.sources.formats import api_objects

_MAX_METRICS_NAMESPACES = 10
_POLICY_API_VERSIONS = tuple(f"admissionregistration.k8s.io/{version}" for version in ("v1", "v1beta1", "v1alpha1"))


def read_optional_resources(
    api: ApiClient, inventory: Inventory, namespace: str | None, operator_config_maps: Sequence[set[tuple[str, str]]]
) -> None:
    """Reads operators' ConfigMaps, the mutating policies' API, and the metrics and HPAs that a fix must mind.

    `operator_config_maps` has a set for each known operator, with the namespace and name of its ConfigMaps.
    """
    read_config_maps(api, inventory, set().union(*operator_config_maps))
    pending_namespaces = {pod.namespace for pod in inventory.all(Pod) if not pod.spec.node_name}
    if namespace is not None:
        pending_namespaces &= {namespace}
    _read_pod_metrics(api, inventory, pending_namespaces)
    replica_sets = inventory.all(ReplicaSet)
    if pending_namespaces or any(find_condition(item.status.conditions, "ReplicaFailure") for item in replica_sets):
        read_optional_kind(api, inventory, HPA_KIND, namespace)
    if pending_namespaces or operator_config_maps:
        _read_mutating_policy_api(api, inventory)
    _read_kueue_workloads(api, inventory, namespace)


def read_config_maps(api: ApiClient, inventory: Inventory, names: set[tuple[str, str]]) -> None:
    """Reads ConfigMaps one by one. `names` holds the namespace and the name of each."""
    for namespace, name in sorted(names):
        with suppress(ClusterError, msgspec.DecodeError, api_objects.InvalidObjectError, TypeError):
            body = api.get(f"/api/v1/namespaces/{quote(namespace, safe='')}/configmaps/{quote(name, safe='')}")
            config_maps = inventory.objects.setdefault(CONFIG_MAP_KIND.name, [])
            config_maps.append(decode_live_object(api, CONFIG_MAP_KIND, body))


def read_node_autoscalers(api: ApiClient, inventory: Inventory, namespaces: set[str]) -> None:
    """Reads cluster-autoscaler's Deployments and Karpenter's objects.

    `namespaces` are those in which cluster-autoscaler runs and whose Deployments have not been read yet.
    """
    for namespace in sorted(namespaces):
        with suppress(ClusterError):
            _add_objects(api, inventory, REQUIRED_KINDS["Deployment"], namespace)
    for kind in KARPENTER_KINDS:
        with suppress(ClusterError):
            _add_objects(api, inventory, kind, None)


def read_horizontal_pod_autoscalers(api: ApiClient, inventory: Inventory) -> None:
    """Reads the HorizontalPodAutoscalers of all namespaces, or notes that they could not be read."""
    try:
        inventory.objects[HPA_KIND.name] = list_objects(api, HPA_KIND, None)
    except ClusterError:
        unread = UnreadKind(f"{HPA_KIND.resource} could not be read")
        inventory.unread_optional_kinds.setdefault(HPA_KIND.name, unread)
    else:
        inventory.unread_optional_kinds.pop(HPA_KIND.name, None)


def read_optional_kind(api: ApiClient, inventory: Inventory, kind: KindInfo, namespace: str | None = None) -> None:
    """Lists a kind in one namespace or in all, unless that has been done, and records how much of it has been seen.

    Afterwards `Cluster.why_unread(kind.type, namespace)` is None if it worked, and else says why not. Call it before
    any cluster over this inventory has looked the kind up.
    """
    scope = namespace if kind.namespaced else None
    earlier = inventory.unread_optional_kinds.get(kind.name)
    seen_in = earlier.seen_in if earlier else frozenset()
    if kind.name in inventory.listed_kinds or scope in seen_in:
        return
    try:
        objects = list_objects(api, kind, scope)
    except ClusterError as error:
        inventory.unread_optional_kinds[kind.name] = UnreadKind(explain_failed_list(error, kind.resource), seen_in)
        return
    if scope is None:
        inventory.objects[kind.name] = objects
        inventory.listed_kinds.add(kind.name)
        inventory.unread_optional_kinds.pop(kind.name, None)
        return
    inventory.objects[kind.name] = [*inventory.objects.get(kind.name, ()), *objects]
    cause = earlier.cause if earlier else f"{kind.resource} were read in some namespaces only"
    inventory.unread_optional_kinds[kind.name] = UnreadKind(cause, seen_in | {scope})


def explain_failed_list(error: ClusterError, resource: str) -> str:
    """Returns a clause that can follow "because"."""
    if not isinstance(error, ApiStatusError):
        return f"{resource} could not be read"
    if error.status == HTTPStatus.FORBIDDEN:
        return f"you may not list {resource}"
    return f"the server answered {error.status} when asked for {resource}"


def _read_pod_metrics(api: ApiClient, inventory: Inventory, namespaces: set[str]) -> None:
    # The first failure ends the loop: a metrics server that is down would make each further request wait too.
    with suppress(ClusterError):
        for namespace in sorted(namespaces)[:_MAX_METRICS_NAMESPACES]:
            _add_objects(api, inventory, POD_METRICS_KIND, namespace)


def _read_kueue_workloads(api: ApiClient, inventory: Inventory, namespace: str | None) -> None:
    names = {
        (pod.namespace, name)
        for pod in inventory.all(Pod)
        if (name := pod.metadata.annotations.get(KUEUE_WORKLOAD_ANNOTATION))
        and namespace in (None, pod.namespace)
        and not (pod.is_plainly_well or pod.is_finished)
    }
    if names:
        from unpend.sources.api.kueue_workloads import read_kueue_workloads

        read_kueue_workloads(api, inventory, names)


def _read_mutating_policy_api(api: ApiClient, inventory: Inventory) -> None:
    """Notes the newest API version under which the cluster serves MutatingAdmissionPolicies, if there is one."""
    for api_version in _POLICY_API_VERSIONS:
        with suppress(ClusterError):
            if b'"mutatingadmissionpolicies"' in api.get(f"/apis/{api_version}"):
                inventory.mutating_policy_api = api_version
                return


def _add_objects(api: ApiClient, inventory: Inventory, kind: KindInfo, namespace: str | None) -> None:
    inventory.objects.setdefault(kind.name, []).extend(list_objects(api, kind, namespace))
