"""`pools`, `why` and `fix` work from pool definitions, with or without a cluster.

Most tests use the bundled kube.tf, whose control planes are too small for the autoscaler's pod.
"""

import json

import jsonschema
import pytest

from tests.pools.builders import scale_up_answer
from tests.sources.pools.hetzner_configs import DEMO_KUBE_TF, format_module, format_pool
from tests.support.builders import node, pod, read_demo_cluster, taint, workload
from unpend.report.schema import build_json_schema

KUBE_TF = DEMO_KUBE_TF.read_text()
CUSTOM_TAINTS = '["custom=yes:NoSchedule"]'
# Here the control planes are large enough, but each has a taint.
TAINTED_KUBE_TF = (
    KUBE_TF.replace("cpx11", "cpx21")
    .replace("taints      = []", f"taints      = {CUSTOM_TAINTS}")
    .replace(
        'taints = [], count = 1 },\n    { name = "control',
        f'taints = {CUSTOM_TAINTS}, count = 1 }},\n    {{ name = "control',
    )
    .replace('"hel1", labels = [], taints = []', f'"hel1", labels = [], taints = {CUSTOM_TAINTS}')
)
EKSCTL = """apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: shop, region: eu-west-1}
managedNodeGroups:
  - name: workers
    instanceType: m5.large
    desiredCapacity: 4
"""


@pytest.fixture
def kube_tf(tmp_path):
    """Where the definition is saved."""
    folder = tmp_path / "infra"
    folder.mkdir()
    return folder / "kube.tf"


@pytest.fixture
def run_again(unpend, kube_tf):
    """Runs a command on the definition as it is saved. The report must meet the schema."""

    def run(*arguments):
        ran = unpend(*arguments, "--pools", kube_tf, "-o", "json")
        assert ran.code in (0, 1), ran.err
        jsonschema.validate(ran.report, build_json_schema())
        return ran

    return run


@pytest.fixture
def run_on(run_again, kube_tf):
    """Saves a text as the definition, and runs a command on it."""

    def run(text, *arguments):
        kube_tf.write_text(text)
        return run_again(*arguments)

    return run


@pytest.fixture
def fix_eksctl_pool(unpend, dump, tmp_path):
    """The first fix for a pod that fits none of the full nodes of the group that an eksctl file defines."""

    def find_first_fix(text, node_count):
        path = tmp_path / "cluster.yaml"
        path.write_text(text)
        nodes = [node(f"n{number}", {"eks.amazonaws.com/nodegroup": "workers"}) for number in range(node_count)]
        fillers = [pod(f"q{number}", {"cpu": "2"}, on=f"n{number}") for number in range(node_count)]
        ran = unpend("fix", "--from", dump(*nodes, *fillers, pod("p", {"cpu": "1"})), "--pools", path, "-o", "json")
        return ran.pods["p"]["fixes"][0]

    return find_first_fix


def list_changed_lines(fix):
    """The lines that the fix's diff adds or removes, with runs of spaces collapsed."""
    lines = fix["delivery"]["diff"].splitlines()[2:]
    return [" ".join(line.split()) for line in lines if line[0] in "+-"]


def load_live_cluster(*, is_tainted):
    """The objects of the cluster that the bundled kube.tf made, with or without a taint on its control planes."""
    objects = read_demo_cluster("hetzner-autoscaler")
    for item in objects:
        if is_tainted and item["kind"] == "Node" and "control-plane" in item["metadata"]["name"]:
            item["spec"]["taints"].append(taint("custom", "yes"))
    return objects


def test_the_stuck_pod_is_predicted_from_the_file_alone(run_on):
    ran = run_on(KUBE_TF, "pools")
    [entry] = ran.report["pods"]
    assert ran.code == 1
    assert entry["summary"] == (
        "cluster-autoscaler fits no control plane: a cpx11 has 2Gi memory, the kubelet reserves 1800Mi, "
        "which leaves at most 248Mi, and the pod asks for 300Mi."
    )
    bounds = [(pool["name"], pool["min"], pool["max"]) for pool in ran.report["pools"]]
    assert bounds[-2:] == [("agent-cx41", 1, 1), ("autoscaler-cpx41", 1, 7)]


@pytest.mark.parametrize("with_dump", [False, True])
def test_one_control_plane_gets_4_gb(run_on, run_again, kube_tf, dump, with_dump):
    source = ["--from", dump(*read_demo_cluster("hetzner-autoscaler"))] if with_dump else []
    fix = run_on(KUBE_TF, "fix", *source).report["pods"][0]["fixes"][0]
    assert fix["delivery"]["kind"] == "terraform"
    assert list_changed_lines(fix) == ['- server_type = "cpx11",', '+ server_type = "cpx22",']
    assert "control-plane-nbg1 and control-plane-hel1, one at a time" in str(fix["sideEffects"])

    assert run_again("fix", *source, "--apply", "--yes").code == 0
    assert kube_tf.read_text() == KUBE_TF.replace("cpx11", "cpx22", 1)
    assert run_again("pools").code == 0
    assert run_again("pools", *source).code == 0


def test_a_pool_of_three_control_planes_gets_a_fourth_machine(run_on):
    lines = [
        line for line in KUBE_TF.splitlines() if "control-plane-nbg1" not in line and "control-plane-hel1" not in line
    ]
    text = "\n".join(lines).replace("count       = 1", "count       = 3")
    fix = run_on(text, "pools").report["pods"][0]["fixes"][0]
    assert all(line.startswith("+") for line in list_changed_lines(fix))
    assert "keep the number of control planes odd" in str(fix["sideEffects"])


@pytest.mark.parametrize("version", ["2.12.2", "3.1.0"])
def test_a_custom_taint_strands_the_autoscaler(run_on, version):
    ran = run_on(TAINTED_KUBE_TF.replace("2.12.2", version), "pools")
    entry = next(entry for entry in ran.report["pods"] if entry["name"] == "cluster-autoscaler")
    tolerate, drop = entry["fixes"][:2]
    assert tolerate["changes"][0]["patch"][0]["path"] == "/spec/template/spec/tolerations/-"
    assert "Terraform" in str(tolerate["sideEffects"])
    assert list_changed_lines(drop) == [f"- taints = {CUSTOM_TAINTS},", "+ taints = [],"]
    assert "cluster_autoscaler_tolerations" not in ran.out


def test_three_lists_alone_get_an_answer_for_each_range_of_versions(run_on, run_again):
    lists = KUBE_TF[KUBE_TF.index("  control_plane_nodepools") : KUBE_TF.rindex("}")]
    ran = run_on(lists, "pools")
    oldest, *between, newest = (versions["pods"] for versions in ran.report["moduleVersions"])
    assert ran.code == 1
    assert not oldest
    assert any(between)
    assert not newest
    codes = [run_again("pools", "--module-version", version).code for version in ("2.10.1", "2.12.2", "3.1.0")]
    assert codes == [0, 1, 0]


def test_a_size_that_cannot_be_evaluated_gives_no_verdict(run_on):
    ran = run_on('variable "size" {}\n' + KUBE_TF.replace('"cpx11"', "var.size"), "pools")
    entry = ran.pods["cluster-autoscaler"]
    assert (ran.code, entry["verdict"]) == (1, "unknown")
    assert "var.size" in entry["summary"]


def test_the_user_can_define_a_machine_type(run_on, tmp_path):
    path = tmp_path / "types.json"
    machine_type = {"name": "mine", "cpu": "2", "memory": "8Gi"}
    path.write_text(json.dumps({"machineTypesVersion": 1, "machineTypes": [machine_type]}))
    assert run_on(KUBE_TF.replace("cpx11", "mine"), "pools", "--pools", path).code == 0


def test_nodes_are_added_in_an_eksctl_file(fix_eksctl_pool):
    fix = fix_eksctl_pool(EKSCTL, node_count=4)
    assert fix["title"] == "Add 1 node to pool workers"
    assert "+ desiredCapacity: 5" in list_changed_lines(fix)


def test_a_count_past_the_maximum_raises_that_too(fix_eksctl_pool):
    text = EKSCTL.replace("desiredCapacity: 4", "desiredCapacity: 1\n    minSize: 0\n    maxSize: 1")
    fix = fix_eksctl_pool(text, node_count=1)
    assert fix["title"] == "Add 1 node to pool workers, raising its maximum from 1 to 2"
    assert {"+ desiredCapacity: 2", "+ maxSize: 2"} <= set(list_changed_lines(fix))


def test_a_single_machine_is_tainted_when_a_second_one_is_added(run_on, dump):
    text = f"control_plane_nodepools = [{format_pool('cp')}]\nagent_nodepools = [{format_pool('w', count=0)}]\n"
    deployment = workload("Deployment", replicas=2, on=["k3s-cp-abc"], requests={"cpu": "1500m"})
    ran = run_on(text, "fix", "--from", dump(node("k3s-cp-abc"), *deployment), "--module-version", "2.12.2")
    fix = next(fix for fix in ran.report["pods"][0]["fixes"] if fix["title"] == "Add 1 node to pool w")
    assert fix["changes"][-1]["patch"][0]["value"][0]["key"] == "node-role.kubernetes.io/control-plane"


@pytest.mark.parametrize("is_tainted", [False, True])
def test_a_dropped_taint_is_patched_off_only_where_a_node_has_it(run_on, dump, is_tainted):
    ran = run_on(TAINTED_KUBE_TF, "pools", "--from", dump(*load_live_cluster(is_tainted=is_tainted)))
    entry = ran.report["pods"][0]
    drop = next(fix for fix in entry["fixes"] if fix["title"].startswith("Drop"))
    assert any("patch node" in command for command in drop["delivery"]["commands"]) == is_tainted
    assert "disagrees" not in str(entry["advice"])


@pytest.mark.parametrize("words", ["is still a cpx11: apply the definition", "custom=yes:NoSchedule-"])
def test_nodes_that_lag_behind_their_definition_are_named(run_on, dump, words):
    ran = run_on(KUBE_TF.replace("cpx11", "cpx21"), "why", "--from", dump(*load_live_cluster(is_tainted=True)))
    assert words in str(ran.report["pods"][0]["advice"])


def test_the_text_joins_alike_versions_and_names_the_command_that_applies(unpend, kube_tf):
    kube_tf.write_text(KUBE_TF.replace('"2.12.2"', '">= 2.0"'))
    text = unpend("pools", "--pools", kube_tf).out
    assert "v2.10.2 to v2.21.0: cluster-autoscaler fits no control plane" in text
    assert "unpend fix deployment/cluster-autoscaler" in text
    assert "--pick" not in text


def test_a_file_of_another_kind_is_refused(unpend, dump):
    ran = unpend("pools", "--pools", dump(pod()))
    assert ran.code == 2
    assert "defines no node pools" in ran.err


def test_a_lower_request_does_not_count_on_the_advertised_memory(run_on):
    titles = [fix["title"] for fix in run_on(KUBE_TF, "pools").report["pods"][0]["fixes"]]
    assert [title for title in titles if "Lower" in title] == ["Lower the memory request from 300Mi to 80Mi"]


def test_a_fit_that_needs_all_the_advertised_memory_gets_a_warning(run_on):
    with_reservation = 'count       = 1\n      kubelet_args = ["kube-reserved=cpu=250m,memory=1700Mi"]'
    ran = run_on(KUBE_TF.replace("count       = 1", with_reservation), "pools")
    assert ran.code == 0
    assert "control-plane-fsn1-1" in str(ran.report["warnings"])


def test_taints_that_cannot_be_evaluated_give_no_all_clear(run_on):
    text = 'variable "t" {}\n' + TAINTED_KUBE_TF.replace(CUSTOM_TAINTS, "var.t")
    assert run_on(text, "pools").pods["cluster-autoscaler"]["verdict"] == "unknown"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        # The last two say that the type and its size were not checked.
        ({"server_type": "var.label"}, ["node-affinity", "other", "other"]),
        ({"labels": "var.tags"}, None),
    ],
)
def test_only_unknown_labels_leave_it_open_whether_a_selector_matches(run_on, dump, fields, expected):
    text = format_module(f"agent_nodepools = [{format_pool('web', **fields)}]")
    ran = run_on(text, "why", "--from", dump(node("a"), pod(nodeSelector={"disk": "ssd"})))
    assert scale_up_answer(ran.pods["p"]) == expected
