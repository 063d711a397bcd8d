import json

import pytest
import yaml

from tests.support.builders import (
    REQUIRED,
    claim,
    expression,
    mounting,
    node,
    node_affinity,
    pod,
    spread,
    storage_class,
    taint,
    thing,
)

NODES = [node("plain"), node("tainted", {"pool": "batch"}, taints=[taint("batch")])]
NO_TAINTS = {"disabled": [{"name": "TaintToleration"}]}


@pytest.fixture
def configured(ask, tmp_path):
    def entry(*objects, **configuration):
        path = tmp_path / "scheduler.yaml"
        path.write_text(yaml.safe_dump(json.loads(json.dumps({"kind": "KubeSchedulerConfiguration", **configuration}))))
        return ask(*NODES, *objects, flags=["--scheduler-config", path])

    return entry


@pytest.mark.parametrize("point", ["multiPoint", "filter"])
def test_a_disabled_filter_blocks_nothing(configured, point):
    assert configured(pod(), profiles=[{"plugins": {point: NO_TAINTS}}])["feasibleCount"] == 2


def test_each_profile_serves_its_own_pods(configured):
    profiles = [{"schedulerName": "default-scheduler"}, {"schedulerName": "lax", "plugins": {"filter": NO_TAINTS}}]
    counts = [
        configured(pod(schedulerName=name), profiles=profiles)["feasibleCount"] for name in ("default-scheduler", "lax")
    ]
    assert counts == [1, 2]
    assert configured(pod(schedulerName="third"), profiles=profiles)["verdict"] == "other-scheduler"


def test_a_pin_by_name_holds_while_the_pre_filter_is_enabled(configured):
    pinned = pod(affinity=node_affinity({"matchFields": [expression("metadata.name", "In", "gone")]}))
    entry = configured(pinned, profiles=[{"plugins": {"filter": {"disabled": [{"name": "NodeAffinity"}]}}}])
    assert entry["summary"] == "It is pinned to node gone, which does not exist."


def test_without_volume_binding_a_missing_class_is_named(configured):
    objects = [storage_class(), claim(storageClassName="fast"), pod(volumes=mounting("data"))]
    entry = configured(*objects, profiles=[{"plugins": {"multiPoint": {"disabled": [{"name": "VolumeBinding"}]}}}])
    assert 'available: storageclass.storage.k8s.io "fast" not found.' in entry["schedulerMessage"]


def test_added_affinity(configured):
    added = {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [expression("pool", "In", "batch")]}]}}
    entry = configured(pod(), profiles=[{"pluginConfig": [{"name": "NodeAffinity", "args": {"addedAffinity": added}}]}])
    assert "1 node(s) didn't match scheduler-enforced node affinity" in entry["schedulerMessage"]
    assert entry["summary"].startswith("The only node allowed by its scheduler profile, tainted, has the taint batch")


def test_an_ignored_resource_is_not_checked(configured):
    fit = {"name": "NodeResourcesFit", "args": {"ignoredResourceGroups": ["example.com"]}}
    assert configured(pod(requests={"example.com/x": "1"}), profiles=[{"pluginConfig": [fit]}])["verdict"] == "fits"


def test_without_preemption_nothing_is_evicted(configured):
    objects = [pod("low", {"cpu": "2"}, on="plain"), pod(requests={"cpu": "1"}, priority=9)]
    entry = configured(*objects, profiles=[{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}])
    assert entry["verdict"] == "unschedulable"
    assert (
        entry["schedulerMessage"] == "0/2 nodes are available: 1 Insufficient cpu, 1 node(s) had untolerated taint(s)."
    )


@pytest.mark.parametrize(
    "configuration",
    [
        {"profiles": [{"plugins": {"multiPoint": {"enabled": [{"name": "Coscheduling"}]}}}]},
        {"extenders": [{"filterVerb": "filter"}]},
        {"profiles": [{"pluginConfig": [{"name": "PodTopologySpread", "args": {"defaultConstraints": [spread()]}}]}]},
    ],
)
def test_a_rule_that_is_not_simulated_is_never_counted_as_passed(configured, configuration):
    assert configured(pod(), **configuration)["verdict"] == "unknown"
    assert configured(pod(requests={"cpu": "3"}), **configuration)["verdict"] == "unschedulable"


def test_the_configuration_may_sit_in_a_config_map(ask, tmp_path):
    inner = yaml.safe_dump({"kind": "KubeSchedulerConfiguration", "profiles": [{"plugins": {"filter": NO_TAINTS}}]})
    path = tmp_path / "map.yaml"
    path.write_text(yaml.safe_dump(thing("ConfigMap", "scheduler", data={"config.yaml": inner})))
    assert ask(*NODES, pod(), flags=["--scheduler-config", path])["feasibleCount"] == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("kind: Pod", "holds no documents of kind KubeSchedulerConfiguration"),
        ("kind: KubeSchedulerConfiguration\nprofiles: {}", "$.profiles"),
        ("kind: [", "line "),
    ],
)
def test_a_bad_file_is_named_with_its_fault(unpend, dump, tmp_path, text, cause):
    path = tmp_path / "bad.yaml"
    path.write_text(text)
    ran = unpend("--from", dump(*NODES), "--scheduler-config", path)
    assert ran.code == 2
    assert ran.err.startswith(f"error: {path}: ")
    assert cause in ran.err
