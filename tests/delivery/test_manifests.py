"""Fixes as edits of the files that -f names."""

import json
import textwrap
from pathlib import Path

import pytest
import yaml

from tests.support.builders import node, pod
from tests.support.proposals import CPU_PATH, LOWER_CPU, deliver, deployment, make_change
from unpend.delivery.helm import with_chart
from unpend.errors import InputError
from unpend.sources.config_files import ConfigFiles
from unpend.sources.helm.releases import ChartInput, HelmRelease
from unpend.sources.helm.values import ValuesOverlay

POD = "/spec/template/spec"
WEB = """\
apiVersion: v1
kind: Service
metadata: {name: web}
---
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  template:
    spec:
      containers:
        - name: app
          env: [{name: PASSWORD, value: hunter2}]
          ports: [{containerPort: 80}]
          resources:
            requests:
              cpu: 0.5  # measured
        - name: proxy
"""
OVERWRITES = "kubectl apply also overwrites what differs in the cluster"
ARGO = {"annotations": {"argocd.argoproj.io/tracking-id": "shop:apps/Deployment:shop/web"}}
FLUX = {"labels": {"helm.toolkit.fluxcd.io/name": "web"}}
RELEASE = {"annotations": {"meta.helm.sh/release-name": "web"}}
APPLICATION = """\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop, namespace: argocd}
spec:
  source:
    chart: web
    targetRevision: 1.2.3
    helm:
      releaseName: web
"""
VALUES = "# ours\npassword: hunter2\nsize:\n  cpu: 500m\n"


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def deliver_to_file(text, live=None, patch=None, *, other_changes=(), chart=None, **options):
    """Delivers a patch of the live object to a file with this text, which must stay as it is."""
    Path("web.yaml").write_bytes(text.encode())
    live = live or deployment()
    changes = [make_change(live, patch or LOWER_CPU), *other_changes]
    [result] = deliver([live], changes, ConfigFiles(manifests=("web.yaml",), chart=chart), **options)
    assert Path("web.yaml").read_bytes() == text.encode()
    return result


def read_edited_spec(result):
    return list(yaml.safe_load_all(result.edits[0].after))[-1]["spec"]


def test_a_container_is_found_by_name_and_only_its_value_changes():
    label = make_change(node("n"), [{"op": "add", "path": "/metadata/labels/a", "value": "b"}])
    result = deliver_to_file(WEB, other_changes=[label])
    assert result.edits[0].after.decode() == WEB.replace("0.5", "50m")
    assert (result.fix.delivery.kind, result.lead_in) == ("manifest", "In web.yaml:")
    assert result.fix.side_effects == [f"{OVERWRITES}: env of Deployment web."]
    assert "hunter2" not in result.fix.delivery.diff
    assert result.fix.delivery.commands == [
        "kubectl -n shop apply -f web.yaml",
        "kubectl label --overwrite node/n -- a=b",
    ]


@pytest.mark.parametrize(
    ("operation", "strategy"),
    [
        ({"path": "/spec/strategy/rollingUpdate/maxUnavailable", "value": 1}, {"rollingUpdate": {"maxUnavailable": 1}}),
        ({"path": "/spec/strategy", "value": {"type": "Recreate"}}, {"type": "Recreate"}),
    ],
)
def test_the_servers_defaults_are_not_copied_to_the_file(operation, strategy):
    assert read_edited_spec(deliver_to_file(WEB, patch=[{"op": "replace", **operation}]))["strategy"] == strategy


def test_a_rollback_edits_only_what_differs():
    old = deployment()["spec"]["template"]
    old["spec"]["containers"][1]["resources"]["requests"]["cpu"] = "100m"
    result = deliver_to_file(WEB, patch=[{"op": "replace", "path": "/spec/template", "value": old}])
    assert result.edits[0].after.decode() == WEB.replace("0.5", "100m")


def test_an_item_without_a_name_is_found_by_its_content():
    zone, host = {"topologyKey": "zone", "maxSkew": 1}, {"topologyKey": "host", "maxSkew": 1}
    patch = [
        {"op": "add", "path": f"{POD}/topologySpreadConstraints/0/nodeTaintsPolicy", "value": "Honor"},
        {"op": "add", "path": f"{POD}/tolerations/-", "value": {"key": "b"}},
    ]
    live = deployment(topologySpreadConstraints=[zone, host], tolerations=[{"key": "a"}])
    text = f"{WEB}      topologySpreadConstraints: {json.dumps([host, zone])}\n"
    spec = read_edited_spec(deliver_to_file(text, live, patch))["template"]["spec"]
    assert spec["topologySpreadConstraints"] == [host, zone | {"nodeTaintsPolicy": "Honor"}]
    assert spec["tolerations"] == [{"key": "b"}]


def test_the_rest_of_the_file_is_simulated_too():
    simulated = []
    result = deliver_to_file(WEB.replace("replicas: 2", "replicas: 9"), passes_simulation=simulated.extend)
    assert {"op": "replace", "path": "/spec/replicas", "value": 9} in simulated[0].patch
    assert (result.fix.delivery.kind, result.edits) == ("kubectl", ())
    assert "differs from the cluster" in result.fix.side_effects[0]


def test_what_the_apply_overwrites_is_named_for_every_object_of_the_file():
    hotfixed = deployment(name="api")
    hotfixed["spec"]["template"]["spec"]["containers"][0]["image"] = "example.invalid/api:hotfix"
    written = deployment(name="api") | {"apiVersion": "apps/v1"}
    Path("web.yaml").write_text(f"{WEB.replace('replicas: 2', 'replicas: 1')}---\n{json.dumps(written)}\n")
    [result] = deliver([deployment(), hotfixed], config_files=ConfigFiles(manifests=("web.yaml",)))
    [warning] = result.fix.side_effects
    fields = "replicas of Deployment web (from 2 to 1), env of Deployment web and image of Deployment api"
    assert warning == f"{OVERWRITES}: {fields}."


def test_under_gitops_a_pod_is_deleted_only_after_the_sync():
    result = deliver_to_file(WEB, deployment(ARGO), other_changes=[make_change(pod("web-0"), action="delete")])
    assert [command.split()[0] for command in result.fix.delivery.commands] == ["git"]
    [(heading, command)] = result.extra_blocks
    assert heading == "Only when Argo CD Application shop has applied that:"
    assert "delete pod/web-0" in command


def test_another_spelling_is_not_simulated_as_a_rollout():
    simulated = []
    patch = [{"op": "replace", "path": "/spec/replicas", "value": 1}]
    deliver_to_file(
        WEB.replace("          env: [{name: PASSWORD, value: hunter2}]\n", ""),
        patch=patch,
        passes_simulation=simulated.extend,
    )
    assert simulated[0].patch == patch


@pytest.mark.parametrize(
    ("text", "patch", "reason"),
    [
        (WEB.replace("  name: web", "  name: web\n  namespace: zoo"), None, "Deployment shop/web is not in web.yaml"),
        (WEB.replace("name: app", "name: main"), None, "nothing like the cluster's /spec/template/spec/containers/1"),
        (WEB.replace("0.5", "50m"), None, "has this change already"),
        (f"{WEB}---\n{WEB}", None, "written 2 times"),
        (WEB, [{"op": "remove", "path": f"{POD}/dnsPolicy"}], "does not set"),
        (WEB.replace("resources:", "resources: &same") + "          resources: *same\n", None, "anchor"),
        ("kind: Deployment\napiVersion: apps/v1\nmetadata: {name: web}\nspec: 3\n", None, "nothing like"),
    ],
)
def test_where_no_edit_is_safe_the_reason_and_the_command_are_given(text, patch, reason):
    result = deliver_to_file(text, patch=patch)
    assert reason in result.fix.side_effects[-1]
    assert (result.fix.delivery.kind, len(result.fix.delivery.commands), result.edits) == ("kubectl", 1, ())


def test_a_folder_is_searched_and_a_json_list_stays_json():
    Path("all/chart/templates").mkdir(parents=True)
    Path("all/chart/Chart.yaml").write_text("name: chart")
    Path("all/chart/templates/web.yaml").write_text("{{ if }}: [")
    listed = {"kind": "List", "items": [node("n"), deployment()]}
    Path("all/web.json").write_text(json.dumps(listed, indent=2))
    [result] = deliver([deployment()], config_files=ConfigFiles(manifests=("all", "all/web.json")))
    assert result.edits[0].after.decode() == json.dumps(listed, indent=2).replace("500m", "50m")


@pytest.mark.parametrize(
    ("path", "reason"), [("gone.yaml", "cannot be read"), ("bad.yaml", "line 1"), ("-", "standard")]
)
def test_a_file_that_cannot_be_read_is_an_error(path, reason):
    Path("bad.yaml").write_text("a: b: c")
    with pytest.raises(InputError, match=reason):
        deliver([deployment()], config_files=ConfigFiles(manifests=(path,)))


def test_under_gitops_the_edit_is_committed_and_not_applied():
    result = deliver_to_file(WEB, deployment(ARGO))
    assert result.fix.delivery.commands == ["git -C . add -- web.yaml && git -C . commit -m 'Ask for less' -- web.yaml"]
    assert result.reconciler is None
    assert "Argo CD Application shop" in result.fix.side_effects[0]


@pytest.fixture
def chart_inputs(monkeypatch):
    """Stands in for rendering, and records what would be rendered."""
    calls = []

    def find_values(proposal, _view, chart_input):
        assert proposal.fix.changes[0].patch[0]["path"] == CPU_PATH
        calls.append(chart_input)
        return ValuesOverlay({"size": {"cpu": "50m"}})

    monkeypatch.setattr(with_chart, "find_values_for_fix", find_values)
    return calls


HELM_RELEASE = """\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web}
spec:
  chart: {spec: {version: 1.2.3}}
  values:
"""
HELM_CHART = "apiVersion: helm.cattle.io/v1\nkind: HelmChart\nmetadata: {name: web}\nspec:\n  version: 1.2.3\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("meta", "head", "depth"),
    [
        (ARGO, f"{APPLICATION}      values: 'ignored: true'\n      valuesObject:\n", 8),
        (ARGO, f"{APPLICATION}      values: |\n", 8),
        (FLUX, HELM_RELEASE, 4),
        (RELEASE, f"{HELM_CHART}  valuesContent: |- # traefik\n", 4),
    ],
)
def test_the_values_block_is_edited_line_by_line(meta, head, depth, line_end, chart_inputs):
    text = f"{head}{textwrap.indent(VALUES, ' ' * depth)}status: {{}}\n".replace("\n", line_end)
    result = deliver_to_file(text, deployment(meta), chart="./chart")
    assert chart_inputs == [ChartInput("./chart", "1.2.3", HelmRelease("web", "shop"), yaml.safe_load(VALUES))]
    assert result.edits[0].after.decode() == text.replace("500m", "50m")
    assert (result.fix.delivery.kind, result.fix.delivery.values) == ("manifest", {"size": {"cpu": "50m"}})
    assert "hunter2" not in result.fix.delivery.diff


@pytest.mark.usefixtures("chart_inputs")
def test_a_values_block_is_made_if_there_is_none():
    options = read_edited_spec(deliver_to_file(APPLICATION, deployment(ARGO), chart="c"))["source"]["helm"]
    assert options == {"releaseName": "web", "valuesObject": {"size": {"cpu": "50m"}}}
    content = read_edited_spec(deliver_to_file(HELM_CHART, deployment(RELEASE), chart="c"))["valuesContent"]
    assert yaml.safe_load(content) == {"size": {"cpu": "50m"}}


def test_no_key_is_guessed_without_the_chart(chart_inputs):
    result = deliver_to_file(APPLICATION, deployment(ARGO))
    assert (chart_inputs, result.edits, result.reconciler) == ([], (), "Argo CD Application shop")
    assert "needs --chart" in result.fix.side_effects[-1]


@pytest.mark.usefixtures("chart_inputs")
def test_a_value_that_a_parameter_overrides_is_not_edited():
    result = deliver_to_file(
        f"{APPLICATION}      parameters: [{{name: size.cpu, value: '1'}}]\n", deployment(ARGO), chart="c"
    )
    assert result.edits == ()
    assert "size.cpu is the value to change" in result.fix.side_effects[-1]
