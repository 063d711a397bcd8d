"""`--apply` on a real control plane with its controllers: through the command line, and with fixes made by hand."""

import pytest

from conformance.builders.workloads import make_storage_class
from conformance.commands.apply_sandbox import SECRET, TEMPLATE, open_sandbox, read_uid, start_plane
from conformance.commands.internals import ApiStatusError, make_change, send_patch
from conformance.control_plane.processes import wait_for
from conformance.objects import HOSTNAME, PREFERRED, make


@pytest.fixture(scope="module")
def plane():
    with start_plane() as plane:
        yield plane


@pytest.fixture
def sandbox(plane, request, monkeypatch, capsys):
    return open_sandbox(plane, request, monkeypatch, capsys)


def test_a_deployment_is_patched_and_the_undo_restores_it(sandbox):
    web = sandbox.add_workload("Deployment", "web", sandbox.make_pod_spec(misspelt=True), replicas=2)
    sandbox.wait_for_pods(waiting=2)
    secret = {"op": "replace", "path": f"{TEMPLATE}/spec/containers/0/env/0/value", "value": f"older-{SECRET}"}
    strategy = {"op": "replace", "path": "/spec/strategy", "value": {"rollingUpdate": {"maxUnavailable": 1}}}
    applied = sandbox.apply(
        web, make_change("patch", web, [*sandbox.make_selector_patch(), secret]), make_change("patch", web, [strategy])
    )
    assert (applied.code, len(sandbox.placed_pods()), sandbox.waiting_pods()) == (0, 2, [])
    sandbox.undo(applied)
    assert sandbox.api.get(web)["spec"] == web["spec"]


def test_a_pod_is_recreated_with_a_new_class_under_a_tight_quota(sandbox):
    pod = sandbox.add("Pod", "p", **sandbox.make_pod_spec("600m", misspelt=True))
    sandbox.add_quota("1", used="600m")
    urgent = make("PriorityClass", "urgent", value=9)
    patch = [*sandbox.make_selector_patch(""), {"op": "add", "path": "/spec/priorityClassName", "value": "urgent"}]
    applied = sandbox.apply(pod, make_change("create", urgent), make_change("recreate", pod, patch))
    spec = sandbox.api.get(pod)["spec"]
    assert (applied.code, spec["nodeName"], spec["priority"]) == (0, sandbox.name, 9)
    assert spec["containers"] == pod["spec"]["containers"]


def test_a_successor_that_would_be_refused_costs_nothing(sandbox):
    pod = sandbox.add("Pod", "p", **sandbox.make_pod_spec("600m", misspelt=True))
    sandbox.add_quota("1", used="600m")
    for field, value in (("containers/0/resources/requests/cpu", "1100m"), ("nodeSelector/sandbox", "not a label")):
        applied = sandbox.apply(
            pod, make_change("recreate", pod, [{"op": "replace", "path": f"/spec/{field}", "value": value}])
        )
        assert (applied.code, read_uid(sandbox.api.get(pod))) == (3, read_uid(pod))
        assert "in a dry run" in applied.output


def test_a_stateful_set_gets_a_new_claim_and_keeps_its_running_pod(sandbox):
    sandbox.api.create(make_storage_class("disk"))
    claim_spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    sandbox.add("PersistentVolumeClaim", "data-db-0", **claim_spec, storageClassName="disk")
    claims = [{"metadata": {"name": "data"}, "spec": claim_spec | {"storageClassName": "gone"}}]
    db = sandbox.add_workload("StatefulSet", "db", sandbox.make_pod_spec(), replicas=2, volumeClaimTemplates=claims)
    sandbox.wait_for_pods(running=1, waiting=1)
    [running] = sandbox.placed_pods()
    [waiting] = sandbox.waiting_pods()
    patch = [{"op": "replace", "path": "/spec/volumeClaimTemplates/0/spec/storageClassName", "value": "disk"}]
    bound = make("PersistentVolumeClaim", "data-db-0", sandbox.name)
    unbound = make("PersistentVolumeClaim", "data-db-1", sandbox.name)
    assert sandbox.apply(db, make_change("delete", bound)).code == 3
    applied = sandbox.apply(
        db, make_change("recreate", db, patch), make_change("delete", unbound), make_change("delete", waiting)
    )
    assert (applied.code, len(sandbox.placed_pods()), read_uid(sandbox.api.get(running))) == (0, 2, read_uid(running))
    sandbox.undo(applied)
    assert sandbox.api.get(db)["spec"] == db["spec"]
    assert read_uid(sandbox.api.get(running)) == read_uid(running)


def test_evictions_keep_to_their_budget(sandbox):
    sandbox.add_workload("Deployment", "batch", sandbox.make_pod_spec("400m"), replicas=2)
    sandbox.wait_for_pods(running=2)
    victims = sandbox.placed_pods()
    sandbox.add_node(f"{sandbox.name}-spare")
    sandbox.api.patch(sandbox.node, {"spec": {"taints": [{"key": "reserved", "effect": "NoSchedule"}]}})
    pinned = {"nodeSelector": {HOSTNAME: sandbox.name}, "tolerations": [{"operator": "Exists"}]}
    pod = sandbox.add("Pod", "p", **sandbox.make_pod_spec("900m", **pinned))
    budget = sandbox.add("PodDisruptionBudget", "b", selector={"matchLabels": {"app": "batch"}}, maxUnavailable=0)
    evictions = [make_change("evict", victim) for victim in victims]
    refused = sandbox.apply(pod, *evictions)
    assert (refused.code, list(map(read_uid, sandbox.placed_pods()))) == (3, list(map(read_uid, victims)))
    assert "disruption budget" in refused.output
    sandbox.api.patch(budget, {"spec": {"maxUnavailable": 1}})
    wait_for("the budget", lambda: sandbox.api.get(budget)["status"]["disruptionsAllowed"])
    assert sandbox.apply(pod, *evictions).code == 0
    node_names = sorted(placed["spec"]["nodeName"] for placed in sandbox.placed_pods())
    assert node_names == [sandbox.name, f"{sandbox.name}-spare", f"{sandbox.name}-spare"]


def test_a_quota_is_raised_and_a_node_uncordoned(sandbox):
    sandbox.api.patch(sandbox.node, {"spec": {"unschedulable": True}})
    quota = sandbox.add_quota("100m", used="0")
    web = sandbox.add_workload("Deployment", "web", sandbox.make_pod_spec(), replicas=2)
    sandbox.wait_for_pods(waiting=1)
    applied = sandbox.apply(
        web,
        make_change("patch", sandbox.node, [{"op": "remove", "path": "/spec/unschedulable"}]),
        make_change("patch", quota, [{"op": "replace", "path": "/spec/hard/requests.cpu", "value": "1"}]),
        make_change("restart", web),
    )
    assert (applied.code, len(sandbox.placed_pods()) >= 2) == (0, True)
    sandbox.undo(applied)
    assert (sandbox.api.get(sandbox.node)["spec"], sandbox.api.get(quota)["spec"]) == (
        {"unschedulable": True},
        quota["spec"],
    )


def test_a_change_by_someone_else_is_not_overwritten(sandbox):
    web = sandbox.add_workload("Deployment", "web", sandbox.make_pod_spec(misspelt=True))
    sandbox.wait_for_pods(waiting=1)
    applied = sandbox.apply(
        web,
        make_change("patch", web, sandbox.make_selector_patch()),
        after_reading=lambda: sandbox.api.patch(web, {"spec": {"replicas": 20}}),
    )
    assert (applied.code, sandbox.api.get(web)["spec"]) == (3, web["spec"] | {"replicas": 20})


def test_the_server_takes_a_stale_version_for_a_conflict(sandbox):
    sandbox.api.patch(sandbox.node, {"metadata": {"labels": {"by": "someone"}}})
    stale = make_change("patch", sandbox.node, [{"op": "add", "path": "/metadata/labels/by", "value": "us"}])
    with pytest.raises(ApiStatusError) as refusal:
        send_patch(sandbox.plane.kubeconfig(), stale, sandbox.node["metadata"]["resourceVersion"])
    assert (refusal.value.status, sandbox.api.get(sandbox.node)["metadata"]["labels"]["by"]) == (409, "someone")


def test_a_job_is_recreated_and_the_undo_brings_the_old_one_back(sandbox):
    job = sandbox.add_workload("Job", "report", sandbox.make_pod_spec(misspelt=True))
    sandbox.wait_for_pods(waiting=1)
    applied = sandbox.apply(job, make_change("recreate", job, sandbox.make_selector_patch()))
    assert (applied.code, len(sandbox.placed_pods())) == (0, 1)
    sandbox.undo(applied)
    assert sandbox.api.get(job)["spec"]["template"]["spec"] == job["spec"]["template"]["spec"]


def test_who_may_delete_but_not_create_loses_nothing(sandbox):
    job = sandbox.add_workload("Job", "report", sandbox.make_pod_spec(misspelt=True))
    sandbox.wait_for_pods(waiting=1)
    sandbox.plane.kubectl("create", "clusterrole", "almost", "--verb=get,list,delete", "--resource=*.*")
    sandbox.plane.kubectl("create", "clusterrolebinding", "almost", "--clusterrole=almost", "--user=alice")
    applied = sandbox.apply(job, make_change("recreate", job, sandbox.make_selector_patch()), user="alice")
    assert (applied.code, read_uid(sandbox.api.get(job))) == (3, read_uid(job))
    assert 'User "alice" cannot create resource "jobs"' in applied.output


def test_the_command_fixes_a_deployment_and_then_finds_nothing_stuck(sandbox):
    web = sandbox.add_workload("Deployment", "web", sandbox.make_pod_spec(misspelt=True), replicas=2)
    sandbox.wait_for_pods(waiting=2)
    applied = sandbox.run_fix("deploy/web")
    assert (applied.code, sandbox.waiting_pods()) == (0, [])
    sandbox.wait_for_pods(running=2)
    assert sandbox.run_fix("deploy/web").code == 0
    sandbox.undo(applied)
    assert sandbox.api.get(web)["spec"] == web["spec"]


def test_the_command_takes_one_workload_at_a_time_and_keeps_what_it_does_not_read(sandbox):
    preferences = [{"weight": 1, "preference": {"matchExpressions": [{"key": "ssd", "operator": "Exists"}]}}]
    affinity = {"nodeAffinity": {PREFERRED: preferences}}
    pod = sandbox.add("Pod", "p", **sandbox.make_pod_spec(misspelt=True, affinity=affinity))
    sandbox.add_workload("Job", "report", sandbox.make_pod_spec(misspelt=True))
    sandbox.wait_for_pods(waiting=2)
    assert (sandbox.run_fix().code, sandbox.placed_pods()) == (2, [])
    assert (sandbox.run_fix("p").code, sandbox.run_fix("job/report").code, len(sandbox.placed_pods())) == (0, 0, 2)
    assert sandbox.api.get(pod)["spec"] == pod["spec"] | {
        "nodeName": sandbox.name,
        "nodeSelector": {"sandbox": sandbox.name},
    }


def test_the_command_ends_with_3_for_a_reader(sandbox):
    web = sandbox.add_workload("Deployment", "web", sandbox.make_pod_spec(misspelt=True))
    sandbox.wait_for_pods(waiting=1)
    sandbox.plane.kubectl("create", "clusterrole", "reader", "--verb=get,list", "--resource=*.*")
    sandbox.plane.kubectl("create", "clusterrolebinding", "reader", "--clusterrole=reader", "--user=bob")
    applied = sandbox.run_fix("deploy/web", user="bob")
    assert (applied.code, sandbox.api.get(web)["spec"]) == (3, web["spec"])
    assert 'User "bob" cannot patch' in applied.output
