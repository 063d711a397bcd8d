"""Rolling a Deployment back to the revision that ran."""

import pytest

from tests.fixes.helpers import read_demo_entry
from tests.support.builders import (
    api_object,
    container,
    node,
    owned_by,
    pod,
    workload,
)


def test_a_rollback_shows_what_differs(unpend):
    rollback = read_demo_entry(unpend, "rollout-blocks-itself")["fixes"][1]
    assert rollback["title"] == "Roll back to revision 1"
    assert "containers.0.image (example.invalid/app:2, was example.invalid/app:1)" in rollback["sideEffects"][0]


@pytest.mark.parametrize(
    ("name", "new_value", "offered"),
    [("LOG_LEVEL", "new", True), ("DB_PASSWORD", "new", False), ("DB_PASSWORD", "hunter2", True)],
)
def test_a_rollback_is_offered_only_if_it_prints_no_credential(unpend, dump, name, new_value, offered):
    def make_spec(cpu, value):
        return {"containers": [container(requests={"cpu": cpu}, env=[{"name": name, "value": value}])]}

    deployment, new, waiting = workload("Deployment", pod_spec=make_spec("3", new_value))
    _, old, running = workload("Deployment", on=["a"], pod_spec=make_spec("1", "hunter2"))
    new["metadata"]["annotations"]["deployment.kubernetes.io/revision"] = "2"
    old["metadata"]["name"] = running["metadata"]["ownerReferences"][0]["name"] = "p-0"
    running["metadata"]["name"] = "p-old"
    printed = unpend("fix", "--from", dump(node("a"), deployment, new, waiting, old, running), "-o", "json").out
    assert ("Roll back to revision 1" in printed) is offered
    assert name == "LOG_LEVEL" or "hunter2" not in printed


@pytest.mark.parametrize(("had_gpu", "old_pods", "offered"), [(True, 0, True), (True, 1, False), (False, 0, False)])
def test_a_rollback_goes_to_no_failing_revision_and_drops_no_gpu(titles, had_gpu, old_pods, offered):
    gpu = "nvidia.com/gpu"
    objects = workload("Deployment", requests={gpu: "1"}, pod_spec={"nodeSelector": {"kubernetes.io/arch": "arm64"}})
    older = {
        "metadata": {"labels": {"app": "p"}},
        "spec": {"containers": [container(requests={gpu: "1"} if had_gpu else {})]},
    }
    objects.append(
        api_object(
            "ReplicaSet", "p-0", "shop", owned_by("Deployment", "p"), spec={"template": older, "replicas": old_pods}
        )
    )
    crashing = {"conditions": [{"type": "Ready", "status": "False"}]}
    objects += [pod("old", on="a", meta=owned_by("ReplicaSet", "p-0"), status=crashing) for _ in range(old_pods)]
    assert bool(titles(node("a", allocatable={gpu: "2"}), *objects)) == offered
