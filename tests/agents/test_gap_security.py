"""A fix of a DaemonSet's gap rolls its pods, which Pod Security judges anew."""

from tests.support.builders import api_object, node, states_by_node, taint, workload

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


def test_a_selector_that_admission_adds_leaves_a_gap(agents):
    runtime_class = api_object("RuntimeClass", "sandbox", handler="runsc", scheduling={"nodeSelector": {"box": "yes"}})
    daemon_set = workload("DaemonSet", on=["a"], pod_spec={"runtimeClassName": "sandbox"})
    agent = agents(runtime_class, node("a", {"box": "yes"}), node("b"), *daemon_set)["p"]
    assert states_by_node(agent)["b"] == ["node-affinity"]
