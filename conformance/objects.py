"""Makes and reads Kubernetes objects as plain dictionaries."""

from collections.abc import Iterable

API_VERSIONS = {
    "ConfigMap": "v1",
    "Event": "v1",
    "LimitRange": "v1",
    "Namespace": "v1",
    "Node": "v1",
    "PersistentVolume": "v1",
    "PersistentVolumeClaim": "v1",
    "Pod": "v1",
    "ResourceQuota": "v1",
    "Service": "v1",
    "ControllerRevision": "apps/v1",
    "DaemonSet": "apps/v1",
    "Deployment": "apps/v1",
    "ReplicaSet": "apps/v1",
    "StatefulSet": "apps/v1",
    "HorizontalPodAutoscaler": "autoscaling/v2",
    "CronJob": "batch/v1",
    "Job": "batch/v1",
    "RuntimeClass": "node.k8s.io/v1",
    "PodDisruptionBudget": "policy/v1",
    "DeviceClass": "resource.k8s.io/v1",
    "ResourceClaim": "resource.k8s.io/v1",
    "ResourceSlice": "resource.k8s.io/v1",
    "PriorityClass": "scheduling.k8s.io/v1",
    "CSIDriver": "storage.k8s.io/v1",
    "CSINode": "storage.k8s.io/v1",
    "CSIStorageCapacity": "storage.k8s.io/v1",
    "StorageClass": "storage.k8s.io/v1",
    "VolumeAttachment": "storage.k8s.io/v1",
}
HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
ENFORCED_LEVEL = "pod-security.kubernetes.io/enforce"
NAMESPACE_SELECTOR = "scheduler.alpha.kubernetes.io/node-selector"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
# unpend takes a kind as unread if a pod refers to it and the dump holds none, so one object of each has this name.
PLACEHOLDER = "placeholder"


def minor_of(release: str) -> int:
    return int(release.split(".")[1])


def has_device_claims(release: str) -> bool:
    return minor_of(release) >= 34


def make(kind: str, name: str, namespace: str | None = None, **fields) -> dict:
    metadata = {"name": name}
    if namespace:
        metadata["namespace"] = namespace
    return {"apiVersion": API_VERSIONS[kind], "kind": kind, "metadata": metadata, **fields}


def make_list(objects: Iterable[dict]) -> dict:
    return {"apiVersion": "v1", "kind": "List", "items": list(objects)}


def uid_of(manifest: dict) -> str:
    """Returns a stand-in for the UID, which is replaced everywhere once the server has chosen the real one."""
    return manifest["metadata"].setdefault("uid", f"uid-of:{manifest['kind']}/{key_of(manifest)}")


def controlled_by(pod: dict) -> list[dict]:
    """Returns the `ownerReferences` of an object that this pod controls."""
    return [{"apiVersion": "v1", "kind": "Pod", "name": name_of(pod), "uid": uid_of(pod), "controller": True}]


def mark_deleted(manifest: dict) -> None:
    """Asks for the object to be deleted once stored. The server chooses the real time."""
    manifest["metadata"]["deletionTimestamp"] = "2025-01-01T00:00:00Z"
    if manifest["kind"] != "Pod":
        manifest["metadata"]["finalizers"] = ["example.com/hold"]


def name_of(manifest: dict) -> str:
    return manifest["metadata"]["name"]


def namespace_of(manifest: dict) -> str | None:
    return manifest["metadata"].get("namespace")


def key_of(manifest: dict) -> str:
    """Returns `namespace/name`, or the name alone if the object has no namespace."""
    return "/".join(filter(None, (namespace_of(manifest), name_of(manifest))))


def controller_of(manifest: dict) -> dict | None:
    return next((owner for owner in manifest["metadata"].get("ownerReferences", []) if owner.get("controller")), None)


def of_kind(kind: str, objects: Iterable[dict]) -> list[dict]:
    return [manifest for manifest in objects if manifest["kind"] == kind]


def is_terminating(manifest: dict) -> bool:
    return "deletionTimestamp" in manifest["metadata"]


def is_waiting(manifest: dict) -> bool:
    """Whether the object is a pod that has no node."""
    return manifest["kind"] == "Pod" and not manifest["spec"].get("nodeName")


def is_nominated(pod: dict) -> bool:
    return bool(pod.get("status", {}).get("nominatedNodeName"))


def find_condition(manifest: dict, condition_type: str) -> dict | None:
    conditions = manifest["status"].get("conditions", [])
    return next((condition for condition in conditions if condition["type"] == condition_type), None)


def volume_claim_names(pod: dict) -> list[str]:
    volumes = pod["spec"].get("volumes", [])
    named = [volume["persistentVolumeClaim"]["claimName"] for volume in volumes if "persistentVolumeClaim" in volume]
    return named + [f"{name_of(pod)}-{volume['name']}" for volume in volumes if "ephemeral" in volume]


def device_claim_names(pod: dict) -> list[str]:
    entries = pod["spec"].get("resourceClaims", []) + pod.get("status", {}).get("resourceClaimStatuses", [])
    return [entry["resourceClaimName"] for entry in entries if "resourceClaimName" in entry]
