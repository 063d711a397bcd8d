"""The kube-hetzner report, and other definitions, through the command line."""

import json
from importlib.resources import files

import jsonschema
import pytest

from tests.support.builders import node, pod, story, taint, workload
from unpend.report.schema import build_json_schema

KUBE_TF = (files("unpend") / "demo_clusters/kube.tf").read_text()
TAINTED = KUBE_TF.replace("cpx11", "cpx21").replace("taints      = []", 'taints      = ["custom=yes:NoSchedule"]')
TAINTED = TAINTED.replace(
    'taints = [], count = 1 },\n    { name = "control',
    'taints = ["custom=yes:NoSchedule"], count = 1 },\n    { name = "control',
)
TAINTED = TAINTED.replace('"hel1", labels = [], taints = []', '"hel1", labels = [], taints = ["custom=yes:NoSchedule"]')
EKSCTL = """apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: shop, region: eu-west-1}
managedNodeGroups:
  - name: workers
    instanceType: m5.large
    desiredCapacity: 4
"""


@pytest.fixture
def defined(unpend, tmp_path):
    """Runs a command on a definition with this text, which None leaves as it is."""
    path = tmp_path / "infra" / "kube.tf"
    path.parent.mkdir()

    def run(text, *arguments):
        if text is not None:
            path.write_text(text)
        ran = unpend(*arguments, "--pools", path, "-o", "json")
        assert ran.code in (0, 1), ran.err
        jsonschema.validate(ran.report, build_json_schema())
        return ran

    run.path = path
    return run


def changed_lines(fix):
    return [" ".join(line.split()) for line in fix["delivery"]["diff"].splitlines()[2:] if line[0] in "+-"]


def test_the_report_is_foretold_from_the_file_alone(defined):
    ran = defined(KUBE_TF, "pools")
    [entry] = ran.report["pods"]
    assert (ran.code, entry["summary"]) == (
        1,
        (
            "cluster-autoscaler fits no control plane: a cpx11 has 2Gi memory, the kubelet reserves 1800Mi, "
            "which leaves at most 248Mi, and the pod asks for 300Mi."
        ),
    )
    assert [(one["name"], one["min"], one["max"]) for one in ran.report["pools"]][-2:] == [
        ("agent-cx41", 1, 1),
        ("autoscaler-cpx41", 1, 7),
    ]


@pytest.mark.parametrize("with_dump", [False, True])
def test_one_control_plane_gets_4_gb(defined, dump, with_dump):
    source = ["--from", dump(*story("hetzner-autoscaler"))] if with_dump else []
    fix = defined(KUBE_TF, "fix", *source).report["pods"][0]["fixes"][0]
    assert (fix["delivery"]["kind"], changed_lines(fix)) == (
        "terraform",
        ['- server_type = "cpx11",', '+ server_type = "cpx22",'],
    )
    assert "control-plane-nbg1 and control-plane-hel1, one at a time" in str(fix["sideEffects"])
    assert defined(None, "fix", *source, "--apply", "--yes").code == 0
    assert defined.path.read_text() == KUBE_TF.replace("cpx11", "cpx22", 1)
    assert (defined(None, "pools").code, defined(None, "pools", *source).code) == (0, 0)


def test_a_pool_of_three_control_planes_gets_a_fourth_machine(defined):
    lines = [
        line for line in KUBE_TF.splitlines() if "control-plane-nbg1" not in line and "control-plane-hel1" not in line
    ]
    fix = defined("\n".join(lines).replace("count       = 1", "count       = 3"), "pools").report["pods"][0]["fixes"][0]
    assert all(line.startswith("+") for line in changed_lines(fix))
    assert "keep the number of control planes odd" in str(fix["sideEffects"])


@pytest.mark.parametrize("version", ["2.12.2", "3.1.0"])
def test_a_custom_taint_strands_the_autoscaler(defined, version):
    ran = defined(TAINTED.replace("2.12.2", version), "pools")
    tolerate, drop = next(one for one in ran.report["pods"] if one["name"] == "cluster-autoscaler")["fixes"][:2]
    assert (tolerate["changes"][0]["patch"][0]["path"], "Terraform" in str(tolerate["sideEffects"])) == (
        "/spec/template/spec/tolerations/-",
        True,
    )
    assert changed_lines(drop) == ['- taints = ["custom=yes:NoSchedule"],', "+ taints = [],"]
    assert "cluster_autoscaler_tolerations" not in ran.out


def test_three_lists_alone_get_an_answer_for_each_range_of_versions(defined):
    lists = KUBE_TF[KUBE_TF.index("  control_plane_nodepools") : KUBE_TF.rindex("}")]
    ran = defined(lists, "pools")
    stuck = [bool(one["pods"]) for one in ran.report["moduleVersions"]]
    assert (ran.code, stuck[0], stuck[-1], any(stuck)) == (1, False, False, True)
    assert [defined(None, "pools", "--module-version", one).code for one in ("2.10.1", "2.12.2", "3.1.0")] == [0, 1, 0]


def test_a_size_that_cannot_be_evaluated_gives_no_verdict(defined):
    ran = defined('variable "size" {}\n' + KUBE_TF.replace('"cpx11"', "var.size"), "pools")
    entry = ran.pods["cluster-autoscaler"]
    assert (ran.code, entry["verdict"], "var.size" in entry["summary"]) == (1, "unknown", True)


def test_a_type_of_the_users_own(defined, tmp_path):
    types = tmp_path / "types.json"
    types.write_text(
        json.dumps({"machineTypesVersion": 1, "machineTypes": [{"name": "mine", "cpu": "2", "memory": "8Gi"}]})
    )
    assert defined(KUBE_TF.replace("cpx11", "mine"), "pools", "--pools", types).code == 0


def test_nodes_are_added_in_an_eksctl_file(unpend, dump, tmp_path):
    path = tmp_path / "cluster.yaml"
    path.write_text(EKSCTL)
    nodes = [node(f"n{number}", {"eks.amazonaws.com/nodegroup": "workers"}) for number in range(4)]
    fillers = [pod(f"q{number}", {"cpu": "2"}, on=f"n{number}") for number in range(4)]
    ran = unpend("fix", "--from", dump(*nodes, *fillers, pod("p", {"cpu": "1"})), "--pools", path, "-o", "json")
    best = ran.pods["p"]["fixes"][0]
    assert (best["title"], "+ desiredCapacity: 5" in changed_lines(best)) == ("Add 1 node to pool workers", True)


def test_a_count_past_the_maximum_raises_that_too(unpend, dump, tmp_path):
    path = tmp_path / "cluster.yaml"
    path.write_text(EKSCTL.replace("desiredCapacity: 4", "desiredCapacity: 1\n    minSize: 0\n    maxSize: 1"))
    objects = node("a", {"eks.amazonaws.com/nodegroup": "workers"}), pod("q", {"cpu": "2"}, on="a")
    ran = unpend("fix", "--from", dump(*objects, pod("p", {"cpu": "1"})), "--pools", path, "-o", "json")
    best = ran.pods["p"]["fixes"][0]
    assert best["title"] == "Add 1 node to pool workers, raising its maximum from 1 to 2"
    assert {"+ desiredCapacity: 2", "+ maxSize: 2"} <= set(changed_lines(best))


def test_a_single_machine_that_gets_company_is_tainted(defined, dump):
    pool = '[{{ name = "{}", server_type = "cx23", location = "fsn1", labels = [], taints = [], count = {} }}]'
    text = f"control_plane_nodepools = {pool.format('cp', 1)}\nagent_nodepools = {pool.format('w', 0)}\n"
    objects = dump(
        node("k3s-cp-abc"), *workload("Deployment", replicas=2, on=["k3s-cp-abc"], requests={"cpu": "1500m"})
    )
    fixes = next(iter(defined(text, "fix", "--from", objects, "--module-version", "2.12.2").pods.values()))["fixes"]
    added = next(one for one in fixes if one["title"] == "Add 1 node to pool w")
    assert added["changes"][-1]["patch"][0]["value"][0]["key"] == "node-role.kubernetes.io/control-plane"


def live_story(*, tainted):
    objects = story("hetzner-autoscaler")
    for one in objects:
        if tainted and one["kind"] == "Node" and "control-plane" in one["metadata"]["name"]:
            one["spec"]["taints"].append(taint("custom", "yes"))
    return objects


@pytest.mark.parametrize("tainted", [False, True])
def test_a_dropped_taint_is_patched_off_only_where_a_node_has_it(defined, dump, tainted):
    entry = defined(TAINTED, "pools", "--from", dump(*live_story(tainted=tainted))).report["pods"][0]
    drop = next(one for one in entry["fixes"] if one["title"].startswith("Drop"))
    assert any("patch node" in command for command in drop["delivery"]["commands"]) == tainted
    assert "disagrees" not in str(entry["advice"])


@pytest.mark.parametrize("words", ["is still a cpx11: apply the definition", "custom=yes:NoSchedule-"])
def test_nodes_that_lag_behind_their_definition_are_named(defined, dump, words):
    ran = defined(KUBE_TF.replace("cpx11", "cpx21"), "why", "--from", dump(*live_story(tainted=True)))
    assert words in str(ran.report["pods"][0]["advice"])


def test_the_text_joins_alike_versions_and_names_the_command_that_applies(unpend, tmp_path):
    path = tmp_path / "kube.tf"
    path.write_text(KUBE_TF.replace('"2.12.2"', '">= 2.0"'))
    text = unpend("pools", "--pools", path).out
    assert "v2.10.2 to v2.21.0: cluster-autoscaler fits no control plane" in text
    assert ("unpend fix deployment/cluster-autoscaler" in text, "--pick" in text) == (True, False)


def test_a_file_of_another_kind_is_refused(unpend, dump):
    ran = unpend("pools", "--pools", dump(pod()))
    assert (ran.code, "defines no node pools" in ran.err) == (2, True)


def test_no_cut_counts_on_the_advertised_memory(defined):
    cuts = [one["title"] for one in defined(KUBE_TF, "pools").report["pods"][0]["fixes"] if "Lower" in one["title"]]
    assert cuts == ["Lower the memory request from 300Mi to 80Mi"]


def test_a_fit_that_needs_all_the_advertised_memory_gets_a_warning(defined):
    reserving = 'count       = 1\n      kubelet_args = ["kube-reserved=cpu=250m,memory=1700Mi"]'
    ran = defined(KUBE_TF.replace("count       = 1", reserving), "pools")
    assert (ran.code, "control-plane-fsn1-1" in str(ran.report["warnings"])) == (0, True)


def test_taints_that_cannot_be_evaluated_give_no_all_clear(defined):
    text = 'variable "t" {}\n' + TAINTED.replace('["custom=yes:NoSchedule"]', "var.t")
    assert defined(text, "pools").pods["cluster-autoscaler"]["verdict"] == "unknown"
