"""A label, toleration or quantity that is a slip away from one that would work is pointed out."""

import pytest

from tests.support.builders import HOST, ZONE, node, pod, taint
from unpend.diagnosis.typos import find_similar_name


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
def test_a_selector_that_matches_no_node_is_compared_with_the_nodes_labels(ask, labels, selector, ending):
    assert ask(node("a", labels), pod(nodeSelector=selector))["summary"].endswith(f"matches no node{ending}")


def test_another_word_is_not_taken_for_a_misspelling(ask):
    entry = ask(node("a", {"pool": "cpu-pool"}), pod(nodeSelector={"pool": "gpu-pool"}))
    assert entry["summary"].endswith("matches no node: nodes have pool=cpu-pool.")


@pytest.mark.parametrize(
    ("objects", "advice"),
    [
        ([node("a"), pod(requests={"nvidia.com/gpu": "1"})], "install or repair its device plugin"),
        (
            [node("a", allocatable={"nvidia.com/gpu": "1"}), pod(requests={"nvidia.com/gpus": "1"})],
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


@pytest.mark.parametrize(("written", "meant"), [("pya", "pay"), ("wbe", "web"), ("day", None), ("ap", None)])
def test_two_exchanged_letters_are_a_misspelling_even_in_a_short_name(written, meant):
    assert find_similar_name(written, ["pay", "web", "pa"]) == meant
