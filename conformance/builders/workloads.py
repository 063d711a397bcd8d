"""Builds workloads, and the containers and storage classes that they use."""

import copy
from dataclasses import dataclass, field

from conformance.control_plane.kubelet import DRIVER
from conformance.objects import REQUIRED, make, name_of, namespace_of


def make_amounts(millicores: float, mebibytes: float) -> dict:
    return {"cpu": f"{int(millicores)}m", "memory": f"{int(mebibytes)}Mi"}


def make_container(name: str, millicores: float = 100, mebibytes: float = 128) -> dict:
    resources = {"requests": make_amounts(millicores, mebibytes)}
    return {"name": name, "image": f"example.com/{name}:1.0", "resources": resources}


def make_storage_class(name: str, provisioner: str = DRIVER, mode: str = "WaitForFirstConsumer") -> dict:
    return make("StorageClass", name, provisioner=provisioner, volumeBindingMode=mode)


def make_workload(kind: str, name: str, namespace: str | None, pod_spec: dict, **spec) -> dict:
    """Returns a Deployment, StatefulSet, DaemonSet or ReplicaSet whose pods have the label `app: NAME`."""
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec}
    return make(kind, name, namespace, spec={"selector": {"matchLabels": {"app": name}}, "template": template, **spec})


def make_job_of(cron_job: dict, number: int) -> dict:
    """Returns the Job that the controller would make for a run of a stored CronJob."""
    job = make("Job", f"{name_of(cron_job)}-2950000{number}", namespace_of(cron_job))
    owner = {"apiVersion": "batch/v1", "kind": "CronJob", "name": name_of(cron_job), "uid": cron_job["metadata"]["uid"]}
    job["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    return job | {"spec": cron_job["spec"]["jobTemplate"]["spec"]}


@dataclass
class Workload:
    """A workload of any kind, or a bare pod, that a generator is still changing."""

    kind: str
    namespace: str
    name: str
    pod_spec: dict
    replicas: int = 1
    # Further fields of the controller's spec.
    spec_fields: dict = field(default_factory=dict)

    @property
    def labels(self) -> dict:
        return {"app": self.name}

    @property
    def main_container(self) -> dict:
        return self.pod_spec["containers"][0]

    def request(self, resource: str, quantity: str) -> None:
        self.main_container.setdefault("resources", {}).setdefault("requests", {})[resource] = quantity

    def select(self, label: str, value: str) -> None:
        """Adds to the node selector."""
        self.pod_spec.setdefault("nodeSelector", {})[label] = value

    def require_nodes(self, label: str, *values: str) -> None:
        """Adds to the required node affinity."""
        required = self.pod_spec.setdefault("affinity", {}).setdefault("nodeAffinity", {}).setdefault(REQUIRED, {})
        term = required.setdefault("nodeSelectorTerms", [{"matchExpressions": []}])[0]
        term["matchExpressions"].append({"key": label, "operator": "In", "values": list(values)})

    def require_pods(self, rule: str, labels: dict, topology_key: str, **fields) -> None:
        """Adds a required term to `rule`, which is `podAffinity` or `podAntiAffinity`."""
        term = {"labelSelector": {"matchLabels": labels}, "topologyKey": topology_key, **fields}
        self.pod_spec.setdefault("affinity", {}).setdefault(rule, {}).setdefault(REQUIRED, []).append(term)

    def spread(self, topology_key: str, when_unsatisfiable: str = "DoNotSchedule", **fields) -> None:
        constraint = {"maxSkew": 1, "topologyKey": topology_key, "whenUnsatisfiable": when_unsatisfiable}
        constraint |= {"labelSelector": {"matchLabels": self.labels}, **fields}
        self.pod_spec["topologySpreadConstraints"] = [constraint]

    def tolerate(self, **toleration) -> None:
        self.pod_spec.setdefault("tolerations", []).append(toleration)

    def use_host_port(self, port: int) -> None:
        self.main_container["ports"] = [{"containerPort": port, "hostPort": port}]

    def mount(self, volume: str) -> None:
        self.main_container["volumeMounts"] = [{"name": volume, "mountPath": f"/{volume}"}]

    def manifest(self) -> dict:
        """Returns a copy, which later changes to the workload do not reach."""
        manifest = make(self.kind, self.name, self.namespace, spec=self._make_spec())
        manifest["metadata"]["labels"] = self.labels
        return copy.deepcopy(manifest)

    def _make_spec(self) -> dict:
        if self.kind == "Pod":
            return self.pod_spec
        template = {"metadata": {"labels": self.labels}, "spec": self.pod_spec}
        if self.kind in ("Job", "CronJob"):
            template["spec"] = self.pod_spec | {"restartPolicy": "Never"}
            job = {"parallelism": self.replicas, "completions": self.replicas, "template": template}
            return job if self.kind == "Job" else {"schedule": "0 3 * * *", "jobTemplate": {"spec": job}}
        spec = {"selector": {"matchLabels": self.labels}, "template": template, **self.spec_fields}
        return spec if self.kind == "DaemonSet" else spec | {"replicas": self.replicas}
