"""The printed commands, pasted into a shell, against a real API server; and the policies that they create."""

import itertools
import json

import pytest

from conformance.commands.internals import (
    ConfigFiles,
    ConnectionFlags,
    build_commands,
    deliver_changes,
    make_change,
    without_server_fields,
)
from conformance.control_plane.api import ApiError
from conformance.control_plane.plane import POLICY_API, POLICY_FLAGS, ControlPlane
from conformance.fixes.json_patch import with_patch
from conformance.objects import HOSTNAME, PREFERRED, REQUIRED, make
from conformance.shell import Shell

AWKWARD = 'it\'s "a" $(b) `c` \\n %s ü\n!d'
CONTEXT = "it's $HOME"
CPU = "/spec/containers/0/resources/requests/cpu"
POD_CPU = [{"op": "replace", "path": CPU, "value": "50m"}]
TEMPLATE_CPU = [{"op": "replace", "path": f"/spec/template{CPU}", "value": "50m"}]
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, "storageClassName": "old"}
_numbers = itertools.count()


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(apiserver_flags=POLICY_FLAGS) as plane:
        plane.start_controller_manager(["garbagecollector"])
        yield plane


@pytest.fixture
def sandbox(plane, tmp_path, monkeypatch):
    sandbox = Sandbox(plane, tmp_path)
    # unpend runs in this process, and calls kubectl to build a kustomization.
    monkeypatch.chdir(tmp_path)
    for name, value in sandbox.shell.environment.items():
        monkeypatch.setenv(name, value)
    return sandbox


class Sandbox:
    """A namespace of its own, and a kubeconfig that only a command which names the context can use."""

    def __init__(self, plane, home):
        self.api = plane.api
        self.name = f"shop-{next(_numbers)}"
        self.shell = Shell(home)
        self.api.create(make("Namespace", self.name))
        config = json.loads(plane.kubeconfig().read_text()) | {"current-context": ""}
        config["contexts"][0]["name"] = CONTEXT
        kubeconfig = home / "my 'kube' config"
        kubeconfig.write_text(json.dumps(config))
        self.flags = ConnectionFlags(str(kubeconfig), CONTEXT, "some one", ("system:masters",))

    def add(self, kind, name, spec, status=None, **metadata):
        manifest = make(kind, name, self.name, spec=spec)
        manifest["metadata"] |= {"annotations": {"note": AWKWARD}, **metadata}
        if status:
            manifest["status"] = status
        return self.api.create(manifest)

    def paste(self, lines):
        return self.shell.run("sh", "-ec", "\n".join(lines))

    def run(self, changes, *known_objects):
        """Runs the commands for the changes. Returns the error output if one of them fails, and otherwise None."""
        result = self.paste(build_commands(changes, known_objects, self.flags))
        return result.stderr if result.returncode else None

    def has(self, manifest):
        try:
            return bool(self.api.get(manifest))
        except ApiError:
            return False


def make_container(name, **fields):
    return {"name": name, "image": f"example.invalid/{name}:1", "resources": {"requests": {"cpu": "1"}}, **fields}


def make_pod_spec(**fields):
    return {"containers": [make_container("app", env=[{"name": "NOTE", "value": AWKWARD}])], **fields}


def make_workload_spec(**fields):
    labels = {"app": "web"}
    template = {"metadata": {"labels": labels}, "spec": make_pod_spec()}
    return {"selector": {"matchLabels": labels}, "template": template, **fields}


def owned_by(kind, name, version="example.com/v1", uid="1"):
    return [{"apiVersion": version, "kind": kind, "name": name, "uid": uid, "controller": True}]


def test_patches_and_creations_keep_awkward_text(sandbox):
    web = sandbox.add("Deployment", "web", make_workload_spec())
    pod = sandbox.add("Pod", "p", make_pod_spec())
    node = sandbox.api.create(make("Node", "n", spec={"unschedulable": True}))
    priority = make("PriorityClass", "made")
    patch = [*TEMPLATE_CPU, {"op": "add", "path": "/spec/template/spec/containers/0/args", "value": [AWKWARD]}]
    changes = [
        make_change("patch", web, patch),
        make_change("patch", node, [{"op": "remove", "path": "/spec/unschedulable"}]),
        make_change("patch", node, [{"op": "add", "path": "/metadata/labels/example.com~1pool", "value": "a"}]),
        make_change("patch", pod, [{"op": "add", "path": "/metadata/annotations/cost", "value": f"-{AWKWARD}="}]),
        make_change("create", priority | {"value": 7, "description": AWKWARD}),
    ]
    assert sandbox.run(changes) is None
    assert sandbox.api.get(web)["spec"] == with_patch(web, patch)["spec"]
    assert (sandbox.api.get(node)["spec"], sandbox.api.get(node)["metadata"]["labels"]) == (
        {},
        {"example.com/pool": "a"},
    )
    assert sandbox.api.get(pod)["metadata"]["annotations"] == {"note": AWKWARD, "cost": f"-{AWKWARD}="}
    assert sandbox.api.get(priority)["description"] == AWKWARD
    assert sandbox.run([make_change("restart", web)]) is None
    assert sandbox.api.get(web)["metadata"]["generation"] == 3


def test_an_eviction_respects_the_budget(sandbox):
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    pod = sandbox.add("Pod", "p", make_pod_spec(), status=ready, labels={"app": "web"})
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}}
    budget = sandbox.add("PodDisruptionBudget", "b", spec, {"observedGeneration": 1})
    assert "disruption budget" in sandbox.run([make_change("evict", pod)])
    assert sandbox.has(pod)
    sandbox.api.delete(budget)
    assert sandbox.run([make_change("evict", pod)]) is None
    assert not sandbox.has(pod)


def test_deletions_spare_a_claim_that_was_bound_meanwhile(sandbox):
    pod = sandbox.add("Pod", "p", make_pod_spec())
    unbound = sandbox.add("PersistentVolumeClaim", "unbound", CLAIM)
    assert sandbox.run([make_change("delete", manifest) for manifest in (pod, pod, unbound)]) is None
    assert not sandbox.has(pod)
    assert not sandbox.has(unbound)
    bound = sandbox.add("PersistentVolumeClaim", "bound", CLAIM, status={"phase": "Bound"})
    assert sandbox.run([make_change("delete", bound)])
    assert sandbox.run(
        [make_change("recreate", bound, [{"op": "add", "path": "/spec/storageClassName", "value": "x"}])]
    )
    assert sandbox.api.get(bound)["metadata"]["uid"] == bound["metadata"]["uid"]


def add_job(sandbox):
    return sandbox.add("Job", "j", {"template": {"spec": make_pod_spec(restartPolicy="Never")}}), TEMPLATE_CPU


def add_job_with_its_own_selector(sandbox):
    spec = make_workload_spec(manualSelector=True)
    spec["template"]["spec"]["restartPolicy"] = "Never"
    return sandbox.add("Job", "j", spec), TEMPLATE_CPU


def add_pod(sandbox):
    term = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": "web"}}, "matchLabelKeys": ["v"]}
    preferred = {"weight": 1, "podAffinityTerm": term | {"mismatchLabelKeys": ["team"]}}
    spec = make_pod_spec(
        affinity={"podAntiAffinity": {REQUIRED: [term], PREFERRED: [preferred]}},
        topologySpreadConstraints=[term | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}],
    )
    pod = sandbox.add("Pod", "p", spec, labels={"v": "1", "team": "a"})
    debugger = {"name": "debugger", "image": "example.invalid/sh"}
    return sandbox.api.patch(pod, {"spec": {"ephemeralContainers": [debugger]}}, "ephemeralcontainers"), POD_CPU


def add_claim(sandbox):
    claim = sandbox.add("PersistentVolumeClaim", "data", CLAIM)
    return claim, [{"op": "replace", "path": "/spec/storageClassName", "value": "new"}]


@pytest.mark.parametrize("add_subject", [add_job, add_job_with_its_own_selector, add_pod, add_claim])
def test_recreating_loses_nothing(add_subject, sandbox, tmp_path):
    before, patch = add_subject(sandbox)
    assert sandbox.run([make_change("recreate", before, patch)], before) is None
    after = sandbox.api.get(before)
    expected = without_server_fields(with_patch(before, patch))
    assert after["metadata"]["uid"] != before["metadata"]["uid"]
    assert without_server_fields(after) == expected
    [saved] = tmp_path.glob("*.json.*")
    assert json.loads(saved.read_text())["spec"] == before["spec"]
    sandbox.api.request("DELETE", f"{sandbox.api.path_of(after)}?propagationPolicy=Background")
    assert without_server_fields(sandbox.api.create(expected)) == expected


def test_a_patch_that_no_longer_fits_deletes_nothing(sandbox):
    job, _ = add_job(sandbox)
    assert sandbox.run(
        [make_change("recreate", job, [{"op": "remove", "path": "/spec/template/spec/nodeSelector"}])], job
    )
    assert sandbox.api.get(job)["metadata"]["uid"] == job["metadata"]["uid"]


def test_a_recreated_stateful_set_keeps_its_pods(sandbox):
    spec = make_workload_spec(volumeClaimTemplates=[{"metadata": {"name": "data"}, "spec": CLAIM}])
    before = sandbox.add("StatefulSet", "db", spec)
    owner = owned_by("StatefulSet", "db", "apps/v1", before["metadata"]["uid"])
    pod = sandbox.add("Pod", "db-0", make_pod_spec(), ownerReferences=owner)
    patch = [{"op": "replace", "path": "/spec/volumeClaimTemplates/0/spec/storageClassName", "value": "new"}]
    assert sandbox.run([make_change("recreate", before, patch)], before) is None
    assert sandbox.api.get(before)["spec"] == with_patch(before, patch)["spec"]
    assert "ownerReferences" not in sandbox.api.get(pod)["metadata"]


def admit(sandbox, spec, labels, owners, namespace=None):
    """Returns the spec that admission would give a new pod."""
    metadata = {"generateName": "new-", "labels": labels, "ownerReferences": owners}
    path = f"/api/v1/namespaces/{namespace or sandbox.name}/pods?dryRun=All"
    return sandbox.api.request("POST", path, {"metadata": metadata, "spec": spec})["spec"]


def test_a_policy_changes_an_operators_pods_and_no_others(sandbox):
    sandbox.api.create(make("PriorityClass", "up", value=9))
    labels = {"role": "broker"}
    owners = owned_by("Kafka", AWKWARD)
    spec = make_pod_spec(nodeSelector={"pool": "gone"})
    pod = sandbox.add("Pod", "events-0", spec, labels=labels | {"revision-hash": "1"}, ownerReferences=owners)
    toleration = {"key": "gpu", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 5}
    spread = [{"topologyKey": HOSTNAME, "maxSkew": 2, "whenUnsatisfiable": "ScheduleAnyway"}]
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
        (spec | {"containers": [make_container("other")]}, labels, owners),
        (spec | {"topologySpreadConstraints": [spread[0] | {"maxSkew": 1}]}, labels, owners),
    ]
    before = [admit(sandbox, *other) for other in others]
    _, result = deliver_changes(pod, [make_change("recreate", pod, patch)], sandbox.flags, policy_api=POLICY_API)
    assert sandbox.paste(result.fix.delivery.commands).stderr == ""
    assert not sandbox.has(pod)
    expected = with_patch(pod, patch)["spec"] | {"priority": 9}
    assert admit(sandbox, spec, labels | {"revision-hash": "2"}, owners) == expected
    assert [admit(sandbox, *other) for other in others] == before


def test_a_policy_changes_the_pods_of_an_operators_next_job(sandbox):
    labels = {"app.kubernetes.io/managed-by": "scanner", "task": "scan"}
    spec = make_pod_spec(restartPolicy="Never")
    job = sandbox.add("Job", "scan-1", {"template": {"metadata": {"labels": labels}, "spec": spec}}, labels=labels)
    patch = [*TEMPLATE_CPU, {"op": "add", "path": "/spec/template/spec/tolerations", "value": [{"key": "gpu"}]}]
    changes = [make_change("recreate", job, patch)]
    _, lasting = deliver_changes(job, changes, sandbox.flags, policy_api=POLICY_API)
    assert sandbox.paste(lasting.fix.delivery.commands).stderr == ""

    def admit_and_read_cpu(labels, kind):
        [container] = admit(sandbox, spec, labels, owned_by(kind, "scan-2"))["containers"]
        return container["resources"]["requests"]["cpu"]

    assert admit_and_read_cpu(labels, "Job") == "50m"
    assert sandbox.api.get(job)["metadata"]["uid"] != job["metadata"]["uid"]
    assert len(admit(sandbox, spec, labels, owned_by("Job", "scan-2"))["tolerations"]) == 3
    assert (admit_and_read_cpu(labels, "ReplicaSet"), admit_and_read_cpu(labels | {"task": "other"}, "Job")) == (
        "1",
        "1",
    )


def deliver_to_files(sandbox, web, files):
    [result] = deliver_changes(web, [make_change("patch", web, TEMPLATE_CPU)], sandbox.flags, files=files)
    return result


@pytest.fixture
def overlay(tmp_path):
    """A kustomization that renames its base, and patches the field that the fix will change."""
    web = make("Deployment", "web", spec=make_workload_spec())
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
def test_the_edited_files_apply_and_change_nothing_else(flag, sandbox, plane, overlay, tmp_path):
    path = str(overlay if flag == "-k" else tmp_path / "base/web.json")
    plane.kubectl("apply", "-n", sandbox.name, flag, path)
    web, *others = sandbox.api.items("apps/v1", "Deployment", sandbox.name)
    files = ConfigFiles(kustomization=path) if flag == "-k" else ConfigFiles(manifests=(path,))
    result = deliver_to_files(sandbox, web, files)
    assert result.fix.delivery.kind == "manifest"
    for edit in result.edits:
        file = tmp_path / edit.path
        assert (file.read_bytes() if file.exists() else b"") == edit.before
        file.write_bytes(edit.after)
    assert sandbox.paste(result.fix.delivery.commands).stderr == ""
    assert sandbox.api.get(web)["spec"] == with_patch(web, TEMPLATE_CPU)["spec"]
    assert [sandbox.api.get(other)["spec"] for other in others] == [other["spec"] for other in others]


def test_a_patch_that_the_kustomization_overrides_is_not_offered(sandbox, plane, overlay):
    with (overlay / "kustomization.yaml").open("a") as file:
        file.write("patchesJson6902:\n- path: more.json\n  target: {kind: Deployment, name: web}\n")
    plane.kubectl("apply", "-n", sandbox.name, "-k", overlay)
    web, _ = sandbox.api.items("apps/v1", "Deployment", sandbox.name)
    result = deliver_to_files(sandbox, web, ConfigFiles(kustomization=str(overlay)))
    assert (result.fix.delivery.kind, result.edits) == ("kubectl", ())
    assert "builds something else" in result.fix.side_effects[0]
