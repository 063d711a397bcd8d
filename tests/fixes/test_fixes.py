"""Which fixes are listed, and in what order."""

from importlib.resources import files

import pytest

from tests.support.builders import (
    HOST,
    ZONE,
    apart,
    at,
    claim,
    container,
    event,
    mounting,
    near,
    node,
    owned_by,
    pod,
    storage_class,
    taint,
    term,
    thing,
    volume,
    workload,
)

ONE_CPU = {"cpu": "1"}
PINNED = {"nodeSelector": {HOST: "a"}}
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


@pytest.fixture
def entry(unpend, dump):
    """The first entry of the workload named `p`, with all its fixes."""

    def find(*objects):
        ran = unpend("fix", "--from", dump(*objects), "--kube-version", "1.34.3", "-o", "json")
        assert ran.code == 1, ran.err
        return next(one for one in ran.report["pods"] if one["name"].partition("-")[0] == "p")

    return find


@pytest.fixture
def titles(entry):
    return lambda *objects: [fix["title"] for fix in entry(*objects)["fixes"]]


def actions(fix):
    return [(change["action"], change["object"]["kind"], change["object"]["name"]) for change in fix["changes"]]


def story(unpend, name, command="fix"):
    return unpend(command, "--from", files("unpend") / "demo_clusters" / f"{name}.json", "-o", "json").report["pods"][0]


@pytest.mark.parametrize(
    ("name", "patch"),
    [
        ("spread-counts-tainted-node", {"/spec/template/spec/topologySpreadConstraints/0/nodeTaintsPolicy": "Honor"}),
        ("rollout-blocks-itself", {"/spec/strategy/rollingUpdate/maxUnavailable": 1}),
        ("trivy-collector", {"/spec/template/spec/containers/0/resources/requests/cpu": "50m"}),
        (
            "taint-hides-second-blocker",
            {
                "/spec/template/spec/nodeSelector/pool": "memory",
                "/spec/template/spec/tolerations": [
                    {"key": "dedicated", "operator": "Equal", "value": "memory", "effect": "NoSchedule"}
                ],
            },
        ),
    ],
)
def test_the_first_fix_of_each_story_is_also_the_one_in_why(unpend, name, patch):
    best = story(unpend, name)["fixes"][0]
    assert {operation["path"]: operation["value"] for operation in best["changes"][-1]["patch"]} == patch
    assert story(unpend, name, "why")["fixes"] == [best]


def test_a_broken_network_gets_advice_and_no_toleration(unpend):
    found = story(unpend, "broken-network")
    assert found["fixes"] == []
    assert "network plugin" in found["advice"][0]
    assert found["advice"][-1].startswith("No fix works in simulation. The closest node is worker-1")


def test_a_rollback_shows_what_differs(unpend):
    rollback = story(unpend, "rollout-blocks-itself")["fixes"][1]
    assert rollback["title"] == "Roll back to revision 1"
    assert "containers.0.image (example.invalid/app:2, was example.invalid/app:1)" in rollback["sideEffects"][0]


@pytest.mark.parametrize(("name", "offered"), [("LOG_LEVEL", True), ("DB_PASSWORD", False)])
def test_a_rollback_never_prints_a_credential(unpend, dump, name, offered):
    def spec(cpu, value):
        return {"containers": [container(requests={"cpu": cpu}, env=[{"name": name, "value": value}])]}

    deployment, new, waiting = workload("Deployment", pod_spec=spec("3", "new"))
    _, old, running = workload("Deployment", on=["a"], pod_spec=spec("1", "hunter2"))
    new["metadata"]["annotations"]["deployment.kubernetes.io/revision"] = "2"
    old["metadata"]["name"] = running["metadata"]["ownerReferences"][0]["name"] = "p-0"
    running["metadata"]["name"] = "p-old"
    printed = unpend("fix", "--from", dump(node("a"), deployment, new, waiting, old, running), "-o", "json").out
    assert ("Roll back to revision 1" in printed, "hunter2" in printed) == (offered, offered)


def test_a_request_is_lowered_until_all_replicas_fit(entry):
    best = entry(node("a"), node("b"), *workload("Deployment", replicas=4, requests={"cpu": "2100m"}))["fixes"][0]
    assert best["title"] == "Lower the CPU request from 2100m to 900m"
    assert best["checked"] == "all 4 new pods are placed; 200m CPU to spare on a"


def test_a_rollout_that_would_block_itself_gets_a_strategy_too(titles):
    spec = {"affinity": apart(term(ZONE, app="p")), "nodeSelector": {"disk": "ssd"}}
    nodes = [node("a", {ZONE: "a", "disk": "ssd"}), node("b", {ZONE: "b", "disk": "hdd"})]
    assert titles(*nodes, *workload("Deployment", replicas=2, on=["a"], pod_spec=spec))[0] == (
        "Drop the nodeSelector disk=ssd and set the rollout's maxUnavailable to 1, so that one old pod goes first"
    )


def test_a_fix_that_needs_a_lucky_first_placement_is_not_listed(titles):
    """Replicas that want each other's zone all follow the first, and only zone a has room for both."""
    nodes = [node(name, {ZONE: name}, {"cpu": cpu}, taints=[taint("t")]) for name, cpu in (("a", "2"), ("b", "1"))]
    together = workload("Deployment", replicas=2, requests=ONE_CPU, pod_spec={"affinity": near(term(ZONE, app="p"))})
    assert "Tolerate the taint t:NoSchedule" not in titles(*nodes, *together)
    assert "Tolerate the taint t:NoSchedule" in titles(nodes[0], *together)


@pytest.mark.parametrize(
    "key",
    [
        "node.kubernetes.io/not-ready",
        "node.kubernetes.io/unreachable",
        "node.kubernetes.io/disk-pressure",
        "node.cloudprovider.kubernetes.io/uninitialized",
        "ToBeDeletedByClusterAutoscaler",
    ],
)
def test_a_health_taint_is_never_tolerated(titles, key):
    assert titles(node("a", taints=[taint(key)]), pod()) == []


def test_a_gpu_is_never_dropped_nor_a_volume(titles):
    assert titles(node("a", room={"nvidia.com/gpu": "1"}), pod(requests={"nvidia.com/gpu": "2"})) == []
    assert (
        titles(node("a"), storage_class(), claim(volume="pv"), volume(needs={ZONE: "c"}), pod(volumes=mounting("data")))
        == []
    )


@pytest.mark.parametrize(
    ("objects", "risk"),
    [
        pytest.param([node("a"), pod(requests={"cpu": "2100m"})], "low", id="a small cut of CPU"),
        pytest.param([node("a"), pod(requests={"cpu": "4"})], "medium", id="to half"),
        pytest.param([node("a"), pod(requests={"cpu": "4100m"})], "high", id="to less than half"),
        pytest.param([node("a"), pod(requests={"memory": "4100Mi"})], "high", id="any cut of memory"),
        pytest.param(
            [node("a", {CONTROL_PLANE: ""}, taints=[taint(CONTROL_PLANE)]), pod()], "high", id="a control plane"
        ),
        pytest.param(
            [node("a", {CONTROL_PLANE: ""}), node("b", room={"pods": "0"}), pod(nodeSelector={"x": "y"})],
            "high",
            id="an untainted one",
        ),
    ],
)
def test_risk(entry, objects, risk):
    assert entry(*objects)["fixes"][0]["risk"] == risk


@pytest.mark.parametrize(("usage", "risk"), [("200Mi", "medium"), ("3Gi", "high")])
def test_a_memory_cut_is_less_risky_if_the_siblings_use_less(entry, usage, risk):
    metrics = thing("PodMetrics", "p-0", "shop", containers=[{"name": "app", "usage": {"memory": usage}}])
    objects = workload("Deployment", replicas=2, on=["a"], requests={"memory": "3Gi"}, strategy={"type": "Recreate"})
    assert entry(node("a"), metrics, *objects)["fixes"][0]["risk"] == risk


def test_a_request_that_comes_from_a_limit_is_set_and_respects_the_limit_range(entry):
    objects = workload("Deployment", requests={"cpu": "2200m"})
    for made in objects[:2]:
        made["spec"]["template"] = {
            **made["spec"]["template"],
            "spec": {"containers": [{"name": "app", "resources": {"limits": {"cpu": "2200m"}}}]},
        }
    [operation] = entry(node("a"), *objects)["fixes"][0]["changes"][0]["patch"]
    assert (operation["path"].rpartition("/")[2], operation["value"]) == ("requests", {"cpu": "1800m"})
    floor = thing("LimitRange", "floor", "shop", spec={"limits": [{"type": "Container", "min": {"cpu": "2100m"}}]})
    refused = entry(node("a"), floor, *objects)
    assert refused["fixes"] == []
    assert "LimitRange floor allows no less than 2100m cpu" in refused["advice"][-1]


def test_an_injected_sidecar_is_counted_and_not_edited(titles):
    objects = workload("Deployment", requests={"cpu": "1500m"})
    objects[-1]["spec"]["containers"] = [*objects[-1]["spec"]["containers"], container("mesh", ONE_CPU)]
    assert titles(node("a"), *objects) == ["Lower the CPU request from 1500m to 800m"]


NEIGHBOUR = workload("Deployment", "n", on=["a"], requests={"cpu": "2"})


def budget(allowed):
    return thing("PodDisruptionBudget", "b", "shop", spec={"selector": {}}, status={"disruptionsAllowed": allowed})


@pytest.mark.parametrize(
    ("objects", "moved"),
    [
        pytest.param([node("b"), *NEIGHBOUR, budget(1)], True, id="with a controller, room and budget"),
        pytest.param([node("b"), *NEIGHBOUR, budget(0)], False, id="no budget"),
        pytest.param(NEIGHBOUR, False, id="nowhere to go"),
        pytest.param([node("b"), pod("n-0", {"cpu": "2"}, on="a")], False, id="no controller"),
        pytest.param(
            [node("b"), *workload("StatefulSet", "n", on=["a"], requests={"cpu": "2"})], False, id="it could return"
        ),
        pytest.param(
            [node("b"), *NEIGHBOUR, pod("rival", {"cpu": "2"}, **PINNED)], False, id="another may take the room"
        ),
    ],
)
def test_when_a_neighbour_is_moved(titles, objects, moved):
    assert ("Move shop/n-0 off a" in titles(node("a"), *objects, pod(requests=ONE_CPU, **PINNED))) is moved


def test_priority_is_raised_only_if_the_victim_can_go_elsewhere(titles):
    objects = [node("a"), thing("PriorityClass", "high", value=10), *NEIGHBOUR, pod(requests=ONE_CPU, **PINNED)]
    assert "Give it the PriorityClass high" in titles(node("b"), *objects)
    assert titles(*objects) == []


@pytest.mark.parametrize(("kind", "offered"), [("Deployment", True), ("StatefulSet", False)])
def test_a_deployment_may_be_scaled_down_and_a_stateful_set_may_not(titles, kind, offered):
    crowd = workload(kind, "n", replicas=2, on=["a", "a"], requests=ONE_CPU)
    assert titles(node("a"), *crowd, pod(requests=ONE_CPU)) == ["Scale down Deployment n from 2 to 1"] * offered


@pytest.mark.parametrize(
    ("more", "residents", "offered"),
    [
        ({}, [], True),
        ({"taints": [taint("ToBeDeletedByClusterAutoscaler")]}, [], False),
        ({}, [pod("leaving", on="a", meta={"deletionTimestamp": at(1)})], False),
    ],
)
def test_a_node_is_uncordoned_unless_it_is_on_its_way_out(titles, more, residents, offered):
    assert titles(node("a", unschedulable=True, **more), *residents, pod()) == ["Uncordon node a"] * offered


@pytest.mark.parametrize(("key", "offered"), [("team", True), (ZONE, False)])
def test_a_node_is_not_given_a_label_that_states_a_fact(titles, key, offered):
    assert (f"Label node a with {key}=x" in titles(node("a"), pod(nodeSelector={key: "x"}))) is offered


@pytest.mark.parametrize(
    ("objects", "changes"),
    [
        ([pod()], [("patch", "Pod", "p")]),
        ([pod(requests={"cpu": "2100m"})], [("recreate", "Pod", "p")]),
        (workload("Deployment"), [("patch", "Deployment", "p")]),
        (workload("Job"), [("recreate", "Job", "p")]),
        (workload("StatefulSet"), [("patch", "StatefulSet", "p"), ("delete", "Pod", "p-0")]),
        (workload("ReplicaSet"), [("patch", "ReplicaSet", "p"), ("delete", "Pod", "p-0")]),
    ],
)
def test_the_topmost_object_is_changed_in_the_way_that_it_allows(entry, objects, changes):
    assert actions(entry(node("a", taints=[taint("t")]), *objects)["fixes"][0]) == changes


def test_a_cron_job_is_changed_along_with_its_job(entry):
    job, waiting = workload("Job")
    job["metadata"] |= owned_by("CronJob", "nightly")
    cron = thing("CronJob", "nightly", "shop", spec={"jobTemplate": {"spec": job["spec"]}})
    best = entry(node("a", taints=[taint("t")]), cron, job, waiting)["fixes"][0]
    assert actions(best) == [("patch", "CronJob", "nightly"), ("recreate", "Job", "p")]


def test_a_missing_owner_is_named_and_its_pod_is_not_edited(entry):
    found = entry(node("a", taints=[taint("t")]), workload("Deployment")[-1])
    assert found["fixes"] == []
    assert found["advice"] == [
        (
            "Its owner, ReplicaSet p-1, is missing from what was read, so no change to it can be given. "
            "In simulation it works to tolerate the taint t:NoSchedule."
        )
    ]


def test_a_stateful_sets_later_replicas_must_fit_too(titles):
    objects = workload("StatefulSet", replicas=3, pending=1, requests={"cpu": "2100m"})
    assert titles(node("a"), *objects) == ["Lower the CPU request from 2100m to 550m"]


def test_an_unbound_claim_is_repaired(entry):
    fixes = entry(node("a"), storage_class(), claim(storageClassName="dsk"), pod(volumes=mounting("data")))["fixes"]
    assert [actions(fix) for fix in fixes] == [
        [("recreate", "PersistentVolumeClaim", "data")],
        [("create", "StorageClass", "dsk")],
    ]


def test_a_volume_that_may_be_made_in_the_wrong_zone_is_no_fix(titles):
    objects = [
        node("a", {ZONE: "a"}),
        node("b", {ZONE: "b"}),
        claim(),
        pod(volumes=mounting("data"), nodeSelector={ZONE: "a"}),
    ]
    assert titles(*objects, storage_class()) == ["Give claim data the class disk"]
    assert "Give claim data the class disk" not in titles(*objects, storage_class(mode="Immediate"))


def test_a_quota_is_raised_for_all_missing_replicas(titles):
    quota = thing("ResourceQuota", "q", "shop", spec={"hard": {"pods": "1"}}, status={"used": {"pods": "1"}})
    refusal = event(
        "FailedCreate", "exceeded quota: q, requested: pods=1, used: pods=1, limited: pods=1", ("ReplicaSet", "p-1")
    )
    objects = workload("Deployment", replicas=3, on=["a"], pending=0)
    assert titles(node("a"), quota, refusal, *objects) == ["Raise quota q: pods from 1 to 3"]


@pytest.mark.parametrize(("cpu", "compete"), [("1", False), ("1500m", True)])
def test_fixes_that_count_on_the_same_room_say_so(entry, cpu, compete):
    best = entry(node("a", taints=[taint("t")]), pod(requests={"cpu": cpu}), pod("q", {"cpu": cpu}))["fixes"][0]
    assert any("competes for the same room with the fix for shop/q" in one for one in best["sideEffects"]) is compete


def test_when_nothing_works_the_closest_is_told(entry):
    ports = {"containers": [container(ports=[{"hostPort": 80}])], "hostNetwork": True}
    found = entry(node("a", taints=[taint("t")]), *workload("Deployment", replicas=2, pod_spec=ports))
    assert found["fixes"] == []
    assert "The closest is to tolerate the taint t:NoSchedule" in found["advice"][-1]
    assert "1 pod would still wait" in found["advice"][-1]


def test_pick_keeps_one_fix_or_refuses(unpend):
    path = files("unpend") / "demo_clusters" / "trivy-collector.json"
    second = story(unpend, "trivy-collector")["fixes"][1]
    assert unpend("fix", "--from", path, "--pick", second["id"], "-o", "json").report["pods"][0]["fixes"] == [second]
    assert unpend("fix", "--from", path, "--pick", "00000000").code == 2


def test_each_new_replica_gets_its_own_ephemeral_claim(titles):
    scratch = {
        "name": "scratch",
        "ephemeral": {"volumeClaimTemplate": {"spec": claim(storageClassName="disk")["spec"]}},
    }
    objects = workload("Deployment", replicas=2, requests={"cpu": "2"}, pod_spec={"volumes": [scratch]})
    claims = [claim(f"p-{i}-scratch", storageClassName="disk") for i in range(2)]
    for i, made in enumerate(claims):
        made["metadata"] |= owned_by("Pod", f"p-{i}")
    nodes = [node(name, taints=[taint("t")]) for name in "ab"]
    assert titles(*nodes, storage_class(), *claims, *objects)[0] == "Tolerate the taint t:NoSchedule"


def test_a_pod_is_not_sent_to_another_platform(titles):
    assert titles(node("a", taints=[taint("os", "windows")]), pod()) == []


@pytest.mark.parametrize(
    ("holder", "host_network", "offered"),
    [
        ({"app": "other"}, False, ["Change the hostPort from 80 to 81"]),
        ({"app": "p"}, False, ["Drop the hostPort 80"]),
        ({"app": "other"}, True, []),
    ],
)
def test_a_taken_host_port_is_changed_unless_the_program_binds_it(titles, holder, host_network, offered):
    listening = {"containers": [container(ports=[{"containerPort": 80, "hostPort": 80}])]}
    stuck = workload("Deployment", pod_spec=listening | {"hostNetwork": host_network})
    assert titles(node("a"), pod("holder", on="a", labels=holder, **listening), *stuck)[:1] == offered


@pytest.mark.parametrize(
    ("key", "value"), [("node.cluster.x-k8s.io/uninitialized", ""), ("readiness.k8s.io/net", "no")]
)
def test_a_node_that_is_being_set_up_gets_advice(entry, key, value):
    found = entry(node("a", taints=[taint(key, value)]), pod())
    assert (found["fixes"], found["advice"][0][:28]) == ([], "Node a is still being set up")


@pytest.mark.parametrize(("mode", "offered"), [("ReadWriteOnce", False), ("ReadWriteMany", True)])
def test_a_pod_is_not_sent_away_from_an_attached_volume(titles, mode, offered):
    storage = claim(volume="pv", accessModes=[mode]), volume()
    pods = pod("user", {"cpu": "2"}, on="a", volumes=mounting("data")), pod("p", ONE_CPU, volumes=mounting("data"))
    assert bool(titles(node("a"), node("b", taints=[taint("t")]), *storage, *pods)) == offered


@pytest.mark.parametrize(("written", "corrected"), [("custmer-a", True), ("Customer_A", True), ("customer-b", False)])
def test_another_word_is_no_misspelling(titles, written, corrected):
    found = titles(node("a", {"tenant": "customer-a"}), pod(nodeSelector={"tenant": written}))
    assert found[0].startswith("Correct") == corrected


def test_a_linux_pod_is_not_sent_to_windows(titles):
    nodes = node("a", {"pool": "x"}, room={"pods": "0"}), node("w", {"kubernetes.io/os": "windows"})
    assert titles(*nodes, pod(nodeSelector={"pool": "x"})) == []


def test_a_cron_job_that_was_repaired_already_is_left_alone(entry):
    job, waiting = workload("Job", requests={"cpu": "2500m"})
    job["metadata"] |= owned_by("CronJob", "nightly")
    repaired = {"spec": {"template": {"spec": {"containers": [container(requests={"cpu": "100m"})]}}}}
    fix = entry(node("a"), job, waiting, thing("CronJob", "nightly", "shop", spec={"jobTemplate": repaired}))["fixes"][
        0
    ]
    assert actions(fix) == [("recreate", "Job", "p")]


@pytest.mark.parametrize(("then", "old_pods", "offered"), [("1", 0, True), ("1", 1, False), ("0", 0, False)])
def test_a_rollback_goes_to_no_failing_revision_and_drops_no_gpu(titles, then, old_pods, offered):
    gpu = "nvidia.com/gpu"
    objects = workload("Deployment", requests={gpu: "1"}, pod_spec={"nodeSelector": {"kubernetes.io/arch": "arm64"}})
    older = {
        "metadata": {"labels": {"app": "p"}},
        "spec": {"containers": [container(requests={gpu: "1"} if then == "1" else {})]},
    }
    objects.append(
        thing("ReplicaSet", "p-0", "shop", owned_by("Deployment", "p"), spec={"template": older, "replicas": old_pods})
    )
    crashing = {"conditions": [{"type": "Ready", "status": "False"}]}
    objects += [pod("old", on="a", meta=owned_by("ReplicaSet", "p-0"), status=crashing)] * old_pods
    assert bool(titles(node("a", room={gpu: "2"}), *objects)) == offered


def test_a_cut_is_no_deeper_than_the_rollout_needs(titles):
    objects = workload("Deployment", replicas=2, on=["a"], requests={"cpu": "1100m"})
    assert "Lower the CPU request from 1100m to 400m" in titles(node("a"), *objects)


def test_the_margin_gives_way_to_a_limit_ranges_minimum(titles):
    bounds = thing("LimitRange", "bounds", "shop", spec={"limits": [{"type": "Container", "min": {"cpu": "290m"}}]})
    objects = node("a", room={"cpu": "300m"}), bounds, *workload("Deployment", requests={"cpu": "350m"})
    assert titles(*objects) == ["Lower the CPU request from 350m to 290m"]


def test_a_paused_rollout_is_resumed(titles):
    objects = node("a", taints=[taint("t")]), *workload("Deployment", paused=True)
    assert titles(*objects) == ["Tolerate the taint t:NoSchedule and resume the paused rollout"]


def test_a_misspelt_priority_class_is_corrected(titles):
    job, *_ = workload("Job", pod_spec={"priorityClassName": "hihg"})
    assert titles(node("a"), thing("PriorityClass", "high", value=9), job) == [
        "Correct the priorityClassName hihg to high"
    ]


def test_a_partition_is_named_as_the_obstacle(entry):
    objects = workload("StatefulSet", updateStrategy={"type": "RollingUpdate", "rollingUpdate": {"partition": 2}})
    assert "partition of 2 keeps p-0" in entry(node("a", taints=[taint("t")]), *objects)["advice"][-1]


@pytest.mark.parametrize("marks", [{}, {"karpenter.sh/do-not-disrupt": "true"}])
def test_moving_an_only_replica_is_called_downtime(entry, marks):
    *owners, only = workload("Deployment", "other", on=["a"], requests={"cpu": "2"})
    only["metadata"]["annotations"] = marks
    fixes = entry(node("a"), node("b"), *owners, only, pod("p", ONE_CPU, **PINNED))["fixes"]
    moves = [fix["sideEffects"][1] for fix in fixes if fix["title"].startswith("Move")]
    assert moves == ([] if marks else ["shop/other-0 is its workload's only running pod, which is down meanwhile."])
