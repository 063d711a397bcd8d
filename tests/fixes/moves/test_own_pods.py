"""Restarting a StatefulSet's old pod, whose anti-affinity keeps the changed pod away."""

from tests.fixes.helpers import list_actions
from tests.support.builders import affinity_term, api_object, node, pod_anti_affinity, workload

APART = {"affinity": pod_anti_affinity(affinity_term(app="p"))}
OBJECTS = [node("a"), node("b"), *workload("StatefulSet", replicas=3, on=["a", "b"], pod_spec=APART)]


def test_one_old_pod_is_restarted_after_the_rule_is_loosened(entry):
    [fix] = entry(*OBJECTS)["fixes"]
    assert list_actions(fix) == [("patch", "StatefulSet", "p"), ("delete", "Pod", "p-2"), ("delete", "Pod", "p-0")]
    assert fix["risk"] == "high"


def test_no_pod_is_restarted_against_its_budget(titles):
    budget = api_object("PodDisruptionBudget", "b", "shop", spec={"selector": {}}, status={"disruptionsAllowed": 0})
    assert titles(*OBJECTS, budget) == []
