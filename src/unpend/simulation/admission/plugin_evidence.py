"""Tells whether an optional admission plugin is on, by what pods have and their templates lack."""

from collections.abc import Sequence

from msgspec.structs import replace

from unpend.catalog.admission.plugins import EXTENDED_RESOURCE_TOLERATION_SIGNS
from unpend.cluster.cluster import Cluster
from unpend.model.meta import get_creation_time
from unpend.model.objects.nodes import Node, Toleration
from unpend.model.objects.pods import Pod, PodSpec
from unpend.model.objects.workloads import PodController
from unpend.model.requests import list_extended_resources
from unpend.model.templates import (
    read_template_pod,
)

# A template is slow to decode.
_MAX_TEMPLATES = 20


def find_newest(pods: Sequence[Pod]) -> Pod:
    return max(pods, key=get_creation_time)


def read_template_spec(cluster: Cluster, pod: Pod) -> PodSpec | None:
    """The spec in the template of the pod's controller. None if that was not read."""
    owner = cluster.find_owner(pod.controller, pod.namespace) if pod.controller else None
    if not isinstance(owner, PodController):
        return None
    spec = read_template_pod(owner).spec
    return spec if spec.containers else None


def with_resource_tolerations(cluster: Cluster, spec: PodSpec) -> PodSpec:
    """Adds what ExtendedResourceToleration would, if it is on: a toleration of the taint named like each resource."""
    if not cluster.cached_as_read(_are_extended_resources_tolerated):
        return spec
    return replace(spec, tolerations=tuple(dict.fromkeys((*spec.tolerations, *_list_resource_tolerations(spec)))))


def _list_resource_tolerations(spec: PodSpec) -> list[Toleration]:
    return [Toleration(name, "Exists", effect="NoSchedule") for name in list_extended_resources(spec)]


def _are_extended_resources_tolerated(cluster: Cluster) -> bool:
    """The newest pod that tells decides, and else the platform."""
    # One pod speaks for its controller's, which spares a look at all the others.
    candidates = [*(pods[-1] for pods in cluster.pods_by_controller.values()), *cluster.pods_in_doubt]
    pods = [pod for pod in candidates if list_extended_resources(pod.spec)]
    for pod in sorted(pods, key=get_creation_time, reverse=True)[:_MAX_TEMPLATES]:
        expected = set(_list_resource_tolerations(pod.spec))
        if not expected <= set(pod.spec.tolerations):
            return False
        written = read_template_spec(cluster, pod)
        if written and not expected <= set(written.tolerations):
            return True
    names = {cluster.inventory.server_version or ""}
    for node in cluster.inventory.all(Node):
        names.update(node.metadata.labels, [node.status.node_info.kubelet_version])
    return any(sign in name for name in names for sign in EXTENDED_RESOURCE_TOLERATION_SIGNS)
