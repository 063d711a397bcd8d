"""Which sets of moves the search finds, in what order, and which it rejects."""

import pytest

from tests.fixes.helpers import ONE_CPU, read_demo_entry, read_patch
from tests.support.builders import (
    HOST,
    ZONE,
    affinity_term,
    claim,
    claim_volumes,
    node,
    owned_by,
    pod,
    pod_affinity,
    pod_anti_affinity,
    storage_class,
    taint,
    volume,
    workload,
)

CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


@pytest.mark.parametrize(
    ("name", "patch"),
    [
        ("spread-counts-tainted-node", {"/spec/template/spec/topologySpreadConstraints/0/nodeTaintsPolicy": "Honor"}),
        ("rollout-blocks-itself", {"/spec/strategy/rollingUpdate/maxUnavailable": 1}),
        ("trivy-collector", {"/spec/template/spec/containers/0/resources/requests/cpu": "50m"}),
        (
            "taint-hides-second-blocker",
            {
                "/spec/template/spec/nodeSelector/pool": "memory",
                "/spec/template/spec/tolerations": [
                    {"key": "dedicated", "operator": "Equal", "value": "memory", "effect": "NoSchedule"}
                ],
            },
        ),
    ],
)
def test_the_first_fix_of_each_demo_is_also_the_one_in_why(unpend, name, patch):
    best = read_demo_entry(unpend, name)["fixes"][0]
    assert read_patch(best) == patch
    assert read_demo_entry(unpend, name, "why")["fixes"] == [best]


def test_a_rollout_that_would_block_itself_gets_a_strategy_too(titles):
    spec = {"affinity": pod_anti_affinity(affinity_term(ZONE, app="p")), "nodeSelector": {"disk": "ssd"}}
    nodes = [node("a", {ZONE: "a", "disk": "ssd"}), node("b", {ZONE: "b", "disk": "hdd"})]
    assert titles(*nodes, *workload("Deployment", replicas=2, on=["a"], pod_spec=spec))[0] == (
        "Drop the nodeSelector disk=ssd and set the rollout's maxUnavailable to 1, so that one old pod goes first"
    )


def test_a_fix_that_needs_a_lucky_first_placement_is_not_listed(titles):
    """Replicas that want each other's zone all follow the first, and only zone a has room for both."""
    nodes = [node(name, {ZONE: name}, {"cpu": cpu}, taints=[taint("t")]) for name, cpu in (("a", "2"), ("b", "1"))]
    together = workload(
        "Deployment", replicas=2, requests=ONE_CPU, pod_spec={"affinity": pod_affinity(affinity_term(ZONE, app="p"))}
    )
    assert "Tolerate the taint t:NoSchedule" not in titles(*nodes, *together)
    assert "Tolerate the taint t:NoSchedule" in titles(nodes[0], *together)


@pytest.mark.parametrize(
    ("objects", "risk"),
    [
        pytest.param([node("a"), pod(requests={"cpu": "2100m"})], "low", id="a small cut of CPU"),
        pytest.param([node("a"), pod(requests={"cpu": "4"})], "medium", id="to half"),
        pytest.param([node("a"), pod(requests={"cpu": "4100m"})], "high", id="to less than half"),
        pytest.param([node("a"), pod(requests={"memory": "4100Mi"})], "high", id="any cut of memory"),
        pytest.param(
            [node("a", {CONTROL_PLANE: ""}, taints=[taint(CONTROL_PLANE)]), pod()], "high", id="a control plane"
        ),
        pytest.param(
            [node("a", {CONTROL_PLANE: ""}), node("b", allocatable={"pods": "0"}), pod(nodeSelector={"x": "y"})],
            "high",
            id="an untainted one",
        ),
    ],
)
def test_a_fix_is_as_risky_as_what_it_does_and_where_it_lands(entry, objects, risk):
    assert entry(*objects)["fixes"][0]["risk"] == risk


def test_a_gpu_is_never_dropped_nor_a_volume(titles):
    assert titles(node("a", allocatable={"nvidia.com/gpu": "1"}), pod(requests={"nvidia.com/gpu": "2"})) == []
    assert (
        titles(
            node("a"),
            storage_class(),
            claim(volume="pv"),
            volume(needs={ZONE: "c"}),
            pod(volumes=claim_volumes("data")),
        )
        == []
    )


def test_a_linux_pod_is_not_sent_to_windows(titles):
    nodes = node("a", {"pool": "x"}, allocatable={"pods": "0"}), node("w", {"kubernetes.io/os": "windows"})
    assert titles(*nodes, pod(nodeSelector={"pool": "x"})) == []


@pytest.mark.parametrize(("mode", "offered"), [("ReadWriteOnce", False), ("ReadWriteMany", True)])
def test_a_pod_is_not_sent_away_from_an_attached_volume(titles, mode, offered):
    storage = claim(volume="pv", accessModes=[mode]), volume()
    pods = (
        pod("user", {"cpu": "2"}, on="a", volumes=claim_volumes("data")),
        pod("p", ONE_CPU, volumes=claim_volumes("data")),
    )
    assert bool(titles(node("a"), node("b", taints=[taint("t")]), *storage, *pods)) == offered


def test_each_new_replica_gets_its_own_ephemeral_claim(titles):
    scratch = {
        "name": "scratch",
        "ephemeral": {"volumeClaimTemplate": {"spec": claim(storageClassName="disk")["spec"]}},
    }
    objects = workload("Deployment", replicas=2, requests={"cpu": "2"}, pod_spec={"volumes": [scratch]})
    claims = [claim(f"p-{index}-scratch", storageClassName="disk") for index in range(2)]
    for index, scratch_claim in enumerate(claims):
        scratch_claim["metadata"] |= owned_by("Pod", f"p-{index}")
    nodes = [node(name, taints=[taint("t")]) for name in "ab"]
    assert titles(*nodes, storage_class(), *claims, *objects)[0] == "Tolerate the taint t:NoSchedule"


def test_the_search_goes_on_from_an_obstacle_that_its_first_move_made(titles):
    """The docstring of search.py walks through this example."""
    replicas = workload(
        "Deployment", replicas=2, on=["a"], pod_spec={"affinity": pod_anti_affinity(affinity_term(HOST, app="p"))}
    )
    assert titles(node("a"), node("b", taints=[taint("t")]), *replicas)[0] == (
        "Tolerate the taint t:NoSchedule and set the rollout's maxUnavailable to 1, so that one old pod goes first"
    )
