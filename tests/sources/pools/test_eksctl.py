"""The node groups of an eksctl ClusterConfig are read as pools."""

import pytest

from tests.sources.pools.eksctl_configs import CONFIG, read_config, read_pool
from unpend.catalog.machine_catalog import MachineCatalog
from unpend.errors import InputError
from unpend.sources.pools.eksctl import read_eksctl_config


@pytest.fixture(autouse=True)
def _work_in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_managed_group_is_read_with_its_sizes_zones_and_labels():
    web = read_pool("web")
    assert (web.machine_type, web.count, web.min, web.max) == ("t3.medium", 2, 1, 3)
    assert (web.autoscaler, web.zones) == ("cluster-autoscaler", ("eu-west-1a", "eu-west-1b"))
    assert web.labels["public"] == "true"
    assert web.member_labels == {"eks.amazonaws.com/nodegroup": "web"}
    assert web.reservation_rule(MachineCatalog().find("t3.medium")).pods == 40
    assert read_config().kube_version == "1.30"


def test_of_several_types_the_smallest_counts():
    spot = read_pool("spot")
    assert (spot.machine_type, spot.zones) == ("m5.large", ("eu-west-1b",))
    assert spot.labels["eks.amazonaws.com/capacityType"] == "SPOT"
    assert read_config().warnings == ["c.yaml: pool spot has 2 instance types; the smallest, m5.large, is simulated"]


def test_defaults_are_filled_in_and_taints_may_be_a_map():
    old = read_pool("old")
    picked = read_pool("picked")
    assert (old.machine_type, old.count, old.min, old.max, old.autoscaler) == ("m5.large", 2, 2, 2, "")
    assert list(map(str, old.taints)) == ["a=b:NoExecute", "c:NoSchedule"]
    assert old.labels["kubernetes.io/os"] == "windows"
    assert (picked.machine_type, picked.max) == (None, 1)
    assert "instanceSelector" in picked.unknown_values[0]
    assert not picked.has_unknown_labels


@pytest.mark.parametrize("document", [None, [], {"apiVersion": "v1", "kind": "ClusterConfig"}])
def test_other_documents_are_left_alone(document):
    assert read_eksctl_config(document, "c.yaml", 0) is None


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("minSize: 1", "minSize: one", r"Expected `int.*managedNodeGroups\[0\].minSize"),
        ("minSize: 1", "minSize: 9", r"managedNodeGroups\[0\]: minSize 9.*out of order"),
        ("b:NoExecute", "b", r"nodeGroups\[0\].taints: a taint needs"),
        ("name: old", "name: web", "two node groups are named web"),
    ],
)
def test_bad_input_names_its_file_and_field(old, new, cause):
    with pytest.raises(InputError, match=f"^c.yaml: {cause}"):
        read_config(CONFIG.replace(old, new))
