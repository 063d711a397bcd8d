"""`--apply` acts on one fix of one workload, and only where it may."""

import pytest

from tests.applying.fake_cluster import PATCH_DEPLOYMENT, POD_IN_OTHER_NAMESPACE, RESTART_DEPLOYMENT
from unpend.model.fixes import Change, Delivery


def test_with_nothing_stuck_there_is_nothing_to_apply(cluster):
    assert (cluster.choose_and_apply([]).code, cluster.sent_methods) == (0, [])


def test_a_workload_without_a_fix_is_a_failure(cluster):
    assert (cluster.choose_and_apply([[]]).code, cluster.sent_methods) == (1, [])


def test_several_stuck_workloads_are_refused(cluster):
    proposals = [cluster.build_proposal(PATCH_DEPLOYMENT)]
    assert cluster.choose_and_apply([proposals, []]).code == 2
    assert cluster.choose_and_apply([proposals, proposals]).code == 2
    assert cluster.sent_methods == []


def test_pick_applies_that_fix_or_nothing(cluster):
    patch = cluster.build_proposal(PATCH_DEPLOYMENT)
    restart = cluster.build_proposal(RESTART_DEPLOYMENT)
    assert cluster.choose_and_apply([[patch, restart]], pick="0000").code == 2
    assert cluster.choose_and_apply([[]], pick="0000").code == 2
    assert cluster.sent_methods == []

    assert cluster.choose_and_apply([[patch, restart]], pick=restart.fix.id).code == 0
    template = cluster.server.find("deployments", "web")["spec"]["template"]
    assert "kubectl.kubernetes.io/restartedAt" in template["metadata"]["annotations"]
    assert template["spec"]["nodeSelector"] == {"pool": "Memory"}


@pytest.mark.parametrize(
    ("change", "fields", "reason"),
    [
        (PATCH_DEPLOYMENT, {"risk": "high"}, "its risk is high"),
        (PATCH_DEPLOYMENT, {"reconciler": "Argo CD Application shop"}, "Argo CD Application shop would undo it"),
        (Change("evict", POD_IN_OTHER_NAMESPACE), {}, "another namespace (Pod zoo/neighbour)"),
    ],
)
def test_a_risky_fix_needs_force(cluster, change, fields, reason):
    proposals = [[cluster.build_proposal(change, **fields), cluster.build_proposal(RESTART_DEPLOYMENT)]]
    code, printed = cluster.choose_and_apply(proposals)
    assert (code, cluster.sent_methods) == (2, [])
    assert reason in printed
    assert (cluster.choose_and_apply(proposals, force=True).code, len(cluster.server.writes)) == (0, 1)


def test_a_dump_is_never_written_to_a_cluster(cluster):
    assert (cluster.apply(PATCH_DEPLOYMENT, is_live=False, force=True).code, cluster.sent_methods) == (2, [])


def test_values_of_a_release_are_only_printed(cluster):
    delivery = Delivery("helm", ["helm upgrade web"], {"pool": "memory"})
    proposal = cluster.build_proposal(PATCH_DEPLOYMENT, delivery=delivery, reconciler="Helm")
    code, printed = cluster.choose_and_apply([[proposal]], force=True)
    assert (code, cluster.sent_methods) == (1, [])
    assert "  helm upgrade web\n" in printed


def test_a_suggestion_is_not_taken_unasked(cluster):
    suggestion = cluster.build_proposal(PATCH_DEPLOYMENT, is_suggestion=True)
    code, printed = cluster.choose_and_apply([[suggestion]], force=True)
    assert (code, cluster.sent_methods) == (1, [])
    assert "there are only suggestions" in printed
    assert f"--pick {suggestion.id}" in printed
