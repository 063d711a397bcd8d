"""The pools of EKS, GKE and AKS are read from the output of `terraform show -json`."""

import copy

import pytest

from tests.support.terraform import EKS_STATE, MODULE, NODE_GROUP, WEB_GROUP, make_plan, make_resource, make_state
from unpend.catalog.machine_catalog import MachineCatalog
from unpend.errors import InputError
from unpend.model.patches import apply_patch, to_json_pointer
from unpend.sources.pools.hcl.values import list_keys
from unpend.sources.pools.terraform_json.show_output import read_terraform_json

LAUNCH_TEMPLATE = "aws_launch_template"
GKE_CLUSTER = "google_container_cluster"
GKE_POOL = "google_container_node_pool"
AKS_CLUSTER = "azurerm_kubernetes_cluster"
AKS_POOL = "azurerm_kubernetes_cluster_node_pool"


def read(document):
    return read_terraform_json(document, "plan.json")


def format_taints(pool):
    return list(map(str, pool.taints))


def pod_limit_of(pool):
    return pool.reservation_rule(MachineCatalog().find(pool.machine_type)).pods


GKE_STATE = make_state(
    make_resource(
        GKE_CLUSTER,
        {
            "name": "shop",
            "location": "europe-west1",
            "node_locations": ["europe-west1-b", "europe-west1-c"],
            "master_version": "1.33.5-gke.1",
            "default_max_pods_per_node": 64,
            "node_pool": [
                {"name": "arm", "node_count": 2, "node_config": [{"machine_type": "t2a-standard-4", "spot": True}]},
                {"name": "gpu"},
            ],
        },
    ),
    make_resource(
        GKE_POOL,
        {
            "name": "gpu",
            "cluster": "shop",
            "autoscaling": [{"min_node_count": 1, "max_node_count": 3, "total_max_node_count": 0}],
            "node_config": [{"machine_type": "n1-standard-8", "guest_accelerator": [{"type": "t4", "count": 2}]}],
        },
    ),
)
AKS_STATE = make_state(
    make_resource(
        AKS_CLUSTER,
        {
            "location": "West Europe",
            "kubernetes_version": "1.32",
            "network_profile": [{"network_plugin": "azure"}],
            "default_node_pool": [
                {"name": "sys", "vm_size": "Standard_D2s_v5", "node_count": 3, "only_critical_addons_enabled": True}
            ],
        },
    ),
    make_resource(
        AKS_POOL,
        {
            "name": "win",
            "vm_size": "Standard_D4s_v5",
            "os_type": "Windows",
            "priority": "Spot",
            "enable_auto_scaling": True,
            "min_count": 0,
            "max_count": 4,
            "max_pods": 50,
            "zones": ["2", "1"],
            "node_taints": ["a=b:NoExecute", "kubernetes.azure.com/scalesetpriority=spot:NoSchedule"],
        },
    ),
)


def test_an_eks_group_is_read_from_a_nested_module():
    definitions = read(EKS_STATE)
    [pool] = definitions.pools
    assert (pool.name, pool.machine_type, pool.count, pool.min, pool.max) == ("web", "m5.large", 2, 1, 5)
    assert pool.origin == ("terraform", "plan.json", (f"{MODULE}.{NODE_GROUP}.this", NODE_GROUP))
    assert pool.member_labels == {"eks.amazonaws.com/nodegroup": "web"}
    assert pool.labels == pool.member_labels | {"tier": "web", "eks.amazonaws.com/capacityType": "SPOT"}
    assert (format_taints(pool), pool.zones, pool.autoscaler) == (
        ["web:NoSchedule"],
        ("eu-west-1a",),
        "cluster-autoscaler",
    )
    assert definitions.kube_version == "1.33"
    assert "the smallest, m5.large, is simulated (the size of p3.2xlarge is not known)" in definitions.warnings[0]


def test_a_computed_value_gets_its_default_unless_the_configuration_sets_it():
    unknown = {"instance_types": True, "capacity_type": True, "node_group_name": True, "labels": {"build": True}}
    values = {"node_group_name_prefix": "web-", "labels": {}}
    [pool] = read(make_plan(make_resource(NODE_GROUP, values, module=MODULE, unknown=unknown))).pools
    assert (pool.name, pool.machine_type) == ("web", "t3.medium")
    assert pool.unknown_values == ("labels.build (known only after apply)",)
    [pool] = read(
        make_plan(make_resource(NODE_GROUP, values, module=MODULE, unknown=unknown, written=["instance_types"]))
    ).pools
    assert (pool.machine_type, pool.unknown_values[0]) == (None, "instance_types (known only after apply)")


def test_the_type_comes_from_the_launch_template():
    other_template = make_resource(LAUNCH_TEMPLATE, {"id": "lt-1", "instance_type": "t3.small"}, name="other")
    group = make_resource(NODE_GROUP, {"instance_types": [], "launch_template": [{"id": "lt-2"}]})
    own_template = make_resource(LAUNCH_TEMPLATE, {"id": "lt-2", "instance_type": "c6i.large"})
    assert read(make_state(other_template, own_template, group)).pools[0].machine_type == "c6i.large"
    assert read(make_state(other_template, group)).pools[0].unknown_values == (
        "instance_types (its launch template is not in this file)",
    )
    unknown = {"instance_types": True, "launch_template": [{"id": True}]}
    group = make_resource(NODE_GROUP, {"launch_template": [{}]}, module=MODULE, unknown=unknown)
    own_template = make_resource(LAUNCH_TEMPLATE, {"instance_type": "r6i.large"}, module=MODULE, unknown={"id": True})
    assert read(make_plan(other_template, own_template, group)).pools[0].machine_type == "r6i.large"


@pytest.mark.parametrize(
    ("sensitive", "unknown_value"),
    [
        ({"labels": {"token": True}, "taint": [{"value": True}], "instance_types": [True]}, "labels.token (sensitive)"),
        ({"labels": True, "taint": True, "instance_types": True}, "taint (sensitive)"),
        (True, "labels (sensitive)"),
    ],
)
def test_sensitive_values_are_named_and_not_kept(sensitive, unknown_value):
    taint = {"key": "team", "value": "hunter2", "effect": "NO_SCHEDULE"}
    values = {"labels": {"token": "hunter2"}, "taint": [taint], "instance_types": ["hunter2"]}
    definitions = read(make_state(make_resource(NODE_GROUP, values, sensitive=sensitive)))
    [pool] = definitions.pools
    assert "hunter2" not in repr(definitions)
    assert unknown_value in pool.unknown_values
    assert (pool.machine_type, pool.taints) == (None, ())


@pytest.mark.parametrize(
    ("resource_type", "values", "sensitive", "expected"),
    [
        (NODE_GROUP, WEB_GROUP, {"labels": {"tier": True}}, True),
        (NODE_GROUP, WEB_GROUP, {"instance_types": True}, False),
        (GKE_POOL, {"node_config": [{}]}, {"node_config": [{"labels": True}]}, True),
        (GKE_POOL, {"node_config": [{}]}, {"node_config": True}, True),
        (GKE_POOL, {"node_config": [{}]}, {"node_config": [{"machine_type": True}]}, False),
        (AKS_POOL, {}, {"node_labels": True}, True),
        (AKS_POOL, {}, {"node_taints": True}, False),
        (AKS_CLUSTER, {}, {"default_node_pool": True}, True),
    ],
)
def test_labels_are_unknown_if_they_or_a_block_around_them_are_withheld(resource_type, values, sensitive, expected):
    [pool] = read(make_state(make_resource(resource_type, values, sensitive=sensitive))).pools
    assert pool.unknown_values
    assert pool.has_unknown_labels == expected


def test_gke_counts_are_totals_and_a_pool_listed_twice_is_one():
    arm, gpu = read(GKE_STATE).pools
    assert (arm.count, arm.min, arm.max, arm.autoscaler, arm.origin.address[2]) == (4, 4, 4, "", "node_pool")
    assert (format_taints(arm), arm.user_taints) == (["kubernetes.io/arch=arm64:NoSchedule"], ())
    assert arm.labels["cloud.google.com/gke-spot"] == "true"
    assert (gpu.min, gpu.max, gpu.zones, pod_limit_of(gpu)) == (2, 6, ("europe-west1-b", "europe-west1-c"), 64)
    assert (format_taints(gpu), gpu.devices) == (["nvidia.com/gpu=present:NoSchedule"], {"nvidia.com/gpu": 2})


def test_gke_totals_are_not_multiplied_and_a_region_has_three_zones():
    scaling = [{"total_min_node_count": 1, "total_max_node_count": 7}]
    definitions = read(
        make_state(make_resource(GKE_POOL, {"location": "us-east1", "node_count": 2, "autoscaling": scaling}))
    )
    [pool] = definitions.pools
    assert (pool.count, pool.min, pool.max) == (6, 1, 7)
    assert "three is assumed" in definitions.warnings[0]


def test_a_gke_cluster_has_a_default_pool_unless_it_is_removed_or_on_autopilot():
    values = {"location": "us-east1-b", "node_locations": ["us-east1-c"], "initial_node_count": 2}
    [pool] = read(make_plan(make_resource(GKE_CLUSTER, values, unknown={"node_config": True, "node_pool": True}))).pools
    assert (pool.name, pool.machine_type, pool.count, pool.unknown_values) == ("default-pool", "e2-medium", 4, ())
    assert not read(make_plan(make_resource(GKE_CLUSTER, values | {"remove_default_node_pool": True}))).pools
    assert "Autopilot" in read(make_plan(make_resource(GKE_CLUSTER, values | {"enable_autopilot": True}))).warnings[0]


def test_aks_pools_get_the_labels_taints_and_pod_limits_that_aks_adds():
    system, windows = read(AKS_STATE).pools
    assert system.origin.address == (f"{AKS_CLUSTER}.this", AKS_CLUSTER, "default_node_pool")
    assert (system.min, system.max, pod_limit_of(system)) == (3, 3, 30)
    assert (format_taints(system), system.user_taints) == (["CriticalAddonsOnly=true:NoSchedule"], ())
    assert (windows.count, windows.max, windows.autoscaler, pod_limit_of(windows)) == (0, 4, "cluster-autoscaler", 50)
    assert format_taints(windows) == ["a=b:NoExecute", "kubernetes.azure.com/scalesetpriority=spot:NoSchedule"]
    assert windows.user_taints == windows.taints[:1]
    assert (windows.zones, windows.labels["kubernetes.io/os"]) == (("westeurope-1", "westeurope-2"), "windows")


def test_an_old_states_address_gets_its_module_and_key():
    document = copy.deepcopy(EKS_STATE)
    [instance] = document["values"]["root_module"]["child_modules"][0]["child_modules"][0]["resources"]
    instance.update(address=f"{NODE_GROUP}.this", index="a")
    assert read(document).pools[0].origin.address[0] == f'{MODULE}.{NODE_GROUP}.this["a"]'


@pytest.mark.parametrize("document", [None, [], {"kind": "List"}])
def test_other_documents_are_left_alone(document):
    assert read(document) is None


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"version": 4, "lineage": "x", "terraform_version": "1.9.0"}, "terraform show -json"),
        ({"@module": "terraform.ui"}, "is the log of"),
        ({"format_version": "2.0"}, "needs a newer unpend"),
        (
            make_state(make_resource(NODE_GROUP, {"scaling_config": [{"min_size": "x"}]})),
            r"scaling_config\[0\].min_size: should be",
        ),
        (make_state(make_resource(AKS_POOL, {"node_taints": ["a=b"]})), "this: node_taints: a taint needs"),
    ],
)
def test_bad_input_names_its_file_and_field(document, cause):
    with pytest.raises(InputError, match=f"^plan.json: .*{cause}"):
        read(document)


def list_all_paths(value, path=()):
    for key in list_keys(value):
        yield (*path, key)
        yield from list_all_paths(value[key], (*path, key))


@pytest.mark.parametrize(
    "document", [EKS_STATE, GKE_STATE, AKS_STATE, make_plan(make_resource(NODE_GROUP, WEB_GROUP, module=MODULE))]
)
def test_a_value_of_the_wrong_kind_anywhere_is_read_or_refused(document):
    refusals = []
    for path in list_all_paths(document):
        for value in (None, True, -1, "x", [None], {"a": []}):
            try:
                read(apply_patch(document, [{"op": "replace", "path": to_json_pointer(path), "value": value}]))
            except InputError as error:
                refusals.append(str(error))
    assert {refusal.partition(":")[0] for refusal in refusals} == {"plan.json"}
