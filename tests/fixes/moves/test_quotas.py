"""Fixes for pods that a quota refuses."""

from tests.support.builders import api_object, event, node, workload


def test_a_quota_is_raised_for_all_missing_replicas(titles):
    quota = api_object("ResourceQuota", "q", "shop", spec={"hard": {"pods": "1"}}, status={"used": {"pods": "1"}})
    refusal = event(
        "FailedCreate", "exceeded quota: q, requested: pods=1, used: pods=1, limited: pods=1", ("ReplicaSet", "p-1")
    )
    objects = workload("Deployment", replicas=3, on=["a"], pending=0)
    assert titles(node("a"), quota, refusal, *objects) == ["Raise quota q: pods from 1 to 3"]
