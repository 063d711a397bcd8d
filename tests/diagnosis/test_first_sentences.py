"""The cause, in words that a newcomer could act on."""

from importlib.resources import files

import pytest

from tests.support.builders import HOST, ZONE, node, pod, taint

STORIES = {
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


@pytest.mark.parametrize("story", STORIES)
def test_a_story_played_on_a_real_control_plane(unpend, story):
    ran = unpend("--from", files("unpend") / "demo_clusters" / f"{story}.json", "-o", "json")
    [entry] = ran.report["pods"]
    assert (ran.code, ran.err, entry["summary"]) == (1, "", STORIES[story])
    assert entry["schedulerMessage"] == entry["recordedMessage"]


@pytest.mark.parametrize(
    ("labels", "selector", "ending"),
    [
        ({"disktype": "ssd"}, {"diskType": "ssd"}, ", though a has disktype=ssd."),
        ({"pool": "general"}, {"pool": "general-pool"}, ", though a has pool=general."),
        ({"pool": "general"}, {"pool": "genral"}, ", though a has pool=general."),
        ({"kubernetes.io/arch": "arm64"}, {"arch": "aarch64"}, ", though a has kubernetes.io/arch=arm64."),
        ({"example.com/worker": ""}, {"example.com/worker": "true"}, ", though a has example.com/worker=."),
        ({HOST: "a.internal"}, {HOST: "a"}, f", though a has {HOST}=a.internal."),
        ({ZONE: "eu-west-1a"}, {ZONE: "eu-west-1b"}, f": nodes have {ZONE}=eu-west-1a."),
        ({"example.com/team": "x"}, {"example.com/gpu": "x"}, ": no node has the label example.com/gpu."),
    ],
)
def test_a_selector_that_matches_no_node(ask, labels, selector, ending):
    assert ask(node("a", labels), pod(nodeSelector=selector))["summary"].endswith(f"matches no node{ending}")


def test_it_leads_with_the_nodes_that_have_the_hardware(ask):
    gpu = node("gpu", room={"nvidia.com/gpu": "1"}, taints=[taint("gpu")])
    entry = ask(node("a"), node("b"), gpu, pod(requests={"nvidia.com/gpu": "1"}))
    assert entry["summary"].startswith(
        "None of the 3 nodes can take it: the closest, gpu, has the taint gpu:NoSchedule"
    )


@pytest.mark.parametrize(
    ("objects", "advice"),
    [
        ([node("a"), pod(requests={"nvidia.com/gpu": "1"})], "install or repair its device plugin"),
        (
            [node("a", room={"nvidia.com/gpu": "1"}), pod(requests={"nvidia.com/gpus": "1"})],
            "some offer nvidia.com/gpu.",
        ),
        ([node("a"), pod(requests={"memory": "512m"})], "memory 512m, which is half a byte"),
        ([node("a"), pod(requests={"cpu": "500"})], "500 whole cores. 500m was probably meant"),
        (
            [node("a", taints=[taint("team", "db", "NoExecute")]), pod(tolerations=[taint("team", "db")])],
            "It tolerates team=db:NoSchedule, but the taint is team=db:NoExecute",
        ),
    ],
)
def test_a_near_miss_gets_a_hint(ask, objects, advice):
    assert advice in ask(*objects)["advice"][0]


def test_the_stored_form_of_1_2_gi_is_no_slip(ask):
    assert ask(node("a"), pod(requests={"memory": "1288490188800m"}))["advice"] == []


def test_advice_is_about_the_node_that_the_pod_is_meant_for(ask):
    down = [node(name, taints=[taint("node.kubernetes.io/not-ready")]) for name in "ab"]
    assert ask(*down, pod(nodeSelector={HOST: "b"}))["advice"][0].startswith("Node b is not ready.")


def test_another_word_is_not_taken_for_a_misspelling(ask):
    entry = ask(node("a", {"pool": "cpu-pool"}), pod(nodeSelector={"pool": "gpu-pool"}))
    assert entry["summary"].endswith("matches no node: nodes have pool=cpu-pool.")
