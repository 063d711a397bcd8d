"""A change of an EKS, GKE or AKS pool becomes an edit of the .tf files beside the plan."""

import pytest

from unpend.catalog.pool_definitions import PoolChange, PoolOrigin, PoolSpec
from unpend.delivery.pools.terraform import build_terraform_instructions
from unpend.model.objects.nodes import Taint

GPU_TAINT = Taint("gpu", "yes", "NoSchedule")
EKS_TAINT_BLOCK = """  taint {
    key    = "gpu"
    value  = "yes"
    effect = "NO_SCHEDULE"
  }
"""
EKS = f"""resource "aws_eks_node_group" "w" {{
  node_group_name = "w"
  instance_types  = ["small"] # cheap
  scaling_config {{
    desired_size = 2
    min_size     = 1
    max_size     = 3
  }}
{EKS_TAINT_BLOCK}}}
"""
EKS_MODULE = """module "eks" {
  eks_managed_node_groups = {
    w = {
      instance_types = ["small"]
      taints = {
        gpu = { key = "gpu", value = "yes", effect = "NO_SCHEDULE" }
      }
    }
  }
}
"""
GKE = """resource "google_container_node_pool" "w" {
  name = "w"
  autoscaling {
    min_node_count = 0
    max_node_count = 1
  }
  node_config { machine_type = "small" }
}
"""
AKS = """resource "azurerm_kubernetes_cluster_node_pool" "w" {
  name        = "w"
  vm_size     = var.size
  node_taints = ["gpu=yes:NoSchedule"]
}
variable "size" { default = "small" }
"""
ADDRESS_IN_MODULE = 'module.eks.module.eks_managed_node_group["w"].aws_eks_node_group.this[0]'
ADDRESSES = {
    EKS: "aws_eks_node_group.w",
    EKS_MODULE: ADDRESS_IN_MODULE,
    GKE: "google_container_node_pool.w",
    AKS: "azurerm_kubernetes_cluster_node_pool.w",
}


def with_lifecycle(text, setting):
    """Adds a lifecycle block to the resource that the text starts with."""
    return text.replace("{\n", f"{{\n  lifecycle {{\n    {setting}\n  }}\n", 1)


@pytest.fixture
def change_pool(tmp_path):
    """Changes the pool that a text defines. Gives the instructions, and the edited text if there is one."""

    def change(text, address=None, autoscaler="cluster-autoscaler", **change_fields):
        address = address or ADDRESSES[text]
        resource_type = address.split(".")[-2]
        (tmp_path / "main.tf").write_text(text)
        (tmp_path / "plan.json").write_text("{}")
        pool = PoolSpec(
            name="w",
            origin=PoolOrigin("terraform", str(tmp_path / "plan.json"), (address, resource_type)),
            machine_type="small",
            count=2,
            min=1,
            max=3,
            autoscaler=autoscaler,
            zones=("a", "b", "c"),
        )
        instructions = build_terraform_instructions(PoolChange(pool, **change_fields))
        edited_text = instructions.edits[0].after.decode() if instructions.edits else None
        return instructions, edited_text

    return change


def test_an_eks_node_group_gets_its_type_and_sizes_and_loses_a_taint_block(change_pool):
    instructions, text = change_pool(EKS, machine_type="large", count=4, dropped_taints=(GPU_TAINT,))
    assert text == EKS.replace("small", "large").replace("= 2", "= 4").replace("= 3", "= 4").replace(
        EKS_TAINT_BLOCK, ""
    )
    assert "replaces every node" in instructions.side_effects[0]


def test_an_entry_of_the_eks_module_is_edited_in_place(change_pool):
    _, text = change_pool(EKS_MODULE, max=5, added_labels=(("a", "b"),), dropped_taints=(GPU_TAINT,))
    assert '      taints = {\n      }\n      max_size = 5\n      labels = { a = "b" }\n' in text


def test_the_eks_module_ignores_desired_size(change_pool):
    instructions, text = change_pool(EKS_MODULE, count=3)
    assert (instructions.kind, text) == ("manual", None)
    assert "desiredSize=3" in instructions.where
    instructions, text = change_pool(EKS_MODULE, count=5)
    assert "max_size = 5" in text
    assert "desiredSize=5" in instructions.side_effects[-1]


@pytest.mark.parametrize(
    ("count_argument", "setting", "is_ignored"),
    [
        ("node_count", "ignore_changes = [initial_node_count]", False),
        ("node_count", "replace_triggered_by = [terraform_data.node_count]", False),
        ("node_count", "ignore_changes = [version, node_count]", True),
        ("node_count", "ignore_changes = all", True),
        ("initial_node_count", "ignore_changes = [initial_node_count]", True),
        ("initial_node_count", "ignore_changes = [node_count]", False),
    ],
)
def test_a_gke_count_is_ignored_only_if_its_own_argument_is(change_pool, count_argument, setting, is_ignored):
    original = with_lifecycle(f'resource "google_container_node_pool" "w" {{\n  {count_argument} = 0\n}}\n', setting)
    instructions, text = change_pool(original, ADDRESSES[GKE], autoscaler="", count=3)
    assert text == (None if is_ignored else original.replace("= 0", "= 1"))
    assert ("ignore this count" in str(instructions)) == is_ignored
    assert ("replaces pool" in str(instructions)) == (count_argument == "initial_node_count" and not is_ignored)


@pytest.mark.parametrize(
    "ignored", ["scaling_config[0].desired_size", "scaling_config.0.desired_size", '"scaling_config[0].desired_size"']
)
def test_an_ignored_desired_size_leaves_the_maximum_to_terraform(change_pool, ignored):
    original = with_lifecycle(EKS, f"ignore_changes = [{ignored}]")
    instructions, text = change_pool(original, ADDRESSES[EKS], count=5)
    assert "max_size     = 5" in text
    assert "desiredSize=5" in instructions.side_effects[-1]


def test_an_ignored_maximum_leaves_the_count_to_terraform(change_pool):
    original = with_lifecycle(EKS, "ignore_changes = [scaling_config[0].max_size]")
    instructions, text = change_pool(original, ADDRESSES[EKS], count=3)
    assert (text, instructions.side_effects) == (original.replace("= 2", "= 3"), [])


@pytest.mark.parametrize(
    ("original", "ignored", "change_fields", "named"),
    [
        (EKS, "[scaling_config]", {"max": 5}, "scaling_config.max_size"),
        (EKS, "all", {"max": 5}, "scaling_config.max_size"),
        (EKS, "[scaling_config]", {"count": 5}, "scaling_config.desired_size and scaling_config.max_size"),
        (EKS, "[instance_types]", {"machine_type": "large"}, "instance_types"),
        (EKS, "[taint]", {"dropped_taints": (GPU_TAINT,)}, "taint"),
        (GKE, '[node_config[0].labels["a.io/b"]]', {"added_labels": (("a.io/b", "c"),)}, "node_config.labels"),
    ],
)
def test_an_edit_that_terraform_would_ignore_gets_no_diff(change_pool, original, ignored, change_fields, named):
    text = with_lifecycle(original, f"ignore_changes = {ignored}")
    instructions, _ = change_pool(text, ADDRESSES[original], **change_fields)
    assert (instructions.kind, instructions.edits) == ("manual", ())
    assert f"makes Terraform ignore {named}," in instructions.where


@pytest.mark.parametrize(
    ("ignored", "change_fields"),
    [("all", {"copy_as": "big", "max": 5}), ('[labels["other"]]', {"added_labels": (("a", "b"),)})],
)
def test_ignore_changes_does_not_stop_a_copy_or_another_label(change_pool, ignored, change_fields):
    instructions, _ = change_pool(with_lifecycle(EKS, f"ignore_changes = {ignored}"), ADDRESSES[EKS], **change_fields)
    assert instructions.kind == "terraform"


def test_the_count_of_an_aks_default_pool_is_ignored_by_its_whole_path(change_pool):
    cluster = 'resource "azurerm_kubernetes_cluster" "w" {\n  default_node_pool {\n    node_count = 2\n  }\n}\n'
    text = with_lifecycle(cluster, "ignore_changes = [default_node_pool[0].node_count]")
    instructions, _ = change_pool(text, "azurerm_kubernetes_cluster.w", autoscaler="", count=3)
    assert "ignore this count" in instructions.where


def test_gke_counts_are_divided_among_zones_unless_they_are_totals(change_pool):
    instructions, text = change_pool(GKE, max=7)
    assert text == GKE.replace("= 1", "= 3")
    assert "3 zones" in instructions.side_effects[0]
    totals = GKE.replace("    m", "    total_m")
    _, text = change_pool(totals, ADDRESSES[GKE], max=7)
    assert text == totals.replace("= 1", "= 7")


def test_a_block_on_one_line_is_spread_over_lines_to_take_an_attribute(change_pool):
    _, text = change_pool(GKE, added_labels=(("a", "b"),))
    assert '  node_config {\n    machine_type = "small"\n    labels = { a = "b" }\n  }\n' in text


def test_azure_needs_a_temporary_pool(change_pool):
    _, text = change_pool(AKS, machine_type="large", dropped_taints=(GPU_TAINT,))
    expected = AKS.replace('["gpu=yes:NoSchedule"]', '[]\n  temporary_name_for_rotation = "wtemp"')
    assert text == expected.replace("small", "large")


@pytest.mark.parametrize("original", [EKS, EKS_MODULE, GKE, AKS])
def test_a_copy_leaves_the_pool_alone(change_pool, original):
    instructions, text = change_pool(original, copy_as="big", machine_type="large")
    assert (text.count('"small"'), text.count('"large"'), instructions.side_effects) == (1, 1, [])
    if original == EKS_MODULE:
        assert "big = {" in text
    else:
        assert text.count('"big"') == 2


@pytest.mark.parametrize(
    ("text", "address", "reason"),
    [
        (EKS, 'aws_eks_node_group.w["a"]', "for_each"),
        (EKS, "module.nodes.aws_eks_node_group.w", "inside a module"),
        (EKS, "aws_eks_node_group.other", "exactly one block aws_eks_node_group.other"),
        (EKS.replace("small", "tiny"), "aws_eks_node_group.w", "-var-file"),
        (EKS_MODULE.replace("w =", "v ="), ADDRESS_IN_MODULE, "no entry w"),
    ],
)
def test_without_a_diff_the_instructions_say_what_to_set_and_why(change_pool, text, address, reason):
    instructions, _ = change_pool(text, address, machine_type="large")
    assert (instructions.kind, instructions.edits) == ("manual", ())
    assert 'set instance_types = ["large"]' in instructions.where
    assert reason in instructions.where


@pytest.mark.parametrize(("text", "setting"), [(GKE, 'node_locations = ["west-3"]'), (AKS, 'zones = ["3"]')])
def test_a_copy_gets_its_own_zone(change_pool, text, setting):
    _, edited_text = change_pool(text, copy_as="w3", zone="west-3", count=2)
    assert edited_text.startswith(text.partition("variable")[0])
    assert setting in " ".join(edited_text.split())


def test_the_subnet_of_another_zone_is_left_to_the_user(change_pool):
    instructions, edited_text = change_pool(EKS, copy_as="w-1c", zone="eu-west-1c", count=1)
    assert edited_text is None
    assert "set subnet_ids to a subnet in eu-west-1c" in instructions.where
