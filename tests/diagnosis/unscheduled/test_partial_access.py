"""Where a dump lacks something that the verdict depends on, the verdict is `unknown`."""

import json

import pytest

from tests.support.builders import (
    HOST,
    affinity_term,
    api_object,
    claim,
    claim_volumes,
    node,
    pod,
    pod_anti_affinity,
    unschedulable_status,
)

SHORT_OF_CPU = "0/1 nodes are available: 1 Insufficient cpu."
DB_OF_OPS_TEAM = {**affinity_term(app="db"), "namespaceSelector": {"matchLabels": {"team": "ops"}}}


@pytest.mark.parametrize(
    ("objects", "missing_resource"),
    [
        ([pod(volumes=claim_volumes("data"))], "persistentvolumeclaims"),
        ([pod(volumes=claim_volumes("data")), claim(volume="pv")], "persistentvolumes"),
        ([pod(volumes=claim_volumes("data")), claim(storageClassName="disk")], "storageclasses"),
        ([pod(affinity=pod_anti_affinity(DB_OF_OPS_TEAM))], "namespaces"),
        ([pod(resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}])], "resourceclaims"),
    ],
)
def test_only_a_pod_that_refers_to_a_kind_which_the_dump_lacks_is_unknown(unpend, dump, objects, missing_resource):
    result = unpend("--from", dump(node("a"), pod("plain"), *objects), "-o", "json")
    entry = result.pods["p"]
    assert result.code == 1
    assert (entry["verdict"], entry["feasibleCount"], entry["schedulerMessage"]) == ("unknown", 0, None)
    assert f"the dump holds no {missing_resource}" in entry["summary"]
    assert result.pods["plain"]["verdict"] == "fits"


def test_a_pod_that_no_node_would_take_anyway_is_unschedulable_with_no_message(ask):
    entry = ask(node("a"), pod(requests={"cpu": "3"}, volumes=claim_volumes("data")))
    assert (entry["verdict"], entry["schedulerMessage"]) == ("unschedulable", None)
    assert "claim data, because the dump holds no persistentvolumeclaims" in entry["advice"][0]


def test_free_resources_are_not_computed_from_a_part_of_the_pods(unpend, dump, tmp_path):
    pods = [pod(requests={"cpu": "1"}), pod("picky", nodeSelector={"disk": "ssd"}), pod("huge", {"cpu": "3"})]
    page = tmp_path / "page.json"
    page.write_text(json.dumps({"apiVersion": "v1", "kind": "PodList", "metadata": {"continue": "x"}, "items": pods}))
    result = unpend("--from", dump(node("a")), "--from", page, "-o", "json")
    verdicts = {name: entry["verdict"] for name, entry in result.pods.items()}
    assert verdicts == {"p": "unknown", "picky": "unschedulable", "huge": "unschedulable"}
    assert "last page" in result.report["warnings"][-1]


@pytest.mark.parametrize(
    "objects", [[pod()], [pod(status=unschedulable_status(SHORT_OF_CPU)), api_object("Namespace", "shop")]]
)
def test_a_dump_that_may_have_left_its_nodes_out_gives_no_verdict(ask, objects):
    entry = ask(*objects)
    assert (entry["verdict"], entry["schedulerMessage"]) == ("unknown", None)


@pytest.mark.parametrize(
    "objects",
    [
        [pod(), api_object("Namespace", "shop")],
        [pod(status=unschedulable_status("no nodes available to schedule pods"))],
    ],
)
def test_in_a_cluster_that_has_no_nodes_a_pod_is_unschedulable(ask, objects):
    entry = ask(*objects)
    assert (entry["verdict"], entry["schedulerMessage"]) == ("unschedulable", "no nodes available to schedule pods")


def test_without_nodes_the_recorded_message_is_read_against_the_pod(ask):
    message = "0/4 nodes are available: 1 Insufficient cpu, 3 node(s) didn't match Pod's node affinity/selector."
    quota = api_object("ResourceQuota", "budget", "shop", status={"hard": {"cpu": "4"}, "used": {"cpu": "1"}})
    entry = ask(pod(requests={"cpu": "100m"}, nodeSelector={HOST: "w2"}, status=unschedulable_status(message)), quota)
    assert entry["summary"].startswith(
        "It is pinned to w2, and the scheduler says that this node has less than the 100m CPU free that it asks for."
    )
    assert "Quota budget is not the cause" in entry["advice"][0]
    assert (entry["recordedMessage"], entry["schedulerMessage"]) == (message, None)
