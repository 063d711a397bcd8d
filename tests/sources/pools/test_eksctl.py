from pathlib import Path

import pytest

from unpend.catalog.machine_catalog import MachineCatalog
from unpend.catalog.pool_definitions import PoolChange
from unpend.delivery.editing.diffs import format_unified_diff
from unpend.delivery.pools.eksctl import build_eksctl_instructions
from unpend.errors import InputError
from unpend.sources.formats.content import read_input
from unpend.sources.formats.json_or_yaml import parse_documents
from unpend.sources.pools import eksctl

CONFIG = """\
kind: Note
---
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: shop, region: eu-west-1, version: 1.30}
availabilityZones: [eu-west-1a, eu-west-1b]
managedNodeGroups:
  - name: web
    instanceType: t3.medium  # cheap
    minSize: 1
    desiredCapacity: 2
    maxSize: 3
    maxPodsPerNode: 40
    labels: {public: true}
  - name: spot
    spot: true
    instanceTypes: [m5.2xlarge, m5.large]
    availabilityZones: [eu-west-1b]
    taints:
      - {key: spot, effect: NoSchedule}
nodeGroups:
  - name: old
    amiFamily: WindowsServer2022FullContainer
    taints:
      a: "b:NoExecute"
      c: ":NoSchedule"
  - name: picked
    instanceSelector: {vCPUs: 2}
    desiredCapacity: 0
"""
CLUSTER = "--cluster=shop --region=eu-west-1"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def definition(text=CONFIG):
    Path("c.yaml").write_text(text)
    return eksctl.read_eksctl_config(parse_documents(read_input("c.yaml"))[1], "c.yaml", 1)


def pool(name, text=CONFIG):
    return next(one for one in definition(text).pools if one.name == name)


def changed_lines(result):
    return [line for line in format_unified_diff(result.edits[0]).splitlines()[2:] if not line.startswith("@")]


def test_a_managed_group():
    web = pool("web")
    assert (web.machine_type, web.count, web.min, web.max) == ("t3.medium", 2, 1, 3)
    assert (web.autoscaler, web.zones) == ("cluster-autoscaler", ("eu-west-1a", "eu-west-1b"))
    assert web.labels["public"] == "true"
    assert web.member_labels == {"eks.amazonaws.com/nodegroup": "web"}
    assert web.reservation_rule(MachineCatalog().find("t3.medium")).pods == 40
    assert definition().kube_version == "1.30"


def test_of_several_types_the_smallest_counts():
    spot = pool("spot")
    assert (spot.machine_type, spot.zones) == ("m5.large", ("eu-west-1b",))
    assert spot.labels["eks.amazonaws.com/capacityType"] == "SPOT"
    assert definition().warnings == ["c.yaml: pool spot has 2 instance types; the smallest, m5.large, is simulated"]


def test_defaults_and_taints_as_a_map():
    old, picked = pool("old"), pool("picked")
    assert (old.machine_type, old.count, old.min, old.max, old.autoscaler) == ("m5.large", 2, 2, 2, "")
    assert list(map(str, old.taints)) == ["a=b:NoExecute", "c:NoSchedule"]
    assert old.labels["kubernetes.io/os"] == "windows"
    assert (picked.machine_type, picked.max) == (None, 1)
    assert "instanceSelector" in picked.unknown_values[0]


@pytest.mark.parametrize("document", [None, [], {"apiVersion": "v1", "kind": "ClusterConfig"}])
def test_other_documents_are_left_alone(document):
    assert eksctl.read_eksctl_config(document, "c.yaml", 0) is None


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("minSize: 1", "minSize: one", r"Expected `int.*managedNodeGroups\[0\].minSize"),
        ("minSize: 1", "minSize: 9", r"managedNodeGroups\[0\]: minSize 9.*out of order"),
        ("b:NoExecute", "b", r"nodeGroups\[0\].taints: a taint needs"),
        ("name: old", "name: web", "two node groups are named web"),
    ],
)
def test_bad_input_names_its_place(old, new, cause):
    with pytest.raises(InputError, match=f"^c.yaml: {cause}"):
        definition(CONFIG.replace(old, new))


def test_a_higher_maximum_leaves_the_count_and_the_machines():
    result = build_eksctl_instructions(PoolChange(pool("web"), max=6))
    assert changed_lines(result) == ["-    maxSize: 3", "+    maxSize: 6"]
    assert result.commands == [f"eksctl scale nodegroup {CLUSTER} --name=web --nodes-max=6"]
    assert result.side_effects == ["No machine is replaced or restarted."]


def test_more_nodes_move_the_bounds_as_far_as_needed():
    assert (
        build_eksctl_instructions(PoolChange(pool("web"), count=4)).commands[0].endswith("web --nodes=4 --nodes-max=4")
    )
    result = build_eksctl_instructions(PoolChange(pool("old"), count=3))
    assert changed_lines(result) == ["+    desiredCapacity: 3"]
    assert result.commands[0].endswith("old --nodes=3 --nodes-min=3 --nodes-max=3")


def test_a_new_type_needs_a_new_group_under_a_free_name():
    result = build_eksctl_instructions(
        PoolChange(pool("web", CONFIG.replace("picked", "web-v2")), machine_type="t3.large")
    )
    assert changed_lines(result)[2:] == ["+  - name: web-v3", "+    instanceType: t3.large  # cheap"]
    assert result.commands == [
        "eksctl create nodegroup --config-file=c.yaml --include=web-v3",
        f"eksctl drain nodegroup {CLUSTER} --name=web",
        f"eksctl delete nodegroup {CLUSTER} --name=web",
    ]
    assert "replaces every machine of web" in result.side_effects[0]


def test_a_list_keeps_the_types_that_are_large_enough():
    result = build_eksctl_instructions(PoolChange(pool("spot"), machine_type="m5.xlarge"))
    assert "+    instanceTypes: [m5.xlarge, m5.2xlarge]" in changed_lines(result)


@pytest.mark.parametrize(("name", "left"), [("spot", []), ("old", ["c:NoSchedule"])])
def test_dropping_a_taint(name, left):
    result = build_eksctl_instructions(PoolChange(pool(name), dropped_taints=pool(name).taints[:1]))
    assert list(map(str, pool(f"{name}-v2", result.edits[0].after.decode()).taints)) == left


def test_only_a_managed_group_takes_a_label_in_place():
    label = (("tier", "1"),)
    result = build_eksctl_instructions(PoolChange(pool("web"), added_labels=label))
    assert result.commands == [f"eksctl set labels {CLUSTER} --nodegroup=web --labels=tier=1"]
    assert pool("web", result.edits[0].after.decode()).labels["tier"] == "1"
    assert (
        build_eksctl_instructions(PoolChange(pool("old"), added_labels=label)).commands[0].endswith("--include=old-v2")
    )


def test_a_copy_leaves_the_group_alone():
    result = build_eksctl_instructions(PoolChange(pool("web"), machine_type="m5.large", count=1, copy_as="big"))
    assert all(line.startswith("+") for line in changed_lines(result))
    big = pool("big", result.edits[0].after.decode())
    assert (big.machine_type, big.count, big.labels["public"]) == ("m5.large", 1, "true")
    assert result.commands == ["eksctl create nodegroup --config-file=c.yaml --include=big"]


def test_what_an_anchor_shares_is_left_to_the_user():
    text = CONFIG.replace("{public: true}", "&all {public: true}").replace("spot: true", "labels: *all")
    result = build_eksctl_instructions(PoolChange(pool("web", text), added_labels=(("a", "b"),)))
    assert (result.kind, result.edits) == ("manual", ())
    assert result.where.endswith("In node group web: add the label a=b.")
