"""Writes a seeded dump with 30 running pods on each node, and one stuck pod for every five nodes.

No two stuck pods are alike, and every pod has its ReplicaSet and Deployment. Pods carry the bulk that real ones do
(env, probes, managedFields and status), which makes each about 4.5 kB.
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from random import Random

from conformance.objects import HOSTNAME, REQUIRED, ZONE, make

PODS_PER_NODE = 30
NAMESPACES = 50
POOLS = 20
FIRST_TAINTED_POOL = 14
# The cpu and memory of each size of node. A size is twice as large as the one before it.
NODE_SIZES = [("7910m", "29Gi"), ("15890m", "60Gi"), ("31850m", "120Gi")]
CREATED = "2026-01-01T00:00:00Z"


def write_dump(node_count, path):
    """Writes one object at a time, since the largest dump would take gigabytes of memory."""
    with path.open("w") as file:
        file.write('{"apiVersion":"v1","items":[')
        separator = ""
        for manifest in _generate_objects(node_count):
            file.write(separator + json.dumps(manifest, separators=(",", ":")))
            separator = ","
        file.write('],"kind":"List"}\n')


def _generate_objects(node_count):
    """Each workload is known by a number, `app`, from which its names and its namespace follow."""
    random = Random(node_count)
    app_count = max(PODS_PER_NODE, node_count)
    for number in range(NAMESPACES):
        yield make("Namespace", f"team-{number}")
    for node in range(node_count):
        yield _make_node(random, node)

    first_pods = {}
    replicas = Counter()
    for node in range(node_count):
        for app in random.sample(range(app_count), PODS_PER_NODE):
            pod = _make_running_pod(random, app, node)
            first_pods.setdefault(app, pod)
            replicas[app] += 1
            yield pod
    for app, pod in first_pods.items():
        yield from _make_owners(pod, replicas[app])

    for number, neighbour in enumerate(random.sample(sorted(first_pods), node_count // 5)):
        app = neighbour + NAMESPACES * app_count  # a new workload in its neighbour's namespace
        pod = _make_pod(f"app-{app}-stuck", app, f"{100 + number}m", f"{256 + number}Mi")
        _add_blocker(random, pod["spec"], number, neighbour, node_count)
        yield pod
        yield from _make_owners(pod, 1)


def _size_of(node):
    return node % POOLS % len(NODE_SIZES)


def _make_node(random, node):
    pool = f"pool-{node % POOLS}"
    cpu, memory = NODE_SIZES[_size_of(node)]
    resources = {"cpu": cpu, "memory": memory, "pods": "110", "ephemeral-storage": "90Gi"}
    taints = []
    if node % POOLS >= FIRST_TAINTED_POOL:
        taints.append({"key": "dedicated", "value": pool, "effect": "NoSchedule"})
    status = {
        "capacity": resources,
        "allocatable": resources,
        "nodeInfo": {"kubeletVersion": "v1.34.3"},
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    manifest = make("Node", f"node-{node}", spec={"taints": taints}, status=status)
    manifest["metadata"]["labels"] = {
        HOSTNAME: f"node-{node}",
        ZONE: f"zone-{random.choice('abc')}",
        "kubernetes.io/os": "linux",
        "pool": pool,
        "eks.amazonaws.com/nodegroup": pool,
    }
    return manifest


def _make_pod(name, app, cpu, memory):
    env = [{"name": f"SETTING_{number}", "value": f"{app}-value-{number}"} for number in range(16)]
    probe = {"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10, "timeoutSeconds": 1}
    main = {
        "name": "app",
        "image": f"example.invalid/app-{app}:1",
        "env": env,
        "livenessProbe": probe,
        "readinessProbe": probe,
        "resources": {"requests": {"cpu": cpu, "memory": memory}},
    }
    proxy = {
        "name": "proxy",
        "image": "example.invalid/proxy:1",
        "resources": {"requests": {"cpu": "10m", "memory": "40Mi"}},
    }
    tolerations = [
        {"key": f"node.kubernetes.io/{taint}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
        for taint in ("not-ready", "unreachable")
    ]
    owner = {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "name": f"app-{app}-{app:08x}",
        "controller": True,
        "uid": f"00000000-0000-4000-8000-{app:012x}",
    }
    spec = {
        "priority": 0,
        "schedulerName": "default-scheduler",
        "containers": [main, proxy],
        "tolerations": tolerations,
    }
    pod = make("Pod", name, f"team-{app % NAMESPACES}", spec=spec, status={"phase": "Pending"})
    pod["metadata"] |= {
        "creationTimestamp": CREATED,
        "labels": {"app": f"app-{app}", "pod-template-hash": f"{app:08x}", "app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"prometheus.io/scrape": "true", "checksum/config": f"{app:064x}"},
        "ownerReferences": [owner],
        "managedFields": [_make_managed_fields(env)],
    }
    return pod


def _make_managed_fields(env):
    fields = {f'k:{{"name":"{variable["name"]}"}}': {".": {}, "f:name": {}, "f:value": {}} for variable in env}
    return {
        "manager": "kube-controller-manager",
        "operation": "Update",
        "apiVersion": "v1",
        "time": CREATED,
        "fieldsType": "FieldsV1",
        "fieldsV1": {"f:spec": {"f:containers": {'k:{"name":"app"}': {"f:env": fields}}}},
    }


def _make_running_pod(random, app, node):
    scale = 2 ** _size_of(node)
    cpu = f"{random.randrange(100, 240) * scale}m"
    memory = f"{random.randrange(400, 900) * scale}Mi"
    pod = _make_pod(f"app-{app}-on-{node}", app, cpu, memory)
    pod["spec"]["nodeName"] = f"node-{node}"
    if app % 10 == 0:
        pod["spec"]["affinity"] = _make_anti_affinity(app, HOSTNAME)
    conditions = ("Initialized", "Ready", "ContainersReady", "PodScheduled")
    pod["status"] = {
        "phase": "Running",
        "startTime": CREATED,
        "qosClass": "Burstable",
        "conditions": [{"type": name, "status": "True", "lastTransitionTime": CREATED} for name in conditions],
        "containerStatuses": [_make_container_status(random, app, name) for name in ("app", "proxy")],
    }
    return pod


def _make_container_status(random, app, name):
    return {
        "name": name,
        "ready": True,
        "restartCount": 0,
        "image": f"example.invalid/{name}:1",
        "imageID": f"sha256:{app:064x}",
        "containerID": f"containerd://{random.getrandbits(256):064x}",
        "state": {"running": {"startedAt": CREATED}},
    }


def _make_anti_affinity(app, topology_key):
    term = {"topologyKey": topology_key, "labelSelector": {"matchLabels": {"app": f"app-{app}"}}}
    return {"podAntiAffinity": {REQUIRED: [term]}}


def _add_blocker(random, spec, number, neighbour, node_count):
    """Takes five ways of getting stuck in turn. The number also goes into the amounts, to make each pod different."""
    requests = spec["containers"][0]["resources"]["requests"]
    match number % 5:
        case 0:
            requests["cpu"] = f"{20000 + number}m"
        case 1:
            spec["nodeSelector"] = {"pool": f"pool-{FIRST_TAINTED_POOL + number % (POOLS - FIRST_TAINTED_POOL)}"}
        case 2:
            spec["affinity"] = _make_anti_affinity(neighbour, "kubernetes.io/os")
        case 3:
            spec["nodeSelector"] = {HOSTNAME: f"node-{random.randrange(node_count)}"}
            requests["memory"] = f"{70000 + number}Mi"
        case 4:
            requests["cpu"] = f"{18000 + number}m"
            constraint = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
            constraint["labelSelector"] = {"matchLabels": {"app": f"app-{neighbour}"}}
            spec["topologySpreadConstraints"] = [constraint]


def _make_owners(pod, replicas):
    """Returns the Deployment and the ReplicaSet whose template is that pod."""
    labels = pod["metadata"]["labels"]
    [reference] = pod["metadata"]["ownerReferences"]
    pod_spec = {key: value for key, value in pod["spec"].items() if key not in ("nodeName", "priority", "tolerations")}
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": {"app": labels["app"]}},
        "template": {"metadata": {"labels": labels}, "spec": pod_spec},
    }
    shared = {"namespace": pod["metadata"]["namespace"], "creationTimestamp": CREATED}
    identity = {"name": labels["app"], "uid": reference["uid"].replace("-8000-", "-9000-")}
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": identity | shared, "spec": spec}
    metadata = {"name": reference["name"], "uid": reference["uid"], **shared}
    metadata["ownerReferences"] = [reference | {"kind": "Deployment"} | identity]
    replica_set = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "spec": spec, "metadata": metadata}
    return deployment, replica_set


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.big_cluster", description=__doc__)
    parser.add_argument("node_count", type=int, metavar="NODES")
    parser.add_argument("path", type=Path, metavar="OUT.json")
    options = parser.parse_args()
    write_dump(options.node_count, options.path)
