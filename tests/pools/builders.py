"""Short ways to write pools and autoscalers. The pool is named web, and its node group eks-web-1a2b."""

import json

from tests.support.builders import ZONE, api_object, expression, node, pod

INSTANCE_TYPE = "node.kubernetes.io/instance-type"
ONE_CPU = {"cpu": "1"}
TRIGGERED_SCALE_UP = "pod triggered scale-up: [{eks-web-1a2b 1->2 (max: 3)}]"
FEW_CPUS = expression("karpenter.k8s.aws/instance-cpu", "In", "2", "4")


def full_node(name="a", labels=None, **spec):
    """A node of pool web, and the pod that fills it."""
    pool_labels = {"eks.amazonaws.com/nodegroup": "web", INSTANCE_TYPE: "m5.large", ZONE: "z1"}
    return node(name, pool_labels | (labels or {}), **spec), pod(f"big-{name}", {"cpu": "2"}, on=name)


def autoscaler_status(max_size=3, target_size=1, text=None, **scale_up):
    """The status ConfigMap of cluster-autoscaler, with one node group unless `text` is given."""
    group = {
        "name": "eks-web-1a2b",
        "health": {"minSize": 1, "maxSize": max_size, "cloudProviderTarget": target_size},
        "scaleUp": scale_up,
    }
    text = text or json.dumps({"nodeGroups": [group]})
    return api_object("ConfigMap", "cluster-autoscaler-status", "kube-system", data={"status": text})


def node_pool(*requirements, limits=None, taints=(), labels=None, node_class="EC2NodeClass", **body):
    """One of Karpenter's NodePools."""
    template = {
        "metadata": {"labels": labels or {}},
        "spec": {"requirements": requirements, "taints": taints, "nodeClassRef": {"kind": node_class}},
    }
    spec = {"template": template, "limits": limits or {}}
    return api_object("NodePool", "web", spec=spec, apiVersion="karpenter.sh/v1", **body)


def scale_up_answer(entry, pool="web"):
    """True if a new node of the pool would help the pod, None if that is unknown, and else the blockers' codes."""
    option = next(option for option in entry["autoscaling"] if option["pool"] == pool)
    if option["helps"] is False:
        return [blocker["code"] for blocker in option["blockers"]]
    return option["helps"]
