"""Reads from a cluster's real objects what its workloads have, and what they still lack."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from conformance.control_plane.kubelet import DRIVER
from conformance.objects import (
    SELECTED_NODE,
    controller_of,
    find_condition,
    is_nominated,
    is_terminating,
    is_waiting,
    name_of,
    namespace_of,
    of_kind,
    volume_claim_names,
)

WORKLOAD_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "CronJob", "Job", "Pod")
_UPDATED_FIELDS = {
    "Deployment": "updatedReplicas",
    "StatefulSet": "updatedReplicas",
    "DaemonSet": "updatedNumberScheduled",
}


class Key(NamedTuple):
    """Names one object of a cluster."""

    kind: str
    namespace: str | None
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {'/'.join(filter(None, (self.namespace, self.name)))}"


def identify(manifest: dict) -> Key:
    return Key(manifest["kind"], namespace_of(manifest), name_of(manifest))


def identify_target(change: dict) -> Key:
    """Returns the object that a change in unpend's JSON report acts on."""
    target = change["object"]
    return Key(target["kind"], target["namespace"] or None, target["name"])


def is_running(pod: dict) -> bool:
    return pod["status"]["phase"] == "Running" and not is_terminating(pod)


def has_verdict(pod: dict) -> bool:
    """Whether the scheduler has tried the pod."""
    return find_condition(pod, "PodScheduled") is not None


def is_observed(manifest: dict) -> bool:
    """Whether the object's controller has acted on its latest spec."""
    if manifest["kind"] == "ResourceQuota":
        return manifest["status"].get("hard") == manifest["spec"].get("hard") and "used" in manifest["status"]
    if manifest["kind"] in ("Deployment", "StatefulSet", "DaemonSet", "PodDisruptionBudget"):
        return manifest["status"].get("observedGeneration") == manifest["metadata"]["generation"]
    return True


class State:
    """A cluster's objects at one moment. A workload is a controller or a pod that has no controller above it."""

    def __init__(self, objects: Iterable[dict]):
        self.objects = {identify(manifest): manifest for manifest in objects}
        self._by_uid = {manifest["metadata"]["uid"]: manifest for manifest in self.objects.values()}
        self.workloads = [
            key for key, manifest in self.objects.items() if key.kind in WORKLOAD_KINDS and not controller_of(manifest)
        ]
        self._pods_by_workload = defaultdict(list)
        for pod in self.all("Pod"):
            self._pods_by_workload[self.workload_of(pod)].append(pod)

    def all(self, kind: str) -> list[dict]:
        return of_kind(kind, self.objects.values())

    def workload_of(self, manifest: dict) -> Key | None:
        """Returns the topmost owner, or None if an owner is gone."""
        while owner := controller_of(manifest):
            if owner["uid"] not in self._by_uid:
                return None
            manifest = self._by_uid[owner["uid"]]
        return identify(manifest)

    def running_pods(self, workload: Key) -> list[dict]:
        return [pod for pod in self._pods_by_workload[workload] if is_running(pod)]

    def waiting_pods(self, workload: Key) -> list[dict]:
        return [pod for pod in self._pods_by_workload[workload] if is_waiting(pod)]

    def jobs(self, cron_job: Key) -> list[dict]:
        return [job for job in self.all("Job") if self.workload_of(job) == cron_job]

    def count_desired(self, workload: Key) -> int:
        """Returns how many pods the workload asks for."""
        manifest = self.objects[workload]
        match workload.kind:
            case "Deployment" | "StatefulSet":
                return manifest["spec"]["replicas"]
            case "DaemonSet":
                return manifest["status"]["desiredNumberScheduled"]
            case "Job":
                return manifest["spec"]["parallelism"]
            case "CronJob":
                return sum(job["spec"]["parallelism"] for job in self.jobs(workload))
        return 1

    def describe_shortfall(self, workload: Key) -> str | None:
        """Says why the workload is not fully up. Returns None if every replica runs and its rollout has finished."""
        if workload not in self.objects:
            return f"{workload} is gone"
        manifest = self.objects[workload]
        desired = self.count_desired(workload)
        running = len(self.running_pods(workload))
        if waiting := self.waiting_pods(workload):
            message = _read_scheduler_message(waiting[0])
            return f"{workload} has {len(waiting)} waiting and {running} of {desired} running: {message}"
        if running != desired:
            summary = f"{workload} has {running} of {desired} running, and no pod waiting."
            failure = find_condition(manifest, "ReplicaFailure")
            return f"{summary} {failure['message']}" if failure else summary
        updated = _count_updated(manifest, desired)
        if not is_observed(manifest) or updated != desired:
            return f"{workload} has not finished its rollout: {updated} of {desired} are up to date"
        return None

    @property
    def stuck_workloads(self) -> list[Key]:
        return [workload for workload in self.workloads if self.describe_shortfall(workload)]

    @property
    def is_at_rest(self) -> bool:
        """Whether nothing is visibly under way."""
        orphans = self._pods_by_workload[None]
        return (
            not orphans
            and not any(map(is_terminating, self.objects.values()))
            and all(map(is_observed, self.all("ResourceQuota") + self.all("PodDisruptionBudget")))
            and not any(self._find_awaited_driver(claim) == DRIVER for claim in self.all("PersistentVolumeClaim"))
            and all(is_running(pod) or self._is_left_waiting(pod) for pod in self.all("Pod"))
        )

    @property
    def fingerprint(self) -> dict:
        """What must be equal in two states for the cluster to count as unchanged."""
        pods = {pod["metadata"]["uid"]: pod["spec"].get("nodeName") for pod in self.all("Pod")}
        claims = {identify(claim): claim["status"]["phase"] for claim in self.all("PersistentVolumeClaim")}
        quotas = {identify(quota): quota["status"] for quota in self.all("ResourceQuota")}
        budgets = {
            identify(budget): budget["status"]["disruptionsAllowed"] for budget in self.all("PodDisruptionBudget")
        }
        return pods | claims | quotas | budgets

    def _find_awaited_driver(self, claim: dict) -> str | None:
        """Returns the provisioner that has been asked for the claim's volume and has not yet made it."""
        storage_class = self.objects.get(Key("StorageClass", None, claim["spec"].get("storageClassName")))
        if storage_class is None or claim["status"]["phase"] != "Pending":
            return None
        has_node = SELECTED_NODE in claim["metadata"].get("annotations", {})
        if has_node or storage_class["volumeBindingMode"] == "Immediate":
            return storage_class["provisioner"]
        return None

    def _is_left_waiting(self, pod: dict) -> bool:
        if not is_waiting(pod) or is_nominated(pod):
            return False
        if has_verdict(pod):
            return True
        # The scheduler writes no verdict while it waits for a provisioner, even one that will never answer.
        keys = [Key("PersistentVolumeClaim", namespace_of(pod), name) for name in volume_claim_names(pod)]
        return any(self._find_awaited_driver(self.objects[key]) for key in keys if key in self.objects)


def _read_scheduler_message(pod: dict) -> str:
    condition = find_condition(pod, "PodScheduled") or {}
    message = condition.get("message") or "no verdict from the scheduler"
    return message.partition(" preemption:")[0]


def _count_updated(manifest: dict, desired: int) -> int:
    """Returns how many pods are of the latest revision. All count where there is no rollout."""
    is_on_delete = manifest["spec"].get("updateStrategy", {}).get("type") == "OnDelete"
    if is_on_delete or manifest["kind"] not in _UPDATED_FIELDS:
        return desired
    return manifest["status"].get(_UPDATED_FIELDS[manifest["kind"]], 0)
