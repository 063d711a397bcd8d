"""A scheduler configuration changes which rules apply, and a bad one is named with its fault."""

import json

import pytest
import yaml

from tests.support.builders import (
    REQUIRED,
    api_object,
    claim,
    claim_volumes,
    expression,
    node,
    node_affinity,
    pod,
    spread,
    storage_class,
    taint,
)

NODES = [node("plain"), node("tainted", {"pool": "batch"}, taints=[taint("batch")])]
WITHOUT_TAINT_FILTER = {"disabled": [{"name": "TaintToleration"}]}


@pytest.fixture
def ask_with_config(ask, tmp_path):
    """Returns the JSON entry of the pod `p` on NODES, under a configuration with these fields."""

    def get_entry(*objects, **configuration):
        document = {"kind": "KubeSchedulerConfiguration", **configuration}
        path = tmp_path / "scheduler.yaml"
        path.write_text(yaml.safe_dump(json.loads(json.dumps(document))))  # through JSON, to get plain values
        return ask(*NODES, *objects, flags=["--scheduler-config", path])

    return get_entry


@pytest.mark.parametrize("extension_point", ["multiPoint", "filter"])
def test_a_disabled_filter_blocks_nothing(ask_with_config, extension_point):
    assert ask_with_config(pod(), profiles=[{"plugins": {extension_point: WITHOUT_TAINT_FILTER}}])["feasibleCount"] == 2


def test_each_profile_serves_its_own_pods(ask_with_config):
    profiles = [
        {"schedulerName": "default-scheduler"},
        {"schedulerName": "lax", "plugins": {"filter": WITHOUT_TAINT_FILTER}},
    ]
    assert ask_with_config(pod(schedulerName="default-scheduler"), profiles=profiles)["feasibleCount"] == 1
    assert ask_with_config(pod(schedulerName="lax"), profiles=profiles)["feasibleCount"] == 2
    assert ask_with_config(pod(schedulerName="third"), profiles=profiles)["verdict"] == "other-scheduler"


def test_a_pin_by_name_holds_while_the_pre_filter_is_enabled(ask_with_config):
    pinned = pod(affinity=node_affinity({"matchFields": [expression("metadata.name", "In", "gone")]}))
    entry = ask_with_config(pinned, profiles=[{"plugins": {"filter": {"disabled": [{"name": "NodeAffinity"}]}}}])
    assert entry["summary"] == "It is pinned to node gone, which does not exist."


def test_without_volume_binding_a_missing_class_is_named(ask_with_config):
    objects = [storage_class(), claim(storageClassName="fast"), pod(volumes=claim_volumes("data"))]
    entry = ask_with_config(*objects, profiles=[{"plugins": {"multiPoint": {"disabled": [{"name": "VolumeBinding"}]}}}])
    assert 'available: storageclass.storage.k8s.io "fast" not found.' in entry["schedulerMessage"]


def test_a_profiles_added_affinity_limits_the_nodes(ask_with_config):
    added_affinity = {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [expression("pool", "In", "batch")]}]}}
    entry = ask_with_config(
        pod(), profiles=[{"pluginConfig": [{"name": "NodeAffinity", "args": {"addedAffinity": added_affinity}}]}]
    )
    assert "1 node(s) didn't match scheduler-enforced node affinity" in entry["schedulerMessage"]
    assert entry["summary"].startswith("The only node allowed by its scheduler profile, tainted, has the taint batch")


def test_an_ignored_resource_is_not_checked(ask_with_config):
    fit_config = {"name": "NodeResourcesFit", "args": {"ignoredResourceGroups": ["example.com"]}}
    assert (
        ask_with_config(pod(requests={"example.com/x": "1"}), profiles=[{"pluginConfig": [fit_config]}])["verdict"]
        == "fits"
    )


def test_without_preemption_nothing_is_evicted(ask_with_config):
    objects = [pod("low", {"cpu": "2"}, on="plain"), pod(requests={"cpu": "1"}, priority=9)]
    entry = ask_with_config(*objects, profiles=[{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}])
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
def test_a_rule_that_is_not_simulated_is_never_counted_as_passed(ask_with_config, configuration):
    assert ask_with_config(pod(), **configuration)["verdict"] == "unknown"
    assert ask_with_config(pod(requests={"cpu": "3"}), **configuration)["verdict"] == "unschedulable"


def test_the_configuration_may_sit_in_a_config_map(ask, tmp_path):
    configuration = yaml.safe_dump(
        {"kind": "KubeSchedulerConfiguration", "profiles": [{"plugins": {"filter": WITHOUT_TAINT_FILTER}}]}
    )
    path = tmp_path / "map.yaml"
    path.write_text(yaml.safe_dump(api_object("ConfigMap", "scheduler", data={"config.yaml": configuration})))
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
    result = unpend("--from", dump(*NODES), "--scheduler-config", path)
    assert result.code == 2
    assert result.err.startswith(f"error: {path}: ")
    assert cause in result.err
