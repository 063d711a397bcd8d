"""A change of a node group becomes an edit of the eksctl file, with the commands that carry it out."""

import pytest

from tests.sources.pools.eksctl_configs import CONFIG, read_pool
from unpend.catalog.pool_definitions import PoolChange
from unpend.delivery.editing.diffs import format_unified_diff
from unpend.delivery.pools.eksctl import build_eksctl_instructions

CLUSTER_FLAGS = "--cluster=shop --region=eu-west-1"


@pytest.fixture(autouse=True)
def _work_in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def change_pool(name, text=CONFIG, **change_fields):
    return build_eksctl_instructions(PoolChange(read_pool(name, text), **change_fields))


def read_edited_pool(name, instructions):
    return read_pool(name, instructions.edits[0].after.decode())


def list_changed_lines(instructions):
    lines = format_unified_diff(instructions.edits[0]).splitlines()[2:]
    return [line for line in lines if not line.startswith("@")]


def test_a_higher_maximum_leaves_the_count_and_the_machines():
    instructions = change_pool("web", max=6)
    assert list_changed_lines(instructions) == ["-    maxSize: 3", "+    maxSize: 6"]
    assert instructions.commands == [f"eksctl scale nodegroup {CLUSTER_FLAGS} --name=web --nodes-max=6"]
    assert instructions.side_effects == ["No machine is replaced or restarted."]


def test_more_nodes_move_the_bounds_as_far_as_needed():
    assert change_pool("web", count=4).commands[0].endswith("web --nodes=4 --nodes-max=4")
    instructions = change_pool("old", count=3)
    assert list_changed_lines(instructions) == ["+    desiredCapacity: 3"]
    assert instructions.commands[0].endswith("old --nodes=3 --nodes-min=3 --nodes-max=3")


def test_a_new_type_needs_a_new_group_under_a_free_name():
    instructions = change_pool("web", CONFIG.replace("picked", "web-v2"), machine_type="t3.large")
    assert list_changed_lines(instructions)[2:] == ["+  - name: web-v3", "+    instanceType: t3.large  # cheap"]
    assert instructions.commands == [
        "eksctl create nodegroup --config-file=c.yaml --include=web-v3",
        f"eksctl drain nodegroup {CLUSTER_FLAGS} --name=web",
        f"eksctl delete nodegroup {CLUSTER_FLAGS} --name=web",
    ]
    assert "replaces every machine of web" in instructions.side_effects[0]


def test_a_list_keeps_the_types_that_are_large_enough():
    instructions = change_pool("spot", machine_type="m5.xlarge")
    assert "+    instanceTypes: [m5.xlarge, m5.2xlarge]" in list_changed_lines(instructions)


@pytest.mark.parametrize(("name", "remaining_taints"), [("spot", []), ("old", ["c:NoSchedule"])])
def test_a_taint_is_dropped_from_a_list_or_a_map(name, remaining_taints):
    instructions = change_pool(name, dropped_taints=read_pool(name).taints[:1])
    replacement = read_edited_pool(f"{name}-v2", instructions)
    assert list(map(str, replacement.taints)) == remaining_taints


def test_only_a_managed_group_takes_a_label_in_place():
    labels = (("tier", "1"),)
    instructions = change_pool("web", added_labels=labels)
    assert instructions.commands == [f"eksctl set labels {CLUSTER_FLAGS} --nodegroup=web --labels=tier=1"]
    assert read_edited_pool("web", instructions).labels["tier"] == "1"
    assert change_pool("old", added_labels=labels).commands[0].endswith("--include=old-v2")


def test_a_copy_leaves_the_group_alone():
    instructions = change_pool("web", machine_type="m5.large", count=1, copy_as="big")
    assert all(line.startswith("+") for line in list_changed_lines(instructions))
    big = read_edited_pool("big", instructions)
    assert (big.machine_type, big.count, big.labels["public"]) == ("m5.large", 1, "true")
    assert instructions.commands == ["eksctl create nodegroup --config-file=c.yaml --include=big"]


def test_what_an_anchor_shares_is_left_to_the_user():
    text = CONFIG.replace("{public: true}", "&all {public: true}").replace("spot: true", "labels: *all")
    instructions = change_pool("web", text, added_labels=(("a", "b"),))
    assert (instructions.kind, instructions.edits) == ("manual", ())
    assert instructions.where.endswith("In node group web: add the label a=b.")
