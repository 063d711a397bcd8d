"""Uncordoning a node, and labelling it."""

import pytest

from tests.support.builders import (
    ZONE,
    node,
    pod,
    taint,
    timestamp,
)


@pytest.mark.parametrize(
    ("node_spec", "assigned_pods", "offered"),
    [
        ({}, [], ["Uncordon node a"]),
        ({"taints": [taint("ToBeDeletedByClusterAutoscaler")]}, [], []),
        ({}, [pod("leaving", on="a", meta={"deletionTimestamp": timestamp(1)})], []),
    ],
)
def test_a_node_is_uncordoned_unless_it_is_on_its_way_out(titles, node_spec, assigned_pods, offered):
    assert titles(node("a", unschedulable=True, **node_spec), *assigned_pods, pod()) == offered


@pytest.mark.parametrize(("key", "offered"), [("team", True), (ZONE, False)])
def test_a_node_is_not_given_a_label_that_states_a_fact(titles, key, offered):
    assert (f"Label node a with {key}=x" in titles(node("a"), pod(nodeSelector={key: "x"}))) is offered
