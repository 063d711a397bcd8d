"""trivy-operator, Eraser, and a profile of the user's own."""

import json

import pytest

from tests.support.builders import (
    api_object,
    container,
    find_object,
    node,
    owned_by,
    pod,
    read_demo_cluster,
    states_by_node,
    taint,
    workload,
)
from tests.support.paths import DATA

SAMPLE = DATA / "profiles/version-1.yaml"
COLLECTOR, ERASER = "trivy-operator-node-collector", "eraser-collector"
INFRA = [f"aks-infra-vmss00000{number}" for number in range(5)]
REPORTED = dict.fromkeys(INFRA, ["taint"]) | {"aks-system-vmss000000": "covered", "akswin000000": "excluded"}  # noqa: RUF024


@pytest.fixture
def trivy():
    return read_demo_cluster("trivy-collector")


@pytest.fixture
def eraser():
    return read_demo_cluster("eraser-collector")


@pytest.fixture
def fix_first_pod(unpend, dump):
    """Runs `fix` on these objects, and gives the entry of the first stuck pod."""
    return lambda objects, *flags: unpend("fix", "--from", dump(*objects), "-o", "json", *flags).report["pods"][0]


def without(objects, kind, name=""):
    return [item for item in objects if item["kind"] != kind or not item["metadata"]["name"].startswith(name)]


def with_text_replaced(objects, old, new):
    return json.loads(json.dumps(objects).replace(old, new))


def get_cpu_value(fix):
    return fix["delivery"]["values"]["trivy"]["resources"]["requests"]["cpu"]


def test_trivys_stuck_collector_gets_three_fixes_as_values(trivy, fix_first_pod, agents):
    entry = fix_first_pod(trivy)
    lower, move, priority = entry["fixes"]
    assert (lower["delivery"]["kind"], get_cpu_value(lower), "restart" in str(lower)) == ("helm", "50m", False)
    assert "--version 0.25.0" in lower["delivery"]["commands"][0]
    assert move["title"].startswith("Move shop/cart")
    assert priority["delivery"]["values"] == {"trivyOperator": {"scanJobPodPriorityClassName": "priority-100"}}
    assert [change["action"] for change in priority["changes"]] == ["create", "patch", "restart", "recreate"]
    assert "autoscaler cannot help" in str(entry["advice"])
    assert "holds the only node-collector slot" in str(entry["advice"])
    assert agents(*trivy)[COLLECTOR]["fixes"] == entry["fixes"]


def test_the_value_must_suit_the_other_nodes_too(trivy, fix_first_pod):
    find_object(trivy, "Pod", "web-2")["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "1800m"
    [fix] = [fix for fix in fix_first_pod(trivy)["fixes"] if fix["title"].startswith("Lower")]
    assert (get_cpu_value(fix), fix["checked"]) == ("27m", "the pod then fits all 4 nodes; 3m CPU to spare on worker-3")


def test_a_node_with_nothing_free_gets_no_request_of_zero(trivy, fix_first_pod):
    find_object(trivy, "Pod", "search")["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "1330m"
    assert [fix["title"][:4] for fix in fix_first_pod(trivy)["fixes"]] == ["Move", "Give"]


def test_a_cordoned_node_gets_no_smaller_request(trivy, fix_first_pod):
    find_object(trivy, "Node", "worker-2")["spec"] = {"unschedulable": True}
    entry = fix_first_pod(trivy)
    assert "is cordoned" in entry["summary"]
    assert entry["fixes"]
    assert "request" not in str([fix["title"] for fix in entry["fixes"]])


def test_a_node_that_is_gone_gets_no_fix(trivy, fix_first_pod):
    entry = fix_first_pod(without(trivy, "Node", "worker-2"))
    assert (entry["fixes"], entry["summary"]) == ([], "It is pinned to node worker-2, which does not exist.")
    assert "kubectl delete job/node-collector-88f6f95c" in str(entry["advice"])


def test_tolerations_keep_those_that_are_set_and_need_a_restart(trivy, agents):
    trivy = without(without(trivy, "Job"), "Pod", "node-collector")
    find_object(trivy, "Node", "worker-2")["status"]["allocatable"]["cpu"] = "4"
    find_object(trivy, "Node", "worker-1")["spec"] = {"taints": [taint("t")]}
    find_object(trivy, "ConfigMap", "trivy-operator")["data"]["nodeCollector.tolerations"] = '[{"key":"old"}]'
    [fix] = agents(*trivy)[COLLECTOR]["fixes"]
    tolerations = fix["delivery"]["values"]["nodeCollector"]["tolerations"]
    assert [toleration["key"] for toleration in tolerations] == ["old", "t"]
    assert "rollout restart deployment/trivy-operator" in fix["delivery"]["commands"][-1]


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        ("trivy-operator", {"nodeCollector.excludeNodes": "kubernetes.io/hostname=worker-2"}, "excluded"),
        ("trivy-operator", {"nodeCollector.excludeNodes": "kubernetes.io/hostname=worker-2,a=b"}, ["insufficient:cpu"]),
        ("trivy-operator-trivy-config", {"trivy.resources.requests.cpu": "50m"}, "covered"),
        ("trivy-operator-trivy-config", {"trivy.resources.limits.cpu": "500m"}, ["insufficient:cpu"]),
        ("trivy-operator-config", {"OPERATOR_INFRA_ASSESSMENT_SCANNER_ENABLED": "false"}, None),
    ],
)
def test_trivys_settings_are_read(trivy, agents, name, data, expected):
    trivy = without(without(trivy, "Job"), "Pod", "node-collector")
    find_object(trivy, "ConfigMap", name)["data"] = data
    agent = agents(*trivy).get(COLLECTOR)
    assert (agent and states_by_node(agent)["worker-2"]) == expected


def test_a_hostname_that_is_not_the_nodes_name_is_a_gap(trivy, agents):
    find_object(trivy, "Node", "worker-1")["metadata"]["labels"]["kubernetes.io/hostname"] = "other"
    assert states_by_node(agents(*trivy)[COLLECTOR])["worker-1"] == ["node-affinity"]


def test_a_scan_job_is_fixed_by_its_own_value(trivy, fix_first_pod):
    job, waiting = workload("Job", "scan-vulnerabilityreport-1", pod_spec={"nodeSelector": {"pool": "scan"}})
    waiting["metadata"]["labels"] = {
        "app.kubernetes.io/managed-by": "trivy-operator",
        "vulnerabilityReport.scanner": "Trivy",
    }
    entry = fix_first_pod([*trivy, node("s", {"pool": "scan"}, taints=[taint("t")]), job, waiting], "-n", "shop")
    assert entry["fixes"][0]["delivery"]["values"] == {
        "trivyOperator": {"scanJobTolerations": [{"key": "t", "operator": "Exists", "effect": "NoSchedule"}]}
    }


def test_the_users_values_file_is_edited(trivy, unpend, dump, tmp_path):
    values = tmp_path / "values.yaml"
    values.write_text("trivy:\n  ignoreUnfixed: true  # noise\n")
    assert unpend("fix", "--from", dump(*trivy), "--values", values, "--apply", "--yes").code == 0
    assert values.read_text() == "trivy:\n  ignoreUnfixed: true  # noise\n  resources:\n    requests:\n      cpu: 50m\n"


def test_without_a_release_the_config_map_is_patched(trivy, fix_first_pod):
    fix = fix_first_pod(with_text_replaced(trivy, "meta.helm.sh/", "example.com/"))["fixes"][0]
    assert (fix["delivery"]["kind"], get_cpu_value(fix)) == ("kubectl", "50m")
    assert "patch configmap/trivy-operator-trivy-config" in fix["delivery"]["commands"][0]


@pytest.mark.parametrize(
    "vary",
    [
        lambda objects: objects,
        lambda objects: without(objects, "Event"),
        lambda objects: without(without(objects, "Event"), "Pod", "collector"),
        lambda objects: without(without(objects, "Deployment"), "ReplicaSet"),
        lambda objects: with_text_replaced(objects, "eraser-system", "tools"),
        lambda objects: with_text_replaced(objects, "v1.31.4", "v1.24.6"),
    ],
)
def test_erasers_gaps_get_an_upgrade_and_a_policy(eraser, agents, vary):
    agent = agents(*vary(eraser))[ERASER]
    upgrade, policy = agent["fixes"]
    assert states_by_node(agent) == REPORTED
    assert "eraser 0.5.0 has no Helm value" in agent["advice"][0]
    assert "aks-infra-vmss000003 has 660m CPU free" in agent["advice"][1]
    assert upgrade["delivery"]["values"]["runtimeConfig"] == {"components": {"scanner": {"request": {"cpu": "550m"}}}}
    assert (policy["requires"], policy["changes"][0]["action"]) == (["Kyverno"], "create")
    assert all("Warning: the taint workload=infra" in str(fix["sideEffects"]) for fix in agent["fixes"])


def test_the_upgrade_keeps_the_managers_tolerations_and_the_node_filter(eraser, agents):
    manager = find_object(eraser, "Deployment", "eraser")["spec"]["template"]["spec"]["containers"][0]
    manager["args"] = ["--filter-nodes-selector", "kubernetes.io/hostname=" + INFRA[3], "--scanner-image=scanner:1"]
    agent = agents(*eraser)[ERASER]
    delivery = agent["fixes"][0]["delivery"]
    assert (states_by_node(agent)[INFRA[3]], agent["fixes"][0]["title"]) == (
        "excluded",
        "Upgrade eraser 0.5.0 to 1.4.1",
    )
    assert delivery["values"]["deploy"]["tolerations"] == [{"key": "CriticalAddonsOnly", "operator": "Exists"}]
    assert delivery["values"]["runtimeConfig"] == {
        "manager": {
            "nodeFilter": {"selectors": ["eraser.sh/cleanup.filter", "kubernetes.io/os=windows", manager["args"][1]]}
        }
    }
    assert "--reuse-values" not in delivery["commands"][0]


@pytest.mark.parametrize("version", ["v1.0.0", "v1.1.0", "v1.4.1"])
@pytest.mark.parametrize(
    ("config", "state"), [("{}", ["insufficient:cpu"]), ("components: {scanner: {enabled: false}}", "covered")]
)
def test_a_later_eraser_lacks_only_cpu(eraser, agents, version, config, state):
    settings = api_object(
        "ConfigMap", "eraser-manager-config", "eraser-system", data={"controller_manager_config.yaml": config}
    )
    agent = agents(*with_text_replaced(eraser, "eraser-manager:v0.5.0", f"eraser-manager:{version}"), settings)[ERASER]
    assert states_by_node(agent) == REPORTED | dict.fromkeys(INFRA, "covered") | {INFRA[3]: state}
    values = [fix["delivery"]["values"]["runtimeConfig"]["components"] for fix in agent["fixes"]]
    assert values == ([] if state == "covered" else [{"scanner": {"request": {"cpu": "550m"}}}])


def test_the_exclusion_label_is_honoured(eraser, agents):
    find_object(eraser, "Node", INFRA[0])["metadata"]["labels"]["eraser.sh/cleanup.filter"] = ""
    assert states_by_node(agents(*eraser)[ERASER]) == REPORTED | {INFRA[0]: "excluded"}


def test_why_reports_the_pods_that_are_gone(eraser, unpend, dump):
    result = unpend("--from", dump(*eraser), "-o", "json")
    entries = [
        (entry["verdict"], entry["nodeGroups"][0]["nodes"], len(entry["fixes"])) for entry in result.report["pods"]
    ]
    assert (result.code, entries) == (1, [("refused", [name], 1) for name in INFRA])


def test_why_points_out_gaps_that_left_no_trace(eraser, unpend, dump):
    path = dump(*without(eraser, "Event"))
    assert "eraser 0.5.0 misses 5 of 6 nodes" in unpend("--from", path).out
    assert "unpend coverage -n eraser-system" in unpend("--from", path, "-o", "json").report["warnings"][0]
    assert "misses" not in unpend("--from", path, "-n", "default").out


def sweeper(version):
    manager = {"containers": [container() | {"image": f"example.invalid/sweeper-manager:{version}"}]}
    return workload("Deployment", "sweeper", pending=0, pod_spec=manager)


def test_a_stored_profile_of_version_1_still_works(agents):
    nodes = [
        node(name, {"kubernetes.io/os": "linux"}, allocatable={"cpu": "400m"}, taints=taints)
        for name, taints in [("a", []), ("b", [taint("t", effect="NoExecute")])]
    ]
    agent = agents(*nodes, *sweeper("1.0.0"), flags=["--profile", SAMPLE])["sweeper-broom"]
    assert states_by_node(agent) == {"a": ["insufficient:cpu"], "b": ["insufficient:cpu", "taint"]}
    assert agent["fixes"][0]["title"] == "Upgrade sweeper 1.0.0 to 2.1.0"
    [fix] = agents(nodes[0], *sweeper("1.0.0"), flags=["--profile", SAMPLE])["sweeper-broom"]["fixes"]
    assert fix["delivery"]["values"] == {"broom": {"cpu": "350m"}}
    assert "Sweeping gets slower." in fix["sideEffects"]


def test_a_pod_with_the_same_label_elsewhere_is_not_the_agents(eraser, agents):
    stranger = pod("x", {"cpu": "9"}, labels={"name": "collector"}, meta=owned_by("Job", "x"))
    assert states_by_node(agents(*eraser, stranger)[ERASER]) == REPORTED


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("profileVersion: 1", "profileVersion: 3", "needs a newer unpend"),
        ("profileVersion: 1", "kind: Pod", "is not a profile"),
        ("namePrefix", "prefix", "unknown field `prefix`"),
        ("cpu: 500m", "cpu: lots", "not a quantity"),
        ("nodes: kubernetes.io/os=linux", "nodes: a b", "not a label selector"),
        ("field: requests.cpu", "field: cpu", "settings[0].field"),
    ],
)
def test_a_bad_profile_is_refused(unpend, dump, tmp_path, old, new, cause):
    path = tmp_path / "profile.yaml"
    path.write_text(SAMPLE.read_text().replace(old, new))
    result = unpend("coverage", "--from", dump(node("a")), "--profile", path)
    assert (result.code, cause in result.err, "profile.yaml" in result.err) == (2, True, True)


def with_later_eraser(objects, config):
    data = {"controller_manager_config.yaml": config}
    settings = api_object("ConfigMap", "eraser-manager-config", "eraser-system", data=data)
    return [*with_text_replaced(objects, "eraser-manager:v0.5.0", "eraser-manager:v1.4.1"), settings]


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("nodeCollector.tolerations", "{"),
        ("nodeCollector.tolerations", "[1]"),
        ("nodeCollector.excludeNodes", "worker-2"),
        ("scanJob.affinity", "anywhere"),
    ],
)
def test_a_setting_that_makes_no_sense_is_pointed_out(trivy, agents, key, text):
    assert "not valid" not in str(agents(*trivy)[COLLECTOR]["advice"])
    find_object(trivy, "ConfigMap", "trivy-operator")["data"][key] = text
    assert f"Check {key} in ConfigMap trivy-operator:" in str(agents(*trivy)[COLLECTOR]["advice"])


@pytest.mark.parametrize(
    ("config", "state", "advice"),
    [
        ("components: {scanner: {request: {cpu: 0}}}", "covered", "[]"),
        ("components: {scanner: {request: {cpu: lots}}}", ["insufficient:cpu"], "not valid"),
        ("[", ["insufficient:cpu"], "not valid"),
        ("manager: {nodeFilter: {type: include}}", "excluded", "Every node is left out"),
    ],
)
def test_odd_settings_of_a_later_eraser_are_followed_or_pointed_out(eraser, agents, config, state, advice):
    agent = agents(*with_later_eraser(eraser, config))[ERASER]
    assert (states_by_node(agent)[INFRA[3]], advice in str(agent["advice"])) == (state, True)


def test_an_operator_that_is_scaled_to_zero_covers_nothing(eraser, agents):
    find_object(eraser, "Deployment", "eraser")["spec"]["replicas"] = 0
    agent = agents(*eraser)[ERASER]
    assert (states_by_node(agent)["aks-system-vmss000000"], agent["fixes"]) == (["other"], [])


def test_a_finished_pod_does_not_hide_that_the_next_is_refused(eraser, agents):
    done = pod("eraser-x", on=INFRA[0], namespace="eraser-system", labels={"eraser.sh/type": "collector"})
    done["status"]["phase"] = "Succeeded"
    objects = (
        *with_later_eraser(eraser, "manager: {priorityClassName: typo}"),
        api_object("PriorityClass", "other", value=1),
    )
    assert states_by_node(agents(*objects, done)[ERASER])[INFRA[0]] == ["admission"]


def test_one_hopeless_node_can_be_left_out_to_fix_the_others(eraser, agents):
    find_object(eraser, "Node", INFRA[3])["status"]["allocatable"]["pods"] = "0"
    agent = agents(*eraser)[ERASER]
    [flags] = [note.partition("leave that one out: ")[2].split() for note in agent["advice"] if "other nodes" in note]
    assert (agent["fixes"], len(agents(*eraser, flags=flags)[ERASER]["fixes"])) == ([], 2)
