"""What is read from a live cluster, with full rights and with fewer."""

import io
import itertools
import subprocess
import sys
from datetime import UTC, datetime

import pytest
import yaml

from tests.support.fake_api import as_usual, failure, make_pods, reply, write_kubeconfig
from tests.support.paths import ROOT
from unpend.catalog.ingresses import INGRESS_KIND
from unpend.catalog.operators.operator_kinds import OPERATOR_KINDS
from unpend.cli.progress import show_progress_bar
from unpend.cluster.inventory import UnreadKind
from unpend.errors import ClusterError
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.kinds import ALL_KINDS, CONFIG_MAP_KIND, REQUIRED_KINDS
from unpend.model.objects.nodes import Node
from unpend.model.objects.pods import Pod
from unpend.sources.api.cluster_reader import read_live_cluster
from unpend.sources.api.connection import connect_to_cluster
from unpend.sources.api.paged_lists import PAGE_SIZE
from unpend.sources.operator_profiles import read_operator_profiles


@pytest.fixture
def read(server, tmp_path):
    """Reads the fake cluster, for one namespace or for all."""
    flags = ConnectionFlags(write_kubeconfig(tmp_path / "config", server.cluster))
    return lambda namespace=None, progress=None: read_live_cluster(connect_to_cluster(flags), namespace, progress)


def test_every_kind_is_listed_with_the_version_and_the_clock(server, read):
    server.objects["nodes"] = [{"metadata": {"name": "a"}, "status": {"allocatable": {"cpu": "2"}}}]
    inventory = read()
    assert inventory.all(Node)[0].status.allocatable == {"cpu": 2000}
    assert (inventory.listed_kinds, inventory.unread_kinds, inventory.warnings) == (set(REQUIRED_KINDS), {}, [])
    assert inventory.server_version == "v1.33.4-eks-1"
    assert inventory.now == datetime(2026, 3, 3, 10, tzinfo=UTC)
    assert {request.headers["Accept-Encoding"] for request in server.requests} == {"gzip"}


def test_only_kinds_that_bear_on_other_namespaces_are_read_everywhere(server, read):
    assert read("shop").listed_kinds == set(REQUIRED_KINDS)
    paths = {request.path for request in server.requests}
    assert {"/api/v1/pods", "/api/v1/namespaces/shop/events", "/apis/apps/v1/namespaces/shop/deployments"} <= paths
    assert len(paths) == len(REQUIRED_KINDS) + 1


def test_pages_are_joined_and_counted(server, read):
    total = 2 * PAGE_SIZE + 1
    server.objects["pods"] = make_pods(total)
    calls = []
    inventory = read(progress=lambda *call: calls.append(call))
    assert [pod.name for pod in inventory.all(Pod)] == [f"pod-{number}" for number in range(total)]
    counts = [(count, reported_total) for resource, count, reported_total in calls if resource == "pods"]
    assert counts == [(PAGE_SIZE, total), (2 * PAGE_SIZE, total), (total, total)]


def test_an_empty_page_is_not_the_end(server, read):
    server.objects["pods"] = make_pods(3)
    server.faults["/api/v1/pods"].append(reply(200, {"kind": "PodList", "metadata": {"continue": "from+0"}}))
    calls = []
    assert len(read(progress=lambda *call: calls.append(call)).all(Pod)) == 3
    assert ("pods", 0, None) in calls


def test_a_null_field_is_an_empty_list(server, read):
    server.objects["resourceslices"] = [{"metadata": {"name": "a"}, "spec": {"driver": "gpu", "devices": None}}]
    assert read().objects["ResourceSlice"][0].spec.devices == ()


def test_older_versions_of_a_group_are_tried_in_order(server, read):
    server.unserved = {"resource.k8s.io/v1", "resource.k8s.io/v1beta2"}
    server.objects["deviceclasses"] = [{"metadata": {"name": "gpu"}}]
    assert len(read().objects["DeviceClass"]) == 1
    tried_versions = [
        request.path.split("/")[3] for request in server.requests if request.path.endswith("deviceclasses")
    ]
    assert tried_versions == ["v1", "v1beta2", "v1beta1"]


def test_a_group_that_is_not_served_has_no_objects(server, read):
    server.unserved = {f"resource.k8s.io/{version}" for version in REQUIRED_KINDS["DeviceClass"].versions}
    assert read().listed_kinds == set(REQUIRED_KINDS)


def test_a_hidden_version_does_not_stop_the_read(server, read):
    server.faults["/version"].append(failure(403, "no"))
    assert read().server_version is None


def test_rights_in_one_namespace_give_its_objects_and_name_the_rest(server, read):
    server.objects["pods"] = make_pods(2) + make_pods(3, "other")
    server.forbids = lambda _, namespace: namespace != "shop"
    inventory = read("shop")
    assert len(inventory.all(Pod)) == 2
    assert inventory.unread_kinds["Pod"] == UnreadKind("you may not list pods in other namespaces", frozenset({"shop"}))
    assert inventory.unread_kinds["Node"] == UnreadKind("you may not list nodes")
    assert inventory.listed_kinds == {name for name, kind in REQUIRED_KINDS.items() if not kind.needs_all_namespaces}


@pytest.mark.parametrize("namespace", [None, "shop"])
@pytest.mark.parametrize("kind", ["PersistentVolume", "PersistentVolumeClaim", "Event"])
def test_a_refused_kind_is_noted_as_unread(server, read, kind, namespace):
    server.forbids = lambda resource, _: resource == REQUIRED_KINDS[kind].resource
    inventory = read(namespace)
    assert inventory.unread_kinds == {kind: UnreadKind(f"you may not list {REQUIRED_KINDS[kind].resource}")}
    assert inventory.listed_kinds == set(REQUIRED_KINDS) - {kind}


def test_pages_read_before_a_refusal_are_dropped(server, read):
    server.objects["nodes"] = make_pods(PAGE_SIZE + 1)
    server.faults["/api/v1/nodes"] += [as_usual, failure(403, "no")]
    inventory = read()
    assert (inventory.all(Node), set(inventory.unread_kinds)) == ((), {"Node"})


@pytest.mark.parametrize(
    ("namespace", "line"),
    [
        (None, 'user "alice" may not list pods in all namespaces; ask about one, with -n NAMESPACE'),
        ("shop", "user \"alice\" may not list pods in namespace 'shop'; choose another with -n"),
    ],
)
def test_refused_pods_end_the_command(server, read, namespace, line):
    server.forbids = lambda *_: True
    with pytest.raises(ClusterError, match=line):
        read(namespace)


def test_a_namespace_cannot_change_the_path(server, read):
    read("../secrets?x")
    assert server.asked("/api/v1/namespaces/..%2Fsecrets%3Fx/events")


def test_the_shipped_role_grants_exactly_what_is_read():
    role = yaml.safe_load((ROOT / "deploy/clusterrole.yaml").read_text())
    granted = []
    for rule in role["rules"]:
        granted += itertools.product(rule["apiGroups"], rule["resources"], rule["verbs"])
    needed = [(kind.group, kind.resource, "get" if kind == CONFIG_MAP_KIND else "list") for kind in ALL_KINDS.values()]
    needed += [(kind.group, kind.plural, "list") for kind in (*OPERATOR_KINDS.values(), INGRESS_KIND)]
    needed += [("", "pods/log", "get"), ("kueue.x-k8s.io", "workloads", "get")]
    assert sorted(granted) == sorted(needed)

    agents = [agent for profile in read_operator_profiles([]) for agent in profile.agents]
    operator_config_maps = {setting.config_map for agent in agents for setting in agent.settings if setting.config_map}
    granted_names = {name for rule in role["rules"] for name in rule.get("resourceNames", ())}
    assert granted_names == operator_config_maps | {"cluster-autoscaler-status"}


def test_the_progress_bar_is_drawn_on_a_terminal(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    terminal = Terminal()
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    with show_progress_bar() as progress:
        progress("nodes", 200, 200)
        progress("pods", 500, 6000)
    assert "Reading pods" in terminal.getvalue()
    assert "700/6200" in terminal.getvalue()


def test_without_a_terminal_there_is_no_bar_and_nothing_heavy_is_imported():
    script = """
import sys
import unpend.sources.api.connection
from unpend.cli.progress import show_progress_bar
with show_progress_bar() as progress:
    print(progress, sorted({"rich", "urllib3"} & set(sys.modules)))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("None []\n", "")
