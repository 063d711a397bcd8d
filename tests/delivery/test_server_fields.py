"""A recreated object carries nothing that a controller or a webhook wrote into the old one."""

import json

import pytest

from tests.support.builders import api_object, container, pod
from tests.support.fake_api import FakeApi, reply, write_kubeconfig
from tests.support.proposals import make_change, make_view
from unpend.commands.loading import Source, load
from unpend.delivery.kubectl.command_lines import build_kubectl_commands
from unpend.delivery.kubectl.server_fields import without_server_fields
from unpend.model.connection_flags import ConnectionFlags
from unpend.model.patches import apply_patch
from unpend.sources.formats.custom_resources import decode_custom_resource

KUEUE = "kueue.x-k8s.io"
TOKEN_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"
SUBMITTED = {"containers": [container()], "nodeSelector": {"team": "a"}, "tolerations": [{"key": "mine"}]}
WORKLOAD = {
    "metadata": {"name": "job-j-1", "namespace": "shop"},
    "spec": {"podSets": [{"name": "main", "template": {"spec": SUBMITTED}}]},
}


def make_admitted_job():
    metadata = {
        "labels": {"app": "j", "controller-uid": "1", "job-name": "j", f"{KUEUE}/podset": "main"},
        "annotations": {f"{KUEUE}/workload": "job-j-1"},
    }
    spec = SUBMITTED | {
        "nodeSelector": {"team": "a", "flavor": "spot"},
        "tolerations": [{"key": "mine"}, {"key": "spot"}],
        "schedulingGates": [{"name": f"{KUEUE}/topology"}, {"name": "mine"}],
    }
    meta = {"labels": {f"{KUEUE}/queue-name": "q"}, "finalizers": ["example.com/hold"]}
    return api_object(
        "Job", "j", "shop", meta, spec={"suspend": False, "template": {"metadata": metadata, "spec": spec}}
    )


def make_view_with_workload(job):
    view = make_view(job)
    workload = decode_custom_resource(json.dumps(WORKLOAD).encode(), "Workload", f"{KUEUE}/v1beta1")
    view.cluster.inventory.custom_resources.append(workload)
    return view


def test_a_job_is_as_it_was_before_kueue_admitted_it():
    job = make_admitted_job()
    new = without_server_fields(job, make_view_with_workload(job).cluster)
    assert new["metadata"] == {"name": "j", "namespace": "shop", "labels": {f"{KUEUE}/queue-name": "q"}}
    spec = SUBMITTED | {"schedulingGates": [{"name": "mine"}]}
    assert new["spec"] == {"template": {"metadata": {"labels": {"app": "j"}, "annotations": {}}, "spec": spec}}


def test_what_the_fix_adds_is_not_taken_for_kueues():
    job = make_admitted_job()
    patch = [
        {"op": "add", "path": "/spec/template/spec/tolerations/-", "value": {"key": "fix"}},
        {"op": "add", "path": "/spec/template/spec/nodeSelector/zone", "value": "b"},
    ]
    view = make_view_with_workload(job)
    spec = without_server_fields(apply_patch(job, patch), view.cluster, job)["spec"]["template"]["spec"]
    assert (spec["nodeSelector"], spec["tolerations"]) == (
        {"team": "a", "zone": "b"},
        [{"key": "mine"}, {"key": "fix"}],
    )
    [command] = build_kubectl_commands([make_change(job, patch, "recreate")], view)
    for removal in ('"nodeSelector":{"flavor":null}', f'"{KUEUE}/workload":null', '"suspend":null', "/tolerations/1"):
        assert removal in command


def test_without_the_workload_no_selector_is_guessed_to_be_kueues():
    job = make_admitted_job()
    template = without_server_fields(job, make_view(job).cluster)["spec"]["template"]
    assert (template["metadata"]["annotations"], len(template["spec"]["nodeSelector"])) == ({}, 2)


def test_the_workload_is_read_from_a_live_cluster(tmp_path):
    with FakeApi() as server:
        server.objects["pods"] = [pod(meta={"annotations": {f"{KUEUE}/workload": "job-j-1"}})]
        path = f"/apis/{KUEUE}/{{}}/namespaces/shop/workloads/job-j-1"
        server.faults[path.format("v1beta2")].append(reply(404))
        server.faults[path.format("v1beta1")].append(reply(200, WORKLOAD))
        flags = ConnectionFlags(write_kubeconfig(tmp_path / "config", server.cluster, {"token": "t"}))
        view = load(Source(connection=flags, namespace="shop"))
    spec = without_server_fields(make_admitted_job(), view.cluster)["spec"]["template"]["spec"]
    assert spec["nodeSelector"] == SUBMITTED["nodeSelector"]


def test_a_job_of_no_queue_stays_suspended():
    assert without_server_fields(api_object("Job", "j", "shop", spec={"suspend": True}))["spec"] == {"suspend": True}


@pytest.mark.parametrize(
    ("created_by", "cpu", "names"),
    [
        ("linkerd/proxy-injector stable", "1", ["app"]),
        ("linkerd/cli stable", "1", ["linkerd-proxy", "app"]),
        ("linkerd/proxy-injector stable", "100m", ["linkerd-proxy", "app"]),
    ],
)
def test_a_sidecar_goes_if_a_webhook_added_it_and_the_fix_leaves_it_alone(created_by, cpu, names):
    meta = {"annotations": {"linkerd.io/created-by": created_by}}
    original = pod(meta=meta, containers=[container("linkerd-proxy", {"cpu": "1"}), container()])
    patched = apply_patch(original, [{"op": "add", "path": "/spec/containers/0/resources/requests/cpu", "value": cpu}])
    assert [item["name"] for item in without_server_fields(patched, None, original)["spec"]["containers"]] == names


def test_a_container_from_which_the_token_is_hidden_does_not_get_it():
    containers = [
        container(volumeMounts=[{"name": "kube-api-access-abcde", "mountPath": TOKEN_PATH}]),
        container("untrusted", volumeMounts=[{"name": "nothing", "mountPath": TOKEN_PATH}]),
    ]
    volumes = [{"name": "kube-api-access-abcde"}, {"name": "nothing", "emptyDir": {}}]
    spec = without_server_fields(pod(containers=containers, volumes=volumes))["spec"]
    assert (spec["containers"], spec["volumes"]) == (containers, volumes)


def test_only_the_default_tolerations_go():
    default = {"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute"}
    own = default | {"key": "node.kubernetes.io/unreachable", "tolerationSeconds": 20}
    new = without_server_fields(pod(tolerations=[default | {"tolerationSeconds": 300}, own]))
    assert new["spec"]["tolerations"] == [own]
