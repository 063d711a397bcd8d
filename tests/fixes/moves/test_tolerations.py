"""Which taints are tolerated, and which never are."""

import pytest

from tests.fixes.helpers import read_demo_entry
from tests.support.builders import (
    node,
    pod,
    taint,
)


def test_a_broken_network_gets_advice_and_no_toleration(unpend):
    reported = read_demo_entry(unpend, "broken-network")
    assert reported["fixes"] == []
    assert "network plugin" in reported["advice"][0]
    assert reported["advice"][-1].startswith("No fix works in simulation. The closest node is worker-1")


@pytest.mark.parametrize(
    "key",
    [
        "node.kubernetes.io/not-ready",
        "node.kubernetes.io/unreachable",
        "node.kubernetes.io/disk-pressure",
        "node.cloudprovider.kubernetes.io/uninitialized",
        "ToBeDeletedByClusterAutoscaler",
    ],
)
def test_a_health_taint_is_never_tolerated(titles, key):
    assert titles(node("a", taints=[taint(key)]), pod()) == []


@pytest.mark.parametrize(
    ("key", "value"), [("node.cluster.x-k8s.io/uninitialized", ""), ("readiness.k8s.io/net", "no")]
)
def test_a_node_that_is_being_set_up_gets_advice(entry, key, value):
    reported = entry(node("a", taints=[taint(key, value)]), pod())
    assert (reported["fixes"], reported["advice"][0][:28]) == ([], "Node a is still being set up")


def test_a_pod_is_not_sent_to_another_platform(titles):
    assert titles(node("a", taints=[taint("os", "windows")]), pod()) == []
