"""Every shell example of the manual is run as it is written, on a real control plane."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from conformance.commands.test_helm import ORCHARD, node
from conformance.control_plane import programs
from conformance.control_plane.kubelet import Kubelet
from conformance.control_plane.plane import ControlPlane
from conformance.control_plane.processes import TIMEOUT_SECONDS, wait_for
from conformance.objects import make
from tests.manual import DEMOS, ROOT, blocks, page_name, saved_files
from tests.sources.pools.test_terraform_json import EKS_STATE

ZONE = "topology.kubernetes.io/zone"
PASTE = "0/3 nodes are available: 3 Insufficient cpu."
# These install or test the project itself, or need a cloud. A file stands in for what Terraform would print.
NOT_RUN = ("make ", "pipx ", "terraform ")
PROD_VALUES = "basket: {appetite: {millicores: 4500}}"
# An example that applies a fix comes last, because the others need the stuck pod.
EXAMPLES = sorted(
    (block for block in blocks("sh") if re.search(r"(?m)^(unpend|kubectl)", block.text)),
    key=lambda block: "--apply" in block.text,
)


def workload(kind, name, namespace, image="example.invalid/app:1", cpu="100m"):
    container = {"name": "app", "image": image, "resources": {"requests": {"cpu": cpu}}}
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec}


def shell_environment(plane, home):
    """The environment of a reader whose context is named `prod`, and selects the namespace `shop`."""
    kubeconfig = plane.kubeconfig(namespace="shop", path=home / "kubeconfig")
    kubeconfig.write_text(kubeconfig.read_text().replace('"conformance"', '"prod"'))
    tools = (sys.executable, programs.install_helm(programs.HELM_RELEASES[-1]), plane.programs.kubectl)
    path = os.pathsep.join([*(str(Path(tool).parent) for tool in tools), os.defpath])
    return {"PATH": path, "HOME": str(home), "KUBECONFIG": str(kubeconfig)}


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    """A cluster on which the Deployment `web` and the Helm release `web` each have a stuck pod."""
    with ControlPlane(scheduler=True, controller_manager=True) as running, Kubelet(running):
        for manifest in (
            *(make("Namespace", name) for name in ("shop", "logging", "eraser-system")),
            node("node-1", {"pool": "workers", ZONE: "zone-a"}),
            node("worker-2", {"pool": "workers", ZONE: "zone-b"}),
            node("db-1", {"pool": "db", ZONE: "zone-b"}),
            workload("DaemonSet", "fluent-bit", "logging"),
            workload("Deployment", "manager", "eraser-system", "example.invalid/eraser-manager:v1.4.1"),
            workload("Deployment", "web", "shop", cpu="4500m"),
        ):
            running.api.create(manifest)
        wait_for("the pods", lambda: len(running.api.items("v1", "Pod")) == 5)
        subprocess.run(
            ["helm", "install", "web", ORCHARD, "-f", "-"],
            env=shell_environment(running, tmp_path_factory.mktemp("home")),
            input=PROD_VALUES,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=True,
        )
        wait_for("the release's pod", lambda: "web-picker" in json.dumps(running.api.items("v1", "Pod")))
        yield running


def furnish(folder, block):
    """The files that the examples speak of."""
    cart = yaml.safe_dump(workload("Deployment", "cart", "shop"))
    web = yaml.safe_dump(workload("Deployment", "web", "shop", cpu="4500m"))
    terraform = (DEMOS / "kube.tf").read_text()
    files = {
        "kube.tf": terraform,
        "pasted.txt": terraform[terraform.index("  control_plane_nodepools") : terraform.rindex("}")],
        "state.json": json.dumps(EKS_STATE),
        "dump.json": (DEMOS / "trivy-collector.json").read_text(),
        "prod.yaml": PROD_VALUES,
        "bug-report.md": f"My pod is Pending:\n\n> {PASTE}\n",
        "manifests/cart.yaml": cart,
        "manifests/web.yaml": web,
        "overlays/prod/cart.yaml": cart,
        "overlays/prod/web.yaml": web,
        "overlays/prod/kustomization.yaml": "resources: [cart.yaml, web.yaml]",
        "deploy/clusterrole.yaml": (ROOT / "deploy/clusterrole.yaml").read_text(),
        **saved_files(block.page),
    }
    for name, text in files.items():
        if name.partition("/")[0] in block.text:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
    if "./web" in block.text:
        shutil.copytree(ORCHARD, folder / "web")


@pytest.mark.parametrize("block", EXAMPLES, ids=lambda block: page_name(block.page))
def test_it_runs(plane, tmp_path, block):
    folder = tmp_path / "work"
    folder.mkdir()
    furnish(folder, block)
    environment = shell_environment(plane, tmp_path)
    printed = ""
    for line in (line for line in block.text.splitlines() if not line.startswith(NOT_RUN)):
        # The reader puts in the id that the line before has printed, and agrees when asked.
        listed = re.search(r"Fix (\w{8})", printed)
        command = re.sub(r"--pick \w+", f"--pick {listed[1]} --yes", line) if listed else line
        ran = subprocess.run(
            ["bash", "-c", command],
            cwd=folder,
            env=environment,
            input=PASTE,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        printed = ran.stdout
        allowed = (0, 1) if line.startswith("unpend") and "--apply" not in line else (0,)
        assert ran.returncode in allowed, f"{line}\n{ran.stderr}"
        assert "Traceback" not in ran.stderr
        if line.startswith("unpend fix"):
            assert "Fix " in printed, line
