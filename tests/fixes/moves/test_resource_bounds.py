"""Fixes for requests and limits that a quota demands, or that a LimitRange refuses."""

import pytest

from tests.support.builders import container, node, workload
from tests.support.quota_builders import limit_range, quota, refusal

DEMAND = refusal("failed quota: q: must specify limits.cpu for: app")
OUT_OF_BOUNDS = "maximum cpu usage per Container is 1, but limit is 2"


def build_deployment(**resources):
    return workload("Deployment", replicas=2, pending=0, pod_spec={"containers": [container(resources=resources)]})


@pytest.mark.parametrize(
    ("hard", "title"),
    [
        ("4", "Set limits.cpu=1"),
        ("2", "Set limits.cpu=500m"),
        ("900m", "Set limits.cpu=500m and raise quota q: limits.cpu from 900m to 1"),
    ],
)
def test_a_demanded_limit_stays_within_the_quota_if_it_can(titles, hard, title):
    objects = build_deployment(requests={"cpu": "500m"})
    assert titles(node("a"), quota({"limits.cpu": (0, hard)}), DEMAND, *objects) == [title]


def test_every_container_that_lacks_a_value_gets_it(entry):
    complete = container("log", resources={"limits": {"memory": "1Gi"}})
    pod_spec = {"containers": [container(), complete], "initContainers": [container("init")]}
    objects = workload("Deployment", pending=0, pod_spec=pod_spec)
    [fix] = entry(node("a"), quota({"limits.memory": (0, "8Gi")}), DEMAND, *objects)["fixes"]
    assert fix["title"] == "Set requests.memory and limits.memory for containers app and init"
    assert "only a start" in fix["sideEffects"][0]
    assert "killed" in fix["sideEffects"][1]


@pytest.mark.parametrize(
    ("item", "resources", "title"),
    [
        ({"min": {"cpu": "200m"}}, {"requests": {"cpu": "100m"}}, "Set requests.cpu=200m (now 100m)"),
        ({"max": {"cpu": "1"}}, {"requests": {"cpu": "1"}, "limits": {"cpu": "2"}}, "Set limits.cpu=1 (now 2)"),
        (
            {"maxLimitRequestRatio": {"cpu": "2"}},
            {"requests": {"cpu": "100m"}, "limits": {"cpu": "1"}},
            "Set requests.cpu=500m (now 100m)",
        ),
        ({"default": {"cpu": "500m"}}, {"requests": {"cpu": "1"}}, "Set limits.cpu=1 (now 500m)"),
        ({"type": "Pod", "max": {"cpu": "500m"}}, {"limits": {"cpu": "1"}}, "Set max.cpu to 1 in LimitRange bounds"),
    ],
)
def test_a_value_goes_to_the_nearest_that_a_limit_range_allows(titles, item, resources, title):
    assert titles(node("a"), limit_range(**item), refusal(OUT_OF_BOUNDS), *build_deployment(**resources))[0] == title


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
@pytest.mark.parametrize("running", [[], ["a"]])
def test_a_limit_range_refuses_new_pods_whether_or_not_older_ones_run(titles, kind, running):
    objects = workload(kind, replicas=2, on=running, pending=0, requests={"cpu": "100m"})
    event = refusal("minimum cpu usage per Container is 200m", "ReplicaSet" if kind == "Deployment" else kind)
    assert titles(node("a"), limit_range(min={"cpu": "200m"}), event, *objects) == [
        "Set requests.cpu=200m (now 100m)",
        "Set min.cpu to 100m in LimitRange bounds",
    ]


@pytest.mark.parametrize(
    ("resource", "written", "maximum", "risk"),
    [("memory", "512Mi", "384Mi", "high"), ("cpu", "400m", "300m", "medium"), ("cpu", "1", "300m", "high")],
)
def test_a_cut_to_the_maximum_is_as_risky_as_any_other(entry, resource, written, maximum, risk):
    bound = {resource: maximum}
    objects = workload("Deployment", requests={resource: written}, pending=0)
    refused = refusal(f"maximum {resource} usage per Container is {maximum}, but limit is {written}")
    fixes = entry(node("a"), limit_range(max=bound, default=bound), refused, *objects)["fixes"]
    assert [fix["risk"] for fix in fixes if f"requests.{resource}={maximum}" in fix["title"]] == [risk]
