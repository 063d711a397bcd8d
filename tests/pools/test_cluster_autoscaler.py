"""Whether cluster-autoscaler would add a node, by its status, its flags and its events."""

import json

import pytest

from tests.pools.builders import (
    ONE_CPU,
    TRIGGERED_SCALE_UP,
    autoscaler_status,
    full_node,
    scale_up_answer,
)
from tests.support.builders import (
    ZONE,
    clock,
    container,
    event,
    pod,
    workload,
)

TEXT_STATUS = """Cluster-autoscaler status at 2026-01-01 10:00:00 +0000 UTC:
Cluster-wide:
  Health:      Healthy (ready=1 unready=0 registered=1)

NodeGroups:
  Name:        eks-web-1a2b
  Health:      Healthy (ready=1 unready=0 registered=1 cloudProviderTarget=1 (minSize=1, maxSize=1))
               LastProbeTime:      2026-01-01 10:00:00 +0000 UTC
  ScaleUp:     NoActivity (ready=1 cloudProviderTarget=1)
"""


def autoscaler(*flags, is_ready=True):
    """Its Deployment, ReplicaSet and pod."""
    spec = {"containers": [container(args=flags) | {"image": "example.invalid/cluster-autoscaler:v1"}]}
    *owners, autoscaler_pod = workload("Deployment", "autoscaler", on=["a"], pod_spec=spec)
    autoscaler_pod["status"]["conditions"] = [{"type": "Ready", "status": str(is_ready)}]
    return [*owners, autoscaler_pod]


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([autoscaler_status(max_size=1), pod("p", ONE_CPU)], ["max-size"]),
        ([autoscaler_status(text=TEXT_STATUS), pod("p", ONE_CPU)], ["max-size"]),
        ([*autoscaler("--nodes=1:1:eks-web-1a2b"), pod("p", ONE_CPU)], ["max-size"]),
        (
            [autoscaler_status(status="Backoff", backoffInfo={"errorMessage": "no capacity"}), pod("p", ONE_CPU)],
            ["backoff"],
        ),
        ([autoscaler_status(), *autoscaler(is_ready=False), pod("p", ONE_CPU)], ["other"]),
        ([autoscaler_status(), pod("p", ONE_CPU, priority=-11)], ["other"]),
        ([autoscaler_status(), pod("p", ONE_CPU, priority=-10)], True),
        (
            [
                pod("p", ONE_CPU),
                event("NotTriggerScaleUp", "pod didn't trigger scale-up: 1 max node group size reached"),
            ],
            ["max-size"],
        ),
        (
            [
                autoscaler_status(),
                pod("p", ONE_CPU),
                event("NotTriggerScaleUp", "pod didn't trigger scale-up: 1 Insufficient cpu"),
            ],
            None,
        ),
    ],
)
def test_a_new_node_helps_only_if_the_autoscaler_would_add_it(ask, objects, expected):
    assert scale_up_answer(ask(*full_node(), *objects)) == expected


@pytest.mark.parametrize(
    ("objects", "verdict", "words"),
    [
        (
            [autoscaler_status(max_size=2, target_size=2, status="InProgress")],
            "provisioning",
            "Wait: the autoscaler is adding a node to pool web",
        ),
        (
            [event("TriggeredScaleUp", TRIGGERED_SCALE_UP)],
            "provisioning",
            "adding a node for it (eks-web-1a2b from 1 to 2)",
        ),
        ([event("TriggeredScaleUp", TRIGGERED_SCALE_UP), clock(20)], "unschedulable", "none has come"),
        (
            [
                event("TriggeredScaleUp", TRIGGERED_SCALE_UP),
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
                autoscaler_status(),
                event("TriggeredScaleUp", TRIGGERED_SCALE_UP),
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
    entry = ask(*full_node(), pod("p", ONE_CPU), *objects)
    assert entry["verdict"] == verdict
    assert words in entry["summary"] + str(entry["advice"])
    assert not any("autoscaler add" in fix["title"] for fix in entry["fixes"])


@pytest.mark.parametrize(
    ("cpu", "verdict", "expected"), [("1", "provisioning", True), ("2", "unschedulable", ["max-size"])]
)
def test_the_last_node_may_be_coming_for_another_pod(ask, cpu, verdict, expected):
    competing_pod = pod("q", {"cpu": cpu}), event("TriggeredScaleUp", TRIGGERED_SCALE_UP, ("Pod", "q"))
    entry = ask(
        *full_node(),
        autoscaler_status(max_size=2, target_size=2, status="InProgress"),
        *competing_pod,
        pod("p", ONE_CPU),
    )
    assert (entry["verdict"], scale_up_answer(entry)) == (verdict, expected)


def zonal_group(zone, max_size, scale_up_status=""):
    return {
        "name": f"projects/x/zones/{zone}/instanceGroups/gke-x-web-{zone}a-grp",
        "health": {"maxSize": max_size, "cloudProviderTarget": 1},
        "scaleUp": {"status": scale_up_status},
    }


@pytest.mark.parametrize(
    ("max_size", "scale_up_status", "zone", "expected"),
    [(1, "", "z1", ["max-size"]), (5, "Backoff", "z1", ["backoff"]), (1, "Backoff", "z2", True)],
)
def test_only_the_groups_of_the_pods_zone_count(ask, max_size, scale_up_status, zone, expected):
    groups = [zonal_group("z1", max_size, scale_up_status), zonal_group("z2", 5)]
    objects = *full_node(), *full_node("b", {ZONE: "z2"}), autoscaler_status(text=json.dumps({"nodeGroups": groups}))
    assert scale_up_answer(ask(*objects, pod("p", ONE_CPU, nodeSelector={ZONE: zone}))) == expected
