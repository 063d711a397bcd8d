"""Which change of a pool is offered as a fix."""

import json

import pytest

from tests.pools.builders import (
    FEW_CPUS,
    ONE_CPU,
    autoscaler_status,
    full_node,
    node_pool,
    scale_up_answer,
)
from tests.support.builders import (
    ZONE,
    affinity_term,
    event,
    node,
    pod,
    pod_anti_affinity,
    taint,
    workload,
)


@pytest.fixture
def ask_for_fixes(unpend, dump):
    """What `fix` reports for the first pod or workload whose name starts with p."""

    def find_entry(*objects, flags=()):
        entries = unpend("fix", "--from", dump(*objects), "-o", "json", *flags).pods
        return next(entry for name, entry in entries.items() if name.startswith("p"))

    return find_entry


@pytest.mark.parametrize(
    ("objects", "title", "new_node_count"),
    [
        ([*workload("Deployment", replicas=5, requests=ONE_CPU)], "Add 3 nodes to pool web", 3),
        ([*workload("Deployment", requests=ONE_CPU), pod("q", {"cpu": "2"})], "Add 2 nodes to pool web", 2),
        (
            [
                *workload(
                    "Deployment",
                    replicas=6,
                    requests={"cpu": "10m"},
                    pod_spec={"affinity": pod_anti_affinity(affinity_term(app="p"))},
                )
            ],
            "Add 6 nodes to pool web",
            6,
        ),
        ([autoscaler_status(), pod("p", ONE_CPU)], "Let the autoscaler add 1 node to pool web", 1),
        (
            [autoscaler_status(max_size=2), *workload("Deployment", replicas=4, requests=ONE_CPU)],
            "Raise the maximum of pool web from 2 to 3",
            2,
        ),
        (
            [
                pod("p", ONE_CPU),
                event("NotTriggerScaleUp", "pod didn't trigger scale-up: 1 max node group size reached"),
            ],
            "Raise the maximum of pool web to 2",
            1,
        ),
        ([pod("p", {"cpu": "5"})], "Change pool web from m5.large to ", 0),
    ],
)
def test_the_first_fix_is_the_smallest_change_of_the_pool(ask_for_fixes, objects, title, new_node_count):
    best = ask_for_fixes(*full_node(), *objects)["fixes"][0]
    assert best["title"].startswith(title)
    assert {change["action"] for change in best["changes"]} == {"assume"}
    assert sum(bool(change["manifest"]) for change in best["changes"]) == new_node_count


def test_a_toleration_and_a_new_node_go_together(ask_for_fixes):
    best = ask_for_fixes(
        *full_node(taints=[taint("t")]), autoscaler_status(), *workload("Deployment", requests=ONE_CPU)
    )["fixes"][0]
    assert best["title"] == "Let the autoscaler add 1 node to pool web and tolerate the taint t:NoSchedule"
    assert best["delivery"]["commands"][0].startswith("kubectl -n shop patch deployment/p")


def test_a_stateful_set_is_changed_before_it_gets_a_node(ask_for_fixes):
    objects = workload("StatefulSet", replicas=2, pending=1, requests=ONE_CPU)
    best = ask_for_fixes(*full_node(taints=[taint("t")]), autoscaler_status(), *objects)["fixes"][0]
    assert [change["action"] for change in best["changes"]] == ["patch", "assume", "delete"]


def test_why_leaves_new_nodes_to_fix_when_many_workloads_wait(ask, ask_for_fixes):
    other_pods = [pod(f"q{number}", {"cpu": "1m"}) for number in range(20)]
    objects = *full_node(), autoscaler_status(max_size=9), pod("p", ONE_CPU), *other_pods
    entry = ask(*objects)
    assert scale_up_answer(entry) is True
    assert not any("autoscaler" in fix["title"] for fix in entry["fixes"])
    best = ask_for_fixes(*objects, flags=["p", "-n", "shop"])["fixes"][0]
    assert best["title"] == "Let the autoscaler add 1 node to pool web"


def test_a_higher_count_does_not_choose_the_zone(ask_for_fixes):
    best = ask_for_fixes(*full_node(), *full_node("b", {ZONE: "z2"}), pod("p", ONE_CPU, nodeSelector={ZONE: "z2"}))[
        "fixes"
    ][0]
    assert "The new nodes must be in z2" in str(best["sideEffects"])


def test_a_node_pools_limit_is_raised_in_its_file(ask_for_fixes, tmp_path):
    path = tmp_path / "pool.json"
    path.write_text(json.dumps(node_pool(FEW_CPUS, limits={"cpu": "2"}), indent=1))
    best = ask_for_fixes(node("a", allocatable=ONE_CPU), pod("p", {"cpu": "3"}), flags=["--pools", path])["fixes"][0]
    assert [line.strip("-+ ") for line in best["delivery"]["diff"].splitlines()[-2:]] == ['"cpu": "2"', '"cpu": "4"']


@pytest.mark.parametrize(
    ("managed_node", "waiting_pod"),
    [
        (node("gk3-a", unschedulable=True), pod()),
        (node("a", {"eks.amazonaws.com/compute-type": "auto"}, unschedulable=True), pod()),
        (
            node("a", {"pool": "x"}, taints=[taint("eks.amazonaws.com/compute-type", "fargate")]),
            pod(nodeSelector={"pool": "x"}),
        ),
    ],
)
def test_a_managed_node_is_neither_edited_nor_tolerated(ask_for_fixes, managed_node, waiting_pod):
    assert ask_for_fixes(managed_node, waiting_pod)["fixes"] == []
