"""Loosening a pod's rules about other pods."""

from tests.fixes.helpers import read_patch
from tests.support.builders import (
    HOST,
    REQUIRED,
    ZONE,
    affinity_term,
    node,
    pod,
    pod_affinity,
    pod_anti_affinity,
    spread,
)


def test_anti_affinity_by_zone_is_narrowed_to_nodes_before_it_is_given_up(titles):
    nodes = node("a", {ZONE: "a"}), node("b", {ZONE: "a"})
    objects = pod("db", on="a", labels={"app": "db"}), pod(affinity=pod_anti_affinity(affinity_term(ZONE, app="db")))
    assert titles(*nodes, *objects) == [f"Keep it apart from pods with app=db by node, not by {ZONE}"]


def test_only_the_pod_affinity_terms_that_fail_become_preferences(entry):
    nodes = node("a", {ZONE: "a"}, allocatable={"pods": "1"}), node("b", {ZONE: "a"})
    objects = (
        pod("db", on="a", labels={"app": "db"}),
        pod(affinity=pod_affinity(affinity_term(ZONE, app="db"), affinity_term(HOST, app="db"))),
    )
    added, removal = entry(*nodes, *objects)["fixes"][0]["changes"][0]["patch"]
    assert added["value"] == [{"weight": 100, "podAffinityTerm": affinity_term(HOST, app="db")}]
    assert removal == {"op": "remove", "path": f"/spec/affinity/podAffinity/{REQUIRED}/1"}


def test_a_spread_that_becomes_a_preference_loses_its_min_domains(entry):
    best = entry(node("a"), pod(topologySpreadConstraints=[spread(minDomains=2)]))["fixes"][0]
    assert read_patch(best) == {
        "/spec/topologySpreadConstraints/0/whenUnsatisfiable": "ScheduleAnyway",
        "/spec/topologySpreadConstraints/0/minDomains": None,
    }


def test_a_spread_stays_hard_if_its_key_has_a_soft_constraint_too(titles):
    constraints = [spread(), spread(whenUnsatisfiable="ScheduleAnyway")]
    assert titles(node("a"), pod(topologySpreadConstraints=constraints)) == []
