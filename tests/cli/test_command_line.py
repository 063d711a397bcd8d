"""The command line as a whole: targets, wrong usage, exit codes, and odd terminals and pipes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.builders import HOST, ZONE, api_object, event, node, owned_by, pod, taint
from tests.support.paths import ROOT
from unpend.report.schema import build_json_schema

TOO_MUCH_CPU = {"cpu": "3"}
WEB_PODS = ["web-1-0", "web-1-1", "web-1-2"]
COMMAND_PREFIXES = ("(values=", "kubectl ", "unpend ", "helm ", "printf ")


@pytest.fixture
def cluster(dump):
    replicas = [
        pod(name, TOO_MUCH_CPU, labels={"app": "web"}, meta=owned_by("ReplicaSet", "web-1")) for name in WEB_PODS
    ]
    return dump(
        node("a", status={"nodeInfo": {"kubeletVersion": "v1.34.3"}}),
        api_object("Deployment", "web", "shop"),
        api_object("ReplicaSet", "web-1", "shop", owned_by("Deployment", "web")),
        api_object("StatefulSet", "idle", "shop", spec={"replicas": 0}),
        api_object("StatefulSet", "empty", "shop"),
        *replicas,
        pod("canary", TOO_MUCH_CPU, namespace="lab", meta=owned_by("Rollout", "ro")),
        pod("fine", on="a"),
    )


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        ([], ["canary", *WEB_PODS]),
        (["why"], ["canary", *WEB_PODS]),
        (["-n", "lab"], ["canary"]),
        (["-n=lab", "why"], ["canary"]),
        (["-n", "lab", "-A"], ["canary", *WEB_PODS]),
        (["-l", "app=web"], WEB_PODS),
        (["web-1-1"], ["web-1-1"]),
        (["why", "pod/web-1-1"], ["web-1-1"]),
        (["shop/web-1-1"], ["web-1-1"]),
        (["deploy/web"], WEB_PODS),
        (["deployment.apps/web"], WEB_PODS),
        (["deployments", "web"], WEB_PODS),
        (["Rollout/ro"], ["canary"]),
        (["sts/empty"], ["empty"]),
        (["sts/idle"], []),
        (["fine"], []),
    ],
)
def test_the_arguments_choose_the_pods(unpend, cluster, arguments, names):
    ran = unpend("--from", cluster, *arguments, "-o", "json")
    assert (list(ran.pods), ran.code) == (names, int(bool(names)))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["web"], "there is no pod web in any namespace; did you mean deployment/web -n shop?"),
        (["canary", "-n", "shop"], "did you mean pod/canary -n lab?"),
        (["a/b/c"], "is not a POD or a KIND/NAME"),
        (["-l", "a b"], "not a label selector"),
        (["--kube-version", "new"], "not a Kubernetes version"),
        (["-o", "wide"], "'wide' is not one of"),
        (["--from", "absent.json"], "absent.json: cannot be read"),
        (["--bogus"], "--bogus"),
    ],
)
def test_wrong_usage_gets_one_line_and_exit_2(unpend, cluster, arguments, cause):
    ran = unpend("--from", cluster, *arguments)
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert cause in ran.err


def test_yaml_holds_what_json_does(unpend, dump):
    path = dump(node("no"), node("1e3"), node("y"), pod())
    printed = unpend("--from", path, "-o", "yaml").out
    assert yaml.safe_load(printed) == unpend("--from", path, "-o", "json").report
    assert "- '1e3'\n  - 'no'\n  - 'y'\n" in printed


def test_the_published_schema_is_current():
    published = ROOT / "docs/report.schema.json"
    if os.environ.get("UNPEND_RECORD"):
        published.write_text(json.dumps(build_json_schema(), indent=2) + "\n")
    assert json.loads(published.read_text()) == build_json_schema()


def test_replicas_with_one_cause_are_one_entry(unpend, cluster):
    text = unpend("--from", cluster, "-n", "shop").out
    assert text.startswith("shop/web-1-0 and 2 more pods   Pending   Deployment web   0 of 1 ready\n")
    assert text.count("the pod asks for 3") == 1


def test_a_cause_that_many_workloads_share_opens_the_report_once(unpend, dump):
    down = [node(name, {ZONE: "b"}, taints=[taint("node.kubernetes.io/unreachable")]) for name in ("b0", "b1")]
    stuck = [pod(f"w{number}", nodeSelector={ZONE: "b"}) for number in range(4)]
    text = " ".join(unpend("--from", dump(node("a", {ZONE: "a"}), *down, *stuck)).out.split())
    assert text.startswith(
        "4 workloads are held up by one cause. 2 nodes are unreachable (b0 and b1): that is all of zone b."
    )
    assert text.count("Check that the machine is up") == 1


def test_a_healthy_namespace_points_to_the_others(unpend, cluster):
    ran = unpend("--from", cluster, "-n", "typo")
    assert ran.code == 0
    assert ran.out.startswith("Nothing is stuck in namespace typo. Pods that are not ready are in lab and shop")
    assert "holds nothing of namespace typo" in ran.err


@pytest.mark.parametrize("output_format", ["text", "json", "yaml"])
def test_text_from_the_cluster_stays_text(unpend, dump, output_format):
    hostile = "\x1b[2J\x9b0m\x07\x7f\u202e[bold]x"
    failure = event("FailedCreatePodSandBox", f"Failed to create pod sandbox: {hostile}")
    objects = [
        node(hostile, taints=[taint(hostile)]),
        pod(on=hostile, status={"phase": "Pending"}),
        failure,
        pod(hostile),
    ]
    ran = unpend("--from", dump(*objects), "-o", output_format)
    assert "[bold]x" in ran.out
    assert all(line.isprintable() for line in (ran.out + ran.err).split("\n"))


def test_the_demo_fits_80_columns(unpend, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    ran = unpend("demo")
    assert (ran.code, ran.err) == (0, "")
    prose = [line for line in ran.out.splitlines() if not line.lstrip().startswith(COMMAND_PREFIXES)]
    assert max(map(len, prose)) <= 80


def test_a_closed_pipe_ends_quietly(cluster):
    command = [sys.executable, "-m", "unpend", "--from", cluster]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_terminal_that_knows_only_ascii_still_gets_a_report(dump, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "latin-1")
    path = dump(pod(on="a", status={"phase": "Pending"}), event("Odd", "节点"))
    done = subprocess.run([sys.executable, "-m", "unpend", "--from", path], capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (1, b"")


def test_a_deployment_is_found_by_name_without_its_replica_sets(unpend, dump):
    replica = pod("web-5d-x", TOO_MUCH_CPU, labels={"pod-template-hash": "5d"}, meta=owned_by("ReplicaSet", "web-5d"))
    assert list(unpend("--from", dump(node("a"), replica), "deploy/web", "-o", "json").pods) == ["web-5d-x"]


def test_replicas_with_different_causes_are_not_folded(unpend, dump):
    nodes = [node(name, taints=[taint(name)]) for name in ("gpu", "db")]
    pods = [pod(name, nodeSelector={HOST: name}, meta=owned_by("DaemonSet", "agent")) for name in ("gpu", "db")]
    assert unpend("--from", dump(*nodes, *pods)).out.count("It is pinned to") == 2


def test_a_part_of_the_pods_is_never_called_healthy(unpend, tmp_path):
    page = tmp_path / "page.json"
    page.write_text(json.dumps({"apiVersion": "v1", "kind": "PodList", "metadata": {"continue": "x"}, "items": []}))
    ran = unpend("--from", page)
    assert (ran.code, ran.out.startswith("Something may be stuck, as not all was seen")) == (1, True)


def test_a_full_disk_is_not_taken_for_a_stuck_pod(cluster):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "unpend", "--from", cluster]
        ran = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (ran.returncode, ran.stderr) == (2, "error: standard output cannot be written: No space left on device\n")
