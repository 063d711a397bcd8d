"""A snapshot answers as its source does, holds no secret, and opens in every later release."""

import gzip
import json

import pytest

from tests.scheduling.test_verdicts import CASES
from tests.support.builders import container, event, node, pod, storage_class, story, thing, workload
from tests.support.fake_api import FakeApi, write_kubeconfig
from tests.support.paths import DATA, DEMO_CLUSTERS
from unpend.model.kinds import REQUIRED_KINDS
from unpend.sources.formats import json_windows

STORIES = sorted(path.stem for path in DEMO_CLUSTERS.glob("*.json"))
STORED = DATA / "snapshots"
SECRET = "s3cr3t-planted"


@pytest.fixture
def saved(unpend, dump, tmp_path):
    def save(*objects, name="snapshot.json"):
        ran = unpend("snapshot", tmp_path / name, "--from", dump(*objects))
        assert (ran.code, ran.out) == (0, ""), ran.err
        return tmp_path / name

    return save


@pytest.fixture
def live(tmp_path, monkeypatch):
    with FakeApi() as api:
        monkeypatch.setenv("KUBECONFIG", write_kubeconfig(tmp_path / "config", api.cluster, namespace="shop"))
        for one in (node("a"), *workload("Deployment", requests={"cpu": "3"}), pod("other", namespace="db", on="a")):
            api.objects.setdefault(REQUIRED_KINDS[one["kind"]].resource, []).append({**one})
        yield api


def answers(unpend, path, *question):
    ran = unpend(*question, "--from", path, "-o", "json")
    return ran.code, ran.out.replace(str(path), "FILE")


@pytest.mark.parametrize("name", STORIES)
@pytest.mark.parametrize("question", [["fix"], ["coverage"], ["pools"], ["whatif", "--each", "node"]], ids=str)
def test_every_command_answers_as_from_the_source(unpend, dump, saved, name, question):
    objects = story(name)
    assert answers(unpend, saved(*objects), *question) == answers(unpend, dump(*objects), *question)


@pytest.mark.parametrize("case", CASES[::6], ids=lambda case: case["kubernetes"])
def test_generated_clusters_get_the_same_report(unpend, dump, saved, case):
    objects = case["cluster"]["items"]
    assert answers(unpend, saved(*objects), "why") == answers(unpend, dump(*objects), "why")


def _planted():
    headers = [{"name": "Authorization", "value": SECRET}]
    program = container(
        env=[{"name": "HARMLESS", "value": SECRET}, {"name": "REF", "valueFrom": {"secretKeyRef": {"name": "db"}}}],
        command=["run", SECRET],
        args=[f"--nodes={SECRET}"],
        livenessProbe={"httpGet": {"path": f"/ok?key={SECRET}", "httpHeaders": headers}},
        lifecycle={"preStop": {"exec": {"command": [SECRET]}}},
    )
    spec = {
        "containers": [program],
        "initContainers": [program],
        "ephemeralContainers": [program],
        "volumes": [
            {"name": "a", "csi": {"driver": "d", "volumeAttributes": {"x": SECRET}}},
            {"name": "b", "flexVolume": {"driver": "d", "options": {"x": SECRET}}},
            {"name": "c", "gitRepo": {"repository": f"https://me:{SECRET}@example.invalid/r"}},
        ],
    }
    noted = {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": SECRET, SECRET: "x"}}
    template = {"metadata": noted, "spec": spec}
    ended = {"name": "app", "lastState": {"terminated": {"message": SECRET}}}
    hooked = {"name": "app", "state": {"waiting": {"reason": "PostStartHookError", "message": SECRET}}}
    return [
        pod("hooked", status={"containerStatuses": [hooked]}),
        thing("VolumeAttachment", "v", status={"attachmentMetadata": {"x": SECRET}}),
        thing("ResourceClaim", "r", "shop", status={"devices": [{"data": {"x": SECRET}}]}),
        thing("Node", "a", meta={"annotations": {"kured/reboot-in-progress": SECRET, "k3s.io/node-env": SECRET}}),
        pod(meta=noted | {"managedFields": [{"manager": SECRET}]}, status={"containerStatuses": [ended]}, **spec),
        thing("Deployment", "d", "shop", noted, spec={"template": template}),
        thing("CronJob", "c", "shop", spec={"jobTemplate": {"metadata": noted, "spec": {"template": template}}}),
        thing("ConfigMap", "c", "shop", data={"status": SECRET}, binaryData={"x": SECRET}),
        thing("Secret", "s", "shop", stringData={"x": SECRET}),
        thing("PersistentVolume", "v", spec={"csi": {"volumeAttributes": {"x": SECRET}}, "mountOptions": [SECRET]}),
        storage_class(parameters={"type": "ssd", "restuserkey": SECRET}),
        thing("DeviceClass", "g", spec={"config": [{"opaque": {"parameters": {"deep": [SECRET]}}}]}),
        event("Unhealthy", f"Liveness probe failed: {SECRET}"),
        event("UpgradeFailed", f"bad value {SECRET}", about=("HelmRelease", "r"), minute=1),
        event("FailedMount", f"mount -o password={SECRET} failed", minute=2),
    ]


def test_no_planted_secret_is_in_it(saved):
    text = saved(*_planted()).read_text()
    assert SECRET not in text
    assert all(kept in text for kept in ("HARMLESS", "secretKeyRef", "livenessProbe", "kured/reboot-in-progress"))


def test_fields_that_are_not_read_yet_and_labels_spelled_like_fields_are_kept(saved):
    labels = {"env": "prod", "command": "x", "args": "y", "message": "token=z"}
    written = pod(labels=labels, nodeSelector=labels, futureField={"deep": [1]})
    assert json.loads(saved(written).read_text())["items"][1] == written


def test_only_the_flags_that_are_read_stay(saved):
    words = ["./cluster-autoscaler", "--nodes", "1:5:workers", f"--token={SECRET}"]
    spec = {"containers": [container(image="cluster-autoscaler:v1", command=words)]}
    items = json.loads(saved(workload("Deployment", pod_spec=spec)[0]).read_text())["items"]
    assert items[1]["spec"]["template"]["spec"]["containers"][0]["command"] == [
        "--nodes=1:5:workers",
        "unpend/redacted 1",
    ]


@pytest.mark.parametrize(("then", "offered"), [("same", True), ("other", False)])
def test_a_rollback_never_writes_a_stand_in(unpend, saved, then, offered):
    def spec(cpu, value):
        return {"containers": [container(requests={"cpu": cpu}, env=[{"name": "LEVEL", "value": value}])]}

    deployment, new, waiting = workload("Deployment", pod_spec=spec("3", "same"))
    _, old, running = workload("Deployment", on=["a"], pod_spec=spec("1", then))
    new["metadata"]["annotations"]["deployment.kubernetes.io/revision"] = "2"
    old["metadata"]["name"] = running["metadata"]["ownerReferences"][0]["name"] = "p-0"
    running["metadata"]["name"] = "p-old"
    printed = unpend("fix", "--from", saved(node("a"), deployment, new, waiting, old, running), "-o", "json").out
    assert ("Roll back to revision 1" in printed, "redacted" in printed) == (offered, False)


@pytest.mark.parametrize(("image", "outcome"), [("app:1", "unknown"), ("app:2", "no")])
def test_check_does_not_take_a_stand_in_for_a_change(unpend, saved, dump, image, outcome):
    def deployment(image):
        program = container(requests={"cpu": "1500m"}, image=image, args=["-v"], env=[{"name": "A", "value": "b"}])
        return workload("Deployment", on=["a"], pod_spec={"containers": [program]})

    manifest = dump(deployment(image)[0] | {"apiVersion": "apps/v1"}, name="manifest.json")
    report = unpend("check", "-f", manifest, "--from", saved(node("a"), *deployment("app:1")), "-o", "json").report
    assert report["workloads"][0]["outcome"] == outcome


def test_a_live_cluster_keeps_its_clock_its_version_and_what_was_refused(unpend, live, tmp_path):
    live.forbids = lambda resource, _namespace: resource == "resourcequotas"
    path = tmp_path / "live.json.gz"
    assert "you may not list resourcequotas" in unpend("snapshot", path).err
    header = json.loads(gzip.decompress(path.read_bytes()))["items"][0]
    assert (header["serverTime"], header["serverVersion"]) == ("2026-03-03T10:00:00Z", "v1.33.4-eks-1")
    there, here = unpend("-A", "-o", "json").report, unpend("--from", path, "-o", "json").report
    assert here == there | {"context": None}
    assert "because you may not list resourcequotas" in here["pods"][0]["advice"][-1]
    assert "From a snapshot of 2026-03-03 10:00 UTC" in unpend("--from", path).out


def test_a_user_of_one_namespace_gets_that_and_no_verdict_from_a_part(unpend, live, tmp_path):
    live.forbids = lambda resource, namespace: resource == "pods" and namespace is None
    assert unpend("snapshot", tmp_path / "s.json", "-A").code == 3
    assert not (tmp_path / "s.json").exists()
    assert unpend("snapshot", tmp_path / "s.json").code == 0
    here = unpend("--from", tmp_path / "s.json", "-n", "shop", "-o", "json").report
    assert here == unpend("-o", "json").report | {"context": None}
    assert "Nothing is stuck" not in unpend("--from", tmp_path / "s.json", "-n", "db").out


def test_check_says_that_it_lacks_the_scalers(unpend, live, tmp_path, dump):
    live.forbids = lambda resource, _namespace: resource == "horizontalpodautoscalers"
    assert "horizontalpodautoscalers could not be read" in unpend("snapshot", tmp_path / "s.json").err
    assert (
        "HorizontalPodAutoscalers were not read"
        in unpend("check", "-f", dump(pod()), "--from", tmp_path / "s.json").err
    )


def test_one_namespace_is_not_taken_for_all(unpend, live, tmp_path):
    unpend("snapshot", tmp_path / "s.json", "-n", "db")
    assert live.asked("/apis/apps/v1/namespaces/db/deployments")
    assert "The snapshot is of namespace db" in unpend("--from", tmp_path / "s.json", "-o", "json").out


def test_a_large_one_is_read_in_pieces_and_can_be_saved_again(unpend, saved, tmp_path, monkeypatch):
    monkeypatch.setattr(json_windows, "WINDOW_BYTES", 2000)
    first = saved(*story("trivy-collector"))
    assert unpend("snapshot", tmp_path / "again.json", "--from", first).code == 0
    assert first.read_text().splitlines()[2:] == (tmp_path / "again.json").read_text().splitlines()[2:]


def test_only_an_earlier_snapshot_is_replaced_unasked(unpend, dump, saved):
    source = dump(node("a"))
    before = source.read_text()
    ran = unpend("snapshot", source, "--from", source)
    assert (ran.code, source.read_text()) == (2, before)
    assert "exists, and is not a snapshot" in ran.err
    damaged = source.with_suffix(".gz")
    damaged.write_bytes(gzip.compress(b"")[:10] + b"\xff" * 20)
    assert unpend("snapshot", damaged, "--from", source).code == 2
    assert unpend("snapshot", source, "--from", source, "--force").code == 0
    for name in ("s.json", "s.json.gz"):
        assert saved(node("a"), name=name) == saved(node("b"), name=name)
    assert saved(node("c"), name="new.json").stat().st_mode & 0o077 == 0


def test_standard_output_and_a_missing_folder(unpend, dump, tmp_path):
    assert unpend("snapshot", "-", "--from", dump(node("a"))).report["items"][1]["metadata"]["name"] == "a"
    ran = unpend("snapshot", tmp_path / "no" / "s.json", "--from", dump(node("a")))
    assert (ran.code, "cannot be written: No such file or directory" in ran.err) == (2, True)


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda text: text.replace('"snapshotVersion":1', '"snapshotVersion":2'), "needs a newer unpend"),
        (lambda text: text.replace('"listed":[]', '"listed":3'), "header is damaged"),
        (lambda text: text[: text.rindex(",\n")], "cut short"),
    ],
)
def test_a_newer_or_damaged_one_is_refused(unpend, saved, damage, said):
    path = saved(node("a"), pod())
    path.write_text(damage(path.read_text()))
    ran = unpend("--from", path)
    assert (ran.code, said in ran.err) == (2, True)


def test_version_1_still_opens(unpend):
    report = unpend("--from", STORED / "version-1.json", "-o", "json").report
    assert report["kubernetes"] == "1.33.4"
    assert report["pods"][0]["summary"].startswith("It is pinned to worker-2, which has 60m CPU free")
    assert report["pods"][0]["fixes"][0]["delivery"]["values"] == {"trivy": {"resources": {"requests": {"cpu": "50m"}}}}
    assert "you may not list volumeattachments" in unpend("snapshot", "-", "--from", STORED / "version-1.json").err
