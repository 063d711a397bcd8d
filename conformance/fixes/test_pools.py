"""A fix that adds or resizes nodes, carried out on a real control plane. Generated cases are in `conformance.fixes`."""

import json
import subprocess
import sys
from importlib.resources import files

import pytest

from conformance.control_plane.kubelet import Kubelet
from conformance.control_plane.plane import ControlPlane
from conformance.control_plane.processes import TIMEOUT_SECONDS, wait_for
from conformance.fixes.applier import apply_change
from conformance.objects import make

DEMO = files("unpend") / "demo_clusters"
STATUS = {"nodeGroups": [{"name": "eks-web-1a2b", "health": {"minSize": 1, "maxSize": 1, "cloudProviderTarget": 1}}]}


@pytest.fixture
def plane():
    with ControlPlane(scheduler=True, controller_manager=True) as running, Kubelet(running):
        yield running


def first_fix(plane, *flags):
    command = [sys.executable, "-m", "unpend", "fix", "-A", "--kubeconfig", plane.kubeconfig(), "-o", "json", *flags]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False)
    assert result.returncode == 1, result.stderr
    return json.loads(result.stdout)["pods"][0]["fixes"][0]


def places(plane, app):
    """The node of each of the workload's pods, once the scheduler has tried them all."""
    pods = [pod for pod in plane.api.items("v1", "Pod") if pod["metadata"]["labels"]["app"] == app]
    return [pod["spec"].get("nodeName") for pod in pods if pod["status"].get("conditions")]


def workload(kind, name, cpu, **spec):
    containers = [{"name": "main", "image": "example.com/app", "resources": {"requests": {"cpu": cpu}}}]
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers}}
    spec |= {"selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "namespace": "default"}, "spec": spec}


def test_the_larger_control_plane_takes_the_autoscaler(plane):
    for item in json.loads((DEMO / "hetzner-autoscaler.json").read_text())["items"]:
        if item["kind"] in ("Node", "Deployment"):
            metadata = {
                key: item["metadata"][key] for key in ("name", "namespace", "labels") if key in item["metadata"]
            }
            plane.api.create(item | {"metadata": metadata} | ({} if item["kind"] == "Node" else {"status": {}}))
    wait_for("the pod to be refused", lambda: places(plane, "cluster-autoscaler") == [None])
    fix = first_fix(plane, "--pools", DEMO / "kube.tf")
    [change] = fix["changes"]
    apply_change(plane.api, change)
    wait_for("the pod to be placed", lambda: places(plane, "cluster-autoscaler") == [change["object"]["name"]])
    assert fix["delivery"]["kind"] == "terraform"


def test_the_added_nodes_are_enough_and_no_fewer_would_be(plane):
    room = {"cpu": "2", "memory": "8Gi", "pods": "30"}
    node = make("Node", "web-1", status={"capacity": room, "allocatable": room})
    node["metadata"]["labels"] = {"eks.amazonaws.com/nodegroup": "web"}
    status = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"status": json.dumps(STATUS)}}
    for manifest in (node, status | {"metadata": {"name": "cluster-autoscaler-status", "namespace": "kube-system"}}):
        plane.api.create(manifest)
    plane.api.create(workload("DaemonSet", "logs", "300m"))
    wait_for("the agent to be placed", lambda: places(plane, "logs") == ["web-1"])
    plane.api.create(workload("Deployment", "shop", "600m", replicas=7))
    wait_for("five pods to be refused", lambda: places(plane, "shop").count(None) == 5)
    fix = first_fix(plane)
    assert fix["title"] == "Raise the maximum of pool web from 1 to 4"
    for left, change in zip((3, 1, 0), fix["changes"], strict=True):
        apply_change(plane.api, change)
        wait_for("the new node to fill", lambda left=left: places(plane, "shop").count(None) == left)
    assert None not in places(plane, "logs")
