"""Whether a drain finishes, and what goes down meanwhile."""

import pytest

from tests.pools.builders import ONE_CPU, autoscaler_status, full_node
from tests.support.builders import HOST, api_object, node, pod, workload

NODES = [node(name, {"side": side}) for name, side in (("a", "left"), ("b", "left"), ("c", "right"))]
UNREADY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}


@pytest.fixture
def drain(unpend, dump):
    def run(*objects, nodes="a", output="json"):
        return unpend("whatif", "--from", dump(*objects), "--drain", nodes, "-o", output)

    return run


def running(*on, kind="Deployment", name="p", unready=(), requests=None, **pod_spec):
    objects = workload(kind, name, len(on), on, requests=requests, pod_spec=pod_spec)
    for number in unready:
        objects[number - len(on)]["status"] = UNREADY
    return objects


def budget(healthy, desired, selector=None, generation=1, **spec):
    status = {
        "currentHealthy": healthy,
        "desiredHealthy": desired,
        "disruptionsAllowed": max(healthy - desired, 0),
        "observedGeneration": 1,
    }
    spec["selector"] = {"matchLabels": {"app": "p"}} if selector is None else selector
    return api_object("PodDisruptionBudget", "budget", "shop", {"generation": generation}, spec=spec, status=status)


def list_obstacles(ran):
    return [(obstacle["pod"], obstacle["certain"]) for obstacle in ran.report["obstacles"]]


@pytest.mark.parametrize(
    ("objects", "obstacles"),
    [
        ([*running("a", unready=[0]), budget(0, 1)], [("shop/p-0", True)]),
        ([*running("a", unready=[0]), budget(0, 0)], [("shop/p-0", True)]),
        ([*running("a", unready=[0]), budget(0, 1, unhealthyPodEvictionPolicy="AlwaysAllow")], []),
        ([*running("a", "b", unready=[0]), budget(1, 1)], []),
        ([*running("a", "b"), budget(2, 1, generation=2)], [("shop/p-0", False)]),
        ([*running("a", "a"), budget(2, 1)], []),
        ([*running("a", nodeSelector={HOST: "a"}), *running("a", name="q"), budget(2, 1, {})], [("shop/q-0", False)]),
        (
            [*running("b", "a", "a", kind="StatefulSet", unready=[0]), budget(2, 1)],
            [("shop/p-1", False), ("shop/p-2", False)],
        ),
    ],
)
def test_where_a_budget_stops_a_drain(drain, objects, obstacles):
    assert list_obstacles(drain(*NODES, *objects)) == obstacles


def test_an_older_snapshot_does_not_tell_whether_an_unready_pod_may_go(drain):
    old_budget = budget(1, 1) | {"status": {"disruptionsAllowed": 0}}
    assert list_obstacles(drain(*NODES, *running("a", "b", unready=[0]), old_budget)) == [("shop/p-0", False)]


def test_a_budget_waits_for_the_autoscaler_but_not_for_a_full_pool(drain):
    objects = full_node()[0], *running("a", "a", requests=ONE_CPU), budget(2, 1)
    assert list_obstacles(drain(*objects, autoscaler_status())) == []
    assert list_obstacles(drain(*objects)) == [("shop/p-0", True), ("shop/p-1", True)]


def test_a_pod_never_leaves_a_node_that_does_not_answer(drain):
    silent = node("a", status={"conditions": [{"type": "Ready", "status": "Unknown"}]})
    ran = drain(silent, node("b"), *running("a"))
    assert [obstacle["code"] for obstacle in ran.report["obstacles"]] == ["stuck-terminating"]


def service(**selector):
    return api_object("Service", "front", "shop", spec={"selector": selector})


@pytest.mark.parametrize(
    ("objects", "nodes", "outages"),
    [
        ([*running("a", "a"), service(app="p")], "a", [("Deployment", True), ("Service", True)]),
        ([*running("a"), pod("other", on="b", labels={"app": "p"}), service(app="p")], "a", [("Deployment", True)]),
        (running("a", kind="StatefulSet"), "a", [("StatefulSet", True)]),
        (running("a", "b", unready=[1]), "a", [("Deployment", True)]),
        (running("a", "b"), "side=left", [("Deployment", False)]),
        ([*running("a"), budget(1, 0)], "a", [("Deployment", True)]),
        ([*running("a", "a"), budget(2, 1)], "a", []),
        (running("a", "b"), "a", []),
        (running("a", unready=[0]), "a", []),
        (running("a", kind="Job"), "a", []),
    ],
)
def test_what_goes_down(drain, objects, nodes, outages):
    report = drain(*NODES, *objects, nodes=nodes).report
    assert [(outage["kind"], outage["certain"]) for outage in report["outages"]] == outages


@pytest.mark.parametrize(
    ("objects", "opening"),
    [
        (running("a", "b"), "The drain would finish, and no service would go down."),
        (running("a", "a"), "The drain would finish, but Deployment shop/p would go down meanwhile."),
        ([*running("a"), budget(1, 1)], "The drain would not finish. It would stop at pod shop/p-0."),
        ([*running("a", "b"), budget(2, 1, generation=2)], "The drain may not finish."),
        ([pod(on="a")], "The drain would finish only with --force."),
    ],
)
def test_the_first_line_gives_the_answer(drain, objects, opening):
    assert drain(*NODES, *objects, output="text").out.startswith(opening)


def test_the_pods_that_one_budget_holds_share_a_row(drain):
    text = drain(*NODES, *running("a", "a"), budget(2, 2), output="text").out
    assert (text.count("allows no disruption"), "shop/p-0 and shop/p-1: the budget" in text) == (1, True)
