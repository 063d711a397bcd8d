"""Making and reading Kubernetes objects as plain dictionaries."""

from collections.abc import Iterable

API_VERSIONS = {
    "Namespace": "v1",
    "Node": "v1",
    "Pod": "v1",
    "PersistentVolumeClaim": "v1",
    "PersistentVolume": "v1",
    "PodDisruptionBudget": "policy/v1",
    "StorageClass": "storage.k8s.io/v1",
    "CSIDriver": "storage.k8s.io/v1",
    "CSINode": "storage.k8s.io/v1",
    "CSIStorageCapacity": "storage.k8s.io/v1",
    "VolumeAttachment": "storage.k8s.io/v1",
    "DeviceClass": "resource.k8s.io/v1",
    "ResourceSlice": "resource.k8s.io/v1",
    "ResourceClaim": "resource.k8s.io/v1",
}
SELECTED_NODE = "volume.kubernetes.io/selected-node"
# unpend takes a kind as unseen if a pod refers to it and the dump holds none, so one object of each has this name.
PLACEHOLDER = "placeholder"


def minor_of(release: str) -> int:
    return int(release.split(".")[1])


def has_device_claims(release: str) -> bool:
    return minor_of(release) >= 34


def make(kind: str, name: str, namespace: str | None = None, **fields) -> dict:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": API_VERSIONS[kind], "kind": kind, "metadata": metadata, **fields}


def uid_of(manifest: dict) -> str:
    """A stand-in for the UID, which is replaced everywhere once the server has chosen the real one."""
    return manifest["metadata"].setdefault("uid", f"uid-of:{manifest['kind']}/{key_of(manifest)}")


def controlled_by(pod: dict) -> list[dict]:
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
    return "/".join(filter(None, (namespace_of(manifest), name_of(manifest))))


def of_kind(kind: str, objects: Iterable[dict]) -> list[dict]:
    return [item for item in objects if item["kind"] == kind]


def is_waiting(manifest: dict) -> bool:
    return manifest["kind"] == "Pod" and not manifest["spec"].get("nodeName")


def is_nominated(pod: dict) -> bool:
    return bool(pod.get("status", {}).get("nominatedNodeName"))


def volume_claim_names(pod: dict) -> list[str]:
    volumes = pod["spec"].get("volumes", [])
    named = [volume["persistentVolumeClaim"]["claimName"] for volume in volumes if "persistentVolumeClaim" in volume]
    return named + [f"{name_of(pod)}-{volume['name']}" for volume in volumes if "ephemeral" in volume]


def device_claim_names(pod: dict) -> list[str]:
    entries = pod["spec"].get("resourceClaims", []) + pod.get("status", {}).get("resourceClaimStatuses", [])
    return [entry["resourceClaimName"] for entry in entries if "resourceClaimName" in entry]
