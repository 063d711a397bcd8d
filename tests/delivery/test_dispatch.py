"""How a fix is deliver, and what is said about who manages the object."""

import json
import shlex
import subprocess
import sys

import pytest

from tests.support.builders import api_object, container, node, owned_by, pod
from tests.support.proposals import CPU_PATH, LOWER_CPU, deliver, deployment, make_change, make_proposal, make_view
from unpend.delivery.dispatch import deliver_fix
from unpend.delivery.kubectl.command_lines import build_kubectl_commands
from unpend.delivery.kubectl.server_fields import without_server_fields
from unpend.model.fixes import Change, Reference, compute_fix_id
from unpend.sources.config_files import ConfigFiles

POLICY_API = "admissionregistration.k8s.io/v1beta1"
MANAGED_BY = "app.kubernetes.io/managed-by"
TRACKING = "argocd.argoproj.io/tracking-id"
POD_CPU = [{"op": "replace", "path": "/spec/containers/0/resources/requests/cpu", "value": "50m"}]


def test_a_command_names_the_cluster_the_user_and_the_namespace():
    view = make_view(
        deployment(), kubeconfig="/a b/config", context="it's prod", impersonate="$(me)", impersonate_groups=("a", "b")
    )
    [command] = build_kubectl_commands([make_change(deployment(), LOWER_CPU)], view)
    *words, patch = shlex.split(command)
    assert words == [
        *("kubectl", "--kubeconfig", "/a b/config", "--context", "it's prod", "--as", "$(me)"),
        *("--as-group", "a", "--as-group", "b", "-n", "shop", "patch", "deployment/web", "--type=json", "-p"),
    ]
    assert json.loads(patch) == LOWER_CPU


@pytest.mark.parametrize(
    ("operation", "words"),
    [
        ({"op": "remove", "path": "/spec/unschedulable"}, "uncordon node/n"),
        ({"op": "add", "path": "/metadata/labels/a.b~1c", "value": "d"}, "label --overwrite node/n -- a.b/c=d"),
        ({"op": "add", "path": "/metadata/annotations", "value": {"a": "-1"}}, "annotate --overwrite node/n -- a=-1"),
        ({"op": "remove", "path": "/metadata/labels/a"}, "patch node/n"),
    ],
)
def test_the_familiar_verb_is_used(operation, words):
    [command] = build_kubectl_commands([make_change(node("n"), [operation])], make_view())
    assert command.startswith(f"kubectl {words}")


@pytest.mark.parametrize("action", ["patch", "recreate", "delete", "evict", "restart"])
def test_a_name_from_a_dump_is_never_run(action, tmp_path):
    name = "../a'; touch ran; $(touch ran) `touch ran`\n-x"
    change = Change(action, Reference("v1", "Pod", name, name), POD_CPU)
    [command] = build_kubectl_commands([change], make_view())
    script = f'kubectl() {{ printf "%s\\0" "$@" >> words; }}\n{command}'
    subprocess.run(["sh", "-c", script], cwd=tmp_path, check=True)
    assert not (tmp_path / "ran").exists()
    assert name in (tmp_path / "words").read_text().split("\0")


def test_what_only_someone_else_can_do_has_no_command():
    [result] = deliver([deployment()], [make_change(node("n"), action="assume")])
    assert (result.fix.delivery.kind, result.fix.delivery.commands) == ("manual", [])


@pytest.mark.parametrize("manual", [False, True])
def test_a_job_keeps_only_a_selector_of_its_own(manual):
    labels = {"app": "x", "controller-uid": "1", "batch.kubernetes.io/controller-uid": "1"}
    spec = {"manualSelector": manual, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}
    job = without_server_fields(
        api_object("Job", "j", "shop", {"resourceVersion": "7"}, spec=spec, status={"active": 1})
    )
    assert job["metadata"] == {"name": "j", "namespace": "shop"}
    assert "status" not in job
    assert ("selector" in job["spec"]) == manual
    assert job["spec"]["template"]["metadata"]["labels"] == (labels if manual else {"app": "x"})


def test_a_pod_keeps_label_keys_that_were_not_merged():
    merged = {"matchLabelKeys": ["v"], "labelSelector": {"matchExpressions": [{"key": "v", "operator": "In"}]}}
    unmerged = {"matchLabelKeys": ["v"], "labelSelector": {}}
    spec = without_server_fields(pod(priority=0, topologySpreadConstraints=[merged, unmerged]))["spec"]
    assert spec["topologySpreadConstraints"] == [{"labelSelector": merged["labelSelector"]}, unmerged]
    assert "priority" not in spec


@pytest.mark.parametrize(
    ("meta", "manager"),
    [
        ({"annotations": {TRACKING: "a_shop:apps/Deployment:shop/web"}}, "Argo CD Application shop"),
        ({"annotations": {TRACKING: "shop:apps/Deployment:shop/other"}}, None),
        ({"labels": {"argocd.argoproj.io/instance": "shop"}}, "Argo CD Application shop"),
        ({"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}}, "Flux Kustomization apps"),
        (
            {"labels": {"kustomize.toolkit.fluxcd.io/name": "a", "kustomize.toolkit.fluxcd.io/reconcile": "disabled"}},
            None,
        ),
        (
            {"labels": {"helm.toolkit.fluxcd.io/name": "web"}, "annotations": {"meta.helm.sh/release-name": "web"}},
            "Flux HelmRelease web",
        ),
        ({"annotations": {"meta.helm.sh/release-name": "traefik"}}, "k3s HelmChart traefik"),
        (
            {"annotations": {"objectset.rio.cattle.io/owner-gvk": "k3s.cattle.io/v1, Kind=Addon"}},
            "the k3s add-on controller",
        ),
        ({"labels": {"addonmanager.kubernetes.io/mode": "Reconcile"}}, "the cluster's add-on manager"),
        ({"labels": {"addonmanager.kubernetes.io/mode": "EnsureExists"}}, None),
        ({"labels": {"eks.amazonaws.com/component": "coredns"}}, "EKS add-on coredns"),
        ({"labels": {MANAGED_BY: "prometheus-operator"}}, "prometheus-operator"),
        ({"labels": {MANAGED_BY: "kustomize"}}, None),
        ({}, None),
    ],
)
def test_the_manager_that_would_undo_a_direct_edit_is_named(meta, manager):
    installer = api_object(
        "Job", "helm-install-traefik", "shop", {"labels": {"helmcharts.helm.cattle.io/chart": "traefik"}}
    )
    [result] = deliver([deployment(meta), installer])
    assert result.reconciler == manager
    assert len(result.fix.side_effects) == (1 if manager else 0)
    assert all(manager in effect and "undo" in effect for effect in result.fix.side_effects)
    assert result.fix.delivery.commands[0].startswith("kubectl -n shop patch deployment/web")


def test_the_manager_of_another_changed_object_is_named_but_not_that_of_a_moved_pod():
    flux_labels = {"labels": {"kustomize.toolkit.fluxcd.io/name": "quotas"}}
    quota, moved = api_object("ResourceQuota", "q", "shop", flux_labels), pod("moved", meta=owned_by("Kafka", "events"))
    raised = make_change(quota, [{"op": "add", "path": "/spec", "value": {"hard": {"pods": "9"}}}])
    [result] = deliver([deployment(), quota, moved], [make_change(moved, action="evict"), raised])
    assert result.reconciler == "Flux Kustomization quotas"
    assert len(result.fix.side_effects) == 1


def operator_pod(name="events-0"):
    labels = {"cluster": "events", "controller-revision-hash": "abc", "member": name}
    return pod(name, {"cpu": "1"}, labels=labels, meta=owned_by("Kafka", "events"))


def test_an_operators_pods_get_a_policy_for_them_alone():
    pods = [operator_pod(), operator_pod("events-1")]
    view = make_view(*pods, policy_api=POLICY_API)
    proposal = make_proposal(view, pods[0], [make_change(member, POD_CPU, "recreate") for member in pods], waiting=pods)
    by_hand, result = deliver_fix(proposal, view, ConfigFiles())
    assert (by_hand.fix.delivery.kind, result.covers_future_pods) == ("manual", True)
    assert [(change.action, change.object.kind) for change in result.fix.changes] == [
        ("create", "MutatingAdmissionPolicy"),
        ("create", "MutatingAdmissionPolicyBinding"),
        ("delete", "Pod"),
        ("delete", "Pod"),
    ]
    limits = result.fix.changes[0].manifest["spec"]["matchConstraints"]
    assert limits["objectSelector"] == {"matchLabels": {"cluster": "events"}}
    assert limits["namespaceSelector"] == {"matchLabels": {"kubernetes.io/metadata.name": "shop"}}
    assert (result.fix.id, result.fix.requires, result.reconciler) == (compute_fix_id(result.fix.changes), [], None)


def test_kyverno_is_required_where_policies_are_not_served():
    _, result = deliver([operator_pod()], [make_change(operator_pod(), POD_CPU, "recreate")])
    policy = result.fix.changes[0].manifest
    assert (result.fix.requires, policy["metadata"]["namespace"]) == (["Kyverno"], "shop")
    assert (policy["apiVersion"], policy["kind"]) == ("policies.kyverno.io/v1", "NamespacedMutatingPolicy")
    assert POD_CPU[0]["path"] in policy["spec"]["mutations"][0]["jsonPatch"]["expression"]
    assert '[?"name"].orValue(dyn(null)) == "events"' in policy["spec"]["matchConditions"][0]["expression"]
    assert any("Kyverno 1.17 or later" in effect for effect in result.fix.side_effects)


def operator_job(labels):
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container(), container("app", {"cpu": "1"})]}}
    return api_object("Job", "scan-1", "shop", {"labels": {MANAGED_BY: "scanner"}}, spec={"template": template})


def test_an_operators_job_is_fixed_once_and_then_for_good():
    job = operator_job({MANAGED_BY: "scanner", "task": "scan", "job-name": "scan-1", "resource-spec-hash": "1"})
    once, lasting = deliver([job], [make_change(job, LOWER_CPU, "recreate")], policy_api=POLICY_API)
    assert (once.fix.changes[0].action, once.reconciler) == ("recreate", None)
    assert once.fix.side_effects == ["This lasts only until the Job is replaced: scanner makes the next as before."]
    assert [change.action for change in lasting.fix.changes] == ["create", "create", "recreate"]
    spec = lasting.fix.changes[0].manifest["spec"]
    assert spec["matchConstraints"]["objectSelector"]["matchLabels"] == {MANAGED_BY: "scanner", "task": "scan"}
    assert CPU_PATH.removeprefix("/spec/template") in spec["mutations"][0]["jsonPatch"]["expression"]
    assert "scan-1" not in spec["matchConditions"][0]["expression"]


def test_a_job_without_telling_labels_is_matched_by_name():
    job = operator_job({MANAGED_BY: "scanner"})
    _, lasting = deliver([job], [make_change(job, LOWER_CPU, "recreate")], policy_api=POLICY_API)
    assert '== "scan-1"' in lasting.fix.changes[0].manifest["spec"]["matchConditions"][0]["expression"]


def test_a_policy_keeps_the_default_tolerations():
    job, toleration = operator_job({"task": "scan"}), {"key": "gpu", "operator": "Exists"}
    patch = [{"op": "add", "path": "/spec/template/spec/tolerations", "value": [toleration]}]
    _, lasting = deliver([job], [make_change(job, patch, "recreate")])
    [mutation] = lasting.fix.changes[0].manifest["spec"]["mutations"]
    assert 'op: "add", path: "/spec/tolerations/-", value: {"key": dyn("gpu")' in mutation["jsonPatch"]["expression"]


def test_delivery_by_kubectl_imports_no_file_editing():
    code = (
        "import sys, unpend.delivery.dispatch\n"
        "print([name for name in sys.modules if name == 'yaml' or 'yaml_edit' in name])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
