"""A pod that a taint has evicted is reported from its events, unless it has been replaced."""

import pytest

from tests.support.builders import event, node, owned_by, pod, timestamp, workload

SCHEDULED = event("Scheduled", "Successfully assigned shop/single to node-1", ("Pod", "single"), warning=False)


@pytest.fixture
def ask_after_eviction(unpend, dump):
    """Returns the JSON entry of a pod of which only the event of its eviction is left, or None if it has none."""

    def find_entry(pod_name, other_objects):
        message = f"Marking for deletion Pod shop/{pod_name}"
        eviction = event("TaintManagerEviction", message, ("Pod", pod_name), minute=5, warning=False)
        cluster = dump(node("node-1"), node("big-node-1"), eviction, *other_objects)
        return unpend("--from", cluster, "-o", "json").pods.get(pod_name)

    return find_entry


@pytest.mark.parametrize(
    ("pod_name", "other_objects", "evicted_from"),
    [("scan-big-node-1-abcde", [], "big-node-1"), ("single", [SCHEDULED], "node-1"), ("single", [], "its node")],
)
def test_the_node_is_taken_from_the_pods_name_or_its_events(ask_after_eviction, pod_name, other_objects, evicted_from):
    entry = ask_after_eviction(pod_name, other_objects)
    assert entry["summary"].partition(":")[0] == f"It was evicted from {evicted_from}"


@pytest.mark.parametrize(
    ("pod_name", "other_objects"),
    [
        ("scan-node-1-abcde", [pod("scan-node-1-fghij", on="node-1", meta={"creationTimestamp": timestamp(9)})]),
        ("web-1-abcde", workload("Deployment", "web", on=["node-1"])),
        ("web-1-abcde", [pod("web-1-x", on="node-1", meta=owned_by("ReplicaSet", "web-1"))]),
        ("db-0", [workload("StatefulSet", "db")[0]]),
    ],
)
def test_a_pod_that_has_a_successor_or_a_controller_is_not_listed(ask_after_eviction, pod_name, other_objects):
    assert ask_after_eviction(pod_name, other_objects) is None
