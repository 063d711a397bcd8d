"""An owner matches by API group, kind and name, and by uid where both have one."""

import pytest

from tests.support.builders import node, pod, workload

TOO_LARGE = {"cpu": "2100m"}


def build_cluster(**owner_fields):
    """A batch Job named train that has no pods, and a waiting pod whose owner is also a Job named train."""
    owner = {"kind": "Job", "name": "train", "controller": True, **owner_fields}
    job = workload("Job", "train", requests=TOO_LARGE, pending=0)
    return [node("a"), *job, pod(requests=TOO_LARGE, labels={"task": "main"}, meta={"ownerReferences": [owner]})]


def list_changed_kinds(entry):
    return {change["object"]["kind"] for fix in entry["fixes"] for change in fix["changes"]}


@pytest.mark.parametrize(
    "owner_fields",
    [
        {"apiVersion": "batch/v1", "uid": "uid-train"},
        {"apiVersion": "batch/v1"},
        {"uid": "uid-train"},
        {"apiVersion": "v1", "uid": "uid-train"},
        {},
    ],
)
def test_a_fix_changes_the_job_that_owns_the_pod(ask, owner_fields):
    assert list_changed_kinds(ask(*build_cluster(**owner_fields))) == {"Job"}


@pytest.mark.parametrize(
    "owner_fields",
    [
        {"apiVersion": "batch.volcano.sh/v1alpha1", "uid": "uid-other"},
        {"apiVersion": "batch.volcano.sh/v1alpha1"},
        {"apiVersion": "batch/v1", "uid": "uid-of-an-earlier-job"},
    ],
)
def test_a_fix_leaves_a_job_alone_that_only_shares_the_owners_name(ask, owner_fields):
    entry = ask(*build_cluster(**owner_fields))
    assert entry["verdict"] == "unschedulable"
    changed = [change["object"] for fix in entry["fixes"] for change in fix["changes"]]
    assert "batch/v1" not in {reference["apiVersion"] for reference in changed}


def test_a_reference_from_before_the_apps_group_still_matches(ask):
    deployment, replica_set, waiting = workload("Deployment", requests=TOO_LARGE)
    replica_set["metadata"]["ownerReferences"][0]["apiVersion"] = "extensions/v1beta1"
    waiting["metadata"]["name"] = "p"
    assert list_changed_kinds(ask(node("a"), deployment, replica_set, waiting)) == {"Deployment"}
