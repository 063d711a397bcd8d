"""A change of a kube-hetzner pool becomes an edit of the user's files that reaches no other pool."""

import codecs
from pathlib import Path

import pytest

from tests.sources.pools.hetzner_configs import DEMO_KUBE_TF, format_module, format_pool
from unpend.catalog.pool_definitions import PoolChange
from unpend.delivery.editing.diffs import format_unified_diff
from unpend.delivery.pools.hetzner import build_kube_hetzner_instructions
from unpend.model.objects.nodes import Taint
from unpend.sources.pools.hetzner.definitions import read_kube_hetzner

GPU_TAINT = Taint("gpu", "yes", "NoSchedule")
POOL_WITH_NODES_MAP = format_pool(
    "w", count=None, nodes='{ "0" = {}, "1" = { server_type = "cx43" } }', taints='["gpu=yes:NoSchedule"]'
)


@pytest.fixture
def change_pool(tmp_path):
    """Saves a text as kube.tf, and changes one of its pools. Gives the instructions, and the pools afterwards."""

    def read_pools():
        return {pool.name: pool for pool in read_kube_hetzner(str(tmp_path), None)[-1].pools}

    def change(text, pool_name, other_files=None, **change_fields):
        for file_name, content in {"kube.tf": text, **(other_files or {})}.items():
            (tmp_path / file_name).write_bytes(content if isinstance(content, bytes) else content.encode())
        instructions = build_kube_hetzner_instructions(PoolChange(read_pools()[pool_name], **change_fields))
        for edit in instructions.edits:
            Path(edit.path).write_bytes(edit.after)
        return instructions, read_pools()

    return change


def list_added_lines(instructions):
    lines = (line for edit in instructions.edits for line in format_unified_diff(edit).splitlines()[2:])
    return [line[1:].strip() for line in lines if line.startswith("+")]


def format_module_with_agents(*pools):
    return format_module(f"agent_nodepools = [{', '.join(pools)}]")


@pytest.mark.parametrize(("byte_order_mark", "newline"), [(b"", b"\n"), (codecs.BOM_UTF8, b"\r\n")])
def test_only_the_type_of_one_control_plane_changes(change_pool, tmp_path, byte_order_mark, newline):
    text = byte_order_mark + DEMO_KUBE_TF.read_bytes().replace(b"\n", newline)
    instructions, _ = change_pool(text, "control-plane-fsn1", machine_type="cx23")
    assert (instructions.kind, instructions.edits[0].after) == ("terraform", text.replace(b'"cpx11"', b'"cx23"', 1))
    assert instructions.commands == [f"terraform -chdir={tmp_path} plan", f"terraform -chdir={tmp_path} apply"]
    assert "powered off" in instructions.side_effects[0]


@pytest.mark.parametrize(
    "fields", [{"machine_type": "cx33"}, {"added_labels": (("a", "b"),)}, {"count": 5}, {"copy_as": "x"}]
)
def test_a_diff_never_touches_several_control_planes(change_pool, fields):
    instructions, _ = change_pool(format_module(), "cp", **fields)
    assert (instructions.kind, instructions.edits) == ("manual", ())
    assert "one machine at a time" in instructions.where


def test_an_autoscaled_pool_gets_its_maximum_and_a_label(change_pool):
    instructions, pools = change_pool(
        DEMO_KUBE_TF.read_text(), "autoscaler-cpx41", max=9, added_labels=(("a.io/b", "c"),)
    )
    assert list_added_lines(instructions) == ["max_nodes   = 9,", '"a.io/b" = "c"']
    assert (pools["autoscaler-cpx41"].max, pools["autoscaler-cpx41"].labels["a.io/b"]) == (9, "c")
    assert "does not reach existing nodes" in instructions.side_effects[-1]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('["gpu=yes:NoSchedule"]', "[]"),
        ('["a:NoExecute", "gpu=yes:NoSchedule"]', '["a:NoExecute"]'),
        ('["gpu=yes:NoSchedule", "a:NoExecute"]', '["a:NoExecute"]'),
        ('[\n "gpu=yes:NoSchedule", # why\n "a:NoExecute" # kept\n]', '[\n "a:NoExecute" # kept\n]'),
    ],
)
def test_a_taint_is_dropped_with_its_comma_and_its_comment(change_pool, before, after):
    instructions, _ = change_pool(
        format_module_with_agents(format_pool("w", taints=before)), "w", dropped_taints=(GPU_TAINT,)
    )
    assert instructions.edits[0].after.decode() == format_module_with_agents(format_pool("w", taints=after))


def test_a_label_replaces_that_of_its_key(change_pool):
    instructions, _ = change_pool(
        format_module_with_agents(format_pool("w", labels='["a=1", "b=1"]')), "w", added_labels=(("a", "2"), ("c", "3"))
    )
    assert instructions.edits[0].after.decode() == format_module_with_agents(
        format_pool("w", labels='["a=2", "b=1", "c=3"]')
    )


@pytest.mark.parametrize("name", ["autoscaler-cpx41", "agent-fsn1-cpx41"])
def test_a_copy_goes_to_the_end_of_its_list(change_pool, name):
    _, pools = change_pool(DEMO_KUBE_TF.read_text(), name, copy_as="big", machine_type="cx53", count=1)
    list_name = pools[name].origin.address[0]
    *_, last_pool = (pool for pool in pools.values() if pool.origin.address[0] == list_name)
    assert (last_pool.name, last_pool.machine_type, last_pool.labels) == ("big", "cx53", pools[name].labels)
    assert pools[name].machine_type == "cpx41"


def test_a_variable_of_one_pool_is_edited_where_it_is_set(change_pool):
    text = 'variable "size" { default = "cx23" }\n' + format_module_with_agents(
        format_pool("w", server_type="var.size")
    )
    instructions, _ = change_pool(text, "w", {"terraform.tfvars": 'size = "cx33" # mine\n'}, machine_type="cx43")
    assert [(Path(edit.path).name, edit.after) for edit in instructions.edits] == [
        ("terraform.tfvars", b'size = "cx43" # mine\n')
    ]


@pytest.mark.parametrize(
    "text",
    [
        format_module_with_agents(
            format_pool("w", server_type="local.size"), format_pool("v", server_type="local.size")
        ),
        format_module_with_agents(format_pool("w", server_type="local.size"))
        + 'resource "hcloud_server" "bastion" { server_type = local.size }',
    ],
)
def test_a_shared_value_is_overridden_in_place(change_pool, text):
    text = 'locals { size = "cx23" }\n' + text
    instructions, _ = change_pool(text, "w", machine_type="cx43")
    assert instructions.edits[0].after.decode() == text.replace("local.size", '"cx43"', 1)


def test_shared_parts_are_extended_in_place(change_pool):
    shared = f'locals {{\n base = {format_pool("x", labels="local.labels")}\n labels = ["a=b"]\n}}\n'
    text = shared + format_module('agent_nodepools = concat([local.base], [merge(local.base, { name = "w" })])')
    instructions, pools = change_pool(text, "w", count=4, added_labels=(("c", "d"),))
    assert instructions.edits[0].after.decode().startswith(shared)
    assert [(pools[name].count, "c" in pools[name].labels) for name in "xw"] == [(1, False), (4, True)]


def test_an_entry_that_a_loop_reads_is_edited_in_its_variable(change_pool):
    text = format_module(
        f"agent_nodepools = [for name, agent in var.agents : {format_pool('${name}', count='agent.count')}]"
    )
    other_files = {"terraform.tfvars.json": '{"agents": {"a": {"count": 1}, "b": {"count": 1}}}'}
    instructions, _ = change_pool('variable "agents" {}\n' + text, "b", other_files, count=3)
    assert list_added_lines(instructions) == ['{"agents": {"a": {"count": 1}, "b": {"count": 3}}}']
    instructions, pools = change_pool('variable "agents" {}\n' + text, "b", other_files, copy_as="c")
    assert list(pools) == ["cp", "a", "b", "c"]


def test_a_loop_over_all_control_planes_is_left_to_the_user(change_pool):
    text = format_module(
        control_plane='for location in ["fsn1", "nbg1", "hel1"] : ' + format_pool("cp-${location}", location="location")
    )
    instructions, _ = change_pool(text, "cp-fsn1", machine_type="cx33")
    assert (instructions.kind, instructions.edits) == ("manual", ())
    assert "set server_type to cx33" in instructions.where


def test_a_change_of_some_nodes_of_a_map_leaves_the_others_alone(change_pool):
    _, pools = change_pool(format_module_with_agents(POOL_WITH_NODES_MAP), "w-0", machine_type="cx33", count=2)
    assert [(pool.machine_type, pool.count) for pool in pools.values()][1:] == [("cx33", 2), ("cx43", 1)]
    _, pools = change_pool(
        format_module_with_agents(POOL_WITH_NODES_MAP), "w-1", copy_as="v", dropped_taints=(GPU_TAINT,)
    )
    assert (pools["v"].machine_type, pools["v"].taints, pools["w-1"].taints) == ("cx43", (), (GPU_TAINT,))
    instructions, _ = change_pool(format_module_with_agents(POOL_WITH_NODES_MAP), "w-1", dropped_taints=(GPU_TAINT,))
    assert "other nodes share" in instructions.where


def test_utf_16_is_not_rewritten(change_pool):
    instructions, _ = change_pool(format_module_with_agents(format_pool("w")).encode("utf-16"), "w", count=2)
    assert instructions.kind == "manual"
    assert "not plain UTF-8" in instructions.where


def test_growing_a_single_machine_warns_of_the_taint(change_pool):
    text = format_module(f"agent_nodepools = [{format_pool('w', count=0)}]", control_plane=format_pool("cp"))
    instructions, _ = change_pool(text, "w", count=1)
    assert "no longer a single machine" in instructions.side_effects[-1]
    instructions, _ = change_pool(format_module_with_agents(format_pool("w")), "w", count=2)
    assert instructions.side_effects == []
