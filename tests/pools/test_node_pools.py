"""Whether a new node would take the pod, who would add it, and which change of a pool would help."""

import json

import pytest

from tests.support.builders import (
    HOST,
    ZONE,
    apart,
    at,
    claim,
    clock,
    container,
    event,
    expression,
    mounting,
    node,
    pod,
    story,
    taint,
    term,
    thing,
    volume,
    workload,
)

GROUP, TYPE = "eks.amazonaws.com/nodegroup", "node.kubernetes.io/instance-type"
ONE_CPU = {"cpu": "1"}
TRIGGERED = "pod triggered scale-up: [{eks-web-1a2b 1->2 (max: 3)}]"
TEXT_STATUS = """Cluster-autoscaler status at 2026-01-01 10:00:00 +0000 UTC:
Cluster-wide:
  Health:      Healthy (ready=1 unready=0 registered=1)

NodeGroups:
  Name:        eks-web-1a2b
  Health:      Healthy (ready=1 unready=0 registered=1 cloudProviderTarget=1 (minSize=1, maxSize=1))
               LastProbeTime:      2026-01-01 10:00:00 +0000 UTC
  ScaleUp:     NoActivity (ready=1 cloudProviderTarget=1)
"""


def full(name="a", labels=None, **spec):
    """A node of pool web, and the pod that fills it."""
    return node(name, {GROUP: "web", TYPE: "m5.large", ZONE: "z1", **(labels or {})}, **spec), pod(
        f"big-{name}", {"cpu": "2"}, on=name
    )


def status(most=3, target=1, text=None, **scale_up):
    group = {
        "name": "eks-web-1a2b",
        "health": {"minSize": 1, "maxSize": most, "cloudProviderTarget": target},
        "scaleUp": scale_up,
    }
    return thing(
        "ConfigMap",
        "cluster-autoscaler-status",
        "kube-system",
        data={"status": text or json.dumps({"nodeGroups": [group]})},
    )


def autoscaler(*flags, running=True):
    spec = {"containers": [container(args=flags) | {"image": "example.invalid/cluster-autoscaler:v1"}]}
    objects = workload("Deployment", "autoscaler", on=["a"], pod_spec=spec)
    objects[-1]["status"]["conditions"] = [{"type": "Ready", "status": str(running)}]
    return objects


def answer(entry, pool="web"):
    found = next(one for one in entry["autoscaling"] if one["pool"] == pool)
    return [one["code"] for one in found["blockers"]] if found["helps"] is False else found["helps"]


@pytest.fixture
def fix(unpend, dump):
    return lambda *objects, flags=(): next(
        one
        for name, one in unpend("fix", "--from", dump(*objects), "-o", "json", *flags).pods.items()
        if name[0] == "p"
    )


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([status(), pod("p", ONE_CPU)], True),
        ([pod("p", ONE_CPU)], True),
        ([status(), pod("p", ONE_CPU, nodeSelector={HOST: "a"})], ["node-affinity"]),
        ([status(), pod("p", ONE_CPU, nodeSelector={"disk": "ssd"})], ["node-affinity"]),
        ([status(), pod("p", {"cpu": "3"})], ["insufficient:cpu"]),
        (
            [status(), *workload("DaemonSet", "logs", pending=0, requests={"cpu": "1100m"}), pod("p", ONE_CPU)],
            ["insufficient:cpu"],
        ),
        (
            [status(), *workload("DaemonSet", "logs", on=["a"], requests={"cpu": "1100m"})[1:], pod("p", ONE_CPU)],
            ["insufficient:cpu"],
        ),
        (
            [status(), claim(volume="pv"), volume(needs={ZONE: "z2"}), pod("p", volumes=mounting("data"))],
            ["volume-node-affinity"],
        ),
        ([status(most=1), pod("p", ONE_CPU)], ["max-size"]),
        ([status(text=TEXT_STATUS), pod("p", ONE_CPU)], ["max-size"]),
        ([*autoscaler("--nodes=1:1:eks-web-1a2b"), pod("p", ONE_CPU)], ["max-size"]),
        ([status(status="Backoff", backoffInfo={"errorMessage": "no capacity"}), pod("p", ONE_CPU)], ["backoff"]),
        ([status(), *autoscaler(running=False), pod("p", ONE_CPU)], ["other"]),
        ([status(), pod("p", ONE_CPU, priority=-11)], ["other"]),
        ([status(), pod("p", ONE_CPU, priority=-10)], True),
        (
            [
                pod("p", ONE_CPU),
                event("NotTriggerScaleUp", "pod didn't trigger scale-up: 1 max node group size reached"),
            ],
            ["max-size"],
        ),
        (
            [
                status(),
                pod("p", ONE_CPU),
                event("NotTriggerScaleUp", "pod didn't trigger scale-up: 1 Insufficient cpu"),
            ],
            None,
        ),
    ],
)
def test_whether_a_new_node_would_take_it(ask, objects, expected):
    assert answer(ask(*full(), *objects)) == expected


def test_a_new_node_has_its_pools_taints_but_not_a_nodes_state(ask):
    entry = ask(*full(taints=[taint("t"), taint("node.kubernetes.io/not-ready")]), status(), pod())
    assert [one["detail"] for one in entry["autoscaling"][0]["blockers"]] == ["taint t:NoSchedule"]


@pytest.mark.parametrize(
    ("objects", "verdict", "words"),
    [
        (
            [status(most=2, target=2, status="InProgress")],
            "provisioning",
            "Wait: the autoscaler is adding a node to pool web",
        ),
        ([event("TriggeredScaleUp", TRIGGERED)], "provisioning", "adding a node for it (eks-web-1a2b from 1 to 2)"),
        ([event("TriggeredScaleUp", TRIGGERED), clock(20)], "unschedulable", "none has come"),
        (
            [
                event("TriggeredScaleUp", TRIGGERED),
                event(
                    "FailedScaleUp",
                    "Node scale up in zones z1 associated with this pod failed: GCE quota exceeded.",
                    minute=1,
                ),
            ],
            "unschedulable",
            "GCE quota exceeded",
        ),
        (
            [
                status(),
                event("TriggeredScaleUp", TRIGGERED),
                event(
                    "FailedToScaleUpGroup",
                    "Scale-up failed for group eks-web-1a2b: vCPU limit",
                    ("ConfigMap", "cluster-autoscaler-status"),
                ),
            ],
            "unschedulable",
            "vCPU limit",
        ),
    ],
)
def test_a_node_on_its_way_means_wait_unless_it_has_failed(ask, objects, verdict, words):
    entry = ask(*full(), pod("p", ONE_CPU), *objects)
    assert (entry["verdict"], words in entry["summary"] + str(entry["advice"])) == (verdict, True)
    assert not any("autoscaler add" in one["title"] for one in entry["fixes"])


@pytest.mark.parametrize(
    ("objects", "title", "added"),
    [
        ([*workload("Deployment", replicas=5, requests=ONE_CPU)], "Add 3 nodes to pool web", 3),
        ([*workload("Deployment", requests=ONE_CPU), pod("q", {"cpu": "2"})], "Add 2 nodes to pool web", 2),
        (
            [*workload("Deployment", replicas=6, requests={"cpu": "10m"}, pod_spec={"affinity": apart(term(app="p"))})],
            "Add 6 nodes to pool web",
            6,
        ),
        ([status(), pod("p", ONE_CPU)], "Let the autoscaler add 1 node to pool web", 1),
        (
            [status(most=2), *workload("Deployment", replicas=4, requests=ONE_CPU)],
            "Raise the maximum of pool web from 2 to 3",
            2,
        ),
        (
            [
                pod("p", ONE_CPU),
                event("NotTriggerScaleUp", "pod didn't trigger scale-up: 1 max node group size reached"),
            ],
            "Raise the maximum of pool web to 2",
            1,
        ),
        ([pod("p", {"cpu": "5"})], "Change pool web from m5.large to ", 0),
    ],
)
def test_the_first_fix(fix, objects, title, added):
    best = fix(*full(), *objects)["fixes"][0]
    assert best["title"].startswith(title)
    assert {change["action"] for change in best["changes"]} == {"assume"}
    assert sum(bool(change["manifest"]) for change in best["changes"]) == added


def test_a_toleration_and_a_new_node_go_together(fix):
    best = fix(*full(taints=[taint("t")]), status(), *workload("Deployment", requests=ONE_CPU))["fixes"][0]
    assert best["title"] == "Let the autoscaler add 1 node to pool web and tolerate the taint t:NoSchedule"
    assert best["delivery"]["commands"][0].startswith("kubectl -n shop patch deployment/p")


def node_pool(*requirements, limits=None, taints=(), labels=None, **body):
    template = {
        "metadata": {"labels": labels or {}},
        "spec": {"requirements": requirements, "taints": taints, "nodeClassRef": {"kind": "EC2NodeClass"}},
    }
    return thing("NodePool", "web", spec={"template": template, "limits": limits or {}}, **body) | {
        "apiVersion": "karpenter.sh/v1"
    }


SMALL = expression("karpenter.k8s.aws/instance-cpu", "In", "2", "4")


@pytest.mark.parametrize(
    ("pool", "wanted", "expected"),
    [
        (node_pool(), pod("p", {"cpu": "30"}), True),
        (node_pool(SMALL), pod("p", {"cpu": "3"}), True),
        (node_pool(SMALL), pod("p", {"cpu": "4"}), ["no-instance-type"]),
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
def test_karpenter_chooses_within_its_requirements(ask, pool, wanted, expected):
    assert answer(ask(node("a"), pool, wanted)) == expected


@pytest.mark.parametrize(
    ("reason", "verdict"), [("AwaitingReconciliation", "provisioning"), ("InsufficientCapacityError", "unschedulable")]
)
def test_a_node_claim_that_does_not_launch_outranks_the_simulation(ask, reason, verdict):
    launch = {"conditions": [{"type": "Launched", "status": "Unknown", "reason": reason}]}
    claimed = thing(
        "NodeClaim",
        "web-1",
        meta={"labels": {"karpenter.sh/nodepool": "web"}, "creationTimestamp": at(0)},
        status=launch,
    )
    nominated = event("Nominated", "Pod should schedule on: nodeclaim/web-1", warning=False)
    entry = ask(node("a"), node_pool(), claimed | {"apiVersion": "karpenter.sh/v1"}, pod("p", {"cpu": "3"}), nominated)
    assert (entry["verdict"], answer(entry)) == (verdict, True if verdict == "provisioning" else ["backoff"])


def karpenter(key, *values, operator="In"):
    return expression(f"karpenter.k8s.aws/instance-{key}", operator, *values)


@pytest.mark.parametrize(
    ("rules", "wanted", "expected"),
    [
        ([karpenter("family", "c7a")], pod("p", {"cpu": "30"}), True),
        ([karpenter("hypervisor", "nitro")], pod("p", {"cpu": "3"}), True),
        ([karpenter("local-nvme", "100", operator="Gt")], pod("p", {"cpu": "3"}), None),
        ([SMALL], pod("p", {"memory": "100Gi"}), None),
        ([SMALL, karpenter("category", "c", "m")], pod("p", {"memory": "100Gi"}), ["no-instance-type"]),
        ([expression(TYPE, "In", "m5.large", "x2idn.32xlarge")], pod("p", {"cpu": "30"}), None),
        ([karpenter("category", "c", "m")], pod("p", {"nvidia.com/gpu": "1"}), ["no-instance-type"]),
        ([karpenter("family", "g5", "p5")], pod("p", {"nvidia.com/gpu": "8"}), None),
        ([karpenter("category", "c", "m")], pod("p", {"vpc.amazonaws.com/pod-eni": "1"}), None),
        ([], pod("p", nodeSelector={"karpenter.k8s.aws/instance-category": "inf"}), None),
        ([], pod("p", nodeSelector={"kubernetes.io/os": "windows"}), None),
        ([expression(ZONE, "In", "${ZONE}")], pod("p", nodeSelector={ZONE: "z1"}), None),
    ],
)
def test_what_the_table_cannot_prove_is_unknown(ask, rules, wanted, expected):
    assert answer(ask(node("a"), node_pool(*rules), wanted)) == expected


@pytest.mark.parametrize(
    ("kind", "rules", "selector"),
    [
        ("NodeClass", [], {"eks.amazonaws.com/compute-type": "auto"}),
        ("", [expression("karpenter.azure.com/sku-family", "In", "D")], {}),
    ],
)
def test_the_provider_of_a_node_pool_is_recognised(ask, kind, rules, selector):
    pool = node_pool(*rules)
    pool["spec"]["template"]["spec"]["nodeClassRef"]["kind"] = kind
    assert answer(ask(node("a"), pool, pod("p", {"cpu": "3"}, nodeSelector=selector))) is True


def test_a_group_without_nodes_may_have_any_label(ask):
    assert answer(ask(node("a"), status(target=0), pod(nodeSelector={"gpu": "yes"})), "eks-web-1a2b") is None


@pytest.mark.parametrize(
    ("cpu", "verdict", "expected"), [("1", "provisioning", True), ("2", "unschedulable", ["max-size"])]
)
def test_the_last_node_may_be_coming_for_another_pod(ask, cpu, verdict, expected):
    other = pod("q", {"cpu": cpu}), event("TriggeredScaleUp", TRIGGERED, ("Pod", "q"))
    entry = ask(*full(), status(most=2, target=2, status="InProgress"), *other, pod("p", ONE_CPU))
    assert (entry["verdict"], answer(entry)) == (verdict, expected)


def test_a_stateful_set_is_changed_before_it_gets_room(fix):
    objects = workload("StatefulSet", replicas=2, pending=1, requests=ONE_CPU)
    best = fix(*full(taints=[taint("t")]), status(), *objects)["fixes"][0]
    assert [change["action"] for change in best["changes"]] == ["patch", "assume", "delete"]


def test_why_leaves_new_nodes_to_fix_when_many_workloads_wait(ask, fix):
    objects = *full(), status(most=9), pod("p", ONE_CPU), *(pod(f"q{at}", {"cpu": "1m"}) for at in range(20))
    entry = ask(*objects)
    assert (answer(entry), any("autoscaler" in one["title"] for one in entry["fixes"])) == (True, False)
    assert fix(*objects, flags=["p", "-n", "shop"])["fixes"][0]["title"] == "Let the autoscaler add 1 node to pool web"


@pytest.mark.parametrize(
    ("most", "state", "zone", "expected"),
    [(1, "", "z1", ["max-size"]), (5, "Backoff", "z1", ["backoff"]), (1, "Backoff", "z2", True)],
)
def test_only_the_groups_of_the_pods_zone_count(ask, most, state, zone, expected):
    groups = [
        {
            "name": f"projects/x/zones/{name}/instanceGroups/gke-x-web-{name}a-grp",
            "health": {"maxSize": bound, "cloudProviderTarget": 1},
            "scaleUp": {"status": doing},
        }
        for name, bound, doing in (("z1", most, state), ("z2", 5, ""))
    ]
    objects = *full(), *full("b", {ZONE: "z2"}), status(text=json.dumps({"nodeGroups": groups}))
    assert answer(ask(*objects, pod("p", ONE_CPU, nodeSelector={ZONE: zone}))) == expected


def test_a_higher_count_does_not_choose_the_zone(fix):
    best = fix(*full(), *full("b", {ZONE: "z2"}), pod("p", ONE_CPU, nodeSelector={ZONE: "z2"}))["fixes"][0]
    assert "The new nodes must be in z2" in str(best["sideEffects"])


def test_a_node_pools_limit_is_raised_in_its_file(fix, tmp_path):
    path = tmp_path / "pool.json"
    path.write_text(json.dumps(node_pool(SMALL, limits={"cpu": "2"}), indent=1))
    best = fix(node("a", room=ONE_CPU), pod("p", {"cpu": "3"}), flags=["--pools", path])["fixes"][0]
    assert [line.strip("-+ ") for line in best["delivery"]["diff"].splitlines()[-2:]] == ['"cpu": "2"', '"cpu": "4"']


@pytest.mark.parametrize(
    ("managed", "wanted"),
    [
        (node("gk3-a", unschedulable=True), pod()),
        (node("a", {"eks.amazonaws.com/compute-type": "auto"}, unschedulable=True), pod()),
        (
            node("a", {"pool": "x"}, taints=[taint("eks.amazonaws.com/compute-type", "fargate")]),
            pod(nodeSelector={"pool": "x"}),
        ),
    ],
)
def test_a_managed_node_is_neither_edited_nor_opened(fix, managed, wanted):
    assert fix(managed, wanted)["fixes"] == []


def test_autopilots_scheduler_is_judged_as_the_default_one(ask):
    entry = ask(node("gk3-a"), pod("p", {"cpu": "3"}, schedulerName="gke.io/optimize-utilization-scheduler"))
    assert (entry["verdict"], "Autopilot adds nodes" in str(entry["advice"])) == ("unschedulable", True)


def test_pools_lists_the_room_and_explains_the_trivy_event(unpend, dump):
    ran = unpend("pools", "--from", dump(*story("trivy-collector")), "-o", "json")
    [pool] = ran.report["pools"]
    assert (ran.code, pool["name"], pool["min"], pool["max"]) == (0, "workers", 2, 8)
    assert (pool["allocatable"]["cpu"], pool["room"]["cpu"]) == ("1930m", "1830m")
    assert '"1 node(s)" means 1 node group' in ran.report["waiting"][0]["advice"][0]
