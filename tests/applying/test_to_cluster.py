"""A fix is shown, tried in a dry run, agreed to, written and watched. A failure says how far it got."""

import io
import re
from pathlib import Path

import pytest

from tests.applying.fake_cluster import (
    DEPLOYMENT,
    DEPLOYMENT_PATH,
    JOBS_PATH,
    PATCH_DEPLOYMENT,
    RECREATE_JOB,
    SECRET,
    SELECTOR_PATCH,
)
from tests.support.fake_api import failure, reply
from unpend.model.fixes import Change, Reference


class FakeTerminal(io.StringIO):
    """Standard input at which the user has typed something."""

    def isatty(self):
        return True


def test_a_patch_is_shown_tried_guarded_and_watched(cluster):
    code, printed = cluster.apply(PATCH_DEPLOYMENT)
    assert (code, cluster.sent_methods) == (0, ["dry PATCH", "PATCH"])
    version_guard = {"op": "replace", "path": "/metadata/resourceVersion", "value": "1"}
    assert cluster.server.writes[0].body == [version_guard, *SELECTOR_PATCH]
    field = "spec.template.spec.nodeSelector.pool"
    assert f'- {field}: "Memory"\n    + {field}: "memory"' in printed
    assert "Deployment shop/web: 1 pod on n1" in printed
    undo_pattern = r'To undo:\n  kubectl --kubeconfig .* --context test -n shop patch deployment/web .*"Memory"'
    assert re.search(undo_pattern, printed)


def test_an_assumption_is_never_sent(cluster):
    assumption = Change("assume", Reference("v1", "Node", None, "new"))
    assert (cluster.apply(assumption).code, cluster.sent_methods) == (1, [])
    assert (cluster.apply(assumption, PATCH_DEPLOYMENT).code, cluster.sent_methods) == (0, ["dry PATCH", "PATCH"])


def test_without_a_terminal_a_piped_yes_is_not_consent(cluster, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    code, printed = cluster.apply(PATCH_DEPLOYMENT, yes=False)
    assert (code, cluster.server.writes) == (1, [])
    assert "--yes" in printed


@pytest.mark.parametrize(
    ("typed", "exit_code", "write_count"), [("y\n", 0, 1), ("YES\n", 0, 1), ("\n", 1, 0), ("no\n", 1, 0), ("", 1, 0)]
)
def test_only_a_yes_at_the_prompt_is_consent(cluster, monkeypatch, typed, exit_code, write_count):
    monkeypatch.setattr("sys.stdin", FakeTerminal(typed))
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    code, printed = cluster.apply(PATCH_DEPLOYMENT, yes=False)
    assert (code, len(cluster.server.writes)) == (exit_code, write_count)
    assert "Apply it to context test? [y/N]" in printed


@pytest.mark.parametrize("sections", [{"spec": {"replicas": 9}}, {"metadata": {"uid": "another"}}])
@pytest.mark.parametrize("request_key", [DEPLOYMENT_PATH, f"dry PATCH {DEPLOYMENT_PATH}", f"PATCH {DEPLOYMENT_PATH}"])
def test_an_object_that_is_not_the_simulated_one_is_left_alone(cluster, sections, request_key):
    cluster.edit_before_request(request_key, "deployments", "web", **sections)
    code, printed = cluster.apply(PATCH_DEPLOYMENT)
    assert code == 3
    assert "Nothing was changed.\nDeployment shop/web has changed since" in printed
    assert cluster.get_node_selector("deployments", "web") == {"pool": "Memory"}


def test_a_status_update_is_no_obstacle(cluster):
    for request_key in (DEPLOYMENT_PATH, f"PATCH {DEPLOYMENT_PATH}"):
        cluster.edit_before_request(request_key, "deployments", "web", status={"replicas": 2})
    assert (cluster.apply(PATCH_DEPLOYMENT).code, cluster.sent_methods) == (0, ["dry PATCH", "PATCH", "PATCH"])


def test_endless_conflicts_end_the_retries(cluster):
    conflicts = cluster.server.faults[f"PATCH {DEPLOYMENT_PATH}"]
    conflicts.extend([failure(409, "modified")] * 50)
    code, printed = cluster.apply(PATCH_DEPLOYMENT)
    assert code == 3
    assert len(conflicts) > 0
    assert "keeps changing" in printed


def test_every_dry_run_comes_before_any_write(cluster):
    cluster.server.faults[f"dry POST {JOBS_PATH}"].append(failure(422, f'env: Invalid value: "{SECRET}"\x1b[2J'))
    code, printed = cluster.apply(PATCH_DEPLOYMENT, RECREATE_JOB)
    assert (code, cluster.server.writes) == (3, [])
    assert 'refused to recreate Job shop/report (422): env: Invalid value: "(hidden)"' in printed
    assert "\x1b" not in printed


def test_a_time_out_says_what_was_seen(cluster):
    cluster.server.after_write = lambda: None
    code, printed = cluster.apply(PATCH_DEPLOYMENT)
    assert code == 1
    assert "after 3s not every pod is placed:\n  Deployment shop/web: no node for p (0/1 nodes)\n\nTo undo:" in printed


def test_a_bad_time_limit_is_refused_before_any_write(cluster, monkeypatch):
    monkeypatch.setenv("UNPEND_APPLY_TIMEOUT", "soon")
    assert (cluster.apply(PATCH_DEPLOYMENT).code, cluster.sent_methods) == (2, [])


def test_an_environment_value_is_in_neither_the_diff_nor_the_undo_command(cluster):
    rollback = [{"op": "replace", "path": "/spec/template/spec/containers/0/env/0/value", "value": "older-secret"}]
    code, printed = cluster.apply(Change("patch", DEPLOYMENT, rollback))
    assert code == 0
    assert "older-secret" not in printed
    assert "+ spec.template.spec.containers[0].env[0].value: (hidden)" in printed
    assert SECRET in Path(re.search(r"--patch-file (.*)", printed)[1]).read_text()


def test_an_unknown_kind_is_found_by_discovery(cluster):
    rule = Reference("example.com/v1", "Rule", "shop", "r")
    creation = Change("create", rule, manifest={"metadata": {"name": "r"}})
    cluster.server.faults["/apis/example.com/v1"].append(reply(404, "404 page not found"))
    assert cluster.apply(creation).printed.endswith("does not serve Rule in example.com/v1")
    discovery = {"resources": [{"name": "rulez/status", "kind": "Rule"}, {"name": "rulez", "kind": "Rule"}]}
    cluster.server.faults["/apis/example.com/v1"] += [reply(200, discovery)] * 2
    code, printed = cluster.apply(creation)
    assert (code, cluster.server.writes[0].path) == (0, "/apis/example.com/v1/namespaces/shop/rulez")
    assert "delete rule.example.com/r" in printed
