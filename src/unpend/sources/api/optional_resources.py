"""What unpend can do without: pods' real usage, operators' settings, autoscalers, and mutating policies."""

from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import quote

import msgspec

from unpend.cluster.inventory import Inventory, UnreadKind
from unpend.errors import ClusterError
from unpend.model.kinds import CONFIG_MAP_KIND, HPA_KIND, KARPENTER_KINDS, POD_METRICS_KIND, REQUIRED_KINDS
from unpend.model.objects.pods import Pod
from unpend.sources.api.client import ApiClient
from unpend.sources.api.paged_lists import decode_live_object, list_objects
from unpend.sources.formats import api_objects

_MOST_NAMESPACES = 10
_POLICY_APIS = tuple(f"admissionregistration.k8s.io/{version}" for version in ("v1", "v1beta1", "v1alpha1"))


def read_optional_resources(
    api: ApiClient, inventory: Inventory, namespace: str | None, operators: Sequence[set[tuple[str, str]]]
) -> None:
    """`operators` holds each known operator's ConfigMaps, by namespace and name."""
    read_config_maps(api, inventory, set().union(*operators))
    waiting = {pod.namespace for pod in inventory.all(Pod) if not pod.spec.node_name}
    namespaces = sorted(name for name in waiting if namespace in (None, name))
    # One failure ends it: a metrics server that is down would make each further request wait too.
    with suppress(ClusterError):
        for name in namespaces[:_MOST_NAMESPACES]:
            inventory.objects.setdefault(POD_METRICS_KIND.name, []).extend(
                list_objects(api, POD_METRICS_KIND, name, lambda *_: None)
            )
    for version in _POLICY_APIS if namespaces or operators else ():
        with suppress(ClusterError):
            if b'"mutatingadmissionpolicies"' in api.get(f"/apis/{version}"):
                inventory.mutating_policy_api = version
                return


def read_config_maps(api: ApiClient, inventory: Inventory, names: set[tuple[str, str]]) -> None:
    for where, name in sorted(names):
        with suppress(ClusterError, msgspec.DecodeError, api_objects.InvalidObjectError, TypeError):
            body = api.get(f"/api/v1/namespaces/{quote(where, safe='')}/configmaps/{quote(name, safe='')}")
            inventory.objects.setdefault(CONFIG_MAP_KIND.name, []).append(
                decode_live_object(api, CONFIG_MAP_KIND, body)
            )


def read_node_autoscalers(api: ApiClient, inventory: Inventory, namespaces: set[str]) -> None:
    """`namespaces` are those of cluster-autoscaler whose Deployments have not been read."""
    for kind, namespace in [
        *((REQUIRED_KINDS["Deployment"], one) for one in sorted(namespaces)),
        *((one, None) for one in KARPENTER_KINDS),
    ]:
        with suppress(ClusterError):
            inventory.objects.setdefault(kind.name, []).extend(list_objects(api, kind, namespace, lambda *_: None))


def read_horizontal_pod_autoscalers(api: ApiClient, inventory: Inventory) -> None:
    try:
        inventory.objects[HPA_KIND.name] = list_objects(api, HPA_KIND, None, lambda *_: None)
    except ClusterError:
        inventory.unread_optional_kinds[HPA_KIND.name] = UnreadKind(f"{HPA_KIND.resource} could not be read")
