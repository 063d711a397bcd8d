"""Pods that the scheduler does not look at, and pods that do not exist."""

import pytest

from tests.support.builders import at, container, event, node, owned_by, pod, thing, told

QUEUE = {"kueue.x-k8s.io/queue-name": "team"}
QUOTA = (
    'Error creating: pods "p-1-x" is forbidden: exceeded quota: budget, requested: requests.cpu=1, '
    "used: requests.cpu=3500m, limited: requests.cpu=4"
)


def test_kueues_gate_is_named(ask):
    entry = ask(node("a"), pod(labels=QUEUE, schedulingGates=[{"name": "kueue.x-k8s.io/admission"}]))
    assert (entry["verdict"], entry["blockers"][0]["code"], entry["schedulerMessage"]) == ("gated", "gate", None)
    assert (
        entry["summary"]
        == "Kueue has not admitted it from queue team: it has the scheduling gate kueue.x-k8s.io/admission."
    )


def test_what_lies_behind_a_gate_is_told_too(ask):
    entry = ask(node("a"), pod(requests={"cpu": "3"}, schedulingGates=[{"name": "example.com/wait"}]))
    assert "example.com/wait" in entry["summary"]
    assert entry["advice"][-1].endswith("has only 2 CPU for pods, and the pod asks for 3.")


@pytest.mark.parametrize(("labels", "verdict"), [(QUEUE, "gated"), ({}, None)])
def test_a_job_that_kueue_suspended(ask, labels, verdict):
    entry = ask(node("a"), thing("Job", "p", "shop", {"labels": labels}, spec={"suspend": True}))
    assert (entry and entry["verdict"]) == verdict


def test_another_schedulers_pod_is_not_judged(ask):
    entry = ask(node("a"), pod(schedulerName="volcano", status=told("pod group is not ready")))
    assert (entry["verdict"], entry["feasibleCount"], entry["schedulerMessage"]) == ("other-scheduler", 0, None)
    assert "volcano" in entry["summary"]
    assert "pod group is not ready" in entry["summary"]


def deployment(replicas=3, present=1, conditions=()):
    status = {"replicas": present, "conditions": conditions}
    return [
        thing("Deployment", "p", "shop", spec={"replicas": replicas}, status=status),
        thing("ReplicaSet", "p-1", "shop", owned_by("Deployment", "p"), spec={"replicas": replicas}, status=status),
    ]


def test_a_quota_is_reported_once_under_the_deployments_name(unpend, dump):
    failure = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": QUOTA}
    ran = unpend("--from", dump(node("a"), *deployment(conditions=[failure])), "-o", "json")
    [entry] = ran.report["pods"]
    assert (ran.code, entry["name"], entry["owner"]) == (1, "p", {"kind": "Deployment", "name": "p"})
    assert (entry["verdict"], entry["blockers"][0]["code"]) == ("not-created", "quota")
    assert entry["summary"] == (
        "2 pods cannot be created: quota budget has no room in requests.cpu (3500m of 4 is used, and it needs 1)."
    )


def test_an_old_refusal_is_ignored_once_the_pods_exist(ask):
    assert ask(node("a"), *deployment(present=3), event("FailedCreate", QUOTA, ("ReplicaSet", "p-1"))) is None


def test_a_stateful_set_that_has_made_a_pod_since_is_only_waiting(ask):
    objects = [
        thing("StatefulSet", "p", "shop", spec={"replicas": 2}),
        event("FailedCreate", QUOTA, ("StatefulSet", "p")),
    ]
    assert ask(node("a"), *objects)["verdict"] == "not-created"
    made = pod("p-0", on="a", meta={**owned_by("StatefulSet", "p"), "creationTimestamp": at(1)})
    assert ask(node("a"), *objects, made) is None


@pytest.mark.parametrize("kind", ["Job", "DaemonSet", "StatefulSet", "ReplicationController"])
@pytest.mark.parametrize(
    ("text", "code", "named"),
    [
        ('pods "x" is forbidden: failed quota: q: must specify limits.cpu for: app', "quota", "limits.cpu for: app"),
        (
            'pods "x" is forbidden: violates PodSecurity "baseline:latest": hostPath volumes',
            "admission",
            "baseline:latest",
        ),
        ('admission webhook "policy.example" denied the request: no latest tags', "admission", "no latest tags"),
        ('Internal error occurred: failed calling webhook "inject.example": EOF', "admission", "inject.example"),
        (
            'pods "x" is forbidden: no PriorityClass with name high was found',
            "admission",
            "PriorityClass with name high",
        ),
        ("something new", "admission", "something new"),
    ],
)
def test_a_refusal_is_read_from_the_workloads_event(ask, kind, text, code, named):
    entry = ask(node("a"), thing(kind, "p", "shop"), event("FailedCreate", f"Error creating: {text}", (kind, "p")))
    assert (entry["verdict"], entry["blockers"][0]["code"]) == ("not-created", code)
    assert named in entry["summary"]


def test_a_refusal_is_worked_out_once_its_event_has_expired(ask):
    template = {"spec": {"containers": [container(requests={"cpu": "1"})]}}
    quota = thing("ResourceQuota", "q", "shop", spec={"hard": {"cpu": "1"}}, status={"used": {"cpu": "500m"}})
    objects = [
        node("a"),
        thing("PriorityClass", "any", value=1),
        thing("Job", "p", "shop", spec={"template": template}),
    ]
    assert ask(*objects) is None
    assert ask(*objects, quota)["blockers"] == [
        {"code": "quota", "detail": "the API server refuses it: quota q has no room in cpu"}
    ]


def test_a_cron_job_whose_job_is_refused(ask):
    entry = ask(node("a"), thing("CronJob", "p", "shop"), event("FailedCreate", QUOTA, ("CronJob", "p")))
    assert entry["summary"].startswith("Its Job cannot be created: quota budget")
