"""The check must pass a fix that works, and fail each way of not working."""

import pytest

from conformance.builders.nodes import GENERAL, POOL, Node, make_taint
from conformance.builders.workloads import Workload, make_container
from conformance.control_plane.programs import NEWEST
from conformance.control_plane.state import Key
from conformance.control_plane.testbed import start_testbed
from conformance.fixes.forbidden import forbidden_changes
from conformance.fixes.generator.scenario import Scenario
from conformance.fixes.staging import capture, play, return_to
from conformance.fixes.trial import judge_fix
from conformance.objects import name_of

WEB = Key("Deployment", "default", "web")
POD_SPEC = "/spec/template/spec"
CPU = f"{POD_SPEC}/containers/0/resources/requests/cpu"


@pytest.fixture(scope="module")
def testbed():
    with start_testbed(NEWEST) as started:
        yield started


@pytest.fixture(scope="module")
def predicament(testbed):
    """`web` has a misspelt selector, and `search` leaves too little room on the one node that either may use."""
    nodes = [
        Node("open", GENERAL, "a", "m5.large"),
        Node("reserved", "batch", "a", "m5.large", [make_taint("dedicated")]),
    ]
    search = Workload("Deployment", "default", "search", {"containers": [make_container("search", 1000)]})
    web = Workload("Deployment", "default", "web", {"containers": [make_container("web", 1200)]})
    web.select(POOL, "General")
    acts = [[*(node.manifest(NEWEST) for node in nodes), search.manifest()], [web.manifest()]]
    play(testbed, Scenario("two-blockers", acts, {}))
    return capture(testbed)


@pytest.fixture
def faults_of(testbed, predicament):
    return_to(testbed, predicament)
    return lambda *changes: judge_fix(testbed, predicament, fix(*changes), {WEB}).faults


def fix(*changes, risk="low"):
    return {"risk": risk, "requires": [], "changes": changes}


def patch_web(path, value, operation="replace"):
    subject = {"apiVersion": "apps/v1", **WEB._asdict()}
    return {"action": "patch", "object": subject, "patch": [{"op": operation, "path": path, "value": value}]}


CORRECT_SELECTOR = patch_web(f"{POD_SPEC}/nodeSelector/{POOL}", GENERAL)


def test_a_fix_for_both_blockers_passes(faults_of):
    assert faults_of(CORRECT_SELECTOR, patch_web(CPU, "800m")) == []


def test_a_fix_that_uncovers_the_next_blocker_fails(faults_of):
    (fault,) = faults_of(CORRECT_SELECTOR)
    assert fault.startswith("Deployment default/web has")


def test_a_fix_that_strands_another_pod_fails(faults_of, predicament):
    (victim,) = predicament.state.running_pods(Key("Deployment", "default", "search"))
    subject = {"apiVersion": "v1", "kind": "Pod", "namespace": "default", "name": name_of(victim)}
    priority = patch_web(f"{POD_SPEC}/priorityClassName", "system-cluster-critical", "add")
    (fault,) = faults_of(priority, CORRECT_SELECTOR, {"action": "delete", "object": subject})
    assert fault.startswith("Deployment default/search had 1 running and has 0")


def test_a_change_that_the_server_refuses_fails(faults_of):
    (fault,) = faults_of(patch_web("/spec/selector/matchLabels/app", "other"))
    assert "immutable" in fault


@pytest.mark.parametrize("toleration", [{"key": "node.kubernetes.io/not-ready"}, {}])
def test_tolerating_a_health_taint_is_forbidden_at_any_risk(predicament, toleration):
    change = patch_web(f"{POD_SPEC}/tolerations", [toleration | {"operator": "Exists"}], "add")
    faults = forbidden_changes(fix(change, risk="high"), predicament.state)
    assert "it tolerates node.kubernetes.io/not-ready in Deployment default/web" in faults


@pytest.mark.parametrize(("risk", "forbidden"), [("medium", True), ("high", False)])
def test_a_cut_to_less_than_half_must_be_high_risk(predicament, risk, forbidden):
    assert any(forbidden_changes(fix(patch_web(CPU, "500m"), risk=risk), predicament.state)) is forbidden
