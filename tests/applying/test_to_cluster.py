"""`--apply` against a stand-in server: what it refuses, and what it says when a step fails."""

import copy
import io
import json
import re
import stat
from pathlib import Path
from typing import NamedTuple

import pytest

import unpend
from tests.support import builders, fake_api
from tests.support.fake_api import FakeApi, failure, reply, write_kubeconfig
from tests.support.views import view_of
from unpend.applying import polling, quota_errors
from unpend.applying.apply_command import apply_chosen_fix
from unpend.cluster.cluster import Cluster
from unpend.errors import UnpendError
from unpend.fixes.proposal import Proposal
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.fixes import Change, Delivery, Reference, compute_fix_id
from unpend.model.kinds import REQUIRED_KINDS
from unpend.model.objects.pods import Pod
from unpend.sources.api.cluster_reader import read_live_cluster
from unpend.sources.api.connection import connect_to_cluster

SECRET = "correct-horse-battery"
WEB, JOB = Reference("apps/v1", "Deployment", "shop", "web"), Reference("batch/v1", "Job", "shop", "report")
POD, NEIGHBOUR = Reference("v1", "Pod", "shop", "p"), Reference("v1", "Pod", "zoo", "neighbour")
CLAIM = Reference("v1", "PersistentVolumeClaim", "shop", "data")
WEB_PATH, JOBS_PATH = "/apis/apps/v1/namespaces/shop/deployments/web", "/apis/batch/v1/namespaces/shop/jobs"
POD_PATH, EVICTION_PATH = "/api/v1/namespaces/shop/pods/p", "/api/v1/namespaces/zoo/pods/neighbour/eviction"
SELECT = [{"op": "replace", "path": "/spec/template/spec/nodeSelector/pool", "value": "memory"}]
PATCH, RECREATE = Change("patch", WEB, SELECT), Change("recreate", JOB, SELECT)


class Applied(NamedTuple):
    code: int
    said: str


class Terminal(io.StringIO):
    def isatty(self):
        return True


def workload(kind, name, **spec):
    containers = [builders.container(env=[{"name": "TOKEN", "value": SECRET}])]
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"nodeSelector": {"pool": "Memory"}, "containers": containers},
    }
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template, **spec}
    return builders.thing(kind, name, "shop", spec=spec, status={"updatedReplicas": 1})


class Bench:
    """A server, and what unpend read from it before anything changed."""

    def __init__(self, server, access, capsys):
        self.server, self.access, self.capsys = server, access, capsys
        self.api = connect_to_cluster(access)
        self.view = view_of(
            Cluster(read_live_cluster(self.api, None)), "live", kubeconfig=access.kubeconfig, context="test"
        )

    def proposal(self, *changes, about=WEB, risk="low", delivery=None, **fields):
        cluster = self.view.cluster
        return Proposal(
            id=compute_fix_id(changes),
            title="Do it",
            risk=risk,
            checked="",
            changes=list(changes),
            delivery=delivery or Delivery(),
            subject=cluster.get(REQUIRED_KINDS[about.kind].type, about.name, about.namespace),
            unscheduled_pods=[cluster.get(Pod, "report-1" if about == JOB else "p", "shop")],
            passes_simulation=lambda _: True,
            **fields,
        )

    def run(self, proposals, *, live=True, pick=None, yes=True, force=False):
        complaint = ""
        try:
            code = apply_chosen_fix(proposals, self.view, self.api if live else None, pick=pick, yes=yes, force=force)
        except UnpendError as error:
            code, complaint = error.exit_code, str(error)
        except KeyboardInterrupt:
            code = 130
        out, err = self.capsys.readouterr()
        assert not out
        assert SECRET not in err + complaint
        return Applied(code, err + complaint)

    def apply(self, *changes, about=WEB, **flags):
        return self.run([[self.proposal(*changes, about=about)]], **flags)

    def meddle(self, resource, name, **parts):
        """Someone else's write. Returns a fault that makes it just before a request is served."""

        def write(handler=None):
            found = self.server.find(resource, name)
            for part, fields in parts.items():
                found[part] = found.get(part, {}) | fields
            found["metadata"]["resourceVersion"] += "0"
            if handler:
                handler.serve()

        return write


@pytest.fixture
def bench(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("UNPEND_APPLY_TIMEOUT", "3")
    now = [0.0]
    monkeypatch.setattr(polling, "monotonic", lambda: now[0])
    monkeypatch.setattr(polling, "sleep", lambda seconds: now.append(now.pop() + seconds))
    stuck = {
        "labels": {"app": "web"},
        "meta": builders.owned_by("ReplicaSet", "web-1"),
        "status": builders.told("0/1 nodes"),
    }
    objects = [
        workload("Deployment", "web"),
        workload("Job", "report", manualSelector=True),
        builders.pod("p", **stuck),
        builders.pod("report-1", labels={"app": "report"}, meta=builders.owned_by("Job", "report")),
        builders.pod("neighbour", on="n1", namespace="zoo"),
        builders.claim(),
    ]
    with FakeApi() as server:
        for item in objects:
            item["metadata"]["resourceVersion"] = "1"
            server.objects.setdefault(REQUIRED_KINDS[item["kind"]].resource, []).append(item)
        server.after_write = lambda: [item["spec"].update(nodeName="n1") for item in server.objects["pods"]]
        yield Bench(
            server, ConnectionFlags(write_kubeconfig(tmp_path / "config", server.cluster, {"token": "t"})), capsys
        )


def sent(bench):
    return [f"{'dry ' * one.dry}{one.method}" for one in bench.server.requests if one.method != "GET"]


def test_a_patch_is_shown_rehearsed_guarded_and_watched(bench):
    code, said = bench.apply(PATCH)
    assert (code, sent(bench)) == (0, ["dry PATCH", "PATCH"])
    assert bench.server.writes[0].body == [
        {"op": "replace", "path": "/metadata/resourceVersion", "value": "1"},
        *SELECT,
    ]
    assert (
        '- spec.template.spec.nodeSelector.pool: "Memory"\n    + spec.template.spec.nodeSelector.pool: "memory"' in said
    )
    assert "Deployment shop/web: 1 pod on n1" in said
    assert re.search(
        r'To undo:\n  kubectl --kubeconfig .* --context test -n shop patch deployment/web .*"Memory"', said
    )


def test_nothing_stuck_no_fix_and_several_workloads(bench):
    one = [bench.proposal(PATCH)]
    assert [bench.run(proposals).code for proposals in ([], [[]], [one, []], [one, one])] == [0, 1, 2, 2]
    assert not sent(bench)


def test_pick_applies_that_fix_or_nothing(bench):
    fixes = [bench.proposal(PATCH), bench.proposal(Change("restart", WEB))]
    assert (bench.run([fixes], pick="0000").code, bench.run([[]], pick="0000").code, sent(bench)) == (2, 2, [])
    assert bench.run([fixes], pick=fixes[1].fix.id).code == 0
    template = bench.server.find("deployments", "web")["spec"]["template"]
    assert "kubectl.kubernetes.io/restartedAt" in template["metadata"]["annotations"]
    assert template["spec"]["nodeSelector"] == {"pool": "Memory"}


@pytest.mark.parametrize(
    ("change", "fields", "reason"),
    [
        (PATCH, {"risk": "high"}, "its risk is high"),
        (PATCH, {"reconciler": "Argo CD Application shop"}, "Argo CD Application shop would undo it"),
        (Change("evict", NEIGHBOUR), {}, "another namespace (Pod zoo/neighbour)"),
    ],
)
def test_force_is_needed(bench, change, fields, reason):
    proposals = [[bench.proposal(change, **fields), bench.proposal(Change("restart", WEB))]]
    code, said = bench.run(proposals)
    assert (code, sent(bench)) == (2, [])
    assert reason in said
    assert (bench.run(proposals, force=True).code, len(bench.server.writes)) == (0, 1)


def test_a_dump_is_never_written_to_a_cluster(bench):
    assert (bench.apply(PATCH, live=False, force=True).code, sent(bench)) == (2, [])


def test_values_of_a_release_are_only_printed(bench):
    delivery = Delivery("helm", ["helm upgrade web"], {"pool": "memory"})
    code, said = bench.run([[bench.proposal(PATCH, delivery=delivery, reconciler="Helm")]], force=True)
    assert (code, sent(bench)) == (1, [])
    assert "  helm upgrade web\n" in said


def test_an_assumption_is_never_sent(bench):
    assume = Change("assume", Reference("v1", "Node", None, "new"))
    assert (bench.apply(assume).code, sent(bench)) == (1, [])
    assert (bench.apply(assume, PATCH).code, sent(bench)) == (0, ["dry PATCH", "PATCH"])


def test_without_a_terminal_a_piped_yes_is_not_consent(bench, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    code, said = bench.apply(PATCH, yes=False)
    assert (code, bench.server.writes) == (1, [])
    assert "--yes" in said


@pytest.mark.parametrize(("typed", "code"), [("y\n", 0), ("YES\n", 0), ("\n", 1), ("no\n", 1), ("", 1)])
def test_the_prompt(bench, monkeypatch, typed, code):
    monkeypatch.setattr("sys.stdin", Terminal(typed))
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    applied = bench.apply(PATCH, yes=False)
    assert (applied.code, len(bench.server.writes)) == (code, 1 - code)
    assert "Apply it to context test? [y/N]" in applied.said


@pytest.mark.parametrize("parts", [{"spec": {"replicas": 9}}, {"metadata": {"uid": "another"}}])
@pytest.mark.parametrize("moment", [WEB_PATH, f"dry PATCH {WEB_PATH}", f"PATCH {WEB_PATH}"])
def test_an_object_that_is_not_the_simulated_one_is_left_alone(bench, parts, moment):
    bench.server.faults[moment].append(bench.meddle("deployments", "web", **parts))
    code, said = bench.apply(PATCH)
    assert code == 3
    assert "Nothing was changed.\nDeployment shop/web has changed since" in said
    assert bench.server.find("deployments", "web")["spec"]["template"]["spec"]["nodeSelector"] == {"pool": "Memory"}


def test_a_status_update_is_no_obstacle(bench):
    for moment in (WEB_PATH, f"PATCH {WEB_PATH}"):
        bench.server.faults[moment].append(bench.meddle("deployments", "web", status={"replicas": 2}))
    assert (bench.apply(PATCH).code, sent(bench)) == (0, ["dry PATCH", "PATCH", "PATCH"])


def test_endless_conflicts_end(bench):
    bench.server.faults[f"PATCH {WEB_PATH}"] += [failure(409, "modified")] * 50
    code, said = bench.apply(PATCH)
    assert (code, bool(bench.server.faults[f"PATCH {WEB_PATH}"])) == (3, True)
    assert "keeps changing" in said


def test_every_dry_run_comes_before_any_write(bench):
    bench.server.faults[f"dry POST {JOBS_PATH}"].append(failure(422, f'env: Invalid value: "{SECRET}"\x1b[2J'))
    code, said = bench.apply(PATCH, RECREATE)
    assert (code, bench.server.writes) == (3, [])
    assert 'refused to recreate Job shop/report (422): env: Invalid value: "(hidden)"' in said
    assert "\x1b" not in said


@pytest.mark.parametrize("fault", [fake_api.hang_up, reply(503, "busy", Retry_After=0)])
def test_a_write_that_may_have_arrived_is_not_sent_again(bench, fault):
    bench.server.faults[f"PATCH {WEB_PATH}"].append(fault)
    code, said = bench.apply(PATCH)
    assert (code, len(bench.server.writes)) == (3, 1)
    assert re.search(r"unknown: +patch Deployment shop/web\n\nTo undo:", said)


def test_a_recreated_object_is_saved_whole_and_privately(bench):
    original = copy.deepcopy(bench.server.find("jobs", "report"))
    code, said = bench.apply(RECREATE, about=JOB)
    saved = Path(re.search(r"Saved Job shop/report to (.*)", said)[1])
    assert (code, json.loads(saved.read_text())) == (0, original)
    assert {stat.S_IMODE(path.stat().st_mode) for path in saved.parent.iterdir()} == {0o600}
    assert bench.server.writes[0].body["preconditions"] == {"uid": "uid-report", "resourceVersion": "1"}
    assert bench.server.find("jobs", "report")["spec"]["template"]["spec"]["nodeSelector"] == {"pool": "memory"}


def test_nothing_is_deleted_if_it_cannot_be_saved(bench, tmp_path):
    (tmp_path / "state").write_text("a file, not a folder")
    assert (bench.apply(RECREATE, about=JOB).code, bench.server.writes) == (2, [])


def test_a_failure_between_deleting_and_creating_says_how_to_restore(bench):
    bench.server.faults[f"POST {JOBS_PATH}"].append(failure(403, "denied by a webhook"))
    code, said = bench.apply(RECREATE, PATCH, about=JOB)
    assert code == 3
    assert re.findall(r"  ((?:not )?done): +(\w+)", said) == [
        ("done", "delete"),
        ("not done", "create"),
        ("not done", "patch"),
    ]
    restorable = json.loads(Path(re.search(r"To undo:\n  kubectl .* create -f (.*)\n", said)[1]).read_text())
    assert restorable["spec"]["template"]["spec"]["nodeSelector"] == {"pool": "Memory"}
    assert "uid" not in restorable["metadata"]


def test_an_interruption_says_how_far_it_got(bench, monkeypatch):
    def interrupt(_seconds):
        raise KeyboardInterrupt

    monkeypatch.setattr(polling, "sleep", interrupt)
    bench.server.faults[f"DELETE {JOBS_PATH}/report"].append(reply(200, {}))  # as if a finalizer held it
    code, said = bench.apply(RECREATE, about=JOB)
    assert code == 130
    assert re.search(r"done: +delete Job shop/report\n  not done: +create Job shop/report again\n\nTo undo:", said)


def test_a_job_whose_pod_has_started_is_not_recreated(bench):
    bench.meddle("pods", "report-1", spec={"nodeName": "n1"})()
    assert (bench.apply(RECREATE, about=JOB).code, bench.server.writes) == (3, [])


@pytest.mark.parametrize("action", ["delete", "recreate"])
def test_a_claim_that_is_bound_at_the_last_moment_is_kept(bench, action):
    binding = bench.meddle("persistentvolumeclaims", "data", status={"phase": "Bound"})
    bench.server.faults["DELETE /api/v1/namespaces/shop/persistentvolumeclaims/data"].append(binding)
    code, said = bench.apply(Change(action, CLAIM))
    assert code == 3
    assert "has become bound" in said
    assert bench.server.find("persistentvolumeclaims", "data")["metadata"]["uid"] == "uid-data"


def test_a_pod_that_gets_a_node_at_the_last_moment_is_kept(bench):
    bench.server.faults[f"DELETE {POD_PATH}"].append(bench.meddle("pods", "p", spec={"nodeName": "n1"}))
    code, said = bench.apply(Change("delete", POD))
    assert (code, bool(bench.server.find("pods", "p"))) == (3, True)
    assert "has got a node" in said


def test_a_pod_that_an_earlier_step_has_placed_is_kept(bench):
    code, said = bench.apply(PATCH, Change("delete", POD))
    assert (code, [write.method for write in bench.server.writes]) == (0, ["PATCH"])
    assert "Not needed: delete Pod shop/p" in said


def test_an_eviction_waits_for_its_budget(bench):
    bench.server.faults[f"POST {EVICTION_PATH}"] += [failure(429, "would violate the budget")] * 2
    assert bench.apply(Change("evict", NEIGHBOUR), force=True).code == 0
    assert [write.path for write in bench.server.writes] == [EVICTION_PATH] * 3
    assert bench.server.writes[-1].body["deleteOptions"] == {"preconditions": {"uid": "uid-neighbour"}}


def test_a_time_out_says_what_was_seen(bench):
    bench.server.after_write = lambda: None
    code, said = bench.apply(PATCH)
    assert code == 1
    assert "after 3s not every pod is placed:\n  Deployment shop/web: no node for p (0/1 nodes)\n\nTo undo:" in said


def test_a_bad_time_limit_is_refused_before_any_write(bench, monkeypatch):
    monkeypatch.setenv("UNPEND_APPLY_TIMEOUT", "soon")
    assert (bench.apply(PATCH).code, sent(bench)) == (2, [])


def test_an_environment_value_is_in_neither_the_diff_nor_the_undo_command(bench):
    rollback = [{"op": "replace", "path": "/spec/template/spec/containers/0/env/0/value", "value": "older-secret"}]
    code, said = bench.apply(Change("patch", WEB, rollback))
    assert (code, "older-secret" in said) == (0, False)
    assert "+ spec.template.spec.containers[0].env[0].value: (hidden)" in said
    assert SECRET in Path(re.search(r"--patch-file (.*)", said)[1]).read_text()


def test_an_unknown_kind_is_found_by_discovery(bench):
    policy = Reference("example.com/v1", "Rule", "shop", "r")
    create = Change("create", policy, manifest={"metadata": {"name": "r"}})
    bench.server.faults["/apis/example.com/v1"].append(reply(404, "404 page not found"))
    assert bench.apply(create).said.endswith("does not serve Rule in example.com/v1")
    served = {"resources": [{"name": "rulez/status", "kind": "Rule"}, {"name": "rulez", "kind": "Rule"}]}
    bench.server.faults["/apis/example.com/v1"] += [reply(200, served)] * 2
    code, said = bench.apply(create)
    assert (code, bench.server.writes[0].path) == (0, "/apis/example.com/v1/namespaces/shop/rulez")
    assert "delete rule.example.com/r" in said


@pytest.mark.parametrize(
    ("wanted", "freed", "fits"), [("600m", "600m", True), ("1", "600m", False), ("600m", None, False)]
)
def test_a_quota_is_credited_with_the_original(wanted, freed, fits):
    refusal = 'pods "p" is forbidden: exceeded quota: q, requested: cpu={}, used: cpu=900m, limited: cpu=1'
    assert quota_errors.fits_quota_after_delete(refusal.format(wanted), refusal.format(freed) if freed else "") is fits


def test_no_other_package_writes_to_a_cluster():
    root = Path(unpend.__file__).parent
    writing = re.compile(r"\bmutate\(|\"(?:POST|PUT|PATCH|DELETE)\"")
    found = {path.relative_to(root).as_posix() for path in root.rglob("*.py") if writing.search(path.read_text())}
    assert found == {"sources/api/client.py", "applying/object_client.py"}
