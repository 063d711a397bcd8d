"""What unpend can do without: pods' real usage, operators' settings, autoscalers, and mutating policies."""

from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import quote

import msgspec

from unpend.errors import ClusterError
from unpend.model.inventory import Gap, Inventory
from unpend.model.kinds import CONFIG_MAPS, KARPENTER, KINDS, METRICS, SCALERS
from unpend.model.pods import Pod
from unpend.sources import dump_objects
from unpend.sources.api import Api
from unpend.sources.live_lists import decode_object, read_list

_MOST_NAMESPACES = 10
_POLICY_APIS = tuple(f"admissionregistration.k8s.io/{version}" for version in ("v1", "v1beta1", "v1alpha1"))


def read_extras(
    api: Api, inventory: Inventory, namespace: str | None, operators: Sequence[set[tuple[str, str]]]
) -> None:
    """`operators` holds each known operator's ConfigMaps, by namespace and name."""
    read_config_maps(api, inventory, set().union(*operators))
    waiting = {pod.namespace for pod in inventory.all(Pod) if not pod.spec.node_name}
    namespaces = sorted(name for name in waiting if namespace in (None, name))
    # One failure ends it: a metrics server that is down would make each further request wait too.
    with suppress(ClusterError):
        for name in namespaces[:_MOST_NAMESPACES]:
            inventory.objects.setdefault(METRICS.name, []).extend(read_list(api, METRICS, name, lambda *_: None))
    for version in _POLICY_APIS if namespaces or operators else ():
        with suppress(ClusterError):
            if b'"mutatingadmissionpolicies"' in api.get(f"/apis/{version}"):
                inventory.policy_api = version
                return


def read_config_maps(api: Api, inventory: Inventory, names: set[tuple[str, str]]) -> None:
    for where, name in sorted(names):
        with suppress(ClusterError, msgspec.DecodeError, dump_objects.ObjectError, TypeError):
            body = api.get(f"/api/v1/namespaces/{quote(where, safe='')}/configmaps/{quote(name, safe='')}")
            inventory.objects.setdefault(CONFIG_MAPS.name, []).append(decode_object(api, CONFIG_MAPS, body))


def read_autoscalers(api: Api, inventory: Inventory, namespaces: set[str]) -> None:
    """`namespaces` are those of cluster-autoscaler whose Deployments have not been read."""
    for kind, namespace in [
        *((KINDS["Deployment"], one) for one in sorted(namespaces)),
        *((one, None) for one in KARPENTER),
    ]:
        with suppress(ClusterError):
            inventory.objects.setdefault(kind.name, []).extend(read_list(api, kind, namespace, lambda *_: None))


def read_scalers(api: Api, inventory: Inventory) -> None:
    try:
        inventory.objects[SCALERS.name] = read_list(api, SCALERS, None, lambda *_: None)
    except ClusterError:
        inventory.optional_gaps[SCALERS.name] = Gap(f"{SCALERS.resource} could not be read")
