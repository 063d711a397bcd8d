"""The kinds that unpend reads, and where the API serves them."""

from typing import NamedTuple

from unpend.model import devices, events, karpenter, meta, nodes, pods, policies, storage, workloads


class Kind(NamedTuple):
    type: type[meta.Object]
    group: str
    resource: str
    namespaced: bool
    # Whether objects in other namespaces bear on a pod's verdict.
    cluster_wide: bool = True
    versions: tuple[str, ...] = ("v1",)

    @property
    def name(self) -> str:
        return self.type.__name__


_STORAGE, _DEVICES = "storage.k8s.io", "resource.k8s.io"
_DEVICE_VERSIONS = ("v1", "v1beta2", "v1beta1", "v1alpha3")

KINDS = {
    kind.name: kind
    for kind in (
        Kind(pods.Pod, "", "pods", namespaced=True),
        Kind(nodes.Node, "", "nodes", namespaced=False),
        Kind(meta.Namespace, "", "namespaces", namespaced=False),
        Kind(storage.PersistentVolumeClaim, "", "persistentvolumeclaims", namespaced=True),
        Kind(storage.PersistentVolume, "", "persistentvolumes", namespaced=False),
        Kind(storage.StorageClass, _STORAGE, "storageclasses", namespaced=False),
        Kind(storage.CSINode, _STORAGE, "csinodes", namespaced=False),
        Kind(storage.CSIDriver, _STORAGE, "csidrivers", namespaced=False),
        Kind(storage.CSIStorageCapacity, _STORAGE, "csistoragecapacities", namespaced=True),
        Kind(storage.VolumeAttachment, _STORAGE, "volumeattachments", namespaced=False),
        Kind(policies.PodDisruptionBudget, "policy", "poddisruptionbudgets", namespaced=True),
        Kind(policies.ResourceQuota, "", "resourcequotas", namespaced=True),
        Kind(policies.LimitRange, "", "limitranges", namespaced=True, cluster_wide=False),
        Kind(policies.PriorityClass, "scheduling.k8s.io", "priorityclasses", namespaced=False),
        Kind(policies.RuntimeClass, "node.k8s.io", "runtimeclasses", namespaced=False),
        Kind(events.Event, "", "events", namespaced=True, cluster_wide=False),
        Kind(workloads.Deployment, "apps", "deployments", namespaced=True, cluster_wide=False),
        Kind(workloads.ReplicaSet, "apps", "replicasets", namespaced=True, cluster_wide=False),
        Kind(workloads.StatefulSet, "apps", "statefulsets", namespaced=True, cluster_wide=False),
        Kind(workloads.DaemonSet, "apps", "daemonsets", namespaced=True, cluster_wide=False),
        Kind(workloads.ReplicationController, "", "replicationcontrollers", namespaced=True, cluster_wide=False),
        Kind(workloads.Job, "batch", "jobs", namespaced=True, cluster_wide=False),
        Kind(workloads.CronJob, "batch", "cronjobs", namespaced=True, cluster_wide=False),
        Kind(
            devices.ResourceClaim,
            _DEVICES,
            "resourceclaims",
            namespaced=True,
            cluster_wide=False,
            versions=_DEVICE_VERSIONS,
        ),
        Kind(devices.DeviceClass, _DEVICES, "deviceclasses", namespaced=False, versions=_DEVICE_VERSIONS),
        Kind(devices.ResourceSlice, _DEVICES, "resourceslices", namespaced=False, versions=_DEVICE_VERSIONS),
    )
}
# Many clusters do not serve it and no verdict needs it, so it is read where it is at hand and never missed.
METRICS = Kind(pods.PodMetrics, "metrics.k8s.io", "pods", namespaced=True, cluster_wide=False, versions=("v1beta1",))
# Never listed: the few that a profile names are fetched one by one.
CONFIG_MAPS = Kind(meta.ConfigMap, "", "configmaps", namespaced=True, cluster_wide=False)
KARPENTER = tuple(
    Kind(kind, "karpenter.sh", resource, namespaced=False, versions=("v1", "v1beta1"))
    for kind, resource in ((karpenter.NodePool, "nodepools"), (karpenter.NodeClaim, "nodeclaims"))
)
SCALERS = Kind(
    workloads.HorizontalPodAutoscaler, "autoscaling", "horizontalpodautoscalers", namespaced=True, cluster_wide=False
)
DECODED = KINDS | {kind.name: kind for kind in (METRICS, CONFIG_MAPS, SCALERS, *KARPENTER)}
