"""Whether Karpenter would make a node for the pod, and when that cannot be told."""

import pytest

from tests.pools.builders import FEW_CPUS, INSTANCE_TYPE, node_pool, scale_up_answer
from tests.support.builders import ZONE, api_object, event, expression, node, pod, taint, timestamp


def instance_requirement(key, *values, operator="In"):
    return expression(f"karpenter.k8s.aws/instance-{key}", operator, *values)


@pytest.mark.parametrize(
    ("pool", "waiting_pod", "expected"),
    [
        (node_pool(), pod("p", {"cpu": "30"}), True),
        (node_pool(FEW_CPUS), pod("p", {"cpu": "3"}), True),
        (node_pool(FEW_CPUS), pod("p", {"cpu": "4"}), ["no-instance-type"]),
        (node_pool(expression("karpenter.k8s.aws/instance-cpu", "Lte", "4")), pod("p", {"cpu": "3"}), True),
        (node_pool(), pod("p", {"cpu": "900"}), None),
        (node_pool(), pod("p", {"cpu": "3"}, nodeSelector={"kubernetes.io/arch": "arm64", ZONE: "z9"}), True),
        (
            node_pool(expression("kubernetes.io/arch", "In", "amd64")),
            pod("p", nodeSelector={"kubernetes.io/arch": "arm64"}),
            ["node-affinity"],
        ),
        (
            node_pool(expression("karpenter.sh/capacity-type", "In", "spot")),
            pod("p", nodeSelector={"karpenter.sh/capacity-type": "on-demand"}),
            ["node-affinity"],
        ),
        (node_pool(), pod("p", nodeSelector={"team": "a"}), ["node-affinity"]),
        (node_pool(expression("team", "Exists")), pod("p", nodeSelector={"team": "a"}), True),
        (node_pool(labels={"team": "a"}), pod("p", nodeSelector={"team": "a"}), True),
        (node_pool(), pod("p", nodeSelector={"karpenter.k8s.aws/instance-local-nvme": "900"}), None),
        (node_pool(taints=[taint("t")]), pod("p", {"cpu": "3"}), ["taint"]),
        (node_pool(limits={"cpu": "10"}, status={"resources": {"cpu": "8"}}), pod("p", {"cpu": "3"}), ["max-size"]),
        (
            node_pool(status={"conditions": [{"type": "Ready", "status": "False", "reason": "NodeClassNotReady"}]}),
            pod("p", {"cpu": "3"}),
            ["other"],
        ),
    ],
)
def test_karpenter_chooses_within_its_requirements(ask, pool, waiting_pod, expected):
    assert scale_up_answer(ask(node("a"), pool, waiting_pod)) == expected


@pytest.mark.parametrize(
    ("reason", "verdict", "expected"),
    [("AwaitingReconciliation", "provisioning", True), ("InsufficientCapacityError", "unschedulable", ["backoff"])],
)
def test_a_node_claim_that_does_not_launch_outranks_the_simulation(ask, reason, verdict, expected):
    node_claim = api_object(
        "NodeClaim",
        "web-1",
        meta={"labels": {"karpenter.sh/nodepool": "web"}, "creationTimestamp": timestamp(0)},
        apiVersion="karpenter.sh/v1",
        status={"conditions": [{"type": "Launched", "status": "Unknown", "reason": reason}]},
    )
    nominated = event("Nominated", "Pod should schedule on: nodeclaim/web-1", warning=False)
    entry = ask(node("a"), node_pool(), node_claim, pod("p", {"cpu": "3"}), nominated)
    assert (entry["verdict"], scale_up_answer(entry)) == (verdict, expected)


@pytest.mark.parametrize(
    ("requirements", "waiting_pod", "expected"),
    [
        ([instance_requirement("family", "c7a")], pod("p", {"cpu": "30"}), True),
        ([instance_requirement("hypervisor", "nitro")], pod("p", {"cpu": "3"}), True),
        ([instance_requirement("local-nvme", "100", operator="Gt")], pod("p", {"cpu": "3"}), None),
        ([FEW_CPUS], pod("p", {"memory": "100Gi"}), None),
        ([FEW_CPUS, instance_requirement("category", "c", "m")], pod("p", {"memory": "100Gi"}), ["no-instance-type"]),
        ([expression(INSTANCE_TYPE, "In", "m5.large", "x2idn.32xlarge")], pod("p", {"cpu": "30"}), None),
        ([instance_requirement("category", "c", "m")], pod("p", {"nvidia.com/gpu": "1"}), ["no-instance-type"]),
        ([instance_requirement("family", "g5", "p5")], pod("p", {"nvidia.com/gpu": "8"}), None),
        ([instance_requirement("category", "c", "m")], pod("p", {"vpc.amazonaws.com/pod-eni": "1"}), None),
        ([], pod("p", nodeSelector={"karpenter.k8s.aws/instance-category": "inf"}), None),
        ([], pod("p", nodeSelector={"kubernetes.io/os": "windows"}), None),
        ([expression(ZONE, "In", "${ZONE}")], pod("p", nodeSelector={ZONE: "z1"}), None),
    ],
)
def test_what_the_table_cannot_prove_is_unknown(ask, requirements, waiting_pod, expected):
    assert scale_up_answer(ask(node("a"), node_pool(*requirements), waiting_pod)) == expected


@pytest.mark.parametrize(
    ("node_class", "requirements", "selector"),
    [
        ("NodeClass", [], {"eks.amazonaws.com/compute-type": "auto"}),
        ("", [expression("karpenter.azure.com/sku-family", "In", "D")], {}),
    ],
)
def test_the_provider_of_a_node_pool_is_recognised(ask, node_class, requirements, selector):
    pool = node_pool(*requirements, node_class=node_class)
    assert scale_up_answer(ask(node("a"), pool, pod("p", {"cpu": "3"}, nodeSelector=selector))) is True
