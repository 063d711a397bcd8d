"""The kubectl commands for a rollback, a pile of Jobs and a custom resource."""

import subprocess

import pytest

from tests.support.builders import pod, workload
from tests.support.proposals import LOWER_CPU, deployment, make_change, make_view
from unpend.delivery.kubectl.command_lines import build_kubectl_commands
from unpend.model.fixes import Change, Reference

PARTITION = {"op": "add", "path": "/spec/updateStrategy/rollingUpdate", "value": {"partition": 0}}


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
def test_a_rollback_is_an_undo_and_its_other_changes_stay(kind):
    workload = deployment() | {"kind": kind}
    changes = [make_change(workload, LOWER_CPU), make_change(pod("web-1"), action="delete")]
    assert build_kubectl_commands(changes, make_view(workload), to_revision=13) == [
        f"kubectl -n shop rollout undo {kind.lower()}/web --to-revision=13",
        "kubectl -n shop delete pod/web-1 --ignore-not-found --wait=false",
    ]


def test_what_a_rollback_changes_outside_the_template_is_patched_first():
    workload = deployment() | {"kind": "StatefulSet"}
    [command] = build_kubectl_commands([make_change(workload, [*LOWER_CPU, PARTITION])], make_view(workload), 2)
    patch, undo = command.split(" && ")
    assert ("partition" in patch, "50m" in patch, undo.endswith("--to-revision=2")) == (True, False, True)


def test_a_paused_deployment_is_patched_since_kubectl_would_refuse_the_undo():
    paused = deployment()
    paused["spec"]["paused"] = True
    changes, view = [make_change(paused, LOWER_CPU)], make_view(paused)
    assert build_kubectl_commands(changes, view, to_revision=1) == build_kubectl_commands(changes, view)


def test_a_pile_of_jobs_is_deleted_in_one_line():
    changes = [Change("delete", Reference("batch/v1", "Job", "shop", name)) for name in "ab"]
    assert build_kubectl_commands(changes, make_view()) == ["kubectl -n shop delete job/a job/b --ignore-not-found"]


@pytest.mark.parametrize("shell", [["sh"], ["bash", "-o", "pipefail"]])
@pytest.mark.parametrize(("running_pods", "output"), [("", "deleted\n"), ("pod/run-x", "")])
def test_a_cron_jobs_run_is_not_deleted_if_it_has_started_since(shell, running_pods, output):
    job, waiting = workload("Job", "run")
    owner = {"apiVersion": "batch/v1", "kind": "CronJob", "name": "nightly", "uid": "1", "controller": True}
    job["metadata"]["ownerReferences"] = [owner]
    [command] = build_kubectl_commands([make_change(job, action="delete")], make_view(job, waiting))
    kubectl = f'kubectl() {{ if [ "$3" = get ]; then printf %s "{running_pods}"; else echo deleted; fi; }}'
    result = subprocess.run([*shell, "-c", f"{kubectl}; {command}"], capture_output=True, text=True, check=False)
    assert (result.stdout, result.returncode) == (output, int(not output))


def test_an_operator_has_restarted_before_its_job_is_deleted():
    restart = Change("restart", Reference("apps/v1", "Deployment", "shop", "operator"))
    deletion = Change("delete", Reference("batch/v1", "Job", "shop", "scan"))
    [alone] = build_kubectl_commands([restart], make_view())
    awaited, _ = build_kubectl_commands([restart, deletion], make_view())
    assert awaited == f"{alone} && kubectl -n shop rollout status deployment/operator --timeout=5m"


def test_a_custom_resource_is_named_with_its_group():
    change = Change("patch", Reference("serving.knative.dev/v1", "Service", "shop", "web"), LOWER_CPU)
    assert " service.serving.knative.dev/web " in build_kubectl_commands([change], make_view())[0]
