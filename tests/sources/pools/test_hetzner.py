import json
import re

import pytest

from tests.support.paths import DEMO_CLUSTERS
from unpend.catalog.pool_definitions import MachineType
from unpend.errors import InputError
from unpend.sources.pools.hetzner.definitions import read_kube_hetzner

REPORT = DEMO_CLUSTERS / "kube.tf"
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
AUTOSCALED = (
    'autoscaler_nodepools = [{ name = "auto", server_type = "cx33", location = "fsn1", min_nodes = 0, max_nodes = 4 }]'
)


def pool(name, **fields):
    fields = {"server_type": '"cx23"', "location": '"fsn1"', "labels": "[]", "taints": "[]", "count": 1} | fields
    return f'{{ name = "{name}", {", ".join(f"{key} = {one}" for key, one in fields.items() if one is not None)} }}'


def module(*lines, version="2.18.4", source="kube-hetzner/kube-hetzner/hcloud", control_plane=None):
    control_plane = control_plane or pool("cp", count=3)
    lines = (f'source = "{source}"', f'version = "{version}"' * bool(version), *lines)
    return 'module "k" {\n  ' + "\n  ".join((*lines, f"control_plane_nodepools = [{control_plane}]")) + "\n}\n"


@pytest.fixture
def defined(tmp_path):
    def write_and_read(text, version=None, beside=None):
        for name, content in {"kube.tf": text, **(beside or {})}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)
        return read_kube_hetzner(str(tmp_path / "kube.tf"), version)

    return write_and_read


def by_name(definitions):
    [definition] = definitions
    return {one.name: one for one in definition.pools}


def reserved(one, gib=2):
    kept = one.reservation_rule(MachineType(name="m", cpu=2000, memory=gib << 30))
    return kept.cpu, kept.memory >> 20


def autoscaler(definition):
    return next(one for one in definition.add_ons if one.manifest["metadata"]["name"] == "cluster-autoscaler")


def pod_of(definition):
    return autoscaler(definition).manifest["spec"]["template"]["spec"]


def test_the_report():
    [definition] = read_kube_hetzner(str(REPORT), None)
    first, scaled = definition.pools[0], definition.pools[-1]
    assert (first.machine_type, first.count, reserved(first)) == ("cpx11", 1, (500, 1800))
    assert ([one.key for one in first.taints], first.user_taints) == ([CONTROL_PLANE], ())
    assert (scaled.min, scaled.max, scaled.labels["node.kubernetes.io/server-usage"]) == (1, 7, "apps")
    [container] = pod_of(definition)["containers"]
    assert container["resources"]["requests"] == {"cpu": "100m", "memory": "300Mi"}
    assert f"--nodes=1:7:cpx41:fsn1:{scaled.node_prefix}" in container["command"]
    assert "node-role.kubernetes.io/master" in json.dumps(pod_of(definition)["affinity"])
    assert (definition.module_versions, definition.warnings) == ("", [])


def test_a_paste_of_the_lists_gives_each_range_of_versions(tmp_path):
    text = REPORT.read_text()
    (tmp_path / "paste.txt").write_text(text[text.index("  control_plane_nodepools") : text.rindex("}")])
    ranges = read_kube_hetzner(str(tmp_path / "paste.txt"), None)
    assert [(one.module_versions, reserved(one.pools[0])[1], reserved(one.pools[-1])[1]) for one in ranges] == [
        ("v2.9.0 to v2.10.1", 0, 0),
        ("v2.10.2 to v2.12.2", 1800, 0),
        ("v2.13.0 to v2.13.3", 1800, 0),
        ("v2.13.4 to v2.18.5", 1800, 600),
        ("v2.19.0 to v2.21.0", 1800, 600),
        ("v3.0.0 to v3.1.0", 812, 600),
    ]
    assert ["resource_values" in autoscaler(one).caution for one in ranges] == [False] * 4 + [True] * 2
    assert not any("tolerations" in add_on.caution for one in ranges for add_on in one.add_ons)


@pytest.mark.parametrize(
    ("text", "ranges"),
    [
        (module(version="~> 2.12"), ["v2.12.0 to v2.21.0"]),
        (module(version="~> 2.10.0"), ["v2.10.0 to v2.10.1", "v2.10.2"]),
        (module(version=">= 2.21, != 3.1.0"), ["v2.21.0", "v3.0.0 to v3.0.1"]),
        (module(version="", source="git::https://example.com/kube-hetzner.git?ref=v3.0.1"), [""]),
        (module("global_kubelet_args = []", version="1.0.0", source="me/wrapper/hcloud"), ["v3.0.0 to v3.1.0"]),
    ],
)
def test_versions_from_the_block(defined, text, ranges):
    assert [one.module_versions for one in defined(text)] == ranges


def test_the_flag_beats_the_installed_version_which_beats_the_block(defined):
    record = {"Key": "k", "Source": "kube-hetzner/kube-hetzner/hcloud", "Version": "3.0.1"}
    installed = {".terraform/modules/modules.json": json.dumps({"Modules": [{"Key": "", "Source": ""}, record]})}
    control_plane = by_name(defined(module(), beside=installed))["cp"]
    assert [reserved(control_plane, gib)[1] for gib in (4, 8, 16)] == [812, 1324, 1800]
    assert reserved(by_name(defined(module(), "v2.9.0"))["cp"]) == (0, 0)
    assert "v3.9.0 is read like the nearest" in defined(module(), "3.9.0")[0].warnings[0]
    with pytest.raises(InputError, match="--module-version latest"):
        defined(module(), "latest")


@pytest.mark.parametrize(("version", "memory"), [("2.17.1", 100), ("2.17.2", 200)])
def test_which_kubelet_args_win(defined, version, memory):
    own = pool("cp", kubelet_args='["kube-reserved=memory=100Mi", "max-pods=40", "eviction-hard=memory.available<25%"]')
    text = module('k3s_global_kubelet_args = ["kube-reserved=memory=200Mi"]', version=version, control_plane=own)
    kept = by_name(defined(text))["cp"].reservation_rule(MachineType(name="m", cpu=1000, memory=4 << 30))
    assert kept == (0, (memory + 1024) << 20, 40)


def test_variables_locals_and_tfvars(defined):
    beside = {
        "variables.tf": """variable "size" { default = "cx23" }
            variable "agents" { type = map(object({ type = string, count = optional(number, 2) })) }
            variable "cluster" {}
            locals { places = ["fsn1", "nbg1", "hel1"] }""",
        "terraform.tfvars": 'size = "cx33"\nagents = { web = { type = "cax11" } }\ncluster = "old"',
        "z.auto.tfvars.json": '{"cluster": "prod"}',
    }
    agents = pool("${name}", server_type="one.type", count="one.count")
    text = module(
        "cluster_name = var.cluster",
        f"agent_nodepools = [for name, one in var.agents : {agents}]",
        control_plane="for at in local.places : " + pool("cp-${at}", server_type="var.size", location="at"),
    )
    assert [
        (one.node_prefix, one.machine_type, one.count) for one in by_name(defined(text, beside=beside)).values()
    ] == [
        *((f"prod-cp-{place}", "cx33", 1) for place in ("fsn1", "nbg1", "hel1")),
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
def test_an_unknown_value_is_named_and_not_guessed(defined, expression, cause):
    declared = 'variable "token" {\nsensitive = true\ndefault = "hunter2"\n}\n'
    declared += 'variable "size" {}\nlocals { loop = local.loop }\n'
    definitions = defined(declared + module(control_plane=pool("cp", server_type=expression, count=3)))
    one = by_name(definitions)["cp"]
    assert (one.machine_type, one.count) == (None, 3)
    [named] = one.unknown_values
    assert named.startswith("server_type (")
    assert cause in named
    assert "hunter2" not in repr(definitions)


def test_an_unknown_list_is_a_warning_and_leaves_the_single_node_rule_open(defined):
    [definition] = defined(module("agent_nodepools = var.agents", control_plane=pool("cp")))
    assert "agent_nodepools (var.agents has no value)" in definition.warnings[0]
    assert definition.pools[0].unknown_values == ("agent_nodepools (var.agents has no value)",)


def test_a_single_machine_takes_pods_until_a_pool_is_added(defined):
    assert by_name(defined(module(control_plane=pool("cp"))))["cp"].taints == ()
    assert by_name(defined(module(AUTOSCALED, control_plane=pool("cp"))))["cp"].taints[0].key == CONTROL_PLANE


def test_a_nodes_map_gives_a_pool_for_each_shape(defined):
    nodes = '{ "1" = {}, "2" = {}, "10" = { server_type = "cx43", taints = ["b:NoExecute"] } }'
    agents = pool("w", count=None, nodes=nodes, taints='["a=1:NoSchedule"]', kubelet_args="[]")
    _, small, large = by_name(defined(module(f"agent_nodepools = [{agents}]"))).values()
    assert (small.name, small.count, reserved(small)) == ("w-1", 2, (300, 600))
    assert (large.machine_type, list(map(str, large.user_taints))) == ("cx43", ["a=1:NoSchedule", "b:NoExecute"])


@pytest.mark.parametrize(
    ("node", "owner"),
    [("k3s-agent-xyz", "agent"), ("k3s-agent-big-xyz", "agent-big"), ("k3s-auto-5f3a9c0d12e4b678", "auto")],
)
def test_each_node_name_matches_one_pool(defined, node, owner):
    pools = by_name(defined(module(AUTOSCALED, f"agent_nodepools = [{pool('agent')}, {pool('agent-big')}]")))
    assert [name for name, one in pools.items() if re.fullmatch(one.member_pattern, node)] == [owner]


def test_the_autoscalers_variables(defined):
    values = '{ requests = { cpu = "5m", memory = "32Mi" }, limits = { cpu = 1, memory = "1Gi" } }'
    settings = (f"cluster_autoscaler_resource_values = {values}", "cluster_autoscaler_replicas = 2")
    [chosen] = defined(module(AUTOSCALED, *settings, version="2.19.0"))
    assert pod_of(chosen)["containers"][0]["resources"]["requests"]["memory"] == "32Mi"
    assert autoscaler(chosen).manifest["spec"]["replicas"] == 2
    settings = ("cluster_autoscaler_resource_limits = false", 'cluster_autoscaler_tolerations = [{ key = "a" }]')
    [unlimited] = defined(module(AUTOSCALED, *settings, version="3.1.0"))
    assert pod_of(unlimited)["containers"][0]["resources"] == {}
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
def test_bad_input_names_file_line_and_cause(defined, fields, cause):
    with pytest.raises(InputError, match=rf"kube\.tf: line 4, .*{cause}"):
        defined(module(control_plane=pool("cp", **fields)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "kube.tf").write_bytes(REPORT.read_text().replace("\n", "\r\n").encode(encoding))
    [ours], [theirs] = read_kube_hetzner(str(REPORT), None), read_kube_hetzner(str(tmp_path), None)
    assert [(one.name, one.labels) for one in theirs.pools] == [(one.name, one.labels) for one in ours.pools]
    assert [one.name for one in tmp_path.glob("*") if one.name != "kubeconfig"] == ["kube.tf"]


@pytest.mark.parametrize("text", ["", "kind: NodePool\n", '{"agent_nodepools": []}', "# agent_nodepools = []\n"])
def test_other_files_hold_no_pools(defined, text):
    assert defined(text) == []


def test_endless_nesting_is_refused(defined):
    with pytest.raises(InputError, match="nested too deeply"):
        defined(module(control_plane=pool("cp", labels="[" * 3000 + "]" * 3000)))
