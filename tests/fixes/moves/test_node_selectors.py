"""Correcting and loosening a nodeSelector or a node affinity."""

import pytest

from tests.fixes.helpers import read_patch
from tests.support.builders import (
    HOST,
    REQUIRED,
    expression,
    node,
    node_affinity,
    pod,
)

SSD = {"key": "disk", "operator": "In", "values": ["ssd"]}


@pytest.mark.parametrize(("written", "corrected"), [("custmer-a", True), ("Customer_A", True), ("customer-b", False)])
def test_another_word_is_no_misspelling(titles, written, corrected):
    offered = titles(node("a", {"tenant": "customer-a"}), pod(nodeSelector={"tenant": written}))
    assert offered[0].startswith("Correct") == corrected


@pytest.mark.parametrize(
    ("written", "corrected"),
    [
        ({"pool": "Memory"}, {"/spec/nodeSelector/pool": "memory"}),
        ({"Pool": "memory"}, {"/spec/nodeSelector/pool": "memory", "/spec/nodeSelector/Pool": None}),
    ],
)
def test_a_typo_in_a_node_selector_is_corrected_in_its_value_or_its_key(entry, written, corrected):
    best = entry(node("a", {"pool": "memory"}), pod(nodeSelector=written))["fixes"][0]
    assert read_patch(best) == corrected


def test_a_typo_in_a_node_affinity_is_corrected(entry):
    affinity = node_affinity({"matchExpressions": [expression("pool", "In", "Memory")]})
    best = entry(node("a", {"pool": "memory"}), pod(affinity=affinity))["fixes"][0]
    assert list(read_patch(best).values()) == [{"key": "pool", "operator": "In", "values": ["memory"]}]


@pytest.mark.parametrize(
    ("terms", "removed"),
    [
        pytest.param([[SSD]], "", id="the only requirement"),
        pytest.param([[expression(HOST, "Exists"), SSD]], "/nodeSelectorTerms/0/matchExpressions/1", id="one of two"),
        pytest.param([[SSD], [expression("disk", "In", "nvme")]], "", id="several terms"),
    ],
)
def test_a_node_affinity_that_no_node_meets_becomes_a_preference(entry, terms, removed):
    affinity = node_affinity(*({"matchExpressions": requirements} for requirements in terms))
    best = entry(node("a", {"disk": "spinning"}), pod(affinity=affinity))["fixes"][0]
    added, removal = best["changes"][0]["patch"]
    assert added["value"][0] == {"weight": 100, "preference": {"matchExpressions": [SSD]}}
    assert removal == {"op": "remove", "path": f"/spec/affinity/nodeAffinity/{REQUIRED}{removed}"}
