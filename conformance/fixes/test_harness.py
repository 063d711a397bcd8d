"""The check must pass a fix that works, and fail each way of not working."""

import pytest

from conformance.builders.nodes import GENERAL, POOL, Node, make_taint
from conformance.builders.workloads import Workload, make_container
from conformance.control_plane.programs import NEWEST
from conformance.control_plane.state import Key
from conformance.control_plane.testbed import start_testbed
from conformance.fixes.forbidden import find_forbidden_changes
from conformance.fixes.generator.scenario import Scenario
from conformance.fixes.staging import build_cluster, capture_cluster, restore_cluster
from conformance.fixes.trial import check_fix
from conformance.objects import name_of

WEB = Key("Deployment", "default", "web")
POD_SPEC = "/spec/template/spec"
CPU = f"{POD_SPEC}/containers/0/resources/requests/cpu"


@pytest.fixture(scope="module")
def testbed():
    with start_testbed(NEWEST) as testbed:
        yield testbed


@pytest.fixture(scope="module")
def stuck_cluster(testbed):
    """`web` has a misspelt selector, and `search` leaves too little CPU on the one node that either may use."""
    nodes = [
        Node("open", GENERAL, "a", "m5.large"),
        Node("reserved", "batch", "a", "m5.large", [make_taint("dedicated")]),
    ]
    search = Workload("Deployment", "default", "search", {"containers": [make_container("search", 1000)]})
    web = Workload("Deployment", "default", "web", {"containers": [make_container("web", 1200)]})
    web.select(POOL, "General")
    steps = [[*(node.manifest(NEWEST) for node in nodes), search.manifest()], [web.manifest()]]
    build_cluster(testbed, Scenario("two-blockers", steps, {}))
    return capture_cluster(testbed)


@pytest.fixture
def failures_of(testbed, stuck_cluster):
    restore_cluster(testbed, stuck_cluster)
    return lambda *changes: check_fix(testbed, stuck_cluster, make_fix(*changes), {WEB}).failures


def make_fix(*changes, risk="low"):
    return {"risk": risk, "requires": [], "changes": changes}


def patch_web(path, value, operation="replace"):
    target = {"apiVersion": "apps/v1", **WEB._asdict()}
    return {"action": "patch", "object": target, "patch": [{"op": operation, "path": path, "value": value}]}


CORRECT_SELECTOR = patch_web(f"{POD_SPEC}/nodeSelector/{POOL}", GENERAL)


def test_a_fix_for_both_blockers_passes(failures_of):
    assert failures_of(CORRECT_SELECTOR, patch_web(CPU, "800m")) == []


def test_a_fix_that_uncovers_the_next_blocker_fails(failures_of):
    (failure,) = failures_of(CORRECT_SELECTOR)
    assert failure.startswith("Deployment default/web has")


def test_a_fix_that_strands_another_pod_fails(failures_of, stuck_cluster):
    (victim,) = stuck_cluster.state.running_pods(Key("Deployment", "default", "search"))
    target = {"apiVersion": "v1", "kind": "Pod", "namespace": "default", "name": name_of(victim)}
    priority = patch_web(f"{POD_SPEC}/priorityClassName", "system-cluster-critical", "add")
    (failure,) = failures_of(priority, CORRECT_SELECTOR, {"action": "delete", "object": target})
    assert failure.startswith("Deployment default/search had 1 running and has 0")


def test_a_change_that_the_server_refuses_fails(failures_of):
    (failure,) = failures_of(patch_web("/spec/selector/matchLabels/app", "other"))
    assert "immutable" in failure


@pytest.mark.parametrize("toleration", [{"key": "node.kubernetes.io/not-ready"}, {}])
def test_tolerating_a_health_taint_is_forbidden_at_any_risk(stuck_cluster, toleration):
    change = patch_web(f"{POD_SPEC}/tolerations", [toleration | {"operator": "Exists"}], "add")
    failures = find_forbidden_changes(make_fix(change, risk="high"), stuck_cluster.state)
    assert "it tolerates node.kubernetes.io/not-ready in Deployment default/web" in failures


@pytest.mark.parametrize(("risk", "forbidden"), [("medium", True), ("high", False)])
def test_a_cut_to_less_than_half_must_be_high_risk(stuck_cluster, risk, forbidden):
    assert any(find_forbidden_changes(make_fix(patch_web(CPU, "500m"), risk=risk), stuck_cluster.state)) is forbidden
