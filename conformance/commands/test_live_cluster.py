"""The command line against a real API server, with real RBAC and the real scheduler's messages."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from conformance.control_plane.plane import ADMIN, ControlPlane
from conformance.control_plane.processes import TIMEOUT_SECONDS, wait_for
from conformance.objects import make
from unpend.model.kinds import REQUIRED_KINDS
from unpend.sources.api.paged_lists import PAGE_SIZE

SHIPPED_ROLE = Path(__file__).parents[2] / "deploy/clusterrole.yaml"
WITH_SHIPPED_ROLE, ONLY_IN_SHOP, WITHOUT_VOLUMES = "alice", "bob", "carol"
HOST = "kubernetes.io/hostname"
STUCK = {"shop": ["collector", "database", "huge"], "zoo": ["last-straw"]}
FILLERS = PAGE_SIZE + 20
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    # The first stage is logged before the answer is sent, so the log is whole when the command ends.
    "rules": [{"level": "Metadata", "omitStages": ["ResponseComplete"], "userGroups": ["developers"]}],
}


def node(name, cpu):
    room = {"cpu": cpu, "memory": "8Gi", "pods": "1000"}
    status = {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
    manifest = make("Node", name, status=status)
    manifest["metadata"]["labels"] = {HOST: name}
    return manifest


def pod(name, namespace, cpu, **spec):
    containers = [{"name": "main", "image": "example.com/app", "resources": {"requests": {"cpu": cpu}}}]
    status = {"phase": "Running"} if "nodeName" in spec else {}
    return make("Pod", name, namespace, spec={"containers": containers, **spec}, status=status)


def bound_claim():
    """A claim on a volume that is on no node."""
    elsewhere = {"matchExpressions": [{"key": HOST, "operator": "In", "values": ["gone"]}]}
    shared = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    volume = shared | {
        "capacity": {"storage": "1Gi"},
        "local": {"path": "/data"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [elsewhere]}},
        "claimRef": {"namespace": "shop", "name": "data"},
    }
    spec = shared | {"volumeName": "disk", "resources": {"requests": {"storage": "1Gi"}}}
    claim = make("PersistentVolumeClaim", "data", "shop", spec=spec, status={"phase": "Bound"})
    claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    return [make("PersistentVolume", "disk", spec=volume, status={"phase": "Bound"}), claim]


def objects():
    return [
        *(make("Namespace", name) for name in ("crowd", *STUCK)),
        node("worker-1", "1"),
        node("worker-2", "2"),
        *bound_claim(),
        # The server writes null for the empty lists of these two.
        make("CSINode", "worker-1", spec={}),
        make("ResourceClaim", "nothing", "shop", spec={}),
        pod("search", "crowd", "1940m", nodeName="worker-2"),
        *(pod(f"filler-{number}", "crowd", "1m", nodeName="worker-1") for number in range(FILLERS)),
        pod("collector", "shop", "100m", nodeSelector={HOST: "worker-2"}),
        pod("database", "shop", "10m", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]),
        pod("huge", "shop", "64"),
        # On the last page, and stuck only if every filler is counted.
        pod("last-straw", "zoo", f"{1000 - FILLERS + 1}m"),
    ]


def grant_rights(plane):
    plane.kubectl("apply", "-f", SHIPPED_ROLE)
    plane.kubectl("create", "clusterrolebinding", "all", "--clusterrole=unpend", f"--user={WITH_SHIPPED_ROLE}")
    plane.kubectl("create", "rolebinding", "own", "-n", "shop", "--clusterrole=unpend", f"--user={ONLY_IN_SHOP}")
    most = resources(kind for kind in REQUIRED_KINDS.values() if kind.name != "PersistentVolume")
    plane.kubectl("create", "clusterrole", "most", "--verb=list", f"--resource={most}")
    plane.kubectl("create", "clusterrolebinding", "most", "--clusterrole=most", f"--user={WITHOUT_VOLUMES}")


def resources(kinds):
    return ",".join(f"{kind.resource}.{kind.group}".rstrip(".") for kind in kinds)


def recorded_messages(plane):
    return {
        item["metadata"]["name"]: condition["message"]
        for namespace in STUCK
        for item in plane.api.items("v1", "Pod", namespace)
        for condition in item["status"].get("conditions", [])
        if condition.get("reason") == "Unschedulable"
    }


@pytest.fixture(scope="module")
def audit_log(tmp_path_factory):
    return tmp_path_factory.mktemp("audit") / "log"


@pytest.fixture(scope="module")
def plane(audit_log):
    (policy := audit_log.with_name("policy.json")).write_text(json.dumps(AUDIT_POLICY))
    with ControlPlane(apiserver_flags=[f"--audit-policy-file={policy}", f"--audit-log-path={audit_log}"]) as running:
        for manifest in objects():
            running.api.create(manifest)
        grant_rights(running)
        scheduler = running.start_scheduler()
        wait_for("the scheduler's messages", lambda: len(recorded_messages(running)) == sum(map(len, STUCK.values())))
        scheduler.stop()  # so that every test sees the same cluster
        yield running


class Run(NamedTuple):
    code: int
    stdout: str
    stderr: str

    @property
    def report(self):
        assert self.code == 1, self.stderr
        return json.loads(self.stdout)

    @property
    def pods(self):
        return {entry["name"]: entry for entry in self.report["pods"]}


def unpend(*arguments):
    command = [sys.executable, "-m", "unpend", *arguments, "-o", "json"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False)
    return Run(result.returncode, result.stdout, result.stderr)


@pytest.fixture
def ask(plane):
    return lambda user, *arguments: unpend(*arguments, "--kubeconfig", plane.kubeconfig(user, namespace="shop"))


@pytest.fixture
def audited(audit_log):
    """The requests of unprivileged users since the test began."""
    start = audit_log.stat().st_size if audit_log.exists() else 0
    return lambda: [json.loads(line) for line in audit_log.read_bytes()[start:].splitlines()]


def without_access(report):
    """Printed commands name the kubeconfig, the context and the user that were given."""
    return re.sub(r" --(kubeconfig|context|as) [\w./-]+", "", json.dumps(report, indent=1))


@pytest.mark.parametrize("scope", [["-A"], ["-n", "shop"]], ids=" ".join)
def test_a_cluster_and_its_dump_give_the_same_report(plane, ask, tmp_path, scope):
    (dump := tmp_path / "dump.json").write_text(
        plane.kubectl("get", resources(REQUIRED_KINDS.values()), "-A", "-o", "json")
    )
    live = ask(ADMIN, "why", *scope).report
    dumped = unpend("why", *scope, "--from", dump, "--kube-version", plane.release).report
    assert live["pods"]
    assert without_access(live["pods"]) == without_access(dumped["pods"])
    assert live["kubernetes"] == dumped["kubernetes"]


def test_the_messages_are_the_schedulers(plane, ask):
    computed = {name: entry["schedulerMessage"] for name, entry in ask(ADMIN, "-A").pods.items()}
    assert computed == recorded_messages(plane)


def test_the_contexts_namespace_is_the_default(ask):
    assert sorted(ask(ADMIN).pods) == STUCK["shop"]


def test_only_get_requests_are_made(ask, audited):
    assert ask(WITH_SHIPPED_ROLE, "-A").pods
    assert ask(ONLY_IN_SHOP, "-n", "shop").pods
    assert {event["verb"] for event in audited()} == {"list", "get"}
    fetched = {event["objectRef"]["resource"] for event in audited() if event["verb"] == "get" and "objectRef" in event}
    assert fetched == {"configmaps"}


def test_every_page_is_read(ask, audited):
    assert ask(WITH_SHIPPED_ROLE, "-n", "zoo").pods["last-straw"]["verdict"] == "unschedulable"
    pages = [event["requestURI"] for event in audited() if event["requestURI"].startswith("/api/v1/pods?")]
    assert ["continue=" in page for page in pages] == [False, True]


def test_the_shipped_role_is_enough(ask):
    run = ask(WITH_SHIPPED_ROLE, "-A")
    assert (run.report["warnings"], run.stderr) == ([], "")
    assert without_access(run.report) == without_access(ask(ADMIN, "-A").report)


def test_rights_in_one_namespace_give_more_than_the_recorded_message(ask):
    run = ask(ONLY_IN_SHOP, "-n", "shop")
    assert {name: entry["verdict"] for name, entry in run.pods.items()} == dict.fromkeys(STUCK["shop"], "unknown")
    collector = run.pods["collector"]
    assert "worker-2" in collector["summary"]
    assert "100m" in collector["summary"]
    assert any("shop/collector" in advice and "Insufficient cpu" in advice for advice in collector["advice"])
    assert any("nodes" in warning for warning in run.report["warnings"])


def test_hidden_volumes_leave_only_the_pod_with_a_claim_unknown(ask):
    run = ask(WITHOUT_VOLUMES, "-n", "shop")
    verdicts = {name: entry["verdict"] for name, entry in run.pods.items()}
    assert verdicts == {"collector": "unschedulable", "database": "unknown", "huge": "unschedulable"}
    [warning] = run.report["warnings"]
    assert "may not list persistentvolumes" in warning


def test_impersonation_gives_the_other_users_report(plane, ask, tmp_path):
    expected = without_access(ask(WITHOUT_VOLUMES).report)
    impersonated = ask(ADMIN, "--as", WITHOUT_VOLUMES)
    assert without_access(impersonated.report) == expected
    assert f"--as {WITHOUT_VOLUMES}" in impersonated.pods["huge"]["fixes"][0]["delivery"]["commands"][0]
    config = json.loads(plane.kubeconfig(namespace="shop").read_text())
    config["users"][0]["user"] |= {"as": WITHOUT_VOLUMES, "as-uid": "7", "as-user-extra": {"acme.test/team": ["a"]}}
    (path := tmp_path / "config").write_text(json.dumps(config))
    assert without_access(unpend("--kubeconfig", path).report) == expected


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-A"], "ask about one, with -n"),
        (["-n", "zoo"], f"user \"{ONLY_IN_SHOP}\" may not list pods in namespace 'zoo'"),
        (["--as", ADMIN], "cannot impersonate"),
    ],
)
def test_refused_pods_end_with_one_line(ask, arguments, words):
    code, stdout, stderr = ask(ONLY_IN_SHOP, *arguments)
    assert (code, stdout, stderr.count("\n")) == (3, "", 1)
    assert words in stderr


@pytest.mark.parametrize("user", [WITH_SHIPPED_ROLE, ONLY_IN_SHOP, WITHOUT_VOLUMES])
def test_a_snapshot_gives_the_verdicts_that_its_user_got(plane, ask, tmp_path, user):
    access = ["--kubeconfig", plane.kubeconfig(user, namespace="shop")]
    subprocess.run([sys.executable, "-m", "unpend", "snapshot", tmp_path / "s.json", *access], check=True)
    live, saved = ask(user).pods, unpend("--from", tmp_path / "s.json", "-n", "shop").pods
    for key in ("verdict", "summary", "schedulerMessage", "nodeGroups"):
        assert {name: one[key] for name, one in saved.items()} == {name: one[key] for name, one in live.items()}
