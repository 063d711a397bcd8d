"""What the machines of a pool fix are, and where they go."""

import pytest

from tests.pools.builders import INSTANCE_TYPE, ONE_CPU, autoscaler_status, full_node, node_pool, scale_up_answer
from tests.support.builders import ZONE, claim, claim_volumes, expression, node, pod, spread, taint, volume
from unpend.catalog.machine_catalog import MachineCatalog
from unpend.catalog.machine_labels import with_labels_of_type

FAMILY = "cloud.google.com/machine-family"
UNREACHABLE = [taint("node.kubernetes.io/unreachable")]
EKSCTL = """apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: shop, region: eu-west-1}
managedNodeGroups:
  - name: web
    instanceType: m5.large
    desiredCapacity: 1
  - name: batch
    instanceType: m5.large
    desiredCapacity: 0
    labels: {role: batch}
"""


@pytest.fixture
def ask_for_fixes(unpend, dump, tmp_path):
    def find_entry(*objects, eksctl=False):
        (tmp_path / "c.yaml").write_text(EKSCTL)
        flags = ["--pools", tmp_path / "c.yaml"] if eksctl else []
        return unpend("fix", "--from", dump(*objects), "-o", "json", *flags).pods["p"]

    return find_entry


def list_pool_fixes(entry):
    return [fix for fix in entry["fixes"] if any(change["action"] == "assume" for change in fix["changes"])]


def list_new_zones(fix):
    return [change["manifest"]["metadata"]["labels"][ZONE] for change in fix["changes"] if change["manifest"]]


def gke_node(name="a"):
    return node(name, {"cloud.google.com/gke-nodepool": "web", INSTANCE_TYPE: "e2-standard-2", FAMILY: "e2"})


def pod_with_volume_in(zone):
    return pod("p", volumes=claim_volumes("data")), claim(volume="pv"), volume(needs={ZONE: zone})


@pytest.mark.parametrize(
    ("machine_type", "sentence"),
    [
        ("m5.large", "It adds 1 m5.large machine with 2 CPUs and 8Gi of memory."),
        ("odd", "It adds 1 odd machine with 2 CPUs and 4Gi of memory."),
    ],
)
def test_new_machines_have_a_type_and_a_size(ask_for_fixes, machine_type, sentence):
    entry = ask_for_fixes(*full_node(labels={INSTANCE_TYPE: machine_type}), pod("p", ONE_CPU))
    assert sentence in list_pool_fixes(entry)[0]["sideEffects"]


def test_a_far_larger_machine_gets_a_pool_of_its_own(ask_for_fixes):
    copy, replacement = list_pool_fixes(ask_for_fixes(*full_node(), pod("p", {"cpu": "12"})))
    assert (copy["title"], copy["risk"]) == ("Add a pool web-large with 1 node of type c6i.4xlarge", "medium")
    assert replacement["risk"] == "high"


def test_a_new_type_keeps_the_family_that_a_pod_selects(ask_for_fixes):
    huge = pod("p", {"memory": "150Gi"})
    assert "n2-" in list_pool_fixes(ask_for_fixes(gke_node(), huge))[0]["title"]
    assert not list_pool_fixes(ask_for_fixes(gke_node(), pod("p", {"memory": "150Gi"}, nodeSelector={FAMILY: "e2"})))
    # A pod that runs in the pool rules out a change of the pool, but not a copy of it.
    fixes = list_pool_fixes(ask_for_fixes(gke_node(), huge, pod("q", on="a", nodeSelector={FAMILY: "e2"})))
    assert [fix["title"].split(" with ")[0] for fix in fixes] == ["Add a pool web-large"]


@pytest.mark.parametrize(
    ("type_name", "key", "value"),
    [
        ("n2-standard-8", FAMILY, "n2"),
        ("custom-4-8192", FAMILY, "n1"),
        ("r5.xlarge", "beta.kubernetes.io/instance-type", "r5.xlarge"),
        ("r5.xlarge", "karpenter.k8s.aws/instance-family", "r5"),
        ("r5.xlarge", "karpenter.k8s.aws/instance-network-bandwidth", None),
        ("Standard_D8s_v5", "kubernetes.azure.com/sku-cpu", "8"),
        ("r5.xlarge", "team", "old"),
    ],
)
def test_labels_follow_the_type(type_name, key, value):
    assert with_labels_of_type({INSTANCE_TYPE: "old", key: "old"}, MachineCatalog().find(type_name)).get(key) == value


def test_a_pool_at_zero_has_the_clusters_zones(ask_for_fixes):
    nodes = *full_node(), *full_node("b", {ZONE: "z2"})
    spread_pod = pod("p", labels={"app": "web"}, nodeSelector={"role": "batch"}, topologySpreadConstraints=[spread()])
    assert ask_for_fixes(*nodes, spread_pod, eksctl=True)["fixes"][0]["title"] == "Add 1 node to pool batch"
    [fix] = list_pool_fixes(ask_for_fixes(*nodes, pod("p", nodeSelector={"role": "batch", ZONE: "z2"}), eksctl=True))
    assert "does not say which zones it has" in str(fix["sideEffects"])


def test_no_node_is_added_in_a_zone_that_is_down(ask_for_fixes):
    nodes = *full_node("a", taints=UNREACHABLE), *full_node("b", taints=UNREACHABLE), *full_node("c", {ZONE: "z2"})
    [fix] = list_pool_fixes(ask_for_fixes(*nodes, pod("p", ONE_CPU)))
    assert list_new_zones(fix) == ["z2"]
    assert "also spans z1, where every node is down" in str(fix["sideEffects"])
    entry = ask_for_fixes(*nodes, autoscaler_status(max_size=9), *pod_with_volume_in("z1"))
    assert (list_pool_fixes(entry), scale_up_answer(entry)) == ([], ["other"])


def test_one_dead_node_is_no_outage_of_its_zone(ask_for_fixes):
    entry = ask_for_fixes(*full_node("a", taints=UNREACHABLE), *full_node("c", {ZONE: "z2"}), *pod_with_volume_in("z1"))
    assert list_new_zones(entry["fixes"][0]) == ["z1"]


def test_a_volumes_empty_zone_gets_a_pool(ask_for_fixes):
    nodes = full_node(labels={ZONE: "eu-west-1a"})
    fix = ask_for_fixes(*nodes, *pod_with_volume_in("eu-west-1c"), eksctl=True)["fixes"][0]
    assert (fix["title"], list_new_zones(fix)) == ("Add a pool web-1c with 1 node in zone eu-west-1c", ["eu-west-1c"])
    assert "eu-west-1c" in fix["delivery"]["diff"]
    assert fix["delivery"]["commands"][0].endswith("--include=web-1c")
    assert not ask_for_fixes(*nodes, *pod_with_volume_in("us-east-1a"), eksctl=True)["fixes"]


def test_karpenter_adds_a_node_in_a_volumes_empty_zone(ask_for_fixes):
    zones = expression(ZONE, "In", "z1", "z3")
    entry = ask_for_fixes(node("a", {ZONE: "z1"}), node_pool(zones), *pod_with_volume_in("z3"))
    assert list_new_zones(entry["fixes"][0]) == ["z3"]


@pytest.mark.parametrize(("zone", "offered"), [("eu-west-1c", True), ("us-east-1a", False), ("eu-west-1b", False)])
def test_without_pools_a_volumes_empty_zone_gets_a_node(ask_for_fixes, zone, offered):
    nodes = node("worker-1", {ZONE: "eu-west-1a"}), node("worker-2", {ZONE: "eu-west-1b"}, taints=UNREACHABLE)
    fixes = list_pool_fixes(ask_for_fixes(*nodes, *pod_with_volume_in(zone)))
    assert [(fix["title"], list_new_zones(fix)) for fix in fixes] == (
        [(f"Add a node like worker-1 in zone {zone}", [zone])] if offered else []
    )


def test_a_cluster_without_gpus_gets_a_pool_with_one(ask_for_fixes):
    training = pod("p", {"nvidia.com/gpu": "1"})
    [fix] = ask_for_fixes(*full_node(), training)["fixes"]
    assert fix["title"] == "Add a pool web-gpu with 1 node of type g4dn.xlarge"
    assert "device plugin" in str(fix["sideEffects"])
    # A machine that offers none of its GPUs lacks the plugin, and a second one would too.
    idle = node("g", {"eks.amazonaws.com/nodegroup": "ml", INSTANCE_TYPE: "g5.xlarge"})
    assert "web-gpu" not in str(ask_for_fixes(*full_node(), idle, training)["fixes"])


def test_a_pool_of_another_architecture_is_high_risk(ask_for_fixes):
    nodes = full_node(labels={"kubernetes.io/arch": "amd64"})
    [fix] = ask_for_fixes(*nodes, pod("p", nodeSelector={"kubernetes.io/arch": "arm64"}))["fixes"]
    assert (fix["title"], fix["risk"]) == ("Add a pool web-arm64 with 1 node of type m7g.large", "high")
    assert "crashes if its image is not built for arm64" in str(fix["sideEffects"])
