"""The advice for a pod that fits no node says what to look at next."""

from tests.support.builders import HOST, node, pod, taint


def test_advice_is_about_the_node_that_the_pod_is_meant_for(ask):
    unready_nodes = [node(name, taints=[taint("node.kubernetes.io/not-ready")]) for name in ("a", "b")]
    assert ask(*unready_nodes, pod(nodeSelector={HOST: "b"}))["advice"][0].startswith("Node b is not ready.")
