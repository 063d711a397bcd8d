"""The command line against a real API server, with real RBAC and the real scheduler's messages."""

import json
import re
from typing import NamedTuple

import pytest

from conformance.builders.nodes import make_node
from conformance.commands.internals import PAGE_SIZE, REQUIRED_KINDS
from conformance.control_plane.plane import ADMIN, ControlPlane
from conformance.control_plane.processes import run_command, wait_for
from conformance.objects import HOSTNAME, make, name_of
from conformance.paths import SHIPPED_ROLE
from conformance.shell import UNPEND

WITH_SHIPPED_ROLE = "alice"
ONLY_IN_SHOP = "bob"
WITHOUT_VOLUMES = "carol"
STUCK = {"shop": ["collector", "database", "huge"], "zoo": ["last-straw"]}
FILLERS = PAGE_SIZE + 20
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    # The first stage is logged before the answer is sent, so the log is whole when the command ends.
    "rules": [{"level": "Metadata", "omitStages": ["ResponseComplete"], "userGroups": ["developers"]}],
}


def make_pod(name, namespace, cpu, **spec):
    containers = [{"name": "main", "image": "example.com/app", "resources": {"requests": {"cpu": cpu}}}]
    status = {"phase": "Running"} if "nodeName" in spec else {}
    return make("Pod", name, namespace, spec={"containers": containers, **spec}, status=status)


def make_bound_claim():
    """Returns a volume that is on no node, and the claim that is bound to it."""
    elsewhere = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": ["gone"]}]}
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


def make_objects():
    return [
        *(make("Namespace", name) for name in ("busy", *STUCK)),
        make_node("worker-1", "1", max_pods=1000),
        make_node("worker-2", "2", max_pods=1000),
        *make_bound_claim(),
        # The server writes null for the empty lists of these two.
        make("CSINode", "worker-1", spec={}),
        make("ResourceClaim", "nothing", "shop", spec={}),
        make_pod("search", "busy", "1940m", nodeName="worker-2"),
        *(make_pod(f"filler-{number}", "busy", "1m", nodeName="worker-1") for number in range(FILLERS)),
        make_pod("collector", "shop", "100m", nodeSelector={HOSTNAME: "worker-2"}),
        make_pod("database", "shop", "10m", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]),
        make_pod("huge", "shop", "64"),
        # On the last page, and stuck only if every filler is counted.
        make_pod("last-straw", "zoo", f"{1000 - FILLERS + 1}m"),
    ]


def grant_rights(plane):
    plane.kubectl("apply", "-f", SHIPPED_ROLE)
    plane.kubectl("create", "clusterrolebinding", "all", "--clusterrole=unpend", f"--user={WITH_SHIPPED_ROLE}")
    plane.kubectl("create", "rolebinding", "own", "-n", "shop", "--clusterrole=unpend", f"--user={ONLY_IN_SHOP}")
    most_kinds = format_resources(kind for kind in REQUIRED_KINDS.values() if kind.name != "PersistentVolume")
    plane.kubectl("create", "clusterrole", "most", "--verb=list", f"--resource={most_kinds}")
    plane.kubectl("create", "clusterrolebinding", "most", "--clusterrole=most", f"--user={WITHOUT_VOLUMES}")


def format_resources(kinds):
    return ",".join(f"{kind.resource}.{kind.group}".rstrip(".") for kind in kinds)


def read_recorded_messages(plane):
    return {
        name_of(pod): condition["message"]
        for namespace in STUCK
        for pod in plane.api.items("v1", "Pod", namespace)
        for condition in pod["status"].get("conditions", [])
        if condition.get("reason") == "Unschedulable"
    }


@pytest.fixture(scope="module")
def audit_log(tmp_path_factory):
    return tmp_path_factory.mktemp("audit") / "log"


@pytest.fixture(scope="module")
def plane(audit_log):
    policy = audit_log.with_name("policy.json")
    policy.write_text(json.dumps(AUDIT_POLICY))
    with ControlPlane(apiserver_flags=[f"--audit-policy-file={policy}", f"--audit-log-path={audit_log}"]) as plane:
        for manifest in make_objects():
            plane.api.create(manifest)
        grant_rights(plane)
        stuck_count = sum(map(len, STUCK.values()))
        with plane.start_scheduler():  # and then stops, so that every test sees the same cluster
            wait_for("the scheduler's messages", lambda: len(read_recorded_messages(plane)) == stuck_count)
        yield plane


class Run(NamedTuple):
    """How pod unpend command ended. It has a report only if it found stuck pods."""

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


def run_unpend(*arguments):
    result = run_command(*UNPEND, *arguments, "-o", "json")
    return Run(result.returncode, result.stdout, result.stderr)


@pytest.fixture
def ask(plane):
    """Runs unpend as the user that is its first argument."""
    return lambda user, *arguments: run_unpend(*arguments, "--kubeconfig", plane.kubeconfig(user, namespace="shop"))


@pytest.fixture
def list_requests(audit_log):
    """Lists the requests of unprivileged users since the test began."""
    start = audit_log.stat().st_size if audit_log.exists() else 0
    return lambda: [json.loads(line) for line in audit_log.read_bytes()[start:].splitlines()]


def without_connection_flags(report):
    """Returns the report as text, less the kubeconfig, the context and the user that its commands name."""
    return re.sub(r" --(kubeconfig|context|as) [\w./-]+", "", json.dumps(report, indent=1))


@pytest.mark.parametrize("scope", [["-A"], ["-n", "shop"]], ids=" ".join)
def test_a_cluster_and_its_dump_give_the_same_report(plane, ask, tmp_path, scope):
    dump = tmp_path / "dump.json"
    dump.write_text(plane.kubectl("get", format_resources(REQUIRED_KINDS.values()), "-A", "-o", "json"))
    live = ask(ADMIN, "why", *scope).report
    dumped = run_unpend("why", *scope, "--from", dump, "--kube-version", plane.release).report
    assert live["pods"]
    assert without_connection_flags(live["pods"]) == without_connection_flags(dumped["pods"])
    assert live["kubernetes"] == dumped["kubernetes"]


def test_the_messages_are_the_schedulers(plane, ask):
    computed = {name: entry["schedulerMessage"] for name, entry in ask(ADMIN, "-A").pods.items()}
    assert computed == read_recorded_messages(plane)


def test_the_contexts_namespace_is_the_default(ask):
    assert sorted(ask(ADMIN).pods) == STUCK["shop"]


def test_only_get_requests_are_made(ask, list_requests):
    assert ask(WITH_SHIPPED_ROLE, "-A").pods
    assert ask(ONLY_IN_SHOP, "-n", "shop").pods
    assert {event["verb"] for event in list_requests()} == {"list", "get"}
    fetched = {
        event["objectRef"]["resource"] for event in list_requests() if event["verb"] == "get" and "objectRef" in event
    }
    assert fetched == {"configmaps"}


def test_every_page_is_read(ask, list_requests):
    assert ask(WITH_SHIPPED_ROLE, "-n", "zoo").pods["last-straw"]["verdict"] == "unschedulable"
    pages = [event["requestURI"] for event in list_requests() if event["requestURI"].startswith("/api/v1/pods?")]
    assert ["continue=" in page for page in pages] == [False, True]


def test_the_shipped_role_is_enough(ask):
    run = ask(WITH_SHIPPED_ROLE, "-A")
    assert (run.report["warnings"], run.stderr) == ([], "")
    assert without_connection_flags(run.report) == without_connection_flags(ask(ADMIN, "-A").report)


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
    expected = without_connection_flags(ask(WITHOUT_VOLUMES).report)
    impersonated = ask(ADMIN, "--as", WITHOUT_VOLUMES)
    assert without_connection_flags(impersonated.report) == expected
    assert f"--as {WITHOUT_VOLUMES}" in impersonated.pods["huge"]["fixes"][0]["delivery"]["commands"][0]
    config = json.loads(plane.kubeconfig(namespace="shop").read_text())
    config["users"][0]["user"] |= {"as": WITHOUT_VOLUMES, "as-uid": "7", "as-user-extra": {"acme.test/team": ["a"]}}
    path = tmp_path / "config"
    path.write_text(json.dumps(config))
    assert without_connection_flags(run_unpend("--kubeconfig", path).report) == expected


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
    snapshot = tmp_path / "snapshot.json"
    result = run_command(*UNPEND, "snapshot", snapshot, "--kubeconfig", plane.kubeconfig(user, namespace="shop"))
    assert result.returncode == 0, result.stderr
    live = ask(user).pods
    saved = run_unpend("--from", snapshot, "-n", "shop").pods
    for key in ("verdict", "summary", "schedulerMessage", "nodeGroups"):
        assert {name: pod[key] for name, pod in saved.items()} == {name: pod[key] for name, pod in live.items()}
