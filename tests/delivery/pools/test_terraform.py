import pytest

from unpend.catalog.pool_definitions import PoolChange, PoolOrigin, PoolSpec
from unpend.delivery.pools.terraform import build_terraform_instructions
from unpend.model.objects.nodes import Taint

GPU = Taint("gpu", "yes", "NoSchedule")
EKS_TAINT = """  taint {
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
{EKS_TAINT}}}
"""
MODULE = """module "eks" {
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
IN_MODULE = 'module.eks.module.eks_managed_node_group["w"].aws_eks_node_group.this[0]'
ADDRESSES = {
    EKS: "aws_eks_node_group.w",
    MODULE: IN_MODULE,
    GKE: "google_container_node_pool.w",
    AKS: "azurerm_kubernetes_cluster_node_pool.w",
}


@pytest.fixture
def edit(tmp_path):
    def apply(text, address=None, **fields):
        address = address or ADDRESSES[text]
        (tmp_path / "main.tf").write_text(text)
        (tmp_path / "plan.json").write_text("{}")
        origin = PoolOrigin("terraform", str(tmp_path / "plan.json"), (address, address.split(".")[-2]))
        sizes = {"count": 2, "min": 1, "max": 3, "autoscaler": "cluster-autoscaler", "zones": ("a", "b", "c")}
        result = build_terraform_instructions(
            PoolChange(PoolSpec(name="w", origin=origin, machine_type="small", **sizes), **fields)
        )
        return result, result.edits[0].after.decode() if result.edits else None

    return apply


def test_an_eks_node_group(edit):
    result, text = edit(EKS, machine_type="large", count=4, dropped_taints=(GPU,))
    assert text == EKS.replace("small", "large").replace("= 2", "= 4").replace("= 3", "= 4").replace(EKS_TAINT, "")
    assert "replaces every node" in result.side_effects[0]


def test_an_entry_of_the_eks_module(edit):
    _, text = edit(MODULE, max=5, added_labels=(("a", "b"),), dropped_taints=(GPU,))
    assert '      taints = {\n      }\n      max_size = 5\n      labels = { a = "b" }\n' in text


def test_the_eks_module_ignores_desired_size(edit):
    result, text = edit(MODULE, count=3)
    assert (result.kind, text, "desiredSize=3" in result.where) == ("manual", None, True)
    result, text = edit(MODULE, count=5)
    assert ("max_size = 5" in text, "desiredSize=5" in result.side_effects[-1]) == (True, True)


def test_gke_counts_for_each_zone(edit):
    result, text = edit(GKE, max=7)
    assert (text, "3 zones" in result.side_effects[0]) == (GKE.replace("= 1", "= 3"), True)
    totals = GKE.replace("    m", "    total_m")
    assert edit(totals, ADDRESSES[GKE], max=7)[1] == totals.replace("= 1", "= 7")


def test_a_block_on_one_line_is_opened(edit):
    _, text = edit(GKE, added_labels=(("a", "b"),))
    assert '  node_config {\n    machine_type = "small"\n    labels = { a = "b" }\n  }\n' in text


def test_azure_needs_a_temporary_pool(edit):
    _, text = edit(AKS, machine_type="large", dropped_taints=(GPU,))
    expected = AKS.replace('["gpu=yes:NoSchedule"]', '[]\n  temporary_name_for_rotation = "wtemp"')
    assert text == expected.replace("small", "large")


@pytest.mark.parametrize("original", [EKS, MODULE, GKE, AKS])
def test_a_copy_leaves_the_pool_alone(edit, original):
    result, text = edit(original, copy_as="big", machine_type="large")
    assert (text.count('"small"'), text.count('"large"'), result.side_effects) == (1, 1, [])
    assert ("big = {" in text) if original == MODULE else text.count('"big"') == 2


@pytest.mark.parametrize(
    ("text", "address", "reason"),
    [
        (EKS, 'aws_eks_node_group.w["a"]', "for_each"),
        (EKS, "module.nodes.aws_eks_node_group.w", "inside a module"),
        (EKS, "aws_eks_node_group.other", "exactly one block aws_eks_node_group.other"),
        (EKS.replace("small", "tiny"), "aws_eks_node_group.w", "-var-file"),
        (MODULE.replace("w =", "v ="), IN_MODULE, "no entry w"),
    ],
)
def test_otherwise_it_says_what_to_set(edit, text, address, reason):
    result, _ = edit(text, address, machine_type="large")
    assert (result.kind, result.edits) == ("manual", ())
    assert 'set instance_types = ["large"]' in result.where
    assert reason in result.where
