"""Evicting other pods, scaling them down, and outranking them."""

import pytest

from tests.fixes.helpers import ONE_CPU
from tests.support.builders import (
    HOST,
    api_object,
    node,
    pod,
    workload,
)

PINNED = {"nodeSelector": {HOST: "a"}}
NEIGHBOUR = workload("Deployment", "n", on=["a"], requests={"cpu": "2"})


def make_budget(allowed):
    return api_object("PodDisruptionBudget", "b", "shop", spec={"selector": {}}, status={"disruptionsAllowed": allowed})


@pytest.mark.parametrize(
    ("objects", "moved"),
    [
        pytest.param([node("b"), *NEIGHBOUR, make_budget(1)], True, id="with a controller, room and budget"),
        pytest.param([node("b"), *NEIGHBOUR, make_budget(0)], False, id="no budget"),
        pytest.param(NEIGHBOUR, False, id="nowhere to go"),
        pytest.param([node("b"), pod("n-0", {"cpu": "2"}, on="a")], False, id="no controller"),
        pytest.param(
            [node("b"), *workload("StatefulSet", "n", on=["a"], requests={"cpu": "2"})], False, id="it could return"
        ),
        pytest.param(
            [node("b"), *NEIGHBOUR, pod("competitor", {"cpu": "2"}, **PINNED)], False, id="another may take the room"
        ),
    ],
)
def test_a_neighbour_is_moved_only_if_it_can_safely_go(titles, objects, moved):
    assert ("Move shop/n-0 off a" in titles(node("a"), *objects, pod(requests=ONE_CPU, **PINNED))) is moved


@pytest.mark.parametrize("marks", [{}, {"karpenter.sh/do-not-disrupt": "true"}])
def test_moving_an_only_replica_is_called_downtime(entry, marks):
    *owners, only = workload("Deployment", "other", on=["a"], requests={"cpu": "2"})
    only["metadata"]["annotations"] = marks
    fixes = entry(node("a"), node("b"), *owners, only, pod("p", ONE_CPU, **PINNED))["fixes"]
    moves = [fix["sideEffects"][1] for fix in fixes if fix["title"].startswith("Move")]
    assert moves == ([] if marks else ["shop/other-0 is its workload's only running pod, which is down meanwhile."])


def test_priority_is_raised_only_if_the_victim_can_go_elsewhere(titles):
    objects = [node("a"), api_object("PriorityClass", "high", value=10), *NEIGHBOUR, pod(requests=ONE_CPU, **PINNED)]
    assert "Give it the PriorityClass high" in titles(node("b"), *objects)
    assert titles(*objects) == []


def test_a_misspelt_priority_class_is_corrected(titles):
    job, *_ = workload("Job", pod_spec={"priorityClassName": "hihg"})
    assert titles(node("a"), api_object("PriorityClass", "high", value=9), job) == [
        "Correct the priorityClassName hihg to high"
    ]


@pytest.mark.parametrize(
    ("kind", "offered"), [("Deployment", ["Scale down Deployment n from 2 to 1"]), ("StatefulSet", [])]
)
def test_a_deployment_may_be_scaled_down_and_a_stateful_set_may_not(titles, kind, offered):
    neighbours = workload(kind, "n", replicas=2, on=["a", "a"], requests=ONE_CPU)
    assert titles(node("a"), *neighbours, pod(requests=ONE_CPU)) == offered


def test_room_is_made_for_each_replica(titles):
    neighbours = workload("Deployment", "n", replicas=2, on=["a", "a"], requests=ONE_CPU)
    stuck = workload("Deployment", replicas=2, requests=ONE_CPU, pod_spec=PINNED)
    [title] = [title for title in titles(node("a"), node("b"), *neighbours, *stuck) if title.startswith("Move")]
    assert "shop/n-0" in title
    assert "shop/n-1" in title


def test_a_priority_that_does_not_help_is_not_raised_again_and_again(titles):
    neighbours = workload("Deployment", "n", replicas=2, on=["a", "a"], requests=ONE_CPU)
    stuck = workload("Deployment", replicas=2, requests={"memory": "1Mi"}, pod_spec=PINNED)
    full = node("a")
    full["status"]["allocatable"]["pods"] = "2"
    assert f"Drop the nodeSelector {HOST}=a" in titles(full, node("b"), *neighbours, make_budget(1), *stuck)
