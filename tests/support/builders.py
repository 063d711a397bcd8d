"""Short ways to write Kubernetes objects. Further keywords go into the spec."""

import json
from importlib.resources import files

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
_GROUPS = {
    "apps/v1": ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"),
    "batch/v1": ("Job", "CronJob"),
    "policy/v1": ("PodDisruptionBudget",),
    "storage.k8s.io/v1": ("StorageClass", "CSINode", "CSIDriver", "CSIStorageCapacity", "VolumeAttachment"),
    "scheduling.k8s.io/v1": ("PriorityClass",),
    "node.k8s.io/v1": ("RuntimeClass",),
    "metrics.k8s.io/v1beta1": ("PodMetrics",),
    "resource.k8s.io/v1": ("ResourceClaim", "DeviceClass", "ResourceSlice"),
}


def timestamp(minute):
    return f"2026-01-01T10:{minute:02}:00Z"


def api_object(kind, name, namespace=None, meta=None, **body):
    version = next((version for version, kinds in _GROUPS.items() if kind in kinds), "v1")
    where = {"namespace": namespace} if namespace else {}
    metadata = {"name": name, **where, "uid": f"uid-{name}", "creationTimestamp": timestamp(0), **(meta or {})}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **body}


def clock(minute):
    """Makes it this minute in a dump."""
    return api_object("Namespace", "clock", meta={"creationTimestamp": timestamp(minute)})


def node(name, labels=None, allocatable=None, status=None, **spec):
    resources = {"cpu": "2", "memory": "4Gi", "pods": "110", **(allocatable or {})}
    meta = {"labels": {HOST: name, **(labels or {})}}
    return api_object("Node", name, meta=meta, spec=spec, status={"allocatable": resources, **(status or {})})


def taint(key, value="", effect="NoSchedule"):
    return {"key": key, "value": value, "effect": effect}


def container(name="app", requests=None, **fields):
    return {"name": name, "image": f"example.invalid/{name}:1", "resources": {"requests": requests or {}}, **fields}


def owned_by(kind, name):
    return {"ownerReferences": [{"kind": kind, "name": name, "uid": f"uid-{name}", "controller": True}]}


def pod(name="p", requests=None, *, on=None, namespace="shop", labels=None, meta=None, status=None, **spec):
    spec = {"containers": [container(requests=requests)], **({"nodeName": on} if on else {}), **spec}
    status = {"phase": "Running" if on else "Pending", **(status or {})}
    return api_object("Pod", name, namespace, {"labels": labels or {}, **(meta or {})}, spec=spec, status=status)


def unschedulable_status(message):
    """The status of a pod for which the scheduler recorded this."""
    return {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}]}


def expression(key, operator, *values):
    return {"key": key, "operator": operator, "values": values}


def node_affinity(*terms):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}


def affinity_term(key=HOST, **labels):
    return {"topologyKey": key, "labelSelector": {"matchLabels": labels}}


def pod_affinity(*terms):
    return {"podAffinity": {REQUIRED: terms}}


def pod_anti_affinity(*terms):
    return {"podAntiAffinity": {REQUIRED: terms}}


def spread(key=ZONE, **fields):
    return {**affinity_term(key, app="web"), "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **fields}


def claim_volumes(*claims):
    return [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]


def claim(name="data", volume=None, annotations=None, size="1Gi", **spec):
    all_annotations = {**({"pv.kubernetes.io/bind-completed": "yes"} if volume else {}), **(annotations or {})}
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": size}},
        "volumeName": volume,
        **spec,
    }
    return api_object("PersistentVolumeClaim", name, "shop", {"annotations": all_annotations}, spec=spec)


def volume(name="pv", needs=None, labels=None, **spec):
    terms = [{"matchExpressions": [expression(key, "In", value) for key, value in (needs or {}).items()]}]
    affinity = {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}} if needs else {}
    csi = {"driver": "disk.example", "volumeHandle": name}
    spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "csi": csi, **affinity, **spec}
    return api_object("PersistentVolume", name, meta={"labels": labels or {}}, spec=spec, status={"phase": "Available"})


def storage_class(name="disk", mode="WaitForFirstConsumer", provisioner="disk.example", **body):
    return api_object("StorageClass", name, provisioner=provisioner, volumeBindingMode=mode, **body)


def attachment(volume_name, node_name, **status):
    spec = {"attacher": "disk.example", "nodeName": node_name, "source": {"persistentVolumeName": volume_name}}
    return api_object("VolumeAttachment", f"{volume_name}-{node_name}", spec=spec, status={"attached": True, **status})


def event(reason, message, about=("Pod", "p"), minute=0, warning=True):
    subject = {"kind": about[0], "name": about[1], "namespace": "shop", "uid": f"uid-{about[1]}"}
    body = {"reason": reason, "message": message, "type": "Warning" if warning else "Normal"}
    return api_object(
        "Event",
        f"{about[1]}.{reason}.{minute}",
        "shop",
        involvedObject=subject,
        lastTimestamp=timestamp(minute),
        **body,
    )


def blocker_codes_by_node(entry):
    """Each infeasible node's blocker codes."""
    return {
        name: [blocker["code"] for blocker in group["blockers"]]
        for group in entry["nodeGroups"]
        for name in group["nodes"]
    }


def workload(kind, name="p", replicas=1, on=(), *, pod_spec=None, requests=None, pending=None, **spec):
    """A controller and its pods: one running on each node of `on`, and the others Pending."""
    labels = {"app": name}
    template = {
        "metadata": {"labels": labels},
        "spec": {"containers": [container(requests=requests)], **(pod_spec or {})},
    }
    controller = ("ReplicaSet", f"{name}-1") if kind == "Deployment" else (kind, name)
    node_names = [*on, *[None] * (replicas - len(on) if pending is None else pending)]
    pods = [
        pod(f"{name}-{number}", on=node_name, labels=labels, meta=owned_by(*controller), **template["spec"])
        for number, node_name in enumerate(node_names)
    ]
    spec = {"template": template, "parallelism" if kind == "Job" else "replicas": replicas, **spec}
    meta = {**owned_by(kind, name), "annotations": {"deployment.kubernetes.io/revision": "1"}}
    replica_sets = [
        api_object("ReplicaSet", f"{name}-1", "shop", meta, spec={"template": template, "replicas": replicas})
    ]
    return [api_object(kind, name, "shop", spec=spec), *(replica_sets if kind == "Deployment" else ()), *pods]


def read_demo_cluster(name):
    """The objects of a bundled cluster."""
    return json.loads((files("unpend") / "demo_clusters" / f"{name}.json").read_text())["items"]


def find_object(objects, kind, name):
    return next(item for item in objects if item["kind"] == kind and item["metadata"]["name"].startswith(name))


def states_by_node(agent):
    """Each node's state or, where it is blocked, its codes."""
    return {
        entry["name"]: [blocker["code"] for blocker in entry["blockers"]] or entry["state"] for entry in agent["nodes"]
    }


def outcomes(ran):
    """For each workload of a forecast: how many pods are placed and wanted, and the outcome."""
    return {entry["name"]: (entry["placed"], entry["wanted"], entry["outcome"]) for entry in ran.report["workloads"]}
