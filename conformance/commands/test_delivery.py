"""The printed commands, pasted into a shell, against a real API server; and the policies that they create."""

import itertools
import json
import os
import subprocess

import pytest

from conformance.control_plane.api import ApiError
from conformance.control_plane.plane import ControlPlane
from conformance.control_plane.processes import TIMEOUT_SECONDS
from conformance.objects import make
from tests.support.builders import HOST, REQUIRED, container
from tests.support.proposals import change_of, proposal_for, setting_of
from unpend.delivery.config_files import ConfigFiles
from unpend.delivery.dispatch import deliver_fixes
from unpend.delivery.kubectl.command_lines import build_kubectl_commands
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.patches import apply_patch, value_at
from unpend.model.server_fields import without_server_fields

POLICY_API = "admissionregistration.k8s.io/v1beta1"
AWKWARD = 'it\'s "a" $(b) `c` \\n %s ü\n!d'
CONTEXT = "it's $HOME"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
CPU = "/spec/containers/0/resources/requests/cpu"
POD_CPU = [{"op": "replace", "path": CPU, "value": "50m"}]
TEMPLATE_CPU = [{"op": "replace", "path": f"/spec/template{CPU}", "value": "50m"}]
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, "storageClassName": "old"}
_numbers = itertools.count()


@pytest.fixture(scope="module")
def plane():
    flags = ("--feature-gates=MutatingAdmissionPolicy=true", f"--runtime-config={POLICY_API}=true")
    with ControlPlane(apiserver_flags=flags) as running:
        running.start_controller_manager(["garbagecollector"])
        yield running


@pytest.fixture
def shop(plane, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{plane.programs.kubectl.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    monkeypatch.setenv("KUBECACHEDIR", str(plane.folder / "kubectl-cache"))
    return Shop(plane, tmp_path / "my 'kube' config")


class Shop:
    """A namespace of its own, and a kubeconfig that only a command which names the context can use."""

    def __init__(self, plane, kubeconfig):
        self.api, self.name = plane.api, f"shop-{next(_numbers)}"
        self.api.create(make("Namespace", self.name))
        config = json.loads(plane.kubeconfig().read_text()) | {"current-context": ""}
        config["contexts"][0]["name"] = CONTEXT
        kubeconfig.write_text(json.dumps(config))
        self.access = ConnectionFlags(str(kubeconfig), CONTEXT, "some one", ("system:masters",))

    def add(self, kind, name, spec, version="v1", status=None, **metadata):
        metadata = {"name": name, "namespace": self.name, "annotations": {"note": AWKWARD}, **metadata}
        body = {"spec": spec, **({"status": status} if status else {})}
        return self.api.create({"apiVersion": version, "kind": kind, "metadata": metadata, **body})

    def paste(self, lines):
        script = "\n".join(lines)
        return subprocess.run(
            ["sh", "-ec", script], capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False
        )

    def run(self, changes, *seen):
        """What the last command complained of, if it failed."""
        result = self.paste(build_kubectl_commands(changes, setting_of(*seen), self.access))
        return result.stderr if result.returncode else None

    def has(self, manifest):
        try:
            return bool(self.api.get(manifest))
        except ApiError:
            return False


def pod_spec(**more):
    return {"containers": [container(requests={"cpu": "1"}, env=[{"name": "NOTE", "value": AWKWARD}])], **more}


def workload_spec(**more):
    labels = {"app": "web"}
    return {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod_spec()},
        **more,
    }


def owned_by(kind, name, version="example.com/v1", uid="1"):
    return [{"apiVersion": version, "kind": kind, "name": name, "uid": uid, "controller": True}]


def test_patches_and_creations(shop):
    web, pod = shop.add("Deployment", "web", workload_spec(), "apps/v1"), shop.add("Pod", "p", pod_spec())
    node = shop.api.create(make("Node", "n", spec={"unschedulable": True}))
    priority = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "made"}}
    patch = [*TEMPLATE_CPU, {"op": "add", "path": "/spec/template/spec/containers/0/args", "value": [AWKWARD]}]
    changes = [
        change_of(web, patch),
        change_of(node, [{"op": "remove", "path": "/spec/unschedulable"}]),
        change_of(node, [{"op": "add", "path": "/metadata/labels/example.com~1pool", "value": "a"}]),
        change_of(pod, [{"op": "add", "path": "/metadata/annotations/cost", "value": f"-{AWKWARD}="}]),
        change_of(priority | {"value": 7, "description": AWKWARD}, action="create"),
    ]
    assert shop.run(changes) is None
    assert shop.api.get(web)["spec"] == apply_patch(web, patch)["spec"]
    assert (shop.api.get(node)["spec"], shop.api.get(node)["metadata"]["labels"]) == ({}, {"example.com/pool": "a"})
    assert shop.api.get(pod)["metadata"]["annotations"] == {"note": AWKWARD, "cost": f"-{AWKWARD}="}
    assert shop.api.get(priority)["description"] == AWKWARD
    assert shop.run([change_of(web, action="restart")]) is None
    assert shop.api.get(web)["metadata"]["generation"] == 3


def test_an_eviction_respects_the_budget(shop):
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    pod = shop.add("Pod", "p", pod_spec(), status=ready, labels={"app": "web"})
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}}
    budget = shop.add("PodDisruptionBudget", "b", spec, "policy/v1", {"observedGeneration": 1})
    assert "disruption budget" in shop.run([change_of(pod, action="evict")])
    assert shop.has(pod)
    shop.api.delete(budget)
    assert shop.run([change_of(pod, action="evict")]) is None
    assert not shop.has(pod)


def test_deletions_spare_a_claim_that_was_bound_meanwhile(shop):
    pod, unbound = shop.add("Pod", "p", pod_spec()), shop.add("PersistentVolumeClaim", "unbound", CLAIM)
    assert shop.run([change_of(one, action="delete") for one in (pod, pod, unbound)]) is None
    assert not shop.has(pod)
    assert not shop.has(unbound)
    bound = shop.add("PersistentVolumeClaim", "bound", CLAIM, status={"phase": "Bound"})
    assert shop.run([change_of(bound, action="delete")])
    assert shop.run([change_of(bound, [{"op": "add", "path": "/spec/storageClassName", "value": "x"}], "recreate")])
    assert shop.api.get(bound)["metadata"]["uid"] == bound["metadata"]["uid"]


def a_job(shop):
    return shop.add("Job", "j", {"template": {"spec": pod_spec(restartPolicy="Never")}}, "batch/v1"), TEMPLATE_CPU


def a_job_with_its_own_selector(shop):
    spec = workload_spec(manualSelector=True)
    spec["template"]["spec"]["restartPolicy"] = "Never"
    return shop.add("Job", "j", spec, "batch/v1"), TEMPLATE_CPU


def a_pod(shop):
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "web"}}, "matchLabelKeys": ["v"]}
    preferred = {"weight": 1, "podAffinityTerm": term | {"mismatchLabelKeys": ["team"]}}
    spec = pod_spec(
        affinity={"podAntiAffinity": {REQUIRED: [term], PREFERRED: [preferred]}},
        topologySpreadConstraints=[term | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}],
    )
    pod = shop.add("Pod", "p", spec, labels={"v": "1", "team": "a"})
    debugger = {"name": "debugger", "image": "example.invalid/sh"}
    return shop.api.patch(pod, {"spec": {"ephemeralContainers": [debugger]}}, "ephemeralcontainers"), POD_CPU


def a_claim(shop):
    claim = shop.add("PersistentVolumeClaim", "data", CLAIM)
    return claim, [{"op": "replace", "path": "/spec/storageClassName", "value": "new"}]


@pytest.mark.parametrize("build", [a_job, a_job_with_its_own_selector, a_pod, a_claim])
def test_recreating_loses_nothing(build, shop, tmp_path):
    before, patch = build(shop)
    assert shop.run([change_of(before, patch, "recreate")], before) is None
    after, wanted = shop.api.get(before), without_server_fields(apply_patch(before, patch))
    assert after["metadata"]["uid"] != before["metadata"]["uid"]
    assert without_server_fields(after) == wanted
    [saved] = tmp_path.glob("*.json.*")
    assert json.loads(saved.read_text())["spec"] == before["spec"]
    shop.api.request("DELETE", f"{shop.api.path_of(after)}?propagationPolicy=Background")
    assert without_server_fields(shop.api.create(wanted)) == wanted


def test_a_patch_that_no_longer_fits_deletes_nothing(shop):
    job, _ = a_job(shop)
    assert shop.run([change_of(job, [{"op": "remove", "path": "/spec/template/spec/nodeSelector"}], "recreate")], job)
    assert shop.api.get(job)["metadata"]["uid"] == job["metadata"]["uid"]


def test_a_recreated_stateful_set_keeps_its_pods(shop):
    spec = workload_spec(volumeClaimTemplates=[{"metadata": {"name": "data"}, "spec": CLAIM}])
    before = shop.add("StatefulSet", "db", spec, "apps/v1")
    owner = owned_by("StatefulSet", "db", "apps/v1", before["metadata"]["uid"])
    pod = shop.add("Pod", "db-0", pod_spec(), ownerReferences=owner)
    patch = [{"op": "replace", "path": "/spec/volumeClaimTemplates/0/spec/storageClassName", "value": "new"}]
    assert shop.run([change_of(before, patch, "recreate")], before) is None
    assert shop.api.get(before)["spec"] == apply_patch(before, patch)["spec"]
    assert "ownerReferences" not in shop.api.get(pod)["metadata"]


def admitted(shop, spec, labels, owners, namespace=None):
    """The spec that a new pod would get."""
    metadata = {"generateName": "new-", "labels": labels, "ownerReferences": owners}
    path = f"/api/v1/namespaces/{namespace or shop.name}/pods?dryRun=All"
    return shop.api.request("POST", path, {"metadata": metadata, "spec": spec})["spec"]


def test_a_policy_changes_an_operators_pods_and_no_others(shop):
    shop.api.create(
        {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "up"}, "value": 9}
    )
    labels, owners = {"role": "broker"}, owned_by("Kafka", AWKWARD)
    spec = pod_spec(nodeSelector={"pool": "gone"})
    pod = shop.add("Pod", "events-0", spec, labels=labels | {"revision-hash": "1"}, ownerReferences=owners)
    toleration = {"key": "gpu", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 5}
    spread = [{"topologyKey": HOST, "maxSkew": 2, "whenUnsatisfiable": "ScheduleAnyway"}]
    patch = [
        *POD_CPU,
        {"op": "remove", "path": "/spec/nodeSelector"},
        {"op": "add", "path": "/spec/tolerations/-", "value": toleration},
        {"op": "add", "path": "/spec/topologySpreadConstraints", "value": spread},
        {"op": "add", "path": "/spec/priorityClassName", "value": "up"},
    ]
    others = [
        (spec, labels, owners, "default"),
        (spec, {"role": "proxy"}, owners),
        (spec, labels, owned_by("Kafka", "other")),
        (spec, labels, []),
        (spec | {"nodeSelector": {"pool": "there"}}, labels, owners),
        (spec | {"containers": [container("other", {"cpu": "1"})]}, labels, owners),
        (spec | {"topologySpreadConstraints": [spread[0] | {"maxSkew": 1}]}, labels, owners),
    ]
    before = [admitted(shop, *other) for other in others]
    setting = setting_of(pod, policy_api=POLICY_API)
    proposal = proposal_for(setting, pod, [change_of(pod, patch, "recreate")], [pod])
    [result] = deliver_fixes([proposal], setting, ConfigFiles(), shop.access)
    assert shop.paste(result.fix.delivery.commands).stderr == ""
    assert not shop.has(pod)
    assert admitted(shop, spec, labels | {"revision-hash": "2"}, owners) == apply_patch(pod, patch)["spec"] | {
        "priority": 9
    }
    assert [admitted(shop, *other) for other in others] == before


def test_a_policy_changes_the_pods_of_an_operators_next_job(shop):
    labels, spec = {"app.kubernetes.io/managed-by": "scanner", "task": "scan"}, pod_spec(restartPolicy="Never")
    job = shop.add(
        "Job", "scan-1", {"template": {"metadata": {"labels": labels}, "spec": spec}}, "batch/v1", labels=labels
    )
    patch = [*TEMPLATE_CPU, {"op": "add", "path": "/spec/template/spec/tolerations", "value": [{"key": "gpu"}]}]
    setting = setting_of(job, thorough=True, policy_api=POLICY_API)
    proposal = proposal_for(setting, job, [change_of(job, patch, "recreate")])
    _, lasting = deliver_fixes([proposal], setting, ConfigFiles(), shop.access)
    assert shop.paste(lasting.fix.delivery.commands).stderr == ""

    def cpu(labels, kind):
        return value_at(admitted(shop, spec, labels, owned_by(kind, "scan-2")), CPU.split("/")[2:])

    assert cpu(labels, "Job") == "50m"
    assert shop.api.get(job)["metadata"]["uid"] != job["metadata"]["uid"]
    assert len(admitted(shop, spec, labels, owned_by("Job", "scan-2"))["tolerations"]) == 3
    assert (cpu(labels, "ReplicaSet"), cpu(labels | {"task": "other"}, "Job")) == ("1", "1")


def fixed_in(shop, web, places):
    setting = setting_of(web)
    [result] = deliver_fixes([proposal_for(setting, web, [change_of(web, TEMPLATE_CPU)])], setting, places, shop.access)
    return result


@pytest.fixture
def overlay(tmp_path):
    """Renames its base, and patches the field that the fix will change."""
    web = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": workload_spec()}
    patch = json.dumps([TEMPLATE_CPU[0] | {"value": "2"}])
    files = {
        "base/web.json": json.dumps(web),
        "base/other.json": json.dumps(web | {"metadata": {"name": "web2"}}),
        "base/kustomization.yaml": "namePrefix: a-\nresources: [web.json, other.json]\n",
        "my envs/prod/more.json": patch,
        "my envs/prod/kustomization.yaml": "namePrefix: prod- # ours\nresources:\n- ../../base\n"
        "patches:\n- path: more.json\n  target: {kind: Deployment}\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path / "my envs/prod"


@pytest.mark.parametrize("flag", ["-f", "-k"])
def test_the_edited_files_apply_and_change_nothing_else(flag, shop, plane, overlay, tmp_path):
    path = str(overlay if flag == "-k" else tmp_path / "base/web.json")
    plane.kubectl("apply", "-n", shop.name, flag, path)
    web, *others = shop.api.items("apps/v1", "Deployment", shop.name)
    result = fixed_in(shop, web, ConfigFiles(kustomization=path) if flag == "-k" else ConfigFiles(manifests=(path,)))
    assert result.fix.delivery.kind == "manifest"
    for edit in result.edits:
        file = tmp_path / edit.path
        assert (file.read_bytes() if file.exists() else b"") == edit.before
        file.write_bytes(edit.after)
    assert shop.paste(result.fix.delivery.commands).stderr == ""
    assert shop.api.get(web)["spec"] == apply_patch(web, TEMPLATE_CPU)["spec"]
    assert [shop.api.get(other)["spec"] for other in others] == [other["spec"] for other in others]


def test_a_patch_that_the_kustomization_overrides_is_not_offered(shop, plane, overlay):
    with (overlay / "kustomization.yaml").open("a") as file:
        file.write("patchesJson6902:\n- path: more.json\n  target: {kind: Deployment, name: web}\n")
    plane.kubectl("apply", "-n", shop.name, "-k", overlay)
    web, _ = shop.api.items("apps/v1", "Deployment", shop.name)
    result = fixed_in(shop, web, ConfigFiles(kustomization=str(overlay)))
    assert (result.fix.delivery.kind, result.edits) == ("kubectl", ())
    assert "builds something else" in result.fix.side_effects[0]
