"""Writes a seeded dump, or manifests, that grows along one axis.

Dumps, for --from. The nodes are node-0, node-1, ... in three zones, with 16 CPUs each.
  outage      SIZE different Deployments wait after zone-c went down; SIZE/4 nodes, the others nearly full
  backlog     SIZE Jobs of one kind queue for 50 full nodes
  urgent      SIZE different pods of high priority may preempt; SIZE/4 full nodes, every workload with a budget
  apart       SIZE nodes with room, 20 pods each, every workload with anti-affinity and a zone spread; 10 wait
  roomy       SIZE nodes with room, 20 plain pods each; 10 wait
  agents      SIZE nodes and 10 DaemonSets; every fifth node is too full for three of them
  volumes     SIZE StatefulSet pods on local volumes, of which a tenth wait for a volume; SIZE/10 nodes
  events      SIZE events about the pods of 50 nodes; 10 wait
  namespaces  SIZE namespaces, each with a quota, a LimitRange and a Deployment; a tenth are over quota

Manifests, for `check -f` against a `roomy` dump.
  replicas    one Deployment of SIZE replicas, spread over zones and nodes
  release     SIZE different Deployments of 3 replicas with anti-affinity
"""

import argparse
import json
from pathlib import Path
from random import Random

from conformance.objects import API_VERSIONS, HOSTNAME, REQUIRED, ZONE, name_of, namespace_of, of_kind

CREATED = "2026-01-01T00:00:00Z"
NOW = "2026-01-01T01:00:00Z"
TEAMS = 20
PODS_PER_NODE = 20
REPLICAS = 6
OVERSIZED_PODS = 10


def write_shape(shape, size, path):
    if shape in DUMPS:
        teams = [_make_object("Namespace", f"team-{number}") for number in range(TEAMS)]
        objects = [*teams, *DUMPS[shape](Random(1), size)]
    else:
        objects = MANIFESTS[shape](size)
    lines = ",\n".join(json.dumps(manifest, separators=(",", ":")) for manifest in objects)
    path.write_text(f'{{"apiVersion":"v1","items":[\n{lines}\n],"kind":"List"}}\n')


def _generate_outage(random, size):
    node_count = size // 4
    yield from _generate_nodes(node_count, failed_zone="zone-c")
    healthy_nodes = [node for node in range(node_count) if _zone_of(node) != "zone-c"]
    yield from _fill_nodes(random, healthy_nodes, 780)
    for number in range(size):
        app = f"hit-{number}"
        pod_spec = _make_pod_spec(500 + number % 1500)
        if number % 2:
            pod_spec |= _make_spread(app, ZONE)
        yield from _make_deployment(app, _draw_team(random), pod_spec, [None])


def _generate_backlog(_random, size):
    node_count = 50
    jobs_per_node = 4
    running_jobs = node_count * jobs_per_node
    yield from _generate_nodes(node_count)
    for number in range(running_jobs + size):
        pod_spec = _make_pod_spec(4000, restartPolicy="Never")
        job = _make_workload("Job", f"render-{number}", "team-0", pod_spec, parallelism=1, completions=1)
        yield job
        yield _make_pod(job, "x", number // jobs_per_node if number < running_jobs else None)


def _generate_urgent(random, size):
    node_count = size // 4
    yield from _generate_nodes(node_count)
    yield _make_object("PriorityClass", "urgent", value=1000)
    for manifest in _fill_nodes(random, range(node_count), 780):
        yield manifest
        if manifest["kind"] == "Deployment":
            yield _make_budget(manifest)
    for number in range(size):
        pod_spec = _make_pod_spec(1000 + number, priority=1000, priorityClassName="urgent")
        yield from _make_deployment(f"urgent-{number}", _draw_team(random), pod_spec, [None])


def _generate_roomy(random, size, *, apart=False):
    yield from _generate_nodes(size)
    yield from _fill_nodes(random, range(size), 400, apart=apart)
    for number in range(OVERSIZED_PODS):
        yield from _make_deployment(f"giant-{number}", _draw_team(random), _make_pod_spec(12000 + number), [None])


def _generate_apart(random, size):
    return _generate_roomy(random, size, apart=True)


def _generate_agents(random, size):
    full_nodes = range(0, size, 5)
    yield from _generate_nodes(size)
    yield from _fill_nodes(random, full_nodes, 760)
    for number in range(10):
        daemon_set = _make_workload("DaemonSet", f"agent-{number}", "team-0", _make_pod_spec(110))
        yield daemon_set
        for node in range(size):
            term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [f"node-{node}"]}]}
            affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}
            is_waiting = number >= 7 and node in full_nodes
            yield _make_pod(daemon_set, node, None if is_waiting else node, affinity=affinity)


def _generate_volumes(_random, size):
    yield from _generate_nodes(size // 10)
    yield _make_object(
        "StorageClass", "local", provisioner="kubernetes.io/no-provisioner", volumeBindingMode="WaitForFirstConsumer"
    )
    for number in range(size):
        node = number // 10
        is_bound = number % 10 != 0
        claim = _make_claim(number, is_bound=is_bound)
        stateful_set = _make_workload("StatefulSet", f"db-{number}", "team-0", _make_pod_spec(500), replicas=1)
        volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": name_of(claim)}}]
        yield _make_local_volume(number, node, claim if is_bound else None)
        yield claim
        yield stateful_set
        yield _make_pod(stateful_set, 0, node if is_bound else None, volumes=volumes)


def _generate_events(random, size):
    objects = list(_generate_roomy(random, 50))
    yield from objects
    pods = of_kind("Pod", objects)
    running_pods = pods[:-OVERSIZED_PODS]
    waiting_pods = pods[-OVERSIZED_PODS:]
    for number in range(size):
        if number % 2:
            node_count = 50 + number % 40
            message = f"0/{node_count} nodes are available: {node_count} Insufficient cpu."
            yield _make_event(random.choice(waiting_pods), number, "FailedScheduling", message)
        else:
            message = f"Readiness probe failed: timeout {number}"
            yield _make_event(random.choice(running_pods), number, "Unhealthy", message)


def _generate_namespaces(_random, size):
    node_count = size // 10
    hard = {"requests.cpu": "1"}
    limits = [{"type": "Container", "defaultRequest": {"cpu": "100m"}}]
    yield from _generate_nodes(node_count)
    for number in range(size):
        namespace = f"tenant-{number}"
        yield _make_object("Namespace", namespace)
        yield _make_object("LimitRange", "defaults", namespace, spec={"limits": limits})
        yield _make_object(
            "ResourceQuota", "share", namespace, spec={"hard": hard}, status={"hard": hard, "used": hard}
        )
        nodes = [number // 10, (number // 10 + 1) % node_count]
        deployment, replica_set, *pods = _make_deployment(f"site-{number}", namespace, _make_pod_spec(500), nodes)
        if number % 10 == 0:
            deployment["spec"]["replicas"] = replica_set["spec"]["replicas"] = 3
            replica_set["status"] = {"replicas": 2, "conditions": [_make_quota_failure(replica_set)]}
        yield from (deployment, replica_set, *pods)


def _generate_replicas(size):
    pod_spec = _make_pod_spec(100) | _make_spread("wide", ZONE, HOSTNAME)
    yield _make_workload("Deployment", "wide", "team-0", pod_spec, replicas=size)


def _generate_release(size):
    for number in range(size):
        app = f"new-{number}"
        pod_spec = _make_pod_spec(50 + number % 200) | _make_anti_affinity(app)
        yield _make_workload("Deployment", app, "team-0", pod_spec, replicas=3)


DUMPS = {
    "outage": _generate_outage,
    "backlog": _generate_backlog,
    "urgent": _generate_urgent,
    "apart": _generate_apart,
    "roomy": _generate_roomy,
    "agents": _generate_agents,
    "volumes": _generate_volumes,
    "events": _generate_events,
    "namespaces": _generate_namespaces,
}
MANIFESTS = {"replicas": _generate_replicas, "release": _generate_release}


def _zone_of(node):
    return f"zone-{'abc'[node % 3]}"


def _draw_team(random):
    return f"team-{random.randrange(TEAMS)}"


def _generate_nodes(count, failed_zone=None):
    resources = {"cpu": "16", "memory": "64Gi", "pods": "110"}
    for node in range(count):
        name = f"node-{node}"
        ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": NOW, "lastTransitionTime": CREATED}
        taints = []
        if _zone_of(node) == failed_zone:
            ready["status"] = "Unknown"
            taints = [
                {"key": "node.kubernetes.io/unreachable", "effect": effect, "timeAdded": CREATED}
                for effect in ("NoSchedule", "NoExecute")
            ]
        labels = {HOSTNAME: name, ZONE: _zone_of(node), "eks.amazonaws.com/nodegroup": f"pool-{node % 6}"}
        status = {"capacity": resources, "allocatable": resources, "conditions": [ready]}
        status["nodeInfo"] = {"kubeletVersion": "v1.34.3"}
        yield _make_object("Node", name, labels=labels, spec={"taints": taints}, status=status)


def _fill_nodes(random, nodes, millicores, *, apart=False):
    """Yields Deployments that put 20 pods on each node. `apart` gives them anti-affinity and a zone spread."""
    for layer in range(PODS_PER_NODE):
        for start in range(0, len(nodes), REPLICAS):
            app = f"app-{layer}-{start}"
            pod_spec = _make_pod_spec(millicores)
            if apart:
                pod_spec |= _make_anti_affinity(app) | _make_spread(app, ZONE)
            yield from _make_deployment(app, _draw_team(random), pod_spec, nodes[start : start + REPLICAS])


def _make_object(kind, name, namespace=None, labels=None, owner=None, **fields):
    metadata = {"name": name, "uid": f"{kind}-{name}", "creationTimestamp": CREATED, "labels": labels or {}}
    if namespace:
        metadata["namespace"] = namespace
    if owner:
        reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True}
        metadata["ownerReferences"] = [reference | {"name": name_of(owner), "uid": owner["metadata"]["uid"]}]
    return {"apiVersion": API_VERSIONS[kind], "kind": kind, "metadata": metadata, **fields}


def _make_pod_spec(millicores, **fields):
    resources = {"requests": {"cpu": f"{millicores}m", "memory": "256Mi"}}
    return {"containers": [{"name": "app", "image": "example.invalid/app:1", "resources": resources}], **fields}


def _make_anti_affinity(app):
    term = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": app}}}
    return {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}


def _make_spread(app, *topology_keys):
    selector = {"matchLabels": {"app": app}}
    constraints = [
        {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}
        for key in topology_keys
    ]
    return {"topologySpreadConstraints": constraints}


def _make_workload(kind, app, namespace, pod_spec, owner=None, name=None, **spec):
    labels = {"app": app}
    template = {"metadata": {"labels": labels}, "spec": pod_spec}
    spec = {"selector": {"matchLabels": labels}, "template": template, **spec}
    return _make_object(kind, name or app, namespace, labels, owner, spec=spec)


def _make_deployment(app, namespace, pod_spec, nodes):
    """Returns a Deployment, its ReplicaSet, and a pod for each of the nodes. None gives a pod that waits."""
    deployment = _make_workload("Deployment", app, namespace, pod_spec, replicas=len(nodes))
    replica_set = _make_workload(
        "ReplicaSet", app, namespace, pod_spec, deployment, f"{app}-5d9c7", replicas=len(nodes)
    )
    pods = [_make_pod(replica_set, index, node) for index, node in enumerate(nodes)]
    return [deployment, replica_set, *pods]


def _make_pod(owner, suffix, node, **spec_fields):
    """Returns a pod that runs on the node with this number, or that waits if it is None."""
    spec = owner["spec"]["template"]["spec"] | spec_fields
    if node is None:
        phase = "Pending"
        condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    else:
        spec["nodeName"] = f"node-{node}"
        phase = "Running"
        condition = {"type": "Ready", "status": "True"}
    status = {"phase": phase, "conditions": [condition | {"lastTransitionTime": CREATED}]}
    name = f"{name_of(owner)}-{suffix}"
    return _make_object("Pod", name, namespace_of(owner), owner["metadata"]["labels"], owner, spec=spec, status=status)


def _make_budget(deployment):
    spec = {"maxUnavailable": 1, "selector": deployment["spec"]["selector"]}
    status = {"disruptionsAllowed": 1}
    return _make_object("PodDisruptionBudget", name_of(deployment), namespace_of(deployment), spec=spec, status=status)


def _make_claim(number, *, is_bound):
    """An unbound claim asks for more than any volume has."""
    spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": "local"}
    spec["resources"] = {"requests": {"storage": "50Gi" if is_bound else "100Gi"}}
    claim = _make_object(
        "PersistentVolumeClaim", f"data-db-{number}-0", "team-0", status={"phase": "Pending"}, spec=spec
    )
    claim["metadata"]["annotations"] = {}
    if is_bound:
        claim["metadata"]["annotations"]["pv.kubernetes.io/bind-completed"] = "yes"
        claim["spec"]["volumeName"] = f"disk-{number}"
        claim["status"]["phase"] = "Bound"
    return claim


def _make_local_volume(number, node, claim):
    spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": "local"}
    if claim:
        spec["claimRef"] = {"namespace": namespace_of(claim), "name": name_of(claim), "uid": claim["metadata"]["uid"]}
    term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [f"node-{node}"]}]}
    spec |= {"capacity": {"storage": "50Gi"}, "local": {"path": "/mnt/disk"}}
    spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    status = {"phase": "Bound" if claim else "Available"}
    return _make_object("PersistentVolume", f"disk-{number}", status=status, spec=spec)


def _make_event(pod, number, reason, message):
    subject = {"kind": "Pod", "name": name_of(pod), "namespace": namespace_of(pod), "uid": pod["metadata"]["uid"]}
    fields = {"type": "Warning", "lastTimestamp": NOW, "message": message, "reason": reason, "involvedObject": subject}
    return _make_object("Event", f"{name_of(pod)}.{number:x}", namespace_of(pod), **fields)


def _make_quota_failure(replica_set):
    message = (
        f'pods "{name_of(replica_set)}-x" is forbidden: exceeded quota: share, '
        "requested: requests.cpu=500m, used: requests.cpu=1, limited: requests.cpu=1"
    )
    return {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": message}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        "python -m benchmarks.hard_clusters", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("shape", choices=[*DUMPS, *MANIFESTS], metavar="SHAPE")
    parser.add_argument("size", type=int, metavar="SIZE")
    parser.add_argument("path", type=Path, metavar="OUT.json")
    options = parser.parse_args()
    write_shape(options.shape, options.size, options.path)
