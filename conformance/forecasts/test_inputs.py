"""`check` reads charts with the real helm, and kustomizations with the real kubectl."""

import json
import shlex

import pytest

from conformance.builders.nodes import Node
from conformance.builders.workloads import Workload, make_container
from conformance.control_plane import programs
from conformance.paths import ORCHARD
from conformance.shell import UNPEND, Shell


class User(Shell):
    """Somebody with a dump of one node, which has 1930m CPU."""

    def __init__(self, folder, helm_release):
        super().__init__(folder, helm_release=helm_release)
        self.write("cluster.json", Node("only", "general", "z", "m5.large").manifest(programs.NEWEST))

    def write(self, name, document):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(json.dumps(document))

    def ask(self, *flags, stdin=""):
        return self.run(*UNPEND, "check", "--from", "cluster.json", *flags, stdin=stdin)

    def check(self, *flags, stdin=""):
        """Returns the workloads by name, and the fixes."""
        ran = self.ask(*flags, "-o", "json", stdin=stdin)
        assert ran.stdout, ran.stderr
        report = json.loads(ran.stdout)
        assert ran.returncode == any(workload["outcome"] == "no" for workload in report["workloads"])
        workloads = {workload["name"]: workload for workload in report["workloads"]}
        return workloads, [fix for pod in report["pods"] for fix in pod["fixes"]]


@pytest.fixture
def user(request, tmp_path):
    return User(tmp_path, getattr(request, "param", programs.HELM_RELEASES[0]))


@pytest.mark.parametrize("user", programs.HELM_RELEASES, indirect=True)
def test_a_chart_is_fixed_by_the_values_that_are_printed(user):
    user.write("prod.yaml", {"basket": {"appetite": {"millicores": 2000}}})
    chart = ("--chart", ORCHARD, "--release", "farm", "-n", "shop", "--values", "prod.yaml")
    workloads, [fix, *_] = user.check(*chart)
    name = "farm-picker"
    picker = workloads[name]
    assert (picker["namespace"], picker["outcome"]) == ("shop", "no")
    assert (picker["file"], picker["line"]) == (str(ORCHARD / "templates" / "picker.yaml"), 10)
    assert (fix["delivery"]["commands"], "prod.yaml" in fix["delivery"]["diff"]) == ([], True)
    user.write("fix.yaml", fix["delivery"]["values"])
    assert user.check(*chart, "--values", "fix.yaml")[0][name]["outcome"] == "fits"
    assert user.check(*chart, "--set", "basket.appetite.millicores=300")[0][name]["outcome"] == "fits"
    flags = user.ask(*chart).stdout.partition("Or as flags:\n")[2].splitlines()[0]
    assert user.check(*chart, *shlex.split(flags))[0][name]["outcome"] == "fits"


def test_values_given_as_to_helm_are_not_passed_over(user):
    user.write("prod.yaml", {"basket": {"appetite": {"millicores": 2000}}})
    ran = user.ask("--chart", ORCHARD, "-f", "prod.yaml")
    assert (ran.returncode, "use --values" in ran.stderr) == (2, True)


def test_a_rendered_chart_is_read_from_standard_input(user):
    rendered = user.run("helm", "template", "farm", ORCHARD, "--set", "basket.appetite.millicores=2000").stdout
    picker = user.check("-f", "-", stdin=rendered)[0]["farm-picker"]
    assert (picker["outcome"], picker["file"]) == ("no", "standard input")
    assert rendered.splitlines()[picker["line"] - 1 :][:2] == ["apiVersion: apps/v1", "kind: Deployment"]


def test_an_overlay_is_built_and_traced_to_its_base(user):
    user.write(
        "base/web.yaml", Workload("Deployment", "", "web", {"containers": [make_container("web", 700)]}).manifest()
    )
    user.write("base/kustomization.yaml", {"resources": ["web.yaml"]})
    overlay = {"namePrefix": "prod-", "namespace": "shop", "replicas": [{"name": "web", "count": 3}]}
    user.write("prod/kustomization.yaml", {"resources": ["../base"], **overlay})
    assert user.check("-k", "base")[0]["web"]["outcome"] == "fits"
    web = user.check("-k", "prod")[0]["prod-web"]
    assert (web["namespace"], web["placed"], web["wanted"], web["file"]) == ("shop", 2, 3, "base/web.yaml")
