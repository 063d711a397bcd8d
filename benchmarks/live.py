"""`why -A` on a real control plane, against kubectl and against the real scheduler."""

import json
import time
import uuid

from benchmarks.timing import UNPEND, best, compare, measure
from conformance.control_plane.etcd import Etcd
from conformance.control_plane.plane import ControlPlane
from conformance.control_plane.processes import TIMEOUT_SECONDS
from conformance.objects import key_of
from conformance.verdicts.extender import Extender

_FOLDERS = {
    "Namespace": "namespaces",
    "Node": "minions",
    "Pod": "pods",
    "Deployment": "deployments",
    "ReplicaSet": "replicasets",
}


def _store(plane, objects):
    """Straight into etcd, since the API would take minutes."""
    etcd = Etcd(plane.etcd_port)
    for one in objects:
        metadata = one["metadata"]
        metadata.setdefault("uid", str(uuid.uuid4()))
        name = "/".join(filter(None, (metadata.get("namespace"), metadata["name"])))
        etcd.put(f"/registry/{_FOLDERS[one['kind']]}/{name}", one)


def _scheduler_seconds(plane, waiting):
    """From its start until it has written a verdict on each pod. The extender keeps it from binding any."""
    since = plane.api.request("GET", "/api/v1/pods?limit=1")["metadata"]["resourceVersion"]
    with Extender() as extender:
        started = time.perf_counter()
        scheduler = plane.start_scheduler({"extenders": [extender.config]})
        try:
            for pod in plane.api.watch("v1", "Pod", since, seconds=int(TIMEOUT_SECONDS)):
                waiting -= {key_of(pod)}
                if not waiting:
                    return time.perf_counter() - started
        finally:
            scheduler.stop()
    raise TimeoutError("the scheduler did not try every pod")


def against_kubectl(dump):
    with ControlPlane() as plane:
        _store(plane, json.loads(dump.read_bytes())["items"])
        access = ["--kubeconfig", plane.kubeconfig(), "-A", "-o", "json"]
        kubectl = [plane.programs.kubectl, "get", "nodes,pods", "--cache-dir", plane.folder / "cache", *access]
        ours, theirs = best(lambda: measure([UNPEND, "why", *access]), lambda: measure(kubectl))
        stuck = {f"{pod['namespace']}/{pod['name']}" for pod in json.loads(ours.output)["pods"]}
        print(f"live: {len(json.loads(theirs.output)['items'])} nodes and pods, {len(stuck)} stuck")
        compare("  why -A / kubectl get nodes,pods -A -o json", ours.seconds, theirs.seconds, 0.35)
        compare("  why -A / the real scheduler's verdicts", ours.seconds, _scheduler_seconds(plane, stuck))
