"""Helm 3 and 4 install a chart on a real control plane, and the upgrade that unpend prints gets its pod placed."""

import json
import shlex
import shutil
import sys
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest
import yaml

from conformance.builders.nodes import make_node, make_taint
from conformance.commands.helm_user import PASSWORD, User
from conformance.control_plane import programs
from conformance.control_plane.kubelet import Kubelet
from conformance.control_plane.plane import ControlPlane
from conformance.paths import ORCHARD, RIGID, ROOT

# For a test that runs no printed helm command.
with_one_helm = pytest.mark.parametrize("user", programs.HELM_RELEASES[-1:], indirect=True)


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(scheduler=True, controller_manager=True) as plane, Kubelet(plane):
        plane.api.create(make_node("plain", labels={"pool": "plain"}))
        plane.api.create(make_node("kept", labels={"pool": "kept"}, taints=[make_taint("team", "a")]))
        yield plane


@pytest.fixture(params=programs.HELM_RELEASES)
def user(request, plane, tmp_path):
    user = User(plane, request.param, tmp_path)
    yield user
    # The next test needs the nodes' resources.
    user.check_output("kubectl", "delete", "deployments,pods", "--all", "--wait=false", "-n", user.namespace)


def test_a_toleration_joins_the_default_list_and_nothing_else_changes(user):
    values = user.folder / "my values.yaml"
    values.write_text(f"basket:\n  # Ours.\n  ground: {{pool: kept}}\n  password: {PASSWORD}\n")
    user.install(ORCHARD, "-f", values, "--set", "juicer.force-needed.requests.cpu=20m")
    expected = user.read_specs()
    flags = ("--chart", ORCHARD, "--values", values.name)

    fix = user.find_fix("tolerations", *flags)
    default, added = fix["delivery"]["values"]["basket"]["putsUpWith"]
    assert (default["key"], added["key"]) == ("frost", "team")
    assert "\n+  putsUpWith:\n" in fix["delivery"]["diff"]
    user.run_fix(*flags, "--pick", fix["id"], "--apply", "--yes", "--force", code=0)
    assert values.read_text().startswith(
        f"basket:\n  # Ours.\n  ground: {{pool: kept}}\n  password: {PASSWORD}\n  puts"
    )
    user.carry_out(fix)

    expected["farm-picker"]["template"]["spec"]["tolerations"].append(added)
    assert user.read_specs() == expected
    assert user.read_values()["basket"]["password"] == PASSWORD


def test_a_selector_from_the_release_is_removed(user):
    user.install(ORCHARD, "--set", f"basket.ground.soil=clay,basket.password={PASSWORD}")
    expected = user.read_specs()

    fix = user.find_fix("nodeSelector", "--chart", ORCHARD, "--release", "farm")
    assert fix["delivery"]["values"] == {"basket": {"ground": {"soil": None}}}
    user.carry_out(fix)

    del expected["farm-picker"]["template"]["spec"]["nodeSelector"]["soil"]
    assert user.read_specs() == expected
    assert user.read_values() == {"basket": {"ground": {}, "password": PASSWORD}}


@pytest.fixture
def repository(user):
    """Serves the chart `ours/orchard`, in its own version and a newer one."""
    for version in ("1.2.3", "2.0.0"):
        user.check_output("helm", "package", ORCHARD, "--version", version, "--destination", "served")
    user.check_output("helm", "repo", "index", "served")
    handler = partial(SimpleHTTPRequestHandler, directory=user.folder / "served")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        user.check_output("helm", "repo", "add", "ours", f"http://127.0.0.1:{server.server_port}")
        yield
        server.shutdown()


@pytest.mark.usefixtures("repository")
def test_one_alias_of_a_subchart_is_changed_at_the_installed_version(user):
    # This removes a default, which the upgrade must not bring back or leave empty.
    removal = r"basket.ground.kubernetes\.io/os=null,basket.ground.pool=plain"
    user.install("ours/orchard", "--version=1.2.3", "--set", f"cider-press.force-needed.requests.cpu=4100m,{removal}")
    expected = user.read_specs()

    fix = user.find_fix("requests", "--chart", "ours/orchard", "--release", "farm")
    cpu = fix["changes"][0]["patch"][0]["value"]
    assert fix["delivery"]["values"] == {"cider-press": {"force-needed": {"requests": {"cpu": cpu}}}}
    user.carry_out(fix)

    expected["farm-cider-press"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = cpu
    assert user.read_specs() == expected
    assert json.loads(user.helm("get", "metadata", "farm", "-o", "json"))["version"] == "1.2.3"


def test_a_strategy_is_set_through_a_helper_that_drops_unknown_keys(user):
    user.helm("install", "farm", ORCHARD, "--set", "basket.appetite.millicores=2500")
    user.wait_until_running()
    user.helm("upgrade", "farm", ORCHARD, "--set", "basket.appetite.millicores=2600")
    user.wait_until_refused()
    expected = user.read_specs()

    fix = user.find_fix("maxUnavailable", "--chart", ORCHARD, "--release", "farm")
    assert list(fix["delivery"]["values"]["basket"]) == ["pickingStrategy"]
    user.carry_out(fix)

    expected["farm-picker"]["strategy"]["rollingUpdate"]["maxUnavailable"] = 1
    assert user.read_specs() == expected


@with_one_helm
def test_without_the_chart_the_command_that_traces_is_given(user):
    user.install(ORCHARD, "--set", "basket.appetite.millicores=4100")

    delivery = user.find_fix("requests")["delivery"]
    assert (delivery["kind"], delivery["values"]) == ("helm", None)
    (command,) = delivery["commands"]
    words = [ORCHARD if word == "CHART" else word for word in shlex.split(command)]
    (pod,) = json.loads(user.check_output(sys.executable, "-m", *words, "-o", "json", code=1))["pods"]
    millicores = pod["fixes"][0]["delivery"]["values"]["basket"]["appetite"]["millicores"]
    assert 2050 <= millicores < 4000


@with_one_helm
def test_a_key_is_deleted_from_a_flux_release(user):
    user.install(RIGID, "--set", "site.soil=clay")
    user.check_output("kubectl", "label", "-n", user.namespace, "deployment/farm", "helm.toolkit.fluxcd.io/name=farm")
    head = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: farm}\nspec:\n  values:\n"
    file = user.folder / "release.yaml"
    file.write_text(f"{head}    site:\n      soil: clay\n")

    flags = ("-f", file.name, "--chart", RIGID)
    user.run_fix(*flags, "--pick", user.find_fix("nodeSelector", *flags)["id"], "--apply", "--yes", "--force", code=0)
    assert yaml.safe_load(file.read_text())["spec"]["values"] == {"site": {}}


@with_one_helm
def test_a_fix_that_the_user_has_made_in_the_chart_comes_first(user):
    defaults = shutil.copytree(ROOT / "conformance/charts/stall", user.folder / "stall") / "values.yaml"
    corrected = defaults.read_text()
    defaults.write_text(corrected.replace("nodeSelector: {}", "nodeSelector: {pool: kept}"))
    user.install("./stall")
    defaults.write_text(corrected)

    first, second = user.list_fixes("--chart", "./stall")[:2]
    assert (first["delivery"]["values"], first["risk"], second["risk"]) == ({}, "medium", "low")


def test_a_post_renderer_reaches_what_no_value_does(user):
    user.install(RIGID, "--set", "site.pool=kept")
    expected = user.read_specs()
    user.environment["CHART"] = str(RIGID)

    fix = user.find_fix("tolerations", "--release", "farm")
    assert fix["delivery"]["values"] is None
    user.carry_out(fix)

    after = user.read_specs()
    assert [toleration["key"] for toleration in after["farm"]["template"]["spec"].pop("tolerations")] == ["team"]
    assert after == expected
