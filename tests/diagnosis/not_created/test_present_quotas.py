"""A recorded refusal is told as the quotas and LimitRanges stand now."""

import pytest

from tests.support.builders import api_object, claim, event, node, workload
from tests.support.quota_builders import exceeded, limit_range, quota, refusal

OBJECTS = (node("a"), *workload("Deployment", replicas=2, on=["a"], pending=0, requests={"cpu": "500m"}))
NO_ROOM = exceeded("cpu", "500m", "500m", "600m")
DEMAND = "failed quota: q: must specify limits.cpu for: sidecar"
TOO_SMALL = "minimum cpu usage per Container is 100m, but request is 10m"


@pytest.mark.parametrize(
    ("message", "rules", "change"),
    [
        (NO_ROOM, [quota({"cpu": ("500m", "6")})], "has room now in cpu (500m of 6 is used, and it needs 500m)"),
        (NO_ROOM, [quota({"pods": (1, 5)})], "quota q no longer limits cpu"),
        (NO_ROOM, [quota({"pods": (1, 5)}, "other")], "quota q has been deleted"),
        (DEMAND, [quota({"pods": (1, 5)})], "no longer demands"),
        (DEMAND, [quota({"limits.cpu": (0, 5)}), limit_range(default={"cpu": "1"})], "a LimitRange now fills in"),
        (TOO_SMALL, [limit_range(min={"cpu": "10m"})], "the LimitRange that refused has been changed"),
    ],
)
def test_a_refusal_that_is_over_needs_only_the_next_try(ask, message, rules, change):
    entry = ask(*OBJECTS, *rules, refusal(message))
    assert change in entry["summary"]
    assert (entry["verdict"], entry["blockers"], entry["fixes"]) == ("not-created", [], [])
    assert "kubectl annotate --overwrite replicaset/p-1" in entry["advice"][0]


@pytest.mark.parametrize(
    ("rules", "figures"),
    [
        ([quota({"cpu": ("700m", "1")})], "quota q has no room in cpu (700m of 1 is used"),
        ([quota({"cpu": ("500m", "6")}), quota({"pods": (1, 1)}, "r")], "quota r has no room in pods (1 of 1"),
    ],
)
def test_what_refuses_now_is_told_with_its_present_figures(ask, rules, figures):
    entry = ask(*OBJECTS, *rules, refusal(NO_ROOM))
    assert figures in entry["summary"]
    assert entry["fixes"]


def test_an_unchanged_rule_may_still_refuse_a_sidecar_that_the_template_lacks(ask):
    assert TOO_SMALL in ask(*OBJECTS, limit_range(min={"cpu": "100m"}), refusal(TOO_SMALL))["summary"]


def test_a_dump_without_quotas_does_not_show_that_one_was_deleted(ask):
    entry = ask(*OBJECTS, refusal(NO_ROOM))
    assert "500m of 600m" in entry["summary"]
    assert "the dump holds no resourcequotas" in entry["advice"][0]


@pytest.mark.parametrize(("observed", "hard", "is_refused"), [(1, 1, True), (2, 1, False), (1, 2, False)])
def test_a_refused_controller_revision_shows_only_in_an_unobserved_change(ask, observed, hard, is_refused):
    stateful_set, running = workload("StatefulSet", on=["a"])
    stateful_set["metadata"]["generation"] = 2
    stateful_set["status"] = {"observedGeneration": observed, "replicas": 1, "readyReplicas": 1}
    entry = ask(node("a"), quota({"count/controllerrevisions.apps": (1, hard)}), stateful_set, running)
    assert ("Its new ControllerRevision cannot be created" in str(entry)) == is_refused


def test_a_quota_that_was_raised_too_little(ask):
    objects = workload("Deployment", replicas=4, on=["a"], pending=0)
    entry = ask(node("a"), *objects, quota({"pods": (1, 2)}), refusal(exceeded("pods")))
    assert "has room for only 1 in pods (1 of 2 is used" in entry["summary"]
    assert entry["fixes"][0]["title"] == "Raise quota q: pods from 2 to 4"
    assert "kubectl annotate" not in str(entry["advice"])


def test_where_some_pods_would_pass_and_no_fix_is_given_the_controller_is_prompted(ask):
    objects = workload("Deployment", replicas=4, on=["a"], pending=0)
    entry = ask(node("a", allocatable={"pods": "1"}), *objects, quota({"pods": (1, 2)}), refusal(exceeded("pods")))
    assert entry["fixes"] == []
    assert "kubectl annotate --overwrite replicaset/p-1" in str(entry["advice"])


def test_a_refused_claim_is_worked_out_without_its_event(ask):
    templates = [{"metadata": {"name": "data"}, "spec": claim()["spec"]}]
    stateful_set, *_ = workload("StatefulSet", volumeClaimTemplates=templates)
    stateful_set["status"] = {"observedGeneration": 1}
    others = api_object("PriorityClass", "any", value=1), claim(), quota({"persistentvolumeclaims": (1, 1)})
    assert "no room in persistentvolumeclaims (1 of 1" in ask(node("a"), stateful_set, *others)["summary"]


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_limit_that_is_only_a_default_is_traced_to_its_limit_range(ask, is_recorded):
    message = 'Pod "p-x" is invalid: spec.containers[0].resources.requests: Invalid value: "1": must be less than or '
    events = [event("FailedCreate", f"{message}equal to cpu limit of 200m", ("ReplicaSet", "p-1"))] * is_recorded
    objects = workload("Deployment", requests={"cpu": "1"}, pending=0)
    objects[1]["status"] = {"observedGeneration": 1}
    rules = limit_range(default={"cpu": "200m"}), api_object("PriorityClass", "any", value=1)
    assert "limit of 200m, the default of LimitRange bounds" in ask(node("a"), *objects, *rules, *events)["summary"]


def test_check_says_how_far_to_raise_a_quota_that_refuses_a_replica_set(unpend, dump):
    cluster = dump(node("a"), *workload("Deployment", on=["a"]), quota({"count/replicasets.apps": ("1", "1")}))
    written = dump(workload("Deployment", requests={"cpu": "100m"})[0], name="app.json")
    ran = unpend("check", "-f", written, "--from", cluster)
    assert ran.code == 1
    assert """patch resourcequota/q --type=merge -p '{"spec":{"hard":{"count/replicasets.apps":"2"}}}'""" in ran.out
