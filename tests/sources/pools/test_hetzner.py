"""The pools and add-ons of a kube-hetzner configuration are read as each release of the module would build them."""

import json
import re

import pytest

from tests.sources.pools.hetzner_configs import DEMO_KUBE_TF, format_module, format_pool
from unpend.catalog.pool_definitions import MachineType
from unpend.errors import InputError
from unpend.sources.pools.hetzner.definitions import read_kube_hetzner

CONTROL_PLANE_ROLE = "node-role.kubernetes.io/control-plane"
AUTOSCALED_POOLS = (
    'autoscaler_nodepools = [{ name = "auto", server_type = "cx33", location = "fsn1", min_nodes = 0, max_nodes = 4 }]'
)


@pytest.fixture
def read_config(tmp_path):
    """Saves a text as kube.tf, with any other files beside it, and reads it."""

    def write_and_read(text, version=None, other_files=None):
        for name, content in {"kube.tf": text, **(other_files or {})}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)
        return read_kube_hetzner(str(tmp_path / "kube.tf"), version)

    return write_and_read


def index_pools_by_name(alternatives):
    [definitions] = alternatives
    return {pool.name: pool for pool in definitions.pools}


def compute_reserved(pool, gib=2):
    """Returns the millicores and MiB that the pool's kubelet reserves on a machine of this size."""
    reservation = pool.reservation_rule(MachineType(name="m", cpu=2000, memory=gib << 30))
    return reservation.cpu, reservation.memory >> 20


def find_autoscaler(definitions):
    return next(add_on for add_on in definitions.add_ons if add_on.manifest["metadata"]["name"] == "cluster-autoscaler")


def find_autoscaler_pod(definitions):
    return find_autoscaler(definitions).manifest["spec"]["template"]["spec"]


def test_the_demo_configuration_gives_its_pools_and_its_autoscaler():
    [definitions] = read_kube_hetzner(str(DEMO_KUBE_TF), None)
    control_plane, *_, autoscaled = definitions.pools
    assert (control_plane.machine_type, control_plane.count, compute_reserved(control_plane)) == (
        "cpx11",
        1,
        (500, 1800),
    )
    assert ([taint.key for taint in control_plane.taints], control_plane.user_taints) == ([CONTROL_PLANE_ROLE], ())
    assert (autoscaled.min, autoscaled.max, autoscaled.labels["node.kubernetes.io/server-usage"]) == (1, 7, "apps")
    [container] = find_autoscaler_pod(definitions)["containers"]
    assert container["resources"]["requests"] == {"cpu": "100m", "memory": "300Mi"}
    assert f"--nodes=1:7:cpx41:fsn1:{autoscaled.node_prefix}" in container["command"]
    assert "node-role.kubernetes.io/master" in json.dumps(find_autoscaler_pod(definitions)["affinity"])
    assert (definitions.module_versions, definitions.warnings) == (None, [])


def test_a_paste_of_the_lists_gives_each_range_of_versions(tmp_path):
    text = DEMO_KUBE_TF.read_text()
    (tmp_path / "paste.txt").write_text(text[text.index("  control_plane_nodepools") : text.rindex("}")])
    alternatives = read_kube_hetzner(str(tmp_path / "paste.txt"), None)
    reserved_mib_by_range = []
    for definitions in alternatives:
        _, control_plane_mib = compute_reserved(definitions.pools[0])
        _, autoscaled_mib = compute_reserved(definitions.pools[-1])
        reserved_mib_by_range.append((str(definitions.module_versions), control_plane_mib, autoscaled_mib))
    assert reserved_mib_by_range == [
        ("v2.9.0 to v2.10.1", 0, 0),
        ("v2.10.2 to v2.12.2", 1800, 0),
        ("v2.13.0 to v2.13.3", 1800, 0),
        ("v2.13.4 to v2.18.5", 1800, 600),
        ("v2.19.0 to v2.21.0", 1800, 600),
        ("v3.0.0 to v3.1.0", 812, 600),
    ]
    cautions = [find_autoscaler(definitions).caution for definitions in alternatives]
    assert ["resource_values" in caution for caution in cautions] == [False, False, False, False, True, True]
    assert not any("tolerations" in add_on.caution for definitions in alternatives for add_on in definitions.add_ons)


@pytest.mark.parametrize(
    ("text", "ranges"),
    [
        (format_module(version="~> 2.12"), ["v2.12.0 to v2.21.0"]),
        (format_module(version="~> 2.10.0"), ["v2.10.0 to v2.10.1", "v2.10.2"]),
        (format_module(version=">= 2.21, != 3.1.0"), ["v2.21.0", "v3.0.0 to v3.0.1"]),
        (format_module(version="", source="git::https://example.com/kube-hetzner.git?ref=v3.0.1"), [""]),
        (format_module("global_kubelet_args = []", version="1.0.0", source="me/wrapper/hcloud"), ["v3.0.0 to v3.1.0"]),
    ],
)
def test_the_block_narrows_the_possible_versions(read_config, text, ranges):
    assert [str(definitions.module_versions or "") for definitions in read_config(text)] == ranges


def test_the_flag_beats_the_installed_version_which_beats_the_block(read_config):
    record = {"Key": "k", "Source": "kube-hetzner/kube-hetzner/hcloud", "Version": "3.0.1"}
    installed = {".terraform/modules/modules.json": json.dumps({"Modules": [{"Key": "", "Source": ""}, record]})}
    control_plane = index_pools_by_name(read_config(format_module(), other_files=installed))["cp"]
    assert [compute_reserved(control_plane, gib)[1] for gib in (4, 8, 16)] == [812, 1324, 1800]
    assert compute_reserved(index_pools_by_name(read_config(format_module(), "v2.9.0"))["cp"]) == (0, 0)
    assert "v3.9.0 is read like the nearest" in read_config(format_module(), "3.9.0")[0].warnings[0]
    with pytest.raises(InputError, match="--module-version latest"):
        read_config(format_module(), "latest")


@pytest.mark.parametrize(("version", "memory"), [("2.17.1", 100), ("2.17.2", 200)])
def test_the_version_decides_whether_the_pools_kubelet_args_win(read_config, version, memory):
    pool_args = '["kube-reserved=memory=100Mi", "max-pods=40", "eviction-hard=memory.available<25%"]'
    control_plane = format_pool("cp", kubelet_args=pool_args)
    text = format_module(
        'k3s_global_kubelet_args = ["kube-reserved=memory=200Mi"]', version=version, control_plane=control_plane
    )
    pool = index_pools_by_name(read_config(text))["cp"]
    reservation = pool.reservation_rule(MachineType(name="m", cpu=1000, memory=4 << 30))
    assert reservation == (0, (memory + 1024) << 20, 40)


def test_variables_locals_and_tfvars_are_evaluated(read_config):
    other_files = {
        "variables.tf": """variable "size" { default = "cx23" }
            variable "agents" { type = map(object({ type = string, count = optional(number, 2) })) }
            variable "cluster" {}
            locals { locations = ["fsn1", "nbg1", "hel1"] }""",
        "terraform.tfvars": 'size = "cx33"\nagents = { web = { type = "cax11" } }\ncluster = "old"',
        "z.auto.tfvars.json": '{"cluster": "prod"}',
    }
    agents = format_pool("${name}", server_type="agent.type", count="agent.count")
    text = format_module(
        "cluster_name = var.cluster",
        f"agent_nodepools = [for name, agent in var.agents : {agents}]",
        control_plane="for location in local.locations : "
        + format_pool("cp-${location}", server_type="var.size", location="location"),
    )
    [definitions] = read_config(text, other_files=other_files)
    assert [(pool.node_prefix, pool.machine_type, pool.count) for pool in definitions.pools] == [
        *((f"prod-cp-{location}", "cx33", 1) for location in ("fsn1", "nbg1", "hel1")),
        ("prod-web", "cax11", 2),
    ]


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("var.size", "var.size has no value"),
        ('try(var.size, "cx23")', "var.size has no value"),
        ('"cx${var.size}"', "var.size has no value"),
        ('merge({ a = "cx23" }, var.size).a', "var.size has no value"),
        ("data.hcloud_server_type.small.name", "data.hcloud_server_type.small is known only to Terraform"),
        ('file("kube.tf")', "file() is not run"),
        ("var.token", "var.token is sensitive"),
        ("local.loop", "cannot be evaluated"),
    ],
)
def test_an_unknown_value_is_named_and_not_guessed(read_config, expression, cause):
    declared = 'variable "token" {\nsensitive = true\ndefault = "hunter2"\n}\n'
    declared += 'variable "size" {}\nlocals { loop = local.loop }\n'
    alternatives = read_config(
        declared + format_module(control_plane=format_pool("cp", server_type=expression, count=3))
    )
    pool = index_pools_by_name(alternatives)["cp"]
    assert (pool.machine_type, pool.count) == (None, 3)
    [unknown_value] = pool.unknown_values
    assert unknown_value.startswith("server_type (")
    assert cause in unknown_value
    assert "hunter2" not in repr(alternatives)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"server_type": "var.label"}, False),
        ({"taints": "var.requirements"}, False),
        ({"labels": "var.tags"}, True),
        ({"nodes": "var.machines", "count": None}, True),
    ],
)
def test_labels_are_unknown_by_the_argument_and_not_by_the_variables_name(read_config, fields, expected):
    pool = index_pools_by_name(read_config(format_module(control_plane=format_pool("cp", **fields))))["cp"]
    assert pool.unknown_values
    assert pool.has_unknown_labels == expected


def test_an_unknown_list_is_a_warning_and_leaves_the_single_node_rule_open(read_config):
    [definitions] = read_config(format_module("agent_nodepools = var.agents", control_plane=format_pool("cp")))
    assert "agent_nodepools (var.agents has no value)" in definitions.warnings[0]
    assert definitions.pools[0].unknown_values == ("agent_nodepools (var.agents has no value)",)


def test_a_single_machine_takes_pods_until_a_pool_is_added(read_config):
    alone = read_config(format_module(control_plane=format_pool("cp")))
    assert index_pools_by_name(alone)["cp"].taints == ()
    with_more_pools = read_config(format_module(AUTOSCALED_POOLS, control_plane=format_pool("cp")))
    assert index_pools_by_name(with_more_pools)["cp"].taints[0].key == CONTROL_PLANE_ROLE


def test_a_nodes_map_gives_a_pool_for_each_group_of_identical_nodes(read_config):
    nodes = '{ "1" = {}, "2" = {}, "10" = { server_type = "cx43", taints = ["b:NoExecute"] } }'
    agents = format_pool("w", count=None, nodes=nodes, taints='["a=1:NoSchedule"]', kubelet_args="[]")
    _, small, large = index_pools_by_name(read_config(format_module(f"agent_nodepools = [{agents}]"))).values()
    assert (small.name, small.count, compute_reserved(small)) == ("w-1", 2, (300, 600))
    assert (large.machine_type, list(map(str, large.user_taints))) == ("cx43", ["a=1:NoSchedule", "b:NoExecute"])


@pytest.mark.parametrize(
    ("node", "owner"),
    [("k3s-agent-xyz", "agent"), ("k3s-agent-big-xyz", "agent-big"), ("k3s-auto-5f3a9c0d12e4b678", "auto")],
)
def test_each_node_name_matches_one_pool(read_config, node, owner):
    agents = f"agent_nodepools = [{format_pool('agent')}, {format_pool('agent-big')}]"
    pools = index_pools_by_name(read_config(format_module(AUTOSCALED_POOLS, agents)))
    assert [name for name, pool in pools.items() if re.fullmatch(pool.member_pattern, node)] == [owner]


def test_the_autoscaler_follows_its_variables(read_config):
    values = '{ requests = { cpu = "5m", memory = "32Mi" }, limits = { cpu = 1, memory = "1Gi" } }'
    settings = (f"cluster_autoscaler_resource_values = {values}", "cluster_autoscaler_replicas = 2")
    [chosen] = read_config(format_module(AUTOSCALED_POOLS, *settings, version="2.19.0"))
    assert find_autoscaler_pod(chosen)["containers"][0]["resources"]["requests"]["memory"] == "32Mi"
    assert find_autoscaler(chosen).manifest["spec"]["replicas"] == 2
    settings = ("cluster_autoscaler_resource_limits = false", 'cluster_autoscaler_tolerations = [{ key = "a" }]')
    [unlimited] = read_config(format_module(AUTOSCALED_POOLS, *settings, version="3.1.0"))
    assert find_autoscaler_pod(unlimited)["containers"][0]["resources"] == {}
    assert "invalid YAML" in unlimited.warnings[0]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"taints": '["oops"]'}, r"taints\[0\] is not a taint"),
        ({"count": -1}, "count has the wrong form"),
        ({"labels": '{ a = "b" }'}, "labels has the wrong form"),
        ({"server_type": None}, "server_type is missing"),
        ({"kubelet_args": '["kube-reserved=memory=lots"]'}, "bad amount"),
        ({"count": "1 2"}, "is not valid Terraform"),
    ],
)
def test_bad_input_names_file_line_and_cause(read_config, fields, cause):
    with pytest.raises(InputError, match=rf"kube\.tf: line 4, .*{cause}"):
        read_config(format_module(control_plane=format_pool("cp", **fields)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_are_read_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "kube.tf").write_bytes(DEMO_KUBE_TF.read_text().replace("\n", "\r\n").encode(encoding))
    [original] = read_kube_hetzner(str(DEMO_KUBE_TF), None)
    [recoded] = read_kube_hetzner(str(tmp_path), None)
    expected = [(pool.name, pool.labels) for pool in original.pools]
    assert [(pool.name, pool.labels) for pool in recoded.pools] == expected
    assert [file.name for file in tmp_path.glob("*") if file.name != "kubeconfig"] == ["kube.tf"]


@pytest.mark.parametrize("text", ["", "kind: NodePool\n", '{"agent_nodepools": []}', "# agent_nodepools = []\n"])
def test_other_files_hold_no_pools(read_config, text):
    assert read_config(text) == []


def test_endless_nesting_is_refused(read_config):
    with pytest.raises(InputError, match="nested too deeply"):
        read_config(format_module(control_plane=format_pool("cp", labels="[" * 3000 + "]" * 3000)))
