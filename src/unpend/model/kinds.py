"""The kinds that unpend reads, and where the API serves them."""

from typing import NamedTuple

from unpend.model import meta
from unpend.model.objects import (
    devices,
    events,
    karpenter,
    nodes,
    pods,
    policies,
    services,
    storage,
    webhooks,
    workloads,
)


class KindInfo(NamedTuple):
    """A kind, and where the API serves it."""

    type: type[meta.ApiObject]
    group: str
    resource: str
    namespaced: bool
    # Whether objects in other namespaces bear on a pod's verdict.
    needs_all_namespaces: bool = True
    versions: tuple[str, ...] = ("v1",)

    @property
    def name(self) -> str:
        return self.type.__name__


_STORAGE, _DEVICES = "storage.k8s.io", "resource.k8s.io"
_DEVICE_VERSIONS = ("v1", "v1beta2", "v1beta1", "v1alpha3")

# The kinds on which a verdict may depend. If one cannot be read, such a verdict is unknown.
REQUIRED_KINDS = {
    kind.name: kind
    for kind in (
        KindInfo(pods.Pod, "", "pods", namespaced=True),
        KindInfo(nodes.Node, "", "nodes", namespaced=False),
        KindInfo(meta.Namespace, "", "namespaces", namespaced=False),
        KindInfo(storage.PersistentVolumeClaim, "", "persistentvolumeclaims", namespaced=True),
        KindInfo(storage.PersistentVolume, "", "persistentvolumes", namespaced=False),
        KindInfo(storage.StorageClass, _STORAGE, "storageclasses", namespaced=False),
        KindInfo(storage.CSINode, _STORAGE, "csinodes", namespaced=False),
        KindInfo(storage.CSIDriver, _STORAGE, "csidrivers", namespaced=False),
        KindInfo(storage.CSIStorageCapacity, _STORAGE, "csistoragecapacities", namespaced=True),
        KindInfo(storage.VolumeAttachment, _STORAGE, "volumeattachments", namespaced=False),
        KindInfo(policies.PodDisruptionBudget, "policy", "poddisruptionbudgets", namespaced=True),
        KindInfo(policies.ResourceQuota, "", "resourcequotas", namespaced=True),
        KindInfo(policies.LimitRange, "", "limitranges", namespaced=True, needs_all_namespaces=False),
        KindInfo(policies.PriorityClass, "scheduling.k8s.io", "priorityclasses", namespaced=False),
        KindInfo(policies.RuntimeClass, "node.k8s.io", "runtimeclasses", namespaced=False),
        KindInfo(events.Event, "", "events", namespaced=True, needs_all_namespaces=False),
        KindInfo(workloads.Deployment, "apps", "deployments", namespaced=True, needs_all_namespaces=False),
        KindInfo(workloads.ReplicaSet, "apps", "replicasets", namespaced=True, needs_all_namespaces=False),
        KindInfo(workloads.StatefulSet, "apps", "statefulsets", namespaced=True, needs_all_namespaces=False),
        KindInfo(workloads.DaemonSet, "apps", "daemonsets", namespaced=True, needs_all_namespaces=False),
        KindInfo(
            workloads.ReplicationController, "", "replicationcontrollers", namespaced=True, needs_all_namespaces=False
        ),
        KindInfo(workloads.Job, "batch", "jobs", namespaced=True, needs_all_namespaces=False),
        KindInfo(workloads.CronJob, "batch", "cronjobs", namespaced=True, needs_all_namespaces=False),
        KindInfo(
            devices.ResourceClaim,
            _DEVICES,
            "resourceclaims",
            namespaced=True,
            needs_all_namespaces=False,
            versions=_DEVICE_VERSIONS,
        ),
        KindInfo(devices.DeviceClass, _DEVICES, "deviceclasses", namespaced=False, versions=_DEVICE_VERSIONS),
        KindInfo(devices.ResourceSlice, _DEVICES, "resourceslices", namespaced=False, versions=_DEVICE_VERSIONS),
    )
}
# Many clusters do not serve it and no verdict needs it, so it is read where it is at hand and never missed.
POD_METRICS_KIND = KindInfo(
    pods.PodMetrics, "metrics.k8s.io", "pods", namespaced=True, needs_all_namespaces=False, versions=("v1beta1",)
)
# Never listed: the few that a profile names are fetched one by one.
CONFIG_MAP_KIND = KindInfo(meta.ConfigMap, "", "configmaps", namespaced=True, needs_all_namespaces=False)
KARPENTER_KINDS = tuple(
    KindInfo(kind, "karpenter.sh", resource, namespaced=False, versions=("v1", "v1beta1"))
    for kind, resource in ((karpenter.NodePool, "nodepools"), (karpenter.NodeClaim, "nodeclaims"))
)
HPA_KIND = KindInfo(
    workloads.HorizontalPodAutoscaler,
    "autoscaling",
    "horizontalpodautoscalers",
    namespaced=True,
    needs_all_namespaces=False,
    versions=("v2",),
)
SERVICE_KIND = KindInfo(services.Service, "", "services", namespaced=True, needs_all_namespaces=False)
ENDPOINT_SLICE_KIND = KindInfo(
    services.EndpointSlice, "discovery.k8s.io", "endpointslices", namespaced=True, needs_all_namespaces=False
)
ENDPOINTS_KIND = KindInfo(services.Endpoints, "", "endpoints", namespaced=True, needs_all_namespaces=False)
WEBHOOK_KINDS = tuple(
    KindInfo(kind, "admissionregistration.k8s.io", f"{kind.__name__.lower()}s", namespaced=False)
    for kind in (webhooks.MutatingWebhookConfiguration, webhooks.ValidatingWebhookConfiguration)
)
CONTROLLER_REVISION_KIND = KindInfo(
    workloads.ControllerRevision, "apps", "controllerrevisions", namespaced=True, needs_all_namespaces=False
)
# Few questions need these, so a live cluster is asked for them only then, and a malformed one in a dump is passed over.
ON_DEMAND_KINDS = {
    kind.name: kind
    for kind in (SERVICE_KIND, ENDPOINT_SLICE_KIND, ENDPOINTS_KIND, CONTROLLER_REVISION_KIND, *WEBHOOK_KINDS)
}
ALL_KINDS = (
    REQUIRED_KINDS
    | {kind.name: kind for kind in (POD_METRICS_KIND, CONFIG_MAP_KIND, HPA_KIND, *KARPENTER_KINDS)}
    | ON_DEMAND_KINDS
)


def kind_of_owner(owner: meta.OwnerReference) -> KindInfo | None:
    """None for a custom resource, also if it has the name of one of Kubernetes' own kinds."""
    kind = REQUIRED_KINDS.get(owner.kind)
    return kind if kind and owner.group in (None, kind.group) else None


def refers_to(owner: meta.OwnerReference, candidate: meta.ApiObject) -> bool:
    """An owner matches by kind and name, and then by uid. Where one of them has no uid, the API group decides."""
    if owner.kind != candidate.kind or owner.name != candidate.name:
        return False
    if owner.uid and candidate.metadata.uid:
        return owner.uid == candidate.metadata.uid
    return kind_of_owner(owner) is not None
