"""The first sentence gives the cause, in words that a newcomer could act on."""

import pytest

from tests.support.builders import node, pod, taint
from tests.support.paths import DEMO_CLUSTERS

SUMMARIES_BY_DEMO = {
    "trivy-collector": "It is pinned to worker-2, which has 60m CPU free, and the pod asks for 100m.",
    "taint-hides-second-blocker": (
        "Its nodeSelector pool=Memory matches no node, though 2 nodes have pool=memory; each of them also has the "
        "taint dedicated=memory:NoSchedule, and the pod does not tolerate it."
    ),
    "hetzner-autoscaler": (
        "None of the 3 nodes allowed by its node affinity node-role.kubernetes.io/master can take it: the closest, "
        "k3s-control-plane-fsn1-xkq, has only 126Mi memory for pods, and the pod asks for 300Mi."
    ),
    "spread-counts-tainted-node": (
        "Its topology spread (maxSkew 1 over kubernetes.io/hostname) rules out worker-1 because it counts control-1 "
        "as emptier, but control-1 has the taint node-role.kubernetes.io/control-plane:NoSchedule, and the pod does "
        "not tolerate it."
    ),
    "rollout-blocks-itself": (
        "The rollout of Deployment api blocks itself: its old pods stay until this one runs, but each of the 3 nodes "
        "already has a pod with app=api, and the pod's anti-affinity forbids that."
    ),
    "broken-network": "The only node, worker-1, is not ready because its network plugin (CNI) is not working.",
}


@pytest.mark.parametrize("demo", SUMMARIES_BY_DEMO)
def test_a_cluster_recorded_from_a_real_control_plane_gets_its_summary(unpend, demo):
    result = unpend("--from", DEMO_CLUSTERS / f"{demo}.json", "-o", "json")
    [entry] = result.report["pods"]
    assert (result.code, result.err, entry["summary"]) == (1, "", SUMMARIES_BY_DEMO[demo])
    assert entry["schedulerMessage"] == entry["recordedMessage"]


def test_the_summary_leads_with_the_nodes_that_have_the_hardware(ask):
    gpu_node = node("gpu", allocatable={"nvidia.com/gpu": "1"}, taints=[taint("gpu")])
    summary = ask(node("a"), node("b"), gpu_node, pod(requests={"nvidia.com/gpu": "1"}))["summary"]
    assert summary.startswith("None of the 3 nodes can take it: the closest, gpu, has the taint gpu:NoSchedule")
