"""Spot and GPU nodes are a last resort for work that is not meant for them, whichever move leads there."""

import pytest

from tests.fixes.helpers import ONE_CPU
from tests.support.builders import node, pod, taint, workload

SPOT = {"karpenter.sh/capacity-type": "spot"}
GPU = {"nvidia.com/gpu": "1"}
FULL_NODE = (node("a", {"cloud.google.com/gke-nodepool": "main", "tier": "db"}), pod("other", {"cpu": "2"}, on="a"))


def find_fix(reported, words):
    return next(fix for fix in reported["fixes"] if words in fix["title"])


@pytest.mark.parametrize(
    ("spot_node", "pod_spec", "words"),
    [
        (node("b", SPOT, taints=[taint("team", "shop")]), {}, "Tolerate"),
        (node("b", taints=[taint("spot", "true")]), {}, "Tolerate"),
        (node("b", SPOT), {"nodeSelector": {"tier": "db"}}, "Drop"),
        (node("b", SPOT), {"nodeSelector": {"tier": "db"}}, "Label"),
        (node("b", SPOT, unschedulable=True), {}, "Uncordon"),
    ],
)
def test_a_new_node_comes_before_a_spot_node_for_a_stateful_set(entry, spot_node, pod_spec, words):
    reported = entry(*FULL_NODE, spot_node, *workload("StatefulSet", requests=ONE_CPU, pod_spec=pod_spec))
    assert reported["fixes"][0]["title"].startswith("Add 1 ")
    fix = find_fix(reported, words)
    assert fix["risk"] == "high"
    assert "b is a spot node" in str(fix["sideEffects"])


def test_a_cut_that_fits_only_a_spot_node_is_warned_of(entry):
    reported = entry(*FULL_NODE, node("b", SPOT), *workload("StatefulSet", requests={"cpu": "2100m"}))
    assert "b is a spot node" in str(find_fix(reported, "Lower")["sideEffects"])


def test_stateless_work_that_selects_spot_nodes_is_sent_there(entry):
    spot_node = node("b", SPOT, taints=[taint("spot", "true")])
    fix = entry(*FULL_NODE, spot_node, *workload("Deployment", pod_spec={"nodeSelector": SPOT}))["fixes"][0]
    assert (fix["title"], fix["risk"]) == ("Tolerate the taint spot=true:NoSchedule", "low")


def test_nothing_is_said_where_all_nodes_are_spot_nodes(entry):
    fix = entry(node("b", SPOT, taints=[taint("team", "shop")]), *workload("StatefulSet"))["fixes"][0]
    assert "spot" not in str(fix["sideEffects"])


def test_only_work_that_asks_for_a_gpu_goes_to_a_gpu_node_first(entry):
    cluster = (*FULL_NODE, node("b", allocatable=GPU, taints=[taint("team", "shop")]))
    ordinary = entry(*cluster, *workload("Deployment", requests=ONE_CPU))
    assert ordinary["fixes"][0]["title"].startswith("Add 1 ")
    assert "b is a GPU node" in str(find_fix(ordinary, "Tolerate")["sideEffects"])
    assert entry(*cluster, *workload("Deployment", requests=GPU))["fixes"][0]["title"].startswith("Tolerate")


@pytest.mark.parametrize(("value", "first"), [("shop", "Tolerate"), ("payments", "Add 1 ")])
def test_nodes_that_are_set_aside_for_others_come_after_a_new_node(titles, value, first):
    reserved = node("b", taints=[taint("team", value)])
    assert titles(*FULL_NODE, reserved, *workload("Deployment", requests=ONE_CPU))[0].startswith(first)
