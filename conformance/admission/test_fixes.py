"""Workloads that an admission plugin refuses or changes, and the printed commands that get their pods placed."""

import json

import pytest

from conformance.builders.nodes import make_node, make_taint
from conformance.builders.workloads import make_container, make_workload
from conformance.control_plane.api import ApiError
from conformance.control_plane.kubelet import Kubelet
from conformance.control_plane.processes import wait_for
from conformance.objects import find_condition, is_terminating, make
from conformance.shell import UNPEND, Shell
from unpend.catalog.admission.plugins import (
    ALLOWED_TOLERATIONS_ANNOTATION,
    DEFAULT_TOLERATIONS_ANNOTATION,
    ENFORCE_LABEL,
    NODE_SELECTOR_ANNOTATIONS,
)

SELECTOR = NODE_SELECTOR_ANNOTATIONS[0]
GPU = "nvidia.com/gpu"


@pytest.fixture(scope="module", autouse=True)
def _nodes(plane):
    gpu_node = make_node("gpu", taints=[make_taint(GPU, "present")])
    gpu_node["status"]["allocatable"][GPU] = "2"
    batch_node = make_node("batch", labels={"pool": "batch"}, taints=[make_taint("dedicated", "batch")])
    for node in (make_node("worker", labels={"team": "payments"}), gpu_node, batch_node):
        plane.api.create(node)
    with Kubelet(plane):
        yield


@pytest.fixture
def shell(plane, tmp_path):
    user_shell = Shell(tmp_path)
    user_shell.log_in(plane)
    return user_shell


def create_namespace(plane, name, **metadata):
    namespace = make("Namespace", name)
    namespace["metadata"] |= metadata
    return plane.api.create(namespace)


def make_deployment(name, namespace, **pod_spec):
    return make_workload("Deployment", name, namespace, {"containers": [make_container(name)], **pod_spec})


def list_pods(plane, namespace):
    return [pod for pod in plane.api.items("v1", "Pod", namespace) if not is_terminating(pod)]


def wait_for_placed_pods(plane, namespace, count):
    def are_placed():
        pods = list_pods(plane, namespace)
        return len(pods) == count and all(pod["status"]["phase"] == "Running" for pod in pods)

    wait_for(f"{count} running pods", are_placed)


def wait_for_refusal(plane, namespace):
    def is_refused():
        return any(
            find_condition(item, "ReplicaFailure") for item in plane.api.items("apps/v1", "ReplicaSet", namespace)
        )

    wait_for("the refusal", is_refused)


def wait_for_unschedulable_pod(plane, namespace):
    def is_unschedulable():
        conditions = (find_condition(pod, "PodScheduled") for pod in list_pods(plane, namespace))
        return any(condition and condition["status"] == "False" for condition in conditions)

    wait_for("the scheduler's verdict", is_unschedulable)


def find_fixes(shell, namespace):
    report = json.loads(shell.check_output(*UNPEND, "fix", "-n", namespace, "-o", "json", code=1))
    return report["pods"][0]["fixes"]


def list_changed_kinds(fix):
    return [change["object"]["kind"] for change in fix["changes"]]


def test_a_fix_meets_a_level_that_is_newer_than_the_pods(plane, shell):
    namespace = create_namespace(plane, "portal")
    pod_spec = {"containers": [make_container("cache", 2100)]}
    plane.api.create(make_workload("StatefulSet", "cache", "portal", pod_spec, replicas=2))
    wait_for_unschedulable_pod(plane, "portal")
    plane.api.patch(namespace, {"metadata": {"labels": {ENFORCE_LABEL: "restricted"}}})
    shell.run_fix_commands(next(fix for fix in find_fixes(shell, "portal") if "CPU request" in fix["title"]))
    wait_for_placed_pods(plane, "portal", 2)
    plane.kubectl("-n", "portal", "delete", "statefulset/cache")


def test_a_typo_in_the_namespaces_selector_is_corrected(plane, shell):
    create_namespace(plane, "typo", annotations={SELECTOR: "team=paymnets"})
    plane.api.create(make_deployment("api", "typo"))
    wait_for_unschedulable_pod(plane, "typo")
    fix = find_fixes(shell, "typo")[0]
    assert list_changed_kinds(fix) == ["Namespace", "Pod"]
    shell.run_fix_commands(fix)
    wait_for_placed_pods(plane, "typo", 1)


def test_a_selector_that_conflicts_with_the_namespaces_is_dropped(plane, shell):
    create_namespace(plane, "conflict", annotations={SELECTOR: "team=payments"})
    plane.api.create(make_deployment("api", "conflict", nodeSelector={"team": "search"}))
    wait_for_refusal(plane, "conflict")
    shell.run_fix_commands(find_fixes(shell, "conflict")[0])
    wait_for_placed_pods(plane, "conflict", 1)


def test_a_gpu_pod_needs_no_toleration_of_its_own(plane, shell):
    create_namespace(plane, "ml")
    plane.api.create(make("ResourceQuota", "gpus", "ml", spec={"hard": {f"requests.{GPU}": "1"}}))
    wait_for("the quota's status", lambda: plane.api.items("v1", "ResourceQuota", "ml")[0]["status"].get("used"))
    containers = [{"name": "model", "image": "example.invalid/model", "resources": {"limits": {GPU: "1"}}}]
    plane.api.create(make_deployment("embed", "ml", containers=containers))
    wait_for_placed_pods(plane, "ml", 1)
    plane.api.create(make_deployment("infer", "ml", containers=containers))
    wait_for_refusal(plane, "ml")
    fix = find_fixes(shell, "ml")[0]
    assert list_changed_kinds(fix) == ["ResourceQuota"]
    shell.run_fix_commands(fix)
    wait_for_placed_pods(plane, "ml", 2)


def test_check_agrees_on_a_namespaces_tolerations(plane, shell):
    dedicated = {"key": "dedicated", "operator": "Equal", "value": "batch", "effect": "NoSchedule"}
    allowed = [
        dedicated,
        {"key": "node.kubernetes.io/memory-pressure", "operator": "Exists"},
        {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300},
    ]
    annotations = {
        DEFAULT_TOLERATIONS_ANNOTATION: json.dumps([dedicated]),
        ALLOWED_TOLERATIONS_ANNOTATION: json.dumps(allowed),
    }
    create_namespace(plane, "jobs", annotations=annotations)
    tolerations = {
        "none": [],
        "brief": [{"key": "spot", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60}],
        "endless": [{"key": "spot", "operator": "Exists", "effect": "NoExecute"}],
        "other-value": [dedicated | {"value": "web"}],
        "any-value": [{"key": "dedicated", "operator": "Exists", "effect": "NoSchedule"}],
        "any-taint": [{"operator": "Exists"}],
    }
    spec = {"containers": [make_container("job")], "nodeSelector": {"pool": "batch"}}
    pods = [make("Pod", name, "jobs", spec=spec | {"tolerations": items}) for name, items in tolerations.items()]
    manifests = "\n---\n".join(map(json.dumps, pods))
    report = json.loads(shell.check_output(*UNPEND, "check", "-f", "-", "-o", "json", stdin=manifests, code=1))

    def create(pod):
        try:
            plane.api.create(pod)
        except ApiError:
            return "no"
        return "fits"

    outcomes = {pod["metadata"]["name"]: create(pod) for pod in pods}
    assert {entry["name"]: entry["outcome"] for entry in report["workloads"]} == outcomes
    wait_for_placed_pods(plane, "jobs", 2)
