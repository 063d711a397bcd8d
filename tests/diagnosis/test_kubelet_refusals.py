"""Pods with nodeName: the kubelet's admission, taint eviction, and what is left of a pod that is gone."""

import pytest

from tests.support.builders import at, container, event, node, owned_by, pod, taint, workload
from unpend.model.objects.nodes import Taint, Toleration
from unpend.simulation.controllers.taint_eviction import find_evicting_taints

EVICTING = taint("t", "v", "NoExecute")
ONE_CPU = {"cpu": "1"}
FAILED = {"phase": "Failed", "message": "Pod was rejected: Predicate TaintToleration failed"}


def put(requests=None, **fields):
    return pod("p", requests, on="a", status={"phase": "Pending"}, **fields)


def under(condition):
    return node("a", status={"conditions": [{"type": condition, "status": "True"}]})


@pytest.mark.parametrize(
    ("objects", "codes"),
    [
        ([node("a", taints=[EVICTING]), put()], ["taint"]),
        ([node("a", taints=[taint("t")], unschedulable=True), put()], None),
        ([node("a", taints=[EVICTING]), put(tolerations=[{"key": "t", "operator": "Exists"}])], None),
        ([node("a", taints=[EVICTING]), put(meta={"annotations": {"kubernetes.io/config.mirror": "x"}})], None),
        ([node("a"), put({"cpu": "2"})], None),
        ([node("a"), pod("q", ONE_CPU, on="a"), put({"cpu": "1001m"})], ["insufficient:cpu"]),
        ([node("a"), pod("q", ONE_CPU, on="a"), put({"cpu": "2"}, priority=2_000_000_000)], None),
        ([node("a"), pod("q", ONE_CPU, on="a"), put({"cpu": "2"}, priority=1_000_000_000)], ["insufficient:cpu"]),
        (
            [
                node("a"),
                pod("q", ONE_CPU, on="a", meta={"creationTimestamp": at(1)}, status={"phase": "Pending"}),
                put({"cpu": "2"}),
            ],
            None,
        ),
        ([node("a"), put({"example.com/card": "1"})], None),
        (
            [node("a", room={"example.com/card": "0"}), put({"example.com/card": "1"})],
            ["insufficient:example.com/card"],
        ),
        (
            [node("a", taints=[EVICTING]), put({"cpu": "3"}, nodeSelector={"k": "v"})],
            ["insufficient:cpu", "node-affinity", "taint"],
        ),
        ([node("a", {"kubernetes.io/os": "windows"}), put(os={"name": "linux"})], ["other"]),
        ([under("DiskPressure"), put(ONE_CPU, tolerations=[{"operator": "Exists"}])], ["node-pressure"]),
        ([under("DiskPressure"), put(priority=2_000_000_000)], None),
        ([under("MemoryPressure"), put()], ["node-pressure"]),
        ([under("MemoryPressure"), put(ONE_CPU)], None),
    ],
)
def test_what_the_kubelet_refuses(ask, objects, codes):
    entry = ask(*objects)
    assert (entry and (entry["verdict"], [one["code"] for one in entry["blockers"]])) == (codes and ("refused", codes))


def test_a_taken_host_port_is_refused(ask):
    listening = {"containers": [container(ports=[{"hostPort": 80}])]}
    assert ask(node("a"), pod("q", on="a", **listening), put(**listening))["blockers"][0]["code"] == "host-port"


@pytest.mark.parametrize(
    ("seconds", "delays"), [([], [0]), ([None], []), ([60], [60]), ([-1], [0]), ([None, 5], []), ([9, 5], [9])]
)
def test_the_first_matching_toleration_sets_the_delay(seconds, delays):
    tolerations = tuple(Toleration("t", "Exists", toleration_seconds=one) for one in seconds)
    taints = Taint("t", "", "NoExecute"), Taint("u", "", "NoSchedule")
    assert [delay for _, delay in find_evicting_taints(taints, tolerations)] == delays


def test_a_failed_pod_is_told_its_taint_and_is_recreated(ask):
    entry = ask(node("a", taints=[EVICTING]), pod(on="a", status=FAILED))
    assert "the node has the taint t=v:NoExecute" in entry["summary"]
    [change] = entry["fixes"][0]["changes"]
    assert (change["action"], change["patch"][0]["value"][0]["key"]) == ("recreate", "t")


def test_a_deployment_with_node_name_is_reported_once(ask):
    deployment, replica_set, *failed = workload("Deployment", on=["a", "a"], pending=0, pod_spec={"nodeName": "a"})
    failed[0]["metadata"] |= {"name": "p", "creationTimestamp": at(1)}
    for one in failed:
        one["status"] = FAILED
    entry = ask(node("a", taints=[EVICTING]), deployment, replica_set, *failed)
    assert entry["fixes"][0]["changes"][0]["object"]["kind"] == "Deployment"


def marked(name, minute=0):
    return event("TaintManagerEviction", f"Marking for deletion Pod shop/{name}", ("Pod", name), minute, warning=False)


@pytest.mark.parametrize(
    ("name", "others", "where"),
    [
        ("scan-big-node-1-abcde", [], "big-node-1"),
        (
            "single",
            [event("Scheduled", "Successfully assigned shop/single to node-1", ("Pod", "single"), warning=False)],
            "node-1",
        ),
        ("single", [], "its node"),
        ("scan-node-1-abcde", [pod("scan-node-1-fghij", on="node-1", meta={"creationTimestamp": at(9)})], None),
        ("web-1-abcde", workload("Deployment", "web", on=["node-1"]), None),
        ("web-1-abcde", [pod("web-1-x", on="node-1", meta=owned_by("ReplicaSet", "web-1"))], None),
        ("db-0", [workload("StatefulSet", "db")[0]], None),
    ],
)
def test_a_pod_that_is_gone_is_reported_unless_it_was_replaced(unpend, dump, name, others, where):
    nodes = node("node-1"), node("big-node-1")
    entry = unpend("--from", dump(*nodes, marked(name, 5), *others), "-o", "json").pods.get(name)
    assert (entry and entry["summary"].partition(":")[0]) == (where and f"It was evicted from {where}")
