"""A workload being drawn up, and the manifests that it becomes."""

import copy
from dataclasses import dataclass, field

from conformance.objects import name_of, namespace_of

API_VERSIONS = {"Deployment": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1", "Job": "batch/v1"}
API_VERSIONS |= {"CronJob": "batch/v1", "Pod": "v1", "LimitRange": "v1", "ResourceQuota": "v1"}
API_VERSIONS |= {"PriorityClass": "scheduling.k8s.io/v1", "RuntimeClass": "node.k8s.io/v1"}
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def manifest(kind: str, name: str, namespace: str | None = None, **fields) -> dict:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": API_VERSIONS[kind], "kind": kind, "metadata": metadata, **fields}


def amounts(millicores: float, mebibytes: float) -> dict:
    return {"cpu": f"{int(millicores)}m", "memory": f"{int(mebibytes)}Mi"}


def container(name: str, millicores: float = 100, mebibytes: float = 128) -> dict:
    return {"name": name, "image": f"example.com/{name}:1.0", "resources": {"requests": amounts(millicores, mebibytes)}}


def run_of(cron_job: dict, number: int) -> dict:
    """The Job that the stored CronJob's controller would make."""
    job = manifest("Job", f"{name_of(cron_job)}-2950000{number}", namespace_of(cron_job))
    owner = {"apiVersion": "batch/v1", "kind": "CronJob", "name": name_of(cron_job), "uid": cron_job["metadata"]["uid"]}
    job["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    return job | {"spec": cron_job["spec"]["jobTemplate"]["spec"]}


@dataclass
class Workload:
    kind: str
    namespace: str
    name: str
    pod: dict
    replicas: int = 1
    # Further fields of the controller's spec.
    settings: dict = field(default_factory=dict)

    @property
    def labels(self) -> dict:
        return {"app": self.name}

    @property
    def main(self) -> dict:
        return self.pod["containers"][0]

    def request(self, resource: str, quantity: str) -> None:
        self.main.setdefault("resources", {}).setdefault("requests", {})[resource] = quantity

    def select(self, label: str, value: str) -> None:
        self.pod.setdefault("nodeSelector", {})[label] = value

    def require_nodes(self, label: str, *values: str) -> None:
        required = self.pod.setdefault("affinity", {}).setdefault("nodeAffinity", {}).setdefault(_REQUIRED, {})
        term = required.setdefault("nodeSelectorTerms", [{"matchExpressions": []}])[0]
        term["matchExpressions"].append({"key": label, "operator": "In", "values": list(values)})

    def require_pods(self, rule: str, labels: dict, topology: str, **more) -> None:
        term = {"labelSelector": {"matchLabels": labels}, "topologyKey": topology, **more}
        self.pod.setdefault("affinity", {}).setdefault(rule, {}).setdefault(_REQUIRED, []).append(term)

    def spread(self, topology: str, when: str = "DoNotSchedule", **more) -> None:
        rule = {"maxSkew": 1, "topologyKey": topology, "whenUnsatisfiable": when}
        self.pod["topologySpreadConstraints"] = [rule | {"labelSelector": {"matchLabels": self.labels}, **more}]

    def tolerate(self, **toleration) -> None:
        self.pod.setdefault("tolerations", []).append(toleration)

    def listen(self, port: int) -> None:
        self.main["ports"] = [{"containerPort": port, "hostPort": port}]

    def mount(self, volume: str) -> None:
        self.main["volumeMounts"] = [{"name": volume, "mountPath": f"/{volume}"}]

    def manifest(self) -> dict:
        made = manifest(self.kind, self.name, self.namespace, spec=self._spec())
        made["metadata"]["labels"] = self.labels
        return copy.deepcopy(made)

    def _spec(self) -> dict:
        if self.kind == "Pod":
            return self.pod
        template = {"metadata": {"labels": self.labels}, "spec": self.pod}
        if self.kind in ("Job", "CronJob"):
            template["spec"] = self.pod | {"restartPolicy": "Never"}
            job = {"parallelism": self.replicas, "completions": self.replicas, "template": template}
            return job if self.kind == "Job" else {"schedule": "0 3 * * *", "jobTemplate": {"spec": job}}
        spec = {"selector": {"matchLabels": self.labels}, "template": template, **self.settings}
        return spec if self.kind == "DaemonSet" else spec | {"replicas": self.replicas}
