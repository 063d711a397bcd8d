"""What a new node of a pool is like, and whether it would take the pod."""

import pytest

from tests.pools.builders import ONE_CPU, autoscaler_status, full_node, scale_up_answer
from tests.support.builders import (
    HOST,
    ZONE,
    claim,
    claim_volumes,
    node,
    pod,
    read_demo_cluster,
    taint,
    volume,
    workload,
)


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([autoscaler_status(), pod("p", ONE_CPU)], True),
        ([pod("p", ONE_CPU)], True),
        ([autoscaler_status(), pod("p", ONE_CPU, nodeSelector={HOST: "a"})], ["node-affinity"]),
        ([autoscaler_status(), pod("p", ONE_CPU, nodeSelector={"disk": "ssd"})], ["node-affinity"]),
        ([autoscaler_status(), pod("p", {"cpu": "3"})], ["insufficient:cpu"]),
        (
            [
                autoscaler_status(),
                *workload("DaemonSet", "logs", pending=0, requests={"cpu": "1100m"}),
                pod("p", ONE_CPU),
            ],
            ["insufficient:cpu"],
        ),
        (
            [
                autoscaler_status(),
                *workload("DaemonSet", "logs", on=["a"], requests={"cpu": "1100m"})[1:],
                pod("p", ONE_CPU),
            ],
            ["insufficient:cpu"],
        ),
        (
            [
                autoscaler_status(),
                claim(volume="pv"),
                volume(needs={ZONE: "z2"}),
                pod("p", volumes=claim_volumes("data")),
            ],
            ["volume-node-affinity"],
        ),
    ],
)
def test_a_new_node_helps_only_if_the_pod_would_fit_it(ask, objects, expected):
    assert scale_up_answer(ask(*full_node(), *objects)) == expected


def test_a_new_node_has_its_pools_taints_but_not_a_nodes_state(ask):
    entry = ask(*full_node(taints=[taint("t"), taint("node.kubernetes.io/not-ready")]), autoscaler_status(), pod())
    assert [blocker["detail"] for blocker in entry["autoscaling"][0]["blockers"]] == ["taint t:NoSchedule"]


def test_a_group_without_nodes_may_have_any_label(ask):
    assert (
        scale_up_answer(
            ask(node("a"), autoscaler_status(target_size=0), pod(nodeSelector={"gpu": "yes"})), "eks-web-1a2b"
        )
        is None
    )


def test_pools_lists_the_free_resources_and_explains_the_trivy_event(unpend, dump):
    ran = unpend("pools", "--from", dump(*read_demo_cluster("trivy-collector")), "-o", "json")
    [pool] = ran.report["pools"]
    assert (ran.code, pool["name"], pool["min"], pool["max"]) == (0, "workers", 2, 8)
    assert (pool["allocatable"]["cpu"], pool["room"]["cpu"]) == ("1930m", "1830m")
    assert '"1 node(s)" means 1 node group' in ran.report["waiting"][0]["advice"][0]


def test_autopilots_scheduler_is_judged_as_the_default_one(ask):
    entry = ask(node("gk3-a"), pod("p", {"cpu": "3"}, schedulerName="gke.io/optimize-utilization-scheduler"))
    assert entry["verdict"] == "unschedulable"
    assert "Autopilot adds nodes" in str(entry["advice"])
