"""Fixes that a HorizontalPodAutoscaler or a VerticalPodAutoscaler would answer or undo."""

import pytest

from tests.fixes.helpers import ONE_CPU
from tests.support.builders import api_object, node, pod, workload

READY = {"conditions": [{"type": "Ready", "status": "True"}]}
# Three of four replicas run, and a cut from 1 CPU to 800m makes room for the fourth.
WEB = (node("a", allocatable={"cpu": "3920m"}), *workload("Deployment", replicas=4, on="aaa", requests=ONE_CPU))


def autoscaler(name="p", current=None, resource="cpu", maximum=10):
    target = {"name": resource, "target": {"type": "Utilization", "averageUtilization": 70}}
    spec = {
        "scaleTargetRef": {"kind": "Deployment", "name": name},
        "maxReplicas": maximum,
        "metrics": [{"type": "Resource", "resource": target}],
    }
    status = {"currentMetrics": [{"resource": {"name": resource, "current": current}}] if current else None}
    return api_object("HorizontalPodAutoscaler", name, "shop", spec=spec, status=status) | {
        "apiVersion": "autoscaling/v2"
    }


@pytest.mark.parametrize("current", [{"averageValue": "880m"}, {"averageUtilization": 88}])
def test_a_cut_is_no_fix_if_the_further_replicas_do_not_fit(entry, current):
    reported = entry(*WEB, autoscaler(current=current))
    assert reported["fixes"] == []
    assert "would want 5 replicas" in reported["advice"][-1]


@pytest.mark.parametrize(
    ("hpa", "risk", "words"),
    [
        (autoscaler(current={"averageValue": "300m"}), "low", "adds no replica now"),
        # 780m gives 4.2 replicas, which is within the tolerance.
        (autoscaler(current={"averageValue": "780m"}), "low", "adds no replica now"),
        (autoscaler(current={"averageValue": "880m"}, maximum=4), "high", "stays at its maximum of 4"),
        (autoscaler(), "medium", "may add replicas, up to 10"),
    ],
)
def test_a_cut_says_what_the_autoscaler_then_does(entry, hpa, risk, words):
    [fix] = entry(*WEB, hpa)["fixes"]
    assert fix["risk"] == risk
    assert words in str(fix["sideEffects"])


def test_further_replicas_that_fit_are_named(entry):
    nodes = [node(name, allocatable={"cpu": "1950m"}) for name in "abc"]
    objects = workload("Deployment", replicas=4, on="abc", requests=ONE_CPU)
    [fix] = entry(*nodes, *objects, autoscaler(current={"averageValue": "900m"}))["fixes"]
    assert "goes from 4 to 5 replicas, which fit too" in str(fix["sideEffects"])


@pytest.mark.parametrize("hpa", [autoscaler(resource="memory"), autoscaler("other")])
def test_an_autoscaler_that_would_not_notice_is_not_named(entry, hpa):
    assert "Autoscaler" not in str(entry(*WEB, hpa)["fixes"][0])


def test_a_deployment_with_an_autoscaler_is_not_scaled_down(titles):
    neighbour = workload("Deployment", "search", 2, "aa", requests=ONE_CPU)
    for item in neighbour[2:]:
        item["status"] |= READY
    objects = (node("a"), *neighbour, pod(requests=ONE_CPU))
    assert titles(*objects) == ["Scale down Deployment search from 2 to 1"]
    assert titles(*objects, autoscaler("search")) == []
    scaled_object = api_object("ScaledObject", "queue", "shop", spec={"scaleTargetRef": {"name": "search"}})
    assert titles(*objects, scaled_object | {"apiVersion": "keda.sh/v1alpha1"}) == []


def test_a_request_that_a_vertical_autoscaler_sets_is_not_cut(entry):
    mark = {"vpaUpdates": "Pod resources updated by sizer: container 0: cpu request, memory request"}
    reported = entry(node("a"), pod(requests={"cpu": "2100m"}, meta={"annotations": mark}))
    assert reported["fixes"] == []
    assert "VerticalPodAutoscaler sizer sets its CPU request" in str(reported["advice"])


@pytest.mark.parametrize(
    ("policy", "is_cut"),
    [
        ({}, False),
        ({"updatePolicy": {"updateMode": "Off"}}, True),
        ({"resourcePolicy": {"containerPolicies": [{"containerName": "*", "controlledResources": ["memory"]}]}}, True),
        ({"resourcePolicy": {"containerPolicies": [{"containerName": "app", "mode": "Off"}]}}, True),
    ],
)
def test_a_vertical_autoscaler_in_a_dump_counts_if_it_controls_the_request(titles, policy, is_cut):
    vpa = api_object(
        "VerticalPodAutoscaler", "v", "shop", spec={"targetRef": {"kind": "Deployment", "name": "p"}, **policy}
    )
    assert bool(titles(*WEB, vpa | {"apiVersion": "autoscaling.k8s.io/v1"})) == is_cut
