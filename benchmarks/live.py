"""Times `why -A` on a real control plane, against kubectl and against the real scheduler."""

import json
import time
import uuid

from benchmarks.timing import UNPEND, measure, report_ratio, take_quickest
from conformance.control_plane.etcd import Etcd
from conformance.control_plane.plane import ControlPlane
from conformance.control_plane.processes import TIMEOUT_SECONDS
from conformance.objects import key_of
from conformance.verdicts.extender import Extender

_ETCD_FOLDERS = {
    "Namespace": "namespaces",
    "Node": "minions",
    "Pod": "pods",
    "Deployment": "deployments",
    "ReplicaSet": "replicasets",
}


def compare_with_kubectl(dump):
    with ControlPlane() as plane:
        _store_objects(plane, json.loads(dump.read_bytes())["items"])
        flags = ["--kubeconfig", plane.kubeconfig(), "-A", "-o", "json"]
        kubectl_get = [plane.programs.kubectl, "get", "nodes,pods", "--cache-dir", plane.folder / "cache", *flags]
        why, kubectl = take_quickest(lambda: measure([UNPEND, "why", *flags]), lambda: measure(kubectl_get))
        stuck_pods = {f"{pod['namespace']}/{pod['name']}" for pod in json.loads(why.output)["pods"]}
        print(f"live: {len(json.loads(kubectl.output)['items'])} nodes and pods, {len(stuck_pods)} stuck")
        report_ratio("  why -A / kubectl get nodes,pods -A -o json", why.seconds, kubectl.seconds, 0.35)
        report_ratio("  why -A / the real scheduler's verdicts", why.seconds, _time_scheduler(plane, stuck_pods))


def _store_objects(plane, objects):
    """Writes straight into etcd, since the API would take minutes."""
    etcd = Etcd(plane.etcd_port)
    for manifest in objects:
        manifest["metadata"].setdefault("uid", str(uuid.uuid4()))
        etcd.put(f"/registry/{_ETCD_FOLDERS[manifest['kind']]}/{key_of(manifest)}", manifest)


def _time_scheduler(plane, pod_keys):
    """Returns the seconds from its start until it has written a verdict on each pod. The extender lets it bind none."""
    untried = set(pod_keys)
    since = plane.api.read_resource_version()
    with Extender() as extender:
        started = time.perf_counter()
        with plane.start_scheduler({"extenders": [extender.config]}):
            for pod in plane.api.watch("v1", "Pod", since, seconds=TIMEOUT_SECONDS):
                untried.discard(key_of(pod))
                if not untried:
                    return time.perf_counter() - started
    raise TimeoutError("the scheduler did not try every pod")
