import copy

import pytest

from unpend.catalog.machine_catalog import MachineCatalog
from unpend.errors import InputError
from unpend.model.patches import apply_patch, to_json_pointer
from unpend.sources.pools import terraform_json

GROUP, TEMPLATE = "aws_eks_node_group", "aws_launch_template"
GKE, GKE_POOL = "google_container_cluster", "google_container_node_pool"
AKS, AKS_POOL = "azurerm_kubernetes_cluster", "azurerm_kubernetes_cluster_node_pool"
MODULE = 'module.eks.module.group["web.1"]'


def resource(kind, values, *, title="this", module="", unknown=None, sensitive=None, written=None):
    address = ".".join(filter(None, (module, kind, title)))
    instance = {"address": address, "mode": "managed", "type": kind, "name": title, "values": values}
    return module, instance | {"sensitive_values": sensitive or {}}, unknown or {}, written


def state(*resources):
    modules = {}
    for module, instance, *_ in resources:
        modules.setdefault(module, []).append(instance)
    children = [{"address": address, "resources": inner} for address, inner in modules.items() if address]
    root = {"resources": modules.get("", []), "child_modules": [{"address": "module.eks", "child_modules": children}]}
    return {"format_version": "1.0", "values": {"root_module": root}}


def plan(*resources):
    configuration, changes = {}, []
    for module, instance, unknown, written in resources:
        changes.append({"address": instance["address"], "change": {"after_unknown": unknown}})
        inner = configuration
        for call in ("eks", "group") if module else ():
            inner = inner.setdefault("module_calls", {}).setdefault(call, {}).setdefault("module", {})
        expressions = {key: {} for key in written or ()}
        inner.setdefault("resources", []).append(
            {"address": f"{instance['type']}.{instance['name']}", "expressions": expressions}
        )
    return {
        "format_version": "1.2",
        "planned_values": state(*resources)["values"],
        "resource_changes": changes,
        "configuration": {"root_module": configuration},
    }


def read(document):
    return terraform_json.read_terraform_json(document, "plan.json")


def taints(pool):
    return list(map(str, pool.taints))


def pod_limit(pool):
    return pool.reservation_rule(MachineCatalog().find(pool.machine_type)).pods


WEB = {
    "node_group_name": "web",
    "instance_types": ["m5.xlarge", "m5.large", "p3.2xlarge"],
    "capacity_type": "SPOT",
    "scaling_config": [{"desired_size": 2, "min_size": 1, "max_size": 5}],
    "labels": {"tier": "web"},
    "taint": [{"key": "web", "value": None, "effect": "NO_SCHEDULE"}],
    "subnet_ids": ["subnet-1"],
}
EKS_STATE = state(
    resource("aws_eks_cluster", {"version": "1.33"}),
    resource("aws_subnet", {"id": "subnet-1", "availability_zone": "eu-west-1a"}),
    resource(GROUP, WEB, module=MODULE),
)
GKE_STATE = state(
    resource(
        GKE,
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
    resource(
        GKE_POOL,
        {
            "name": "gpu",
            "cluster": "shop",
            "autoscaling": [{"min_node_count": 1, "max_node_count": 3, "total_max_node_count": 0}],
            "node_config": [{"machine_type": "n1-standard-8", "guest_accelerator": [{"type": "t4", "count": 2}]}],
        },
    ),
)
AKS_STATE = state(
    resource(
        AKS,
        {
            "location": "West Europe",
            "kubernetes_version": "1.32",
            "network_profile": [{"network_plugin": "azure"}],
            "default_node_pool": [
                {"name": "sys", "vm_size": "Standard_D2s_v5", "node_count": 3, "only_critical_addons_enabled": True}
            ],
        },
    ),
    resource(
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


def test_an_eks_group_in_a_nested_module():
    definition = read(EKS_STATE)
    [pool] = definition.pools
    assert (pool.name, pool.machine_type, pool.count, pool.min, pool.max) == ("web", "m5.large", 2, 1, 5)
    assert pool.origin == ("terraform", "plan.json", (f"{MODULE}.{GROUP}.this", GROUP))
    assert pool.member_labels == {"eks.amazonaws.com/nodegroup": "web"}
    assert pool.labels == pool.member_labels | {"tier": "web", "eks.amazonaws.com/capacityType": "SPOT"}
    assert (taints(pool), pool.zones, pool.autoscaler) == (["web:NoSchedule"], ("eu-west-1a",), "cluster-autoscaler")
    assert definition.kube_version == "1.33"
    assert "the smallest, m5.large, is simulated (the size of p3.2xlarge is not known)" in definition.warnings[0]


def test_what_the_provider_fills_in_is_its_default_and_an_expression_is_unknown():
    unknown = {"instance_types": True, "capacity_type": True, "node_group_name": True, "labels": {"build": True}}
    values = {"node_group_name_prefix": "web-", "labels": {}}
    [pool] = read(plan(resource(GROUP, values, module=MODULE, unknown=unknown))).pools
    assert (pool.name, pool.machine_type) == ("web", "t3.medium")
    assert pool.unknown_values == ("labels.build (known only after apply)",)
    [pool] = read(plan(resource(GROUP, values, module=MODULE, unknown=unknown, written=["instance_types"]))).pools
    assert (pool.machine_type, pool.unknown_values[0]) == (None, "instance_types (known only after apply)")


def test_the_type_comes_from_the_launch_template():
    other = resource(TEMPLATE, {"id": "lt-1", "instance_type": "t3.small"}, title="other")
    group = resource(GROUP, {"instance_types": [], "launch_template": [{"id": "lt-2"}]})
    own = resource(TEMPLATE, {"id": "lt-2", "instance_type": "c6i.large"})
    assert read(state(other, own, group)).pools[0].machine_type == "c6i.large"
    assert read(state(other, group)).pools[0].unknown_values == (
        "instance_types (its launch template is not in this file)",
    )
    unknown = {"instance_types": True, "launch_template": [{"id": True}]}
    group = resource(GROUP, {"launch_template": [{}]}, module=MODULE, unknown=unknown)
    own = resource(TEMPLATE, {"instance_type": "r6i.large"}, module=MODULE, unknown={"id": True})
    assert read(plan(other, own, group)).pools[0].machine_type == "r6i.large"


@pytest.mark.parametrize(
    ("sensitive", "named"),
    [
        ({"labels": {"token": True}, "taint": [{"value": True}], "instance_types": [True]}, "labels.token (sensitive)"),
        ({"labels": True, "taint": True, "instance_types": True}, "taint (sensitive)"),
        (True, "labels (sensitive)"),
    ],
)
def test_sensitive_values_are_named_and_not_kept(sensitive, named):
    taint = {"key": "team", "value": "hunter2", "effect": "NO_SCHEDULE"}
    values = {"labels": {"token": "hunter2"}, "taint": [taint], "instance_types": ["hunter2"]}
    definition = read(state(resource(GROUP, values, sensitive=sensitive)))
    [pool] = definition.pools
    assert "hunter2" not in repr(definition)
    assert named in pool.unknown_values
    assert (pool.machine_type, pool.taints) == (None, ())


def test_gke_counts_are_totals_and_a_pool_listed_twice_is_one():
    arm, gpu = read(GKE_STATE).pools
    assert (arm.count, arm.min, arm.max, arm.autoscaler, arm.origin.address[2]) == (4, 4, 4, "", "node_pool")
    assert (taints(arm), arm.user_taints) == (["kubernetes.io/arch=arm64:NoSchedule"], ())
    assert arm.labels["cloud.google.com/gke-spot"] == "true"
    assert (gpu.min, gpu.max, gpu.zones, pod_limit(gpu)) == (2, 6, ("europe-west1-b", "europe-west1-c"), 64)
    assert (taints(gpu), gpu.devices) == (["nvidia.com/gpu=present:NoSchedule"], {"nvidia.com/gpu": 2})


def test_gke_totals_are_not_multiplied_and_a_region_has_three_zones():
    scaling = [{"total_min_node_count": 1, "total_max_node_count": 7}]
    definition = read(state(resource(GKE_POOL, {"location": "us-east1", "node_count": 2, "autoscaling": scaling})))
    [pool] = definition.pools
    assert (pool.count, pool.min, pool.max) == (6, 1, 7)
    assert "three is assumed" in definition.warnings[0]


def test_the_default_pool_of_gke():
    values = {"location": "us-east1-b", "node_locations": ["us-east1-c"], "initial_node_count": 2}
    [pool] = read(plan(resource(GKE, values, unknown={"node_config": True, "node_pool": True}))).pools
    assert (pool.name, pool.machine_type, pool.count, pool.unknown_values) == ("default-pool", "e2-medium", 4, ())
    assert not read(plan(resource(GKE, values | {"remove_default_node_pool": True}))).pools
    assert "Autopilot" in read(plan(resource(GKE, values | {"enable_autopilot": True}))).warnings[0]


def test_aks_pools():
    system, windows = read(AKS_STATE).pools
    assert system.origin.address == (f"{AKS}.this", AKS, "default_node_pool")
    assert (system.min, system.max, pod_limit(system)) == (3, 3, 30)
    assert (taints(system), system.user_taints) == (["CriticalAddonsOnly=true:NoSchedule"], ())
    assert (windows.count, windows.max, windows.autoscaler, pod_limit(windows)) == (0, 4, "cluster-autoscaler", 50)
    assert taints(windows) == ["a=b:NoExecute", "kubernetes.azure.com/scalesetpriority=spot:NoSchedule"]
    assert windows.user_taints == windows.taints[:1]
    assert (windows.zones, windows.labels["kubernetes.io/os"]) == (("westeurope-1", "westeurope-2"), "windows")


def test_an_old_states_address_gets_its_module_and_key():
    document = copy.deepcopy(EKS_STATE)
    [instance] = document["values"]["root_module"]["child_modules"][0]["child_modules"][0]["resources"]
    instance.update(address=f"{GROUP}.this", index="a")
    assert read(document).pools[0].origin.address[0] == f'{MODULE}.{GROUP}.this["a"]'


@pytest.mark.parametrize("document", [None, [], {"kind": "List"}])
def test_other_documents_are_left_alone(document):
    assert read(document) is None


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"version": 4, "lineage": "x", "terraform_version": "1.9.0"}, "terraform show -json"),
        ({"@module": "terraform.ui"}, "is the log of"),
        ({"format_version": "2.0"}, "needs a newer unpend"),
        (state(resource(GROUP, {"scaling_config": [{"min_size": "x"}]})), r"scaling_config\[0\].min_size: should be"),
        (state(resource(AKS_POOL, {"node_taints": ["a=b"]})), "this: node_taints: a taint needs"),
    ],
)
def test_bad_input_names_its_place(document, cause):
    with pytest.raises(InputError, match=f"^plan.json: .*{cause}"):
        read(document)


def places(value, path=()):
    inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in inner:
        yield (*path, key)
        yield from places(item, (*path, key))


@pytest.mark.parametrize("document", [EKS_STATE, GKE_STATE, AKS_STATE, plan(resource(GROUP, WEB, module=MODULE))])
def test_a_value_of_the_wrong_kind_anywhere_is_read_or_refused(document):
    refusals = []
    for path in places(document):
        for value in (None, True, -1, "x", [None], {"a": []}):
            try:
                read(apply_patch(document, [{"op": "replace", "path": to_json_pointer(path), "value": value}]))
            except InputError as error:
                refusals.append(str(error))
    assert {refusal.partition(":")[0] for refusal in refusals} == {"plan.json"}
