"""Fixes of custom resources, on a real API server with small CRDs. The test plays the operator."""

import json
import os

import pytest
import yaml

from conformance.builders.nodes import make_node, make_taint
from conformance.control_plane import programs
from conformance.control_plane.api import ApiError
from conformance.control_plane.plane import ControlPlane
from conformance.control_plane.processes import wait_for
from conformance.objects import make
from conformance.shell import UNPEND, Shell

TOLERATION = {"key": "team", "operator": "Equal", "value": "a", "effect": "NoSchedule"}
OTHER_TOLERATION = {"key": "other", "operator": "Exists"}
POSTGRES, PROMETHEUS, RAY = (
    ("postgresql.cnpg.io", "Cluster", "clusters"),
    ("monitoring.coreos.com", "Prometheus", "prometheuses"),
    ("ray.io", "RayCluster", "rayclusters"),
)
# kubectl takes a bare `cluster` for this one.
NAMESAKE = ("a.example.com", "Cluster", "clusters")
CHART_TEMPLATE = """
apiVersion: monitoring.coreos.com/v1
kind: Prometheus
metadata: {name: main}
spec:
  replicas: 1
  {{- with .Values.prometheus.prometheusSpec.tolerations }}
  tolerations: {{ toJson . }}
  {{- end }}
"""


def make_crd(group, kind, plural):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [version],
        },
    }


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(scheduler=True) as plane:
        plane.api.create(make_node("kept", labels={"pool": "data"}, taints=[make_taint("team", "a")]))
        for names in (NAMESAKE, POSTGRES, PROMETHEUS, RAY):
            plane.api.create(make_crd(*names))
        wait_for("the CRDs", lambda: is_served(plane.api, RAY[0]))
        yield plane


def is_served(api, group):
    try:
        return api.request("GET", f"/apis/{group}/v1")
    except ApiError:
        return False


class User(Shell):
    """Somebody with a shell and a namespace of their own."""

    def __init__(self, plane, home):
        super().__init__(home, helm_release=programs.HELM_RELEASES[-1])
        self.log_in(plane)
        self.api = plane.api
        self.namespace = f"n{os.urandom(4).hex()}"
        self.api.create(make("Namespace", self.namespace))

    def describe(self, names):
        return {
            "apiVersion": f"{names[0]}/v1",
            "kind": names[1],
            "metadata": {"name": "main", "namespace": self.namespace},
        }

    def add_resource(self, names, **spec):
        return self.api.create(self.describe(names) | {"spec": spec})

    def add_pod(self, owner, labels=None, **spec):
        reference = {key: owner[key] for key in ("apiVersion", "kind")} | {
            "name": "main",
            "uid": owner["metadata"]["uid"],
        }
        pod = make(
            "Pod",
            "main-1",
            self.namespace,
            spec={"containers": [{"name": "app", "image": "example.invalid/a"}], **spec},
        )
        pod["metadata"] |= {"labels": labels or {}, "ownerReferences": [reference | {"controller": True}]}
        self.api.create(pod)
        wait_for("the pod to be refused", lambda: "Unschedulable" in json.dumps(self.api.get(pod)))

    def run_fix(self, *flags):
        return self.run(*UNPEND, "fix", "main-1", "-n", self.namespace, *flags)

    def find_commands(self, *flags):
        [entry] = json.loads(self.run_fix(*flags, "-o", "json").stdout)["pods"]
        return "\n".join(entry["fixes"][0]["delivery"]["commands"])


@pytest.fixture
def user(plane, tmp_path):
    return User(plane, tmp_path)


def test_the_printed_patch_changes_the_right_kind_and_keeps_its_list(user):
    user.add_resource(NAMESAKE, size=1)
    cluster = user.add_resource(POSTGRES, instances=1, affinity={"tolerations": [OTHER_TOLERATION]})
    user.add_pod(cluster, tolerations=[OTHER_TOLERATION])
    user.check_output("sh", "-ec", user.find_commands())
    assert user.api.get(cluster)["spec"] == {
        "instances": 1,
        "affinity": {"tolerations": [OTHER_TOLERATION, TOLERATION]},
    }
    assert user.api.items("v1", "Pod", user.namespace) == []


def test_the_patch_fails_if_the_groups_have_been_reordered(user):
    groups = [
        {"groupName": name, "template": {"spec": {"containers": [{"name": "app"}]}}} for name in ("small", "large")
    ]
    cluster = user.add_resource(RAY, workerGroupSpecs=groups)
    user.add_pod(cluster, {"ray.io/node-type": "worker", "ray.io/group": "large"})
    commands = user.find_commands()
    user.api.patch(cluster, {"spec": {"workerGroupSpecs": groups[::-1]}})
    assert user.run("sh", "-ec", commands).returncode
    user.api.patch(cluster, {"spec": {"workerGroupSpecs": groups}})
    user.check_output("sh", "-ec", commands)
    patched = user.api.get(cluster)["spec"]["workerGroupSpecs"]
    assert [group["template"]["spec"].get("tolerations") for group in patched] == [None, [TOLERATION]]


def test_apply_patches_the_resource_and_says_that_no_pod_has_come(user):
    cluster = user.add_resource(POSTGRES, instances=1)
    user.add_pod(cluster)
    user.environment["UNPEND_APPLY_TIMEOUT"] = "1"
    result = user.run_fix("--apply", "--yes")
    assert (result.returncode, "not every pod is placed" in result.stdout + result.stderr) == (1, True)
    assert user.api.get(cluster)["spec"]["affinity"] == {"tolerations": [TOLERATION]}


def test_a_kustomization_gets_a_patch_of_the_resource(user, tmp_path):
    folder = tmp_path / "database"
    folder.mkdir()
    (folder / "cluster.yaml").write_text(yaml.safe_dump(user.describe(POSTGRES) | {"spec": {"instances": 1}}))
    (folder / "kustomization.yaml").write_text("resources: [cluster.yaml]\n")
    user.check_output("kubectl", "apply", "-k", folder)
    user.add_pod(user.api.get(user.describe(POSTGRES)))
    commands = user.find_commands("-k", folder)
    assert user.run_fix("-k", folder, "--apply", "--yes").returncode == 0
    user.check_output("sh", "-ec", commands)
    assert user.api.get(user.describe(POSTGRES))["spec"] == {"instances": 1, "affinity": {"tolerations": [TOLERATION]}}
    assert user.api.items("v1", "Pod", user.namespace) == []


def test_the_fix_is_carried_on_to_the_helm_value(user, tmp_path):
    chart = tmp_path / "stack"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text(yaml.safe_dump({"apiVersion": "v2", "name": "stack", "version": "1.0.0"}))
    (chart / "values.yaml").write_text(yaml.safe_dump({"prometheus": {"prometheusSpec": {"tolerations": []}}}))
    (chart / "templates" / "prometheus.yaml").write_text(CHART_TEMPLATE)
    user.check_output("helm", "install", "watch", chart, "-n", user.namespace)
    user.add_pod(user.api.get(user.describe(PROMETHEUS)))
    commands = user.find_commands("--chart", chart, "--release", "watch")
    assert "prometheus.prometheusSpec.tolerations" in commands
    user.check_output("sh", "-ec", commands)
    assert user.api.get(user.describe(PROMETHEUS))["spec"] == {"replicas": 1, "tolerations": [TOLERATION]}
