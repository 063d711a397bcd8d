import codecs
from pathlib import Path

import pytest

from tests.sources.pools.test_hetzner import REPORT, module, pool
from unpend.catalog.pool_definitions import PoolChange
from unpend.delivery.editing.diffs import format_unified_diff
from unpend.delivery.pools.hetzner import build_kube_hetzner_instructions
from unpend.model.objects.nodes import Taint
from unpend.sources.pools.hetzner.definitions import read_kube_hetzner

GPU = Taint("gpu", "yes", "NoSchedule")
NODES = pool("w", count=None, nodes='{ "0" = {}, "1" = { server_type = "cx43" } }', taints='["gpu=yes:NoSchedule"]')


@pytest.fixture
def edit(tmp_path):
    """Applies the change. Gives its instructions, and the pools afterwards."""

    def pools():
        return {one.name: one for one in read_kube_hetzner(str(tmp_path), None)[-1].pools}

    def apply(text, name, beside=None, **fields):
        for file, content in {"kube.tf": text, **(beside or {})}.items():
            (tmp_path / file).write_bytes(content if isinstance(content, bytes) else content.encode())
        result = build_kube_hetzner_instructions(PoolChange(pools()[name], **fields))
        for one in result.edits:
            Path(one.path).write_bytes(one.after)
        return result, pools()

    return apply


def added(result):
    lines = (line for one in result.edits for line in format_unified_diff(one).splitlines()[2:])
    return [line[1:].strip() for line in lines if line.startswith("+")]


def agents(*pools):
    return module(f"agent_nodepools = [{', '.join(pools)}]")


@pytest.mark.parametrize(("mark", "newline"), [(b"", b"\n"), (codecs.BOM_UTF8, b"\r\n")])
def test_only_the_type_of_one_control_plane_changes(edit, tmp_path, mark, newline):
    text = mark + REPORT.read_bytes().replace(b"\n", newline)
    result, _ = edit(text, "control-plane-fsn1", machine_type="cx23")
    assert (result.kind, result.edits[0].after) == ("terraform", text.replace(b'"cpx11"', b'"cx23"', 1))
    assert result.commands == [f"terraform -chdir={tmp_path} plan", f"terraform -chdir={tmp_path} apply"]
    assert "powered off" in result.side_effects[0]


@pytest.mark.parametrize(
    "fields", [{"machine_type": "cx33"}, {"added_labels": (("a", "b"),)}, {"count": 5}, {"copy_as": "x"}]
)
def test_a_diff_never_touches_several_control_planes(edit, fields):
    result, _ = edit(module(), "cp", **fields)
    assert (result.kind, result.edits) == ("manual", ())
    assert "one machine at a time" in result.where


def test_bounds_and_labels_of_an_autoscaled_pool(edit):
    result, pools = edit(REPORT.read_text(), "autoscaler-cpx41", max=9, added_labels=(("a.io/b", "c"),))
    assert added(result) == ["max_nodes   = 9,", '"a.io/b" = "c"']
    assert (pools["autoscaler-cpx41"].max, pools["autoscaler-cpx41"].labels["a.io/b"]) == (9, "c")
    assert "does not reach existing nodes" in result.side_effects[-1]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('["gpu=yes:NoSchedule"]', "[]"),
        ('["a:NoExecute", "gpu=yes:NoSchedule"]', '["a:NoExecute"]'),
        ('["gpu=yes:NoSchedule", "a:NoExecute"]', '["a:NoExecute"]'),
        ('[\n "gpu=yes:NoSchedule", # why\n "a:NoExecute" # kept\n]', '[\n "a:NoExecute" # kept\n]'),
    ],
)
def test_dropping_a_taint(edit, before, after):
    result, _ = edit(agents(pool("w", taints=before)), "w", dropped_taints=(GPU,))
    assert result.edits[0].after.decode() == agents(pool("w", taints=after))


def test_a_label_replaces_that_of_its_key(edit):
    result, _ = edit(agents(pool("w", labels='["a=1", "b=1"]')), "w", added_labels=(("a", "2"), ("c", "3")))
    assert result.edits[0].after.decode() == agents(pool("w", labels='["a=2", "b=1", "c=3"]'))


@pytest.mark.parametrize("name", ["autoscaler-cpx41", "agent-fsn1-cpx41"])
def test_a_copy_goes_to_the_end_of_its_list(edit, name):
    _, pools = edit(REPORT.read_text(), name, copy_as="big", machine_type="cx53", count=1)
    listed = [one for one in pools.values() if one.origin.address[0] == pools[name].origin.address[0]]
    assert (listed[-1].name, listed[-1].machine_type, listed[-1].labels) == ("big", "cx53", pools[name].labels)
    assert pools[name].machine_type == "cpx41"


def test_a_variable_of_one_pool_is_edited_where_it_is_set(edit):
    text = 'variable "size" { default = "cx23" }\n' + agents(pool("w", server_type="var.size"))
    result, _ = edit(text, "w", {"terraform.tfvars": 'size = "cx33" # mine\n'}, machine_type="cx43")
    assert [(Path(one.path).name, one.after) for one in result.edits] == [
        ("terraform.tfvars", b'size = "cx43" # mine\n')
    ]


@pytest.mark.parametrize(
    "text",
    [
        agents(pool("w", server_type="local.size"), pool("v", server_type="local.size")),
        agents(pool("w", server_type="local.size")) + 'resource "hcloud_server" "bastion" { server_type = local.size }',
    ],
)
def test_a_shared_value_is_overridden_in_place(edit, text):
    text = 'locals { size = "cx23" }\n' + text
    result, _ = edit(text, "w", machine_type="cx43")
    assert result.edits[0].after.decode() == text.replace("local.size", '"cx43"', 1)


def test_shared_parts_are_extended_in_place(edit):
    shared = f'locals {{\n base = {pool("x", labels="local.labels")}\n labels = ["a=b"]\n}}\n'
    text = shared + module('agent_nodepools = concat([local.base], [merge(local.base, { name = "w" })])')
    result, pools = edit(text, "w", count=4, added_labels=(("c", "d"),))
    assert result.edits[0].after.decode().startswith(shared)
    assert [(pools[name].count, "c" in pools[name].labels) for name in "xw"] == [(1, False), (4, True)]


def test_an_entry_that_a_loop_reads(edit):
    text = module(f"agent_nodepools = [for name, one in var.agents : {pool('${name}', count='one.count')}]")
    beside = {"terraform.tfvars.json": '{"agents": {"a": {"count": 1}, "b": {"count": 1}}}'}
    result, _ = edit('variable "agents" {}\n' + text, "b", beside, count=3)
    assert added(result) == ['{"agents": {"a": {"count": 1}, "b": {"count": 3}}}']
    result, pools = edit('variable "agents" {}\n' + text, "b", beside, copy_as="c")
    assert list(pools) == ["cp", "a", "b", "c"]


def test_a_loop_over_all_control_planes_is_left_to_the_user(edit):
    text = module(control_plane='for at in ["fsn1", "nbg1", "hel1"] : ' + pool("cp-${at}", location="at"))
    result, _ = edit(text, "cp-fsn1", machine_type="cx33")
    assert (result.kind, result.edits) == ("manual", ())
    assert "set server_type to cx33" in result.where


def test_one_shape_of_a_nodes_map(edit):
    _, pools = edit(agents(NODES), "w-0", machine_type="cx33", count=2)
    assert [(one.machine_type, one.count) for one in pools.values()][1:] == [("cx33", 2), ("cx43", 1)]
    _, pools = edit(agents(NODES), "w-1", copy_as="v", dropped_taints=(GPU,))
    assert (pools["v"].machine_type, pools["v"].taints, pools["w-1"].taints) == ("cx43", (), (GPU,))
    result, _ = edit(agents(NODES), "w-1", dropped_taints=(GPU,))
    assert "other nodes share" in result.where


def test_utf_16_is_not_rewritten(edit):
    result, _ = edit(agents(pool("w")).encode("utf-16"), "w", count=2)
    assert (result.kind, "not plain UTF-8" in result.where) == ("manual", True)


def test_growing_a_single_machine_warns_of_the_taint(edit):
    text = module(f"agent_nodepools = [{pool('w', count=0)}]", control_plane=pool("cp"))
    assert "no longer a single machine" in edit(text, "w", count=1)[0].side_effects[-1]
    assert edit(agents(pool("w")), "w", count=2)[0].side_effects == []
