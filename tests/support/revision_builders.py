"""Short ways to write a workload with several revisions. A time is a number of seconds before the dump was made."""

from typing import NamedTuple

from tests.support.builders import api_object, container, owned_by, pod
from tests.support.container_builders import DAY, MINUTE, ago, backing_off, ready_node, serving, status_of, waiting

NOT_FOUND = 'failed to pull and unpack image "example.invalid/app:2": example.invalid/app:2: not found'
# What a pod does: its phase, and its container's status. A pod that waits for a node has none.
WELL = "Running", serving()
CRASHING = "Running", backing_off()
NO_IMAGE = "Pending", status_of(waiting("ErrImagePull", NOT_FOUND))
UNSCHEDULED = "Pending", None


class Revision(NamedTuple):
    template: dict
    pods: tuple
    age: int


def revision(*pods, age=None, tag="1", memory="1Gi", spec=None, annotations=None, **fields):
    """A template and what each of its pods does. Further keywords go into the container."""
    app = container(requests={"memory": memory}, image=f"example.invalid/app:{tag}", **fields)
    metadata = {"labels": {"app": "p"}, "annotations": annotations or {}}
    return Revision({"metadata": metadata, "spec": {"containers": [app], **(spec or {})}}, pods, age)


def rollout(kind, *revisions, status=None, meta=None, **spec):
    """The workload `p` with these revisions, numbered from 1, and a node for each pod.

    Unless they have an age, the last is 12 minutes old, and the others some days.
    """
    records, pods = [], []
    for number, (template, states, given_age) in enumerate(revisions, 1):
        age = given_age or (12 * MINUTE if number == len(revisions) else (10 - number) * DAY)
        records.append(_build_record(kind, number, template, len(states), age))
        for state in states:
            pods.append(_build_pod(kind, len(pods), number, template, state, age))
    if kind == "StatefulSet":
        status = {"currentRevision": "p-h1", "updateRevision": f"p-h{len(revisions)}", **(status or {})}
        spec = {"updateStrategy": {"rollingUpdate": {"partition": 0}}, **spec}
    # A Deployment's surge is one pod more than it wants.
    replicas = max(len(states) for _, states, _ in revisions) if kind == "Deployment" else len(pods)
    spec = {"template": revisions[-1].template, "replicas": replicas, **spec}
    workload = api_object(kind, "p", "shop", meta, spec=spec, status=status or {})
    return [workload, *records, *pods, *(ready_node(f"n{index}") for index in range(len(pods)))]


def without_kind(kind, objects):
    return [item for item in objects if item["kind"] != kind]


def _build_record(kind, number, template, replicas, age):
    meta = {**owned_by(kind, "p"), "creationTimestamp": ago(age)}
    if kind == "Deployment":
        meta["annotations"] = {"deployment.kubernetes.io/revision": str(number)}
        return api_object("ReplicaSet", f"p-h{number}", "shop", meta, spec={"template": template, "replicas": replicas})
    data = {"spec": {"template": {"$patch": "replace", **template}}}
    record = api_object("ControllerRevision", f"p-h{number}", "shop", meta, revision=number, data=data)
    return record | {"apiVersion": "apps/v1"}


def _build_pod(kind, index, number, template, state, age):
    phase, container_status = state
    labels, spec = dict(template["metadata"]["labels"]), dict(template["spec"])
    owner = owned_by("ReplicaSet", f"p-h{number}") if kind == "Deployment" else owned_by(kind, "p")
    if kind != "Deployment":
        labels["controller-revision-hash"] = f"p-h{number}" if kind == "StatefulSet" else f"h{number}"
    if kind == "DaemonSet":
        pin = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [f"n{index}"]}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [pin]}}
        spec["affinity"] = {"nodeAffinity": required}
    status = {"phase": phase}
    if container_status:
        ready = {"type": "Ready", "status": str(container_status["ready"]), "lastTransitionTime": ago(age)}
        status |= {"startTime": ago(age), "conditions": [ready], "containerStatuses": [container_status]}
    node_name = f"n{index}" if container_status else None
    meta = {**owner, "creationTimestamp": ago(age)}
    return pod(f"p-{index}", on=node_name, labels=labels, meta=meta, status=status, **spec)
