"""What is unseen, and what is said when the recorded message differs from ours."""

import json

import pytest

from tests.support.builders import HOST, apart, claim, clock, event, mounting, node, pod, taint, term, thing, told

SHORT_OF_CPU = "0/1 nodes are available: 1 Insufficient cpu."
BY_TEAM = {**term(app="db"), "namespaceSelector": {"matchLabels": {"team": "ops"}}}


@pytest.mark.parametrize(
    ("objects", "missing"),
    [
        ([pod(volumes=mounting("data"))], "persistentvolumeclaims"),
        ([pod(volumes=mounting("data")), claim(volume="pv")], "persistentvolumes"),
        ([pod(volumes=mounting("data")), claim(storageClassName="disk")], "storageclasses"),
        ([pod(affinity=apart(BY_TEAM))], "namespaces"),
        ([pod(resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}])], "resourceclaims"),
    ],
)
def test_only_a_pod_that_refers_to_a_kind_which_the_dump_lacks_is_unknown(unpend, dump, objects, missing):
    ran = unpend("--from", dump(node("a"), pod("plain"), *objects), "-o", "json")
    entry = ran.pods["p"]
    assert (ran.code, entry["verdict"], entry["feasibleCount"], entry["schedulerMessage"]) == (1, "unknown", 0, None)
    assert f"the dump holds no {missing}" in entry["summary"]
    assert ran.pods["plain"]["verdict"] == "fits"


def test_a_pod_that_no_node_would_take_anyway_is_unschedulable_with_no_message(ask):
    entry = ask(node("a"), pod(requests={"cpu": "3"}, volumes=mounting("data")))
    assert (entry["verdict"], entry["schedulerMessage"]) == ("unschedulable", None)
    assert "claim data, because the dump holds no persistentvolumeclaims" in entry["advice"][0]


def test_free_room_is_not_computed_from_a_part_of_the_pods(unpend, dump, tmp_path):
    pods = [pod(requests={"cpu": "1"}), pod("picky", nodeSelector={"disk": "ssd"}), pod("huge", {"cpu": "3"})]
    page = tmp_path / "page.json"
    page.write_text(json.dumps({"apiVersion": "v1", "kind": "PodList", "metadata": {"continue": "x"}, "items": pods}))
    ran = unpend("--from", dump(node("a")), "--from", page, "-o", "json")
    verdicts = {name: entry["verdict"] for name, entry in ran.pods.items()}
    assert verdicts == {"p": "unknown", "picky": "unschedulable", "huge": "unschedulable"}
    assert "last page" in ran.report["warnings"][-1]


@pytest.mark.parametrize(
    ("objects", "verdict"),
    [
        ([pod()], "unknown"),
        ([pod(status=told(SHORT_OF_CPU)), thing("Namespace", "shop")], "unknown"),
        ([pod(), thing("Namespace", "shop")], "unschedulable"),
        ([pod(status=told("no nodes available to schedule pods"))], "unschedulable"),
    ],
)
def test_a_dump_without_nodes(ask, objects, verdict):
    entry = ask(*objects)
    assert entry["verdict"] == verdict
    assert entry["schedulerMessage"] == (None if verdict == "unknown" else "no nodes available to schedule pods")


def test_without_nodes_the_recorded_message_is_read_against_the_pod(ask):
    message = "0/4 nodes are available: 1 Insufficient cpu, 3 node(s) didn't match Pod's node affinity/selector."
    quota = thing("ResourceQuota", "budget", "shop", status={"hard": {"cpu": "4"}, "used": {"cpu": "1"}})
    entry = ask(pod(requests={"cpu": "100m"}, nodeSelector={HOST: "w2"}, status=told(message)), quota)
    assert entry["summary"].startswith(
        "It is pinned to w2, and the scheduler says that this node has less than the 100m CPU free that it asks for."
    )
    assert "Quota budget is not the cause" in entry["advice"][0]
    assert (entry["recordedMessage"], entry["schedulerMessage"]) == (message, None)


@pytest.mark.parametrize(
    ("message", "explanation"),
    [
        (SHORT_OF_CPU, "may be stale"),
        (SHORT_OF_CPU, "holds pods of namespace shop only"),
        ("0/3 nodes are available: 3 node(s) had untolerated taint(s).", "It counted 3 nodes, and there are 1 here"),
        ("0/1 nodes are available: 1 no licence seats.", 'No default filter writes "no licence seats"'),
        ('running PreBind plugin "X": timed out', "--scheduler-config"),
    ],
)
def test_a_disagreement_is_told_with_what_may_explain_it(unpend, dump, message, explanation):
    ran = unpend("--from", dump(node("a", taints=[taint("t")]), pod(status=told(message))), "-o", "json")
    entry = ran.pods["p"]
    assert "untolerated taint(s)" in entry["schedulerMessage"]
    assert any(explanation in advice for advice in entry["advice"])
    assert "disagrees with the simulation for shop/p" in ran.err


@pytest.mark.parametrize(
    "recorded",
    [
        pytest.param(
            [pod(status=told("0/1 nodes are available: 1 node(s) had taint {t: }, that it."))], id="old words"
        ),
        pytest.param(
            [pod(), event("FailedScheduling", "0/1 nodes are available: 1 node(s) had unt ...")], id="cut off"
        ),
        pytest.param([pod(), event("FailedScheduling", "Failed to schedule pod, no instance type")], id="Karpenter's"),
    ],
)
def test_this_is_no_disagreement(ask, recorded):
    advice = ask(node("a", taints=[taint("t")]), *recorded)["advice"]
    assert [line for line in advice if not line.startswith("Karpenter says")] == []


@pytest.mark.parametrize(("minute", "code"), [(1, 0), (2, 1)])
def test_a_pod_that_fits_is_stuck_after_two_minutes(unpend, dump, minute, code):
    ran = unpend("--from", dump(node("a"), pod(), clock(minute)), "-o", "json")
    assert (ran.code, ran.pods["p"]["verdict"]) == (code, "fits")


@pytest.mark.parametrize(
    ("kubelet", "simulated", "warning"),
    [
        ("v1.33.4-gke.100", "1.33.4", None),
        ("v1.24.9", "1.24.9", "judged by the rules of 1.31, the oldest"),
        ("v1.40.0", "1.40.0", "judged by the rules of 1.36, the newest"),
        ("", "1.36.3", "version is not known"),
    ],
)
def test_the_report_says_which_rules_were_used(unpend, dump, kubelet, simulated, warning):
    report = unpend(
        "--from", dump(node("a", status={"nodeInfo": {"kubeletVersion": kubelet}}), pod()), "-o", "json"
    ).report
    assert report["kubernetes"] == simulated
    assert [warning in one for one in report["warnings"]] == ([True] if warning else [])
