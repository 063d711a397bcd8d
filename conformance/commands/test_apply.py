"""`--apply` on a real control plane with its controllers: through the command line, and with fixes made by hand."""

import os
import re
import subprocess
import sys
from typing import NamedTuple

import pytest

from conformance.control_plane.kubelet import DRIVER, Kubelet
from conformance.control_plane.plane import ADMIN, ControlPlane
from conformance.control_plane.processes import TIMEOUT_SECONDS, wait_for
from conformance.objects import make, name_of
from unpend.applying.apply_command import apply_chosen_fix
from unpend.applying.object_client import ObjectClient
from unpend.cluster.cluster import Cluster
from unpend.diagnosis.setting import Setting
from unpend.errors import UnpendError
from unpend.fixes.proposal import Proposal
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.fixes import Change, Fix, Reference
from unpend.model.kinds import REQUIRED_KINDS
from unpend.sources.api.client import ApiStatusError
from unpend.sources.api.cluster_reader import read_live_cluster
from unpend.sources.api.connection import connect_to_cluster

SECRET = "correct-horse-battery"
TEMPLATE = "/spec/template"


class Applied(NamedTuple):
    code: int
    said: str


class Site:
    """A namespace, and a node of 1 CPU whose label `site` has the same name."""

    def __init__(self, plane, name, capsys):
        self.plane, self.api, self.name, self.capsys = plane, plane.api, name, capsys
        self.api.create(make("Namespace", name))
        self.node = self.add_node(name)

    def add_node(self, name):
        room = {"cpu": "1", "memory": "8Gi", "pods": "110"}
        status = {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
        node = make("Node", name, status=status)
        node["metadata"]["labels"] = {"site": self.name, "kubernetes.io/hostname": name}
        return self.api.create(node)

    def pod_spec(self, cpu="100m", *, astray=False, **more):
        resources = {"requests": {"cpu": cpu}, "limits": {"memory": "64Mi"}}
        env = [{"name": "TOKEN", "value": SECRET}]
        container = {"name": "main", "image": "example.com/app", "resources": resources, "env": env}
        return {"containers": [container], "nodeSelector": {"site": self.name.upper() if astray else self.name}, **more}

    def add(self, api_version, kind, name, **spec):
        metadata = {"name": name, "namespace": self.name}
        return self.api.create({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})

    def add_workload(self, kind, name, pod_spec, **spec):
        template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec}
        if kind == "Job":
            return self.add("batch/v1", kind, name, template=template | {"spec": pod_spec | {"restartPolicy": "Never"}})
        return self.add("apps/v1", kind, name, selector={"matchLabels": {"app": name}}, template=template, **spec)

    def add_quota(self, cpu, used):
        quota = self.add("v1", "ResourceQuota", "limit", hard={"requests.cpu": cpu})
        wait_for("the quota", lambda: self.api.get(quota).get("status", {}).get("used") == {"requests.cpu": used})
        return quota

    def pods(self, *, placed):
        present = (pod for pod in self.api.items("v1", "Pod", self.name) if "deletionTimestamp" not in pod["metadata"])
        return [pod for pod in present if ("nodeName" in pod["spec"]) == placed]

    def settle(self, *, running=0, waiting=0):
        def settled():
            started = [pod for pod in self.pods(placed=True) if pod["status"]["phase"] == "Running"]
            refused = [pod for pod in self.pods(placed=False) if pod["status"].get("conditions")]
            return (len(started), len(refused)) == (running, waiting)

        wait_for(f"{running} running and {waiting} waiting pods in {self.name}", settled, timeout=30)

    def selecting(self, prefix=TEMPLATE):
        return [{"op": "replace", "path": f"{prefix}/spec/nodeSelector/site", "value": self.name}]

    def apply(self, subject, *changes, user=ADMIN, meanwhile=lambda: None):
        access = ConnectionFlags(str(self.plane.kubeconfig(user)))
        api = connect_to_cluster(access)
        cluster = Cluster(read_live_cluster(api, self.name))
        proposal = Proposal(
            fix=Fix(id="1", title="Do it", risk="low", checked="", changes=list(changes)),
            subject=cluster.get(REQUIRED_KINDS[subject["kind"]].type, name_of(subject), self.name),
            unscheduled_pods=[pod for pod in cluster.pods if pod.namespace == self.name and not pod.spec.node_name],
            passes_simulation=lambda _: True,
        )
        meanwhile()
        try:
            setting = Setting(cluster, {}, live=True, context=api.context)
            code, complaint = apply_chosen_fix([[proposal]], setting, api, access, pick=None, yes=True, force=False), ""
        except UnpendError as error:
            code, complaint = error.exit_code, str(error)
        return self._applied(code, self.capsys.readouterr().err + complaint)

    def fix(self, *arguments, user=ADMIN):
        command = [sys.executable, "-m", "unpend", "fix", *arguments, "-n", self.name, "--apply", "--yes"]
        command += ["--kubeconfig", self.plane.kubeconfig(user)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False)
        return self._applied(result.returncode, result.stdout + result.stderr)

    def undo(self, applied):
        commands = applied.said.partition("To undo:\n")[2]
        assert commands, applied.said
        path = f"{self.plane.programs.kubectl.parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"PATH": path, "KUBECACHEDIR": str(self.plane.folder / "kubectl-cache")}
        subprocess.run(["sh", "-ec", commands], env=environment, timeout=TIMEOUT_SECONDS, check=True)

    def _applied(self, code, said):
        print(said)
        assert SECRET not in said
        return Applied(code, said)


def change(action, manifest, patch=None):
    metadata = manifest["metadata"]
    target = Reference(manifest["apiVersion"], manifest["kind"], metadata.get("namespace"), metadata["name"])
    return Change(action, target, patch, manifest if action == "create" else None)


def uid(manifest):
    return manifest["metadata"]["uid"]


@pytest.fixture(scope="module")
def plane():
    # With this etcd, the cache of a kind that has no objects yet can time out a watch.
    flags = ["--watch-cache=false"]
    with ControlPlane(scheduler=True, controller_manager=True, apiserver_flags=flags) as running, Kubelet(running):
        yield running


@pytest.fixture
def site(plane, request, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
    monkeypatch.setenv("UNPEND_APPLY_TIMEOUT", "30")
    return Site(plane, re.sub("[^a-z]+", "-", request.node.name)[5:45].strip("-"), capsys)


def test_a_deployment_is_patched_and_the_undo_restores_it(site):
    web = site.add_workload("Deployment", "web", site.pod_spec(astray=True), replicas=2)
    site.settle(waiting=2)
    secret = {"op": "replace", "path": f"{TEMPLATE}/spec/containers/0/env/0/value", "value": f"older-{SECRET}"}
    strategy = {"op": "replace", "path": "/spec/strategy", "value": {"rollingUpdate": {"maxUnavailable": 1}}}
    applied = site.apply(web, change("patch", web, [*site.selecting(), secret]), change("patch", web, [strategy]))
    assert (applied.code, len(site.pods(placed=True)), site.pods(placed=False)) == (0, 2, [])
    site.undo(applied)
    assert site.api.get(web)["spec"] == web["spec"]


def test_a_pod_is_recreated_with_a_new_class_under_a_tight_quota(site):
    pod = site.add("v1", "Pod", "p", **site.pod_spec("600m", astray=True))
    site.add_quota("1", used="600m")
    urgent = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": 9}
    patch = [*site.selecting(""), {"op": "add", "path": "/spec/priorityClassName", "value": "urgent"}]
    applied = site.apply(pod, change("create", urgent), change("recreate", pod, patch))
    spec = site.api.get(pod)["spec"]
    assert (applied.code, spec["nodeName"], spec["priority"]) == (0, site.name, 9)
    assert spec["containers"] == pod["spec"]["containers"]


def test_a_successor_that_would_be_refused_costs_nothing(site):
    pod = site.add("v1", "Pod", "p", **site.pod_spec("600m", astray=True))
    site.add_quota("1", used="600m")
    for field, value in (("containers/0/resources/requests/cpu", "1100m"), ("nodeSelector/site", "not a label")):
        applied = site.apply(
            pod, change("recreate", pod, [{"op": "replace", "path": f"/spec/{field}", "value": value}])
        )
        assert (applied.code, uid(site.api.get(pod))) == (3, uid(pod))
        assert "in a dry run" in applied.said


def test_a_stateful_set_gets_a_new_claim_and_keeps_its_running_pod(site):
    site.api.create(make("StorageClass", "disk", provisioner=DRIVER, volumeBindingMode="WaitForFirstConsumer"))
    asked = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    site.add("v1", "PersistentVolumeClaim", "data-db-0", **asked, storageClassName="disk")
    claims = [{"metadata": {"name": "data"}, "spec": asked | {"storageClassName": "gone"}}]
    db = site.add_workload("StatefulSet", "db", site.pod_spec(), replicas=2, volumeClaimTemplates=claims)
    site.settle(running=1, waiting=1)
    (running,), (waiting,) = site.pods(placed=True), site.pods(placed=False)
    patch = [{"op": "replace", "path": "/spec/volumeClaimTemplates/0/spec/storageClassName", "value": "disk"}]
    unbound, bound = (make("PersistentVolumeClaim", f"data-db-{number}", site.name) for number in (1, 0))
    assert site.apply(db, change("delete", bound)).code == 3
    applied = site.apply(db, change("recreate", db, patch), change("delete", unbound), change("delete", waiting))
    assert (applied.code, len(site.pods(placed=True)), uid(site.api.get(running))) == (0, 2, uid(running))
    site.undo(applied)
    assert site.api.get(db)["spec"] == db["spec"]
    assert uid(site.api.get(running)) == uid(running)


def test_evictions_keep_to_their_budget(site):
    site.add_workload("Deployment", "batch", site.pod_spec("400m"), replicas=2)
    site.settle(running=2)
    victims = site.pods(placed=True)
    site.add_node(f"{site.name}-spare")
    site.api.patch(site.node, {"spec": {"taints": [{"key": "reserved", "effect": "NoSchedule"}]}})
    pinned = {"nodeSelector": {"kubernetes.io/hostname": site.name}, "tolerations": [{"operator": "Exists"}]}
    pod = site.add("v1", "Pod", "p", **site.pod_spec("900m", **pinned))
    budget = site.add(
        "policy/v1", "PodDisruptionBudget", "b", selector={"matchLabels": {"app": "batch"}}, maxUnavailable=0
    )
    evictions = [change("evict", victim) for victim in victims]
    refused = site.apply(pod, *evictions)
    assert (refused.code, list(map(uid, site.pods(placed=True)))) == (3, list(map(uid, victims)))
    assert "disruption budget" in refused.said
    site.api.patch(budget, {"spec": {"maxUnavailable": 1}})
    wait_for("the budget", lambda: site.api.get(budget)["status"]["disruptionsAllowed"])
    assert site.apply(pod, *evictions).code == 0
    assert sorted(one["spec"]["nodeName"] for one in site.pods(placed=True)) == [site.name, *[f"{site.name}-spare"] * 2]


def test_a_quota_is_raised_and_a_node_uncordoned(site):
    site.api.patch(site.node, {"spec": {"unschedulable": True}})
    quota = site.add_quota("100m", used="0")
    web = site.add_workload("Deployment", "web", site.pod_spec(), replicas=2)
    site.settle(waiting=1)
    applied = site.apply(
        web,
        change("patch", site.node, [{"op": "remove", "path": "/spec/unschedulable"}]),
        change("patch", quota, [{"op": "replace", "path": "/spec/hard/requests.cpu", "value": "1"}]),
        change("restart", web),
    )
    assert (applied.code, len(site.pods(placed=True)) >= 2) == (0, True)
    site.undo(applied)
    assert (site.api.get(site.node)["spec"], site.api.get(quota)["spec"]) == ({"unschedulable": True}, quota["spec"])


def test_a_change_by_someone_else_is_not_overwritten(site):
    web = site.add_workload("Deployment", "web", site.pod_spec(astray=True))
    site.settle(waiting=1)
    applied = site.apply(
        web, change("patch", web, site.selecting()), meanwhile=lambda: site.api.patch(web, {"spec": {"replicas": 20}})
    )
    assert (applied.code, site.api.get(web)["spec"]) == (3, web["spec"] | {"replicas": 20})


def test_the_server_takes_a_stale_version_for_a_conflict(site):
    objects = ObjectClient(connect_to_cluster(ConnectionFlags(str(site.plane.kubeconfig()))))
    site.api.patch(site.node, {"metadata": {"labels": {"by": "someone"}}})
    patch = change("patch", site.node, [{"op": "add", "path": "/metadata/labels/by", "value": "us"}])
    with pytest.raises(ApiStatusError) as refusal:
        objects.patch(patch.object, patch.patch, site.node["metadata"]["resourceVersion"])
    assert (refusal.value.status, site.api.get(site.node)["metadata"]["labels"]["by"]) == (409, "someone")


def test_a_job_is_recreated_and_the_undo_brings_the_old_one_back(site):
    job = site.add_workload("Job", "report", site.pod_spec(astray=True))
    site.settle(waiting=1)
    applied = site.apply(job, change("recreate", job, site.selecting()))
    assert (applied.code, len(site.pods(placed=True))) == (0, 1)
    site.undo(applied)
    assert site.api.get(job)["spec"]["template"]["spec"] == job["spec"]["template"]["spec"]


def test_who_may_delete_but_not_create_loses_nothing(site):
    job = site.add_workload("Job", "report", site.pod_spec(astray=True))
    site.settle(waiting=1)
    site.plane.kubectl("create", "clusterrole", "almost", "--verb=get,list,delete", "--resource=*.*")
    site.plane.kubectl("create", "clusterrolebinding", "almost", "--clusterrole=almost", "--user=alice")
    applied = site.apply(job, change("recreate", job, site.selecting()), user="alice")
    assert (applied.code, uid(site.api.get(job))) == (3, uid(job))
    assert 'User "alice" cannot create resource "jobs"' in applied.said


def test_the_command_fixes_a_deployment_and_then_finds_nothing_stuck(site):
    web = site.add_workload("Deployment", "web", site.pod_spec(astray=True), replicas=2)
    site.settle(waiting=2)
    applied = site.fix("deploy/web")
    assert (applied.code, site.pods(placed=False)) == (0, [])
    site.settle(running=2)
    assert site.fix("deploy/web").code == 0
    site.undo(applied)
    assert site.api.get(web)["spec"] == web["spec"]


def test_the_command_takes_one_workload_at_a_time_and_keeps_what_it_does_not_read(site):
    liked = [{"weight": 1, "preference": {"matchExpressions": [{"key": "ssd", "operator": "Exists"}]}}]
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": liked}}
    pod = site.add("v1", "Pod", "p", **site.pod_spec(astray=True, affinity=affinity))
    site.add_workload("Job", "report", site.pod_spec(astray=True))
    site.settle(waiting=2)
    assert (site.fix().code, site.pods(placed=True)) == (2, [])
    assert (site.fix("p").code, site.fix("job/report").code, len(site.pods(placed=True))) == (0, 0, 2)
    assert site.api.get(pod)["spec"] == pod["spec"] | {"nodeName": site.name, "nodeSelector": {"site": site.name}}


def test_the_command_ends_with_3_for_a_reader(site):
    web = site.add_workload("Deployment", "web", site.pod_spec(astray=True))
    site.settle(waiting=1)
    site.plane.kubectl("create", "clusterrole", "reader", "--verb=get,list", "--resource=*.*")
    site.plane.kubectl("create", "clusterrolebinding", "reader", "--clusterrole=reader", "--user=bob")
    applied = site.fix("deploy/web", user="bob")
    assert (applied.code, site.api.get(web)["spec"]) == (3, web["spec"])
    assert 'User "bob" cannot patch' in applied.said
