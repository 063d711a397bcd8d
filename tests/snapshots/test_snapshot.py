"""A snapshot answers as its source does, holds no secret, and opens in every later release."""

import gzip
import json

import pytest

from tests.support.builders import api_object, container, event, node, pod, read_demo_cluster, storage_class, workload
from tests.support.fake_api import FakeApi, write_kubeconfig
from tests.support.paths import DATA, DEMO_CLUSTERS
from tests.support.recorded_verdicts import CASES
from unpend.model.kinds import REQUIRED_KINDS
from unpend.sources.formats import json_windows

DEMO_NAMES = sorted(path.stem for path in DEMO_CLUSTERS.glob("*.json"))
STORED_SNAPSHOTS = DATA / "snapshots"
SECRET = "s3cr3t-planted"


@pytest.fixture
def server(tmp_path, monkeypatch):
    """An API server with a stuck Deployment in the context's namespace, and a running pod in another."""
    with FakeApi() as api:
        monkeypatch.setenv("KUBECONFIG", write_kubeconfig(tmp_path / "config", api.cluster, namespace="shop"))
        objects = [node("a"), *workload("Deployment", requests={"cpu": "3"}), pod("other", namespace="db", on="a")]
        for manifest in objects:
            api.objects.setdefault(REQUIRED_KINDS[manifest["kind"]].resource, []).append(manifest)
        yield api


def ask_about(unpend, path, *question):
    """Returns the exit code and the report, without the name of the file that was read."""
    result = unpend(*question, "--from", path, "-o", "json")
    return result.code, result.out.replace(str(path), "FILE")


@pytest.mark.parametrize("name", DEMO_NAMES)
@pytest.mark.parametrize("question", [["fix"], ["coverage"], ["pools"], ["whatif", "--each", "node"]], ids=str)
def test_every_command_answers_as_from_the_source(unpend, dump, take_snapshot, name, question):
    objects = read_demo_cluster(name)
    assert ask_about(unpend, take_snapshot(*objects), *question) == ask_about(unpend, dump(*objects), *question)


@pytest.mark.parametrize("case", CASES[::6], ids=lambda case: case["kubernetes"])
def test_generated_clusters_get_the_same_report(unpend, dump, take_snapshot, case):
    objects = case["cluster"]["items"]
    assert ask_about(unpend, take_snapshot(*objects), "why") == ask_about(unpend, dump(*objects), "why")


def build_objects_with_secrets():
    headers = [{"name": "Authorization", "value": SECRET}]
    app_container = container(
        env=[{"name": "HARMLESS", "value": SECRET}, {"name": "REF", "valueFrom": {"secretKeyRef": {"name": "db"}}}],
        command=["run", SECRET],
        args=[f"--nodes={SECRET}"],
        livenessProbe={"httpGet": {"path": f"/ok?key={SECRET}", "httpHeaders": headers}},
        lifecycle={"preStop": {"exec": {"command": [SECRET]}}},
    )
    spec = {
        "containers": [app_container],
        "initContainers": [app_container],
        "ephemeralContainers": [app_container],
        "volumes": [
            {"name": "a", "csi": {"driver": "d", "volumeAttributes": {"x": SECRET}}},
            {"name": "b", "flexVolume": {"driver": "d", "options": {"x": SECRET}}},
            {"name": "c", "gitRepo": {"repository": f"https://me:{SECRET}@example.invalid/r"}},
        ],
    }
    annotated = {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": SECRET, SECRET: "x"}}
    template = {"metadata": annotated, "spec": spec}
    terminated_status = {"name": "app", "lastState": {"terminated": {"message": SECRET}}}
    failed_hook_status = {"name": "app", "state": {"waiting": {"reason": "PostStartHookError", "message": SECRET}}}
    owned = {"f:metadata": {"f:annotations": {f"f:{SECRET}": {}}}, "f:spec": {"f:hosts": {f'v:"{SECRET}"': {}}}}
    release = {"annotations": {"meta.helm.sh/release-name": "r"}, "managedFields": [{"fieldsV1": owned}]}
    machine = {"spec": {"volumes": [{"cloudInitNoCloud": {"userData": SECRET}}]}}
    probe = {
        "requests": [{"headers": {"X-Key": SECRET}}],
        "limits": {"token": SECRET, "cpu": SECRET},
        "capabilities": {"key": SECRET},
        "image": f"https://me:{SECRET}@example.invalid/disk",
    }
    return [
        api_object("StatefulSet", "s", "shop", release),
        api_object("ControllerRevision", "pods", "shop", data={"spec": {"template": template}}),
        api_object("ControllerRevision", "machine", "shop", data={"spec": {"template": machine}}),
        api_object("Probe", "p", "shop", release, spec=probe) | {"apiVersion": "probes.example/v1"},
        pod("hooked", status={"containerStatuses": [failed_hook_status]}),
        api_object("VolumeAttachment", "v", status={"attachmentMetadata": {"x": SECRET}}),
        api_object("ResourceClaim", "r", "shop", status={"devices": [{"data": {"x": SECRET}}]}),
        api_object("Node", "a", meta={"annotations": {"kured/reboot-in-progress": SECRET, "k3s.io/node-env": SECRET}}),
        pod(
            meta=annotated | {"managedFields": [{"manager": SECRET}]},
            status={"containerStatuses": [terminated_status]},
            **spec,
        ),
        api_object("Deployment", "d", "shop", annotated, spec={"template": template}),
        api_object(
            "CronJob", "c", "shop", spec={"jobTemplate": {"metadata": annotated, "spec": {"template": template}}}
        ),
        api_object("ConfigMap", "c", "shop", data={"status": SECRET}, binaryData={"x": SECRET}),
        api_object("Secret", "s", "shop", stringData={"x": SECRET}),
        api_object(
            "PersistentVolume", "v", spec={"csi": {"volumeAttributes": {"x": SECRET}}, "mountOptions": [SECRET]}
        ),
        storage_class(parameters={"type": "ssd", "restuserkey": SECRET}),
        api_object("DeviceClass", "g", spec={"config": [{"opaque": {"parameters": {"deep": [SECRET]}}}]}),
        event("Unhealthy", f"Liveness probe failed: {SECRET}"),
        event("UpgradeFailed", f"bad value {SECRET}", about=("HelmRelease", "r"), minute=1),
        event("FailedMount", f"mount -o password={SECRET} failed", minute=2),
    ]


def test_no_planted_secret_is_in_a_snapshot(take_snapshot):
    text = take_snapshot(*build_objects_with_secrets()).read_text()
    assert SECRET not in text
    assert all(kept in text for kept in ("HARMLESS", "secretKeyRef", "livenessProbe", "kured/reboot-in-progress"))


def test_fields_that_are_not_read_yet_and_labels_spelled_like_fields_are_kept(take_snapshot):
    labels = {"env": "prod", "command": "x", "args": "y", "message": "token=z"}
    original = pod(labels=labels, nodeSelector=labels, futureField={"deep": [1]})
    assert json.loads(take_snapshot(original).read_text())["items"][1] == original


def test_only_the_flags_that_are_read_stay(take_snapshot):
    words = ["./cluster-autoscaler", "--nodes", "1:5:workers", f"--token={SECRET}"]
    spec = {"containers": [container(image="cluster-autoscaler:v1", command=words)]}
    items = json.loads(take_snapshot(workload("Deployment", pod_spec=spec)[0]).read_text())["items"]
    assert items[1]["spec"]["template"]["spec"]["containers"][0]["command"] == [
        "--nodes=1:5:workers",
        "unpend/redacted 1",
    ]


@pytest.mark.parametrize("old_value", ["same", "other"])
def test_a_rollback_never_writes_a_placeholder(unpend, take_snapshot, old_value):
    def build_spec(cpu, value):
        return {"containers": [container(requests={"cpu": cpu}, env=[{"name": "LEVEL", "value": value}])]}

    deployment, new, waiting = workload("Deployment", pod_spec=build_spec("3", "same"))
    _, old, running = workload("Deployment", on=["a"], pod_spec=build_spec("1", old_value))
    new["metadata"]["annotations"]["deployment.kubernetes.io/revision"] = "2"
    old["metadata"]["name"] = running["metadata"]["ownerReferences"][0]["name"] = "p-0"
    running["metadata"]["name"] = "p-old"
    printed = unpend(
        "fix", "--from", take_snapshot(node("a"), deployment, new, waiting, old, running), "-o", "json"
    ).out
    assert "rollout undo" in printed
    assert "redacted" not in printed


@pytest.mark.parametrize(("image", "outcome"), [("app:1", "unknown"), ("app:2", "no")])
def test_check_does_not_take_a_placeholder_for_a_change(unpend, take_snapshot, dump, image, outcome):
    def build_deployment(image):
        app_container = container(
            requests={"cpu": "1500m"}, image=image, args=["-v"], env=[{"name": "A", "value": "b"}]
        )
        return workload("Deployment", on=["a"], pod_spec={"containers": [app_container]})

    manifest = dump(build_deployment(image)[0] | {"apiVersion": "apps/v1"}, name="manifest.json")
    report = unpend(
        "check", "-f", manifest, "--from", take_snapshot(node("a"), *build_deployment("app:1")), "-o", "json"
    ).report
    assert report["workloads"][0]["outcome"] == outcome


def test_a_live_cluster_keeps_its_clock_its_version_and_what_was_refused(unpend, server, tmp_path):
    server.forbids = lambda resource, _namespace: resource == "resourcequotas"
    path = tmp_path / "live.json.gz"
    assert "you may not list resourcequotas" in unpend("snapshot", path).err
    header = json.loads(gzip.decompress(path.read_bytes()))["items"][0]
    assert (header["serverTime"], header["serverVersion"]) == ("2026-03-03T10:00:00Z", "v1.33.4-eks-1")
    from_server = unpend("-A", "-o", "json").report
    from_snapshot = unpend("--from", path, "-o", "json").report
    assert from_snapshot == from_server | {"context": None}
    assert "because you may not list resourcequotas" in from_snapshot["pods"][0]["advice"][-1]
    assert "From a snapshot of 2026-03-03 10:00 UTC" in unpend("--from", path).out


def test_a_user_of_one_namespace_gets_a_snapshot_of_it_and_no_verdict_on_others(unpend, server, tmp_path):
    server.forbids = lambda resource, namespace: resource == "pods" and namespace is None
    assert unpend("snapshot", tmp_path / "s.json", "-A").code == 3
    assert not (tmp_path / "s.json").exists()
    assert unpend("snapshot", tmp_path / "s.json").code == 0
    from_snapshot = unpend("--from", tmp_path / "s.json", "-n", "shop", "-o", "json").report
    assert from_snapshot == unpend("-o", "json").report | {"context": None}
    assert "Nothing is stuck" not in unpend("--from", tmp_path / "s.json", "-n", "db").out


def test_check_says_that_it_lacks_the_horizontal_pod_autoscalers(unpend, server, tmp_path, dump):
    server.forbids = lambda resource, _namespace: resource == "horizontalpodautoscalers"
    assert "you may not list horizontalpodautoscalers" in unpend("snapshot", tmp_path / "s.json").err
    assert (
        "HorizontalPodAutoscalers were not read"
        in unpend("check", "-f", dump(pod()), "--from", tmp_path / "s.json").err
    )


def test_one_namespace_is_not_taken_for_all(unpend, server, tmp_path):
    unpend("snapshot", tmp_path / "s.json", "-n", "db")
    assert server.asked("/apis/apps/v1/namespaces/db/deployments")
    assert "may be stuck: the snapshot is of namespace db" in unpend("--from", tmp_path / "s.json", "-o", "json").out


def test_a_large_snapshot_is_read_in_pieces_and_can_be_saved_again(unpend, take_snapshot, tmp_path, monkeypatch):
    monkeypatch.setattr(json_windows, "WINDOW_BYTES", 2000)
    first = take_snapshot(*read_demo_cluster("trivy-collector"))
    assert unpend("snapshot", tmp_path / "again.json", "--from", first).code == 0
    assert first.read_text().splitlines()[2:] == (tmp_path / "again.json").read_text().splitlines()[2:]


def test_only_an_earlier_snapshot_is_replaced_without_force(unpend, dump, take_snapshot):
    source = dump(node("a"))
    before = source.read_text()
    result = unpend("snapshot", source, "--from", source)
    assert (result.code, source.read_text()) == (2, before)
    assert "exists, and is not a snapshot" in result.err
    damaged = source.with_suffix(".gz")
    damaged.write_bytes(gzip.compress(b"")[:10] + b"\xff" * 20)
    assert unpend("snapshot", damaged, "--from", source).code == 2
    assert unpend("snapshot", source, "--from", source, "--force").code == 0
    for name in ("s.json", "s.json.gz"):
        assert take_snapshot(node("a"), name=name) == take_snapshot(node("b"), name=name)
    assert take_snapshot(node("c"), name="new.json").stat().st_mode & 0o077 == 0


def test_a_dash_means_standard_output(unpend, dump):
    assert unpend("snapshot", "-", "--from", dump(node("a"))).report["items"][1]["metadata"]["name"] == "a"


def test_a_missing_folder_is_an_input_error(unpend, dump, tmp_path):
    result = unpend("snapshot", tmp_path / "no" / "s.json", "--from", dump(node("a")))
    assert (result.code, "cannot be written: No such file or directory" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace('"snapshotVersion":2', '"snapshotVersion":3'), "needs a newer unpend"),
        (lambda text: text.replace('"listed":[]', '"listed":3'), "header is damaged"),
        (lambda text: text[: text.rindex(",\n")], "cut short"),
    ],
)
def test_a_newer_or_damaged_snapshot_is_refused(unpend, take_snapshot, damage, message):
    path = take_snapshot(node("a"), pod())
    path.write_text(damage(path.read_text()))
    result = unpend("--from", path)
    assert (result.code, message in result.err) == (2, True)


def test_version_1_still_opens(unpend):
    report = unpend("--from", STORED_SNAPSHOTS / "version-1.json", "-o", "json").report
    assert report["kubernetes"] == "1.33.4"
    assert report["pods"][0]["summary"].startswith("It is pinned to worker-2, which has 60m CPU free")
    assert report["pods"][0]["fixes"][0]["delivery"]["values"] == {"trivy": {"resources": {"requests": {"cpu": "50m"}}}}
    assert (
        "you may not list volumeattachments"
        in unpend("snapshot", "-", "--from", STORED_SNAPSHOTS / "version-1.json").err
    )
