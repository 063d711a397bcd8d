"""The order of a fix's changes."""

from tests.fixes.helpers import list_actions
from tests.support.builders import node, workload
from tests.support.quota_builders import exceeded, quota, refusal


def test_a_stateful_set_is_patched_before_a_quota_admits_its_next_pod(entry):
    objects = workload("StatefulSet", pending=0, pod_spec={"nodeSelector": {"tier": "Web"}})
    refused = quota({"pods": (1, 1)}), refusal(exceeded("pods"), "StatefulSet")
    fix = entry(node("a", {"tier": "web"}), *refused, *objects)["fixes"][0]
    assert list_actions(fix) == [("patch", "StatefulSet", "p"), ("patch", "ResourceQuota", "q")]
