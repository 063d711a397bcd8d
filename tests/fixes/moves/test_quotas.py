"""Fixes for pods and other objects that a quota refuses."""

from copy import deepcopy

import pytest

from tests.fixes.helpers import list_actions
from tests.support.builders import api_object, event, find_object, node, outcomes, owned_by, storage_class, workload
from tests.support.quota_builders import exceeded, limit_range, quota, refusal
from tests.support.revision_builders import WELL, revision, rollout

NODE = node("a", {"tier": "web"})
MISSPELT = {"nodeSelector": {"tier": "Web"}}
CORRECTION = "Correct the nodeSelector tier=Web to tier=web"
REPLICA_SETS = "count/replicasets.apps"
CLAIM = {"accessModes": ["ReadWriteOnce"], "storageClassName": "disk", "resources": {"requests": {"storage": "1Gi"}}}
CLAIM_TEMPLATES = [{"metadata": {"name": "data"}, "spec": CLAIM}]


def build_history(objects, **pod_spec):
    """An earlier ReplicaSet, which wants no pods, for a Deployment's objects."""
    objects[1]["metadata"]["annotations"] = {"deployment.kubernetes.io/revision": "2"}
    template = deepcopy(objects[0]["spec"]["template"])
    template["spec"] |= pod_spec
    meta = {**owned_by("Deployment", "p"), "annotations": {"deployment.kubernetes.io/revision": "1"}}
    return api_object("ReplicaSet", "p-0", "shop", meta, spec={"template": template, "replicas": 0})


def test_a_quota_is_raised_for_all_missing_replicas(titles):
    objects = workload("Deployment", replicas=3, on=["a"], pending=0)
    assert titles(NODE, quota({"pods": (1, 1)}), refusal(exceeded("pods")), *objects) == [
        "Raise quota q: pods from 1 to 3"
    ]


@pytest.mark.parametrize(
    ("kind", "name"), [("Deployment", REPLICA_SETS), ("StatefulSet", "count/controllerrevisions.apps")]
)
def test_a_new_template_needs_room_for_its_revision(titles, kind, name):
    objects = workload(kind, pod_spec=MISSPELT)
    assert titles(NODE, quota({name: (1, 1)}), *objects)[0] == f"{CORRECTION} and raise quota q: {name} from 1 to 2"
    assert titles(NODE, quota({name: (1, 2)}), *objects)[0] == CORRECTION
    assert titles(NODE, quota({name: (1, 1)}, scopes=["BestEffort"]), *objects)[0] == CORRECTION


def test_an_unused_replica_set_may_make_the_room(titles):
    objects = workload("Deployment", pod_spec=MISSPELT)
    history = build_history(objects, nodeSelector={"tier": "gone"})
    found = titles(NODE, quota({REPLICA_SETS: (2, 2)}), history, *objects)
    assert f"{CORRECTION} and delete the unused ReplicaSet p-0" in found


def test_going_back_to_a_template_reuses_its_replica_set(entry):
    objects = workload("Deployment", pod_spec=MISSPELT)
    history = build_history(objects, nodeSelector={"tier": "web"})
    fix = entry(NODE, quota({REPLICA_SETS: (2, 2)}), history, *objects)["fixes"][0]
    assert list_actions(fix) == [("patch", "Deployment", "p")]


@pytest.mark.parametrize(("tier", "action"), [("web", "restart"), ("Web", "patch")])
def test_a_deployment_whose_replica_set_was_refused_tries_again_before_the_quota_grows(entry, tier, action):
    deployment, *others = workload("Deployment", on=["a"])
    deployment = deepcopy(deployment)
    deployment["spec"]["template"]["spec"]["containers"][0]["image"] = "example.invalid/app:2"
    deployment["spec"]["template"]["spec"]["nodeSelector"] = {"tier": tier}
    failure = {"reason": "ReplicaSetCreateError", "message": exceeded(REPLICA_SETS)}
    deployment["status"] = {"conditions": [{"type": "Progressing", "status": "False", **failure}]}
    fix = entry(NODE, quota({REPLICA_SETS: (1, 1)}), deployment, *others)["fixes"][0]
    assert list_actions(fix) == [(action, "Deployment", "p"), ("patch", "ResourceQuota", "q")]


def test_a_job_is_recreated_in_a_full_quota_but_not_in_one_that_is_over(titles):
    objects = workload("Job", pod_spec=MISSPELT)
    assert titles(NODE, quota({"count/jobs.batch": (2, 2)}), *objects)[0] == CORRECTION
    assert titles(NODE, quota({"count/jobs.batch": (3, 2)}), *objects)[0].endswith("count/jobs.batch from 2 to 3")


@pytest.mark.parametrize(
    ("name", "one", "all_three"),
    [
        ("persistentvolumeclaims", "1", "3"),
        ("requests.storage", "1Gi", "3Gi"),
        ("disk.storageclass.storage.k8s.io/requests.storage", "1Gi", "3Gi"),
    ],
)
def test_a_quota_is_raised_for_the_claims_of_all_missing_pods(titles, name, one, all_three):
    objects = workload("StatefulSet", replicas=3, on=["a"], pending=0, volumeClaimTemplates=CLAIM_TEMPLATES)
    limits = quota({name: (one, one), "other.storageclass.storage.k8s.io/persistentvolumeclaims": (0, 0)})
    event = refusal(exceeded(name, one, one, one), "StatefulSet")
    assert titles(NODE, storage_class(), limits, event, *objects) == [
        f"Raise quota q: {name} from {one} to {all_three}"
    ]


def test_a_claim_that_is_too_large_for_a_limit_range(titles):
    objects = workload("StatefulSet", pending=0, volumeClaimTemplates=CLAIM_TEMPLATES)
    bounds = limit_range(type="PersistentVolumeClaim", max={"storage": "512Mi"})
    event = refusal("maximum storage usage per PersistentVolumeClaim is 512Mi, but request is 1Gi", "StatefulSet")
    assert titles(NODE, storage_class(), bounds, event, *objects) == ["Set max.storage to 1Gi in LimitRange bounds"]


def test_a_quota_on_the_limits_of_a_device_counts_nothing(titles):
    gpus = {"example.com/gpu": "2"}
    containers = [{"name": "app", "resources": {"limits": gpus}}]
    objects = workload("Deployment", pod_spec={**MISSPELT, "containers": containers})
    assert (
        titles(node("a", {"tier": "web"}, gpus), quota({"limits.example.com/gpu": (0, 1)}), *objects)[0] == CORRECTION
    )


def test_check_counts_the_claims_of_all_its_workloads(unpend, dump):
    cluster = dump(NODE, storage_class(), quota({"requests.storage": (0, "3Gi")}))
    stateful_sets = [workload("StatefulSet", name, 2, volumeClaimTemplates=CLAIM_TEMPLATES)[0] for name in "pr"]
    ran = unpend("check", "-f", dump(*stateful_sets, name="new.json"), "--from", cluster, "-o", "json")
    assert outcomes(ran) == {"p": (2, 2, "tight"), "r": (1, 2, "no")}
    assert "requests.storage, which would have to be 4Gi" in ran.out


def test_check_counts_the_replica_set_of_an_update(unpend, dump):
    cluster = dump(NODE, quota({REPLICA_SETS: (1, 1)}), *workload("Deployment", on=["a"]))
    update = dump(workload("Deployment", requests={"cpu": "1"})[0], name="new.json")
    ran = unpend("check", "-f", update, "--from", cluster, "-o", "json")
    assert outcomes(ran)["p"][2] == "no"
    assert f"{REPLICA_SETS}, which would have to be 2" in ran.out


def test_a_fix_that_only_replaces_a_daemon_sets_pods_does_not_say_that_they_stay(entry):
    status = {"desiredNumberScheduled": 1, "currentNumberScheduled": 1, "numberReady": 1, "updatedNumberScheduled": 0}
    strategy = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    agent = rollout("DaemonSet", revision(WELL), revision(tag="2"), status=status, updateStrategy=strategy)
    full = quota({"requests.memory": ("1Gi", "512Mi")})
    fixes = entry(*agent, full, refusal(exceeded("requests.memory", "1Gi", "1Gi", "512Mi"), "DaemonSet"))["fixes"]
    checked = {fix["title"].split()[0]: fix["checked"] for fix in fixes}
    assert checked["Raise"] == "each pod that is replaced fits its node again"


def test_a_rollout_that_a_quota_blocks_is_slow_even_if_an_old_pod_goes_first(entry):
    old, new = revision(WELL, WELL), revision(tag="2")
    objects = rollout("Deployment", old, new, strategy={"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}})
    find_object(objects, "ReplicaSet", "p-h2")["spec"]["replicas"] = 1
    refused = event(
        "FailedCreate", f'pods "p-x" is forbidden: {exceeded("pods", "1", "2", "2")}', ("ReplicaSet", "p-h2")
    )
    fixes = entry(*objects, quota({"pods": ("2", "2")}), refused)["fixes"]
    [fix] = [fix for fix in fixes if "maxUnavailable" in fix["title"]]
    assert "17 minutes" in str(fix["sideEffects"])
