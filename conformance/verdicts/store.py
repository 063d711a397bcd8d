"""Puts one cluster after another on a control plane, and dumps it."""

import json

from conformance.control_plane.etcd import Etcd
from conformance.control_plane.plane import ControlPlane
from conformance.objects import API_VERSIONS, has_device_claims, key_of, name_of

APISERVER_FLAGS = (
    # Every read then comes from etcd, so a new scheduler cannot be shown an earlier cluster.
    "--watch-cache=false",
    # These consult caches that lag behind. Without them a manifest states its own priority and overhead.
    "--disable-admission-plugins=NamespaceLifecycle,Priority,RuntimeClass,DefaultStorageClass",
    "--disable-admission-plugins=LimitRanger,ResourceQuota,PodSecurity",
    "--enable-priority-and-fairness=false",
)
BUILT_IN_NAMESPACES = ("default", "kube-node-lease", "kube-public", "kube-system")
GRACE_SECONDS = 30
# Objects are created in this order, so that each comes after those whose UID it holds.
_KINDS = (
    "Namespace",
    "Node",
    "Pod",
    "PersistentVolumeClaim",
    "PersistentVolume",
    "PodDisruptionBudget",
    "StorageClass",
    "CSIDriver",
    "CSINode",
    "CSIStorageCapacity",
    "VolumeAttachment",
)
_DEVICE_KINDS = ("DeviceClass", "ResourceSlice", "ResourceClaim")


class Store:
    """The objects of a control plane that was started with `APISERVER_FLAGS` and runs no controllers."""

    def __init__(self, plane: ControlPlane):
        self._api = plane.api
        self._etcd = Etcd(plane.etcd_port)
        kinds = _KINDS + _DEVICE_KINDS if has_device_claims(plane.release) else _KINDS
        self._kinds = {kind: API_VERSIONS[kind] for kind in kinds}

    def replace_cluster(self, objects: list[dict]) -> None:
        self._clear()
        real_uids = {}
        kinds = list(self._kinds)
        for manifest in sorted(objects, key=lambda manifest: kinds.index(manifest["kind"])):
            self._create(manifest, real_uids)

    def dump(self) -> list[dict]:
        return [manifest for kind, version in self._kinds.items() for manifest in self._api.dump(version, kind)]

    def replace_pod(self, pod: dict) -> None:
        """Writes a dumped pod back. Unlike the API, this keeps its UID and may change any field."""
        metadata = {name: value for name, value in pod["metadata"].items() if name != "resourceVersion"}
        self._etcd.put(f"/registry/pods/{key_of(pod)}", pod | {"metadata": metadata})

    def remove_pod(self, pod: dict) -> None:
        self._etcd.delete(f"/registry/pods/{key_of(pod)}")

    def _create(self, manifest: dict, real_uids: dict[str, str]) -> None:
        def with_real_uid(fields: dict) -> dict:
            return fields | {"uid": real_uids[fields["uid"]]} if fields.get("uid") in real_uids else fields

        manifest = json.loads(json.dumps(manifest), object_hook=with_real_uid)
        stand_in_uid = manifest["metadata"].pop("uid", None)
        deletion_time = manifest["metadata"].pop("deletionTimestamp", None)
        created = self._api.create(manifest)
        if stand_in_uid:
            real_uids[stand_in_uid] = created["metadata"]["uid"]
        if deletion_time:
            self._api.delete(created, GRACE_SECONDS)

    def _clear(self) -> None:
        for kind, version in self._kinds.items():
            if kind != "Namespace":
                resource = "minions" if kind == "Node" else self._api.path(version, kind).rpartition("/")[2]
                self._etcd.delete_under(f"/registry/{resource}")
        self._etcd.delete_under("/registry/events")
        for namespace in self._api.items("v1", "Namespace"):
            if name_of(namespace) not in BUILT_IN_NAMESPACES:
                self._etcd.delete(f"/registry/namespaces/{name_of(namespace)}")
