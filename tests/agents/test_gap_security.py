"""A fix of a DaemonSet's gap rolls its pods, which Pod Security judges anew."""

from tests.support.builders import api_object, node, taint, workload

NAMESPACE = api_object("Namespace", "shop", meta={"labels": {"pod-security.kubernetes.io/enforce": "restricted"}})
NODES = (node("a"), node("b", taints=[taint("team", "a")]))


def test_the_fix_also_sets_what_the_level_demands(agents):
    [fix] = agents(NAMESPACE, *NODES, *workload("DaemonSet", on=["a"]))["p"]["fixes"]
    assert "securityContext" in str(fix["changes"])
    assert "tolerations" in str(fix["changes"])


def test_a_refusal_that_no_setting_cures_is_told(agents):
    agent = agents(NAMESPACE, *NODES, *workload("DaemonSet", on=["a"], pod_spec={"hostNetwork": True}))["p"]
    assert agent["fixes"] == []
    assert "would refuse its pods" in agent["advice"][0]
