"""A direct edit says what its object's manager will make of it."""

from dataclasses import replace

import pytest

from tests.support.proposals import CPU_PATH, LOWER_CPU, deliver, deployment, make_change, make_proposal, make_view
from unpend.delivery.dispatch import deliver_fix
from unpend.model.objects.workloads import Deployment
from unpend.sources.config_files import ConfigFiles
from unpend.sources.helm.field_owners import list_conflicts

RELEASE = {"annotations": {"meta.helm.sh/release-name": "web"}}
CPU = {"f:containers": {'k:{"name":"app"}': {".": {}, "f:resources": {"f:requests": {"f:cpu": {}}}}}}


def entry(manager, operation, pod_fields):
    return {"manager": manager, "operation": operation, "fieldsV1": {"f:spec": {"f:template": {"f:spec": pod_fields}}}}


def warn(managed_fields, patch=LOWER_CPU, action="patch"):
    installed = deployment(RELEASE | {"managedFields": managed_fields}, nodeSelector={"a": "b", "c": "d"})
    (result,) = deliver([installed], [make_change(installed, patch, action)])
    (warning,) = result.fix.side_effects
    return warning


@pytest.mark.parametrize(
    ("managed_fields", "outcome"),
    [
        ([entry("helm", "Apply", CPU)], "fails with a conflict"),
        ([entry("helm", "Update", CPU)], "may undo it."),
        (None, "may undo it (Helm 3), or fail with a conflict (Helm 4)"),
        ("damaged", "may undo it (Helm 3), or fail with a conflict (Helm 4)"),
    ],
)
def test_the_warning_depends_on_how_helm_applies(managed_fields, outcome):
    assert outcome in warn(managed_fields)


@pytest.mark.parametrize(
    ("operation", "conflicts"),
    [
        ({"op": "remove", "path": "/spec/template/spec/nodeSelector/a"}, True),
        ({"op": "remove", "path": "/spec/template/spec/nodeSelector"}, False),
        ({"op": "add", "path": "/spec/template/spec/tolerations", "value": [{"key": "a"}]}, False),
        ({"op": "replace", "path": CPU_PATH.removesuffix("/cpu"), "value": {"cpu": "1"}}, True),
    ],
)
def test_only_a_write_to_a_field_of_helm_conflicts(operation, conflicts):
    assert ("conflict" in warn([entry("helm", "Apply", CPU | {"f:nodeSelector": {}})], [operation])) == conflicts


def test_a_recreated_object_fails_the_upgrade_of_either_helm():
    assert "fails, since the field is immutable" in warn(None, action="recreate")


@pytest.mark.parametrize(("cpu", "managers"), [("0.5", []), ("100m", ["kubectl-set"]), (None, [])])
def test_a_field_of_another_manager_conflicts_if_the_chart_sets_it_otherwise(cpu, managers):
    live = deployment({"managedFields": [entry("helm", "Apply", {}), entry("kubectl-set", "Update", CPU)]})
    rendered = {
        "spec": {"template": {"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": cpu}}}]}}}
    }
    conflicts = list_conflicts(make_view(live).cluster.get(Deployment, "web", "shop"), rendered)
    assert [conflict.manager for conflict in conflicts] == managers


def roll_back(metadata):
    manifest = deployment(metadata)
    view = make_view(manifest)
    proposal = replace(make_proposal(view, manifest, [make_change(manifest, LOWER_CPU)]), to_revision=3)
    (result,) = deliver_fix(proposal, view, ConfigFiles())
    return result


def test_without_the_history_no_revision_of_helm_is_guessed():
    result = roll_back(RELEASE)
    assert result.delivery.commands == ["helm history web -n shop"]
    assert result.extra_blocks[0][1].endswith("rollout undo deployment/web --to-revision=3")


@pytest.mark.parametrize(
    "label", ["argocd.argoproj.io/instance", "helm.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/name"]
)
def test_under_gitops_a_rollback_is_a_revert(label):
    (warning,) = roll_back(RELEASE | {"labels": {label: "shop"}}).fix.side_effects
    assert "revert the commit" in warning
    assert "An edit lasts until" in warning


def test_a_hook_comes_back_as_its_chart_has_it():
    (result,) = deliver([deployment({"annotations": {"helm.sh/hook": "pre-upgrade"}})])
    assert result.fix.side_effects[0].startswith("Helm makes the hook Deployment shop/web anew")
