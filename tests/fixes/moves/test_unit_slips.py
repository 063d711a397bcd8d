"""Amounts in the wrong unit: which are corrected, and which are taken as meant."""

import json

import pytest

from tests.fixes.helpers import read_patch
from tests.support.builders import api_object, container, event, node, owned_by, pod, taint, workload

SMALL_NODE = node("a", allocatable={"cpu": "4", "memory": "15Gi", "ephemeral-storage": "80Gi"})
LARGE_NODE = node("a", allocatable={"cpu": "96", "memory": "750Gi"})
RESOURCES = "/spec/template/spec/containers/0/resources"


def deployment(requests=None, limits=None, **fields):
    """Its pod has the requests that the API server takes from the limits."""
    written = {"requests": requests or {}, "limits": limits or {}}
    objects = workload("Deployment", pod_spec={"containers": [container(resources=written)]}, **fields)
    for item in objects:
        if item["kind"] == "Pod":
            defaulted = written | {"requests": written["limits"] | written["requests"]}
            item["spec"] = item["spec"] | {"containers": [container(resources=defaulted)]}
    return objects


@pytest.mark.parametrize(
    ("requests", "limits", "corrected"),
    [
        ({"cpu": "500m", "memory": "512Gi"}, {}, {"requests/memory": "512Mi"}),
        ({"cpu": "100m", "memory": "64Gi"}, {}, {"requests/memory": "64Mi"}),
        ({"cpu": "10m", "memory": "50Gi"}, {}, {"requests/memory": "50Mi"}),
        ({"memory": "500G"}, {}, {"requests/memory": "500M"}),
        ({"cpu": "2", "memory": "2Ti"}, {}, {"requests/memory": "2Gi"}),
        ({"memory": "1536Gi"}, {}, {"requests/memory": "1536Mi"}),
        ({"ephemeral-storage": "10Ti"}, {}, {"requests/ephemeral-storage": "10Gi"}),
        ({"cpu": "250", "memory": "1Gi"}, {}, {"requests/cpu": "250m"}),
        ({"cpu": "20", "memory": "32Mi"}, {}, {"requests/cpu": "20m"}),
        ({"cpu": "1k"}, {}, {"requests/cpu": "1"}),
        ({"cpu": "500", "memory": "512Gi"}, {}, {"requests/cpu": "500m", "requests/memory": "512Mi"}),
        ({}, {"memory": "512Gi"}, {"limits/memory": "512Mi"}),
        ({"memory": "512Gi"}, {"memory": "1Ti"}, {"requests/memory": "512Mi", "limits/memory": "1Gi"}),
    ],
)
def test_the_advice_and_the_first_fix_name_what_was_meant(entry, requests, limits, corrected):
    reported = entry(SMALL_NODE, *deployment(requests, limits))
    assert read_patch(reported["fixes"][0]) == {f"{RESOURCES}/{path}": value for path, value in corrected.items()}
    assert f"{next(iter(corrected.values()))} was probably meant." in reported["advice"][0]


@pytest.mark.parametrize(
    ("machine", "requests"),
    [
        (SMALL_NODE, {"cpu": "32", "memory": "512Gi"}),
        (SMALL_NODE, {"cpu": "500m", "memory": "64Gi"}),
        (SMALL_NODE, {"cpu": "200m", "memory": "150Gi"}),
        (SMALL_NODE, {"cpu": "20", "memory": "8Gi"}),
        (SMALL_NODE, {"cpu": "64", "memory": "256Mi"}),
        (SMALL_NODE, {"cpu": "128", "memory": "512Gi"}),
        (LARGE_NODE, {"cpu": "1", "memory": "1Ti"}),
        (LARGE_NODE, {"cpu": "100", "memory": "400Gi"}),
    ],
)
def test_a_large_job_is_no_slip(entry, machine, requests):
    assert "meant" not in str(entry(machine, *deployment(requests))["advice"])


def test_a_job_that_waits_for_a_large_machine_is_no_slip(entry):
    other = pod("other", {"memory": "512Gi"}, on="a")
    assert "meant" not in str(entry(LARGE_NODE, other, *deployment({"memory": "512Gi"}))["advice"])


def test_a_large_node_that_is_set_aside_hides_no_slip(titles):
    reserved = node("b", allocatable={"cpu": "96", "memory": "750Gi"}, taints=[taint("dedicated", "training")])
    objects = deployment({"cpu": "500m", "memory": "512Gi"})
    assert titles(SMALL_NODE, reserved, *objects)[0] == "Correct the unit of the memory request from 512Gi to 512Mi"


def test_an_amount_that_suits_a_pool_without_nodes_is_no_slip(unpend, dump, tmp_path):
    group = {"name": "large", "instanceType": "r6i.24xlarge", "desiredCapacity": 0, "minSize": 0, "maxSize": 2}
    config = {"apiVersion": "eksctl.io/v1alpha5", "kind": "ClusterConfig", "managedNodeGroups": [group]}
    path = tmp_path / "cluster.yaml"
    path.write_text(json.dumps(config | {"metadata": {"name": "prod", "region": "eu-west-1"}}))
    objects = dump(SMALL_NODE, *deployment({"cpu": "500m", "memory": "512Gi"}))
    reported = unpend("fix", "--from", objects, "--pools", path, "-o", "json").pods["p-0"]
    assert (reported["fixes"][0]["title"], reported["fixes"][0]["risk"]) == ("Add 1 node to pool large", "medium")


def test_a_slip_that_all_containers_share_is_told_once(entry):
    spec = {"containers": [container(name, {"memory": "512Gi"}) for name in ("app", "proxy")]}
    reported = entry(SMALL_NODE, *workload("Deployment", pod_spec=spec))
    assert reported["advice"] == [
        "Each of the containers app and proxy asks for memory 512Gi. 512Mi was probably meant."
    ]
    assert reported["fixes"][0]["title"] == "Correct the unit of the memory request from 512Gi to 512Mi"
    assert list(read_patch(reported["fixes"][0]).values()) == ["512Mi", "512Mi"]


def test_the_revision_that_runs_shows_a_slip_that_a_node_could_hold(entry):
    template = {"spec": {"containers": [container(requests={"memory": "256Mi"})]}}
    old_set = api_object("ReplicaSet", "p-0", "shop", owned_by("Deployment", "p"), spec={"template": template})
    old_pod = pod("p-old", {"memory": "256Mi"}, on="a", meta=owned_by("ReplicaSet", "p-0"))
    other = pod("other", {"memory": "512Gi"}, on="a")
    reported = entry(LARGE_NODE, other, old_set, old_pod, *deployment({"memory": "512Gi"}))
    assert "It had 256Mi before, so 512Mi was probably meant." in reported["advice"][0]
    assert reported["fixes"][0]["title"] == "Correct the unit of the memory request from 512Gi to 512Mi"


def test_every_container_is_corrected_in_one_fix(titles):
    spec = {
        "initContainers": [container("setup", {"memory": "128Gi"})],
        "containers": [container("app", {"memory": "256Gi"}), container("proxy", {"memory": "64Mi"})],
    }
    assert titles(SMALL_NODE, *workload("Deployment", pod_spec=spec)) == [
        "Correct the unit of setup's memory request from 128Gi to 128Mi and app's memory request from 256Gi to 256Mi"
    ]


REFUSAL = event(
    "FailedCreate",
    "exceeded quota: team, requested: memory=512Gi, used: memory=0, limited: memory=20Gi",
    ("ReplicaSet", "p-1"),
)


def quota(**hard):
    return api_object("ResourceQuota", "team", "shop", spec={"hard": hard}, status={"hard": hard, "used": {}})


def test_a_quota_is_not_raised_for_a_slip_without_a_warning(entry):
    objects = deployment({"cpu": "250m", "memory": "512Gi"}, pending=0)
    reported = entry(LARGE_NODE, REFUSAL, quota(memory="20Gi"), *objects)
    correction, *others = reported["fixes"]
    assert "512Mi was probably meant" in str(reported["advice"])
    assert read_patch(correction) == {f"{RESOURCES}/requests/memory": "512Mi"}
    assert {fix["risk"] for fix in others} == {"high"}


@pytest.mark.parametrize(
    "policy",
    [
        quota(**{"limits.memory": "20Gi"}),
        api_object("LimitRange", "team", "shop", spec={"limits": [{"type": "Container", "max": {"memory": "4Gi"}}]}),
    ],
)
def test_a_refused_limit_is_corrected_by_its_request(entry, policy):
    fix = entry(SMALL_NODE, REFUSAL, policy, *deployment({"memory": "256Mi"}, {"memory": "512Gi"}, pending=0))["fixes"][
        0
    ]
    assert read_patch(fix) == {f"{RESOURCES}/limits/memory": "512Mi"}
    assert "Container app is killed if it uses more than 512Mi of memory." in fix["sideEffects"]
