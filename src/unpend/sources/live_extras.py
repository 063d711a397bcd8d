"""What only fixes use, and can do without: pods' real usage, and whether mutating policies are served."""

from contextlib import suppress

from unpend.errors import ClusterError
from unpend.model.inventory import Inventory
from unpend.model.kinds import METRICS
from unpend.model.pods import Pod
from unpend.sources.api import Api
from unpend.sources.live_lists import read_list

_MOST_NAMESPACES = 10
_POLICY_APIS = tuple(f"admissionregistration.k8s.io/{version}" for version in ("v1", "v1beta1", "v1alpha1"))


def read_extras(api: Api, inventory: Inventory, namespace: str | None) -> None:
    waiting = {pod.namespace for pod in inventory.all(Pod) if not pod.spec.node_name}
    namespaces = sorted(name for name in waiting if namespace in (None, name))
    # One failure ends it: a metrics server that is down would make each further request wait too.
    with suppress(ClusterError):
        for name in namespaces[:_MOST_NAMESPACES]:
            inventory.objects.setdefault(METRICS.name, []).extend(read_list(api, METRICS, name, lambda *_: None))
    for version in _POLICY_APIS if namespaces else ():
        with suppress(ClusterError):
            if b'"mutatingadmissionpolicies"' in api.get(f"/apis/{version}"):
                inventory.policy_api = version
                return
