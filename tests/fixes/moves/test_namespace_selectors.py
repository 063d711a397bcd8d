"""Fixes and forecasts where an optional admission plugin changes new pods."""

import json

import pytest

from tests.support.admission_builders import SELECTOR, list_titles, namespace
from tests.support.builders import event, node, outcomes, pod, taint, workload
from tests.support.quota_builders import exceeded, quota, refusal

TEAM_B = {"nodeSelector": {"team": "b"}}
NODES = [node("a", {"team": "b"}, {"cpu": "500m"}), node("b", {"team": "shared"})]
GPU = "nvidia.com/gpu"
GPU_TOLERATION = {"key": GPU, "operator": "Exists", "effect": "NoSchedule"}


@pytest.fixture
def fix(unpend, dump):
    def find_entry(*objects):
        return unpend("fix", "--from", dump(*objects), "-o", "json").report["pods"][0]

    return find_entry


@pytest.fixture
def check(unpend, dump):
    def find_outcome(written, *objects):
        ran = unpend("check", "-f", dump(written, name="app.json"), "--from", dump(*objects), "-o", "json")
        return outcomes(ran)["p"][2]

    return find_outcome


def with_admitted_pod(objects, **spec):
    """Gives the workload's pod what its template lacks."""
    objects[-1]["spec"] |= spec
    return objects


@pytest.mark.parametrize("annotation", [SELECTOR, "openshift.io/node-selector"])
def test_a_selector_that_the_namespace_puts_back_is_not_dropped(fix, annotation):
    objects = [*NODES, *workload("Deployment", requests={"cpu": "1"}, pod_spec=TEAM_B)]
    assert "Drop the nodeSelector team=b" in list_titles(fix(*objects))
    entry = fix(namespace(annotations={annotation: "team=b"}), *objects)
    assert "Drop the nodeSelector team=b" not in list_titles(entry)
    assert "namespace" in entry["summary"]


def test_the_annotation_does_nothing_if_the_newest_pod_lacks_it(check):
    written = workload("Deployment", requests={"cpu": "1"})[0]
    annotated = namespace(annotations={SELECTOR: "team=b"})
    assert check(written, annotated, *NODES, pod("other", on="b")) == "fits"
    assert check(written, annotated, *NODES, pod("other", on="a", **TEAM_B)) == "no"


def test_a_daemon_set_gets_pods_for_nodes_that_its_namespace_rules_out(check):
    assert check(workload("DaemonSet")[0], namespace(annotations={SELECTOR: "team=b"}), *NODES) == "no"


@pytest.mark.parametrize(("kind", "action"), [("Deployment", "delete"), ("StatefulSet", "delete"), ("Job", "recreate")])
def test_a_typo_in_the_annotation_is_corrected(fix, kind, action):
    objects = with_admitted_pod(workload(kind), nodeSelector={"team": "Shared", "disk": "ssd"})
    nodes = [node("b", {"team": "shared", "disk": "ssd"})]
    best = fix(namespace(annotations={SELECTOR: "team=Shared, disk=ssd"}), *nodes, *objects)["fixes"][0]
    assert [change["action"] for change in best["changes"]] == ["patch", action]
    assert best["changes"][0]["patch"][0]["value"] == "team=shared,disk=ssd"


def test_pods_that_are_older_than_the_correction_are_created_again(fix):
    objects = with_admitted_pod(workload("Deployment"), nodeSelector={"team": "Shared"})
    best = fix(namespace(annotations={SELECTOR: "team=shared"}), *NODES, *objects)["fixes"][0]
    assert [change["action"] for change in best["changes"]] == ["delete"]


def test_a_conflicting_selector_gives_way(fix):
    text = 'pods "p" is forbidden: pod node label selector conflicts with its namespace node label selector'
    objects = workload("Deployment", pod_spec={"nodeSelector": {"team": "shared"}}, pending=0)
    conflict = event("FailedCreate", text, ("ReplicaSet", "p-1"))
    entry = fix(namespace(annotations={SELECTOR: "team=b"}), *NODES, pod("old", on="b"), *objects, conflict)
    assert list_titles(entry) == ["Drop the nodeSelector team=shared, and follow the namespace's"]


def test_default_tolerations_need_the_plugin(check):
    defaults = json.dumps([{"key": "batch", "operator": "Exists"}])
    objects = [namespace(annotations={"scheduler.alpha.kubernetes.io/defaultTolerations": defaults})]
    objects.append(node("a", taints=[taint("batch")]))
    sign = {"key": "node.kubernetes.io/memory-pressure", "operator": "Exists", "effect": "NoSchedule"}
    written = workload("Deployment")[0]
    assert check(written, *objects, pod("other", {"cpu": "1"}, on="a", tolerations=[sign])) == "fits"
    assert check(written, *objects, pod("other", {"cpu": "1"}, on="a")) == "no"


@pytest.mark.parametrize(
    ("kubelet", "written", "admitted", "outcome"),
    [
        ("v1.34.3", [], [GPU_TOLERATION], "fits"),
        ("v1.34.3", [GPU_TOLERATION], [GPU_TOLERATION], "no"),
        ("v1.34.3-gke.100", [GPU_TOLERATION], [GPU_TOLERATION], "fits"),
        ("v1.34.3-gke.100", [], [], "no"),
    ],
)
def test_a_gpu_toleration_is_added_if_pods_or_the_platform_say_so(check, kubelet, written, admitted, outcome):
    gpu_node = node("a", None, {GPU: "2"}, {"nodeInfo": {"kubeletVersion": kubelet}}, taints=[taint(GPU, "present")])
    other = workload("Deployment", "other", on=["a"], requests={GPU: "1"}, pod_spec={"tolerations": written})
    manifest = workload("Deployment", requests={GPU: "1"})[0]
    assert check(manifest, gpu_node, *with_admitted_pod(other, tolerations=admitted)) == outcome


@pytest.mark.parametrize(("selector", "is_listed"), [("team=b", False), ("team=none", False), ("", True)])
def test_a_fix_works_with_a_selector_that_may_be_newer_than_the_pods(fix, selector, is_listed):
    objects = workload("Deployment", requests={"cpu": "1"}, pending=0)
    rules = quota({"pods": (1, 1)}), refusal(exceeded("pods"))
    entry = fix(namespace(annotations={SELECTOR: selector}), *NODES, pod("old", on="b"), *objects, *rules)
    assert ("Raise quota q: pods from 1 to 2" in list_titles(entry)) == is_listed
