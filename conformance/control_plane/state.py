"""What a cluster's workloads have, and what they still lack, read from the real objects."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from conformance.control_plane.kubelet import DRIVER
from conformance.objects import SELECTED_NODE, name_of, namespace_of, of_kind, volume_claim_names

WORKLOAD_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "CronJob", "Job", "Pod")


class Key(NamedTuple):
    kind: str
    namespace: str | None
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {'/'.join(filter(None, (self.namespace, self.name)))}"


def identify(manifest: dict) -> Key:
    return Key(manifest["kind"], namespace_of(manifest), name_of(manifest))


def referred_to(change: dict) -> Key:
    return Key(change["object"]["kind"], change["object"]["namespace"] or None, change["object"]["name"])


def controller_of(manifest: dict) -> dict | None:
    return next((owner for owner in manifest["metadata"].get("ownerReferences", []) if owner.get("controller")), None)


def is_terminating(manifest: dict) -> bool:
    return "deletionTimestamp" in manifest["metadata"]


def is_running(pod: dict) -> bool:
    return pod["status"]["phase"] == "Running" and not is_terminating(pod)


def is_observed(manifest: dict) -> bool:
    """Whether the object's controller has acted on its latest spec."""
    if manifest["kind"] == "ResourceQuota":
        return manifest["status"].get("hard") == manifest["spec"].get("hard") and "used" in manifest["status"]
    if manifest["kind"] in ("Deployment", "StatefulSet", "DaemonSet", "PodDisruptionBudget"):
        return manifest["status"].get("observedGeneration") == manifest["metadata"]["generation"]
    return True


class State:
    def __init__(self, objects: Iterable[dict]):
        self.objects = {identify(item): item for item in objects}
        self._by_uid = {item["metadata"]["uid"]: item for item in self.objects.values()}
        self.workloads = [
            key for key, item in self.objects.items() if key.kind in WORKLOAD_KINDS and not controller_of(item)
        ]
        self._pods = defaultdict(list)
        for pod in self.all("Pod"):
            self._pods[self.workload_of(pod)].append(pod)

    def all(self, kind: str) -> list[dict]:
        return of_kind(kind, self.objects.values())

    def workload_of(self, manifest: dict) -> Key | None:
        """The topmost owner; None if an owner is gone."""
        while manifest and (owner := controller_of(manifest)):
            manifest = self._by_uid.get(owner["uid"])
        return identify(manifest) if manifest else None

    def running(self, workload: Key) -> list[dict]:
        return [pod for pod in self._pods[workload] if is_running(pod)]

    def waiting(self, workload: Key) -> list[dict]:
        return [pod for pod in self._pods[workload] if not pod["spec"].get("nodeName")]

    def jobs(self, cron_job: Key) -> list[dict]:
        return [job for job in self.all("Job") if self.workload_of(job) == cron_job]

    def wanted(self, workload: Key) -> int:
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

    def shortfall(self, workload: Key) -> str | None:
        """Why the workload is not fully up; None if every replica runs and its rollout has finished."""
        if workload not in self.objects:
            return f"{workload} is gone"
        manifest, wanted, running = self.objects[workload], self.wanted(workload), len(self.running(workload))
        if waiting := self.waiting(workload):
            return f"{workload} has {len(waiting)} waiting and {running} of {wanted} running: {verdict_on(waiting[0])}"
        if running != wanted:
            refusals = [each["message"] for each in manifest["status"].get("conditions", []) if _is_refusal(each)]
            return " ".join([f"{workload} has {running} of {wanted} running, and no pod waiting.", *refusals])
        if not is_observed(manifest) or _updated(manifest, wanted) != wanted:
            return f"{workload} has not finished its rollout: {_updated(manifest, wanted)} of {wanted} are up to date"
        return None

    @property
    def stuck(self) -> list[Key]:
        return [workload for workload in self.workloads if self.shortfall(workload)]

    @property
    def is_at_rest(self) -> bool:
        """Whether nothing is visibly under way."""
        return (
            not self._pods[None]
            and not any(is_terminating(item) for item in self.objects.values())
            and all(is_observed(item) for item in self.all("ResourceQuota") + self.all("PodDisruptionBudget"))
            and not any(self._is_being_provisioned(claim) for claim in self.all("PersistentVolumeClaim"))
            and all(is_running(pod) or self._is_left_waiting(pod) for pod in self.all("Pod"))
        )

    @property
    def essence(self) -> dict:
        """What must be the same for two states to be one predicament."""
        pods = {pod["metadata"]["uid"]: pod["spec"].get("nodeName") for pod in self.all("Pod")}
        claims = {identify(claim): claim["status"]["phase"] for claim in self.all("PersistentVolumeClaim")}
        quotas = {identify(quota): quota["status"] for quota in self.all("ResourceQuota")}
        budgets = {identify(each): each["status"]["disruptionsAllowed"] for each in self.all("PodDisruptionBudget")}
        return pods | claims | quotas | budgets

    def _is_being_provisioned(self, claim: dict) -> bool:
        return claim["status"]["phase"] == "Pending" and self._awaited_driver(claim) == DRIVER

    def _awaited_driver(self, claim: dict) -> str | None:
        storage_class = self.objects.get(Key("StorageClass", None, claim["spec"].get("storageClassName")))
        if storage_class is None or claim["status"]["phase"] != "Pending":
            return None
        has_node = SELECTED_NODE in claim["metadata"].get("annotations", {})
        return storage_class["provisioner"] if has_node or storage_class["volumeBindingMode"] == "Immediate" else None

    def _is_left_waiting(self, pod: dict) -> bool:
        if pod["spec"].get("nodeName") or pod["status"].get("nominatedNodeName"):
            return False
        # The scheduler writes no verdict while it waits for a provisioner, even one that will never answer.
        keys = [Key("PersistentVolumeClaim", namespace_of(pod), name) for name in volume_claim_names(pod)]
        return has_verdict(pod) or any(self._awaited_driver(self.objects[key]) for key in keys if key in self.objects)


def has_verdict(pod: dict) -> bool:
    return any(condition["type"] == "PodScheduled" for condition in pod["status"].get("conditions", []))


def verdict_on(pod: dict) -> str:
    messages = [each.get("message") for each in pod["status"].get("conditions", []) if each["type"] == "PodScheduled"]
    return (next(iter(messages), None) or "no verdict from the scheduler").partition(" preemption:")[0]


def _is_refusal(condition: dict) -> bool:
    return condition["type"] == "ReplicaFailure"


def _updated(manifest: dict, wanted: int) -> int:
    if manifest["spec"].get("updateStrategy", {}).get("type") == "OnDelete":
        return wanted  # it has no rollout
    field = {"Deployment": "updatedReplicas", "StatefulSet": "updatedReplicas", "DaemonSet": "updatedNumberScheduled"}
    return manifest["status"].get(field[manifest["kind"]], 0) if manifest["kind"] in field else wanted
