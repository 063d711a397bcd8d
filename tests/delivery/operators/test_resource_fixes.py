"""A fix of an operator's pods is made in the custom resource."""

import json
from copy import deepcopy

import pytest
import yaml

from tests.support.builders import (
    HOST,
    affinity_term,
    api_object,
    claim,
    claim_volumes,
    container,
    event,
    node,
    pod,
    pod_anti_affinity,
    storage_class,
    workload,
)
from tests.support.container_builders import backing_off, ended, ready_node, started_pod
from tests.support.operator_builders import (
    NODES,
    OPEN_NODES,
    OTHER_TOLERATION,
    TOLERATION,
    controlled_by,
    custom_resource,
    made_by,
    postgres,
    prometheus,
)
from tests.support.paths import DATA
from tests.support.revision_builders import CRASHING, WELL, revision, rollout
from unpend.model.patches import apply_patch

TYPO, MEANT = {"pool": "dataa"}, {"pool": "data"}
STRIMZI, RAY, GAMES = "kafka.strimzi.io/v1", "ray.io/v1", "games.example.com/v1"
BROKER = {"strimzi.io/cluster": "main", "strimzi.io/pool-name": "brokers", "strimzi.io/component-type": "kafka"}
WORKER = {"ray.io/node-type": "worker", "ray.io/group": "large"}
KIBANA = "kibana.k8s.elastic.co/v1", "Kibana"
SECRET = "made-up-51c7"


@pytest.fixture
def fixes(unpend, dump):
    def list_fixes(*objects, flags=(), command="fix"):
        result = unpend(command, "--from", dump(*objects), "-o", "json", *flags)
        assert SECRET not in result.out
        return next(entry["fixes"] for entry in result.report["pods"] if entry["fixes"])

    return list_fixes


def list_actions(fix):
    return [(change["action"], change["object"]["kind"]) for change in fix["changes"]]


def patch_spec(resource, fix):
    """The resource's spec after the fix."""
    [change] = (change for change in fix["changes"] if change["object"]["kind"] == resource["kind"])
    return apply_patch(resource, change["patch"])["spec"]


def mentions(fix, words):
    return any(words in effect for effect in fix["sideEffects"])


def template(**pod_spec):
    return {"spec": {"containers": [container(env=[{"name": "PW", "value": SECRET}])], **pod_spec}}


def test_a_toleration_is_added_to_those_of_the_resource(fixes):
    resource = prometheus(tolerations=[OTHER_TOLERATION])
    fix = fixes(*NODES, resource, *made_by(resource, "StatefulSet", tolerations=[OTHER_TOLERATION]))[0]
    assert list_actions(fix) == [("patch", "Prometheus"), ("delete", "Pod")]
    assert fix["changes"][0]["patch"] == [{"op": "add", "path": "/spec/tolerations/-", "value": TOLERATION}]
    assert "patch prometheus.monitoring.coreos.com/main --type=json" in fix["delivery"]["commands"][0]


def test_an_unread_resource_gets_a_manual_fix_that_names_the_field(fixes):
    fix = fixes(*NODES, *made_by(prometheus(), "StatefulSet"))[0]
    assert (fix["delivery"]["kind"], fix["delivery"]["commands"]) == ("manual", [])
    assert list_actions(fix) == [("assume", "Prometheus")]
    assert fix["changes"][0]["manifest"] == {"spec.tolerations": [TOLERATION]}


def test_a_bare_pods_default_tolerations_stay_out_of_the_resource(fixes):
    resource, default = postgres(), {"key": "node.kubernetes.io/not-ready", "operator": "Exists"}
    fix = fixes(*NODES, resource, *made_by(resource, "Pod", tolerations=[default]))[0]
    assert patch_spec(resource, fix)["affinity"] == {"tolerations": [TOLERATION]}
    assert list_actions(fix) == [("patch", "Cluster"), ("delete", "Pod")]


def test_a_resource_that_has_the_change_needs_only_a_new_pod(fixes):
    resource = postgres(affinity={"nodeSelector": MEANT})
    assert list_actions(fixes(*OPEN_NODES, resource, *made_by(resource, "Pod", nodeSelector=TYPO))[0]) == [
        ("delete", "Pod")
    ]


def test_overwriting_a_newer_value_is_said(fixes):
    resource = postgres(affinity={"nodeSelector": {"pool": "newer"}})
    assert mentions(fixes(*OPEN_NODES, resource, *made_by(resource, "Pod", nodeSelector=TYPO))[0], "It overwrites")


def test_an_operators_job_is_recreated_after_the_patch(fixes):
    resource = postgres(affinity={"nodeSelector": TYPO})
    fix = fixes(*OPEN_NODES, resource, *made_by(resource, "Job", nodeSelector=TYPO))[0]
    assert list_actions(fix) == [("patch", "Cluster"), ("recreate", "Job")]


@pytest.mark.parametrize("is_read", [True, False])
def test_the_operators_own_anti_affinity_is_softened_by_its_switch(fixes, is_read):
    resource = postgres(affinity={"podAntiAffinityType": "required"})
    pods = made_by(resource, "Pod", labels={"db": "x"}, affinity=pod_anti_affinity(affinity_term(HOST, db="x")))
    found = fixes(*OPEN_NODES, pod("first", on="a", labels={"db": "x"}), *pods, *[resource] * is_read)
    [fix] = (fix for fix in found if fix["changes"][0]["object"]["kind"] == "Cluster")
    if is_read:
        assert patch_spec(resource, fix)["affinity"] == {"podAntiAffinityType": "preferred"}
    else:
        assert fix["changes"][0]["manifest"] == {"spec.affinity.podAntiAffinityType": "preferred"}


def test_a_fix_for_which_there_is_no_field_comes_last(fixes):
    resource = custom_resource(STRIMZI, "KafkaNodePool", "brokers", replicas=1)
    objects = (node("a"), resource, *made_by(resource, "Pod", labels=BROKER, nodeSelector={"disk": "ssd"}))
    found = fixes(*objects)
    assert list_actions(found[0]) == [("patch", "Node")]
    assert [list_actions(fix) for fix in found if mentions(fix, "No field of")] == [[("assume", "KafkaNodePool")]]
    assert list_actions(fixes(*objects, command="why")[0]) == [("patch", "Node")]


@pytest.mark.parametrize(
    ("in_pool", "in_kafka", "expected"),
    [
        (True, True, ("patch", "KafkaNodePool")),
        (False, True, ("patch", "Kafka")),
        (False, False, ("patch", "KafkaNodePool")),
        (False, None, ("assume", "KafkaNodePool")),
    ],
)
def test_strimzis_fix_goes_to_the_template_that_is_in_force(fixes, in_pool, in_kafka, expected):
    settings = {"template": {"pod": {"tolerations": [OTHER_TOLERATION]}}}
    pool = custom_resource(STRIMZI, "KafkaNodePool", "brokers", replicas=1, **(settings if in_pool else {}))
    kafka = [] if in_kafka is None else [custom_resource(STRIMZI, "Kafka", kafka=settings if in_kafka else {})]
    pod_set = custom_resource("core.strimzi.io/v1", "StrimziPodSet", "main-brokers")
    assert list_actions(fixes(*NODES, pool, *kafka, *made_by(pod_set, "Pod", labels=BROKER))[0]) == [expected]


def test_eck_gets_the_right_node_set_and_keeps_its_default_resources(fixes):
    node_sets = [{"name": "cold", "count": 1}, {"name": "hot", "count": 1}]
    resource = custom_resource("elasticsearch.k8s.elastic.co/v1", "Elasticsearch", nodeSets=node_sets)
    resources = {"requests": {"cpu": "3", "memory": "2Gi"}, "limits": {"memory": "2Gi"}}
    made = made_by(resource, "StatefulSet", "main-es-hot", containers=[container("elasticsearch", resources=resources)])
    fix = fixes(*OPEN_NODES, resource, *made)[0]
    cold, hot = patch_spec(resource, fix)["nodeSets"]
    lowered = resources | {"requests": {"cpu": "1800m", "memory": "2Gi"}}
    assert cold == node_sets[0]
    assert hot["podTemplate"] == {"spec": {"containers": [{"name": "elasticsearch", "resources": lowered}]}}
    assert fix["changes"][0]["patch"][0] == {"op": "test", "path": "/spec/nodeSets/1/name", "value": "hot"}
    [field] = fixes(*OPEN_NODES, *made)[0]["changes"][0]["manifest"]
    assert field == "spec.nodeSets[name=hot].podTemplate.spec.containers[name=elasticsearch].resources.requests.cpu"


@pytest.mark.parametrize("init_resources", [None, {"requests": {"cpu": "3"}}])
def test_an_init_container_goes_on_inheriting_its_resources(fixes, init_resources):
    main, init = (container(name, {"cpu": "3"}) for name in ("kibana", "prepare"))
    written = {"containers": [main], "initContainers": [{"name": "prepare", "resources": init_resources}]}
    resource = custom_resource(*KIBANA, podTemplate={"spec": written})
    fix = fixes(*OPEN_NODES, resource, *made_by(resource, "Deployment", containers=[main], initContainers=[init]))[0]
    patched = patch_spec(resource, fix)["podTemplate"]["spec"]
    lowered = {"requests": {"cpu": "1800m"}}
    assert patched["containers"][0]["resources"] == lowered
    assert patched["initContainers"][0]["resources"] == (init_resources and lowered)


def refused_by_pod_security(resource, pod_context):
    confined = container(securityContext={"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}})
    made = made_by(resource, "StatefulSet", containers=[confined], securityContext=pod_context)[0]
    namespace = api_object("Namespace", "shop", meta={"labels": {"pod-security.kubernetes.io/enforce": "restricted"}})
    message = 'pods "p-0" is forbidden: violates PodSecurity "restricted:latest": runAsNonRoot != true (pod)'
    refusal = event("FailedCreate", message, ("StatefulSet", "p"))
    return [*OPEN_NODES, namespace, resource, made | {"status": {"replicas": 0}}, refusal]


def test_a_default_that_holds_a_secret_is_not_copied(fixes):
    context = {"windowsOptions": {"gmsaCredentialSpec": SECRET}}
    found = fixes(*refused_by_pod_security(custom_resource(*KIBANA, count=1), context))
    assert list_actions(found[-1]) == [("assume", "Kibana")]


def test_a_pod_security_patch_keeps_the_default_that_it_replaces(fixes):
    resource = custom_resource(*KIBANA, count=1)
    fix = fixes(*refused_by_pod_security(resource, {"fsGroup": 1000}))[0]
    assert patch_spec(resource, fix)["podTemplate"]["spec"]["securityContext"] == {
        "fsGroup": 1000,
        "runAsNonRoot": True,
        "seccompProfile": {"type": "RuntimeDefault"},
    }


def test_a_first_template_has_the_containers_that_its_schema_demands(fixes):
    resource = custom_resource("postgresql.cnpg.io/v1", "Pooler", instances=1)
    fix = fixes(*NODES, resource, *made_by(resource, "Deployment"))[0]
    assert patch_spec(resource, fix)["template"] == {"spec": {"containers": [], "tolerations": [TOLERATION]}}


def test_a_container_that_overrides_the_resources_gets_the_change(fixes):
    main = container("prometheus", {"cpu": "3"})
    resource = prometheus(containers=[main])
    fix = fixes(*OPEN_NODES, resource, *made_by(resource, "StatefulSet", containers=[main]))[0]
    assert patch_spec(resource, fix) == {"replicas": 1, "containers": [container("prometheus", {"cpu": "1800m"})]}


def test_a_paused_resource_is_pointed_out(fixes):
    resource = prometheus(paused=True)
    assert mentions(fixes(*NODES, resource, *made_by(resource, "StatefulSet"))[0], "is paused")


def test_the_fix_of_a_claim_names_the_resource_that_made_it(fixes):
    resource = custom_resource(STRIMZI, "KafkaNodePool", "brokers", replicas=1)
    made = made_by(resource, "Pod", labels=BROKER, volumes=claim_volumes("data"))
    fix = fixes(*OPEN_NODES, resource, *made, claim(storageClassName="diskk"), storage_class())[0]
    assert list_actions(fix) == [("recreate", "PersistentVolumeClaim")]
    assert mentions(fix, "Set the class in KafkaNodePool shop/brokers too")


def test_the_waiting_pods_of_one_field_share_a_fix_that_places_them_all(unpend, dump, fixes):
    resource = custom_resource(STRIMZI, "KafkaNodePool", "brokers", resources={"requests": {"cpu": "3"}})
    containers = [container("kafka", {"cpu": "3"})]
    pods = [made_by(resource, "Pod", name, BROKER, containers=containers)[0] for name in "pq"]
    entries = unpend("fix", "-A", "--from", dump(*OPEN_NODES, resource, *pods), "-o", "json").pods
    fix = entries["p"]["fixes"][0]
    assert patch_spec(resource, fix)["resources"] == {"requests": {"cpu": "900m"}}
    assert entries["q"]["fixes"][0] == fix == fixes(*OPEN_NODES, resource, *pods, flags=("q", "-n", "shop"))[0]


def test_a_patch_of_the_resource_is_joined_with_a_new_node(fixes):
    resource = postgres(affinity={"nodeSelector": TYPO})
    labels = MEANT | {"eks.amazonaws.com/nodegroup": "data", "node.kubernetes.io/instance-type": "m5.large"}
    made = made_by(resource, "Pod", nodeSelector=TYPO, containers=[container(requests={"cpu": "1"})])
    fix = fixes(node("a", labels), pod("full", {"cpu": "2"}, on="a"), resource, *made)[0]
    assert list_actions(fix) == [("assume", "Node"), ("patch", "Cluster"), ("delete", "Pod")]
    assert patch_spec(resource, fix)["affinity"] == {"nodeSelector": MEANT}


def test_a_rollout_is_patched_or_the_deployment_that_it_refers_to(fixes):
    rollout = custom_resource("argoproj.io/v1alpha1", "Rollout", template=template(nodeSelector=TYPO))
    made = made_by(rollout, "ReplicaSet", nodeSelector=TYPO)
    fix = fixes(*OPEN_NODES, rollout, *made)[0]
    assert patch_spec(rollout, fix) == {"template": template(nodeSelector=MEANT)}
    assert list_actions(fix) == [("patch", "Rollout")]

    source = api_object("Deployment", "source", "shop", spec={"replicas": 0, **rollout["spec"]})
    rollout["spec"] = {"workloadRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "source"}}
    fix = fixes(*OPEN_NODES, rollout, source, *made)[0]
    assert patch_spec(source, fix)["template"] == template(nodeSelector=MEANT)


def ray_cluster_spec():
    groups = [{"groupName": name, "template": template(nodeSelector=TYPO)} for name in ("small", "large")]
    return {"headGroupSpec": {"template": template()}, "workerGroupSpecs": groups}


def test_kuberay_gets_the_right_group_and_loses_its_waiting_pods(fixes):
    resource = custom_resource(RAY, "RayCluster", **ray_cluster_spec())
    pods = [made_by(resource, "Pod", name, WORKER, nodeSelector=TYPO)[0] for name in ("p", "q")]
    head = made_by(resource, "Pod", "z-head", {"ray.io/node-type": "head"}, nodeSelector={"x": "y"})
    fix = fixes(*OPEN_NODES, resource, *pods, *head, flags=("p", "-n", "shop"))[0]
    groups = patch_spec(resource, fix)["workerGroupSpecs"]
    assert [group["template"]["spec"]["nodeSelector"] for group in groups] == [TYPO, MEANT]
    assert [change["object"]["name"] for change in fix["changes"][1:]] == ["p", "q"]


@pytest.mark.parametrize(
    ("kind", "field", "expected"),
    [
        ("RayService", "rayClusterConfig", [("patch", "RayService")]),
        ("RayJob", "rayClusterSpec", [("patch", "RayJob"), ("patch", "RayCluster"), ("delete", "Pod")]),
    ],
)
def test_the_resource_above_a_ray_cluster_is_patched(fixes, kind, field, expected):
    top = custom_resource(RAY, kind, "top", **{field: ray_cluster_spec()})
    cluster = custom_resource(RAY, "RayCluster", meta=controlled_by(top), **ray_cluster_spec())
    fix = fixes(*OPEN_NODES, top, cluster, *made_by(cluster, "Pod", labels=WORKER, nodeSelector=TYPO))[0]
    assert list_actions(fix) == expected
    assert not mentions(fix, "undo")


def test_service_lb_gets_another_port_in_its_service(fixes):
    labels = {"svccontroller.k3s.cattle.io/svcname": "web", "svccontroller.k3s.cattle.io/svcnamespace": "front"}
    containers = [container(ports=[{"containerPort": 80, "hostPort": 80}])]
    daemon_set, waiting = workload("DaemonSet", pod_spec={"containers": containers})
    for made in (daemon_set, waiting):
        made["metadata"].setdefault("labels", {}).update(labels)
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    waiting["spec"]["affinity"] = {"nodeAffinity": required}
    service = api_object("Service", "web", "front", spec={"ports": [{"port": 22}, {"name": "http", "port": 80}]})
    [fix] = fixes(node("a"), pod("holder", on="a", containers=containers), daemon_set, waiting, service)
    assert patch_spec(service, fix)["ports"] == [{"port": 22}, {"name": "http", "port": 81}]
    assert fix["delivery"]["commands"][0].startswith("kubectl -n front patch service/web")


@pytest.mark.parametrize(
    "spec",
    [
        {"scheduling": {"nodeSelector": TYPO}, "selector": TYPO},
        {"proxy": {"nodeSelector": TYPO}, "workers": {"nodeSelector": TYPO}},
        {"podTemplate": template(nodeSelector=TYPO)},
    ],
)
def test_an_unknown_operators_field_is_inferred(fixes, spec):
    resource = custom_resource(GAMES, "GameRoom", **spec)
    fix = fixes(*OPEN_NODES, resource, *made_by(resource, "StatefulSet", "main-worker", nodeSelector=TYPO))[0]
    [operation] = fix["changes"][0]["patch"]
    assert operation["path"].split("/")[2] in ("scheduling", "workers", "podTemplate")
    assert (operation["value"], mentions(fix, "inferred")) == ("data", True)


def test_a_value_in_two_places_is_not_guessed_and_a_policy_comes_last(fixes):
    resource = custom_resource(GAMES, "GameRoom", left={"nodeSelector": TYPO}, right={"nodeSelector": TYPO})
    found = fixes(*OPEN_NODES, resource, *made_by(resource, "Pod", nodeSelector=TYPO))
    assert found[0]["changes"][0]["manifest"] == {"nodeSelector.pool": "data"}
    assert found[-1]["requires"] == ["Kyverno"]


def test_a_profile_of_version_2_names_the_fields(fixes):
    resource = custom_resource(GAMES, "GameRoom", placement={"nodes": MEANT})
    flags = ("--profile", DATA / "profiles/version-2.yaml")
    fix = fixes(*NODES, resource, *made_by(resource, "StatefulSet", nodeSelector=MEANT), flags=flags)[0]
    assert patch_spec(resource, fix) == {"placement": {"nodes": MEANT, "tolerate": [TOLERATION]}}
    assert mentions(fix, "sent to the lobby")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("spec.size", "spec..size", "fields"),
        ("    item: {key", "    #", "no `item`"),
        ("onChange", "when", "unknown field"),
    ],
)
def test_a_bad_resource_entry_is_refused(unpend, dump, tmp_path, old, new, cause):
    path = tmp_path / "profile.yaml"
    path.write_text((DATA / "profiles/version-2.yaml").read_text().replace(old, new))
    result = unpend("--from", dump(node("a")), "--profile", path)
    assert (result.code, cause in result.err) == (2, True)


def test_gitops_on_the_resource_is_named(fixes):
    tracking = {"argocd.argoproj.io/tracking-id": "watch:monitoring.coreos.com/Prometheus:shop/main"}
    resource = prometheus({"annotations": tracking})
    assert mentions(fixes(*NODES, resource, *made_by(resource, "StatefulSet"))[0], "Argo CD Application watch")


@pytest.mark.parametrize("is_read", [True, False])
def test_the_file_that_holds_the_resource_is_edited(unpend, dump, tmp_path, is_read):
    resource = custom_resource(RAY, "RayCluster", **ray_cluster_spec())
    written = json.loads(json.dumps(resource))
    written["spec"]["workerGroupSpecs"].reverse()
    path = tmp_path / "ray.yaml"
    path.write_text(yaml.safe_dump(written))
    objects = dump(*OPEN_NODES, *[resource] * is_read, *made_by(resource, "Pod", labels=WORKER, nodeSelector=TYPO))
    result = unpend("fix", "p", "-n", "shop", "--from", objects, "-f", path, "--apply", "--yes")
    written["spec"]["workerGroupSpecs"][0]["template"]["spec"]["nodeSelector"] = MEANT
    assert (result.code, yaml.safe_load(path.read_text())) == (0, written)


def test_a_file_that_would_break_the_fix_in_another_way_is_not_edited(fixes, tmp_path):
    resource = prometheus()
    written = deepcopy(resource)
    written["spec"]["nodeSelector"] = {"pool": "gone"}
    path = tmp_path / "prometheus.json"
    path.write_text(json.dumps(written))
    fix = fixes(*NODES, resource, *made_by(resource, "StatefulSet"), flags=("-f", path))[0]
    assert (fix["delivery"]["kind"], mentions(fix, "differs from the cluster")) == ("kubectl", True)


def test_a_snapshot_gives_the_same_patch_and_holds_no_secret(unpend, dump, tmp_path):
    resource = custom_resource(RAY, "RayCluster", password=SECRET, **ray_cluster_spec())
    objects = dump(*NODES, resource, *made_by(resource, "Pod", labels=WORKER))
    snapshot = tmp_path / "snapshot.json"
    assert unpend("snapshot", snapshot, "--from", objects).code == 0
    assert SECRET not in snapshot.read_text()
    first, second = (unpend("--from", path, "-o", "json").pods["p"]["fixes"][0] for path in (objects, snapshot))
    assert first["changes"] == second["changes"]
    assert first["changes"][0]["action"] == "patch"


def test_the_empty_spec_of_an_older_snapshot_is_not_patched(fixes):
    resource = prometheus() | {"spec": {}}
    assert fixes(*NODES, resource, *made_by(resource, "StatefulSet"))[0]["delivery"]["kind"] == "manual"


@pytest.mark.parametrize("odd", ["text", 5, [1], [{"name": {}}], {"containers": 1}, {"spec": []}])
def test_a_resource_of_an_odd_shape_is_survived(fixes, odd):
    made = {"containers": [container(requests={"cpu": "3"})]}
    for resource in (
        prometheus(tolerations=odd, containers=odd, resources=odd),
        custom_resource(*KIBANA, podTemplate=odd),
    ):
        assert fixes(*NODES, resource, *made_by(resource, "StatefulSet", **made))


@pytest.mark.parametrize(
    ("broken", "action"),
    [
        ({"tag": "2"}, "patch"),
        ({"command": ["run", "--fast"]}, "assume"),
        ({"tag": "2", "args": [f"--password={SECRET}"]}, "assume"),
    ],
)
def test_a_rollback_is_made_in_the_resource(fixes, broken, action):
    resource = custom_resource(GAMES, "GameRoom", image="example.invalid/app:2")
    made = rollout("Deployment", revision(WELL), revision(CRASHING, **broken), meta=controlled_by(resource))
    fix = fixes(resource, *made)[0]
    assert list_actions(fix) == [(action, "GameRoom")]
    assert "rollout undo" not in str(fix["delivery"])
    if action == "patch":
        assert patch_spec(resource, fix) == {"image": "example.invalid/app:1"}


@pytest.mark.parametrize(
    ("spec", "action"), [({"image": "example.invalid/app:2"}, "patch"), ({"version": "2"}, "assume")]
)
def test_a_rollback_pins_no_image_that_comes_from_a_version(fixes, spec, action):
    resource = prometheus(**spec)
    revisions = revision(WELL), revision(CRASHING, tag="2")
    for entry in revisions:
        entry.template["spec"]["containers"][0]["name"] = "prometheus"
    made = deepcopy(rollout("Deployment", *revisions, meta=controlled_by(resource)))
    for status in (status for item in made for status in item.get("status", {}).get("containerStatuses", ())):
        status["name"] = "prometheus"
    assert list_actions(fixes(resource, *made)[0]) == [(action, "Prometheus")]


def test_a_manual_rollback_deletes_no_pod_before_the_edit(fixes):
    resource = custom_resource(GAMES, "GameRoom", size=1)
    made = rollout("StatefulSet", revision(WELL), revision(CRASHING, tag="2"), meta=controlled_by(resource))
    assert fixes(resource, *made)[0]["delivery"]["commands"] == []


def test_a_suggestion_is_made_in_the_resource_and_ends_no_running_pod(unpend, dump):
    resource = postgres(resources={"limits": {"memory": "256Mi"}})
    killed = backing_off(ended(137, reason="OOMKilled"))
    made = started_pod(killed, app={"resources": resource["spec"]["resources"]}, meta=controlled_by(resource))
    [suggestion] = unpend("fix", "--from", dump(ready_node(), resource, made), "-o", "json").pods["p"]["suggestions"]
    assert list_actions(suggestion) == [("patch", "Cluster")]
    assert patch_spec(resource, suggestion)["resources"]["limits"] == {"memory": "512Mi"}
