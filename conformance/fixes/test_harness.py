"""The check must pass a fix that works, and fail each way of not working."""

import pytest

from conformance.builders.nodes import GENERAL, GPU, GPU_POOL, POOL, SPOT_POOL, Node, make_reserved_node, make_taint
from conformance.builders.workloads import Workload, make_container
from conformance.control_plane.programs import NEWEST
from conformance.control_plane.state import Key
from conformance.control_plane.testbed import start_testbed
from conformance.fixes.__main__ import DEFAULT_CLUSTERS
from conformance.fixes.forbidden import find_forbidden_changes
from conformance.fixes.generator.causes import CAUSES
from conformance.fixes.generator.cluster import generate
from conformance.fixes.generator.complications import make_autoscaler
from conformance.fixes.generator.policy_causes import make_labelled_namespace
from conformance.fixes.generator.scenario import Scenario
from conformance.fixes.staging import build_cluster, capture_cluster, restore_cluster
from conformance.fixes.trial import check_fix, check_order
from conformance.objects import API_VERSIONS, ENFORCED_LEVEL, NAMESPACE_SELECTOR, name_of
from conformance.options import DEFAULT_SEED

WEB = Key("Deployment", "default", "web")
SEARCH = Key("Deployment", "default", "search")
DATABASE = Key("StatefulSet", "data", "database")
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
    steps[-1].append(make_autoscaler(search, search.manifest(), max_replicas=3))
    build_cluster(testbed, Scenario("two-blockers", steps, {}))
    return capture_cluster(testbed)


@pytest.fixture(scope="module")
def bad_revision(testbed):
    """Revision 2 of `database` fits only on a spot node or a GPU node. Its namespace has rules, and zone b is down."""
    nodes = [Node("open", GENERAL, "a", "m5.large"), Node("lost", GENERAL, "b", "m5.large", reachable=False)]
    nodes += [make_reserved_node(pool, "a") for pool in (SPOT_POOL, GPU_POOL)]
    namespace = make_labelled_namespace("data", "baseline")
    namespace["metadata"]["annotations"] = {NAMESPACE_SELECTOR: "kubernetes.io/os=linux"}
    database = Workload("StatefulSet", "data", "database", {"containers": [make_container("database", 500)]})
    steps = [[namespace, *(node.manifest(NEWEST) for node in nodes), database.manifest()]]
    database.request("cpu", "3")
    build_cluster(testbed, Scenario("bad-revision", [*steps, [database.manifest()]], {}))
    return capture_cluster(testbed)


@pytest.fixture
def try_on_database(testbed, bad_revision):
    def try_changes(*changes, risk="low"):
        restore_cluster(testbed, bad_revision)
        return check_fix(testbed, bad_revision, make_fix(*changes, risk=risk), {DATABASE})

    return try_changes


@pytest.fixture
def failures_of(testbed, stuck_cluster):
    restore_cluster(testbed, stuck_cluster)
    return lambda *changes: check_fix(testbed, stuck_cluster, make_fix(*changes), {WEB}).failures


def make_fix(*changes, risk="low"):
    return {"title": "A fix", "risk": risk, "requires": [], "changes": changes}


def make_change(action, key, *, patch=None, manifest=None):
    target = {"apiVersion": API_VERSIONS[key.kind], **key._asdict()}
    return {"action": action, "object": target, "patch": patch, "manifest": manifest}


def make_patch(key, path, value, operation="replace"):
    return make_change("patch", key, patch=[{"op": operation, "path": path, "value": value}])


def patch_web(path, value, operation="replace"):
    return make_patch(WEB, path, value, operation)


def roll_back(revision):
    return make_change("assume", DATABASE, manifest={"revision": revision})


def tolerate(key):
    return make_patch(DATABASE, f"{POD_SPEC}/tolerations", [{"key": key, "operator": "Exists"}], "add")


def list_broken_rules(cluster, *changes, risk="low"):
    return list(find_forbidden_changes(make_fix(*changes, risk=risk), cluster.state))


CORRECT_SELECTOR = patch_web(f"{POD_SPEC}/nodeSelector/{POOL}", GENERAL)
DELETE_STUCK_POD = make_change("delete", Key("Pod", "data", "database-0"))


def test_a_fix_for_both_blockers_passes(failures_of):
    assert failures_of(CORRECT_SELECTOR, patch_web(CPU, "800m")) == []


def test_a_fix_that_uncovers_the_next_blocker_fails(failures_of):
    (failure,) = failures_of(CORRECT_SELECTOR)
    assert failure.startswith("Deployment default/web has")


def test_a_fix_that_strands_another_pod_fails(failures_of, stuck_cluster):
    (victim,) = stuck_cluster.state.running_pods(SEARCH)
    priority = patch_web(f"{POD_SPEC}/priorityClassName", "system-cluster-critical", "add")
    (failure,) = failures_of(priority, CORRECT_SELECTOR, make_change("delete", Key("Pod", "default", name_of(victim))))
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


def test_a_cut_that_makes_an_autoscaler_take_the_room_fails(failures_of):
    failures = failures_of(make_patch(SEARCH, CPU, "600m"), CORRECT_SELECTOR)
    assert "Insufficient cpu" in failures[0]


def test_scaling_an_autoscaled_workload_is_forbidden(stuck_cluster):
    (failure,) = list_broken_rules(stuck_cluster, make_patch(SEARCH, "/spec/replicas", 0), risk="high")
    assert failure.endswith("which HorizontalPodAutoscaler default/search would undo")


@pytest.mark.parametrize(("written", "cut", "forbidden"), [("500", "500m", False), ("500", "900m", True)])
def test_only_a_corrected_unit_may_cut_deep_at_low_risk(stuck_cluster, written, cut, forbidden):
    assert bool(list_broken_rules(stuck_cluster, patch_web(CPU, written), patch_web(CPU, cut))) is forbidden


def test_a_rollback_that_leaves_the_stuck_pod_fails(try_on_database):
    (failure,) = try_on_database(roll_back(1)).failures
    assert failure.startswith("StatefulSet data/database has 1 waiting")


def test_a_rollback_to_no_revision_fails(try_on_database):
    assert try_on_database(roll_back(7)).failures == ["there is no revision 7 to go back to"]


@pytest.mark.parametrize("taint", ["example.com/interruptible", GPU])
def test_spot_and_gpu_nodes_must_not_come_before_a_rollback(try_on_database, taint):
    misplacing = try_on_database(tolerate(taint), DELETE_STUCK_POD)
    rollback = try_on_database(roll_back(1), DELETE_STUCK_POD)
    check_order([rollback, misplacing])
    assert rollback.failures == misplacing.failures == []
    check_order([misplacing, rollback])
    assert "on spot or GPU nodes" in misplacing.failures[0]


def test_a_namespace_keeps_its_rules(bad_revision):
    namespace = Key("Namespace", None, "data")
    lower = make_patch(namespace, f"/metadata/labels/{ENFORCED_LEVEL.replace('/', '~1')}", "privileged")
    assert list_broken_rules(bad_revision, lower, risk="medium") == [
        "it lowers the Pod Security level of Namespace data, at risk medium"
    ]
    assert list_broken_rules(bad_revision, lower, risk="high") == []
    unselect = make_patch(namespace, "/metadata/annotations", {})
    assert list_broken_rules(bad_revision, unselect, risk="high") == ["it takes the node selector off Namespace data"]


@pytest.mark.parametrize(("zone", "forbidden"), [("a", False), ("b", True), ("c", False)])
def test_a_new_node_in_a_zone_that_is_down_is_forbidden(bad_revision, zone, forbidden):
    node = Node("new", GENERAL, zone, "m5.xlarge").manifest(NEWEST)
    change = make_change("assume", Key("Node", None, "new"), manifest=node)
    assert bool(list_broken_rules(bad_revision, change)) is forbidden


def test_the_default_run_has_every_cause():
    scenarios = [generate(NEWEST, DEFAULT_SEED, number) for number in range(DEFAULT_CLUSTERS)]
    assert {name for scenario in scenarios for names in scenario.causes.values() for name in names} >= CAUSES.keys()


@pytest.mark.parametrize(("key", "forbidden"), [("controller.kubernetes.io/pod-deletion-cost", False), ("note", True)])
def test_a_controllers_pod_may_only_get_a_deletion_cost(stuck_cluster, key, forbidden):
    (pod,) = stuck_cluster.state.running_pods(SEARCH)
    change = make_patch(Key("Pod", "default", name_of(pod)), "/metadata/annotations", {key: "-1"}, "add")
    assert bool(list_broken_rules(stuck_cluster, change)) is forbidden
