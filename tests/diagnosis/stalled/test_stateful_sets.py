"""A StatefulSet's broken pod is told with what the controller does about it."""

import pytest

from tests.support.admission_builders import ENFORCE
from tests.support.builders import api_object, clock, node, owned_by, pod
from tests.support.stalled_builders import controller, join_advice

DELETE = "kubectl delete pod db-0 -n shop"


def broken_pod(revision, name="db-0"):
    waiting = {"name": "app", "state": {"waiting": {"reason": "ImagePullBackOff"}}}
    return pod(
        name,
        on="a",
        labels={"controller-revision-hash": revision},
        meta=owned_by("StatefulSet", "db"),
        status={"phase": "Pending", "containerStatuses": [waiting]},
    )


@pytest.fixture
def ask_about_first_pod(unpend, dump):
    def find_entry(*pods, **spec):
        status = {"replicas": len(pods), "currentRevision": "first", "updateRevision": "third"}
        path = dump(node("a"), controller("StatefulSet", "db", status, **spec), *pods, clock(30))
        return unpend("db-0", "--from", path, "-o", "json").pods["db-0"]

    return find_entry


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, "never replaces a pod that is not ready"),
        ({"updateStrategy": {"type": "OnDelete"}}, "OnDelete replaces no pod"),
        ({"podManagementPolicy": "Parallel"}, "has not replaced it"),
        ({"updateStrategy": {"rollingUpdate": {"partition": 1}}}, "no pod below the partition"),
    ],
)
def test_a_pod_of_an_abandoned_revision_has_to_be_deleted(ask_about_first_pod, spec, expected):
    entry = ask_about_first_pod(broken_pod("second"), **spec)
    assert entry["summary"].startswith("Pod db-0 is from an older revision")
    assert expected in entry["summary"]
    is_fix = [fix["title"] for fix in entry["fixes"]] == ["Delete the leftover pod db-0"]
    assert is_fix != (DELETE in join_advice(entry))


def test_the_revision_comes_first_only_if_the_change_may_bear_on_the_failure(ask_about_first_pod):
    assert ask_about_first_pod(broken_pod("first"))["summary"].startswith("It is on a")
    corrected = {"containers": [{"name": "app", "image": "example.invalid/app:2"}]}
    summary = ask_about_first_pod(broken_pod("first"), pod_spec=corrected)["summary"]
    assert summary.startswith("Pod db-0 is from an older revision")
    assert "example.invalid/app:2" in summary


@pytest.mark.parametrize(
    ("pods", "spec"),
    [
        ([broken_pod("third")], {}),
        ([broken_pod("first")], {"updateStrategy": {"rollingUpdate": {"partition": 1}}}),
        ([broken_pod("first"), broken_pod("third", "db-1")], {"replicas": 2}),
    ],
)
def test_no_deletion_is_advised_where_it_would_not_help(ask_about_first_pod, pods, spec):
    assert DELETE not in join_advice(ask_about_first_pod(*pods, **spec))


@pytest.mark.parametrize(("policy", "waits"), [("OrderedReady", True), ("Parallel", False)])
def test_later_pods_wait_for_it(ask_about_first_pod, policy, waits):
    summary = ask_about_first_pod(broken_pod("third"), replicas=3, podManagementPolicy=policy)["summary"]
    assert ("2 later pods of the StatefulSet are not created" in summary) is waits


def test_a_pod_that_could_not_be_created_again_is_not_promised_to_come_back(ask_about_first_pod):
    namespace = api_object("Namespace", "shop", meta={"labels": {ENFORCE: "restricted"}})
    entry = ask_about_first_pod(broken_pod("second"), namespace)
    assert "Deleting the pod is not enough" in join_advice(entry)
    assert "Pod Security" in join_advice(entry)
    assert DELETE not in join_advice(entry)
    assert entry["fixes"] == []
