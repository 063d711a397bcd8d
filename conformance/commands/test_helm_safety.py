"""With Helm 3 and 4, a printed command changes what the fix says and nothing else, whatever state the release is in."""

import shutil
import subprocess

import pytest

from conformance.builders.nodes import make_node
from conformance.commands.helm_user import PASSWORD, SETTLING_SECONDS, User
from conformance.control_plane import programs
from conformance.control_plane.kubelet import Kubelet
from conformance.control_plane.plane import ControlPlane
from conformance.control_plane.processes import wait_for
from conformance.paths import ROOT

CHART_FLAGS = ("--chart", "./stall", "--release", "farm")
MISSPELT = ("--set", "nodeSelector.tier=Web")
WIDGETS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "widgets.tools.example.invalid"},
    "spec": {
        "group": "tools.example.invalid",
        "scope": "Namespaced",
        "names": {"plural": "widgets", "kind": "Widget"},
        "versions": [
            {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
        ],
    },
}
CLAIM = """
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: cache}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
"""
HOOK_JOB = """
apiVersion: batch/v1
kind: Job
metadata:
  %s
  annotations: {helm.sh/hook: %s}
  labels: {app.kubernetes.io/instance: farm}
spec:
  template:
    spec:
      restartPolicy: Never
      nodeSelector: {tier: Web}
      containers: [{name: job, image: registry.example/job}]
"""


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(scheduler=True, controller_manager=True) as plane, Kubelet(plane):
        plane.api.create(make_node("only", labels={"tier": "web"}))
        plane.api.create(WIDGETS)
        yield plane


class ChartAuthor(User):
    """Has a copy of the chart `./stall` to edit."""

    def __init__(self, plane, helm_release, home):
        super().__init__(plane, helm_release, home)
        self.has_helm_4 = helm_release.startswith("4")
        self.chart = shutil.copytree(ROOT / "conformance/charts/stall", home / "stall")

    def edit(self, name, old, new):
        file = self.chart / name
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def kubectl(self, *arguments):
        return self.check_output("kubectl", *arguments, "-n", self.namespace)

    def try_upgrade(self, *flags):
        return self.run("helm", "upgrade", "farm", "./stall", "-n", self.namespace, *flags)

    def fail_upgrade(self):
        """Leaves a failed revision, which has set an image, a count, a password and a misspelt selector."""
        self.helm("install", "farm", "./stall", "--set", "logLevel=warn")
        self.wait_until_running()
        values = f"logLevel=debug,tag=2.0.0,replicas=2,password={PASSWORD}"
        assert self.try_upgrade("--set", values, *MISSPELT, "--wait", "--timeout=500ms").returncode == 1
        self.wait_until_refused()

    def read_spec(self):
        return self.read_specs()["farm"]

    def assert_only_selector_is_corrected(self, fix):
        expected = self.read_spec()
        self.carry_out(fix)
        expected["template"]["spec"]["nodeSelector"] = {"tier": "web"}
        assert self.read_spec() == expected


@pytest.fixture(params=programs.HELM_RELEASES)
def user(request, plane, tmp_path):
    user = ChartAuthor(plane, request.param, tmp_path)
    yield user
    user.kubectl("delete", "deployments,jobs,pods", "--all", "--wait=false")


def tell(fix):
    return " ".join(fix["sideEffects"])


def test_an_upgrade_keeps_all_that_a_failed_one_set(user):
    user.fail_upgrade()
    values = user.read_values()
    fix, rollback = user.list_fixes(*CHART_FLAGS)[:2]
    assert rollback["delivery"]["commands"][0].startswith("helm rollback farm 1 ")
    assert "Revision 2 of Helm release farm failed" in tell(fix)
    assert "also changes" not in tell(fix)

    # If the values cannot be read, there must be no upgrade without them.
    (command,) = fix["delivery"]["commands"]
    failing_get = 'helm() { [ "$1" != get ] && command helm "$@"; }'
    assert user.run("sh", "-c", f"{failing_get}; {command}").returncode == 1
    assert user.read_values() == values

    user.assert_only_selector_is_corrected(fix)
    assert user.read_values() == values | {"nodeSelector": {"tier": "web"}}
    leaks = subprocess.run(["grep", "-rl", PASSWORD, user.folder], capture_output=True, text=True, check=False)
    assert leaks.stdout == ""


def test_a_rollback_names_the_revision_of_the_release(user):
    user.helm("install", "farm", "./stall")
    # This one makes no revision of the Deployment, so the two numbers differ from here on.
    user.helm("upgrade", "farm", "./stall", "--set", "password=first")
    user.wait_until_running()
    expected = user.read_spec()
    user.helm("upgrade", "farm", "./stall", "--set", "tag=2.0.0,replicas=2", *MISSPELT)
    user.wait_until_refused()

    fix = user.find_fix("1.0.0")
    assert fix["delivery"]["commands"][0].startswith("helm rollback farm 2 ")
    assert "also changes Secret farm and replicas of Deployment farm" in tell(fix)
    user.carry_out(fix)
    assert user.read_spec() == expected


def test_a_rollback_shows_no_secret_and_warns_of_a_claim_that_it_deletes(user):
    user.edit("templates/app.yaml", "LOG_LEVEL", "DB_PASSWORD")
    # The server drops this, so no ReplicaSet has it.
    user.edit("templates/app.yaml", "      containers:", "      hostIPC: false\n      containers:")
    user.helm("install", "farm", "./stall", "--set", f"logLevel={PASSWORD}-1")
    user.wait_until_running()
    expected = user.read_spec()
    (user.chart / "templates/claim.yaml").write_text(CLAIM)
    (user.folder / "prod.yaml").write_text(f"logLevel: {PASSWORD}-2\nnodeSelector: {{tier: Web}}\n")
    user.helm("upgrade", "farm", "./stall", "-f", "prod.yaml")
    user.wait_until_refused()

    fixes = user.list_fixes("--chart", "./stall", "--values", "prod.yaml")
    (fix,) = (fix for fix in fixes if fix["title"].startswith("Roll back"))
    assert fix["delivery"]["commands"][0].startswith("helm rollback farm 1 ")
    assert fix["risk"] == "high"
    assert "It deletes PersistentVolumeClaim cache, with the data there." in tell(fix)
    user.carry_out(fix)
    assert user.read_spec() == expected


def test_a_field_that_a_failed_upgrade_added_is_removed(user):
    user.fail_upgrade()
    (user.folder / "prod.yaml").write_text("nodeSelector: {tier: Web}\n")
    fix = user.find_fix("1.0.0", "--chart", "./stall", "--values", "prod.yaml")
    assert "+tag: 1.0.0" in fix["delivery"]["diff"].replace('"', "")
    user.carry_out(fix)
    assert "nodeSelector" not in user.read_spec()["template"]["spec"]


def test_a_corrected_chart_is_applied_and_its_other_edits_are_told(user):
    user.edit("values.yaml", "nodeSelector: {}", "nodeSelector: {tier: Web}")
    user.install("./stall")
    user.edit("values.yaml", "tier: Web", "tier: web")
    user.edit("values.yaml", "password: none", "password: other")

    fix = user.find_fix('"web"', *CHART_FLAGS)
    assert "The upgrade also changes Secret farm," in tell(fix)
    user.assert_only_selector_is_corrected(fix)


def test_a_long_number_from_a_flag_is_rendered_as_before(user):
    user.install("./stall", "--set", "tag=20240101,password=12345678", *MISSPELT)
    fix = user.find_fix('"web"', *CHART_FLAGS)
    assert "12345678" not in str(fix)
    assert "also changes" not in tell(fix)
    user.assert_only_selector_is_corrected(fix)
    assert 'password: "12345678"' in user.helm("get", "manifest", "farm")


def test_an_upgrade_overwrites_a_direct_edit(user):
    user.helm("install", "farm", "./stall")
    user.wait_until_running()
    user.kubectl("set", "resources", "deployment/farm", "--requests=cpu=6")
    user.wait_until_refused()

    fix = user.list_fixes(*CHART_FLAGS)[0]
    assert ("--force-conflicts" in fix["delivery"]["commands"][-1]) == user.has_helm_4
    user.carry_out(fix)


def test_a_direct_patch_says_what_becomes_of_the_next_upgrade(user):
    user.install("./stall", *MISSPELT)
    applied = user.run(*user.fix_command, "deployment/farm", "--apply", "--yes", "--force")
    assert applied.returncode == 0, applied.stderr
    printed = " ".join((applied.stdout + applied.stderr).split())
    assert ("fails with a conflict" if user.has_helm_4 else "may undo it") in printed

    upgrade = user.try_upgrade(*MISSPELT)
    assert ("conflict with" in upgrade.stderr) == user.has_helm_4
    # The way out that the warning names.
    assert user.try_upgrade("--set", "nodeSelector.tier=web").returncode == 0


def test_a_chart_is_rendered_with_the_apis_of_the_cluster(user):
    needs = ("tools.example.invalid/v1", "tools.example.invalid/v1/Widget", "v1/Secret")
    checks = (
        f'{{{{ if not (.Capabilities.APIVersions.Has "{api}") }}}}{{{{ fail "no API" }}}}{{{{ end }}}}' for api in needs
    )
    (user.chart / "templates/needs.yaml").write_text("".join(checks))
    user.install("./stall", *MISSPELT)
    fix = user.find_fix('"web"', "--release", "farm")

    (user.chart / "templates/broken.yaml").write_text('{{ fail "out of order" }}')
    direct = user.find_fix('"web"', *CHART_FLAGS)
    assert direct["delivery"]["kind"] == "kubectl"
    assert "out of order" in tell(direct)

    (user.chart / "templates/broken.yaml").unlink()
    user.environment["CHART"] = "./stall"
    user.assert_only_selector_is_corrected(fix)


def test_a_hook_is_patched_only_by_the_helm_that_can(user):
    (user.chart / "templates/hook.yaml").write_text(HOOK_JOB % ("name: farm-migrate", "pre-upgrade"))
    user.helm("install", "farm", "./stall")
    assert user.try_upgrade("--set", "tag=2.0.0", "--timeout=500ms").returncode == 1
    user.wait_until_refused()

    fix = user.find_fix('"web"', "job/farm-migrate", *CHART_FLAGS)
    if not user.has_helm_4:
        assert fix["delivery"]["commands"] == []
        assert "you must edit the template stall/templates/hook.yaml" in tell(fix)
        return
    *preparations, upgrade = fix["delivery"]["commands"]
    user.run_fix_commands({"delivery": {"commands": preparations}})
    with subprocess.Popen(["sh", "-c", upgrade], cwd=user.folder, env=user.environment) as helm:
        # No program runs in the hook's pod, so the test ends it once it is placed.
        def find_placed_hook():
            pods = (pod for pod in user.list_pods() if pod["status"]["phase"] == "Running")
            return next((pod for pod in pods if pod["spec"]["restartPolicy"] == "Never"), None)

        wait_for("the hook to run", find_placed_hook, SETTLING_SECONDS)
        user.plane.api.patch(find_placed_hook(), {"status": {"phase": "Succeeded"}}, "status")
    assert helm.returncode == 0
    assert user.read_spec()["template"]["spec"]["containers"][0]["image"].endswith(":2.0.0")


def test_a_post_renderer_passes_on_hooks_that_kustomize_would_refuse(user):
    user.edit("templates/app.yaml", "{{ toJson .Values.nodeSelector }}", "{tier: Web}")
    user.edit("templates/app.yaml", "{{- if .Values.nodeSelector }}", "{{- if true }}")
    namesake = "{apiVersion: v1, kind: Secret, metadata: {name: farm, annotations: {helm.sh/hook: post-delete}}}"
    (user.chart / "templates/hooks.yaml").write_text(
        f"{namesake}\n---{HOOK_JOB % ('generateName: farm-', 'post-delete')}"
    )
    user.install("./stall")

    fix = user.find_fix('"web"', *CHART_FLAGS)
    assert "also changes" not in tell(fix)
    user.assert_only_selector_is_corrected(fix)
    assert user.helm("get", "hooks", "farm").count("post-delete") == 2
