"""The known machine types, the larger ones that are proposed, and the file in which a user adds more."""

import pytest

from tests.support.paths import DATA
from unpend.catalog.machine_catalog import MachineCatalog, derive_karpenter_labels
from unpend.catalog.pool_definitions import MachineType
from unpend.errors import InputError
from unpend.sources.formats.content import read_input
from unpend.sources.formats.json_or_yaml import parse_documents
from unpend.sources.pools.custom_machine_types import read_machine_types

GIB = 1 << 30
VERSION_1_FILE = DATA / "machine_types" / "version-1.yaml"


def list_larger_names(name, location="", extra=()):
    catalog = MachineCatalog(extra)
    return [machine.name for machine in catalog.list_larger_types(catalog.find(name), location)]


@pytest.mark.parametrize(
    ("name", "platform", "cores", "gibibytes", "arch"),
    [
        ("cpx11", "hetzner", 2, 2, "amd64"),
        ("cax21", "hetzner", 4, 8, "arm64"),
        ("t2.small", "eks", 1, 2, "amd64"),
        ("t4g.nano", "eks", 2, 0.5, "arm64"),
        ("c7gn.medium", "eks", 1, 2, "arm64"),
        ("m7i-flex.2xlarge", "eks", 8, 32, "amd64"),
        ("r6a.12xlarge", "eks", 48, 384, "amd64"),
        ("g5.xlarge", "eks", 4, 16, "amd64"),
        ("Standard_DS2_v2", "aks", 2, 7, "amd64"),
        ("Standard_D8plds_v5", "aks", 8, 16, "arm64"),
        ("Standard_E64s_v3", "aks", 64, 432, "amd64"),
        ("Standard_D64ps_v5", "aks", 64, 208, "arm64"),
        ("Standard_B2als_v2", "aks", 2, 4, "amd64"),
        ("Standard_F4s_v2", "aks", 4, 8, "amd64"),
        ("e2-small", "gke", 2, 2, "amd64"),
        ("n1-standard-4", "gke", 4, 15, "amd64"),
        ("n2-custom-6-12288", "gke", 6, 12, "amd64"),
        ("t2a-standard-2", "gke", 2, 8, "arm64"),
    ],
)
def test_a_name_gives_the_size_in_any_case(name, platform, cores, gibibytes, arch):
    machine = MachineCatalog().find(name.swapcase())
    assert (machine.name, machine.platform, machine.arch) == (name, platform, arch)
    assert (machine.cpu, machine.memory) == (cores * 1000, gibibytes * GIB)


@pytest.mark.parametrize(
    "name",
    [
        "",
        "cx99",
        "c5n.large",
        "m5.metal",
        "m5.small",
        "m3.large",
        "Standard_E64s_v4",
        "Standard_F4s_v6",
        "e2-standard-3",
    ],
)
def test_no_size_is_guessed(name):
    assert MachineCatalog().find(name) is None


def test_network_interfaces_set_the_pod_limit():
    limits = {"t3.medium": 17, "t3a.small": 8, "m5.large": 29, "m5.4xlarge": 234, "m8i.large": 59, "g4dn.xlarge": 29}
    assert {name: MachineCatalog().find(name).max_pods for name in limits} == limits


def test_alternatives_are_sold_in_the_location_and_the_successor_leads():
    assert list_larger_names("cpx11", "fsn1")[:2] == ["cpx22", "cx23"]
    assert list_larger_names("cx11", "NBG1")[:2] == ["cx23", "cpx22"]
    assert list_larger_names("cpx11", "ash")[:2] == ["cpx21", "ccx13"]
    assert list_larger_names("cax11", "ash") == []


def test_alternatives_keep_the_architecture_and_the_devices():
    assert list_larger_names("cax11") == ["cax21", "cax31", "cax41"]
    assert list_larger_names("t3.medium")[0] == "t3.large"
    assert not any(MachineCatalog().find(name).devices for name in list_larger_names("m5.large"))
    assert {MachineCatalog().find(name).devices["nvidia.com/gpu"] for name in list_larger_names("g4dn.12xlarge")} == {
        4,
        8,
    }


@pytest.mark.parametrize("platform", ["hetzner", "eks", "gke", "aks"])
def test_every_alternative_is_larger(platform):
    catalog = MachineCatalog()
    smallest, *others = catalog.list_available(platform)
    assert all(machine.platform == platform and machine.memory >= smallest.memory for machine in others)
    for old in others[::5]:
        for new in catalog.list_larger_types(old):
            assert new.cpu >= old.cpu
            assert new.memory >= old.memory
            assert (new.cpu, new.memory) != (old.cpu, old.memory)


def test_the_users_types_come_first_and_are_offered():
    extra = [MachineType(name="CPX11", platform="hetzner", cpu=2000, memory=3 * GIB)]
    assert MachineCatalog(extra).find("cpx11").memory == 3 * GIB
    assert list_larger_names("cpx12", "fsn1", extra)[0] == "CPX11"


def test_karpenters_labels_follow_from_the_type():
    aws_labels = derive_karpenter_labels(MachineCatalog().find("c7gn.2xlarge"))
    expected = {"family": "c7gn", "category": "c", "generation": "7", "size": "2xlarge", "cpu": "8", "memory": "16384"}
    for domain in ("karpenter.k8s.aws", "eks.amazonaws.com"):
        assert {key: aws_labels[f"{domain}/instance-{key}"] for key in expected} == expected
    azure_labels = derive_karpenter_labels(MachineCatalog().find("Standard_NC4as_T4_v3"))
    expected = {"family": "N", "version": "3", "cpu": "4", "memory": "28672", "gpu-count": "1"}
    assert {key: azure_labels[f"karpenter.azure.com/sku-{key}"] for key in expected} == expected
    assert derive_karpenter_labels(MachineCatalog().find("cx23")) == {}


def test_version_1_of_the_format_is_still_read():
    assert read_machine_types(parse_documents(read_input(str(VERSION_1_FILE)))[0], "types.yaml") == [
        MachineType(name="x2idn.16xlarge", platform="eks", cpu=64_000, memory=1024 * GIB, max_pods=737),
        MachineType(name="rack-gpu", cpu=31_500, memory=256 * GIB, arch="arm64", devices={"nvidia.com/gpu": 2}),
    ]


def make_document(*changes, version=1):
    """A machine types file, with one entry for each set of changes to a valid type."""
    entries = [{"name": "big", "cpu": 2, "memory": "4Gi"} | change for change in changes]
    return {"machineTypesVersion": version, "machineTypes": entries}


def test_a_correction_keeps_the_rest_of_a_known_type():
    [machine] = read_machine_types(make_document({"name": "t4g.medium", "memory": "3800Mi"}), "types.yaml")
    assert (machine.memory, machine.platform, machine.arch, machine.max_pods) == (3800 << 20, "eks", "arm64", 17)


@pytest.mark.parametrize("document", [None, [], "text", {"kind": "NodePool"}])
def test_other_documents_are_left_alone(document):
    assert read_machine_types(document, "types.yaml") is None


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (make_document({}, version=2), "needs a newer unpend"),
        ({"machineTypes": []}, "machineTypesVersion"),
        (make_document({"memory": 16}), "big: memory 16 is under 128Mi"),
        (make_document({"memory": "4 GB"}), r"not a quantity.*machineTypes\[0\].memory"),
        (make_document({"name": "a b"}), "a name has up to 63"),
        (make_document({"cpu": 0}), "above 0"),
        (make_document({"gpus": 1}), "unknown field `gpus`"),
        (make_document({}, {"name": "BIG"}), "BIG is listed twice"),
    ],
)
def test_a_bad_list_is_refused(document, cause):
    with pytest.raises(InputError, match=f"^types.yaml: .*{cause}"):
        read_machine_types(document, "types.yaml")
