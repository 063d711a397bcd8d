"""Carries out a fix's changes from the JSON contract alone, sharing no code with `unpend fix --apply`."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus

from conformance.control_plane.api import Api, ApiError
from conformance.control_plane.processes import wait_for
from conformance.control_plane.state import is_observed
from conformance.fixes.json_patch import patched

_IDENTITY = ("name", "namespace", "labels", "annotations", "ownerReferences")
_JOB_LABELS = ("controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name")
_VOLUME_ANNOTATIONS = ("pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/storage-provisioner")
_FROM_ADMISSION = ("priority", "preemptionPolicy", "overhead")
_BUDGET_SECONDS = 30
_OBSERVE_SECONDS = 10
_JOIN_SECONDS = 1


def can_apply(fix: dict) -> bool:
    return not fix["requires"] and all(
        change["action"] != "assume" or change["object"]["kind"] == "Node" for change in fix["changes"]
    )


def apply_change(api: Api, change: dict) -> None:
    subject = change["object"]
    collection = api.path(subject["apiVersion"], subject["kind"], subject["namespace"])
    path = f"{collection}/{subject['name']}"
    match change["action"]:
        case "patch":
            api.request("PATCH", f"{path}?fieldValidation=Strict", change["patch"], "application/json-patch+json")
            _let_controller_see(api, path)
        case "restart":
            stamp = {"kubectl.kubernetes.io/restartedAt": datetime.now(UTC).isoformat()}
            body = {"spec": {"template": {"metadata": {"annotations": stamp}}}}
            api.request("PATCH", path, body, "application/merge-patch+json")
            _let_controller_see(api, path)
        case "recreate":
            manifest = _without_server_fields(patched(api.request("GET", path), change["patch"] or []))
            # A StatefulSet's pods run on, and its successor adopts them.
            _delete(api, path, "Orphan" if subject["kind"] == "StatefulSet" else "Background")
            api.request("POST", f"{collection}?fieldValidation=Strict", manifest)
        case "create":
            api.request("POST", f"{collection}?fieldValidation=Strict", change["manifest"])
        case "delete":
            _delete(api, path)
        case "evict":
            _evict(api, path, subject)
        case "assume" if change["manifest"]:
            _join(api, path, change["manifest"])
        case "assume":
            # As the kubelet of a resized machine does. Labels can be written along with the status.
            api.request("PATCH", f"{path}/status", change["patch"], "application/json-patch+json")
        case action:
            raise ValueError(f"the contract has no action {action!r}")


def _join(api: Api, path: str, node: dict) -> None:
    """A real node turns Ready only once its network agent runs, so DaemonSets get there first."""
    status = node["status"] | {"conditions": [{"type": "Ready", "status": "True"}]}
    api.create(node | {"spec": node.get("spec", {}) | {"unschedulable": True}, "status": status})
    time.sleep(_JOIN_SECONDS if api.items("apps/v1", "DaemonSet") else 0)
    api.request("PATCH", path, {"spec": {"unschedulable": False}}, "application/merge-patch+json")


def _fetch(api: Api, path: str) -> dict | None:
    try:
        return api.request("GET", path)
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        return None


def _let_controller_see(api: Api, path: str) -> None:
    """A person's next command comes later than a controller's cache is updated; ours would not."""
    with suppress(TimeoutError):  # a controller that cannot create a pod may not write its status
        wait_for("the controller", lambda: is_observed(api.request("GET", path)), _OBSERVE_SECONDS)


def _delete(api: Api, path: str, propagation: str = "Background") -> None:
    """Waits for the object to go, as kubectl does. An earlier change may have removed it already."""
    if doomed := _fetch(api, path):
        try:
            api.request("DELETE", path, {"propagationPolicy": propagation})
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        uid = doomed["metadata"]["uid"]
        wait_for(f"{path} to go", lambda: (_fetch(api, path) or {"metadata": {}})["metadata"].get("uid") != uid)


def _evict(api: Api, path: str, pod: dict) -> None:
    """As `kubectl drain` does, tries again while a disruption budget refuses."""
    metadata = {"name": pod["name"], "namespace": pod["namespace"]}
    deadline = time.monotonic() + _BUDGET_SECONDS
    while True:
        try:
            api.request(
                "POST", f"{path}/eviction", {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
            )
        except ApiError as error:
            if error.status != HTTPStatus.TOO_MANY_REQUESTS or time.monotonic() > deadline:
                raise
            time.sleep(0.25)
        else:
            return


def _without_server_fields(manifest: dict) -> dict:
    manifest.pop("status", None)
    metadata = manifest["metadata"] = {key: value for key, value in manifest["metadata"].items() if key in _IDENTITY}
    match manifest["kind"]:
        case "Job":
            manifest["spec"].pop("selector", None)
            for labels in (metadata.get("labels", {}), manifest["spec"]["template"]["metadata"].get("labels", {})):
                for label in _JOB_LABELS:
                    labels.pop(label, None)
        case "Pod":
            for field in _FROM_ADMISSION:
                manifest["spec"].pop(field, None)
        case "PersistentVolumeClaim":
            written = metadata.get("annotations", {}).items()
            metadata["annotations"] = {key: value for key, value in written if not key.startswith(_VOLUME_ANNOTATIONS)}
    return manifest
