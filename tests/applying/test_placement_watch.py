"""Exit 0 says that every pod has been created and has a node, and no more than that."""

import pytest

from tests.applying.fake_cluster import JOB, PATCH_DEPLOYMENT, RECREATE_JOB
from unpend.model.fixes import Change


def test_a_rollout_that_has_not_made_all_its_pods_is_not_done(cluster):
    cluster.edit_object("deployments", "web", status={"updatedReplicas": 0})
    code, printed = cluster.apply(PATCH_DEPLOYMENT)
    assert (code, "1 pod on n1, but the rollout has made only 0 of its 1" in printed) == (1, True)


def test_a_job_that_its_queue_holds_is_not_placed(cluster):
    cluster.server.after_write = lambda: (
        cluster.server.find("jobs", "report") and cluster.edit_object("jobs", "report", spec={"suspend": True})
    )
    code, printed = cluster.apply(RECREATE_JOB, subject=JOB)
    assert (code, "it is suspended" in printed) == (1, True)


def test_the_pod_of_a_deleted_job_must_be_gone_too(cluster):
    cluster.server.after_write = lambda: None
    code, printed = cluster.apply(Change("delete", JOB), subject=JOB)
    assert (code, "no node for report-1" in printed) == (1, True)


@pytest.mark.parametrize("fields", [{"to_revision": 3}, {"is_suggestion": True}])
def test_placed_is_not_said_to_be_well(cluster, fields):
    proposal = cluster.build_proposal(PATCH_DEPLOYMENT, **fields)
    code, printed = cluster.choose_and_apply([[proposal]], pick=proposal.id)
    assert code == 0
    assert "Placed is not the same as running well. Ready so far: 0 of 1 pod." in printed
    assert "  unpend deployment/web -n shop --context test\n" in printed
