"""Carries out a fix's changes from the JSON contract alone, sharing no code with `unpend fix --apply`."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus

from conformance.control_plane.api import Api, ApiError
from conformance.control_plane.processes import wait_for
from conformance.control_plane.state import is_observed
from conformance.fixes.json_patch import with_patch

_KEPT_METADATA = ("name", "namespace", "labels", "annotations", "ownerReferences")
_JOB_LABELS = ("controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name")
_VOLUME_ANNOTATIONS = ("pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/storage-provisioner")
_FROM_ADMISSION = ("priority", "preemptionPolicy", "overhead")
_BUDGET_SECONDS = 30
_OBSERVE_SECONDS = 10
_JOIN_SECONDS = 1


def can_apply(fix: dict) -> bool:
    """False if the fix needs something that is not here. Of what a fix assumes, only a node can be made true."""
    return not fix["requires"] and all(
        change["action"] != "assume" or change["object"]["kind"] == "Node" for change in fix["changes"]
    )


def apply_change(api: Api, change: dict) -> None:
    target = change["object"]
    collection = api.path(target["apiVersion"], target["kind"], target["namespace"])
    path = f"{collection}/{target['name']}"
    match change["action"]:
        case "patch":
            api.request("PATCH", f"{path}?fieldValidation=Strict", change["patch"], "application/json-patch+json")
            _wait_until_observed(api, path)
        case "restart":
            stamp = {"kubectl.kubernetes.io/restartedAt": datetime.now(UTC).isoformat()}
            body = {"spec": {"template": {"metadata": {"annotations": stamp}}}}
            api.request("PATCH", path, body, "application/merge-patch+json")
            _wait_until_observed(api, path)
        case "recreate":
            manifest = _without_server_fields(with_patch(api.request("GET", path), change["patch"] or []))
            # A StatefulSet's pods run on, and its successor adopts them.
            _delete(api, path, "Orphan" if target["kind"] == "StatefulSet" else "Background")
            create_within_quota(api, collection, manifest)
        case "create":
            api.request("POST", f"{collection}?fieldValidation=Strict", change["manifest"])
        case "delete":
            _delete(api, path)
        case "evict":
            _evict(api, path, target)
        case "assume" if change["manifest"]:
            _add_node(api, path, change["manifest"])
        case "assume":
            # As the kubelet of a resized machine does. Labels can be written along with the status.
            api.request("PATCH", f"{path}/status", change["patch"], "application/json-patch+json")
        case action:
            raise ValueError(f"the contract has no action {action!r}")


def create_within_quota(api: Api, collection: str, manifest: dict) -> None:
    """Tries again for a while, since a quota goes on counting an object for a moment after its deletion."""
    deadline = time.monotonic() + _OBSERVE_SECONDS
    while True:
        try:
            api.request("POST", f"{collection}?fieldValidation=Strict", manifest)
        except ApiError as error:
            if "exceeded quota" not in str(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.25)
        else:
            return


def _add_node(api: Api, path: str, node: dict) -> None:
    """Lets DaemonSets get there first, since a real node turns Ready only once its network agent runs."""
    status = node["status"] | {"conditions": [{"type": "Ready", "status": "True"}]}
    api.create(node | {"spec": node.get("spec", {}) | {"unschedulable": True}, "status": status})
    if api.items("apps/v1", "DaemonSet"):
        time.sleep(_JOIN_SECONDS)
    api.request("PATCH", path, {"spec": {"unschedulable": False}}, "application/merge-patch+json")


def _fetch(api: Api, path: str) -> dict | None:
    try:
        return api.request("GET", path)
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        return None


def _wait_until_observed(api: Api, path: str) -> None:
    """Gives the controller time to update its cache, as the pause between a person's commands would."""
    with suppress(TimeoutError):  # a controller that cannot create a pod may not write its status
        wait_for("the controller", lambda: is_observed(api.request("GET", path)), _OBSERVE_SECONDS)


def _delete(api: Api, path: str, propagation: str = "Background") -> None:
    """Deletes the object and waits for it to go, as kubectl does. An earlier change may have removed it."""
    manifest = _fetch(api, path)
    if manifest is None:
        return
    try:
        api.request("DELETE", path, {"propagationPolicy": propagation})
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise

    def is_gone() -> bool:
        current = _fetch(api, path)
        return current is None or current["metadata"]["uid"] != manifest["metadata"]["uid"]

    wait_for(f"{path} to go", is_gone)


def _evict(api: Api, path: str, pod: dict) -> None:
    """As `kubectl drain` does, tries again while a disruption budget refuses."""
    metadata = {"name": pod["name"], "namespace": pod["namespace"]}
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
    deadline = time.monotonic() + _BUDGET_SECONDS
    while True:
        try:
            api.request("POST", f"{path}/eviction", eviction)
        except ApiError as error:
            if error.status != HTTPStatus.TOO_MANY_REQUESTS or time.monotonic() > deadline:
                raise
            time.sleep(0.25)
        else:
            return


def _without_server_fields(manifest: dict) -> dict:
    manifest.pop("status", None)
    metadata = manifest["metadata"] = {
        key: value for key, value in manifest["metadata"].items() if key in _KEPT_METADATA
    }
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
            annotations = metadata.get("annotations", {}).items()
            metadata["annotations"] = {
                key: value for key, value in annotations if not key.startswith(_VOLUME_ANNOTATIONS)
            }
    return manifest
