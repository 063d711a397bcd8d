"""A workload whose pods the API server refuses is reported with the reason."""

import pytest

from tests.support.builders import api_object, clock, container, event, node, owned_by, pod, timestamp, workload

QUOTA_REFUSAL = (
    'Error creating: pods "p-1-x" is forbidden: exceeded quota: budget, requested: requests.cpu=1, '
    "used: requests.cpu=3500m, limited: requests.cpu=4"
)


def build_deployment(*, created_pods, conditions=()):
    """Returns a Deployment that wants three pods, and its ReplicaSet."""
    status = {"replicas": created_pods, "readyReplicas": created_pods, "conditions": conditions}
    return [
        api_object("Deployment", "p", "shop", spec={"replicas": 3}, status=status),
        api_object("ReplicaSet", "p-1", "shop", owned_by("Deployment", "p"), spec={"replicas": 3}, status=status),
    ]


def test_a_quota_is_reported_once_under_the_deployments_name(unpend, dump):
    failure = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": QUOTA_REFUSAL}
    result = unpend("--from", dump(node("a"), *build_deployment(created_pods=1, conditions=[failure])), "-o", "json")
    [entry] = result.report["pods"]
    assert (result.code, entry["name"], entry["owner"]) == (1, "p", {"kind": "Deployment", "name": "p"})
    assert (entry["verdict"], entry["blockers"][0]["code"]) == ("not-created", "quota")
    assert entry["summary"] == (
        "2 pods cannot be created: quota budget has no room in requests.cpu (3500m of 4 is used, and it needs 1)."
    )


def test_an_old_refusal_is_ignored_once_the_pods_exist(ask):
    refusal = event("FailedCreate", QUOTA_REFUSAL, ("ReplicaSet", "p-1"))
    assert ask(node("a"), *build_deployment(created_pods=3), refusal) is None


def test_a_stateful_set_that_has_made_a_pod_since_is_only_waiting(ask):
    objects = [
        api_object("StatefulSet", "p", "shop", spec={"replicas": 2}),
        event("FailedCreate", QUOTA_REFUSAL, ("StatefulSet", "p")),
    ]
    assert ask(node("a"), *objects)["verdict"] == "not-created"
    later_pod = pod("p-0", on="a", meta={**owned_by("StatefulSet", "p"), "creationTimestamp": timestamp(1)})
    assert ask(node("a"), *objects, later_pod) is None


@pytest.mark.parametrize("kind", ["Job", "DaemonSet", "StatefulSet", "ReplicationController"])
@pytest.mark.parametrize(
    ("message", "code", "in_summary"),
    [
        (
            'pods "x" is forbidden: failed quota: q: must specify limits.cpu for: app',
            "quota",
            "limits.cpu, and container app does not",
        ),
        (
            'pods "x" is forbidden: violates PodSecurity "baseline:latest": hostPath volumes',
            "admission",
            "baseline:latest",
        ),
        ('admission webhook "policy.example" denied the request: no latest tags', "admission", "no latest tags"),
        ('admission webhook "policy.example" denied the request:', "admission", "denied the request"),
        ('Internal error occurred: failed calling webhook "inject.example": EOF', "admission", "inject.example"),
        (
            'pods "x" is forbidden: no PriorityClass with name high was found',
            "admission",
            "PriorityClass high does not exist",
        ),
        ("something new", "admission", "something new"),
    ],
)
def test_a_refusal_is_read_from_the_workloads_event(ask, kind, message, code, in_summary):
    entry = ask(
        node("a"), api_object(kind, "p", "shop"), event("FailedCreate", f"Error creating: {message}", (kind, "p"))
    )
    assert (entry["verdict"], entry["blockers"][0]["code"]) == ("not-created", code)
    assert in_summary in entry["summary"]


def test_a_refusal_is_worked_out_once_its_event_has_expired(ask):
    template = {"spec": {"containers": [container(requests={"cpu": "1"})]}}
    quota = api_object("ResourceQuota", "q", "shop", spec={"hard": {"cpu": "1"}}, status={"used": {"cpu": "500m"}})
    objects = [
        node("a"),
        api_object("PriorityClass", "any", value=1),
        api_object("Job", "p", "shop", spec={"template": template}),
    ]
    assert ask(*objects) is None
    assert ask(*objects, quota)["cause"]["code"] == "quota-exceeded"
    assert "quota q has no room in cpu (500m of 1 is used, and it needs 1)" in ask(*objects, quota)["summary"]


def test_a_cron_job_is_reported_when_its_job_is_refused(ask):
    entry = ask(node("a"), api_object("CronJob", "p", "shop"), event("FailedCreate", QUOTA_REFUSAL, ("CronJob", "p")))
    assert entry["summary"].startswith("Its Job cannot be created: quota budget")


def test_a_missing_service_account_comes_with_the_command_that_creates_it(ask):
    message = (
        'Error creating: pods "p-1-" is forbidden: error looking up service account shop/robot: '
        'serviceaccount "robot" not found'
    )
    entry = ask(node("a"), *build_deployment(created_pods=0), event("FailedCreate", message, ("ReplicaSet", "p-1")))
    assert entry["cause"]["code"] == "service-account-missing"
    assert any(advice.endswith("kubectl create serviceaccount robot -n shop") for advice in entry["advice"])


def test_a_refused_replica_set_is_reported_although_the_old_pods_are_all_there(ask):
    message = (
        'Failed to create new replica set "p-2": replicasets.apps "p-2" is forbidden: exceeded quota: objects, '
        "requested: count/replicasets.apps=1, used: count/replicasets.apps=1, limited: count/replicasets.apps=1"
    )
    refused = {"type": "Progressing", "status": "False", "reason": "ReplicaSetCreateError", "message": message}
    status = {"replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "conditions": [refused]}
    entry = ask(node("a"), api_object("Deployment", "p", "shop", status=status))
    assert (entry["verdict"], entry["cause"]["code"], entry["fixes"]) == ("not-created", "quota-exceeded", [])
    assert entry["summary"].startswith("Its new ReplicaSet cannot be created: quota objects has no room in count/")


def test_workloads_over_one_quota_are_told_under_one_cause(unpend, dump):
    objects = [node("a")]
    for name in ("cart", "search", "web"):
        objects += [
            api_object("StatefulSet", name, "shop"),
            event("FailedCreate", QUOTA_REFUSAL, ("StatefulSet", name)),
        ]
    assert unpend("--from", dump(*objects)).out.count("Quota shop/budget is used up") == 1


@pytest.mark.parametrize(
    ("later", "is_reported"),
    [
        (clock(10), True),
        (clock(50), False),
        (event("SuccessfulCreate", "Created pod: x", ("ReplicaSet", "api-7c9d8b6f5"), 6, warning=False), False),
        (pod(on="a", meta={**owned_by("ReplicaSet", "api-7c9d8b6f5"), "creationTimestamp": timestamp(6)}), False),
    ],
)
def test_a_fresh_refusal_of_a_workload_that_was_not_read_is_reported(unpend, dump, later, is_reported):
    refusal = event("FailedCreate", QUOTA_REFUSAL, ("ReplicaSet", "api-7c9d8b6f5"), 5)
    result = unpend("deploy/api", "--from", dump(node("a"), refusal, later))
    assert ("Only an event tells of it" in " ".join(result.out.split())) is is_reported
    assert (result.code == 1) is is_reported


@pytest.mark.parametrize(("hard", "has_room"), [("4", False), ("8", True)])
def test_a_quota_that_has_been_raised_since_is_not_to_be_raised_again(ask, hard, has_room):
    limits = {"hard": {"requests.cpu": hard}}
    status = {**limits, "used": {"requests.cpu": "3500m"}}
    quota = api_object("ResourceQuota", "budget", "shop", spec=limits, status=status)
    template = {"spec": {"containers": [container(requests={"cpu": "1"})]}}
    replica_set = api_object("ReplicaSet", "p", "shop", spec={"template": template})
    entry = ask(node("a"), quota, replica_set, event("FailedCreate", QUOTA_REFUSAL, ("ReplicaSet", "p")))
    assert ("has room now" in entry["summary"], bool(entry["fixes"])) == (has_room, not has_room)
    assert "Raise the quota" not in str(entry["advice"])


def test_advice_on_a_refusal_is_not_followed_by_a_search_that_tried_nothing(ask):
    quota = api_object("ResourceQuota", "q", "shop", spec={"hard": {"requests.cpu": "1"}})
    message = 'pods "p-0" is forbidden: failed quota: q: must specify requests.cpu for: injected-sidecar'
    refusal = event("FailedCreate", message, ("StatefulSet", "p"))
    entry = ask(node("a"), quota, *workload("StatefulSet", pending=0, requests={"cpu": "1"}), refusal)
    assert entry["advice"] == [
        "Set those values in the pod template, or give the namespace a LimitRange with defaults."
    ]
