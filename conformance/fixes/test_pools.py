"""Fixes that add or resize nodes get the pods placed, on two clusters that no seed would draw."""

import json
from importlib.resources import files

import pytest

from conformance.builders.nodes import make_node
from conformance.builders.workloads import make_workload
from conformance.control_plane.kubelet import Kubelet
from conformance.control_plane.plane import ControlPlane
from conformance.control_plane.processes import run_command, wait_for
from conformance.fixes.applier import apply_change
from conformance.objects import make
from conformance.shell import UNPEND

DEMO = files("unpend") / "demo_clusters"
KEPT_METADATA = ("name", "namespace", "labels")
STATUS = {"nodeGroups": [{"name": "eks-web-1a2b", "health": {"minSize": 1, "maxSize": 1, "cloudProviderTarget": 1}}]}


@pytest.fixture
def plane():
    with ControlPlane(scheduler=True, controller_manager=True) as plane, Kubelet(plane):
        yield plane


def ask_for_first_fix(plane, *flags):
    result = run_command(*UNPEND, "fix", "-A", "--kubeconfig", plane.kubeconfig(), "-o", "json", *flags)
    assert result.returncode == 1, result.stderr
    return json.loads(result.stdout)["pods"][0]["fixes"][0]


def list_nodes_of(plane, app):
    """Returns the node of each of the app's pods that the scheduler has tried, or None where it found none."""
    pods = [pod for pod in plane.api.items("v1", "Pod") if pod["metadata"]["labels"]["app"] == app]
    return [pod["spec"].get("nodeName") for pod in pods if pod["status"].get("conditions")]


def make_app(kind, name, millicores, **spec):
    containers = [{"name": "main", "image": "example.com/app", "resources": {"requests": {"cpu": f"{millicores}m"}}}]
    return make_workload(kind, name, "default", {"containers": containers}, **spec)


def test_the_larger_control_plane_takes_the_autoscaler(plane):
    for manifest in json.loads((DEMO / "hetzner-autoscaler.json").read_text())["items"]:
        if manifest["kind"] == "Deployment":
            manifest["status"] = {}
        if manifest["kind"] in ("Node", "Deployment"):
            metadata = {key: value for key, value in manifest["metadata"].items() if key in KEPT_METADATA}
            plane.api.create(manifest | {"metadata": metadata})
    wait_for("the pod to be refused", lambda: list_nodes_of(plane, "cluster-autoscaler") == [None])
    fix = ask_for_first_fix(plane, "--pools", DEMO / "kube.tf")
    [change] = fix["changes"]
    apply_change(plane.api, change)
    wait_for("the pod to be placed", lambda: list_nodes_of(plane, "cluster-autoscaler") == [change["object"]["name"]])
    assert fix["delivery"]["kind"] == "terraform"


def test_the_added_nodes_are_enough_and_no_fewer_would_be(plane):
    plane.api.create(make_node("web-1", "2", labels={"eks.amazonaws.com/nodegroup": "web"}, max_pods=30))
    plane.api.create(make("ConfigMap", "cluster-autoscaler-status", "kube-system", data={"status": json.dumps(STATUS)}))
    plane.api.create(make_app("DaemonSet", "logs", 300))
    wait_for("the agent to be placed", lambda: list_nodes_of(plane, "logs") == ["web-1"])
    plane.api.create(make_app("Deployment", "shop", 600, replicas=7))
    wait_for("five pods to be refused", lambda: list_nodes_of(plane, "shop").count(None) == 5)
    fix = ask_for_first_fix(plane)
    assert fix["title"] == "Raise the maximum of pool web from 1 to 4"
    for waiting, change in zip((3, 1, 0), fix["changes"], strict=True):
        apply_change(plane.api, change)
        wait_for("the new node to fill", lambda waiting=waiting: list_nodes_of(plane, "shop").count(None) == waiting)
    assert None not in list_nodes_of(plane, "logs")
