"""Lowering a request: how far, and at what risk."""

import pytest

from tests.fixes.helpers import ONE_CPU
from tests.support.builders import (
    api_object,
    container,
    node,
    workload,
)


def test_a_request_is_lowered_until_all_replicas_fit(entry):
    best = entry(node("a"), node("b"), *workload("Deployment", replicas=4, requests={"cpu": "2100m"}))["fixes"][0]
    assert best["title"] == "Lower the CPU request from 2100m to 900m"
    assert best["checked"] == "all 4 new pods are placed; 200m CPU to spare on a"


@pytest.mark.parametrize(("usage", "risk"), [("200Mi", "medium"), ("3Gi", "high")])
def test_a_memory_cut_is_less_risky_if_the_siblings_use_less(entry, usage, risk):
    metrics = api_object("PodMetrics", "p-0", "shop", containers=[{"name": "app", "usage": {"memory": usage}}])
    objects = workload("Deployment", replicas=2, on=["a"], requests={"memory": "3Gi"}, strategy={"type": "Recreate"})
    assert entry(node("a"), metrics, *objects)["fixes"][0]["risk"] == risk


def test_a_request_that_comes_from_a_limit_is_set_and_respects_the_limit_range(entry):
    objects = workload("Deployment", requests={"cpu": "2200m"})
    for controller in objects[:2]:
        controller["spec"]["template"] = {
            **controller["spec"]["template"],
            "spec": {"containers": [{"name": "app", "resources": {"limits": {"cpu": "2200m"}}}]},
        }
    [operation] = entry(node("a"), *objects)["fixes"][0]["changes"][0]["patch"]
    assert (operation["path"].rpartition("/")[2], operation["value"]) == ("requests", {"cpu": "1800m"})
    floor = api_object("LimitRange", "floor", "shop", spec={"limits": [{"type": "Container", "min": {"cpu": "2100m"}}]})
    refused = entry(node("a"), floor, *objects)
    assert refused["fixes"] == []
    assert "LimitRange floor allows no less than 2100m cpu" in refused["advice"][-1]


def test_an_injected_sidecar_is_counted_and_not_edited(titles):
    objects = workload("Deployment", requests={"cpu": "1500m"})
    objects[-1]["spec"]["containers"] = [*objects[-1]["spec"]["containers"], container("mesh", ONE_CPU)]
    assert titles(node("a"), *objects) == ["Lower the CPU request from 1500m to 800m"]


def test_a_stateful_sets_later_replicas_must_fit_too(titles):
    objects = workload("StatefulSet", replicas=3, pending=1, requests={"cpu": "2100m"})
    assert titles(node("a"), *objects) == ["Lower the CPU request from 2100m to 550m"]


def test_a_cut_is_no_deeper_than_the_rollout_needs(titles):
    objects = workload("Deployment", replicas=2, on=["a"], requests={"cpu": "1100m"})
    assert "Lower the CPU request from 1100m to 400m" in titles(node("a"), *objects)


def test_the_margin_gives_way_to_a_limit_ranges_minimum(titles):
    bounds = api_object(
        "LimitRange", "bounds", "shop", spec={"limits": [{"type": "Container", "min": {"cpu": "290m"}}]}
    )
    objects = node("a", allocatable={"cpu": "300m"}), bounds, *workload("Deployment", requests={"cpu": "350m"})
    assert titles(*objects) == ["Lower the CPU request from 350m to 290m"]
