"""The kubectl commands for a rollback."""

import pytest

from tests.support.builders import pod
from tests.support.proposals import LOWER_CPU, deployment, make_change, make_view
from unpend.delivery.kubectl.command_lines import build_kubectl_commands

PARTITION = {"op": "add", "path": "/spec/updateStrategy/rollingUpdate", "value": {"partition": 0}}


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
def test_a_rollback_is_an_undo_and_its_other_changes_stay(kind):
    workload = deployment() | {"kind": kind}
    changes = [make_change(workload, LOWER_CPU), make_change(pod("web-1"), action="delete")]
    assert build_kubectl_commands(changes, make_view(workload), to_revision=13) == [
        f"kubectl -n shop rollout undo {kind.lower()}/web --to-revision=13",
        "kubectl -n shop delete pod/web-1 --ignore-not-found",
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
